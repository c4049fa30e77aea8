"""The heads of weights in format 1, which see an action's own minutes and no look-ahead."""

from typing import Any

import numpy as np

from tubeplan.arrays import FloatArray, factorize, log_softmax
from tubeplan.models.layers import (
    Parameters,
    Shapes,
    create_gru_state,
    get_gru_shapes,
    get_linear_shapes,
    get_scale_free_shapes,
    gru,
    linear,
    relu,
    scale_free_mlp,
)
from tubeplan.models.policy.actions import CandidateActions
from tubeplan.models.policy.encoder import UNREACHABLE_COST, compute_message, get_encoder_shapes
from tubeplan.models.policy.policy import ActionScores, Heads
from tubeplan.models.weights import Weights

FEATURE_COUNT = 5  # the encoder's value after a move; its minutes of ride, wait, walk and penalty


class Format1NextHop:
    def __init__(self, parameters: Parameters) -> None:
        self.weights = parameters

    @staticmethod
    def get_shapes(width: int) -> Shapes:
        heads = get_scale_free_shapes("value", 1, width) | get_scale_free_shapes(
            "policy", FEATURE_COUNT, width
        )
        return get_encoder_shapes(width) | heads

    def create_hidden_state(self, count: int) -> Any:
        return None

    def score_actions(
        self, actions: CandidateActions, hidden_state: Any, has_lookahead: bool
    ) -> ActionScores:
        logits = scale_free_mlp(self.weights, "policy", _compute_features(actions))
        return ActionScores(
            logits, scale_free_mlp(self.weights, "value", actions.cost_to_go[:, None])
        )

    def update_hidden_state(self, hidden_state: Any, keys: Any) -> Any:
        return None


class Format1Change(Format1NextHop):
    """A GRU that points at a stop to board at, and then at a ride from there."""

    @staticmethod
    def get_shapes(width: int) -> Shapes:
        shapes = (
            get_encoder_shapes(width)
            | get_scale_free_shapes("value", 1, width)
            | get_gru_shapes(width)
        )
        shapes |= get_linear_shapes("feedback", width, width)
        shapes |= get_linear_shapes("queries.0", width, 2 * width)
        return shapes | {f"{head}.keys": (FEATURE_COUNT, width) for head in ("boarding", "leg")}

    def create_hidden_state(self, count: int) -> Any:
        return create_gru_state(self.weights, count)

    def score_actions(
        self, actions: CandidateActions, hidden_state: Any, has_lookahead: bool
    ) -> ActionScores:
        parameters, features = self.weights, _compute_features(actions)
        to_board, to_ride = np.split(
            linear(parameters, "queries.0", hidden_state)[actions.parent], 2, 1
        )
        first, boarding = factorize(actions.parent << 32 | actions.boarding_stop)
        keys = relu(features @ parameters["leg.keys"])
        ride = log_softmax((to_ride * keys).sum(axis=1), boarding, len(first))

        boarding_values = np.full(len(first), UNREACHABLE_COST)
        inputs = np.array(
            [actions.cost_to_go, (actions.seconds + actions.penalty) / 60], np.float32
        )
        np.minimum.at(boarding_values, boarding, compute_message(parameters, inputs))
        features = np.zeros((len(first), FEATURE_COUNT), np.float32)
        features[:, 0] = boarding_values
        board = (to_board[first] * relu(features @ parameters["boarding.keys"])).sum(axis=1)
        cost_to_go = scale_free_mlp(parameters, "value", actions.cost_to_go[:, None])
        return ActionScores(board[boarding] + ride, cost_to_go, keys)

    def update_hidden_state(self, hidden_state: Any, keys: Any) -> Any:
        return gru(self.weights, np.tanh(linear(self.weights, "feedback", keys)), hidden_state)


def load_format1_heads(weights: Weights) -> Heads:
    heads_type = Format1Change if weights.config.model == "change" else Format1NextHop
    weights.require(heads_type.get_shapes(weights.config.width))
    return heads_type(weights.parameters)


def _compute_features(actions: CandidateActions) -> FloatArray:
    minutes = np.stack([actions.ride, actions.wait, actions.walk, actions.penalty]) / 60
    return np.vstack([actions.cost_to_go, minutes]).T.astype(np.float32)
