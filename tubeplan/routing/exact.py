"""The exact router: RAPTOR on the timetable, and Dijkstra's search under typical waits."""

from collections.abc import Sequence

from tubeplan.kernels.raptor import RaptorSearch
from tubeplan.network.filtered_network import SPAN_HOURS, FilteredNetwork
from tubeplan.network.raptor_timetable import RaptorTimetable, TripSegment
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.objective import Candidate, Path, filter_non_dominated, get_sort_key
from tubeplan.routing.paths import follow_rides, list_transfers, rank_candidates
from tubeplan.routing.request import RoutingRequest, SearchResult
from tubeplan.routing.typical import find_typical_candidates

EXACT = "exact"
# How much more than the best an alternative may cost: a base and a share, up to a maximum.
ALLOWANCE_SECONDS, ALLOWANCE_SHARE, MAX_ALLOWANCE_SECONDS = 180, 0.2, 720

Target = tuple[int, int, int, int]  # time, penalty, ride count and label


class ExactRouter:
    name, fixed_map = EXACT, False

    def plan(
        self, network: FilteredNetwork, requests: Sequence[RoutingRequest]
    ) -> list[SearchResult]:
        """Return each request's optimum and, if it has an `option_count`, its alternatives."""
        results = []
        for request in requests:
            candidates = [optimum] if (optimum := find_optimum(network, request)) else []
            if optimum and request.option_count > 1:
                others = find_alternatives(network, request, optimum)
                candidates += [each for each in rank_candidates(request, others) if each != optimum]
            results.append(SearchResult(candidates))
        return results


def get_allowance_seconds(best_seconds: float) -> int:
    return round(min(ALLOWANCE_SECONDS + ALLOWANCE_SHARE * best_seconds, MAX_ALLOWANCE_SECONDS))


def find_optimum(network: FilteredNetwork, request: RoutingRequest) -> Candidate | None:
    """Return the journey with the least sort key, or None if there is none within the horizon."""
    if request.typical:
        found = find_typical_candidates(network, request, pareto=False)
    else:
        found = _find_timetabled_optimum(network, request)
    return next(iter(rank_candidates(request, found)), None)


def find_alternatives(
    network: FilteredNetwork, request: RoutingRequest, optimum: Candidate, slack: int | None = None
) -> list[Candidate]:
    """Return the Pareto-optimal journeys that cost at most `slack` seconds more than `optimum`."""
    slack = get_allowance_seconds(optimum.seconds) if slack is None else slack
    if request.typical:
        found = find_typical_candidates(network, request, pareto=True)
        return [each for each in found if each.cost <= optimum.cost + slack]
    window = optimum.idle_seconds + slack
    return run_range_query(network, request, window, slack, optimum.cost + slack)


def find_departures(
    network: FilteredNetwork, request: RoutingRequest, window_seconds: int
) -> list[Candidate]:
    """Return, in order, each journey that leaves in the window and is optimal when it leaves.

    With arrive-by, they are those that arrive in the window before `request.time`.
    """
    found, kept = run_range_query(network, request, window_seconds), list[Candidate]()
    walk = request.direct_walk
    for candidate in sorted(found, key=lambda each: (-each.idle_seconds, get_sort_key(each))):
        is_walk_better = walk and walk.cost + candidate.idle_seconds <= candidate.cost
        if not (is_walk_better or (kept and get_sort_key(kept[-1]) <= get_sort_key(candidate))):
            kept.append(candidate)
    return filter_non_dominated(kept[::-1])


