"""Averages of a history over groups of similar calls, which the delay model takes as input."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tubeplan.arrays import FloatArray
from tubeplan.models.delay.features import GROUP_COUNT, STATISTIC_COUNT, compress_delay, hash_groups
from tubeplan.research.delay.history import History

PRIOR_DAYS = 0.5  # a mean is shrunk towards 0 as if by this many average days
CONFIDENCE_DAYS = 2  # the number of days at which confidence is one half


class Statistics(NamedTuple):
    keys: NDArray[np.uint64]
    values: FloatArray  # (keys, STATISTIC_COUNT), over all days
    # (calls, GROUP_COUNT, STATISTIC_COUNT), without the call's own day. With it, a training input
    # would contain its target.
    other_day_values: FloatArray


def compute_statistics(history: History) -> Statistics:
    """Return the statistics of every group in `history`. Each day has equal weight."""
    days, day_index = np.unique(history.day, return_inverse=True)
    delays = compress_delay(history.delays)
    # Subtracting each day's mean keeps one disrupted day from marking every trip that ran on it.
    delays -= _average_by_key(day_index, delays, len(days))[0][day_index]
    targets = np.column_stack([delays, delays**2, history.is_cancelled])
    other_day_values = np.empty((len(targets), GROUP_COUNT, STATISTIC_COUNT), np.float32)
    all_keys, all_values = [], []
    for column, call_keys in enumerate(hash_groups(history.timetable, history.calls).T):
        keys, call_group = np.unique(call_keys, return_inverse=True)
        cells, call_cell = np.unique(call_group * len(days) + day_index, return_inverse=True)
        means, counts = _average_by_key(call_cell, targets, len(cells))  # by group and day
        cell_terms = np.hstack([means, counts > 0])
        totals = np.add.reduceat(cell_terms, (cells // len(days)).searchsorted(range(len(keys))))
        other_days = _summarize_totals(totals[cells // len(days)] - cell_terms)
        other_day_values[:, column] = other_days[call_cell]
        all_keys.append(keys)
        all_values.append(_summarize_totals(totals))
    return Statistics(np.concatenate(all_keys), np.concatenate(all_values), other_day_values)


def _average_by_key(
    keys: NDArray[np.intp], values: FloatArray, key_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return each key's mean and count of each column of `values`, ignoring NaN."""
    sums, counts = (
        np.column_stack([np.bincount(keys, column, key_count) for column in weights.T])
        for weights in (np.nan_to_num(values), ~np.isnan(values))
    )
    return sums / counts.clip(min=1), counts


def _summarize_totals(totals: FloatArray) -> FloatArray:
    """Return statistics from rows of five sums of daily means, then five counts of days."""
    sums, day_counts = np.hsplit(totals, 2)
    means = sums / (day_counts + PRIOR_DAYS)
    squared_errors = sums[:, 2:4] - sums[:, :2] ** 2 / day_counts[:, :2].clip(min=1)
    variance = squared_errors.sum(axis=1) / (day_counts[:, :2].sum(axis=1) + 2 * PRIOR_DAYS)
    observed_days = day_counts[:, :2].max(axis=1)
    confidence = observed_days / (observed_days + CONFIDENCE_DAYS)
    return np.column_stack([means[:, :2], variance.clip(min=0) ** 0.5, means[:, 4], confidence])
