"""Vectorised distances. A position is a latitude and a longitude, or two NaNs."""

from collections.abc import Sequence

import numpy as np

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.errors import BadInput
from tubeplan.places.grid import build_grid
from tubeplan.timetable.geography import METRES_PER_DEGREE, Located

MAX_NEIGHBOURS = 300  # on average; more means that the coordinates are not real


def locate_points(points: Sequence[Located]) -> FloatArray:
    return to_cartesian(np.array([(point.lat, point.lon) for point in points]).reshape(-1, 2))


def to_cartesian(positions: FloatArray) -> FloatArray:
    """Return geocentric coordinates in metres, for rows of latitude and longitude."""
    lat, lon = np.radians(positions).T
    axes = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    space: FloatArray = np.stack(axes, axis=1) * np.degrees(METRES_PER_DEGREE)
    return space


def measure_pairs(space: FloatArray, pairs: IntArray) -> FloatArray:
    metres: FloatArray = np.linalg.norm(space[pairs[:, 0]] - space[pairs[:, 1]], axis=1)
    return metres


def find_close_pairs(space: FloatArray, metres: float) -> IntArray:
    """Return the index pairs of `space` that are within `metres`, each in both orders."""
    located = np.flatnonzero(~np.isnan(space[:, 0]))
    # All points of one cell are within `metres`, which bounds the pairs before they are listed.
    cell_counts = np.unique(space[located] // (metres / 3**0.5), axis=0, return_counts=True)[1]
    if cell_counts @ cell_counts > MAX_NEIGHBOURS * len(located):
        raise BadInput("stops.txt puts hundreds of stops at one spot. Check stop_lat and stop_lon.")
    x, y, z = space.T
    positions = np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))
    grid = build_grid(positions, located)
    point, item = grid.find_candidates(positions[located], metres + 1)
    pairs = np.column_stack([located[point], item])[located[point] != item]
    return pairs[measure_pairs(space, pairs) <= metres]
