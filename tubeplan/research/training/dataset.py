"""The heads' training data: the candidate actions along sampled journeys, with exact costs."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray, build_indptr, expand_csr_rows, mark_run_starts
from tubeplan.models.config import Config
from tubeplan.models.policy.actions import apply_actions
from tubeplan.models.policy.beam_search import BeamSettings
from tubeplan.models.policy.features import compute_features, estimate_cost_to_go
from tubeplan.models.policy.model import MAX_VALUE_OUTPUT, VALUE_MINUTES
from tubeplan.models.policy.policy import RidePolicy
from tubeplan.models.policy.router import LearnedRouter
from tubeplan.network.filtered_network import SPAN_HOURS, FilteredNetwork
from tubeplan.progress import ProgressCallback
from tubeplan.research.controls import HandWrittenHeads
from tubeplan.research.requests import (
    compute_exact_costs,
    create_station_request,
    draw_day,
    draw_network_filter,
    draw_penalties,
    list_held_out_stations,
)
from tubeplan.research.training.generated import STYLES, generate_timetable
from tubeplan.routing.exact import find_optimum
from tubeplan.routing.objective import PENALTIES
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS
from tubeplan.timetable.records import BUS
from tubeplan.timetable.timetable import Timetable

BUS_SHARE = 0.15  # of the scenarios on a network with rail, since a bus label costs 20 times more
MAX_TRAINING_RIDES = 8
DESTINATION_COUNT, ORIGIN_COUNT = 10, 5  # of each scenario
OWN_NETWORK_SHARE, TYPICAL_SHARE = 0.35, 0.2
EXPLORATION_SHARE = 0.25  # of choices follow the hand-written sum, to include suboptimal states


class TrainingDataset(NamedTuple):
    """Two levels of CSR rows: a journey has choices, and a choice has actions."""

    journey_indptr: IntArray
    choice_indptr: IntArray
    chosen_action: IntArray  # by choice: the index within it of the action that was taken
    features: FloatArray  # by action, as are the following fields
    regret_seconds: FloatArray  # relative to the best action of its choice
    value: FloatArray  # the value head's target; NaN if the destination is unreachable


class _Choices(NamedTuple):
    journey: IntArray
    sizes: IntArray
    chosen_action: IntArray
    features: FloatArray
    regret_seconds: FloatArray
    value: FloatArray


_datasets: dict[Hashable, TrainingDataset] = {}


def build_dataset(
    encoder: dict[str, FloatArray], timetable: Timetable, config: Config, report: ProgressCallback
) -> TrainingDataset:
    """Return the dataset for `config`, cached because models with one seed share an encoder."""
    weights = b"".join(array.tobytes() for array in encoder.values())
    network = timetable.trips.trip_start.tobytes(), timetable.transfers.tobytes()
    if (
        key := (weights, network, config.seed, config.journeys, config.look_ahead)
    ) not in _datasets:
        random = np.random.default_rng([config.seed, config.journeys])
        action_router = LearnedRouter(
            "", HandWrittenHeads(encoder), BeamSettings(1), config.look_ahead
        )
        _datasets.clear()
        scenarios = _generate_scenarios(action_router, timetable, random)
        _datasets[key] = _collect_dataset(scenarios, config.journeys, report)
    return _datasets[key]


def _generate_scenarios(
    action_router: LearnedRouter, timetable: Timetable, random: np.random.Generator
) -> Iterator[list[_Choices]]:
    """Yield the choices of random scenarios, forever. `action_router` lists the actions."""
    base_network = FilteredNetwork(timetable)
    while True:
        network, held_out = base_network, list_held_out_stations(timetable)
        if random.random() > OWN_NETWORK_SHARE:
            generated = generate_timetable(random, STYLES[random.integers(len(STYLES))])
            network, held_out = FilteredNetwork(generated), held_out[:0]
        penalties, scenario_timetable = PENALTIES["balanced"], network.timetable
        if random.random() < 0.5:
            network = network.derive(draw_network_filter(scenario_timetable, random))
            penalties = draw_penalties(network, random)
        modes = scenario_timetable.modes
        if random.random() > BUS_SHARE and modes != [BUS]:
            network, modes = network.rail, [mode for mode in modes if mode != BUS]
        origins = np.array(scenario_timetable.list_stations(*modes))
        time = draw_day(scenario_timetable, random) + int(random.integers(DAY_SECONDS))
        time -= time % (2 * HOUR_SECONDS)
        typical, arrive_by = random.random() < TYPICAL_SHARE, random.random() < 0.25
        requests = [
            create_station_request(
                network, origin, destination, time + 60 * int(random.integers(120)), penalties
            )._replace(typical=typical, arrive_by=arrive_by)
            for destination in random.choice(
                np.setdiff1d(origins, held_out), DESTINATION_COUNT
            ).tolist()
            for origin in random.choice(origins, ORIGIN_COUNT).tolist()
            if origin != destination
        ]
        levels = [_find_level(network, request) for request in requests]
        for level in range(len(SPAN_HOURS)):
            level_requests = [
                each
                for each, request_level in zip(requests, levels, strict=True)
                if request_level == level
            ]
            for _, policy in action_router.create_policies(network, level_requests, level):
                yield list(_label_journeys(network, policy, random))


def _find_level(network: FilteredNetwork, request: RoutingRequest) -> int | None:
    """Return the first level of `SPAN_HOURS` whose timetable holds the optimum, if there is one."""
    if request.typical:
        return 0
    if optimum := find_optimum(network, request):
        for level in range(len(SPAN_HOURS)):
            timetable = network.get_timetable(request.time, level, request.arrive_by)
            if timetable.to_relative_seconds(request.time) + optimum.cost <= timetable.horizon:
                return level
    return None


def _collect_dataset(
    scenarios: Iterator[list[_Choices]], journeys: int, report: ProgressCallback
) -> TrainingDataset:
    parts, count = list[_Choices](), 0
    while count < journeys:
        if steps := next(scenarios):
            journey_ids = steps[0].journey
            parts += [
                s._replace(journey=journey_ids.searchsorted(s.journey) + count) for s in steps
            ]
            count += len(journey_ids)
            report("labels", min(count, journeys), journeys)
    journey, sizes, chosen_action, *action_columns = map(np.concatenate, zip(*parts, strict=True))
    order = journey.argsort(kind="stable")
    actions = expand_csr_rows(np.append(0, sizes.cumsum()), order)[1]
    indptrs = build_indptr(journey[order], count), np.append(0, sizes[order].cumsum())
    return TrainingDataset(
        *indptrs, chosen_action[order], *(column[actions] for column in action_columns)
    )


def _label_journeys(
    network: FilteredNetwork, policy: RidePolicy, random: np.random.Generator
) -> Iterator[_Choices]:
    """Yield the choices at each ride, for all the requests of `policy`."""
    hypotheses, has_lookahead = policy.context.create_origins(), policy.has_lookahead
    for ride_count in range(MAX_TRAINING_RIDES):
        actions = policy.list_actions(hypotheses, ride_count)
        next_hypotheses = apply_actions(hypotheses, actions)
        costs = compute_exact_costs(network, policy.context, actions, next_hypotheses)
        min_costs = np.full(len(policy.context.requests), np.inf)
        np.minimum.at(min_costs, actions.query, costs)
        if not len(kept := np.isfinite(min_costs[actions.query]).nonzero()[0]):
            return
        query, costs = actions.query[kept], costs[kept]
        first, regret = mark_run_starts(query).nonzero()[0], costs - min_costs[query]
        is_exploring = (random.random(len(min_costs)) < EXPLORATION_SHARE)[query]
        rank = np.where(is_exploring, actions.last_total[kept], regret + random.random(len(regret)))
        chosen_action = np.lexsort((rank, query))[first]
        error = (costs - actions.cost[kept]) / 60 - estimate_cost_to_go(actions, has_lookahead)[
            kept
        ]
        value = np.arcsinh(error / VALUE_MINUTES).clip(-MAX_VALUE_OUTPUT, MAX_VALUE_OUTPUT)
        yield _Choices(
            *(query[first], np.diff(first, append=len(query)), chosen_action - first),
            compute_features(actions, has_lookahead)[kept],
            *(regret, np.where(np.isfinite(costs), value, np.nan)),
        )
        chosen_action = kept[chosen_action]
        if not len(
            (
                hypotheses := next_hypotheses.select(
                    chosen_action[~actions.is_final[chosen_action]]
                )
            ).query
        ):
            return
