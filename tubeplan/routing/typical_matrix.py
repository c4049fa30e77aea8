"""The optimum's seconds between many places under typical waits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.kernels.graph import Graph
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.matrix_request import LegTable, MatrixRequest
from tubeplan.routing.objective import decode_weight
from tubeplan.routing.scan_plan import count_threads
from tubeplan.routing.typical import (
    compute_typical_weights,
    get_backward_graph,
    list_leg_edges,
    list_transfer_edges,
)


def compute_typical_seconds(
    network: FilteredNetwork,
    request: MatrixRequest,
    origins: LegTable,
    destinations: LegTable,
    walks: IntArray,
) -> FloatArray:
    """Run Dijkstra's search from each place of the smaller side."""
    stop_count = network.stop_count
    frequencies = network.get_frequency_graph(request.window.time)
    is_backward = destinations.place_count <= origins.place_count
    sources, targets = (destinations, origins) if is_backward else (origins, destinations)
    if is_backward:
        graph = get_backward_graph(network, frequencies, request.penalties)
    else:  # with the two kinds of node swapped, so that a transfer still starts a layer
        transfers = get_transfer_table(network, request.penalties)
        parts = zip(list_leg_edges(frequencies), list_transfer_edges(transfers), strict=True)
        tails, heads, weights = map(np.concatenate, parts)
        tails, heads = ((nodes + stop_count) % (2 * stop_count) for nodes in (tails, heads))
        graph = Graph(2 * stop_count, tails, heads, weights, stop_count)
    target_legs = targets.legs + np.array([stop_count, 0, 0, 0])

    def compute_row(source: int) -> FloatArray:
        legs = sources.legs[sources.indptr[source] : sources.indptr[source + 1]].tolist()
        return compute_typical_weights(
            graph, legs, targets.indptr, target_legs, request.max_changes
        )

    with ThreadPoolExecutor(count_threads()) as pool:
        least = np.stack(list(pool.map(compute_row, range(sources.place_count))), int(is_backward))
    seconds, penalty = decode_weight(np.nan_to_num(least, posinf=2**60).astype(int))
    saving = seconds + penalty - walks.sum(axis=-1)
    is_walked = (saving > 0) | (saving == 0) & (walks[..., 1] <= penalty)
    seconds = np.where(is_walked & (walks[..., 0] >= 0), walks[..., 0], seconds)
    return np.where(seconds <= min(request.limit_seconds, network.max_cost), seconds, np.inf)
