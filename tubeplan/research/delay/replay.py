"""Journeys followed through a day as it really ran, with a new plan after each miss."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import NamedTuple

import numpy as np

from tubeplan.models.delay.distributions import DelayDistributions
from tubeplan.models.delay.forecast import Forecast, Forecaster, list_transfer_legs
from tubeplan.models.registry import DEFAULT_MODELS, load_router
from tubeplan.models.weights import Weights
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.places.finder import Places
from tubeplan.places.place import Place
from tubeplan.planning.resolver import OptionResolver
from tubeplan.planning.scorer import score_journeys
from tubeplan.research.delay.actual_times import ActualTimes
from tubeplan.routing.exact import find_optimum
from tubeplan.routing.objective import Candidate
from tubeplan.routing.paths import list_transfers
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS, get_day_start
from tubeplan.timetable.timetable import Timetable

START_HOURS = (6, 15)
MAX_JOURNEY_SECONDS = 5 * HOUR_SECONDS
MAX_DRAWS_PER_JOURNEY = 50
LEAD_SECONDS = 120  # a passenger is at the first stop this early, but not before the request
MAX_PLANS = 20

type Strategy = Callable[[RoutingRequest], Candidate | None]


class Replay(NamedTuple):
    """The outcome of one journey. Seconds are from the time of the request."""

    plan: Candidate  # the first
    real_seconds: int  # a day more than planned, if the passenger is stranded
    first_miss: int | None  # the ride of `plan` that was missed; 0 is not a connection
    missed_connection: bool  # in any of its plans


def sample_requests(
    timetable: Timetable, day: date, count: int, random: np.random.Generator
) -> Iterator[RoutingRequest]:
    """Yield up to `count` requests whose optimum has a change and takes under five hours.

    Stations are drawn by their number of calls on `day`, and times from `START_HOURS`.
    """
    trips, places = timetable.trips, Places(timetable)
    options = OptionResolver(timetable, places).resolve({"at": f"{day} 12:00"})
    running = timetable.mark_running_services(day)[trips.trip_service]
    pattern_trips = np.bincount(trips.trip_pattern, running)
    calls = np.bincount(timetable.stop_station[trips.call_stop], pattern_trips[trips.call_pattern])
    day_start = get_day_start(day, timetable.about.time_zone)
    draw_count = count * MAX_DRAWS_PER_JOURNEY
    pairs = random.choice(len(calls), (draw_count, 2), p=calls / calls.sum())
    minutes = random.integers(60 * START_HOURS[0], 60 * START_HOURS[1], draw_count, endpoint=True)
    for pair, minute in zip(pairs.tolist(), minutes.tolist(), strict=True):
        if not count:
            return
        ends = [Place(timetable.stations[station].name, (station,)) for station in pair]
        if pair[0] == pair[1]:
            continue
        request = options._replace(time=day_start + 60 * minute).create_request(*ends)
        optimum = find_optimum(options.network, request)
        if optimum and len(optimum.segments) > 1 and optimum.seconds < MAX_JOURNEY_SECONDS:
            count -= 1
            yield request


def create_exact_strategy(network: FilteredNetwork, buffer_seconds: int = 0) -> Strategy:
    """Return the optimum, with `buffer_seconds` added to every transfer."""

    def plan_journey(request: RoutingRequest) -> Candidate | None:
        penalties = request.penalties._replace(transfer_buffer=buffer_seconds)
        return find_optimum(network, request._replace(penalties=penalties))

    return plan_journey


class ScorerStrategy:
    """The journey that `route` recommends with the delay `weights`."""

    def __init__(self, network: FilteredNetwork, weights: Weights) -> None:
        self._network, self._router = network, load_router(DEFAULT_MODELS[0], network.timetable)
        self._forecaster = Forecaster(DelayDistributions(network.timetable, weights))

    def __call__(self, request: RoutingRequest) -> Candidate | None:
        network = self._network
        if (optimum := find_optimum(network, request)) is None:
            return None
        candidates = self._router.plan(network, [request])[0].candidates
        return score_journeys(self._forecaster, network, request, optimum, candidates)[0].candidate

    def forecast_plan(self, request: RoutingRequest, plan: Candidate) -> Forecast:
        if not plan.segments:
            return Forecast(0, 0)
        return self._forecaster.forecast_journey(self._network, request, plan)


def replay_journey(
    network: FilteredNetwork, actual: ActualTimes, request: RoutingRequest, strategy: Strategy
) -> Replay | None:
    """Follow the plan of `strategy`, or return None if it has none.

    A trip is missed if it is cancelled, or leaves before the passenger can complete the transfer.
    The next plan is made at that stop, from the timetable alone.
    """
    if (first_plan := strategy(request)) is None:
        return None
    plan: Candidate | None = first_plan
    current, misses = request, list[int]()
    arrival = request.time + first_plan.seconds + DAY_SECONDS
    while plan and len(misses) < MAX_PLANS:
        if plan.path is None:
            arrival = current.time + plan.seconds
            break
        transfers = list_transfers(network, current, plan.path) or ()
        walks = [plan.path.access_leg.seconds, *[seconds for seconds, _ in transfers]]
        time = current.time if misses else max(current.time, plan.departure - LEAD_SECONDS)
        for number, (segment, walk) in enumerate(zip(plan.segments, walks, strict=True)):
            times = actual.find_times(segment)
            if times is None or times[0] < time + walk:
                misses.append(number)
                time = max(time, segment.departure - walk + 1)
                break
            time = times[1]
        else:
            arrival = time + plan.arrival - plan.segments[-1].arrival
            break
        if number:
            legs = list_transfer_legs(network, request.penalties, plan.segments[number - 1].to_stop)
            current = current._replace(access_legs=legs, direct_walk=None)
        current = current._replace(time=time)
        plan = strategy(current)
    return Replay(first_plan, arrival - request.time, next(iter(misses), None), any(misses))
