"""The base class of gat-line and gat-station: a GRU that emits masked tokens one at a time."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tubeplan.arrays import BoolArray, IntArray
from tubeplan.models.config import Config
from tubeplan.models.policy.beam_search import BeamSettings, Expansions, run_beam_search
from tubeplan.research.reference.decoder import GruDecoder
from tubeplan.research.reference.labels import Route
from tubeplan.research.reference.model import PADDING, MapModel, pad_rows
from tubeplan.research.reference.router import Hypothesis
from tubeplan.research.reference.station_map import StationMap

START = -1
TRIVIAL_STEP_SHARE = 0.15  # the share of steps with at most two options that is trained on


class Prefix(NamedTuple):
    """The state of each of n partial sequences."""

    origin: IntArray
    destination: IntArray
    last: IntArray  # its last token, or START

    def take(self, rows: IntArray) -> Prefix:
        return Prefix(*(column[rows] for column in self))


class Vocabulary(NamedTuple):
    keys: Tensor  # (tokens, width)
    query: Callable[[Tensor, Prefix], Tensor]  # from the hidden state, (n, width) → (n, width)

    def compute_logits(self, hidden: Tensor, prefix: Prefix) -> Tensor:
        return self.query(hidden, prefix) @ self.keys.T


class TokenModel(MapModel):
    max_tokens: int
    allows_repeats: bool  # if false, the search penalises a token that it has already emitted

    def __init__(self, config: Config, station_map: StationMap) -> None:
        super().__init__(config, station_map)
        self.decoder = GruDecoder(config)

    @abstractmethod
    def build_vocabulary(self, stations: Tensor) -> Vocabulary: ...

    @abstractmethod
    def mark_legal_tokens(self, prefix: Prefix) -> BoolArray:
        """Return the mask (n, tokens) of the tokens that may follow `prefix`."""

    @abstractmethod
    def get_final_tokens(self, destinations: IntArray) -> IntArray: ...

    @abstractmethod
    def get_prediction(self, route: Route) -> tuple[int, ...]:
        """Return the tokens of `route`, including the final one."""

    @abstractmethod
    def build_hypothesis(
        self, origin: int, destination: int, tokens: Sequence[int]
    ) -> Hypothesis: ...

    def examples(self, pairs: IntArray) -> IntArray:
        """Return rows of an origin, a destination and the tokens between them."""
        return pad_rows(
            [
                (route[0].stations[0], route[-1].stations[-1], *self.get_prediction(route))
                for route in self.list_fastest_labels(pairs)
            ]
        )

    def loss(self, stations: Tensor, examples: IntArray, progress: float) -> Tensor:
        vocabulary, count = self.build_vocabulary(stations), len(examples)
        prefix = Prefix(examples[:, 0], examples[:, 1], np.full(count, START))
        hidden, tokens, targets = self.decoder.create_hidden_state(count), examples[:, 2:], []
        while len(tokens):
            legal, expected, draws = (
                self.mark_legal_tokens(prefix),
                tokens[:, 0],
                torch.rand(2, len(tokens)).numpy(),
            )
            is_trivial = (legal.sum(axis=1) <= 2) & (prefix.last != START)
            trained = np.flatnonzero(~is_trivial | (draws[0] < TRIVIAL_STEP_SHARE))
            targets.append(
                (
                    hidden[self.to_tensor(trained)],
                    np.stack([*prefix.take(trained), expected[trained]]),
                )
            )
            inputs, sampled = (
                expected.copy(),
                trained[draws[1, trained] < self.config.scheduled_sampling * progress],
            )
            if len(sampled):
                with torch.no_grad():
                    logits = vocabulary.compute_logits(hidden[sampled], prefix.take(sampled))
                    inputs[sampled] = (
                        self.compute_log_probs(logits, legal[sampled]).argmax(1).cpu().numpy()
                    )
            # The mask uses the label's prefix, so that the target is never masked.
            ongoing = np.flatnonzero(tokens[:, 1] != PADDING)
            prefix, tokens = prefix._replace(last=expected).take(ongoing), tokens[ongoing, 1:]
            hidden = self.decoder.advance(
                hidden[self.to_tensor(ongoing)], vocabulary.keys[inputs[ongoing]]
            )
        states, columns = zip(*targets, strict=True)
        *fields, expected = np.concatenate(columns, axis=1)
        logits = vocabulary.compute_logits(
            torch.cat(states), Prefix(*fields)
        )  # (trained steps, tokens)
        return (
            self.compute_choice_loss(logits, self.mark_legal_tokens(Prefix(*fields)), expected)
            / count
        )

    def search(
        self, stations: Tensor, origins: IntArray, destinations: IntArray, search: BeamSettings
    ) -> Iterator[tuple[int, Hypothesis]]:
        count, policy = len(origins), _Policy(self, self.build_vocabulary(stations))
        hidden_state = (
            self.decoder.create_hidden_state(count),
            Prefix(origins, destinations, np.full(count, START)),
        )
        search = search._replace(max_steps=self.max_tokens)
        finished = run_beam_search(policy, np.arange(count), origins, hidden_state, search)
        for index in np.argsort(-finished.log_prob, kind="stable").tolist():
            query = finished.query.item(index)
            ends = origins.item(query), destinations.item(query)
            yield query, self.build_hypothesis(*ends, finished.get_choices(index))


class _Policy(NamedTuple):
    model: TokenModel
    vocabulary: Vocabulary

    def expand(
        self, rows: IntArray, states: IntArray, hidden_state: tuple[Tensor, Prefix]
    ) -> Expansions:
        model, prefix = self.model, hidden_state[1]
        legal = model.mark_legal_tokens(prefix)
        log_probs = (
            model.compute_log_probs(self.vocabulary.compute_logits(*hidden_state), legal)
            .cpu()
            .numpy()
        )
        parent, token = legal.nonzero()
        return Expansions(
            parent=parent,
            choice=token,
            state=states[parent] + 1 if model.allows_repeats else token,
            log_prob=log_probs[legal],
            seconds=np.zeros_like(token),
            cost_to_go=np.zeros(len(token)),
            is_legal=legal[legal],
            is_final=token == model.get_final_tokens(prefix.destination[parent]),
        )

    def update_state(
        self,
        rows: IntArray,
        hidden_state: tuple[Tensor, Prefix],
        parent: IntArray,
        choice: IntArray,
    ) -> tuple[Tensor, Prefix]:
        hidden = self.model.decoder.advance(hidden_state[0][parent], self.vocabulary.keys[choice])
        return hidden, hidden_state[1].take(parent)._replace(last=choice)
