import json

import pytest
from toy_feed import ToyFeed
from toy_realtime import DAY, ON_TIME, apply_entities, list_calls
from toy_status import NOON


@pytest.fixture
def plan_with_status(london, tmp_path):
    def run(reply, origin="Wood Green", destination="Cockfosters", at=NOON, **options):
        path = tmp_path / "status.json"  # which is read again each time that it is rewritten
        path.write_text(json.dumps(reply))
        return london.route(origin, destination, at=at, status=[path], modes="tube", **options)

    return run


@pytest.fixture(scope="module")
def timetable(tmp_path_factory):
    toy = ToyFeed(tmp_path_factory.mktemp("toy")).clear_trips()
    toy.add_trip("noon", ON_TIME, direction_id=0)
    for row in toy.find_rows("stop_times", trip_id="noon"):
        row["stop_sequence"] = 10 * row["stop_sequence"]
    toy.add_trip("back", "Elm 12:00, Ash 12:40", direction_id=1)
    toy.add_trip("night", "Ash 24:05, Birch 24:25")
    toy.add_trip("loop", "Ash 14:00, Birch 14:10, Ash 14:20, Cross 14:30")
    toy.add_trip("in", "Ash 16:00, Birch 16:10, Cross 16:20", block_id="b")
    toy.add_trip("out", "Cross 16:22, Fen 16:30, Gorse 16:40", "Blue", block_id="b")
    for trip_id, exact in (("exact", 1), ("headway", 0)):
        toy.add_trip(trip_id, "Fen 06:00, Gorse 06:05", "Blue")
        hours = {"start_time": "11:00:00", "end_time": "13:00:00"}
        toy.add_row("frequencies", trip_id=trip_id, **hours, headway_secs=600, exact_times=exact)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TUBEPLAN_HOME", str(toy.directory / "home"))
        return toy.import_timetable()


@pytest.fixture
def get_calls(timetable):
    def apply_and_list(*entities, trip_id="noon", day=DAY, timestamp="11:55"):
        snapshot = apply_entities(timetable, *entities, timestamp=timestamp)
        return " | ".join(list_calls(timetable, snapshot, trip_id, day))

    return apply_and_list
