"""The change model: a GRU over the rides so far, which points at the next."""

from tubeplan.arrays import IntArray
from tubeplan.models.layers import (
    Shapes,
    Tensor,
    create_gru_state,
    get_array_module,
    get_gru_shapes,
    get_linear_shapes,
    get_mlp_shapes,
    gru,
    linear,
    mlp,
    relu,
)
from tubeplan.models.policy.features import FEATURE_COUNT
from tubeplan.models.policy.model import Model


class Change(Model):
    @staticmethod
    def get_shapes(width: int) -> Shapes:
        shapes = get_mlp_shapes("moves", FEATURE_COUNT, width, width) | get_gru_shapes(width)
        for layer in ("situation", "query", "feedback"):
            shapes |= get_linear_shapes(layer, width, width)
        return shapes | get_linear_shapes("value", width, 1)

    def create_hidden_state(self, count: int) -> Tensor:
        return create_gru_state(self.weights, count)  # (hypotheses, width)

    def forward(
        self, actions: Tensor, hidden_state: Tensor, parent: IntArray
    ) -> tuple[Tensor, Tensor, Tensor]:
        context = linear(self.weights, "situation", hidden_state)[parent]  # (actions, width)
        keys = relu(mlp(self.weights, "moves", actions) + context)  # (actions, width)
        query = linear(self.weights, "query", hidden_state)[parent]  # (actions, width)
        return (query * keys).sum(1), linear(self.weights, "value", keys)[:, 0], keys

    def update_hidden_state(self, hidden_state: Tensor, keys: Tensor) -> Tensor:
        feedback = linear(self.weights, "feedback", keys)  # (hypotheses, width)
        return gru(self.weights, get_array_module(keys).tanh(feedback), hidden_state)
