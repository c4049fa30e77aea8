"""A forecast as the fields and notices of a journey."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from tubeplan.journeys.journey import Journey, Leg
from tubeplan.journeys.margins import is_risk_notable
from tubeplan.journeys.result import JourneyScore, Result
from tubeplan.journeys.wording import (
    format_clock,
    format_datetime,
    format_duration,
    get_vehicle_noun,
    to_local_time,
    to_minutes,
)
from tubeplan.models.delay.forecast import Forecaster, TypicalRide
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.planning.scorer import OVERNIGHT_SECONDS, ScoredJourney
from tubeplan.routing.objective import Candidate
from tubeplan.routing.request import RoutingRequest

MAX_EXPLAINED_JOURNEYS = 5
MIN_NOTED_SAVING_SECONDS = 5 * 60


def add_forecast(
    forecaster: Forecaster,
    network: FilteredNetwork,
    request: RoutingRequest,
    candidate: Candidate,
    journey: Journey,
) -> Journey:
    """Return `journey`, which was built from `candidate`, with its forecast."""
    if candidate.path is None:
        return journey._replace(expected_minutes=journey.minutes, allow_minutes=0.0)
    if candidate.segments:
        forecast = forecaster.forecast_journey(network, request, candidate)
    else:
        forecast = forecaster.forecast_typical_journey(network, list_typical_rides(journey))
    legs = journey.legs
    if forecast.risks:
        assert journey.arrive
        updated_legs = list(legs)
        changes = [index for index, leg in enumerate(legs) if leg.lines][1:]
        for index, (probability, fallback) in zip(changes, forecast.risks, strict=True):
            loss = None if fallback is None else timedelta(0, fallback - candidate.arrival)
            leg = legs[index]._replace(
                miss_probability=round(probability, 3),
                fallback_arrive=None if loss is None else journey.arrive + loss,
            )
            if is_risk_notable(journey, leg):
                leg = leg._replace(notices=(*leg.notices, _describe_risk(leg, journey.arrive)))
            updated_legs[index] = leg
        legs = tuple(updated_legs)
    return journey._replace(
        legs=legs,
        expected_minutes=round(journey.minutes + forecast.expected_seconds / 60, 1),
        allow_minutes=round(max(0.0, forecast.p90_seconds) / 60, 1),
    )


def list_typical_rides(journey: Journey) -> list[TypicalRide]:
    """Return the rides of a `journey` under typical waits, each of which is half a headway."""
    rides, walk_minutes = [], 0.0
    for leg in journey.legs:
        walk_minutes += leg.walk_minutes
        if leg.lines:
            minutes = walk_minutes, 2 * leg.wait_minutes, leg.ride_minutes
            rides.append(TypicalRide(leg.mode, *[round(60 * each) for each in minutes]))
            walk_minutes = 0.0
    return rides


def describe_rejected_optimum(result: Result, saved_seconds: int, arrive_by: bool) -> Iterator[str]:
    """Yield why the optimum is not recommended, if it is planned to save much time."""
    optimum = result.optimum
    if not optimum.depart or saved_seconds < MIN_NOTED_SAVING_SECONDS:
        return
    changes = optimum.rides[1:]
    wait = max(changes, key=lambda leg: leg.wait_minutes, default=None)
    risky = [leg for leg in changes if is_risk_notable(optimum, leg)]
    if wait and 60 * wait.wait_minutes >= OVERNIGHT_SECONDS:
        reason = f"with {format_duration(wait.wait_minutes)} to wait at {wait.stations[0]}"
    elif risky:
        leg = max(risky, key=lambda leg: leg.miss_probability or 0)
        reason = f"but {_format_share(leg).lower()} miss its change at {leg.stations[0]}"
    elif arrive_by:
        reason = "but it is late more than one time in ten"
    else:
        reason = "if it runs to time. With the usual delays it is no better"
    departure = format_clock(optimum.depart, all(leg.scheduled for leg in optimum.rides))
    lines = " then ".join("/".join(leg.lines) for leg in optimum.rides)
    transport, saving = f"by {lines}" if lines else "on foot", format_duration(saved_seconds / 60)
    yield f"Leaving at {departure} {transport} would save {saving}, {reason}."


def _format_share(leg: Leg) -> str:
    probability = leg.miss_probability or 0
    return f"About 1 in {round(1 / probability)}" if probability < 0.6 else "Most"


def _describe_risk(leg: Leg, planned_arrival: datetime) -> str:
    risk, fallback = f"{_format_share(leg)} miss this change", leg.fallback_arrive
    if fallback is None:
        return f"{risk}, and there is no later way within a day."
    is_same_day = fallback.date() == planned_arrival.date()
    time = (format_clock if is_same_day else format_datetime)(fallback, leg.scheduled)
    return f"{risk}; the next {get_vehicle_noun(leg.mode)} gets you there at {time}."


def list_journey_scores(
    network: FilteredNetwork,
    request: RoutingRequest,
    scored: Sequence[ScoredJourney],
    optimum: Candidate,
) -> Iterator[JourneyScore]:
    """Yield the scores of the best few of `scored`, and of `optimum`."""
    timetable = network.timetable
    for index, (cost, candidate, outcome, *_) in enumerate(scored):
        if index >= MAX_EXPLAINED_JOURNEYS and candidate != optimum:
            continue
        start = request.time - candidate.seconds * request.arrive_by
        times: list[float] = [start, *[start + candidate.seconds] * 3]
        if outcome:
            times = [candidate.departure, candidate.arrival, *outcome[1:3]]
        zones = [
            timetable.get_time_zone(place.first_station)
            for place in (request.origin, *[request.destination] * 3)
        ]
        depart, arrive, expected, p90 = map(to_local_time, map(round, times), zones, strict=True)
        lines = [network.trips.call_line[segment.first_call] for segment in candidate.segments]
        catch_probabilities = (
            [1 - each for each in outcome.miss_probabilities[1:]] if outcome else []
        )
        yield JourneyScore(
            tuple(timetable.lines[line].name for line in lines),
            *(depart, arrive, expected, p90),
            round(1 - math.prod(catch_probabilities), 3),
            to_minutes(candidate.penalty),
            round(cost / 60, 2) if cost < math.inf else None,
            candidate == optimum,
        )
