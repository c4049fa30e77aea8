"""Network files of format 1, which held trains per hour in each period and no single trips."""

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from tubeplan.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    expand_csr_rows,
    factorize,
    mark_run_starts,
    rank_in_group,
    to_int_table,
)
from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS, Calendar, SpecialHours
from tubeplan.timetable.records import About, Boarding, Lift, Line, Sign, Station, Stop
from tubeplan.timetable.rules import ANY, FORBIDDEN, Rule, TripSelector, expand_rules
from tubeplan.timetable.timetable import GUESSED_WALK, Timetable
from tubeplan.timetable.trips import (
    INFERRED,
    NO_DROP_OFF,
    NO_PICKUP,
    NO_WHEELCHAIRS,
    Templates,
    pack_trips,
)

LIMIT = (
    "This network was stored without its single trains, so every time is an estimate. "
    "Import it again for real departures."
)
NO_TRAINS = 7  # the day type after the weekdays', which the file gives as -1
MIN_TRAINS = 0.45  # a smaller count is part of a train that belongs to another period
# The maximum factor by which the frequency rises for a line that runs for part of a period.
MAX_FREQUENCY_FACTOR = 3


class _Pattern(NamedTuple):
    line: int
    platforms: Sequence[int]
    towards: str
    route: int  # a line in one direction
    no_pickup: Sequence[int]
    no_drop_off: Sequence[int]
    takes_wheelchairs: bool


class _Period(NamedTuple):
    name: str
    days: Sequence[int]
    start_minute: int
    end_minute: int
    trains_per_hour: FloatArray  # by pattern
    run_seconds: IntArray  # by hop
    dwell_seconds: IntArray
    hours: IntArray  # line, platform, and the minutes of its first and last trains there
    connections: IntArray  # two platforms, two routes, and the wait in seconds


class _Calls(NamedTuple):
    """The calls of all patterns, concatenated."""

    indptr: IntArray
    platform: IntArray
    line: IntArray
    route: IntArray
    hop: IntArray  # that leaves it, or anything for a pattern's last call


def migrate_format1(archive: zipfile.ZipFile, document: dict[str, Any]) -> Timetable:
    """Return a timetable with a service per period, whose trips are evenly spaced."""
    lines = [Line(*row) for row in document["lines"]]
    stations = [Station(*row) for row in document["stations"]]
    patterns = list(map(_Pattern._make, document["patterns"]))
    periods = [_read_period(archive, *each) for each in enumerate(document["periods"])]
    # London's survey counted what it did not record as "no". Elsewhere that was not known.
    stops = [
        Stop(station, direction, areas, surveyed=bool(areas or document["lifts"]))
        for station, direction, areas in document["platforms"]
    ]
    calls = _build_calls(patterns, stops, to_int_table(document["hops"], 2))
    rules = [
        Rule(
            TripSelector(start, from_route),
            TripSelector(end, to_route),
            *[FORBIDDEN if time is None else time] * 2,
        )
        for start, end, from_route, to_route, time in document["route_changes"]
    ]
    changes = to_int_table(document["changes"], 4)
    any_trip = np.full(len(calls.line), ANY)
    expanded = expand_rules(stops, changes, rules, calls.platform, calls.route, any_trip)

    change_seconds = {(start, end): seconds for start, end, seconds, _ in document["changes"]}
    period_trips = [
        _generate_period_trips(period, periods, calls, change_seconds) for period in periods
    ]
    pattern, arrivals, departures, count, start = map(
        np.concatenate, zip(*period_trips, strict=True)
    )
    call = expand_csr_rows(calls.indptr, pattern)[1]
    signs, call_sign = _build_signs(patterns, stops, stations, document["signposts"])
    templates = Templates(
        np.append(0, np.diff(calls.indptr)[pattern].cumsum()),
        np.array([NO_WHEELCHAIRS * (not each.takes_wheelchairs) for each in patterns])[pattern],
        *(expanded.call_stop[call], calls.line[call], call_sign[call]),
        _build_call_flags(patterns, calls.indptr)[call],
        arrivals,
        departures,
    )
    template = np.arange(len(pattern)).repeat(count)
    service = np.arange(len(periods)).repeat([len(each.start) for each in period_trips])
    kind, name = np.full(len(start), INFERRED), np.full(len(start), -1)
    about = About(*document["about"])
    walks = to_int_table(document["walks"], 3)
    return Timetable(
        about._replace(limits=[*about.limits, LIMIT]),
        *(lines, stations, expanded.stops, signs),
        pack_trips(templates, template, start, service, kind, name),
        [_build_calendar(about, periods, document["special_days"])],
        expanded.transfers,
        np.column_stack([walks, np.full(len(walks), GUESSED_WALK)]),
        list(map(Boarding._make, document["boardings"])),
        list(map(Lift._make, document["lifts"])),
    )


