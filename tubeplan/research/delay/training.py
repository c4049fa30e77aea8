"""Training of the delay model: quantile regression on early days, validated on later days."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tubeplan.arrays import FloatArray
from tubeplan.errors import BadInput
from tubeplan.models.config import Config
from tubeplan.models.delay import features
from tubeplan.models.delay.model import (
    KNOT_SCORES,
    POOLED_QUANTILES,
    STATISTICS_KEYS,
    STATISTICS_VALUES,
    list_shapes,
    run_network,
)
from tubeplan.models.registry import DELAY_MODEL
from tubeplan.models.weights import Weights
from tubeplan.research.bench.metrics import Row
from tubeplan.research.delay import scores
from tubeplan.research.delay.history import History, read_history
from tubeplan.research.delay.statistics import compute_statistics
from tubeplan.research.training.loop import Parameters, TrainingRun, to_arrays
from tubeplan.timetable.store import load_network
from tubeplan.timetable.timetable import Timetable

REALTIME_SHARE = 0.25  # of each batch, which is given the trip's current delay
NO_HISTORY_SHARE = 0.1  # of each batch, which is given no statistics, as a new trip would be
VALIDATION_CALLS = 10_000  # for the learning curves; the final scores use every call
MIN_MODE_OBSERVATIONS = 100
# The normal density weights the knots so that the loss approximates CRPS. The constant lets the
# outermost knots train too.
_KNOT_WEIGHTS = np.exp(-(KNOT_SCORES**2) / 2) / math.sqrt(2 * math.pi) + 0.03
_FIRST_HISTORY_FEATURE = features.REALTIME_FEATURE_COUNT + features.TIMETABLE_FEATURE_COUNT


class Split(NamedTuple):
    training: History
    validation: History | None


def split_history(history: History, validation_share: float) -> Split:
    """Hold out the last `validation_share` of the days, and at least one unless that is 0."""
    days = history.list_days()
    if not validation_share:
        return Split(history, None)
    if len(days) < 2:
        raise BadInput(
            f"The history has only {days[0]}, and validation needs a later day. Add days, or use "
            "--set validation_share=0."
        )
    count = min(max(1, round(validation_share * len(days))), len(days) - 1)
    split = Split(history.select_days(days[:-count]), history.select_days(days[-count:]))
    if any(np.isnan(part.delays).all() for part in split if part):
        raise BadInput(f"The history needs times both before {days[-count]} and from that date.")
    return split


def learn(run: TrainingRun, timetable: Timetable) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the parameters fitted to `run.histories`, and their record, with its scores."""
    config = run.config
    histories = [
        read_history(Path(source.path), load_network(source.network), source.encoding)
        for source in run.histories
    ]
    for notice in (notice for history in histories for notice in history.notices):
        run.notify(notice)
    splits = [split_history(history, config.validation_share) for history in histories]
    inputs, tables = _build_inputs([split.training for split in splits], config, run.random)
    delays = np.concatenate([split.training.delays for split in splits])
    is_cancelled = np.concatenate([split.training.is_cancelled for split in splits])
    examples = np.flatnonzero(is_cancelled | ~np.isnan(delays).all(axis=1))
    pooled = tables[POOLED_QUANTILES] = scores.fit_pooled_quantiles(delays).astype(np.float32)
    dataset = [
        torch.tensor(array[examples], dtype=torch.float32, device=run.device)
        for array in (inputs, delays, is_cancelled)
    ]
    parameters = run.create_parameters(list_shapes(config))

    def compute_batch_loss(step: int) -> Tensor:
        rows = torch.as_tensor(run.batch(len(examples), step), device=run.device)
        batch, *targets = (tensor[rows] for tensor in dataset)
        return compute_loss(parameters, _augment_inputs(batch, config.input_noise), *targets)

    def build_weights() -> Weights:
        return Weights(config, to_arrays(parameters) | tables, {})

    samples = [_sample_calls(split.validation) for split in splits if split.validation]

    def validate() -> dict[str, float]:
        rows = [scores.score_forecasts(build_weights(), each, pooled, "") for each in samples]
        measures = ("crps_minutes", "under_p90") if rows else ()
        return {key: float(np.mean([row[key] for row in rows])) for key in measures}

    run.fit(DELAY_MODEL, parameters, compute_batch_loss, validate)
    weights = build_weights()
    record = {
        "histories": [_describe_history(split.training) for split in splits],
        "modes": sorted({mode for split in splits for mode in _list_modes(split.training)}),
        "scores": [row for split in splits for row in _score_split(weights, split)],
    }
    return weights.parameters, record


