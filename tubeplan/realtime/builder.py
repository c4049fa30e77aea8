"""One `Snapshot` from all kinds of realtime data."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from tubeplan.realtime.alerts import resolve_alerts
from tubeplan.realtime.effects import Effect
from tubeplan.realtime.gtfs_message import Message
from tubeplan.realtime.overlay import mark_altered_runs
from tubeplan.realtime.service_days import ServiceDays
from tubeplan.realtime.severe_delays import apply_severe_delay
from tubeplan.realtime.snapshot import Snapshot
from tubeplan.realtime.tfl_arrivals import ArrivalsReply
from tubeplan.realtime.tfl_effects import resolve_status
from tubeplan.realtime.tfl_status import StatusReply
from tubeplan.realtime.tfl_vehicles import MAX_MATCH_SECONDS, VehicleGrouper, apply_vehicles
from tubeplan.realtime.through_runs import build_through_runs
from tubeplan.realtime.trip_matching import NOT_RUNNING, UNKNOWN_TRIP
from tubeplan.realtime.trip_runs import TripRuns, concatenate_runs, expand_runs, select_runs
from tubeplan.realtime.trip_updates import MatchReport, apply_trip_updates
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import THROUGH

MAX_UNMATCHED_SHARE = 1 / 3  # of updates unmatched, above which the static feed is suspect
MAX_REPLY_SPAN_SECONDS = DAY_SECONDS // 2


class RealtimeData(NamedTuple):
    messages: Sequence[Message] = ()
    arrivals: Sequence[ArrivalsReply] = ()
    statuses: Sequence[StatusReply] = ()
    notices: Sequence[str] = ()  # of what could not be fetched


class _Window(NamedTuple):
    """The runs of `lines` between two Unix times."""

    lines: Collection[int]
    start: int
    end: int


def build_snapshot(
    timetable: Timetable,
    data: RealtimeData,
    step_free: bool = False,
    estimate_span: tuple[int, int] = (0, 0),
) -> Snapshot:
    """Return the snapshot of `data`. Severe delays are estimated within `estimate_span` only."""
    days = ServiceDays(timetable)
    effects, notices = resolve_status(timetable, data.statuses, step_free)
    trip_closures = []
    for message in (each for each in data.messages if each.alerts):
        alert_effects, closures = resolve_alerts(timetable, message)
        effects += alert_effects
        trip_closures += closures
    runs, reports, clamped_count = apply_trip_updates(timetable, data.messages, trip_closures)
    notices += [
        _describe_message(timetable, message, report)
        for message, report in zip(data.messages, reports, strict=True)
    ]
    if clamped_count:
        notices.append(f"Predicted times that ran backwards were raised: {clamped_count}.")
    severe_delays = [
        each.restrict_to(max(each.start, estimate_span[0]), min(each.end, estimate_span[1]))
        for each in effects
        if each.is_severe_delay and each.overlaps(*estimate_span)
    ]
    if severe_delays or data.arrivals:
        tfl_runs, tfl_notices = _apply_tfl_data(timetable, days, runs, severe_delays, data.arrivals)
        runs, notices = concatenate_runs([runs, tfl_runs]), notices + tfl_notices
    if runs.run_count and len(timetable.feed_trips.through_parts):
        runs = concatenate_runs([runs, build_through_runs(timetable, days, runs)])
    timestamps = [each.timestamp for each in data.messages] + [a.timestamp for a in data.arrivals]
    notices = list(dict.fromkeys([*data.notices, *notices]))
    return Snapshot(
        timetable.trips, runs, effects, notices, max(filter(None, timestamps), default=None)
    )


def _apply_tfl_data(
    timetable: Timetable,
    days: ServiceDays,
    updated: TripRuns,
    severe_delays: Sequence[Effect],
    replies: Sequence[ArrivalsReply],
) -> tuple[TripRuns, list[str]]:
    """Return the runs that TfL's data alters, other than those in `updated`, and notices."""
    trips, rows = timetable.trips, [row for reply in replies for row in reply.arrivals]
    vehicles, unmatched_count = VehicleGrouper(timetable).group_rows(rows) if rows else ([], 0)
    windows = [_Window(each.selectors[0].lines, each.start, each.end) for each in severe_delays]
    by_reply: dict[int, _Window] = {}  # replies from different days must not span the days between
    for vehicle in vehicles:
        first, patterns = vehicle.rows[0], [each.pattern for each in vehicle.matches]
        key = first.timestamp // MAX_REPLY_SPAN_SECONDS
        lines, start, end = by_reply.get(key, _Window((), first.time, first.time))
        by_reply[key] = _Window(
            {*lines, *trips.call_line[trips.pattern_bounds[patterns]].tolist()},
            min(start, min(first.timestamp, first.planned_time or first.time) - MAX_MATCH_SECONDS),
            max(end, vehicle.rows[-1].time + MAX_MATCH_SECONDS),
        )
    runs = _expand_windows(timetable, days, [*windows, *by_reply.values()], updated)
    for effect in severe_delays:
        apply_severe_delay(timetable, runs, effect)
    if vehicles:
        runs = apply_vehicles(timetable, runs, vehicles)
    notices = []
    if rows:
        time_text = _format_timestamp(timetable, min(row.timestamp for row in rows))
        unused_count = unmatched_count + sum(reply.malformed_count for reply in replies)
        unused = f", and {unused_count} row(s) that could not be used" * bool(unused_count)
        notices.append(
            f"TfL's arrivals of {time_text}: {len(vehicles)} departing vehicle(s){unused}."
        )
    return select_runs(runs, mark_altered_runs(trips, runs)), notices


