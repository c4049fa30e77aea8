"""The map that the reference models learn: one mode's stations, with running times only."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from tubeplan.arrays import BoolArray, FloatArray, IntArray, expand_csr_rows
from tubeplan.errors import BadInput
from tubeplan.timetable.calendar import HOUR_SECONDS, SATURDAY, SUNDAY
from tubeplan.timetable.geography import measure_offset
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import NO_DROP_OFF, NO_PICKUP, THROUGH

MAX_STATIONS = 1000  # the labels grow with the square of this
WEDNESDAY = 2
DAYTIME_HOURS = 10, 16
MIN_PATTERN_TRIPS = 3  # within DAYTIME_HOURS


class MapLeg(NamedTuple):
    """A ride on one train, along a real calling pattern."""

    token: int  # a line and direction
    stations: tuple[int, ...]
    seconds: int


def list_leg_stations(legs: Sequence[MapLeg]) -> tuple[int, ...]:
    return legs[0].stations[:1] + tuple(s for leg in legs for s in leg.stations[1:]) if legs else ()


class StationMap:
    """A map with its own station indices. `stations` maps them to the network's."""

    def __init__(self, timetable: Timetable) -> None:
        self.timetable, self.stations = timetable, timetable.list_stations(timetable.modes[0])
        self.size = len(self.stations)
        if self.size > MAX_STATIONS:
            raise BadInput(f"A reference model can learn at most {MAX_STATIONS} stations.")
        self.station_indices = {station: index for index, station in enumerate(self.stations)}
        seconds: dict[tuple[tuple[int, str], tuple[int, ...]], int] = {}
        hops: set[tuple[int, int, int, int]] = set()
        for calls, hop_seconds in _list_weekday_patterns(timetable):
            stops, lines, flags = (
                getattr(timetable.trips, column)[calls].tolist()
                for column in ("call_stop", "call_line", "call_flags")
            )
            stations = tuple(self.station_indices[timetable.stops[stop].station] for stop in stops)
            hops.update(zip(stations, stations[1:], lines, hop_seconds, strict=False))
            offsets = [0, *accumulate(hop_seconds)]
            for boarding, alighting in _list_rides(stations, flags):
                key = (
                    (lines[boarding], timetable.stops[stops[boarding]].direction),
                    stations[boarding : alighting + 1],
                )
                seconds[key] = min(
                    offsets[alighting] - offsets[boarding], seconds.get(key, offsets[-1])
                )
        if not seconds:
            raise BadInput("No trip of this network runs on an ordinary day, so it has no map.")
        self.tokens = sorted({token for token, _ in seconds})
        token_indices = {token: index for index, token in enumerate(self.tokens)}
        self.legs = sorted(
            MapLeg(token_indices[t], leg_stations, s) for (t, leg_stations), s in seconds.items()
        )
        self.hops: IntArray = np.array(sorted(hops))  # (hops, 4): from, to, line and seconds

    @property
    def identity(self) -> list[str]:
        """The station ids and tokens that a model's weights depend on."""
        tokens = [f"{self.timetable.lines[line].id} {direction}" for line, direction in self.tokens]
        return [*(self.timetable.stations[station].id for station in self.stations), *tokens]

    @cached_property
    def legs_from(self) -> list[list[MapLeg]]:
        """The legs that start at each station."""
        legs: list[list[MapLeg]] = [[] for _ in range(self.size)]
        for leg in self.legs:
            legs[leg.stations[0]].append(leg)
        return legs

    @cached_property
    def legs_between(self) -> dict[tuple[int, int], list[MapLeg]]:
        """The legs by first and last station, fastest first."""
        legs = defaultdict(list)
        for leg in sorted(self.legs, key=lambda leg: leg.seconds):
            legs[leg.stations[0], leg.stations[-1]].append(leg)
        return dict(legs)

    @cached_property
    def hop_seconds(self) -> FloatArray:
        """(stations, stations): infinite between those that are not adjacent."""
        seconds = np.full((self.size, self.size), np.inf)
        np.minimum.at(seconds, (self.hops[:, 0], self.hops[:, 1]), self.hops[:, 3])
        np.fill_diagonal(seconds, np.inf)
        return seconds

    @cached_property
    def adjacent(self) -> BoolArray:
        adjacent: BoolArray = np.isfinite(self.hop_seconds)
        return adjacent

    @cached_property
    def optimum(self) -> tuple[FloatArray, FloatArray]:
        """The seconds and the hop count of the fastest route, each (stations, stations)."""
        # Each hop adds a fraction of a second, so the fraction in a total counts them.
        graph = csgraph.csgraph_from_dense(self.hop_seconds + 1 / 1024, null_value=np.inf)
        fraction, seconds = np.modf(csgraph.floyd_warshall(graph))
        return seconds, fraction * 1024

    def measure_running_seconds(self, stations: Sequence[int]) -> float:
        """Return the running time along `stations`, or infinity if it is empty."""
        return float(self.hop_seconds[stations[:-1], stations[1:]].sum()) if stations else np.inf

    @cached_property
    def node_features(self) -> FloatArray:
        """Position east and north, number of lines, and whether it is an interchange."""
        stations = [self.timetable.stations[station] for station in self.stations]
        centre = min(stations, key=lambda station: bool(np.isnan(station.lat)))
        position = np.nan_to_num([measure_offset(centre, station) for station in stations])
        calls = {(station, line) for *ends, line, _ in self.hops.tolist() for station in ends}
        lines = np.bincount([station for station, _ in calls], minlength=self.size)
        features = np.column_stack([position, lines, lines > 1])
        standardized: FloatArray = (features - features.mean(0)) / features.std(0).clip(min=1e-6)
        return standardized


