"""The intermediate form of London's trains, before they are packed into `Trips`."""

from typing import NamedTuple

from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS, SATURDAY, SUNDAY
from tubeplan.timetable.trips import INFERRED

# TfL's timetables change day at 03:00, in the middle of the Night Tube.
NIGHT_SECONDS = 3 * HOUR_SECONDS
MORNING_SECONDS = {SATURDAY: 5 * HOUR_SECONDS + 900, SUNDAY: 6 * HOUR_SECONDS + 900}
Hop = tuple[str, str]  # a stop and the next


class Run(NamedTuple):
    """A sequence of calls, with its timings."""

    line: str
    stops: tuple[str, ...]
    arrivals: tuple[int, ...]  # seconds from the first departure
    departures: tuple[int, ...]
    towards: str = ""  # where that is not its last stop

    def slice_calls(self, first: int, last: int) -> Run:
        """Return the run from call index `first` to `last`, inclusive."""
        calls, start_time = slice(first, last + 1), self.departures[first]
        arrivals, departures = (
            tuple(max(0, time - start_time) for time in times[calls])
            for times in (self.arrivals, self.departures)
        )
        return Run(self.line, self.stops[calls], arrivals, departures)

    def concatenate(self, tail: Run) -> Run:
        """Return this run followed by `tail`, which starts at its last stop."""
        lead = self.departures[-1]
        return Run(
            self.line,
            self.stops + tail.stops[1:],
            self.arrivals + tuple(lead + time for time in tail.arrivals[1:]),
            self.departures + tuple(lead + time for time in tail.departures[1:]),
        )


class Train(NamedTuple):
    run: Run
    day: int  # Monday is 0
    start: int  # seconds from that day's midnight
    kind: int = INFERRED
    source: str = ""  # the reply and route that list it

    @property
    def end(self) -> int:
        return self.start + self.run.arrivals[-1]

    @property
    def is_overnight(self) -> bool:
        """Whether the train belongs to the night before `day`."""
        return self.start < MORNING_SECONDS.get(self.day, NIGHT_SECONDS)

    def shift_day(self, day_offset: int) -> Train:
        """Return the same train, timed from the midnight `day_offset` days after `day`."""
        return self._replace(
            day=(self.day + day_offset) % 7, start=self.start - day_offset * DAY_SECONDS
        )
