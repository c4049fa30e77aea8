"""The actions that a model scored in a search, as plain data."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tubeplan.models.policy.encoder import UNREACHABLE_COST
from tubeplan.models.policy.policy import RidePolicy, Step
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.frequency_graph import FrequencyGraph


class Move(NamedTuple):
    lines: tuple[str, ...]
    board: str
    alight: str
    minutes: float  # of walking, waiting and riding, and of penalty
    probability: float  # the policy's, among the moves of its choice
    value_minutes: float  # what the value head expects to be left after it
    arrives: bool
    kept: bool  # by the beam
    chosen: bool  # it is part of the best journey found
    # The whole journey's least cost that the look-ahead saw after it, or None if none arrived.
    lookahead_minutes: float | None = None


class Choice(NamedTuple):
    """The moves open to one hypothesis of the beam, the likeliest first."""

    step: int  # from 1
    at: str | None  # the station reached, or None at the start
    minutes: float  # spent so far, with penalties
    backwards: bool  # an arrive-by search starts at the destination
    moves: tuple[Move, ...]


def list_choices(network: FilteredNetwork, policy: RidePolicy, query: int) -> Iterator[Choice]:
    timetable, context = network.timetable, policy.context
    source, direction = context.source, context.source.routes.sign
    chosen = next(iter(policy.finished[query]), [])
    final_actions = {actions[-1] for actions in policy.finished[query]}
    end_legs = context.requests[query].get_legs(context.is_reversed)[1]

    def get_label(stop: int) -> str:
        return timetable.stations[int(timetable.stop_station[stop % len(timetable.stops)])].label

    def describe_action(step: Step, index: int) -> Move:
        actions, number = step.actions, step.first_action + index
        stops = actions.boarding_stop.item(index), actions.stop.item(index)
        if isinstance(source, FrequencyGraph):
            segments = source.list_patterns(*stops)
        else:
            time = step.hypotheses.time[actions.parent[index]] + actions.seconds[index]
            if actions.is_final[index]:
                time -= next(leg.seconds for leg in end_legs if leg.stop == stops[1])
            departure = source.to_timestamp(int(time - actions.ride[index]))
            segments = list(filter(None, [source.find_first_segment(*stops, departure)]))
        lines = {
            timetable.lines[network.trips.call_line[each.first_call]].name for each in segments
        }
        board, alight = map(get_label, stops[::direction])
        finished = actions.finished_total.item(index)
        return Move(
            tuple(sorted(lines)),
            board,
            alight,
            round((actions.seconds.item(index) + actions.penalty.item(index)) / 60, 2),
            round(float(np.exp(step.log_probs[index])), 6),
            round(max(0.0, float(step.scores.cost_to_go[index])), 2),
            bool(actions.is_final[index]),
            number in step.kept_actions or number in final_actions,
            number in chosen,
            round(finished, 2) if finished < UNREACHABLE_COST else None,
        )

    for number, step in enumerate(policy.steps, 1):
        for parent in (step.hypotheses.query == query).nonzero()[0].tolist():
            indexes = (step.actions.parent == parent).nonzero()[0]
            indexes = indexes[(-step.log_probs[indexes]).argsort()]
            moves = tuple(describe_action(step, index) for index in indexes.tolist())
            stop, cost = step.hypotheses.stop.item(parent), step.hypotheses.cost.item(parent)
            station = get_label(stop) if stop >= 0 else None
            yield Choice(number, station, round(cost / 60, 2), context.is_reversed, moves)
