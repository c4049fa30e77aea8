"""The delay model's inputs for a call: from the timetable, a history, and a realtime delay."""

import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tubeplan.arrays import FloatArray, IntArray, expand_csr_rows, hash_rows
from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS
from tubeplan.timetable.timetable import Timetable

DELAY_SCALE_SECONDS = 120
TIMETABLE_FEATURE_COUNT, REALTIME_FEATURE_COUNT = 13, 3
GROUP_COUNT = 8
# Of one group: mean arrival delay, mean departure delay, spread, cancellation rate, confidence.
STATISTIC_COUNT = 5
HISTORY_FEATURE_COUNT = GROUP_COUNT * (STATISTIC_COUNT + 2)


class Calls(NamedTuple):
    """Calls of trips. Each array has one item per call."""

    trip: IntArray
    position: IntArray
    last_position: IntArray
    call: IntArray  # index into `Trips.call_stop`
    time_index: IntArray  # index into `Trips.arrivals`


def locate_calls(timetable: Timetable, trip: IntArray, position: IntArray) -> Calls:
    trips = timetable.trips
    timing = trips.trip_timing[trip]
    pattern = trips.timing_pattern[timing]
    first_call = trips.pattern_bounds[pattern]
    last_position = trips.pattern_bounds[pattern + 1] - first_call - 1
    time_index = trips.timing_bounds[timing] + position
    return Calls(trip, position, last_position, first_call + position, time_index)


def list_trip_calls(timetable: Timetable, trip_indexes: IntArray) -> Calls:
    """Return every call of each of `trip_indexes`, in order."""
    timings, indptr = timetable.trips.trip_timing[trip_indexes], timetable.trips.timing_bounds
    owner, time_index = expand_csr_rows(indptr, timings)
    return locate_calls(timetable, trip_indexes[owner], time_index - indptr[timings[owner]])


def compress_delay(seconds: FloatArray) -> FloatArray:
    """Return a value that is linear in small delays and logarithmic in large ones."""
    compressed: FloatArray = np.arcsinh(seconds / DELAY_SCALE_SECONDS)
    return compressed


def build_timetable_features(timetable: Timetable, calls: Calls) -> FloatArray:
    """Return (calls, TIMETABLE_FEATURE_COUNT). These carry over to any network."""
    trips, index = timetable.trips, calls.time_index
    is_first, is_last = calls.position == 0, calls.position == calls.last_position
    arrival, departure = trips.arrivals[index], trips.departures[index]
    duration = trips.arrivals[index + calls.last_position - calls.position]
    intervals = [
        arrival,
        duration - arrival,
        arrival - trips.departures[index - ~is_first],
        departure - arrival,
        trips.arrivals[index + ~is_last] - departure,
        duration / calls.last_position,
        60 * calls.position,
    ]
    phase = (trips.trip_start[calls.trip] + arrival) * (2 * np.pi / DAY_SECONDS)
    phases = np.array([phase, 2 * phase])
    logarithms = np.log1p(np.maximum(intervals, 0) / 60) / 2 - 1
    rows = [logarithms, np.sin(phases), np.cos(phases), [is_first, is_last]]
    return np.concatenate(rows, dtype=np.float32).T


def build_realtime_features(current_delay: FloatArray, lead_seconds: FloatArray) -> FloatArray:
    """Return (calls, REALTIME_FEATURE_COUNT), all zero where `current_delay` is NaN.

    `current_delay` is the trip's delay in seconds, observed `lead_seconds` before the call.
    """
    is_known = ~np.isnan(current_delay)
    rows = [compress_delay(current_delay), np.log1p(lead_seconds.clip(min=0) / 60) / 2, is_known]
    return np.where(is_known, rows, 0).astype(np.float32).T


def hash_groups(timetable: Timetable, calls: Calls) -> NDArray[np.uint64]:
    """Return (calls, GROUP_COUNT) keys of the groups of similar calls that each call belongs to.

    Keys use station names and times, because a feed's ids change between its versions.
    """
    trips, position, last_position = timetable.trips, calls.position, calls.last_position
    offsets = 0 * position, -np.sign(position), position < last_position, -position
    stops = trips.call_stop[calls.call + np.array([*offsets, last_position - position])]
    stations = timetable.stop_station[stops]
    name_hashes = np.zeros(len(timetable.stations), np.int64)
    for index in np.bincount(stations.ravel()).nonzero()[0].tolist():
        name_hashes[index] = zlib.crc32(timetable.station_columns.name[index].encode())
    station, previous, following, origin, terminus = name_hashes[stations]
    start, elapsed = trips.trip_start[calls.trip], trips.arrivals[calls.time_index]
    minute, zero = (start + elapsed) // 60, 0 * station
    groups = [
        (previous, station, following, zero),
        (previous, station, following, minute // 120),
        (previous, station, following, minute % 60),
        (previous, station, following, minute),
        (origin, terminus, station, zero),
        (origin, terminus, start // (3 * HOUR_SECONDS), zero),
        (origin, terminus, start // 60, zero),
        (origin, terminus, start // 60, elapsed // 1800),
    ]
    group_number = np.arange(GROUP_COUNT).repeat(len(station))
    columns = map(np.concatenate, zip(*groups, strict=True))
    keys = hash_rows(np.arange(len(group_number) + 1), group_number, *columns)
    return keys.astype(np.uint64).reshape(GROUP_COUNT, -1).T


def look_up_statistics(
    keys: NDArray[np.uint64], table_keys: NDArray[np.uint64], table: FloatArray
) -> FloatArray:
    """Return the row of `table` for each of `keys`, or zeros. `table_keys` is sorted."""
    rows = table_keys.searchsorted(keys).clip(max=len(table_keys) - 1)
    statistics: FloatArray = table[rows] * (table_keys[rows] == keys)[..., None]
    return statistics


def build_history_features(statistics: FloatArray, calls: Calls, window: int) -> FloatArray:
    """Return (calls, HISTORY_FEATURE_COUNT) from (calls, GROUP_COUNT, STATISTIC_COUNT).

    `calls` holds whole trips. Each call also receives two messages along its trip: the mean
    delays of up to `window` calls before it, and those of up to `window` calls after it.
    """
    index = np.arange(len(statistics))
    totals = np.zeros((len(statistics) + 1, GROUP_COUNT))
    statistics[:, :, :2].mean(axis=2).cumsum(axis=0, dtype=float, out=totals[1:])
    before = calls.position.clip(max=window)
    after = (calls.last_position - calls.position).clip(max=window)
    upstream = (totals[index] - totals[index - before]) / (before[:, None] + 0.5)
    downstream = (totals[index + 1 + after] - totals[index + 1]) / (after[:, None] + 0.5)
    columns = [statistics.reshape(len(statistics), -1), upstream, downstream]
    return np.concatenate(columns, axis=1, dtype=np.float32)
