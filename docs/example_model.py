"""The example in training.md: the next-hop model, scoring each station by a dot product."""

import torch
from torch import Tensor, nn

from tubeplan.models.config import Config
from tubeplan.research.reference.model import TYPICAL_MINUTES, mlp
from tubeplan.research.reference.next_hop import NextHopModel
from tubeplan.research.reference.station_map import StationMap


class DotModel(NextHopModel):
    def __init__(self, config: Config, station_map: StationMap) -> None:
        super().__init__(config, station_map)
        self.head = mlp(2 * config.width, 4 * config.width, config.width + 1)
        self.keys = nn.Embedding(station_map.size, config.width)

    def forward(self, current: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.head(torch.cat([current, target], 1))  # (n, width + 1)
        return outputs[:, :-1] @ self.keys.weight.T, outputs[:, -1] * TYPICAL_MINUTES
