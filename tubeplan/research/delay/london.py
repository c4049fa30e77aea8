"""Fits the delay profile of each mode to London's published performance and passengers' times.

python -m tubeplan.research.delay.london RUNNING_DIRECTORY gate-to-gate-2009.csv
"""

import json
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import typer
from scipy.optimize import least_squares, minimize_scalar
from scipy.special import ndtri

from tubeplan.arrays import FloatArray
from tubeplan.models.delay.distributions import DelayDistributions
from tubeplan.models.delay.forecast import Forecaster, TypicalRide
from tubeplan.models.delay.model import KNOT_SCORES
from tubeplan.models.delay.profiles import BUS, METRO, PROFILES_FILE, RAIL, Profile
from tubeplan.planning.forecasts import list_typical_rides
from tubeplan.planning.planner import Planner
from tubeplan.research.delay.scores import KNOT_LEVELS
from tubeplan.research.passenger_times import PassengerSample, read_sample
from tubeplan.sources.gtfs.cells import parse_clock_seconds
from tubeplan.storage import write_atomically
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.timetable import Timetable

# TfL measures a service of five or more an hour by its waits, not by its timetable.
HIGH_FREQUENCY_SECONDS = 12 * 60
BUS_EARLY_SECONDS, BUS_LATE_SECONDS = -150, 300  # TfL's bounds of "on time"
BUS_SKEW = 0.3  # assumed: the punctuality shares fix only two quantiles
FIRST_UNDERGROUND_YEAR = "2016/17"
FITTED_JOURNEYS = 3000
MINUTE_BUCKETS = (0, 10, 20, 30, 40, 50, 60, 200)


