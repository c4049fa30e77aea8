"""The matching of GTFS-Realtime trip updates to trips, dates, stops and feeds."""

import pytest
from toy_feed import ToyFeed
from toy_realtime import (
    DAY,
    apply_entities,
    build_stop_update,
    build_trip_update,
    list_removed,
)

from tubeplan import import_gtfs
from tubeplan.timetable.store import load_network


@pytest.mark.parametrize("start_date", ["20240214", "20240215", None])
@pytest.mark.parametrize("event", ["24:27", 120])
def test_a_run_after_midnight_belongs_to_its_service_date(get_calls, start_date, event):
    entity = build_trip_update("night", build_stop_update("Birch", event), start_date=start_date)
    assert get_calls(entity, trip_id="night", timestamp="24:10") == "Ash 24:05, Birch 24:27*"


def test_a_date_on_which_the_trip_does_not_run_is_rejected(toy):
    toy.add_row("calendar_dates", service_id="daily", date="20240214", exception_type=2)
    entity = build_trip_update(
        "Red-0-720", build_stop_update("Birch", "12:05"), start_date="20240214"
    )
    snapshot = apply_entities(toy.import_timetable(), entity)
    assert len(snapshot.removed) == 0
    assert "1 for trips that do not run then" in snapshot.notices[0]


def test_a_trip_with_no_id_is_matched_on_route_direction_and_start(timetable):
    descriptor = {"route_id": "Red", "start_time": "12:00:00", "start_date": "20240214"}
    entities = [
        build_trip_update(None, relationship="CANCELED", **descriptor, direction_id=direction)
        for direction in (1, None)
    ]
    snapshot = apply_entities(timetable, *entities)
    assert list_removed(timetable, snapshot) == [("back", DAY)]
    assert "1 of 2 trip updates matched (1 that fit several trips)" in snapshot.notices[0]


@pytest.mark.parametrize(
    "update", [build_stop_update("Ash", "14:21"), build_stop_update("Ash", 60, stop_sequence=2)]
)
def test_two_visits_to_a_stop_are_distinguished(get_calls, update):
    expected = "Ash 14:00, Birch 14:10, Ash 14:21*, Cross 14:31*"
    assert get_calls(build_trip_update("loop", update), trip_id="loop") == expected


def test_a_frequency_based_run_is_identified_by_its_start(get_calls):
    def build_update(trip_id, start_time):
        late = build_stop_update("Gorse", 60)
        return build_trip_update(trip_id, late, start_time=start_time, start_date="20240214")

    exact = build_update("exact", "12:10:00"), build_update("exact", "12:13:00")
    assert get_calls(*exact, trip_id="exact") == "Fen 12:10, Gorse 12:16*"
    bunched = build_update("headway", "12:11:00"), build_update("headway", "12:13:00")
    assert (
        get_calls(*bunched, trip_id="headway")
        == "Fen 12:11, Gorse 12:17* | Fen 12:13, Gorse 12:19*"
    )


def test_the_notice_gives_the_time_and_the_match_rate(timetable):
    known = build_trip_update(
        "noon", build_stop_update("Birch", "12:25"), build_stop_update("Cross", "12:21")
    )
    assert apply_entities(timetable, known).notices == (
        "Realtime message of 11:55:00 on Wed 14 Feb 2024: 1 of 1 trip updates matched.",
        "Predicted times that ran backwards were raised: 2.",
    )
    unknown = [
        build_trip_update(f"v2-{number}", build_stop_update("Ash", 0)) for number in range(3)
    ]
    notice = apply_entities(timetable, known, *unknown).notices[0]
    assert "1 of 4 trip updates matched (3 for unknown trips)" in notice
    assert "another version" in notice


def test_a_message_is_matched_to_its_feed_in_a_merged_network(tmp_path):
    feeds = []
    for name in ("east", "west"):
        toy = ToyFeed(tmp_path / name).clear_trips()
        toy.add_trip("1", "Ash 12:00, Birch 12:10" if name == "east" else "Fen 12:00, Gorse 12:10")
        toy.add_trip(name, "Dale 13:00, Elm 13:10" if name == "east" else "Elm 13:00, Dale 13:10")
        feeds.append(toy.write().rename(tmp_path / name / name))
    import_gtfs(feeds, "both")
    timetable = load_network("both")
    entities = [build_trip_update(trip_id, relationship="CANCELED") for trip_id in ("1", "west")]
    snapshot = apply_entities(timetable, *entities)
    assert list_removed(timetable, snapshot) == [("west:1", DAY), ("west:west", DAY)]
