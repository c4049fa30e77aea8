"""The journey that is only a walk, for one pair of places and for many."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.places.finder import Places
from tubeplan.places.grid import build_grid
from tubeplan.places.place import Place
from tubeplan.routing.footpaths import get_walk_penalty
from tubeplan.routing.objective import Candidate, Penalties, get_sort_key
from tubeplan.timetable.capabilities import Capability

MAX_CREDITED_SECONDS = 15 * 60  # a longer walk gets no credit for the ways in and out
Ends = tuple[Sequence[Place], Sequence[Place]]


def find_direct_walk(
    network: FilteredNetwork,
    places: Places,
    penalties: Penalties,
    origin: Place,
    destination: Place,
) -> Candidate | None:
    """Return the better of the network's own walk and the one that `places` measures."""
    if network.filter.via:
        return None
    candidates = []
    if origin.stations and destination.stations:
        walks = network.street_walks.find_walks(origin, True)
        for walk in (walks[station] for station in destination.stations if station in walks):
            candidates.append(Candidate(walk.seconds, get_walk_penalty(penalties, *walk[1:3])))
    if origin.stations and not set(origin.stations).isdisjoint(destination.stations):
        return Candidate(0, 0)
    if _is_measured(network, origin, destination) and (
        measured := places.find_direct_walk(origin, destination)
    ):
        penalty = _get_penalty(penalties, *measured[:2])
        candidates.append(Candidate(measured.seconds, penalty, is_routed=not measured.guessed))
    return min(candidates, key=get_sort_key) if candidates else None


def tabulate_direct_walks(
    network: FilteredNetwork,
    places: Places,
    penalties: Penalties,
    ends: Ends,
) -> IntArray:
    """Return `find_direct_walk` by origin and destination: the seconds, or -1, and the penalty."""
    origins, destinations = ends
    table = np.full((len(origins), len(destinations), 2), -1, np.int32)
    if network.filter.via:
        return table
    has_points = [np.array([bool(place.position) for place in side]) for side in ends]
    if has_points[0].any() or has_points[1].any() or _has_station_walks(network):
        row, column, seconds, way_seconds = _measure_walks(places, ends)
        is_open = [np.array([_is_open(network, place) for place in side]) for side in ends]
        penalty = _get_penalty(penalties, seconds, way_seconds)
        for cells, values in zip(table.reshape(-1, 2).T, (seconds, penalty), strict=True):
            cells[row * len(destinations) + column] = values
        table[~is_open[0]] = table[:, ~is_open[1]] = -1
        if not _has_station_walks(network):
            table[np.ix_(~has_points[0], ~has_points[1])] = -1
    for row_index, column_index, walk in _list_stored_walks(network, penalties, ends):
        known = table[row_index, column_index].tolist()
        if (
            known[0] < 0
            or not walk.seconds
            or get_sort_key(walk) < get_sort_key(Candidate(known[0], known[1]))
        ):
            table[row_index, column_index] = walk[:2]
    return table


def _measure_walks(places: Places, ends: Ends) -> tuple[IntArray, ...]:
    """Return the row, column, seconds and way seconds of each pair's `find_direct_walk`."""
    walker, owners, points, ways = places.walker, [], [], []
    for side, members in enumerate(ends):
        listed = [walker.list_points(place) for place in members]
        owners.append(np.arange(len(members)).repeat([len(each) for each in listed]))
        points.append(np.array([point for each in listed for point in each]).reshape(-1, 2))
        ways.append(np.zeros(len(members), int))
        for index, place in enumerate(members):
            if place.stations:
                ways[-1][index] = walker.get_way_seconds(np.array(place.stations))[:, side].min()
    known = (~np.isnan(points[0][:, 0])).nonzero()[0]
    grid = build_grid(points[1], np.arange(len(points[1])))
    start, end = grid.find_candidates(points[0][known], 1.01 * walker.max_metres)
    seconds = walker.measure_pairs(points[0], points[1], known[start], end)[0]
    kept = (seconds <= walker.max_seconds).nonzero()[0]
    if len(owners[0]) > len(ends[0]) or len(owners[1]) > len(ends[1]):
        kept = kept[np.argsort(-seconds[kept])]  # so that a pair's shortest walk is written last
    row, column = owners[0][known[start[kept]]], owners[1][end[kept]]
    return row, column, seconds[kept].astype(int), ways[0][row] + ways[1][column]


def _list_stored_walks(
    network: FilteredNetwork, penalties: Penalties, ends: Ends
) -> Iterator[tuple[int, int, Candidate]]:
    columns_at = defaultdict(list)
    for column, place in enumerate(ends[1]):
        for station in place.stations:
            columns_at[station].append(column)
    for row, place in enumerate(ends[0]):
        for walk in network.street_walks.find_walks(place, True).values() if place.stations else ():
            for column in columns_at.get(walk.station, ()):
                yield row, column, Candidate(walk.seconds, get_walk_penalty(penalties, *walk[1:3]))


def _has_station_walks(network: FilteredNetwork) -> bool:
    """Between stations, a measured walk is comparable only if their ways in and out are known."""
    return Capability.PASSENGER_TIMES in network.timetable.capabilities


def _is_open(network: FilteredNetwork, place: Place) -> bool:
    return not place.stations or not all(network.is_station_closed[s] for s in place.stations)


def _is_measured(network: FilteredNetwork, origin: Place, destination: Place) -> bool:
    is_comparable = origin.position or destination.position or _has_station_walks(network)
    return bool(is_comparable) and _is_open(network, origin) and _is_open(network, destination)


def _get_penalty[Number: (int, IntArray)](
    penalties: Penalties, seconds: Number, way_seconds: Number
) -> Number:
    credit = way_seconds * penalties.credits_station_ways * (seconds <= MAX_CREDITED_SECONDS)
    return seconds * penalties.per_second_walked - credit
