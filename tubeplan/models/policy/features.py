"""The heads' input features for each action."""

import numpy as np

from tubeplan.arrays import FloatArray, IntArray, mark_run_starts
from tubeplan.models.policy.actions import CandidateActions
from tubeplan.models.policy.encoder import UNREACHABLE_COST

FEATURE_COUNT = 33
_MINUTES_PER_SECOND = np.float32(1 / 60)


def compute_features(actions: CandidateActions, has_lookahead: bool) -> FloatArray:
    """Return (actions, FEATURE_COUNT). Minutes are on a log scale, to show seconds and hours."""
    totals = np.array(
        [actions.total, actions.next_total, actions.finished_total, actions.open_total]
    )
    is_known = totals < UNREACHABLE_COST  # (4, actions)
    minima = _reduce_by_query(totals, actions.query)
    gaps = (totals - minima) * is_known
    min_last_total = np.minimum(minima[2], minima[3])
    baseline = np.where(min_last_total < UNREACHABLE_COST, min_last_total, minima[0])
    last_gap = (np.minimum(totals[2], totals[3]) - baseline) * (is_known[2] | is_known[3])
    finished_less_open = (totals[2] - totals[3]) * (is_known[2] & is_known[3])
    own_seconds = np.array([actions.ride, actions.wait, actions.walk, actions.penalty], np.float32)
    minutes = [
        gaps * 30,  # 4: scaled so that a near tie differs from a tie
        gaps / 3,  # 4
        (totals - baseline) * is_known,  # 4: how the real trips compare with the estimate
        (minima - baseline) * (minima < UNREACHABLE_COST),  # 4: likewise for the best action
        np.array([last_gap * 30, last_gap / 3, finished_less_open]),  # 3
        own_seconds * _MINUTES_PER_SECOND / 3,  # 4
        np.array([actions.cost_to_go, actions.open_cost_to_go, actions.open_count]) / 3,  # 3
    ]
    flags = [is_known[1:], minima[2:] < UNREACHABLE_COST, actions.is_final[None]]  # 6
    flags.append(np.full((1, len(actions.query)), has_lookahead))  # 1
    return np.concatenate([np.arcsinh(np.concatenate(minutes)) / 2, *flags], dtype=np.float32).T


def estimate_cost_to_go(actions: CandidateActions, has_lookahead: bool) -> FloatArray:
    """Return each action's minutes left by the encoder's messages, which the value head corrects.

    After a look-ahead, an action that is not seen to arrive never beats one that is.
    """
    if not has_lookahead:
        return actions.cost_to_go
    finished, open_total = actions.finished_total, actions.open_total
    minima = _reduce_by_query(np.array([finished, open_total]), actions.query)
    floor = np.where(
        minima[0] < UNREACHABLE_COST, minima[0], minima[1] * (minima[1] < UNREACHABLE_COST)
    )
    estimate = np.maximum(np.where(open_total < UNREACHABLE_COST, open_total, actions.total), floor)
    minutes: FloatArray = (
        np.where(finished < UNREACHABLE_COST, finished, estimate) - actions.cost / 60
    )
    return minutes


def _reduce_by_query(rows: FloatArray, query: IntArray) -> FloatArray:
    """Return `rows` with each item replaced by the least of its row among its query's actions."""
    is_first = mark_run_starts(query)
    minima: FloatArray = np.minimum.reduceat(rows, is_first.nonzero()[0], axis=1)
    return minima[:, is_first.cumsum() - 1]
