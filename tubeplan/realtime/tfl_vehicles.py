"""TfL's arrivals, applied to the runs of a timetable.

TfL names no trips. So the rows are grouped into vehicles, and each vehicle delays the nearest run
on a matching pattern, or else becomes a new run. At a stop, the vehicles replace the timetable's
runs up to the reply's last prediction.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.realtime.service_days import ServiceDays
from tubeplan.realtime.tfl_arrivals import Arrival
from tubeplan.realtime.tfl_ids import BOARD_MODES, find_line, find_stations
from tubeplan.realtime.trip_runs import (
    DEPARTURE,
    ESTIMATED,
    NO_CALL,
    PREDICTED,
    UNPLANNED,
    CallDetails,
    TripRuns,
    clamp_times,
    concatenate_runs,
    expand_runs,
    propagate_delays,
    select_calls,
    set_explicit_times,
    skip_calls,
)
from tubeplan.timetable.records import BUS
from tubeplan.timetable.text import normalize_name, normalize_phrases
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import INBOUND, NO_PICKUP, OUTBOUND, THROUGH

MAX_MATCH_SECONDS = 15 * 60  # between a vehicle and the run that it delays
SAME_VISIT_SECONDS = 5 * 60  # between one vehicle's rows for the possible platforms of a station
REPLY_AGE_SECONDS = 120  # a run that left this shortly before a reply is replaced too
MIN_OMITTED_STOPS = 5  # a destination that is nearer to a bus route's end is a name for that end
OPPOSITE_DIRECTION = {"inbound": OUTBOUND, "outbound": INBOUND}


class _PatternMatch(NamedTuple):
    """A pattern, and the position at which a vehicle is first predicted on it."""

    pattern: int
    position: int
    stations: list[int]  # of the whole pattern


class Vehicle(NamedTuple):
    rows: list[Arrival]  # one for each station, earliest first
    matches: list[_PatternMatch]  # those that fit equally well
    length: int | None  # calls that it is known to make from its first; None for the whole pattern
    towards: str | None


class VehicleGrouper:
    def __init__(self, timetable: Timetable) -> None:
        self._timetable, trips = timetable, timetable.trips
        self._call_station = timetable.stop_station[trips.call_stop]
        self._can_depart = trips.pattern_flags[trips.call_pattern] & THROUGH == 0
        self._can_depart[trips.pattern_bounds[1:] - 1] = False
        self._matches: dict[tuple[str, str], list[_PatternMatch]] = {}

    def group_rows(self, rows: Sequence[Arrival]) -> tuple[list[Vehicle], int]:
        """Return the vehicles that depart in `rows`, and how many rows fit no pattern."""
        vehicles, unmatched_count, pending = [], 0, list(self._split_by_vehicle(rows))
        while pending:
            first, *later = pending.pop()
            if self._is_terminating(first):
                pending += [later] * bool(later)
                continue
            if vehicle := self._fit_vehicle(first, later):
                vehicles.append(vehicle)
                later = [row for row in later if row not in vehicle.rows]
            else:
                unmatched_count += 1
            pending += [later] * bool(later)
        return sorted(vehicles, key=lambda each: each.rows[0].time), unmatched_count

    def _get_stations(self, code: str) -> frozenset[int]:
        return find_stations(self._timetable, [code])

    def _is_terminating(self, row: Arrival) -> bool:
        return not self._get_stations(row.naptan_id).isdisjoint(
            self._get_stations(row.destination_id)
        )

    def _split_by_vehicle(self, rows: Sequence[Arrival]) -> Iterator[list[Arrival]]:
        """Yield each vehicle's rows in time order, with its repeated rows merged."""
        groups = defaultdict[object, list[Arrival]](list)
        for row in sorted(rows, key=lambda row: (row.time, -row.timestamp)):
            identity = row.vehicle_id or (
                self._get_stations(row.naptan_id),
                row.planned_time or row.time,
            )
            group = groups[row.line_id, row.destination_id or row.destination_name, identity]
            for index, other in enumerate(group):
                if self._get_stations(other.naptan_id) == self._get_stations(row.naptan_id) and (
                    row.time - other.time <= SAME_VISIT_SECONDS and row.compass == other.compass
                ):
                    if row.timestamp > other.timestamp:
                        group[index] = row
                    elif row.timestamp == other.timestamp and row.platform != other.platform:
                        group[index] = other._replace(platform=None)
                    break
            else:
                group.append(row)
        yield from groups.values()

    def _list_matches(self, row: Arrival) -> list[_PatternMatch]:
        """Return the patterns of the row's line that leave its station."""
        key, timetable, trips = (row.line_id, row.naptan_id), self._timetable, self._timetable.trips
        if key not in self._matches:
            is_station = np.zeros(len(timetable.stations), bool)
            is_station[list(self._get_stations(row.naptan_id))] = True
            calls = (is_station[self._call_station] & self._can_depart).nonzero()[0]
            if row.line_id:
                calls = calls[trips.call_line[calls] == find_line(timetable, row.line_id)]
            else:
                calls = calls[timetable.mark_lines(*BOARD_MODES)[trips.call_line[calls]]]
            self._matches[key] = []
            for call, pattern in zip(
                calls.tolist(), trips.call_pattern[calls].tolist(), strict=True
            ):
                start, end = trips.pattern_bounds[pattern : pattern + 2].tolist()
                stations = self._call_station[start:end].tolist()
                self._matches[key].append(_PatternMatch(pattern, call - start, stations))
        return self._matches[key]

    def _fit_vehicle(self, first: Arrival, later: Sequence[Arrival]) -> Vehicle | None:
        destination = self._get_stations(first.destination_id)
        matches = self._list_matches(first)
        costs = [self._compute_match_cost(each, first, later, destination) for each in matches]
        if not matches:
            return None
        matches = [each for each, cost in zip(matches, costs, strict=True) if cost == min(costs)]
        next_stations = matches[0].stations[matches[0].position :]
        line = self._timetable.lines[
            self._timetable.trips.call_line.item(self._get_call(matches[0]))
        ]
        towards: str | None = first.destination_name or first.towards or None
        length = None
        if destination and not destination.isdisjoint(next_stations[1:]):
            towards = self._timetable.stations[min(destination)].name
            if next_stations[-1] not in destination:
                length = 2 + next(
                    i for i, each in enumerate(next_stations[1:]) if each in destination
                )
        elif line.mode == BUS:
            length = self._count_short_working_calls(first.destination_name, next_stations)
        else:
            if destination:
                towards = self._timetable.stations[min(destination)].name
            # It is known to run only as far as the matching patterns agree.
            columns = zip_longest(*(each.stations[each.position :] for each in matches))
            length = next((i for i, each in enumerate(columns) if len({*each} - {None}) > 1), None)
            matches = [max(matches, key=lambda each: len(each.stations) - each.position)]
            length = length or len(matches[0].stations) - matches[0].position
            if length < 2:
                return None
        rows, remaining = [first], set(matches[0].stations[matches[0].position :][1:length])
        for row in later:
            if stations := self._get_stations(row.naptan_id) & remaining:
                rows.append(row)
                remaining -= stations
        return Vehicle(rows, matches, length, towards)

    def _count_short_working_calls(self, destination: str, stations: Sequence[int]) -> int | None:
        """Return how many of `stations` a bus calls at if `destination` is well before their end.

        TfL names a bus's destination by area, so this finds the last stop named after that area.
        """
        areas = [f" {area} " for area in normalize_phrases(destination.split(",")) if area]
        names = normalize_phrases([self._timetable.station_columns.name[each] for each in stations])
        for count in range(len(stations), 1, -1):
            if any(area in f" {names[count - 1]} " for area in areas):
                return count if len(stations) - count >= MIN_OMITTED_STOPS else None
        return None

    def _compute_match_cost(
        self,
        pattern_match: _PatternMatch,
        first: Arrival,
        later: Sequence[Arrival],
        destination: frozenset[int],
    ) -> tuple[int, ...]:
        """Return the mismatches between `pattern_match` and a vehicle, most important first."""
        timetable, trips = self._timetable, self._timetable.trips
        call, next_stations = (
            self._get_call(pattern_match),
            pattern_match.stations[pattern_match.position + 1 :],
        )
        compass = timetable.stops[trips.call_stop.item(call)].direction
        sign = timetable.signs[trips.call_sign.item(call)]
        via = first.towards.partition(" via ")[2].replace("CX", "Charing Cross")
        headsign = sign.towards or timetable.stations[next_stations[-1]].name
        return (
            bool(destination) and destination.isdisjoint(next_stations),
            bool(first.compass and compass) and first.compass != compass,
            sum(self._get_stations(row.naptan_id).isdisjoint(next_stations) for row in later),
            bool(via and sign.via) and normalize_name(via) != normalize_name(sign.via),
            next_stations[-1] not in destination
            if destination
            else normalize_name(headsign) != normalize_name(first.destination_name),
            trips.pattern_flags.item(pattern_match.pattern)
            & OPPOSITE_DIRECTION.get(first.direction, 0),
            trips.call_flags.item(call) & NO_PICKUP,
        )

    def _get_call(self, pattern_match: _PatternMatch) -> int:
        return (
            int(self._timetable.trips.pattern_bounds.item(pattern_match.pattern))
            + pattern_match.position
        )


