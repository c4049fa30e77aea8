"""Lines and trips that several feeds of one network share, as `Timetable.service_overrides`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tubeplan.arrays import IntArray, build_indptr, expand_csr_rows, hash_rows, sort_unique
from tubeplan.sources.gtfs.nearby import find_close_pairs, to_cartesian
from tubeplan.timetable.components import label_components
from tubeplan.timetable.text import normalize_names
from tubeplan.timetable.timetable import ANY_SERVICE, Timetable

SAME_STATION_METRES = 100
MIN_SHARE = 0.5  # of a line's stations, or of an agency's lines, that another feed must cover

type _Override = tuple[int, int]  # another calendar, and one of its services or ANY_SERVICE


def add_service_overrides(timetable: Timetable, *, match_agencies: bool) -> Timetable:
    """Return `timetable` with overrides for the lines and trips that are in two feeds.

    Lines match by name, mode and stations. With `match_agencies`, the agency's name may match
    instead of the line's.
    """
    trips, lines = timetable.trips, timetable.lines
    call_group = _group_stations(timetable)[timetable.stop_station[trips.call_stop]]
    line_names = normalize_names([_strip_feed_name(timetable, line) for line in range(len(lines))])
    covering_feeds = _find_covering_feeds(timetable, call_group, line_names, match_agencies)
    trip_line = trips.trip_line
    candidates = np.flatnonzero(np.array(list(map(bool, covering_feeds)))[trip_line])
    overrides: dict[int, set[_Override]] = {
        trip: {(feed, ANY_SERVICE) for feed in covering_feeds[line]}
        for trip, line in zip(candidates.tolist(), trip_line[candidates].tolist(), strict=True)
    }
    keys = list(zip(line_names, timetable.line_columns.mode, strict=True))
    for trip, override in _find_duplicates(timetable, call_group, keys, trip_line):
        overrides.setdefault(trip, set()).add(override)
    return _split_services(timetable, overrides) if overrides else timetable


def _strip_feed_name(timetable: Timetable, line: int) -> str:
    """Return the name of `line` without the suffix that an earlier merge added."""
    record = timetable.lines[line]
    return record.name.removesuffix(f" ({timetable.calendars[record.feed].id_prefix[:-1]})")


def _group_stations(timetable: Timetable) -> IntArray:
    """Return, by station, a number that it shares with its counterparts in other feeds."""
    count, place = len(timetable.stations), timetable.station_columns.place
    feed = np.zeros(count, int)
    call_station = timetable.stop_station[timetable.trips.call_stop]
    feed[call_station] = timetable.line_columns.feed[timetable.trips.call_line]
    pairs = find_close_pairs(to_cartesian(timetable.station_positions), SAME_STATION_METRES)
    is_across_feeds = feed[pairs[:, 0]] != feed[pairs[:, 1]]
    pairs = place[pairs[is_across_feeds]]
    return np.array(label_components(count, pairs.tolist()))[place]


def _find_covering_feeds(
    timetable: Timetable, call_group: IntArray, line_names: Sequence[str], match_agencies: bool
) -> list[set[int]]:
    """Return, by line, the other feeds that have a version of that line."""
    lines = list(timetable.lines)
    agencies = normalize_names([line.agency_name * match_agencies for line in lines])
    groups_by_line, lines_by_group = defaultdict(list), defaultdict(list)
    for key in sort_unique(call_group << 32 | timetable.trips.call_line).tolist():
        group, index = divmod(key, 2**32)
        groups_by_line[index].append(group)
        lines_by_group[group].append(index)

    def is_version(line_index: int, other: int) -> bool:
        return (
            lines[line_index].feed != lines[other].feed
            and lines[line_index].mode == lines[other].mode
            and (
                line_names[line_index] == line_names[other]
                or agencies[line_index] == agencies[other] != ""
            )
        )

    covering = []
    for index in range(len(lines)):
        station_counts = Counter(
            feed
            for group in groups_by_line[index]
            for feed in {
                lines[other].feed for other in lines_by_group[group] if is_version(index, other)
            }
        )
        covering.append(_select_majority(station_counts, len(groups_by_line[index])))
    # A feed that covers most of an agency's lines also replaces the lines that it has withdrawn.
    agency_lines = defaultdict(list)
    for index, line in enumerate(lines if match_agencies else ()):
        agency_lines[line.feed, line.agency_id, line.mode].append(index)
    for line_indices in agency_lines.values():
        feeds = _select_majority(
            Counter(feed for i in line_indices for feed in covering[i]), len(line_indices)
        )
        for index in line_indices:
            covering[index] |= feeds
    return covering


def _select_majority(counts: Counter[int], total: int) -> set[int]:
    return {key for key, count in counts.items() if count > MIN_SHARE * total}


def _find_duplicates(
    timetable: Timetable,
    call_group: IntArray,
    line_keys: Sequence[tuple[str, str]],
    trip_line: IntArray,
) -> Iterator[tuple[int, _Override]]:
    """Yield each trip with the line name, stations and times of a trip in an earlier feed."""
    trips, line_feed = timetable.trips, timetable.line_columns.feed
    feed_counts = Counter(key for key, _ in set(zip(line_keys, line_feed.tolist(), strict=True)))
    is_shared = np.array([feed_counts[key] > 1 for key in line_keys])
    candidates = np.flatnonzero(is_shared[trip_line])
    if not len(candidates):
        return
    timings = sort_unique(trips.trip_timing[candidates])
    owner, calls = expand_csr_rows(trips.pattern_bounds, trips.timing_pattern[timings])
    times = expand_csr_rows(trips.timing_bounds, timings)[1]
    columns = (
        call_group[calls],
        trips.call_flags[calls],
        trips.arrivals[times],
        trips.departures[times],
    )
    hashes = hash_rows(build_indptr(owner, len(timings)), *columns)
    hashes = hashes[timings.searchsorted(trips.trip_timing[candidates])]
    trip_columns = trip_line, trips.trip_start, trips.trip_service
    services_by_key: dict[object, set[_Override]] = defaultdict(set)
    for trip, timing_hash, line, start, service in zip(
        candidates.tolist(),
        hashes.tolist(),
        *(column[candidates].tolist() for column in trip_columns),
        strict=True,
    ):  # trips are in feed order
        feed = line_feed.item(line)
        equal = services_by_key[
            line_keys[line], timetable.calendars[feed].time_zone, timing_hash, start
        ]
        yield from ((trip, override) for override in equal if override[0] != feed)
        equal.add((feed, service))


def _split_services(timetable: Timetable, overrides: dict[int, set[_Override]]) -> Timetable:
    """Return `timetable` with a service for each old service and distinct set of `overrides`."""
    inherited = defaultdict(set)
    for service, *override in timetable.service_overrides.tolist():
        inherited[service].add(tuple(override))
    trip_keys = [
        (service, tuple(sorted(overrides.get(trip, ()))))
        for trip, service in enumerate(timetable.trips.trip_service.tolist())
    ]
    old_count = len(timetable.service_calendar)
    keys = sorted({*trip_keys, *((service, ()) for service in range(old_count))})
    index_of = {key: index for index, key in enumerate(keys)}
    # An override refers to the copy of a service that has no new overrides.
    rows = [
        (
            index,
            feed,
            other_service if other_service == ANY_SERVICE else index_of[other_service, ()],
        )
        for index, (service, new_overrides) in enumerate(keys)
        for feed, other_service in sorted({*new_overrides, *inherited[service]})
    ]
    source = np.array([service for service, _ in keys])
    first_services = build_indptr(timetable.service_calendar, len(timetable.calendars))
    calendars = [
        calendar._replace(
            runs=calendar.runs[:, source[timetable.service_calendar[source] == feed] - first]
        )
        for feed, (calendar, first) in enumerate(
            zip(timetable.calendars, first_services, strict=False)
        )
    ]
    trip_service = np.array([index_of[key] for key in trip_keys], np.int32)
    return replace(
        timetable,
        calendars=calendars,
        trips=replace(timetable.trips, trip_service=trip_service),
        service_overrides=np.array(rows, np.int32),
    )
