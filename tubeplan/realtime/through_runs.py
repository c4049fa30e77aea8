"""Through trips, rebuilt from the altered runs of their parts."""

import numpy as np

from tubeplan.arrays import IntArray, expand_csr_rows, factorize, rank_in_group
from tubeplan.realtime.service_days import ServiceDays
from tubeplan.realtime.trip_runs import (
    ARRIVAL,
    DEPARTURE,
    ESTIMATED,
    NO_CALL,
    PREDICTED,
    TripRuns,
    clamp_times,
    expand_runs,
)
from tubeplan.timetable.columns import group_indexes
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import NO_DROP_OFF, NO_PICKUP


def build_through_runs(timetable: Timetable, days: ServiceDays, runs: TripRuns) -> TripRuns:
    """Return a run for each through trip that has a part among `runs`.

    It does not run if a part is cancelled, or is predicted to leave before the previous part
    arrives. A part with no prediction leaves when the vehicle has arrived.
    """
    replacing, is_altered = (
        runs.replaces.nonzero()[0],
        np.zeros(len(timetable.trips.trip_start), bool),
    )
    is_altered[runs.source_trip[replacing]] = True
    all_parts = timetable.feed_trips.through_parts
    all_parts = all_parts[is_altered[all_parts[:, 1]]].astype(np.int64)
    by_trip = group_indexes(all_parts[:, 1], len(is_altered))
    owner, index = expand_csr_rows(by_trip.indptr, runs.source_trip[replacing])
    part_run, parts = replacing[owner], all_parts[by_trip.values[index]]
    day = runs.day[part_run] - parts[:, -1]
    is_active = np.array(
        [days.is_running(*each) for each in np.c_[parts[:, 0], day].tolist()], bool
    )
    part_run, parts, day = part_run[is_active], parts[is_active], day[is_active]
    through_trip, _, through_position, position, call_count, _ = parts.T

    first, through_run = factorize(through_trip << 32 | day)
    trips, day = through_trip[first], day[first]
    through = expand_runs(timetable.trips, trips, day, days.get_day_starts(trips, day))
    through.is_running[through_run[~runs.is_running[part_run]]] = False

    part = np.arange(len(parts)).repeat(call_count)
    rank = rank_in_group(part)
    source = (runs.indptr[part_run] + position)[part] + rank
    target = (through.indptr[through_run] + through_position)[part] + rank
    is_fixed = np.zeros(through.times.shape, bool)
    # A call that two parts share has the arrival of the earlier and the departure of the later.
    for event, is_used, ban in (
        (ARRIVAL, rank > 0, NO_DROP_OFF),
        (DEPARTURE, rank < call_count[part] - 1, NO_PICKUP),
    ):
        sources, targets = source[is_used], target[is_used]
        through.times[targets, event] = runs.times[sources, event]
        is_fixed[targets, event] = runs.status[sources] & (PREDICTED | ESTIMATED) > 0
        through.flags[targets] |= runs.flags[sources] & NO_CALL & ban
    for name in ("stop", "status", "details"):  # as of the departure, which is the last `event`
        getattr(through, name)[targets] = getattr(runs, name)[sources]
    _delay_unpredicted_events(through, is_fixed.ravel().nonzero()[0])
    through.is_running[through.call_run[clamp_times(through, is_fixed).any(axis=1)]] = False
    return through


def _delay_unpredicted_events(runs: TripRuns, fixed_events: IntArray) -> None:
    """Shift the events that follow one of `fixed_events` by its overrun into the next event."""
    times, event_run = runs.times.reshape(-1), runs.call_run.repeat(2)
    previous = np.full(len(times), -1)
    previous[fixed_events] = fixed_events
    previous = np.maximum.accumulate(previous)
    follows = (previous >= 0) & (previous < np.arange(len(times)))
    events = (follows & (event_run[previous] == event_run)).nonzero()[0]
    times[events] += (times[previous[events]] - times[previous[events] + 1]).clip(min=0)
