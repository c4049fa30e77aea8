"""Altered runs, appended to a timetable's `Trips`."""

import numpy as np

from tubeplan.arrays import BoolArray, IntArray, expand_csr_rows, factorize, hash_rows
from tubeplan.realtime.trip_runs import (
    ARRIVAL,
    DEPARTURE,
    ESTIMATED,
    NO_TRIP,
    PREDICTED,
    TripRuns,
    select_runs,
)
from tubeplan.timetable.trips import INFERRED, SCHEDULED, Trips


def mark_altered_runs(trips: Trips, runs: TripRuns) -> BoolArray:
    """Return, by run, whether it differs from the timetable in any way."""
    has_status = np.bincount(runs.call_run, runs.status, runs.run_count) > 0
    is_explicit = np.bincount(runs.call_run, runs.is_explicit.any(axis=1), runs.run_count) > 0
    is_same = runs.replaces & runs.is_running & _mark_unchanged_patterns(trips, runs)
    altered: BoolArray = has_status | is_explicit | ~is_same
    return altered


def append_runs(trips: Trips, runs: TripRuns) -> tuple[Trips, IntArray, IntArray]:
    """Return `trips` with each running item of `runs` appended, and the removed and added rows."""
    removed = np.column_stack([runs.source_trip, runs.day_start])[runs.replaces]
    runs = select_runs(runs, runs.is_running)
    added = np.column_stack([len(trips.trip_start) + np.arange(runs.run_count), runs.day_start])
    if not runs.run_count:
        return trips, removed, added
    call_run, is_new = runs.call_run, runs.source_trip == NO_TRIP
    pattern = trips.timing_pattern[trips.trip_timing[runs.source_trip]].astype(np.int64)
    pattern_flags = np.where(is_new, 0, trips.pattern_flags[pattern])

    # A run keeps its pattern where it can, so that the router does not gain a route for each.
    changed = (~_mark_unchanged_patterns(trips, runs)).nonzero()[0]
    keys = hash_rows(runs.indptr, runs.stop, runs.line, runs.sign, runs.flags)
    first, new_pattern = factorize((keys + pattern_flags.astype(np.uint64))[changed])
    pattern[changed] = len(trips.pattern_flags) + new_pattern
    examples = changed[first]
    calls = expand_csr_rows(runs.indptr, examples)[1]

    start = runs.times[runs.indptr[:-1], DEPARTURE]
    status = np.bitwise_or.reduceat(runs.status, runs.indptr[:-1])
    is_predicted = status & PREDICTED > 0
    kind = np.where(status & ESTIMATED, INFERRED, trips.trip_kind[runs.source_trip])
    keeps_id = [trip_id is None for trip_id in runs.trip_id]
    appended = {
        "pattern_bounds": len(trips.call_stop) + np.diff(runs.indptr)[examples].cumsum(),
        "pattern_flags": pattern_flags[examples],
        "call_stop": runs.stop[calls],
        "call_line": runs.line[calls],
        "call_sign": runs.sign[calls],
        "call_flags": runs.flags[calls],
        "timing_pattern": pattern,
        "arrivals": (runs.times[:, ARRIVAL] - start[call_run]).clip(min=0),
        "departures": runs.times[:, DEPARTURE] - start[call_run],
        "trip_timing": len(trips.timing_pattern) + np.arange(runs.run_count),
        "trip_start": start - runs.day_start,
        "trip_service": trips.trip_service[runs.source_trip],
        "trip_kind": np.where(is_predicted, SCHEDULED, kind),
        "trip_name": np.where(keeps_id, trips.trip_name[runs.source_trip], -1),
        "trip_headway": np.where(is_predicted, 0, trips.trip_headway[runs.source_trip]),
    }
    columns = {
        name: np.concatenate([column, appended[name].astype(column.dtype)])
        for name, column in trips.get_arrays().items()
    }
    return Trips(**columns), removed, added


def _mark_unchanged_patterns(trips: Trips, runs: TripRuns) -> BoolArray:
    """Return, by run, whether its calls are those of the pattern of its source trip."""
    pattern, call = trips.timing_pattern[trips.trip_timing[runs.source_trip]], runs.source_call
    differs = (
        (call < 0) | (trips.call_stop[call] != runs.stop) | (trips.call_flags[call] != runs.flags)
    )
    is_whole = np.diff(trips.pattern_bounds)[pattern] == np.diff(runs.indptr)
    is_same: BoolArray = is_whole & (np.bincount(runs.call_run, differs, runs.run_count) == 0)
    return is_same
