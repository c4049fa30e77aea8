"""A whole network: its stations, trips, transfers and walks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray, IntArray, build_indptr, sort_unique
from tubeplan.timetable.calendar import Calendar
from tubeplan.timetable.columns import Arrays, IntLists, RaggedColumn, StringLists, group_indexes
from tubeplan.timetable.feed_trips import UNKNOWN, FeedTrips
from tubeplan.timetable.records import (
    About,
    Boarding,
    Lift,
    Line,
    LineTable,
    Sign,
    Station,
    StationTable,
    Stop,
    StopTable,
)
from tubeplan.timetable.trips import Trips

FORMAT_VERSION = 3
# The bits of a walk's flags. A long walk may start or end a journey, but only for a large gain.
GUESSED_WALK, LONG_WALK = 1, 2
LISTED_WALK = 4  # transfers.txt or pathways.txt joins the two stations
STEPPED_WALK = 8  # it has steps; another row may give the same pair a step-free walk
ANY_SERVICE = -1  # in `Timetable.service_overrides`
# Names in `Timetable.extras`.
CROWDING = "crowding"  # described in network/frequency_graph.py
FARES = "fares."  # followed by the feed's `Calendar.id_prefix`


@dataclass(frozen=True, eq=False, repr=False)
class Timetable:
    """Iterating over `stations` or `stops` decodes every record: use the columns in a query."""

    about: About
    lines: Sequence[Line]
    stations: Sequence[Station]
    stops: Sequence[Stop]
    signs: Sequence[Sign]
    trips: Trips
    calendars: Sequence[Calendar]  # one for each feed
    # Every allowed transfer, on one platform too: from stop, to stop, seconds, and seconds when
    # step-free, or -1 if there is no step-free path. int32, sorted by the first two columns.
    transfers: IntArray
    # Street walks that may start or end a journey: from station, to station, seconds and flags.
    # int32, sorted by the first column.
    walks: IntArray
    boardings: Sequence[Boarding] = ()
    lifts: Sequence[Lift] = ()
    # Optional data, checked and read on access: `extras` are compressed, `array_extras` mapped.
    extras: Mapping[str, bytes] = field(default_factory=dict)
    array_extras: Arrays = field(default_factory=dict)
    feed_trips: FeedTrips = field(default_factory=FeedTrips.from_items)
    # The oldest file format that any of this data was read from. Before 3 there are no stop ids,
    # stop positions, stop sequences, directions or headways.
    source_format: int = FORMAT_VERSION
    # For lines and trips that two feeds share: rows of a service, another calendar, and one of that
    # calendar's services or ANY_SERVICE. See `mark_running_services`.
    service_overrides: IntArray = field(default_factory=lambda: np.empty((0, 3), np.int32))

    def __post_init__(self) -> None:
        object.__setattr__(self, "transfers", _sort_rows(self.transfers, key_count=2))
        object.__setattr__(self, "walks", _sort_rows(self.walks, key_count=1))

    @cached_property
    def line_columns(self) -> LineTable:
        return LineTable.from_records(self.lines)

    @cached_property
    def station_columns(self) -> StationTable:
        return StationTable.from_records(self.stations)

    @cached_property
    def stop_columns(self) -> StopTable:
        return StopTable.from_records(self.stops)

    @cached_property
    def modes(self) -> list[str]:
        """The principal mode comes first."""
        return list(dict.fromkeys(self.line_columns.mode))

    @cached_property
    def capabilities(self) -> frozenset[str]:
        """Values of `Capability`."""
        return frozenset(self.about.capabilities)

    @cached_property
    def stop_station(self) -> IntArray:
        return self.stop_columns.station.astype(np.int64)

    @cached_property
    def stop_platform(self) -> IntArray:
        """By stop: its own index, or that of the stop that it is a copy of."""
        copy_of = self.stop_columns.copy_of
        return np.where(copy_of < 0, np.arange(len(copy_of)), copy_of)

    @cached_property
    def station_positions(self) -> FloatArray:
        """By station: latitude and longitude."""
        return np.column_stack([self.station_columns.lat, self.station_columns.lon])

    @cached_property
    def stop_positions(self) -> FloatArray:
        """By stop: latitude and longitude, or its station's where it has none."""
        positions = np.column_stack([self.stop_columns.lat, self.stop_columns.lon])
        return np.where(np.isnan(positions), self.station_positions[self.stop_station], positions)

    @cached_property
    def service_calendar(self) -> IntArray:
        """By `Trips.trip_service`: an index into `calendars`."""
        counts = [calendar.runs.shape[1] for calendar in self.calendars]
        return np.arange(len(counts)).repeat(counts)

    @cached_property
    def stops_at(self) -> IntLists:
        """By station: its stops, in order."""
        return group_indexes(self.stop_station, len(self.stations))

    @cached_property
    def lines_at(self) -> IntLists:
        """By station: the lines that call at it, in order."""
        keys = sort_unique(self.stop_station[self.trips.call_stop] << 32 | self.trips.call_line)
        return RaggedColumn(build_indptr(keys >> 32, len(self.stations)), keys & 0xFFFFFFFF)

    @cached_property
    def boarding_at(self) -> dict[tuple[int, int], Boarding]:
        """By stop and line."""
        return {(boarding.stop, boarding.line): boarding for boarding in self.boardings}

    @property
    def trip_ids(self) -> StringLists:
        """By `Trips.trip_name`: the feed's ids, of which a through trip has several."""
        return self.feed_trips.ids

    def list_line_names(self, station: int) -> list[str]:
        return list(dict.fromkeys(self.lines[line].name for line in self.lines_at[station]))

    def mark_lines(self, *modes: str) -> BoolArray:
        """Return, by line, whether its mode is in `modes`."""
        return np.array([mode in modes for mode in self.line_columns.mode], bool)

    def mark_stops(self, *modes: str) -> BoolArray:
        """Return, by stop, whether a line of one of `modes` calls at it."""
        served = np.zeros(len(self.stops), bool)
        served[self.trips.call_stop[self.mark_lines(*modes)[self.trips.call_line]]] = True
        return served

    def list_stations(self, *modes: str) -> list[int]:
        """Return, in order, the stations at which a line of one of `modes` calls."""
        return list(np.bincount(self.stop_station[self.mark_stops(*modes)]).nonzero()[0].tolist())

    def get_time_zone(self, station: int) -> str:
        return self.stations[station].time_zone or self.about.time_zone

    def mark_running_services(self, day: date) -> BoolArray:
        """Return, by `Trips.trip_service`, whether that service runs on the service date `day`.

        A service with an override does not run if the other calendar's dates are nearer to `day`,
        or are as near and the other service, which has the same trips, runs.
        """
        is_running = np.concatenate([each.runs[each.get_day_type(day)] for each in self.calendars])
        if len(self.service_overrides):
            service, calendar, other_service = self.service_overrides.T
            distance = np.array([each.count_days_outside(day) for each in self.calendars])
            excess = distance[self.service_calendar[service]] - distance[calendar]
            is_overridden = np.where(
                other_service == ANY_SERVICE, excess > 0, (excess >= 0) & is_running[other_service]
            )
            is_running[service[is_overridden]] = False
        return is_running

    def find_trips(self, trip_id: str) -> list[int]:
        """Return the ordinary trips with `trip_id`, with or without its feed's prefix.

        There are several for a frequency-based trip, or where feeds share an id.
        """
        prefixes = dict.fromkeys(["", *(calendar.id_prefix for calendar in self.calendars)])
        names = [self.feed_trips.find_name(prefix + trip_id) for prefix in prefixes]
        return [trip for name in names if name != UNKNOWN for trip in self._trips_by_name[name + 1]]

    def get_stop_sequences(self, trip: int) -> list[int]:
        """Return the `stop_sequence` of each call of an ordinary `trip`, or [] if unknown.

        A stop that the feed lists twice in a row is one call, with the first value.
        """
        name = self.trips.trip_name.item(trip)
        row = UNKNOWN if name == UNKNOWN else self.feed_trips.sequence.item(name)
        return [] if row == UNKNOWN else self.feed_trips.stop_sequences[row]

    def get_direction(self, trip: int) -> int:
        """Return the `direction_id` of an ordinary `trip`, or UNKNOWN."""
        name = self.trips.trip_name.item(trip)
        return UNKNOWN if name == UNKNOWN else int(self.feed_trips.direction.item(name))

    def get_line(self, trip: int) -> Line:
        """Return the line of the first call of `trip`, which has its `route_id` and `agency_id`."""
        pattern = self.trips.timing_pattern[self.trips.trip_timing[trip]]
        return self.lines[int(self.trips.call_line[self.trips.pattern_bounds[pattern]])]

    @cached_property
    def _trips_by_name(self) -> IntLists:
        """By `Trips.trip_name` plus 1."""
        return group_indexes(self.trips.trip_name + 1, len(self.trip_ids) + 1)


def _sort_rows(rows: IntArray, key_count: int) -> IntArray:
    """Return `rows` as int32 with 4 columns, sorted stably by the first `key_count` (1 or 2)."""
    rows = np.ascontiguousarray(rows, np.int32).reshape(-1, 4)
    descending = rows[1:, 0] < rows[:-1, 0]
    if key_count == 2:
        descending |= (rows[1:, 0] == rows[:-1, 0]) & (rows[1:, 1] < rows[:-1, 1])
    return rows[np.lexsort(rows.T[:key_count][::-1])] if descending.any() else rows
