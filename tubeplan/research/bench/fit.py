"""Fits London's constants to answers of TfL's Journey Planner, and cross-validates them by origin.

Run it as `python -m tubeplan.research.bench.fit DATA`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import typer
from scipy.optimize import least_squares

from tubeplan.arrays import BoolArray, FloatArray
from tubeplan.planning.planner import Planner
from tubeplan.research.bench.tfl import (
    Comparison,
    compare_with_tfl,
    read_answers,
    summarize_agreement,
)
from tubeplan.sources.tfl.constants import Constants
from tubeplan.sources.tfl.directory import read_london

FILES = "journey-planner.csv", "journey-planner-rail.csv", "journey-planner-thameslink.csv"
FOLD_COUNT, ROUND_COUNT = 5, 3
INITIAL_CONSTANTS = Constants(0.5, 30, 0.4, 0.4, 300, 60)
STEP_SIZES = Constants(0.1, 10, 0.05, 0.05, 30, 20)
OUTLIER_MINUTES = 1.0  # the loss is linear above this error, and quadratic below
PRIOR_WEIGHT_MINUTES = 0.5  # keeps a weakly determined constant near its initial value


def fit_constants(compute_errors: Callable[[Constants], FloatArray], rows: BoolArray) -> Constants:
    """Fit to the answers in `rows` by Gauss-Newton. Routes may change with the constants."""
    steps, position = np.array(STEP_SIZES), np.zeros(len(INITIAL_CONSTANTS))

    def to_constants(position: FloatArray) -> Constants:
        return Constants(*(INITIAL_CONSTANTS + position * steps).round(3).tolist())

    def compute_residuals(
        candidate: FloatArray, start: FloatArray, base_errors: FloatArray, jacobian: FloatArray
    ) -> FloatArray:
        return np.append(
            base_errors + (candidate - start) @ jacobian, PRIOR_WEIGHT_MINUTES * candidate
        )

    for _ in range(ROUND_COUNT):
        base_errors = compute_errors(to_constants(position))[rows]
        jacobian = np.array(
            [
                compute_errors(to_constants(shifted))[rows] - base_errors
                for shifted in position + np.eye(len(steps))
            ]
        )
        solution = least_squares(
            compute_residuals, position, bounds=(-np.array(INITIAL_CONSTANTS) / steps, np.inf),
            loss="soft_l1", f_scale=OUTLIER_MINUTES, args=(position, base_errors, jacobian),
        )  # fmt: skip
        position = (solution.x * 2).round() / 2
    return to_constants(position)


def main(directory: Path) -> None:
    london = read_london(directory)

    def plan_answers(constants: Constants, same_station: bool = True) -> list[Comparison]:
        planner = Planner(london.build_timetable(constants))
        return [
            comparison
            for name in FILES
            for comparison in compare_with_tfl(
                planner, directory / name, tube_only=False, same_station=same_station
            )
        ]

    @cache
    def compute_errors(constants: Constants) -> FloatArray:
        return np.array([comparison.error_minutes for comparison in plan_answers(constants)])

    rows = [(name, row["from"]) for name in FILES for row in read_answers(directory / name)]
    origins = sorted({origin for _, origin in rows})
    folds = np.array([origins.index(origin) % FOLD_COUNT for _, origin in rows])
    held_out = defaultdict(list)
    for fold in range(FOLD_COUNT):
        constants = fit_constants(compute_errors, folds != fold)
        print(f"Without fold {fold}: {tuple(constants)}", flush=True)
        for same_station in (False, True):
            comparisons = plan_answers(constants, same_station)
            for row in np.flatnonzero(folds == fold).tolist():
                held_out[rows[row][0], same_station].append(comparisons[row])
    for (name, same_station), comparisons in sorted(held_out.items()):
        destination = "TfL's station" if same_station else "any station of the name"
        _print_scores(f"{name}, held out, to {destination}", comparisons)
    print(f"With every answer: {fit_constants(compute_errors, folds >= 0)}")


def _print_scores(title: str, comparisons: Sequence[Comparison]) -> None:
    row = summarize_agreement(comparisons, title)
    print(
        f"{title}: {row['pairs']} answers, {row['mean_error_minutes']:.2f} min out, "
        f"{row['within_3_minutes']:.1%} within 3 min, {row['same_lines']:.1%} on the same lines"
    )


if __name__ == "__main__":
    typer.run(main)
