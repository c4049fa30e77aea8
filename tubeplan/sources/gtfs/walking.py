"""Transfer and walk times for pairs that transfers.txt does not time."""

from collections.abc import Mapping, Sequence

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.sources.gtfs.nearby import (
    find_close_pairs,
    locate_points,
    measure_pairs,
    to_cartesian,
)
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.geography import WALK_METRES_PER_SECOND
from tubeplan.timetable.records import Station, StopTable
from tubeplan.timetable.rules import expand_pairs

SAME_PLATFORM_SECONDS = 30
STAIRS_SECONDS = 90  # added to the distance, unless both platforms are at the kerb
MIN_WALK_SECONDS = 60
RAIL_WALK_METRES, KERB_WALK_METRES = 400, 200

# By pair of platforms: the seconds, and the step-free seconds or FORBIDDEN.
type PathwaySeconds = Mapping[tuple[int, int], tuple[int, int]]


class Layout:
    """The positions of a network's stations and platforms. `is_kerbside_stop` is by platform."""

    def __init__(
        self,
        stations: Sequence[Station],
        platforms: StopTable,
        is_kerbside_stop: BoolArray,
        pathway_seconds: PathwaySeconds,
    ) -> None:
        self.stations, self.is_kerbside_stop, self.pathway_seconds = (
            stations,
            is_kerbside_stop,
            pathway_seconds,
        )
        self.station: IntArray = platforms.station.astype(np.int64)
        self.station_space = locate_points(stations)
        space = to_cartesian(np.column_stack([platforms.lat, platforms.lon]))
        self.space = np.where(np.isnan(space), self.station_space[self.station], space)
        self._street_seconds = np.column_stack(
            [platforms.street_seconds, platforms.step_free_street_seconds]
        )

    def find_neighbours(self) -> IntArray:
        """Return the pairs of stations that are within walking distance."""
        pairs = find_close_pairs(self.station_space, RAIL_WALK_METRES)
        is_rail = np.bincount(self.station, ~self.is_kerbside_stop, len(self.stations)) > 0
        metres = measure_pairs(self.station_space, pairs)
        return pairs[is_rail[pairs].any(axis=1) | (metres <= KERB_WALK_METRES)]

    def estimate_transfer_seconds(self, pairs: IntArray) -> IntArray:
        """Return the seconds and the step-free seconds for each of `pairs` of platforms."""
        start, end = pairs.T
        is_level = self.is_kerbside_stop[start] & self.is_kerbside_stop[end] | (start == end)
        overhead = np.where(is_level, SAME_PLATFORM_SECONDS, STAIRS_SECONDS)[:, None]
        via_street = self._street_seconds[start] + self._street_seconds[end]
        seconds: IntArray = np.maximum(overhead, via_street * (start != end)[:, None])
        seconds += _measure_seconds(self.space, pairs)[:, None]
        for row, pair in enumerate(map(tuple, pairs.tolist()) if self.pathway_seconds else ()):
            if pair in self.pathway_seconds:
                seconds[row] = self.pathway_seconds[pair]
        return seconds

    def build_transfers(self, station_pairs: IntArray) -> IntArray:
        """Return rows of `Timetable.transfers` between all platforms of each of `station_pairs`."""
        pairs = expand_pairs(station_pairs, self.station)
        return np.column_stack([pairs, self.estimate_transfer_seconds(pairs)])

    def estimate_walk_seconds(self, station_pairs: IntArray) -> IntArray:
        return _measure_seconds(self.station_space, station_pairs).clip(min=MIN_WALK_SECONDS)


def _measure_seconds(space: FloatArray, pairs: IntArray) -> IntArray:
    metres = np.nan_to_num(measure_pairs(space, pairs))
    seconds: IntArray = (metres / WALK_METRES_PER_SECOND).round().clip(max=DAY_SECONDS).astype(int)
    return seconds
