"""Batched beam search. Many queries step together, each keeping its own best hypotheses."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray, IntArray, rank_in_group

VISITED_PENALTY = 1e4


class BeamSettings(NamedTuple):
    width: int = 5
    alpha: float = 0.1  # the weight of a minute, against log-probability
    count_elapsed: bool = True  # score the minutes spent as well as the minutes left
    margin: float = 7.0  # drop hypotheses that score this far below their query's best
    max_steps: int = 500


class Expansions(NamedTuple):
    """Every way to extend the live hypotheses."""

    parent: IntArray
    choice: IntArray  # the policy's own identifier of the action
    state: IntArray  # where it leads
    log_prob: FloatArray
    seconds: IntArray
    cost_to_go: FloatArray  # in minutes
    is_legal: BoolArray
    is_final: BoolArray


class Policy(Protocol):
    def expand(self, rows: IntArray, states: IntArray, hidden_state: Any, /) -> Expansions: ...

    def update_state(
        self, rows: IntArray, hidden_state: Any, parent: IntArray, choice: IntArray, /
    ) -> Any:
        """Return the hidden state of the surviving hypotheses, whose `rows` these are."""


class BeamResult(NamedTuple):
    """Finished hypotheses, sorted by query and then by real cost."""

    query: IntArray
    cost: IntArray
    log_prob: FloatArray
    get_choices: Callable[[int], list[int]]


def score_expansions(
    log_prob: FloatArray,
    minutes: FloatArray,
    is_visited: BoolArray,
    is_legal: BoolArray,
    alpha: float,
) -> FloatArray:
    scores: FloatArray = log_prob - alpha * minutes - VISITED_PENALTY * is_visited
    scores[~is_legal] = -np.inf  # last, so that no penalty makes an illegal action merely unlikely
    return scores


def run_beam_search(
    policy: Policy, rows: IntArray, states: IntArray, hidden_state: Any, settings: BeamSettings
) -> BeamResult:
    query_count = len(states)
    query, history = np.arange(query_count), states[:, None]
    log_prob, cost = np.zeros(query_count), np.zeros(query_count, int)
    choices = np.empty((query_count, 0), int)
    best_finished = np.full(query_count, -np.inf)
    finished = [(query[:0], cost[:0], log_prob[:0], choices[:0])]
    for _ in range(settings.max_steps):
        if not len(query):
            break
        expansions = policy.expand(rows[query], states, hidden_state)
        parent, choice, state = expansions[:3]
        query, cost = query[parent], cost[parent] + expansions.seconds
        log_prob = log_prob[parent] + expansions.log_prob
        minutes = expansions.cost_to_go + cost / 60 * settings.count_elapsed
        is_visited = (history.take(parent, 0) == state[:, None]).any(axis=1)
        score = score_expansions(log_prob, minutes, is_visited, expansions.is_legal, settings.alpha)

        best = best_finished.copy()
        np.maximum.at(best, query, score)
        kept = (score > best[query] - settings.margin).nonzero()[0]
        kept = kept[np.lexsort((-score[kept], query[kept]))]
        kept = kept[rank_in_group(query[kept]) < settings.width]

        choices = np.concatenate([choices.take(parent[kept], 0), choice[kept, None]], axis=1)
        is_final = expansions.is_final[kept]
        if is_final.any():
            final = kept[is_final]
            finished.append((query[final], cost[final], log_prob[final], choices[is_final]))
            np.maximum.at(best_finished, query[final], score[final])
            kept, choices = kept[~is_final], choices[~is_final]
        query, log_prob, cost, states = query[kept], log_prob[kept], cost[kept], state[kept]
        history = np.concatenate([history.take(parent[kept], 0), states[:, None]], axis=1)
        hidden_state = policy.update_state(rows[query], hidden_state, parent[kept], choice[kept])

    columns: list[Any] = [np.concatenate([part[i] for part in finished]) for i in range(3)]
    query, cost, log_prob = columns
    order = np.lexsort((-log_prob, cost, query))
    sequences = [row for part in finished for row in part[3].tolist()]
    return BeamResult(
        query[order], cost[order], log_prob[order], lambda index: sequences[order.item(index)]
    )
