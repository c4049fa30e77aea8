"""The step, gap and notes of a step-free boarding, without the notes that do not apply."""

import re
from collections.abc import Collection, Iterable

from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import Trips

# "leaving the train at Green Park or Wembley Park", "travelling towards Liverpool Street"
_NAMED_STATIONS = re.compile(r"(?:leaving the train at|travelling (?:to|towards|from)) ([A-Z].*)")


def describe_boarding(
    timetable: Timetable,
    trips: Trips,
    calls: Iterable[int],
    *,
    is_transfer: bool,
    ends: Collection[str],
) -> str:
    """Return the text for boarding or alighting at `calls`. `ends` are the ride's two stations."""
    descriptions = {}
    for call in calls:
        line, properties, notes = trips.call_line.item(call), [], []
        if boarding := timetable.boarding_at.get((trips.call_stop.item(call), line)):
            properties += ["level"] * boarding.level + ["staff ramp"] * boarding.ramp
            for dimension, size in (("step", boarding.step_mm), ("gap", boarding.gap_mm)):
                properties += [f"{dimension} up to {size} mm"] * (size is not None)
            own = timetable.stations[timetable.stops[boarding.stop].station].name
            others = set(ends) - {own}
            sentences = re.split(r"(?<!\bSt)\. (?=[A-Z])", boarding.note)
            notes = [
                text for text in sentences if text and _is_applicable(text, is_transfer, others)
            ]
        elif timetable.lines[line].mode == "bus" and Capability.TFL_API in timetable.capabilities:
            properties.append("low-floor bus with a ramp; the stop is not surveyed")
        descriptions[timetable.lines[line].name] = ". ".join(
            [", ".join(properties) or "step and gap unknown", *notes]
        )
    if len(set(descriptions.values())) == 1:
        return descriptions.popitem()[1]
    return "; ".join(f"{line}: {text}" for line, text in descriptions.items())


def _is_applicable(sentence: str, is_transfer: bool, other_ends: Collection[str]) -> bool:
    if named := _NAMED_STATIONS.search(sentence):
        return any(name in named[1].partition(", please")[0] for name in other_ends)
    for_changes = bool(re.search(r"interchange|\bchange\b", sentence))
    for_street = bool(re.search(r"entrance|entry|\bexit\b", sentence, re.IGNORECASE))
    # A sentence about both, or about neither, always applies.
    return for_changes in (for_street, is_transfer)
