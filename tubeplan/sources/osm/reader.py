"""Read the walkable ways of an OpenStreetMap extract."""

from array import array
from pathlib import Path
from typing import Any

import numpy as np
import osmium

from tubeplan.arrays import IntArray
from tubeplan.errors import BadInput
from tubeplan.places.streets import UNITS_PER_DEGREE, StreetGraph
from tubeplan.sources.osm.graph import Segments, build_street_graph
from tubeplan.sources.osm.tags import NODE_KEYS, WAY_KEYS, Passage, classify_barrier, classify_way


def read_streets(path: Path) -> StreetGraph:
    """Return the street graph of the .osm.pbf or .osm file at `path`."""
    if not path.is_file():
        raise BadInput(f"There is no OpenStreetMap file at {path}.")
    try:
        # libosmium would download a relative path that starts with "http:".
        segments = _read_segments(path.absolute())
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise BadInput(
            f"{path} cannot be read as OpenStreetMap data (.osm.pbf or .osm): {error}"
        ) from error
    if not len(segments.node_ids):
        raise BadInput(f"{path} has no walkable way with located nodes.")
    return build_street_graph(segments)


def _read_segments(path: Path) -> Segments:
    # Nodes and ways are read in separate passes, so their order in the file does not matter.
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    nodes: Any = osmium.FileProcessor(path, osmium.osm.NODE).with_filter(locations)
    barriers = {
        node.id: classify_barrier(node.tags)
        for node in nodes.with_filter(osmium.filter.KeyFilter(*NODE_KEYS))
    }
    ways: Any = osmium.FileProcessor(path, osmium.osm.WAY)
    values, passages = array("q"), array("b")
    for way in ways.with_filter(osmium.filter.KeyFilter(*WAY_KEYS)).with_filter(locations):
        if (passage := classify_way(way.tags)) and (node_count := len(way.nodes)) > 1:
            for node in way.nodes:
                location = node.location
                values.extend((node.ref, location.y, location.x))
            passages.extend([passage] * (node_count - 1) + [Passage.FORBIDDEN])
    rows = np.frombuffer(values, np.int64).reshape(-1, 3)
    _locate_new_nodes(path, rows)
    node_ids, is_located = rows[:, 0], abs(rows[:, 1]) <= 90 * UNITS_PER_DEGREE
    # A clipped extract lacks some of its ways' nodes.
    first = np.flatnonzero(np.frombuffer(passages, np.int8))
    first = first[
        is_located[first] & is_located[first + 1] & (node_ids[first] != node_ids[first + 1])
    ]
    ends = np.column_stack([first, first + 1])
    is_forbidden, is_stepped = (
        np.isin(node_ids, [key for key, value in barriers.items() if value == passage])[ends]
        for passage in (Passage.FORBIDDEN, Passage.STEPPED)
    )
    is_step_free = np.frombuffer(passages, np.int8)[first] == Passage.STEP_FREE
    is_step_free &= ~is_stepped.any(axis=1)
    # Each segment that ends at a closed gate gets a node of its own there.
    segment_ids = node_ids[ends]
    segment_ids[is_forbidden] = node_ids.max(initial=0) + 1 + np.arange(is_forbidden.sum())
    return Segments(segment_ids, rows[:, 1:].astype(np.int32)[ends], is_step_free)


def _locate_new_nodes(path: Path, rows: IntArray) -> None:
    """Fill in the nodes drawn in an editor, whose negative ids libosmium's index does not hold."""
    if len(new_rows := np.flatnonzero(rows[:, 0] < 0)):
        nodes: Any = osmium.FileProcessor(path, osmium.osm.NODE)
        located = {node.id: (node.location.y, node.location.x) for node in nodes if node.id < 0}
        rows[new_rows, 1:] = [located.get(key, (y, x)) for key, y, x in rows[new_rows].tolist()]
