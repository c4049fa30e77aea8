"""pathways.txt as walking times inside stations, and step-free access to platforms."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from tubeplan.arrays import BoolArray, FloatArray, IntArray, mark_run_starts
from tubeplan.errors import BadInput
from tubeplan.sources.gtfs.cells import parse_enum, parse_numbers
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.sources.gtfs.nearby import find_close_pairs, locate_points, measure_pairs
from tubeplan.sources.gtfs.stops import (
    ACCESSIBLE,
    BOARDING_AREA,
    ENTRANCE,
    INACCESSIBLE,
    FeedStop,
)
from tubeplan.sources.gtfs.walking import RAIL_WALK_METRES, SAME_PLATFORM_SECONDS, PathwaySeconds
from tubeplan.timetable.geography import WALK_METRES_PER_SECOND
from tubeplan.timetable.records import Stop
from tubeplan.timetable.rules import FORBIDDEN

STAIRS, ESCALATOR, ELEVATOR = 2, 4, 5
MAX_STEP_FREE_SLOPE = 0.083  # the reference's limit for a manual wheelchair
INDOOR_METRES_PER_SECOND, STAIRS_PER_SECOND = 1.3, 1.0
# The minimum time of a pathway that has no traversal_time, by pathway_mode from 1.
MIN_SECONDS_BY_MODE = np.array([5, 15, 5, 20, 60, 5, 5])
MAX_PATH_SECONDS, MAX_INTERSTATION_SECONDS = 3600, 900
_SOURCES_PER_SEARCH = 128  # bounds the size of a distance matrix


class _Edges(NamedTuple):
    pairs: IntArray  # indexes into the feed's stops
    seconds: FloatArray
    is_step_free: BoolArray


def apply_pathways(
    feed: Feed, stops: Sequence[FeedStop], served: IntArray, platforms: list[Stop]
) -> tuple[list[Stop], PathwaySeconds]:
    """Return `platforms` with the access that pathways give, and the times between them.

    `served` has each platform's index in `stops`.
    """
    try:
        edges = _read_edges(feed, stops)
    except BadInput as error:  # the table is optional, so the feed is still usable
        feed.notices.append(f"Pathways are left out: {feed.describe_error(error)}")
        edges = None
    if edges is None:
        return platforms, {}
    node_count = len(stops)
    component = connected_components(_build_graph(edges, node_count), directed=False)[1]
    has_pathway = np.bincount(edges.pairs.ravel(), minlength=node_count) > 0
    is_entrance = has_pathway & np.array([stop.location_type == ENTRANCE for stop in stops])
    wheelchair = np.array([stop.wheelchair for stop in stops])
    street_edges = _join_entrances(stops, np.flatnonzero(is_entrance), wheelchair)
    edges = _Edges._make(map(np.concatenate, zip(edges, street_edges, strict=True)))
    graph = _build_graph(edges, node_count)
    step_free_edges = _Edges._make(column[edges.is_step_free] for column in edges)
    step_free_graph = _build_graph(step_free_edges, node_count)

    has_entrance = np.bincount(component, is_entrance)[component] > 0
    is_accessible = is_entrance & (wheelchair != INACCESSIBLE)
    street_seconds = _measure_access(graph, is_entrance)
    step_free_seconds = _measure_access(step_free_graph, is_accessible)
    # Where the pathways have no entrance, only wheelchair_boarding says what reaches the street.
    is_accessible[served] |= (~has_entrance & (wheelchair == ACCESSIBLE))[served]
    reaches_street = np.isfinite(_measure_access(step_free_graph, is_accessible))
    reaches_street &= wheelchair != INACCESSIBLE
    area = connected_components(step_free_graph, connection="strong")[1] + 1
    platforms = [
        platform._replace(
            areas=[0 if reaches_street[node] else int(area[node])],
            surveyed=bool(platform.surveyed or has_entrance[node] or reaches_street[node]),
            street_seconds=_round_seconds(street_seconds[node], 0),
            step_free_street_seconds=_round_seconds(step_free_seconds[node], 0),
        )
        if has_pathway[node]
        else platform
        for platform, node in zip(platforms, served.tolist(), strict=True)
    ]
    pathway_seconds = {}
    for start, end, seconds, step_free in _search_paths(graph, step_free_graph, served):
        if platforms[start].station == platforms[end].station or (
            component[served[start]] == component[served[end]]
            and seconds <= MAX_INTERSTATION_SECONDS
        ):
            pathway_seconds[start, end] = (
                max(round(seconds), SAME_PLATFORM_SECONDS),
                _round_seconds(max(step_free, SAME_PLATFORM_SECONDS), FORBIDDEN),
            )
    return platforms, pathway_seconds


def _round_seconds(seconds: float, if_unreachable: int) -> int:
    return round(seconds) if np.isfinite(seconds) else if_unreachable


def _read_edges(feed: Feed, stops: Sequence[FeedStop]) -> _Edges | None:
    """Return the directed edges of pathways.txt, or None if there are none."""
    table, ends = "pathways", ["from_stop_id", "to_stop_id"]
    numbers = ["traversal_time", "length", "stair_count", "max_slope"]
    frame = feed.read_table(
        table, [*ends, "pathway_mode", "is_bidirectional"], numbers, must_exist=False
    )
    index_of = {stop.id: index for index, stop in enumerate(stops)}
    is_known = pl.all_horizontal(pl.col(ends).is_in(list(index_of)))
    frame = feed.filter_rows(frame, is_known, "pathways at unknown stops")
    if frame.is_empty():
        return None
    pairs = frame.select(pl.col(ends).replace_strict(index_of)).to_numpy()
    mode = parse_enum(frame, table, "pathway_mode", range(1, 8), blank=None).to_numpy()
    is_bidirectional = parse_enum(frame, table, "is_bidirectional", range(2), blank=None) == 1
    traversal_seconds, length, stair_count, slope = (
        parse_numbers(frame, table, name, signed=name in numbers[2:]).abs().to_numpy()
        for name in numbers
    )
    metres = np.where(np.isnan(length), measure_pairs(locate_points(stops), pairs), length)
    has_stairs = (stair_count > 0) & (mode != ELEVATOR)
    estimate = np.fmax(
        metres / INDOOR_METRES_PER_SECOND, has_stairs * stair_count / STAIRS_PER_SECOND
    )
    seconds = np.where(
        np.isnan(traversal_seconds),
        np.fmax(estimate, MIN_SECONDS_BY_MODE[mode - 1]),
        traversal_seconds,
    )
    has_steps = (mode == STAIRS) | (mode == ESCALATOR) | has_stairs | (slope > MAX_STEP_FREE_SLOPE)

    # A platform is at no distance from each of its boarding areas that has a pathway.
    areas = [
        (node, index_of[stops[node].parent])
        for node in sorted(set(pairs.ravel().tolist()))
        if stops[node].location_type == BOARDING_AREA and stops[node].parent
    ]
    forward = _Edges(
        np.vstack([pairs, np.array(areas, int).reshape(-1, 2)]),
        np.append(seconds, np.zeros(len(areas))),
        np.append(~has_steps, np.ones(len(areas), bool)),
    )
    is_reversed = np.append(is_bidirectional.to_numpy(), np.ones(len(areas), bool))
    backward = (column[is_reversed] for column in forward._replace(pairs=forward.pairs[:, ::-1]))
    return _Edges._make(map(np.concatenate, zip(forward, backward, strict=True)))


def _join_entrances(stops: Sequence[FeedStop], entrances: IntArray, wheelchair: IntArray) -> _Edges:
    """Return the street edges between nearby `entrances`."""
    space = locate_points(stops)
    pairs = entrances[find_close_pairs(space[entrances], RAIL_WALK_METRES)]
    seconds = measure_pairs(space, pairs) / WALK_METRES_PER_SECOND
    return _Edges(pairs, seconds, np.asarray((wheelchair[pairs] != INACCESSIBLE).all(axis=1)))


def _build_graph(edges: _Edges, node_count: int) -> csr_array:
    """Return the adjacency matrix of `edges`, with the fastest of each set of parallel edges."""
    keys = edges.pairs[:, 0] << 32 | edges.pairs[:, 1]
    order = np.lexsort((edges.seconds, keys))
    order = order[mark_run_starts(keys[order])]
    start, end = edges.pairs[order].T
    weights = edges.seconds[order].clip(min=1e-6)  # a zero would mean no edge
    return csr_array((weights, (start, end)), shape=(node_count, node_count))


def _measure_access(graph: csr_array, is_source: BoolArray) -> FloatArray:
    """Return, by node, the greater of the seconds from and to its nearest source."""
    sources = np.flatnonzero(is_source)
    if not len(sources):
        return np.full(len(is_source), np.inf)
    inward, outward = (
        dijkstra(each, indices=sources, min_only=True, limit=MAX_PATH_SECONDS)
        for each in (graph, graph.T)
    )
    return np.asarray(np.maximum(inward, outward))


def _search_paths(
    graph: csr_array, step_free_graph: csr_array, served: IntArray
) -> Iterator[tuple[int, int, float, float]]:
    """Yield each two connected platforms, the seconds between them, and the step-free seconds."""
    sources = np.flatnonzero(np.diff(graph.indptr)[served])
    for offset in range(0, len(sources), _SOURCES_PER_SEARCH):
        batch = sources[offset : offset + _SOURCES_PER_SEARCH]
        seconds, step_free = (
            dijkstra(each, indices=served[batch], limit=MAX_PATH_SECONDS)[:, served]
            for each in (graph, step_free_graph)
        )
        for row, end in np.argwhere(np.isfinite(seconds)).tolist():
            if (start := batch.item(row)) != end:
                yield start, end, seconds.item(row, end), step_free.item(row, end)