def run_range_query(
    network: FilteredNetwork,
    request: RoutingRequest,
    window_seconds: int,
    slack: int = 0,
    max_cost: int | None = None,
) -> list[Candidate]:
    """Return the Pareto set of departure, arrival, penalty and rides, for a window of departures.

    It leaves out a journey that costs over `max_cost`, or over `slack` more than a later one.
    """
    max_cost = window_seconds + network.max_cost if max_cost is None else max_cost
    start_legs = request.get_legs(request.arrive_by)[0]
    for level in range(len(SPAN_HOURS)):
        extra_seconds = window_seconds if max_cost > network.max_cost else 0
        timetable = network.get_timetable(request.time, level, request.arrive_by, extra_seconds)
        time = timetable.to_relative_seconds(request.time)
        search = create_search(network, request, timetable)
        search.slack, search.cost_limit = slack, time + max_cost
        search.run(start_legs, time + window_seconds + 1, request.max_rides)  # to dominate only
        if search.cost_limit <= timetable.horizon:
            break
    departures = {
        departure - leg.seconds
        for leg in start_legs
        for departure in timetable.routes.list_departures(
            leg.stop, -1, time + leg.seconds, time + leg.seconds + window_seconds
        )
    }
    return [
        _trace_candidate(network, request, timetable, search, target)
        for departure in sorted(departures, reverse=True)
        for target in search.run(start_legs, departure, request.max_rides)
        if target[0] + target[1] <= search.cost_limit
    ]


def create_search(
    network: FilteredNetwork, request: RoutingRequest, timetable: RaptorTimetable
) -> RaptorSearch:
    is_reversed = timetable.routes.sign < 0
    transfers = get_transfer_table(network, request.penalties, is_reversed)
    search = RaptorSearch(timetable.routes, transfers)
    search.set_egress_legs(request.get_legs(is_reversed)[1])
    return search


def _find_timetabled_optimum(network: FilteredNetwork, request: RoutingRequest) -> list[Candidate]:
    max_cost = request.direct_walk.cost if request.direct_walk else network.max_cost
    start_legs, end_legs = request.get_legs(request.arrive_by)
    for level in range(len(SPAN_HOURS) if start_legs and end_legs else 0):
        timetable = network.get_timetable(request.time, level, request.arrive_by)
        time = timetable.to_relative_seconds(request.time)
        search = create_search(network, request, timetable)
        search.cost_limit = min(time + max_cost, timetable.horizon)
        if targets := search.run(start_legs, time, request.max_rides):
            break
        if time + max_cost <= timetable.horizon:
            return []
    else:
        return []

    # Of the journeys with this cost, penalty and ride count, the search back finds the shortest.
    cost, penalty, ride_count = min([(end + each, each, rides) for end, each, rides, _ in targets])
    timetable = network.reverse_timetable(timetable)
    search_back = create_search(network, request, timetable)
    search_back.restrict_to(search, penalty)
    target = min(search_back.run(end_legs, penalty - cost, ride_count))
    return [_trace_candidate(network, request, timetable, search_back, target)]


def _trace_candidate(
    network: FilteredNetwork,
    request: RoutingRequest,
    timetable: RaptorTimetable,
    search: RaptorSearch,
    target: Target,
) -> Candidate:
    first_leg, fields, last_leg = search.trace_journey(target[3], timetable.base_timestamp)
    segments, is_reversed = list(map(TripSegment._make, fields)), timetable.routes.sign < 0
    if is_reversed:
        first_leg, last_leg = last_leg, first_leg
    else:
        segments.reverse()
    access_leg, egress_leg = request.access_legs[first_leg], request.egress_legs[last_leg]
    path = Path(access_leg, tuple([segment[2:4] for segment in segments]), egress_leg)
    departure = segments[0].departure - access_leg.seconds
    if is_reversed and len(segments) > 2:  # middle rides take their first trip, not their last
        walks = [
            access_leg.seconds,
            *[each for each, _ in list_transfers(network, request, path) or ()],
        ]
        segments = follow_rides(network.reverse_timetable(timetable), path.rides, walks, departure)
    seconds = segments[-1].arrival + egress_leg.seconds - request.time
    if request.arrive_by:
        seconds = request.time - departure
    return Candidate(seconds, target[1], path, tuple(segments))
