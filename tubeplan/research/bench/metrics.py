"""Metrics that the rows of all models share."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.stats import binomtest
from scipy.stats import t as student_t

from tubeplan.arrays import BoolArray, FloatArray, IntArray

Row = dict[str, Any]

OPTIMAL_TOLERANCE_SECONDS = 1
LENGTH_BUCKETS = {
    "2-5": (2, 5),
    "6-10": (6, 10),
    "11-20": (11, 20),
    "21-30": (21, 30),
    "31+": (31, 10**6),
}
LEG_BUCKETS = {"0": (0, 0), "1": (1, 1), "2": (2, 2), "3": (3, 3), "4+": (4, 10**6)}


def measure_costs(found_seconds: FloatArray, optimum_seconds: FloatArray) -> Row:
    """Return success and optimality. `found_seconds` is infinite for a pair with no journey."""
    has_arrived = np.isfinite(found_seconds)
    excess = (found_seconds - optimum_seconds)[has_arrived]
    ratios = found_seconds[has_arrived] / optimum_seconds[has_arrived].astype(float)
    return {
        "success": compute_share(has_arrived),
        "ratio": float(ratios.mean()) if has_arrived.any() else None,
        "optimal": compute_share(found_seconds - optimum_seconds <= OPTIMAL_TOLERANCE_SECONDS),
        "worst_excess_seconds": float(excess.max()) if has_arrived.any() else None,
    }


def compute_share(flags: BoolArray) -> float | None:
    return float(flags.mean()) if len(flags) else None


def compute_wilson_interval(proportion: float, count: int) -> list[float]:
    """Return Wilson's 95% interval for `proportion` of `count` trials."""
    bounds = binomtest(round(proportion * count), count).proportion_ci(method="wilson")
    return [float(bounds.low), float(bounds.high)]


def compute_mean_interval(values: FloatArray) -> list[float]:
    """Return Student's 95% interval for the mean of two or more `values`."""
    margin = student_t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / len(values) ** 0.5
    return [float(values.mean() - margin), float(values.mean() + margin)]


def measure_by_bucket(
    sizes: IntArray, buckets: Mapping[str, tuple[int, int]], measure: Callable[[BoolArray], Row]
) -> Iterator[Row]:
    for name, (minimum, maximum) in buckets.items():
        mask = (sizes >= minimum) & (sizes <= maximum)
        if mask.any():
            yield {"bucket": name, "pairs": int(mask.sum())} | measure(mask)
