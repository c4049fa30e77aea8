"""Stations, bus stops and lines by name. A station's name takes precedence over a bus stop's."""

import re
from collections.abc import Sequence
from functools import cached_property

from tubeplan.errors import BadInput, quote_value
from tubeplan.places.index import BUS_TIER, NAME, PLATFORM_NUMBER, RAIL_TIER
from tubeplan.places.lines import find_lines
from tubeplan.places.messages import check_name, format_suggestions
from tubeplan.places.place import Place
from tubeplan.places.station_search import StationSearch
from tubeplan.timetable.records import BUS
from tubeplan.timetable.text import normalize_name
from tubeplan.timetable.timetable import Timetable


class Names:
    def __init__(self, timetable: Timetable) -> None:
        self._timetable, self._stations = timetable, timetable.stations

    @cached_property
    def rail(self) -> StationSearch:
        return StationSearch(self._timetable, RAIL_TIER)

    @cached_property
    def bus(self) -> StationSearch:
        return StationSearch(self._timetable, BUS_TIER)

    def find_place(self, text: str, modes: Sequence[str] = ()) -> Place:
        """Return the stations that `text` names. Among namesakes, `modes` selects."""
        tiers = (self.bus, self.rail) if set(modes) == {BUS} else (self.rail, self.bus)
        for find in (self.find_exact, self.find_approximate):
            for tier in tiers:
                if place := find(text, tier, modes):
                    return place
        hint = format_suggestions(self.list_suggestions(text))
        raise BadInput(f"No station is named {quote_value(text)}.{hint}")

    def find_exact(self, text: str, tier: StationSearch, modes: Sequence[str] = ()) -> Place | None:
        """Return the place in `tier` that `text` names, or the bus stop with the label `text`."""
        if not (text := check_name(text)):
            raise BadInput("A station name is empty.")
        stations = self.bus.find_label(text) or tier.find_exact(text)
        return self.build_place(text, stations, tier, modes) if stations else None

    def find_approximate(
        self, text: str, tier: StationSearch, modes: Sequence[str] = ()
    ) -> Place | None:
        """Return the place in `tier` whose name `text` abbreviates or mistypes."""
        if stations := tier.find_approximate(text):
            return self.build_place(text, stations, tier, modes)._replace(guessed=True)
        return None

    def search(self, text: str, *, bus_stops: bool = True) -> list[int]:
        """Return every station that `text` could mean, the likeliest first."""
        text, tiers = check_name(text), [self.rail, self.bus] if bus_stops else [self.rail]
        stations = [each for tier in tiers for each in tier.find_matching(text)]
        stations = stations or [each for tier in tiers for each in tier.find_similar(text)]
        return list(dict.fromkeys(stations))

    def list_suggestions(self, text: str, *, bus_stops: bool = True) -> list[str]:
        return [self._stations[each].label for each in self.search(text, bus_stops=bus_stops)]

    def find_lines(self, text: str) -> list[int]:
        """Return the lines that `text` names, or all lines of the mode `text`."""
        return find_lines(self._timetable, text)

    def build_place(
        self, text: str, stations: list[int], tier: StationSearch, modes: Sequence[str]
    ) -> Place:
        """Return the place of `stations`. Raise `BadInput` if they form several."""
        if not tier.is_one_complex(stations):
            if len({normalize_name(self._stations[station].name) for station in stations}) == 1:
                stations = self._filter_principal(stations, tier, modes or self._timetable.modes)
            if not tier.is_one_complex(stations):
                labels = format_suggestions(self._stations[station].label for station in stations)
                kind = "bus stops" if tier is self.bus else "stations"
                raise BadInput(f"{quote_value(text)} could be {len(stations)} {kind}.{labels}")
        columns, first = self._timetable.station_columns, stations[0]
        name, english = columns.name[first], columns.english[first]
        in_english = bool(english) and _is_latin(text) and not _is_latin(name)
        name = english if in_english else name
        if len(stations) > 1:  # numbered platforms take the name without the number
            match = re.fullmatch(rf"(?i)(.+?){PLATFORM_NUMBER}", name)
            name = match[1] if match else name
        elif not in_english and normalize_name(text) != (key := normalize_name(name)):
            namesake_count = sum(len(each.find_key(NAME, key)) for each in (self.rail, self.bus))
            name = columns.label[first] if namesake_count > 1 else name
        return Place(name, tuple(stations), in_english=in_english)

    def _filter_principal(
        self, stations: list[int], tier: StationSearch, modes: Sequence[str]
    ) -> list[int]:
        """Return those of `stations` whose place has the first of the network's `modes`."""
        for mode in (mode for mode in self._timetable.modes if mode in modes):
            places = {
                self._stations[each].place for each in stations if mode in tier.get_modes(each)
            }
            if places:
                return [each for each in stations if self._stations[each].place in places]
        return stations


def _is_latin(text: str) -> bool:
    return bool(re.search("[A-Za-z]", text))
