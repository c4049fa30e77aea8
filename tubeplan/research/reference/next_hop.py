"""gat-next-hop: an MLP on the current station and the destination, with a value head."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from tubeplan.arrays import FloatArray, IntArray, build_indptr, expand_csr_rows
from tubeplan.models.config import Config
from tubeplan.models.policy.beam_search import BeamSettings, Expansions, run_beam_search
from tubeplan.research.reference.labels import enumerate_routes, list_hop_samples
from tubeplan.research.reference.model import TYPICAL_MINUTES, MapModel, mlp
from tubeplan.research.reference.router import Hypothesis
from tubeplan.research.reference.station_map import StationMap

VALUE_WEIGHT = 0.1


class NextHopModel(MapModel):
    is_imitation = False

    def __init__(self, config: Config, station_map: StationMap) -> None:
        super().__init__(config, station_map)
        self.head = mlp(2 * config.width, 4 * config.width, 4 * config.width, station_map.size + 1)

    def forward(self, current: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """Return unmasked logits (n, stations) and the cost to go (n,). Inputs are (n, width)."""
        outputs = self.head(torch.cat([current, target], 1))
        return outputs[:, :-1], outputs[:, -1] * TYPICAL_MINUTES

    def examples(self, pairs: IntArray) -> IntArray:
        labels = enumerate_routes(self.map, self.rules)
        steps = list_hop_samples(
            self.map, [route for a, b in pairs.tolist() for route in labels[a][b]]
        )
        if self.config.labels == "imitation":
            return steps
        # A soft target depends only on the station and the destination, so remove duplicates.
        size = self.map.size
        return np.stack(np.divmod(np.unique(steps[:, 0] * size + steps[:, 1]), size), axis=1)

    def loss(self, stations: Tensor, examples: IntArray, progress: float) -> Tensor:
        current, destination = examples[:, 0], examples[:, 1]
        if self.config.labels == "imitation":
            expected, seconds, hops = examples[:, 2:].T
        else:
            optimum = self.map.optimum[0]
            total_seconds = (
                self.map.hop_seconds[current] + optimum[:, destination].T
            )  # (n, stations)
            expected = softmax(-total_seconds / self.config.temperature_seconds, axis=1)
            seconds, hops = (table[current, destination] for table in self.map.optimum)
        logits, value = self(stations[current], stations[destination])
        cost_to_go = self.to_tensor(hops if self.config.value_target == "hops" else seconds / 60)
        policy_loss = self.compute_choice_loss(logits, self.map.adjacent[current], expected) / len(
            examples
        )
        return policy_loss.add(VALUE_WEIGHT * (value - cost_to_go).square().mean())

    def search(
        self, stations: Tensor, origins: IntArray, destinations: IntArray, search: BeamSettings
    ) -> Iterator[tuple[int, Hypothesis]]:
        tail, head = self.map.adjacent.nonzero()
        targets, rows = np.unique(destinations, return_inverse=True)
        log_probs, cost_to_go = (
            np.empty((len(targets), len(tail))),
            np.empty((len(targets), len(stations))),
        )
        for row, target in enumerate(targets.tolist()):
            logits, value = self(stations, stations[target].expand_as(stations))
            log_probs[row] = (
                self.compute_log_probs(logits, self.map.adjacent).cpu().numpy()[tail, head]
            )
            cost_to_go[row] = value.cpu().numpy()
            cost_to_go[row, target] = 0
        # The elapsed cost has the unit of the value: a hop counts as a minute.
        in_hops = self.config.value_target == "hops"
        cost = np.where(in_hops, 60, self.map.hop_seconds[tail, head]).astype(int)
        policy = _Policy(
            build_indptr(tail, len(stations)), head, cost, targets, log_probs, cost_to_go
        )
        finished = run_beam_search(policy, rows, origins, None, search)
        routes = [
            (query, (origins.item(query), *finished.get_choices(index)))
            for index, query in enumerate(finished.query.tolist())
        ]
        for query, route in sorted(
            routes, key=lambda each: self.map.measure_running_seconds(each[1])
        ):
            yield query, Hypothesis(route, route)


class _Policy(NamedTuple):
    indptr: IntArray  # by station, among the hops
    head: IntArray  # by hop, as is `cost`
    cost: IntArray
    destinations: IntArray  # by row
    log_probs: FloatArray  # (rows, hops)
    cost_to_go: FloatArray  # (rows, stations)

    def expand(self, rows: IntArray, states: IntArray, hidden_state: None) -> Expansions:
        parent, hop = expand_csr_rows(self.indptr, states)
        rows, station = rows[parent], self.head[hop]
        return Expansions(
            parent=parent,
            choice=station,
            state=station,
            log_prob=self.log_probs[rows, hop],
            seconds=self.cost[hop],
            cost_to_go=self.cost_to_go[rows, station],
            is_legal=np.ones(len(hop), bool),
            is_final=station == self.destinations[rows],
        )

    def update_state(
        self, rows: IntArray, hidden_state: None, parent: IntArray, choice: IntArray
    ) -> None:
        """The policy has no hidden state."""
