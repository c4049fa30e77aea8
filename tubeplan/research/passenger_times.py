"""Fits each platform's entry and exit times to passengers' gate-to-gate times.

python -m tubeplan.research.passenger_times gate-to-gate-2009.csv
"""

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import typer
from scipy import sparse
from scipy.sparse.linalg import spsolve

from tubeplan.arrays import FloatArray
from tubeplan.journeys.journey import Journey
from tubeplan.journeys.margins import get_way_minutes
from tubeplan.journeys.result import Result
from tubeplan.places.passenger_times import PASSENGER_TIMES_FILE, PassengerTimes
from tubeplan.planning.planner import Planner
from tubeplan.sources.tfl.survey import load_bundled_survey
from tubeplan.storage import write_atomically
from tubeplan.timetable.text import normalize_name
from tubeplan.timetable.timetable import Timetable

HOURS = ("Wed 08:30", "Wed 12:00", "Wed 17:30")  # the sample pools all hours
FOLD_COUNT = 4
SHARED_PLATFORMS = ("Circle", "District", "Hammersmith & City", "Metropolitan")
# The ridge penalty of each type of term. A "platform" term is for either entry or exit.
RIDGE_PENALTIES = {"intercept": 1e-6, "line": 5, "station": 2, "station_line": 3, "platform": 2}
MIN_SECONDS, STATION_SECONDS_RANGE = 15, (30, 300)
OYSTER_NAMES = {
    "Edgware Road B": "Edgware Road Bakerloo", "Edgware Road M": "Edgware Road Circle",
    "Hammersmith D": "Hammersmith District", "Hammersmith M": "Hammersmith Circle",
    "Heathrow Term 4": "Heathrow T4", "Heathrow Term 5": "Heathrow T5",
    "Heathrow Terms 123": "Heathrow T2", "High Street Kens": "High Street Kensington",
    "Highbury": "Highbury & Islington", "Shepherd's Bush Mkt": "Shepherd's Bush Market",
    "Totteridge": "Totteridge & Whetstone",
}  # fmt: skip
Platform = tuple[str, str, str]  # a station's id, a line and a direction


class PassengerSample(NamedTuple):
    """The planned journey for a pair of stations at one hour, and passengers' minutes."""

    pair: int
    journey: Journey
    median: float
    p90: float
    passengers: int

    @property
    def platforms(self) -> tuple[Platform, Platform]:
        first, last = self.journey.rides[0], self.journey.rides[-1]
        return (
            (first.station_ids[0], first.lines[0], first.direction),
            (last.station_ids[-1], last.lines[0], last.direction),
        )


def read_sample(
    planner: Planner, table: pl.DataFrame, hours: Sequence[str] = HOURS
) -> list[PassengerSample]:
    """Return a row for each pair in `table` and each of `hours`, if it has a Tube journey."""
    pairs = [
        tuple(map(_convert_station_name, pair)) for pair in table.select("from", "to").iter_rows()
    ]
    observed = table.select("median", "p90", "journeys").rows()
    return [
        PassengerSample(pair, result.optimum, *observed[pair])
        for at in hours
        for pair, result in enumerate(
            planner.batch(pairs, model="exact", at=at, typical=True, modes="tube")
        )
        if isinstance(result, Result) and result.optimum.rides
    ]


def fit_passenger_times(timetable: Timetable, rows: Sequence[PassengerSample]) -> PassengerTimes:
    columns: dict[tuple[Hashable, ...], int] = {}
    cells = [
        [
            columns.setdefault(term, len(columns))
            for term in (*_list_terms(boarding, 0), *_list_terms(alighting, 1))
        ]
        for boarding, alighting in (row.platforms for row in rows)
    ]
    design = sparse.csr_array(
        (np.ones(np.size(cells)), np.ravel(cells), np.arange(len(rows) + 1) * len(cells[0]))
    )
    # Weights grow with the sample size, and are capped so that busy pairs do not dominate.
    weights = np.sqrt([row.passengers / 20 for row in rows]).clip(max=2) / len(HOURS)
    excess = np.array([row.median - row.journey.minutes for row in rows])
    ridge_penalties = np.array([RIDGE_PENALTIES[str(term[0])] for term in columns])
    minutes = dict(
        zip(columns, _fit_huber(design, excess, weights, ridge_penalties, 0.5), strict=True)
    )

    seconds_by_key = _load_surveyed_seconds(timetable)
    passenger_counts = defaultdict(list)
    for row in rows:
        for platform in row.platforms:
            passenger_counts[platform].append(row.passengers)
    by_station = defaultdict(list)
    for platform, passengers in sorted(passenger_counts.items()):
        seconds = [
            60 * sum(minutes.get(term, 0) for term in _list_terms(platform, is_exit))
            for is_exit in (0, 1)
        ]
        seconds_by_key["|".join(platform)] = [max(MIN_SECONDS, round(each)) for each in seconds]
        by_station[platform[0]].append((*seconds, sum(passengers)))
    for station, samples in by_station.items():
        mean = np.average(np.array(samples)[:, :2], 0, np.array(samples)[:, 2])
        seconds_by_key[station] = mean.clip(*STATION_SECONDS_RANGE).round().astype(int).tolist()
    return PassengerTimes(seconds_by_key)


