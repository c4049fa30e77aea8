"""A spatial index of points, as bands of latitude that are each sorted by longitude."""

import math
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray, expand_csr_rows
from tubeplan.timetable.geography import METRES_PER_DEGREE

_BAND_DEGREES = 400 / METRES_PER_DEGREE
_BAND_STRIDE = 1024  # greater than any difference between longitudes


class SpatialGrid(NamedTuple):
    keys: FloatArray  # sorted: the band times `_BAND_STRIDE`, plus the longitude
    items: IntArray

    def find_candidates(
        self, points: FloatArray, radius_metres: float
    ) -> tuple[IntArray, IntArray]:
        """Return (point, item) pairs, sorted by point, including all within `radius_metres`."""
        radius = radius_metres / METRES_PER_DEGREE
        lat, lon = points[:, :1], points[:, 1:]
        band_count = math.ceil(2 * radius / _BAND_DEGREES) + 1
        bands = (lat - radius) // _BAND_DEGREES + np.arange(band_count)
        north = (abs((bands + 0.5) * _BAND_DEGREES - lat) - _BAND_DEGREES / 2).clip(0, radius)
        scale = np.cos(np.radians(abs(lat) + radius)).clip(min=radius / 179)
        half_width, centres = np.sqrt(radius**2 - north**2) / scale, bands * _BAND_STRIDE + lon
        edges = np.stack([centres - half_width, centres + half_width], axis=-1).ravel()
        band, row = expand_csr_rows(self.keys.searchsorted(edges), np.arange(0, len(edges), 2))
        return band // band_count, self.items[row]


def build_grid(positions: FloatArray, items: IntArray) -> SpatialGrid:
    """Return the grid of those `items` whose row of `positions` is not NaN."""
    items = items[~np.isnan(positions[items, 0])]
    lat, lon = positions[items].T
    keys = lat // _BAND_DEGREES * _BAND_STRIDE + lon
    wraps = abs(lon) > 179  # these are also listed beyond the antimeridian
    keys = np.append(keys, (keys - np.copysign(360, lon))[wraps])
    order = keys.argsort(kind="stable")
    return SpatialGrid(keys[order], np.append(items, items[wraps])[order])
