"""The destination-conditioned encoder: one learned message, passed until the values converge."""

from collections.abc import Sequence

import numpy as np

from tubeplan.arrays import FloatArray
from tubeplan.kernels.encoder import Encoder
from tubeplan.kernels.graph import Graph
from tubeplan.models.layers import (
    Parameters,
    Shapes,
    Tensor,
    get_array_module,
    get_scale_free_shapes,
    relu,
)
from tubeplan.routing.objective import COST_UNIT, AccessLeg

ENCODER_WIDTH = 4
UNREACHABLE_COST = np.float32(30_000)  # the value, in minutes, of a stop that no message reaches


def get_encoder_shapes(width: int) -> Shapes:
    return get_scale_free_shapes("message", 2, width)


def compute_message(parameters: Parameters, value_and_minutes: Tensor) -> Tensor:
    """Return each edge's message, from its head's value and its own cost: (2, n) → (n,).

    Training runs this. Queries run `kernels.encoder.Encoder`, and a test compares the two.
    """
    hidden = relu(parameters["message.hidden"].T @ value_and_minutes)  # (width, n)
    # A message is never negative, so that the values converge.
    return get_array_module(hidden).abs(parameters["message.out"] @ hidden)


def create_encoder(parameters: Parameters) -> Encoder:
    return Encoder(parameters["message.hidden"], parameters["message.out"], 1 / (60 * COST_UNIT))


def compute_values(
    encoder: Encoder, graph: Graph, stop_count: int, legs: Sequence[AccessLeg], layer_count: int
) -> FloatArray:
    """Return the minutes left to the end of `legs`: (layers, alighting and boarding, stops).

    `graph` is a backward graph. With several layers, layer k allows k more transfers.
    """
    minutes = [encoder.compute_initial_value((leg.seconds + leg.penalty) / 60) for leg in legs]
    stops = [leg.stop for leg in legs]
    values = graph.run_dijkstra(stops, minutes, UNREACHABLE_COST - 1, layer_count, encoder)[0]
    values = values.reshape(layer_count, -1)[:, : 2 * stop_count].astype(np.float32)
    np.minimum(values[0], UNREACHABLE_COST, out=values[0])
    for layer in range(1, layer_count):
        np.minimum(values[layer], values[layer - 1], out=values[layer])
    layers: FloatArray = values.reshape(layer_count, 2, stop_count)
    return layers
