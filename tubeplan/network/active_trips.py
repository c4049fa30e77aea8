"""The trips that run in a span of time."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.network.filters import NetworkFilter
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import NO_DROP_OFF, NO_PICKUP, NO_WHEELCHAIRS, Trips

if TYPE_CHECKING:
    from tubeplan.realtime.snapshot import Snapshot

MIN_TRIP_COUNT = 0.5  # in a span; a pattern with less has no service in it
_EPOCH = date(1970, 1, 1)
_PATTERN_FIELD_COUNT = 4


class ActiveTrips(NamedTuple):
    """Patterns as they run, which a closure may have split, and their trips.

    A trip reaches position i of its pattern at `trip_start + Trips.arrivals[trip_times + i]`.
    """

    pattern_indptr: IntArray
    call: IntArray  # an index into the calls of `Trips`
    stop: IntArray
    flags: IntArray
    trip: IntArray  # an index into the trips of `Trips`
    trip_pattern: IntArray
    trip_times: IntArray
    trip_start: IntArray  # seconds from the start of the span

    def select_trips(self, selection: IntArray | BoolArray) -> ActiveTrips:
        patterns, trips = self[:_PATTERN_FIELD_COUNT], self[_PATTERN_FIELD_COUNT:]
        return ActiveTrips._make([*patterns, *(column[selection] for column in trips)])

    def reassign_trips(
        self, patterns: Sequence[IntArray], trips: IntArray, pattern: IntArray, skipped: IntArray
    ) -> ActiveTrips:
        """Return only `trips`, each on its `pattern`, which starts `skipped` calls into its own.

        `patterns` replaces `pattern_indptr`, `call`, `stop` and `flags`.
        """
        moved = ActiveTrips._make([*patterns, *self.select_trips(trips)[_PATTERN_FIELD_COUNT:]])
        return moved._replace(trip_pattern=pattern, trip_times=moved.trip_times + skipped)

    def concatenate(self, other: ActiveTrips) -> ActiveTrips:
        other = other._replace(
            pattern_indptr=other.pattern_indptr[1:] + self.pattern_indptr[-1],
            trip_pattern=other.trip_pattern + len(self.pattern_indptr) - 1,
        )
        return ActiveTrips._make(map(np.concatenate, zip(self, other, strict=True)))


class ServiceDay(NamedTuple):
    """One calendar's trips on one date. Spans with equal service days have equal trips."""

    offset: int  # seconds from the start of the span to the start of the day
    running_services: bytes  # a boolean for each service of the timetable


class TripExtent(NamedTuple):
    """The extremes of a timetable's trips, in seconds. Times are from a service day's start."""

    earliest_start: int
    latest_end: int
    max_duration: int

    @property
    def nbytes(self) -> int:
        return 0


def measure_trip_extent(trips: Trips) -> TripExtent:
    ends = trips.trip_start + trips.timing_seconds.take(trips.trip_timing)
    return TripExtent(int(trips.trip_start.min()), int(ends.max()), int(trips.timing_seconds.max()))


