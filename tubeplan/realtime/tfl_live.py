"""Live requests for TfL's status and arrivals. A failure becomes a notice."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import quote

from tubeplan.realtime import feed_sources
from tubeplan.realtime.tfl_arrivals import ArrivalsReply, parse_arrivals
from tubeplan.realtime.tfl_ids import BOARD_MODES
from tubeplan.realtime.tfl_status import StatusReply, list_status_paths, parse_status
from tubeplan.timetable.timetable import Timetable

RAIL_PREFIX = "910G"
# The prefix of the NaPTAN ids of each mode that has arrivals. A bus stop has only its own id.
NAPTAN_PREFIXES = {"tube": "940GZZLU", "dlr": "940GZZDL", "tram": "940GZZCR"} | dict.fromkeys(
    BOARD_MODES, RAIL_PREFIX
)


class FetchResult[Reply](NamedTuple):
    replies: dict[str, Reply]
    failures: dict[str, str]  # the cause of each request that failed
    timed_out: bool


def fetch_status(timetable: Timetable, day: date, today: date) -> FetchResult[StatusReply]:
    """Return the status of `day`, keyed by the kind of status."""
    return _fetch_replies(list_status_paths(timetable, day, today), parse_status)


def fetch_arrivals(paths: Collection[str]) -> FetchResult[ArrivalsReply]:
    """Return the fresh reply to each of `paths`, keyed by path."""

    def parse_fresh(content: Any) -> ArrivalsReply:
        reply = parse_arrivals(content)
        feed_sources.check_arrivals_age(reply, feed_sources.get_unix_time())
        return reply

    return _fetch_replies({path: path for path in paths}, parse_fresh)


def list_arrival_paths(timetable: Timetable, station: int, line: int) -> list[str]:
    """Return the requests that cover `line` at `station`, or none for a line without arrivals."""
    record, mode = timetable.stations[station], timetable.lines[line].mode
    codes = [record.id]
    if mode != "bus":
        # A rail station also has an id made from its three-letter code, which TfL does not know.
        unknown = {RAIL_PREFIX + code for code in record.codes}
        codes = [code for code in (record.id, *record.codes) if code not in unknown]
        mode_codes = [code for code in codes if code.startswith(NAPTAN_PREFIXES.get(mode, "\0"))]
        # The newest Tube stations have ids outside their mode's prefix.
        codes = mode_codes or [code for code in codes if mode == "tube" and code.startswith("940G")]
    resource = "Arrivals"
    if mode in BOARD_MODES:
        lines = map(timetable.lines.__getitem__, timetable.lines_at[station])
        line_ids = ",".join(each.id for each in lines if each.mode in BOARD_MODES)
        resource = f"ArrivalDepartures?lineIds={line_ids}"
    return [f"/StopPoint/{quote(code, safe='')}/{resource}" for code in codes]


def describe_failures(failures: Mapping[str, str]) -> list[str]:
    """Return a notice for each cause in `failures`, which is keyed by what is missing."""
    by_cause = defaultdict(list)
    for subject, cause in failures.items():
        by_cause[cause].append(subject)
    return [
        f"TfL could not be reached ({cause}), so this answer ignores its {', '.join(subjects)}."
        for cause, subjects in by_cause.items()
    ]


def _fetch_replies[Reply](
    paths: Mapping[str, str], parse: Callable[[Any], Reply]
) -> FetchResult[Reply]:
    from tubeplan.realtime.http_client import FetchError, FetchTimeout
    from tubeplan.realtime.tfl_client import fetch_concurrently

    contents, replies, failures = fetch_concurrently(paths), {}, {}
    for key, content in contents.items():
        try:
            if isinstance(content, FetchError):
                raise content
            replies[key] = parse(content)
        except (FetchError, ValueError) as error:
            failures[key] = str(error)
    return FetchResult(
        replies, failures, any(isinstance(c, FetchTimeout) for c in contents.values())
    )
