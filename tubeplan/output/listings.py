"""Lists of stations, and a network's properties, for the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from tubeplan.journeys.wording import format_list
from tubeplan.output.page import Page, format_count, join_clauses
from tubeplan.timetable.timetable import Timetable

if TYPE_CHECKING:
    from tubeplan.journeys.analysis import Meeting, Reach, Spot
    from tubeplan.journeys.stations import StationInfo

type _Row = tuple[str, str, str, Text]  # the columns before the name, the name, those after, lines


def format_reach_title(reach: Reach) -> str:
    count, limit = format_count(len(reach.stations), "station"), f"{reach.within_minutes:g} min"
    each_of, inbound = "each of " * (len(reach.places) > 1), ", inbound" * reach.inbound
    return f"{count.capitalize()} within {limit} of {each_of}{reach.origin}{inbound}"


def format_meeting_title(meeting: Meeting) -> str:
    return f"Where to meet from {format_list(place.name for place in meeting.places)}"


def show_reach(timetable: Timetable, reach: Reach) -> None:
    page, has_many_places = Page(timetable), len(reach.places) > 1
    page.add_heading(format_reach_title(reach), reach.basis, reach.notices)
    each = f"{_format_headings(reach.places)}  " * has_many_places
    rows = [("min  ", "station", f"{each}changes", Text("lines"))] if reach.stations else []
    for station in reach.stations:
        journey, each = (
            station.journey,
            f"{_format_minutes(reach.places, station.minutes_each)}  " * has_many_places,
        )
        paths = (
            page.format_badges(leg.lines) if leg.lines else Text("walk") for leg in journey.legs
        )
        cells = f"{station.minutes:3.0f}  ", f"{each}{journey.changes:7}"
        rows.append((cells[0], station.label, cells[1], Text(", ").join(paths)))
    _show_rows(page, rows)


def show_meeting(meeting: Meeting) -> None:
    page, places = Page(), meeting.places
    page.add_heading(format_meeting_title(meeting), meeting.basis, meeting.notices)
    rows = [("longest  ", "station", _format_headings(places), Text())]
    rows += [
        (
            f"{max(each.minutes):3.0f} min  ",
            each.label,
            _format_minutes(places, each.minutes),
            Text(),
        )
        for each in meeting.stations
    ]
    _show_rows(page, rows)


def show_stations(timetable: Timetable, stations: Sequence[StationInfo]) -> None:
    page, has_walks = Page(timetable), stations[0].walk_minutes is not None
    rows = [("walk (est.)  " * has_walks, "station", "zone  step-free", Text("lines"))]
    for station in stations:
        lines = Text(", ").join(page.format_badges([line]) for line in station.lines)
        if station.step_free == "partial":
            lines.append(f" (step-free: {', '.join(station.step_free_platforms)})", "dim")
        walk = f"{station.walk_minutes or 0:7.0f} min  " * has_walks
        # Bus stops share names, so they need the label's stop letter and the SMS code.
        name = station.label if station.code else station.name
        lines = join_clauses(lines, station.code and f"code {station.code}")
        name += f" ({station.english})" * bool(station.english)
        rows.append((walk, name, f"{station.zone or '-':5} {station.step_free:9}", lines))
    _show_rows(page, rows)


def show_facts(facts: dict[str, Any]) -> None:
    page = Page()
    for key, value in facts.items():
        prefix = Text(f"{key.replace('_', ' '):11}", "bold")
        if key in ("sources", "limits"):
            for index, item in enumerate(value):
                page.add(item, Text.assemble(" " * 11 if index else prefix, "- "))
        else:
            page.add(", ".join(value) if isinstance(value, list) else str(value), prefix)
    page.show()


def _format_heading(place: Spot, place_count: int) -> str:
    """Return the name of `place`, truncated so that `place_count` columns fit the page."""
    name = Text(place.name.rjust(3))
    name.truncate(max(3, 42 // place_count - 2), overflow="ellipsis")
    return name.plain


def _format_headings(places: Sequence[Spot]) -> str:
    return "  ".join(_format_heading(place, len(places)) for place in places)


def _format_minutes(places: Sequence[Spot], minutes: Iterable[float]) -> str:
    widths = (cell_len(_format_heading(place, len(places))) for place in places)
    return "  ".join(f"{each:{width}.0f}" for each, width in zip(minutes, widths, strict=True))


def _show_rows(page: Page, rows: Sequence[_Row]) -> None:
    """Print `rows` in columns. A `rich.table.Table` takes 0.2 s for London's rail stations."""
    width = min(max((cell_len(row[1]) for row in rows), default=0), page.width * 2 // 5)
    for before, name, after, lines in rows:
        if cell_len(name) > width:
            page.add(name, before)
            before, name = " " * len(before), ""
        page.add(lines, f"{before}{set_cell_size(name, width)}  {after}  ")
    page.show()
