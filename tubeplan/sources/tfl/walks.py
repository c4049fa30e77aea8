"""Walks along the street between London's stations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray
from tubeplan.places import river
from tubeplan.sources.tfl.survey import Survey
from tubeplan.timetable.geography import (
    WALK_METRES_PER_SECOND,
    estimate_walk_seconds,
    measure_great_circle,
)
from tubeplan.timetable.records import Station
from tubeplan.timetable.timetable import GUESSED_WALK, LONG_WALK

# Zone 1's streets and bridges join any two stations this close. Further out, rivers, docks and
# railways get in the way, so only next-door stations and TfL's own interchanges count.
CENTRAL_WALK_METRES = 650
ADJACENT_METRES = 300
INTERCHANGE_METRES = 1000
LONG_WALK_METRES = 21 * 60 * WALK_METRES_PER_SECOND
# TfL's own interchanges are signed by the nearest entrances, not from centre to centre.
SIGNED_WALK_SAVING_SECONDS = 30
# Runways, which run east to west and block any walk: latitude, west and east longitude.
RUNWAYS = [(51.4776, -0.490, -0.430), (51.4649, -0.490, -0.430), (51.5055, 0.043, 0.072)]


class Walk(NamedTuple):
    start: int
    end: int
    seconds: int
    flags: int = GUESSED_WALK


def list_street_walks(stations: Sequence[Station], survey: Survey) -> list[Walk]:
    """Return the walks between `stations` that may be part of a transfer."""
    walks = []
    for a, b, metres, over_river in _list_nearby_pairs(stations, INTERCHANGE_METRES):
        start, end = stations[a], stations[b]
        link = "|".join(sorted((start.id, end.id)))
        central = start.zone.split("/")[0] == end.zone.split("/")[0] == "1"
        max_metres = CENTRAL_WALK_METRES if central else ADJACENT_METRES
        if minutes := survey.street_minutes.get(link):
            walks.append(Walk(a, b, round(minutes * 60), 0))
        elif link in survey.street_minutes and not over_river:
            walks.append(
                Walk(a, b, max(60, estimate_walk_seconds(start, end) - SIGNED_WALK_SAVING_SECONDS))
            )
        elif metres <= max_metres or not set(start.codes).isdisjoint(end.codes):
            walks.append(Walk(a, b, estimate_walk_seconds(start, end)))
    return walks


def list_long_walks(stations: Sequence[Station], short_walks: Sequence[Walk]) -> Iterator[Walk]:
    joined = {(walk.start, walk.end) for walk in short_walks}
    for a, b, _, over_river in _list_nearby_pairs(stations, LONG_WALK_METRES):
        ends = (np.array([(stations[each].lat, stations[each].lon)]) for each in (a, b))
        if not (over_river or (a, b) in joined or mark_runway_crossings(*ends)[0]):
            yield Walk(
                a, b, estimate_walk_seconds(stations[a], stations[b]), LONG_WALK | GUESSED_WALK
            )


def mark_runway_crossings(starts: FloatArray, ends: FloatArray) -> BoolArray:
    """Return whether each line from `starts` to `ends`, of shape (n, 2), crosses a runway."""
    lat, west, east = np.array(RUNWAYS).T[:, :, None]
    before, after = abs(starts[:, 0] - lat), abs(ends[:, 0] - lat)
    lon = (starts[:, 1] * after + ends[:, 1] * before) / (before + after).clip(min=1e-12)
    crosses = ((starts[:, 0] < lat) != (ends[:, 0] < lat)) & (west <= lon) & (lon <= east)
    return np.asarray(crosses.any(axis=0))


def _list_nearby_pairs(
    stations: Sequence[Station], max_metres: float
) -> Iterator[tuple[int, int, float, bool]]:
    """Yield each two `stations` within `max_metres`, their distance and any river crossing."""
    points = np.array([(station.lat, station.lon) for station in stations])
    metres = measure_great_circle(points[:, None], points)
    np.fill_diagonal(metres, np.inf)
    a, b = (metres <= max_metres).nonzero()
    columns = a, b, metres[a, b], river.mask_crossings(points[a], points[b])
    return zip(*(column.tolist() for column in columns), strict=True)
