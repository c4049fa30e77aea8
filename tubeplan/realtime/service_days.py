"""Which trips run on which service days. A day is a `date.toordinal` value."""

from datetime import date
from functools import cache

import numpy as np

from tubeplan.arrays import BoolArray, IntArray
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.timetable import Timetable

EPOCH_DAY = date(1970, 1, 1).toordinal()


def get_utc_day(unix_time: int) -> int:
    return EPOCH_DAY + unix_time // DAY_SECONDS


class ServiceDays:
    def __init__(self, timetable: Timetable) -> None:
        self._timetable, self._trips = timetable, timetable.trips
        self._service_feed = timetable.service_calendar
        self._mark_services = cache(self._compute_services)
        self.get_day_start = cache(self._compute_day_start)

    def get_feed(self, trip: int) -> int:
        return int(self._service_feed.item(self._trips.trip_service.item(trip)))

    def is_running(self, trip: int, day: int) -> bool:
        return bool(self._mark_services(day).item(self._trips.trip_service.item(trip)))

    def find_day(self, feed: int, unix_time: int) -> tuple[int, int]:
        """Return the last day of `feed` that starts by `unix_time`, and the time of its start."""
        day = get_utc_day(unix_time) + 1
        while self.get_day_start(feed, day) > unix_time:
            day -= 1
        return day, self.get_day_start(feed, day)

    def find_instances(self, trips: IntArray, start: int, end: int) -> tuple[IntArray, IntArray]:
        """Return the trip and the day of each run of `trips` between two Unix times."""
        services, departures = self._trips.trip_service[trips], self._trips.trip_start[trips]
        arrivals = departures + self._trips.timing_seconds[self._trips.trip_timing[trips]]
        first_day = get_utc_day(start - int(arrivals.max(initial=0))) - 1
        days = np.arange(first_day, get_utc_day(end) + 2)
        instances = []
        for day in days.tolist():
            day_start = self._list_day_starts(day)[services]
            overlaps = (day_start + arrivals >= start) & (day_start + departures <= end)
            instances.append(trips[overlaps & self._mark_services(day)[services]])
        return np.concatenate([trips[:0], *instances]), days.repeat(list(map(len, instances)))

    def get_day_starts(self, trips: IntArray, days: IntArray) -> IntArray:
        """Return the Unix time at which each of `days` starts, in its trip's time zone."""
        starts = np.zeros(len(trips), np.int64)
        for day in set(days.tolist()):
            chosen: BoolArray = days == day
            services = self._trips.trip_service[trips[chosen]]
            starts[chosen] = self._list_day_starts(day)[services]
        return starts

    def _list_day_starts(self, day: int) -> IntArray:
        """Return, by service, the Unix time at which `day` starts."""
        feeds = range(len(self._timetable.calendars))
        return np.array([self.get_day_start(feed, day) for feed in feeds])[self._service_feed]

    def _compute_day_start(self, feed: int, day: int) -> int:
        return self._timetable.calendars[feed].get_day_start(date.fromordinal(day))

    def _compute_services(self, day: int) -> BoolArray:
        return self._timetable.mark_running_services(date.fromordinal(day))
