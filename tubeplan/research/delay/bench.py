"""`bench --only replay`: the delay model and its controls on days as they really ran."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tubeplan.errors import BadInput
from tubeplan.models.delay.forecast import Forecast
from tubeplan.models.delay.model import DelayModel, build_pooled_weights
from tubeplan.models.registry import DELAY_MODEL, load_delay_weights
from tubeplan.models.weights import Weights, load_weights
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.research.bench.hardware import describe_hardware
from tubeplan.research.bench.metrics import Row, compute_mean_interval
from tubeplan.research.delay.actual_times import ActualTimes
from tubeplan.research.delay.history import History, read_history
from tubeplan.research.delay.replay import (
    Replay,
    ScorerStrategy,
    Strategy,
    create_exact_strategy,
    replay_journey,
    sample_requests,
)
from tubeplan.research.delay.scores import score_forecasts
from tubeplan.routing.exact import find_optimum
from tubeplan.routing.objective import Penalties
from tubeplan.storage import check_output_path, get_data_directory, make_directory, write_atomically
from tubeplan.timetable.store import load_network

JOURNEY_COUNT = 2000
BUFFER_MINUTES = (1, 2, 3, 5, 8)
OPTIMUM, POOLED, BUNDLED, HINDSIGHT = (
    "optimum",
    "pooled distribution",
    "bundled weights",
    "hindsight",
)
PROBABILITY_BINS = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 1.001)


class _Trial(NamedTuple):
    replay: Replay
    departure_seconds: int  # from the time of the request
    forecast: Forecast | None


def run_replay_bench(
    network: str,
    history_path: Path,
    encoding: str | None,
    directories: Sequence[Path],
    journey_count: int,
    plot_path: Path | None,
    report: ProgressCallback,
    notify: Callable[[str], object],
) -> dict[str, Any]:
    """Return the report of `run_replay` on the table at `history_path`, and write its plot."""
    if plot_path and plot_path.suffix.lower() != ".svg":
        raise BadInput(f"--plot must name an .svg file, not {plot_path}.")
    check_output_path(plot_path, history_path)
    if can_plot := find_spec("matplotlib"):
        plot_path = plot_path or get_data_directory() / "runs" / "calibration.svg"
        make_directory(plot_path.parent)
    history = read_history(history_path, load_network(network), encoding)
    for notice in history.notices:
        notify(notice)
    measured = run_replay(history, directories, journey_count, report)
    measured["hardware"] = describe_hardware()
    if can_plot and plot_path:
        from tubeplan.research.delay.calibration import plot_calibration

        title = f"{history.timetable.about.title}, {measured['days'][0]} to {measured['days'][-1]}"
        write_atomically(plot_path, plot_calibration(measured["rows"], title))
        return measured | {"plot": str(plot_path)}
    measured["left_out"].append("the calibration plot, which needs matplotlib (the train extra)")
    return measured


def run_replay(
    history: History,
    directories: Sequence[Path] = (),
    journey_count: int = JOURNEY_COUNT,
    report: ProgressCallback = ignore_progress,
) -> dict[str, Any]:
    """Return rows for the weights in `directories` and the controls, on the same journeys."""
    trained = {
        "trained weights" + f" {each}" * (len(directories) > 1): load_weights(DELAY_MODEL, each)
        for each in directories
    }
    bundled, left_out = load_delay_weights(), list[str]()
    days = _list_unseen_days(history, list(trained.values()) or [bundled])
    if not days:
        raise BadInput(
            "The weights were trained on every day of this history. Give later days, or train with "
            "a validation_share above 0."
        )
    if common_days := [day for day in _list_unseen_days(history, [bundled]) if day in days]:
        days, compared = common_days, {BUNDLED: bundled} | trained
    else:
        compared = trained
        left_out.append("the bundled weights, which were trained on these days")
    if not trained:
        left_out.append("trained weights. Make them with train --model delay, and give --weights")
    history, pooled = (
        history.select_days(days),
        build_pooled_weights(next(iter(trained.values()), bundled)),
    )
    compared = {POOLED: pooled} | compared

    trials = _run_trials(history, compared, journey_count, report)
    if len(trials[OPTIMUM]) < 2:
        raise BadInput(
            "The network has too few journeys with a change, under five hours, to replay."
        )
    rows = {name: _summarize_trials(name, each, trials[OPTIMUM]) for name, each in trials.items()}
    buffers = [name for name in rows if name.startswith("fixed buffer")]
    for name in sorted(buffers, key=lambda name: rows[name]["real_minutes"])[1:]:
        del rows[name]
    quantiles = DelayModel(pooled, history.timetable).pooled_quantiles
    for name, weights in compared.items():
        scores = score_forecasts(weights, history, quantiles, name)
        rows[name] |= {key: scores[key] for key in ("crps_minutes", "crps_gain", "calibration")}
    return {"rows": list(rows.values()), "days": list(map(str, days)), "left_out": left_out}


def _list_unseen_days(history: History, all_weights: Sequence[Weights]) -> list[date]:
    """Return the days of `history` outside the training dates of all of `all_weights`."""
    ranges = [
        (each["first_date"], each["last_date"])
        for weights in all_weights
        for each in weights.record.get("histories", ())
        if each["network"] == history.timetable.about.title
    ]
    days = history.list_days()
    return [day for day in days if not any(first <= str(day) <= last for first, last in ranges)]


def _run_trials(
    history: History, compared: dict[str, Weights], journey_count: int, report: ProgressCallback
) -> dict[str, list[_Trial]]:
    timetable, days = history.timetable, history.list_days()
    network, random = FilteredNetwork(timetable), np.random.default_rng(0)
    scorers = {name: ScorerStrategy(network, weights) for name, weights in compared.items()}
    strategies: dict[str, Strategy] = {OPTIMUM: create_exact_strategy(network)}
    for minutes in BUFFER_MINUTES:
        strategies[f"fixed buffer, best: {minutes} min"] = create_exact_strategy(
            network, 60 * minutes
        )
    strategies |= scorers
    trials = defaultdict[str, list[_Trial]](list)
    for day in days:
        actual = ActualTimes(history, day)
        in_hindsight = FilteredNetwork(actual.build_timetable())
        for request in sample_requests(
            timetable, day, math.ceil(journey_count / len(days)), random
        ):
            report("Replaying", min(len(trials[OPTIMUM]), journey_count), journey_count)
            baseline = replay_journey(network, actual, request, strategies[OPTIMUM])
            assert baseline
            for name, strategy in strategies.items():
                replay = baseline
                if name != OPTIMUM:  # a buffer that leaves no journey falls back on the optimum
                    replay = replay_journey(network, actual, request, strategy) or baseline
                scorer = scorers.get(list(scorers)[-1] if name == OPTIMUM else name)
                forecast = scorer.forecast_plan(request, replay.plan) if scorer else None
                trials[name].append(_Trial(replay, replay.plan.idle_seconds, forecast))
            best = find_optimum(in_hindsight, request._replace(penalties=Penalties()))
            replay = Replay(best, best.seconds, None, False) if best else baseline
            trials[HINDSIGHT].append(_Trial(replay, replay.plan.idle_seconds, None))
    return trials


def _summarize_trials(name: str, trials: Sequence[_Trial], baseline: Sequence[_Trial]) -> Row:
    def tabulate_trials(items: Sequence[_Trial]) -> Any:
        return np.array(
            [
                (replay.real_seconds, replay.plan.seconds, departure, replay.missed_connection)
                for replay, departure, _ in items
            ],
            float,
        ).T

    real, planned, departure, missed = tabulate_trials(trials)
    baseline_real, _, baseline_departure, baseline_missed = tabulate_trials(baseline)
    row: Row = {
        "model": "replay",
        "scenario": name,
        "journeys": len(trials),
        "planned_minutes": planned.mean() / 60,
        "real_minutes": real.mean() / 60,
        "missed": missed.mean(),
    }
    if name != OPTIMUM:
        saved = (baseline_real - real) / 60
        row |= {"minutes_saved": saved.mean(), "saved_interval": compute_mean_interval(saved)}
    if name not in (OPTIMUM, HINDSIGHT):
        row["earlier_minutes"] = (baseline_departure - departure).mean() / 60
        if baseline_missed.any():
            # The delta method, for a ratio of paired means.
            ratio = missed.mean() / baseline_missed.mean()
            terms = ratio + (missed - ratio * baseline_missed) / baseline_missed.mean()
            row |= {"missed_ratio": ratio, "missed_interval": compute_mean_interval(terms)}
    if forecasts := [trial.forecast for trial in trials if trial.forecast]:
        expected, allowance = np.array([each[:2] for each in forecasts]).T
        row["expected_minutes"] = (planned + expected).mean() / 60
        row["within_allowance"] = (real <= planned + allowance.clip(min=0)).mean()
        row["miss_calibration"] = _bin_miss_forecasts(trials)
    return {
        key: value.item() if isinstance(value, np.generic) else value for key, value in row.items()
    }


def _bin_miss_forecasts(trials: Sequence[_Trial]) -> list[Row]:
    """Return the forecast and observed miss rates of the transfers that passengers reached."""
    pairs = [
        (risk.miss_probability, replay.first_miss == number)
        for replay, _, forecast in trials
        for number, risk in enumerate(forecast.risks if forecast else (), 1)
        if replay.first_miss is None or replay.first_miss >= number
    ]
    probabilities, is_missed = np.reshape(pairs, (-1, 2)).T
    bins = np.digitize(probabilities, PROBABILITY_BINS)
    return [
        {
            "forecast": float(probabilities[bins == each].mean()),
            "observed": float(is_missed[bins == each].mean()),
            "transfers": int((bins == each).sum()),
        }
        for each in np.unique(bins)
    ]
