"""Snapping to a street graph, and many bounded searches of it. See places/streets.py."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, cos, fabs, pi, sqrt
from cython.cimports.tubeplan.kernels.buffers import as_float32, as_float64, as_int32, as_uint8
from cython.cimports.tubeplan.kernels.graph import BucketQueue

BUCKET_METRES = 12


def find_nearest_segments(
    graph: Any, points: Any, entry_ranges: Any, metres_per_unit: cython.double, step_free: bool
) -> tuple[Any, Any, Any]:
    """Return each point's nearest segment, the fraction along it, and the distance in metres.

    `points` is in the units of `graph.vertices`. Point p is tested against the items of
    `graph.cell_segments` from each `entry_ranges[p, r, 0]` to `entry_ranges[p, r, 1]`.
    """
    point_count: cython.Py_ssize_t = len(points)
    range_count: cython.Py_ssize_t = entry_ranges.shape[1]
    needs_step_free: cython.bint = step_free
    origin_latitude: cython.double = graph.origin[0]
    segment_array, fraction_array = np.zeros(point_count, np.int32), np.zeros(point_count)
    metres_array = np.empty(point_count)
    segments, fractions = as_int32(segment_array), as_float64(fraction_array)
    metres, position, ranges = as_float64(metres_array), as_float64(points), as_int32(entry_ranges)
    vertices, cell_segments = as_int32(graph.vertices), as_int32(graph.cell_segments)
    is_step_free = as_uint8(graph.is_step_free)
    least: cython.double
    fraction: cython.double
    with cython.nogil:
        for point in range(point_count):
            latitude, longitude = position[2 * point], position[2 * point + 1]
            scale = cos((latitude + origin_latitude) * pi / 180e7)
            least = INFINITY
            for row in range(point * range_count, (point + 1) * range_count):
                for entry in range(ranges[2 * row], ranges[2 * row + 1]):
                    segment = cell_segments[entry]
                    if needs_step_free and not is_step_free[segment]:
                        continue
                    ends = vertices + 2 * segment
                    north, east = latitude - ends[0], (longitude - ends[1]) * scale
                    rise = cython.cast(cython.double, ends[2]) - ends[0]
                    run = (cython.cast(cython.double, ends[3]) - ends[1]) * scale
                    fraction = (north * rise + east * run) / max(rise * rise + run * run, 1e-9)
                    fraction = min(max(fraction, 0.0), 1.0)
                    north, east = north - fraction * rise, east - fraction * run
                    if north * north + east * east < least:
                        least = north * north + east * east
                        segments[point], fractions[point] = segment, fraction
            metres[point] = sqrt(least) * metres_per_unit
    return segment_array, fraction_array, metres_array


@cython.final
@cython.cclass
class StreetSearch:
    """One thread's Dijkstra state. A search costs only as much as the nodes that it reaches."""

    graph: object
    buffers: object
    parent_arcs = cython.declare(object, visibility="readonly")
    queue: BucketQueue
    step_free: cython.bint
    reached_count: cython.int
    reached: cython.p_int
    parent_arc: cython.p_int
    distance: cython.p_double
    indptr: cython.p_int
    heads: cython.p_int
    arc_metres: cython.p_float
    arc_is_step_free: cython.p_uchar
    edge_nodes: cython.p_int
    edge_metres: cython.p_float

    def __init__(self, graph: Any, step_free: bool) -> None:
        node_count = len(graph.arc_indptr) - 1
        self.graph, self.step_free, self.queue = graph, step_free, BucketQueue(BUCKET_METRES)
        self.buffers = np.full(node_count, np.inf), np.empty(node_count, np.int32)
        self.parent_arcs = np.empty(node_count, np.int32)  # -1 at the ends of the start's edge
        self.distance, self.reached = as_float64(self.buffers[0]), as_int32(self.buffers[1])
        self.parent_arc, self.indptr = as_int32(self.parent_arcs), as_int32(graph.arc_indptr)
        self.heads, self.arc_metres = as_int32(graph.arc_heads), as_float32(graph.arc_metres)
        self.arc_is_step_free = as_uint8(graph.arc_is_step_free)
        self.edge_nodes = as_int32(graph.edge_nodes)
        self.edge_metres = as_float32(graph.edge_metres)

    def get_distance(self, node: cython.int) -> float:
        """Return the metres to `node` in the last search."""
        return self.distance[node]

    def measure_pairs(
        self, starts: Any, ends: Any, start_index: Any, end_index: Any, limits: Any, out: Any
    ) -> None:
        """Write to `out` the metres between each pair of anchors, connectors included.

        Each run of equal `start_index` is one search. A pair past `limits[start]` is infinite.
        A pair with an anchor whose edge is -1 is NaN.
        """
        pair_count: cython.Py_ssize_t = len(start_index)
        start_of, end_of = as_int32(start_index), as_int32(end_index)
        start_edge, end_edge = as_int32(starts.edge), as_int32(ends.edge)
        start_offset, end_offset = as_float64(starts.offset), as_float64(ends.offset)
        start_connector, end_connector = as_float64(starts.connector), as_float64(ends.connector)
        limit, result = as_float64(limits), as_float64(out)
        searched: cython.int = -1
        not_a_number: cython.double = np.nan
        with cython.nogil:
            for pair in range(pair_count):
                start, end = start_of[pair], end_of[pair]
                edge, offset = end_edge[end], end_offset[end]
                if start_edge[start] < 0 or edge < 0:
                    result[pair] = not_a_number
                    continue
                if start != searched:
                    searched = start
                    self.search(start_edge[start], start_offset[start], limit[start])
                metres = min(
                    self.distance[self.edge_nodes[2 * edge]] + offset,
                    self.distance[self.edge_nodes[2 * edge + 1]] + self.edge_metres[edge] - offset,
                )
                if edge == start_edge[start]:
                    metres = min(metres, fabs(offset - start_offset[start]))
                metres += start_connector[start] + end_connector[end]
                result[pair] = metres if metres <= limit[start] else INFINITY

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def search(self, edge: cython.int, offset: cython.double, limit: cython.double) -> cython.int:
        for index in range(self.reached_count):
            self.distance[self.reached[index]] = INFINITY
        self.reached_count = self.queue.bucket = 0
        for side in range(2):
            metres = max(self.edge_metres[edge] - offset, 0.0) if side else offset
            if metres < self.distance[self.edge_nodes[2 * edge + side]]:
                self.reach(self.edge_nodes[2 * edge + side], metres, -1)
        while self.queue.size:
            entry = self.queue.pop()
            if entry.key > self.distance[entry.node]:
                continue
            for arc in range(self.indptr[entry.node], self.indptr[entry.node + 1]):
                metres = entry.key + self.arc_metres[arc]
                if metres >= self.distance[self.heads[arc]] or metres > limit:
                    continue
                if not self.step_free or self.arc_is_step_free[arc]:
                    self.reach(self.heads[arc], metres, arc)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def reach(self, node: cython.int, metres: cython.double, arc: cython.int) -> cython.int:
        if self.distance[node] == INFINITY:
            self.reached[self.reached_count] = node
            self.reached_count += 1
        self.distance[node], self.parent_arc[node] = metres, arc
        if self.indptr[node + 1] - self.indptr[node] == 1 and arc >= 0:
            return 0  # a dead end has no arc to relax
        return self.queue.push(metres, node)