def fit_rail(path: Path) -> Profile:
    """Return the empirical distributions of the planned and actual times at `path`."""
    frame = pl.read_csv(path, infer_schema=False)
    delays = {}
    for event in ("arrival", "departure"):
        difference = parse_clock_seconds(f"actual_{event}") - parse_clock_seconds(
            f"scheduled_{event}"
        )
        delays[event] = (difference + DAY_SECONDS // 2) % DAY_SECONDS - DAY_SECONDS // 2
    frame = frame.with_columns(**delays, time=parse_clock_seconds("scheduled_departure"))
    is_unseen = pl.col("actual_arrival").is_null() & pl.col("actual_departure").is_null()
    cancelled = frame.select((is_unseen & pl.col("cancellation_reason").is_not_null()).mean())
    arrival, departure = (np.quantile(frame[each].drop_nulls(), KNOT_LEVELS) for each in delays)
    departure = departure.clip(min=0)  # a record a minute early is rounding, not an early train

    calls = frame.select("train_id", "time", rank=pl.col("departure").rank()).drop_nulls()
    calls = calls.with_columns(score=ndtri(calls["rank"].to_numpy() / (len(calls) + 1)))
    pairs = calls.join(calls, "train_id").with_columns(lag=pl.col("time_right") - pl.col("time"))
    by_lag = (
        pairs.filter(pl.col("lag").is_between(1, 7200))
        .group_by(bucket=pl.col("lag") // 600)
        .agg(pl.col("lag").mean(), pl.corr("score", "score_right"))
    )
    lags, correlations = by_lag.select("lag", "score").to_numpy().T
    fitted = minimize_scalar(
        lambda seconds: ((np.exp(-lags / seconds) - correlations) ** 2).sum(), bounds=(60, 36000)
    )
    return Profile(arrival.tolist(), departure.tolist(), cancelled.item(), float(fitted.x))


def fit_bus(path: Path, correlation_seconds: float) -> Profile:
    """Return the shifted lognormal with the early and late shares of the routes at `path`."""
    shares = pl.read_csv(path, infer_schema=False).select(pl.col("^.*percent$").cast(float) / 100)
    early = float(shares["early_percent"].drop_nulls().to_numpy().mean())
    # The source's headings of these two are swapped: it has 11% of buses never arriving.
    late, cancelled = shares.select("non_arrival_percent", "late_percent").mean().row(0)
    running = 1 - cancelled
    low, high = np.exp(BUS_SKEW * ndtri([early / running, 1 - late / running]))
    scale = (BUS_LATE_SECONDS - BUS_EARLY_SECONDS) / (high - low)
    quantiles = (BUS_EARLY_SECONDS + scale * (np.exp(BUS_SKEW * KNOT_SCORES) - low)).tolist()
    return Profile(quantiles, quantiles, cancelled, correlation_seconds, 0, HIGH_FREQUENCY_SECONDS)


def fit_metro(
    path: Path,
    rows: Sequence[PassengerSample],
    forecast: Callable[[Profile, Sequence[PassengerSample]], FloatArray],
) -> Profile:
    """Return the lognormal that best gives the 90th percentiles of `rows` under `forecast`.

    Its cancellations and its excess running time are the Underground's, from `path`.
    """
    means = dict(
        pl.read_csv(path, infer_schema=False)
        .filter(pl.col("period").is_not_null(), pl.col("year") >= FIRST_UNDERGROUND_YEAR)
        .filter(line="All Lines")
        .group_by("metric")
        .agg(pl.col("value").cast(float, strict=False).mean())
        .iter_rows()
    )
    cancelled = 1 - means["% of Schedule Operated"]
    excess = means["Excess On Train Time"] / means["Scheduled Journey Time"]

    def build_profile(logarithms: FloatArray) -> Profile:
        median, skew, correlation_seconds = np.exp(logarithms).tolist()
        quantiles = (median * np.exp(skew * KNOT_SCORES)).tolist()
        fixed = excess, HIGH_FREQUENCY_SECONDS
        return Profile(quantiles, quantiles, cancelled, correlation_seconds, *fixed)

    observed = np.array([row.p90 for row in rows])
    fitted = least_squares(  # type: ignore[call-overload]
        lambda logarithms: forecast(build_profile(logarithms), rows) - observed,
        np.log([60, 0.7, 1800]),
        bounds=(np.log([5, 0.2, 60]), np.log([600, 1.2, 36000])),
        diff_step=0.02,
        loss="soft_l1",
        max_nfev=20,
    )
    return build_profile(fitted.x)


def forecast_gate_minutes(forecaster: Forecaster, rows: Sequence[PassengerSample]) -> FloatArray:
    """Return the 90th percentile of the minutes from gate to gate of each of `rows`."""
    minutes = []
    for journey in (row.journey for row in rows):
        late = forecaster.forecast_typical_journey(None, list_typical_rides(journey)).p90_seconds
        minutes.append(
            journey.minutes + journey.way_in_minutes + journey.way_out_minutes + late / 60
        )
    return np.array(minutes)


def check_bus_waits(path: Path, forecaster: Forecaster) -> str:
    """Return a comparison with the excess waits at `path`, to which nothing is fitted."""
    routes = pl.read_csv(path, infer_schema=False)
    waits = (
        routes.select("scheduled_wait_minutes", "excess_wait_minutes").cast(pl.Float64).drop_nulls()
    )
    forecasts = [
        forecaster.forecast_typical_journey(None, [TypicalRide(BUS, 0, round(120 * wait), 0)])
        for wait in waits["scheduled_wait_minutes"]
    ]
    simulated = np.mean([each.expected_seconds for each in forecasts]) / 60
    published = waits["excess_wait_minutes"].to_numpy().mean()
    return (
        f"Excess wait on {len(waits)} high-frequency bus routes: {simulated:.2f} min simulated, "
        f"{published:.2f} published."
    )


def check_gate_minutes(forecaster: Forecaster, rows: Sequence[PassengerSample]) -> list[str]:
    errors = forecast_gate_minutes(forecaster, rows) - [row.p90 for row in rows]
    minutes = np.array([row.journey.minutes for row in rows])
    lines = [
        f"Forecast less observed 90th percentile, on {len({row.pair for row in rows}):,} held-out "
        f"pairs: median {np.median(errors):+.2f} min, mean absolute {abs(errors).mean():.2f}."
    ]
    for low, high in pairwise(MINUTE_BUCKETS):
        if len(subset := errors[(low <= minutes) & (minutes < high)]):
            mean, median = subset.mean(), np.median(subset)
            lines.append(f"{low:3} to {high:3} min: mean {mean:+.2f}, median {median:+.2f}")
    return lines


def _create_forecaster(timetable: Timetable, profiles: dict[str, Profile]) -> Forecaster:
    return Forecaster(DelayDistributions(timetable, profiles=profiles))


def main(running_directory: Path, gate_times: Path) -> None:
    """Fit the profiles, print their checks on data that was not fitted, and store them."""
    planner = Planner()
    rail = fit_rail(running_directory / "waterloo-weymouth-2022.csv.gz")
    bus = fit_bus(running_directory / "bus-punctuality-low-frequency.csv", rail.correlation_seconds)
    profiles = {RAIL: rail, BUS: bus}
    rows = read_sample(planner, pl.read_csv(gate_times))
    fitted_rows = [row for row in rows if row.pair % 2 == 0]

    def forecast(metro: Profile, sample: Sequence[PassengerSample]) -> FloatArray:
        forecaster = _create_forecaster(planner.network, profiles | {METRO: metro})
        return forecast_gate_minutes(forecaster, sample)

    sample = fitted_rows[:: max(1, len(fitted_rows) // FITTED_JOURNEYS)]
    profiles[METRO] = fit_metro(
        running_directory / "underground-performance.csv.gz", sample, forecast
    )
    forecaster = _create_forecaster(planner.network, profiles)
    print("\n".join(check_gate_minutes(forecaster, [row for row in rows if row.pair % 2])))
    print(check_bus_waits(running_directory / "bus-waits-high-frequency.csv", forecaster))
    document = {
        name: {
            key: np.round(value, 4 if np.ndim(value) == 0 else 0).tolist()
            for key, value in fields.items()
        }
        for name, fields in ((name, each._asdict()) for name, each in profiles.items())
    }
    write_atomically(PROFILES_FILE, json.dumps(document).encode() + b"\n")


if __name__ == "__main__":
    typer.run(main)
