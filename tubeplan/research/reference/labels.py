"""The reference models' labels: a few good routes for each pair, and the split of the pairs."""

import heapq
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.research.reference.station_map import MapLeg, StationMap, list_leg_stations

ROUTES_PER_PAIR = 3
HELD_OUT_SHARE = 0.1
SPLIT_SEED = 42

Route = Sequence[MapLeg]


class LabelRules(NamedTuple):
    change_seconds: int = 240
    max_changes: int = 2


def split_pairs(station_map: StationMap, by: str = "pairs") -> tuple[IntArray, IntArray]:
    """Return training and held-out pairs, each (pairs, 2), split by "pairs" or "destinations"."""
    seconds, random = station_map.optimum[0], np.random.default_rng(SPLIT_SEED)
    pairs = random.permutation(np.argwhere((seconds > 0) & (seconds < np.inf)))
    if by == "pairs":
        held_out = np.arange(len(pairs)) < round(len(pairs) * HELD_OUT_SHARE)
    else:
        ranks = random.permutation(station_map.size)
        held_out = ranks[pairs[:, 1]] < max(1, round(station_map.size * HELD_OUT_SHARE))
    return pairs[~held_out], pairs[held_out]


@lru_cache(3)
def enumerate_routes(station_map: StationMap, rules: LabelRules) -> list[list[list[Route]]]:
    """Return the label routes by origin and destination, fastest first, within `rules`."""
    search = _Enumerator(station_map, rules)
    return [search.enumerate_from(origin) for origin in range(station_map.size)]


class _Enumerator:
    """Dijkstra over (station, changes) with rides as edges, settling each state a few times."""

    def __init__(self, station_map: StationMap, rules: LabelRules) -> None:
        self.rules, self.size = rules, station_map.size
        token_line = [line for line, _ in station_map.tokens]
        self.outgoing_legs = [
            [
                (
                    leg.stations[-1],
                    leg.seconds,
                    _to_bitmask(leg.stations[1:]),
                    token_line[leg.token],
                    leg,
                )
                for leg in legs
            ]
            for legs in station_map.legs_from
        ]
        self.direct_rides = {
            (line, leg.stations[0], end)
            for legs in self.outgoing_legs
            for end, _, _, line, leg in legs
        }

    def enumerate_from(self, origin: int) -> list[list[Route]]:
        rules = self.rules
        routes: list[list[Route]] = [[] for _ in range(self.size)]
        # By maximum leg count and station: the (cost, visited) labels of minimum cost.
        best_labels: list[list[list[tuple[float, int]]]] = [
            [[(np.inf, 0)] * ROUTES_PER_PAIR for _ in range(self.size)]
            for _ in range(rules.max_changes + 1)
        ]
        settled: set[int] = set()
        heap: list[tuple[int, int, tuple[MapLeg, ...], int, int, int]] = [
            (0, 0, (), origin, 1 << origin, -1)
        ]
        while heap:
            cost, leg_count, route, current, visited, last_line = heapq.heappop(heap)
            if route:
                if (cost, visited) not in best_labels[leg_count - 1][current]:
                    continue
                # With no change penalty, routes through the same stations are duplicates.
                if len(routes[current]) < ROUTES_PER_PAIR and (
                    rules.change_seconds or visited * self.size + current not in settled
                ):
                    routes[current].append(route)
                    settled.add(visited * self.size + current)
                cost += rules.change_seconds
            if leg_count > rules.max_changes:
                continue
            for end, seconds, mask, line, leg in self.outgoing_legs[current]:
                if cost + seconds >= best_labels[leg_count][end][-1][0] or mask & visited:
                    continue
                if line == last_line and (line, route[-1].stations[0], end) in self.direct_rides:
                    continue
                label = cost + seconds, visited | mask
                if not rules.change_seconds and label in best_labels[leg_count][end]:
                    continue
                for bag in best_labels[leg_count:]:
                    if rules.change_seconds or label not in bag[end]:
                        bag[end] = sorted([*bag[end], label])[:ROUTES_PER_PAIR]
                heapq.heappush(heap, (label[0], leg_count + 1, (*route, leg), end, label[1], line))
        return routes


def _to_bitmask(stations: Sequence[int]) -> int:
    return sum(1 << station for station in stations)


def list_hop_samples(station_map: StationMap, routes: Sequence[Route]) -> IntArray:
    """Return a row for each hop: station, destination, next station, seconds and hops to go."""
    paths = list(map(list_leg_stations, routes))
    current = np.fromiter(chain.from_iterable(path[:-1] for path in paths), int)
    next_station = np.fromiter(chain.from_iterable(path[1:] for path in paths), int)
    steps = np.array([len(path) - 1 for path in paths])
    last = (steps.cumsum() - 1).repeat(steps)
    seconds = station_map.hop_seconds[current, next_station].astype(int)
    seconds_to_go = seconds.cumsum()[last] - seconds.cumsum() + seconds
    return np.stack(
        [
            current,
            next_station[last],
            next_station,
            seconds_to_go,
            last + 1 - np.arange(len(current)),
        ],
        1,
    )
