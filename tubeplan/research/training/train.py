"""A run from start to finish: reserve its directory, train, score and save."""

import hashlib
import tempfile
import zlib
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from tubeplan import __version__
from tubeplan.arrays import FloatArray
from tubeplan.errors import BadInput, quote_value
from tubeplan.models.config import Config
from tubeplan.models.registry import DELAY_MODEL, MODELS, import_model_code
from tubeplan.models.weights import (
    Weights,
    get_weights_path,
    load_weights,
    save_weights,
    to_loaded_dtype,
)
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.research.bench.hardware import describe_hardware
from tubeplan.research.training.checkpoint import (
    Checkpoint,
    HistorySource,
    get_checkpoint_path,
    read_checkpoint,
)
from tubeplan.research.training.curves import save_curves
from tubeplan.research.training.loop import CPU, Diverged, TrainingRun
from tubeplan.storage import check_output_path, get_data_directory, make_directory
from tubeplan.timetable.store import LONDON, load_network
from tubeplan.timetable.timetable import Timetable


class Training(Protocol):
    """The functions that the registry requires of a model's `training`."""

    def learn(
        self, run: TrainingRun, timetable: Timetable
    ) -> tuple[dict[str, FloatArray], dict[str, Any]]:
        """Return the trained parameters, and anything to record beside them."""

    def score(self, weights: Weights, timetable: Timetable) -> list[dict[str, Any]]:
        """Return rows like those of `bench`."""


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, dtype=torch.float64, device=name).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise BadInput(
            f"Cannot train on the device {quote_value(name)}: {str(error).splitlines()[0]}"
        ) from error


def create_runs(
    configs: Sequence[Config],
    network: str = LONDON,
    directory: Path | None = None,
    start_from: Path | None = None,
    *,
    replace: bool = False,
    histories: Sequence[HistorySource] = (),
) -> list[Checkpoint]:
    """Save a checkpoint for each of `configs`, so that resuming also trains those not started."""
    digest, history_digest = _hash_network(load_network(network)), _hash_histories(histories)
    for config in configs if directory else ():
        for suffix in (".safetensors", ".checkpoint", ".curves.csv", ".curves.svg"):
            output_path = Path(directory or "", config.model + suffix)
            check_output_path(output_path, *(source.path for source in histories))
    starts = [load_weights(config.model, start_from) if start_from else None for config in configs]
    parent_directory = directory or get_data_directory() / "runs"
    make_directory(parent_directory)
    directory = directory or Path(
        tempfile.mkdtemp(prefix=f"{datetime.now():%Y-%m-%d-%H%M}-", dir=parent_directory)
    )
    for config in () if replace else configs:
        _check_no_existing_run(directory, config.model)
    checkpoints = [
        Checkpoint(get_checkpoint_path(directory, config.model), config, network, digest, start)
        for config, start in zip(configs, starts, strict=True)
    ]
    for checkpoint in checkpoints:
        if checkpoint.config.model == DELAY_MODEL:
            checkpoint.histories, checkpoint.history_digest = histories, history_digest
        checkpoint.save()
    return checkpoints


def load_unfinished_runs(directory: Path) -> list[Checkpoint]:
    paths = [path for model in MODELS if (path := get_checkpoint_path(directory, model)).exists()]
    if not paths:
        raise BadInput(f"There is no unfinished run in {directory}.")
    return list(map(read_checkpoint, paths))


def train_model(
    checkpoint: Checkpoint,
    device: torch.device = CPU,
    report: ProgressCallback = ignore_progress,
    threads: int = 1,
    notify: Callable[[str], object] = str,
) -> Weights:
    """Train, save the weights and curves beside `checkpoint`, and then remove it."""
    config, directory = checkpoint.config, checkpoint.path.parent
    if _hash_network(load_network(checkpoint.network)) != checkpoint.network_digest:
        raise BadInput(f"The network {checkpoint.network} has changed since this run began.")
    if _hash_histories(checkpoint.histories) != checkpoint.history_digest:
        raise BadInput("A history or its network has changed since this run began.")
    timetable = _load_network_version(checkpoint.network, checkpoint.network_digest)
    training: Training = import_model_code(config.model, training=True)
    # torch's threads spin at a barrier after every small operation. If one is descheduled, each
    # barrier lasts a whole time slice.
    torch.set_num_threads(threads)
    run = TrainingRun(checkpoint, device, report, notify)
    try:
        parameters, record = training.learn(run, timetable)
        if not all(np.isfinite(tensor).all() for tensor in parameters.values()):
            raise Diverged("Training diverged. Try a lower learning_rate.")
    except BadInput as error:
        if isinstance(error, Diverged) or not checkpoint.stages:  # resuming would fail again
            checkpoint.path.unlink(missing_ok=True)
        raise
    record |= {
        "tubeplan": __version__,
        "network": timetable.about.title,
        "training_seconds": run.seconds,
        "hardware": f"{describe_hardware()}; {device.type}, {threads} thread{'s' * (threads > 1)}",
    }
    if start := checkpoint.start:
        earlier = {key: start.record.get(key) for key in ("network", "started_from")}
        settings = ("profile", "seed", *MODELS[config.model].settings)
        record["started_from"] = {key: getattr(start.config, key) for key in settings} | earlier
    as_loaded = {name: to_loaded_dtype(tensor) for name, tensor in parameters.items()}
    record["scores"] = training.score(Weights(config, as_loaded, record), timetable)
    weights = Weights(config, parameters, record)
    save_weights(weights, directory, MODELS[config.model].settings)
    save_curves(checkpoint.curves, directory, config.model)
    checkpoint.path.unlink(missing_ok=True)
    return weights


def _check_no_existing_run(directory: Path, model: str) -> None:
    if get_weights_path(directory, model).exists():
        raise BadInput(f"{directory} already holds {model} weights. Use --replace to replace them.")
    path = get_checkpoint_path(directory, model)
    if path.exists() and read_checkpoint(path).stages:
        raise BadInput(
            f"{directory} holds an unfinished run of {model}. Carry on with --resume in place of "
            "--out and the other options, or start again with --replace."
        )


@lru_cache(1)
def _load_network_version(name: str, digest: int) -> Timetable:
    """Return one object for each version of a network, so that its models share their labels."""
    return load_network(name)


def _hash_histories(histories: Sequence[HistorySource]) -> int:
    digest = 0
    for source in histories:
        digest = zlib.crc32(b"%d" % _hash_network(load_network(source.network)), digest)
        try:
            with Path(source.path).open("rb") as file:
                digest = zlib.crc32(hashlib.file_digest(file, "sha256").digest(), digest)
        except OSError as error:
            raise BadInput(f"Cannot read {source.path}: {error.strerror}.") from error
    return digest


def _hash_network(timetable: Timetable) -> int:
    digest = zlib.crc32(repr((timetable.about, *timetable.lines, *timetable.stations)).encode())
    for array in (*timetable.trips.get_arrays().values(), timetable.transfers):
        digest = zlib.crc32(array.tobytes(), digest)
    return digest
