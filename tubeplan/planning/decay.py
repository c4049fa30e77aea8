"""The weight of an opportunity as a function of the minutes to reach it."""

from collections.abc import Callable

import numpy as np

from tubeplan.arrays import FloatArray

_LOGISTIC_STEEPNESS = 5

# Each takes minutes as a multiple of the half-life: 0 gives 1 and, except for step, 1 gives 0.5.
DECAY_FUNCTIONS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "step": np.ones_like,
    "linear": lambda ratio: (1 - ratio / 2).clip(min=0),
    "exponential": lambda ratio: np.exp2(-ratio),
    "logistic": lambda ratio: (
        0.5 + np.tanh(_LOGISTIC_STEEPNESS * (1 - ratio) / 2) / np.tanh(_LOGISTIC_STEEPNESS / 2) / 2
    ).clip(min=0),
}


def compute_weights(
    minutes: FloatArray, limit: float, decay: str, half_life: float | None
) -> FloatArray:
    """Return the weight of each of `minutes`, which is 0 past `limit` and for NaN.

    `half_life` is in minutes, and defaults to half of `limit`.
    """
    is_within = minutes <= limit
    weights = np.zeros(minutes.shape)
    weights[is_within] = DECAY_FUNCTIONS[decay](minutes[is_within] / (half_life or limit / 2 or 1))
    return weights
