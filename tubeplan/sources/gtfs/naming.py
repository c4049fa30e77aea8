"""Station groups (`Station.place`), and unique station labels."""

import re
from collections import Counter
from collections.abc import Container, Sequence

from tubeplan.sources.gtfs.nearby import find_close_pairs, locate_points, measure_pairs
from tubeplan.timetable.components import label_components
from tubeplan.timetable.records import Station
from tubeplan.timetable.text import normalize_names, normalize_phrases

MAX_PLACE_METRES, ADJACENT_METRES = 400, 50
NUMBERED_SHARE = 0.75  # of stations, in a feed that numbers the platforms of all
_PLATFORM = re.compile(
    r"[\s,(-]+((platform|plat|track|bay|stand|stop|gleis|bstg|voie|quai|spoor|peron)\.?\s+"
    r"(\d{1,2}[a-z]?|[a-z]\d?)|\d{1,2})\)?$",
    re.IGNORECASE,
)
_BARE_NUMBER = re.compile(r"[1-9]\d?")


def assign_places(
    stations: Sequence[Station],
    linked: Container[tuple[int, int]],
    hops: Container[tuple[int, int]],
) -> list[Station]:
    """Return `stations` with `place` set.

    `linked` holds the pairs of stations that transfers.txt joins, and `hops` those that are
    consecutive on a trip.
    """
    keys = normalize_names([station.name for station in stations])
    parts = [frozenset(phrase.split()) for phrase in normalize_phrases([s.name for s in stations])]
    numbers = [_PLATFORM.search(station.name) for station in stations]
    stems = [s.name[: n.start()] if n else s.name for s, n in zip(stations, numbers, strict=True)]
    # "Centrum 01" and "Birch Platform 2" are platforms, but "Calle 2" may be a stop of its own.
    is_platform = [bool(number and not _BARE_NUMBER.fullmatch(number[1])) for number in numbers]
    all_numbered = sum(map(bool, numbers)) >= NUMBERED_SHARE * len(stations)
    space = locate_points(stations)
    close_pairs, pairs, numbered = find_close_pairs(space, MAX_PLACE_METRES), [], set()
    for a, b, metres in zip(
        *close_pairs.T.tolist(), measure_pairs(space, close_pairs).tolist(), strict=True
    ):
        if keys[a] == keys[b]:
            pairs.append((a, b))
            continue
        is_segment = (a, b) in hops or (b, a) in hops
        is_likely_platform = not is_segment and (all_numbered or metres <= ADJACENT_METRES)
        if stems[a] == stems[b] and (is_platform[a] or is_platform[b] or is_likely_platform):
            pairs.append((a, b))
            numbered.add(a)
        # The parts of a complex, as "14 St - Union Sq" and "Union Sq - 14 St".
        elif not is_segment and (
            parts[a] == parts[b] or ((a, b) in linked and parts[a] < parts[b])
        ):
            pairs.append((a, b))
    places = label_components(len(stations), pairs)
    stations = [s._replace(place=place) for s, place in zip(stations, places, strict=True)]
    for index in numbered:
        if stems[index] != (station := stations[index]).name:
            stations[index] = station._replace(aliases=[stems[index], *station.aliases])
    return stations


def assign_labels(stations: Sequence[Station], lines_at: Sequence[Sequence[str]]) -> list[Station]:
    """Return `stations` with unique labels, using the line names in `lines_at` or else the id."""
    keys = normalize_names([station.name for station in stations])
    name_counts = Counter(keys)
    labels = []
    for station, key, lines in zip(stations, keys, lines_at, strict=True):
        label = station.name
        if not re.search("[a-z]", key):  # append an alias in Latin letters
            label += "".join(
                [f" {name}" for name in station.aliases if re.search("[a-z]", name)][:1]
            )
        labels.append(
            f"{label} ({', '.join(sorted(lines))})" if name_counts[key] > 1 and lines else label
        )
    keys = normalize_names(labels)
    label_counts = Counter(keys)
    return [
        station._replace(
            label=label if label_counts[key] == 1 else f"{label} [{repr(station.id)[1:-1]}]"
        )
        for station, key, label in zip(stations, keys, labels, strict=True)
    ]


def join_titles(names: Sequence[str]) -> str:
    return ", ".join(names[:2]) + (f" and {len(names) - 2} more" if len(names) > 2 else "")
