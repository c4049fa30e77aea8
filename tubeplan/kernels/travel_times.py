"""Percentiles of travel time between many places over a window of starts, from profile scans.

A backward scan has a lane for each destination, and serves every origin and start. A forward scan
runs on the reversed connections, has a lane for each origin at each start, and suits few origins.
Times are seconds from the first start, and starts are a minute apart.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY
from cython.cimports.tubeplan.kernels.buffers import as_float64, as_int32, as_uint8
from cython.cimports.tubeplan.kernels.lanes import LANE_COUNT, NO_JOURNEY, simd_void
from cython.cimports.tubeplan.kernels.percentiles import compute_percentile, select_rank
from cython.cimports.tubeplan.kernels.profile_scan import Leg, ProfileScan, Samples
from cython.cimports.tubeplan.kernels.routes import RouteTable

LANES_PER_SCAN = LANE_COUNT
Legs = cython.struct(indptr=cython.p_int, legs=cython.pointer[Leg])


@cython.final
@cython.cclass
class TravelTimeSearch:
    """One thread's writer of `outputs`, which are `routing.matrix.ScanOutputs`.

    `origins` and `destinations` are each a CSR `indptr` and int64 rows of stop, seconds and weight.
    `walks` has the seconds, or -1, and the penalty of each pair's direct walk. A pair stays open
    if a journey that ends after `horizon` could change it. `ranks` are positions among the sorted
    samples, and `start` gets the start whose time is nearest the first rank.
    """

    arrays: tuple  # type: ignore[type-arg]
    origins: Legs
    destinations: Legs
    walks: cython.p_int
    ranks: cython.p_double
    seconds: cython.p_double
    start: cython.p_int
    is_open: cython.p_uchar
    transfer_counts: cython.p_uchar
    samples: cython.pointer[Samples]
    lower: cython.p_int  # by start and lane: the bounds of the seconds
    upper: cython.p_int
    origin_count: cython.Py_ssize_t
    destination_count: cython.Py_ssize_t
    rank_count: cython.int
    start_count: cython.int
    horizon: cython.int
    max_wait: cython.int
    max_cost: cython.int
    limit: cython.double
    from_departure: cython.bint
    can_skip_pairs = cython.declare(cython.bint, visibility="readonly")

    def __init__(
        self,
        origins: Any,
        destinations: Any,
        walks: Any,
        ranks: Any,
        outputs: Any,
        *,
        start_count: int,
        horizon: int,
        max_wait: int,
        max_cost: int,
        limit: float,
        from_departure: bool,
    ) -> None:
        samples = np.zeros((start_count, cython.sizeof(Samples) // 4), np.int32)
        bounds = np.empty((2, start_count, LANE_COUNT), np.int32)
        self.arrays = origins, destinations, walks, ranks, outputs, samples, bounds
        self.origins, self.destinations = _as_legs(origins), _as_legs(destinations)
        self.walks, self.ranks = as_int32(walks), as_float64(ranks)
        self.seconds, self.is_open = as_float64(outputs.seconds), as_uint8(outputs.is_open)
        if outputs.start is not None:
            self.start = as_int32(outputs.start)
        if outputs.transfer_counts is not None:
            self.transfer_counts = as_uint8(outputs.transfer_counts)
        self.samples = cython.cast(cython.pointer[Samples], as_int32(samples))
        self.lower, self.upper = as_int32(bounds[0]), as_int32(bounds[1])
        self.rank_count, self.origin_count, self.destination_count = outputs.seconds.shape
        self.start_count, self.horizon, self.limit = start_count, horizon, limit
        self.max_wait, self.max_cost, self.from_departure = max_wait, max_cost, from_departure
        is_bounded = not from_departure and horizon - 60 * (start_count - 1) > limit
        self.can_skip_pairs = is_bounded and outputs.transfer_counts is None

    def scan_backward(self, scan: ProfileScan, origin_array: Any, destination_array: Any) -> None:
        """Fill in the open pairs of some origins and destinations, given as int32 indexes."""
        origins, destinations = as_int32(origin_array), as_int32(destination_array)
        origin_count: cython.int = len(origin_array)
        destination_count: cython.int = len(destination_array)
        with cython.nogil:
            for block in range((destination_count + LANE_COUNT - 1) // LANE_COUNT):
                lanes = destinations + block * LANE_COUNT
                lane_count = min(LANE_COUNT, destination_count - block * LANE_COUNT)
                for lane in range(lane_count):
                    indptr = self.destinations.indptr + lanes[lane]
                    for index in range(indptr[0], indptr[1]):
                        scan.add_seed(self.destinations.legs[index], lane, NO_JOURNEY)
                scan.run()
                for item in range(origin_count):
                    origin = origins[item]
                    if self.can_skip_pairs:
                        self.close_distant_pairs(scan, origin, lanes, lane_count)
                    if self.has_open_pair(origin, lanes, lane_count):
                        _read_samples(scan, self.origins, origin, self.samples)
                        self.summarize_samples(origin, lanes, lane_count)

    def scan_forward(
        self, scan: ProfileScan, origin_array: Any, destination_array: Any, is_searched: Any
    ) -> None:
        """As `scan_backward`, but time t of `scan` is `horizon - t` here.

        `is_searched` marks the starts of each origin that get a lane, which include the last.
        """
        origins, destinations = as_int32(origin_array), as_int32(destination_array)
        origin_count: cython.int = len(origin_array)
        destination_count: cython.Py_ssize_t = len(destination_array)
        start_count: cython.Py_ssize_t = self.start_count
        # A column is one lane of one scan. A start that is not searched shares the next one's.
        column_array = (is_searched.cumsum(dtype=np.int32) - is_searched.ravel()).astype(np.int32)
        columns, has_lane = as_int32(column_array), as_uint8(is_searched)
        scan_count: cython.int = (start_count + LANE_COUNT - 1) // LANE_COUNT
        result_array = np.zeros((destination_count, scan_count, cython.sizeof(Samples)), np.uint8)
        results = cython.cast(cython.pointer[Samples], as_uint8(result_array))
        first: cython.int = 0
        with cython.nogil:
            while first < origin_count:
                # The origins from `first` to `end` fit in `scan_count` scans.
                end, base = first + 1, columns[first * start_count]
                while end < origin_count:
                    if columns[(end + 1) * start_count - 1] - base >= scan_count * LANE_COUNT:
                        break
                    end += 1
                for cell in range(first * start_count, end * start_count):
                    if not has_lane[cell]:
                        continue
                    column, indptr = columns[cell] - base, self.origins.indptr
                    origin, time = origins[cell // start_count], 60 * (cell % start_count)
                    for index in range(indptr[origin], indptr[origin + 1]):
                        leg = self.origins.legs[index]
                        scan.add_seed(leg, column % LANE_COUNT, self.horizon - leg.seconds - time)
                    if column % LANE_COUNT == LANE_COUNT - 1 or cell == end * start_count - 1:
                        scan.run()
                        for item in range(destination_count):
                            samples = results + item * scan_count + column // LANE_COUNT
                            _read_samples(scan, self.destinations, destinations[item], samples)
                for member in range(first, end):
                    for block in range((destination_count + LANE_COUNT - 1) // LANE_COUNT):
                        lanes = destinations + block * LANE_COUNT
                        lane_count = min(LANE_COUNT, destination_count - block * LANE_COUNT)
                        if not self.has_open_pair(origins[member], lanes, lane_count):
                            continue
                        for lane in range(lane_count):
                            samples = results + (block * LANE_COUNT + lane) * scan_count
                            self.copy_lane(samples, columns + member * start_count, base, lane)
                        self.summarize_samples(origins[member], lanes, lane_count)
                first = end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def copy_lane(
        self,
        results: cython.pointer[Samples],
        columns: cython.p_int,
        base: cython.int,
        lane: cython.int,
    ) -> cython.void:
        """Fill `lane` of `samples` from one destination's `results`, given each start's column."""
        for start in range(self.start_count):
            column, target = columns[start] - base, self.samples + start
            source, index = results + column // LANE_COUNT, column % LANE_COUNT
            target.cost[lane], target.penalty[lane] = source.cost[index], source.penalty[index]
            target.departure[lane] = source.departure[index]
            target.transfer_count[lane] = source.transfer_count[index]
            target.margin[lane] = source.margin[index]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def close_distant_pairs(
        self,
        scan: ProfileScan,
        origin: cython.int,
        destinations: cython.p_int,
        lane_count: cython.int,
    ) -> cython.void:
        """Close the pairs that have neither a ride in `scan` nor a walk within `limit`."""
        indptr = self.origins.indptr + origin
        if scan.get_min_seconds(self.origins.legs + indptr[0], indptr[1] - indptr[0]) > self.limit:
            for lane in range(lane_count):
                pair = origin * self.destination_count + destinations[lane]
                self.is_open[pair] &= 0 <= self.walks[2 * pair] <= self.limit

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def has_open_pair(
        self, origin: cython.int, destinations: cython.p_int, lane_count: cython.int
    ) -> cython.bint:
        for lane in range(lane_count):
            if self.is_open[origin * self.destination_count + destinations[lane]]:
                return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def summarize_samples(
        self, origin: cython.int, destinations: cython.p_int, lane_count: cython.int
    ) -> cython.void:
        """Write the percentiles of `samples`, and close each open pair where they are certain."""
        pairs = cython.declare(cython.Py_ssize_t[LANE_COUNT])
        for lane in range(LANE_COUNT):
            pairs[lane] = origin * self.destination_count + destinations[min(lane, lane_count - 1)]
        count, is_exact = self.start_count, cython.declare(cython.bint)
        _bound_seconds(self, pairs, cython.address(is_exact))
        values = cython.declare(cython.double[LANE_COUNT])
        upper_values = cython.declare(cython.double[LANE_COUNT])
        is_closing = cython.declare(cython.bint[LANE_COUNT])
        for lane in range(lane_count):
            is_closing[lane] = self.is_open[pairs[lane]]
        for rank in range(self.rank_count):
            seconds = self.seconds + rank * self.origin_count * self.destination_count
            compute_percentile(self.lower, count, self.ranks[rank], self.limit, values)
            if not is_exact:
                compute_percentile(self.upper, count, self.ranks[rank], self.limit, upper_values)
            for lane in range(lane_count):
                is_closing[lane] &= is_exact or values[lane] == upper_values[lane]
                if is_closing[lane]:
                    seconds[pairs[lane]] = values[lane]
        nearest = cython.declare(cython.int[LANE_COUNT])
        if self.start:
            nearest_rank = cython.cast(cython.int, self.ranks[0] + 0.499)
            select_rank(self.upper, count, nearest_rank, NO_JOURNEY - 1, nearest)
        for lane in range(lane_count):
            if not is_closing[lane]:
                continue
            self.is_open[pairs[lane]] = False
            for sample in range(count if self.transfer_counts else 0):
                transfer_count = self.samples[sample].transfer_count[lane]
                self.transfer_counts[pairs[lane]] = max(
                    self.transfer_counts[pairs[lane]], transfer_count
                )
            if self.start and self.seconds[pairs[lane]] < INFINITY:
                start: cython.int = 0
                while self.upper[start * LANE_COUNT + lane] != nearest[lane]:
                    start += 1
                self.start[pairs[lane]] = start


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _bound_seconds(
    search: TravelTimeSearch, pairs: cython.pointer[cython.Py_ssize_t], is_exact: cython.p_bint
) -> simd_void:
    """Fill `search.lower` and `search.upper` with the better of each sample and its direct walk."""
    walk_seconds = cython.declare(cython.int[LANE_COUNT])
    walk_penalties = cython.declare(cython.int[LANE_COUNT])
    lower, upper = cython.declare(cython.int[LANE_COUNT]), cython.declare(cython.int[LANE_COUNT])
    for lane in range(LANE_COUNT):
        walk = search.walks + 2 * pairs[lane]
        walk_seconds[lane] = walk[0] if walk[0] >= 0 else 2 * NO_JOURNEY
        walk_penalties[lane] = walk[1]
    differences: cython.int = 0
    max_cost, max_wait = search.max_cost, search.max_wait
    from_departure: cython.int = -search.from_departure  # a mask
    for start in range(search.start_count):
        sample = search.samples + start
        time: cython.int = 60 * start
        remaining = search.horizon - time
        max_exact_cost: cython.int = remaining if remaining < max_cost else NO_JOURNEY
        # Measured from its departure, a journey may be short however late it ends.
        min_late_seconds = remaining & ~from_departure
        for lane in range(LANE_COUNT):
            cost, penalty = sample.cost[lane] - time, sample.penalty[lane]
            wait = sample.departure[lane] - time
            seconds = cost - penalty - (wait + sample.margin[lane] & from_departure)
            seconds = NO_JOURNEY if (cost > max_cost) | (wait > max_wait) else seconds
            walk_time, walk_penalty = walk_seconds[lane], walk_penalties[lane]
            is_walked: cython.bint = walk_time + walk_penalty < cost + (walk_penalty <= penalty)
            seconds = walk_time if is_walked else seconds
            cost = walk_time + walk_penalty if is_walked else cost
            min_seconds = min(seconds, min_late_seconds)
            lower[lane] = min_seconds if cost > max_exact_cost else seconds
            upper[lane] = NO_JOURNEY if cost > max_exact_cost else seconds
        lower_row, upper_row = search.lower + start * LANE_COUNT, search.upper + start * LANE_COUNT
        for lane in range(LANE_COUNT):
            lower_row[lane] = lower[lane]
        for lane in range(LANE_COUNT):
            upper_row[lane] = upper[lane]
            differences |= lower[lane] ^ upper[lane]
    is_exact[0] = not differences


@cython.cfunc
def _as_legs(table: Any) -> Legs:
    legs = as_uint8(table[1].view(np.uint8))
    return Legs(as_int32(table[0]), cython.cast(cython.pointer[Leg], legs))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _read_samples(
    scan: ProfileScan, table: Legs, place: cython.int, samples: cython.pointer[Samples]
) -> cython.void:
    indptr = table.indptr + place
    scan.read_samples(table.legs + indptr[0], indptr[1] - indptr[0], samples)


def mark_distinct_starts(
    routes: RouteTable, first_time: int, origins: Any, origin_array: Any, start_count: int
) -> Any:
    """Return, for some `origins`, the last start and those that catch a trip the next one misses.

    `first_time` is the time of the first start in `routes`.
    """
    mark_array = np.zeros((len(origin_array), start_count), bool)
    mark_array[:, -1] = True
    table, indexes, marks = _as_legs(origins), as_int32(origin_array), as_uint8(mark_array)
    last_start: cython.int = start_count - 1
    for item in range(len(origin_array)):
        for index in range(table.indptr[indexes[item]], table.indptr[indexes[item] + 1]):
            leg = table.legs[index]
            time: cython.int = cython.cast(cython.int, first_time) + leg.seconds
            indptr = routes.boarding_indptr + leg.stop
            for boarding in range(indptr[0], indptr[1]):
                slot = routes.boarding_slots[boarding]
                route = routes.slot_route[slot]
                position, end = slot - routes.route_slots[route], routes.route_trips[route + 1]
                for trip in range(routes.find_trip(route, position, time), end):
                    start = (routes.get_departure(trip, position) - time) // 60
                    if start >= last_start:
                        break
                    marks[item * (last_start + 1) + start] = True
    return mark_array
