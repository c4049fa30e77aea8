"""Step-free access: the stops that level paths, ramps and working lifts join."""

from collections.abc import Collection

import numpy as np

from tubeplan.arrays import BoolArray, IntArray
from tubeplan.kernels.graph import label_components
from tubeplan.timetable.timetable import Timetable

UNKNOWN = -1


class StepFree:
    def __init__(self, timetable: Timetable, broken_lifts: Collection[str] = ()) -> None:
        working = (lift.areas for lift in timetable.lifts if lift.id not in broken_lifts)
        links = np.array([(areas[0], area) for areas in working for area in areas[1:]], int)
        areas, street_area = timetable.stop_columns.areas, timetable.station_columns.street_area
        columns = links.ravel(), areas.values, street_area
        distinct, index = np.unique(np.concatenate(columns), return_inverse=True)
        link, stop_area, street = np.split(index, np.cumsum([len(each) for each in columns[:2]]))
        component = label_components(len(distinct), link[::2], link[1::2])

        # A train may stop at any of a platform's areas, so all must be in one component.
        area_stop = np.arange(len(timetable.stops)).repeat(np.diff(areas.indptr))
        self._component = np.full(len(timetable.stops), UNKNOWN)
        self._component[area_stop] = component[stop_area]
        is_conflicting = self._component[area_stop] != component[stop_area]
        self._component[area_stop[is_conflicting]] = UNKNOWN
        self.to_street: BoolArray = self._component == component[street][timetable.stop_station]

    def mark_joined(self, from_stops: IntArray, to_stops: IntArray) -> BoolArray:
        """Return whether each pair of stops is joined inside the station or by the street."""
        first, second = self._component[from_stops], self._component[to_stops]
        inside = (first == second) & (second != UNKNOWN)
        is_joined: BoolArray = inside | (self.to_street[from_stops] & self.to_street[to_stops])
        return is_joined
