"""What a status entry or an alert does to journeys during one of its periods."""

from typing import NamedTuple

from tubeplan.realtime.closure import UNBOUNDED_TIME, Closure


class Selector(NamedTuple):
    """The rides that a text is about. Its fields are joined by AND, and an empty one is ignored."""

    lines: frozenset[int] = frozenset()
    stops: frozenset[int] = frozenset()  # the ride boards or alights at one of these
    section: frozenset[int] = frozenset()  # the ride passes two or more of these stations
    trips: frozenset[int] = frozenset()
    direction_id: int | None = None
    day_start: int | None = None  # the Unix time at which the service day of `trips` starts


class Effect(NamedTuple):
    start: int = -UNBOUNDED_TIME  # Unix time
    end: int = UNBOUNDED_TIME
    closures: tuple[Closure, ...] = ()
    broken_lifts: tuple[str, ...] = ()
    cause: str = ""  # completes "It is blocked by", where there are closures or broken lifts
    notice: str = ""  # for every answer
    text: str = ""  # for the legs and departures that one of `selectors` matches
    selectors: tuple[Selector, ...] = ()
    author: str = "TfL"  # of `text`
    is_severe_delay: bool = False  # on the lines and section of its one selector

    def overlaps(self, start: float, end: float) -> bool:
        return self.start <= end and start <= self.end

    def restrict_to(self, start: int, end: int) -> Effect:
        """Return this effect and its closures with the period from `start` to `end`."""
        closures = tuple(closure._replace(start=start, end=end) for closure in self.closures)
        return self._replace(start=start, end=end, closures=closures)
