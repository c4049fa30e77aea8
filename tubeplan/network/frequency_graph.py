"""The frequency graph: the trips of a span summarised as legs with expected waits.

A passenger takes the first vehicle of the attractive patterns to a station, and waits half their
combined headway. A pattern is attractive if its ride alone is shorter than the wait for the faster
patterns plus their ride.
"""

import json
from bisect import bisect_left
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray, expand_csr_rows, factorize, sort_unique
from tubeplan.kernels.frequency import build_legs
from tubeplan.kernels.graph import group_by_key
from tubeplan.kernels.routes import RouteTable
from tubeplan.network.active_trips import ActiveTrips, compute_trip_shares
from tubeplan.network.raptor_timetable import TripSegment, build_slot_arrays
from tubeplan.timetable.calendar import HOUR_SECONDS
from tubeplan.timetable.timetable import CROWDING, Timetable
from tubeplan.timetable.trips import Trips

UNCROWDED_TRIPS_PER_HOUR = 15
_ANY_TIME = -(2**24), 2**24


class PatternSummary(NamedTuple):
    routes: RouteTable  # a route for each pattern, whose one trip has the pattern's mean times
    trips_per_hour: FloatArray  # by route


class Legs(NamedTuple):
    """CSR rows by boarding stop, each sorted by `to_stop`."""

    indptr: IntArray
    to_stop: IntArray
    wait_seconds: IntArray
    ride_seconds: IntArray


class FrequencyGraph:
    def __init__(self, timetable: Timetable, patterns: PatternSummary, key: Hashable) -> None:
        self.routes, self.trips_per_hour = patterns
        self.key, self.stop_count = key, self.routes.stop_count
        arrays, route = self.routes.arrays, self.routes.arrays["slot_route"]
        stage, stop = np.divmod(arrays["slot_stop"], len(timetable.stops))
        platform, station = (
            (stage * len(timetable.stops) + column[stop]).astype(np.int32)
            for column in (timetable.stop_platform, timetable.stop_station)
        )
        rows = build_legs(
            self.stop_count + len(timetable.stations),
            slot_platform=platform,
            slot_station=station,
            route_end=arrays["route_slots"][route + 1],
            rates=(self.trips_per_hour * 1000).round().astype(np.int32)[route],
            own_waits=(HOUR_SECONDS / 2 / self.trips_per_hour).round().astype(np.int32)[route],
            **{
                name: arrays[name]
                for name in ("slot_stop", "can_board", "can_alight", "arrivals", "departures")
            },
        )
        by_end = group_by_key(rows[:, 1], self.stop_count)[1]
        indptr, order = group_by_key(rows[:, 0][by_end], self.stop_count)
        self.legs = Legs(indptr, *rows.take(by_end[order], 0).T[1:].copy())

    @property
    def nbytes(self) -> int:
        own = *self.legs, self.routes.arrays["arrivals"], self.routes.arrays["departures"]
        return self.routes.nbytes + sum(array.nbytes for array in own)

    @property
    def from_stop(self) -> IntArray:
        """By leg."""
        return np.arange(self.stop_count, dtype=np.int32).repeat(np.diff(self.legs.indptr))

    def find_leg(self, from_stop: int, to_stop: int) -> tuple[int, int] | None:
        """Return the seconds of waiting and of riding, or None if no pattern joins the stops."""
        indptr, stops, waits, rides = self.legs
        end = indptr.item(from_stop + 1)
        leg = bisect_left(stops.data, to_stop, indptr.item(from_stop), end)
        return (waits.item(leg), rides.item(leg)) if leg < end and stops[leg] == to_stop else None

    def list_patterns(self, from_stop: int, to_stop: int) -> list[TripSegment]:
        """Return each pattern's segment, with mean times. Its `trip` indexes `trips_per_hour`."""
        found = self.routes.list_departures(from_stop, to_stop, *_ANY_TIME, 0)
        return sorted(map(TripSegment._make, found), key=lambda segment: segment.trip)

    def get_arrivals(self, segment: TripSegment) -> IntArray:
        """Return the mean arrival at each call after the first, for one of `list_patterns`."""
        arrays = self.routes.arrays
        first_slot = arrays["route_slots"][segment.trip]
        arrivals: IntArray = arrays["arrivals"][
            first_slot + segment.first_call - arrays["slot_call"][first_slot] + 1 :
        ]
        return arrivals[: segment.last_call - segment.first_call]


def summarize_patterns(
    trips: Trips, active: ActiveTrips, stop_count: int, duration: int
) -> PatternSummary:
    """Return each pattern's frequency and mean times in a span of `duration` seconds."""
    active, shares = compute_trip_shares(trips, active, duration)
    patterns = sort_unique(active.trip_pattern)
    slots = build_slot_arrays(active, patterns)
    route_slots = slots["route_slots"]
    examples, timing = factorize(active.trip_pattern << 32 | active.trip_times)
    route = patterns.searchsorted(active.trip_pattern[examples])
    owner, slot = expand_csr_rows(route_slots, route)
    weights = np.bincount(timing, shares)[owner]
    times = (active.trip_times[examples] - route_slots[route])[owner] + slot
    trip_counts = np.bincount(slot, weights)
    arrivals, departures = (
        (np.bincount(slot, weights * seconds[times]) / trip_counts).round().astype(np.int32)
        for seconds in (trips.arrivals, trips.departures)
    )
    routes = RouteTable(
        stop_count,
        1,
        **slots,
        route_trips=np.arange(len(patterns) + 1, dtype=np.int32),
        trip_index=np.arange(len(patterns), dtype=np.int32),
        trip_start=np.zeros(len(patterns), np.int32),
        trip_times=route_slots[:-1],
        arrivals=arrivals,
        departures=departures,
    )
    return PatternSummary(routes, (trip_counts[route_slots[:-1]] * 3600 / duration).round(3))


def add_crowding(
    timetable: Timetable, trips: Trips, patterns: PatternSummary, unfiltered: PatternSummary
) -> None:
    """Lengthen the dwell times of `patterns` at busy platforms, in place.

    TfL gives one set of running times for the whole day. The `CROWDING` extra has, by line, the
    seconds lost for each hourly train above `UNCROWDED_TRIPS_PER_HOUR`. Trains are counted in
    `unfiltered`, since avoiding a line does not empty its platforms.
    """
    arrays, others = patterns.routes.arrays, unfiltered.routes.arrays
    rates = unfiltered.trips_per_hour[others["slot_route"]] * others["can_board"]
    stop_rates = np.bincount(others["slot_stop"], rates, len(timetable.stops))
    excess = stop_rates[arrays["slot_stop"] % len(timetable.stops)] - UNCROWDED_TRIPS_PER_HOUR
    line_seconds = np.array(json.loads(timetable.extras[CROWDING]))
    dwell = line_seconds[trips.call_line[arrays["slot_call"]]] * excess.clip(min=0)
    dwell = dwell.round().astype(np.int32)
    dwell[arrays["route_slots"][:-1]] = 0
    cumulative_dwell = dwell.cumsum(dtype=np.int32)
    cumulative_dwell -= cumulative_dwell[arrays["route_slots"][arrays["slot_route"]]]
    arrays["arrivals"] += cumulative_dwell - dwell
    arrays["departures"] += cumulative_dwell