def apply_vehicles(timetable: Timetable, runs: TripRuns, vehicles: Sequence[Vehicle]) -> TripRuns:
    """Return `runs` with `vehicles` applied. `runs` has their lines' runs, and is modified."""
    trips = timetable.trips
    runs_by_pattern = defaultdict(list)
    for run, pattern in enumerate(
        trips.timing_pattern[trips.trip_timing[runs.source_trip]].tolist()
    ):
        runs_by_pattern[pattern].append(run)
    tables, assigned = (
        [runs],
        list[tuple[int, int, Vehicle]](),
    )  # a run and its first call's position
    for vehicle in vehicles:
        time = vehicle.rows[0].planned_time or vehicle.rows[0].time
        options = [
            (abs(runs.times.item(runs.indptr[run] + each.position, DEPARTURE) - time), run, each)
            for each in vehicle.matches
            for run in runs_by_pattern[each.pattern]
        ]
        distance, run, pattern_match = min(options, default=(np.inf, -1, vehicle.matches[0]))
        if vehicle.length is None and distance <= MAX_MATCH_SECONDS:
            runs_by_pattern[pattern_match.pattern].remove(run)
            assigned.append((run, pattern_match.position, vehicle))
        else:
            pattern_match = pattern_match if vehicle.length is None else vehicle.matches[0]
            assigned.append((runs.run_count + len(tables) - 1, 0, vehicle))
            tables.append(_copy_pattern(timetable, pattern_match, vehicle))
    runs = concatenate_runs(tables)

    rows_by_call: dict[int, Arrival] = {}
    for run, position, vehicle in assigned:
        run_calls = runs.get_calls(run)
        runs.is_running[run] = True
        runs.status[run_calls] = runs.status[run_calls] & ~np.uint8(ESTIMATED) | UNPLANNED
        stations = timetable.stop_station[runs.stop[run_calls]].tolist()
        for row in vehicle.rows:
            row_stations = find_stations(timetable, [row.naptan_id])
            positions = [i for i in range(position, len(stations)) if stations[i] in row_stations]
            if positions:
                rows_by_call[run_calls.start + positions[0]] = row
                via = row.towards.partition(" via ")[2] if vehicle.length else None
                runs.details[run_calls.start + positions[0]] = CallDetails(
                    row.platform, vehicle.towards, via, _describe_state(row)
                )
    calls = np.array(list(rows_by_call), np.int64)
    times = np.array([[row.time] * 2 for row in rows_by_call.values()], float).reshape(-1, 2)
    set_explicit_times(runs, calls, times)
    propagate_delays(runs)
    clamp_times(runs, runs.is_explicit)
    for run, call, row in zip(
        runs.call_run[calls].tolist(), rows_by_call, rows_by_call.values(), strict=True
    ):
        _apply_state(runs, run, call, row)
    _withdraw_unlisted_calls(timetable, runs, calls, list(rows_by_call.values()))
    return runs


