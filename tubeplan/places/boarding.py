"""The stations or bus stops whose departures a text asks for."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from tubeplan.arrays import BoolArray
from tubeplan.errors import BadInput
from tubeplan.places.index import NAME, load_place_index
from tubeplan.places.names import Names
from tubeplan.places.place import Place
from tubeplan.places.walks import Walker
from tubeplan.timetable.records import BUS
from tubeplan.timetable.text import normalize_name
from tubeplan.timetable.timetable import Timetable

MAX_STATION_WALK_SECONDS = 15 * 60  # beyond this, a point's board is that of its bus stops
STOP_MARGIN_SECONDS = 200  # bus stops this much further than the nearest share its board
MAX_LETTERED_STOP_SECONDS = 5 * 60
MAX_STOP_WALK_SECONDS = 10 * 60  # from a station to the bus stops that stand for it
MAX_STOP_COUNT = 40
_STOP_LETTER = r"(?i)(.+?),? \(?(?:bus )?stop ([A-Z]{1,2}\d?|\d{1,2}[A-Z]?)\)?"


class BoardingFinder:
    def __init__(
        self,
        timetable: Timetable,
        names: Names,
        walker: Walker,
        resolve: Callable[[object, Sequence[str]], Place],
    ) -> None:
        self._timetable, self._index = timetable, load_place_index(timetable)
        self._names, self._walker, self._resolve = names, walker, resolve

    def find(self, value: object, modes: Sequence[str], lines: Sequence[int] | None) -> Place:
        """Return the place with stations that `value` names, or that is nearest to it."""
        served = self._index.mask_modes(modes)
        if lines and (has_line := served & self._index.mask_lines(lines)).any():
            served = has_line
        is_bus_only = not (served & ~self._index.is_bus_stop).any()
        if isinstance(value, str) and (place := self._find_named_stop(value, modes, served)):
            return place
        place = self._resolve(value, modes)
        if not place.position and (served[list(place.stations)].any() or not is_bus_only):
            return place
        if not is_bus_only:
            ((station, seconds),) = self._find_nearest(place, 1, served & ~self._index.is_bus_stop)
            stops = self._walker.find_nearest(place, 1, served & self._index.is_bus_stop)
            if seconds <= MAX_STATION_WALK_SECONDS or not stops or seconds <= stops[0][1]:
                label = self._timetable.stations[station].label
                note = f"{place.note} This is the nearest station to {place.name}."
                return Place(label, (station,), note=note.strip())
        stops = self._find_nearest(place, MAX_STOP_COUNT, served & self._index.is_bus_stop)
        if not place.position and stops[0][1] > MAX_STOP_WALK_SECONDS:
            return place  # the board then reports that the line does not call there
        nearby = [stop for stop, seconds in stops if seconds <= stops[0][1] + STOP_MARGIN_SECONDS]
        nearby = self._drop_repeated_stops(nearby, lines)
        return place._replace(
            name=f"Bus stops near {place.name}", stations=tuple(nearby), position=None
        )

    def _drop_repeated_stops(self, stops: list[int], lines: Sequence[int] | None) -> list[int]:
        """Return those of `stops` that are the first at which some pattern of `lines` picks up."""
        trips, first_stop = self._timetable.trips, dict[int, int]()
        call_station = self._timetable.stop_station[trips.call_stop]
        for stop in stops:
            for call in (call_station == stop).nonzero()[0].tolist():
                pattern = int(trips.pattern_bounds.searchsorted(call, "right"))
                is_last = call + 1 == trips.pattern_bounds[pattern]
                if not is_last and (not lines or trips.call_line[call] in lines):
                    first_stop.setdefault(pattern, stop)
        return list(dict.fromkeys(first_stop.values())) or stops

    def _find_named_stop(self, text: str, modes: Sequence[str], served: BoolArray) -> Place | None:
        """Return the bus stops named `text` in `served`, unless a station has that name."""
        names = self._names
        match = not names.bus.find_label(text) and re.fullmatch(_STOP_LETTER, text.strip())
        if match and (stop := self._find_lettered_stop(*match.groups())):
            return stop
        if names.find_exact(text, names.rail, modes):
            return None
        namesakes = names.bus.find_key(NAME, normalize_name(text))
        if not (stops := [stop for stop in namesakes if served[stop]]):
            return None
        try:
            return names.build_place(text, stops, names.bus, [BUS])
        except BadInput:
            if len(stops) < len(namesakes):
                raise
            return None  # the namesakes are apart; `resolve` may know which one is meant

    def _find_lettered_stop(self, name: str, letter: str) -> Place | None:
        """Return the bus stop with `letter` near the place `name`, as for 'Angel stop F'."""
        timetable, has_letter = self._timetable, np.zeros_like(self._index.is_bus_stop)
        stops = timetable.stop_columns.platform_code.find_all(letter.upper())
        has_letter[timetable.stop_station[stops]] = True
        try:
            place = self._resolve(name, ())
        except BadInput:
            return None
        for stop, seconds in self._walker.find_nearest(
            place, 1, has_letter & self._index.is_bus_stop
        ):
            if seconds <= MAX_LETTERED_STOP_SECONDS:
                return Place(timetable.stations[stop].label, (stop,))
        return None

    def _find_nearest(self, place: Place, count: int, mask: BoolArray) -> list[tuple[int, int]]:
        if nearest := self._walker.find_nearest(place, count, mask):
            return nearest
        raise BadInput(f"No station with those lines and modes has a position near {place.name}.")
