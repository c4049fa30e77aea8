"""A closed line, section, station or platform."""

from typing import NamedTuple

from tubeplan.timetable.trips import NO_DROP_OFF, NO_PICKUP

UNBOUNDED_TIME = 2**40


class Closure(NamedTuple):
    """It applies to the trips that run during it. With no location, `lines` do not run at all."""

    lines: frozenset[int]
    segments: frozenset[tuple[int, int]] = frozenset()  # no trip runs between these stations
    stations: frozenset[int] = frozenset()  # calls at these gain `call_flags`
    area: frozenset[int] = frozenset()  # no trip runs to or from these stations
    direction: int = 0  # OUTBOUND or INBOUND, or 0 for both
    start: int = -UNBOUNDED_TIME  # Unix time
    end: int = UNBOUNDED_TIME
    call_flags: int = NO_PICKUP | NO_DROP_OFF  # NO_PICKUP alone for an exit-only station
    stops: frozenset[int] = frozenset()  # if not empty, only these platforms of `stations`
