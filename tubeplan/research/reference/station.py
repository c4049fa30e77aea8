"""gat-station: the route station by station, with cross-attention to the whole map."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from tubeplan.arrays import BoolArray, IntArray
from tubeplan.models.config import Config
from tubeplan.research.reference.labels import Route
from tubeplan.research.reference.router import Hypothesis
from tubeplan.research.reference.station_map import StationMap, list_leg_stations
from tubeplan.research.reference.tokens import START, Prefix, TokenModel, Vocabulary

ATTENTION_LAYERS = 2


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.memory = nn.Linear(width, width), nn.Linear(width, 2 * width)

    def forward(self, hidden: Tensor, memory: Tensor) -> Tensor:
        keys, values = memory.chunk(2, 1)  # each (stations, width)
        scores = self.query(hidden) @ keys.T / hidden.shape[1] ** 0.5  # (n, stations)
        return hidden + torch.softmax(scores, 1) @ values


class StationModel(TokenModel):
    max_tokens, allows_repeats = 80, False

    def __init__(self, config: Config, station_map: StationMap) -> None:
        super().__init__(config, station_map)
        self.attention = nn.ModuleList(_Attention(config.width) for _ in range(ATTENTION_LAYERS))
        self.station = nn.Linear(config.width, config.width)

    def build_vocabulary(self, stations: Tensor) -> Vocabulary:
        memories = [layer.get_submodule("memory")(stations) for layer in self.attention]

        def compute_query(hidden: Tensor, prefix: Prefix) -> Tensor:
            for layer, memory in zip(self.attention, memories, strict=True):
                hidden = layer(hidden, memory)
            current, target = stations[_get_current_stations(prefix)], stations[prefix.destination]
            return self.decoder.forward(hidden, current, target)[1]

        return Vocabulary(self.station(stations), compute_query)

    def mark_legal_tokens(self, prefix: Prefix) -> BoolArray:
        return self.map.adjacent[_get_current_stations(prefix)]

    def get_final_tokens(self, destinations: IntArray) -> IntArray:
        return destinations

    def get_prediction(self, route: Route) -> tuple[int, ...]:
        return list_leg_stations(route)[1:]

    def build_hypothesis(self, origin: int, destination: int, tokens: Sequence[int]) -> Hypothesis:
        return Hypothesis(tuple(tokens), (origin, *tokens))


def _get_current_stations(prefix: Prefix) -> IntArray:
    return np.where(prefix.last == START, prefix.origin, prefix.last)
