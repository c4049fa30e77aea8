"""Walks between points and stations, along the streets or estimated from their distance."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_indptr,
    expand_csr_rows,
)
from tubeplan.places.index import BUS_TIER, RAIL_TIER, PlaceIndex, load_place_index
from tubeplan.places.passenger_times import load_passenger_times
from tubeplan.places.place import Place
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.geography import WALK_METRES_PER_SECOND, Point, measure_great_circle
from tubeplan.timetable.timetable import Timetable

DEFAULT_SPEED_KMH = 4.8  # along streets; `WALK_METRES_PER_SECOND` is its straight-line equivalent
# The limits are in seconds at `DEFAULT_SPEED_KMH`, so the speed does not change their distances.
# In each tier, a point's walks reach to `USUAL_WALK_SECONDS`, to `MARGIN_SECONDS` beyond the
# nearest station with daily service, and to the `MIN_STATION_COUNT` nearest stations.
USUAL_WALK_SECONDS, MARGIN_SECONDS, LONGEST_WALK_SECONDS = 20 * 60, 10 * 60, 45 * 60
MIN_STATION_COUNT = 3
# Of those in reach, this many are kept, and also the nearest station of each route.
NEAREST_COUNTS = {RAIL_TIER: 20, BUS_TIER: 8}
STREETS_EXTRA = "streets.origin"
_CHUNK_SIZE, _STREETS_CHUNK_SIZE = 256, 2048  # each chunk snaps its stations to the streets again
_SORT_CELL_DEGREES = 0.02


class PointWalks(NamedTuple):
    """The walks of several points in CSR form. Each point's are sorted by street time."""

    indptr: IntArray
    stations: IntArray
    access_seconds: IntArray  # from the point to the platforms
    egress_seconds: IntArray  # from the platforms to the point
    is_routed: BoolArray  # along the network's streets, and not estimated


