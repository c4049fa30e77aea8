"""Training of the encoder to relax edges, on random graphs."""

from typing import NamedTuple

import torch
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter

from tubeplan.models.layers import Parameters, Tensor
from tubeplan.models.policy.encoder import ENCODER_WIDTH, compute_message, get_encoder_shapes
from tubeplan.research.training.loop import TrainingRun

SUPERVISED_STEPS = 3
MAX_STEPS = 600  # of AdamW, which only provides a starting point for L-BFGS
EDGES_PER_NODE = 2
UNREACHED = 1e9


class Relax(MessagePassing):  # type: ignore[misc]
    """One weight-tied step: each node takes the minimum of its value and its messages."""

    def __init__(self, parameters: Parameters) -> None:
        super().__init__(aggr="min", flow="target_to_source", node_dim=0)
        self.weights = parameters

    def forward(self, values: Tensor, edge_index: Tensor, minutes: Tensor) -> Tensor:
        min_messages = self.propagate(edge_index, values=values, minutes=minutes)
        has_edges = torch.bincount(edge_index[0], minlength=len(values)) > 0
        return torch.where(has_edges, torch.minimum(values, min_messages), values)

    def message(self, values_j: Tensor, minutes: Tensor) -> Tensor:
        messages = compute_message(self.weights, torch.stack([values_j, minutes]))
        return torch.where(values_j < UNREACHED, messages, UNREACHED)


class _Problem(NamedTuple):
    edge_index: Tensor
    minutes: Tensor
    values: list[Tensor]  # at the start, and after each of Bellman-Ford's steps


def train_encoder(run: TrainingRun) -> dict[str, Tensor]:
    parameters = run.create_parameters(get_encoder_shapes(ENCODER_WIDTH), torch.float64)
    relax = Relax(parameters)

    def compute_loss(problem: _Problem) -> Tensor:
        values, total = problem.values[0], torch.zeros((), device=run.device)
        for exact in problem.values[1:]:
            values = relax(values, problem.edge_index, problem.minutes)
            is_reached = (exact > 0) & (exact < UNREACHED)
            total = total + (values[is_reached] / exact[is_reached] - 1).square().mean()
        return total

    steps = min(run.config.steps, MAX_STEPS)
    run.fit("encoder", parameters, lambda _: compute_loss(_generate_problem(run, 512)), steps=steps)
    fixed = _generate_problem(run, 8192)
    run.polish("encoder", parameters, lambda: compute_loss(fixed))
    return parameters


def _generate_problem(run: TrainingRun, node_count: int) -> _Problem:
    """Return a partial Bellman-Ford search on a random graph of `node_count` nodes."""
    random, edge_count = run.random, node_count * EDGES_PER_NODE
    edge_index = torch.tensor(random.integers(node_count, size=(2, edge_count)), device=run.device)
    minutes = 10 ** random.uniform(-1.5, 2, edge_count) * (random.random(edge_count) > 0.1)
    start = 10 ** random.uniform(-1, 2.7, node_count) * (random.random(node_count) > 0.1)
    start[random.random(node_count) > 0.3] = UNREACHED
    problem = _Problem(
        edge_index,
        torch.tensor(minutes, device=run.device),
        [torch.tensor(start, device=run.device)],
    )
    node_indices = torch.arange(node_count, device=run.device)
    for _ in range(SUPERVISED_STEPS):
        values = problem.values[-1]
        candidates = torch.cat([values, values[edge_index[1]] + problem.minutes])
        problem.values.append(
            scatter(candidates, torch.cat([node_indices, edge_index[0]]), reduce="min")
        )
    return problem
