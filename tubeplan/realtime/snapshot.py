"""The immutable overlay of realtime data on a timetable."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tubeplan.realtime.effects import Effect
from tubeplan.realtime.overlay import append_runs
from tubeplan.realtime.trip_runs import (
    ARRIVAL,
    DEPARTURE,
    NO_TRIP,
    PREDICTED,
    UNPLANNED,
    TripRuns,
    select_runs,
)
from tubeplan.timetable.trips import Trips

ALTERED_RUNS = "the delays and cancellations in the realtime data"


class CurrentDelay(NamedTuple):
    position: int  # of the call at which it is measured
    seconds: int


type _Delays = tuple[list[float] | None, CurrentDelay | None]


class Snapshot:
    """Compared and hashed by identity.

    `trips` is the timetable's, with altered patterns, timings and trips appended. Each row of
    `removed` and `added` is an index into it and the Unix time at which a service day starts.
    An appended trip runs only on the day that `added` lists. The appended trips are, in order, the
    items of `runs` that are running. The other items are kept for boards to list as cancelled.
    """

    def __init__(
        self,
        planned_trips: Trips,
        runs: TripRuns,
        effects: Sequence[Effect] = (),
        notices: Sequence[str] = (),
        timestamp: int | None = None,  # of the newest predictions
    ) -> None:
        self._planned_trips, self.runs = planned_trips, runs
        self.trips, self.removed, self.added = append_runs(planned_trips, runs)
        self.effects, self.notices, self.timestamp = tuple(effects), tuple(notices), timestamp
        self.closures = frozenset(each for effect in effects for each in effect.closures)
        self.broken_lifts = frozenset(each for effect in effects for each in effect.broken_lifts)
        self.alters_service = bool(runs.run_count or self.closures or self.broken_lifts)
        self._delays: dict[int, _Delays] = {}  # by run, on first use
        for array in (self.removed, self.added, *runs):
            array.flags.writeable = False

    def remove_causes(self, causes: Collection[str]) -> Snapshot:
        """Return a copy without the effects with `causes`. `ALTERED_RUNS` stands for all runs."""
        runs = select_runs(self.runs, np.full(self.runs.run_count, ALTERED_RUNS not in causes))
        effects = [effect for effect in self.effects if effect.cause not in causes]
        return Snapshot(self._planned_trips, runs, effects, self.notices, self.timestamp)

    def list_causes(self, start: int, end: int) -> list[str]:
        """Return what may block a journey between two Unix times."""
        causes = [each.cause for each in self.effects if each.cause and each.overlaps(start, end)]
        return causes + [ALTERED_RUNS] * bool(self.runs.run_count)

    @cached_property
    def _appended_runs(self) -> list[int]:
        return list(self.runs.is_running.nonzero()[0].tolist())

    def get_run(self, trip: int) -> int | None:
        """Return the index in `runs` of an appended `trip`, or None for a timetable's trip."""
        index = trip - len(self._planned_trips.trip_start)
        return self._appended_runs[index] if index >= 0 else None

    def get_source_trip(self, trip: int) -> int:
        """Return the timetable's trip that `trip` is, alters or copies, or else NO_TRIP."""
        run = self.get_run(trip)
        return trip if run is None else max(NO_TRIP, int(self.runs.source_trip[run]))

    def get_call_delays(self, trip: int) -> list[float] | None:
        """Return each departure's predicted delay in seconds, or None if `trip` has no prediction.

        The delay is NaN at a call with no prediction, and 0 where no planned time is known.
        """
        return None if (run := self.get_run(trip)) is None else self._get_delays(run)[0]

    def get_current_delay(self, trip: int) -> CurrentDelay | None:
        """Return the delay at the last predicted call before `timestamp`, else at the first."""
        return None if (run := self.get_run(trip)) is None else self._get_delays(run)[1]

    def _get_delays(self, run: int) -> _Delays:
        if run not in self._delays:
            self._delays[run] = self._measure_delays(run)
        return self._delays[run]

    def _measure_delays(self, run: int) -> _Delays:
        calls, delays, current = self.runs.get_calls(run), list[float](), None
        columns = self.runs.status[calls], self.runs.times[calls], self.runs.planned[calls]
        for status, times, planned in zip(*(each.tolist() for each in columns), strict=True):
            delay = 0 if status & UNPLANNED else times[DEPARTURE] - planned[DEPARTURE]
            if status & PREDICTED and (not current or times[ARRIVAL] <= (self.timestamp or 0)):
                current = CurrentDelay(len(delays), delay)
            delays.append(float(delay) if status & PREDICTED else np.nan)
        return (delays, current) if current else (None, None)
