"""Runs, each a trip on one service day, as flat arrays that realtime data alters in place."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tubeplan.arrays import BoolArray, FloatArray, IntArray, build_indptr, expand_csr_rows
from tubeplan.timetable.trips import NO_DROP_OFF, NO_PICKUP, Trips

ARRIVAL, DEPARTURE = 0, 1  # the columns of a call's two events
NO_TRIP = -1
NO_CALL = NO_PICKUP | NO_DROP_OFF

# The bits of `TripRuns.status`.
PREDICTED = 1  # the times are a prediction, explicit or propagated
NO_DATA = 2  # an earlier delay does not propagate to this call or past it
CANCELLED = 4  # a board lists the call as cancelled
ESTIMATED = 8  # the times are the estimate for severe delays
UNPLANNED = 16  # `planned` is only a baseline, and not a time that was published for this run

_RUN_OFFSET = 2**40  # exceeds any Unix time, so that one accumulation serves all runs


class CallDetails(NamedTuple):
    """Text that realtime data gives for one call. None keeps the timetable's."""

    platform: str | None = None
    towards: str | None = None
    via: str | None = None
    notice: str = ""


class TripRuns(NamedTuple):
    indptr: IntArray  # run r has the calls from indptr[r] to indptr[r + 1]
    # By run.
    source_trip: IntArray  # the timetable's trip that it alters or copies, or NO_TRIP
    day: IntArray  # the service day, as `date.toordinal` gives it
    day_start: IntArray  # Unix time
    replaces: BoolArray  # whether `source_trip` is removed on `day`
    is_running: BoolArray
    trip_id: NDArray[np.object_]  # None where it is that of `source_trip`
    # By call.
    source_call: IntArray  # in the pattern of `source_trip`, or -1 for a listed stop
    stop: IntArray
    line: IntArray
    sign: IntArray
    flags: NDArray[np.uint8]  # as `Trips.call_flags`
    status: NDArray[np.uint8]
    details: NDArray[np.object_]  # CallDetails or None
    # By call and event.
    planned: IntArray  # Unix time
    times: IntArray
    is_explicit: BoolArray  # whether the data gives this event's own time or delay

    @property
    def run_count(self) -> int:
        return len(self.source_trip)

    @property
    def call_run(self) -> IntArray:
        return np.arange(self.run_count).repeat(np.diff(self.indptr))

    def get_calls(self, run: int) -> slice:
        return slice(*self.indptr[run : run + 2].tolist())


_RUN_FIELD_COUNT = TripRuns._fields.index("source_call") - 1


def expand_runs(
    trips: Trips, source_trip: IntArray, day: IntArray, day_start: IntArray
) -> TripRuns:
    """Return runs that replace each of `source_trip` on its `day`, and are still unaltered."""
    timing = trips.trip_timing[source_trip]
    run, call = expand_csr_rows(trips.pattern_bounds, trips.timing_pattern[timing])
    event = expand_csr_rows(trips.timing_bounds, timing)[1]
    start = (day_start + trips.trip_start[source_trip])[run, None]
    planned = start + np.column_stack([trips.arrivals[event], trips.departures[event]])
    return TripRuns(
        build_indptr(run, len(source_trip)),
        source_trip.astype(np.int64),
        day.astype(np.int64),
        day_start.astype(np.int64),
        np.ones(len(source_trip), bool),
        np.ones(len(source_trip), bool),
        np.full(len(source_trip), None),
        call,
        trips.call_stop[call],
        trips.call_line[call],
        trips.call_sign[call],
        trips.call_flags[call].astype(np.uint8),
        np.zeros(len(call), np.uint8),
        np.full(len(call), None),
        planned,
        planned.copy(),
        np.zeros(planned.shape, bool),
    )


def create_run(
    trip_id: str, day: int, day_start: int, line: int, stops: Sequence[int], times: IntArray
) -> TripRuns:
    """Return one run that the timetable lacks, with the explicit `times` at `stops`."""
    return TripRuns(
        np.array([0, len(stops)]),
        np.array([NO_TRIP]),
        np.array([day]),
        np.array([day_start]),
        np.array([False]),
        np.array([True]),
        np.array([trip_id], object),
        np.full(len(stops), -1),
        np.array(stops, np.int32),
        np.full(len(stops), line, np.int32),
        np.zeros(len(stops), np.int32),
        np.zeros(len(stops), np.uint8),
        np.full(len(stops), PREDICTED | UNPLANNED, np.uint8),
        np.full(len(stops), None),
        times.copy(),
        times.copy(),
        np.ones(times.shape, bool),
    )


