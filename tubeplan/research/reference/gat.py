"""The GATv2 encoder. The destination is not an input, so its weights are specific to one map."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATv2Conv

from tubeplan.models.config import Config
from tubeplan.research.reference.station_map import StationMap

TYPICAL_HOP_SECONDS = 120


class GatEncoder(nn.Module):
    def __init__(self, config: Config, station_map: StationMap) -> None:
        super().__init__()
        width, hops = config.width, torch.as_tensor(station_map.hops)
        line = nn.functional.one_hot(hops[:, 2])
        edge_features = torch.cat([line, hops[:, 3:] / TYPICAL_HOP_SECONDS], dim=1)
        node_features = torch.as_tensor(station_map.node_features, dtype=torch.float32)
        self.edge_index = nn.Buffer(hops[:, :2].T.contiguous(), persistent=False)
        self.edge_features = nn.Buffer(edge_features, persistent=False)
        self.node_features = nn.Buffer(node_features, persistent=False)

        self.project = nn.Linear(node_features.shape[1], width)
        self.stations = nn.Embedding(station_map.size, width) if config.station_embeddings else None
        layers = range(min(1, config.iterations) if config.tied else config.iterations)
        self.convs = nn.ModuleList(
            GATv2Conv(
                width,
                width // config.heads,
                config.heads,
                edge_dim=edge_features.shape[1],
                add_self_loops=False,  # the residual connection replaces them
            )
            for _ in layers
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in layers)
        self.dropout = nn.Dropout(config.dropout)
        self.iterations = config.iterations

    def forward(self) -> Tensor:
        hidden: Tensor = self.project(self.node_features)  # (stations, 4) → (stations, width)
        if self.stations is not None:
            hidden = hidden + self.stations.weight
        for iteration in range(self.iterations):
            layer = iteration % len(self.convs)
            messages = self.convs[layer](hidden, self.edge_index, self.edge_features)
            hidden = self.dropout(self.norms[layer](hidden + messages).relu())
        return hidden
