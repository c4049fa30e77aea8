"""Network files of each format. Those in format-1 and format-2 are never regenerated."""

import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tubeplan import BadInput, NoJourney, Planner
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.container import encode_container
from tubeplan.timetable.file import encode_timetable, read_timetable

TOY_1, TOY_2 = (Path(__file__).parents[1] / f"format-{n}/toy.network" for n in (1, 2))
NOON = "2024-02-14 12:00"
ASH, BIRCH, CROSS, DALE, ELM, FEN, GORSE = range(7)


def plan_optimum(timetable, origin, destination, at=NOON, **options):
    options = {"at": at, "model": "exact", "prefer": "fastest", **options}
    return Planner(timetable).route(origin, destination, **options).optimum


@pytest.fixture
def alter_format_1(tmp_path):
    """Return a function that reads the format 1 fixture after editing its JSON."""

    def read_altered(document=lambda document: None, period=lambda period: None):
        with zipfile.ZipFile(TOY_1) as old, zipfile.ZipFile(tmp_path / "new", "w") as new:
            for name in old.namelist():
                content = json.loads(old.read(name))
                (document if name == "network.json" else period)(content)
                new.writestr(name, json.dumps(content))
        return read_timetable(tmp_path / "new")

    return read_altered


def test_format_1_keeps_its_typical_answer():
    journey = plan_optimum(read_timetable(TOY_1), "Ash", "Gorse", typical=True)
    assert (journey.minutes, journey.line_names) == (15.5, ["Red", "Blue"])


def test_format_1_becomes_estimated_trips_within_its_hours():
    timetable = read_timetable(TOY_1)
    (leg,) = plan_optimum(timetable, "Ash", "Elm").legs
    assert (leg.scheduled, leg.every_minutes, leg.ride_minutes) == (False, 10, 8)
    night = plan_optimum(timetable, "Ash", "Elm", "2024-02-14 22:00").depart
    assert "15 06:00" <= f"{night:%d %H:%M}" <= "15 06:10"
    assert list(map(str, timetable.calendars[0].dates)) == ["2024-01-01", "2024-03-31"]


def test_format_1_keeps_its_holidays(alter_format_1):
    def edit_json(document):
        document["special_days"] = {"2024-02-14": -1, "2024-02-21": 6}
        document["periods"][2][2] = 6 * 60 + 40  # Sunday starts later

    timetable = alter_format_1(edit_json)
    assert plan_optimum(timetable, "Ash", "Elm").depart.day == 15
    waits = [
        plan_optimum(timetable, "Ash", "Elm", f"2024-02-{day} 06:00").minutes for day in (20, 21)
    ]
    assert waits[0] < 20 < 48 <= waits[1]


def test_format_1_keeps_its_rules_for_routes(alter_format_1):
    rules = [[CROSS, CROSS, 0, 2, None], [CROSS, CROSS, 1, 2, 600]]
    timetable = alter_format_1(lambda document: document.update(route_changes=rules))
    assert plan_optimum(timetable, "Elm", "Gorse", max_changes=1).legs[1].walk_minutes == 10
    with pytest.raises(NoJourney):
        plan_optimum(timetable, "Ash", "Gorse", max_changes=1)


def test_format_1_keeps_its_timed_connections(alter_format_1):
    def edit_json(period):
        period[0], period[4] = [6] * 4, [[CROSS, CROSS, 0, 2, 75]]

    blue = plan_optimum(alter_format_1(period=edit_json), "Ash", "Gorse").legs[1]
    assert blue.wait_minutes == 1.25


def test_format_1_keeps_its_signposts_and_bans(alter_format_1):
    def edit_json(document):
        document["signposts"] = [CROSS]
        document["patterns"][0][4] = [1]
        document["patterns"][1] = [0, [ASH, BIRCH, ELM], "", 0, [], [], False]
        document["hops"].insert(3, [BIRCH, ELM])

    def add_slow_segment(period):
        period[1].insert(3, 1800)
        period[2].insert(3, 0)

    timetable = alter_format_1(edit_json, add_slow_segment)
    assert plan_optimum(timetable, "Ash", "Dale").legs[0].via == "Cross"
    assert plan_optimum(timetable, "Birch", "Elm").legs[0].ride_minutes == 30


def test_format_2_keeps_all_its_data():
    timetable = read_timetable(TOY_2)
    (leg,) = plan_optimum(timetable, "Frêne", "Fen").legs
    assert (leg.trip_ids, leg.arrive.isoformat()) == (("one", "two"), "2024-02-14T12:15:00+01:00")
    assert plan_optimum(timetable, "Frêne", "Gorse").legs[1].walk_minutes == 4
    assert plan_optimum(timetable, "Frêne", "Fen", "2024-02-15 12:00").arrive.day == 16
    assert timetable.stations[0].english == "Ash"


def rewrite_format_2(path, members, update_document=lambda document: None):
    with zipfile.ZipFile(TOY_2) as old, zipfile.ZipFile(path, "w") as new:
        document = json.loads(old.read("network.json"))
        update_document(document)
        contents = {name: old.read(name) for name in old.namelist()}
        for name, content in (contents | members | {"network.json": json.dumps(document)}).items():
            new.writestr(name, content)
    return path


def test_format_2_keeps_its_extras_and_its_format_number_when_stored_again(tmp_path):
    extras = {"crowding": b"[1, 2]", "optimum/abc": bytes(range(256))}

    def update_document(document):
        document["extras"] += list(extras)
        document["lines"][0][2] = "tube"

    members = {f"extras/{name}": content for name, content in extras.items()}
    migrated = read_timetable(rewrite_format_2(tmp_path / "old", members, update_document))
    (tmp_path / "new").write_bytes(encode_timetable(migrated))
    stored = read_timetable(tmp_path / "new")
    expected = {**read_timetable(TOY_2).extras, **extras}
    assert (dict(stored.extras), stored.source_format) == (expected, 2)
    assert Capability.TFL_FARES in stored.capabilities
    assert not read_timetable(TOY_2).capabilities


def test_format_2_with_an_index_out_of_range_is_refused(tmp_path):
    trip_timing = read_timetable(TOY_2).trips.trip_timing + 1000
    path = rewrite_format_2(tmp_path / "old", {"arrays/trip_timing": trip_timing.tobytes()})
    with pytest.raises(BadInput, match="trip_timing has a value outside"):
        read_timetable(path)


def test_a_timetable_round_trips_through_its_file(toy, tmp_path):
    timetable = toy.import_timetable()
    (tmp_path / "again").write_bytes(encode_timetable(timetable))
    reloaded = read_timetable(tmp_path / "again")
    assert reloaded.trip_ids == timetable.trip_ids != []
    for name, array in timetable.trips.get_arrays().items():
        assert np.array_equal(array, getattr(reloaded.trips, name))


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "later").write_bytes(encode_container(4, {}, {}))
    with pytest.raises(BadInput, match=r"format 4.*Upgrade"):
        read_timetable(tmp_path / "later")


@pytest.mark.parametrize("path", [TOY_1, TOY_2])
def test_a_flipped_bit_changes_nothing_or_is_reported(path, tmp_path):
    content, rng, refused = path.read_bytes(), random.Random(0), 0
    expected = encode_timetable(read_timetable(path))
    for _ in range(150):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            assert encode_timetable(read_timetable(tmp_path / "damaged")) == expected
        except BadInput:
            refused += 1
    assert refused > 50
