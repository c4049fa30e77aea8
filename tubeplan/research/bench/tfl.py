"""The cost model against recorded answers of TfL's Journey Planner."""

import csv
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from tubeplan.errors import BadInput
from tubeplan.journeys.journey import Journey
from tubeplan.journeys.result import Failure
from tubeplan.planning.planner import Planner
from tubeplan.routing.objective import Preference

SUB_SURFACE = {"Circle", "District", "Hammersmith & City", "Metropolitan"}
WITHIN_MINUTES = 3
MONDAY_MORNING = "2027-03-01 09:00"
# TfL's answers to Canary Wharf end with a walk to the Jubilee line's station.
REQUESTED_STATION_IDS = {"Canary Wharf": "940GZZLUCYF"}
COLUMNS = "from", "to", "minutes", "lines", "tube_only"


class Comparison(NamedTuple):
    answer: dict[str, str]
    journey: Journey

    @property
    def error_minutes(self) -> float:
        """The planned minutes minus TfL's, both without the first wait."""
        first_wait = self.journey.rides[0].wait_minutes if self.journey.rides else 0
        return self.journey.minutes - first_wait - float(self.answer["minutes"])

    @property
    def same_lines(self) -> bool:
        families = _get_line_families(
            "National Rail" if leg.mode == "rail" else leg.lines[0] for leg in self.journey.rides
        )
        return families == _get_line_families(filter(None, self.answer["lines"].split("|")))


def _get_line_families(lines: Iterable[str]) -> list[str]:
    return [line for line, _ in groupby("sub-surface" if n in SUB_SURFACE else n for n in lines)]


def read_answers(path: Path, *, tube_only: bool = False) -> list[dict[str, str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [{key: row[key] for key in COLUMNS} for row in csv.DictReader(file, restval="")]
        for row in rows:
            float(row["minutes"])
    except (OSError, KeyError, ValueError, csv.Error) as error:
        raise BadInput(f"Cannot read Journey Planner answers from {path}: {error!r}.") from error
    if not (answers := [row for row in rows if row["tube_only"] == "yes" or not tube_only]):
        raise BadInput(f"{path} has no {'Underground ' * tube_only}answers.")
    return answers


def compare_with_tfl(
    planner: Planner,
    path: Path,
    *,
    tube_only: bool,
    prefer: Preference = "balanced",
    same_station: bool = False,
) -> list[Comparison]:
    """Plan each answer in `path`, without buses, and with National Rail if any answer uses it.

    With `same_station`, a journey ends at the station that TfL was asked for, and not at another
    with the same name.
    """
    answers = read_answers(path, tube_only=tube_only)
    with_rail = any("National Rail" in answer["lines"] for answer in answers)
    excluded = {"bus"} if with_rail else {"bus", "rail"}
    station_ids = REQUESTED_STATION_IDS if same_station else {}
    modes = [mode for mode in planner.network.modes if mode not in excluded]
    results = planner.batch(
        [(answer["from"], station_ids.get(answer["to"], answer["to"])) for answer in answers],
        model="exact",
        at=MONDAY_MORNING,
        typical=True,
        modes=["tube"] if tube_only else modes,
        prefer=prefer,
    )
    comparisons = []
    for answer, result in zip(answers, results, strict=True):
        if isinstance(result, Failure):
            raise BadInput(f"{path}: {answer['from']} to {answer['to']}: {result.error}")
        comparisons.append(Comparison(answer, result.recommended))
    return comparisons


def summarize_agreement(comparisons: Sequence[Comparison], scenario: str) -> dict[str, Any]:
    errors = [comparison.error_minutes for comparison in comparisons]
    return {
        "model": "cost-model",
        "scenario": scenario,
        "beam": 5,
        "pairs": len(errors),
        "mean_error_minutes": fmean(map(abs, errors)),
        "bias_minutes": fmean(errors),
        "within_3_minutes": fmean(abs(error) <= WITHIN_MINUTES for error in errors),
        "same_lines": fmean(comparison.same_lines for comparison in comparisons),
    }
