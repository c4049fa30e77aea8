"""Door-to-door journeys with buses, against recorded answers of TfL's Journey Planner.

Run it as `python -m tubeplan.research.bench.doors DATA/journey-planner-doors.csv`.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

from tubeplan.arrays import FloatArray
from tubeplan.planning.planner import Planner
from tubeplan.sources.tfl.topology import read_rows

SATURDAY_STARTS = [f"2027-03-06 14:{minute:02}" for minute in range(30)]
MAX_EXCESS_MINUTES = 10


class DoorScores(NamedTuple):
    answer_count: int
    unanswered_count: int
    failed_share: float  # unanswered, or over MAX_EXCESS_MINUTES slower than TfL
    median_difference_minutes: float
    mean_error_minutes: float  # about the median difference


def measure_differences(planner: Planner, path: Path) -> FloatArray:
    """Return, by row of `path`, the minimum over SATURDAY_STARTS minus TfL's minutes, or NaN."""
    rows = read_rows(path)
    origins, destinations = (sorted({row[column] for row in rows}) for column in ("from", "to"))
    matrices = [
        planner.matrix(origins, destinations, at=start, window=0, prefer="fastest").minutes
        for start in SATURDAY_STARTS
    ]
    min_minutes = np.fmin.reduce(np.array(matrices, float))
    return np.array(
        [
            min_minutes[origins.index(row["from"]), destinations.index(row["to"])]
            - float(row["minutes"])
            for row in rows
        ]
    )


def score_differences(differences: FloatArray) -> DoorScores:
    finite = differences[np.isfinite(differences)]
    median = float(np.median(finite))
    return DoorScores(
        len(differences),
        len(differences) - len(finite),
        1 - float((finite <= MAX_EXCESS_MINUTES).sum()) / len(differences),
        median,
        float(abs(finite - median).mean()),
    )


def main(path: Path) -> None:
    for name, value in score_differences(measure_differences(Planner(), path))._asdict().items():
        print(f"{name}: {value:.4g}")


if __name__ == "__main__":
    typer.run(main)
