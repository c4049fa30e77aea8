"""GTFS-Realtime trip updates, applied to the runs that they name."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.realtime import gtfs_message
from tubeplan.realtime.gtfs_message import Message, StopUpdate, TripRelationship, TripUpdate
from tubeplan.realtime.new_trips import build_new_run
from tubeplan.realtime.service_days import ServiceDays
from tubeplan.realtime.trip_matching import (
    MALFORMED,
    MAX_DELAY_SECONDS,
    NO_DATE,
    NO_KNOWN_STOP,
    UNKNOWN_TRIP,
    RejectedUpdate,
    TripInstance,
    TripMatcher,
)
from tubeplan.realtime.trip_runs import (
    ARRIVAL,
    DEPARTURE,
    NO_DATA,
    PREDICTED,
    UNPLANNED,
    CallDetails,
    TripRuns,
    clamp_times,
    concatenate_runs,
    expand_runs,
    propagate_delays,
    set_explicit_times,
    skip_calls,
)
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.timetable import Timetable

type _Claims = dict[TripInstance, int | None]
_NEW_RELATIONSHIPS = TripRelationship.NEW, TripRelationship.ADDED


class MatchReport(NamedTuple):
    """The outcomes of the trip updates of one message."""

    timestamp: int | None
    matched_count: int
    added_count: int
    rejections: Counter[str]  # by reason

    @property
    def update_count(self) -> int:
        return self.matched_count + self.added_count + self.rejections.total()


class AppliedUpdates(NamedTuple):
    runs: TripRuns
    reports: list[MatchReport]  # one for each message
    clamped_count: int  # explicit times that were raised, since they ran backwards


class TripClosure(NamedTuple):
    """A run that an alert cancels, or with `stops` the calls of it that the alert closes."""

    instance: TripInstance
    stops: frozenset[int] | None


class _RunEdit:
    """The updates of one message to a run that has a trip of the timetable as its template."""

    def __init__(self, instance: TripInstance, matcher: TripMatcher | None = None) -> None:
        self.instance, self.matcher = instance, matcher
        self.relationship: int = TripRelationship.SCHEDULED
        self.stop_updates: list[StopUpdate] = []
        self.positions: list[int] = []  # of each of `stop_updates`
        self.start_seconds: int | None = None  # where the run's start is not the trip's
        self.duplicate_id: str | None = None
        self.delay: int | None = None  # of the whole trip
        self.timestamp: int | None = None
        self.replacement: TripRuns | None = None


def apply_trip_updates(
    timetable: Timetable, messages: Sequence[Message], closures: Iterable[TripClosure] = ()
) -> AppliedUpdates:
    """Return the runs that `messages` and `closures` alter. A run takes its newest message."""
    collector = _EditCollector(timetable)
    order = sorted(range(len(messages)), key=lambda index: messages[index].timestamp or 0)
    reports = {index: collector.add_message(messages[index]) for index in order}
    edits, closures = collector.edits, list(closures)
    for closure in closures:
        edits.setdefault(closure.instance, _RunEdit(closure.instance))
    runs = _build_runs(timetable, collector.days, list(edits.values()))
    replacements = {
        key: edit.replacement for key, edit in edits.items() if edit.replacement is not None
    }
    run_indices = {key: run for run, key in enumerate(edits)}
    for instance, stops in closures:
        _close_run(runs, run_indices[instance], stops)
        if instance in replacements:
            _close_run(replacements[instance], 0, stops)
    runs = concatenate_runs([runs, *replacements.values(), *collector.new_runs.values()])
    clamped_count = int(clamp_times(runs, runs.is_explicit).sum())
    return AppliedUpdates(runs, [reports[index] for index in sorted(reports)], clamped_count)


class _EditCollector:
    def __init__(self, timetable: Timetable) -> None:
        self._timetable, self.days = timetable, ServiceDays(timetable)
        # By TripInstance, or for a duplicate by TripInstance and start.
        self.edits: dict[object, _RunEdit] = {}
        self.new_runs: dict[object, TripRuns] = {}

    def add_message(self, message: Message) -> MatchReport:
        matcher = TripMatcher(self._timetable, self.days, message)
        rejections = +Counter({MALFORMED: message.malformed_count})
        # A producer that is moving away from ADDED sends each such trip in both forms.
        superseding_ids = {
            each.duplicate.trip_id if each.duplicate else each.trip.trip_id
            for each in message.trip_updates
            if each.trip.relationship in (TripRelationship.NEW, TripRelationship.DUPLICATED)
        } - {""}
        claims = defaultdict[str, _Claims](dict)
        outcomes = Counter[bool]()
        for update in message.trip_updates:
            if (
                update.trip.relationship == TripRelationship.ADDED
                and update.trip.trip_id in superseding_ids
            ):
                continue
            try:
                timestamp = message.timestamp or update.timestamp
                trip_claims = claims[update.trip.trip_id]
                outcomes[self._add_update(matcher, update, timestamp, trip_claims)] += 1
            except RejectedUpdate as rejection:
                rejections[str(rejection)] += 1
        return MatchReport(message.timestamp, outcomes[True], outcomes[False], rejections)

    def _add_update(
        self,
        matcher: TripMatcher,
        update: TripUpdate,
        timestamp: int | None,
        claims: _Claims,
    ) -> bool:
        """Record `update`, and return whether it names a trip of the timetable.

        `claims` holds the start that this message gave to each run with the update's trip_id.
        """
        descriptor, relationship = update.trip, update.trip.relationship
        start = descriptor.start_seconds
        if relationship == TripRelationship.ADDED and (
            scheduled_trips := matcher.find_trips(descriptor)
        ):
            starts = self._timetable.trips.trip_start[scheduled_trips].tolist()
            if descriptor.trip_id and start is not None and start not in starts:
                relationship = TripRelationship.DUPLICATED
            elif self._is_scheduled(matcher, update, timestamp):
                relationship = TripRelationship.SCHEDULED
        if relationship in _NEW_RELATIONSHIPS:
            run = build_new_run(matcher, update)
            identity = descriptor.trip_id or int(run.times[0, 0]), int(run.line[0]), start
            self.new_runs[*identity, descriptor.start_date] = run
            return False
        if relationship == TripRelationship.DUPLICATED:
            self._add_duplicate(matcher, update, timestamp)
            return True
        claimed = [each for each, claimed_start in claims.items() if claimed_start != start]
        instance = matcher.match_instance(descriptor, update.stop_updates, timestamp, claimed)
        edit = self.edits.get(instance)
        if edit is None or edit.matcher is not matcher:
            edit = _RunEdit(instance, matcher)
        if self._timetable.trips.trip_headway.item(instance.trip):
            claims[instance] = edit.start_seconds = start
        if relationship in (TripRelationship.CANCELED, TripRelationship.DELETED):
            edit.relationship = relationship
        elif relationship == TripRelationship.REPLACEMENT:
            edit.replacement = build_new_run(matcher, update, instance)
            edit.relationship = relationship
        else:
            _add_stop_updates(matcher, edit, update, timestamp)
        self.edits[instance] = edit
        return True

    @staticmethod
    def _is_scheduled(matcher: TripMatcher, update: TripUpdate, timestamp: int | None) -> bool:
        try:
            return bool(matcher.match_instance(update.trip, update.stop_updates, timestamp))
        except RejectedUpdate:
            return False

    def _add_duplicate(
        self, matcher: TripMatcher, update: TripUpdate, timestamp: int | None
    ) -> None:
        """Copy a trip to the start in `trip_properties`, or else in the descriptor."""
        if not (trips := matcher.find_trips(update.trip)):
            raise RejectedUpdate(UNKNOWN_TRIP)
        copy = update.duplicate or update.trip
        start = update.trip.start_seconds if copy.start_seconds is None else copy.start_seconds
        if start is None:
            raise RejectedUpdate(MALFORMED)
        if start_date := copy.start_date or update.trip.start_date:
            day = start_date.toordinal()
        elif timestamp and timestamp <= gtfs_message.MAX_TIMESTAMP:
            nearest_midday = timestamp - start + DAY_SECONDS // 2
            day = self.days.find_day(self.days.get_feed(trips[0]), nearest_midday)[0]
        else:
            raise RejectedUpdate(NO_DATE)
        edit = _RunEdit(TripInstance(trips[0], day), matcher)
        edit.start_seconds, edit.duplicate_id = start, copy.trip_id or update.trip.trip_id
        _add_stop_updates(matcher, edit, update, timestamp)
        self.edits[edit.instance, start] = edit


def _add_stop_updates(
    matcher: TripMatcher, edit: _RunEdit, update: TripUpdate, timestamp: int | None
) -> None:
    positions = matcher.find_positions(edit.instance.trip, update.stop_updates)
    if update.delay is not None and abs(update.delay) > MAX_DELAY_SECONDS:
        raise RejectedUpdate(MALFORMED)
    if positions and positions.count(None) == len(positions):
        raise RejectedUpdate(NO_KNOWN_STOP)
    previous = None
    for position, stop_update in zip(positions, update.stop_updates, strict=True):
        if position is None:
            continue
        if position == previous:  # a stop that the feed lists twice in a row is one call
            stop_update = stop_update._replace(arrival_time=None, arrival_delay=None)
        edit.positions.append(previous := position)
        edit.stop_updates.append(stop_update)
    edit.delay, edit.timestamp = update.delay, timestamp


def _build_runs(timetable: Timetable, days: ServiceDays, edits: Sequence[_RunEdit]) -> TripRuns:
    trip, day = np.array([edit.instance for edit in edits], np.int64).reshape(-1, 2).T
    runs = expand_runs(timetable.trips, trip, day, days.get_day_starts(trip, day))
    first_calls, calls, stop_updates = runs.indptr.tolist(), list[int](), list[StopUpdate]()
    for run, edit in enumerate(edits):
        run_calls = slice(first_calls[run], first_calls[run + 1])
        if edit.start_seconds is not None:
            shift = edit.start_seconds - timetable.trips.trip_start.item(edit.instance.trip)
            runs.times[run_calls] = runs.planned[run_calls] = runs.planned[run_calls] + shift
        if edit.duplicate_id is not None:
            runs.replaces[run], runs.trip_id[run] = False, edit.duplicate_id
        if edit.relationship != TripRelationship.SCHEDULED:
            _withdraw_run(timetable, runs, run, edit)
            continue
        if edit.delay is not None:
            _apply_trip_delay(runs, run_calls, edit)
        calls += map(run_calls.start.__add__, edit.positions)
        stop_updates += edit.stop_updates
    _apply_stop_updates(runs, np.array(calls, np.int64), stop_updates)
    for call, update in zip(calls, stop_updates, strict=True):
        if update.assigned_stop_id and (matcher := edits[bisect(first_calls, call) - 1].matcher):
            _assign_platform(matcher, runs, call, update.assigned_stop_id)
    propagate_delays(runs)
    return runs


def _apply_stop_updates(runs: TripRuns, calls: IntArray, updates: Sequence[StopUpdate]) -> None:
    # Columns: relationship, then the time and the delay of each event. None becomes NaN.
    values = np.array(list(zip(*updates, strict=True))[2:7], float).reshape(5, -1).T
    is_skipped = values[:, 0] == gtfs_message.SKIPPED
    has_no_data = values[:, 0] == gtfs_message.NO_DATA
    planned = runs.planned[calls]
    times = np.where(np.isnan(values[:, 1::2]), planned + values[:, 2::2], values[:, 1::2])
    times[(is_skipped | has_no_data)[:, None] | (abs(times - planned) > MAX_DELAY_SECONDS)] = np.nan
    set_explicit_times(runs, calls, times)
    skip_calls(runs, calls[is_skipped])
    runs.status[calls[has_no_data]] |= NO_DATA


def _apply_trip_delay(runs: TripRuns, calls: slice, edit: _RunEdit) -> None:
    """Apply the delay of a whole trip to the calls that are still ahead, up to the first update."""
    updated = [
        position
        for position, update in zip(edit.positions, edit.stop_updates, strict=True)
        if update.relationship != gtfs_message.SKIPPED
    ]
    times = runs.planned[calls] + (edit.delay or 0)
    remaining = np.arange(min(updated, default=len(times)))
    if updated:
        remaining = remaining[times[remaining, DEPARTURE] >= (edit.timestamp or times[-1, ARRIVAL])]
    runs.times[calls.start + remaining] = times[remaining]
    runs.status[calls.start + remaining] |= PREDICTED


def _assign_platform(matcher: TripMatcher, runs: TripRuns, call: int, stop_id: str) -> None:
    """Move `call` to `stop_id`, if that is another platform of the same station."""
    timetable, stop = matcher.timetable, runs.stop[call]
    others = [
        other
        for other in matcher.find_stops(stop_id)
        if timetable.stop_station[other] == timetable.stop_station[stop]
    ]
    if others and stop not in others:
        runs.stop[call] = others[0]
        runs.details[call] = CallDetails(notice="The platform has changed.")


def _withdraw_run(timetable: Timetable, runs: TripRuns, run: int, edit: _RunEdit) -> None:
    """Stop `run`. Boards list its calls, unless it is deleted or its replacement makes them."""
    runs.is_running[run], calls = False, runs.get_calls(run)
    if edit.relationship == TripRelationship.CANCELED:
        edit.replacement = None
        skip_calls(runs, calls)
    elif edit.relationship == TripRelationship.REPLACEMENT and (replacement := edit.replacement):
        stations = timetable.stop_station[runs.stop[calls]].tolist()
        new_stations = timetable.stop_station[replacement.stop].tolist()
        dropped = [index for index, each in enumerate(stations) if each not in new_stations]
        skip_calls(runs, calls.start + np.array(dropped, np.int64))
        for call, station in enumerate(new_stations):
            if stations.count(station) == 1:
                replacement.planned[call] = runs.planned[calls.start + stations.index(station)]
                replacement.status[call] &= ~np.uint8(UNPLANNED)
    else:
        edit.replacement = None


def _close_run(runs: TripRuns, run: int, stops: frozenset[int] | None) -> None:
    calls = runs.get_calls(run)
    if not runs.is_running[run]:
        return
    closed = [stops is None or stop in stops for stop in runs.stop[calls].tolist()]
    skip_calls(runs, calls.start + np.flatnonzero(closed))
    runs.is_running[run] = stops is not None
