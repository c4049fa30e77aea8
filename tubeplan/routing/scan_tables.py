"""The routes and connections that a matrix scans, kept for its later tiles."""

from collections.abc import Sequence
from functools import cache, cached_property, partial

import numpy as np

from tubeplan.arrays import BoolArray, IntArray, expand_csr_rows, factorize
from tubeplan.kernels.connections import ConnectionTable
from tubeplan.kernels.graph import label_components
from tubeplan.kernels.routes import RouteTable
from tubeplan.network.active_trips import ActiveTrips
from tubeplan.network.cache import Cache
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.raptor_timetable import build_route_table
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.matrix_request import LegTable, MatrixRequest
from tubeplan.routing.typical import (
    list_transfer_edges,
)

MAX_TABLE_BYTES = 512 * 2**20
PHASE_DRAWS, PHASE_SEED = 8, 0


class ScanTables:
    """A table is named by its `horizon`, in seconds from the window's time, and its phase draw."""

    def __init__(self, network: FilteredNetwork, request: MatrixRequest) -> None:
        self._network, self._request, self._tables = network, request, Cache(MAX_TABLE_BYTES)
        self.get_routes = cache(self._build_routes)

    @cached_property
    def phase_draws(self) -> Sequence[int | None]:
        """A feed gives no times for a frequency with exact_times=0, so a window averages draws."""
        if self._request.window.size == 1 or not self._network.trips.trip_headway.any():
            return [None]
        return range(PHASE_DRAWS)

    def _list_active_trips(self, horizon: int, margin: int = 0) -> tuple[ActiveTrips, int]:
        """Return the trips within `horizon` of the window's time, and the start of their span."""
        window = self._request.window
        start = window.time - horizon * window.arrive_by - margin
        return self._network.list_active_trips(start, start + horizon + 2 * margin), start

    def get_connections(self, horizon: int, draw: int | None, is_forward: bool) -> ConnectionTable:
        key = horizon, draw, is_forward
        return self._tables.get(key, partial(self._build_connections, *key))

    def _build_connections(
        self, horizon: int, draw: int | None, is_forward: bool
    ) -> ConnectionTable:
        is_reversed = is_forward != self._request.window.arrive_by
        routes, earliest = self.get_routes(horizon, is_reversed, draw)
        transfers = get_transfer_table(self._network, self._request.penalties, is_reversed)
        return ConnectionTable(routes, transfers, earliest, earliest + horizon)

    def _build_routes(
        self, horizon: int, is_reversed: bool, draw: int | None
    ) -> tuple[RouteTable, int]:
        """Return the routes of a scan, and the time in them at which its span begins."""
        if is_reversed:
            routes, earliest = self.get_routes(horizon, False, draw)
            return routes.reverse(), -earliest - horizon
        network, window, trips = self._network, self._request.window, self._network.trips
        margin = 0 if draw is None else int(trips.trip_headway.max())
        active, base_timestamp = self._list_active_trips(horizon, margin)
        if draw is not None:
            # Each trip's draws are spread evenly over its headway, in an order of its own.
            name_count, generator = trips.trip_name.max() + 2, np.random.default_rng(PHASE_SEED)
            strata = generator.permuted(np.tile(np.arange(PHASE_DRAWS), (name_count, 1)), axis=1)
            phases = (strata[:, draw] + generator.random(name_count)) / PHASE_DRAWS - 0.5
            shifts = phases[trips.trip_name[active.trip]] * trips.trip_headway[active.trip]
            active = active._replace(trip_start=active.trip_start + shifts.astype(int))
        earliest = window.time - horizon * window.arrive_by - base_timestamp
        return build_route_table(trips, active, network.stop_count), earliest

    def mark_connected(self, origins: LegTable, destinations: LegTable) -> BoolArray:
        """Return, by pair, whether any trips of the longest scan join them, ignoring direction."""
        component, is_reached = self._stop_components, []
        for table in (origins, destinations):
            place = np.arange(table.place_count).repeat(np.diff(table.indptr))
            marks = np.zeros((table.place_count, component.max() + 2), np.float32)
            marks[place, component[table.legs[:, 0]]] = 1
            is_reached.append(marks[:, :-1])
        is_connected: BoolArray = is_reached[0] @ is_reached[1].T > 0
        return is_connected

    @cached_property
    def _stop_components(self) -> IntArray:
        """By stop: its component, or -1 if it has no trips."""
        network, horizon = self._network, 60 * self._request.window.size + self._network.max_cost
        active = self._list_active_trips(horizon)[0]
        patterns = np.bincount(active.trip_pattern).nonzero()[0]
        owner, call = expand_csr_rows(active.pattern_indptr, patterns)
        is_served = np.bincount(active.stop[call], minlength=network.stop_count) > 0
        tails, heads, _ = list_transfer_edges(get_transfer_table(network, self._request.penalties))
        heads = heads - network.stop_count
        is_usable = is_served[tails] & is_served[heads]
        tails = np.append(tails[is_usable], active.stop[active.pattern_indptr[patterns]][owner])
        heads = np.append(heads[is_usable], active.stop[call])
        labels = label_components(network.stop_count, tails, heads)
        components = np.full(network.stop_count, -1)
        components[is_served] = factorize(labels[is_served])[1]
        return components
