"""The timetable's trips, days, stops and lines that the ids of one message refer to."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.realtime.gtfs_message import MAX_TIMESTAMP, Message, StopUpdate, TripDescriptor
from tubeplan.realtime.service_days import ServiceDays, get_utc_day
from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import THROUGH

MAX_DELAY_SECONDS = DAY_SECONDS
NEAREST_SECONDS = 11 * HOUR_SECONDS  # under half of a day on which the clocks go forward
MAX_RANKING_IDS = 200  # of each kind, to tell which feed of a merged network a message is for
# The reasons for a rejection, each worded to follow a count.
UNKNOWN_TRIP = "for unknown trips"
NOT_RUNNING = "for trips that do not run then"
AMBIGUOUS_TRIP = "that fit several trips"
NO_DATE = "with no date"
NO_KNOWN_STOP = "with no usable stop"
UNKNOWN_ROUTE = "for unknown routes"
MALFORMED = "malformed"


class RejectedUpdate(Exception):
    """Its argument is the reason."""


class TripInstance(NamedTuple):
    trip: int
    day: int  # the service day, as `date.toordinal` gives it


class TripMatcher:
    def __init__(self, timetable: Timetable, days: ServiceDays, message: Message) -> None:
        self.timetable, self.days, self._trips = timetable, days, timetable.trips
        self._message = message
        self._stop_ids = np.array(timetable.stop_columns.stop_id.tolist(), object)
        self._pattern_stop_ids: dict[int, list[str]] = {}

    @cached_property
    def feeds(self) -> list[int]:
        """The feeds of the network that know the most ids of the message."""
        timetable, message = self.timetable, self._message
        if len(timetable.calendars) == 1:
            return [0]
        updates = message.trip_updates[:MAX_RANKING_IDS]
        selectors = [each for alert in message.alerts for each in alert.selectors][:MAX_RANKING_IDS]
        trips = [*(each.trip for each in updates), *(each.trip for each in selectors if each.trip)]
        stop_ids = {each.stop_id for update in updates for each in update.stop_updates[:2]}
        feeds_by_id = [
            *({*map(self.days.get_feed, timetable.find_trips(each.trip_id))} for each in trips),
            *(
                {int(self._stop_feed[stop]) for stop in self._stops_by_id.get(stop_id, ())}
                for stop_id in stop_ids.union(each.stop_id for each in selectors)
            ),
            *(
                {line.feed for line in timetable.lines if getattr(line, name) == value}
                for name, values in (
                    (
                        "route_id",
                        {each.route_id for each in trips} | {s.route_id for s in selectors},
                    ),
                    ("agency_id", {each.agency_id for each in selectors}),
                )
                for value in values - {""}
            ),
        ]
        scores = [
            sum(feed in each for each in feeds_by_id) for feed in range(len(timetable.calendars))
        ]
        return [feed for feed, score in enumerate(scores) if score == max(scores)]

    def find_stops(self, stop_id: str) -> list[int]:
        """Return the stops with `stop_id`, or those of the station with that id."""
        stops = self._stops_by_id.get(stop_id, ())
        return [stop for stop in stops if self._stop_feed[stop] in self.feeds]

    def find_lines(self, route_id: str) -> list[int]:
        lines = self.timetable.line_columns
        matches = lines.route_id.find_all(route_id).tolist() if route_id else []
        return [line for line in matches if lines.feed[line] in self.feeds]

    def find_trips(self, descriptor: TripDescriptor, stop_id: str = "") -> list[int]:
        """Return the trips that `descriptor` may name, on any day. They call at `stop_id`."""
        if not descriptor.trip_id:
            return self._find_trips_by_route(descriptor)
        trips = self.timetable.find_trips(descriptor.trip_id)
        if len(self.timetable.calendars) == 1:
            return trips
        # Feeds can share ids, so a trip of a less likely feed needs a second id that agrees.
        return [trip for trip in trips if self.days.get_feed(trip) in self.feeds] or [
            trip
            for trip in trips
            if descriptor.route_id == self.timetable.get_line(trip).route_id != ""
            or (stop_id and stop_id in self._get_stop_ids(trip))
        ]

    def find_trips_at_start(self, descriptor: TripDescriptor, stop_id: str = "") -> list[int]:
        """Return `find_trips`, restricted to the run at `start_time` if exact_times=1."""
        trips, start = self.find_trips(descriptor, stop_id), descriptor.start_seconds
        if start is None or len(trips) < 2 or self._trips.trip_headway.item(trips[0]):
            return trips
        starts = dict(zip(trips, self._trips.trip_start[trips].tolist(), strict=True))
        exact = [trip for trip in trips if (starts[trip] - start) % DAY_SECONDS == 0]
        return exact if len({*starts.values()}) > 1 else trips

    def match_instance(
        self,
        descriptor: TripDescriptor,
        stop_updates: Sequence[StopUpdate],
        timestamp: int | None,
        claimed: Collection[TripInstance] = (),
    ) -> TripInstance:
        """Return the run that an update is for, or raise RejectedUpdate.

        A trip with exact_times=0 has no real start times, so it takes the nearest run that is not
        in `claimed`.
        """
        trips = self.find_trips_at_start(
            descriptor, stop_updates[0].stop_id if stop_updates else ""
        )
        if not trips:
            raise RejectedUpdate(UNKNOWN_TRIP)
        start = descriptor.start_seconds
        if start is not None and self._trips.trip_headway.item(trips[0]) and descriptor.trip_id:
            claimed_trips = {each.trip for each in claimed}
            trips = [trip for trip in trips if trip not in claimed_trips] or trips
            distances = abs(self._trips.trip_start[trips] - start)
            trips = np.array(trips)[distances == distances.min()].tolist()
        instances = self._rank_instances(descriptor, trips, stop_updates, timestamp)
        if not instances:
            raise RejectedUpdate(NOT_RUNNING)
        if not descriptor.trip_id and sum(i.day == instances[0].day for i in instances) > 1:
            raise RejectedUpdate(AMBIGUOUS_TRIP)
        return instances[0]

    def find_positions(self, trip: int, stop_updates: Sequence[StopUpdate]) -> list[int | None]:
        """Return the position in `trip` of each update's stop, or None where it has no such stop.

        `stop_id` wins over a `stop_sequence` that contradicts it.
        """
        stop_ids, sequences = self._get_stop_ids(trip), None
        positions: list[int | None] = []
        previous = -1
        for update in stop_updates:
            count, position = stop_ids.count(update.stop_id) if update.stop_id else 0, None
            if count == 1:
                position = stop_ids.index(update.stop_id)
            else:
                sequences = sequences or self.timetable.get_stop_sequences(trip)
                options = [i for i, each in enumerate(stop_ids) if count and each == update.stop_id]
                options = options or self._find_station_positions(trip, update.stop_id)
                if update.stop_sequence in sequences:
                    position = sequences.index(update.stop_sequence)
                if options and position not in options:
                    position = self._choose_visit(trip, options, previous, update)
                elif not options and update.stop_id in self._stops_by_id:
                    position = None  # a known stop that is not on this trip
            positions.append(position)
            previous = previous if position is None else position
        return positions

    def _choose_visit(
        self, trip: int, options: list[int], previous: int, update: StopUpdate
    ) -> int:
        """Return the next of several visits to a stop, or for a first update the nearest."""
        later = [position for position in options if position > previous] or options[-1:]
        time = update.arrival_time or update.departure_time or 0
        if previous >= 0 or not 0 < time <= MAX_TIMESTAMP:
            return later[0]
        day_seconds = time - self.days.get_day_start(self.days.get_feed(trip), get_utc_day(time))
        day_seconds -= self._trips.trip_start.item(trip) - DAY_SECONDS // 2
        return min(
            later,
            key=lambda position: abs(
                (day_seconds - self._get_offset(trip, position)) % DAY_SECONDS - DAY_SECONDS // 2
            ),
        )

    def _rank_instances(
        self,
        descriptor: TripDescriptor,
        trips: Sequence[int],
        stop_updates: Sequence[StopUpdate],
        timestamp: int | None,
    ) -> list[TripInstance]:
        """Return the plausible runs of `trips`, nearest first to the predicted times."""
        named_day = descriptor.start_date.toordinal() if descriptor.start_date else None
        timed = next(
            (each for each in stop_updates if each.arrival_time or each.departure_time), None
        )
        time = (timed and (timed.arrival_time or timed.departure_time)) or timestamp
        if timed is None and named_day is not None:
            return self._list_on_named_day(trips, named_day, stop_updates, timestamp)
        if time is None:
            raise RejectedUpdate(NO_DATE)
        if not 0 < time <= MAX_TIMESTAMP:
            raise RejectedUpdate(MALFORMED)
        if len(trips) == 1 and named_day is not None and self._is_near(trips[0], named_day, time):
            return [TripInstance(trips[0], named_day)]
        position = self.find_positions(trips[0], [timed])[0] if timed else None
        ranked = []
        for trip in trips:
            start, end = self._get_span(trip)
            if position is not None and self._get_stop_ids(trip) is self._get_stop_ids(trips[0]):
                start = end = start + self._get_offset(trip, position)
            feed = self.days.get_feed(trip)
            for day in range(get_utc_day(time - end) - 1, get_utc_day(time - start) + 3):
                day_seconds = time - self.days.get_day_start(feed, day)
                distance = max(0, start - day_seconds, day_seconds - end)
                limit = (
                    MAX_DELAY_SECONDS - 2 * HOUR_SECONDS if day == named_day else DAY_SECONDS // 2
                )
                if distance <= limit and self.days.is_running(trip, day):
                    ranked.append((distance, TripInstance(trip, day)))
        return [instance for _, instance in sorted(ranked)]

    def _is_near(self, trip: int, day: int, time: int) -> bool:
        """Return whether `trip` runs on `day`, and that run is certainly the nearest to `time`."""
        start, end = self._get_span(trip)
        day_seconds = time - self.days.get_day_start(self.days.get_feed(trip), day)
        return max(
            day_seconds - start, end - day_seconds
        ) < NEAREST_SECONDS and self.days.is_running(trip, day)

    def _list_on_named_day(
        self, trips: Sequence[int], day: int, stop_updates: Sequence[StopUpdate], now: int | None
    ) -> list[TripInstance]:
        """Return the runs on `day`, unless it is the calendar date of a run after midnight."""
        instances = []
        for trip in trips:
            start, end = self._get_span(trip)
            day_seconds = (now or 0) - self.days.get_day_start(self.days.get_feed(trip), day - 1)
            is_under_way = (
                max(start - HOUR_SECONDS, DAY_SECONDS) <= day_seconds <= end + HOUR_SECONDS
            )
            runs_on_day = self.days.is_running(trip, day)
            # A cancellation has no stop updates, and may well be sent a day ahead.
            prefers_previous = is_under_way and (stop_updates or not runs_on_day)
            if end >= DAY_SECONDS and prefers_previous and self.days.is_running(trip, day - 1):
                instances.append((False, 0, TripInstance(trip, day - 1)))
            elif runs_on_day:
                distance = max(
                    0, start + DAY_SECONDS - day_seconds, day_seconds - DAY_SECONDS - end
                )
                instances.append((True, distance, TripInstance(trip, day)))
        return [instance for *_, instance in sorted(instances)]

    def _find_trips_by_route(self, descriptor: TripDescriptor) -> list[int]:
        lines, start = self.find_lines(descriptor.route_id), descriptor.start_seconds
        if start is None:
            return []
        return [
            trip
            for line in lines
            for trip in self._trips_by_start.get(line * DAY_SECONDS + start % DAY_SECONDS, ())
            if descriptor.direction_id is None
            or self.timetable.get_direction(trip) in (descriptor.direction_id, -1)
        ]

    def _find_station_positions(self, trip: int, stop_id: str) -> list[int]:
        """Return the positions at which `trip` calls at the station of `stop_id`."""
        stop_station = self.timetable.stop_station
        stations = set(stop_station[self.find_stops(stop_id)].tolist()) if stop_id else ()
        calls = stop_station[self._get_stops(self._get_pattern(trip))].tolist() if stations else ()
        return [position for position, station in enumerate(calls) if station in stations]

    def _get_pattern(self, trip: int) -> int:
        return int(self._trips.timing_pattern.item(self._trips.trip_timing.item(trip)))

    def _get_stops(self, pattern: int) -> IntArray:
        indptr = self._trips.pattern_bounds
        return self._trips.call_stop[indptr.item(pattern) : indptr.item(pattern + 1)]

    def _get_stop_ids(self, trip: int) -> list[str]:
        pattern = self._get_pattern(trip)
        if pattern not in self._pattern_stop_ids:
            self._pattern_stop_ids[pattern] = self._stop_ids.take(self._get_stops(pattern)).tolist()
        return self._pattern_stop_ids[pattern]

    def _get_span(self, trip: int) -> tuple[int, int]:
        """Return the first departure and last arrival of `trip`, from the start of its day."""
        start = self._trips.trip_start.item(trip)
        return start, start + self._trips.timing_seconds.item(self._trips.trip_timing.item(trip))

    def _get_offset(self, trip: int, position: int) -> int:
        first_event = self._trips.timing_bounds.item(self._trips.trip_timing.item(trip))
        return int(self._trips.departures.item(first_event + position))

    @cached_property
    def _stop_feed(self) -> IntArray:
        feeds = np.zeros(len(self._stop_ids), int)
        feeds[self._trips.call_stop] = self.timetable.line_columns.feed[self._trips.call_line]
        return feeds

    @cached_property
    def _stops_by_id(self) -> dict[str, list[int]]:
        timetable, stops = self.timetable, defaultdict(list)
        for stop, stop_id in enumerate(self._stop_ids.tolist()):
            stops[stop_id].append(stop)
        by_station: dict[str, list[int]] = {}
        prefixes = [calendar.id_prefix for calendar in timetable.calendars]
        for station_id, station_stops in zip(
            timetable.station_columns.id, timetable.stops_at, strict=True
        ):
            prefix = prefixes[self._stop_feed[station_stops[0]]] if station_stops else ""
            by_station.setdefault(station_id.removeprefix(prefix), []).extend(station_stops)
        # A stop's own id wins: a station that merely groups stops borrows the id of one of them.
        return {key: indices for key, indices in (by_station | stops).items() if key}

    @cached_property
    def _trips_by_start(self) -> dict[int, list[int]]:
        """The ordinary trips of the message's routes, by line and time of day."""
        trips, trips_by_key = self._trips, defaultdict(list)
        descriptors = [each.trip for each in self._message.trip_updates]
        descriptors += [s.trip for alert in self._message.alerts for s in alert.selectors if s.trip]
        is_named = np.zeros(len(self.timetable.lines), bool)
        for route_id in {each.route_id for each in descriptors if not each.trip_id}:
            is_named[self.find_lines(route_id)] = True
        pattern, line = trips.trip_pattern, trips.trip_line.astype(np.int64)
        selected = (is_named[line] & (trips.pattern_flags[pattern] & THROUGH == 0)).nonzero()[0]
        keys = line[selected] * DAY_SECONDS + trips.trip_start[selected] % DAY_SECONDS
        for key, trip in zip(keys.tolist(), selected.tolist(), strict=True):
            trips_by_key[key].append(trip)
        return trips_by_key
