"""What the evaluators of GTFS Fares v1 and v2 take and return."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from tubeplan.timetable.records import Line, Stop


class FareLeg(NamedTuple):
    """A ride on one route. A through trip has a leg for each of its routes."""

    line: Line
    stops: Sequence[Stop]  # of each call
    depart: datetime  # in the time zone of its stop, as is `arrive`
    arrive: datetime
    is_in_seat: bool  # it continues the previous leg on the same vehicle
    description: str  # such as "Red from Ash to Elm"


class Quote(NamedTuple):
    amount: float
    ticket_count: int
    note: str = ""


class Tariff(Protocol):
    def price_legs(self, legs: Sequence[FareLeg]) -> dict[str, Quote]:
        """Return the lowest total in each currency that covers `legs`, or raise NoFare."""
