"""The arrays that timetabled searches read: routes, their trips, and transfers.

A route is a sequence of stops and trips that never overtake each other. A slot is one position of
one route. Times are seconds from a base timestamp, negated in a reversed table.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.tubeplan.kernels.buffers import as_int32, as_uint8
from cython.cimports.tubeplan.kernels.routes import CAN_ALIGHT, CAN_BOARD

from tubeplan.kernels.graph import group_by_key


class TransferTable:
    """The transfers from stop s are `indptr[s]` to `indptr[s + 1]`. All arrays are int32."""

    def __init__(self, indptr: Any, stops: Any, seconds: Any, penalties: Any) -> None:
        self.indptr, self.stops, self.seconds, self.penalties = indptr, stops, seconds, penalties
        self.first, self.to_stop = as_int32(indptr), as_int32(stops)
        self.duration, self.penalty = as_int32(seconds), as_int32(penalties)

    @property
    def nbytes(self) -> int:
        return self.indptr.nbytes + 3 * self.stops.nbytes

    def find_transfer(self, from_stop: cython.int, to_stop: cython.int) -> tuple[int, int] | None:
        """Return the seconds and penalty of a transfer, or None if it is not allowed."""
        for transfer in range(self.first[from_stop], self.first[from_stop + 1]):
            if self.to_stop[transfer] == to_stop:
                return self.duration[transfer], self.penalty[transfer]
        return None

    def reverse(self) -> TransferTable:
        stop_count = len(self.indptr) - 1
        indptr, order = group_by_key(self.stops, stop_count)
        from_stops = np.arange(stop_count, dtype=np.int32).repeat(np.diff(self.indptr))
        columns = from_stops, self.seconds, self.penalties
        return TransferTable(indptr, *[column.take(order) for column in columns])


class RouteTable:
    """Trips share the network's `arrivals` and `departures`, which are never copied.

    Trip t reaches position p at `trip_start[t] + sign * arrivals[trip_times[t] + sign * p]`.
    `slot_call` and `trip_index` index the network's calls and trips. All arrays are int32, except
    the booleans `can_board` and `can_alight`.
    """

    def __init__(self, stop_count: int, sign: int, **arrays: Any) -> None:
        route_slots = arrays["route_slots"]
        self.arrays, self.stop_count, self.sign = arrays, stop_count, sign
        self.route_count, self.slot_count = len(route_slots) - 1, route_slots[-1]
        self.trip_count = len(arrays["trip_index"])
        can_board, can_alight = arrays["can_board"], arrays["can_alight"]
        can_board[route_slots[1:] - 1] = can_alight[route_slots[:-1]] = False
        boarding_slots = can_board.nonzero()[0].astype(np.int32)
        indptr, order = group_by_key(arrays["slot_stop"][boarding_slots], stop_count)
        arrays |= {
            "slot_route": np.arange(self.route_count, dtype=np.int32).repeat(np.diff(route_slots)),
            "slot_flags": can_board * np.uint8(CAN_BOARD) | can_alight * np.uint8(CAN_ALIGHT),
            "boarding_indptr": indptr,
            "boarding_slots": boarding_slots.take(order),
            "trip_departure": arrays["trip_start"]
            + sign * arrays["departures"].take(arrays["trip_times"]),
        }
        self.route_slots, self.route_trips = as_int32(route_slots), as_int32(arrays["route_trips"])
        self.slot_route = as_int32(arrays["slot_route"])
        self.slot_stop = as_int32(arrays["slot_stop"])
        self.slot_call = as_int32(arrays["slot_call"])
        self.slot_flags = as_uint8(arrays["slot_flags"])
        self.boarding_indptr = as_int32(indptr)
        self.boarding_slots = as_int32(arrays["boarding_slots"])
        self.trip_index = as_int32(arrays["trip_index"])
        self.trip_start = as_int32(arrays["trip_start"])
        self.trip_times = as_int32(arrays["trip_times"])
        self.trip_departure = as_int32(arrays["trip_departure"])
        self.arrivals = as_int32(arrays["arrivals"])
        self.departures = as_int32(arrays["departures"])

    @property
    def nbytes(self) -> int:
        shared = "arrivals", "departures"
        return sum([array.nbytes for name, array in self.arrays.items() if name not in shared])

    def reverse(self) -> RouteTable:
        """Return the table with time and every trip running backwards."""
        arrays = self.arrays
        lengths = np.diff(arrays["route_slots"]).repeat(np.diff(arrays["route_trips"]))
        columns = {
            "route_slots": self.slot_count - arrays["route_slots"],
            "route_trips": self.trip_count - arrays["route_trips"],
            "slot_stop": arrays["slot_stop"],
            "slot_call": arrays["slot_call"],
            "can_board": arrays["can_alight"],
            "can_alight": arrays["can_board"],
            "trip_index": arrays["trip_index"],
            "trip_start": -arrays["trip_start"],
            "trip_times": arrays["trip_times"] + self.sign * (lengths - 1),
        }
        columns = {name: column[::-1].copy() for name, column in columns.items()}
        columns |= {"arrivals": arrays["departures"], "departures": arrays["arrivals"]}
        return RouteTable(self.stop_count, -self.sign, **columns)

    def get_arrival(self, trip: cython.int, position: cython.int) -> cython.int:
        offset = self.arrivals[self.trip_times[trip] + self.sign * position]
        return self.trip_start[trip] + self.sign * offset

    def get_departure(self, trip: cython.int, position: cython.int) -> cython.int:
        offset = self.departures[self.trip_times[trip] + self.sign * position]
        return self.trip_start[trip] + self.sign * offset

    def find_trip(self, route: cython.int, position: cython.int, time: cython.int) -> cython.int:
        """Return the first trip that leaves `position` at or after `time`, or the route's end."""
        first, end = self.route_trips[route], self.route_trips[route + 1]
        # Bisect the contiguous first departures, then correct for the trips' own running times.
        trip, count = first, end - first
        middle = (first + end) >> 1
        key = time - self.get_departure(middle, position) + self.trip_departure[middle]
        while count > 1:
            half = count >> 1
            trip += half if self.trip_departure[trip + half] < key else 0
            count -= half
        while trip < end and self.get_departure(trip, position) < time:
            trip += 1
        while trip > first and self.get_departure(trip - 1, position) >= time:
            trip -= 1
        return trip

    def find_alighting_slot(self, boarding_slot: cython.int, stop: cython.int) -> cython.int:
        """Return the route's first slot after `boarding_slot` that drops off at `stop`, or -1."""
        for slot in range(boarding_slot + 1, self.route_slots[self.slot_route[boarding_slot] + 1]):
            if self.slot_stop[slot] == stop and self.slot_flags[slot] & CAN_ALIGHT:
                return slot
        return -1

    def describe_segment(
        self,
        trip: cython.int,
        boarding_slot: cython.int,
        alighting_slot: cython.int,
        base_timestamp: cython.longlong,
    ) -> tuple:  # type: ignore[type-arg]
        """Return the fields of a `TripSegment`, in the real direction and in Unix time."""
        route, sign = self.slot_route[boarding_slot], self.sign
        first_slot = self.route_slots[route]
        departure = sign * self.get_departure(trip, boarding_slot - first_slot)
        arrival = sign * self.get_arrival(trip, alighting_slot - first_slot)
        terminus_slot = self.route_slots[route + 1] - 1
        if sign < 0:
            departure, arrival, terminus_slot = arrival, departure, first_slot
            boarding_slot, alighting_slot = alighting_slot, boarding_slot
        return (
            base_timestamp + departure,
            base_timestamp + arrival,
            self.slot_stop[boarding_slot],
            self.slot_stop[alighting_slot],
            self.trip_index[trip],
            base_timestamp + sign * self.trip_start[trip],
            self.slot_call[boarding_slot],
            self.slot_call[alighting_slot],
            self.slot_call[terminus_slot],
        )

    def find_first_segment(
        self,
        from_stop: cython.int,
        to_stop: cython.int,
        time: cython.int,
        base_timestamp: cython.longlong,
    ) -> Any:
        """Return the segment that reaches `to_stop` first, and of those the last to leave."""
        best: Any = None
        for index in range(self.boarding_indptr[from_stop], self.boarding_indptr[from_stop + 1]):
            slot = self.boarding_slots[index]
            route, to_slot = self.slot_route[slot], self.find_alighting_slot(slot, to_stop)
            if to_slot < 0:
                continue
            first_slot = self.route_slots[route]
            trip = self.find_trip(route, slot - first_slot, time)
            if trip < self.route_trips[route + 1]:
                arrival = self.get_arrival(trip, to_slot - first_slot)
                found = arrival, -self.get_departure(trip, slot - first_slot), trip, slot, to_slot
                if best is None or found < best:
                    best = found
        return best and self.describe_segment(best[2], best[3], best[4], base_timestamp)

    def list_departures(
        self,
        from_stop: cython.int,
        to_stop: cython.int,
        earliest: cython.int,
        latest: cython.int,
        base_timestamp: Any = None,
    ) -> list[Any]:
        """Return the sorted times at which trips leave `from_stop` for `to_stop`.

        If `to_stop` is -1, every trip counts, and rides to its next stop. With `base_timestamp`,
        return segments in place of times.
        """
        found = []
        for index in range(self.boarding_indptr[from_stop], self.boarding_indptr[from_stop + 1]):
            slot = self.boarding_slots[index]
            to_slot = slot + 1 if to_stop < 0 else self.find_alighting_slot(slot, to_stop)
            if to_slot < 0:
                continue
            route = self.slot_route[slot]
            position = slot - self.route_slots[route]
            for trip in range(
                self.find_trip(route, position, earliest), self.route_trips[route + 1]
            ):
                departure = self.get_departure(trip, position)
                if departure > latest:
                    break
                if base_timestamp is None:
                    found.append(departure)
                else:
                    found.append(self.describe_segment(trip, slot, to_slot, base_timestamp))
        found.sort()
        return found


