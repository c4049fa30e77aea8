"""The share of an exhaustive search's alternatives that a model's options include."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from tubeplan.journeys.alternatives import is_same_option, select_options
from tubeplan.journeys.builder import JourneyBuilder
from tubeplan.journeys.journey import Journey
from tubeplan.journeys.signs import Signs
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.places.place import Place
from tubeplan.research.bench.metrics import Row
from tubeplan.research.bench.samples import Testbed
from tubeplan.research.requests import create_station_request
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.objective import COST_UNIT, AccessLeg, Path
from tubeplan.routing.paths import evaluate_path
from tubeplan.routing.request import Router, RoutingRequest
from tubeplan.routing.typical import get_tree

PAIR_COUNT, OPTION_COUNT = 500, 5
MAX_EXCESS_SECONDS = 180
MAX_PATHS = 2000  # for each pair


def list_near_best_paths(network: FilteredNetwork, request: RoutingRequest) -> Iterator[Path]:
    """Yield typical paths within `MAX_EXCESS_SECONDS` of the optimum, by A* without merging."""
    indptr, stops, waits, rides = network.get_frequency_graph(request.time).legs
    transfers = get_transfer_table(network, request.penalties)
    after_alighting, cost_to_go = np.floor(get_tree(network, request).weights / COST_UNIT).reshape(
        2, -1
    )
    egress_legs = {leg.stop: leg for leg in request.egress_legs}
    heap: list[tuple[float, int, bool, AccessLeg, tuple[tuple[int, int], ...]]] = []
    totals = (leg.seconds + leg.penalty + cost_to_go[leg.stop] for leg in request.access_legs)
    max_cost = MAX_EXCESS_SECONDS + min(totals, default=0)

    def push_rides(
        stop: int, elapsed: int, access_leg: AccessLeg, previous_rides: tuple[tuple[int, int], ...]
    ) -> None:
        if not np.isfinite(cost_to_go[stop]) or elapsed + cost_to_go[stop] > max_cost:
            return
        stop_legs = slice(indptr[stop], indptr[stop + 1])
        for end, cost in zip(
            stops[stop_legs].tolist(),
            (elapsed + waits[stop_legs] + rides[stop_legs]).tolist(),
            strict=True,
        ):
            extended = (*previous_rides, (stop, end))
            if (leg := egress_legs.get(end)) and (
                total := cost + leg.seconds + leg.penalty
            ) <= max_cost:
                heapq.heappush(heap, (total, -total, True, access_leg, extended))
            if (total := cost + after_alighting[end]) <= max_cost:
                heapq.heappush(
                    heap, (total, -cost, False, access_leg, extended)
                )  # ties finish first

    for leg in request.access_legs:
        push_rides(leg.stop, leg.seconds + leg.penalty, leg, ())
    while heap:
        _, negated_cost, is_final, access_leg, previous_rides = heapq.heappop(heap)
        stop = previous_rides[-1][1]
        if is_final:
            yield Path(access_leg, previous_rides, egress_legs[stop])
            continue
        for index in range(*transfers.indptr[stop : stop + 2]):
            cost = transfers.seconds.item(index) + transfers.penalties.item(index) - negated_cost
            push_rides(transfers.stops.item(index), cost, access_leg, previous_rides)


def measure_alternatives(testbed: Testbed, router: Router, pairs: int = PAIR_COUNT) -> Row:
    network, signs = testbed.network, Signs(testbed.timetable, testbed.timetable.trips, False)
    random, expected_count, found_count, routed_count = np.random.default_rng(0), 0, 0, 0

    def build_options(request: RoutingRequest, paths: Iterable[Path]) -> list[Journey]:
        candidates = filter(None, (evaluate_path(network, request, path) for path in paths))
        return select_options(
            map(JourneyBuilder(network, request, signs).build, candidates), OPTION_COUNT
        )

    for _ in range(pairs):
        ends = random.choice(testbed.stations, 2, replace=False).tolist()
        request = create_station_request(network, ends[0], ends[1], testbed.time)._replace(
            typical=True,
            option_count=OPTION_COUNT,
            origin=Place("", (ends[0],)),
            destination=Place("", (ends[1],)),
        )
        exact = build_options(request, islice(list_near_best_paths(network, request), MAX_PATHS))
        routed_count += bool(exact)
        if alternatives := exact[1:]:
            offered = build_options(request, router.plan(network, [request])[0].paths)
            expected_count += len(alternatives)
            found_count += sum(
                any(is_same_option(each, option) for option in offered) for each in alternatives
            )
    return {
        "model": router.name,
        "scenario": "random pairs, alternatives within 3 min",
        "beam": OPTION_COUNT,
        "pairs": routed_count,
        "alternatives": expected_count,
        "alternatives_found": found_count / expected_count if expected_count else None,
    }
