"""The Thames: its outline for maps, its centre line, and its pedestrian crossings."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree, Voronoi

from tubeplan.arrays import FloatArray
from tubeplan.places.river import METRES

GAP_METRES = 40  # the outline is cut at bridges and weirs
TOLERANCE_METRES = 12
# The middle of each, from east to west. Rail bridges are listed where they carry a footpath.
CROSSINGS = {
    "Woolwich Foot Tunnel": (51.4965, 0.0618),
    "Greenwich Foot Tunnel": (51.4850, -0.0097),
    "Tower Bridge": (51.5055, -0.0754),
    "London Bridge": (51.5079, -0.0877),
    "Southwark Bridge": (51.5089, -0.0941),
    "Millennium Bridge": (51.5095, -0.0985),
    "Blackfriars Bridge": (51.5097, -0.1044),
    "Waterloo Bridge": (51.5086, -0.1169),
    "Golden Jubilee Bridges": (51.5061, -0.1200),
    "Westminster Bridge": (51.5008, -0.1219),
    "Lambeth Bridge": (51.4945, -0.1232),
    "Vauxhall Bridge": (51.4875, -0.1269),
    "Chelsea Bridge": (51.4846, -0.1498),
    "Albert Bridge": (51.4824, -0.1667),
    "Battersea Bridge": (51.4811, -0.1725),
    "Wandsworth Bridge": (51.4650, -0.1881),
    "Fulham Railway Bridge": (51.4660, -0.2096),
    "Putney Bridge": (51.4668, -0.2131),
    "Hammersmith Bridge": (51.4883, -0.2303),
    "Barnes Railway Bridge": (51.4727, -0.2538),
    "Chiswick Bridge": (51.4731, -0.2698),
    "Kew Bridge": (51.4869, -0.2875),
    "Richmond Lock Footbridge": (51.4622, -0.3172),
    "Twickenham Bridge": (51.4605, -0.3145),
    "Richmond Bridge": (51.4573, -0.3070),
    "Teddington Lock Footbridges": (51.4298, -0.3222),
    "Kingston Bridge": (51.4112, -0.3089),
    "Hampton Court Bridge": (51.4039, -0.3425),
    "Walton Bridge": (51.3875, -0.4311),
    "Chertsey Bridge": (51.3889, -0.4863),
    "Staines Bridge": (51.4333, -0.5169),
    "Runnymede Bridge": (51.4375, -0.5347),
}


def pack_thames(geojson: Path) -> bytes:
    pieces = shapely.get_parts(shapely.from_geojson(geojson.read_bytes()))
    pieces = shapely.transform(pieces, lambda lon_lat: lon_lat[:, ::-1] * METRES)
    water = shapely.union_all(shapely.buffer(pieces, GAP_METRES)).buffer(5 - GAP_METRES)
    rings = [part.exterior for part in shapely.get_parts(water) if part.area > 20_000]
    banks = shapely.get_coordinates(shapely.segmentize(shapely.simplify(rings, 3), 25))
    centre = shapely.LineString(_trace_centre_line(banks, water)).simplify(TOLERANCE_METRES)
    document = {
        "centre": _to_degrees(centre.coords),
        "crossings": {
            name: _to_degrees(_find_crossing_ends(centre, banks, np.array(middle) * METRES))
            for name, middle in CROSSINGS.items()
        },
        "outline": [_to_degrees(ring.simplify(TOLERANCE_METRES).coords) for ring in rings],
    }
    return json.dumps(document, separators=(",", ":")).encode()


def _trace_centre_line(banks: FloatArray, water: Any) -> FloatArray:
    """Return the medial axis of `banks` from end to end, along the widest channel of `water`."""
    diagram = Voronoi(banks)
    points, edges = diagram.vertices, np.array(diagram.ridge_vertices)
    a, b = edges[(edges >= 0).all(axis=1)].T
    is_water = shapely.contains_xy(water, *points.T)
    clearance = np.where(is_water, KDTree(banks).query(points)[0], 0.01)
    cost = np.hypot(*(points[a] - points[b]).T) / np.minimum(clearance[a], clearance[b])
    east = np.where(is_water, points[:, 1], np.nan)
    graph = coo_array((cost + 1e-9, (a, b)), shape=(len(points), len(points))).tocsr()
    _, (before,) = dijkstra(graph, False, [np.nanargmin(east)], return_predecessors=True)
    path = [int(np.nanargmax(east))]
    while before[path[-1]] >= 0:
        path.append(int(before[path[-1]]))
    return points[path]


def _find_crossing_ends(centre: Any, banks: FloatArray, middle: FloatArray) -> FloatArray:
    """Return where a crossing at `middle`, perpendicular to `centre`, meets each bank."""
    along = centre.project(shapely.Point(middle))
    before, centre_point, after = (
        np.array(centre.interpolate(along + m).coords[0]) for m in (-40, 0, 40)
    )
    if np.hypot(*(centre_point - middle)) > 80:
        raise ValueError(f"The crossing at {middle / METRES} is not on the river.")
    across = (after - before)[::-1] * (1, -1) / np.hypot(*(after - before))
    half_width = np.hypot(*(banks - centre_point).T).min() + TOLERANCE_METRES
    return np.array([centre_point + across * half_width, centre_point - across * half_width])


def _to_degrees(points: Any) -> Any:
    return (np.array(points) / METRES).round(5).tolist()
