"""The training loop that all models share.

A model's `learn` calls `TrainingRun.fit` or `TrainingRun.polish` once for each stage. To resume,
`learn` runs again from the start, and each stage continues from its checkpoint. The result is
bit-identical if the loss is stateless and all randomness comes from `TrainingRun.random`,
`TrainingRun.batch` or torch.
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.errors import BadInput
from tubeplan.models.layers import Shapes, initialize_parameters
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.research.training.checkpoint import Checkpoint
from tubeplan.research.training.curves import LOSS, Point

WARM_UP_SHARE = 0.05
POLISH_CHUNK = 10
CURVE_POINTS = 20  # in each stage
CHECKPOINT_SECONDS = 30  # the maximum interval between checkpoints
CPU = torch.device("cpu")

Parameters = Mapping[str, Tensor]  # by their names in the weights file
ValidateFunction = Callable[[], Mapping[str, float | None]]  # scores on data that is not trained on


class Diverged(BadInput):
    """The loss or the weights are not finite."""


class TrainingRun:
    def __init__(
        self,
        checkpoint: Checkpoint,
        device: torch.device = CPU,
        report: ProgressCallback = ignore_progress,
        notify: Callable[[str], object] = str,
    ) -> None:
        self.histories, self.notify = checkpoint.histories, notify
        self.config, self.device, self.report = checkpoint.config, device, report
        self.start = checkpoint.start  # a model may replace it, to migrate an older format
        self.random = np.random.default_rng(self.config.seed)
        torch.manual_seed(self.config.seed)
        self._checkpoint, self._seen_names = checkpoint, set[str]()
        self._start_time = time.perf_counter() - checkpoint.seconds

    @property
    def seconds(self) -> float:
        """The elapsed time of this run, including any before it was resumed."""
        return time.perf_counter() - self._start_time

    def create_parameters(
        self, shapes: Shapes, dtype: torch.dtype = torch.float32
    ) -> dict[str, Tensor]:
        """Return untrained parameters of `shapes`, for layers that NumPy also runs."""
        return {
            name: torch.tensor(values, dtype=dtype, device=self.device).requires_grad_()
            for name, values in initialize_parameters(shapes, self.random).items()
        }

    def batch(self, count: int, step: int) -> IntArray:
        """Return the indexes, below `count`, of the batch for `step`. Each epoch is reshuffled."""
        batches = max(1, count // self.config.batch)
        epoch, index = divmod(step, batches)
        order = _shuffle_indexes(self.config.seed, epoch, count)
        return order[index * count // batches : (index + 1) * count // batches]

    def fit(
        self,
        stage: str,
        parameters: Parameters,
        loss: Callable[[int], Tensor],
        validate: ValidateFunction = dict,
        steps: int | None = None,
    ) -> None:
        """Run AdamW with warm-up, cosine decay and clipping at 1. `loss` takes the step, from 0."""
        config, tensors = self.config, self._register_parameters(parameters)
        steps = steps or config.steps
        optimiser = torch.optim.AdamW(
            tensors, config.learning_rate, (0.9, 0.99), weight_decay=config.weight_decay, fused=True
        )

        def run_step(step: int) -> float:
            progress = (step + 1) / steps
            rate = min(progress / WARM_UP_SHARE, 0.5 + 0.5 * math.cos(math.pi * progress))
            optimiser.param_groups[0]["lr"] = config.learning_rate * rate
            optimiser.zero_grad()
            value = loss(step)
            value.backward()
            torch.nn.utils.clip_grad_norm_(tensors, 1.0)
            optimiser.step()
            return value.item()

        self._run_stage(stage, parameters, optimiser, run_step, validate, steps)

    def polish(
        self,
        stage: str,
        parameters: Parameters,
        loss: Callable[[], Tensor],
        validate: ValidateFunction = dict,
    ) -> None:
        """Run L-BFGS on one fixed batch, which reaches a precision that AdamW does not."""
        optimiser = torch.optim.LBFGS(
            self._register_parameters(parameters),
            max_iter=POLISH_CHUNK,
            tolerance_grad=0,
            tolerance_change=0,
            history_size=30,
            line_search_fn="strong_wolfe",
        )
        # L-BFGS discards curvature below a fixed 1e-10, so keep the loss far above that.
        scale = 1e4 / max(loss().item(), 1e-20)

        def compute_gradient() -> Any:
            optimiser.zero_grad()
            value = loss() * scale
            value.backward()
            return value

        def run_step(step: int) -> float:
            return float(optimiser.step(compute_gradient).item() / scale)

        chunks = math.ceil(self.config.polish_steps / POLISH_CHUNK)
        self._run_stage(f"{stage}, polish", parameters, optimiser, run_step, validate, chunks)

    def _register_parameters(self, parameters: Parameters) -> list[Tensor]:
        """Assign any starting weights to those `parameters` that no earlier stage trained."""
        new = {name: tensor for name, tensor in parameters.items() if name not in self._seen_names}
        self._seen_names.update(new)
        if self.start:
            self.start.require({name: tensor.shape for name, tensor in new.items()})
            _assign_parameters(new, self.start.parameters)
        return list(parameters.values())

    def _run_stage(
        self,
        stage: str,
        parameters: Parameters,
        optimiser: torch.optim.Optimizer,
        run_step: Callable[[int], float],
        validate: ValidateFunction,
        steps: int,
    ) -> None:
        assert stage not in self._seen_names, "each stage needs a name of its own"
        self._seen_names.add(stage)
        done, losses = 0, list[float]()
        if saved := self._checkpoint.stages.get(stage):
            done, losses = saved["done"], saved["losses"]
            self._restore_state(saved, parameters, optimiser)
        last_saved = self.seconds
        with _defer_interrupts() as interrupted:
            for step in range(done + 1, steps + 1):
                losses.append(run_step(step - 1))
                if not math.isfinite(losses[-1]):
                    raise Diverged(f"Training diverged at step {step}. Try a lower learning_rate.")
                self.report(stage, step, steps, f"loss {losses[-1]:.3g}")
                if step * CURVE_POINTS // steps > (step - 1) * CURVE_POINTS // steps:
                    self._add_points(stage, step, sum(losses) / len(losses), validate)
                    losses.clear()
                should_stop = interrupted.is_set()
                if should_stop or step == steps or self.seconds > last_saved + CHECKPOINT_SECONDS:
                    state = self._capture_state(parameters, optimiser)
                    self._checkpoint.stages[stage] = state | {"done": step, "losses": losses}
                    self._checkpoint.seconds = last_saved = self.seconds
                    self._checkpoint.save()
                if should_stop:
                    break

    def _add_points(self, stage: str, step: int, loss: float, validate: ValidateFunction) -> None:
        with torch.no_grad():
            scores = {LOSS: loss, **validate()}
        self._checkpoint.curves += [
            Point(stage, step, round(self.seconds, 2), measure, float(value))
            for measure, value in scores.items()
            if value is not None
        ]

    def _capture_state(
        self, parameters: Parameters, optimiser: torch.optim.Optimizer
    ) -> dict[str, Any]:
        on_gpu = self.device.type == "cuda"
        return {
            "parameters": {name: tensor.detach().clone() for name, tensor in parameters.items()},
            "optimiser": list(optimiser.state_dict()["state"].items()),
            "numpy": self.random.bit_generator.state,
            "torch": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state(self.device) if on_gpu else None,
        }

    def _restore_state(
        self, saved: dict[str, Any], parameters: Parameters, optimiser: torch.optim.Optimizer
    ) -> None:
        _assign_parameters(parameters, saved["parameters"])
        optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(saved["optimiser"])})
        self.random.bit_generator.state = saved["numpy"]
        torch.set_rng_state(saved["torch"])
        if self.device.type == "cuda" and saved["cuda"] is not None:
            torch.cuda.set_rng_state(saved["cuda"], self.device)


@contextmanager
def _defer_interrupts() -> Iterator[threading.Event]:
    """Defer the first SIGINT until the block ends, so that no partial step is saved."""
    interrupted, default_handler = threading.Event(), signal.default_int_handler
    in_main_thread = threading.current_thread() is threading.main_thread()
    deferring = in_main_thread and signal.getsignal(signal.SIGINT) is default_handler

    def defer_interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, default_handler)

    if deferring:
        signal.signal(signal.SIGINT, defer_interrupt)
    try:
        yield interrupted
    finally:
        if deferring:
            signal.signal(signal.SIGINT, default_handler)
    if interrupted.is_set():
        raise KeyboardInterrupt


@lru_cache(1)
def _shuffle_indexes(seed: int, epoch: int, count: int) -> IntArray:
    return np.random.default_rng([seed, epoch + 1]).permutation(count)


@torch.no_grad()
def _assign_parameters(parameters: Parameters, values: Mapping[str, Any]) -> None:
    for name, tensor in parameters.items():
        tensor.copy_(torch.as_tensor(values[name]))


def to_arrays(parameters: Parameters) -> dict[str, FloatArray]:
    return {name: tensor.detach().float().cpu().numpy() for name, tensor in parameters.items()}