class Walker:
    def __init__(
        self, timetable: Timetable, speed_kmh: float = DEFAULT_SPEED_KMH, step_free: bool = False
    ) -> None:
        self._timetable, self._step_free = timetable, step_free
        self._streets = None
        self._metres_per_second = WALK_METRES_PER_SECOND  # the most that a walk covers
        if STREETS_EXTRA in timetable.array_extras:
            from tubeplan.places.streets import STREET_METRES_PER_SECOND, load_streets

            self._streets = load_streets(timetable)
            self._metres_per_second = STREET_METRES_PER_SECOND
        self.time_scale = DEFAULT_SPEED_KMH / speed_kmh
        self.max_seconds = round(LONGEST_WALK_SECONDS * self.time_scale)
        self.max_metres = LONGEST_WALK_SECONDS * self._metres_per_second  # in a straight line

    @property
    def positions(self) -> FloatArray:
        """The latitude and longitude of each station."""
        return self._timetable.station_positions

    def measure_seconds(self, starts: FloatArray, ends: FloatArray) -> FloatArray:
        """Return the street-to-street seconds for `starts` and `ends` of shape (n, 2) or (2,)."""
        starts, ends = np.broadcast_arrays(np.reshape(starts, (-1, 2)), np.reshape(ends, (-1, 2)))
        is_new = np.ones(len(starts), bool)
        is_new[1:] = (starts[1:] != starts[:-1]).any(axis=1)
        start_index, end_index = is_new.cumsum() - 1, np.arange(len(ends))
        return self.measure_pairs(starts[is_new], ends, start_index, end_index)[0]

    def measure_pairs(
        self, starts: FloatArray, ends: FloatArray, start_index: IntArray, end_index: IntArray
    ) -> tuple[FloatArray, BoolArray]:
        """Return the seconds from each `starts[start_index]` to each `ends[end_index]`.

        The second result marks the walks that follow the network's streets. Those are infinite
        beyond `max_seconds`.
        """
        seconds, is_routed = self._measure(
            starts, ends, start_index, end_index, LONGEST_WALK_SECONDS
        )
        return np.rint(seconds * self.time_scale), is_routed

    def get_way_seconds(self, stations: IntArray) -> IntArray:
        """Return the seconds from street to platform and back, with shape (len(`stations`), 2)."""
        ways = self._way_seconds
        for station in set(stations[ways[stations, 0] < 0].tolist()):
            ways[station] = load_passenger_times().get_way_seconds(
                self._timetable.station_columns.id[station]
            )
        return ways[stations]

    def list_points(self, place: Place) -> list[Point]:
        """Return the position of a point, or those of the stations of `place`."""
        if place.position:
            return [place.position]
        positions = self.positions
        return [(positions.item(each, 0), positions.item(each, 1)) for each in place.stations]

    def find_nearest(self, place: Place, count: int, mask: BoolArray) -> list[tuple[int, int]]:
        """Return (station, seconds) for the `count` stations in `mask` nearest to `place`."""
        points = np.array(self.list_points(place))
        if not len(points := points[~np.isnan(points[:, 0])]):
            return []
        stations = (mask & ~np.isnan(self.positions[:, 0])).nonzero()[0]
        metres = measure_great_circle(points[:, None], self.positions[stations]).min(axis=0)
        stations = stations[metres.argsort(kind="stable")[: 50 * count]]  # allows for detours
        seconds = np.min(
            [self.measure_seconds(point, self.positions[stations]) for point in points], axis=0
        )
        best = np.lexsort((stations, seconds))[:count]
        best = best[np.isfinite(seconds[best])]
        return list(zip(stations[best].tolist(), seconds[best].astype(int).tolist(), strict=True))

    def find_walks(self, points: FloatArray, modes: Sequence[str] = ()) -> PointWalks:
        """Return the walks between `points`, of shape (n, 2), and nearby stations of `modes`."""
        served, is_bus_stop = self._index.mask_modes(modes), self._index.is_bus_stop
        masks = {RAIL_TIER: served & ~is_bus_stop, BUS_TIER: served & is_bus_stop}
        tiers = [tier for tier, mask in masks.items() if mask.any()]
        # Neighbouring points share a chunk, so that few chunks meet the river.
        order = np.lexsort((points // _SORT_CELL_DEGREES).T)
        parts: list[IntArray] = [np.empty((4, 0), np.int32)]
        chunk_size = _CHUNK_SIZE if self._streets is None else _STREETS_CHUNK_SIZE
        for start in range(0, len(points), chunk_size):
            for tier in tiers:
                parts += self._search_tier(points, order[start : start + chunk_size], tier, served)
        rows = np.concatenate(parts, axis=1)
        point, station, seconds, is_routed = rows.take(_argsort_walks(rows[0], rows[2]), axis=1)
        seconds = np.rint(seconds * self.time_scale).astype(np.int32)
        access, egress = (self.get_way_seconds(station) + seconds[:, None]).T
        return PointWalks(build_indptr(point, len(points)), station, access, egress, is_routed > 0)

    def _search_tier(
        self, points: FloatArray, pending: IntArray, tier: str, served: BoolArray
    ) -> list[IntArray]:
        """Return the rows of `_list_walks` that are kept, for the indexes `pending` of `points`."""
        parts: list[IntArray] = []
        # Bus stops are dense, so the longest radius is searched only for the points that need it.
        for radius in (USUAL_WALK_SECONDS, LONGEST_WALK_SECONDS)[tier == RAIL_TIER :]:
            rows = self._list_walks(points[pending], tier, served, radius)
            point, station, seconds, _ = rows
            rank = np.arange(len(point)) - build_indptr(point, len(pending))[point]
            limits = self._compute_limits(len(pending), point, station, seconds, rank)
            is_kept = (rank < NEAREST_COUNTS[tier]) | self._mask_nearest_by_route(point, station)
            is_kept &= seconds <= np.where(limits <= radius, limits, -1)[point]
            rows[0] = pending[point]
            parts.append(rows.compress(is_kept, axis=1).astype(np.int32))
            if not len(pending := pending[limits > radius]):
                break
        return parts

    def _list_walks(
        self, points: FloatArray, tier: str, served: BoolArray, max_seconds: int
    ) -> IntArray:
        """Return the rows point, station, seconds and is_routed, sorted by point and seconds."""
        radius_metres = (max_seconds + 1) * self._metres_per_second
        point, station = self._index.grids[tier].find_candidates(points, radius_metres)
        is_served = served[station]
        point, station = point[is_served], station[is_served]
        exact, is_routed = self._measure(points, self.positions, point, station, max_seconds)
        seconds = np.rint(np.minimum(exact, max_seconds + 1)).astype(int)
        kept = (seconds <= max_seconds).nonzero()[0]
        kept = kept[_argsort_walks(point[kept], seconds[kept])]
        return np.array([column[kept] for column in (point, station, seconds, is_routed)])

    def _compute_limits(
        self,
        point_count: int,
        point: IntArray,
        station: IntArray,
        seconds: IntArray,
        rank: IntArray,
    ) -> IntArray:
        """Return the seconds of the longest walk to keep for each point."""
        beyond_nearest, to_min_count = np.full((2, point_count), LONGEST_WALK_SECONDS)
        is_daily, is_last = self._index.has_daily_service[station], rank == MIN_STATION_COUNT - 1
        np.minimum.at(beyond_nearest, point[is_daily], seconds[is_daily] + MARGIN_SECONDS)
        to_min_count[point[is_last]] = seconds[is_last]
        limits: IntArray = np.maximum(beyond_nearest, to_min_count).clip(min=USUAL_WALK_SECONDS)
        return limits

    def _mask_nearest_by_route(self, point: IntArray, station: IntArray) -> BoolArray:
        """Return which rows are the first of their point on some route."""
        row, entry = expand_csr_rows(self._index.route_indptr, station)
        keys = point[row] * self._route_count + self._index.routes[entry]
        first_rows = np.empty(keys.max(initial=0) + 1, row.dtype)
        first_rows[keys] = len(point)
        np.minimum.at(first_rows, keys, row)
        is_nearest = np.zeros(len(point), bool)
        is_nearest[first_rows[keys]] = True
        return is_nearest

    def _measure(
        self,
        starts: FloatArray,
        ends: FloatArray,
        start_index: IntArray,
        end_index: IntArray,
        max_seconds: int,
    ) -> tuple[FloatArray, BoolArray]:
        """Return `measure_pairs` at `DEFAULT_SPEED_KMH`, searching streets to `max_seconds`."""
        if self._streets is None or not len(start_index):
            metres = self._estimate_metres(starts.take(start_index, 0), ends.take(end_index, 0))
            return metres / WALK_METRES_PER_SECOND, np.zeros(len(metres), bool)
        # Walks are symmetric, and each distinct start costs one search.
        if np.count_nonzero(np.bincount(end_index)) < np.count_nonzero(np.bincount(start_index)):
            starts, ends, start_index, end_index = ends, starts, end_index, start_index
        max_metres = (max_seconds + 1) * self._metres_per_second
        metres = self._streets.measure_walks(
            starts, ends, start_index, end_index, max_metres, step_free=self._step_free
        )
        seconds, is_outside = metres / self._metres_per_second, np.isnan(metres)
        metres = self._estimate_metres(starts[start_index[is_outside]], ends[end_index[is_outside]])
        seconds[is_outside] = metres / WALK_METRES_PER_SECOND
        return seconds, ~is_outside

    def _estimate_metres(self, starts: FloatArray, ends: FloatArray) -> FloatArray:
        if Capability.THAMES not in self._timetable.capabilities:
            return measure_great_circle(starts, ends)
        from tubeplan.places.river import measure_walks

        return measure_walks(starts, ends)

    @cached_property
    def _index(self) -> PlaceIndex:
        return load_place_index(self._timetable)

    @cached_property
    def _route_count(self) -> int:
        return int(self._index.routes.max(initial=0)) + 1

    @cached_property
    def _way_seconds(self) -> IntArray:
        """By station. -1 marks a station whose figures have not been read yet."""
        ways = np.zeros((len(self.positions), 2), np.int32)
        if Capability.PASSENGER_TIMES in self._timetable.capabilities:
            ways[~self._index.is_bus_stop] = -1
        return ways


def _argsort_walks(point: IntArray, seconds: IntArray) -> IntArray:
    keys = point.astype(np.int64) * (LONGEST_WALK_SECONDS + 1) + seconds
    order: IntArray = keys.argsort(kind="stable")
    return order
