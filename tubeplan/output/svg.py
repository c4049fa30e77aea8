"""A result as an SVG map: the network faintly, and the result on top."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from tubeplan.arrays import BoolArray, FloatArray, expand_csr_rows
from tubeplan.errors import BadInput
from tubeplan.journeys.analysis import Isochrone
from tubeplan.output.background import find_track
from tubeplan.output.drawing import WHITE, Area, Drawing, Mappable, Marker, Stroke, build_drawing
from tubeplan.output.geometry import Geometry
from tubeplan.output.labels import Box, LabelLayout, Pixel, measure_text_width
from tubeplan.places import river
from tubeplan.places.streets import UNITS_PER_DEGREE, StreetGraph, load_streets
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.geography import METRES_PER_DEGREE, Point
from tubeplan.timetable.timetable import Timetable

WIDTH, HEADER_HEIGHT, MARGIN = 1000, 72, 16
MIN_MAP_HEIGHT, MAX_MAP_HEIGHT = 380, 820
HORIZONTAL_PADDING, VERTICAL_PADDING = 130, 40  # for the labels of the outermost stations
MIN_SPAN_METRES = 2000
TEXT_COLOUR, MUTED_COLOUR, WATER_COLOUR, OUTLINE_COLOUR = "#1c1c1c", "#5f6368", "#cfe5f5", "#c8702d"
MAJOR_RADIUS, COLOURED_RADIUS, PLAIN_RADIUS = 7, 4.5, 3
MIN_DOT_RADIUS, MAX_DOT_RADIUS = 1.5, 12
MAX_LABELLED_MARKERS = 500
MAX_BACKGROUND_HOPS, MAX_BACKGROUND_STREETS = 5_000, 30_000  # in view; more are not drawn
LEADER_PIXELS = 13  # a label further from its marker is joined to it by a line
CREDIT_LINE_LENGTH = 190
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def format_svg(timetable: Timetable, result: Mappable, isochrones: Sequence[Isochrone] = ()) -> str:
    drawing = build_drawing(Geometry(timetable), result, isochrones)
    canvas, credits = _Canvas(timetable, drawing), list(timetable.about.sources)
    canvas.draw_areas(drawing.areas)
    canvas.draw_dots(drawing.dots)
    if Capability.THAMES in timetable.capabilities:
        canvas.draw_water(river.get_outline())
        credits.append(river.CREDIT)
    if streets := load_streets(timetable):
        canvas.draw_streets(streets)
    canvas.draw_track(timetable)
    canvas.draw_strokes(drawing.strokes)
    canvas.draw_markers(drawing.markers)
    canvas.draw_frame(drawing, credits)
    return ElementTree.tostring(canvas.root, "unicode") + "\n"


class _Projection:
    """An equirectangular projection fitted to `positions`, which may span the antimeridian."""

    def __init__(self, positions: FloatArray) -> None:
        self._origin, self.scale, self._shift = positions[0], 1.0, np.zeros(2)
        self._east_scale = math.cos(math.radians(positions[:, 0].mean()))
        metres = self.project(positions)
        low, high = metres.min(axis=0), metres.max(axis=0)
        size = np.array([WIDTH - 2 * HORIZONTAL_PADDING, MAX_MAP_HEIGHT - 2 * VERTICAL_PADDING])
        self.scale = float((size / (high - low).clip(min=MIN_SPAN_METRES)).min())
        self.height = max(
            MIN_MAP_HEIGHT, round((high - low)[1] * self.scale) + 2 * VERTICAL_PADDING
        )
        self._shift = (WIDTH / 2, HEADER_HEIGHT + self.height / 2) - (low + high) / 2 * self.scale

    def project(self, positions: ArrayLike) -> FloatArray:
        north, east = (np.reshape(positions, (-1, 2)) - self._origin).T
        degrees = np.column_stack([((east + 180) % 360 - 180) * self._east_scale, -north])
        pixels: FloatArray = degrees * METRES_PER_DEGREE * self.scale + self._shift
        return pixels


class _Canvas:
    """An SVG document. ElementTree escapes every name, so none can become markup."""

    def __init__(self, timetable: Timetable, drawing: Drawing) -> None:
        shapes: list[ArrayLike] = [[marker.position for marker in drawing.markers]]
        shapes += [stroke.points for stroke in drawing.strokes]
        shapes += [ring for area in drawing.areas for ring in area.rings]
        shapes += [positions for _, positions in drawing.dots]
        all_positions = np.concatenate([np.reshape(shape, (-1, 2)) for shape in shapes])
        if not len(all_positions):
            all_positions = timetable.station_positions[
                ~np.isnan(timetable.station_positions[:, 0])
            ]
        if not len(all_positions):
            raise BadInput("The network does not say where its stations are, so it has no map.")
        projection = _Projection(all_positions)
        self._project = projection.project
        self._viewport = Box(0, HEADER_HEIGHT, WIDTH, HEADER_HEIGHT + projection.height)
        self._layout = LabelLayout(self._viewport)
        # Markers and strokes shrink past 100 markers, so that they do not hide the areas.
        self._symbol_scale = max(0.45, min(1, 10 / math.sqrt(len(drawing.markers) + 1)))
        self.root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        self.root.set("font-family", "Helvetica, Arial, sans-serif")
        self._add_text(drawing.title, "title")
        self._add_element("rect", width="100%", height="100%", fill=WHITE)

    def draw_areas(self, areas: Iterable[Area]) -> None:
        for area in areas:
            name = f"isochrone-{area.minutes:g}"
            self._add_polygon(
                area.rings, id=name, fill=area.fill, stroke=OUTLINE_COLOUR, stroke_width=0.6
            )

    def draw_water(self, rings: Iterable[Sequence[Point]]) -> None:
        self._add_polygon(rings, id="thames", fill=WATER_COLOUR, stroke=WATER_COLOUR)

    def draw_dots(self, dots: Sequence[tuple[str, FloatArray]]) -> None:
        """Draw unlabelled dots, of a size at which typical neighbours just overlap."""
        if not dots:
            return
        from scipy.spatial import KDTree

        groups = [(colour, self._project(positions)) for colour, positions in dots]
        distinct = np.unique(np.concatenate([pixels for _, pixels in groups]), axis=0)
        spacing = np.median(KDTree(distinct).query(distinct, [2])[0])
        radius = float(np.clip(0.62 * spacing, MIN_DOT_RADIUS, MAX_DOT_RADIUS))
        for colour, pixels in groups:
            for x, y in pixels.round(1).tolist():
                self._add_element("circle", cx=x, cy=y, r=radius, fill=colour)

    def draw_streets(self, streets: StreetGraph) -> None:
        def project_vertices(vertices: ArrayLike | slice) -> FloatArray:
            units = streets.vertices[vertices].astype(float) + streets.origin  # type: ignore[index]
            return self._project(units / UNITS_PER_DEGREE)

        first, last = streets.edge_indptr[:-1], streets.edge_indptr[1:] - 1
        edges = self._mark_in_view(project_vertices(first), project_vertices(last)).nonzero()[0]
        if len(edges) <= MAX_BACKGROUND_STREETS:
            _, vertices = expand_csr_rows(streets.edge_indptr, edges)
            lines = np.split(project_vertices(vertices), (last - first + 1)[edges].cumsum())[:-1]
            self._add_lines(lines, id="streets", stroke=MUTED_COLOUR, stroke_width=0.5, opacity=0.3)

    def draw_track(self, timetable: Timetable) -> None:
        lines, stations = find_track(timetable)
        hops = self._project(timetable.station_positions)[stations]
        is_in_view = self._mark_in_view(hops[:, 0], hops[:, 1])
        by_colour = defaultdict(list)
        if is_in_view.sum() <= MAX_BACKGROUND_HOPS:
            for line, hop in zip(lines[is_in_view].tolist(), hops[is_in_view], strict=True):
                by_colour[timetable.lines[line].colour].append(hop)
        for colour, polylines in by_colour.items():
            self._add_lines(polylines, stroke=colour, stroke_width=1.5, opacity=0.2)

    def draw_strokes(self, strokes: Iterable[Stroke]) -> None:
        by_style = defaultdict(list)
        for stroke in dict.fromkeys(strokes):
            by_style[stroke[1:]].append(pixels := self._project(stroke.points))
            for start, end in pairwise(pixels.tolist()):
                self._layout.add_line(start, end)
        for (colour, width, opacity, is_dotted), lines in by_style.items():
            width = (min(width, 4) if is_dotted else width) * self._symbol_scale
            path = self._add_lines(lines, stroke=colour, stroke_width=width, opacity=opacity)
            if is_dotted:
                path.set("stroke-dasharray", f"0.1 {1.75 * width:g}")

    def draw_markers(self, markers: Sequence[Marker]) -> None:
        first = {marker.position: marker for marker in reversed(markers)}
        markers = [marker for marker in markers if first[marker.position] is marker]
        markers.sort(key=lambda marker: not marker.is_major)
        pixels = dict(zip(first, map(tuple, self._project(list(first)).tolist()), strict=True))
        for marker in reversed(markers):
            (x, y), radius = pixels[marker.position], self._get_radius(marker)
            outline = 2.5 if marker.is_major else 0.8 * self._symbol_scale
            style = {"fill": marker.fill, "stroke": TEXT_COLOUR}
            self._add_element("circle", cx=x, cy=y, r=radius, stroke_width=outline, **style)
            self._layout.add_marker((x, y), radius + outline / 2)
        labelled = set()
        for marker in markers[:MAX_LABELLED_MARKERS]:
            if marker.text not in labelled and self._draw_label(marker, pixels[marker.position]):
                labelled.add(marker.text)

    def draw_frame(self, drawing: Drawing, credits: Sequence[str]) -> None:
        """Draw the heading, legend and credits, on white that hides what is outside the map."""
        self._add_element("rect", width="100%", height=HEADER_HEIGHT, fill=WHITE)
        self._add_element("rect", y=self._viewport.bottom, width="100%", height="100%", fill=WHITE)
        for text, y, size, bold in (
            (drawing.title, 34, 22, True),
            (drawing.summary, 57, 14, False),
        ):
            fitted = size * min(1, (WIDTH - 2 * MARGIN) / measure_text_width(text, size, bold=bold))
            weight, fill = ("bold", TEXT_COLOUR) if bold else ("normal", MUTED_COLOUR)
            self._add_text(text, x=MARGIN, y=y, font_size=fitted, font_weight=weight, fill=fill)
        left, top = float(MARGIN), self._viewport.bottom + 24
        for label, colour in drawing.legend.items():
            width = 42 + measure_text_width(label, 13)
            if left + width > WIDTH:
                left, top = MARGIN, top + 22
            self._add_element("rect", x=left, y=top - 9, width=20, height=8, rx=4, fill=colour)
            self._add_text(label, x=left + 26, y=top, font_size=13, fill=TEXT_COLOUR)
            left += width
        top += 8
        for line in textwrap.wrap(" ".join(credits), CREDIT_LINE_LENGTH):
            self._add_text(line, x=MARGIN, y=(top := top + 12), font_size=9, fill=MUTED_COLOUR)
        height = round(top + MARGIN)
        self.root.attrib |= {"width": str(WIDTH), "height": str(height)}
        self.root.set("viewBox", f"0 0 {WIDTH} {height}")

    def _draw_label(self, marker: Marker, point: Pixel) -> bool:
        """Label `marker`, which is at `point`. Return whether the label fitted."""
        size, radius = 15 if marker.is_major else 11, self._get_radius(marker)
        width = measure_text_width(marker.text, size, bold=marker.is_major)
        box = self._layout.place_label(point, radius, width, size + 1, is_required=marker.is_major)
        if box is None:
            return False
        anchor = box.clamp_point(point)
        if (distance := math.dist(anchor, point)) > LEADER_PIXELS:
            x, y = (p + (n - p) * radius / distance for p, n in zip(point, anchor, strict=True))
            self._add_element("line", x1=x, y1=y, x2=anchor[0], y2=anchor[1], stroke=TEXT_COLOUR)
            self._layout.add_line(point, anchor)
        if marker.is_major:  # not a halo, which some renderers paint over the letters
            bounds = {"x": box.left, "y": box.top, "width": width, "height": size + 1}
            self._add_element("rect", **bounds, rx=3, fill=WHITE, opacity=0.75)
        # The width is an estimate, so the text is anchored at the end that faces the marker.
        self._add_text(
            marker.text,
            x=anchor[0],
            y=box.top + 0.85 * size,
            font_size=size,
            font_weight="bold" if marker.is_major else "normal",
            text_anchor={box.left: "start", box.right: "end"}.get(anchor[0], "middle"),
            fill=TEXT_COLOUR,
        )
        return True

    def _get_radius(self, marker: Marker) -> float:
        if marker.is_major:
            return MAJOR_RADIUS
        return self._symbol_scale * (PLAIN_RADIUS if marker.fill == WHITE else COLOURED_RADIUS)

    def _mark_in_view(self, starts: FloatArray, ends: FloatArray) -> BoolArray:
        """Return whether the bounding box of each pair of pixels meets the viewport."""
        low, high = np.minimum(starts, ends), np.maximum(starts, ends)
        return np.asarray(((high >= self._viewport[:2]) & (low <= self._viewport[2:])).all(axis=1))

    def _add_polygon(self, rings: Iterable[ArrayLike], **style: float | str) -> None:
        data = "".join(f"{_format_polyline(self._project(ring))}Z" for ring in rings)
        self._add_element("path", d=data, fill_rule="evenodd", **style)

    def _add_lines(self, lines: Iterable[FloatArray], **style: float | str) -> ElementTree.Element:
        data = "".join(map(_format_polyline, lines))
        style |= {"stroke_linecap": "round", "stroke_linejoin": "round"}
        return self._add_element("path", d=data, fill="none", **style)

    def _add_text(self, text: str, tag: str = "text", /, **attributes: float | str) -> None:
        self._add_element(tag, **attributes).text = _NOT_XML.sub(" ", text)

    def _add_element(self, tag: str, /, **attributes: float | str) -> ElementTree.Element:
        formatted = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
            for name, value in attributes.items()
        }
        return ElementTree.SubElement(self.root, tag, formatted)


def _format_polyline(pixels: FloatArray) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in pixels.tolist())
