"""The track between stations, so that a closure also stops the trains that pass without calling."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from tubeplan.kernels.graph import Graph
from tubeplan.timetable.geography import measure_distance
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import THROUGH

Segment = tuple[int, int]  # the track from one station to its neighbour
# A path that is longer than the shortest by more than this ratio is on different track.
SAME_TRACK_RATIO = 1.3
PARALLEL_BRANCH_RATIO = 1.6


class Track:
    """The track that one line's trains run over."""

    def __init__(self, timetable: Timetable, line: int) -> None:
        self._timetable, trips = timetable, timetable.trips
        indptr = trips.pattern_bounds
        is_line_pattern = (trips.call_line[indptr[:-1]] == line) & (
            trips.pattern_flags & THROUGH == 0
        )
        self._patterns = sorted(
            {
                tuple(trips.call_stop[indptr[p] : indptr[p + 1]].tolist())
                for p in np.flatnonzero(is_line_pattern)
            }
        )
        self._patterns_by_stop = defaultdict(list)
        for pattern in self._patterns:
            for stop in set(pattern):
                self._patterns_by_stop[stop].append(pattern)
        self.get_hop_segments = lru_cache(None)(self._find_hop_segments)

    @cached_property
    def segments(self) -> frozenset[Segment]:
        hops = {hop for pattern in self._patterns for hop in pairwise(pattern)}
        return frozenset().union(*(self.get_hop_segments(*hop) for hop in hops))

    @cached_property
    def stations(self) -> list[int]:
        """The stations at which the line calls, sorted by index."""
        return sorted(set(self._get_stations(self._patterns_by_stop)))

    def find_path_segments(self, start: int, end: int) -> frozenset[Segment]:
        """Return the segments of the shortest path from station `start` to station `end`."""
        return frozenset(pairwise(self._find_shortest_path(start, end)))

    def find_section_segments(self, start: int, end: int) -> frozenset[Segment]:
        """Return the segments between two stations, in both directions and on each branch."""
        if not (
            shortest := self._find_shortest_path(start, end) or self._find_shortest_path(end, start)
        ):
            return frozenset()
        calls = [self._get_stations(pattern) for pattern in self._patterns]
        paths = [shortest, *_slice_between(calls, start, end), *_slice_between(calls, end, start)]
        limit = self._measure_metres(shortest) * PARALLEL_BRANCH_RATIO
        passed = {
            station for path in paths if self._measure_metres(path) <= limit for station in path
        }
        return frozenset(segment for segment in self.segments if passed.issuperset(segment))

    def _find_shortest_path(self, start: int, end: int) -> tuple[int, ...]:
        segments = sorted(self.segments)
        tails, heads = np.array(segments, int).reshape(-1, 2).T
        lengths = [self._measure_metres(segment) for segment in segments]
        graph = Graph(len(self._timetable.stations), tails, heads, lengths)
        predecessor, path = graph.run_dijkstra([start], [0])[1], [end]
        while predecessor[path[-1]] >= 0:
            path.append(predecessor.item(path[-1]))
        return tuple(reversed(path)) if len(path) > 1 else ()

    def _find_hop_segments(self, start: int, end: int) -> frozenset[Segment]:
        """Return the segments that a hop from stop `start` to stop `end` runs over."""
        ends = self._get_stations((start, end))
        limit = self._measure_metres(ends) * SAME_TRACK_RATIO
        paths = map(
            self._get_stations,
            sorted(set(_slice_between(self._patterns_by_stop.get(start, ()), start, end))),
        )
        most_detailed = max(
            (path for path in paths if self._measure_metres(path) <= limit), key=len, default=ends
        )
        return frozenset(pairwise(most_detailed))

    def _get_stations(self, stops: Iterable[int]) -> tuple[int, ...]:
        return tuple(map(self._timetable.stop_station.item, stops))

    def _measure_metres(self, path: Sequence[int]) -> float:
        """Return the length of `path`. A station with no position is 1 m from its neighbours."""
        stations = self._timetable.stations
        return sum(max(1, measure_distance(stations[a], stations[b])) for a, b in pairwise(path))


@lru_cache(32)
def get_track(timetable: Timetable, line: int) -> Track:
    return Track(timetable, line)


def _slice_between(
    sequences: Iterable[tuple[int, ...]], start: int, end: int
) -> Iterator[tuple[int, ...]]:
    for sequence in sequences:
        if start in sequence and end in sequence[(first := sequence.index(start)) :]:
            yield sequence[first : sequence.index(end, first) + 1]
