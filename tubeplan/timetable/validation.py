"""The invariants of a `Timetable` that compiled kernels rely on to index without bounds checks."""

from datetime import date
from zoneinfo import ZoneInfo

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.timetable.calendar import DAY_SECONDS, Calendar
from tubeplan.timetable.columns import is_indptr
from tubeplan.timetable.feed_trips import UNKNOWN, ThroughPart
from tubeplan.timetable.records import BoardingTable
from tubeplan.timetable.timetable import ANY_SERVICE, Timetable
from tubeplan.timetable.trips import INFERRED, Trips, get_trips_dtype

MAX_SECONDS = 100 * DAY_SECONDS  # of any time or duration, so that sums fit in int32
_CHUNK_LENGTH = 2**17  # keeps temporary arrays in the CPU cache


def validate_timetable(timetable: Timetable, dwell_indexes: IntArray | None = None) -> None:
    """Raise ValueError unless every index is in range and every trip's times are in order.

    `dwell_indexes`, if given, includes every index at which `arrivals` and `departures` differ.
    """
    trips, stops, feed_trips = timetable.trips, timetable.stop_columns, timetable.feed_trips
    _validate_shapes(trips)
    ZoneInfo(timetable.about.time_zone)
    for calendar in timetable.calendars:
        _validate_calendar(calendar)
    overrides, service_count = timetable.service_overrides, len(timetable.service_calendar)
    _require(overrides.dtype == np.int32 and overrides.shape[1:] == (3,), "service_overrides")
    stop_count, station_count, line_count = map(len, (stops, timetable.stations, timetable.lines))
    boardings, name_count = BoardingTable.from_records(timetable.boardings), len(feed_trips.ids)
    for name, values, low, high in (
        ("call_stop", trips.call_stop, 0, stop_count),
        ("call_line", trips.call_line, 0, line_count),
        ("call_sign", trips.call_sign, 0, len(timetable.signs)),
        ("timing_pattern", trips.timing_pattern, 0, len(trips.pattern_flags)),
        ("trip_timing", trips.trip_timing, 0, len(trips.timing_pattern)),
        ("trip_start", trips.trip_start, -MAX_SECONDS, MAX_SECONDS),
        ("trip_service", trips.trip_service, 0, service_count),
        ("an override's service", overrides[:, 0], 0, service_count),
        ("an override's calendar", overrides[:, 1], 0, len(timetable.calendars)),
        ("an override's other service", overrides[:, 2], ANY_SERVICE, service_count),
        ("trip_kind", trips.trip_kind, 0, INFERRED + 1),
        ("trip_name", trips.trip_name, UNKNOWN, name_count),
        ("trip_headway", trips.trip_headway, 0, MAX_SECONDS),
        ("a stop's station", stops.station, 0, station_count),
        ("a stop's copy_of", stops.copy_of, -1, stop_count),
        ("a station's place", timetable.station_columns.place, 0, station_count),
        ("a line's feed", timetable.line_columns.feed, 0, len(timetable.calendars)),
        ("a boarding's stop", boardings.stop, 0, stop_count),
        ("a boarding's line", boardings.line, 0, line_count),
        ("a transfer's from stop", timetable.transfers[:, 0], 0, stop_count),
        ("a transfer's duration", timetable.transfers[:, 2], 0, MAX_SECONDS),
        ("a step-free duration", timetable.transfers[:, 3], -1, MAX_SECONDS),
        ("a transfer's to stop", timetable.transfers[:, 1], 0, stop_count),
        ("walks", timetable.walks, 0, MAX_SECONDS),
        ("a walk's from station", timetable.walks[-1:, 0], 0, station_count),
        ("a walk's to station", timetable.walks[:, 1], 0, station_count),
        ("id_order", feed_trips.id_order, 0, name_count),
        ("sequence", feed_trips.sequence, UNKNOWN, len(feed_trips.stop_sequences)),
    ):
        _validate_range(name, values, low, high)
    _require(len(feed_trips.direction) == len(feed_trips.sequence) == name_count, "feed_trips")
    _require(is_indptr(feed_trips.ids.indptr, len(feed_trips.ids.values), 1), "trip ids")
    _validate_times(trips, dwell_indexes)
    _validate_through_parts(trips, feed_trips.through_parts)


