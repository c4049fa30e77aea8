"""A feed's routes, as lines."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from tubeplan.errors import BadInput
from tubeplan.sources.gtfs.cells import check_time_zones, parse_integers, sanitize_text
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.sources.gtfs.translations import Translations
from tubeplan.timetable.records import Line
from tubeplan.timetable.text import normalize_name

MODES = ("metro", "rail", "tram", "cable", "bus", "ferry", "other")
KERBSIDE_MODES = ("bus", "tram")
CROSSING_MODES = ("cable", "ferry")  # no walk is assumed between their stops
_BASIC_TYPES = {
    0: "tram", 1: "metro", 2: "rail", 3: "bus", 4: "ferry", 5: "tram", 6: "cable", 7: "cable",
    11: "bus", 12: "metro",
}  # fmt: skip
# Extended route types, by their hundreds.
_EXTENDED_TYPES = {
    1: "rail", 2: "bus", 3: "rail", 4: "metro", 5: "metro", 6: "metro", 7: "bus", 8: "bus",
    9: "tram", 10: "ferry", 12: "ferry", 13: "cable", 14: "cable",
}  # fmt: skip
_DIRECTION = re.compile(
    r"[-_][NSEW]$|[-_ (]+([NSEW]B|(north|south|east|west|in|out)bound)\)?$", re.IGNORECASE
)
_FALLBACK_COLOURS = ("#1f77b4", "#d62728", "#2ca02c", "#9467bd", "#ff7f0e", "#17becf", "#8c564b")


def get_mode(route_type: int) -> str:
    return _BASIC_TYPES.get(route_type) or _EXTENDED_TYPES.get(route_type // 100, "other")


def read_agencies(feed: Feed) -> tuple[dict[str, str], str]:
    """Return the agencies' names by id, and the feed's time zone."""
    frame = feed.read_table("agency", ["agency_timezone"], ["agency_id", "agency_name"])
    check_time_zones(frame, "agency", "agency_timezone")
    time_zone = next(filter(None, frame["agency_timezone"]), None)
    if time_zone is None:
        raise BadInput("agency.txt gives no agency_timezone.")
    return dict(frame.select("agency_id", sanitize_text("agency_name")).rows()), time_zone


def read_lines(
    feed: Feed, modes: Sequence[str], translations: Translations, agency_names: Mapping[str, str]
) -> tuple[list[Line], set[str]]:
    """Return the lines of `modes`, sorted by mode, and the ids of all routes."""
    optional = "route_short_name", "route_long_name", "route_color"
    frame = feed.drop_duplicates(
        feed.read_table("routes", ["route_id", "route_type"], [*optional, "agency_id"]),
        "route_id",
        "routes",
    )
    types = parse_integers(frame, "routes", "route_type", required=True)
    frame = frame.with_columns(types, *map(sanitize_text, optional))
    lines = []
    for index, (route_id, route_type_code, short_name, long_name, colour, agency_id) in enumerate(
        frame.iter_rows()
    ):
        agency_id = agency_id or (next(iter(agency_names)) if len(agency_names) == 1 else "")
        colour = colour.removeprefix("#").lower()
        fallback = _FALLBACK_COLOURS[index % len(_FALLBACK_COLOURS)]
        translated = list(translations.find_translations("routes", route_id, short_name, long_name))
        aliases = [each.text for each in translated]
        english = next((each.text for each in translated if each.english), "")
        lines.append(
            Line(
                route_id,
                short_name or long_name or repr(route_id).strip("'"),
                get_mode(route_type_code),
                f"#{colour}" if re.fullmatch("[0-9a-f]{6}", colour) else fallback,
                list(dict.fromkeys([*filter(None, [short_name and long_name]), *aliases])),
                "" if normalize_name(short_name or long_name).isascii() else english,
                route_id=route_id,
                agency_id=agency_id,
                agency_name=agency_names.get(agency_id, ""),
                route_type=min(route_type_code, 2**31 - 1),
            )
        )
    selected = sorted(
        (line for line in lines if line.mode in modes), key=lambda line: MODES.index(line.mode)
    )
    if not selected:
        available = ",".join(mode for mode in MODES if any(line.mode == mode for line in lines))
        hint = f"Try --modes {available}." if available else "Its routes.txt is empty."
        raise BadInput(f"{feed.path} has no {', '.join(modes)} routes. {hint}")
    for line in lines:
        feed.dropped[f"{line.mode} routes (see --modes)"] += line.mode not in modes
    return _join_directions(selected), {line.id for line in lines}


def _join_directions(lines: Sequence[Line]) -> list[Line]:
    """Give one name to two lines of one colour that differ by a direction suffix: Red-N, Red-S."""
    stems = [(_DIRECTION.sub("", line.name), line.colour) for line in lines]
    stem_counts = Counter(
        stem for stem, line in zip(stems, lines, strict=True) if stem[0] != line.name
    )
    return [
        line._replace(name=stem[0], aliases=[line.name, *line.aliases])
        if stem_counts[stem] == 2
        else line
        for stem, line in zip(stems, lines, strict=True)
    ]
