"""The positions and shapes of a journey's legs."""

from functools import cache, cached_property
from math import isnan

from tubeplan.journeys.journey import Leg
from tubeplan.places import river
from tubeplan.places.coordinates import read_coordinates
from tubeplan.places.streets import load_streets
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.geography import Point
from tubeplan.timetable.timetable import Timetable

WALK_COLOUR = "#5f6368"
MAX_TRACED_METRES = 10_000  # past the longest walk at the greatest walking speed


class Geometry:
    def __init__(self, timetable: Timetable) -> None:
        self._timetable = timetable
        self._colours = {line.name: line.colour for line in timetable.lines}
        self._trace_walk = cache(self._trace_uncached_walk)

    def get_position(self, station_id: str) -> Point | None:
        """Return the position of an item of `Leg.station_ids`, or None if it is unknown."""
        if (position := self._positions.get(station_id)) is None:
            return read_coordinates(station_id)
        return None if isnan(position[0]) else position

    def trace_leg(self, leg: Leg) -> list[Point]:
        """Return the polyline of `leg`. A ride runs straight between its located calls."""
        points = list(filter(None, map(self.get_position, leg.station_ids)))
        if leg.lines or len(points) != 2:
            return points
        return self._trace_walk(points[0], points[1], leg.guessed, leg.step_free)

    def get_colour(self, leg: Leg) -> str:
        return self._colours.get(leg.lines[0], WALK_COLOUR) if leg.lines else WALK_COLOUR

    @cached_property
    def _positions(self) -> dict[str, Point]:
        positions = map(tuple, self._timetable.station_positions.tolist())
        return dict(zip(self._timetable.station_columns.id, positions, strict=True))

    def _trace_uncached_walk(
        self, start: Point, end: Point, guessed: bool, step_free: bool
    ) -> list[Point]:
        streets = None if guessed else load_streets(self._timetable)
        line = streets and streets.trace_walk(start, end, MAX_TRACED_METRES, step_free=step_free)
        if line:
            return line
        return (
            river.trace_walk(start, end)
            if Capability.THAMES in self._timetable.capabilities
            else [start, end]
        )
