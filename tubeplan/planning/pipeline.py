"""The pipeline of every journey query: request, candidates, optimum, recommendation and result."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from tubeplan.journeys.alternatives import add_tags, select_options
from tubeplan.journeys.builder import JourneyBuilder
from tubeplan.journeys.fares.pricing import add_fare
from tubeplan.journeys.journey import Journey
from tubeplan.journeys.margins import add_margins
from tubeplan.journeys.result import JourneyScore, Result, Typical
from tubeplan.journeys.signs import Signs
from tubeplan.journeys.wording import to_local_time, to_minutes
from tubeplan.models.delay.distributions import DelayDistributions
from tubeplan.models.delay.forecast import Forecaster
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.headways import HIGH_FREQUENCY_SECONDS
from tubeplan.planning import notices
from tubeplan.planning.forecasts import add_forecast, describe_rejected_optimum, list_journey_scores
from tubeplan.planning.quicker import find_quicker_candidates
from tubeplan.planning.resolver import ResolvedOptions, describe_guesses
from tubeplan.planning.scorer import score_journeys
from tubeplan.planning.service_gaps import SERVICE_GAPS, list_gap_notices
from tubeplan.planning.typical_row import (
    DIJKSTRA,
    FLOYD_WARSHALL,
    TypicalOptimum,
    find_stored_optimum,
    find_typical_optimum,
    is_high_frequency,
)
from tubeplan.routing.exact import ExactRouter, find_departures, find_optimum
from tubeplan.routing.objective import Candidate
from tubeplan.routing.paths import evaluate_path
from tubeplan.routing.request import Router, RoutingRequest, SearchResult
from tubeplan.timetable.periods import get_time_period
from tubeplan.timetable.timetable import Timetable

EXACT_ROUTER = ExactRouter()


class Method(NamedTuple):
    """The router of a query, and how many options it should return."""

    router: Router
    option_count: int | None = None  # the maximum for an itinerary; None for a route


class _SolvedRequest(NamedTuple):
    options: ResolvedOptions
    request: RoutingRequest
    optimum: Candidate
    typical: TypicalOptimum | None


class RoutingPipeline:
    def __init__(self, timetable: Timetable, weights_directory: Path | None = None) -> None:
        self._timetable, self._weights_directory = timetable, weights_directory
        self._get_signs = lru_cache(4)(
            lambda trips, in_english: Signs(timetable, trips, in_english)
        )

    @cached_property
    def _forecaster(self) -> Forecaster:
        return Forecaster(DelayDistributions(self._timetable, self._weights_directory))

    def get_signs(self, network: FilteredNetwork, in_english: bool) -> Signs:
        return self._get_signs(network.trips, in_english)

    def answer_requests(
        self, method: Method, requests: Sequence[tuple[ResolvedOptions, RoutingRequest]]
    ) -> list[Result | None]:
        """Return a result, or None for no journey, for requests that share one network."""
        answers = [_solve_request(*each) for each in requests]
        found = [answer for answer in answers if answer]
        searches, typical_searches = _run_router(method, found), _run_typical(method.router, found)
        results = map(
            self._build_result,
            [method] * len(found),
            found,
            searches,
            typical_searches,
            strict=True,
        )
        return [answer and next(results) for answer in answers]

    def build_journey(
        self, options: ResolvedOptions, request: RoutingRequest, candidate: Candidate
    ) -> Journey:
        """Return `candidate` as a journey, with its notices, forecast, margins and fare."""
        timetable, network = self._timetable, options.network
        signs = self.get_signs(network, request.origin.in_english or request.destination.in_english)
        builder = JourneyBuilder(network, request, signs)
        journey, start = builder.build(candidate), options.time
        if not candidate.segments:
            start -= candidate.seconds * options.arrive_by
        elif notices.is_service_unknown(timetable, candidate.departure, candidate.arrival):
            legs = (leg._replace(scheduled=False, notices=()) for leg in journey.legs)
            journey = journey._replace(legs=tuple(legs))
        if options.disruptions:
            journey = options.disruptions.annotate_journey(
                journey, options.time, candidate.segments
            )
        journey = add_forecast(self._forecaster, network, request, candidate, journey)
        journey = add_margins(timetable, journey, request.origin, request.destination)
        moment = to_local_time(start, timetable.about.time_zone)
        return add_fare(
            timetable, journey, moment, builder.list_ride_calls(candidate), network.trips
        )

    def _build_result(
        self,
        method: Method,
        answer: _SolvedRequest,
        search: SearchResult,
        typical_search: SearchResult | None,
    ) -> Result:
        (options, request, optimum, typical), candidates = answer, search.candidates
        journey_cache: dict[Candidate, Journey] = {}

        def get_journey(candidate: Candidate) -> Journey:
            if (journey := journey_cache.get(candidate)) is None:
                journey = journey_cache[candidate] = self.build_journey(options, request, candidate)
            return journey

        recommended, scores = optimum, tuple[JourneyScore, ...]()
        if (
            method.router is not EXACT_ROUTER
            and options.prefer == "balanced"
            and not request.typical
        ):
            network, explain = options.network, bool(search.explanation)
            scored = score_journeys(self._forecaster, network, request, optimum, candidates)
            recommended = scored[0].candidate
            if explain:
                scores = tuple(list_journey_scores(network, request, scored, optimum))
        if options.window and (
            departures := find_departures(options.network, request, round(60 * options.window))
        ):
            journeys = add_tags([get_journey(each) for each in departures])
        elif method.option_count and candidates:
            quicker = find_quicker_candidates(
                method.router, options.network, request, candidates, get_journey(candidates[0])
            )
            later = () if options.edge else map(get_journey, quicker)
            journeys = add_tags(
                select_options(map(get_journey, candidates), method.option_count, later)
            )
        else:
            journeys = [get_journey(candidates[0])] if candidates else []
        typical_row = None
        if typical:
            seconds = typical.seconds
            if typical_search is not None:
                seconds = typical_search.candidates[0].seconds if typical_search.candidates else -1
            model_minutes = to_minutes(seconds) if seconds >= 0 else None
            typical_row = Typical(model_minutes, to_minutes(typical.seconds), *typical[3:])
        result = Result(
            request.origin.name,
            request.destination.name,
            get_time_period(options.time, self._timetable.about.time_zone).name,
            method.router.name,
            tuple(journeys),
            get_journey(optimum),
            _get_optimum_method(options.network, request, optimum),
            (),
            to_minutes(candidates[0].cost - optimum.cost) if candidates else None,
            typical_row,
            tuple(search.explanation),
            get_journey(recommended),
            scores,
        )
        texts = tuple(dict.fromkeys(self._list_notices(method, answer, recommended, result)))
        return result._replace(notices=texts) if texts else result

    def _list_notices(
        self, method: Method, answer: _SolvedRequest, recommended: Candidate, result: Result
    ) -> Iterator[str]:
        (options, request, optimum, _), journey = answer, result.recommended
        yield from notices.describe_late_start(options, journey)
        yield from describe_guesses(request.origin, request.destination)
        if options.typical and not request.typical:
            yield notices.NOT_TYPICAL
        times = [recommended.departure] if recommended.segments else []
        requested = [] if options.edge and times else [options.time]
        yield from notices.list_date_notices(self._timetable, *requested, *times)
        yield from notices.list_option_notices(options, request, journey)
        if options.prefer in notices.PENALTY_NOTICES:
            yield notices.PENALTY_NOTICES[options.prefer]
        if method.router.fixed_map and not request.typical:
            yield f"The {result.model} model knows only typical waits. Take the optimum."
        elif result.gap_minutes != 0 and not options.window:
            yield notices.describe_model_gap(result)
        if options.edge == "last":
            yield from notices.describe_next_day_service(options.network, request, recommended)
        for leg in journey.legs:
            yield from leg.notices
        if recommended is not optimum:
            saved_seconds = recommended.seconds - optimum.seconds
            yield from describe_rejected_optimum(result, saved_seconds, request.arrive_by)
        if "rail" in options.modes and SERVICE_GAPS in self._timetable.extras:
            moment = to_local_time(options.time, self._timetable.about.time_zone)
            yield from list_gap_notices(self._timetable, journey, moment)


def _solve_request(options: ResolvedOptions, request: RoutingRequest) -> _SolvedRequest | None:
    network = options.network
    optimum = find_optimum(network, request)
    if request.typical:
        if optimum and _is_typical_wait_meaningful(network, request, optimum):
            return _SolvedRequest(options, request, optimum, None)
        request = options._replace(typical=False).create_request(
            request.origin, request.destination
        )
        optimum = find_optimum(network, request)
    return optimum and _SolvedRequest(
        options, request, optimum, find_typical_optimum(options, request, optimum)
    )


def _is_typical_wait_meaningful(
    network: FilteredNetwork, request: RoutingRequest, optimum: Candidate
) -> bool:
    if optimum.path is None:
        return True
    graph = network.get_frequency_graph(request.time)
    waits = [(graph.find_leg(*ride) or (0, 0))[0] for ride in optimum.path.rides]
    timetabled = evaluate_path(network, request._replace(typical=False), optimum.path)
    is_frequent = max(waits) <= HIGH_FREQUENCY_SECONDS / 2
    return is_frequent and timetabled is not None and is_high_frequency(network, timetabled)


def _run_router(method: Method, answers: Sequence[_SolvedRequest]) -> list[SearchResult]:
    """Return the router's candidates. A model is given the request, and never the optimum."""
    router, option_count = method
    if router is EXACT_ROUTER and (option_count or 1) == 1:
        return [SearchResult([answer.optimum]) for answer in answers]
    is_supported = [answer.request.typical or not router.fixed_map for answer in answers]
    requests = [
        answer.request._replace(option_count=option_count or 1)
        for answer, flag in zip(answers, is_supported, strict=True)
        if flag
    ]
    results = iter(router.plan(answers[0].options.network, requests) if requests else ())
    return [next(results) if flag else SearchResult(()) for flag in is_supported]


def _run_typical(router: Router, answers: Sequence[_SolvedRequest]) -> list[SearchResult | None]:
    """Return a model's candidates for each typical row, or None if there is no model or row."""
    rows = [answer.typical for answer in answers if answer.typical]
    if router is EXACT_ROUTER or not rows:
        return [None] * len(answers)
    results = iter(router.plan(rows[0].network, [row.request for row in rows]))
    return [answer.typical and next(results) for answer in answers]


def _get_optimum_method(
    network: FilteredNetwork, request: RoutingRequest, optimum: Candidate
) -> str:
    """Return the algorithm's name: Floyd-Warshall if a stored table has the cost of `optimum`."""
    if not request.typical:
        return "raptor"
    stored = find_stored_optimum(network.rail, request)
    return FLOYD_WARSHALL if stored and stored[:2] == optimum[:2] else DIJKSTRA
