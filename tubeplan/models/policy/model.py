"""The base class of the default models, whose parameters may be NumPy arrays or torch tensors."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.models.layers import Parameters, Shapes, Tensor
from tubeplan.models.policy.actions import CandidateActions
from tubeplan.models.policy.beam_search import BeamSettings
from tubeplan.models.policy.encoder import ENCODER_WIDTH, get_encoder_shapes
from tubeplan.models.policy.features import compute_features, estimate_cost_to_go
from tubeplan.models.policy.policy import ActionScores
from tubeplan.models.policy.router import LearnedRouter
from tubeplan.models.weights import Weights
from tubeplan.timetable.timetable import Timetable

if TYPE_CHECKING:
    from torch import nn

VALUE_MINUTES = 3  # a value head's output x corrects the encoder by this times sinh(x)
MAX_VALUE_OUTPUT = 2.5
# How far below the best a hypothesis may score. Format 1 is overconfident on a timetable.
MARGIN, FORMAT_1_MARGIN = 8, 60


class Model(ABC):
    """A subclass defines `get_shapes` and `forward`, and may keep a hidden state."""

    def __init__(self, parameters: Parameters) -> None:
        self.weights = parameters

    @staticmethod
    @abstractmethod
    def get_shapes(width: int) -> Shapes:
        """Return the shapes of the heads' parameters."""

    @abstractmethod
    def forward(
        self, actions: Tensor, hidden_state: Tensor, parent: IntArray
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return each action's logit, its value output, and the key fed back if it is taken."""

    def create_hidden_state(self, count: int) -> Tensor:
        return None

    def update_hidden_state(self, hidden_state: Tensor, keys: Tensor) -> Tensor:
        return hidden_state

    def score_actions(
        self, actions: CandidateActions, hidden_state: Any, has_lookahead: bool
    ) -> ActionScores:
        features = compute_features(actions, has_lookahead)
        logits, value, keys = self.forward(features, hidden_state, actions.parent)
        correction = VALUE_MINUTES * np.sinh(value.clip(-MAX_VALUE_OUTPUT, MAX_VALUE_OUTPUT))
        cost_to_go = estimate_cost_to_go(actions, has_lookahead) + correction
        return ActionScores(logits, cost_to_go * ~actions.is_final, keys)

    @classmethod
    def build_router(
        cls, weights: Weights, timetable: Timetable, beam: int, explain: bool
    ) -> LearnedRouter:
        config = weights.config
        if weights.format == 1:
            from tubeplan.models.policy.format1 import load_format1_heads

            heads, search = load_format1_heads(weights), BeamSettings(beam, margin=FORMAT_1_MARGIN)
        else:
            weights.require(get_encoder_shapes(ENCODER_WIDTH) | cls.get_shapes(config.width))
            heads, search = cls(weights.parameters), BeamSettings(beam, margin=MARGIN)
        return LearnedRouter(config.model, heads, search, config.look_ahead, explain)

    @classmethod
    def create_module(cls, parameters: Parameters) -> nn.Module:
        """Return this model as a torch module, for training. Nothing else here imports torch."""
        from torch import nn

        module: nn.Module = object.__new__(type(cls.__name__, (cls, nn.Module), {}))
        nn.Module.__init__(module)
        weights = {name: nn.Parameter(tensor.detach()) for name, tensor in parameters.items()}
        for name, parameter in weights.items():
            module.register_parameter(name.replace(".", "_"), parameter)
        vars(module)["weights"] = weights
        return module
