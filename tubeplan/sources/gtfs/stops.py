"""A feed's stops, as platforms grouped into stations."""

import math
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
import polars as pl

from tubeplan.arrays import BoolArray
from tubeplan.sources.gtfs.cells import check_time_zones, parse_column, parse_enum, sanitize_text
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.sources.gtfs.nearby import find_close_pairs, locate_points, measure_pairs
from tubeplan.sources.gtfs.translations import Translations
from tubeplan.timetable.records import Station, Stop
from tubeplan.timetable.text import normalize_names

# Parentless stops of one name form a station if they are this close, up to these diameters.
NAMESAKE_METRES, MAX_DIAMETER_METRES, MAX_KERB_DIAMETER_METRES = 200, 400, 100
ACCESSIBLE, INACCESSIBLE = 1, 2  # values of wheelchair_boarding
STATION, ENTRANCE, BOARDING_AREA = 1, 2, 4  # values of location_type
_COPY_NUMBER = re.compile(r"(_\d+)+$")


class FeedStop(NamedTuple):
    id: str
    name: str
    lat: float
    lon: float
    parent: str
    code: str
    zone: str
    wheelchair: int
    time_zone: str
    platform_code: str
    location_type: int


def read_stops(feed: Feed) -> list[FeedStop]:
    """Return every row of stops.txt, with its parent's time zone and any values that it lacks."""
    optional = "parent_station", "stop_code", "zone_id", "wheelchair_boarding", "stop_timezone"
    frame = feed.read_table(
        "stops",
        ["stop_id", "stop_name", "stop_lat", "stop_lon"],
        [*optional, "platform_code", "location_type"],
    )
    frame = feed.drop_duplicates(frame, "stop_id", "stops")
    check_time_zones(frame, "stops", "stop_timezone")
    for column, limit in (("stop_lat", 90), ("stop_lon", 180)):
        number = pl.col(column).cast(pl.Float64, strict=False)
        degrees, expected = pl.when(number.abs() <= limit).then(number), f"from -{limit} to {limit}"
        frame = frame.with_columns(parse_column(frame, "stops", column, degrees, expected))
    lat, lon = pl.col("stop_lat"), pl.col("stop_lon")
    frame = frame.with_columns(
        sanitize_text("stop_name"),
        sanitize_text("zone_id"),
        sanitize_text("stop_code"),
        # Only pathways and transfers need this column, so an unreadable value is read as 0.
        pl.col("location_type")
        .cast(pl.Float64, strict=False)
        .cast(pl.Int8, strict=False)
        .fill_null(0),
        sanitize_text("platform_code"),
        parse_enum(frame, "stops", "wheelchair_boarding", range(3)),
        pl.when(lat.abs() + lon.abs() > 0).then(pl.col("stop_lat", "stop_lon")).otherwise(math.nan),
    )
    stops = {row[0]: FeedStop._make(row) for row in frame.iter_rows()}
    return [_inherit_from_parent(stop, stops.get(stop.parent)) for stop in stops.values()]


def _inherit_from_parent(stop: FeedStop, parent: FeedStop | None) -> FeedStop:
    if parent is None:
        return stop._replace(parent="") if stop.parent else stop
    located = parent if math.isnan(stop.lat) else stop
    return stop._replace(
        lat=located.lat,
        lon=located.lon,
        zone=stop.zone or parent.zone,
        wheelchair=stop.wheelchair or parent.wheelchair,
        time_zone=parent.time_zone,
    )


