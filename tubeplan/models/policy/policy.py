"""A model's heads as the policy of the beam search, ride by ride."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from tubeplan.arrays import FloatArray, IntArray, log_softmax
from tubeplan.models.layers import Parameters
from tubeplan.models.policy.actions import CandidateActions, Hypotheses, apply_actions
from tubeplan.models.policy.beam_search import BeamSettings, Expansions, run_beam_search
from tubeplan.models.policy.lookahead import SearchContext
from tubeplan.routing.objective import Path


class ActionScores(NamedTuple):
    logits: FloatArray | None  # by action; None for heads with no policy
    cost_to_go: FloatArray  # in minutes
    keys: Any = None  # by action: what the model is fed if that action is taken


class Heads(Protocol):
    @property
    def weights(self) -> Parameters:
        """They include the encoder's."""

    def create_hidden_state(self, count: int) -> Any:
        """Return an array with a row for each of `count` new hypotheses, or None."""

    def score_actions(
        self, actions: CandidateActions, hidden_state: Any, has_lookahead: bool
    ) -> ActionScores: ...

    def update_hidden_state(self, hidden_state: Any, keys: Any) -> Any: ...


class Step(NamedTuple):
    """One step of a search. Actions are numbered consecutively across steps."""

    first_action: int
    hypotheses: Hypotheses
    actions: CandidateActions
    log_probs: FloatArray
    scores: ActionScores
    kept_actions: list[int]  # those that the beam continued from


class RidePolicy:
    def __init__(
        self,
        heads: Heads,
        context: SearchContext,
        list_actions: Callable[[Hypotheses, int], CandidateActions],
        advance: Callable[[Hypotheses, CandidateActions], Hypotheses] = apply_actions,
        *,
        has_lookahead: bool = False,
        uses_logits: bool = True,
    ) -> None:
        self.heads, self.context, self.has_lookahead = heads, context, has_lookahead
        self.list_actions, self._advance, self._uses_logits = list_actions, advance, uses_logits
        self._action_count = 0
        self.steps: list[Step] = []
        self.finished: list[list[list[int]]] = [[] for _ in context.requests]  # each path's actions

    def find_paths(self, settings: BeamSettings) -> list[dict[Path, int]]:
        """Return, for each request, the paths found and their costs, the cheapest first."""
        origins, requests = self.context.create_origins(), self.context.requests
        state = origins, self.heads.create_hidden_state(len(requests))
        result = run_beam_search(self, origins.query, origins.stop, state, settings)
        paths: list[dict[Path, int]] = [{} for _ in requests]
        from_stop = np.concatenate([step.actions.boarding_stop for step in self.steps]).data
        to_stop = np.concatenate([step.actions.stop for step in self.steps]).data
        direction = self.context.source.routes.sign
        for index, (query, cost) in enumerate(
            zip(result.query.data, result.cost.data, strict=True)
        ):
            self.finished[query].append(actions := result.get_choices(index))
            starts, ends = (from_stop, to_stop)[::direction]
            rides = tuple([(starts[i], ends[i]) for i in actions[::direction]])
            request = requests[query]
            access_leg = next(leg for leg in request.access_legs if leg[0] == rides[0][0])
            egress_leg = next(leg for leg in request.egress_legs if leg[0] == rides[-1][1])
            paths[query].setdefault(Path(access_leg, rides, egress_leg), cost)
        return paths

    def expand(self, rows: IntArray, states: IntArray, state: tuple[Hypotheses, Any]) -> Expansions:
        hypotheses, hidden_state = state
        actions = self.list_actions(hypotheses, len(self.steps))
        scores = self.heads.score_actions(actions, hidden_state, self.has_lookahead)
        log_probs: FloatArray = np.zeros(len(actions.parent))
        if scores.logits is not None and self._uses_logits:
            log_probs = log_softmax(scores.logits, actions.parent, len(rows))
        first, self._action_count = self._action_count, self._action_count + len(log_probs)
        self.steps.append(Step(first, hypotheses, actions, log_probs, scores, []))
        return Expansions(
            actions.parent,
            np.arange(first, self._action_count),
            actions.stop + actions.is_final * self.context.source.routes.stop_count,
            log_probs,
            actions.seconds + actions.penalty,
            scores.cost_to_go,
            np.ones(len(log_probs), bool),
            actions.is_final,
        )

    def update_state(
        self, rows: IntArray, state: tuple[Hypotheses, Any], parent: IntArray, choice: IntArray
    ) -> tuple[Hypotheses, Any]:
        step, (hypotheses, hidden_state) = self.steps[-1], state
        kept = choice - step.first_action
        step.kept_actions.extend(choice.tolist())
        if hidden_state is not None and len(kept):
            hidden_state = self.heads.update_hidden_state(
                hidden_state[parent], step.scores.keys[kept]
            )
        return self._advance(hypotheses, step.actions).select(kept), hidden_state
