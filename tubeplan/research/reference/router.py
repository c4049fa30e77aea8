"""A reference model as a router, which expands its hypotheses into paths on the network."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch

from tubeplan.arrays import IntArray
from tubeplan.models.policy.beam_search import BeamSettings
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.research.reference.expand import PathExpander
from tubeplan.research.reference.station_map import MapLeg
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.objective import AccessLeg, Path
from tubeplan.routing.paths import evaluate_path, rank_candidates
from tubeplan.routing.request import RoutingRequest, SearchResult

WIDE_MARGIN = 30.0  # these models are less confident than the default ones
WIDTH_PER_OPTION, MAX_WIDTH = 30, 100
BLOCK_HYPOTHESES = 2000  # queries are searched in blocks, to bound the memory


class Hypothesis(NamedTuple):
    prediction: Hashable  # the decoder's output
    stations: tuple[int, ...]  # empty if its legs do not connect
    legs: Sequence[MapLeg] = ()


class ReferenceRouter:
    fixed_map = True

    def __init__(self, model: Any, beam: int = 5) -> None:
        """`model` is a `MapModel`, which builds its router and so cannot be imported here."""
        self.model, self.beam, self.name = model.eval(), beam, model.config.model
        with _enter_inference_mode():
            self._stations = model.encoder()

    def plan(
        self, network: FilteredNetwork, requests: Sequence[RoutingRequest]
    ) -> list[SearchResult]:
        ends = [
            (
                self._group_legs_by_station(each.access_legs),
                self._group_legs_by_station(each.egress_legs),
            )
            for each in requests
        ]
        pairs = list({(a, b) for each in ends for a, b in product(*each) if a != b})
        # Many hypotheses expand to the same path, so alternatives need a wider beam.
        options = max((request.option_count for request in requests), default=1)
        search = BeamSettings(
            self.beam if options == 1 else min(WIDTH_PER_OPTION * options, MAX_WIDTH)
        )
        origins, destinations = np.array(pairs, int).reshape(-1, 2).T
        beams = self.list_hypotheses(origins, destinations, search)
        beam_by_pair, results = dict(zip(pairs, beams, strict=True)), []
        get_expander = cache(partial(PathExpander, network.timetable))
        for request, (access_legs, egress_legs) in zip(requests, ends, strict=True):
            graph = network.get_frequency_graph(request.time)
            expander = get_expander(graph, get_transfer_table(network, request.penalties))
            paths = dict.fromkeys(
                self._expand_path(
                    expander, access_legs[origin], hypothesis, egress_legs[destination]
                )
                for origin, destination in product(access_legs, egress_legs)
                for hypothesis in beam_by_pair.get((origin, destination), ())
            )
            allowed = (path for path in paths if path and len(path.rides) <= request.max_rides)
            candidates = (evaluate_path(network, request, path) for path in allowed)
            results.append(SearchResult(rank_candidates(request, candidates)))
        return results

    def _group_legs_by_station(
        self, access_legs: Sequence[AccessLeg]
    ) -> dict[int, list[AccessLeg]]:
        """Return `access_legs` by map station, with walks only if every station needs one."""
        station_map, by_station = self.model.map, dict[int, list[AccessLeg]]()
        for leg in access_legs:
            station = station_map.timetable.stops[leg.stop].station
            if station in station_map.station_indices:
                by_station.setdefault(station_map.station_indices[station], []).append(leg)
        without_walk = {
            station: legs for station, legs in by_station.items() if not legs[0].seconds
        }
        return without_walk or by_station

    def _expand_path(
        self,
        expander: PathExpander,
        access_legs: list[AccessLeg],
        hypothesis: Hypothesis,
        egress_legs: list[AccessLeg],
    ) -> Path | None:
        station_map = self.model.map
        stations = [station_map.stations[station] for station in hypothesis.stations]
        if not hypothesis.legs:
            return (
                expander.expand_stations(access_legs, stations, egress_legs) if stations else None
            )
        legs = []
        for leg in hypothesis.legs:
            # End the path at the first call at the destination.
            arrives = hypothesis.stations[-1] in leg.stations
            end = stations[-1] if arrives else station_map.stations[leg.stations[-1]]
            legs.append((station_map.tokens[leg.token][0], end))
            if arrives:
                break
        return expander.expand_legs(access_legs, legs, egress_legs)

    def list_hypotheses(
        self, origins: IntArray, destinations: IntArray, search: BeamSettings
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses for each pair of map stations, best first."""
        search = search._replace(margin=WIDE_MARGIN)
        results: list[list[Hypothesis]] = [[] for _ in origins]
        order, size = np.argsort(destinations), max(1, BLOCK_HYPOTHESES // search.width)
        with _enter_inference_mode():
            for block in (order[start : start + size] for start in range(0, len(order), size)):
                ends = origins[block], destinations[block]
                for query, hypothesis in self.model.search(self._stations, *ends, search):
                    results[block[query]].append(hypothesis)
        return results


@contextmanager
def _enter_inference_mode() -> Iterator[None]:
    """Disable gradients and use one thread, since torch's threads spin on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.no_grad():
            yield
    finally:
        torch.set_num_threads(threads)
