"""The trams' recorded timetable, from a GTFS feed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from zipfile import Path as ZipPath

from tubeplan.sources.tfl.recorded import Call, RecordedTrip, RunSchedule, group_by_run
from tubeplan.sources.tfl.table import parse_clock_seconds
from tubeplan.sources.tfl.topology import read_rows

# The feed ends each tram at Church Street, in Croydon's one-way loop, and starts it again there or
# at Centrale, the next stop.
CHURCH_STREET, CENTRALE = "940GZZCRCHR", "940GZZCRCTR"
MAX_LAYOVER_SECONDS = 6 * 60


def read_tram_schedules(feed_path: Path) -> list[RunSchedule]:
    stops, trips, stop_times = (
        read_rows(ZipPath(feed_path, f"{table}.txt")) for table in ("stops", "trips", "stop_times")
    )
    station_ids = {row["stop_id"]: row["parent_station"] for row in stops}
    trip_rows = {row["trip_id"]: row for row in trips}
    by_route = defaultdict(list)
    stop_times.sort(key=lambda row: (row["trip_id"], int(row["stop_sequence"])))
    for trip_id, rows in groupby(stop_times, lambda row: row["trip_id"]):
        calls = tuple(
            Call(
                station_ids[row["stop_id"]],
                parse_clock_seconds(row["arrival_time"]),
                parse_clock_seconds(row["departure_time"]),
            )
            for row in rows
        )
        service, route = trip_rows[trip_id]["service_id"], trip_rows[trip_id]["route_id"]
        by_route[service, route].append(RecordedTrip(service, "tram", calls))
    return group_by_run(trip for trips in by_route.values() for trip in join_loop_trips(trips))


def join_loop_trips(trips: Sequence[RecordedTrip]) -> Iterator[RecordedTrip]:
    """Yield `trips`, which share a route and a service, with each split in the loop undone."""
    ordered = sorted(trips, key=lambda trip: trip.start)
    onward = [trip for trip in ordered if trip.calls[0].stop in (CHURCH_STREET, CENTRALE)]
    for trip in [trip for trip in ordered if trip not in onward]:
        last = trip.calls[-1]
        index = bisect_left(onward, last.arrival, key=lambda trip: trip.start)
        if (
            last.stop == CHURCH_STREET
            and index < len(onward)
            and onward[index].start - last.arrival <= MAX_LAYOVER_SECONDS
        ):
            first, *rest = onward.pop(index).calls
            same_stop = first.stop == last.stop
            junction = [last._replace(departure=first.departure)] if same_stop else [last, first]
            yield trip._replace(calls=(*trip.calls[:-1], *junction, *rest))
        else:
            yield trip
    yield from onward
