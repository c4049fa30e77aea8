"""The content of a result's map, in geographic coordinates."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray
from tubeplan.journeys.analysis import Accessibility, Isochrone, Meeting, Reach, Spot
from tubeplan.journeys.journey import Journey
from tubeplan.journeys.result import Result
from tubeplan.journeys.wording import format_clock, format_date
from tubeplan.output.geometry import WALK_COLOUR, Geometry
from tubeplan.output.listings import format_meeting_title, format_reach_title
from tubeplan.output.page import format_count
from tubeplan.timetable.geography import Point

type Mappable = Result | Reach | Meeting | Accessibility

WHITE, ZERO_COLOUR = "#ffffff", "#d9d9d9"
# Six steps along viridis, from light to dark, which is legible in grey and to the colour-blind.
SEQUENTIAL_COLOURS = ("#fde725", "#7ad151", "#22a884", "#2a788e", "#414487", "#440154")
NEGATIVE_COLOURS = ("#67000d", "#a50f15", "#cb181d", "#ef3b2c", "#fb6a4a", "#fcae91")
AREA_RGB = (246, 165, 106), (254, 238, 219)  # of the smallest limit and of the largest
BAND_MINUTES = (1, 2, 5, 10, 15, 20, 30, 60, 120, 240)


class Stroke(NamedTuple):
    points: tuple[Point, ...]
    colour: str
    width: float
    opacity: float = 1
    is_dotted: bool = False


class Marker(NamedTuple):
    position: Point
    text: str
    is_major: bool  # an end or a change, which is always labelled
    fill: str = WHITE


class Area(NamedTuple):
    minutes: float
    rings: Sequence[FloatArray]  # of latitudes and longitudes, filled by the even-odd rule
    fill: str


class Drawing(NamedTuple):
    title: str
    summary: str
    legend: Mapping[str, str]  # each colour, by its meaning
    strokes: Sequence[Stroke] = ()  # the lowest first
    markers: Sequence[Marker] = ()  # the most important first
    areas: Sequence[Area] = ()  # the lowest first
    dots: Sequence[tuple[str, FloatArray]] = ()  # a colour, and the positions that have it


def build_drawing(geometry: Geometry, result: Mappable, isochrones: Sequence[Isochrone]) -> Drawing:
    match result:
        case Result():
            return _draw_journeys(geometry, result)
        case Reach():
            return _draw_reach(geometry, result, isochrones)
        case Meeting():
            return _draw_meeting(result)
        case Accessibility():
            return _draw_accessibility(result)


def _draw_journeys(geometry: Geometry, result: Result) -> Drawing:
    best = result.recommended
    others = [journey for journey in result.journeys if journey != best]
    calls = [
        *((leg, end, True) for leg in best.legs for end in (0, -1)),
        *((leg, -1, False) for journey in others for leg in journey.legs),
        *((leg, call, False) for leg in best.legs for call in range(len(leg.stations))),
    ]
    markers = [
        Marker(position, leg.stations[call], is_major)
        for leg, call, is_major in calls
        if (position := geometry.get_position(leg.station_ids[call]))
    ]
    strokes = [
        Stroke(points, geometry.get_colour(leg), width, opacity, not leg.lines)
        for journeys, width, opacity in ((others, 3, 0.75), ([best], 7, 1))
        for journey in journeys
        for leg in journey.legs
        if len(points := tuple(geometry.trace_leg(leg))) > 1
    ]
    legs = (leg for journey in (best, *others) for leg in journey.legs)
    legend = {next(iter(leg.lines), "walk"): geometry.get_colour(leg) for leg in legs}
    summary = [f"{best.minutes:.0f} min, {format_count(best.changes, 'change')}"]
    summary += [_describe_departure(result, best)]
    summary += [f"{format_count(len(others), 'other option')} in thinner lines"] * bool(others)
    title = f"{result.origin} → {result.destination}"
    return Drawing(title, " · ".join(summary), legend, strokes, markers)


def _describe_departure(result: Result, journey: Journey) -> str:
    if journey.depart is None:
        return f"{result.service}, with typical waits"
    scheduled = all(leg.scheduled for leg in journey.rides)
    return f"{format_date(journey.depart)}, leaving {format_clock(journey.depart, scheduled)}"


def _draw_reach(geometry: Geometry, reach: Reach, isochrones: Sequence[Isochrone]) -> Drawing:
    bands = _TimeBands([station.minutes for station in reach.stations])
    colours = {(s.lat, s.lon): bands.get_colour(s.minutes) for s in reach.stations}
    has_one_place = len(reach.places) == 1
    strokes: dict[frozenset[Point], Stroke] = {}
    intermediate_points: set[Point] = set()
    for leg in (leg for station in reach.stations for leg in station.journey.legs):
        points = tuple(geometry.trace_leg(leg)[:: -1 if reach.inbound else 1])
        intermediate_points.update(points[:-1])
        for piece in pairwise(points) if leg.lines else [points] * (len(points) > 1):
            # With several places, the journey to the furthest passes stations past the limit.
            colour = colours.get(piece[-1])
            if not (has_one_place or (colour and piece[0] in colours)):
                continue
            if not leg.lines:
                stroke = Stroke(piece, WALK_COLOUR, 2, is_dotted=True)
            else:
                stroke = Stroke(piece, colour, 3.5) if colour else Stroke(piece, WALK_COLOUR, 1)
            strokes.setdefault(frozenset((piece[0], piece[-1])), stroke)
    # The stations at the edge of the area are labelled first.
    markers = _mark_places(reach.places) + [
        Marker((s.lat, s.lon), f"{s.name} {s.minutes:.0f}", False, bands.get_colour(s.minutes))
        for s in sorted(
            reach.stations, key=lambda s: ((s.lat, s.lon) in intermediate_points, -s.minutes)
        )
        if s.lat is not None and s.lon is not None
    ]
    areas = _draw_areas(isochrones)
    legend = bands.legend | {f"{area.minutes:g} min area": area.fill for area in areas}
    title, lines = format_reach_title(reach), list(strokes.values())
    return Drawing(title, reach.basis, legend, lines, markers, areas[::-1])


def _draw_areas(isochrones: Sequence[Isochrone]) -> list[Area]:
    fills = np.linspace(*AREA_RGB[::-1], len(isochrones), dtype=int)[::-1].tolist()
    return [
        Area(
            isochrone.minutes,
            [np.array(ring)[:, ::-1] for polygon in isochrone.polygons for ring in polygon],
            f"#{bytes(fill).hex()}",
        )
        for isochrone, fill in zip(isochrones, fills, strict=True)
    ]


def _draw_meeting(meeting: Meeting) -> Drawing:
    longest = [max(station.minutes) for station in meeting.stations]
    bands = _TimeBands(longest)
    markers = [
        Marker((s.lat, s.lon), f"{s.name} {minutes:.0f}", not rank, bands.get_colour(minutes))
        for rank, (s, minutes) in enumerate(zip(meeting.stations, longest, strict=True))
        if s.lat is not None and s.lon is not None
    ]
    summary = f"The longest journey to each · {meeting.basis}"
    markers += _mark_places(meeting.places)
    return Drawing(format_meeting_title(meeting), summary, bands.legend, markers=markers)


def _draw_accessibility(result: Accessibility) -> Drawing:
    """Colour each origin by its value for the first opportunity and the first limit."""
    values = result.values[:, 0, 0]
    is_shown = ~np.isnan(values + result.positions[:, 0])
    values, positions = values[is_shown], result.positions[is_shown]
    step = _choose_step(float(np.abs(values).max(initial=0)))
    # Band k holds the values up to k steps from zero, on the side of its sign.
    bands = (np.sign(values) * np.ceil(np.abs(values) / step - 1e-9)).astype(int)
    legend, dots = {}, []
    for band in range(bands.min(initial=0), bands.max(initial=0) + 1):
        low, high = (f"{end * step:,.10g}" for end in (band - (band > 0), band + (band < 0)))
        if band < 0:
            colour = NEGATIVE_COLOURS[band]
        else:
            colour = _spread_colour(band - 1, bands.max()) if band else ZERO_COLOUR
        if band or (bands == 0).any():
            legend[f"{low} to {high}" if band else "0"] = colour
            dots.append((colour, positions[bands == band]))
    title = f"{result.opportunities[0]} within {result.limits[0]:g} min"
    title += "" if result.decay == "step" else f", with {result.decay} decay"
    return Drawing(
        f"Change in {title}" if result.is_change else title, result.basis, legend, dots=dots
    )


def _choose_step(maximum: float) -> float:
    """Return the smallest round band width with which the colours cover 0 to `maximum`."""
    minimum = maximum / len(SEQUENTIAL_COLOURS) or 1
    power = 10.0 ** np.floor(np.log10(minimum))
    return float(
        next(
            power * factor for factor in (1, 2, 3, 4, 5, 6, 8, 10, 20) if power * factor >= minimum
        )
    )


def _spread_colour(band: int, band_count: int) -> str:
    return SEQUENTIAL_COLOURS[round(band * (len(SEQUENTIAL_COLOURS) - 1) / max(1, band_count - 1))]


def _mark_places(places: Sequence[Spot]) -> list[Marker]:
    return [
        Marker((place.lat, place.lon), place.name, True)
        for place in places
        if place.lat is not None and place.lon is not None
    ]


class _TimeBands:
    """Up to six round intervals that cover `minutes`, each with its colour."""

    def __init__(self, minutes: Sequence[float]) -> None:
        minimum, maximum = min(minutes, default=0), max(minutes, default=0)
        for step in BAND_MINUTES:
            first, last = (max(1, ceil(each / step)) for each in (minimum, maximum))
            if last - first < len(SEQUENTIAL_COLOURS):
                break
        self._ends = [number * step for number in range(first, last + 1) if minutes]
        self.legend = {
            f"{end - step}\u2013{end} min": _spread_colour(band, len(self._ends))
            for band, end in enumerate(self._ends)
        }

    def get_colour(self, minutes: float) -> str:
        return _spread_colour(bisect_left(self._ends, minutes), len(self._ends))