def list_service_days(
    timetable: Timetable, extent: TripExtent, only_day: date | None, start: int, end: int
) -> Iterator[ServiceDay]:
    """Yield the service days that may have a trip under way between two Unix times."""
    earliest, latest = start - extent.latest_end, end - extent.earliest_start
    for number in range(earliest // DAY_SECONDS - 1, latest // DAY_SECONDS + 2):
        day = _EPOCH + timedelta(number)
        day_starts = [calendar.get_day_start(day) for calendar in timetable.calendars]
        for day_start in sorted(set(day_starts)) if only_day in (None, day) else ():
            if earliest <= day_start <= latest:
                is_own = (np.array(day_starts) == day_start)[timetable.service_calendar]
                running = timetable.mark_running_services(day) & is_own
                yield ServiceDay(day_start - start, running.tobytes())


def select_active_trips(
    timetable: Timetable,
    snapshot: Snapshot | None,
    network_filter: NetworkFilter,
    days: Sequence[ServiceDay],
    span: tuple[int, int],
) -> ActiveTrips:
    """Return the trips of `days` that are under way in `span`, before any closure is applied."""
    planned, duration = timetable.trips, span[1] - span[0]
    trips = snapshot.trips if snapshot else planned
    max_duration = int(planned.timing_seconds.max())
    selected, offsets = [np.empty(0, int)], [np.empty(0, int)]
    for offset, running_services in days:
        starts = planned.trip_start
        trip: IntArray = (
            (starts >= -offset - max_duration) & (starts <= duration - offset)
        ).nonzero()[0]
        trip = trip[np.frombuffer(running_services, bool).take(planned.trip_service.take(trip))]
        if snapshot:
            is_removed = np.zeros(len(trips.trip_start), bool)
            removed_trips = snapshot.removed[snapshot.removed[:, 1] == span[0] + offset, 0]
            is_removed[removed_trips] = True
            trip = trip[~is_removed[trip]]
        selected.append(trip)
        offsets.append(np.full(len(trip), offset))
    if snapshot:
        trip, offset_array = snapshot.added[:, 0], snapshot.added[:, 1] - span[0]
        is_kept = trips.trip_start[trip] + offset_array <= duration
        if network_filter.service_day:
            is_kept &= (offset_array[:, None] == [day.offset for day in days]).any(axis=1)
        selected.append(trip[is_kept])
        offsets.append(offset_array[is_kept])

    trip = np.concatenate(selected)
    trip_start = trips.trip_start.take(trip) + np.concatenate(offsets)
    timing = trips.trip_timing.take(trip)
    pattern = trips.timing_pattern.take(timing).astype(int)
    is_usable = _mark_usable_patterns(timetable, trips, network_filter)[pattern]
    is_usable &= trip_start + trips.timing_seconds.take(timing) >= 0
    calls = np.arange(len(trips.call_stop), dtype=np.int32)
    flags = _get_call_flags(timetable, trips, network_filter)
    return ActiveTrips(
        *(trips.pattern_bounds.astype(int), calls, trips.call_stop, flags),
        *(trip, pattern, trips.timing_bounds.take(timing), trip_start),
    ).select_trips(is_usable.nonzero()[0])


def compute_trip_shares(
    trips: Trips, active: ActiveTrips, duration: int
) -> tuple[ActiveTrips, FloatArray]:
    """Return the trips that count towards a span's frequencies, and the share of each inside it.

    A trip's whole run counts even if a closure cuts it short, so that no closure adds service.
    """
    start = active.trip_start
    run_seconds = trips.timing_seconds[trips.trip_timing[active.trip]].clip(min=1)
    overlap = (np.minimum(start + run_seconds, duration) - start.clip(min=0)).clip(min=0)
    trip_counts = np.bincount(active.trip_pattern, overlap / run_seconds.clip(max=duration))
    is_counted = (overlap > 0) & (trip_counts[active.trip_pattern] >= MIN_TRIP_COUNT)
    return active.select_trips(is_counted), (overlap / run_seconds)[is_counted]


def _mark_usable_patterns(
    timetable: Timetable, trips: Trips, network_filter: NetworkFilter
) -> BoolArray:
    is_usable = np.ones(len(trips.pattern_flags), bool)
    if network_filter.closed_modes or network_filter.closed_lines:
        is_closed = timetable.mark_lines(*network_filter.closed_modes)
        is_closed[list(network_filter.closed_lines)] = True
        closed_calls = is_closed.take(trips.call_line)
        is_usable &= ~np.logical_or.reduceat(closed_calls, trips.pattern_bounds[:-1])
    if network_filter.step_free:
        is_usable &= trips.pattern_flags & NO_WHEELCHAIRS == 0
    return is_usable


def _get_call_flags(timetable: Timetable, trips: Trips, network_filter: NetworkFilter) -> IntArray:
    if not network_filter.level_boarding:
        return trips.call_flags
    level = [each.stop << 32 | each.line for each in timetable.boardings if each.level]
    is_level = np.isin(trips.call_stop.astype(int) << 32 | trips.call_line, level)
    return np.where(is_level, trips.call_flags, NO_PICKUP | NO_DROP_OFF)
