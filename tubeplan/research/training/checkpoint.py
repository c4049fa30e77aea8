"""An unfinished run on disk: tensors in safetensors, and everything else in its JSON header."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch

from tubeplan import __version__
from tubeplan.errors import BadInput
from tubeplan.models.config import Config, parse_config
from tubeplan.models.weights import Weights
from tubeplan.research.training.curves import Point
from tubeplan.storage import write_atomically

SUFFIX = ".checkpoint"


class HistorySource(NamedTuple):
    """A history table, and the network that it describes."""

    network: str
    path: str
    encoding: str | None = None


@dataclass
class Checkpoint:
    path: Path
    config: Config
    network: str  # its name
    network_digest: int
    start: Weights | None = None  # the weights to begin from
    seconds: float = 0.0
    curves: list[Point] = field(default_factory=list)
    # By stage: the steps done, the parameters, and the states of the optimiser and generators.
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)
    histories: Sequence[HistorySource] = ()
    history_digest: int = 0  # of the tables and their networks

    def save(self) -> None:
        tensors: dict[str, torch.Tensor] = {}
        state = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        state |= {"tubeplan": __version__, "config": self.config._asdict()}
        if start := self.start:
            parameters = {name: torch.tensor(array) for name, array in start.parameters.items()}
            state["start"] = start.config._asdict(), parameters, *start[2:]

        def store_tensor(tensor: torch.Tensor) -> dict[str, str]:
            key = str(len(tensors))
            tensors[key] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            return {"$tensor": key}

        header = {"tubeplan": json.dumps(state, default=store_tensor)}
        write_atomically(self.path, safetensors.torch.save(tensors, header))


def get_checkpoint_path(directory: Path, model: str) -> Path:
    return directory / f"{model}{SUFFIX}"


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with safetensors.safe_open(path, "pt") as file:
            state = json.loads(
                file.metadata()["tubeplan"],
                object_hook=lambda value: (
                    file.get_tensor(value["$tensor"]) if "$tensor" in value else value
                ),
            )
        if (version := state.pop("tubeplan")) != __version__:
            raise BadInput(f"Only tubeplan {version}, which wrote {path}, can resume it.")
        if state["start"]:
            config, tensors, *rest = state["start"]
            parameters = {name: tensor.numpy() for name, tensor in tensors.items()}
            state["start"] = Weights(parse_config(config), parameters, *rest)
        state["config"] = parse_config(state["config"])
        state["curves"] = list(map(Point._make, state["curves"]))
        state["histories"] = list(map(HistorySource._make, state.get("histories", ())))
        return Checkpoint(path, **state)
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise BadInput(f"The checkpoint {path} is damaged ({error}).") from error
