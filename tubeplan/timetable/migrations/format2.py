"""Network files of format 2: records in JSON, raw arrays, and compressed extras."""

import json
import zipfile
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np

from tubeplan.timetable import records
from tubeplan.timetable.calendar import Calendar, SpecialHours
from tubeplan.timetable.feed_trips import FeedTrips
from tubeplan.timetable.timetable import FARES, Timetable
from tubeplan.timetable.trips import Trips

_STATION_FIELD_COUNT = 12  # a stored station may have one more field, which nothing reads
_RECORD_TYPES: dict[str, Any] = {
    "lines": records.Line,
    "stations": records.Station,
    "stops": records.Stop,
    "signs": records.Sign,
    "boardings": records.Boarding,
    "lifts": records.Lift,
}


def migrate_format2(archive: zipfile.ZipFile, document: dict[str, Any]) -> Timetable:
    arrays = {
        name: np.frombuffer(archive.read(f"arrays/{name}"), dtype).reshape(shape)
        for name, (dtype, shape) in document["arrays"].items()
    }
    calendars = [
        Calendar(
            title,
            time_zone,
            first_day,
            arrays.pop(f"day_types_{index}"),
            arrays.pop(f"runs_{index}"),
            ordinary,
            list(map(SpecialHours._make, special)),
        )
        for index, (title, time_zone, first_day, ordinary, special) in enumerate(
            document["calendars"]
        )
    ]
    extras = {name: archive.read(f"extras/{name}") for name in document["extras"]}
    feed_trips = FeedTrips.from_items(json.loads(extras.pop("trip_ids", b"[]")))
    document["stations"] = [row[:_STATION_FIELD_COUNT] for row in document["stations"]]
    tables: dict[str, Any] = {
        name: list(starmap(record, document[name])) for name, record in _RECORD_TYPES.items()
    }
    if len(calendars) > 1:
        _assign_feeds(tables["lines"], tables["stations"], calendars)
    timetable = Timetable(
        records.About(*document["about"]),
        calendars=calendars,
        transfers=arrays.pop("transfers"),
        walks=arrays.pop("walks"),
        trips=Trips(**arrays, trip_headway=np.zeros_like(arrays["trip_start"])),
        extras=extras,
        feed_trips=feed_trips,
        **tables,
    )
    return _assign_fare_fields(timetable)


def _assign_fare_fields(timetable: Timetable) -> Timetable:
    """Return `timetable` with the route, agency and zone ids that format 2 held in its fares."""
    documents = [
        json.loads(timetable.extras.get(FARES + calendar.id_prefix, b"{}"))
        for calendar in timetable.calendars
    ]
    if not any(documents):
        return timetable
    lines = []
    for line in timetable.lines:
        route_id = line.id.removeprefix(timetable.calendars[line.feed].id_prefix)
        agency_id = documents[line.feed].get("agencies", {}).get(route_id, "")
        lines.append(line._replace(route_id=route_id, agency_id=agency_id))
    stations, trips = timetable.stations, timetable.trips
    stops = [stop._replace(zone_id=stations[stop.station].zone) for stop in timetable.stops]
    for stop, index in sorted(set(zip(trips.call_stop.data, trips.call_line.data, strict=True))):
        line = lines[index]
        zones = documents[line.feed].get("zones", {}).get(line.route_id, {})
        station_id = stations[stops[stop].station].id
        if zone := zones.get(station_id.removeprefix(timetable.calendars[line.feed].id_prefix)):
            stops[stop] = stops[stop]._replace(zone_id=zone)
    return replace(timetable, lines=lines, stops=stops)


def _assign_feeds(
    lines: list[records.Line], stations: list[records.Station], calendars: list[Calendar]
) -> None:
    """Set `Line.feed` and `Calendar.id_prefix` from the ids. Stations are in feed order."""
    prefixes = list(dict.fromkeys(station.id.partition(":")[0] for station in stations))
    calendars[:] = [
        calendar._replace(id_prefix=f"{prefix}:")
        for calendar, prefix in zip(calendars, prefixes, strict=True)
    ]
    lines[:] = [line._replace(feed=prefixes.index(line.id.partition(":")[0])) for line in lines]
