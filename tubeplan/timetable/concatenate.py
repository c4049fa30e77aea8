"""Several timetables as one, with their indexes offset and nothing else changed."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.timetable.feed_trips import FeedTrips
from tubeplan.timetable.timetable import CROWDING, FARES, Timetable
from tubeplan.timetable.trips import Trips


def concatenate_timetables(parts: Sequence[Timetable]) -> Timetable:
    """Return `parts` end to end, with no transfers or walks between them.

    The first part keeps its indexes, and supplies `about` and `extras`. The others add their
    sources, limits, realtime URLs and fares. `array_extras` are dropped, as they may be stale.
    """
    combined = parts[0]
    for part in parts[1:]:
        combined = _append_timetable(combined, part)
    return combined


def _append_timetable(first: Timetable, second: Timetable) -> Timetable:
    station_offset, stop_offset, line_offset = map(len, (first.stations, first.stops, first.lines))
    area_offset = 1 + max(
        int(first.stop_columns.areas.values.max(initial=0)),
        int(first.station_columns.street_area.max(initial=0)),
        *(area for lift in first.lifts for area in lift.areas),
    )
    time_zone = first.about.time_zone
    stations = [
        station._replace(
            place=station.place + station_offset,
            street_area=station.street_area + area_offset,
            time_zone="" if (zone := second.get_time_zone(index)) == time_zone else zone,
        )
        for index, station in enumerate(second.stations)
    ]
    stops = [
        stop._replace(
            station=stop.station + station_offset,
            copy_of=stop.copy_of + stop_offset * (stop.copy_of >= 0),
            areas=[area + area_offset for area in stop.areas],
        )
        for stop in second.stops
    ]
    boardings = [
        boarding._replace(stop=boarding.stop + stop_offset, line=boarding.line + line_offset)
        for boarding in second.boardings
    ]
    lifts = [
        lift._replace(areas=[area + area_offset for area in lift.areas]) for lift in second.lifts
    ]
    lines = [line._replace(feed=line.feed + len(first.calendars)) for line in second.lines]
    extras = {name: second.extras[name] for name in second.extras if name.startswith(FARES)}
    extras |= first.extras
    if CROWDING in extras:  # it has one value per line
        extras[CROWDING] = json.dumps([*json.loads(extras[CROWDING]), *[0] * len(lines)]).encode()
    service_count = len(first.service_calendar)
    offsets = np.array([service_count, len(first.calendars), service_count], np.int32)
    overrides = _add_offset(second.service_overrides, offsets)
    return Timetable(
        first.about._replace(
            sources=[*first.about.sources, *second.about.sources],
            limits=[*first.about.limits, *second.about.limits],
            realtime_urls=[*first.about.realtime_urls, *second.about.realtime_urls],
        ),
        [*first.lines, *lines],
        [*first.stations, *stations],
        [*first.stops, *stops],
        [*first.signs, *second.signs],
        _append_trips(first, second.trips),
        [*first.calendars, *second.calendars],
        np.vstack([first.transfers, second.transfers + np.array([stop_offset] * 2 + [0, 0])]),
        np.vstack([first.walks, second.walks + np.array([station_offset] * 2 + [0, 0])]),
        [*first.boardings, *boardings],
        [*first.lifts, *lifts],
        extras,
        feed_trips=_append_feed_trips(first, second.feed_trips),
        source_format=min(first.source_format, second.source_format),
        service_overrides=np.vstack([first.service_overrides, overrides]),
    )


def _add_offset(indexes: IntArray, offset: int | IntArray) -> IntArray:
    """Return `indexes` plus `offset`, keeping each -1."""
    return np.where(indexes < 0, indexes, indexes + offset)


def _append_trips(timetable: Timetable, second: Trips) -> Trips:
    first = timetable.trips
    offsets = {
        "pattern_bounds": len(first.call_stop),
        "call_stop": len(timetable.stops),
        "call_line": len(timetable.lines),
        "call_sign": len(timetable.signs),
        "timing_pattern": len(first.pattern_flags),
        "trip_timing": len(first.timing_pattern),
        "trip_service": len(timetable.service_calendar),
        "trip_name": len(timetable.trip_ids),
    }
    added = replace(second, pattern_bounds=second.pattern_bounds[1:]).get_arrays()
    added |= {name: _add_offset(added[name], offset) for name, offset in offsets.items()}
    return Trips(
        **{name: np.append(array, added[name]) for name, array in first.get_arrays().items()}
    )


def _append_feed_trips(timetable: Timetable, second: FeedTrips) -> FeedTrips:
    first = timetable.feed_trips
    parts = second.through_parts.copy()
    parts[:, :2] += len(timetable.trips.trip_start)
    return FeedTrips.from_items(
        [*first.ids, *second.ids],
        np.append(first.direction, second.direction).tolist(),
        np.append(first.sequence, _add_offset(second.sequence, len(first.stop_sequences))).tolist(),
        [*first.stop_sequences, *second.stop_sequences],
        np.vstack([first.through_parts, parts]).tolist(),
    )
