"""The transfers and walks that join London's bus stops to each other and to rail stations."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from tubeplan.arrays import BoolArray, IntArray, build_indptr, expand_csr_rows, mark_run_starts
from tubeplan.places import river
from tubeplan.sources.tfl.changes import LIFT_SECONDS, list_way_seconds
from tubeplan.sources.tfl.walks import mark_runway_crossings
from tubeplan.timetable.concatenate import concatenate_timetables
from tubeplan.timetable.geography import METRES_PER_DEGREE, WALK_METRES_PER_SECOND
from tubeplan.timetable.rules import expand_pairs
from tubeplan.timetable.timetable import GUESSED_WALK, Timetable

STOP_WALK_METRES, STATION_WALK_METRES = 400, 640
BUS_TRANSFER_SECONDS = 60  # to board a bus after any walk, or at the same stop
MIN_WALK_SECONDS = 30


def add_buses(rail: Timetable, buses: Timetable) -> Timetable:
    """Return `rail` followed by `buses`, which has one stop per station, joined on foot."""
    london = concatenate_timetables([rail, buses])
    is_bus = np.arange(len(london.stations)) >= len(rail.stations)
    walks = _find_walks(london, is_bus)
    bus_stations = np.flatnonzero(is_bus)
    same_stop = np.column_stack([bus_stations, bus_stations, np.zeros_like(bus_stations)])
    start, end, seconds = expand_pairs(np.vstack([walks, same_stop]), london.stop_station).T
    way_in, way_out = np.vstack([list_way_seconds(rail), np.zeros((len(buses.stops), 2), int)]).T
    seconds = (
        way_out[start] + seconds + way_in[end] + BUS_TRANSFER_SECONDS * (end >= len(rail.stops))
    )
    has_lifts = np.append(~rail.mark_stops("tram"), np.zeros(len(buses.stops), bool))
    step_free_seconds = seconds + LIFT_SECONDS * (has_lifts[start] | has_lifts[end])
    walks[:, 2] = walks[:, 2].clip(min=MIN_WALK_SECONDS)
    return replace(
        london,
        transfers=np.vstack(
            [london.transfers, np.column_stack([start, end, seconds, step_free_seconds])]
        ),
        walks=np.vstack([london.walks, np.insert(walks, 3, GUESSED_WALK, axis=1)]),
    )


def _find_walks(london: Timetable, is_bus: BoolArray) -> IntArray:
    """Return rows of from station, to station and seconds, with a bus stop at one end or both.

    A walk is kept only if each bus stop in it is, for some pattern, the nearest to the other end.
    """
    positions = london.station_positions
    scale = METRES_PER_DEGREE * np.array([1, np.cos(np.radians(positions[:, 0].mean()))])
    pairs = KDTree(positions * scale).query_pairs(STATION_WALK_METRES, output_type="ndarray")
    pairs = pairs[is_bus[pairs].any(axis=1)]
    ends = positions[pairs[:, 0]], positions[pairs[:, 1]]
    metres = river.measure_walks(*ends)
    limit = np.where(is_bus[pairs].all(axis=1), STOP_WALK_METRES, STATION_WALK_METRES)
    is_near = (metres <= limit) & ~mark_runway_crossings(*ends)
    walks = np.column_stack([pairs[is_near], np.rint(metres[is_near] / WALK_METRES_PER_SECOND)])
    stations = np.flatnonzero(is_bus)
    same_stop = np.column_stack([stations, stations, np.full(len(stations), -1)])
    start, end, seconds = np.vstack([walks, walks[:, [1, 0, 2]], same_stop]).astype(int).T
    indptr = london.trips.pattern_bounds
    boards = _mark_nearest_calls(london, start, end, seconds, indptr[1:] - 1) | ~is_bus[end]
    alights = _mark_nearest_calls(london, end, start, seconds, indptr[:-1]) | ~is_bus[start]
    return np.column_stack([start, end, seconds]).compress(boards & alights & (start != end), 0)


def _mark_nearest_calls(
    london: Timetable, source: IntArray, target: IntArray, seconds: IntArray, excluded: IntArray
) -> BoolArray:
    """Return, by walk, whether `target` is the nearest station to `source` on some pattern.

    The calls in `excluded` do not count.
    """
    call_station = np.delete(london.stop_station[london.trips.call_stop], excluded)
    order = call_station.argsort(kind="stable")
    call_pattern = np.delete(london.trips.call_pattern, excluded)[order]
    walk, call = expand_csr_rows(build_indptr(call_station[order], len(london.stations)), target)
    keys = source[walk] << 32 | call_pattern[call]
    order = np.lexsort((target[walk], seconds[walk], keys))
    is_nearest = np.zeros(len(source), bool)
    nearest = order[mark_run_starts(keys[order])]
    is_nearest[walk[nearest]] = True
    return is_nearest
