"""The next-hop model: a policy head and a value head, which score each action independently."""

from tubeplan.arrays import IntArray
from tubeplan.models.layers import (
    Shapes,
    Tensor,
    get_linear_shapes,
    get_mlp_shapes,
    linear,
    mlp,
    relu,
)
from tubeplan.models.policy.features import FEATURE_COUNT
from tubeplan.models.policy.model import Model


class NextHop(Model):
    @staticmethod
    def get_shapes(width: int) -> Shapes:
        heads = get_linear_shapes("policy", width, 1) | get_linear_shapes("value", width, 1)
        return get_mlp_shapes("moves", FEATURE_COUNT, width, width) | heads

    def forward(
        self, actions: Tensor, hidden_state: None, parent: IntArray
    ) -> tuple[Tensor, Tensor, None]:
        hidden = relu(mlp(self.weights, "moves", actions))  # (actions, FEATURES) → (actions, width)
        logits = linear(self.weights, "policy", hidden)[:, 0]  # (actions,)
        return logits, linear(self.weights, "value", hidden)[:, 0], None
