"""Weights on disk: one safetensors file for each model, with its configuration and scores."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from tubeplan.arrays import FloatArray
from tubeplan.errors import BadInput
from tubeplan.models.config import Config, parse_config
from tubeplan.storage import write_atomically

FORMAT_VERSION = 2
# What format 1 was trained under, where that is not the setting's default.
_FORMAT_1_SETTINGS = {"gat-next-hop": {"change_seconds": 0, "max_changes": 4}}
_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, and beside it in a checkout.
BUNDLED_WEIGHTS = (_PACKAGE if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent) / "weights"


class Weights(NamedTuple):
    config: Config
    parameters: dict[str, FloatArray]
    record: dict[str, Any]  # what it was trained on, and its scores
    source: str = "these weights"
    format: int = FORMAT_VERSION  # which says how the parameters are named and laid out

    def require(self, shapes: Mapping[str, Sequence[int]]) -> None:
        for name, shape in shapes.items():
            actual = self.parameters[name].shape if name in self.parameters else "missing"
            if actual != tuple(shape):
                raise BadInput(
                    f"{self.source} does not fit these settings of the {self.config.model} model: "
                    f"{name} should have shape {tuple(shape)} and is {actual}."
                )


def to_loaded_dtype(tensor: NDArray[Any]) -> NDArray[Any]:
    """Return `tensor` as float32, unless it holds uint64 keys."""
    return tensor if tensor.dtype == np.uint64 else tensor.astype(np.float32, copy=False)


def get_weights_path(directory: Path, model: str) -> Path:
    return directory / f"{model}.safetensors"


def save_weights(
    weights: Weights, directory: Path, settings: Sequence[str] = Config._fields
) -> Path:
    """Write `weights` with their model, profile, seed and `settings`, and return the path."""
    config = {key: getattr(weights.config, key) for key in ("model", "profile", "seed", *settings)}
    about = {"format": weights.format, "config": config, "record": weights.record}
    # safetensors writes an array's buffer in memory order, so a transposed view would be scrambled.
    tensors = {name: tensor.copy(order="C") for name, tensor in weights.parameters.items()}
    path = get_weights_path(directory, weights.config.model)
    write_atomically(path, safetensors.numpy.save(tensors, {"tubeplan": json.dumps(about)}))
    return path


def load_weights(model: str, directory: Path | None = None) -> Weights:
    path = get_weights_path(directory or BUNDLED_WEIGHTS, model)
    if not path.is_file():
        raise BadInput(
            f"There are no {model} weights at {path}. "
            f"Make them with: tubeplan train --model {model} --out {path.parent}"
        )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = json.loads(file.metadata()["tubeplan"])
            parameters = {name: to_loaded_dtype(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
        if about["format"] not in (1, FORMAT_VERSION):
            raise BadInput(
                f"It is in weights format {about['format']}, and this tubeplan reads formats up "
                f"to {FORMAT_VERSION}. Upgrade tubeplan."
            )
        implied = _FORMAT_1_SETTINGS.get(model, {}) if about["format"] == 1 else {}
        config = parse_config(implied | about["config"])
        weights = Weights(config, parameters, dict(about["record"]), str(path), about["format"])
    except BadInput as error:
        raise BadInput(f"Cannot use {path}. {error}") from error
    except (safetensors.SafetensorError, OSError) as error:
        raise BadInput(f"The weights file {path} is damaged or truncated ({error}).") from error
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{path} was not written by tubeplan train.") from error
    if config.model != model:
        raise BadInput(f"{path} holds the {config.model} model, not {model}.")
    if not all(np.isfinite(tensor).all() for tensor in parameters.values()):
        raise BadInput(f"The weights file {path} is damaged: some values are not numbers.")
    return weights
