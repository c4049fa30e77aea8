"""TfL's line status, station notices and lift outages, as saved or live replies."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal, NamedTuple

from tubeplan.errors import quote_value
from tubeplan.realtime.text import sanitize_text
from tubeplan.timetable.timetable import Timetable

EARLIEST, LATEST = datetime(1971, 1, 1, tzinfo=UTC), datetime(2199, 1, 1, tzinfo=UTC)
# Values of `statusSeverity`.
GOOD_SERVICE = {10, 18}
PLANNED_CLOSURE, SEVERE_DELAYS, EXIT_ONLY, NO_STEP_FREE_ACCESS = 4, 6, 12, 13
SERVICE_CLOSED = 20  # outside its usual hours
# Closed, suspended, part suspended, planned closure, part closure, bus service, part closed,
# not running.
NO_SERVICE = {1, 2, 3, 4, 5, 8, 11, 16, SERVICE_CLOSED}
PLANNED_CATEGORIES = {"PlannedWork", "Event", "Information"}
MODES = {"elizabeth-line": "elizabeth", "national-rail": "rail"}
MALFORMED_ERRORS = LookupError, TypeError, AttributeError, ValueError, OverflowError
_API_MODES = "tube,dlr,elizabeth-line,overground,tram"
_NOT_STEP_FREE = r"no step.free (?:access|lift)|step.free access is (?:not |un)available"

type DisruptionKind = Literal[
    "suspended",
    "delayed",
    "severely delayed",
    "closed",
    "exit only",
    "not step-free",
    "lifts",
    "notice",
]


class Period(NamedTuple):
    start: datetime
    end: datetime
    is_planned: bool  # whether `end` is binding. TfL's end for a fault is a rolling placeholder


class Disruption(NamedTuple):
    kind: DisruptionKind
    text: str
    line: str = ""
    stops: tuple[str, ...] = ()
    sections: tuple[tuple[str, ...], ...] = ()  # each is stops in the order of travel
    directions: tuple[tuple[str, str], ...] = ()  # at a station: a line and "inbound" or "outbound"
    mode: str = ""
    lifts: tuple[str, ...] = ()
    periods: tuple[Period, ...] = ()  # empty means always


class StatusReply(NamedTuple):
    disruptions: list[Disruption]
    notices: list[str]  # of what could not be read or fetched


def list_status_paths(timetable: Timetable, day: date, today: date) -> dict[str, str]:
    """Return the request path of each kind of status. The current status omits later works."""
    paths = {
        "line status": f"/Line/Mode/{_API_MODES}/Status?detail=true",
        "station closures": f"/StopPoint/Mode/{_API_MODES}/Disruption",
        "lift outages": "/Disruptions/Lifts/v2",
    }
    if day > today:
        modes = {MODES.get(mode, mode) for mode in _API_MODES.split(",")}
        ids = ",".join(line.id for line in timetable.lines if line.mode in modes)
        dates = f"{day - timedelta(1)}/to/{day + timedelta(2)}"
        paths["planned works"] = f"/Line/{ids}/Status/{dates}?detail=true"
    return paths


def parse_status(reply: Any) -> StatusReply:
    """Parse any of the three kinds of reply. A malformed entry is skipped, with a notice."""
    disruptions: list[Disruption] = []
    parsed_count, skipped = 0, []
    for number, entry in enumerate(reply if isinstance(reply, list) else [reply], 1):
        statuses = entry.get("lineStatuses") if isinstance(entry, dict) else None
        for status in statuses if isinstance(statuses, list) else [None]:
            try:
                is_line = statuses is not None
                disruptions += _parse_line(entry, status) if is_line else [_parse_station(entry)]
                parsed_count += 1
            except MALFORMED_ERRORS:
                name = isinstance(entry, dict) and (entry.get("id") or entry.get("atcoCode"))
                skipped.append(f"entry {number}" + f" ({quote_value(name, 30)})" * bool(name))
    if skipped and not parsed_count:
        raise ValueError("it is not a list of line statuses, station notices or lifts")
    listed = ", ".join(skipped[:5]) + f" and {len(skipped) - 5} more" * (len(skipped) > 5)
    return StatusReply(
        disruptions, [f"Ignored what is malformed in TfL's status: {listed}."] * bool(skipped)
    )


def parse_datetime(text: str | None) -> datetime | None:
    """Parse a time, in UTC unless it names a zone. .NET writes no time as the year 1 or 9999."""
    parsed = datetime.fromisoformat(text) if text else None
    if parsed is None or not EARLIEST.year <= parsed.year <= LATEST.year:
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def _parse_line(entry: Any, status: Any) -> list[Disruption]:
    severity, detail = int(status["statusSeverity"]), status.get("disruption") or {}
    if severity in GOOD_SERVICE:
        return []
    stops = [_parse_stop_id(stop) for stop in detail.get("affectedStops") or ()]
    summary = f"{entry.get('name', entry['id'])}: {status.get('statusSeverityDescription')}"
    is_planned = detail.get("category") in PLANNED_CATEGORIES
    is_planned |= severity in (PLANNED_CLOSURE, SERVICE_CLOSED)
    text = sanitize_text(status.get("reason") or detail.get("description") or summary)
    delay = Disruption(
        "severely delayed" if severity == SEVERE_DELAYS else "delayed",
        text,
        str(entry["id"]).strip().lower(),
        tuple(dict.fromkeys(stops)),
        tuple(filter(None, map(_parse_section, detail.get("affectedRoutes") or ()))),
        periods=tuple(
            _parse_period(period, is_planned or period.get("isNow") is False)
            for period in status.get("validityPeriods") or ()
        ),
    )
    if severity in NO_SERVICE:
        return [delay._replace(kind="suspended")]
    if severity == EXIT_ONLY and stops:
        return [delay._replace(kind="exit only")]
    if severity == NO_STEP_FREE_ACCESS:
        return [delay._replace(kind="not step-free")]
    if re.search(_NOT_STEP_FREE, text, re.IGNORECASE):
        return [delay._replace(kind="not step-free"), delay]
    return [delay]


def _parse_section(route: Any) -> tuple[str, ...]:
    calls = route.get("routeSectionNaptanEntrySequence") or ()
    calls = sorted(calls, key=lambda call: call.get("ordinal") or 0)
    return tuple(_parse_stop_id(call["stopPoint"]) for call in calls)


def _parse_stop_id(stop: Any) -> str:
    return sanitize_text(stop.get("naptanId") or stop["id"])


def _parse_station(entry: Any) -> Disruption:
    if "disruptedLiftUniqueIds" in entry:
        lifts = tuple(map(sanitize_text, entry["disruptedLiftUniqueIds"]))
        stops = (sanitize_text(entry.get("stationUniqueId")),)
        return Disruption("lifts", sanitize_text(entry.get("message")), stops=stops, lifts=lifts)
    text, mode = sanitize_text(entry["description"]), sanitize_text(entry.get("mode"))
    kind = sanitize_text(entry.get("type")).lower().replace(" ", "")
    is_fault = entry.get("appearance") == "RealTime" and kind in ("closure", "partclosure")
    notice = Disruption(
        "notice",
        text,
        stops=(sanitize_text(entry.get("stationAtcoCode") or entry["atcoCode"]),),
        mode=MODES.get(mode, mode),
        periods=(_parse_period(entry, not is_fault),),
    )
    directions = tuple(_parse_directions(entry)) if kind == "partclosure" else ()
    # A part closure that names no line may be of one entrance only.
    if (
        kind == "closure"
        or directions
        or (kind == "partclosure" and re.search("not (call|stop)|platform", text))
    ):
        return notice._replace(kind="closed", directions=directions)
    if kind == "exitonly":
        return notice._replace(kind="exit only")
    if re.search(_NOT_STEP_FREE, text, re.IGNORECASE):
        return notice._replace(kind="not step-free")
    return notice


def _parse_directions(entry: Any) -> Iterator[tuple[str, str]]:
    for line in entry.get("concernedLines") or ():
        yield sanitize_text(line["id"]).lower(), sanitize_text(line.get("direction")).lower()


def _parse_period(period: Any, is_planned: bool) -> Period:
    start, end = parse_datetime(period.get("fromDate")), parse_datetime(period.get("toDate"))
    return Period(start or EARLIEST, end or LATEST, is_planned)
