"""The table of models. A model's code is imported only when it is used."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tubeplan.errors import BadInput, quote_value
from tubeplan.models.weights import Weights, get_weights_path, load_weights

if TYPE_CHECKING:
    from tubeplan.routing.request import Router
    from tubeplan.timetable.timetable import Timetable


class Model(NamedTuple):
    """`code` and `training` each name a module, or a class as "module:Class".

    A routing model's `code` has `build_router(weights, timetable, beam, explain)`. The functions of
    `research.training.train.Training` are in `training`, which may import torch, or else in `code`.
    """

    command: Literal["route", "itinerary"] | None  # None for a model that does not route
    code: str
    settings: Sequence[str]  # the fields of `Config` that it reads; `train` refuses any other
    dev: Mapping[str, Any]  # where each profile differs from the defaults of `Config`
    full: Mapping[str, Any]
    training: str = ""


_ADAMW = "width", "steps", "batch", "learning_rate", "weight_decay"
_DEFAULT = *_ADAMW, "polish_steps", "temperature_seconds", "journeys", "look_ahead"
_DEFAULT_SIZE = {
    "width": 48,
    "batch": 128,
    "temperature_seconds": 1.0,
    "look_ahead": 8,
    "weight_decay": 0.05,
}
_DEFAULT_DEV = _DEFAULT_SIZE | {"steps": 1000, "polish_steps": 150, "journeys": 3000}
_DEFAULT_FULL = _DEFAULT_SIZE | {"steps": 3000, "polish_steps": 300, "journeys": 14000}
_GAT = (
    *(*_ADAMW, "iterations", "heads", "tied", "dropout", "station_embeddings"),
    *("split", "change_seconds", "max_changes", "label_smoothing", "smooth_masked"),
)
_GAT_SIZE = {"width": 128, "learning_rate": 0.003}
_GAT_HOPS = {"batch": 1024, "temperature_seconds": 20.0, "change_seconds": 0, "max_changes": 4}

_DELAY_SIZE = {"width": 32, "batch": 512, "weight_decay": 0.3}

DELAY_MODEL = "delay"
MODELS = {
    "next-hop": Model(
        "route",
        "tubeplan.models.policy.next_hop:NextHop",
        _DEFAULT,
        dev=_DEFAULT_DEV,
        full=_DEFAULT_FULL,
        training="tubeplan.research.training.heads",
    ),
    "change": Model(
        "itinerary",
        "tubeplan.models.policy.change:Change",
        _DEFAULT,
        dev=_DEFAULT_DEV,
        full=_DEFAULT_FULL,
        training="tubeplan.research.training.heads",
    ),
    DELAY_MODEL: Model(
        None,
        "tubeplan.models.delay.model",
        (*_ADAMW, "validation_share", "history_statistics", "message_window", "input_noise"),
        dev=_DELAY_SIZE | {"steps": 1500},
        full=_DELAY_SIZE | {"steps": 3000, "batch": 2048},
        training="tubeplan.research.delay.training",
    ),
    "gat-next-hop": Model(
        "route",
        "tubeplan.research.reference.next_hop:NextHopModel",
        (*_GAT, "labels", "temperature_seconds", "value_target"),
        dev=_GAT_SIZE | _GAT_HOPS | {"steps": 2000},
        full=_GAT_SIZE | _GAT_HOPS | {"steps": 10000},
    ),
    "gat-change": Model(
        "itinerary",
        "tubeplan.research.reference.change:ChangeModel",
        (*_GAT, "gru_feedback", "interchange_mask"),
        dev=_GAT_SIZE | {"batch": 512, "steps": 600},
        full=_GAT_SIZE | {"batch": 512, "steps": 2500},
    ),
    "gat-line": Model(
        "itinerary",
        "tubeplan.research.reference.line:LineModel",
        (*_GAT, "gru_feedback", "scheduled_sampling"),
        dev=_GAT_SIZE | {"batch": 512, "steps": 600},
        full=_GAT_SIZE | {"batch": 512, "steps": 2500},
    ),
    "gat-station": Model(
        "route",
        "tubeplan.research.reference.station:StationModel",
        (*_GAT, "gru_feedback", "scheduled_sampling"),
        dev=_GAT_SIZE | {"batch": 256, "scheduled_sampling": 0.1, "steps": 400},
        full=_GAT_SIZE | {"batch": 256, "scheduled_sampling": 0.1, "steps": 2000},
    ),
}
LATEST_TORCH_PYTHON = 3, 14
DEFAULT_MODELS = ("next-hop", "change")
ROUTE_MODELS = tuple(name for name, model in MODELS.items() if model.command == "route")
ITINERARY_MODELS = tuple(name for name, model in MODELS.items() if model.command == "itinerary")


class NeedsTorch(BadInput):
    """The `train` extra is not installed."""


class WrongNetwork(BadInput):
    """A reference model was trained on another network."""


@contextmanager
def require_torch(purpose: str) -> Iterator[None]:
    """Raise `NeedsTorch`, naming `purpose`, if the block cannot import the train extra."""
    install = 'the train extra: pip install ".[train]" in the tubeplan directory.'
    if sys.version_info[:2] > LATEST_TORCH_PYTHON:
        version = ".".join(map(str, LATEST_TORCH_PYTHON))
        raise NeedsTorch(
            f"{purpose} needs Python {version}, the latest that torch-geometric supports, "
            f"and {install}"
        )
    try:
        yield
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        if missing not in ("torch", "torch_geometric", "matplotlib"):
            raise
        raise NeedsTorch(f"{purpose} needs {missing}. Install {install}") from error


def check_model_name(name: str, allowed: Sequence[str] = ()) -> None:
    if name not in (allowed := allowed or list(MODELS)):
        raise BadInput(f"The model must be one of {', '.join(allowed)}, not {quote_value(name)}.")


def import_model_code(name: str, *, training: bool = False) -> Any:
    model = MODELS[name]
    module, _, attribute = ((training and model.training) or model.code).partition(":")
    imports_torch = training or not model.training
    with require_torch(f"The {name} model") if imports_torch else nullcontext():
        return getattr(import_module(module), attribute) if attribute else import_module(module)


def build_router(
    weights: Weights, timetable: Timetable, *, beam: int = 5, explain: bool = False
) -> Router:
    code = import_model_code(weights.config.model)
    router: Router = code.build_router(weights, timetable, beam, explain)
    return router


def load_router(
    name: str,
    timetable: Timetable,
    directory: Path | None = None,
    *,
    beam: int = 5,
    explain: bool = False,
) -> Router:
    """Return the router `name` with the weights in `directory`, or else the bundled weights."""
    check_model_name(name, list_routing_models())
    if directory and list_stored_models(directory) == [DELAY_MODEL]:
        directory = None
    return build_router(load_weights(name, directory), timetable, beam=beam, explain=explain)


def load_delay_weights(directory: Path | None = None) -> Weights:
    """Return the delay weights in `directory`, or the bundled ones if it has none."""
    is_stored = directory and get_weights_path(directory, DELAY_MODEL).exists()
    return load_weights(DELAY_MODEL, directory if is_stored else None)


def list_routing_models() -> list[str]:
    return [name for name, model in MODELS.items() if model.command]


def list_stored_models(directory: Path) -> list[str]:
    return [name for name in MODELS if get_weights_path(directory, name).exists()]
