"""The records that `Planner.stations` returns."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tubeplan.arrays import sort_unique
from tubeplan.errors import BadInput
from tubeplan.journeys.fares.london_tariffs import get_station_zone
from tubeplan.journeys.stations import StationInfo as StationInfo
from tubeplan.network.step_free import StepFree
from tubeplan.places.finder import Places
from tubeplan.places.index import load_place_index
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.timetable import Timetable

NEAREST_STATION_COUNT = 8


def list_stations(
    places: Places, query: str, modes: Sequence[str], near: object, bus_stops: bool
) -> list[StationInfo]:
    """Return the stations of `modes`: all, those that `query` could mean, or those nearest `near`.

    Bus stops are left out unless `bus_stops` is true, or no other station would be listed.
    """
    if near is not None:
        if query:
            raise BadInput("Give either a name to search for or --near, not both.")
        nearest = places.find_nearest(
            places.resolve(near), NEAREST_STATION_COUNT, modes, bus_stops=bus_stops
        )
        return describe_stations(places.timetable, *zip(*nearest, strict=True)) if nearest else []
    if query == "":
        return describe_stations(places.timetable, places.list_stations(modes, bus_stops))
    is_listed = places.index.mask_listed(modes, bus_stops)
    matches = places.names.search(query, bus_stops=bool(is_listed[places.index.is_bus_stop].any()))
    return describe_stations(places.timetable, [each for each in matches if is_listed[each]])


def describe_stations(
    timetable: Timetable, stations: Sequence[int], walk_seconds: Sequence[int] | None = None
) -> list[StationInfo]:
    """Return the record of each of `stations`, with the parallel item of `walk_seconds`."""
    platform_access, index = _list_platform_access(timetable, stations), load_place_index(timetable)
    records, has_tfl_zones = [], Capability.TFL_FARES in timetable.capabilities
    for row, station_index in enumerate(stations):
        station, platforms = timetable.stations[station_index], platform_access[station_index]
        statuses = set().union(*platforms.values())
        accessible = tuple(name for name, status in platforms.items() if status == {"yes"})
        if accessible:
            step_free = "yes" if statuses == {"yes"} else "partial"
        else:
            step_free = "no" if "no" in statuses else "unknown"
        line_names = (timetable.lines[line].name for line in index.get_lines(station_index))
        has_position = not math.isnan(station.lat)
        stops = timetable.stops_at[station_index]
        records.append(
            StationInfo(
                *(station.id, station.name, station.label, tuple(dict.fromkeys(line_names))),
                zone=get_station_zone(station) if has_tfl_zones else station.zone,
                step_free=step_free,
                step_free_platforms=accessible,
                lat=station.lat if has_position else None,
                lon=station.lon if has_position else None,
                walk_minutes=None if walk_seconds is None else round(walk_seconds[row] / 60, 1),
                english=station.english,
                code=timetable.stop_columns.stop_code[stops[0]] if len(stops) == 1 else "",
            )
        )
    return records


def _list_platform_access(
    timetable: Timetable, stations: Sequence[int]
) -> dict[int, dict[str, set[str]]]:
    """Return the step-free statuses of `stations`, by station and then by line and direction."""
    to_street, trips = StepFree(timetable).to_street, timetable.trips
    is_listed = np.zeros(len(timetable.stations), bool)
    is_listed[list(stations)] = True
    calls = is_listed[timetable.stop_station[trips.call_stop]]
    access: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for key in sort_unique(
        trips.call_line[calls].astype(int) << 32 | trips.call_stop[calls]
    ).tolist():
        line, stop_index = divmod(key, 2**32)
        stop = timetable.stops[stop_index]
        platform = f"{timetable.lines[line].name} {stop.direction}".strip()
        status = "yes" if to_street[stop_index] else "no" if stop.surveyed else "unknown"
        access[stop.station][platform].add(status)
    return access
