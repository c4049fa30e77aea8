"""stop_times.txt as arrays: each trip's calls in order, all with times."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tubeplan.arrays import BoolArray, FloatArray, IntArray, mark_run_starts
from tubeplan.errors import BadInput, quote_value
from tubeplan.sources.gtfs.cells import (
    parse_clock_seconds,
    parse_enum,
    parse_integers,
    sanitize_text,
)
from tubeplan.sources.gtfs.feed import CategoricalColumn, Feed
from tubeplan.sources.gtfs.nearby import locate_points
from tubeplan.sources.gtfs.stops import FeedStop
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.trips import (
    ASK_FOR_DROP_OFF,
    ASK_FOR_PICKUP,
    NO_DROP_OFF,
    NO_PICKUP,
    PHONE_FOR_DROP_OFF,
    PHONE_FOR_PICKUP,
    UNTIMED,
)

_REQUIRED = "trip_id", "stop_id", "stop_sequence", "arrival_time", "departure_time"
_OPTIONAL = (
    "pickup_type", "drop_off_type", "stop_headsign", "timepoint", "start_pickup_drop_off_window",
)  # fmt: skip
_SHAPE_DISTANCE = "shape_dist_traveled"
_UNREADABLE = -2  # a blank time is -1
_DEFAULT_SEGMENT_METRES = 500  # stands for the distance to a stop with no position
_RESTRICTION_FLAGS = NO_PICKUP | NO_DROP_OFF


class TripCalls(NamedTuple):
    trip: IntArray
    stop: IntArray
    arrival: IntArray
    departure: IntArray
    flags: IntArray
    sign: IntArray
    sequence: IntArray
    row: IntArray  # in stop_times.txt

    def select_calls(self, kept: BoolArray) -> TripCalls:
        return self if kept.all() else TripCalls._make(column[kept] for column in self)

    @property
    def indptr(self) -> IntArray:
        return np.flatnonzero(np.diff(self.trip, prepend=-1, append=-1))

    def reduce_by_trip(self, reduce: np.ufunc, values: IntArray | BoolArray) -> IntArray:
        indptr = self.indptr
        result: IntArray = reduce.reduceat(values, indptr[:-1]).repeat(np.diff(indptr))
        return result


def read_calls(
    feed: Feed, trip_ids: pl.Series, all_trip_ids: pl.Series, stops: Sequence[FeedStop]
) -> tuple[TripCalls, list[str], set[str]]:
    """Return the calls of `trip_ids`, the texts that `sign` indexes, and all called stop ids."""
    columns = feed.read_categorical("stop_times", _REQUIRED, _OPTIONAL)

    def parse_numbers(name: str, parse: Callable[[pl.DataFrame, str, str], pl.Series]) -> IntArray:
        return columns[name].map_rows(parse(columns[name].texts, "stop_times", name))

    def mark_rows(name: str, condition: Callable[[pl.Series], pl.Series]) -> BoolArray:
        flags: BoolArray = condition(columns[name].texts[name]).to_numpy().take(columns[name].codes)
        return flags

    def parse_flags(name: str, by_choice: Sequence[int], blank: int = 0) -> IntArray:
        column = columns[name]
        choice = parse_enum(column.texts, "stop_times", name, range(len(by_choice)), blank)
        by_text: IntArray = np.array(by_choice, np.uint8)[choice.to_numpy()]
        return by_text.take(column.codes)

    trip = columns["trip_id"].find_indexes(trip_ids)
    stop = columns["stop_id"].find_indexes([stop.id for stop in stops])
    has_unknown_trip = mark_rows(
        "trip_id", lambda ids: (ids != "") & ~ids.is_in(all_trip_ids.implode())
    )
    is_on_demand = (trip >= 0) & mark_rows(
        "start_pickup_drop_off_window", lambda texts: texts != ""
    )
    is_selected = (trip >= 0) & ~is_on_demand
    feed.dropped["stop times of unknown trips"] += int(has_unknown_trip.sum())
    feed.dropped["on-demand calls, which have no time"] += int(is_on_demand.sum())
    feed.dropped["stop times at unknown stops"] += int((is_selected & (stop < 0)).sum())

    arrival, departure = (parse_numbers(name, _parse_times) for name in _REQUIRED[3:])
    sequence = parse_numbers("stop_sequence", parse_integers)
    unreadable = np.flatnonzero(
        is_selected & ((arrival == _UNREADABLE) | (departure == _UNREADABLE) | (sequence < 0))
    )
    if len(unreadable):
        is_invalid = np.bincount(trip[unreadable], minlength=len(trip_ids)) > 0
        is_selected &= ~is_invalid[trip]
        problem = _describe_call(columns, int(unreadable[0]))
        if not is_selected.any():
            raise BadInput(f"No trip of stop_times.txt can be read: {problem}.")
        feed.dropped[f"trips with a call that cannot be read ({problem})"] += int(is_invalid.sum())
    valid_rows = np.flatnonzero(is_selected & (stop >= 0))
    keys = (trip << 32 | sequence)[valid_rows]
    order = keys.argsort(kind="stable")
    rows = valid_rows[order[mark_run_starts(keys[order])]]
    feed.dropped["repeated rows of stop_times.txt"] += len(valid_rows) - len(rows)
    flags = (
        parse_flags("pickup_type", [0, NO_PICKUP, PHONE_FOR_PICKUP, ASK_FOR_PICKUP])
        | parse_flags("drop_off_type", [0, NO_DROP_OFF, PHONE_FOR_DROP_OFF, ASK_FOR_DROP_OFF])
        | parse_flags("timepoint", [UNTIMED, 0], blank=1)
    )
    arrival, departure = arrival[rows].astype(np.int32), departure[rows].astype(np.int32)
    calls = TripCalls(
        trip[rows].astype(np.int32),
        stop[rows].astype(np.int32),
        np.where(arrival < 0, departure, arrival),
        np.where(departure < 0, arrival, departure),
        flags[rows],
        columns["stop_headsign"].codes[rows],
        sequence[rows].clip(max=2**31 - 1).astype(np.int32),
        rows,
    )
    signs = columns["stop_headsign"].texts.select(sanitize_text("stop_headsign")).to_series()
    return (
        _clean_calls(feed, calls, stops),
        signs.to_list(),
        set(columns["stop_id"].texts["stop_id"]),
    )


def _parse_times(texts: pl.DataFrame, table: str, column: str) -> pl.Series:
    value = parse_clock_seconds(column).fill_null(_UNREADABLE)
    return texts.select(pl.when(pl.col(column) != "").then(value)).to_series()


def _describe_call(columns: Mapping[str, CategoricalColumn], row: int) -> str:
    trip, _, sequence, arrival, departure = (
        quote_value(columns[name].texts.item(int(columns[name].codes[row]), 0))
        for name in _REQUIRED
    )
    return (
        f"trip {trip} has the arrival_time {arrival} and the departure_time {departure} "
        f"at stop_sequence {sequence}"
    )


def _clean_calls(feed: Feed, calls: TripCalls, stops: Sequence[FeedStop]) -> TripCalls:
    trips = np.count_nonzero(np.bincount(calls.trip))
    interpolate = partial(_interpolate_times, feed=feed, stops=stops)
    for clean in (
        _trim_untimed_ends,
        _unwrap_midnight,
        interpolate,
        _merge_repeated_stops,
        _drop_invalid_trips,
    ):
        calls = clean(calls) if len(calls.trip) else calls
    if not len(calls.trip):
        raise BadInput(
            f"{feed.path} has no service: stop_times.txt has no trip with two timed stops."
        )
    feed.dropped["trips with impossible times or one stop"] += int(trips) - len(calls.indptr) + 1
    return calls


def _trim_untimed_ends(calls: TripCalls) -> TripCalls:
    """Drop the calls before each trip's first time and after its last."""
    if (is_timed := calls.arrival >= 0).all():
        return calls
    index = np.arange(len(is_timed))
    first = calls.reduce_by_trip(np.minimum, np.where(is_timed, index, len(is_timed)))
    return calls.select_calls(
        (first <= index)
        & (index <= calls.reduce_by_trip(np.maximum, np.where(is_timed, index, -1)))
    )


