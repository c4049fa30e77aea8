"""The layout of a map's labels, so that none covers another."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from tubeplan.arrays import BoolArray

Pixel = tuple[float, float]  # from the top left

# Viewers choose their own font, so widths are those of a wide one, in ems.
LETTER_EMS, CAPITAL_EMS, BOLD_FACTOR = 0.58, 0.74, 1.14
GAP_PIXELS, AMBIGUITY_PIXELS = 2, 6
LEADER_LENGTHS = (24, 40, 60, 90, 130, 180)
_SIDES = ((1, 0), (-1, 0), (1, -1), (-1, 1), (1, 1), (-1, -1), (0, -1), (0, 1))


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def clamp_point(self, point: Pixel) -> Pixel:
        return min(max(point[0], self.left), self.right), min(max(point[1], self.top), self.bottom)


def measure_text_width(text: str, size: float, *, bold: bool = False) -> float:
    ems = sum(CAPITAL_EMS if c.isupper() or c in "mw&" else LETTER_EMS * cell_len(c) for c in text)
    return ems * size * (BOLD_FACTOR if bold else 1)


class LabelLayout:
    """Bitmaps of the pixels that labels, markers and lines occupy."""

    def __init__(self, area: Box) -> None:
        self._area = area
        shape = int(area.bottom) + 1, int(area.right) + 1
        self._labelled, self._marked, self._lined = np.zeros((3, *shape), bool)
        self._markers: list[Pixel] = []

    def add_marker(self, centre: Pixel, radius: float) -> None:
        x, y = centre
        self._marked[_slice_box(Box(x - radius, y - radius, x + radius, y + radius))] = True
        self._markers.append(centre)

    def add_line(self, start: Sequence[float], end: Sequence[float]) -> None:
        x, y = np.linspace(start, end, int(np.abs(np.subtract(start, end)).max()) + 2, dtype=int).T
        self._lined[y, x] = True

    def place_label(
        self, point: Pixel, radius: float, width: float, height: float, *, is_required: bool
    ) -> Box | None:
        """Return a free box beside the marker at `point`, and nearer to it than to any other.

        With `is_required`, the box may cover a line, then be further off, then cover a marker.
        """
        adjacent_distances, obstacles = (
            (radius + GAP_PIXELS + 2,),
            (self._labelled, self._marked, self._lined),
        )
        attempts: list[tuple[Sequence[float], Sequence[BoolArray], bool]]
        attempts = [
            (adjacent_distances, obstacles, True),
            (adjacent_distances, obstacles[:2], True),
        ]
        attempts += [(LEADER_LENGTHS, obstacles[:kept], False) for kept in (3, 2, 1)]
        for distances, layers, has_no_leader in attempts if is_required else attempts[:1]:
            for box in self._generate_boxes(point, width, height, distances):
                padded_box = _slice_box(box, GAP_PIXELS)
                is_free = not any(layer[padded_box].any() for layer in layers)
                if is_free and (not has_no_leader or self._is_unambiguous(box, point)):
                    self._labelled[_slice_box(box)] = True
                    return box
        return None

    def _is_unambiguous(self, box: Box, point: Pixel) -> bool:
        dots = np.array(self._markers)
        distances = np.hypot(*(dots - dots.clip(box[:2], box[2:])).T)
        own_distance = math.dist(point, box.clamp_point(point))
        return bool((distances < own_distance + AMBIGUITY_PIXELS).sum() == 1)

    def _generate_boxes(
        self, point: Pixel, width: float, height: float, distances: Sequence[float]
    ) -> Iterator[Box]:
        for distance, (x_sign, y_sign) in product(distances, _SIDES):
            left = point[0] + x_sign * distance + (x_sign - 1) * width / 2
            top = point[1] + y_sign * distance * (0.25 if x_sign else 1) + (y_sign - 1) * height / 2
            box = Box(left, top, left + width, top + height)
            if all(self._area.clamp_point(corner) == corner for corner in (box[:2], box[2:])):
                yield box


def _slice_box(box: Box, margin: float = 0) -> tuple[slice, slice]:
    return (
        slice(max(0, round(box.top - margin)), round(box.bottom + margin)),
        slice(max(0, round(box.left - margin)), round(box.right + margin)),
    )
