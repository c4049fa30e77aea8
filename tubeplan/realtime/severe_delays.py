"""The estimate for a line that TfL reports as severely delayed. Its factors are assumptions."""

import numpy as np

from tubeplan.arrays import rank_in_group
from tubeplan.realtime.effects import Effect
from tubeplan.realtime.trip_runs import ARRIVAL, DEPARTURE, ESTIMATED, UNPLANNED, TripRuns
from tubeplan.timetable.timetable import Timetable

RIDE_FACTOR, WAIT_FACTOR = 1.5, 2
ESTIMATE_NOTICE = (
    f"These times are an estimate for severe delays: rides {RIDE_FACTOR:g} times "
    f"and waits {WAIT_FACTOR} times as long as usual."
)


def apply_severe_delay(timetable: Timetable, runs: TripRuns, effect: Effect) -> None:
    """Lengthen the hops of `runs` that `effect` covers, and keep one run in `WAIT_FACTOR`."""
    (selector,), call_run = effect.selectors, runs.call_run
    station, departs = timetable.stop_station[runs.stop], runs.times[:, DEPARTURE].copy()
    is_line = np.zeros(len(timetable.lines), bool)
    is_line[list(selector.lines)] = True
    is_inside = np.full(len(timetable.stations), not selector.section)
    is_inside[list(selector.section)] = True
    # By call: whether the hop that leaves it is slow. Two reports of one delay do not compound.
    is_slow = is_line[runs.line] & is_inside[station] & np.roll(is_inside[station], -1)
    is_slow &= (departs >= effect.start) & (departs < effect.end)
    is_slow[runs.indptr[1:] - 1] = False
    is_slow &= (np.bincount(call_run, runs.status & ESTIMATED, runs.run_count) == 0)[call_run]

    extra = (
        is_slow * (np.roll(runs.times[:, ARRIVAL], -1) - runs.times[:, ARRIVAL]) * (RIDE_FACTOR - 1)
    )
    total = np.append(0, extra.round().astype(np.int64).cumsum())[:-1]
    shift = total - total[runs.indptr[:-1]][call_run]
    runs.times[:] += shift[:, None]
    runs.planned[:] = runs.times  # so that a prediction's delay propagates over the slow hops
    runs.status[is_slow | (shift > 0)] |= ESTIMATED | UNPLANNED

    # Runs are thinned by pattern, so that every branch keeps a service.
    is_affected = np.bincount(call_run, is_slow, runs.run_count) > 0
    starts = departs[runs.indptr[:-1]]
    chosen = (is_affected & (starts >= effect.start)).nonzero()[0]
    pattern = timetable.trips.timing_pattern[timetable.trips.trip_timing[runs.source_trip[chosen]]]
    order = np.lexsort((starts[chosen], pattern))
    is_last = np.append(pattern[order][1:] != pattern[order][:-1], True)[: len(order)]
    is_dropped = (rank_in_group(pattern[order]) % WAIT_FACTOR > 0) & ~is_last
    runs.is_running[chosen[order][is_dropped]] = False