def _expand_windows(
    timetable: Timetable, days: ServiceDays, windows: Sequence[_Window], excluded: TripRuns
) -> TripRuns:
    """Return the unaltered runs of ordinary trips in `windows` that `excluded` does not replace."""
    trips, instances = timetable.trips, set[tuple[int, int]]()
    for lines, start, end in windows:
        is_line = np.zeros(len(timetable.lines), bool)
        is_line[list(lines)] = True
        is_pattern = is_line[trips.call_line[trips.pattern_bounds[:-1]]]
        is_pattern &= trips.pattern_flags & THROUGH == 0
        selected = is_pattern[trips.timing_pattern][trips.trip_timing].nonzero()[0]
        instances.update(
            zip(*(each.tolist() for each in days.find_instances(selected, start, end)), strict=True)
        )
    replaced = np.column_stack([excluded.source_trip, excluded.day])[excluded.replaces]
    instances.difference_update(map(tuple, replaced.tolist()))
    trip, day = np.array(sorted(instances), np.int64).reshape(-1, 2).T
    return expand_runs(trips, trip, day, days.get_day_starts(trip, day))


def _format_timestamp(timetable: Timetable, timestamp: int) -> str:
    local_time = datetime.fromtimestamp(timestamp, ZoneInfo(timetable.about.time_zone))
    return f"{local_time:%H:%M:%S on %a} {local_time.day} {local_time:%b %Y}"


def _describe_message(timetable: Timetable, message: Message, report: MatchReport) -> str:
    """Return the notice of a message's time and match rate."""
    time_text = (
        f"of {_format_timestamp(timetable, report.timestamp)}"
        if report.timestamp
        else "with no time"
    )
    parts = []
    if report.update_count:
        others = [f"{report.added_count} added"] * bool(report.added_count)
        others += [f"{count} {reason}" for reason, count in report.rejections.most_common()]
        matched = f"{report.matched_count} of {report.update_count} trip updates matched"
        parts.append(matched + f" ({', '.join(others)})" * bool(others))
    if message.alerts:
        parts.append(f"{len(message.alerts)} alert{'s' * (len(message.alerts) > 1)}")
    notice = f"Realtime message {time_text}: {'; '.join(parts) or 'no trip updates or alerts'}."
    unmatched_count = report.rejections[UNKNOWN_TRIP] + report.rejections[NOT_RUNNING]
    if unmatched_count > MAX_UNMATCHED_SHARE * report.update_count:
        notice += " The static feed looks like another version: import the agency's current one."
    return notice