def _require(condition: object, name: str) -> None:
    if not condition:
        raise ValueError(f"{name} is invalid")


def _validate_range(name: str, values: IntArray, low: int, high: int) -> None:
    """Require `low <= value < high` for all of `values`."""
    if not values.size:
        return
    if low == 0 and values.dtype == np.int32:  # one pass: a negative value is large if unsigned
        is_valid = values.view(np.uint32).max() < high
    else:
        is_valid = low <= values.min() and values.max() < high
    if not is_valid:
        raise ValueError(f"{name} has a value outside {low} to {high - 1}")


def _validate_shapes(trips: Trips) -> None:
    lengths = {"call": len(trips.call_stop), "trip": len(trips.trip_start)}
    for name, array in trips.get_arrays().items():
        _require(array.dtype == get_trips_dtype(name), f"the dtype of {name}")
        expected_length = lengths.get(name.partition("_")[0], len(array))
        _require(array.shape == (expected_length,), f"the shape of {name}")
    _require(len(trips.pattern_bounds) == len(trips.pattern_flags) + 1, "pattern_flags")
    _require(is_indptr(trips.pattern_bounds, len(trips.call_stop), 2), "pattern_bounds")


def _validate_calendar(calendar: Calendar) -> None:
    ZoneInfo(calendar.time_zone)
    runs, day_types, ordinary = calendar.runs, calendar.day_types, np.array(calendar.ordinary)
    _require(runs.dtype == bool and runs.ndim == 2, "a calendar's runs")
    _require(day_types.dtype.kind == "i" and day_types.ndim == 1 <= len(day_types), "day_types")
    _require(ordinary.dtype.kind == "i" and ordinary.shape == (7,), "a calendar's ordinary week")
    _require(date.min < calendar.dates[0] <= calendar.dates[1] < date.max, "a calendar's first_day")
    _validate_range("day_types", day_types, 0, len(runs))
    _validate_range("a calendar's ordinary week", ordinary, 0, len(runs))


def _validate_times(trips: Trips, dwell_indexes: IntArray | None) -> None:
    """Require `0 <= arrival <= departure <= next arrival < MAX_SECONDS` within each timing."""
    arrivals, departures, indptr = trips.arrivals, trips.departures, trips.timing_bounds
    _require(len(arrivals) == len(departures) == indptr[-1], "the length of arrivals")
    for start in range(0, len(departures), _CHUNK_LENGTH):
        chunk = departures[start : start + _CHUNK_LENGTH + 1]
        _validate_range("departures", chunk, 0, MAX_SECONDS)
        decreases = chunk[1:] < chunk[:-1]
        first, last = indptr.searchsorted((start + 1, start + len(chunk)))
        decreases[indptr[first:last] - (start + 1)] = False  # where a new timing starts
        _require(not decreases.any(), "the order of departures")
    if dwell_indexes is None:
        dwell_indexes = np.flatnonzero(arrivals != departures)
    _validate_range("dwell_indexes", dwell_indexes, 0, len(arrivals))
    is_first = np.zeros(dwell_indexes.max(initial=0) + 1, bool)
    is_first[indptr[: indptr.searchsorted(len(is_first))]] = True
    earliest = np.where(is_first[dwell_indexes], 0, departures[dwell_indexes - 1])
    dwell_arrivals = arrivals[dwell_indexes]
    is_ordered = (earliest <= dwell_arrivals) & (dwell_arrivals <= departures[dwell_indexes])
    _require(is_ordered.all(), "an arrival time")


def _validate_through_parts(trips: Trips, parts: IntArray) -> None:
    _require(parts.dtype == np.int32 and parts.shape[1:] == (len(ThroughPart._fields),), "parts")
    _validate_range("through_parts", parts, 0, MAX_SECONDS * 100)
    _validate_range("through_parts", parts[:, :2], 0, len(trips.trip_start))
    lengths = np.diff(trips.pattern_bounds)[trips.timing_pattern[trips.trip_timing[parts[:, :2]]]]
    _require((parts[:, 2:4] + parts[:, 4:5] <= lengths).all(), "through_parts")
