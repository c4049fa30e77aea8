"""The section that the text of a closure names, for a status that lists no stops."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product

from tubeplan.timetable.text import split_words
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.track import Segment, get_track

MIN_SHORT_NAME_LENGTH = 7
_NO_SERVICE = r"\bno (?:\w+ ){0,2}(?:service|trains)\b|\bsuspended\b|\bclosed\b"
_RUNNING = r"\b(?:operat|run)\w*|\b(?:good|reduced|shuttle) service\b|\bdelays\b"
_REST_IS_CLOSED = r"\bno service on the rest\b|\bonly\b"
_SPANS = r"\b(?:between|from)\b"
_CAUSE = r"\b(?:due to|owing to|because|while|whilst|following|after|caused by)\b"
_End = tuple[int, ...]  # a station, and then any that the section is said to go via


def parse_closed_segments(timetable: Timetable, line: int, text: str) -> frozenset[Segment] | None:
    """Return the segments of `line` that `text` closes, or None if a section cannot be parsed."""
    closed: set[Segment] = set()
    running: set[Segment] = set()
    text = text.lower()
    for sentence in re.split(r"(?<!\bst)[.;] ", text):
        cues = sorted(
            (cue.end(), target is closed)
            for pattern, target in ((_NO_SERVICE, closed), (_RUNNING, running))
            for cue in re.finditer(pattern, sentence)
        )
        if re.match(r"\s*(?:please )?use\b|.*\bbuses\b.*\bbetween\b", sentence) and not any(
            c for _, c in cues
        ):
            continue  # advice on other lines
        for (start, is_closed), (end, _) in zip(
            cues, [*cues[1:], (len(sentence), False)], strict=False
        ):
            for span in re.split(_SPANS, sentence[start:end]):
                ends = list(_parse_section_ends(timetable, line, span))
                if len(ends) == 2:
                    (closed if is_closed else running).update(
                        _find_segments_between(timetable, line, *ends)
                    )
                elif ends and is_closed:
                    return None
    if running and re.search(_REST_IS_CLOSED, text) and not (closed and "rest" not in text):
        closed |= get_track(timetable, line).segments - running
    return frozenset(closed) or None


def _parse_section_ends(timetable: Timetable, line: int, span: str) -> Iterator[list[_End]]:
    """Yield each end's alternatives: for 'A and B / C via D', [A] and then [B, C via D]."""
    stations_by_name = _index_station_names(timetable, line)
    pattern = "|".join(map(re.escape, sorted(stations_by_name, key=len, reverse=True)))
    normalized = " ".join(split_words(re.sub(r"/|\bor\b", " or ", re.split(_CAUSE, span)[0])))
    group: list[_End] = []
    for match in (
        re.finditer(rf"(?:\b(or|via) )?\b({pattern})\b(?! line\b)", normalized)
        if stations_by_name
        else ()
    ):
        if group and not match[1]:
            yield group
            group = []
        if match[1] != "via":
            group += [(station,) for station in stations_by_name[match[2]]]
        elif group:
            group[-1] += (stations_by_name[match[2]][0],)
    if group:
        yield group


def _index_station_names(timetable: Timetable, line: int) -> dict[str, list[int]]:
    """Return the stations of `line` by name, and by a long first word such as 'Heathrow'."""
    full_names, short_names = dict[str, list[int]](), defaultdict(list)
    for index in get_track(timetable, line).stations:
        station = timetable.stations[index]
        full_names |= {
            " ".join(split_words(name)): [index] for name in (station.name, *station.aliases)
        }
        if len(first := split_words(station.name)[0]) >= MIN_SHORT_NAME_LENGTH:
            short_names[first].append(index)
    return short_names | full_names


def _find_segments_between(
    timetable: Timetable, line: int, starts: list[_End], ends: list[_End]
) -> set[Segment]:
    track = get_track(timetable, line)
    hops = (hop for start, end in product(starts, ends) for hop in pairwise(start + end[::-1]))
    return set().union(*(track.find_section_segments(*hop) for hop in hops))
