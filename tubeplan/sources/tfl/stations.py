"""London's stations, from TfL's stop points."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from tubeplan.sources.tfl.lines import LINE_INDEX, LINES, RAIL
from tubeplan.timetable.records import Station
from tubeplan.timetable.trips import INBOUND, OUTBOUND

# Hubs whose stations are joined only by the street.
STREET_HUBS = {"HUBCAW", "HUBHMS", "HUBSDE", "HUBSPB", "HUBWHD"}
PADDINGTON_HAMMERSMITH_CITY = "940GZZLUPAH"
SAME_PLACE = {"940GZZLUERB": "940GZZLUERC"}  # the Edgware Roads share no hub
DIRECTIONS = {"outbound": OUTBOUND, "inbound": INBOUND}
RAIL_ID_PREFIX = "910G"  # before a CRS code, in the id of a National Rail stop
ALIASES = {
    "King's Cross St. Pancras": ["King's Cross", "St Pancras", "St Pancras International", "KX"],
    "Heathrow Terminals 2 & 3": ["Heathrow T2", "Heathrow T3", "Heathrow 123", "Heathrow Central"],
    "Kensington (Olympia)": ["Olympia"],
    "St. James's Park": ["St James Park"],
    "Tottenham Court Road": ["TCR"],
    "London City Airport": ["City Airport"],
    "Custom House": ["ExCeL"],
    "Luton Airport Parkway": ["Luton Airport"],
}
_SUFFIX = re.compile(r"(-Underground|( ELL)? (Underground|Rail|DLR) Station| Tram Stop)$")
_QUALIFIER = re.compile(r" \((?!Olympia|Kent).*\)|^London (?=Euston|Liverpool|Paddington)")


class StopPoint(NamedTuple):
    id: str
    name: str
    lat: float
    lon: float
    hub: str  # for National Rail in one of TfL's stations, the id of that station
    zone: str
    line: str


def map_name(api_name: str) -> str:
    name = _QUALIFIER.sub("", _SUFFIX.sub("", api_name))
    return name.replace("Shepherds", "Shepherd's").replace("stow Queens", "stow Queen's")


def list_sequence_stops(sequences: Mapping[str, Any]) -> Iterator[StopPoint]:
    for line, reply in sequences.items():
        for branch in reply["stopPointSequences"]:
            for point in branch["stopPoint"]:
                hub, zone = point.get("topMostParentId", point["id"]), point.get("zone", "")
                yield StopPoint(
                    point["id"], point["name"], point["lat"], point["lon"], hub, zone, line
                )


def list_sequence_routes(sequences: Mapping[str, Any]) -> dict[str, list[list[str]]]:
    """Return each line's end-to-end routes in `sequences`, in both directions."""
    return {
        line: [route["naptanIds"] for route in reply["orderedLineRoutes"]]
        for line, reply in sequences.items()
    }


def collect_hop_directions(sequences: Mapping[str, Any]) -> dict[tuple[str, str, str], set[int]]:
    """Return TfL's directions in `sequences`, by line, stop and next stop."""
    directions = defaultdict(set)
    for line, reply in sequences.items():
        for branch in reply["stopPointSequences"]:
            for stop, following in pairwise(point["id"] for point in branch["stopPoint"]):
                directions[line, stop, following].add(DIRECTIONS[branch["direction"]])
    return directions


def build_stations(stops: Iterable[StopPoint]) -> tuple[list[Station], dict[str, int]]:
    """Group `stops` by hub. Return the stations, and the station index of each stop id."""
    groups_by_hub: dict[str, list[StopPoint]] = defaultdict(list)
    hub_of: dict[str, str] = {}
    for stop in sorted(stops, key=lambda stop: (LINE_INDEX[stop.line], stop.id)):
        is_separate = stop.hub in STREET_HUBS or stop.id == PADDINGTON_HAMMERSMITH_CITY
        hub_id = hub_of.get(stop.hub, stop.hub) if stop.line == RAIL else stop.hub
        hub_of[stop.id] = stop.id if is_separate else hub_id
        groups_by_hub[hub_of[stop.id]].append(stop)
    groups = sorted(
        groups_by_hub.values(), key=lambda group: (map_name(group[0].name), group[0].id)
    )
    name_counts = Counter(map_name(group[0].name) for group in groups)
    places: dict[str, int] = {}
    stations: list[Station] = []
    station_indices: dict[str, int] = {}
    for index, group in enumerate(groups):
        main = group[0]
        name = label = map_name(main.name)
        if name_counts[name] > 1:
            lines = (LINES[LINE_INDEX[stop.line]].name for stop in group if stop.line != RAIL)
            label = (
                main.name if main.line == RAIL else f"{name} ({', '.join(dict.fromkeys(lines))})"
            )
        station_indices |= {stop.id: index for stop in group}
        crs = {stop.id.removeprefix(RAIL_ID_PREFIX) for stop in group if stop.line == RAIL}
        stations.append(
            Station(
                main.id,
                name,
                label,
                main.lat,
                main.lon,
                places.setdefault(SAME_PLACE.get(main.id, main.hub), len(places)),
                re.sub(r"[+/]", "/", next((stop.zone for stop in group if stop.zone), "")).replace(
                    "NA", ""
                ),
                ALIASES.get(name, []),
                sorted({code for stop in group for code in (stop.id, stop.hub)} - {main.id} | crs),
            )
        )
    return stations, station_indices