def _unwrap_midnight(calls: TripCalls) -> TripCalls:
    """Add 24 hours to a time such as 00:05, which the reference requires to be 24:05."""
    indptr = calls.indptr
    wrap_threshold = calls.arrival[indptr[:-1]].repeat(np.diff(indptr)) - DAY_SECONDS // 2
    arrival, departure = (
        t + DAY_SECONDS * ((t >= 0) & (t < wrap_threshold))
        for t in (calls.arrival, calls.departure)
    )
    return calls._replace(arrival=arrival, departure=departure)


def _interpolate_times(calls: TripCalls, feed: Feed, stops: Sequence[FeedStop]) -> TripCalls:
    """Fill blank times in proportion to shape_dist_traveled, or else to straight-line distance."""
    is_timed = calls.arrival >= 0
    if is_timed.all():
        return calls
    index = np.arange(len(is_timed))
    before = np.maximum.accumulate(np.where(is_timed, index, 0))
    after = np.minimum.accumulate(np.where(is_timed, index, len(is_timed))[::-1])[::-1]

    def sum_steps(steps: FloatArray | BoolArray) -> tuple[FloatArray, FloatArray]:
        """Return the sums of `steps` from the last timed call to each call, and to the next."""
        totals = np.append(0.0, steps.cumsum())
        return totals - totals[before], totals[after] - totals[before]

    metres = np.linalg.norm(np.diff(locate_points(stops)[calls.stop], axis=0), axis=1)
    covered, total = sum_steps(np.nan_to_num(metres, nan=_DEFAULT_SEGMENT_METRES).clip(min=1e-3))
    if _SHAPE_DISTANCE in feed.list_columns("stop_times"):
        column = feed.read_categorical("stop_times", [_SHAPE_DISTANCE], [])[_SHAPE_DISTANCE]
        values = column.texts.to_series().cast(pl.Float64, strict=False).to_numpy()
        steps = np.diff(np.where(np.abs(values) < 1e12, values, np.nan)[column.codes[calls.row]])
        is_invalid = ~(steps >= 0)
        shape_covered, shape_total = sum_steps(np.where(is_invalid, 0, steps))
        has_shape = (sum_steps(is_invalid)[1] == 0) & (shape_total > 0)
        covered = np.where(has_shape, shape_covered, covered)
        total = np.where(has_shape, shape_total, total)
    start = calls.departure[before]
    elapsed = covered / (total + is_timed) * (calls.arrival[after] - start)
    estimate = start + elapsed.round().astype(np.int32)
    return calls._replace(
        arrival=np.where(is_timed, calls.arrival, estimate),
        departure=np.where(is_timed, calls.departure, estimate),
        flags=np.where(is_timed, calls.flags, calls.flags | UNTIMED),
    )


