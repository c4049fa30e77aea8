"""The interpretation of a text in London: a named place, a bus stop, an address or a typo."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from tubeplan.errors import BadInput, quote_value
from tubeplan.places import gazetteer, postcodes
from tubeplan.places.gazetteer import AREA, LANDMARK, STREET, Entry
from tubeplan.places.index import AREA as AREA_FIELD
from tubeplan.places.messages import format_suggestions
from tubeplan.places.names import Names
from tubeplan.places.place import Place
from tubeplan.timetable.geography import measure_distance
from tubeplan.timetable.text import normalize_name
from tubeplan.timetable.timetable import Timetable

AREA_RADIUS_METRES = 2500
MAX_LISTED_NAMES = 4
_TOWN_SUFFIXES = "town", "international"
# What is in or beside the centre of the area that it is named after.
_CENTRAL_FEATURE = (
    r"(?i)(?:central )?(.+?)(?: (?:village|area|(?:town |shopping )?centre|high (?:street|st)"
    r"|broadway|parade|market|mall|town hall|library|basin|riverside))?"
)


class LondonResolver:
    def __init__(self, timetable: Timetable, names: Names) -> None:
        self._timetable, self._stations, self._names = timetable, timetable.stations, names

    def resolve(self, text: str, modes: Sequence[str]) -> Place:
        """Return the place of a `text` that is no postcode or station. Raise `BadInput` if none."""
        names = self._names
        name = gazetteer.remove_city(text) or text
        entries = gazetteer.find_exact(text)
        is_landmark = any(entry.kind == LANDMARK for entry in entries)  # "London Stadium"
        if (
            name != text
            and not is_landmark
            and (place := names.find_exact(name, names.rail, modes))
        ):
            return place
        if entries:
            return self._build_place(text, entries, modes)
        if place := postcodes.find_in_address(text) or self._find_unlisted(text, modes):
            return place
        hint = format_suggestions(
            [*names.list_suggestions(text, bus_stops=False), *gazetteer.list_suggestions(text)]
        )
        raise BadInput(
            f"No station is named {quote_value(text)}, nor any known place."
            + (hint or " A postcode or coordinates will do for any place.")
        )

    def _find_unlisted(self, text: str, modes: Sequence[str]) -> Place | None:
        """Return a bus stop, an address, or the one name that `text` abbreviates or mistypes."""
        names = self._names
        if gazetteer.is_rail_station(text):  # beyond the network, so any match is a namesake
            return None
        if place := self._find_bus_stop(text) or self._find_address(text, modes):
            return place
        if place := names.find_approximate(text, names.rail, modes):
            return place
        if place := self._find_town_station(text):
            return place
        if entries := gazetteer.find_approximate(text):
            return self._build_place(text, entries, modes)._replace(guessed=True)
        match = re.fullmatch(_CENTRAL_FEATURE, text)
        if match and match[1] != text and (entries := self._find_anchors(match[1])):
            return self._build_place(text, entries, modes)._replace(guessed=True)
        return None

    def _find_town_station(self, text: str) -> Place | None:
        """Return the busiest station named after `text`, a town that the gazetteer lacks.

        A sole station must be named as a town's: Harlow is Harlow Town, but Bond is no town.
        """
        key, stations = normalize_name(text), self._stations
        indexes = self._names.rail.find_key(AREA_FIELD, key)
        names = {stations[index].name for index in indexes}
        has_town_name = any(
            normalize_name(name).removeprefix(key) in _TOWN_SUFFIXES for name in names
        )
        if not (len(names) > 1 or has_town_name) or any(
            measure_distance(stations[a], stations[b]) > AREA_RADIUS_METRES
            for a, b in combinations(indexes, 2)
        ):
            return None
        busiest = max(indexes, key=self._count_calls)
        name = stations[busiest].name
        note = _describe_namesakes(sorted(names - {name})) if len(names) > 1 else ""
        return Place(name, (busiest,), guessed=True, note=note)

    def _count_calls(self, station: int) -> int:
        """Return how many trips call at `station`, over all days."""
        trips = self._timetable.trips
        patterns = trips.call_pattern[self._timetable.stop_station[trips.call_stop] == station]
        return int(np.isin(trips.timing_pattern, patterns, kind="table")[trips.trip_timing].sum())

    def _find_bus_stop(self, text: str) -> Place | None:
        """Return the bus stop `text`. One word must be a code: 'Bell' is not the stop The Bell."""
        if not any(letter.isdigit() or letter == " " for letter in text):
            return None
        return self._names.find_exact(text, self._names.bus)

    def _find_address(self, text: str, modes: Sequence[str]) -> Place | None:
        """Return the place of '12 Church Road', 'Church Road, Barnes' or 'Church Road SW13'."""
        address = gazetteer.remove_city(text)
        name = re.sub(r"^\d+[A-Za-z]?(?:-\d+)?,? +", "", address)
        if name != address and (entries := self._find_entries(name)):
            return self._build_place(name, entries, modes)._replace(guessed=True)
        words = name.replace(",", " ").split()
        for length in range(len(words) - 1, 0, -1):
            head, tail = " ".join(words[:length]), " ".join(words[length:])
            if not (anchors := self._find_anchors(tail)):
                continue
            entries = gazetteer.find_exact(f"{tail} {head}") or self._find_entries(head)
            distances = [min(measure_distance(each, at) for at in anchors) for each in entries]
            if entries and min(distances) <= AREA_RADIUS_METRES:
                nearest = entries[distances.index(min(distances))]
                return self._build_place(text, [nearest], modes)._replace(guessed=True)
        return None

    def _find_entries(self, text: str) -> list[Entry]:
        """Return an entry for each station named `text`, or else the gazetteer's entries."""
        stations = (self._stations[each] for each in self._names.rail.find_exact(text))
        entries = {
            each.name: Entry(each.name, each.lat, each.lon, LANDMARK, station=each.name)
            for each in stations
        }
        return list(entries.values()) or gazetteer.find_exact(text)

    def _find_anchors(self, text: str) -> list[Entry]:
        """Return the positions of the postcode district, station or area `text`."""
        if (place := postcodes.find_postcode(text)) and place.position:
            return [Entry(place.name, *place.position, AREA)]
        return [entry for entry in self._find_entries(text) if entry.kind in (LANDMARK, AREA)]

    def _build_place(self, text: str, entries: list[Entry], modes: Sequence[str]) -> Place:
        """Return the place of the only or default one of `entries`. Raise `BadInput` if none."""
        entry, *others = sorted(entries, key=lambda entry: not entry.is_default)
        if others and not entry.is_default:
            hint = format_suggestions(each.name for each in entries)
            raise BadInput(f"{quote_value(text)} could be {len(entries)} places.{hint}")
        names = self._names
        if entry.station and (station := names.find_exact(entry.station, names.rail, modes)):
            return station._replace(guessed=station.name != entry.name)
        notes = []
        if entry.kind == AREA:
            notes.append(f"{entry.name} is an area, so its centre is taken.")
            notes += self._describe_stations(entry)
        elif entry.kind == STREET:
            notes.append(f"{entry.name} is taken at one point. A postcode is exact.")
        if others:
            notes.append(_describe_namesakes([each.name for each in others]))
        return Place(entry.name, (), position=(entry.lat, entry.lon), note=" ".join(notes))

    def _describe_stations(self, area: Entry) -> list[str]:
        """Return a sentence that lists the stations named after `area`, if there are any."""
        key = normalize_name(area.spelling or area.name)
        stations = [self._stations[each] for each in self._names.rail.find_key(AREA_FIELD, key)]
        stations.sort(key=lambda station: measure_distance(station, area))
        names = [
            each.name for each in stations if measure_distance(each, area) <= AREA_RADIUS_METRES
        ]
        return [f"Stations named after it: {_format_names(names)}"] if names else []


def _describe_namesakes(names: list[str]) -> str:
    return f"Others of that name: {_format_names(names)}"


def _format_names(names: list[str]) -> str:
    unique = list(dict.fromkeys(names))
    extra_count = len(unique) - MAX_LISTED_NAMES
    return "; ".join(unique[:MAX_LISTED_NAMES]) + (
        f" and {extra_count} more." if extra_count > 0 else "."
    )
