"""Controls for `bench`: hand-written heads, and ablations of a model. No query uses them."""

from typing import Any

import numpy as np

from tubeplan.models.layers import Parameters, initialize_parameters
from tubeplan.models.policy.actions import CandidateActions
from tubeplan.models.policy.beam_search import BeamSettings
from tubeplan.models.policy.encoder import UNREACHABLE_COST, get_encoder_shapes
from tubeplan.models.policy.policy import ActionScores, Heads
from tubeplan.models.policy.router import LearnedRouter

HAND_WRITTEN = "sum", "look-ahead-sum"
CONTROLS = (
    *HAND_WRITTEN,
    "policy-alone",
    "value-alone",
    "no-feedback",
    "untrained-heads",
    "untrained",
)
HAND_WRITTEN_MARGIN = 1e5  # no hypothesis is dropped while the beam has room


class HandWrittenHeads:
    """Heads with no policy, whose value is the elapsed minutes plus the typical cost to go.

    With look-ahead, an action that reaches the destination ranks before any that does not.
    Comparing the two by their sums would postpone a long wait by taking useless rides.
    """

    def __init__(self, weights: Parameters) -> None:
        self.weights = weights

    def create_hidden_state(self, count: int) -> None:
        return None

    def score_actions(
        self, actions: CandidateActions, hidden_state: Any, has_lookahead: bool
    ) -> ActionScores:
        total, finished_total = actions.last_total, actions.finished_total
        if has_lookahead:
            total = np.where(
                finished_total < UNREACHABLE_COST, finished_total, UNREACHABLE_COST + total
            )
        return ActionScores(None, total - actions.cost / 60)

    def update_hidden_state(self, hidden_state: Any, keys: Any) -> None:
        return None


class _AblatedHeads:
    """A model's heads without the policy, or without updates of the hidden state."""

    def __init__(self, heads: Heads, *, has_policy: bool = True, has_feedback: bool = True) -> None:
        self.weights, self.create_hidden_state = heads.weights, heads.create_hidden_state
        self._heads, self._has_policy, self._has_feedback = heads, has_policy, has_feedback

    def score_actions(
        self, actions: CandidateActions, hidden_state: Any, has_lookahead: bool
    ) -> ActionScores:
        scores = self._heads.score_actions(actions, hidden_state, has_lookahead)
        return scores if self._has_policy else scores._replace(logits=None)

    def update_hidden_state(self, hidden_state: Any, keys: Any) -> Any:
        return (
            self._heads.update_hidden_state(hidden_state, keys)
            if self._has_feedback
            else hidden_state
        )


def create_control(name: str, router: LearnedRouter) -> LearnedRouter | None:
    """Return `router` with the control `name` applied, or None if that does not apply to it."""
    heads, search, depth = router.heads, router.search, router.look_ahead
    value_search = BeamSettings(search.width, alpha=1, margin=HAND_WRITTEN_MARGIN)
    if name == "sum":
        heads, search, depth = HandWrittenHeads(heads.weights), value_search, 0
    elif name == "look-ahead-sum" and depth:
        heads, search = HandWrittenHeads(heads.weights), value_search
    elif name == "policy-alone":
        search = search._replace(alpha=0)
    elif name == "value-alone":
        heads, search = _AblatedHeads(heads, has_policy=False), value_search
    elif name == "no-feedback" and heads.create_hidden_state(1) is not None:
        heads = _AblatedHeads(heads, has_feedback=False)
    elif name in ("untrained-heads", "untrained"):
        shapes = {key: tensor.shape for key, tensor in heads.weights.items()}
        untrained = initialize_parameters(shapes, np.random.default_rng(0))
        if name == "untrained-heads":
            untrained |= {key: heads.weights[key] for key in get_encoder_shapes(1)}
        heads = type(heads)(untrained)  # type: ignore[call-arg]
    else:
        return None
    return LearnedRouter(router.name, heads, search, depth)