def _merge_repeated_stops(calls: TripCalls) -> TripCalls:
    """Merge consecutive calls at one stop into one call."""
    is_new_stop = np.append(True, (np.diff(calls.trip) != 0) | (np.diff(calls.stop) != 0))
    if is_new_stop.all():
        return calls
    starts = np.flatnonzero(is_new_stop)
    return calls.select_calls(is_new_stop)._replace(
        departure=np.maximum.reduceat(calls.departure, starts),
        flags=np.bitwise_and.reduceat(calls.flags, starts)
        | np.bitwise_or.reduceat(calls.flags, starts) & (255 - _RESTRICTION_FLAGS),
        sign=calls.sign[np.append(starts[1:], len(is_new_stop)) - 1],
    )


def _drop_invalid_trips(calls: TripCalls) -> TripCalls:
    """Drop the trips that have decreasing times or only one call."""
    departure = np.maximum(calls.arrival, calls.departure)
    same_trip = np.diff(calls.trip) == 0
    np.minimum(departure[:-1], calls.arrival[1:], out=departure[:-1], where=same_trip)
    is_decreasing = np.append(False, same_trip & (calls.arrival[1:] < calls.arrival[:-1]))
    lengths = np.diff(calls.indptr)
    kept = (calls.reduce_by_trip(np.maximum, is_decreasing) == 0) & (lengths > 1).repeat(lengths)
    return calls._replace(departure=departure).select_calls(kept)
