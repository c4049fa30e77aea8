"""gat-change: a GRU that emits each leg's line and direction, then its last station."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tubeplan.arrays import IntArray
from tubeplan.models.config import Config
from tubeplan.models.policy.beam_search import BeamSettings, Expansions, run_beam_search
from tubeplan.research.reference.decoder import GruDecoder
from tubeplan.research.reference.labels import Route
from tubeplan.research.reference.model import PADDING, TYPICAL_MINUTES, MapModel, pad_rows
from tubeplan.research.reference.router import Hypothesis
from tubeplan.research.reference.station_map import MapLeg, StationMap, list_leg_stations

MAX_LEGS = 12


class ChangeModel(MapModel):
    """A boarding is a tuple of line, direction, station and next station.

    Its exits are the legs that start with it or, without `interchange_mask`, all stations. A choice
    encodes both, as `boarding * exit_count + exit`.
    """

    predicts_legs = True

    def __init__(self, config: Config, station_map: StationMap) -> None:
        super().__init__(config, station_map)
        width, size = config.width, station_map.size
        self.decoder = GruDecoder(config)
        self.lines = nn.Parameter(torch.empty(len(station_map.tokens) + 1, width).uniform_(-1, 1))
        self.boarding, self.station = nn.Linear(width, width), nn.Linear(width, width)
        self.arriving = nn.Parameter(torch.zeros(width))  # added to the destination's key
        self.minutes = nn.Parameter(torch.zeros(width))  # distinguishes branches to one station

        legs_by_boarding: dict[tuple[int, ...], list[MapLeg]] = {}
        for leg in station_map.legs:
            legs_by_boarding.setdefault((leg.token, *leg.stations[:2]), []).append(leg)
        self.legs = list(legs_by_boarding.values())  # by boarding
        self.token, self.start, self.next_station = np.array(list(legs_by_boarding)).T
        self.direct_seconds = np.full((len(legs_by_boarding), size), np.inf)
        for boarding, legs in enumerate(self.legs):
            for leg in sorted(legs, key=lambda leg: -leg.seconds):
                self.direct_seconds[boarding, leg.stations[-1]] = leg.seconds
        if config.interchange_mask:  # each (boardings, exits)
            self.exits = pad_rows([[leg.stations[-1] for leg in legs] for legs in self.legs])
            self.seconds = pad_rows([[leg.seconds for leg in legs] for legs in self.legs])
            first_hop = station_map.hop_seconds[self.start, self.next_station]
            self.ride_minutes = (self.seconds - first_hop[:, None]) / 60
        else:
            self.exits = np.tile(np.arange(size), (len(legs_by_boarding), 1))
            self.seconds = np.nan_to_num(self.direct_seconds, posinf=0).astype(int)
            self.ride_minutes = np.zeros(self.exits.shape)  # nonzero would reveal the mask

    def compute_keys(self, stations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the boarding keys, and the exit keys: a transfer at each station, then arrival."""
        boardings = (self.lines[self.token] + self.boarding(stations)[self.next_station]).relu()
        transfer_keys = self.station(stations)
        return boardings, torch.cat([transfer_keys, transfer_keys + self.arriving])

    def compute_exit_logits(
        self, query: Tensor, keys: Tensor, boarding: IntArray, destination: IntArray
    ) -> Tensor:
        """Return logits (n, exits) for `query` (n, width)."""
        ends = self._get_exit_tokens(self.exits[boarding].clip(min=0), destination[:, None])
        minutes = self.to_tensor(self.ride_minutes[boarding] / TYPICAL_MINUTES)
        return (query @ keys.T).gather(1, ends) + minutes * (query @ self.minutes)[:, None]

    def advance(
        self, hidden: Tensor, keys: Tensor, choice: IntArray, destination: IntArray
    ) -> Tensor:
        minutes = self.to_tensor(self.ride_minutes.take(choice)[:, None] / TYPICAL_MINUTES)
        chosen = (
            keys[self._get_exit_tokens(self.exits.take(choice), destination)]
            + minutes * self.minutes
        )
        return self.decoder.advance(hidden, chosen)

    def _get_exit_tokens(self, station: IntArray, destination: IntArray) -> Tensor:
        return self.to_tensor(station + self.map.size * (station == destination))

    def get_prediction(self, route: Route) -> tuple[tuple[int, int], ...]:
        return tuple((leg.token, leg.stations[-1]) for leg in route)

    def examples(self, pairs: IntArray) -> IntArray:
        """Return rows of a destination followed by the choices that lead to it."""
        choice = {
            leg: boarding * self.exits.shape[1]
            + (index if self.config.interchange_mask else leg.stations[-1])
            for boarding, legs in enumerate(self.legs)
            for index, leg in enumerate(legs)
        }
        routes = self.list_fastest_labels(pairs)
        return pad_rows([[r[-1].stations[-1], *(choice[leg] for leg in r)] for r in routes])

    def loss(self, stations: Tensor, examples: IntArray, progress: float) -> Tensor:
        boarding_keys, exit_keys = self.compute_keys(stations)
        destination, choices = examples[:, 0], examples[:, 1:]
        hidden, losses = self.decoder.create_hidden_state(len(examples)), []
        while len(choices):
            boarding, exit_index = np.divmod(choices[:, 0], self.exits.shape[1])
            current = self.start[boarding]
            line_query, exit_query = self.decoder(hidden, stations[current], stations[destination])
            logits = line_query @ boarding_keys.T  # (n, boardings)
            losses.append(
                self.compute_choice_loss(logits, self.start == current[:, None], boarding)
            )
            # The mask uses the label's boarding, so that the target is never masked.
            logits = self.compute_exit_logits(exit_query, exit_keys, boarding, destination)
            losses.append(
                self.compute_choice_loss(logits, self.exits[boarding] != PADDING, exit_index)
            )
            ongoing = np.flatnonzero(choices[:, 1] != PADDING)
            hidden = self.advance(
                hidden[self.to_tensor(ongoing)],
                exit_keys,
                choices[ongoing, 0],
                destination[ongoing],
            )
            destination, choices = destination[ongoing], choices[ongoing, 1:]
        return torch.stack(losses).sum() / int((examples[:, 1:] != PADDING).sum())

    def search(
        self, stations: Tensor, origins: IntArray, destinations: IntArray, search: BeamSettings
    ) -> Iterator[tuple[int, Hypothesis]]:
        count = len(origins)
        policy = _Policy(self, stations, *self.compute_keys(stations), search.margin)
        hidden_state = self.decoder.create_hidden_state(count), np.full(count, PADDING)
        search = search._replace(max_steps=MAX_LEGS)
        finished = run_beam_search(policy, destinations, origins, hidden_state, search)
        for index in np.argsort(-finished.log_prob, kind="stable").tolist():
            yield finished.query.item(index), self._expand(finished.get_choices(index))

    def _expand(self, choices: Sequence[int]) -> Hypothesis:
        legs, prediction = [], []
        for boarding, exit_index in (divmod(choice, self.exits.shape[1]) for choice in choices):
            token, station = self.token.item(boarding), self.exits.item(boarding, exit_index)
            prediction.append((token, station))
            if self.config.interchange_mask:
                legs.append(self.legs[boarding][exit_index])
            elif candidates := self.map.legs_between.get((self.start.item(boarding), station)):
                # The fewest stops on that line, or on another if it does not go there.
                legs.append(
                    min(candidates, key=lambda leg: (leg.token != token, len(leg.stations)))
                )
        legs = legs if len(legs) == len(choices) else []
        return Hypothesis(tuple(prediction), list_leg_stations(legs), legs)


