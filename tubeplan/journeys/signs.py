"""The displayed attributes of a trip: its stations, line, headsign, platform and ids."""

from collections.abc import Callable, Collection, Iterator
from datetime import date
from functools import lru_cache
from itertools import pairwise
from math import isnan
from typing import NamedTuple

from tubeplan.journeys.wording import to_local_time, to_minutes
from tubeplan.network.raptor_timetable import TripSegment
from tubeplan.realtime.closure import Closure
from tubeplan.timetable import trips as flags
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.geography import get_heading
from tubeplan.timetable.records import Line, Sign, Station
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import Trips

MAX_CACHED_ITEMS = 2**14
_to_minutes = lru_cache(MAX_CACHED_ITEMS)(to_minutes)


class RideCalls(NamedTuple):
    """The attributes that all trips of a pattern share between two of its calls."""

    line: Line
    names: tuple[str, ...]
    station_ids: tuple[str, ...]
    time_zones: tuple[str, str]
    direction: str
    platform: str | None
    has_times: bool  # the timetable gives both ends an exact time
    notices: tuple[str, ...]


class Signs:
    """Calls and trips are indexes into `trips`, which may be a snapshot's."""

    def __init__(self, timetable: Timetable, trips: Trips, in_english: bool) -> None:
        self._timetable, self._trips, self._in_english = timetable, trips, in_english
        self._call_station = timetable.stop_station[trips.call_stop].data
        self._flags, self._call_line = trips.call_flags.data, trips.call_line.data
        cache = lru_cache(MAX_CACHED_ITEMS)
        self.describe_station = cache(self._describe_station)
        self.describe_calls = cache(self._describe_calls)
        self._get_sign, self._get_trip = cache(self._read_sign), cache(self._read_trip)
        self._get_stop, self._is_published = (
            cache(timetable.stops.__getitem__),
            cache(self._is_day_published),
        )
        self._get_line: Callable[[int], Line] = cache(timetable.lines.__getitem__)
        self._get_station: Callable[[int], Station] = cache(timetable.stations.__getitem__)

    def get_line(self, call: int) -> Line:
        return self._get_line(self._call_line[call])

    def get_headsign(self, segment: TripSegment, closures: Collection[Closure]) -> Sign:
        """Return the headsign, or the terminus if a closure other than of a zone ends the trip."""
        sign, end = self._get_sign(segment.first_call)
        if end != (last := segment.terminus_call) and not any(
            self._call_station[last + 1] in closure.area for closure in closures
        ):
            return Sign(self.describe_station(self._call_station[last])[0])
        return sign

    def describe_trip(self, segment: TripSegment) -> tuple[tuple[str, ...], bool]:
        """Return the trip's ids, and whether a current timetable publishes it on that date."""
        ids, calendar, start = self._get_trip(segment.trip)
        is_published = calendar >= 0 and self._is_published(calendar, segment.trip_start - start)
        return ids or (f"{self.get_line(segment.first_call).id}-{segment.trip}",), is_published

    def get_stop_minutes(self, segment: TripSegment) -> tuple[float, ...]:
        trips = self._trips
        timing = trips.trip_timing.item(segment.trip)
        first = trips.timing_bounds.item(timing) + segment.first_call + 1
        first -= trips.pattern_bounds.item(trips.timing_pattern.item(timing))
        arrivals = trips.arrivals[first : first + segment.last_call - segment.first_call].tolist()
        start = segment.departure - segment.trip_start
        return (0.0, *[_to_minutes(arrival - start) for arrival in arrivals])

    def list_headsign_changes(self, first_call: int, last_call: int) -> Iterator[str]:
        """Yield a notice where a vehicle continues as a trip with another line or headsign."""
        calls = range(first_call, last_call)
        shown = [(self.get_line(call).name, self._trips.call_sign.item(call)) for call in calls]
        for call, (before, (line, sign)) in enumerate(pairwise(shown), first_call + 1):
            if before != (line, sign):
                towards = self._translate(self._timetable.signs[sign].towards)
                name = self.describe_station(self._call_station[call])[0]
                suffix = f" towards {towards}" if towards else ""
                yield f"Stay on board at {name}, where it becomes {line}{suffix}."

    def list_booking_notices(self, call: int, *, is_boarding: bool) -> tuple[str, ...]:
        phone, ask = flags.PHONE_FOR_DROP_OFF, flags.ASK_FOR_DROP_OFF
        if is_boarding:
            phone, ask = flags.PHONE_FOR_PICKUP, flags.ASK_FOR_PICKUP
        if not self._flags[call] & (phone | ask):
            return ()
        instruction = (
            "Phone the operator ahead" if self._flags[call] & phone else "Arrange with the driver"
        )
        action = "be picked up" if is_boarding else "get off"
        return (
            f"{instruction} to {action} at {self.describe_station(self._call_station[call])[0]}.",
        )

    def has_time(self, call: int) -> bool:
        return not self._flags[call] & flags.UNTIMED

    def _describe_station(self, index: int) -> tuple[str, str, str]:
        """Return a station's name, id and time zone."""
        columns = self._timetable.station_columns
        name = (self._in_english and columns.english[index]) or columns.name[index]
        return name, columns.id[index], columns.time_zone[index] or self._timetable.about.time_zone

    def _describe_calls(self, first_call: int, last_call: int) -> RideCalls:
        timetable, stations = self._timetable, self._call_station[first_call : last_call + 1]
        names, ids, time_zones = zip(*map(self.describe_station, stations), strict=True)
        stop = self._get_stop(self._trips.call_stop.item(first_call))
        direction = stop.direction
        if not direction and Capability.COMPASS_DIRECTIONS not in timetable.capabilities:
            start, end = self._get_station(stations[0]), self._get_station(stations[-1])
            if stations[0] != stations[-1] and not isnan(start.lat + end.lat):
                direction = get_heading(start, end)
        return RideCalls(
            self.get_line(first_call),
            *(names, ids, (time_zones[0], time_zones[-1]), direction),
            stop.platform_code or None,
            self.has_time(first_call) and self.has_time(last_call),
            self.list_booking_notices(first_call, is_boarding=True)
            + self.list_booking_notices(last_call, is_boarding=False),
        )

    def _read_sign(self, call: int) -> tuple[Sign, int]:
        """Return the headsign at `call`, and its pattern's last call."""
        trips = self._trips
        end = trips.pattern_bounds.item(trips.pattern_bounds.searchsorted(call, "right")) - 1
        towards, via = self._timetable.signs[trips.call_sign.item(call)]
        towards = self._translate(towards) or self.describe_station(self._call_station[end])[0]
        return Sign(towards, via), end

    def _read_trip(self, trip: int) -> tuple[tuple[str, ...], int, int]:
        """Return a trip's ids, its calendar or -1 if it is an estimate, and its start."""
        trips, name = self._trips, self._trips.trip_name.item(trip)
        calendar = self._timetable.service_calendar.item(trips.trip_service.item(trip))
        return (
            tuple(self._timetable.trip_ids[name]) if name >= 0 else (),
            calendar if trips.trip_kind.item(trip) == flags.SCHEDULED else -1,
            trips.trip_start.item(trip),
        )

    def _is_day_published(self, calendar_index: int, day_start: int) -> bool:
        calendar = self._timetable.calendars[calendar_index]
        day: date = to_local_time(day_start + DAY_SECONDS // 2, calendar.time_zone).date()
        return calendar.is_published(day)

    def _translate(self, name: str) -> str:
        columns = self._timetable.station_columns
        stations = columns.name.find_all(name) if self._in_english and name else ()
        return next((columns.english[each] for each in stations if columns.english[each]), name)
