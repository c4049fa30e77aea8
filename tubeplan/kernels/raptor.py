"""Multi-criteria range RAPTOR (Delling, Pajor and Werneck), in either direction of time.

Each stop has two bags of labels, for boarding and for alighting. A bag keeps the labels that no
other dominates on time, penalty and ride count. The target is one more stop, after the last.
"""

from typing import Any

import cython
from cython.cimports.libc.stdlib import free
from cython.cimports.tubeplan.kernels.buffers import resize
from cython.cimports.tubeplan.kernels.raptor import (
    ALIGHTING,
    BOARDING,
    MAX_TIME,
    Bag,
    Egress,
    Label,
    Mark,
)
from cython.cimports.tubeplan.kernels.routes import (
    CAN_ALIGHT,
    CAN_BOARD,
    RouteTable,
    TransferTable,
)


class RoundPruner:
    """The base class of a heuristic that `RaptorSearch.run_rounds` calls after each round."""

    def prune_round(
        self, ride_count: cython.int, first: cython.int, end: cython.int, is_last: cython.bint
    ) -> cython.int:
        """Prune among the alighting labels `first` to `end`, and return how many remain."""
        return end - first


class RaptorSearch:
    """A label is pruned if its time plus penalty exceeds `cost_limit`.

    Reaching the target lowers `cost_limit` to that journey's cost plus `slack`. A leg is a tuple
    that starts with a stop, seconds and a penalty.
    """

    def __init__(self, table: RouteTable, transfers: TransferTable) -> None:
        self.table, self.transfers = table, transfers
        self.egress_legs = ()
        self.slack = 0
        self.cost_limit, self.max_penalty, self.penalty_factor = MAX_TIME, MAX_TIME, 1
        stop_count, route_count = table.stop_count + 1, table.route_count
        memory = resize(cython.NULL, 2 * stop_count * cython.sizeof(Bag))
        self.bags = cython.cast(cython.pointer[Bag], memory)
        memory = resize(cython.NULL, stop_count * cython.sizeof(Egress))
        self.egress = cython.cast(cython.pointer[Egress], memory)
        memory = resize(cython.NULL, stop_count * cython.sizeof(Mark))
        self.marks = cython.cast(cython.pointer[Mark], memory)
        memory = resize(cython.NULL, (stop_count + 2 * route_count) * cython.sizeof(cython.int))
        self.marked_stops = cython.cast(cython.p_int, memory)
        self.first_slot = self.marked_stops + stop_count
        self.marked_routes = self.first_slot + route_count
        for stop in range(stop_count):
            self.bags[2 * stop] = self.bags[2 * stop + 1] = Bag(MAX_TIME, 0, 0, -1)
            self.egress[stop].index = self.marks[stop].label = -1
        for route in range(route_count):
            self.first_slot[route] = MAX_TIME

    def __dealloc__(self) -> None:
        free(self.bags)
        free(self.egress)
        free(self.marks)
        free(self.marked_stops)
        free(self.labels)

    def clear(self) -> cython.int:
        """Remove every label."""
        for label in range(self.label_count):
            stop = self.labels[label].stop
            self.bags[2 * stop] = self.bags[2 * stop + 1] = Bag(MAX_TIME, 0, 0, -1)
        self.label_count = self.phase_start = 0
        return 0

    def set_egress_legs(self, legs: Any) -> cython.int:
        for leg in self.egress_legs:
            self.egress[cython.cast(cython.int, leg[0])].index = -1
        for index, leg in enumerate(legs):
            self.egress[cython.cast(cython.int, leg[0])] = Egress(index, leg[1], leg[2])
        self.egress_legs = legs
        return 0

    def restrict_to(self, opposite: RaptorSearch, max_penalty: cython.int) -> None:
        """Minimise time alone, within `max_penalty` and the times that `opposite` reached."""
        self.opposite, self.max_penalty, self.penalty_factor = opposite, max_penalty, 0

    def run(self, access_legs: Any, time: cython.int, max_rides: cython.int) -> list[Any]:
        """Search from `time`. Return the target's new (time, penalty, ride count, label) tuples.

        Labels persist, so a range query calls this for each departure, the latest first.
        """
        first_label = self.label_count
        self.add_access_legs(access_legs, time)
        self.run_rounds(first_label, max_rides, None)
        found, index = [], self.bags[2 * self.table.stop_count + ALIGHTING].first_label
        while index >= first_label:
            label = self.labels[index]
            found.append((label.time, label.penalty, label.ride_count, index))
            index = label.next_in_bag
        return found

    def run_rounds(
        self, first: cython.int, max_rides: cython.int, pruner: RoundPruner | None
    ) -> cython.int:
        """Run up to `max_rides` rounds, starting from the boarding labels from `first` on."""
        with cython.nogil:
            for ride_count in range(1, max_rides + 1):
                first_alighting = self.label_count
                self.scan_routes(first, first_alighting)
                end = self.label_count
                self.reach_target(first_alighting, end)
                is_last: cython.bint = ride_count == max_rides
                kept_count = end - first_alighting
                if pruner is not None:
                    kept_count = pruner.prune_round(ride_count, first_alighting, end, is_last)
                if is_last or not kept_count:
                    break
                first = self.label_count
                self.relax_transfers(first_alighting, end)
        return 0

    def trace_journey(
        self, target_label: cython.int, base_timestamp: cython.longlong
    ) -> tuple[int, list[Any], int]:
        """Return the access leg's index, the segments from last to first, and the egress leg's."""
        segments, index = [], self.labels[target_label].parent
        egress_index = self.egress[self.labels[index].stop].index
        while index >= 0:
            label = self.labels[index]
            segments.append(
                self.table.describe_segment(
                    label.trip, label.boarding_slot, label.alighting_slot, base_timestamp
                )
            )
            index = self.labels[label.parent].parent
        return ~index, segments, egress_index

    def add_access_legs(self, legs: Any, time: cython.int) -> cython.int:
        self.phase_start = self.label_count
        for index, leg in enumerate(legs):
            seconds: cython.int = leg[1]
            label = self.add_label(BOARDING, leg[0], time + seconds, leg[2], 0, ~index)
            if label >= 0:
                self.labels[label].walk_seconds = seconds
        return 0

    def is_dominated(
        self, bag_index: cython.int, time: cython.int, penalty: cython.int, ride_count: cython.int
    ) -> cython.bint:
        """Return whether the bag's earliest label dominates, which settles nearly every case."""
        bag = self.bags + bag_index
        return (time >= bag.time) & (penalty >= bag.penalty) & (ride_count >= bag.ride_count)

    def add_label(
        self,
        side: cython.int,
        stop: cython.int,
        time: cython.int,
        penalty: cython.int,
        ride_count: cython.int,
        parent: cython.int,
    ) -> cython.int:
        """Return the index of the new label, or -1 if it is dominated or pruned."""
        if time + self.penalty_factor * penalty > self.cost_limit or penalty > self.max_penalty:
            return -1
        if (
            self.opposite is not None
            and stop < self.table.stop_count
            and self.opposite.bags[2 * stop + 1 - side].time > -time
        ):
            return -1
        bag = self.bags + 2 * stop + side
        link = cython.address(bag.first_label)
        while time >= bag.time and link[0] >= 0:
            other = self.labels + link[0]
            if other.time <= time and other.penalty <= penalty and other.ride_count <= ride_count:
                return -1
            if other.time >= time and other.penalty >= penalty and other.ride_count >= ride_count:
                link[0], other.is_pruned = other.next_in_bag, True
            else:
                link = cython.address(other.next_in_bag)
        if time <= bag.time:
            bag.time, bag.penalty, bag.ride_count = time, penalty, ride_count

        index = bag.first_label  # a dominated label of this phase has no children, so is replaced
        if (
            index < self.phase_start
            or self.labels[index].time < time
            or self.labels[index].penalty < penalty
        ):
            if self.label_count == self.label_capacity:
                self.label_capacity = 2 * self.label_capacity + self.table.stop_count + 1
                memory = resize(self.labels, self.label_capacity * cython.sizeof(Label))
                self.labels = cython.cast(cython.pointer[Label], memory)
            index = self.label_count
            self.label_count += 1
            self.labels[index].next_in_bag, bag.first_label = bag.first_label, index
        label = self.labels + index
        label.stop, label.time, label.penalty, label.parent = stop, time, penalty, parent
        label.ride_count, label.is_pruned = ride_count, False
        return index

    def scan_routes(self, first: cython.int, end: cython.int) -> cython.int:
        """Ride from the boarding labels `first` to `end`, with one pass for each penalty."""
        self.phase_start = self.label_count
        indptr, slots = self.table.boarding_indptr, self.table.boarding_slots
        slot_route, first_slot = self.table.slot_route, self.first_slot
        marked_stop_count: cython.int
        marked_route_count: cython.int
        next_penalty: cython.int = -1  # the first pass only finds the least
        while next_penalty < MAX_TIME:
            penalty, next_penalty = next_penalty, MAX_TIME
            marked_stop_count = marked_route_count = 0
            for index in range(first, end):
                label = self.labels + index
                if label.penalty > penalty:
                    next_penalty = min(next_penalty, label.penalty)
                if label.penalty != penalty or label.is_pruned:
                    continue
                if label.time + self.penalty_factor * penalty > self.cost_limit:
                    continue
                mark = self.marks + label.stop
                if mark.label < 0:
                    self.marked_stops[marked_stop_count] = label.stop
                    marked_stop_count += 1
                elif mark.time <= label.time:
                    continue
                mark[0] = Mark(index, label.time, label.walk_seconds)
                for item in range(indptr[label.stop], indptr[label.stop + 1]):
                    route = slot_route[slots[item]]
                    if first_slot[route] == MAX_TIME:
                        self.marked_routes[marked_route_count] = route
                        marked_route_count += 1
                    first_slot[route] = min(first_slot[route], slots[item])
            for item in range(marked_route_count):
                route = self.marked_routes[item]
                self.scan_route(route, penalty, self.labels[first].ride_count + 1)
                self.first_slot[route] = MAX_TIME
            for item in range(marked_stop_count):
                self.marks[self.marked_stops[item]].label = -1
        return 0

    def scan_route(
        self, route: cython.int, penalty: cython.int, ride_count: cython.int
    ) -> cython.int:
        """Carry the earliest trip along `route`.

        Of the stops at which one trip can be caught, it boards where most time is to spare, less
        the time walked. So a journey does not double back, or walk further, for the same trip.
        """
        slot_stop, slot_flags, sign = self.table.slot_stop, self.table.slot_flags, self.table.sign
        trip_start, trip_times = self.table.trip_start, self.table.trip_times
        arrivals, departures = self.table.arrivals, self.table.departures
        route_start, first_trip = self.table.route_slots[route], self.table.route_trips[route]
        no_trip = current_trip = self.table.route_trips[route + 1]
        time_limit = self.cost_limit - self.penalty_factor * penalty
        boarding_label: cython.int = -1
        boarding_slot: cython.int = -1
        boarding_margin: cython.int = 0
        start: cython.int = 0  # `trip_start` and `trip_times` of `current_trip`
        times: cython.int = 0
        for slot in range(self.first_slot[route], self.table.route_slots[route + 1]):
            stop, step = slot_stop[slot], sign * (slot - route_start)
            if current_trip != no_trip and slot_flags[slot] & CAN_ALIGHT:
                time = start + sign * arrivals[times + step]
                is_dominated = self.is_dominated(2 * stop + ALIGHTING, time, penalty, ride_count)
                if time <= time_limit and not is_dominated:
                    index = self.add_label(
                        ALIGHTING, stop, time, penalty, ride_count, boarding_label
                    )
                    if index >= 0:
                        label = self.labels + index
                        label.trip, label.alighting_slot = current_trip, slot
                        label.boarding_slot = boarding_slot
            mark = self.marks + stop
            if mark.label < 0 or not slot_flags[slot] & CAN_BOARD:
                continue
            if current_trip == no_trip:
                earliest_trip = self.table.find_trip(route, slot - route_start, mark.time)
                if earliest_trip == no_trip:
                    continue
                departure = self.table.get_departure(earliest_trip, slot - route_start)
            else:
                earliest_trip, departure = current_trip, start + sign * departures[times + step]
                if departure < mark.time:
                    continue
                while earliest_trip > first_trip:
                    offset = departures[trip_times[earliest_trip - 1] + step]
                    previous = trip_start[earliest_trip - 1] + sign * offset
                    if previous < mark.time:
                        break
                    earliest_trip, departure = earliest_trip - 1, previous
            margin = departure - mark.time - mark.walk_seconds
            if earliest_trip < current_trip or margin > boarding_margin:
                current_trip, boarding_margin = earliest_trip, margin
                boarding_label, boarding_slot = mark.label, slot
                start, times = trip_start[current_trip], trip_times[current_trip]
        return 0

    def reach_target(self, first: cython.int, end: cython.int) -> cython.int:
        """Follow the egress legs from the alighting labels `first` to `end`."""
        self.phase_start, target = self.label_count, self.table.stop_count
        for index in range(first, end):
            egress = self.egress[self.labels[index].stop]
            if egress.index >= 0:
                label = self.labels[index]
                time, penalty = label.time + egress.seconds, label.penalty + egress.penalty
                if self.add_label(ALIGHTING, target, time, penalty, label.ride_count, index) >= 0:
                    cost = time + self.penalty_factor * penalty
                    self.cost_limit = min(self.cost_limit, cost + self.slack)
        return 0

    def relax_transfers(self, first: cython.int, end: cython.int) -> cython.int:
        """Add a boarding label for each transfer from the alighting labels `first` to `end`."""
        self.phase_start = self.label_count
        indptr, to_stop = self.transfers.first, self.transfers.to_stop
        duration, transfer_penalty = self.transfers.duration, self.transfers.penalty
        for parent in range(first, end):
            label = self.labels[parent]
            if (
                label.is_pruned
                or label.time + self.penalty_factor * label.penalty > self.cost_limit
            ):
                continue
            for transfer in range(indptr[label.stop], indptr[label.stop + 1]):
                stop, time = to_stop[transfer], label.time + duration[transfer]
                penalty = label.penalty + transfer_penalty[transfer]
                if not self.is_dominated(2 * stop + BOARDING, time, penalty, label.ride_count):
                    index = self.add_label(BOARDING, stop, time, penalty, label.ride_count, parent)
                    if index >= 0:
                        self.labels[index].walk_seconds = duration[transfer]
        return 0
