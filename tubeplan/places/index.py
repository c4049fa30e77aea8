"""The index of a network's stations by name, code and position.

An importer stores it with `add_place_index`, so that a query reads only the rows that it needs.
For a network without it, it is built on first use.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Buffer, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tubeplan.arrays import BoolArray, IntArray, build_indptr, sort_unique
from tubeplan.places.grid import SpatialGrid, build_grid
from tubeplan.places.sorted_table import SortedTable, encode_table
from tubeplan.timetable.records import BUS, Station
from tubeplan.timetable.text import normalize_names, normalize_phrases
from tubeplan.timetable.timetable import Timetable

PLACE_INDEX = "place_index"
INDEX_VERSION = 1  # increment when the layout or the normalization of names changes
# A key of the table is a tier, a field and a text. Only buses serve a station of the bus tier.
RAIL_TIER, BUS_TIER = "r", "b"
NAME, BARE_NAME, LABEL, ID, CODE, AREA, COMPLETION, COMMON_SUFFIX = "nblicaps"

PLATFORM_NUMBER = r"(?: (?:platform|peron|track|gleis|quai|voie|bay|stand) \w\w?| 0\d)"
_STATION_WORD = r"(?: (?:station|stn|stop)|(?<=.)[駅站역])"
_SECTION_DTYPES = {
    "rail_grid_keys": "<f8", "bus_grid_keys": "<f8",
    "rail_grid_items": "<i4", "bus_grid_items": "<i4", "mode_masks": "<i4",
    "line_indptr": "<i4", "lines": "<i4", "route_indptr": "<i4", "routes": "<i4",
    "is_bus_stop": "?", "has_daily_service": "?", "table": "u1",
}  # fmt: skip
_FINGERPRINT_LENGTH = 6
_HEADER_LENGTH = _FINGERPRINT_LENGTH + len(_SECTION_DTYPES)


class PlaceIndex:
    """Views of an encoded index. An array has one item for each station, unless it is CSR."""

    def __init__(self, content: Buffer, timetable: Timetable) -> None:
        lengths = np.frombuffer(content, "<i8", _HEADER_LENGTH)[_FINGERPRINT_LENGTH:].tolist()
        offset, sections = 8 * _HEADER_LENGTH, dict[str, NDArray[Any]]()
        for (name, dtype), length in zip(_SECTION_DTYPES.items(), lengths, strict=True):
            sections[name] = np.frombuffer(content, dtype, length, offset)
            offset += sections[name].nbytes
        self.is_bus_stop: BoolArray = sections["is_bus_stop"]
        # False where no trip calls on some day on which most of the tier's stations have trips.
        self.has_daily_service: BoolArray = sections["has_daily_service"]
        # CSR. A route is a rail line, or one calling pattern of a bus line.
        self.route_indptr: IntArray = sections["route_indptr"]
        self.routes: IntArray = sections["routes"]
        self.grids = {
            RAIL_TIER: SpatialGrid(sections["rail_grid_keys"], sections["rail_grid_items"]),
            BUS_TIER: SpatialGrid(sections["bus_grid_keys"], sections["bus_grid_items"]),
        }
        self.table = SortedTable(sections["table"].data)
        self._sections, self._modes = sections, timetable.modes
        self._places = timetable.station_columns.place

    def find_stations(self, tier: str, field: str, text: str) -> list[int]:
        """Return the stations of `tier` whose `field` has the key `text`."""
        values = self.table.get_values(tier + field + text)
        return [int(station) for value in values for station in value.split()]

    def get_lines(self, station: int) -> list[int]:
        """Return the lines that call at `station`."""
        start, end = self._sections["line_indptr"][station : station + 2]
        return list(self._sections["lines"][start:end].tolist())

    def get_place_stations(self, station: int) -> list[int]:
        """Return every station that shares the `place` of `station`."""
        return list((self._places == self._places[station]).nonzero()[0].tolist())

    def mask_modes(self, modes: Sequence[str]) -> BoolArray:
        """Return which stations have a line of `modes`, or any line if `modes` is empty."""
        bits = sum(1 << bit for bit, mode in enumerate(self._modes) if mode in modes or not modes)
        served: BoolArray = self._sections["mode_masks"] & bits != 0
        return served

    def mask_listed(self, modes: Sequence[str], bus_stops: bool) -> BoolArray:
        """Return the stations of `modes`, without bus stops unless `bus_stops` or all are such."""
        served = self.mask_modes(modes)
        rail = served & ~self.is_bus_stop
        return served if bus_stops or not rail.any() else rail

    def mask_lines(self, lines: Iterable[int]) -> BoolArray:
        """Return which stations have one of `lines`."""
        entries = np.isin(self._sections["lines"], list(lines), kind="table")
        counts: IntArray = np.diff(np.append(0, entries.cumsum())[self._sections["line_indptr"]])
        return counts > 0


@lru_cache(4)
def load_place_index(timetable: Timetable) -> PlaceIndex:
    """Return the stored index of `timetable`, or a new one if that is absent or out of date."""
    content: Buffer = timetable.array_extras.get(PLACE_INDEX, np.empty(0, np.uint8)).data
    fingerprint = np.array(_get_fingerprint(timetable), "<i8").tobytes()
    if memoryview(content)[: len(fingerprint)] != fingerprint:
        content = _encode_index(timetable)
    return PlaceIndex(content, timetable)


def add_place_index(timetable: Timetable) -> Timetable:
    """Return `timetable` with its index as the array extra `PLACE_INDEX`."""
    content = np.frombuffer(_encode_index(timetable), np.uint8)
    return replace(timetable, array_extras={**timetable.array_extras, PLACE_INDEX: content})


def _encode_index(timetable: Timetable) -> bytes:
    stations, trips = list(timetable.stations), timetable.trips
    call_station = timetable.stop_station[trips.call_stop].astype(np.int64)
    line_modes = list(timetable.line_columns.mode)
    line_bits = np.array([1 << timetable.modes.index(mode) for mode in line_modes], np.int32)
    mode_masks = np.zeros(len(stations), np.int32)
    np.bitwise_or.at(mode_masks, call_station, line_bits[trips.call_line])
    is_bus_stop = mode_masks == (1 << timetable.modes.index(BUS) if BUS in line_modes else -1)
    is_bus_call = np.array([mode == BUS for mode in line_modes], bool)[trips.call_line]
    call_route = np.where(is_bus_call, len(line_modes) + trips.call_pattern, trips.call_line)
    sections: dict[str, Any] = {
        "mode_masks": mode_masks,
        "is_bus_stop": is_bus_stop,
        "has_daily_service": _mask_daily_service(timetable, call_station, is_bus_stop),
    }
    for name, values in (("line", trips.call_line), ("route", call_route)):
        pairs = sort_unique(call_station << 32 | values)
        sections[f"{name}_indptr"] = build_indptr(pairs >> 32, len(stations))
        sections[f"{name}s"] = pairs & 0xFFFFFFFF
    rows: list[tuple[str, str]] = []
    for name, tier, mask in (("rail", RAIL_TIER, ~is_bus_stop), ("bus", BUS_TIER, is_bus_stop)):
        members = mask.nonzero()[0]
        sections[f"{name}_grid_keys"], sections[f"{name}_grid_items"] = build_grid(
            timetable.station_positions, members
        )
        rows += _list_rows(tier, {member: stations[member] for member in members.tolist()})
    sections["table"] = np.frombuffer(encode_table(rows), np.uint8)
    arrays = [np.asarray(sections[name], dtype) for name, dtype in _SECTION_DTYPES.items()]
    header = np.array([*_get_fingerprint(timetable), *(array.size for array in arrays)], "<i8")
    return b"".join(array.tobytes() for array in (header, *arrays))


def list_station_names(stations: dict[int, Station]) -> tuple[list[int], list[str]]:
    """Return parallel lists: a station's index, and one of its names or aliases."""
    rows = [
        (index, name)
        for index, station in stations.items()
        for name in (station.name, station.english, *station.aliases)
        if name
    ]
    return [index for index, _ in rows], [name for _, name in rows]


