"""Build a street graph from the segments of ways."""

from typing import NamedTuple

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray, IntArray, expand_csr_rows, mark_run_starts
from tubeplan.kernels.graph import group_by_key, label_components
from tubeplan.places.streets import (
    SAMPLE_METRES,
    UNITS_PER_DEGREE,
    StreetGraph,
    build_cell_keys,
    convert_to_units,
)
from tubeplan.timetable.geography import measure_great_circle

# A connected component is a fragment if its streets are shorter than both of these.
FRAGMENT_METRES, FRAGMENT_SHARE_OF_LARGEST = 5000, 0.1


class Segments(NamedTuple):
    """The straight pieces of ways, each way's in order."""

    node_ids: IntArray  # (segment, 2)
    locations: IntArray  # (segment, 2, 2): each end's latitude and longitude, in units
    is_step_free: BoolArray


def build_street_graph(segments: Segments) -> StreetGraph:
    """Return the graph of `segments`, without fragments, and with one edge between junctions."""
    nodes = np.unique(segments.node_ids, return_inverse=True)[1].reshape(-1, 2)
    metres = measure_great_circle(*(segments.locations / UNITS_PER_DEGREE).swapaxes(0, 1))
    is_kept = ~_mark_fragments(nodes, metres)
    nodes, metres, locations = nodes[is_kept], metres[is_kept], segments.locations[is_kept]
    is_step_free = segments.is_step_free[is_kept]
    is_step_free[is_step_free] = ~_mark_fragments(nodes[is_step_free], metres[is_step_free])

    starts_edge = np.ones(len(nodes), bool)
    starts_edge[1:] = (nodes[1:, 0] != nodes[:-1, 1]) | (is_step_free[1:] != is_step_free[:-1])
    starts_edge |= np.bincount(nodes.ravel())[nodes[:, 0]] != 2
    first_segment, segment_edge = np.flatnonzero(starts_edge), starts_edge.cumsum() - 1
    last_segment = np.append(first_segment[1:], len(nodes)) - 1
    edge_count = len(first_segment)

    origin = locations[0, 0]
    ends = convert_to_units(locations.reshape(-1, 2) / UNITS_PER_DEGREE, origin).round()
    ends = ends.reshape(-1, 2, 2)
    first_vertex = np.arange(len(nodes)) + segment_edge
    vertices = np.empty((len(nodes) + edge_count, 2), np.int32)
    vertices[first_vertex], vertices[first_vertex + 1] = ends[:, 0], ends[:, 1]
    offsets, total_metres = np.zeros(len(vertices), np.float32), np.append(0, metres.cumsum())
    offsets[first_vertex + 1] = total_metres[1:] - total_metres[first_segment][segment_edge]
    edge_indptr = np.append(first_vertex[first_segment], len(vertices)).astype(np.int32)
    edge_metres, edge_is_step_free = offsets[edge_indptr[1:] - 1], is_step_free[first_segment]

    edge_nodes = _number_by_cell(
        np.column_stack([nodes[first_segment, 0], nodes[last_segment, 1]]),
        np.stack([ends[first_segment, 0], ends[last_segment, 1]], axis=1),
    )
    arc_indptr, arc_edge_ends = group_by_key(edge_nodes.ravel(), edge_nodes.max() + 1)
    cell_keys, cell_segments = _index_segments(ends, metres)
    return StreetGraph(
        origin=origin,
        vertices=vertices,
        vertex_offsets=offsets,
        is_step_free=edge_is_step_free.repeat(np.diff(edge_indptr)),
        edge_indptr=edge_indptr,
        edge_nodes=edge_nodes,
        edge_metres=edge_metres,
        arc_indptr=arc_indptr,
        arc_edge_ends=arc_edge_ends,
        arc_heads=edge_nodes.ravel()[arc_edge_ends ^ 1],
        arc_metres=edge_metres[arc_edge_ends >> 1],
        arc_is_step_free=edge_is_step_free[arc_edge_ends >> 1],
        cell_keys=cell_keys,
        cell_segments=first_vertex[cell_segments].astype(np.int32),
    )


def _mark_fragments(nodes: IntArray, metres: FloatArray) -> BoolArray:
    """Return whether each segment is in a component too small to be more than a mapping gap."""
    component = label_components(nodes.max(initial=0) + 1, *nodes.T)[nodes[:, 0]]
    total_metres = np.bincount(component, metres)
    threshold = min(FRAGMENT_METRES, FRAGMENT_SHARE_OF_LARGEST * total_metres.max(initial=0))
    is_fragment: BoolArray = total_metres[component] < threshold
    return is_fragment


def _number_by_cell(edge_nodes: IntArray, units: FloatArray) -> IntArray:
    """Return `edge_nodes` renumbered so that neighbours are near in memory."""
    _, first, inverse = np.unique(edge_nodes, return_index=True, return_inverse=True)
    order = build_cell_keys(*units.reshape(-1, 2)[first].T).argsort(kind="stable")
    return order.argsort()[inverse].reshape(-1, 2).astype(np.int32)


def _index_segments(ends: FloatArray, metres: FloatArray) -> tuple[IntArray, IntArray]:
    """Return sorted cell keys and their segments, from points `SAMPLE_METRES` apart at most."""
    sample_counts = (metres // SAMPLE_METRES).astype(int) + 1
    indptr = np.append(0, sample_counts.cumsum())
    segment, sample = expand_csr_rows(indptr, np.arange(len(ends)))
    fraction = (sample - indptr[segment] + 0.5) / sample_counts[segment]
    start, end = ends[segment].swapaxes(0, 1)
    keys = build_cell_keys(*(start + fraction[:, None] * (end - start)).T)
    is_new = mark_run_starts(keys) | mark_run_starts(segment)
    order = keys[is_new].argsort(kind="stable")
    return keys[is_new][order], segment[is_new][order]
