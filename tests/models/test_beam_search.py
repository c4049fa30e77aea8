import numpy as np
import pytest

from tubeplan.models.policy.beam_search import (
    BeamSettings,
    Expansions,
    run_beam_search,
    score_expansions,
)


class TablePolicy:
    """Moves are rows of (state, next state, probability, seconds, legal). State 9 is the end."""

    def __init__(self, *moves, cost_to_go=()):
        self.table, self.cost_to_go = np.array(moves), dict(cost_to_go)

    def expand(self, rows, states, hidden_state):
        parent, index = (states[:, None] == self.table[:, 0]).nonzero()
        _, state, probability, seconds, legal = self.table[index].T
        state, cost_to_go = state.astype(int), np.array([self.cost_to_go.get(s, 0) for s in state])
        return Expansions(
            parent,
            state,
            state,
            np.log(probability),
            seconds.astype(int),
            cost_to_go,
            legal > 0,
            state == 9,
        )

    def update_state(self, rows, hidden_state, parent, choice):
        return None


def find_choices(policy, origins=(0,), **settings):
    found = run_beam_search(
        policy, np.zeros(len(origins), int), np.array(origins), None, BeamSettings(**settings)
    )
    return [found.get_choices(index) for index in range(len(found.query))]


def test_the_visited_penalty_cannot_lift_the_adjacency_mask():
    visited, legal = np.array([True, True, False]), np.array([True, False, False])
    scores = score_expansions(np.zeros(3), np.zeros(3), visited, legal, alpha=0.1)
    assert np.isfinite(scores).tolist() == [True, False, False]


def test_from_a_dead_end_the_search_backtracks_and_never_jumps():
    policy = TablePolicy(
        (0, 1, 0.9, 60, 1), (0, 9, 0.1, 60, 1), (1, 0, 0.01, 60, 1), (1, 9, 0.99, 1, 0)
    )
    assert find_choices(policy, width=1) == [[1, 0, 9]]


FORK = (0, 1, 0.6, 60, 1), (0, 2, 0.4, 60, 1), (1, 9, 1, 120, 1), (2, 9, 1, 60, 1)


def test_greedy_takes_the_likeliest_and_a_beam_ranks_by_real_minutes():
    assert find_choices(TablePolicy(*FORK), width=1) == [[1, 9]]
    assert find_choices(TablePolicy(*FORK), width=2) == [[2, 9], [1, 9]]


@pytest.mark.parametrize(("alpha", "through"), [(0, 1), (0.1, 2)])
def test_the_value_steers_the_search(alpha, through):
    policy = TablePolicy(*FORK, cost_to_go={1: 10})
    assert find_choices(policy, width=1, alpha=alpha) == [[through, 9]]


def test_queries_in_one_batch_keep_their_own_beams():
    assert find_choices(TablePolicy(*FORK), origins=(0, 2, 0), width=1) == [[1, 9], [9], [1, 9]]
