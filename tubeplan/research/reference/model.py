"""The base class of the reference models: a GATv2 encoder, and a decoder of routes on its map.

A subclass adds the decoder's layers, and implements `examples`, `loss` and `search`.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.errors import BadInput
from tubeplan.models.config import Config
from tubeplan.models.policy.beam_search import BeamSettings
from tubeplan.models.registry import WrongNetwork
from tubeplan.models.weights import Weights
from tubeplan.research.reference.format1 import migrate
from tubeplan.research.reference.gat import GatEncoder
from tubeplan.research.reference.labels import LabelRules, Route, enumerate_routes, split_pairs
from tubeplan.research.reference.router import Hypothesis, ReferenceRouter
from tubeplan.research.reference.scores import score_beam_widths, score_validation_pairs
from tubeplan.research.reference.station_map import StationMap, get_station_map, list_leg_stations
from tubeplan.research.training.loop import TrainingRun
from tubeplan.timetable.timetable import Timetable

MASKED = -1e4
PADDING = -1
TYPICAL_MINUTES = 30  # of a journey; the scale of inputs and outputs in minutes


class MapModel(nn.Module, ABC):
    is_imitation: ClassVar[bool] = True  # scored against its labels, not against the optimum
    predicts_legs: ClassVar[bool] = False  # its predictions must be expanded into stations

    def __init__(self, config: Config, station_map: StationMap) -> None:
        super().__init__()
        self.config, self.map = config, station_map
        self.encoder = GatEncoder(config, station_map)

    @abstractmethod
    def examples(self, pairs: IntArray) -> IntArray:
        """Return a row for each training example of the (origin, destination) `pairs`."""

    @abstractmethod
    def loss(self, stations: Tensor, examples: IntArray, progress: float) -> Tensor:
        """Return the loss of `examples`.

        `stations` is the encoder's output, (stations, width). `progress` is the share of steps
        done.
        """

    @abstractmethod
    def search(
        self, stations: Tensor, origins: IntArray, destinations: IntArray, search: BeamSettings
    ) -> Iterator[tuple[int, Hypothesis]]:
        """Yield (query index, hypothesis) pairs, with each query's best first."""

    def get_prediction(self, route: Route) -> Hashable:
        """Return the `Hypothesis.prediction` that corresponds to `route`."""
        return list_leg_stations(route)

    @property
    def rules(self) -> LabelRules:
        return LabelRules(self.config.change_seconds, self.config.max_changes)

    def list_fastest_labels(self, pairs: IntArray) -> list[Route]:
        labels = enumerate_routes(self.map, self.rules)
        return [route for origin, end in pairs.tolist() for route in labels[origin][end][:1]]

    def to_tensor(self, array: ArrayLike) -> Tensor:
        tensor = torch.as_tensor(array, device=self.encoder.node_features.device)
        return tensor.float() if tensor.is_floating_point() else tensor

    def compute_log_probs(self, logits: Tensor, legal: BoolArray) -> Tensor:
        """Return log probabilities, (n, options), with the options that are not `legal` masked."""
        return logits.masked_fill(self.to_tensor(~legal), MASKED).log_softmax(1)

    def compute_choice_loss(
        self, logits: Tensor, legal: BoolArray, target: IntArray | FloatArray
    ) -> Tensor:
        """Return the summed KL divergence from `target`: indices (n,) or shares (n, options)."""
        expected, smoothing = self.to_tensor(target), self.config.label_smoothing
        if expected.dim() == 1:
            expected = torch.zeros_like(logits).scatter(1, expected[:, None], 1)
        if smoothing:
            smoothed_options = self.to_tensor(legal | self.config.smooth_masked)
            expected = (
                1 - smoothing
            ) * expected + smoothing * smoothed_options / smoothed_options.sum(1, keepdim=True)
        return nn.functional.kl_div(
            self.compute_log_probs(logits, legal), expected, reduction="sum"
        )

    # The interface that the registry requires.

    @classmethod
    def learn(
        cls, run: TrainingRun, timetable: Timetable
    ) -> tuple[dict[str, FloatArray], dict[str, Any]]:
        config = run.config
        if run.start:
            run.start = _migrate_for_map(run.start, timetable)
            if run.start.config.split != config.split:
                raise BadInput(
                    f"{run.start.source} was trained with split={run.start.config.split}, "
                    f"so it has seen what split={config.split} holds out."
                )
        model = cls(config, get_station_map(timetable)).to(run.device)
        training, held_out = split_pairs(model.map, config.split)
        if not (len(training) and len(held_out)):
            raise BadInput(f"This network has too few {config.split} to hold a tenth of them out.")
        run.report("Labelling routes", 0, 1)
        examples = model.examples(training)
        run.report("Labelling routes", 1, 1)

        def compute_batch_loss(step: int) -> Tensor:
            batch = examples[run.batch(len(examples), step)]
            return model.train().loss(model.encoder(), batch, (step + 1) / config.steps)

        parameters = dict(model.named_parameters())
        run.fit(
            config.model,
            parameters,
            compute_batch_loss,
            lambda: score_validation_pairs(ReferenceRouter(model)),
        )
        # Half the size on disk. The recorded scores are those of the rounded weights.
        rounded = {name: each.detach().half().cpu().numpy() for name, each in parameters.items()}
        return dict[str, FloatArray](rounded), {"map": model.map.identity}

    @classmethod
    def score(cls, weights: Weights, timetable: Timetable) -> list[dict[str, Any]]:
        return score_beam_widths(cls.build_router(weights, timetable))

    @classmethod
    def build_router(
        cls, weights: Weights, timetable: Timetable, beam: int = 5, explain: bool = False
    ) -> ReferenceRouter:
        if explain:
            raise BadInput(f"--explain is for the default models, not {weights.config.model}.")
        return ReferenceRouter(cls.from_weights(weights, timetable), beam)

    @classmethod
    def from_weights(cls, weights: Weights, timetable: Timetable) -> Self:
        weights = _migrate_for_map(weights, timetable)
        model = cls(weights.config, get_station_map(timetable))
        shapes = {name: tensor.shape for name, tensor in model.named_parameters()}
        weights.require(shapes)
        model.load_state_dict({name: torch.tensor(weights.parameters[name]) for name in shapes})
        return model


def _migrate_for_map(weights: Weights, timetable: Timetable) -> Weights:
    """Return `weights` in the current format. Raise `WrongNetwork` if their map differs."""
    ids = [timetable.stations[each].id for each in timetable.list_stations(timetable.modes[0])]
    trained_identity = weights.record.get("map", [])
    # The stations are compared first, since another network may be too large to map.
    if (
        trained_identity[: len(ids)] != ids
        or trained_identity != get_station_map(timetable).identity
    ):
        raise WrongNetwork(
            f"The {weights.config.model} model learned the map of another network, and cannot "
            f"serve this one. Use the default model, or train it with --network."
        )
    return migrate(weights)


def mlp(*widths: int) -> nn.Sequential:
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def pad_rows(rows: Sequence[Sequence[int]]) -> IntArray:
    """Return `rows` as a table in which every row ends in at least one `PADDING`."""
    table = np.full((len(rows), max(map(len, rows)) + 1), PADDING)
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    return table
