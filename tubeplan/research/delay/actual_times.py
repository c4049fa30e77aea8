"""One day of a history as a timetable: the network's trips at the times when they really ran."""

from dataclasses import replace
from datetime import date

import numpy as np

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.models.delay.features import list_trip_calls
from tubeplan.network.raptor_timetable import TripSegment
from tubeplan.research.delay.history import History
from tubeplan.timetable.feed_trips import ThroughPart
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import NO_DROP_OFF, NO_PICKUP, Templates, pack_trips


class ActualTimes:
    """A missing delay is 0 before the first observation of its trip, and interpolated after it."""

    def __init__(self, history: History, day: date) -> None:
        self._timetable = timetable = history.timetable
        trips, history = timetable.trips, history.select_days([day])
        self._day_starts = [calendar.get_day_start(day) for calendar in timetable.calendars]
        self._calls = calls = list_trip_calls(timetable, np.arange(len(trips.trip_start)))
        self._indptr = np.append((calls.position == 0).nonzero()[0], len(calls.trip))
        rows = self._indptr[history.calls.trip] + history.calls.position
        delays = np.full((len(calls.trip), 2), np.nan)
        self._is_cancelled = np.zeros(len(calls.trip), bool)
        delays[rows], self._is_cancelled[rows] = history.delays, history.is_cancelled
        for part in map(ThroughPart._make, timetable.feed_trips.through_parts.tolist()):
            if not part.days_later:
                source = self._indptr[part.trip] + part.position + np.arange(part.call_count)
                target = (
                    source - source[0] + self._indptr[part.through_trip] + part.through_position
                )
                delays[target] = np.where(np.isnan(delays[source]), delays[target], delays[source])
                self._is_cancelled[target] |= self._is_cancelled[source]
        planned = np.column_stack([trips.arrivals, trips.departures])[calls.time_index]
        # Seconds from each trip's planned start: (calls, 2), arrival and departure.
        self._times = _fill_times(planned, delays, self._indptr)

    def find_times(self, segment: TripSegment) -> tuple[int, int] | None:
        """Return the Unix departure and arrival of `segment`, or None if it was cancelled.

        A segment of another service day keeps its planned times.
        """
        timetable, trips, trip = self._timetable, self._timetable.trips, segment.trip
        day_start = self._day_starts[timetable.service_calendar[trips.trip_service[trip]]]
        if segment.trip_start - trips.trip_start.item(trip) != day_start:
            return segment.departure, segment.arrival
        offset = self._indptr[trip] - self._calls.call[self._indptr[trip]]
        first, last = segment.first_call + offset, segment.last_call + offset
        if self._is_cancelled[first] or self._is_cancelled[last]:
            return None
        start = segment.trip_start
        return start + self._times.item(first, 1), start + self._times.item(last, 0)

    def build_timetable(self) -> Timetable:
        """Return the network with these times, on which the optimum is the best in hindsight."""
        trips, call, times = self._timetable.trips, self._calls.call, self._times
        templates = Templates(
            self._indptr,
            trips.pattern_flags[trips.trip_pattern],
            trips.call_stop[call],
            trips.call_line[call],
            trips.call_sign[call],
            trips.call_flags[call] | self._is_cancelled * np.uint8(NO_PICKUP | NO_DROP_OFF),
            times[:, 0],
            times[:, 1],
        )
        start = trips.trip_start + times[self._indptr[:-1], 1]
        columns = trips.trip_service, trips.trip_kind, trips.trip_name, trips.trip_headway
        return replace(
            self._timetable, trips=pack_trips(templates, np.arange(len(start)), start, *columns)
        )


def _fill_times(planned: IntArray, delays: FloatArray, indptr: IntArray) -> IntArray:
    """Return `planned` plus `delays`, with gaps interpolated, never decreasing along a trip."""
    times = planned.copy()
    is_observed = ~np.isnan(delays)
    for trip in np.add.reduceat(is_observed.any(axis=1), indptr[:-1]).nonzero()[0].tolist():
        rows = slice(indptr[trip], indptr[trip + 1])
        planned_times, is_known = planned[rows].ravel(), is_observed[rows].ravel()
        position = (
            planned_times + np.arange(len(planned_times)) / 1000
        )  # distinct, where planned times are equal
        filled = np.interp(position, position[is_known], delays[rows].ravel()[is_known], left=0)
        times[rows] = np.maximum.accumulate((planned_times + filled).round()).reshape(-1, 2)
    return times