def concatenate_runs(tables: Sequence[TripRuns]) -> TripRuns:
    """Return the runs of all `tables`, of which there is at least one."""
    lengths = np.concatenate([np.diff(table.indptr) for table in tables])
    columns: list[Any] = [np.concatenate(each) for each in list(zip(*tables, strict=True))[1:]]
    return TripRuns(np.append(0, lengths.cumsum()), *columns)


def select_calls(runs: TripRuns, is_kept: BoolArray) -> TripRuns:
    """Return a copy of `runs` with the calls in `is_kept`, and without the runs that have none."""
    lengths = np.bincount(runs.call_run[is_kept], minlength=runs.run_count)
    kept_runs, kept_calls = lengths.nonzero()[0], is_kept.nonzero()[0]
    columns: list[Any] = [
        column.take(kept_runs if index < _RUN_FIELD_COUNT else kept_calls, axis=0)
        for index, column in enumerate(runs[1:])
    ]
    return TripRuns(np.append(0, lengths[kept_runs].cumsum()), *columns)


def select_runs(runs: TripRuns, is_kept: BoolArray) -> TripRuns:
    return select_calls(runs, is_kept.repeat(np.diff(runs.indptr)))


def skip_calls(runs: TripRuns, calls: IntArray | slice) -> None:
    """Forbid boarding and alighting at `calls`, and list them as cancelled."""
    runs.status[calls] |= (runs.flags[calls] & NO_PICKUP == 0) * np.uint8(CANCELLED)
    runs.flags[calls] |= NO_CALL


def set_explicit_times(runs: TripRuns, calls: IntArray, times: FloatArray) -> None:
    """Set the arrival and departure of `calls`, where `times` is not NaN. A later row wins.

    A call with one explicit event takes that event's delay for the other.
    """
    for event in (ARRIVAL, DEPARTURE):
        is_given = ~np.isnan(times[:, event])
        runs.times[calls[is_given], event] = times[is_given, event]
        runs.is_explicit[calls[is_given], event] = True
    calls = calls[runs.is_explicit[calls].any(axis=1)]
    other_delay = (runs.times[calls] - runs.planned[calls])[:, ::-1]
    runs.times[calls] = np.where(
        runs.is_explicit[calls], runs.times[calls], runs.planned[calls] + other_delay
    )
    runs.status[calls] |= PREDICTED


def propagate_delays(runs: TripRuns) -> None:
    """Carry each predicted departure's delay forward, up to the next prediction or NO_DATA."""
    is_predicted = runs.status & PREDICTED > 0
    is_anchor = runs.status & (PREDICTED | NO_DATA) > 0
    is_anchor[runs.indptr[:-1]] = True
    anchor = np.maximum.accumulate(np.arange(len(is_anchor)) * is_anchor)
    calls = (is_predicted[anchor] & ~is_predicted).nonzero()[0]
    delay = (runs.times - runs.planned)[anchor[calls], DEPARTURE]
    runs.times[calls] = runs.planned[calls] + delay[:, None]
    runs.status[calls] |= PREDICTED


def clamp_times(runs: TripRuns, is_fixed: BoolArray) -> BoolArray:
    """Make each run's times non-decreasing, and return which events in `is_fixed` were raised.

    Other events are first lowered to the next fixed time, so that they never displace it.
    """
    offset = runs.call_run.repeat(2) * _RUN_OFFSET
    times, is_fixed = runs.times.ravel() + offset, is_fixed.ravel()
    upper = np.where(is_fixed, times, np.iinfo(np.int64).max)
    upper = np.minimum.accumulate(upper[::-1])[::-1]
    clamped = np.maximum.accumulate(np.where(is_fixed, times, np.minimum(times, upper)))
    runs.times[:] = (clamped - offset).reshape(-1, 2)
    was_raised: BoolArray = is_fixed & (clamped != times)
    return was_raised.reshape(-1, 2)
