"""The requests that `bench` measures, each with the exact router's path."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cache, cached_property
from itertools import product

import numpy as np

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.filters import NetworkFilter, restrict_modes
from tubeplan.places.place import Place
from tubeplan.research.requests import (
    compute_best_costs,
    create_station_request,
    draw_day,
    draw_network_filter,
    draw_penalties,
    get_calendar_dates,
)
from tubeplan.routing.exact import ExactRouter
from tubeplan.routing.footpaths import list_access_legs
from tubeplan.routing.objective import PENALTIES, Path
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS
from tubeplan.timetable.timetable import Timetable

MAX_PAIRS = 80_000  # past this, destinations are sampled
BLOCK_PAIRS = 5000
DATE_COUNT, ARRIVE_BY_SHARE = 2, 0.25  # for each seed
SCENARIOS, MAX_SCENARIO_STOPS = 50, 100_000  # for each seed: a very large network gets fewer


class Sample:
    """The subset of `requests` that has a journey within a day, with the optimum of each."""

    def __init__(
        self,
        network: FilteredNetwork,
        pairs: IntArray,
        requests: Sequence[RoutingRequest],
        seed: int = 0,
    ) -> None:
        paths = [each.paths for each in ExactRouter().plan(network, requests)]
        seconds = compute_best_costs(network, requests, paths)
        kept = (seconds <= DAY_SECONDS).nonzero()[0]
        self.network, self.seed, self.pairs = network, seed, pairs[kept]
        self.unrouted_pairs: IntArray = np.delete(pairs, kept, axis=0)
        self.requests = [requests[index] for index in kept.tolist()]
        self.optimum: list[Path] = [paths[index][0] for index in kept.tolist()]
        self.optimum_seconds: FloatArray = seconds[kept]

    @cached_property
    def station_counts(self) -> IntArray:
        """The number of stations along the optimum of each typical request."""

        def count_hops(request: RoutingRequest, ride: tuple[int, int]) -> int:
            patterns = self.network.get_frequency_graph(request.time).list_patterns(*ride)
            return min(each.last_call - each.first_call for each in patterns)

        optima = zip(self.requests, self.optimum, strict=True)
        return np.array(
            [1 + sum(count_hops(r, ride) for ride in path.rides) for r, path in optima], int
        )


class Testbed:
    """A weekday daytime network: the Underground in London, and all modes elsewhere."""

    def __init__(self, timetable: Timetable) -> None:
        network_filter, self.stations = NetworkFilter(), np.arange(len(timetable.stations))
        if "tube" in timetable.modes:
            network_filter = restrict_modes(timetable, network_filter, ["tube"])
            self.stations = np.array(timetable.list_stations("tube"))
        self.timetable, self.network = timetable, FilteredNetwork(timetable, network_filter)
        self._list_legs = cache(
            lambda station, is_origin: list_access_legs(
                self.network, Place("", (station,)), PENALTIES["balanced"], is_origin
            )
        )
        self.stride = -(-(len(self.stations) ** 2) // MAX_PAIRS)
        self.name = "all pairs" if self.stride == 1 else f"1 destination in {self.stride}"
        self.time = next(filter(self._has_trips, self._list_times()), next(self._list_times()))

    def create_requests(self, destinations: IntArray) -> tuple[IntArray, list[RoutingRequest]]:
        """Return pairs and typical requests from every station to each of `destinations`."""
        pairs = [
            (a, b) for b, a in product(destinations.tolist(), self.stations.tolist()) if a != b
        ]
        requests = [
            RoutingRequest(
                self._list_legs(a, True), self._list_legs(b, False), self.time, typical=True
            )
            for a, b in pairs
        ]
        return np.array(pairs, int).reshape(-1, 2), requests

    def draw_samples(self, stride: int = 1) -> Iterator[Sample]:
        destinations = self.stations[:: self.stride * stride]
        size = max(1, BLOCK_PAIRS // len(self.stations))
        for first in range(0, len(destinations), size):
            yield Sample(self.network, *self.create_requests(destinations[first : first + size]))

    def _list_times(self) -> Iterator[int]:
        """Yield noon on an ordinary Wednesday, then fallbacks for a network with no trips then."""
        calendar, (first, last) = self.timetable.calendars[0], get_calendar_dates(self.timetable)
        days = [first + timedelta(day) for day in range(min((last - first).days + 1, 400))]
        days.sort(
            key=lambda day: (calendar.get_day_type(day) != calendar.ordinary[2], day.weekday() != 2)
        )
        for hour, day in product((12, 8, 17, 21, 1), days[:7]):
            yield calendar.get_day_start(day) + hour * HOUR_SECONDS

    def _has_trips(self, time: int) -> bool:
        return bool(self.network.get_frequency_graph(time).routes.slot_count)


def draw_timetabled_samples(
    timetable: Timetable, seeds: int, dates: int = DATE_COUNT, origins: int = 4
) -> Iterator[Sample]:
    """Yield random pairs of stations, at random minutes of all hours of `dates` random dates."""
    network = FilteredNetwork(timetable)
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        for day in [draw_day(timetable, random) for _ in range(dates)]:
            for hour in range(0, 24, 2):
                pairs = _draw_pairs(timetable, random, 6, origins)
                times = day + hour * HOUR_SECONDS + 60 * random.integers(120, size=len(pairs))
                requests = [
                    create_station_request(network, pair[0], pair[1], time)._replace(
                        arrive_by=random.random() < ARRIVE_BY_SHARE
                    )
                    for pair, time in zip(pairs.tolist(), times.tolist(), strict=True)
                ]
                yield Sample(network, pairs, requests, seed)


def draw_scenario_samples(timetable: Timetable, seeds: int, *, typical: bool) -> Iterator[Sample]:
    """Yield samples with random times, filters, preferences and limits on changes."""
    count = max(2, min(SCENARIOS, MAX_SCENARIO_STOPS // len(timetable.stops)))
    for seed, scenario in product(range(seeds), range(count)):
        random = np.random.default_rng([seed, scenario])
        network_filter = draw_network_filter(timetable, random)
        if random.random() < 0.1:
            via = frozenset([int(random.choice(timetable.stop_station))])
            network_filter = network_filter._replace(via=(via,))
        network, pairs = (
            FilteredNetwork(timetable, network_filter),
            _draw_pairs(timetable, random, 3, 8),
        )
        penalties = draw_penalties(network, random)
        if random.random() < 0.1:
            penalties = PENALTIES["least-walking"]
        time = draw_day(timetable, random) + 60 * int(random.integers(24 * 60))
        max_changes = int(random.integers(3)) if random.random() < 0.15 else None
        requests = [
            create_station_request(network, pair[0], pair[1], time, penalties)._replace(
                typical=typical, max_changes=max_changes
            )
            for pair in pairs.tolist()
        ]
        yield Sample(network, pairs, requests, seed)


def _draw_pairs(
    timetable: Timetable, random: np.random.Generator, destination_count: int, origin_count: int
) -> IntArray:
    count = len(timetable.stations)
    destinations = random.integers(count, size=destination_count).repeat(origin_count)
    pairs = np.stack([random.integers(count, size=len(destinations)), destinations], axis=1)
    return pairs.compress(pairs[:, 0] != pairs[:, 1], axis=0)
