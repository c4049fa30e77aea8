"""National Rail's stations and trains around London, from a table of calls and sampled patterns.

The table names no operators, so each train's line is identified from its calls.
"""

import csv
import gzip
import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, pairwise
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tubeplan.sources.tfl.counts import make_link_key
from tubeplan.sources.tfl.lines import LINES, RAIL
from tubeplan.sources.tfl.rail_inference import (
    LinkDepartures,
    infer_missing_trips,
    restore_omitted_calls,
)
from tubeplan.sources.tfl.rail_patterns import read_pattern_trips, repeat_recorded_trips
from tubeplan.sources.tfl.recorded import Call, RecordedTrip, RunSchedule, group_by_run
from tubeplan.sources.tfl.stations import RAIL_ID_PREFIX, StopPoint, map_name
from tubeplan.sources.tfl.table import load_rail_table, parse_clock_seconds
from tubeplan.sources.tfl.topology import read_rows
from tubeplan.timetable.geography import measure_distance
from tubeplan.timetable.records import Station
from tubeplan.timetable.text import normalize_name

CENTRE_CRS, RADIUS_METRES = "CHX", 36_000
SAME_STATION_METRES = 8000  # large, because a few of the published positions are wrong
MIN_CALLING_SHARE = 0.6  # of a TfL route's stops; a train with fewer calls is another operator's
MIN_RETURN_SHARE = 0.25  # of a hop's trips, which must also run in reverse
MIN_REGULAR_TRIPS = 10  # over a hop, in the three services together
MIN_TIMING_SAMPLES = 8
MIN_PADDING_SECONDS = 120
OVERGROUND_LINES = {line.id for line in LINES if line.mode == "overground"}
_TERMINUS_PREFIX = re.compile(r"^London (?!Bridge|Fields|Road)")


class NationalRail(NamedTuple):
    stops: list[StopPoint]
    schedules: list[RunSchedule]  # National Rail's, and the Overground's that run both ways
    # By link of the Overground or Elizabeth line: running time, then dwell time at its end.
    hop_seconds: dict[str, list[int]]
    platform_counts: dict[str, int]  # by stop id
    wheelchair_boarding: dict[str, int]  # by stop id, with GTFS's values


def read_national_rail(
    directory: Path,
    stations: Mapping[str, Station],
    routes: Mapping[str, Sequence[Sequence[str]]],
    hop_minutes: Mapping[str, float],
) -> NationalRail:
    """Read the files in `directory`.

    The other parameters are TfL's: `stations` by stop id, `routes` by line, `hop_minutes` by link.
    """
    settings = load_rail_table()["national_rail"]
    rows = [*read_rows(directory / "stations.csv"), *settings["new_stations"]]
    points = {row["crs"]: _build_stop_point(row) for row in rows}
    shared = dict(_find_shared_stations(points, stations))
    kept = {
        point.id: point._replace(hub=shared[point.id].id) if point.id in shared else point
        for crs, point in points.items()
        if point.id in shared
        or crs in settings["beyond"]
        or measure_distance(point, points[CENTRE_CRS]) <= RADIUS_METRES
    }
    names = {point.id: map_name(point.name) for point in points.values()}
    names |= {stop: station.name for stop, station in shared.items()}
    recorded, platforms = _read_calls(directory / "calls-2024-12.csv.gz")

    @cache
    def match_tfl_line(stops: tuple[str, ...]) -> tuple[str, Sequence[str]] | None:
        """Return the TfL line that calls at `stops`, and its own ids for them."""
        if all(stop in shared for stop in stops):
            called = [names[stop] for stop in stops]
            for line in LINES:
                for route in routes.get(line.id, ()):
                    if route_stops := _match_route(called, route, stations):
                        return line.id, route_stops
        return None

    tfl_trips, rail_trips = [], []
    for trip in recorded:
        if match := match_tfl_line(trip.stops):
            calls = (
                call._replace(stop=stop) for call, stop in zip(trip.calls, match[1], strict=True)
            )
            tfl_trip = trip._replace(line=match[0], calls=tuple(calls))
            tfl_trips.append(_remove_padding(tfl_trip, stations, hop_minutes))
        elif sum(stop in kept for stop in trip.stops) > 1:
            rail_trips.append(trip)
    overground_trips = [trip for trip in tfl_trips if trip.line in OVERGROUND_LINES]
    sampled = [*read_pattern_trips(directory), *repeat_recorded_trips(rail_trips)]
    departures = LinkDepartures(rail_trips, kept)
    rail_trips += [trip for trip in sampled if not departures.is_duplicate(trip)]
    rail_trips += infer_missing_trips(rail_trips, kept)
    trips = [
        *_drop_fragments([_clip_trip(trip, kept, names) for trip in rail_trips]),
        *_drop_fragments(list(restore_omitted_calls(overground_trips, routes))),
    ]
    timed = (trip for trip in tfl_trips if trip.line in {"elizabeth", *OVERGROUND_LINES})
    flags = {
        RAIL_ID_PREFIX + row["crs"]: int(row["wheelchair_boarding"])
        for row in read_rows(directory / "step-free.csv")
    }
    return NationalRail(
        list(kept.values()),
        group_by_run(map(_assign_operator, trips)),
        _average_hop_seconds(timed, stations),
        {stop: len(platforms[stop]) for stop in kept},
        {stop: flags.get(stop, 0) for stop in kept},
    )


