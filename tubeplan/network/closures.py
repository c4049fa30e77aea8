"""Closures, applied to the trips that run during them."""

from collections.abc import Collection

import numpy as np

from tubeplan.arrays import BoolArray, IntArray, build_indptr, expand_csr_rows, factorize, hash_rows
from tubeplan.network.active_trips import ActiveTrips
from tubeplan.realtime.closure import UNBOUNDED_TIME, Closure
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.track import get_track
from tubeplan.timetable.trips import INBOUND, OUTBOUND, Trips


def apply_closures(
    timetable: Timetable,
    trips: Trips,
    active: ActiveTrips,
    closures: Collection[Closure],
    base_timestamp: int,
) -> ActiveTrips:
    """Disable the calls at closed stations, and split each trip in two at a closed connection."""
    indptr = active.pattern_indptr
    affected_calls = {
        closure: _mark_calls(
            timetable, trips, closure._replace(start=-UNBOUNDED_TIME, end=UNBOUNDED_TIME)
        )
        for closure in closures
    }
    is_affected = np.logical_or.reduceat(np.any([*affected_calls.values()], axis=0), indptr[:-1])
    selected = is_affected[active.trip_pattern].nonzero()[0]
    if not len(selected):
        return active

    owner, call = expand_csr_rows(indptr, active.trip_pattern[selected])
    position = np.arange(len(call)) - build_indptr(owner, len(selected))[owner]
    times = active.trip_times[selected][owner] + position
    trip_start = active.trip_start[selected][owner] + base_timestamp
    arrivals, departures = trip_start + trips.arrivals[times], trip_start + trips.departures[times]
    flags, is_cut = active.flags[call], np.zeros(len(call), bool)
    for closure, is_marked in affected_calls.items():
        if closure.stations:
            during = (departures >= closure.start) & (arrivals < closure.end)
            flags |= (is_marked[call] & during) * np.uint8(closure.call_flags)
        else:
            during = (np.roll(arrivals, -1) > closure.start) & (departures < closure.end)
            is_cut |= is_marked[call] & during

    part_indptr = np.append((np.roll(is_cut, 1) | (position == 0)).nonzero()[0], len(call))
    parts = (np.diff(part_indptr) > 1).nonzero()[0]
    examples, pattern = factorize(hash_rows(part_indptr, call, flags)[parts])
    row, event = expand_csr_rows(part_indptr, parts[examples])
    calls = active.call[call[event]]
    patterns = build_indptr(row, len(examples)), calls, active.stop[call[event]], flags[event]
    first = part_indptr[parts]
    altered = active.reassign_trips(patterns, selected[owner[first]], pattern, position[first])
    return active.select_trips(~is_affected[active.trip_pattern]).concatenate(altered)


def _mark_calls(timetable: Timetable, trips: Trips, closure: Closure) -> BoolArray:
    """Return, by call, whether its station is closed, or else the connection that leaves it."""
    station = timetable.stop_station[trips.call_stop]
    is_marked = _mark_members(trips.call_line, closure.lines, len(timetable.lines))
    if closure.direction:
        opposite = closure.direction ^ (OUTBOUND | INBOUND)
        is_marked &= trips.pattern_flags[trips.call_pattern] & opposite == 0
    if closure.stops:
        platform = timetable.stop_platform[trips.call_stop]
        is_marked &= _mark_members(platform, closure.stops, len(timetable.stops))
    if closure.stations:
        return is_marked & _mark_members(station, closure.stations, len(timetable.stations))
    is_marked[trips.pattern_bounds[1:] - 1] = False
    if closure.area:
        is_inside = _mark_members(station, closure.area, len(timetable.stations))
        is_marked &= is_inside | np.roll(is_inside, -1)
    if closure.segments:
        calls = is_marked.nonzero()[0]
        columns = trips.call_line[calls], trips.call_stop[calls], trips.call_stop[calls + 1]
        is_marked[calls] = [
            not closure.segments.isdisjoint(get_track(timetable, line).get_hop_segments(start, end))
            for line, start, end in zip(*(column.tolist() for column in columns), strict=True)
        ]
    return is_marked


def _mark_members(items: IntArray, members: Collection[int], item_count: int) -> BoolArray:
    is_member = np.zeros(item_count, bool)
    is_member[list(members)] = True
    return is_member[items]
