"""Journeys that must call at given places: a copy of every stop for each stage.

Stop s, when k of the places have been passed, has the index `k * len(stops) + s`. A journey starts
in the first copy and ends in the last, so no search needs to know about stages.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from tubeplan.arrays import IntArray, build_indptr, expand_csr_rows, sort_unique
from tubeplan.network.active_trips import ActiveTrips
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import NO_PICKUP


class ViaStages:
    def __init__(self, timetable: Timetable, places: Sequence[frozenset[int]]) -> None:
        self._stop_station, self._stop_count = timetable.stop_station, len(timetable.stops)
        self.count = len(places) + 1
        # By stage and station: the stage after a call there.
        self._next: IntArray = np.arange(self.count)[:, None].repeat(len(timetable.stations), 1)
        for stage, place in reversed(list(enumerate(places))):
            self._next[stage, list(place)] = self._next[stage + 1, list(place)]

    def list_stages(self, station: int, place_station: int, is_origin: bool) -> list[int]:
        """Return the stages at which a journey may start or end at `station`.

        `place_station` is the station that it walks from or to, or -1 for a point.
        """
        stages = range(self.count)
        at_place = self._next[:, place_station].tolist() if place_station >= 0 else stages
        if is_origin:
            return [self._next.item(at_place[0], station)]
        return [stage for stage in stages if at_place[stage] == stages[-1]]

    def copy_transfers(self, rows: IntArray) -> IntArray:
        """Return `rows`, which start with two stops, for every stage."""
        stage = np.arange(self.count).repeat(len(rows))
        copies = np.tile(rows, (self.count, 1))
        copies[:, 0] += stage * self._stop_count
        end_stations = self._stop_station[copies[:, 1]]
        copies[:, 1] += self._next[stage, end_stations] * self._stop_count
        return copies

    def copy_trips(self, active: ActiveTrips) -> ActiveTrips:
        """Return copies of each pattern that pick up at one stage, until the next place."""
        copies: list[tuple[int, int, int]] = []  # pattern, calls skipped, calls kept
        calls, stages, boarding_stages = list[int](), list[int](), list[int]()
        after, indptr = self._next.tolist(), active.pattern_indptr.tolist()
        stations = self._stop_station[active.stop].tolist()
        for pattern in sort_unique(active.trip_pattern).tolist():
            start, end = indptr[pattern : pattern + 2]
            for stage in range(self.count):
                passed = (c + 1 for c in range(start, end) if after[stage][stations[c]] != stage)
                for first in (call for call in (start, *passed) if call < end - 1):
                    copies.append((pattern, first - start, end - first))
                    calls += range(first, end)
                    along = accumulate(stations[first:end], lambda k, s: after[k][s], initial=stage)
                    stages += list(along)[1:]
                    boarding_stages += [stage] * (end - first)
        original, skipped, lengths = np.array(copies, int).reshape(-1, 3).T
        call, call_stage = np.array(calls, int), np.array(stages, int)
        flags = active.flags[call] | (call_stage != boarding_stages) * np.uint8(NO_PICKUP)
        stop = active.stop[call] + call_stage * self._stop_count
        trips, copy = expand_csr_rows(build_indptr(original, len(indptr) - 1), active.trip_pattern)
        patterns = np.append(0, lengths.cumsum()), active.call[call], stop, flags
        return active.reassign_trips(patterns, trips, copy, skipped[copy])
