"""The Thames, which a walk may cross only by a bridge or a foot tunnel.

Points are arrays of latitude and longitude, of shape (n, 2).
"""

import json
import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tubeplan.arrays import BoolArray, FloatArray
from tubeplan.storage import BUNDLED_DATA
from tubeplan.timetable.geography import METRES_PER_DEGREE, Point, measure_great_circle

RIVER_FILE = BUNDLED_DATA / "london-thames.json"
CREDIT = (
    "The Thames: contains OS data © Crown copyright and database right (Open Government Licence)."
)
METRES = METRES_PER_DEGREE * np.array([1, math.cos(math.radians(51.5))])  # in a degree of each
BEND_METRES = 60  # how far from the centre line a walk round a bend keeps
BEND_CANDIDATE_COUNT = 8
_CHUNK_SIZE = 4096


def get_outline() -> list[list[Point]]:
    """Return the water as closed polygons."""
    return [[(lat, lon) for lat, lon in ring] for ring in _load_document()["outline"]]


def mask_crossings(starts: ArrayLike, ends: ArrayLike) -> BoolArray:
    """Return whether each line from `starts` to `ends` intersects the centre line."""
    a, b = _broadcast_points(starts, ends)
    crossed = np.zeros(len(a), bool)
    first, last, low, high = _load_segments()
    for offset in range(0, len(a), _CHUNK_SIZE):
        p, q = a[offset : offset + _CHUNK_SIZE], b[offset : offset + _CHUNK_SIZE]
        minimum, maximum = np.minimum(p, q).T.copy(), np.maximum(p, q).T.copy()
        box_minimum = np.fmin.reduce(minimum, axis=1, keepdims=True)
        box_maximum = np.fmax.reduce(maximum, axis=1, keepdims=True)
        segments = ((box_minimum <= high) & (box_maximum >= low)).all(axis=0).nonzero()[0]
        if not len(segments):
            continue
        overlaps = (minimum[:, None] <= high[:, segments, None]) & (
            maximum[:, None] >= low[:, segments, None]
        )
        segment, walk = np.divmod(np.flatnonzero(overlaps[0] & overlaps[1]), len(p))
        p, q, r, s = p[walk], q[walk], first[segments[segment]], last[segments[segment]]
        meets = (_is_left(p, q, r) != _is_left(p, q, s)) & (_is_left(r, s, p) != _is_left(r, s, q))
        crossed[offset + walk[meets]] = True
    return crossed


def measure_walks(starts: ArrayLike, ends: ArrayLike) -> FloatArray:
    """Return the metres from `starts` to `ends`: straight, by a crossing, or round a bend.

    There is no allowance for streets. The result is infinite if a walk must round two bends.
    """
    a, b = _broadcast_points(starts, ends)
    metres = measure_great_circle(a, b)
    blocked = mask_crossings(a, b).nonzero()[0]
    for offset in range(0, len(blocked), _CHUNK_SIZE):
        rows = blocked[offset : offset + _CHUNK_SIZE]
        entry, exit_ = _find_detours(a[rows], b[rows])
        legs = (a[rows], entry), (entry, exit_), (exit_, b[rows])
        metres[rows] = np.nan_to_num(sum(measure_great_circle(*leg) for leg in legs), nan=np.inf)
    return metres


def trace_walk(start: Point, end: Point) -> list[Point]:
    """Return the vertices of the walk from `start` to `end`."""
    corners = _find_detours(*_broadcast_points(start, end)) if mask_crossings(start, end)[0] else ()
    return [start, *((float(lat), float(lon)) for ((lat, lon),) in corners if lat == lat), end]