get_station_map = lru_cache(2)(StationMap)


def _list_rides(stations: Sequence[int], flags: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yield the (boarding, alighting) positions of rides that repeat no station."""
    for boarding in (boarding for boarding, flag in enumerate(flags) if not flag & NO_PICKUP):
        for alighting in range(boarding + 1, len(stations)):
            if stations[alighting] in stations[boarding:alighting]:
                break
            if not flags[alighting] & NO_DROP_OFF:
                yield boarding, alighting


def _list_weekday_patterns(timetable: Timetable) -> Iterator[tuple[slice, list[int]]]:
    """Yield the calls and hop seconds of each weekday daytime pattern.

    A station with none, such as Olympia, takes the weekend's, or else those of any hour and day.
    """
    trips, stations = timetable.trips, timetable.stop_station[timetable.trips.call_stop]
    is_principal_line = np.array([line.mode == timetable.modes[0] for line in timetable.lines])
    is_eligible = np.logical_and.reduceat(
        is_principal_line[trips.call_line], trips.pattern_bounds[:-1]
    )
    is_eligible &= trips.pattern_flags & THROUGH == 0
    trip_pattern = trips.trip_pattern
    hours = trips.trip_start / HOUR_SECONDS
    daytime = (hours >= DAYTIME_HOURS[0]) & (hours < DAYTIME_HOURS[1])
    runs = [
        np.concatenate([each.runs[each.ordinary[day]] for each in timetable.calendars])
        for day in range(7)
    ]
    fallbacks = [
        (runs[day][trips.trip_service] & daytime, MIN_PATTERN_TRIPS)
        for day in (WEDNESDAY, SATURDAY, SUNDAY)
    ]
    is_served, seconds = np.zeros(len(timetable.stations), bool), dict[tuple[int, int], int]()
    for running, min_trips in [*fallbacks, (np.any(runs, axis=0)[trips.trip_service], 1)]:
        is_added = is_eligible & ~np.logical_and.reduceat(
            is_served[stations], trips.pattern_bounds[:-1]
        )
        is_added &= np.bincount(trip_pattern[running], minlength=len(is_added)) >= min_trips
        seconds = _measure_mean_hop_seconds(timetable, running & is_added[trip_pattern]) | seconds
        for pattern in np.flatnonzero(is_added).tolist():
            calls = slice(*trips.pattern_bounds[pattern : pattern + 2].tolist())
            is_served[stations[calls]] = True
            platforms = timetable.stop_platform[trips.call_stop[calls]].tolist()
            hops = pairwise(zip(platforms, stations[calls].tolist(), strict=True))
            yield calls, [seconds[platform, station] for (platform, _), (_, station) in hops]


def _measure_mean_hop_seconds(
    timetable: Timetable, is_selected: BoolArray
) -> dict[tuple[int, int], int]:
    """Return the selected trips' mean running plus dwell time, by platform and next station."""
    trips, timings = timetable.trips, timetable.trips.trip_timing[is_selected]
    trip, event = expand_csr_rows(trips.timing_bounds, timings)
    trip, event = trip[:-1][trip[1:] == trip[:-1]], event[:-1][trip[1:] == trip[:-1]]
    position = event - trips.timing_bounds[timings][trip]
    call = trips.pattern_bounds[trips.timing_pattern[timings]][trip] + position
    platform = timetable.stop_platform[trips.call_stop[call]]
    next_station = timetable.stop_station[trips.call_stop[call + 1]]
    keys, hop = np.unique(platform << 32 | next_station, return_inverse=True)
    run = np.bincount(hop, trips.arrivals[event + 1] - trips.departures[event]) / np.bincount(hop)
    dwell = np.bincount(hop, (trips.departures[event] - trips.arrivals[event]) * (position > 0))
    total = run + dwell / np.bincount(hop, position > 0).clip(min=1)
    return {
        divmod(key, 1 << 32): max(1, round(seconds))
        for key, seconds in zip(keys.tolist(), total.tolist(), strict=True)
    }
