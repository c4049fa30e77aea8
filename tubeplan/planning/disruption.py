"""The annotation of a result from a snapshot: notices, and the realtime fields of each leg."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tubeplan.journeys.journey import Journey, Leg
from tubeplan.journeys.result import Departure
from tubeplan.journeys.wording import format_datetime, to_local_time
from tubeplan.network.raptor_timetable import TripSegment
from tubeplan.places.place import Place
from tubeplan.realtime.effects import Effect, Selector
from tubeplan.realtime.severe_delays import ESTIMATE_NOTICE
from tubeplan.realtime.snapshot import Snapshot
from tubeplan.realtime.trip_runs import (
    ARRIVAL,
    DEPARTURE,
    ESTIMATED,
    NO_TRIP,
    PREDICTED,
    UNPLANNED,
    CallDetails,
)
from tubeplan.timetable.calendar import HOUR_SECONDS
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import SCHEDULED

NOTICE_MARGIN_SECONDS = 2 * HOUR_SECONDS  # a closure this close to the requested time is mentioned


class _Usage(NamedTuple):
    """The lines, stops and trips of a leg or a departure, to compare with a `Selector`."""

    lines: Collection[int]
    stops: Collection[int]
    stations: Collection[int] = ()
    trips: Collection[int] = ()  # of the timetable
    day_start: int | None = None


class _Changes(NamedTuple):
    """The fields and notices that realtime data sets on a `Leg` or a `Departure`."""

    fields: dict[str, Any]
    notices: list[str]


def _apply_changes[Record: (Leg, Departure)](record: Record, changes: _Changes) -> Record:
    if changes.notices:
        record = record._replace(notices=tuple(dict.fromkeys([*record.notices, *changes.notices])))
    return record._replace(**changes.fields) if changes.fields else record


class Disruptions:
    def __init__(self, timetable: Timetable, snapshot: Snapshot) -> None:
        self._timetable, self.snapshot = timetable, snapshot
        self._notice_effects = [effect for effect in snapshot.effects if effect.notice]
        self._text_effects = [effect for effect in snapshot.effects if effect.text]
        self._get_ride_changes = lru_cache(4096)(self._find_ride_changes)

    def list_notices(self, time: int, *other_times: int) -> tuple[str, ...]:
        """Return the notices for an answer at `time`, or between it and `other_times`."""
        if not (effects := self._notice_effects):
            return self.snapshot.notices
        times = time, *other_times
        span = min(times) - NOTICE_MARGIN_SECONDS, max(times) + NOTICE_MARGIN_SECONDS
        applied = [effect for effect in effects if effect.overlaps(*span)]
        distinct = {  # TfL repeats a station's closure in other words
            effect.restrict_to(0, 0).closures or effect.notice: effect
            for effect in reversed(applied)
        }
        notices = [
            f"From {self._format_time(each.start)}: {each.notice}"
            if each.start > time
            else each.notice
            for each in reversed(distinct.values())
        ]
        notices += self.snapshot.notices
        inactive = {each.notice for each in effects if each.closures} - {e.notice for e in applied}
        if inactive:
            notices.append(
                f"Not in force at {self._format_time(time)}: {len(inactive)} of TfL's closures. "
                "Each applies only to the trains that run during it."
            )
        return tuple(dict.fromkeys(notices))

    def list_place_notices(self, time: int, *places: Place) -> list[str]:
        """Return the reasons why a stop of `places` is closed or not step-free at `time`."""
        if not self._text_effects:
            return []
        stops = self._list_stops(station for place in places for station in place.stations)
        return [
            *dict.fromkeys(
                f'{effect.author} says: "{effect.text}"'
                for effect in self._list_text_effects(time, time)
                if effect.cause
                and any(not each.stops.isdisjoint(stops) for each in effect.selectors)
            )
        ]

    def list_board_notices(
        self, start: int, end: int, place: Place, lines: Collection[int]
    ) -> list[str]:
        """Return the texts about `place`, and about `lines` on any section, between two times."""
        usage = _Usage(lines, self._list_stops(place.stations))
        return [
            effect.text
            for effect in self._list_text_effects(start, end)
            if any(
                self._matches(each._replace(section=frozenset()), usage)
                for each in effect.selectors
            )
        ]

    def annotate_journey(
        self, journey: Journey, time: int, segments: Sequence[TripSegment] = ()
    ) -> Journey:
        """Return `journey` with predictions and notices. It has one of `segments` for each ride."""
        legs, remaining = [], iter(segments)
        for leg in journey.legs:
            if segments and leg.lines:
                leg = _apply_changes(leg, self._get_ride_changes(next(remaining)))
            elif self._text_effects:
                leg = _apply_changes(leg, self._find_untimed_changes(leg, time))
            legs.append(leg)
        return journey._replace(legs=tuple(legs))

    def annotate_departure(self, departure: Departure, segment: TripSegment) -> Departure:
        """Return `departure`, at the start of `segment`, with its prediction and its own alerts."""
        changes = _Changes({}, [])
        if (run := self.snapshot.get_run(segment.trip)) is not None:
            call = self._get_run_call(run, segment.trip, segment.first_call)
            changes = self._find_call_changes(run, call)
        if self._text_effects:
            usage = self._get_ride_usage(segment)
            usage = usage._replace(stops=[self.snapshot.trips.call_stop.item(segment.first_call)])
            changes.notices.extend(self._list_trip_alerts(segment.departure, usage))
        return _apply_changes(departure, changes)

    def annotate_cancelled(self, departure: Departure, run: int, call: int) -> Departure:
        """Return `departure`, for a cancelled `call` of `Snapshot.runs`, with its cause."""
        runs, changes = self.snapshot.runs, self._find_call_changes(run, call)
        changes.fields.update(realtime=False, planned_depart=departure.depart)
        usage = _Usage(
            [runs.line.item(call)],
            [runs.stop.item(call)],
            trips=[runs.source_trip.item(run)],
            day_start=runs.day_start.item(run),
        )
        changes.notices.extend(self._list_trip_alerts(departure.depart.timestamp(), usage))
        return _apply_changes(departure, changes)

    def _list_trip_alerts(self, time: float, usage: _Usage) -> list[str]:
        """Return the texts that select `usage` by its trip or its direction."""
        return [
            effect.text
            for effect in self._list_text_effects(time, time)
            if any(
                (each.trips or each.direction_id is not None) and self._matches(each, usage)
                for each in effect.selectors
            )
        ]

    def _list_matching_effects(self, start: float, end: float, usage: _Usage) -> list[Effect]:
        effects = self._list_text_effects(start, end)
        return [e for e in effects if any(self._matches(each, usage) for each in e.selectors)]

    def _find_call_changes(self, run: int, call: int) -> _Changes:
        """Return what `Snapshot.runs` holds for the departure at `call` of `run`."""
        runs, timetable = self.snapshot.runs, self._timetable
        status, planned = runs.status.item(call), runs.planned.item(call, DEPARTURE)
        details = runs.details[call] or CallDetails()
        fields = {name: value for name, value in details._asdict().items() if value is not None}
        notices = [notice] if (notice := fields.pop("notice")) else []
        if status & PREDICTED:
            fields |= {"realtime": True, "scheduled": True}
        elif runs.is_explicit[call, DEPARTURE] and not status & UNPLANNED:
            fields["scheduled"] = True  # a rail board gives its own planned time
        elif status & ESTIMATED or timetable.trips.trip_kind[runs.source_trip[run]] != SCHEDULED:
            fields["scheduled"] = False
        if not status & UNPLANNED and (
            status & PREDICTED or planned != runs.times[call, DEPARTURE]
        ):
            zone = timetable.station_columns.time_zone[timetable.stop_station.item(runs.stop[call])]
            fields["planned_depart"] = to_local_time(planned, zone or timetable.about.time_zone)
        if trip_id := runs.trip_id[run]:
            fields["trip_ids"] = (trip_id,)
        return _Changes(fields, notices)

    def _find_ride_changes(self, segment: TripSegment) -> _Changes:
        changes, runs = _Changes({}, []), self.snapshot.runs
        if (run := self.snapshot.get_run(segment.trip)) is not None:
            first = self._get_run_call(run, segment.trip, segment.first_call)
            last = first + segment.last_call - segment.first_call
            changes, status = (
                self._find_call_changes(run, first),
                runs.status[first : last + 1].tolist(),
            )
            minutes = round((segment.arrival - runs.planned.item(last, ARRIVAL)) / 60)
            has_delay = minutes and status[-1] & (PREDICTED | UNPLANNED) == PREDICTED
            if has_delay and not status[0] & PREDICTED:
                side = "late" if minutes > 0 else "early"
                changes.notices.append(f"Predicted to arrive {abs(minutes)} min {side}.")
            if any(each & ESTIMATED for each in status):
                changes.notices.append(ESTIMATE_NOTICE)
        if self._text_effects:
            effects = self._list_matching_effects(*segment[:2], self._get_ride_usage(segment))
            changes.notices[:0] = [effect.text for effect in effects]
        return changes

    def _find_untimed_changes(self, leg: Leg, time: int) -> _Changes:
        """Return the notices of a leg with no trip: a walk, or a ride under typical waits."""
        timetable = self._timetable
        find_stations, find_lines = (
            timetable.station_columns.id.find_all,
            timetable.line_columns.name.find_all,
        )
        stations = [find_stations(station_id).tolist() for station_id in leg.station_ids]
        usage = _Usage(
            [line for name in leg.lines for line in find_lines(name).tolist()],
            self._list_stops(stations[0] + stations[-1]),
            [station for each in stations for station in each],
        )
        start, end = (each.timestamp() if each else time for each in (leg.depart, leg.arrive))
        effects = self._list_matching_effects(start, end, usage)
        is_estimate = any(effect.is_severe_delay for effect in effects)
        return _Changes({}, [effect.text for effect in effects] + [ESTIMATE_NOTICE] * is_estimate)

    def _get_run_call(self, run: int, trip: int, call: int) -> int:
        """Return the index in `Snapshot.runs` of `call`, which indexes the calls of `Trips`."""
        trips = self.snapshot.trips
        position = call - trips.pattern_bounds.item(trips.timing_pattern[trips.trip_timing[trip]])
        return int(self.snapshot.runs.indptr.item(run) + position)

    def _get_ride_usage(self, segment: TripSegment) -> _Usage:
        timetable, trips = self._timetable, self.snapshot.trips
        stops = trips.call_stop[segment.first_call : segment.last_call + 1]
        return _Usage(
            trips.call_line[segment.first_call : segment.last_call].tolist(),
            stops[[0, -1]].tolist(),
            timetable.stop_station[stops].tolist(),
            self._list_source_trips(segment.trip),
            segment.trip_start - trips.trip_start.item(segment.trip),
        )

    def _matches(self, selector: Selector, usage: _Usage) -> bool:
        timetable = self._timetable
        for selected, used in (
            (selector.lines, usage.lines),
            (selector.stops, usage.stops),
            (selector.trips, usage.trips),
        ):
            if selected and selected.isdisjoint(used):
                return False
        if selector.section and len(selector.section.intersection(usage.stations)) < 2:
            return False
        if selector.day_start is not None and selector.day_start != usage.day_start:
            return False
        return selector.direction_id in (None, *map(timetable.get_direction, usage.trips))

    def _list_source_trips(self, trip: int) -> list[int]:
        """Return the ordinary trips of the timetable that `trip` stands for."""
        if (source := self.snapshot.get_source_trip(trip)) == NO_TRIP:
            return []
        return [part.trip for part in self._timetable.feed_trips.list_parts(source)] or [source]

    def _list_stops(self, stations: Iterable[int]) -> set[int]:
        return {stop for station in stations for stop in self._timetable.stops_at[station]}

    def _list_text_effects(self, start: float, end: float) -> list[Effect]:
        return [effect for effect in self._text_effects if effect.overlaps(start, end)]

    def _format_time(self, time: int) -> str:
        return format_datetime(to_local_time(time, self._timetable.about.time_zone))
