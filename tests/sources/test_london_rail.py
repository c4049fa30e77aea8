"""The importers of National Rail and the trams, on small tables."""

import gzip
from collections import Counter

import pytest

from tubeplan.sources.tfl.national_rail import read_national_rail
from tubeplan.sources.tfl.rail_inference import infer_missing_trips, restore_omitted_calls
from tubeplan.sources.tfl.recorded import Call, RecordedTrip, expand_schedules
from tubeplan.sources.tfl.runs import Run, Train
from tubeplan.sources.tfl.service_checks import ServiceCounts
from tubeplan.sources.tfl.trams import CENTRALE, CHURCH_STREET, join_loop_trips
from tubeplan.timetable.records import Station
from tubeplan.timetable.trips import DATED, INFERRED

HALF_HOURS = range(6 * 60, 22 * 60, 30)
LATITUDES = {
    "CHX": 51.50, "AAA": 51.51, "BBB": 51.52, "CCC": 51.53, "ONE": 51.54, "FAR": 53.0,
    "PAD": 51.55, "HXX": 51.56, "BFR": 51.57, "ZFD": 51.58,
}  # fmt: skip
PATTERN_HEADER = "pattern,period,crs,arrival,departure\n"


def make_trip(stops, start_minute):
    times = range(start_minute * 60, 10**6, 300)
    return RecordedTrip("weekday", "line", tuple(map(Call, stops, times, times, strict=False)))


def make_trips(stops, start_minutes):
    return [make_trip(stops, minute) for minute in start_minutes]


