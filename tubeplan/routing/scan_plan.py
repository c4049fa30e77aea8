"""The division of a matrix's pairs among forward scans, backward scans and threads."""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import BoolArray, IntArray
from tubeplan.kernels.travel_times import LANES_PER_SCAN

SETUP_LANES = 100  # listing the connections takes as long as scanning for this many searches
MAX_THREADS = 8


class ScanTask(NamedTuple):
    origins: IntArray
    destinations: IntArray
    is_searched: BoolArray | None = None  # for a forward scan: the starts that get a lane

    @property
    def is_forward(self) -> bool:
        return self.is_searched is not None


def count_threads() -> int:
    return min(os.process_cpu_count() or 1, MAX_THREADS)


def plan_scans(is_open: BoolArray, mark_starts: Callable[[IntArray], BoolArray]) -> list[ScanTask]:
    """Return tasks that cover the open pairs once. `mark_starts` gives origins' `is_searched`.

    The origins with the most open pairs are scanned forward, and the destinations that remain are
    scanned backward. The split is the one that needs the fewest lanes.
    """
    counts = is_open.sum(axis=1)
    origins = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].astype(np.int32)
    # By destination: how many of those origins must go forward to leave it no open pair.
    required = np.where(is_open.any(axis=0), len(origins) - is_open[origins[::-1]].argmax(0), 0)
    is_searched = mark_starts(origins[: np.count_nonzero(required)])
    forward_lanes = np.append(0, is_searched.sum(axis=1).cumsum())
    backward_lanes = len(required) - np.bincount(required).cumsum()[: len(forward_lanes)]
    table_count = (forward_lanes > 0).astype(int) + (backward_lanes > 0)
    split = int((forward_lanes + backward_lanes + SETUP_LANES * table_count).argmin())

    destinations = is_open[origins[:split]].any(axis=0).nonzero()[0].astype(np.int32)
    tasks = [
        ScanTask(origins[part], destinations, is_searched[part])
        for part in _split_evenly(
            split, max(1, LANES_PER_SCAN * split // (forward_lanes[split] or 1))
        )
    ]
    destinations = (required > split).nonzero()[0].astype(np.int32)
    return tasks + [
        ScanTask(np.sort(origins[split:]), destinations[part])
        for part in _split_evenly(len(destinations), LANES_PER_SCAN)
    ]


def _split_evenly(count: int, block_size: int) -> list[slice]:
    """Return one part of `range(count)` for each thread, each of whole blocks."""
    size = max(1, -(-count // (block_size * count_threads()))) * block_size
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]
