"""A departure board for the terminal."""

from rich.text import Text

from tubeplan.journeys.result import Board
from tubeplan.journeys.wording import (
    format_clock,
    format_date,
    format_headway,
    format_platform,
    format_prediction,
)
from tubeplan.output.page import CLAUSE_SEPARATOR, Page, join_clauses, pad_text
from tubeplan.timetable.timetable import Timetable

MIN_DESTINATION_WIDTH = 24  # below this, the line's name is not a column of its own


def show_board(timetable: Timetable, board: Board, *, clear_screen: bool = False) -> None:
    """Print the departures and cancellations of `board` in time order."""
    page = Page(timetable)
    rows = sorted(
        [
            *((each, False) for each in board.departures),
            *((each, True) for each in board.cancelled),
        ],
        key=lambda row: row[0].depart,
    )
    date = format_date(rows[0][0].depart) if rows else ""
    page.add_heading(f"Departures from {board.station}", date, board.notices)
    times = [format_clock(each.depart, each.scheduled or each.realtime) for each, _ in rows]
    badges = {line: page.format_badges([line]) for line in {each.line for each, _ in rows}}
    time_width = max(map(len, times), default=0)
    line_width = max((badge.cell_len for badge in badges.values()), default=0) + 2
    for time, (departure, is_cancelled) in zip(times, rows, strict=True):
        mode = page.get_line_mode(departure.line)
        text = Text(departure.towards + f" via {departure.via}" * bool(departure.via))
        if is_cancelled:
            text.append(f"{CLAUSE_SEPARATOR}cancelled", "bold red")
        elif departure.realtime:
            prediction = format_prediction(departure.depart, departure.planned_depart)
            text.append(CLAUSE_SEPARATOR + prediction, "bold green")
        is_estimate = not (departure.scheduled or departure.realtime or is_cancelled)
        text = join_clauses(
            text,
            format_platform(departure.platform, mode),
            departure.direction * (mode != "bus"),
            format_headway(departure.every_minutes) * is_estimate,
            *departure.notices,
        )
        prefix = Text(f"{time:>{time_width}}  ")
        if page.width - prefix.cell_len - line_width >= MIN_DESTINATION_WIDTH:
            page.add(text, prefix + pad_text(badges[departure.line], line_width))
        else:
            page.add(Text.assemble(badges[departure.line], "  ", text), prefix)
    if clear_screen:
        page.console.clear()
    page.show()
