"""London's buses, from a GTFS feed or from a network that already has them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.sources.gtfs.importer import read_gtfs
from tubeplan.sources.tfl.days import DAY_TYPES, TIME_ZONE, build_london_calendar, list_day_types
from tubeplan.timetable.calendar import DAY_SECONDS, Calendar
from tubeplan.timetable.records import BUS, About, Station, Stop
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import INFERRED, SCHEDULED, Trips

# The feed's calendar runs to the end of 2027, but its schedules are those of one school term.
SEASON = date(2026, 6, 20), date(2026, 7, 31)
SYNTHETIC_PREFIX = "Estimated"  # of `route_desc`
ABOUT = About(
    "London Buses",
    TIME_ZONE,
    SEASON[0].isoformat(),
    [
        "Powered by TfL Open Data: bus schedules (June 2026, through JAOS-DEV/tfl-tracker), with "
        "stops and headways through xavier114fch/tfl-open-data, farhanmunim/london-buses, "
        "FinlayRJW/london-live and Y21dawya/Bus_Times_Lite."
    ],
    [
        f"Bus times are those of June 2026, so they are estimates after {SEASON[1]}. Routes whose "
        "times are made from headways are always estimates. Some school routes, and all buses "
        "that TfL does not run, are missing."
    ],
)
_STOP_LETTER = re.compile(r"[A-Z]{1,2}\d{0,2}|\d{1,2}")  # other values are notes, such as "after"
_NO_ROWS = np.empty((0, 4), int)


def read_buses(feed_path: Path) -> Timetable:
    """Return the buses in `feed_path`, with one station per stop, and no transfers or walks."""
    feed = Feed(feed_path, None)
    imported = read_gtfs([feed], [BUS], None)
    routes = feed.read_table("routes", ["route_id"], ["route_desc"])
    synthetic = {key for key, text in routes.iter_rows() if text.startswith(SYNTHETIC_PREFIX)}
    is_synthetic = np.array([line.route_id in synthetic for line in imported.lines])
    trips = imported.trips
    trip_service, calendar = _apply_holidays(trips, imported.calendars[0])
    stops = [
        stop._replace(
            station=index,
            areas=[0],  # every bus has a low floor and a ramp
            surveyed=False,
            platform_code=stop.platform_code if _STOP_LETTER.fullmatch(stop.platform_code) else "",
        )
        for index, stop in enumerate(imported.stops)
    ]
    return Timetable(
        ABOUT,
        [line._replace(id=f"{BUS}-{line.id}", aliases=[]) for line in imported.lines],
        _build_stations(stops, [imported.stations[stop.station] for stop in imported.stops]),
        stops,
        imported.signs,
        replace(
            trips,
            trip_service=trip_service.astype(np.int32),
            trip_kind=np.where(is_synthetic[trips.trip_line], INFERRED, SCHEDULED).astype(np.uint8),
            trip_name=np.full_like(trips.trip_name, -1),  # the feed's trip ids are not TfL's
        ),
        [calendar],
        _NO_ROWS,
        _NO_ROWS,
    )


def extract_buses(london: Timetable) -> Timetable:
    """Return the result of `read_buses` that is appended to the rail network in `london`."""
    trips = london.trips
    first_line = int(london.mark_lines(BUS).argmax())
    first_call = int((trips.call_line >= first_line).argmax())
    first_pattern = int(trips.call_pattern[first_call])
    first_timing = int((trips.timing_pattern >= first_pattern).argmax())
    first_trip = int((trips.trip_timing >= first_timing).argmax())
    first_stop = int(trips.call_stop[first_call:].min())
    first_sign = 1 + int(trips.call_sign[:first_call].max())
    first_station = london.stops[first_stop].station
    starts = {
        "pattern": first_pattern,
        "call": first_call,
        "timing": first_timing,
        "trip": first_trip,
        "arrivals": trips.timing_bounds[first_timing],
        "departures": trips.timing_bounds[first_timing],
    }  # by the first word of an array's name
    offsets = {
        "pattern_bounds": first_call,
        "call_stop": first_stop,
        "call_line": first_line,
        "call_sign": first_sign,
        "timing_pattern": first_pattern,
        "trip_timing": first_timing,
        "trip_service": london.calendars[0].runs.shape[1],
    }
    arrays = {
        name: array[starts[name.partition("_")[0]] :] - offsets.get(name, 0)
        for name, array in trips.get_arrays().items()
    }
    return Timetable(
        ABOUT,
        [line._replace(feed=0) for line in london.lines[first_line:]],
        [
            station._replace(place=station.place - first_station, street_area=0)
            for station in london.stations[first_station:]
        ],
        [
            stop._replace(station=index, areas=[0])
            for index, stop in enumerate(london.stops[first_stop:])
        ],
        london.signs[first_sign:],
        Trips(**arrays),
        london.calendars[1:],
        _NO_ROWS,
        _NO_ROWS,
    )


def _apply_holidays(trips: Trips, calendar: Calendar) -> tuple[IntArray, Calendar]:
    """Return a service for each of `trips`, and a calendar of those with London's holidays."""
    is_late = trips.trip_start + trips.timing_seconds[trips.trip_timing] > DAY_SECONDS
    keys, trip_service = np.unique(trips.trip_service * 2 + is_late, return_inverse=True)
    runs = np.zeros((len(DAY_TYPES), len(keys)), bool)
    for service, key in enumerate(keys.tolist()):
        for weekday, feed_day_type in enumerate(calendar.ordinary):
            for day_type, _ in list_day_types(weekday, False, bool(key % 2), ()):
                runs[day_type, service] = calendar.runs[feed_day_type, key // 2]
    # The rail calendar has the holidays' notices.
    return trip_service, build_london_calendar(runs)._replace(
        title=ABOUT.title, special_hours=[], season=[day.toordinal() for day in SEASON]
    )


def _build_stations(stops: Sequence[Stop], groups: Sequence[Station]) -> list[Station]:
    """Return a station for each of `stops`, with the name and place of its item in `groups`."""
    keys = [
        (group.name, f"stop {stop.platform_code}" if stop.platform_code else "bus stop")
        for stop, group in zip(stops, groups, strict=True)
    ]
    key_counts, code_counts = Counter(keys), Counter(stop.stop_code for stop in stops)
    stations = []
    for stop, group, (name, qualifier) in zip(stops, groups, keys, strict=True):
        if key_counts[name, qualifier] > 1:
            qualifier += f", {stop.stop_code if code_counts[stop.stop_code] == 1 else stop.stop_id}"
        codes = [stop.stop_code] if stop.stop_code else []
        label = f"{name} ({qualifier})"
        stations.append(
            Station(stop.stop_id, name, label, stop.lat, stop.lon, group.place, codes=codes)
        )
    return stations
