"""Candidates for an itinerary's much quicker option, such as an express that leaves later."""

import math
from collections.abc import Iterator, Sequence

from tubeplan.journeys.alternatives import MAX_QUICKER_EXTRA_MINUTES, compute_min_saving
from tubeplan.journeys.journey import Journey
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.routing.objective import Candidate
from tubeplan.routing.paths import evaluate_path
from tubeplan.routing.request import Router, RoutingRequest

MIN_DURATION_MINUTES = 15  # a shorter journey is not searched again
MAX_FREQUENT_HEADWAY_MINUTES = 10


def find_quicker_candidates(
    router: Router,
    network: FilteredNetwork,
    request: RoutingRequest,
    candidates: Sequence[Candidate],
    best_journey: Journey,
) -> Iterator[Candidate]:
    """Yield candidates that are much quicker than the first of `candidates`, `best_journey`.

    They are the other `candidates`, then later expresses along the best path, then the answer of
    `router` for a slightly later start. That search is skipped if every ride is frequent, since it
    would find the next trip on the same path. With arrive-by, "later" means earlier.
    """
    best = candidates[0]
    duration = best.seconds - best.idle_seconds
    saving = round(60 * compute_min_saving(duration / 60))
    max_cost = best.cost + 60 * MAX_QUICKER_EXTRA_MINUTES

    def is_quicker(candidate: Candidate) -> bool:
        is_shorter = candidate.seconds - candidate.idle_seconds <= duration - saving
        return bool(candidate.segments) and is_shorter and candidate.cost <= max_cost

    yield from filter(is_quicker, candidates)
    if request.typical or duration < 60 * MIN_DURATION_MINUTES:
        return
    # A shorter wait at a change does not count here: on frequent lines it is a matter of chance.
    for candidate in _list_later_departures(network, request, best, max_cost):
        if (
            is_quicker(candidate)
            and _sum_ride_seconds(candidate) <= _sum_ride_seconds(best) - saving
        ):
            yield candidate
    headways = [leg.every_minutes or math.inf for leg in best_journey.rides]
    if max(headways, default=0) > MAX_FREQUENT_HEADWAY_MINUTES:
        shift = best.idle_seconds + saving
        (result,) = router.plan(network, [_shift_request(request, shift)])
        for each in result.candidates[:1]:
            if is_quicker(candidate := each._replace(seconds=each.seconds + shift)):
                yield candidate


def _list_later_departures(
    network: FilteredNetwork, request: RoutingRequest, candidate: Candidate, max_cost: float
) -> Iterator[Candidate]:
    """Yield each later journey along the path of `candidate`, until one costs over `max_cost`."""
    while candidate.path and candidate.cost <= max_cost:
        margin = candidate.path.egress_leg.margin
        shift = candidate.idle_seconds - margin + 1
        if not (later := evaluate_path(network, _shift_request(request, shift), candidate.path)):
            return
        yield (candidate := later._replace(seconds=later.seconds + shift))


def _shift_request(request: RoutingRequest, seconds: int) -> RoutingRequest:
    """Return `request` for one journey, `seconds` further on in its direction of search."""
    time = request.time + (-seconds if request.arrive_by else seconds)
    return request._replace(time=time, option_count=1)


def _sum_ride_seconds(candidate: Candidate) -> int:
    return sum(segment.arrival - segment.departure for segment in candidate.segments)
