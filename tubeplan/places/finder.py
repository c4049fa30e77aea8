"""The ends of a journey, from a station's name, a named place, a postcode or coordinates."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.errors import BadInput, quote_value
from tubeplan.places.coordinates import check_point, format_point, read_coordinates
from tubeplan.places.index import BUS_TIER, COMPLETION, RAIL_TIER, PlaceIndex, load_place_index
from tubeplan.places.messages import check_name
from tubeplan.places.names import Names
from tubeplan.places.place import DirectWalk, Place
from tubeplan.places.walks import DEFAULT_SPEED_KMH, STREETS_EXTRA, PointWalks, Walker
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.geography import (
    METRES_PER_DEGREE,
    Point,
    measure_great_circle,
)
from tubeplan.timetable.records import BUS
from tubeplan.timetable.timetable import Timetable

MIN_SPEED_KMH, MAX_SPEED_KMH = 1, 12
MAX_CACHED_PLACES = 2**14


class Places:
    def __init__(self, timetable: Timetable) -> None:
        self.timetable = timetable
        self.names, self.walker = Names(timetable), Walker(timetable)
        self._find_cached = lru_cache(MAX_CACHED_PLACES)(self._find_or_describe_error)
        self._get_variant = lru_cache(8)(self._build_variant)

    @cached_property
    def index(self) -> PlaceIndex:
        return load_place_index(self.timetable)

    def with_walk_speed(self, speed_kmh: float | None, step_free: bool = False) -> Places:
        """Return a `Places` whose walks are at `speed_kmh`, and avoid steps if `step_free`."""
        step_free = step_free and STREETS_EXTRA in self.timetable.array_extras
        if speed_kmh is None and not step_free:
            return self
        speed_kmh = DEFAULT_SPEED_KMH if speed_kmh is None else speed_kmh
        is_number = isinstance(speed_kmh, int | float | np.number) and not isinstance(
            speed_kmh, bool
        )
        if not (is_number and MIN_SPEED_KMH <= speed_kmh <= MAX_SPEED_KMH):
            raise BadInput(
                f"The walking speed must be from {MIN_SPEED_KMH} to {MAX_SPEED_KMH} km/h, "
                f"not {quote_value(speed_kmh)}."
            )
        return self._get_variant(float(speed_kmh), bool(step_free))

    def find(self, value: object, modes: Sequence[str] = ()) -> Place:
        """Return the place of `value`, a text or a (latitude, longitude) pair.

        A point's walks go to the stations of `modes`. Raise `BadInput` if there is no such place.
        """
        place = self._find_cached(_check_value(value), tuple(modes))
        if isinstance(place, str):
            raise BadInput(place)
        return place

    def find_all(
        self, values: Iterable[object], modes: Sequence[str] = ()
    ) -> list[Place | BadInput]:
        """Return the place or the error of each of `values`. Walks are computed in one batch."""
        results = [self._try_resolve(value, modes) for value in values]
        points = {
            row: (place, place.position)
            for row, place in enumerate(results)
            if isinstance(place, Place) and place.position
        }
        if not points:
            return results
        walks = self.walker.find_walks(np.array([point for _, point in points.values()]), modes)
        rows, routed = _list_walk_rows(walks), walks.is_routed.any()
        ranges = pairwise(walks.indptr.tolist())
        for (row, (place, point)), (start, end) in zip(points.items(), ranges, strict=True):
            if routed:
                stations = walks.stations[start:end][walks.is_routed[start:end]]
                place = place._replace(routed_stations=frozenset(stations.tolist()))
            results[row] = (
                place._replace(walks=rows[start:end])
                if start < end
                else self._build_range_error(place, point, modes)
            )
        return results

    def resolve(self, value: object, modes: Sequence[str] = ()) -> Place:
        """Return the place of `value` as `find` does, but without a point's walks."""
        value = _check_value(value)
        if isinstance(value, str):
            if not (point := read_coordinates(value)):
                return self._adapt_to_buses(self._resolve_name(value, modes), modes)
            value = point
        return Place(format_point(value), (), position=value)

    def find_departure_place(
        self, value: object, modes: Sequence[str] = (), lines: Sequence[int] | None = None
    ) -> Place:
        """Return the stations or bus stops whose departures `value` asks for."""
        from tubeplan.places.boarding import BoardingFinder

        finder = BoardingFinder(self.timetable, self.names, self.walker, self.resolve)
        return finder.find(value, modes, lines)

    def find_direct_walk(self, origin: Place, destination: Place) -> DirectWalk | None:
        """Return the shortest walk between two places, or None if it is too long or is no walk."""
        pairs = [
            (start, end)
            for start in self.walker.list_points(origin)
            for end in self.walker.list_points(destination)
            if _is_within(start, end, self.walker.max_metres)
        ]
        if not pairs or not set(origin.stations).isdisjoint(destination.stations):
            return None
        (starts, ends), rows = np.array(pairs).swapaxes(0, 1), np.arange(len(pairs))
        seconds, is_routed = self.walker.measure_pairs(starts, ends, rows, rows)
        if seconds[best := seconds.argmin()] > self.walker.max_seconds:
            return None
        way_seconds = sum(
            self.walker.get_way_seconds(np.array(place.stations))[:, column].min()
            for column, place in enumerate((origin, destination))
            if place.stations
        )
        return DirectWalk(int(seconds[best]), int(way_seconds), not is_routed[best])

    def find_nearest(
        self, place: Place, count: int, modes: Sequence[str] = (), *, bus_stops: bool = False
    ) -> list[tuple[int, int]]:
        """Return the `count` nearest stations of `modes`, each with the seconds to its entrance."""
        if all(math.isnan(lat) for lat, _ in self.walker.list_points(place)):
            raise BadInput(f"The network does not say where {place.name} is.")
        return self.walker.find_nearest(place, count, self.index.mask_listed(modes, bus_stops))

    def list_stations(self, modes: Sequence[str] = (), bus_stops: bool = False) -> list[int]:
        """Return the stations of `modes` that `PlaceIndex.mask_listed` selects."""
        return list(self.index.mask_listed(modes, bus_stops).nonzero()[0].tolist())

    def list_completions(self, prefix: str) -> list[str]:
        """Return the names that start with `prefix`, in any case.

        Streets and bus stops are offered only where no station or other place matches.
        """
        prefix, table = prefix.casefold(), self.index.table
        names = list(table.scan_prefix(RAIL_TIER + COMPLETION + prefix))
        if prefix and Capability.LONDON_PLACES in self.timetable.capabilities:
            from tubeplan.places.gazetteer import AREA, LANDMARK, STREET, VENUE, list_completions

            names += list_completions(prefix, (LANDMARK, AREA, VENUE))
            names = names or list_completions(prefix, (STREET,))
        return list(dict.fromkeys(names or table.scan_prefix(BUS_TIER + COMPLETION + prefix)))

    def _build_variant(self, speed_kmh: float, step_free: bool) -> Places:
        variant = copy(self)
        variant.walker = Walker(self.timetable, speed_kmh, step_free)
        variant._find_cached = lru_cache(MAX_CACHED_PLACES)(variant._find_or_describe_error)
        return variant

    def _find_or_describe_error(self, value: str | Point, modes: tuple[str, ...]) -> Place | str:
        """Return the place, or the message of its error so that the cache keeps that too."""
        (place,) = self.find_all([value], modes)
        return str(place) if isinstance(place, BadInput) else place

    def _try_resolve(self, value: object, modes: Sequence[str]) -> Place | BadInput:
        try:
            return self.resolve(value, modes)
        except BadInput as error:
            return error

    def _resolve_name(self, text: str, modes: Sequence[str]) -> Place:
        if Capability.LONDON_PLACES not in self.timetable.capabilities:
            return self.names.find_place(text, modes)
        # A postcode has a digit, and no station's name, id or code has the form of one.
        if not text.replace(" ", "").isalpha():
            from tubeplan.places.postcodes import find_postcode

            if place := find_postcode(text):
                return place
        if place := self.names.find_exact(text, self.names.rail, modes):
            return place
        from tubeplan.places.london import LondonResolver

        return LondonResolver(self.timetable, self.names).resolve(text, modes)

    def _adapt_to_buses(self, place: Place, modes: Sequence[str]) -> Place:
        """Return a station as a point, if `modes` has the bus and none of the station's modes."""
        if BUS not in modes or not place.stations:
            return place
        point = self.walker.list_points(place)[0]
        if self.index.mask_modes(modes)[list(place.stations)].any() or math.isnan(point[0]):
            return place
        return place._replace(stations=(), position=point)

    def _build_range_error(self, place: Place, point: Point, modes: Sequence[str]) -> BadInput:
        """Return the error for a `point` with no station of `modes` within the longest walk."""
        positions = self.timetable.station_positions
        stations = (self.index.mask_modes(modes) & ~np.isnan(positions[:, 0])).nonzero()[0]
        if not len(stations):
            return BadInput("The network does not say where its stations are. Name a station.")
        metres = measure_great_circle(np.array(point), positions[stations])
        nearest, min_metres = self.timetable.stations[stations.item(metres.argmin())], metres.min()
        is_swapped = (
            min_metres > 500_000
            and self.walker.find_walks(np.array([point[::-1]]), modes).indptr[1]
        )
        has_thames = Capability.THAMES in self.timetable.capabilities
        barrier = " across the Thames" if has_thames else " in a straight line"
        kind = f"{' or '.join(modes)} " if 0 < len(modes) < len(self.timetable.modes) else ""
        return BadInput(
            f"{place.name} is over {self.walker.max_seconds // 60} minutes' walk from every "
            f"{kind}station. The nearest is {nearest.label}, {min_metres / 1000:,.1f} km away"
            f"{barrier if min_metres < self.walker.max_metres else ''}."
            + (" Give the latitude first, then the longitude." if is_swapped else "")
        )


def _check_value(value: object) -> str | Point:
    return check_name(value) if isinstance(value, str) else check_point(value)


def _is_within(start: Point, end: Point, max_metres: float) -> bool:
    """Return whether the straight line may be within `max_metres`. False for NaN."""
    east = ((end[1] - start[1] + 180) % 360 - 180) * math.cos(math.radians(start[0]))
    return math.hypot(end[0] - start[0], east) * METRES_PER_DEGREE <= 1.01 * max_metres


def _list_walk_rows(walks: PointWalks) -> tuple[tuple[int, int, int], ...]:
    """Return the rows of `Place.walks` for all points of `walks`."""
    columns: IntArray = np.array([walks.stations, walks.access_seconds, walks.egress_seconds])
    if columns.size > (max_value := int(columns.max(initial=0))):
        columns = np.arange(max_value + 1).astype(object)[columns]  # equal values share an int
    return tuple(zip(*columns.tolist(), strict=True))