def list_inferred(trips):
    inferred = infer_missing_trips(trips, set("ABC"))
    assert all(trip.kind == INFERRED for trip in inferred)
    return [("".join(trip.stops), trip.start // 60) for trip in inferred]


def test_a_service_recorded_in_one_direction_gains_its_return_trips():
    expected = [("CBA", minute + 10 + 12) for minute in HALF_HOURS]
    assert list_inferred(make_trips("ABC", HALF_HOURS)) == expected


def test_a_peak_missing_in_one_direction_is_filled_on_the_same_clock_face():
    peak = range(7 * 60, 10 * 60, 30)
    inbound = make_trips("ABC", [minute + 4 for minute in HALF_HOURS if minute not in peak])
    inferred = list_inferred([*inbound, *make_trips("CBA", HALF_HOURS)])
    assert inferred == [("ABC", minute + 4) for minute in peak]


def test_nothing_is_inferred_overnight_or_between_peak_only_trips():
    late = make_trips("ABC", [20]) + make_trips("CBA", [20])
    mornings = [minute for minute in HALF_HOURS if minute >= 9 * 60]
    assert not list_inferred([*late, *make_trips("ABC", mornings), *make_trips("CBA", mornings)])
    peaks = [minute for minute in HALF_HOURS if not 10 * 60 <= minute < 16 * 60]
    assert not list_inferred([*make_trips("ABC", peaks), *make_trips("CBA", peaks)])


def test_a_stop_that_no_trip_of_its_line_serves_is_restored_and_a_skipped_one_is_not():
    trips = [make_trip("ACDE", 600), make_trip("ACE", 630)]
    stopping, fast = restore_omitted_calls(trips, {"line": ["ABCDE"]})
    assert ("".join(stopping.stops), "".join(fast.stops)) == ("ABCDE", "ABCE")
    assert stopping.calls[1] == Call("B", 602 * 60, 602 * 60)


@pytest.fixture
def read_rail(tmp_path):
    def read(trains, thameslink="", hop_minutes=()):
        """`trains` has each train's CRS codes, with its starting hour."""
        stations = "".join(f"{crs},{crs.title()},{lat},0\n" for crs, lat in LATITUDES.items())
        calls = "".join(
            f"weekday,{trip},{call},{crs},{hour:02}:{call}0,{hour:02}:{call}1,1\n"
            for trip, (stops, hour) in enumerate(trains.items())
            for call, crs in enumerate(stops.split())
        )
        header = "day,trip,sequence,crs,arrival,departure,platform\n"
        (tmp_path / "calls-2024-12.csv.gz").write_bytes(gzip.compress((header + calls).encode()))
        (tmp_path / "stations.csv").write_text("crs,name,lat,lon\n" + stations)
        (tmp_path / "step-free.csv").write_text("crs,wheelchair_boarding\nAAA,1\nBBB,2\n")
        (tmp_path / "thameslink-patterns.csv").write_text(PATTERN_HEADER + thameslink)
        (tmp_path / "southeastern-patterns.csv").write_text(PATTERN_HEADER)
        route = ["aaa", "bbb", "ccc"]
        tfl = {key: Station(key, key.title(), "", LATITUDES[key.upper()], 0, 0) for key in route}
        return read_national_rail(
            tmp_path, tfl, {"weaver": [route, route[::-1]]}, dict(hop_minutes)
        )

    return read


def test_lines_are_identified_by_their_calls_and_fragments_are_dropped(read_rail):
    trains = {
        "CHX CCC FAR": 8, "FAR CCC CHX": 9, "AAA BBB CCC": 10, "CCC BBB AAA": 0, "CCC ONE": 12,
        "PAD HXX": 8, "HXX PAD": 9,
    }  # fmt: skip
    rail = read_rail(trains)
    assert {(run.line, run.stops, run.towards) for run, *_ in rail.schedules} == {
        ("national-rail", ("910GCHX", "910GCCC"), "Far"),
        ("national-rail", ("910GCCC", "910GCHX"), ""),
        ("heathrow-express", ("910GPAD", "910GHXX"), ""),
        ("heathrow-express", ("910GHXX", "910GPAD"), ""),
        ("weaver", ("aaa", "bbb", "ccc"), ""),
        ("weaver", ("ccc", "bbb", "aaa"), ""),
    }
    assert {stop.id: stop.hub for stop in rail.stops}["910GCCC"] == "ccc"
    assert [rail.wheelchair_boarding[f"910G{crs}"] for crs in ("AAA", "BBB", "CCC")] == [1, 2, 0]
    late = [train for train in expand_schedules(rail.schedules) if train.run.stops[0] == "ccc"]
    assert [(t.day, t.start, t.kind) for t in late] == [(day, 86460, DATED) for day in range(4)]


def test_a_padded_last_hop_takes_tfls_time(read_rail):
    hop_minutes = {"weaver|bbb|ccc": 3.3, "weaver|bbb|aaa": 8}
    rail = read_rail({"AAA BBB CCC": 10, "CCC BBB AAA": 11}, hop_minutes=hop_minutes)
    last_hops = {run.stops[-1]: run.arrivals[2] - run.departures[1] for run, *_ in rail.schedules}
    assert last_hops == {"ccc": 4 * 60, "aaa": 9 * 60}


def test_a_sampled_pattern_repeats_in_its_period_except_where_a_train_is_recorded(read_rail):
    rows = "N,peak,BFR,12:02:00,12:02:00\nN,peak,ZFD,12:07:30,12:07:30\n"
    rows += "S,peak,ZFD,12:10:00,12:10:00\nS,peak,BFR,12:15:00,12:15:00\n"
    schedules = read_rail({"BFR ZFD": 8}, rows).schedules
    assert {run.line for run, *_ in schedules} == {"thameslink"}
    northbound = {kind: starts for run, kind, starts in schedules if run.stops[0] == "910GBFR"}
    half_hours = [14, 15, 17, 18, 19, *range(32, 38)]
    assert northbound == {
        DATED: {"weekday": [8 * 3600 + 60]},
        INFERRED: {"weekday": [index * 1800 + 120 for index in half_hours]},
    }


def test_trams_run_through_the_croydon_loop():
    trips = [
        make_trip(["A", CHURCH_STREET], 600),
        make_trip([CHURCH_STREET, CENTRALE, "A"], 605),
        make_trip(["A", CHURCH_STREET], 610),
        make_trip([CENTRALE, "A"], 617),
        make_trip(["A", CHURCH_STREET], 620),
        make_trip([CENTRALE, "A"], 650),
    ]
    assert Counter(trip.stops for trip in join_loop_trips(trips)) == {
        ("A", CHURCH_STREET, CENTRALE, "A"): 2,
        ("A", CHURCH_STREET): 1,
        (CENTRALE, "A"): 1,
    }


def test_a_sparse_peak_and_an_empty_sunday_are_reported():
    stations = {
        f"910G{crs}": Station(crs, crs.title(), "", LATITUDES[crs], 0, 0)
        for crs in ("CHX", "AAA", "BBB")
    }
    trains = [
        Train(Run("national-rail", stops, (0, 300), (0, 300)), day, minute * 60)
        for crs in ("910GAAA", "910GBBB")
        for stops in ((crs, "910GCHX"), ("910GCHX", crs))
        for day in range(6 if crs == "910GBBB" else 7)
        for minute in HALF_HOURS
        if stops[0] != "910GAAA" or not 7 * 60 <= minute < 9 * 60
    ]
    counts = ServiceCounts(trains, stations)
    (peak,), (weekend,) = counts.list_peak_gaps(), counts.list_weekend_gaps()
    assert (peak.station_ids, peak.hours) == (["AAA"], [7, 8, 9])
    assert (weekend.station_ids, weekend.weekdays) == (["BBB"], [6])
