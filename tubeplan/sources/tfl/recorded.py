"""Trips that come from tables of calls, and the compact form in which the survey stores them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple, Self

from tubeplan.sources.tfl.runs import NIGHT_SECONDS, Run, Train
from tubeplan.timetable.calendar import SATURDAY, SUNDAY
from tubeplan.timetable.trips import DATED

WEEKDAYS_BY_SERVICE = {"weekday": range(SATURDAY), "saturday": [SATURDAY], "sunday": [SUNDAY]}
HALF_HOUR_SECONDS = 1800


class Call(NamedTuple):
    stop: str
    arrival: int  # seconds from midnight
    departure: int


class RecordedTrip(NamedTuple):
    service: str  # a key of WEEKDAYS_BY_SERVICE
    line: str
    calls: tuple[Call, ...]
    kind: int = DATED
    towards: str = ""  # the terminus, where `calls` ends before it

    @property
    def stops(self) -> tuple[str, ...]:
        return tuple(call.stop for call in self.calls)

    @property
    def start(self) -> int:
        return self.calls[0].departure

    def shift_times(self, seconds: int) -> Self:
        calls = (Call(stop, a + seconds, d + seconds) for stop, a, d in self.calls)
        return self._replace(calls=tuple(calls))

    def to_run(self) -> Run:
        arrivals = (0, *(call.arrival - self.start for call in self.calls[1:]))
        departures = (*(call.departure - self.start for call in self.calls[:-1]), arrivals[-1])
        return Run(self.line, self.stops, arrivals, departures, self.towards)


class RunSchedule(NamedTuple):
    """The trips that share a run and a kind."""

    run: Run
    kind: int
    starts: dict[str, list[int]]  # seconds from midnight, by service


def group_by_run(trips: Iterable[RecordedTrip]) -> list[RunSchedule]:
    starts: dict[tuple[Run, int], dict[str, list[int]]] = defaultdict(dict)
    for trip in sorted(trips):
        starts[trip.to_run(), trip.kind].setdefault(trip.service, []).append(trip.start)
    return [RunSchedule(*key, starts[key]) for key in sorted(starts)]


def expand_schedules(schedules: Sequence[RunSchedule]) -> Iterator[Train]:
    """Yield a train for each start in `schedules` on each weekday of its service."""
    for run, kind, starts in schedules:
        for service, seconds in starts.items():
            for day, start in product(WEEKDAYS_BY_SERVICE[service], seconds):
                train = Train(run, day, start, kind)
                # Trains before NIGHT_SECONDS belong to the previous evening. Monday's are left
                # out, because the sampled weekday does not follow a Sunday.
                if start >= NIGHT_SECONDS:
                    yield train
                elif day:
                    yield train.shift_day(-1)
