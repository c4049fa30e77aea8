"""The GRU that the three sequence models share."""

import torch
from torch import Tensor, nn

from tubeplan.models.config import Config
from tubeplan.research.reference.model import mlp


class GruDecoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.residual = config.width, config.gru_feedback == "residual"
        self.start = nn.Parameter(torch.empty(width).uniform_(-(width**-0.5), width**-0.5))
        self.feedback = nn.Linear(width, width)
        self.gru = nn.GRUCell(width, width)
        self.queries = mlp(4 * width, 4 * width, 4 * width, 2 * width)

    def create_hidden_state(self, count: int) -> Tensor:
        """Return the hidden state after the learned start input, (count, width)."""
        hidden: Tensor = self.gru(self.start[None])
        return hidden.expand(count, -1)

    def advance(self, hidden: Tensor, chosen: Tensor) -> Tensor:
        """Return `hidden` updated with `chosen`, the last choice's key. Both are (n, width)."""
        feedback: Tensor = self.feedback(chosen).tanh()
        if self.residual:  # an ablation in which the gates never receive the choice
            return feedback.add(self.gru(hidden, hidden))
        return torch.as_tensor(self.gru(feedback, hidden))

    def forward(self, hidden: Tensor, current: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """Return a query for the line and one for the station. All tensors are (n, width)."""
        line, station = self.queries(
            torch.cat([hidden, current, target, current * target], 1)
        ).chunk(2, 1)
        return line, station
