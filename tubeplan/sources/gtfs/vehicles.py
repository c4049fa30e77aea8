"""In-seat transfers, from block_id and from transfers of types 4 and 5."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tubeplan.sources.gtfs.calendar import pack_dates
from tubeplan.sources.gtfs.transfers import Link
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.geography import measure_distance
from tubeplan.timetable.timetable import Timetable

SAME_TERMINUS_METRES = 200  # a greater distance implies a deadhead between the trips


class Join(NamedTuple):
    """`first` and `second` are trip indexes, and the calls index `Trips.call_stop`."""

    first: int
    from_call: int
    second: int
    to_call: int
    days: int  # the set of the first trip's dates on which it holds
    next_day: bool = False  # the second trip belongs to the next service day
    is_listed: bool = False  # by transfers.txt


class Vehicles:
    def __init__(self, timetable: Timetable, services: Sequence[int]) -> None:
        self.timetable, trips = timetable, timetable.trips
        self.days = [services[service] for service in trips.trip_service.tolist()]
        self.start: list[int] = trips.trip_start.tolist()
        self.timing: list[int] = trips.trip_timing.tolist()
        self.pattern: list[int] = trips.trip_pattern.tolist()
        self.pattern_indptr: list[int] = trips.pattern_bounds.tolist()
        self.station: list[int] = timetable.stop_station[trips.call_stop].tolist()  # by call
        self._shift = (
            trips.timing_bounds[:-1] - trips.pattern_bounds[trips.timing_pattern]
        ).tolist()

    def get_first_call(self, trip: int) -> int:
        return self.pattern_indptr[self.pattern[trip]]

    def get_last_call(self, trip: int) -> int:
        return self.pattern_indptr[self.pattern[trip] + 1] - 1

    def get_layover_seconds(self, join: Join) -> int:
        arrival = self._get_time(join.first, join.from_call, is_departure=False)
        return self._get_time(join.second, join.to_call) + DAY_SECONDS * join.next_day - arrival

    def find_joins(self, block_ids: Sequence[str], links: Sequence[Link]) -> list[Join]:
        """Return joins. `block_ids` and `links` are by trip name; `links` take precedence."""
        names: list[int] = self.timetable.trips.trip_name.tolist()
        runs, blocks = defaultdict(list), defaultdict(list)
        for trip in self.timetable.trips.trip_start.argsort(kind="stable").tolist():
            runs[names[trip]].append(trip)
            blocks[block_ids[names[trip]]].append(trip)
        blocks.pop("", None)
        joins = [
            join
            for link in links
            if link.seated and runs[link.first] and runs[link.second]
            for join in self._find_linked_joins(link, runs[link.first], runs[link.second])
        ]
        joined_days: dict[int, int] = defaultdict(int)
        for join in joins:
            joined_days[join.first] |= join.days * (
                join.from_call == self.get_last_call(join.first)
            )
        forbidden = {(link.first, link.second) for link in links if not link.seated}
        for block in blocks.values():
            joins += [
                join._replace(days=join.days & ~joined_days[join.first])
                for join in self._find_block_joins(block)
                if (names[join.first], names[join.second]) not in forbidden
            ]
        return [join for join in joins if join.days]

    def _find_block_joins(self, block: Sequence[int]) -> Iterator[Join]:
        """Yield a join from each trip of `block` to the next that runs on the same date."""
        stations = self.timetable.stations
        waiting: list[tuple[int, int]] = []  # trips, with the dates on which they are the latest
        for second in block:
            days, to_call = self.days[second], self.get_first_call(second)
            for first, open_days in waiting:
                if not open_days & days:
                    continue
                join = Join(first, self.get_last_call(first), second, to_call, open_days & days)
                end, start = (stations[self.station[call]] for call in (join.from_call, to_call))
                if self.get_layover_seconds(join) >= 0 and (
                    end is start or measure_distance(end, start) <= SAME_TERMINUS_METRES
                ):
                    yield join
            waiting = [(trip, rest) for trip, trip_days in waiting if (rest := trip_days & ~days)]
            waiting.append((second, days))

    def _find_linked_joins(
        self, link: Link, first_trips: Sequence[int], second_trips: Sequence[int]
    ) -> Iterator[Join]:
        """Yield a join from each run in `first_trips` to the next run in `second_trips`."""
        first, second = first_trips[0], second_trips[0]
        from_call = self._find_call(
            link.first_platforms, range(self.get_last_call(first), self.get_first_call(first), -1)
        )
        to_call = self._find_call(
            link.second_platforms, range(self.get_first_call(second), self.get_last_call(second))
        )
        times = [self._get_time(trip, to_call) for trip in second_trips]
        for first in first_trips:
            index = bisect_left(times, self._get_time(first, from_call, is_departure=False))
            next_day = index == len(second_trips)
            second = second_trips[0 if next_day else index]
            days = (
                self.days[second] >> 1 & self._dates_of_24_hours if next_day else self.days[second]
            )
            days &= self.days[first]
            join = Join(first, from_call, second, to_call, days, next_day, is_listed=True)
            if 0 <= self.get_layover_seconds(join) < DAY_SECONDS // 2:
                yield join

    def _find_call(self, platforms: Sequence[int], calls: range) -> int:
        platform, stop = self.timetable.stop_platform, self.timetable.trips.call_stop
        return next((call for call in calls if platform[stop[call]] in platforms), calls[0])

    def _get_time(self, trip: int, call: int, *, is_departure: bool = True) -> int:
        times = self.timetable.trips.departures if is_departure else self.timetable.trips.arrivals
        return self.start[trip] + int(times[self._shift[self.timing[trip]] + call])

    @cached_property
    def _dates_of_24_hours(self) -> int:
        """The date set of the service days that last 24 hours, with no clock change."""
        calendar = self.timetable.calendars[0]
        days = range(calendar.first_day, calendar.first_day + len(calendar.day_types) + 1)
        starts = [calendar.get_day_start(date.fromordinal(day)) for day in days]
        return pack_dates(np.diff(starts) == DAY_SECONDS)