def compile_suffix_pattern(common_suffix: str) -> re.Pattern[str]:
    """Return the pattern of a name's optional end: 'station', a platform or `common_suffix`."""
    common = f"| {common_suffix}" if common_suffix else ""
    return re.compile(rf"(?:{_STATION_WORD}|{PLATFORM_NUMBER}{common})+$")


def normalize_code(code: str) -> str:
    """Return the key of `code`. Three letters keep their case: 'cat' is not the code CAT."""
    return code if len(code) <= 3 and code.isalpha() else code.casefold()


def _get_fingerprint(timetable: Timetable) -> tuple[int, ...]:
    trips, columns = timetable.trips, timetable.station_columns
    arrays = columns.lat, columns.id.data, columns.label.data, trips.call_stop, trips.trip_start
    return INDEX_VERSION, *map(len, arrays)


def _list_rows(tier: str, stations: dict[int, Station]) -> Iterator[tuple[str, str]]:
    owners, names = list_station_names(stations)
    phrases = normalize_phrases(names)
    last_words = Counter(phrase.rpartition(" ")[2] for phrase in phrases if " " in phrase)
    min_count = max(4, len(phrases) * 2 // 3)
    common_suffix = "".join(word for word, count in last_words.most_common(1) if count > min_count)
    yield tier + COMMON_SUFFIX, common_suffix
    suffix_pattern = compile_suffix_pattern(common_suffix)
    by_key: dict[tuple[str, str], dict[int, None]] = defaultdict(dict)
    for owner, phrase in zip(owners, phrases, strict=True):
        by_key[NAME, phrase.replace(" ", "")][owner] = None
        if (bare := suffix_pattern.sub("", phrase)) != phrase:
            by_key[BARE_NAME, bare.replace(" ", "")][owner] = None
        if tier == RAIL_TIER:
            for first, second in pairwise([*phrase.split(), ""]):
                by_key[AREA, first][owner] = by_key[AREA, first + second][owner] = None
    labels = normalize_names([station.label for station in stations.values()])
    for (owner, station), label in zip(stations.items(), labels, strict=True):
        if station.label != station.name:
            by_key[LABEL, label or station.label][owner] = None
        by_key[ID, normalize_code(station.id)][owner] = None
        for code in station.codes:
            by_key[CODE, normalize_code(code)][owner] = None
    for (field, text), members in by_key.items():
        if text:
            yield tier + field + text, " ".join(map(str, members))
    spellings = {name for station in stations.values() for name in (station.name, station.english)}
    yield from ((tier + COMPLETION + name.casefold(), name) for name in sorted(spellings) if name)


def _mask_daily_service(
    timetable: Timetable, call_station: IntArray, is_bus_stop: BoolArray
) -> BoolArray:
    """Return which stations have trips on every day type on which most of their tier does."""
    trips, station_count = timetable.trips, len(is_bus_stop)
    pairs = sort_unique(
        trips.trip_service.astype(np.int64) << 32 | trips.timing_pattern[trips.trip_timing]
    )
    services, patterns = pairs >> 32, pairs & 0xFFFFFFFF
    has_daily_service, first_service = np.zeros(station_count, bool), 0
    for calendar in timetable.calendars:
        service_count = calendar.runs.shape[1]
        is_own = (first_service <= services) & (services < first_service + service_count)
        served = np.zeros((len(calendar.runs), station_count), bool)
        for day_served, runs in zip(served, calendar.runs, strict=True):
            is_active = np.zeros(len(trips.pattern_flags), bool)
            is_active[patterns[is_own][runs[services[is_own] - first_service]]] = True
            day_served[call_station[is_active[trips.call_pattern]]] = True
        for is_member in (is_bus_stop, ~is_bus_stop):
            members = (is_member & served.any(axis=0)).nonzero()[0]
            is_normal_day = 2 * served[:, members].sum(axis=1) > len(members)
            has_daily_service[members] |= served[is_normal_day][:, members].all(axis=0)
        first_service += service_count
    return has_daily_service
