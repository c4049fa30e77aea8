"""The transfers between stops, and the street walks between a place and stations."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import BoolArray, IntArray
from tubeplan.kernels.graph import group_by_key
from tubeplan.network.filters import NetworkFilter
from tubeplan.network.step_free import StepFree
from tubeplan.network.via import ViaStages
from tubeplan.places.place import Place
from tubeplan.timetable.timetable import GUESSED_WALK, LONG_WALK, STEPPED_WALK, Timetable

MAX_CACHED_PLACES = 2048


class Transfers(NamedTuple):
    """CSR rows by the stop that is left, as int32."""

    indptr: IntArray
    to_stop: IntArray
    seconds: IntArray

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self)


class StreetWalk(NamedTuple):
    station: int
    seconds: int
    flags: int
    place_station: int  # the place's own station at the other end, or -1 for a point

    @property
    def is_guessed(self) -> bool:
        return bool(self.flags & GUESSED_WALK)


def build_transfers(
    timetable: Timetable,
    network_filter: NetworkFilter,
    step_free: StepFree | None,
    stages: ViaStages,
    is_stop_excluded: BoolArray | None,
) -> Transfers:
    rows = timetable.transfers
    if is_stop_excluded is not None:
        rows = rows.compress(~is_stop_excluded.take(rows[:, 0]), 0)
        rows = rows.compress(~is_stop_excluded.take(rows[:, 1]), 0)
    if step_free:
        rows = rows[step_free.mark_joined(rows[:, 0], rows[:, 1]) & (rows[:, 3] >= 0)]
    if network_filter.via:
        rows = stages.copy_transfers(rows)
    from_stop, to_stop, seconds = (rows[:, i].copy() for i in (0, 1, 3 if step_free else 2))
    if (scale := network_filter.walk_time_scale) != 1:
        station = np.tile(timetable.stop_station, stages.count)
        is_street = station[from_stop] != station[to_stop]
        seconds[is_street] = np.rint(seconds[is_street] * scale)
    stops = np.arange(len(timetable.stops) * stages.count + 1, dtype=np.int32)
    return Transfers(from_stop.searchsorted(stops).astype(np.int32), to_stop, seconds)


class StreetWalks:
    def __init__(
        self, timetable: Timetable, network_filter: NetworkFilter, is_station_closed: BoolArray
    ) -> None:
        self._walks, self._filter = timetable.walks, network_filter
        self._is_closed = is_station_closed.data
        self._index = [group_by_key(self._walks[:, i], len(timetable.stations)) for i in (1, 0)]
        self.find_walks = lru_cache(MAX_CACHED_PLACES)(self._list_walks)

    def _list_walks(self, place: Place, is_origin: bool) -> dict[int, StreetWalk]:
        """Return, by station, the best walk from or to `place`. Its own stations take no time."""
        walks = {station: StreetWalk(station, 0, 0, station) for station in place.stations}
        for station, seconds_in, seconds_out in place.walks:
            if not self._is_closed[station]:
                seconds = seconds_in if is_origin else seconds_out
                flags = 0 if station in place.routed_stations else GUESSED_WALK
                walks[station] = StreetWalk(station, seconds, flags, -1)
        indptr, order = self._index[is_origin]
        scale, step_free = self._filter.walk_time_scale, self._filter.step_free
        stored = [
            StreetWalk(row[is_origin], round(row[2] * scale), row[3], own)
            for own in place.stations
            if not self._is_closed[own]
            for row in self._walks[order[indptr[own] : indptr[own + 1]]].tolist()
            if not (self._is_closed[row[is_origin]] or (step_free and row[3] & STEPPED_WALK))
        ]
        for walk in sorted(stored, key=lambda walk: (walk.flags & LONG_WALK, walk.seconds)):
            walks.setdefault(walk.station, walk)
        return walks
