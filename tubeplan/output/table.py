"""Results as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

from tubeplan.journeys.result import Failure, Result

if TYPE_CHECKING:
    from tubeplan.journeys.analysis import Reach

COLUMNS = (
    "minutes", "changes", "lines", "route", "model_minutes", "optimum_minutes", "gap_minutes",
    "service", "notices", "error", "depart", "arrive", "fare",
)  # fmt: skip
_FORMULA = re.compile(r"[\t\r]|\s*[=@]|\s*[+-](?![\d.,]*$)")


def escape_formula(text: str) -> str:
    """Return `text` with a leading apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def name_extra_columns(header: Sequence[str], excluded: Collection[int]) -> dict[int, str]:
    """Return a unique JSON key for each column of `header` whose index is not in `excluded`.

    A second 'note' is 'note_2', and a third column with no heading is 'column_3'.
    """
    names = {
        index: heading if heading.strip() else f"column_{index + 1}"
        for index, heading in enumerate(header)
        if index not in excluded
    }
    reserved, indexes = set(names.values()), dict[str, int]()
    suffixes = defaultdict[str, int](lambda: 1)
    for index, name in names.items():
        key = name
        while key in indexes or (key != name and key in reserved):
            suffixes[name] += 1
            key = f"{name}_{suffixes[name]}"
        indexes[key] = index
    return {index: key for key, index in indexes.items()}


def format_header(header: Sequence[str]) -> str:
    """Return the header line of a batch: the input's `header`, then `COLUMNS`."""
    input_names, result_names = {name.strip().casefold() for name in header}, []
    for name in COLUMNS:
        while name in input_names:
            name = f"tubeplan_{name}"
        result_names.append(name)
    return _format_row([*header, *result_names])


def format_result(cells: Sequence[str], answer: Result | Failure) -> str:
    values = (
        {"error": answer.error} if isinstance(answer, Failure) else _format_result_cells(answer)
    )
    return _format_row([*cells, *[values.get(name, "") for name in COLUMNS]])


def write_reach(file: TextIO, reach: Reach) -> None:
    writer, has_many_places = csv.writer(file), len(reach.places) > 1
    each = [f"minutes_{number}" for number in range(1, len(reach.places) + 1)] * has_many_places
    writer.writerow(["id", "name", "zone", "lat", "lon", "minutes", *each, "changes", "lines"])
    for station in reach.stations:
        minutes = (station.minutes, *station.minutes_each * has_many_places)
        writer.writerow(
            [
                *map(escape_formula, (station.id, station.label, station.zone)),
                *(station.lat, station.lon, *(f"{value:.2f}" for value in minutes)),
                *(station.journey.changes, escape_formula(" > ".join(station.journey.line_names))),
            ]
        )


def _format_row(cells: Iterable[str]) -> str:
    csv.writer(text := io.StringIO()).writerow(map(escape_formula, cells))
    return text.getvalue()


def _format_result_cells(result: Result) -> dict[str, str]:
    journey = result.recommended
    ends = [leg.stations[0] for leg in journey.legs[:1]] + [
        leg.stations[-1] for leg in journey.legs
    ]
    cells = {
        "minutes": f"{journey.minutes:.2f}",
        "changes": str(journey.changes),
        "lines": " > ".join(journey.line_names),
        "route": " > ".join(ends),
        "optimum_minutes": f"{result.optimum.minutes:.2f}",
        "service": result.service,
        "notices": " ".join(result.notices),
    }
    if result.journeys:
        cells["model_minutes"] = f"{result.journeys[0].minutes:.2f}"
        cells["gap_minutes"] = f"{result.gap_minutes:.2f}"
    if journey.depart and journey.arrive:
        cells["depart"], cells["arrive"] = journey.depart.isoformat(), journey.arrive.isoformat()
    if journey.fare:
        cells["fare"] = f"{journey.fare.amount:.2f}"
    return cells
