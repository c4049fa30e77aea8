"""One feed as a timetable."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from itertools import permutations

import numpy as np

from tubeplan.arrays import BoolArray, IntArray, sort_unique
from tubeplan.sources.gtfs.calendar import build_calendar, find_ordinary_monday
from tubeplan.sources.gtfs.calls import TripCalls, read_calls
from tubeplan.sources.gtfs.fares import read_fares
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.sources.gtfs.naming import assign_places, join_titles
from tubeplan.sources.gtfs.routes import CROSSING_MODES, KERBSIDE_MODES, read_agencies, read_lines
from tubeplan.sources.gtfs.stops import build_stations, read_stops
from tubeplan.sources.gtfs.through import add_through_trips
from tubeplan.sources.gtfs.transfers import (
    build_footpaths,
    filter_effective_rules,
    find_transfer_only_stops,
    read_transfers,
    resolve_transfers,
)
from tubeplan.sources.gtfs.translations import Translations
from tubeplan.sources.gtfs.trips import build_trips, collect_stop_sequences, read_trips
from tubeplan.sources.gtfs.vehicles import Vehicles
from tubeplan.sources.gtfs.walking import Layout, PathwaySeconds
from tubeplan.timetable.feed_trips import FeedTrips, ThroughPart
from tubeplan.timetable.records import About, StopTable
from tubeplan.timetable.rules import FORBIDDEN, expand_rules
from tubeplan.timetable.timetable import Timetable

STAGE_COUNT = 4


def read_feed(
    feed: Feed, modes: Sequence[str], day: date | None, begin_stage: Callable[[str], None]
) -> Timetable:
    """Return the timetable of `feed`, with no station labels. `begin_stage` reports progress."""
    begin_stage("routes and calendar")
    agency_names, time_zone = read_agencies(feed)
    translations = Translations(feed)
    lines, route_ids = read_lines(feed, modes, translations, agency_names)
    stops = read_stops(feed)
    frame, all_trip_ids, dates, services = read_trips(feed, lines, route_ids)

    begin_stage("stop times")
    calls, stop_signs, called_ids = read_calls(feed, frame["trip_id"], all_trip_ids, stops)
    transfer_rows = read_transfers(feed, stops)
    has_calls = np.flatnonzero(np.bincount(calls.stop))
    transfer_only = find_transfer_only_stops(transfer_rows, stops, has_calls, called_ids)
    served, call_platform = _renumber(calls.stop, transfer_only)
    used_lines, call_line = _renumber(frame["line"].to_numpy()[calls.trip])
    feed.dropped["routes with no trips"] += len(lines) - len(used_lines)
    served_stops = [stops[index] for index in served]
    lines = [lines[index] for index in used_lines]
    frame = frame.with_columns(line=used_lines.searchsorted(frame["line"].to_numpy()))
    calls = calls._replace(stop=call_platform)

    def mark_calls(selected_modes: Sequence[str]) -> BoolArray:
        return np.array([line.mode in selected_modes for line in lines])[call_line]

    begin_stage("stations and transfers")
    trip_ids, line_ids = frame["trip_id"].to_list(), [line.id for line in lines]
    listed = resolve_transfers(transfer_rows, served_stops, line_ids, trip_ids, calls)
    crossings = _list_crossings(calls.select_calls(mark_calls(CROSSING_MODES)))
    is_kerbside_stop = (
        np.bincount(calls.stop[~mark_calls(KERBSIDE_MODES)], minlength=len(served)) == 0
    )
    stations, platforms = build_stations(
        stops, served_stops, is_kerbside_stop, crossings, translations, time_zone
    )
    pathway_seconds: PathwaySeconds = {}
    if feed.has_table("pathways"):
        from tubeplan.sources.gtfs.pathways import apply_pathways  # SciPy is slow to import

        platforms, pathway_seconds = apply_pathways(feed, stops, served, platforms)
    station = [platform.station for platform in platforms]
    linked = {(station[a], station[b]) for (a, b), t in listed.seconds.items() if t != FORBIDDEN}
    stations = assign_places(stations, linked, _list_segments(calls, np.array(station)))
    layout = Layout(stations, StopTable.from_records(platforms), is_kerbside_stop, pathway_seconds)
    footpaths = build_footpaths(layout, listed, crossings)
    frequency_ids = feed.read_table("frequencies", ["trip_id"], must_exist=False)["trip_id"]
    frequency_trips = set(frame["trip_id"].is_in(frequency_ids.implode()).arg_true())
    rules = filter_effective_rules(footpaths, calls, frequency_trips)
    expanded = expand_rules(
        platforms, footpaths.transfers, rules, calls.stop, call_line, calls.trip
    )

    begin_stage("trips")
    stop_names = [
        served_stops[index if stop.copy_of < 0 else stop.copy_of].name
        for index, stop in enumerate(expanded.stops)
    ]
    calls = calls._replace(stop=expanded.call_stop)
    trips, signs = build_trips(feed, frame, all_trip_ids, calls, stop_signs, stop_names)
    title = join_titles(list(dict.fromkeys(agency_names.values()))) or "an unnamed agency"
    calendar = build_calendar(title, time_zone, dates, services, trips.trip_service, day)
    first, last = calendar.dates
    monday = find_ordinary_monday(calendar, day)
    about = About(
        title,
        time_zone,
        str(monday),
        [f"GTFS feed of {title}."],
        [f"The feed of {title} runs from {first} to {last}."],
    )
    timetable = Timetable(
        *(about, lines, stations, expanded.stops, signs, trips, [calendar]),
        *(expanded.transfers, footpaths.walks),
    )
    trip_names = [[key] for key in trip_ids]
    parts: list[ThroughPart] = []
    if listed.links or (frame["block_id"] != "").any():
        vehicles = Vehicles(timetable, services)
        joins = vehicles.find_joins(frame["block_id"].to_list(), listed.links)
        timetable, services, trip_names, parts = add_through_trips(
            vehicles, joins, services, trip_names
        )
        calendar = build_calendar(title, time_zone, dates, services, trips.trip_service, day)
    sequences = collect_stop_sequences(calls, len(frame))
    return replace(
        timetable,
        calendars=[calendar],
        extras=read_fares(feed, served_stops, monday),
        feed_trips=FeedTrips.from_items(
            trip_names, frame["direction_id"].to_list(), *sequences, parts
        ),
    )


def _renumber(values: IntArray, extra_values: Sequence[int] = ()) -> tuple[IntArray, IntArray]:
    """Return the distinct `values` and `extra_values`, and the index of each value among them."""
    occurs = np.bincount(values, minlength=max(extra_values, default=0) + 1) > 0
    occurs[list(extra_values)] = True
    return np.flatnonzero(occurs), (occurs.cumsum(dtype=np.int32) - 1)[values]


def _list_segments(calls: TripCalls, station: IntArray) -> set[tuple[int, int]]:
    """Return the pairs of stations that are consecutive on a trip."""
    call_station = station[calls.stop]
    keys = sort_unique(
        (call_station[:-1] << 32 | call_station[1:])[calls.trip[:-1] == calls.trip[1:]]
    )
    return {divmod(key, 2**32) for key in keys.tolist()}


def _list_crossings(calls: TripCalls) -> set[tuple[int, int]]:
    """Return the pairs of platforms that share a trip in `calls`."""
    sequences = {tuple(stops.tolist()) for stops in np.split(calls.stop, calls.indptr[1:-1])}
    return {(a, b) for stops in sequences for a, b in permutations(stops, 2) if a != b}
