"""A span of the timetable in the form that the kernels search."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import IntArray, expand_csr_rows
from tubeplan.kernels.graph import group_by_key
from tubeplan.kernels.routes import RouteTable, assign_routes
from tubeplan.network.active_trips import ActiveTrips
from tubeplan.timetable.trips import NO_DROP_OFF, NO_PICKUP, Trips


class TripSegment(NamedTuple):
    """One trip between two stops. Times are Unix times; trips and calls index `Trips`."""

    departure: int
    arrival: int
    from_stop: int
    to_stop: int
    trip: int
    trip_start: int  # less `Trips.trip_start[trip]`, this is the start of its service day
    first_call: int
    last_call: int
    terminus_call: int  # where it ends, which a closure may bring forward


class RaptorTimetable(NamedTuple):
    """Arriving by a time is leaving at its negative, on a reversed timetable."""

    routes: RouteTable
    base_timestamp: int
    duration: int  # `routes` has every trip under way in this many seconds from `base_timestamp`
    key: Hashable  # identifies `routes` in the cache

    @property
    def horizon(self) -> int:
        """The end of the span in the direction of search, in relative seconds."""
        return self.duration if self.routes.sign > 0 else 0

    def to_relative_seconds(self, timestamp: int) -> int:
        return (timestamp - self.base_timestamp) * self.routes.sign

    def to_timestamp(self, relative_seconds: int) -> int:
        return self.base_timestamp + relative_seconds * self.routes.sign

    def find_first_segment(
        self, from_stop: int, to_stop: int, timestamp: int
    ) -> TripSegment | None:
        """Return the first to arrive, leaving from `timestamp`. If reversed, the stops are swapped
        and it is the last to leave, arriving by `timestamp`."""
        time = self.to_relative_seconds(timestamp)
        found = self.routes.find_first_segment(from_stop, to_stop, time, self.base_timestamp)
        return found and TripSegment._make(found)

    def list_segments(
        self, from_stop: int, to_stop: int, earliest: int, latest: int
    ) -> list[TripSegment]:
        """Return those that leave between two Unix times, in order. A `to_stop` of -1 is any."""
        base = self.base_timestamp
        found = self.routes.list_departures(
            from_stop, to_stop, earliest - base, latest - base, base
        )
        return list(map(TripSegment._make, found))


def build_route_table(trips: Trips, active: ActiveTrips, stop_count: int) -> RouteTable:
    """Group `active` into routes, splitting a pattern only where its trips overtake."""
    first_departure = active.trip_start + trips.departures.take(active.trip_times)
    order = ((active.trip_pattern << 32) + first_departure).argsort(kind="stable")
    columns = active.trip_pattern, active.trip_start, active.trip_times, active.trip
    pattern, start, times, trip = (column.astype(np.int32).take(order) for column in columns)
    route, route_count = assign_routes(
        active.pattern_indptr.astype(np.int32),
        pattern,
        start,
        times,
        trips.arrivals,
        trips.departures,
    )
    route_trips, order = group_by_key(route, route_count)
    return RouteTable(
        stop_count,
        1,
        **build_slot_arrays(active, pattern[order[route_trips[:-1]]]),
        route_trips=route_trips,
        trip_index=trip.take(order),
        trip_start=start.take(order),
        trip_times=times.take(order),
        arrivals=trips.arrivals,
        departures=trips.departures,
    )


def build_slot_arrays(active: ActiveTrips, route_pattern: IntArray) -> dict[str, np.ndarray]:
    """Return the slot arrays of a `RouteTable` that has a route for each of `route_pattern`."""
    calls = expand_csr_rows(active.pattern_indptr, route_pattern)[1]
    lengths, flags = np.diff(active.pattern_indptr)[route_pattern], active.flags.take(calls)
    return {
        "route_slots": np.append(0, lengths.cumsum()).astype(np.int32),
        "slot_stop": active.stop.take(calls).astype(np.int32, copy=False),
        "slot_call": active.call.take(calls),
        "can_board": flags & NO_PICKUP == 0,
        "can_alight": flags & NO_DROP_OFF == 0,
    }
