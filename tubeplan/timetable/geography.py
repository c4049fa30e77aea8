"""Distances and compass directions, at the scale of a city."""

import math
from typing import Protocol

import numpy as np

from tubeplan.arrays import FloatArray

METRES_PER_DEGREE = 111_195
# Measured in a straight line: 80 m a minute along streets that are a third longer.
WALK_METRES_PER_SECOND = 1.0

Point = tuple[float, float]  # latitude and longitude


class Located(Protocol):
    @property
    def lat(self) -> float: ...
    @property
    def lon(self) -> float: ...


def measure_offset(start: Located, end: Located) -> tuple[float, float]:
    """Return the metres east and north from `start` to `end`."""
    longitude_scale = math.cos(math.radians((start.lat + end.lat) / 2))
    east, north = (end.lon - start.lon) * longitude_scale, end.lat - start.lat
    return east * METRES_PER_DEGREE, north * METRES_PER_DEGREE


def measure_distance(start: Located, end: Located) -> float:
    return math.hypot(*measure_offset(start, end))


def measure_great_circle(starts: FloatArray, ends: FloatArray) -> FloatArray:
    """Return the metres from `starts` to `ends`, whose last axis is latitude and longitude."""
    a, b = np.radians(starts), np.radians(ends)
    half = np.sin((b - a) / 2) ** 2
    haversine = half[..., 0] + np.cos(a[..., 0]) * np.cos(b[..., 0]) * half[..., 1]
    metres: FloatArray = (
        np.degrees(2 * np.arcsin(np.sqrt(haversine.clip(0, 1)))) * METRES_PER_DEGREE
    )
    return metres


def estimate_walk_seconds(start: Located, end: Located) -> int:
    return max(60, round(measure_distance(start, end) / WALK_METRES_PER_SECOND))


def get_heading(start: Located, end: Located) -> str:
    east, north = measure_offset(start, end)
    if abs(east) > abs(north):
        return "eastbound" if east > 0 else "westbound"
    return "northbound" if north > 0 else "southbound"