def _read_period(archive: zipfile.ZipFile, index: int, row: Sequence[Any]) -> _Period:
    trains, run, dwell, hours, connections = json.loads(archive.read(f"periods/{index}.json"))
    return _Period._make(
        [
            *row,
            *map(np.array, (trains, run, dwell)),
            to_int_table(hours, 4),
            to_int_table(connections, 5),
        ]
    )


def _build_calls(patterns: Sequence[_Pattern], stops: Sequence[Stop], hops: IntArray) -> _Calls:
    lengths = np.array([len(pattern.platforms) for pattern in patterns])
    platform = np.array(
        [platform_index for pattern in patterns for platform_index in pattern.platforms]
    )
    next_station = np.roll(np.array([stop.station for stop in stops])[platform], -1)
    hop = (hops[:, 0] << 32 | hops[:, 1]).searchsorted(platform << 32 | next_station)
    line, route = np.array([(each.line, each.route) for each in patterns]).repeat(lengths, 0).T
    return _Calls(np.append(0, lengths.cumsum()), platform, line, route, hop % len(hops))


def _build_call_flags(patterns: Sequence[_Pattern], indptr: IntArray) -> IntArray:
    flags = np.zeros(indptr[-1], np.uint8)
    for first, pattern in zip(indptr.tolist(), patterns, strict=False):
        for flag, positions in ((NO_PICKUP, pattern.no_pickup), (NO_DROP_OFF, pattern.no_drop_off)):
            for position in positions:
                flags[first + position] |= flag
    return flags


class _PeriodTrips(NamedTuple):
    """The patterns that run in a period, their calls' times, and their trains."""

    pattern: IntArray
    arrivals: IntArray
    departures: IntArray
    train_count: IntArray
    start: IntArray


def _generate_period_trips(
    period: _Period,
    periods: Sequence[_Period],
    calls: _Calls,
    change_seconds: dict[tuple[int, int], int],
) -> _PeriodTrips:
    """Return the trips of `period`, with each route's evenly spaced at its busiest platform."""
    pattern: IntArray = np.flatnonzero(period.trains_per_hour)
    rate: FloatArray = period.trains_per_hour[pattern]
    owner, call = expand_csr_rows(calls.indptr, pattern)
    first = np.flatnonzero(mark_run_starts(owner))
    last = np.append(first[1:], len(call)) - 1
    run, dwell = period.run_seconds[calls.hop[call]], period.dwell_seconds[calls.hop[call]]
    dwell[first] = dwell[last] = 0
    arrivals = (run + dwell).cumsum() - run - dwell
    arrivals -= arrivals[first][owner]
    departures = arrivals + dwell

    route_platform = calls.route[call] << 32 | calls.platform[call]
    group_call, group = factorize(route_platform)
    total_rate = np.bincount(group, rate[owner]).round(2)
    off_centre = np.abs(2 * departures - arrivals[last][owner])[group_call]
    anchor = departures[np.lexsort((group, off_centre[group], -total_rate[group], owner))[first]]

    first_time, last_time = _find_service_hours(
        period, periods, calls.line[call] << 32 | calls.platform[call]
    )
    last_time[last] = 2 * DAY_SECONDS
    earliest = np.maximum.reduceat(first_time - departures, first)
    latest = np.minimum.reduceat(last_time - departures, first)
    edges = np.array([[period.start_minute * 60], [period.end_minute * 60]])
    low, high = np.maximum(earliest, np.minimum(latest, edges - anchor))
    span: IntArray = high - low
    length: IntArray = edges[1] - edges[0]
    expected: FloatArray = rate * np.minimum(length, MAX_FREQUENCY_FACTOR * span) / HOUR_SECONDS
    is_running: BoolArray = rate * length / HOUR_SECONDS >= MIN_TRAINS
    count: IntArray = np.maximum(expected.round().astype(int), is_running)

    train: IntArray = np.arange(len(pattern)).repeat(count)
    route: IntArray = calls.route[call[first]][train]
    order: IntArray = np.lexsort(((rank_in_group(train) + 0.5) / count[train], route))
    share: FloatArray = np.empty(len(train))
    share[order] = (rank_in_group(route[order]) + 0.5) / np.bincount(route)[route[order]]
    start: IntArray = low[train] + (share * span[train]).round().astype(int)

    if len(period.connections):
        # When one train of each route is at each of its platforms.
        first_start = np.full(len(pattern), 2 * DAY_SECONDS)
        np.minimum.at(first_start, train, start)
        times = (first_start[owner] + np.stack([arrivals, departures])).T[group_call].tolist()
        first_train_times = dict(zip(route_platform[group_call].tolist(), times, strict=True))
        start += _align_connections(period, np.bincount(route), first_train_times, change_seconds)[
            route
        ]
    return _PeriodTrips(pattern, arrivals, departures, count, start)


