"""The stations of one tier, rail or bus, that a text names."""

import re
from collections.abc import Sequence
from functools import cached_property

from tubeplan.places import index
from tubeplan.places.lexicon import Lexicon
from tubeplan.places.lines import FILLER_WORDS, normalize_mode, remove_fillers
from tubeplan.timetable.geography import measure_distance
from tubeplan.timetable.text import normalize_name, normalize_phrases, split_words
from tubeplan.timetable.timetable import Timetable

MAX_COMPLEX_METRES = 400


class StationSearch:
    def __init__(self, timetable: Timetable, tier: str) -> None:
        self._timetable, self._stations, self._tier = timetable, timetable.stations, tier
        self._index = index.load_place_index(timetable)

    def find_key(self, field: str, key: str) -> list[int]:
        return self._index.find_stations(self._tier, field, key)

    def find_exact(self, text: str) -> list[int]:
        """Return the stations with the name, label or code `text`, or with a name and a line."""
        words = split_words(text)
        if stations := self.find_key(index.NAME, "".join(words)):
            return self._add_neighbours(stations)
        if stations := self.find_label(text) or self._find_code(text):
            return stations
        for length in range(len(words), 0, -1):
            bare = self._suffix_pattern.sub("", " ".join(words[:length])).replace(" ", "")
            named = self.find_key(index.NAME, "".join(words[:length])) or [
                *self.find_key(index.NAME, bare),
                *self.find_key(index.BARE_NAME, bare),
            ]
            qualifier = [word for word in words[length:] if word not in FILLER_WORDS]
            if stations := [each for each in named if self._matches_qualifier(each, qualifier)]:
                return (
                    list(dict.fromkeys(stations)) if qualifier else self._add_neighbours(stations)
                )
        city = split_words(self._timetable.about.title)  # as in "London Waterloo"
        if 0 < len(city) < len(words) and words[: len(city)] == city:
            return self.find_exact(" ".join(words[len(city) :]))
        return []

    def find_label(self, text: str) -> list[int]:
        """Return the station with the label `text`, where that differs from its name."""
        stations = self.find_key(index.LABEL, normalize_name(text) or text)
        return [each for each in stations if self._stations[each].label == text] or stations

    def find_approximate(self, text: str) -> list[int]:
        """Return the stations of the one name that `text` abbreviates or mistypes."""
        lexicon = self._lexicon
        query = text if lexicon.find_containing(text) else remove_fillers(text)
        if not (stations := lexicon.find_containing(query)):
            return lexicon.find_mistyped(query)
        has_one_name = len({self._stations[station].name for station in stations}) == 1
        is_unique = has_one_name or self.is_one_complex(stations)
        return stations if is_unique and lexicon.find_abbreviated(query) else []

    def find_matching(self, text: str) -> list[int]:
        """Return the stations that `text` names exactly, then those whose names contain it."""
        return [*self.find_exact(text), *self._lexicon.find_containing(remove_fillers(text))]

    def find_similar(self, text: str) -> list[int]:
        query = remove_fillers(text)
        return self._lexicon.find_mistyped(query) or self._lexicon.find_similar(query)

    def is_one_complex(self, stations: Sequence[int]) -> bool:
        """Return whether `stations` share the first's place or lie within `MAX_COMPLEX_METRES`."""
        if len(stations) == 1:
            return True
        first, *others = (self._stations[station] for station in stations)
        return all(
            other.place == first.place or measure_distance(first, other) <= MAX_COMPLEX_METRES
            for other in others
        )

    def get_modes(self, station: int) -> set[str]:
        return {self._timetable.lines[line].mode for line in self._index.get_lines(station)}

    def _find_code(self, text: str) -> list[int]:
        """Return the station with the id `text`, or else those that have it as a code."""
        key = index.normalize_code(text)
        stations = self.find_key(index.ID, key) or self.find_key(index.CODE, key)
        return [each for each in stations if self._stations[each].id == text] or stations

    def _add_neighbours(self, stations: list[int]) -> list[int]:
        """Return `stations` with the rest of their places, and 'B - A' beside 'A - B'."""
        extended = list(stations)
        for station in stations:
            extended += self._index.get_place_stations(station)
            if " - " in (name := self._timetable.station_columns.name[station]):
                reversed_key = normalize_name(" ".join(name.split(" - ")[::-1]))
                others = self.find_key(index.NAME, reversed_key)
                extended += [other for other in others if self.is_one_complex([station, other])]
        return list(dict.fromkeys(extended))

    def _matches_qualifier(self, station: int, qualifier: list[str]) -> bool:
        """Return whether each word of `qualifier` names a line or a mode of `station`."""
        if qualifier in ([], ["train"], ["rail"], ["railway"]):  # "Paddington train station"
            return True
        lines = [self._timetable.lines[line] for line in self._index.get_lines(station)]
        line_names = " ".join(name for line in lines for name in (line.name, *line.aliases[:1]))
        known = {*split_words(line_names), *(line.mode for line in lines)}
        modes = self._timetable.modes
        return all(word in known or normalize_mode(word, modes) in known for word in qualifier)

    @cached_property
    def _suffix_pattern(self) -> re.Pattern[str]:
        common_suffix = "".join(self._index.table.get_values(self._tier + index.COMMON_SUFFIX))
        return index.compile_suffix_pattern(common_suffix)

    @cached_property
    def _lexicon(self) -> Lexicon:
        """The tier's names, and also each without its optional suffix."""
        members = (self._index.is_bus_stop == (self._tier == index.BUS_TIER)).nonzero()[0].tolist()
        owners, names = index.list_station_names({each: self._stations[each] for each in members})
        for owner, phrase in zip(list(owners), normalize_phrases(names), strict=True):
            if (bare := self._suffix_pattern.sub("", phrase)) != phrase:
                owners.append(owner)
                names.append(bare)
        return Lexicon(owners, names)
