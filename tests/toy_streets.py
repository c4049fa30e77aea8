"""OpenStreetMap extracts for tests, and shortest walks computed without tubeplan's street graph."""

import math
from collections import Counter
from functools import cache
from itertools import pairwise
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import osmium

from tubeplan.sources.osm.tags import Passage, classify_barrier, classify_way

METRES_PER_DEGREE = 111_195


class ToyStreets:
    """Positions are metres north and east of `origin`. Ways share a node at equal positions."""

    def __init__(self, directory, origin=(0, 0)):
        self.path, self.origin = directory / "streets.osm", origin
        self.node_ids, self.node_tags, self.ways = {}, {}, []

    def get_position(self, north, east):
        scale = math.cos(math.radians(self.origin[0]))
        longitude = self.origin[1] + east / METRES_PER_DEGREE / scale
        latitude = self.origin[0] + north / METRES_PER_DEGREE
        return round(latitude, 7), round((longitude + 180) % 360 - 180, 7)

    def add_way(self, *points, **tags):
        ids = [self.node_ids.setdefault(point, len(self.node_ids) + 1) for point in points]
        self.ways.append((ids, {"highway": "residential", **tags}))
        return self

    def write(self, id_sign=1, ways_first=False):
        root, elements = ElementTree.Element("osm", version="0.6"), []

        def add_element(tag, tags, **attributes):
            elements.append(ElementTree.Element(tag, {k: str(v) for k, v in attributes.items()}))
            for key, value in tags.items():
                if value is not None:
                    ElementTree.SubElement(elements[-1], "tag", k=key, v=value)

        for point, node_id in self.node_ids.items():
            lat, lon = (f"{degrees:.7f}" for degrees in self.get_position(*point))
            tags = self.node_tags.get(point, {})
            add_element("node", tags, id=id_sign * node_id, lat=lat, lon=lon)
        for way_id, (ids, tags) in enumerate(self.ways, 1):
            add_element("way", tags, id=id_sign * way_id)
            for node_id in ids:
                ElementTree.SubElement(elements[-1], "nd", ref=str(id_sign * node_id))
        root.extend(reversed(elements) if ways_first else elements)
        ElementTree.ElementTree(root).write(self.path)
        return self.path


def measure_haversine(start, end):
    (lat1, lon1), (lat2, lon2) = map(math.radians, start), map(math.radians, end)
    half_chord = math.hypot(
        math.sin((lat2 - lat1) / 2),
        math.sin((lon2 - lon1) / 2) * math.sqrt(math.cos(lat1) * math.cos(lat2)),
    )
    return math.degrees(2 * math.asin(half_chord)) * METRES_PER_DEGREE


class ReferenceStreets:
    """NetworkX on every node of the walkable ways, with snapping by a scan of every segment."""

    def __init__(self, path, step_free=False):
        self.graph, self.positions, barriers = nx.Graph(), {}, {}
        self.snap = cache(self._snap)
        required = Passage.STEP_FREE if step_free else Passage.STEPPED
        for item in osmium.FileProcessor(path):
            if item.is_node():
                self.positions[item.id] = item.lat, item.lon
                if "barrier" in item.tags:
                    barriers[item.id] = classify_barrier(item.tags)
            elif item.is_way() and (passage := classify_way(item.tags)):
                for ids in pairwise(node.ref for node in item.nodes):
                    self._add_segment(ids, [passage, *map(barriers.get, ids)], required)
        component_of = {
            node: index
            for index, nodes in enumerate(nx.connected_components(self.graph))
            for node in nodes
        }
        lengths = Counter()
        for start, _, metres in self.graph.edges(data="weight"):
            lengths[component_of[start]] += metres
        threshold = min(5000, max(lengths.values()) / 10)
        self.segments = [e for e in self.graph.edges if lengths[component_of[e[0]]] >= threshold]
        self.ends = np.array([[self.positions[node] for node in e] for e in self.segments])

    def _add_segment(self, ids, passages, required):
        if any(passage and passage < required for passage in passages):
            return
        nodes = [
            (node, ids) if passage == Passage.FORBIDDEN else node
            for node, passage in zip(ids, passages[1:], strict=True)
        ]
        self.positions |= {n: self.positions[i] for n, i in zip(nodes, ids, strict=True)}
        self.graph.add_edge(*nodes, weight=measure_haversine(*map(self.positions.get, ids)))

    def _snap(self, position):
        """Return the nearest segment, the metres to each of its nodes, and the connector's."""
        offsets = (self.ends - position + 180) % 360 - 180
        offsets[..., 1] *= math.cos(math.radians(position[0]))
        start, vector = offsets[:, 0], offsets[:, 1] - offsets[:, 0]
        fraction = (-(start * vector).sum(1) / (vector**2).sum(1).clip(min=1e-30)).clip(0, 1)
        metres = np.hypot(*(start + fraction[:, None] * vector).T) * METRES_PER_DEGREE
        nearest = metres.argmin()
        segment = self.segments[nearest]
        along = np.array([fraction[nearest], 1 - fraction[nearest]])
        return segment, along * self.graph.edges[segment]["weight"], metres[nearest]

    def measure_walks(self, start, ends):
        """Return the metres from `start` to each of `ends`: NaN off the streets, or infinity."""
        segment, along, connector = self.snap(start)
        for node, metres in zip(segment, along, strict=True):
            self.graph.add_edge("start", node, weight=metres)
        distances = nx.single_source_dijkstra_path_length(self.graph, "start")
        self.graph.remove_node("start")
        results = []
        for end in ends:
            end_segment, end_along, end_connector = self.snap(end)
            options = [distances.get(node, math.inf) for node in end_segment] + end_along
            on_streets = min(
                *options, abs(along - end_along)[0] if segment == end_segment else math.inf
            )
            connectors, direct = connector + end_connector, measure_haversine(start, end)
            metres = direct if direct <= connectors else on_streets + connectors
            results.append(metres if max(connector, end_connector) <= 300 else math.nan)
        return results
