"""gat-line: a GRU that emits each leg's line and direction, but no transfer stations."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from tubeplan.arrays import BoolArray, IntArray
from tubeplan.models.config import Config
from tubeplan.research.reference.labels import Route
from tubeplan.research.reference.router import Hypothesis
from tubeplan.research.reference.station_map import MapLeg, StationMap, list_leg_stations
from tubeplan.research.reference.tokens import START, Prefix, TokenModel, Vocabulary


class LineModel(TokenModel):
    predicts_legs, max_tokens, allows_repeats = True, 12, True

    def __init__(self, config: Config, station_map: StationMap) -> None:
        super().__init__(config, station_map)
        self.end = len(station_map.tokens)  # the token that ends a journey
        self.lines = nn.Parameter(torch.empty(self.end + 1, config.width).uniform_(-1, 1))
        self.is_served = np.zeros((station_map.size, self.end + 1), bool)
        self.legs: dict[tuple[int, int], list[MapLeg]] = {}  # by first station and token
        for leg in station_map.legs:
            self.legs.setdefault((leg.stations[0], leg.token), []).append(leg)
            self.is_served[leg.stations[0], leg.token] = True

    def build_vocabulary(self, stations: Tensor) -> Vocabulary:
        def compute_query(hidden: Tensor, prefix: Prefix) -> Tensor:
            origin, destination = stations[prefix.origin], stations[prefix.destination]
            return self.decoder.forward(hidden, origin, destination)[0]

        return Vocabulary(self.lines, compute_query)

    def mark_legal_tokens(self, prefix: Prefix) -> BoolArray:
        """Mask only the first token, since the current station is unknown after it."""
        legal: BoolArray = self.is_served[prefix.origin] | (prefix.last != START)[:, None]
        return legal

    def get_final_tokens(self, destinations: IntArray) -> IntArray:
        return np.full(len(destinations), self.end)

    def get_prediction(self, route: Route) -> tuple[int, ...]:
        return *(leg.token for leg in route), self.end

    def build_hypothesis(self, origin: int, destination: int, tokens: Sequence[int]) -> Hypothesis:
        """Return the hypothesis of `tokens` with the fastest transfer stations."""
        best: dict[int, tuple[int, tuple[MapLeg, ...]]] = {origin: (0, ())}
        for token, next_token in pairwise(tokens):
            reached, best = best, {}
            for station, (seconds, legs) in reached.items():
                for leg in self.legs.get((station, token), ()):
                    end = leg.stations[-1]
                    if end == destination or (end, next_token) in self.legs:
                        option = seconds + leg.seconds, (*legs, leg)
                        best[end] = min(option, best.get(end, option))
        legs = best.get(destination, (0, ()))[1]
        return Hypothesis(tuple(tokens), list_leg_stations(legs), legs)
