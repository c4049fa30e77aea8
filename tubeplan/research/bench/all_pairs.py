"""All-pairs timings, in which each router starts from the same graph and returns paths."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.research.bench.metrics import Row
from tubeplan.research.bench.samples import Testbed
from tubeplan.routing.exact import ExactRouter
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.objective import encode_weight
from tubeplan.routing.request import Router, RoutingRequest, SearchResult
from tubeplan.routing.typical import (
    ShortestPathTree,
    list_leg_edges,
    list_transfer_edges,
    trace_tree,
)

PlanFunction = Callable[[FilteredNetwork, Sequence[RoutingRequest]], list[SearchResult]]


def find_scipy_paths(
    network: FilteredNetwork, requests: Sequence[RoutingRequest]
) -> list[SearchResult]:
    """Return paths from SciPy's Dijkstra, run backward from an extra node for each destination."""
    first, stop_count = requests[0], network.stop_count
    legs = list_leg_edges(network.get_frequency_graph(first.time))
    transfers = list_transfer_edges(get_transfer_table(network, first.penalties))
    tails, heads, weights = map(np.concatenate, zip(legs, transfers, strict=True))
    rows = {ends: row for row, ends in enumerate(dict.fromkeys(r.egress_legs for r in requests))}
    node_count = 2 * stop_count
    egress_edges = [
        (node_count + row, e[0], encode_weight(*e[1:3])) for ends, row in rows.items() for e in ends
    ]
    heads, tails, weights = np.vstack([np.transpose([heads, tails, weights]), egress_edges]).T
    matrix = csr_array((weights.astype(float), (heads, tails)), shape=(node_count + len(rows),) * 2)
    distances, successors = dijkstra(
        matrix, indices=node_count + np.arange(len(rows)), return_predecessors=True
    )
    successors[successors >= node_count] = -1
    trees = {
        ends: ShortestPathTree(distances[row, :node_count], successors[row])
        for ends, row in rows.items()
    }
    return [SearchResult(list(trace_tree(trees[r.egress_legs], r, stop_count))) for r in requests]


def time_all_pairs(testbed: Testbed, routers: dict[int, Router]) -> Iterator[Row]:
    """Yield timing rows. `routers` maps a beam width to the same model at that width."""
    requests = testbed.create_requests(testbed.stations[:: testbed.stride])[1]

    def time_planning(plan: PlanFunction) -> float:
        network = FilteredNetwork(testbed.timetable, testbed.network.filter)  # with nothing cached
        network.get_frequency_graph(testbed.time)
        started = time.process_time()
        plan(network, requests)
        return time.process_time() - started

    build_row = partial(dict[str, object], model="speed", pairs=len(requests))
    peer = {"peer": "SciPy", "peer_seconds": time_planning(find_scipy_paths)}
    for beam, router in routers.items():
        name = f"{router.name} routes, {testbed.name}"
        yield build_row(scenario=name, beam=beam, seconds=time_planning(router.plan), **peer)
    name = f"exact routes, {testbed.name}"
    yield build_row(scenario=name, beam=None, seconds=time_planning(ExactRouter().plan), **peer)