def _build_stop_point(row: Mapping[str, str]) -> StopPoint:
    default_name = _TERMINUS_PREFIX.sub("", row["name"])
    name = load_rail_table()["national_rail"]["names"].get(row["crs"], default_name)
    stop_id = RAIL_ID_PREFIX + row["crs"]
    return StopPoint(stop_id, name, float(row["lat"]), float(row["lon"]), stop_id, "", RAIL)


def _find_shared_stations(
    points: Mapping[str, StopPoint], stations: Mapping[str, Station]
) -> Iterator[tuple[str, Station]]:
    """Yield each id in `points` with the nearest of `stations` that has its name or hub."""
    by_key = defaultdict(list)
    for station in stations.values():
        for key in (*map(normalize_name, (station.name, *station.aliases)), *station.codes):
            by_key[key].append(station)
    for crs, point in points.items():
        matches = by_key[normalize_name(map_name(point.name))] + by_key[f"HUB{crs}"]
        nearest = min(matches, key=lambda station: measure_distance(point, station), default=None)
        if nearest and measure_distance(point, nearest) <= SAME_STATION_METRES:
            yield point.id, nearest


def _read_calls(path: Path) -> tuple[list[RecordedTrip], dict[str, set[str]]]:
    """Return the trips in `path`, and the platform numbers by stop id."""
    trips, platforms, parse = defaultdict(list), defaultdict(set), cache(parse_clock_seconds)
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            stop = RAIL_ID_PREFIX + row["crs"]
            call = Call(stop, parse(row["arrival"]), parse(row["departure"]))
            trips[row["day"], row["trip"]].append(call)
            if row["platform"].isdecimal():
                platforms[stop].add(row["platform"])
    return [RecordedTrip(key[0], RAIL, tuple(calls)) for key, calls in trips.items()], platforms


def _match_route(
    names: Sequence[str], route: Sequence[str], stations: Mapping[str, Station]
) -> list[str]:
    """Return the stops of `route` at `names`, or none unless its stopping trains call so."""
    position = {stations[stop].name: index for index, stop in enumerate(route)}
    calls = [position.get(name, -1) for name in names]
    in_order = calls[0] >= 0 and all(a < b for a, b in pairwise(calls))
    stopping = in_order and len(calls) - 1 >= MIN_CALLING_SHARE * (calls[-1] - calls[0])
    return [route[call] for call in calls] if stopping else []


def _remove_padding(
    trip: RecordedTrip, stations: Mapping[str, Station], hop_minutes: Mapping[str, float]
) -> RecordedTrip:
    """Return `trip` with TfL's later time for its last hop, if that is much shorter."""
    *_, previous, last = trip.calls
    key = make_link_key(trip.line, stations[previous.stop].name, stations[last.stop].name)
    arrival = previous.departure + 60 * math.ceil(hop_minutes.get(key, 0))
    if key not in hop_minutes or last.arrival - arrival < MIN_PADDING_SECONDS:
        return trip
    return trip._replace(calls=(*trip.calls[:-1], Call(last.stop, arrival, arrival)))


def _clip_trip(trip: RecordedTrip, stops: Container[str], names: Mapping[str, str]) -> RecordedTrip:
    """Return `trip` with only its calls at `stops`."""
    terminus = trip.calls[-1].stop
    return trip._replace(
        calls=tuple(call for call in trip.calls if call.stop in stops),
        towards="" if terminus in stops else names[terminus],
    )


def _assign_operator(trip: RecordedTrip) -> RecordedTrip:
    """Return `trip` with the line that london-rail.toml gives to trains with its calls."""
    codes = {stop.removeprefix(RAIL_ID_PREFIX) for stop in trip.stops}
    for line, signatures in load_rail_table()["national_rail"]["operators"].items():
        if trip.line == RAIL and any(map(codes.issuperset, signatures)):
            return trip._replace(line=line)
    return trip


def _drop_fragments(trips: Sequence[RecordedTrip]) -> list[RecordedTrip]:
    """Return `trips` less those with few return trips on most hops, or none on a regular hop."""
    patterns = Counter(trip.stops for trip in trips)
    link_counts: Counter[tuple[str, str]] = Counter()
    for stops, count in patterns.items():
        link_counts.update(dict.fromkeys(combinations(stops, 2), count))

    def is_complete(stops: Sequence[str]) -> bool:
        hops = [(link_counts[a, b], link_counts[b, a]) for a, b in pairwise(stops)]
        one_way = any(forward >= MIN_REGULAR_TRIPS and not reverse for forward, reverse in hops)
        balanced = (reverse >= MIN_RETURN_SHARE * forward for forward, reverse in hops)
        return not one_way and fmean(balanced) > 0.5

    complete = set(filter(is_complete, patterns))
    return [trip for trip in trips if trip.stops in complete]


def _average_hop_seconds(
    trips: Iterable[RecordedTrip], stations: Mapping[str, Station]
) -> dict[str, list[int]]:
    """Return each link's mean running and dwell time, without last hops, which are padded."""
    samples: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for trip in trips:
        for start, end in pairwise(trip.calls[:-1]):
            key = make_link_key(trip.line, stations[start.stop].name, stations[end.stop].name)
            samples[key].append((end.arrival - start.departure, end.departure - end.arrival))
    return {
        key: [round(fmean(column)) for column in zip(*times, strict=True)]
        for key, times in sorted(samples.items())
        if len(times) >= MIN_TIMING_SAMPLES
    }