def _find_service_hours(
    period: _Period, periods: Sequence[_Period], keys: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the seconds of the first and last trains, for each line and platform in `keys`."""
    same_day = [other for other in periods if period.days[0] in other.days]
    first_time, last_time = period.start_minute, period.end_minute
    # Trains may run over into the next period, if there is one.
    first_time -= DAY_SECONDS // 60 * any(other.end_minute == first_time for other in same_day)
    last_time += DAY_SECONDS // 60 * any(other.start_minute == last_time for other in same_day)
    spans = np.concatenate([period.hours, *(other.hours for other in same_day)])
    overlap = spans[:, 3].clip(max=period.end_minute) - spans[:, 2].clip(min=period.start_minute)
    relevant = (overlap > 0) | (np.arange(len(spans)) < len(period.hours))
    spans, overlap = spans[relevant], overlap[relevant]
    spans = np.vstack([[-1, -1, 0, 0], spans[np.lexsort((overlap, spans[:, 1], spans[:, 0]))]])
    span_keys = spans[:, 0] << 32 | spans[:, 1]
    row = span_keys.searchsorted(keys, "right") - 1
    has_span = span_keys[row] == keys
    return np.where(has_span, spans[row, 2], first_time) * 60, np.where(
        has_span, spans[row, 3] + 1, last_time
    ) * 60


def _align_connections(
    period: _Period,
    train_count: IntArray,
    times: dict[int, list[int]],
    change_seconds: dict[tuple[int, int], int],
) -> IntArray:
    """Return the seconds to shift each route by, so that its shortest timed connection holds."""
    shift, fixed = np.zeros(len(train_count), int), set[int]()
    rows = period.connections[(period.connections[:, 2:4] < len(train_count)).all(axis=1)]
    rows = rows[
        (train_count[rows[:, 2]] == train_count[rows[:, 3]]) & (train_count[rows[:, 2]] > 0)
    ]
    for start, end, from_route, to_route, wait in rows[rows[:, 4].argsort(kind="stable")].tolist():
        arriving, leaving = times.get(from_route << 32 | start), times.get(to_route << 32 | end)
        if (
            from_route // 2 == to_route // 2
            or {from_route, to_route} <= fixed
            or not (arriving and leaving)
        ):
            continue
        headway = (period.end_minute - period.start_minute) * 60 // int(train_count[to_route]) or 1
        ready = arriving[0] + shift[from_route] + change_seconds.get((start, end), 0) + wait
        offset = (ready - leaving[1] - shift[to_route] + headway // 2) % headway - headway // 2
        if to_route in fixed:
            shift[from_route] -= offset
        else:
            shift[to_route] += offset
        fixed |= {from_route, to_route}
    return shift


def _build_signs(
    patterns: Sequence[_Pattern],
    stops: Sequence[Stop],
    stations: Sequence[Station],
    signposts: Sequence[int],
) -> tuple[list[Sign], IntArray]:
    """Return the signs, and each call's. `via` is a signpost that distinguishes equal signs."""
    signs = {Sign(): 0}
    numbers = [signs.setdefault(Sign(pattern.towards), len(signs)) for pattern in patterns]
    call_sign = np.repeat(numbers, [len(pattern.platforms) for pattern in patterns])
    same_sign, call = defaultdict(list), len(call_sign)
    for pattern in reversed(patterns if signposts else ()):
        next_signposts: frozenset[int] = frozenset()
        end, call = stops[pattern.platforms[-1]].station, call - 1
        for platform in reversed(pattern.platforms[:-1]):
            call -= 1
            same_sign[platform, pattern.line, pattern.towards, end].append((call, next_signposts))
            if stops[platform].station in signposts:
                next_signposts |= {stops[platform].station}
    for (_, _, towards, _), candidates in same_sign.items():
        shared = frozenset.intersection(*(next_signposts for _, next_signposts in candidates))
        for call, next_signposts in candidates:
            if next_signposts != shared:
                sign = Sign(towards, stations[min(next_signposts - shared)].name)
                call_sign[call] = signs.setdefault(sign, len(signs))
    return list(signs), call_sign


def _build_calendar(about: About, periods: Sequence[_Period], special: dict[str, int]) -> Calendar:
    """Return the calendar. Its range is parsed from `about.limits`, or is the holidays' years."""
    match = re.search(r"from ([\d-]{10}) to ([\d-]{10})", " ".join(about.limits))
    years = [day[:4] for day in (about.data_date, *special)]
    ends = match.groups() if match else (f"{min(years)}-01-01", f"{max(years)}-12-31")
    first, last = (date.fromisoformat(day).toordinal() for day in ends)
    day_types = (np.arange(first, last + 1) - 1) % 7
    for day, runs_as in special.items():
        day_types[date.fromisoformat(day).toordinal() - first] = runs_as % (NO_TRAINS + 1)
    runs = np.array([[day in period.days for period in periods] for day in range(NO_TRAINS + 1)])
    notice = SpecialHours(NO_TRAINS, "No trains run on this date.", 0, DAY_SECONDS)
    return Calendar(about.title, about.time_zone, first, day_types, runs, list(range(7)), [notice])
