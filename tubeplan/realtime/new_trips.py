"""Runs that a trip update lists in full: NEW, ADDED and REPLACEMENT."""

from collections.abc import Sequence

import numpy as np

from tubeplan.arrays import sort_unique
from tubeplan.realtime.gtfs_message import MAX_TIMESTAMP, SKIPPED, TripUpdate
from tubeplan.realtime.trip_matching import (
    MALFORMED,
    MAX_DELAY_SECONDS,
    NO_KNOWN_STOP,
    UNKNOWN_ROUTE,
    RejectedUpdate,
    TripInstance,
    TripMatcher,
)
from tubeplan.realtime.trip_runs import CallDetails, TripRuns, create_run
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.timetable import Timetable

MAX_RUN_SECONDS = 7 * DAY_SECONDS


def build_new_run(
    matcher: TripMatcher, update: TripUpdate, replaced: TripInstance | None = None
) -> TripRuns:
    """Return the run through the known, timed stops of `update`, or raise RejectedUpdate."""
    timetable, stops, times = matcher.timetable, list[int](), list[list[int]]()
    for each in update.stop_updates:
        arrival = each.arrival_time or each.departure_time
        if (
            arrival
            and each.relationship != SKIPPED
            and (matched_stops := matcher.find_stops(each.stop_id))
        ):
            departure = each.departure_time or arrival
            if stops and stops[-1] == matched_stops[0]:
                times[-1][1] = departure
            else:
                stops.append(matched_stops[0])
                times.append([arrival, departure])
    if len(stops) < 2:
        raise RejectedUpdate(NO_KNOWN_STOP)
    earliest, latest = min(map(min, times)), max(map(max, times))
    if earliest < MAX_DELAY_SECONDS or latest > min(MAX_TIMESTAMP, earliest + MAX_RUN_SECONDS):
        raise RejectedUpdate(MALFORMED)

    if replaced:
        pattern = timetable.trips.timing_pattern[timetable.trips.trip_timing[replaced.trip]]
        line = timetable.trips.call_line.item(timetable.trips.pattern_bounds[pattern])
    elif not update.trip.route_id:
        line = _infer_line(timetable, stops)
    elif lines := matcher.find_lines(update.trip.route_id):
        line = lines[0]
    else:
        raise RejectedUpdate(UNKNOWN_ROUTE)
    feed = timetable.lines[line].feed
    day = replaced.day if replaced else matcher.days.find_day(feed, earliest)[0]
    day_start = matcher.days.get_day_start(feed, day)
    trip_id = timetable.calendars[feed].id_prefix + update.trip.trip_id
    run = create_run(trip_id, day, day_start, line, stops, np.array(times, np.int64))
    if replaced:
        run.source_trip[0], run.trip_id[0] = replaced.trip, None
    if update.headsign:
        run.details.fill(CallDetails(towards=update.headsign))
    return run


def _infer_line(timetable: Timetable, stops: Sequence[int]) -> int:
    """Return the line of the pattern that shares the most hops between stations with `stops`."""
    trips, stations = timetable.trips, timetable.stop_station[stops]
    hops, call_station = (
        sort_unique(stations[:-1] << 32 | stations[1:]),
        timetable.stop_station[trips.call_stop],
    )
    call_hop = call_station << 32 | np.roll(call_station, -1)
    is_shared = hops[hops.searchsorted(call_hop).clip(max=len(hops) - 1)] == call_hop
    is_shared[trips.pattern_bounds[1:] - 1] = False
    if not is_shared.any():
        raise RejectedUpdate(UNKNOWN_ROUTE)
    pattern = np.bincount(trips.call_pattern[is_shared]).argmax()
    return int(trips.call_line[trips.pattern_bounds[pattern]])