def _copy_pattern(timetable: Timetable, pattern_match: _PatternMatch, vehicle: Vehicle) -> TripRuns:
    """Return a new run over `pattern_match`, timed as the trip nearest in time of day."""
    trips, time = timetable.trips, vehicle.rows[0].time
    pattern_trips = (trips.timing_pattern == pattern_match.pattern)[trips.trip_timing].nonzero()[0]
    day, day_start = ServiceDays(timetable).find_day(0, time)
    trip = pattern_trips[[abs(trips.trip_start[pattern_trips] - (time - day_start)).argmin()]]
    run = expand_runs(trips, trip, np.array([day]), np.array([day_start]))
    run.replaces[0], run.trip_id[0] = False, ""
    position = np.arange(len(run.stop)) - pattern_match.position
    run.flags[pattern_match.position] &= ~np.uint8(NO_PICKUP)
    return select_calls(run, (position >= 0) & (position < (vehicle.length or len(position))))


def _describe_state(row: Arrival) -> str:
    states = {"unknown": "Delayed, with no estimate.", "not stopping": "It will not stop here."}
    return " ".join(filter(None, (states.get(row.state), row.cause)))


def _apply_state(runs: TripRuns, run: int, call: int, row: Arrival) -> None:
    if row.planned_time is not None:
        runs.planned[call] = row.planned_time
        runs.status[call] &= ~np.uint8(UNPLANNED)
    if row.state != "predicted":
        runs.status[runs.get_calls(run)] &= ~np.uint8(PREDICTED)
    if row.state in ("cancelled", "not stopping"):
        skip_calls(runs, slice(call, call + 1))
    if row.state == "cancelled":
        runs.is_running[run] = False


