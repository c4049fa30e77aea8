"""Floyd-Warshall's typical optimum between rail stations, computed when London is built."""

import lzma
import zlib
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial

import numpy as np

from tubeplan.arrays import FloatArray, IntArray, expand_csr_rows, factorize
from tubeplan.kernels.graph import run_floyd_warshall
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.filters import NetworkFilter, restrict_modes
from tubeplan.network.frequency_graph import FrequencyGraph
from tubeplan.places.place import Place
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.routing.footpaths import get_transfer_table, list_access_legs
from tubeplan.routing.objective import (
    COST_UNIT,
    PENALTIES,
    Penalties,
    decode_weight,
    encode_weight,
)
from tubeplan.routing.typical import list_leg_edges, list_transfer_edges
from tubeplan.timetable.periods import list_time_periods
from tubeplan.timetable.timetable import Timetable

PREFIX = "optimum/"
NO_ROUTE = 0xFFFF
BLOCK_DESTINATIONS = 128  # compressed together, so that a query decompresses little
PENALTY_STEP_SECONDS = 120
ORDINARY_MONDAY = date(2027, 3, 1)


class StoredTable:
    """Its rows and columns are the rail stations, in the order that patterns call at them."""

    def __init__(self, network: FilteredNetwork, name: str) -> None:
        self._content, self._blocks = b"", dict[int, tuple[IntArray, IntArray]]()
        self._rank = dict[int, int]()
        if name in network.timetable.extras:
            self._content = network.timetable.extras[name]
            self._rank = {each: rank for rank, each in enumerate(_list_stations(network))}
        self.nbytes = len(self._content) + 3 * len(self._rank) ** 2

    def __bool__(self) -> bool:
        return bool(self._content)

    def find_cost(self, origin: Place, destination: Place) -> tuple[int, int] | None:
        """Return the seconds and penalty of the best journey by rail, or None if there is none."""
        columns = [self._rank[each] for each in origin.stations if each in self._rank]
        best = NO_ROUTE, 0
        for rank in (self._rank[each] for each in destination.stations if each in self._rank):
            costs, steps = self._get_block(rank // BLOCK_DESTINATIONS)
            row = rank % BLOCK_DESTINATIONS
            best = min(best, *[(costs.item(row, i), steps.item(row, i)) for i in columns], best)
        penalty = best[1] * PENALTY_STEP_SECONDS
        return None if best[0] == NO_ROUTE else (best[0] - penalty, penalty)

    def _get_block(self, index: int) -> tuple[IntArray, IntArray]:
        if index not in self._blocks:
            start, end = np.frombuffer(self._content, "<u4", 2, 4 * index).tolist()
            planes = np.frombuffer(lzma.decompress(self._content[start:end]), np.uint8)
            low, high, steps = planes.reshape(3, -1, len(self._rank))
            costs = (low | high.astype(np.uint16) << 8).cumsum(0, np.uint16).cumsum(1, np.uint16)
            self._blocks[index] = costs, steps.copy()
        return self._blocks[index]


def has_stored_tables(network: FilteredNetwork, penalties: Penalties) -> bool:
    """Return whether any table has the modes of `network` and these `penalties`."""
    return bool(
        network.cache.get(
            ("tables", network.key, penalties), partial(_count_tables, network, penalties)
        )
    )


def get_stored_table(network: FilteredNetwork, time: int, penalties: Penalties) -> StoredTable:
    """Return the table of the frequency graph at the Unix `time`. It is false if there is none."""
    graph = network.get_frequency_graph(time)
    return network.cache.get(
        ("all pairs", graph.key, penalties),
        lambda: StoredTable(network, _compute_table_name(network, graph, penalties)),
    )


def compute_all_pairs(
    network: FilteredNetwork, graph: FrequencyGraph, penalties: Penalties
) -> FloatArray:
    """Return the weight from each rail station to each, in the order of a `StoredTable`."""
    stop_count, transfers = graph.stop_count, get_transfer_table(network, penalties)
    legs, transfer_weights = list_leg_edges(graph), list_transfer_edges(transfers).weights
    # A node is a stop with departures, and an edge is a ride with the transfer after it.
    stops = np.diff(graph.legs.indptr).nonzero()[0]
    node = np.full(stop_count, len(stops))
    node[stops] = np.arange(len(stops))
    leg, transfer = expand_csr_rows(transfers.indptr, legs.heads)
    distances = np.full((len(stops) + 1,) * 2, np.inf)
    cells = node[legs.tails[leg] - stop_count], node[transfers.stops[transfer]]
    np.minimum.at(distances, cells, legs.weights[leg] + transfer_weights[transfer])
    np.fill_diagonal(distances, 0)
    run_floyd_warshall(distances)

    places = [Place("", (station,)) for station in _list_stations(network)]
    waiting = np.full((len(places), len(stops) + 1), np.inf)  # by origin and node
    for row, place in zip(waiting, places, strict=True):
        for stop, seconds, penalty, _ in list_access_legs(network, place, penalties, True):
            np.minimum(row, distances[node[stop]] + encode_weight(seconds, penalty), out=row)
    waiting = waiting.T.copy()
    by_stop = partial(np.full, len(places), np.inf)
    alighted = {stop: by_stop() for stop in set(legs.heads.tolist())}  # each is by origin
    for tail, stop, weight in zip(*(column.tolist() for column in legs), strict=True):
        np.minimum(alighted[stop], waiting[node[tail - stop_count]] + weight, out=alighted[stop])
    table = np.full((len(places),) * 2, np.inf)
    for row, place in zip(table, places, strict=True):
        for stop, seconds, penalty, _ in list_access_legs(network, place, penalties, False):
            if stop in alighted:
                np.minimum(row, alighted[stop] + encode_weight(seconds, penalty), out=row)
    return table.T


def list_tabled_graphs(timetable: Timetable) -> Iterator[tuple[FilteredNetwork, int, Penalties]]:
    """Yield a network, time and penalties for each distinct table of an ordinary week by day."""
    rail = FilteredNetwork(timetable).rail
    principal = rail.derive(restrict_modes(timetable, NetworkFilter(), timetable.modes[:1]))
    names = set()
    for network, penalties in (
        (rail, PENALTIES["balanced"]),
        (principal, PENALTIES["balanced"]),
        (principal, PENALTIES["fastest"]),
    ):
        for day in (ORDINARY_MONDAY + timedelta(days) for days in range(7)):
            for period in list_time_periods(day, timetable.about.time_zone):
                if period.by_day:
                    name = _compute_table_name(
                        network, network.get_frequency_graph(period.start), penalties
                    )
                    if name not in names:
                        names.add(name)
                        yield network, period.start, penalties


def compute_all_pairs_tables(
    timetable: Timetable, progress: ProgressCallback = ignore_progress
) -> dict[str, bytes]:
    """Return the tables, as entries of `Timetable.extras`."""
    graphs, tables = list(list_tabled_graphs(timetable)), {}
    for done, (network, time, penalties) in enumerate(graphs):
        progress("Floyd-Warshall", done, len(graphs))
        graph = network.get_frequency_graph(time)
        weights = compute_all_pairs(network, graph, penalties)
        tables[_compute_table_name(network, graph, penalties)] = _encode_table(weights)
    return tables


def _encode_table(weights: FloatArray) -> bytes:
    seconds, penalty = decode_weight(np.minimum(weights.T, NO_ROUTE * COST_UNIT).astype(int))
    blocks = []
    for first in range(0, len(weights), BLOCK_DESTINATIONS):
        rows = slice(first, first + BLOCK_DESTINATIONS)
        # Along a line the table is a sum of a row term and a column term, so differences of
        # differences are mostly zero and compress well.
        costs = seconds[rows] + penalty[rows]
        differences = np.diff(np.diff(costs, axis=0, prepend=0), axis=1, prepend=0)
        planes = differences, differences >> 8, penalty[rows] // PENALTY_STEP_SECONDS
        blocks.append(lzma.compress(np.stack(planes).astype(np.uint8).tobytes(), preset=4))
    offsets = np.cumsum([4 * (len(blocks) + 1), *map(len, blocks)])
    return b"".join([offsets.astype("<u4").tobytes(), *blocks])


def _compute_table_name(
    network: FilteredNetwork, graph: FrequencyGraph, penalties: Penalties
) -> str:
    """Return a name that only this graph and these walks have. Stored files fix how it is made."""
    stop_count, transfers = graph.stop_count, get_transfer_table(network, penalties)
    legs, from_stop = graph.legs, list_transfer_edges(transfers).tails
    columns = (
        *(graph.from_stop, from_stop + stop_count),
        *(legs.to_stop + stop_count, transfers.stops),
        *(legs.wait_seconds + legs.ride_seconds, transfers.seconds + transfers.penalties),
        *(np.zeros_like(legs.to_stop), transfers.penalties),
    )
    checksum = zlib.crc32(np.concatenate(columns, dtype="<i4").data)
    return f"{PREFIX}{checksum:08x}{_get_name_suffix(network, penalties)}"


def _get_name_suffix(network: FilteredNetwork, penalties: Penalties) -> str:
    closed = (network.is_station_closed & ~network.is_bus_station).nonzero()[0].tolist()
    walks = (
        f"(Penalties(change={penalties.transfer}, long_walk={penalties.long_walk}, "
        f"per_second_walked={penalties.per_second_walked}), {network.filter.step_free}, {closed})"
    )
    return f"-{zlib.crc32(walks.encode()):08x}"


def _count_tables(network: FilteredNetwork, penalties: Penalties) -> np.int64:
    suffix, names = _get_name_suffix(network, penalties), network.timetable.extras
    return np.int64(sum(name.startswith(PREFIX) and name.endswith(suffix) for name in names))


def _list_stations(network: FilteredNetwork) -> list[int]:
    timetable, is_rail = network.timetable, ~network.is_bus_station
    called = timetable.stop_station[timetable.trips.call_stop]
    stations = np.append(called[is_rail[called]], is_rail.nonzero()[0])
    return list(stations[factorize(stations)[0]].tolist())
