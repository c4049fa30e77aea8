"""The optimum under typical waits: Dijkstra's search on the frequency graph.

Node s is having alighted at stop s, and node `stop_count + s` is waiting to board there.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.kernels.graph import Graph
from tubeplan.kernels.routes import TransferTable
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.frequency_graph import FrequencyGraph
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.objective import (
    PENALTY_UNIT,
    AccessLeg,
    Candidate,
    Path,
    Penalties,
    decode_weight,
    encode_weight,
)
from tubeplan.routing.request import RoutingRequest


class Edges(NamedTuple):
    tails: IntArray
    heads: IntArray
    weights: IntArray


class ShortestPathTree(NamedTuple):
    """By node, and layer by layer if it has one for each transfer count."""

    weights: FloatArray  # of the best way to finish; infinite where there is none
    successors: IntArray

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes + self.successors.nbytes


def list_transfer_edges(transfers: TransferTable) -> Edges:
    stop_count = len(transfers.indptr) - 1
    from_stop = np.arange(stop_count, dtype=np.int32).repeat(np.diff(transfers.indptr))
    weights = encode_weight(transfers.seconds.astype(int), transfers.penalties.astype(int)) + 1
    return Edges(from_stop, transfers.stops + stop_count, weights)


def list_leg_edges(graph: FrequencyGraph) -> Edges:
    seconds = (graph.legs.wait_seconds + graph.legs.ride_seconds).astype(int)
    weights = encode_weight(seconds, np.zeros((), int))
    return Edges(graph.from_stop + graph.stop_count, graph.legs.to_stop, weights)


def build_backward_graph(node_count: int, stop_count: int, parts: Sequence[Edges]) -> Graph:
    """Return `parts` with each edge reversed. In a layered search, a transfer starts a layer."""
    tails, heads, weights = map(np.concatenate, zip(*parts, strict=True))
    return Graph(node_count, heads, tails, weights, stop_count)


def get_backward_graph(
    network: FilteredNetwork, graph: FrequencyGraph, penalties: Penalties
) -> Graph:
    def build_graph() -> Graph:
        parts = list_leg_edges(graph), list_transfer_edges(get_transfer_table(network, penalties))
        return build_backward_graph(2 * graph.stop_count, graph.stop_count, parts)

    return network.cache.get(("backward graph", graph.key, penalties), build_graph)


def search_from_legs(graph: Graph, legs: Sequence[AccessLeg], layer_count: int) -> ShortestPathTree:
    stops, weights = [leg[0] for leg in legs], [encode_weight(leg[1], leg[2]) for leg in legs]
    return ShortestPathTree(*graph.run_dijkstra(stops, weights, layer_count=layer_count))


def get_tree(
    network: FilteredNetwork, request: RoutingRequest, layer_count: int = 1
) -> ShortestPathTree:
    """Return the best typical way from every node to the egress legs of `request`."""
    graph, legs, penalties = (
        network.get_frequency_graph(request.time),
        request.egress_legs,
        request.penalties,
    )
    return network.cache.get(
        ("tree", graph.key, penalties, legs, layer_count),
        lambda: search_from_legs(get_backward_graph(network, graph, penalties), legs, layer_count),
    )


def find_typical_candidates(
    network: FilteredNetwork, request: RoutingRequest, *, pareto: bool
) -> list[Candidate]:
    """Return the best journey by vehicle or, with `pareto`, the best for each number of rides."""
    stop_count = network.stop_count
    found = list(trace_tree(get_tree(network, request), request, stop_count))
    ride_count = len(found[0].path.rides) if found and found[0].path else 0
    if ride_count > request.max_rides or (pareto and ride_count):
        # A search of one layer ignores transfers, so there are always two or more.
        tree = get_tree(network, request, max(2, min(ride_count + 1, request.max_rides)))
        found = list(trace_tree(tree, request, stop_count))
    return [each for each in found if each.path and len(each.path.rides) <= request.max_rides]


def trace_tree(
    tree: ShortestPathTree, request: RoutingRequest, stop_count: int
) -> Iterator[Candidate]:
    """Yield the best journey in each layer of `tree` that has one."""
    weights, successors = tree.weights.data, tree.successors.data
    for offset in range(stop_count, len(weights), 2 * stop_count):
        options = [
            (encode_weight(leg[1], leg[2]) + weights[offset + leg[0]], leg)
            for leg in request.access_legs
        ]
        if not options or (best := min(options))[0] == np.inf:
            continue
        stops, node = [], offset + best[1].stop
        while node >= 0:
            stops.append(node % stop_count)
            node = successors[node]
        egress_leg = next(leg for leg in request.egress_legs if leg.stop == stops[-1])
        path = Path(best[1], tuple(zip(stops[::2], stops[1::2], strict=True)), egress_leg)
        yield Candidate(*decode_weight(int(best[0])), path)


def compute_typical_weights(
    graph: Graph,
    start_legs: Sequence[AccessLeg],
    end_indptr: IntArray,
    end_legs: IntArray,
    max_changes: int | None,
) -> FloatArray:
    """Return the least weight from one place, whose legs are nodes of `graph`, to each of many.

    The legs of the many are rows of node, seconds and penalty, in CSR form.
    """
    weights = search_from_legs(graph, start_legs, 1).weights
    if max_changes is not None and (weights[weights < np.inf] % PENALTY_UNIT > max_changes).any():
        layers = search_from_legs(graph, start_legs, max(2, max_changes + 1)).weights
        weights = layers.reshape(-1, graph.node_count)[: max_changes + 1].min(axis=0)
    leg_weights = encode_weight(end_legs[:, 1].astype(int), end_legs[:, 2].astype(int))
    totals = np.append(weights[end_legs[:, 0]] + leg_weights, np.inf)
    least: FloatArray = np.minimum.reduceat(totals, end_indptr[:-1])
    least[np.diff(end_indptr) == 0] = np.inf
    return least
