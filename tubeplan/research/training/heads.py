"""Training a default model: the encoder, and then its heads on the frozen encoder."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from tubeplan.arrays import FloatArray, IntArray, expand_csr_rows
from tubeplan.errors import BadInput
from tubeplan.models.layers import convert_like
from tubeplan.models.policy.model import Model
from tubeplan.models.registry import import_model_code
from tubeplan.models.weights import FORMAT_VERSION, Weights
from tubeplan.research.requests import list_held_out_stations
from tubeplan.research.training.dataset import TrainingDataset, build_dataset
from tubeplan.research.training.loop import TrainingRun, to_arrays
from tubeplan.research.training.relaxation import train_encoder
from tubeplan.timetable.timetable import Timetable

VALUE_WEIGHT = 0.3
MAX_REGRET = 50  # in units of temperature_seconds; a larger regret is clipped
VALIDATION_SHARE = 0.05  # the last journeys, so at most one scenario is split


def learn(run: TrainingRun, timetable: Timetable) -> tuple[dict[str, FloatArray], dict[str, Any]]:
    config, model_class = run.config, import_model_code(run.config.model)
    if run.start and run.start.format < FORMAT_VERSION:
        raise BadInput(f"{run.start.source} has heads of an older design, so cannot be trained on.")
    encoder = to_arrays(train_encoder(run))
    dataset = build_dataset(encoder, timetable, config, run.report)
    model = cast(
        Model,
        model_class.create_module(run.create_parameters(model_class.get_shapes(config.width))),
    )
    count = len(dataset.journey_indptr) - 1
    training_count = count - int(count * VALIDATION_SHARE)

    def compute_batch_loss(step: int) -> Tensor:
        return compute_journey_loss(
            model, dataset, run.batch(training_count, step), config.temperature_seconds
        )[0]

    def validate() -> dict[str, float]:
        journeys = np.arange(min(training_count, count - 1), count)
        total, accuracy = compute_journey_loss(model, dataset, journeys, config.temperature_seconds)
        return {"held-out loss": total.item(), "step_accuracy": accuracy}

    run.fit("heads", model.weights, compute_batch_loss, validate)
    held_out = [timetable.stations[station].id for station in list_held_out_stations(timetable)]
    return encoder | to_arrays(model.weights), {"held_out": held_out}


def score(weights: Weights, timetable: Timetable) -> list[dict[str, Any]]:
    from tubeplan.research.bench.suite import score_trained_model

    return score_trained_model(weights, timetable)


def compute_journey_loss(
    model: Model, dataset: TrainingDataset, journeys: IntArray, temperature_seconds: float
) -> tuple[Tensor, float]:
    """Return the teacher-forced loss of `journeys`, and the share of optimal choices.

    The policy loss uses the total probability of the optimal actions, so the policy may prefer any
    of several that are equally good.
    """
    parameter = next(iter(model.weights.values()))
    choices, ends = dataset.journey_indptr[journeys], dataset.journey_indptr[journeys + 1]
    hidden_state, total, optimal_count, count = (
        model.create_hidden_state(len(journeys)),
        parameter.new_zeros(()),
        0,
        0,
    )
    while len(choices):
        choice_index, action = expand_csr_rows(dataset.choice_indptr, choices)
        logits, value, keys = model.forward(
            convert_like(parameter, dataset.features[action]), hidden_state, choice_index
        )
        regret, expected = (
            dataset.regret_seconds[action],
            convert_like(parameter, dataset.value[action]),
        )
        has_target = ~expected.isnan()
        error = torch.nn.functional.smooth_l1_loss(
            value[has_target], expected[has_target], beta=0.1, reduction="sum"
        )
        log_credit = convert_like(parameter, -np.minimum(regret / temperature_seconds, MAX_REGRET))
        total = (
            total
            + (
                _compute_logsumexp(logits, choice_index)
                - _compute_logsumexp(logits + log_credit, choice_index)
            ).sum()
        )
        total = total + VALUE_WEIGHT * error * len(choices) / len(action)

        first = choice_index.searchsorted(np.arange(len(choices)))
        chosen = np.lexsort((-logits.detach().cpu().numpy(), choice_index))[first]
        optimal_count, count = (
            optimal_count + int((regret[chosen] <= 1).sum()),
            count + len(choices),
        )
        ongoing = (choices + 1 < ends).nonzero()[0]
        if hidden_state is not None:
            hidden_state = model.update_hidden_state(
                hidden_state[ongoing], keys[(first + dataset.chosen_action[choices])[ongoing]]
            )
        choices, ends = choices[ongoing] + 1, ends[ongoing]
    return total / count, optimal_count / count


def _compute_logsumexp(logits: Tensor, choice_index: IntArray) -> Tensor:
    """Return the log-sum-exp of `logits`, grouped by `choice_index`."""
    index, zeros = (
        torch.as_tensor(choice_index, device=logits.device),
        logits.new_zeros(choice_index[-1] + 1),
    )
    maxima = zeros.scatter_reduce(0, index, logits.detach(), "amax", include_self=False)
    return maxima + zeros.index_add(0, index, (logits - maxima[index]).exp()).log()
