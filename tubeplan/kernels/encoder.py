"""The default models' learned message function, as a rule of Dijkstra's search."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs
from cython.cimports.tubeplan.kernels.buffers import as_float64
from cython.cimports.tubeplan.kernels.encoder import UNREACHABLE_COST
from cython.cimports.tubeplan.kernels.graph import Relaxation


class Encoder(Relaxation):
    """Replaces addition. Values are in minutes, and an edge's weight is scaled to minutes."""

    def __init__(self, hidden: Any, output: Any, minutes_per_weight: float) -> None:
        self.arrays = np.array(hidden, float, order="C"), np.array(output, float)
        self.hidden, self.output = as_float64(self.arrays[0]), as_float64(self.arrays[1])
        self.width, self.minutes_per_weight = len(output), minutes_per_weight

    def compute_initial_value(self, minutes: float) -> float:
        """Return the value of a stop that is `minutes` from the destination on foot."""
        return self.compute_message(0, minutes)

    def compute_message(self, value: cython.double, minutes: cython.double) -> cython.double:
        if value >= UNREACHABLE_COST:
            return UNREACHABLE_COST
        message: cython.double = 0
        for unit in range(self.width):
            activation = self.hidden[unit] * value + self.hidden[self.width + unit] * minutes
            message += self.output[unit] * (activation + fabs(activation))  # twice the ReLU
        return min(0.5 * fabs(message), UNREACHABLE_COST)

    def extend(self, distance: cython.double, weight: cython.double) -> cython.double:
        return max(distance, self.compute_message(distance, weight * self.minutes_per_weight))
