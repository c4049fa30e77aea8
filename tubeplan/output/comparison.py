"""The table that compares the recommended journey, the model's and the optimum."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from rich.text import Text

from tubeplan.journeys.alternatives import get_journey_key
from tubeplan.journeys.journey import Journey
from tubeplan.journeys.result import Result
from tubeplan.journeys.wording import format_clock
from tubeplan.output.page import Page, join_clauses
from tubeplan.output.steps import format_leg_times

METHOD_NAMES = {"floyd-warshall": "Floyd\u2013Warshall", "dijkstra": "Dijkstra", "raptor": "RAPTOR"}
COLUMN_GAP = 2
NO_JOURNEY = "no journey"


def add_comparison(
    page: Page, result: Result, options: Sequence[Journey], *, with_departures: bool
) -> None:
    """Add the table below `options`. It has the departures if they differ, or `with_departures`."""
    model_title, optimum = f"{result.model} model", result.optimum
    journeys: dict[str, Journey | None] = {}
    if get_journey_key(result.recommended) != get_journey_key(optimum):
        journeys["recommended"] = result.recommended
    if result.model != "exact":
        journeys[model_title] = next(iter(result.journeys), None)
    journeys["optimum"] = optimum

    def format_cells(format_journey: Callable[[Journey], str]) -> list[str]:
        return [format_journey(each) if each else NO_JOURNEY for each in journeys.values()]

    # Each row has a title, a cell for each journey, and a note on how the optimum was computed.
    rows, method = [["", *journeys, ""]], METHOD_NAMES[result.optimum_method]
    if optimum.depart:
        departures = format_cells(lambda journey: format_leg_times(journey)[0][0])
        if with_departures or len(set(departures) - {NO_JOURNEY}) > 1:
            rows.append(["leaves", *departures, ""])
        rows.append(["arrives", *format_cells(lambda each: format_leg_times(each)[-1][1]), method])
        if "recommended" in journeys and optimum.expected_minutes is not None:
            rows.append(["on average", *format_cells(_format_expected_arrival), "with delays"])
    else:
        rows.append(["typical", *format_cells(lambda each: _format_minutes(each.minutes)), method])
    if typical := result.typical:
        minutes = {model_title: typical.model_minutes, "optimum": typical.optimum_minutes}
        cells = (_format_minutes(minutes[title]) if title in minutes else "" for title in journeys)
        note = ", ".join(filter(None, [METHOD_NAMES[typical.method], typical.period]))
        rows.append(["typical by rail", *cells, note])
    _add_rows(page, rows)

    # Name the path of each journey that is not listed, unless a listed one takes the same lines.
    described = [option.line_names for option in options]
    for title, journey in reversed(journeys.items()):
        if journey and journey.line_names not in described:
            described.append(journey.line_names)
            rides = (f"{'/'.join(leg.lines)} to {leg.stations[-1]}" for leg in journey.rides)
            page.add(Text(f"The {title}: {', '.join(rides) or 'a walk'}.", "dim"))


def _add_rows(page: Page, rows: list[list[str]]) -> None:
    """Add `rows` in columns, with each note on a line of its own if the page is too narrow."""
    widths = [max(map(len, column)) + COLUMN_GAP for column in zip(*rows, strict=True)][:-1]
    if sum(widths) - COLUMN_GAP > page.width:  # then list each row's cells by title
        for title, *cells, note in rows[1:]:
            named = (
                f"{name} {cell}" for name, cell in zip(rows[0][1:], cells, strict=False) if cell
            )
            page.add(join_clauses(" · ".join(named), note), title.ljust(widths[0]))
        return
    for *cells, note in rows:
        line = "".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        if len(line) + len(note) <= page.width:
            page.add(Text.assemble(line, (note, "dim")))
            continue
        page.add(line.rstrip())
        if note:
            page.add(Text(note, "dim"), " " * widths[0])


def _format_minutes(minutes: float | None) -> str:
    return NO_JOURNEY if minutes is None else f"{minutes:.1f} min"


def _format_expected_arrival(journey: Journey) -> str:
    if journey.expected_minutes is None or journey.arrive is None:
        return ""
    delay = timedelta(minutes=journey.expected_minutes - journey.minutes)
    return format_clock(journey.arrive + delay, scheduled=False)
