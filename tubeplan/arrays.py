"""Operations on CSR (ragged) arrays and on grouped values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.integer[Any]]
FloatArray = NDArray[np.floating[Any]]
BoolArray = NDArray[np.bool_]


def to_int_table(rows: Sequence[Sequence[int]], column_count: int) -> IntArray:
    """Return `rows` as a two-dimensional array, even if there are none."""
    return np.array(rows, int).reshape(-1, column_count)


def build_indptr(sorted_rows: IntArray, row_count: int) -> IntArray:
    """Return CSR offsets, so that row r spans `indptr[r]:indptr[r + 1]` of `sorted_rows`."""
    return sorted_rows.searchsorted(np.arange(row_count + 1))


def expand_csr_rows(indptr: IntArray, rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return, for each item of `rows`, the position of its row in `rows` and its own index."""
    ends = indptr[1:][rows]
    counts = ends - indptr[rows]
    owner = np.arange(len(rows)).repeat(counts)
    return owner, (ends - counts.cumsum())[owner] + np.arange(len(owner))


def rank_in_group(sorted_groups: IntArray) -> IntArray:
    """Return each item's position within its group, from 0."""
    position = np.arange(len(sorted_groups))
    first = position.copy()
    first[1:] *= sorted_groups[1:] != sorted_groups[:-1]
    return position - np.maximum.accumulate(first)


def reduce_group_max(values: FloatArray, groups: IntArray, group_count: int) -> FloatArray:
    maxima = np.full(group_count, -np.inf, values.dtype)
    np.maximum.at(maxima, groups, values)
    return maxima


def log_softmax(logits: FloatArray, groups: IntArray, group_count: int) -> FloatArray:
    shifted = logits - reduce_group_max(logits, groups, group_count)[groups]
    totals = np.bincount(groups, np.exp(shifted), group_count)
    log_probs: FloatArray = shifted - np.log(totals[groups])
    return log_probs


def mark_run_starts(sorted_keys: IntArray) -> BoolArray:
    """Return whether each item is the first of a run of equal keys."""
    first = np.ones(len(sorted_keys), bool)
    np.not_equal(sorted_keys[1:], sorted_keys[:-1], out=first[1:])
    return first


def sort_unique(keys: IntArray) -> IntArray:
    """Return the sorted distinct `keys`, without `np.unique`'s slow import of numpy.ma."""
    keys = np.sort(keys)
    return keys[mark_run_starts(keys)]


def factorize(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the sorted first indices of the distinct `keys`, and each key's index among them."""
    order = keys.argsort(kind="stable")
    is_new = mark_run_starts(keys[order])
    first, group = order[is_new], np.empty(len(keys), int)
    group[order] = first.argsort().argsort()[is_new.cumsum() - 1]
    return np.sort(first), group


def hash_rows(indptr: IntArray, *columns: IntArray | BoolArray) -> IntArray:
    """Return a 64-bit hash of each CSR row of `columns`. No row may be empty."""
    mixed = (np.arange(indptr[-1]) - indptr[:-1].repeat(np.diff(indptr)) + 1).astype(np.uint64)
    for column in (*columns, 0):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
        mixed += np.asarray(column).astype(np.uint64)
    digests: IntArray = np.add.reduceat(mixed, indptr[:-1])
    return digests
