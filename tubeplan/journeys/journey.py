"""A journey, its legs and its fare. docs/api.md describes each field."""

from datetime import datetime
from typing import Any, NamedTuple


class Fare(NamedTuple):
    amount: float
    currency: str
    peak: bool | None = None
    zones: tuple[int | str, ...] = ()
    daily_cap: float | None = None
    prices_from: str = ""  # an ISO date


class NoFare(Exception):
    """The fare data cannot price a journey. The message is its `fare_note`."""


class Leg(NamedTuple):
    """A ride, or with no `lines` a walk between two stations or places."""

    lines: tuple[str, ...]
    direction: str
    towards: str
    stations: tuple[str, ...]
    walk_minutes: float
    wait_minutes: float
    ride_minutes: float
    station_ids: tuple[str, ...]  # a place that is no station has "LAT,LON"
    stop_minutes: tuple[float, ...]  # from leaving the first station to reaching each
    via: str = ""
    also_towards: tuple[str, ...] = ()
    boarding: str = ""
    alighting: str = ""
    notices: tuple[str, ...] = ()
    depart: datetime | None = None
    arrive: datetime | None = None
    scheduled: bool = False
    every_minutes: float | None = None
    trip_ids: tuple[str, ...] = ()
    mode: str = "walk"
    guessed: bool = False  # a walk whose time comes from the distance alone
    platform: str | None = None  # or a bus stop's letter
    realtime: bool = False  # `depart` is a prediction
    planned_depart: datetime | None = None
    miss_probability: float | None = None  # of missing this vehicle at a change
    fallback_arrive: datetime | None = None  # the journey's arrival after that miss
    step_free: bool = False  # it is part of a step-free journey

    @property
    def minutes(self) -> float:
        return self.walk_minutes + self.wait_minutes + self.ride_minutes

    def to_dict(self) -> dict[str, Any]:
        return dict(to_json_value(self))


class Journey(NamedTuple):
    minutes: float
    changes: int
    legs: tuple[Leg, ...]
    cost_minutes: float  # what is minimised: time, plus any penalty from `prefer`
    tags: tuple[str, ...] = ()
    depart: datetime | None = None
    arrive: datetime | None = None
    way_in_minutes: float = 0.0
    way_out_minutes: float = 0.0
    allow_minutes: float | None = None
    fare: Fare | None = None
    fare_note: str = ""  # why there is no fare, or what it assumes
    expected_minutes: float | None = None  # the mean of `minutes`, with delays and missed changes

    @property
    def rides(self) -> list[Leg]:
        return [leg for leg in self.legs if leg.lines]

    @property
    def line_names(self) -> list[str]:
        """The lines of each leg joined by "/", or "walk"."""
        return ["/".join(leg.lines) or "walk" for leg in self.legs]

    def to_dict(self) -> dict[str, Any]:
        return dict(to_json_value(self))


def to_json_value(value: Any) -> Any:
    """Return `value` with records as dicts, tuples as lists and times as ISO text."""
    if isinstance(value, dict):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return (
            to_json_value(value._asdict())
            if hasattr(value, "_asdict")
            else list(map(to_json_value, value))
        )
    return value.isoformat() if isinstance(value, datetime) else value