def build_stations(
    stops: Sequence[FeedStop],
    served: Sequence[FeedStop],
    is_kerbside_stop: BoolArray,
    crossings: Container[tuple[int, int]],
    translations: Translations,
    time_zone: str,
) -> tuple[list[Station], list[Stop]]:
    """Return the stations, and one platform for each of `served`."""
    by_id = {stop.id: stop for stop in stops}
    platforms_by_station = defaultdict(list)
    for platform, group in enumerate(_group_namesakes(served, is_kerbside_stop, crossings)):
        platforms_by_station[served[platform].parent or group].append(platform)
    stations, station_of = [], [0] * len(served)
    for station, station_platforms in enumerate(platforms_by_station.values()):
        records = [served[platform] for platform in station_platforms]
        main = by_id[records[0].parent] if records[0].parent else _move_to_centre(records)
        stations.append(_build_station([main, *records], translations, time_zone))
        for platform in station_platforms:
            station_of[platform] = station
    platforms = [
        Stop(
            station,
            areas=[0] * (stop.wheelchair == ACCESSIBLE),
            surveyed=stop.wheelchair != 0,
            stop_id=stop.id,
            zone_id=stop.zone,
            platform_code=stop.platform_code,
            stop_code=stop.code,
            lat=stop.lat,
            lon=stop.lon,
        )
        for stop, station in zip(served, station_of, strict=True)
    ]
    return stations, platforms


def _group_namesakes(
    served: Sequence[FeedStop], is_kerbside_stop: BoolArray, crossings: Container[tuple[int, int]]
) -> list[int]:
    """Return a group number for each of `served`, shared by close parentless stops of one name.

    Pairs merge nearest first, while the group's diameter is within its limit. Without that limit,
    the stops that are named after one street would form a chain.
    """
    names = normalize_names(
        ["" if stop.parent else _COPY_NUMBER.sub("", stop.name) for stop in served]
    )
    space = locate_points(served)
    pairs = find_close_pairs(space, NAMESAKE_METRES)
    name_codes = np.unique(names, return_inverse=True)[1]
    pairs = pairs[(pairs[:, 0] < pairs[:, 1]) & np.equal(*name_codes[pairs.T])]
    order = np.lexsort((pairs[:, 1], pairs[:, 0], measure_pairs(space, pairs).round(2)))
    groups, points = [[index] for index in range(len(served))], space.tolist()
    for a, b in pairs[order].tolist():
        if not names[a] or groups[a] is groups[b] or (a, b) in crossings:
            continue
        merged = groups[a] + groups[b]
        limit = MAX_KERB_DIAMETER_METRES if is_kerbside_stop[merged].all() else MAX_DIAMETER_METRES
        if all(math.dist(points[i], points[j]) <= limit for i, j in combinations(merged, 2)):
            for index in merged:
                groups[index] = merged
    return [group[0] for group in groups]


def _move_to_centre(records: Sequence[FeedStop]) -> FeedStop:
    """Return the first of `records`, at their mean position."""
    first = records[0]
    north = fmean(stop.lat - first.lat for stop in records)
    east = fmean(math.remainder(stop.lon - first.lon, 360) for stop in records)
    return first._replace(lat=first.lat + north, lon=math.remainder(first.lon + east, 360))


def _build_station(
    records: Sequence[FeedStop], translations: Translations, time_zone: str
) -> Station:
    """Return the station of `records`: its own row, followed by those of its platforms."""
    main = records[0]
    located = next((stop for stop in records if not math.isnan(stop.lat)), main)
    name = _COPY_NUMBER.sub("", main.name or records[1].name) or repr(main.id).strip("'")
    translated = [
        each
        for stop in records
        for each in translations.find_translations("stops", stop.id, stop.name)
    ]
    english = next((each.text for each in translated if each.english), "")
    aliases = [english, *(each.text for each in translated), *(stop.name for stop in records)]
    return Station(
        *(main.id, name, name, located.lat, located.lon),
        place=0,
        zone=records[1].zone,
        aliases=[alias for alias in dict.fromkeys(aliases) if alias not in ("", name)],
        codes=sorted({code for stop in records for code in (stop.id, stop.code)} - {"", main.id}),
        time_zone="" if main.time_zone == time_zone else main.time_zone,
        english="" if english == name else english,
    )
