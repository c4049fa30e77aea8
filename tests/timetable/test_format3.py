"""Network format 3: what it keeps, and how it reports damage."""

import io
import json
import os
import pickle
import random
import subprocess
import sys
import zipfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tubeplan import BadInput, Planner
from tubeplan.timetable.file import encode_timetable, read_timetable
from tubeplan.timetable.records import Station, StationTable
from tubeplan.timetable.store import get_user_path, store_network

FIXTURE = Path(__file__).parents[1] / "format-3/toy.network"


@pytest.fixture(params=["read", "mapped"])
def round_trip(request, tmp_path, monkeypatch):
    """A function that writes a timetable or bytes to a new file, and reads that."""
    if request.param == "mapped":
        monkeypatch.setattr("tubeplan.timetable.container.MIN_MAPPED_BYTES", 1)

    def write_and_read(content):
        path = tmp_path / os.urandom(8).hex()
        path.write_bytes(content if isinstance(content, bytes) else encode_timetable(content))
        return read_timetable(path)

    return write_and_read


def test_fixture_keeps_its_journeys_and_fares():
    planner = Planner(read_timetable(FIXTURE))
    journey = planner.route("Frêne", "Fen", at="2024-02-14 12:00", model="exact").optimum
    assert (journey.minutes, journey.legs[0].trip_ids) == (15, ("new:one", "new:two"))
    assert journey.fare[:2] == (2.5, "EUR")


def test_fixture_keeps_the_feeds_ids():
    timetable = read_timetable(FIXTURE)
    (one,), (two,) = timetable.find_trips("one"), timetable.find_trips("new:two")
    assert (timetable.get_stop_sequences(one), timetable.get_direction(one)) == ([0, 10, 20], 1)
    assert (timetable.get_line(two).route_id, timetable.get_line(two).agency_id) == ("Blue", "toy")
    parts = timetable.feed_trips.through_parts
    (through_trip,) = parts[parts[:, 1] == two, 0].tolist()
    assert timetable.feed_trips.list_parts(through_trip)[1] == (through_trip, two, 2, 0, 2, 0)
    runs = timetable.find_trips("shuttle")
    assert timetable.trips.trip_headway[runs].tolist() == [600] * 6
    assert timetable.find_trips("on") == timetable.find_trips("zzz") == []
    stop = timetable.stops[0]
    assert (stop.stop_id, stop.zone_id, stop.platform_code, stop.stop_code) == (
        "Ash",
        "1",
        "B",
        "77",
    )
    assert (timetable.source_format, timetable.about.realtime_urls) == (
        3,
        ["https://example.com/a"],
    )
    (old,) = timetable.find_trips("expired")
    is_running = timetable.mark_running_services(date(2024, 2, 14))[timetable.trips.trip_service]
    assert (is_running[one], is_running[old]) == (True, False)


@pytest.mark.parametrize("dwell_count", [0, 1, 100])
def test_arrays_and_extras_are_unchanged_and_read_only(round_trip, dwell_count):
    timetable = read_timetable(FIXTURE)
    arrivals = timetable.trips.departures.copy()
    arrivals[np.flatnonzero(arrivals)[:dwell_count]] -= 5
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    timetable = replace(
        timetable,
        trips=replace(timetable.trips, arrivals=arrivals),
        extras={"text": b"abc", "empty": b""},
        array_extras={"matrix": matrix, "zeros": np.zeros(3, np.int64)},
    )
    stored = pickle.loads(pickle.dumps(opened := round_trip(timetable)))
    for name, array in opened.trips.get_arrays().items():
        assert np.array_equal(array, getattr(timetable.trips, name))
        assert array.flags.c_contiguous
        assert not array.flags.writeable
    assert dict(stored.extras) == timetable.extras
    assert np.array_equal(stored.array_extras["matrix"], matrix)
    assert encode_timetable(stored) == encode_timetable(timetable)


TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=3)


