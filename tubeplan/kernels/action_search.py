"""The search for the actions that the models' heads choose among.

An action is a walk to a stop, a wait and a ride. Values are in minutes.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.tubeplan.kernels.buffers import as_float32, as_int32
from cython.cimports.tubeplan.kernels.encoder import UNREACHABLE_COST, Encoder
from cython.cimports.tubeplan.kernels.graph import Heap
from cython.cimports.tubeplan.kernels.raptor import ALIGHTING, MAX_TIME, RaptorSearch, RoundPruner
from cython.cimports.tubeplan.kernels.routes import CAN_ALIGHT, RouteTable, TransferTable

# The columns of `CandidateActions`.
Action = cython.struct(
    parent=cython.int,
    boarding_stop=cython.int,
    stop=cython.int,
    walk=cython.int,
    wait=cython.int,
    ride=cython.int,
    penalty=cython.int,
    is_final=cython.int,
    cost_to_go=cython.float,
    total=cython.float,
    next_total=cython.float,
    finished_total=cython.float,
    open_total=cython.float,
    open_cost_to_go=cython.float,
    open_count=cython.float,
)
Hypothesis = cython.struct(stop=cython.int, time=cython.int, penalty=cython.int)


@cython.final
@cython.cclass
class ActionSearch(RoundPruner):
    """Lists the actions of one request's hypotheses, on a `RouteTable` or on frequency legs.

    `legs` is the frequency graph's `indptr`, stops, waits and rides, or None.
    """

    encoder: Encoder
    table: RouteTable
    transfers: TransferTable
    raptor: RaptorSearch
    heap: Heap
    legs: Any
    stop_count: cython.int
    # The request, and its hypotheses: int32 rows of stop, time and penalty.
    hypothesis_array: Any
    access_legs: Any
    egress_legs: Any
    stop_arrays: Any
    values: Any
    start_time: cython.int
    egress_index: cython.p_int
    is_bound_stop: cython.p_int
    stop_action: cython.p_int
    alighting_value: cython.p_float
    boarding_value: cython.p_float
    # Its actions.
    action_array: Any
    actions: cython.pointer[Action]
    action_count: cython.int
    # The settings of the current look-ahead, and whether its width has pruned a stop.
    width: cython.int
    slack_share: cython.float
    slack: cython.float
    is_truncated: cython.bint

    def __init__(
        self, encoder: Encoder, transfers: TransferTable, table: RouteTable | None, legs: Any
    ) -> None:
        self.encoder, self.transfers, self.table, self.legs = encoder, transfers, table, legs
        self.heap, self.stop_count, self.egress_legs = Heap(), len(transfers.indptr) - 1, ()
        self.stop_arrays = np.full((4, self.stop_count), -1, np.int32)
        self.egress_index = as_int32(self.stop_arrays[0])
        self.stop_action = as_int32(self.stop_arrays[2:])
        self.is_bound_stop = as_int32(self.stop_arrays[1])
        self.action_array = np.empty((0, cython.sizeof(Action) // 4), np.int32)

    def set_request(
        self,
        access_legs: Any,
        egress_legs: Any,
        start_time: int,
        hypotheses: Any,
        alighting_values: Any,
        boarding_values: Any,
    ) -> None:
        """The values are by stop, and hold after the next ride. A stop of -1 is the origin."""
        for leg in self.egress_legs:
            self.egress_index[cython.cast(cython.int, leg[0])] = -1
        for index, leg in enumerate(egress_legs):
            self.egress_index[cython.cast(cython.int, leg[0])] = index
        self.access_legs, self.egress_legs, self.start_time = access_legs, egress_legs, start_time
        self.hypothesis_array, self.values = hypotheses, (alighting_values, boarding_values)
        self.alighting_value = as_float32(alighting_values)
        self.boarding_value = as_float32(boarding_values)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_cost_to_go(self, stop: cython.int) -> cython.float:
        """Return the value of alighting at `stop` and continuing on another trip."""
        if self.egress_index[stop] < 0:
            return self.alighting_value[stop]
        # The stop's own value may be that of ending the journey there.
        value: cython.double = UNREACHABLE_COST
        for transfer in range(self.transfers.first[stop], self.transfers.first[stop + 1]):
            seconds = self.transfers.duration[transfer] + self.transfers.penalty[transfer]
            boarding_value = self.boarding_value[self.transfers.to_stop[transfer]]
            value = min(value, self.encoder.compute_message(boarding_value, seconds / 60.0))
        return value

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def compute_total(self, cost_to_go: cython.float, time_and_penalty: cython.int) -> cython.float:
        return self.encoder.compute_message(cost_to_go, (time_and_penalty - self.start_time) / 60.0)

    @cython.cfunc
    def add_action(self, action: Action) -> cython.int:
        """Store `action` as if nothing were seen after it, and return its index."""
        if self.action_count == len(self.action_array):
            shape = 2 * self.action_count + 256, self.action_array.shape[1]
            self.action_array = np.resize(self.action_array, shape)
            self.actions = cython.cast(cython.pointer[Action], as_int32(self.action_array))
        action.next_total, action.open_cost_to_go = action.total, action.cost_to_go
        action.finished_total = action.total if action.is_final else UNREACHABLE_COST
        action.open_total = UNREACHABLE_COST if action.is_final else action.total
        action.open_count = not action.is_final
        self.actions[self.action_count] = action
        self.action_count += 1
        return self.action_count - 1

    def take_best_actions(self, count: cython.int) -> Any:
        """Return the `count` actions with the least totals, as rows of 4-byte columns.

        The best that is seen to arrive comes first, so that estimates cannot crowd it out.
        """
        best_finished: cython.int = 0
        for index in range(self.action_count):
            if self.actions[index].finished_total < self.actions[best_finished].finished_total:
                best_finished = index
        for index in range(self.action_count):
            action = self.actions + index
            total = min(action.finished_total, action.open_total)
            if total >= UNREACHABLE_COST:
                total = (UNREACHABLE_COST + action.total) / 2
            if index == best_finished and action.finished_total < UNREACHABLE_COST:
                total = -1
            self.heap.push(total, index)
        best = [self.heap.pop().node for _ in range(min(count, self.action_count))]
        self.heap.size = 0
        return self.action_array.take(best, 0)

    def expand(self, max_total: cython.float, merges_hypotheses: cython.bint) -> None:
        """List the best action to each stop, of each hypothesis or else of all together."""
        hypotheses = cython.cast(cython.pointer[Hypothesis], as_int32(self.hypothesis_array))
        first_action: cython.int = 0
        self.action_count = 0
        for parent in range(len(self.hypothesis_array)):
            hypothesis = hypotheses[parent]
            if hypothesis.stop < 0:
                for leg in self.access_legs:
                    self.expand_stop(hypothesis, parent, leg[0], leg[1], leg[2], max_total)
            else:
                indptr = self.transfers.first + hypothesis.stop
                for transfer in range(indptr[0], indptr[1]):
                    stop, walk = self.transfers.to_stop[transfer], self.transfers.duration[transfer]
                    penalty = self.transfers.penalty[transfer]
                    self.expand_stop(hypothesis, parent, stop, walk, penalty, max_total)
            if not merges_hypotheses or parent == len(self.hypothesis_array) - 1:
                for index in range(first_action, self.action_count):
                    self.stop_action[
                        2 * self.actions[index].stop + self.actions[index].is_final
                    ] = -1
                first_action = self.action_count

    @cython.cfunc
    def expand_stop(
        self,
        hypothesis: Hypothesis,
        parent: cython.int,
        stop: cython.int,
        walk: cython.int,
        penalty: cython.int,
        max_total: cython.float,
    ) -> cython.int:
        action = Action(parent, stop, 0, walk, 0, 0, penalty, 0, 0, 0, 0, 0, 0, 0, 0)
        prior_cost, ready_time = hypothesis.time + hypothesis.penalty, hypothesis.time + walk
        if self.table is None:
            indptr, stops = as_int32(self.legs[0]), as_int32(self.legs[1])
            waits, rides = as_int32(self.legs[2]), as_int32(self.legs[3])
            for leg in range(indptr[stop], indptr[stop + 1]):
                action.stop, action.wait, action.ride = stops[leg], waits[leg], rides[leg]
                self.add_best_ride(action, prior_cost, max_total)
            return 0
        table = self.table
        for item in range(table.boarding_indptr[stop], table.boarding_indptr[stop + 1]):
            slot = table.boarding_slots[item]
            route = table.slot_route[slot]
            first_slot = table.route_slots[route]
            trip = table.find_trip(route, slot - first_slot, ready_time)
            if trip == table.route_trips[route + 1]:
                continue
            departure = table.get_departure(trip, slot - first_slot)
            for later in range(slot + 1, table.route_slots[route + 1]):
                if table.slot_flags[later] & CAN_ALIGHT:
                    action.stop, action.wait = table.slot_stop[later], departure - ready_time
                    action.ride = table.get_arrival(trip, later - first_slot) - departure
                    self.add_best_ride(action, prior_cost, max_total)
        return 0

    @cython.cfunc
    def add_best_ride(
        self, action: Action, prior_cost: cython.int, max_total: cython.float
    ) -> cython.int:
        """Keep `action` if it is the best to its stop. At an egress stop it may also end there."""
        for is_final in range(1 + (self.egress_index[action.stop] >= 0)):
            if is_final:
                leg = self.egress_legs[self.egress_index[action.stop]]
                action.walk, action.penalty = action.walk + leg[1], action.penalty + leg[2]
            action.is_final = is_final
            action.cost_to_go = 0 if is_final else self.get_cost_to_go(action.stop)
            cost = prior_cost + action.walk + action.wait + action.ride + action.penalty
            action.total = self.compute_total(action.cost_to_go, cost)
            if action.total >= max_total:
                continue
            cell: cython.p_int = self.stop_action + 2 * action.stop + action.is_final
            if cell[0] < 0:
                cell[0] = self.add_action(action)
            elif action.total < self.actions[cell[0]].total:
                self.actions[cell[0]] = self.actions[self.add_action(action)]
                self.action_count -= 1
        return 0

    def look_ahead(
        self,
        depth: cython.int,
        width: cython.int,
        slack_share: cython.float,
        slack: cython.float,
        bound: tuple[int, list[int]] | None,
    ) -> tuple[tuple[int, list[int]] | None, bool]:
        """List the actions, following real trips for up to `depth` more rides after each.

        Each round keeps the `width` stops with the least totals, within a slack of the best arrival
        seen. `bound` is the cost and alighting stops of an arrival seen before: it bounds the
        search, and is never pruned. Return the new best arrival, and whether `width` pruned a stop.
        """
        if self.raptor is None:
            self.raptor = RaptorSearch(self.table, self.transfers)
        self.width, self.slack_share, self.slack = width, slack_share, slack
        raptor = self.raptor
        raptor.clear()
        raptor.set_egress_legs(self.egress_legs)
        raptor.cost_limit, self.action_count, self.is_truncated = MAX_TIME, 0, False
        if bound:
            raptor.cost_limit = bound[0]
            for stop in bound[1]:
                self.is_bound_stop[cython.cast(cython.int, stop)] = 1
        hypotheses = cython.cast(cython.pointer[Hypothesis], as_int32(self.hypothesis_array))
        first: cython.int = 0
        if hypotheses[0].stop < 0:
            raptor.add_access_legs(self.access_legs, self.start_time)
        else:
            for index in range(len(self.hypothesis_array)):
                start = hypotheses[index]
                raptor.add_label(ALIGHTING, start.stop, start.time, start.penalty, 0, ~index)
            first = raptor.label_count
            raptor.relax_transfers(0, first)
        raptor.run_rounds(first, depth + 1, self)
        for stop in bound[1] if bound else ():
            self.is_bound_stop[cython.cast(cython.int, stop)] = -1
        return self.trace_best_arrival(), self.is_truncated

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def prune_round(
        self, ride_count: cython.int, first: cython.int, end: cython.int, is_last: cython.bint
    ) -> cython.int:
        limit = self.compute_total(0, self.raptor.cost_limit) * (1 + self.slack_share) + self.slack
        kept_count = self.prune_labels(first, end, min(limit, UNREACHABLE_COST))
        with cython.gil:
            self.record_round(ride_count, first, self.raptor.label_count, is_last)
        return kept_count

    @cython.cfunc
    def trace_best_arrival(self) -> Any:
        labels, index = self.raptor.labels, self.raptor.bags[2 * self.stop_count + 1].first_label
        while index >= 0 and labels[index].time + labels[index].penalty > self.raptor.cost_limit:
            index = labels[index].next_in_bag
        if index < 0:
            return None
        stops, index = [], labels[index].parent
        while index >= 0 and labels[index].ride_count:
            stops.append(labels[index].stop)
            index = labels[labels[index].parent].parent
        return self.raptor.cost_limit, stops

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_label_total(self, index: cython.int) -> cython.float:
        label = self.raptor.labels + index
        cost_to_go = 0 if label.stop == self.stop_count else self.get_cost_to_go(label.stop)
        return self.compute_total(cost_to_go, label.time + label.penalty)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def prune_labels(self, first: cython.int, end: cython.int, limit: cython.float) -> cython.int:
        """Keep the `width` alighting labels with the least totals under `limit`, and count them."""
        for index in range(first, end):
            label, total = self.raptor.labels + index, self.get_label_total(index)
            if self.is_bound_stop[label.stop] > 0 and total < UNREACHABLE_COST:
                total = 0
            if total >= limit or label.time + label.penalty > self.raptor.cost_limit:
                label.is_pruned = True
            elif self.heap.size == self.width and -total <= self.heap.entries[0].key:
                label.is_pruned = self.is_truncated = True
            elif not label.is_pruned:
                self.heap.push(-total, index)
                if self.heap.size > self.width:
                    self.raptor.labels[self.heap.pop().node].is_pruned = self.is_truncated = True
        kept_count, self.heap.size = self.heap.size, 0
        return kept_count

    @cython.cfunc
    def record_round(
        self, ride_count: cython.int, first: cython.int, end: cython.int, is_last: cython.bint
    ) -> cython.int:
        """Make the first round's labels actions, and pass later rounds' totals back to those."""
        labels = self.raptor.labels
        for index in range(first, end):
            label = labels + index
            if label.is_pruned:
                continue
            total = self.get_label_total(index)
            is_final: cython.bint = label.stop == self.stop_count
            alighting = labels + label.parent if is_final else label
            boarding = labels + alighting.parent
            if ride_count == 1:
                label.action = self.add_first_ride(index)
                if not (is_final or is_last):
                    action = self.actions + label.action
                    action.next_total = action.open_total = UNREACHABLE_COST
                    action.open_cost_to_go = action.open_count = 0
                continue
            label.action = labels[boarding.parent].action
            action = self.actions + label.action
            if ride_count == 2:
                action.next_total = min(action.next_total, total)
            if is_final:
                action.finished_total = min(action.finished_total, total)
            elif is_last:
                action.open_count += 1
                if total < action.open_total:
                    action.open_total, action.open_cost_to_go = (
                        total,
                        self.get_cost_to_go(label.stop),
                    )
        return 0

    @cython.cfunc
    def add_first_ride(self, index: cython.int) -> cython.int:
        labels = self.raptor.labels
        label = labels + index
        is_final: cython.bint = label.stop == self.stop_count
        alighting = labels + label.parent if is_final else label
        boarding = labels + alighting.parent
        parent: cython.int = 0
        prior_penalty: cython.int = 0
        if boarding.parent >= 0:
            parent, prior_penalty = ~labels[boarding.parent].parent, labels[boarding.parent].penalty
        first_slot = self.table.route_slots[self.table.slot_route[alighting.boarding_slot]]
        departure = self.table.get_departure(alighting.trip, alighting.boarding_slot - first_slot)
        action = Action(parent, boarding.stop, alighting.stop, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
        action.walk = boarding.walk_seconds + label.time - alighting.time
        action.wait, action.ride = departure - boarding.time, alighting.time - departure
        action.penalty, action.is_final = label.penalty - prior_penalty, is_final
        action.cost_to_go = 0 if is_final else self.get_cost_to_go(label.stop)
        action.total = self.get_label_total(index)
        return self.add_action(action)
