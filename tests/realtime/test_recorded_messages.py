"""Recorded GTFS-Realtime messages of seven agencies, against their raw fields and feeds."""

import csv
from collections import Counter, defaultdict
from datetime import date

import pytest
from google.transit.gtfs_realtime_pb2 import FeedMessage
from oracle_feed import read_table

from tubeplan import import_gtfs
from tubeplan.realtime.builder import RealtimeData, build_snapshot
from tubeplan.realtime.gtfs_message import decode_message
from tubeplan.realtime.trip_runs import CANCELLED, PREDICTED
from tubeplan.timetable.store import load_network

FEEDS = "bart-2019 bart-2024 caltrain nyc-ferry redding sncb sound-transit wmata-bus wmata-rail"
EVENTS = "arrival", "departure"
CANCELED, SKIPPED, DUPLICATED = 3, 1, 6


def find_runs(timetable, runs, trip_id, replaces=True):
    trips = timetable.find_trips(trip_id)
    return [
        run
        for run, trip in enumerate(runs.source_trip.tolist())
        if trip in trips and runs.replaces[run] == replaces
    ]


def find_calls(timetable, runs, run, stop_id):
    calls = range(*runs.indptr[run : run + 2])
    return [call for call in calls if timetable.stops[runs.stop[call]].stop_id == stop_id]


def get_event(timetable, runs, case):
    """Return the state of the event of `case`, written as in its `expected` column."""
    day = date.fromisoformat(case["service_date"]).toordinal()
    for run in (run for run in find_runs(timetable, runs, case["trip_id"]) if runs.day[run] == day):
        (call,) = find_calls(timetable, runs, run, case["stop_id"])
        if runs.status[call] & CANCELLED or runs.flags[call] & 3 == 3:
            return "cancelled"
        if runs.status[call] & PREDICTED:
            seconds = runs.times[call, EVENTS.index(case["event"])] - runs.day_start[run]
            return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "none"


def compare_explicit_times(timetable, runs, message, stop_ids):
    """Count the absolute times of matched trips by how the snapshot reproduces them."""
    counts, predictions = Counter(), defaultdict(dict)
    for update in (entity.trip_update for entity in message.entity):
        trip_id, relationship = update.trip.trip_id, update.trip.schedule_relationship
        found = find_runs(timetable, runs, trip_id, relationship != DUPLICATED)
        for each in update.stop_time_update if found and relationship != CANCELED else ():
            stop_id = each.stop_id or stop_ids[trip_id, each.stop_sequence]
            for event, name in enumerate(EVENTS):
                if each.schedule_relationship != SKIPPED and (time := getattr(each, name).time):
                    predictions[tuple(found)][stop_id, each.stop_sequence, event] = time
    for found, times in predictions.items():
        for (stop_id, _, event), time in times.items():
            calls = [call for run in found for call in find_calls(timetable, runs, run, stop_id)]
            actual = runs.times[calls, event].tolist()
            if not calls:
                counts["stop not on the trip"] += 1
            elif time in actual:
                counts["equal"] += 1
            elif max(actual) > time and max(actual) in times.values():
                counts["clamped"] += 1  # raised to another explicit time of the trip
            else:
                counts["different"] += 1
    return counts


@pytest.mark.parametrize("feed", FEEDS.split())
def test_recorded_messages(source_data, feed):
    directory = source_data / "realtime" / feed
    import_gtfs(directory / "gtfs.zip", feed, modes=["all"])
    timetable = load_network(feed)
    rows = read_table(directory / "gtfs.zip", "stop_times") if feed == "nyc-ferry" else ()
    stop_ids = {(row["trip_id"], int(row["stop_sequence"])): row["stop_id"] for row in rows}
    with (source_data.parent / "cases/realtime/expected.csv").open() as file:
        cases = [row for row in csv.DictReader(file) if row["feed"] == feed]
    for path in sorted(directory.glob("trip-updates*.pb")):
        snapshot = build_snapshot(timetable, RealtimeData([decode_message(path.read_bytes())]))
        for case in (each for each in cases if each["message"] == path.name):
            assert get_event(timetable, snapshot.runs, case) == case["expected"], case["rule"]
        raw = FeedMessage.FromString(path.read_bytes())
        counts = compare_explicit_times(timetable, snapshot.runs, raw, stop_ids)
        print(feed, path.name, dict(counts), *snapshot.notices)
        assert counts["equal"] > 0 == counts["different"]
