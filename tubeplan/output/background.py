"""The network's track, which is drawn faintly under a map."""

import numpy as np

from tubeplan.arrays import IntArray, rank_in_group, sort_unique
from tubeplan.timetable.geography import measure_great_circle
from tubeplan.timetable.timetable import Timetable


def find_track(timetable: Timetable) -> tuple[IntArray, IntArray]:
    """Return lines, and for each a pair of stations that it joins without skipping another.

    Buses are left out of a network that has any other mode.
    """
    trips, station_count = timetable.trips, len(timetable.stations)
    is_drawn = ~timetable.mark_lines("bus")
    is_hop = np.diff(trips.call_pattern) == 0
    hops = np.flatnonzero(is_hop & is_drawn[trips.call_line[:-1]] if is_drawn.any() else is_hop)
    low, high = np.sort(timetable.stop_station[trips.call_stop[[hops, hops + 1]]], axis=0)
    shape = len(timetable.lines), station_count, station_count
    keys = sort_unique(np.ravel_multi_index((trips.call_line[hops], low, high), shape))
    line, low, high = np.unravel_index(keys, shape)
    # A hop is track if it is one of the two shortest of its line at either end.
    metres = measure_great_circle(*timetable.station_positions[[low, high]])
    line_at_station = np.tile(line * station_count, 2) + np.append(low, high)
    order, is_track = np.lexsort((np.tile(metres, 2), line_at_station)), np.zeros(len(line), bool)
    ranks = rank_in_group(line_at_station[order])
    is_track[order[ranks < 2] % len(line)] = True
    return line[is_track], np.column_stack([low, high])[is_track]