def _withdraw_unlisted_calls(
    timetable: Timetable, runs: TripRuns, calls: IntArray, rows: Sequence[Arrival]
) -> None:
    """Forbid boarding any run that a reply would list at a platform, but does not.

    Unless it is a vehicle that is predicted elsewhere, such a run also ends before that platform.
    """
    key, call_run = (
        timetable.stop_platform[runs.stop].astype(np.int64) << 32 | runs.line,
        runs.call_run,
    )
    is_last = np.zeros(len(key), bool)
    is_last[runs.indptr[1:] - 1] = True
    spans: dict[int, tuple[int, int]] = {}  # from the reply's time to its last prediction
    for call, row in zip(calls.tolist(), rows, strict=True):
        if not is_last[call]:
            start, end = spans.get(key.item(call), (row.timestamp, row.time))
            spans[key.item(call)] = min(start, row.timestamp), max(end, row.time)
    is_unlisted, departures = ~runs.is_explicit[:, DEPARTURE] & ~is_last, runs.times[:, DEPARTURE]
    is_absent = np.zeros(len(key), bool)
    for platform_key, (start, end) in spans.items():
        is_covered = is_unlisted & (key == platform_key) & (departures <= end)
        runs.flags[is_covered & (departures >= start - REPLY_AGE_SECONDS)] |= NO_PICKUP
        is_absent |= is_covered & (departures > start)
    is_absent &= (np.bincount(call_run[calls], minlength=runs.run_count) == 0)[call_run]
    latest_absent_run = np.maximum.accumulate(np.where(is_absent, call_run, -1))
    runs.flags[latest_absent_run == call_run] |= NO_CALL
