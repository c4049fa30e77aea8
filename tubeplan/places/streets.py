"""Walks along a network's streets: their lengths, and their shapes for maps."""

import os
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.errors import BadInput
from tubeplan.timetable.geography import METRES_PER_DEGREE, Point, measure_great_circle
from tubeplan.timetable.timetable import Timetable

STREET_METRES_PER_SECOND = 80 / 60
MAX_SNAP_METRES = 300  # a position further from every street is outside the extract
EXTRA_PREFIX = "streets."
UNITS_PER_DEGREE = 10**7  # OpenStreetMap's precision
CELL_UNITS = 2**14  # the side of a cell of the spatial index: 182 m from south to north
SAMPLE_METRES = 80  # the greatest distance between the points by which a segment is indexed
_METRES_PER_UNIT = METRES_PER_DEGREE / UNITS_PER_DEGREE
_NEAR_SNAP_METRES = 50  # most positions are this near a street, so this radius is tried first
_MIN_PARALLEL_SEARCHES = 64
_NEAR_CHUNK_PAIRS = 2**18


class Anchors(NamedTuple):
    """Positions snapped to the graph."""

    edge: IntArray  # -1 outside the extract
    offset: FloatArray  # metres from the edge's first node
    connector: FloatArray  # metres in a straight line from the position to the edge


