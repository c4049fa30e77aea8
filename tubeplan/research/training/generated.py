"""Synthetic timetables for training, from dense metros to rural buses."""

from collections.abc import Iterator
from datetime import date
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.timetable.calendar import HOUR_SECONDS, Calendar
from tubeplan.timetable.records import About, Line, Sign, Station, Stop
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import Templates, pack_trips

FIRST_DAY = date(2030, 1, 7)
WALK_SECONDS_PER_KM, MAX_WALK_KM = 900, 0.45


class _Style(NamedTuple):
    stations: int
    lines: int
    spacing_km: float
    headway_minutes: tuple[float, float]  # each line's is drawn between these


STYLES = (
    _Style(200, 12, 1.0, (3, 15)),  # a metro
    _Style(500, 50, 0.5, (3, 20)),  # city buses
    _Style(150, 9, 3.0, (15, 70)),  # suburban rail
    _Style(400, 45, 2.0, (20, 400)),  # country buses
    _Style(500, 70, 2.5, (90, 700)),  # a few buses a day
    _Style(300, 25, 1.0, (5, 60)),
)


class _Pattern(NamedTuple):
    line: int
    stops: IntArray
    seconds: IntArray
    starts: IntArray


def generate_timetable(random: np.random.Generator, style: _Style) -> Timetable:
    """Return a timetable with identical days, and a stop for each station and direction."""
    count = style.stations
    spread = style.spacing_km * count**0.5 / 4
    position = random.normal(0, spread, (count, 2))
    tree, patterns = KDTree(position), list[_Pattern]()
    rounding = int(random.choice([1, 30, 60]))
    for line in range(style.lines):
        path = _draw_line_stations(random, position, tree)
        patterns += _generate_patterns(random, style, line, path, position, rounding)

    stop = np.concatenate([pattern.stops for pattern in patterns])
    seconds = np.concatenate([pattern.seconds for pattern in patterns])
    lengths = [len(pattern.stops) for pattern in patterns]
    lines = np.repeat([pattern.line for pattern in patterns], lengths)
    templates = Templates(
        *(np.array([0, *accumulate(lengths)]), np.zeros(len(patterns), int)),
        *(stop, lines, stop * 0, stop * 0, seconds, seconds),
    )
    template = np.arange(len(patterns)).repeat([len(pattern.starts) for pattern in patterns])
    starts, zeros = np.concatenate([pattern.starts for pattern in patterns]), template * 0
    calendar = Calendar(
        "", "UTC", FIRST_DAY.toordinal(), np.zeros(28, int), np.ones((1, 1), bool), [0] * 7
    )
    return Timetable(
        About("Generated", "UTC", FIRST_DAY.isoformat()),
        [Line(f"{line}", f"Line {line}", "rail", "#808080") for line in range(style.lines)],
        [Station(f"{s}", f"Stop {s}", f"Stop {s}", np.nan, np.nan, s) for s in range(count)],
        [Stop(station) for station in range(count) for _ in range(2)],
        [Sign()],
        pack_trips(templates, template, starts, zeros, zeros, zeros - 1),
        [calendar],
        *_generate_footpaths(random, position, tree),
    )


def _draw_line_stations(
    random: np.random.Generator, position: FloatArray, tree: KDTree
) -> IntArray:
    """Return the stations nearest to a random quadratic Bézier curve."""
    while True:
        start, control_point, end = position[random.choice(len(position), 3, replace=False)]
        fraction = np.linspace(0, 1, random.integers(12, 50))[:, None]
        control_point = control_point * random.uniform(0, 0.6)
        curve = (
            (1 - fraction) ** 2 * start
            + 2 * fraction * (1 - fraction) * control_point
            + fraction**2 * end
        )
        if len(path := list(dict.fromkeys(np.ravel(tree.query(curve)[1]).tolist()))) > 4:
            return np.array(path)


def _generate_patterns(
    random: np.random.Generator,
    style: _Style,
    line: int,
    path: IntArray,
    position: FloatArray,
    rounding: int,
) -> Iterator[_Pattern]:
    """Yield a line's all-stop patterns, and sometimes express and short-turn ones."""
    headway = 60 * np.exp(random.uniform(*np.log(style.headway_minutes)))
    seconds_per_km = random.uniform(60, 150) / style.spacing_km**0.5
    first, last = random.uniform(4.5, 7), random.uniform(21, 25)
    first, last = [(first, last), (0, 24), (first, random.uniform(9, 19))][
        random.choice(3, p=[0.75, 0.08, 0.17])
    ]
    variants = [(path, headway)]
    if random.random() < 0.35:
        is_called = np.r_[True, random.random(len(path) - 2) < 0.4, True]
        variants.append((path[is_called], headway * random.uniform(1, 3)))
    if random.random() < 0.4:
        variants.append((path[: random.integers(3, len(path))], headway * random.uniform(1, 3)))
    jitter = random.choice([0, 0.15, 0.4])
    for stations, variant_headway in variants:
        for direction, calls in enumerate((stations, stations[::-1])):
            hops = np.hypot(*np.diff(position[calls], axis=0).T) * seconds_per_km + 40
            starts = np.arange(first * HOUR_SECONDS, last * HOUR_SECONDS, variant_headway)
            starts += variant_headway * (random.random() + random.normal(0, jitter, len(starts)))
            seconds, starts = (
                (times / rounding).round().astype(int) * rounding
                for times in (np.r_[0, hops.cumsum()], np.sort(starts).clip(min=0))
            )
            yield _Pattern(line, calls * 2 + direction, seconds, starts)


def _generate_footpaths(
    random: np.random.Generator, position: FloatArray, tree: KDTree
) -> tuple[IntArray, IntArray]:
    """Return the transfers, and the walks between nearby stations."""
    walks = [
        (a, b, int(120 + WALK_SECONDS_PER_KM * np.hypot(*(position[a] - position[b]))), 0)
        for station, neighbor in sorted(tree.query_pairs(MAX_WALK_KM * random.uniform(0.4, 1)))
        for a, b in ((station, neighbor), (neighbor, station))
    ]
    transfer_seconds = enumerate(random.choice([60, 120, 180, 240], len(position)).tolist())
    transfers = [
        (start, end, *[seconds * (start != end)] * 2)
        for a, b, seconds, _ in (*walks, *((s, s, seconds, 0) for s, seconds in transfer_seconds))
        for start in (2 * a, 2 * a + 1)
        for end in (2 * b, 2 * b + 1)
    ]
    return np.array(transfers), np.array(walks, int).reshape(-1, 4)