def score(weights: Weights, timetable: Timetable) -> list[Row]:
    """Return the scores that `learn` measured, since they need the history."""
    return list(weights.record["scores"])


def compute_loss(
    parameters: Parameters, inputs: Tensor, delays: Tensor, is_cancelled: Tensor
) -> Tensor:
    """Return the pinball loss of the observed `delays`, in minutes, plus a cancellation loss."""
    quantiles, logits = run_network(parameters, inputs)
    levels, knot_weights = inputs.new_tensor(np.array([scores.KNOT_LEVELS, _KNOT_WEIGHTS]))
    errors = (delays.nan_to_num()[..., None] - quantiles) / 60  # (calls, 2, KNOT_COUNT)
    pinball = torch.maximum(levels * errors, (levels - 1) * errors) @ knot_weights
    cancellation = torch.nn.functional.binary_cross_entropy_with_logits(logits, is_cancelled)
    return torch.mean(pinball * ~delays.isnan()) + cancellation


def _build_inputs(
    histories: Sequence[History], config: Config, random: np.random.Generator
) -> tuple[FloatArray, dict[str, Any]]:
    """Return the network's input for each call, and the statistics to store with the weights."""
    inputs, keys, values = [], [], []
    for history in histories:
        columns = [
            features.build_realtime_features(*scores.sample_current_delays(history, random)),
            features.build_timetable_features(history.timetable, history.calls),
        ]
        if config.history_statistics:
            statistics = compute_statistics(history)
            columns.append(
                features.build_history_features(
                    statistics.other_day_values, history.calls, config.message_window
                )
            )
            keys.append(statistics.keys)
            values.append(statistics.values.astype(np.float16))
        inputs.append(np.hstack(columns))
    if not keys:
        return np.concatenate(inputs), {}
    unique_keys, rows = np.unique(np.concatenate(keys), return_index=True)
    tables = {STATISTICS_KEYS: unique_keys, STATISTICS_VALUES: np.concatenate(values)[rows]}
    return np.concatenate(inputs), tables


def _augment_inputs(batch: Tensor, noise: float) -> Tensor:
    """Add noise to the statistics, and hide optional inputs from random rows, in place."""
    draws = torch.rand(2, len(batch), 1, device=batch.device)
    batch[:, : features.REALTIME_FEATURE_COUNT] *= draws[0] < REALTIME_SHARE
    statistics = batch[:, _FIRST_HISTORY_FEATURE:]
    statistics += noise * torch.randn_like(statistics)
    statistics *= draws[1] >= NO_HISTORY_SHARE
    return batch


def _sample_calls(history: History) -> History:
    """Return up to `VALIDATION_CALLS` evenly spaced observed calls of `history`."""
    observed = np.flatnonzero(~np.isnan(history.delays).all(axis=1))
    return history.select_calls(observed[:: math.ceil(len(observed) / VALIDATION_CALLS)])


def _describe_history(history: History) -> dict[str, str]:
    days = history.list_days()
    title = history.timetable.about.title
    return {"network": title, "first_date": str(days[0]), "last_date": str(days[-1])}


def _list_modes(history: History) -> list[str]:
    """Return the modes that `history` observes enough to replace their bundled distributions."""
    timetable = history.timetable
    lines = timetable.trips.call_line[history.calls.call[~np.isnan(history.delays).all(axis=1)]]
    return [
        mode
        for mode in timetable.modes
        if timetable.mark_lines(mode)[lines].sum() >= min(MIN_MODE_OBSERVATIONS, len(lines) / 2)
    ]


def _score_split(weights: Weights, split: Split) -> list[Row]:
    if (history := split.validation) is None:
        return []
    days, pooled = history.list_days(), scores.fit_pooled_quantiles(split.training.delays)
    name = f"{history.timetable.about.title}, {days[0]} to {days[-1]}"
    row = scores.score_forecasts(weights, history, pooled, name)
    del row["calibration"]
    return [row, *scores.score_conditioning(weights, history)]
