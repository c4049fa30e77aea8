"""Which trips, stops and transfers a request may use."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from tubeplan.realtime.closure import Closure
from tubeplan.timetable.timetable import Timetable


class NetworkFilter(NamedTuple):
    closed_modes: frozenset[str] = frozenset()  # stations that only these serve close too
    closed_lines: frozenset[int] = frozenset()
    closures: frozenset[Closure] = frozenset()
    closed_stations: frozenset[int] = frozenset()  # no walk starts or ends at these
    via: tuple[frozenset[int], ...] = ()  # each is the stations of one place
    step_free: bool = False
    level_boarding: bool = False
    broken_lifts: frozenset[str] = frozenset()
    service_day: date | None = None  # only this day's trips, for its first and last journeys
    walk_time_scale: float = 1.0  # multiplies the seconds of walks between stations


def restrict_modes(
    timetable: Timetable, base: NetworkFilter, modes: Collection[str]
) -> NetworkFilter:
    """Return `base` with every mode closed that is not in `modes`."""
    others = (mode for mode in timetable.modes if mode not in modes)
    return base._replace(closed_modes=base.closed_modes.union(others))