class _Policy(NamedTuple):
    """Rows are destinations. The hidden state is the GRU's state and the last choice."""

    model: ChangeModel
    stations: Tensor
    boarding_keys: Tensor
    exit_keys: Tensor
    margin: float

    def expand(
        self, rows: IntArray, states: IntArray, hidden_state: tuple[Tensor, IntArray]
    ) -> Expansions:
        model, exit_count = self.model, self.model.exits.shape[1]
        line_query, exit_query = model.decoder(
            hidden_state[0], self.stations[states], self.stations[rows]
        )
        legal = model.start == states[:, None]
        log_probs = model.compute_log_probs(line_query @ self.boarding_keys.T, legal).cpu().numpy()
        is_likely = legal & (log_probs > -2 * self.margin)  # the search would drop the others
        parent, boarding = is_likely.nonzero()

        logits = model.compute_exit_logits(
            exit_query[parent], self.exit_keys, boarding, rows[parent]
        )
        legal = model.exits[boarding] != PADDING
        log_probs = (
            log_probs[is_likely][:, None] + model.compute_log_probs(logits, legal).cpu().numpy()
        )
        index, exit_index = (legal & (log_probs > -2 * self.margin)).nonzero()
        parent, choice = parent[index], boarding[index] * exit_count + exit_index

        station, last = model.exits.take(choice), hidden_state[1][parent]
        transfer_seconds = model.seconds.take(last) + model.seconds.take(choice)
        return Expansions(
            parent=parent,
            choice=choice,
            state=station,
            log_prob=log_probs[index, exit_index],
            seconds=np.zeros_like(choice),
            cost_to_go=np.zeros(len(choice)),
            # A transfer is illegal if staying aboard is faster.
            is_legal=(last == PADDING)
            | (transfer_seconds <= model.direct_seconds[last // exit_count, station]),
            is_final=station == rows[parent],
        )

    def update_state(
        self,
        rows: IntArray,
        hidden_state: tuple[Tensor, IntArray],
        parent: IntArray,
        choice: IntArray,
    ) -> tuple[Tensor, IntArray]:
        return self.model.advance(hidden_state[0][parent], self.exit_keys, choice, rows), choice
