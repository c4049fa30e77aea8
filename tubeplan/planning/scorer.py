"""The scorer, which picks the journey to recommend by its forecast. It never alters the optimum.

Leaving at a time, it minimises the expected arrival, plus penalties and a charge for leaving
earlier. Arriving by a time, it leaves as late as it can and still be on time nine times in ten.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tubeplan.journeys.wording import to_local_time
from tubeplan.models.delay.forecast import Forecaster, Outcome, PathTrips, has_buses
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.raptor_timetable import RaptorTimetable
from tubeplan.routing.exact import find_alternatives, find_optimum
from tubeplan.routing.objective import Candidate, get_sort_key
from tubeplan.routing.paths import evaluate_path
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.calendar import HOUR_SECONDS
from tubeplan.timetable.records import BUS

EARLY_DEPARTURE_CHARGE = 0.1  # seconds of cost for each second by which a journey leaves earlier
MISS_PENALTY = 4 * 60  # seconds of cost, times the probability of missing a timetabled transfer
MIN_GAIN_SECONDS = 15  # over the best so far; less is within the simulation's noise
EARLIER_SECONDS = 3 * HOUR_SECONDS  # how long before a candidate a plan along its path may leave
EARLIER_TRIP_OFFSETS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 30)  # of the first ride, from a candidate's
LATER_TRIP_COUNT = 3
# Where missed connections add this much to the best cost, the network is searched for other paths.
MIN_RISK_SECONDS, MIN_BUS_RISK_SECONDS = 60, 6 * 60
MAX_SLACK_SECONDS, HIGH_TRANSFER_PENALTY = 2 * HOUR_SECONDS, 12 * 60
BUFFER_SECONDS = (60, 180, 360, 600, 1200)
RESCORED_COUNT, MAX_EXCESS_SECONDS = 5, 20 * 60  # a plan this far over the best is dropped
MAX_PATHS = 12  # of one search
OVERNIGHT_SECONDS, NIGHT_END_HOUR = 2 * HOUR_SECONDS, 5
MAX_LATER_STARTS = 8


class ScoredJourney(NamedTuple):
    cost: float  # seconds; infinite with arrive-by if it is on time less than nine times in ten
    candidate: Candidate
    outcome: Outcome | None = None  # None for a direct walk
    risk_seconds: float = 0.0  # the expected loss from missing timetabled trips
    is_timetabled: bool = True  # False if any of its trips has a random phase


def score_journeys(
    forecaster: Forecaster,
    network: FilteredNetwork,
    request: RoutingRequest,
    optimum: Candidate,
    model_candidates: Sequence[Candidate],
) -> list[ScoredJourney]:
    """Return the journey to recommend for a timetabled `request`, and then others by cost.

    The others include `optimum`.
    """
    if not optimum.segments:
        return [ScoredJourney(optimum.cost, optimum)]
    search = _PlanSearch(forecaster, network, request)
    if network.filter.service_day:  # the first or the last journey, unless it waits overnight
        search.score_candidates([optimum, *_find_later_start(network, request, optimum)])
        return [search.best]
    search.score_candidates([optimum, *model_candidates])
    if walk := request.direct_walk:
        search.add_journey(ScoredJourney(walk.cost, walk))
    if not search.scored[0].is_timetabled:
        typical = find_optimum(network.rail, request._replace(typical=True, direct_walk=None))
        search.score_candidates(_retime_journey(network, request, typical))
    search.score_candidates(_find_later_start(network, request, search.best.candidate))
    excess = search.best.cost - search.compute_planned_cost(
        optimum.seconds, optimum.idle_seconds, optimum.penalty
    )
    risk_seconds = max(search.scored[0].risk_seconds, search.best.risk_seconds)
    if request.arrive_by and search.scored[0].is_timetabled:
        risk_seconds = excess
    if not _takes_bus(network, optimum):
        if risk_seconds >= MIN_RISK_SECONDS:
            slack = round(min(max(excess, 0), MAX_SLACK_SECONDS))
            alternatives = find_alternatives(network.rail, request, optimum, slack)
            buffered = _find_buffered_journeys(network.rail, request, optimum.cost + slack)
            search.score_candidates([*buffered, *sorted(alternatives, key=get_sort_key)])
    elif search.best.risk_seconds >= MIN_BUS_RISK_SECONDS:
        # A range query on buses is too slow, so try one search in which transfers cost more.
        penalties = request.penalties._replace(transfer=HIGH_TRANSFER_PENALTY)
        fewer_transfers = find_optimum(network, request._replace(penalties=penalties))
        search.score_candidates(_retime_journey(network, request, fewer_transfers))
    if risk_seconds >= MIN_RISK_SECONDS and not (request.arrive_by or has_buses(network)):
        search.rescore_best_journeys()
    others = [each for each in search.scored if each is not search.best]
    return [search.best, *sorted(others, key=lambda each: each.cost)]


class _PlanSearch:
    def __init__(
        self, forecaster: Forecaster, network: FilteredNetwork, request: RoutingRequest
    ) -> None:
        self._forecaster, self._network, self._request = forecaster, network, request
        self._seen: list[Candidate] = []
        self.scored: list[ScoredJourney] = []
        self.best = ScoredJourney(math.inf, Candidate(0, 0))

    def add_journey(self, journey: ScoredJourney) -> None:
        if self._is_new_best(journey.cost):
            self.best = journey
        self.scored.append(journey)

    def score_candidates(self, candidates: Iterable[Candidate]) -> None:
        """Score `candidates`, and the plans that take earlier or later trips along their paths."""
        new: list[Candidate] = []
        for candidate in candidates:
            if candidate.segments and len(new) < MAX_PATHS and not self._is_covered(candidate):
                new.append(candidate)
                self._seen.append(candidate)
        if new:
            network, request = self._network, self._request
            for path in self._forecaster.load_paths(network, request, new, EARLIER_SECONDS):
                self._score_path(path)

    def rescore_best_journeys(self) -> None:
        """Choose again among the best few, with fallbacks that may take other paths."""
        order = sorted(range(len(self.scored)), key=lambda index: self.scored[index].cost)
        finalists = [self.scored[index] for index in dict.fromkeys([0, *order[:RESCORED_COUNT]])]
        self.scored = []
        for journey in finalists:
            if outcome := journey.outcome:
                plan = journey.candidate
                forecast = self._forecaster.forecast_journey(self._network, self._request, plan)
                mean, p90 = (plan.arrival + seconds for seconds in forecast[:2])
                journey = journey._replace(
                    cost=journey.cost + mean - outcome.expected_arrival,
                    outcome=outcome._replace(expected_arrival=mean, p90_arrival=p90),
                )
            self.add_journey(journey)

    def compute_planned_cost(self, seconds: float, idle_seconds: float, penalty: int) -> float:
        """Return the cost of a journey that keeps to its timetable."""
        is_charged = not self._request.arrive_by
        return seconds + penalty - is_charged * EARLY_DEPARTURE_CHARGE * idle_seconds

    def _is_new_best(self, cost: float) -> bool:
        return not self.scored or cost < self.best.cost - MIN_GAIN_SECONDS

    def _is_covered(self, candidate: Candidate) -> bool:
        return any(
            other.path == candidate.path and abs(other.seconds - candidate.seconds) <= HOUR_SECONDS
            for other in self._seen
        )

    def _is_dominated(self, path: PathTrips, candidate: Candidate) -> bool:
        """Return whether `candidate` skips a trip that would be as early, with no more transfers.

        A forecast sees only the trips between two platforms, so it may prefer such a journey.
        """
        return _has_needless_transfer(path.timetable, candidate) or any(
            _is_later_variant(self._network, candidate, each.candidate) for each in self.scored
        )

    def _score_path(self, path: PathTrips) -> None:
        request, first_ride, planned = self._request, path.rides[0], path.planned[0]
        self._score_plan(path, path.planned)
        if self._network.filter.service_day:
            return
        earliest = 0
        if not request.arrive_by:
            earliest = first_ride.find_first_trip(
                request.time - path.base_timestamp + path.walks[0]
            )
            # Leaving at once can be best even if it is planned to be slow, where times are random.
            if earliest < planned and (plan := path.complete_plan(earliest)):
                self._score_plan(path, plan)
            earliest += 1
        earlier = [planned - offset for offset in EARLIER_TRIP_OFFSETS]
        later = range(planned + 1, min(planned + 1 + LATER_TRIP_COUNT, first_ride.trip_count))
        for index in (*earlier, *(() if request.arrive_by else later)):
            plan = path.complete_plan(index) if index >= earliest else None
            if plan and self._is_new_best(self._compute_cost(path, plan)):
                self._score_plan(path, plan)

    def _compute_cost(
        self, path: PathTrips, plan: list[int], outcome: Outcome | None = None
    ) -> float:
        """Return the cost of `plan` with `outcome`, or with none if it keeps to its timetable."""
        request, candidate = self._request, path.candidate
        departure, arrival = path.get_departure(plan), path.get_arrival(plan)
        if request.arrive_by:
            assert candidate.path
            deadline = request.time - candidate.path.egress_leg.margin
            if max(arrival, outcome.p90_arrival if outcome else arrival) > deadline:
                return math.inf
            return request.time - departure + candidate.penalty
        if outcome:
            departure, arrival = round(outcome.departure), round(outcome.expected_arrival)
        return self.compute_planned_cost(
            arrival - request.time, departure - request.time, candidate.penalty
        )

    def _score_plan(self, path: PathTrips, plan: list[int]) -> None:
        outcome = path.simulate_plan(plan)
        cost = self._compute_cost(path, plan, outcome)
        if self.scored and cost > self.best.cost + MAX_EXCESS_SECONDS:
            return
        candidate, arrival = path.build_candidate(plan), path.get_arrival(plan)
        if self.scored and self._is_dominated(path, candidate):
            return
        wait_start, wait_end = _find_overnight_wait(self._network, candidate)
        is_timetabled = [not r.get_phase_range(i) for r, i in zip(path.rides, plan, strict=True)]
        risk_seconds = sum(
            probability
            * ((path.find_fallback(plan, ride_index) or arrival + EARLIER_SECONDS) - arrival)
            for ride_index, probability in enumerate(outcome.miss_probabilities)
            if probability and is_timetabled[ride_index]
        )
        for ride_index, probability in enumerate(outcome.miss_probabilities):
            cost += MISS_PENALTY * probability * (ride_index > 0 and is_timetabled[ride_index])
        cost += wait_end - wait_start  # so an overnight wait must save its own duration
        if candidate.is_within_horizon:
            self.add_journey(
                ScoredJourney(cost, candidate, outcome, risk_seconds, all(is_timetabled))
            )


def _is_later_variant(network: FilteredNetwork, candidate: Candidate, other: Candidate) -> bool:
    """Return whether `candidate` is `other` with a later connection, by another platform."""
    if candidate.segments[:1] != other.segments[:1] or candidate.arrival <= other.arrival:
        return False
    stop_station = network.timetable.stop_station
    stations, other_stations = (
        [
            stop_station.item(stop % len(stop_station))
            for ride in each.segments
            for stop in ride[2:4]
        ]
        for each in (candidate, other)
    )
    return stations == other_stations


def _has_needless_transfer(timetable: RaptorTimetable, candidate: Candidate) -> bool:
    """Return whether one trip makes two consecutive rides of `candidate`, and arrives no later."""
    for first, second in pairwise(candidate.segments):
        direct = timetable.find_first_segment(first.from_stop, second.to_stop, first.departure)
        if direct and direct.arrival <= second.arrival:
            return True
    return False


def _takes_bus(network: FilteredNetwork, candidate: Candidate) -> bool:
    modes, call_line = network.timetable.line_columns.mode, network.trips.call_line
    return any(modes[call_line.item(each.first_call)] == BUS for each in candidate.segments)


def _find_buffered_journeys(
    network: FilteredNetwork, request: RoutingRequest, max_cost: int
) -> Iterator[Candidate]:
    """Yield the optimum with each of `BUFFER_SECONDS` to spare, which the Pareto set may lack."""
    for seconds in BUFFER_SECONDS:
        penalties = request.penalties._replace(transfer_buffer=seconds)
        found = find_optimum(network, request._replace(penalties=penalties))
        if found is None or found.cost > max_cost:
            return
        yield from _retime_journey(network, request, found)


def _retime_journey(
    network: FilteredNetwork, request: RoutingRequest, found: Candidate | None
) -> list[Candidate]:
    """Return the path of `found`, which answers a variant of `request`, as a candidate for it."""
    candidate = evaluate_path(network, request, found.path) if found and found.path else None
    return [candidate] if candidate else []


def _find_later_start(
    network: FilteredNetwork, request: RoutingRequest, candidate: Candidate
) -> Iterator[Candidate]:
    """Yield the best journey with no overnight wait, if `candidate` has one."""
    wait_start, wait_end = _find_overnight_wait(network, candidate)
    for _ in range(MAX_LATER_STARTS if wait_end else 0):
        time = max(candidate.departure + 1, wait_end - OVERNIGHT_SECONDS)
        if request.arrive_by:
            time = min(candidate.arrival - 1, wait_start + OVERNIGHT_SECONDS)
        later = find_optimum(network, request._replace(time=time, direct_walk=None))
        if later is None:
            return
        candidate = later._replace(seconds=later.seconds + abs(time - request.time))
        if not _find_overnight_wait(network, candidate)[1]:
            yield candidate
            return


def _find_overnight_wait(network: FilteredNetwork, candidate: Candidate) -> tuple[int, int]:
    """Return the Unix times of a long wait between rides that is partly at night, or (0, 0)."""
    for first, second in pairwise(candidate.segments):
        if (seconds := second.departure - first.arrival) >= OVERNIGHT_SECONDS:
            start = to_local_time(first.arrival, network.timetable.about.time_zone)
            hour = start.hour + start.minute / 60
            if hour < NIGHT_END_HOUR or hour + seconds / HOUR_SECONDS > 24:
                return first.arrival, second.departure
    return 0, 0