def assign_routes(
    pattern_indptr: Any,
    trip_pattern: Any,
    trip_start: Any,
    trip_times: Any,
    arrivals: Any,
    departures: Any,
) -> tuple[Any, int]:
    """Return each trip's route, and the route count. Trips are sorted by pattern and departure.

    A trip joins the first route of its pattern whose last trip it does not overtake.
    """
    trip_count: cython.int = len(trip_pattern)
    route_array, last_trip_array = np.empty((2, trip_count), np.int32)
    route_of, last_trip = as_int32(route_array), as_int32(last_trip_array)
    indptr, pattern = as_int32(pattern_indptr), as_int32(trip_pattern)
    start, times = as_int32(trip_start), as_int32(trip_times)
    arrival, departure = as_int32(arrivals), as_int32(departures)
    first_route: cython.int = 0
    route_count: cython.int = 0
    overtakes: cython.int
    with cython.nogil:
        for trip in range(trip_count):
            if trip and pattern[trip] != pattern[trip - 1]:
                first_route = route_count
            route, length = first_route, indptr[pattern[trip] + 1] - indptr[pattern[trip]]
            while route < route_count:
                ahead, behind = times[last_trip[route]], times[trip]
                headway, overtakes = start[trip] - start[last_trip[route]], 0
                for position in range(length if ahead != behind else 0):
                    overtakes |= arrival[ahead + position] - arrival[behind + position] > headway
                    overtakes |= (
                        departure[ahead + position] - departure[behind + position] > headway
                    )
                if not overtakes:
                    break
                route += 1
            route_count = max(route_count, route + 1)
            route_of[trip], last_trip[route] = route, trip
    return route_array, route_count
