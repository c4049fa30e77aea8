"""Layers written once for NumPy, which answers queries, and for torch, which trains."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

Tensor = Any  # a NumPy array or a torch tensor
Parameters = Mapping[str, Tensor]
Shapes = dict[str, tuple[int, ...]]


def initialize_parameters(shapes: Shapes, random: np.random.Generator) -> dict[str, Tensor]:
    """Return parameters of `shapes`, uniform within 1/√(fan-in) as in torch's linear layers."""
    parameters = {}
    for name, shape in shapes.items():
        kind = name.rpartition(".")[2]
        limit = {"bias": 0, "embedding": 1}.get(kind, shape[0] ** -0.5)
        # These layers see only minutes, which are never negative: a unit that started negative
        # would be dead, and stay so.
        minimum = 0 if kind in ("hidden", "keys") else -limit
        parameters[name] = random.uniform(minimum, limit, shape).astype(np.float32)
    return parameters


def get_array_module(tensor: Tensor) -> Any:
    """Return numpy or torch, whichever `tensor` belongs to."""
    return sys.modules[type(tensor).__module__.partition(".")[0]]


def convert_like(parameter: Tensor, array: Tensor) -> Tensor:
    """Return `array` in the library, dtype and device of `parameter`."""
    return get_array_module(parameter).asarray(
        array, dtype=parameter.dtype, device=parameter.device
    )


def relu(x: Tensor) -> Tensor:
    """Apply ReLU to `x` in place, which saves a third of the encoder's time."""
    return x.relu_() if hasattr(x, "relu_") else get_array_module(x).maximum(x, 0, out=x)


def scale_free_mlp(parameters: Parameters, name: str, x: Tensor) -> Tensor:
    """Apply an MLP with no biases, so that scaling `x` scales the output."""
    return relu(x @ parameters[f"{name}.hidden"]) @ parameters[f"{name}.out"]


def get_scale_free_shapes(name: str, inputs: int, width: int) -> Shapes:
    return {f"{name}.hidden": (inputs, width), f"{name}.out": (width,)}


def linear(parameters: Parameters, name: str, x: Tensor) -> Tensor:
    return x @ parameters[f"{name}.weight"] + parameters[f"{name}.bias"]


def get_linear_shapes(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}


def mlp(parameters: Parameters, name: str, x: Tensor) -> Tensor:
    layer = 0
    while f"{name}.{layer + 1}.weight" in parameters:
        x = relu(linear(parameters, f"{name}.{layer}", x))
        layer += 1
    return linear(parameters, f"{name}.{layer}", x)


def get_mlp_shapes(name: str, *widths: int) -> Shapes:
    shapes: Shapes = {}
    for layer in range(len(widths) - 1):
        shapes |= get_linear_shapes(f"{name}.{layer}", widths[layer], widths[layer + 1])
    return shapes


def gru(parameters: Parameters, previous: Tensor, hidden: Tensor) -> Tensor:
    """Return the next hidden state. `previous` is the last prediction, the cell's input."""
    tanh, width = get_array_module(hidden).tanh, hidden.shape[-1]
    x, h = linear(parameters, "gru.input", previous), linear(parameters, "gru.hidden", hidden)
    gates = 0.5 + 0.5 * tanh(0.5 * (x[:, : 2 * width] + h[:, : 2 * width]))  # the sigmoid
    reset_gate, update_gate = gates[:, :width], gates[:, width:]
    new_gate = tanh(x[:, 2 * width :] + reset_gate * h[:, 2 * width :])
    return new_gate + update_gate * (hidden - new_gate)


def create_gru_state(parameters: Parameters, count: int) -> Tensor:
    """Return `count` copies of the hidden state after the learned start input."""
    start = parameters["gru.start"]
    zeros = get_array_module(start).zeros_like(start)[None]
    return gru(parameters, start[None], zeros)[[0] * count]


def get_gru_shapes(width: int) -> Shapes:
    shapes = get_linear_shapes("gru.input", width, 3 * width) | {"gru.start": (width,)}
    return shapes | get_linear_shapes("gru.hidden", width, 3 * width)
