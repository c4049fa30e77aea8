"""Order statistics of `count` rows of seconds, in each of `LANE_COUNT` lanes at once."""

import cython
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memcpy
from cython.cimports.tubeplan.kernels.lanes import LANE_COUNT, NO_JOURNEY, simd_void


def select_rank(
    values: cython.p_int,
    count: cython.int,
    rank: cython.int,
    limit: cython.int,
    results: cython.p_int,
) -> cython.void:
    """Write the item that sorting would put at `rank`, or `NO_JOURNEY` if it is past `limit`."""
    _select_rank_simd(values, count, rank, limit, results)


def compute_percentile(
    values: cython.p_int,
    count: cython.int,
    rank: cython.double,
    limit: cython.double,
    results: cython.p_double,
) -> cython.void:
    """Write the value at a fractional `rank`, as NumPy interpolates, or infinity past `limit`."""
    _compute_percentile_simd(values, count, rank, limit, results)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _select_rank_simd(
    values: cython.p_int,
    count: cython.int,
    rank: cython.int,
    limit: cython.int,
    results: cython.p_int,
) -> simd_void:
    """Bisect on the value, which needs no branch."""
    low, high = cython.declare(cython.int[LANE_COUNT]), cython.declare(cython.int[LANE_COUNT])
    counts = cython.declare(cython.int[LANE_COUNT])
    for lane in range(LANE_COUNT):
        low[lane], high[lane] = NO_JOURNEY, 0
    for index in range(count):
        row = values + index * LANE_COUNT
        for lane in range(LANE_COUNT):
            value = row[lane]
            low[lane] = min(low[lane], value)
            high[lane] = max(high[lane], value if value <= limit else 0)
    span: cython.int = 0
    for lane in range(LANE_COUNT):
        span = max(span, high[lane] - low[lane] + 1)
    step: cython.int = 1
    while step <= span:
        step <<= 1
    while step > 1:
        step >>= 1
        for lane in range(LANE_COUNT):
            low[lane], counts[lane] = low[lane] + step, 0
        for index in range(count):
            row = values + index * LANE_COUNT
            for lane in range(LANE_COUNT):
                counts[lane] += row[lane] < low[lane]
        for lane in range(LANE_COUNT):
            low[lane] -= step if counts[lane] > rank else 0
    for lane in range(LANE_COUNT):
        low[lane] = low[lane] if low[lane] <= high[lane] else NO_JOURNEY
    memcpy(results, low, cython.sizeof(low))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compute_percentile_simd(
    values: cython.p_int,
    count: cython.int,
    rank: cython.double,
    limit: cython.double,
    results: cython.p_double,
) -> simd_void:
    below, above = cython.declare(cython.int[LANE_COUNT]), cython.declare(cython.int[LANE_COUNT])
    counts, whole_rank = cython.declare(cython.int[LANE_COUNT]), cython.cast(cython.int, rank)
    select_rank(
        values, count, whole_rank, cython.cast(cython.int, min(limit, NO_JOURNEY - 1)), below
    )
    for lane in range(LANE_COUNT):
        above[lane], counts[lane] = NO_JOURNEY, 0
    for index in range(count):
        row = values + index * LANE_COUNT
        for lane in range(LANE_COUNT):
            value = row[lane]
            counts[lane] += value <= below[lane]
            above[lane] = min(above[lane], value if value > below[lane] else NO_JOURNEY)
    for lane in range(LANE_COUNT):
        following = above[lane] if rank > whole_rank >= counts[lane] - 1 else below[lane]
        result = below[lane] + (following - below[lane]) * (rank - whole_rank)
        results[lane] = result if result <= limit and following < NO_JOURNEY else INFINITY
