"""The results of the planner. docs/api.md describes each field."""

from datetime import datetime
from typing import Any, NamedTuple

from tubeplan.journeys.journey import Journey, to_json_value


class Typical(NamedTuple):
    """The same journey with typical waits in place of the timetable's."""

    model_minutes: float | None
    optimum_minutes: float
    method: str
    period: str = ""  # the time period used, where it is not that of the request


class JourneyScore(NamedTuple):
    """The scorer's figures for one journey, for `explain`."""

    lines: tuple[str, ...]  # one for each ride
    depart: datetime
    arrive: datetime
    expected_arrive: datetime
    p90_arrive: datetime
    miss_probability: float  # of any of its changes
    penalty_minutes: float
    score_minutes: float | None  # the lowest wins; None if it is too often late for `arrive_by`
    is_optimum: bool


class Result(NamedTuple):
    origin: str
    destination: str
    service: str
    model: str
    journeys: tuple[Journey, ...]  # the model's, best first; empty if it found none
    optimum: Journey
    optimum_method: str
    notices: tuple[str, ...]
    gap_minutes: float | None = 0.0
    typical: Typical | None = None
    explanation: tuple[Any, ...] = ()
    recommended: Journey = Journey(0.0, 0, (), 0.0)  # chosen by the scorer, or the optimum
    scores: tuple[JourneyScore, ...] = ()  # with `explain`; the recommended journey's is first

    def to_dict(self) -> dict[str, Any]:
        fields = self._asdict()
        named = {"from": fields.pop("origin"), "to": fields.pop("destination")}
        for name in ("explanation", "scores"):
            if not fields[name]:
                del fields[name]
        return named | dict(to_json_value(fields))


class Failure(NamedTuple):
    """A row of a batch that has no answer."""

    origin: str
    destination: str
    error: str

    def to_dict(self) -> dict[str, Any]:
        return {"from": self.origin, "to": self.destination, "error": self.error}


class Departure(NamedTuple):
    depart: datetime
    line: str
    direction: str
    towards: str
    next_station_id: str
    scheduled: bool
    via: str = ""
    every_minutes: float | None = None
    trip_ids: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    platform: str | None = None  # or a bus stop's letter
    realtime: bool = False  # `depart` is a prediction
    planned_depart: datetime | None = None


class Board(NamedTuple):
    station: str
    departures: tuple[Departure, ...]
    notices: tuple[str, ...]
    cancelled: tuple[Departure, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return dict(to_json_value(self))
