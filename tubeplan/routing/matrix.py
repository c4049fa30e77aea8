"""The optimum's seconds between many origins and destinations, over a window of starts."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.kernels.profile_scan import ProfileScan
from tubeplan.kernels.travel_times import TravelTimeSearch, mark_distinct_starts
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.labels import LabelFormat
from tubeplan.routing.matrix_request import LegTable, MatrixRequest, TravelTimes
from tubeplan.routing.objective import HORIZON_SECONDS
from tubeplan.routing.scan_plan import ScanTask, count_threads, plan_scans
from tubeplan.routing.scan_tables import ScanTables
from tubeplan.routing.typical_matrix import compute_typical_seconds
from tubeplan.timetable.calendar import HOUR_SECONDS

# How far a scan looks past the last start. Only the pairs that one leaves open need the next.
SCAN_SECONDS = 4 * HOUR_SECONDS, 12 * HOUR_SECONDS
MIN_GROWTH = 1.5  # the second is skipped if it has less than this many times the first's trips
PAST_LIMIT_SECONDS = 20 * 60  # so that penalties seldom call for a second scan
# A scan takes longer the more changes it allows. From this many, few pairs need the limit.
MIN_RARE_CHANGES = 5


class ScanOutputs(NamedTuple):
    """The fields of `TravelTimes`, and two more by origin and destination."""

    seconds: FloatArray
    start: IntArray | None
    is_open: BoolArray  # the pairs that are still to be computed
    transfer_counts: IntArray | None  # the most at any start. With this, `max_changes` is ignored


class MatrixSearch:
    """Keeps its connections between calls, so a large matrix can be computed in tiles."""

    def __init__(self, network: FilteredNetwork, request: MatrixRequest) -> None:
        self._network, self._request, window = network, request, request.window
        self._scan_seconds = [*SCAN_SECONDS, network.max_cost]
        near = request.limit_seconds + PAST_LIMIT_SECONDS
        if near < SCAN_SECONDS[0] and not window.from_departure:
            self._scan_seconds.insert(0, int(near))
        self._tables = ScanTables(network, request)

    def compute(self, origins: LegTable, destinations: LegTable, walks: IntArray) -> TravelTimes:
        """`walks` has, by origin and destination, the direct walk's seconds (or -1) and penalty."""
        request = self._request
        if request.typical:
            seconds = compute_typical_seconds(self._network, request, origins, destinations, walks)
            return TravelTimes(seconds[None], None)
        if request.window.arrive_by:  # a search back in time, from the destinations
            origins, destinations, walks = destinations, origins, walks.swapaxes(0, 1).copy()
        seconds, start = self._scan_all(origins, destinations, walks, self._tables.phase_draws[0])
        for draw in self._tables.phase_draws[1:]:
            seconds += self._scan_all(origins, destinations, walks, draw).seconds
        if len(self._tables.phase_draws) > 1:
            seconds /= len(self._tables.phase_draws)
            seconds[seconds > request.limit_seconds] = np.inf
        if request.window.arrive_by:
            return TravelTimes(seconds.swapaxes(1, 2), None if start is None else start.T)
        return TravelTimes(seconds, start)

    def _scan_all(
        self, origins: LegTable, destinations: LegTable, walks: IntArray, draw: int | None
    ) -> TravelTimes:
        request, shape = self._request, (origins.place_count, destinations.place_count)
        seconds = np.full((len(request.percentiles), *shape), np.inf)
        start = np.zeros(shape, np.int32) if request.keep_starts else None
        outputs = ScanOutputs(seconds, start, np.ones(shape, bool), None)
        if (max_changes := request.max_changes or 0) >= MIN_RARE_CHANGES:
            counts = np.zeros(shape, np.uint8)
            unlimited = outputs._replace(transfer_counts=counts)
            self._scan_horizons(origins, destinations, walks, unlimited, draw)
            outputs.is_open[:] = counts > max_changes
            seconds[:, outputs.is_open] = np.inf
        self._scan_horizons(origins, destinations, walks, outputs, draw)
        return TravelTimes(seconds, start)

    def _scan_horizons(
        self,
        origins: LegTable,
        destinations: LegTable,
        walks: IntArray,
        outputs: ScanOutputs,
        draw: int | None,
    ) -> None:
        """Scan ever further until no pair is open."""
        window, is_open = self._request.window, outputs.is_open
        scanned_trip_count = 0
        for scan_seconds in self._scan_seconds:
            if not is_open.any():
                break
            horizon = 60 * (window.size - 1) + scan_seconds
            trip_count = self._tables.get_routes(horizon, False, draw)[0].trip_count
            if scan_seconds == SCAN_SECONDS[1] and trip_count < MIN_GROWTH * scanned_trip_count:
                continue
            scanned_trip_count = trip_count
            self._scan_open_pairs(origins, destinations, walks, outputs, horizon, draw)
            if scan_seconds == SCAN_SECONDS[0] and is_open.any():
                is_open &= self._tables.mark_connected(origins, destinations) | (walks[..., 0] >= 0)

    def _scan_open_pairs(
        self,
        origins: LegTable,
        destinations: LegTable,
        walks: IntArray,
        outputs: ScanOutputs,
        horizon: int,
        draw: int | None,
    ) -> None:
        """Update `outputs` from the connections up to `horizon`."""
        network, request, window = self._network, self._request, self._request.window
        last_start, is_open = 60 * (window.size - 1), outputs.is_open
        counts_transfers = outputs.transfer_counts is not None
        max_transfers = None if counts_transfers else request.max_changes
        label_format = LabelFormat.create(
            np.concatenate([origins.legs, destinations.legs]),
            get_transfer_table(network, request.penalties).penalties,
            horizon,
            last_start + network.max_cost,
            window.from_departure or horizon > HORIZON_SECONDS or counts_transfers,
        )
        ranks = np.array(request.percentiles) / 100 * (window.size - 1)
        encoded = [
            (table.indptr, label_format.encode_legs(table.legs, is_origin))
            for table, is_origin in ((origins, True), (destinations, False))
        ]

        def run_task(task: ScanTask) -> None:
            table = tables[task.is_forward]
            search = TravelTimeSearch(
                *(encoded[0], encoded[1], walks, ranks),
                outputs,
                start_count=window.size,
                horizon=horizon,
                max_wait=HORIZON_SECONDS,
                max_cost=network.max_cost,
                # The mean of the draws may be within the limit where one of them is not.
                limit=request.limit_seconds + (draw is not None) * PAST_LIMIT_SECONDS,
                from_departure=window.from_departure,
            )
            profile_ends = np.full(network.stop_count, -1, np.int32)
            weights = label_format.cost_weight, label_format.departure_weight
            if task.is_forward:
                profile_ends[destinations.select_legs(task.destinations)[:, 0]] = 0
            else:
                stops, seconds = origins.select_legs(task.origins).T[:2]
                np.maximum.at(profile_ends, stops, seconds + last_start)
            scan = ProfileScan(
                *(table, label_format, label_format.encode_transfers(table.transfers.penalties)),
                profile_ends,
                arrival_weight=weights[task.is_forward],
                departure_weight=weights[not task.is_forward],
                max_transfers=-1 if max_transfers is None else max_transfers,
                start_count=1 if task.is_forward else window.size,
                has_min_seconds=search.can_skip_pairs and not task.is_forward,
            )
            if task.is_forward:
                search.scan_forward(scan, task.origins, task.destinations, task.is_searched)
            else:
                search.scan_backward(scan, task.origins, task.destinations)

        def mark_starts(indexes: IntArray) -> BoolArray:
            if is_open.all():  # few origins have rare trips, so this is left for later scans
                return np.ones((len(indexes), window.size), bool)
            routes, first_time = self._tables.get_routes(horizon, window.arrive_by, draw)
            marks: BoolArray = mark_distinct_starts(
                routes, first_time, encoded[0], indexes, window.size
            )
            return marks

        tasks = plan_scans(is_open, mark_starts)
        directions = {task.is_forward for task in tasks}
        with ThreadPoolExecutor(count_threads()) as pool:
            get_table = partial(self._tables.get_connections, horizon, draw)
            tables = dict(zip(directions, pool.map(get_table, directions), strict=True))
            list(pool.map(run_task, tasks))