def _find_detours(a: FloatArray, b: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return where each walk enters and exits its crossing or bend, or NaN if it has none."""
    entry, exit_ = np.empty_like(a), np.empty_like(a)
    north = _is_north_bank(a)
    over = north != _is_north_bank(b)
    entries, exits, entry_north = _load_crossings()
    metres = _measure_planar(a[over], entries) + _measure_planar(b[over], exits)
    metres[north[over, None] != entry_north] = np.inf
    best = metres.argmin(axis=1)
    entry[over], exit_[over] = entries[best], exits[best]
    span = measure_great_circle(entries[best], exits[best])
    for own, corner, far in ((a, entry, exits[best]), (b, exit_, entries[best])):
        on_crossing = over.nonzero()[0][measure_great_circle(own[over], far) < span]
        corner[on_crossing] = own[on_crossing]  # a point on the crossing is its own entry
    if not over.all():
        entry[~over] = exit_[~over] = _find_bend(a[~over], b[~over], north[~over])
    return entry, exit_


def _find_bend(a: FloatArray, b: FloatArray, north: BoolArray) -> FloatArray:
    """Return the bank point with the shortest detour that does not cross the river, or NaN."""
    points, point_north = _build_bank_points()
    metres = _measure_planar(a, points) + _measure_planar(b, points)
    metres[north[:, None] != point_north] = np.inf
    candidates = points[metres.argsort()[:, :BEND_CANDIDATE_COUNT]]
    is_blocked = mask_crossings(a.repeat(BEND_CANDIDATE_COUNT, 0), candidates) | mask_crossings(
        b.repeat(BEND_CANDIDATE_COUNT, 0), candidates
    )
    is_blocked = is_blocked.reshape(-1, BEND_CANDIDATE_COUNT)
    best = candidates[np.arange(len(a)), is_blocked.argmin(axis=1)]
    return np.where(is_blocked.all(axis=1, keepdims=True), np.nan, best)


def _measure_planar(rows: FloatArray, columns: FloatArray) -> FloatArray:
    a, b = ((points * METRES).view(complex) for points in (rows, columns))
    metres: FloatArray = abs(a - b.T)
    return metres


def _is_north_bank(points: FloatArray) -> BoolArray:
    """Return whether the river passes due south of each point an odd number of times."""
    first, last, low, high = _load_segments()
    lon = points[:, 1:]
    point, segment = ((low[1] <= lon) & (lon < high[1])).nonzero()
    r, s = first[segment], last[segment]
    south = _is_left(r, s, points[point]) == (r[:, 1] > s[:, 1])
    north: BoolArray = np.bincount(point[south], minlength=len(points)) % 2 == 1
    return north


def _is_left(a: FloatArray, b: FloatArray, point: FloatArray) -> BoolArray:
    along, to = b - a, point - a
    return along[:, 0] * to[:, 1] > along[:, 1] * to[:, 0]


def _broadcast_points(starts: ArrayLike, ends: ArrayLike) -> tuple[FloatArray, ...]:
    return np.broadcast_arrays(*(np.asarray(each, float).reshape(-1, 2) for each in (starts, ends)))


@cache
def _load_document() -> dict[str, Any]:
    return dict(json.loads(RIVER_FILE.read_bytes()))


@cache
def _load_segments() -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return the start, end, minimum and maximum of each segment of the centre line."""
    centre = np.array(_load_document()["centre"])
    first, last = centre[:-1], centre[1:]
    return first, last, np.minimum(first, last).T.copy(), np.maximum(first, last).T.copy()


@cache
def _load_crossings() -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return each crossing's entry and exit in both directions, and if the entry is north."""
    ends = np.array(list(_load_document()["crossings"].values()))
    entries = ends.reshape(-1, 2)
    return entries, ends[:, ::-1].reshape(-1, 2), _is_north_bank(entries)


@cache
def _build_bank_points() -> tuple[FloatArray, BoolArray]:
    """Return points along both banks, and whether each is on the north bank."""
    first, last, _, _ = _load_segments()
    along = (last[1:] - first[:-1]) * METRES
    across = along[:, ::-1] * (1, -1) / np.hypot(*along.T)[:, None] * BEND_METRES / METRES
    points = np.concatenate([last[:-1] + across, last[:-1] - across])
    return points, _is_north_bank(points)
