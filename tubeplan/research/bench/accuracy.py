"""The accuracy of routers against the exact optimum."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray, IntArray, mark_run_starts
from tubeplan.models.policy.actions import apply_actions
from tubeplan.models.policy.router import LearnedRouter
from tubeplan.research.bench.metrics import (
    LEG_BUCKETS,
    LENGTH_BUCKETS,
    OPTIMAL_TOLERANCE_SECONDS,
    Row,
    compute_share,
    compute_wilson_interval,
    measure_by_bucket,
    measure_costs,
)
from tubeplan.research.bench.samples import Sample
from tubeplan.research.requests import compute_best_costs, compute_exact_costs
from tubeplan.routing.objective import Path
from tubeplan.routing.request import Router

ACTION_CHECK_COUNT = 12  # requests of each sample whose every action is checked


class RouterVariant(NamedTuple):
    """A router to measure, with the keys that identify its rows."""

    router: Router
    row: Row  # `model`, `beam`, and any of `control`, `alpha` and `weights`
    held_out: BoolArray | None = None  # by station: whether it was never a training destination
    stride: int = 1  # it plans every `stride`-th request
    checks_actions: bool = False


class _Results(NamedTuple):
    """Arrays with one element for each request."""

    seconds: FloatArray
    optimum_seconds: FloatArray
    first_is_label: BoolArray  # the first path has the optimum's transfer stations
    any_is_label: BoolArray
    destination: IntArray
    seed: IntArray
    station_counts: IntArray  # along the optimum; 0 if not counted
    ride_counts: IntArray


def measure_accuracy(
    samples: Iterable[Sample], variants: Sequence[RouterVariant], name: str
) -> Iterator[Row]:
    """Yield rows for `variants`. Each sample is planned by all of them, to reuse its caches."""
    results: list[list[_Results]] = [[] for _ in variants]
    checks: list[list[tuple[float, float]]] = [[] for _ in variants]
    seconds = np.zeros(len(variants))
    for sample in (sample for sample in samples if sample.requests):
        for index, variant in enumerate(variants):
            started = time.perf_counter()
            search_results = variant.router.plan(sample.network, sample.requests[:: variant.stride])
            seconds[index] += time.perf_counter() - started
            results[index].append(
                _compare_with_optimum(
                    sample, [each.paths for each in search_results], variant.stride
                )
            )
            if variant.checks_actions and isinstance(variant.router, LearnedRouter):
                checks[index] += _check_actions(sample, variant.router)
    for variant, parts, action_checks, total_seconds in zip(
        variants, results, checks, seconds, strict=True
    ):
        if not parts:
            continue
        combined = _Results._make(map(np.concatenate, zip(*parts, strict=True)))
        extras = {"seconds": float(total_seconds)}
        if action_checks:
            means = np.mean(action_checks, axis=0).tolist()
            extras |= dict(zip(("step_accuracy", "value_error_seconds"), means, strict=True))
        yield _build_row(variant, name, combined) | extras
        if (
            variant.held_out is not None
            and 0 < (is_held_out := variant.held_out[combined.destination]).mean() < 1
        ):
            yield _build_row(
                variant,
                "held-out destinations" if combined.station_counts.any() else f"{name}, held out",
                _Results._make(column[is_held_out] for column in combined),
            )


def _compare_with_optimum(
    sample: Sample, paths_by_request: Sequence[Sequence[Path]], stride: int
) -> _Results:
    network, requests, optimum = sample.network, sample.requests[::stride], sample.optimum[::stride]
    stop_station = np.resize(network.timetable.stop_station, network.stop_count).tolist()

    def list_change_stations(path: Path) -> list[int]:
        return [stop_station[stop] for ride in path.rides for stop in ride]

    matches = [
        [
            path.rides == best.rides or list_change_stations(path) == list_change_stations(best)
            for path in paths
        ]
        for paths, best in zip(paths_by_request, optimum, strict=True)
    ]
    typical = requests[0].typical
    return _Results(
        compute_best_costs(network, requests, paths_by_request),
        sample.optimum_seconds[::stride],
        np.array([any(each[:1]) for each in matches]),
        np.array([any(each) for each in matches]),
        sample.pairs[::stride, 1],
        np.full(len(requests), sample.seed),
        sample.station_counts[::stride] if typical else np.zeros(len(requests), int),
        np.array([len(path.rides) for path in optimum]),
    )


def _check_actions(sample: Sample, router: LearnedRouter) -> Iterator[tuple[float, float]]:
    """Yield, for each greedy step, whether the top action is optimal and its value error."""
    network, requests = sample.network, [r for r in sample.requests if not r.arrive_by]
    if not (requests := requests[:: -(-len(sample.requests) // ACTION_CHECK_COUNT)]):
        return
    for _, policy in router.create_policies(network, requests, 0):
        policy.find_paths(router.search._replace(width=1))
        for step in (step for step in policy.steps if len(step.log_probs)):
            actions, next_hypotheses = step.actions, apply_actions(step.hypotheses, step.actions)
            exact_costs = compute_exact_costs(network, policy.context, actions, next_hypotheses)
            starts = mark_run_starts(actions.query).nonzero()[0]
            top_action = np.lexsort((-step.log_probs, actions.query))[starts]
            best = np.minimum.reduceat(exact_costs, starts)
            is_known = np.isfinite(exact_costs[top_action])
            top_action, best = top_action[is_known], best[is_known]
            error = abs(actions.cost + step.scores.cost_to_go * 60 - exact_costs)[top_action]
            yield from zip(
                exact_costs[top_action] - best <= OPTIMAL_TOLERANCE_SECONDS, error, strict=True
            )


def _build_row(variant: RouterVariant, name: str, results: _Results) -> Row:
    predicts_legs = variant.row["model"] == "change"

    def measure_subset(mask: BoolArray) -> Row:
        row = measure_costs(results.seconds[mask], results.optimum_seconds[mask])
        if predicts_legs:
            has_arrived = np.isfinite(results.seconds[mask])
            row["in_beam"] = compute_share(results.any_is_label[mask])
            row["expansion_failures"] = compute_share(~has_arrived)
            row["wrong_routes"] = compute_share(has_arrived & ~results.first_is_label[mask])
        return row

    count, control = len(results.seconds), variant.row.get("control")
    row: Row = {"model": "", "scenario": name, "beam": 0, "pairs": count} | variant.row
    row |= measure_subset(np.ones(count, bool))
    if control:
        row["model"] = f"{control.replace(' ', '-')} {row['model']}"
    row["optimal_interval"] = compute_wilson_interval(row["optimal"], count)
    excess = (results.seconds - results.optimum_seconds)[np.isfinite(results.seconds)]
    row["mean_excess_seconds"] = float(excess.mean()) if len(excess) else None
    if len(seeds := np.unique(results.seed)) > 1:
        row["optimal_by_seed"] = [measure_subset(results.seed == seed)["optimal"] for seed in seeds]
    if results.station_counts.any():
        row["by_length"] = list(
            measure_by_bucket(results.station_counts, LENGTH_BUCKETS, measure_subset)
        )
    if predicts_legs:
        row["by_legs"] = list(measure_by_bucket(results.ride_counts, LEG_BUCKETS, measure_subset))
    return row