@given(st.lists(st.tuples(TEXT, st.lists(TEXT, max_size=2), st.floats(-90, 90)), max_size=5))
def test_record_table_behaves_as_its_list(rows):
    records = [Station(name, name, name, lat, 0, 0, "", aliases, []) for name, aliases, lat in rows]
    table = StationTable.from_records(records)
    assert [table[index] for index in range(-len(rows), len(rows))] == records * 2
    for name, _, _ in rows:
        assert table.name.find_all(name).tolist() == [i for i, r in enumerate(rows) if r[0] == name]
    with pytest.raises(IndexError):
        table[len(rows)]
    assert (list(table), table[1:]) == (records, records[1:])
    required = {name: table.arrays[name] for name in Station._fields[:6]}
    assert [each.aliases for each in StationTable(required)] == [[]] * len(rows)


def test_damaged_bytes_are_reported_or_have_no_effect(round_trip):
    content, rng, error_count = FIXTURE.read_bytes(), random.Random(0), 0
    expected = encode_timetable(read_timetable(FIXTURE))
    for _ in range(300):
        start = rng.randrange(len(content))
        flipped = bytes([content[start] ^ 1 << rng.randrange(8)])
        variants = [flipped + content[start + 1 :], b"", bytes(64) + content[start + 64 :]]
        try:
            damaged = round_trip(content[:start] + rng.choice(variants))
            assert encode_timetable(damaged) == expected
        except BadInput:
            error_count += 1
    assert error_count > 200


INDEX_ARRAYS = (
    "pattern_bounds", "call_stop", "call_line", "call_sign", "timing_pattern", "arrivals",
    "departures", "trip_timing", "trip_start", "trip_service", "trip_name", "trip_headway",
)  # fmt: skip


@pytest.mark.parametrize("value", [-(2**31), 2**31 - 1])
def test_out_of_range_value_is_reported_despite_a_valid_checksum(round_trip, value):
    timetable = read_timetable(FIXTURE)
    for owner, names in (
        (timetable.trips, INDEX_ARRAYS),
        (timetable, ["transfers", "walks", "service_overrides"]),
    ):
        for name in names:
            for index in (0, 1, 2, -1):
                array = getattr(owner, name).copy()
                array.flat[index] = value
                changed = replace(owner, **{name: array})
                if owner is timetable.trips:
                    changed = replace(timetable, trips=changed)
                with pytest.raises(BadInput, match="damaged"):
                    round_trip(changed)


@pytest.mark.parametrize("chunk_length", [1, 2, 1000])
def test_decreasing_times_are_reported(round_trip, monkeypatch, chunk_length):
    monkeypatch.setattr("tubeplan.timetable.validation._CHUNK_LENGTH", chunk_length)
    timetable = round_trip(FIXTURE.read_bytes())
    times = timetable.trips.departures.copy()
    times[[1, 2]] = times[[2, 1]]
    trips = replace(timetable.trips, arrivals=times, departures=times)
    with pytest.raises(BadInput, match="order of departures"):
        round_trip(replace(timetable, trips=trips))


@pytest.mark.parametrize("can_map", [True, False])
def test_open_network_is_unaffected_by_its_replacement(toy, monkeypatch, can_map):
    monkeypatch.setattr("tubeplan.timetable.container.MIN_MAPPED_BYTES", 1)
    monkeypatch.setattr("tubeplan.timetable.container.CAN_MAP", can_map and os.name != "nt")
    timetable, content = toy.import_timetable(), get_user_path("toy").read_bytes()
    store_network("toy", FIXTURE.read_bytes(), replace=True)
    assert encode_timetable(timetable) == content


def test_zip_reader_of_earlier_releases_finds_the_version():
    archive = zipfile.ZipFile(io.BytesIO(FIXTURE.read_bytes()))
    assert json.loads(archive.read("network.json")) == {"format": 3}


def test_opening_decodes_no_station_and_imports_no_zipfile():
    script = f"""
import pathlib, sys
from tubeplan.timetable.file import read_timetable
timetable = read_timetable(pathlib.Path({str(FIXTURE)!r}))
timetable.stops_at[0], timetable.lines_at[0], timetable.list_stations("metro")
timetable.stations[1], timetable.stop_positions, timetable.find_trips("one")
decoded = [each for each in (timetable.stations, timetable.stops) if "_items" in vars(each)]
print(len(decoded), "zipfile" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0 False\n"