def _list_terms(platform: Platform, is_exit: int) -> list[tuple[Hashable, ...]]:
    station, line, direction = platform
    line = SHARED_PLATFORMS[0] if line in SHARED_PLATFORMS else line
    return [
        ("intercept",),
        ("line", line),
        ("station", station),
        ("station_line", station, line),
        ("platform", station, line, direction, is_exit),
    ]


def _fit_huber(
    design: sparse.csr_array,
    target: FloatArray,
    weights: FloatArray,
    ridge_penalties: FloatArray,
    threshold: float,
) -> FloatArray:
    """Return ridge regression coefficients, with a linear loss for errors over `threshold`."""
    robust_weights = weights
    for _ in range(10):
        normal = design.T @ sparse.diags_array(robust_weights) @ design + sparse.diags_array(
            ridge_penalties
        )
        coefficients: FloatArray = spsolve(normal.tocsc(), design.T @ (robust_weights * target))
        robust_weights = weights / np.maximum(abs(target - design @ coefficients), threshold)
    return coefficients


def _load_surveyed_seconds(timetable: Timetable) -> dict[str, list[int]]:
    """Return TfL's mean gate-to-platform time by station id, and the median under ''."""
    by_name = defaultdict(list)
    for key, minutes in load_bundled_survey().gate_minutes.items():
        by_name[key.partition("|")[0]].append(minutes * 60)
    seconds = {name: round(statistics.mean(samples)) for name, samples in by_name.items()}
    seconds_by_key = {"": round(statistics.median(seconds.values()))}
    for station, lines in zip(timetable.stations, timetable.lines_at, strict=True):
        if {timetable.lines[line].mode for line in lines} == {"tram"}:
            seconds_by_key[station.id] = STATION_SECONDS_RANGE[0]  # its platforms are on the street
        elif normalize_name(station.name) in seconds:
            seconds_by_key[station.id] = seconds[normalize_name(station.name)]
    return {key: [each, each] for key, each in seconds_by_key.items()}


def predict_minutes(times: PassengerTimes, rows: Sequence[PassengerSample]) -> FloatArray:
    """Return the minutes of each of `rows` from gate to gate."""
    return np.array(
        [row.journey.minutes + sum(get_way_minutes(times, row.journey)) for row in rows]
    )


def score_held_out_pairs(timetable: Timetable, rows: Sequence[PassengerSample]) -> list[str]:
    """Return a report in which each pair of `rows` is scored by a fit without that pair."""
    pair = np.array([row.pair for row in rows])
    row_folds = np.random.default_rng(0).integers(FOLD_COUNT, size=pair.max() + 1)[pair]
    planned, median = np.array([(row.journey.minutes, row.median) for row in rows]).T
    constant, fitted = np.zeros((2, len(rows)))
    for held_out in (row_folds == fold for fold in range(FOLD_COUNT)):
        times = fit_passenger_times(timetable, list(compress(rows, ~held_out)))
        fitted[held_out] = predict_minutes(times, list(compress(rows, held_out)))
        constant[held_out] = planned[held_out] + np.median((median - planned)[~held_out])
    errors = (f"{abs(each - median).mean():.2f}" for each in (planned, constant, fitted))
    return [
        f"{len(set(pair)):,} pairs. Mean error against the medians, in minutes:",
        "{} with no ways, {} with one constant, {} with the ways in and out.".format(*errors),
    ]


def _convert_station_name(oyster_name: str) -> str:
    return OYSTER_NAMES.get(oyster_name) or re.sub(r" ([MT]|JLE|E2|Und|Met)$", "", oyster_name)


def main(sample: Path) -> None:
    """Print the scores on held-out pairs, then fit to all pairs and store the result."""
    planner = Planner()
    rows = read_sample(planner, pl.read_csv(sample))
    print("\n".join(score_held_out_pairs(planner.network, rows)))
    document = json.dumps(
        fit_passenger_times(planner.network, rows)._asdict(), separators=(",", ":")
    )
    write_atomically(PASSENGER_TIMES_FILE, document.encode())


if __name__ == "__main__":
    typer.run(main)