class StreetGraph(NamedTuple):
    """An undirected graph whose nodes are junctions and whose edges are polylines.

    A segment is named by its first vertex. Each field is stored as an array extra.
    """

    origin: IntArray  # latitude and longitude, in units
    vertices: IntArray  # (vertex, 2): units north and east of `origin`
    vertex_offsets: FloatArray  # metres from the first node of the vertex's edge
    is_step_free: BoolArray  # by vertex, and the same along an edge
    edge_indptr: IntArray  # into the vertices
    edge_nodes: IntArray  # (edge, 2)
    edge_metres: FloatArray
    arc_indptr: IntArray  # by node. An arc is an edge in one direction
    arc_edge_ends: IntArray  # the index of the arc's tail in the flattened `edge_nodes`
    arc_heads: IntArray
    arc_metres: FloatArray
    arc_is_step_free: BoolArray
    cell_keys: IntArray  # sorted; see `build_cell_keys`
    cell_segments: IntArray  # a segment that passes through the cell of each key

    def measure_walks(
        self,
        starts: FloatArray,
        ends: FloatArray,
        start_index: IntArray,
        end_index: IntArray,
        max_metres: ArrayLike,
        *,
        step_free: bool = False,
    ) -> FloatArray:
        """Return the metres from each `starts[start_index]` to each `ends[end_index]`.

        `max_metres` is one limit, or one for each of `starts`. The result is infinite where there
        is no path within it, and NaN where either position is outside the extract.
        """
        limits = np.ascontiguousarray(np.broadcast_to(max_metres, len(starts)), float)
        start_index, end_index = (np.asarray(each, np.int32) for each in (start_index, end_index))
        if (start_index[1:] < start_index[:-1]).any():
            order = start_index.argsort(kind="stable")
            metres: FloatArray = np.empty(len(order))
            metres[order] = self.measure_walks(
                starts, ends, start_index[order], end_index[order], limits, step_free=step_free
            )
            return metres
        start_anchors = self._snap_used(starts, start_index, step_free)
        end_anchors = self._snap_used(ends, end_index, step_free)
        metres = self._search(start_anchors, end_anchors, start_index, end_index, limits, step_free)
        # Two positions that are nearer to each other than to the streets are joined directly.
        for first in range(0, len(metres), _NEAR_CHUNK_PAIRS):
            chunk = slice(first, first + _NEAR_CHUNK_PAIRS)
            start, end = start_index[chunk], end_index[chunk]
            connectors = start_anchors.connector[start] + end_anchors.connector[end]
            north = abs(starts[:, 0][start] - ends[:, 0][end]) * METRES_PER_DEGREE
            near = np.flatnonzero(north <= connectors)
            direct = measure_great_circle(starts[start[near]], ends[end[near]])
            is_direct = direct <= np.minimum(connectors[near], limits[start[near]])
            metres[chunk][near[is_direct]] = direct[is_direct]
        return metres

    def trace_walk(
        self, start: Point, end: Point, max_metres: float, *, step_free: bool = False
    ) -> list[Point] | None:
        """Return the polyline of the shortest walk, or None if `measure_walks` has no length."""
        from tubeplan.kernels.streets import StreetSearch

        positions, metres = np.array([start, end]), np.empty(1)
        anchors, search = self.snap(positions, step_free), StreetSearch(self, step_free)
        if measure_great_circle(*positions) <= anchors.connector.sum():
            return [start, end]
        first, second = np.array([[0], [1]], np.int32)
        search.measure_pairs(anchors, anchors, first, second, np.array([max_metres], float), metres)
        if not np.isfinite(metres[0]):
            return None
        (start_edge, edge), (start_offset, offset) = anchors.edge, anchors.offset
        by_side = [search.get_distance(node) for node in self.edge_nodes[edge]]
        by_side = [by_side[0] + offset, by_side[1] + self.edge_metres[edge] - offset]
        pieces = []  # from the end backwards
        if edge != start_edge or abs(offset - start_offset) > min(by_side):
            side = int(by_side[1] < by_side[0])
            while True:
                pieces.append(self._cut_edge(edge, offset, side * self.edge_metres[edge]))
                node = self.edge_nodes[edge, side]
                if (arc := search.parent_arcs[node]) < 0:
                    break
                edge, side = divmod(self.arc_edge_ends[arc], 2)
                offset = (1 - side) * self.edge_metres[edge]
            edge = start_edge
            is_loop = self.edge_nodes[edge, 0] == self.edge_nodes[edge, 1]
            is_far_end = 2 * start_offset > self.edge_metres[edge]
            side = is_far_end if is_loop else node == self.edge_nodes[edge, 1]
            offset = side * self.edge_metres[edge]
        pieces.append(self._cut_edge(edge, offset, start_offset))
        units = np.concatenate(pieces)[::-1].round() + self.origin
        units[:, 1] = _wrap_longitude(units[:, 1])
        points = [start, *map(tuple, (units / UNITS_PER_DEGREE).tolist()), end]
        return [start, *(point for previous, point in pairwise(points) if point != previous)]

    def snap(self, positions: FloatArray, step_free: bool = False) -> Anchors:
        """Return the nearest point of the streets to each of `positions`, of shape (n, 2)."""
        segment, fraction, metres = self._find_segments(positions, _NEAR_SNAP_METRES, step_free)
        if len(far := np.flatnonzero(metres > _NEAR_SNAP_METRES)):
            nearest = self._find_segments(positions[far], MAX_SNAP_METRES, step_free)
            segment[far], fraction[far], metres[far] = nearest
        is_inside = (metres <= MAX_SNAP_METRES) & ~np.isnan(positions[:, 0])
        before, after = (self.vertex_offsets[segment + end].astype(float) for end in (0, 1))
        edge = self.edge_indptr.searchsorted(segment, "right") - 1
        return Anchors(
            np.where(is_inside, edge, -1).astype(np.int32),
            before + fraction * (after - before),
            np.where(is_inside, metres, np.nan),
        )

    def mask_in_bounds(self, positions: FloatArray) -> BoolArray:
        """Return which `positions` are in the bounding box of the streets."""
        units = convert_to_units(positions, self.origin)
        is_within = (self.vertices.min(axis=0) <= units) & (units <= self.vertices.max(axis=0))
        return np.asarray(is_within.all(axis=1))

    def _find_segments(
        self, positions: FloatArray, radius_metres: float, step_free: bool
    ) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return `find_nearest_segments`, which is exact for those within `radius_metres`."""
        from tubeplan.kernels.streets import find_nearest_segments

        points = convert_to_units(np.nan_to_num(positions), self.origin)
        radius = (radius_metres + SAMPLE_METRES / 2) / _METRES_PER_UNIT
        north = points[:, :1] - radius + np.arange(2 * radius // CELL_UNITS + 2) * CELL_UNITS
        half_width = radius / np.cos(np.radians(np.nan_to_num(positions[:, :1]))).clip(min=0.01)
        west, east = (build_cell_keys(north, points[:, 1:] + s * half_width) for s in (-1, 1))
        ranges = self.cell_keys.searchsorted(np.stack([west, east + 1], axis=-1)).astype(np.int32)
        return find_nearest_segments(self, points, ranges, _METRES_PER_UNIT, step_free)

    def _snap_used(self, positions: FloatArray, index: IntArray, step_free: bool) -> Anchors:
        """Return anchors for all `positions`, of which only those in `index` are snapped."""
        count = len(positions)
        is_used = np.zeros(count, bool)
        is_used[index] = True
        anchors = Anchors(np.full(count, -1, np.int32), np.zeros(count), np.zeros(count))
        for column, values in zip(anchors, self.snap(positions[is_used], step_free), strict=True):
            column[is_used] = values
        return anchors

    def _search(
        self,
        starts: Anchors,
        ends: Anchors,
        start_index: IntArray,
        end_index: IntArray,
        limits: FloatArray,
        step_free: bool,
    ) -> FloatArray:
        from tubeplan.kernels.streets import StreetSearch

        metres = np.empty(len(start_index))
        start_index, end_index = np.ascontiguousarray(start_index), np.ascontiguousarray(end_index)

        def measure_range(first: int, last: int) -> None:
            pairs = start_index[first:last], end_index[first:last]
            search = StreetSearch(self, step_free)
            search.measure_pairs(starts, ends, *pairs, limits, metres[first:last])

        if np.count_nonzero(starts.edge >= 0) < _MIN_PARALLEL_SEARCHES:
            measure_range(0, len(metres))
            return metres
        from concurrent.futures import ThreadPoolExecutor

        thread_count = os.process_cpu_count() or 1
        bounds = np.linspace(0, len(metres), 2 * thread_count + 1, dtype=int).tolist()
        with ThreadPoolExecutor(thread_count) as pool:
            list(pool.map(measure_range, bounds[:-1], bounds[1:]))
        return metres

    def _cut_edge(self, edge: int, start_offset: float, end_offset: float) -> FloatArray:
        """Return the polyline of `edge` from `start_offset` to `end_offset`, in units."""
        span = slice(self.edge_indptr[edge], self.edge_indptr[edge + 1])
        offsets, (low, high) = self.vertex_offsets[span], sorted((start_offset, end_offset))
        kept = [low, *offsets[(offsets > low) & (offsets < high)], high]
        line = np.column_stack([np.interp(kept, offsets, axis) for axis in self.vertices[span].T])
        return line if start_offset <= end_offset else line[::-1]


def convert_to_units(positions: FloatArray, origin: IntArray) -> FloatArray:
    """Return `positions` north and east of `origin`, so that a graph can span the antimeridian."""
    units = np.ascontiguousarray(positions * UNITS_PER_DEGREE - origin, float)
    units[:, 1] = _wrap_longitude(units[:, 1])
    return units


def build_cell_keys(north: FloatArray, east: FloatArray) -> IntArray:
    """Return the keys of the cells at these units. Keys increase eastwards along a row."""
    keys: IntArray = ((north // CELL_UNITS) * 2**20 + east // CELL_UNITS).astype(np.int64)
    return keys


@lru_cache(2)
def load_streets(timetable: Timetable) -> StreetGraph | None:
    """Return the street graph of `timetable`, or None if it was imported without one."""
    arrays: Any = timetable.array_extras
    if EXTRA_PREFIX + "origin" not in arrays:
        return None
    try:
        graph = StreetGraph(*(arrays[EXTRA_PREFIX + name] for name in StreetGraph._fields))
        is_valid = _is_valid(graph)
    except KeyError, IndexError, TypeError, ValueError:
        is_valid = False
    if not is_valid:
        raise BadInput("The network's street graph is damaged. Import the network again.")
    return graph


def _is_valid(graph: StreetGraph) -> bool:
    """Return whether the kernels, which check no index, can read `graph` safely."""
    vertex_count, edge_count = len(graph.vertices), len(graph.edge_nodes)
    node_count, entry_count = len(graph.arc_indptr) - 1, len(graph.cell_keys)
    arcs = (2 * edge_count,)
    expected = StreetGraph._make(
        [
            *(("i4", (2,)), ("i4", (vertex_count, 2)), ("f4", (vertex_count,))),
            *(("?", (vertex_count,)), ("i4", (edge_count + 1,)), ("i4", (edge_count, 2))),
            *(("f4", (edge_count,)), ("i4", (node_count + 1,)), ("i4", arcs), ("i4", arcs)),
            *(("f4", arcs), ("?", arcs), ("i8", (entry_count,)), ("i4", (entry_count,))),
        ]
    )
    index_bounds = (
        (graph.edge_nodes, node_count),
        (graph.arc_heads, node_count),
        (graph.arc_indptr, 2 * edge_count + 1),
        (graph.arc_edge_ends, 2 * edge_count),
        (graph.cell_segments, vertex_count - 1),
    )
    return bool(
        all((a.dtype, a.shape) == layout for a, layout in zip(graph, expected, strict=True))
        and all(indexes.view(np.uint32).max() < bound for indexes, bound in index_bounds)
        and graph.edge_indptr[-1] == vertex_count
        and graph.arc_metres.min() >= 0
    )


def _wrap_longitude(units: FloatArray) -> FloatArray:
    return (units + 180 * UNITS_PER_DEGREE) % (360 * UNITS_PER_DEGREE) - 180 * UNITS_PER_DEGREE
