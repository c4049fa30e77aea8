"""Polygons around the points of a grid whose travel time is within a limit."""

import math
from typing import NamedTuple

import numpy as np
import shapely
import shapely.affinity
from contourpy import FillType, contour_generator

from tubeplan.arrays import BoolArray, FloatArray
from tubeplan.journeys.analysis import Isochrone
from tubeplan.timetable.geography import METRES_PER_DEGREE

MIN_SPACING_METRES = 50
MAX_GRID_SIDE = 2500
MAX_SAMPLE_COUNT = 16_000
PRECISION_DEGREES = 1e-6


class Discs(NamedTuple):
    centres: FloatArray  # latitudes and longitudes
    radii: FloatArray  # in metres


class Grid(NamedTuple):
    latitudes: FloatArray
    longitudes: FloatArray  # increasing, so past 180 where the grid spans the antimeridian
    is_sampled: BoolArray  # by latitude and longitude; False along the border
    spacing_metres: float

    def list_samples(self) -> FloatArray:
        """Return the latitude and longitude of each sampled point, in row-major order."""
        row, column = self.is_sampled.nonzero()
        return np.column_stack([self.latitudes[row], (self.longitudes[column] + 180) % 360 - 180])


def build_grid(regions: list[Discs]) -> Grid:
    """Return the finest grid, within the limits above, whose samples cover what is in every region.

    A region is a union of discs, and has at least one.
    """
    origin = regions[0].centres[0]
    greatest_latitude = min(85, float(abs(regions[0].centres[:, 0]).max()))
    scale = METRES_PER_DEGREE * np.array([1, math.cos(math.radians(greatest_latitude))])
    regions = [Discs(((c - origin + 180) % 360 - 180) * scale, radii) for c, radii in regions]
    low = np.max([(c - radii[:, None]).min(axis=0) for c, radii in regions], axis=0)
    high = np.min([(c + radii[:, None]).max(axis=0) for c, radii in regions], axis=0).clip(min=low)
    spacing = max(MIN_SPACING_METRES, float((high - low).max()) / MAX_GRID_SIDE)
    while True:
        north, east = (
            np.arange(first // spacing - 2, last // spacing + 4) * spacing
            for first, last in zip(low, high, strict=True)
        )
        is_sampled = np.pad(np.ones((len(north) - 2, len(east) - 2), bool), 1)
        for region in regions:
            is_sampled &= _rasterize_discs(region, north, east, spacing)
        if (excess := is_sampled.sum() / MAX_SAMPLE_COUNT) <= 1:
            return Grid(
                origin[0] + north / scale[0], origin[1] + east / scale[1], is_sampled, spacing
            )
        spacing *= 1.05 * math.sqrt(excess)


def trace_isochrones(
    grid: Grid, minutes: FloatArray, limits: tuple[float, ...], max_minutes: float
) -> tuple[Isochrone, ...]:
    """Return an isochrone for each of `limits`, from the `minutes` of the samples of `grid`.

    A point that is unreachable or not sampled counts as `max_minutes`, which exceeds every limit.
    """
    surface = np.full(grid.is_sampled.shape, float(max_minutes))
    surface[grid.is_sampled] = np.fmin(minutes, max_minutes)
    contours = contour_generator(
        grid.longitudes, grid.latitudes, surface, fill_type=FillType.OuterOffset
    )
    isochrones = []
    for limit in limits:
        rings = (
            np.split(p, offsets[1:-1])
            for p, offsets in zip(*contours.filled(-1, limit), strict=True)
        )
        area = shapely.MultiPolygon([(exterior, holes) for exterior, *holes in rings])
        area = _cut_at_antimeridian(
            shapely.make_valid(area, method="structure", keep_collapsed=False)
        )
        parts = shapely.get_parts(
            shapely.orient_polygons(shapely.set_precision(area, PRECISION_DEGREES))
        )
        polygons = [part.__geo_interface__["coordinates"] for part in parts if part.area]
        isochrones.append(Isochrone(limit, polygons))
    return tuple(isochrones)


def _rasterize_discs(
    discs: Discs, north: FloatArray, east: FloatArray, spacing: float
) -> BoolArray:
    """Return which points of the axes `north` and `east` are in a disc, or next to one that is."""
    radii = discs.radii + 1.5 * spacing
    bounds = (discs.centres[:, :, None] + radii[:, None, None] * (-1, 1)).swapaxes(0, 1)
    rows, columns = north.searchsorted(bounds[0]).tolist(), east.searchsorted(bounds[1]).tolist()
    is_inside = np.zeros((len(north), len(east)), bool)
    for (y, x), radius, row, column in zip(discs.centres, radii, rows, columns, strict=True):
        window = slice(*row), slice(*column)
        if not is_inside[window].all():
            squares = (north[window[0], None] - y) ** 2 + (east[window[1]] - x) ** 2
            is_inside[window] |= squares <= radius**2
    return is_inside


def _cut_at_antimeridian(area: shapely.Geometry) -> shapely.Geometry:
    """Return the polygons of `area`, with longitudes from -180 to 180 (RFC 7946, 3.1.9)."""
    if shapely.box(-180, -90, 180, 90).contains(area):
        return area
    pieces = [
        shapely.affinity.translate(area, shift).intersection(shapely.box(-180, -90, 180, 90))
        for shift in (-360, 0, 360)
    ]
    return shapely.MultiPolygon([part for part in shapely.get_parts(pieces) if part.area])
