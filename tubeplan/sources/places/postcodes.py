"""Code-Point Open's postcodes, with the middle of each sector and district, packed for look-up."""

import io
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial import ConvexHull

from tubeplan.places import postcodes
from tubeplan.places.river import METRES
from tubeplan.timetable.geography import Point

EDGE_METRES = 1500  # an area centred this near the data's edge is cut by it


def read_postcodes(path: Path) -> dict[str, Point]:
    return {code: (lat, lon) for code, lat, lon in pl.read_csv(path).iter_rows()}


def pack_postcodes(points: Mapping[str, Point]) -> bytes:
    by_key, areas = {}, defaultdict(list)
    for code, point in points.items():
        district, sector, unit = code[:-4], code[-3], code[-2:]
        by_key[postcodes.encode_postcode(district, sector, unit)] = point
        parts = {(district, sector), (district, "")}
        if district[-1].isalpha() and district[:-1] not in ("E1", "N1", "NW1", "SE1"):
            parts.add((district[:-1], ""))  # SW1 is made of SW1A, SW1E and so on
        for part in parts:
            areas[part].append(point)
    edges = ConvexHull(np.array(list(points.values())) * METRES).equations
    for (district, sector), sector_rows in areas.items():
        metres = np.array(sector_rows) * METRES
        # A real postcode, so that the middle is never in the river or a reservoir.
        middle = np.hypot(*(metres - np.median(metres, axis=0)).T).argmin()
        if (edges @ (*metres[middle], 1)).max() < -EDGE_METRES:
            by_key[postcodes.encode_postcode(district, sector, "")] = sector_rows[middle]
    offsets = np.array(list(by_key.values())) - (postcodes.SOUTH, postcodes.WEST)
    steps = np.rint(offsets / (postcodes.LAT_STEP, postcodes.LON_STEP))
    if steps.min() < 0 or steps.max() >= 1 << postcodes.ANGLE_BITS:
        raise ValueError("A postcode lies outside the area that the file can hold.")
    north, east = steps.astype(np.uint64).T
    keys, bits = np.array(list(by_key), np.uint64), postcodes.ANGLE_BITS
    buffer = io.BytesIO()
    np.save(buffer, np.sort((keys << bits | north) << bits | east).astype("<u8"))
    return buffer.getvalue()
