"""A timetable under a filter and a realtime snapshot, which every router searches."""

from collections.abc import Collection, Hashable
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from tubeplan.arrays import BoolArray
from tubeplan.network.active_trips import (
    ActiveTrips,
    ServiceDay,
    TripExtent,
    list_service_days,
    measure_trip_extent,
    select_active_trips,
)
from tubeplan.network.cache import Cache
from tubeplan.network.filters import NetworkFilter
from tubeplan.network.frequency_graph import FrequencyGraph, add_crowding, summarize_patterns
from tubeplan.network.raptor_timetable import RaptorTimetable, build_route_table
from tubeplan.network.step_free import StepFree
from tubeplan.network.transfers import StreetWalks, Transfers, build_transfers
from tubeplan.network.via import ViaStages
from tubeplan.realtime.closure import UNBOUNDED_TIME, Closure
from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS
from tubeplan.timetable.periods import get_time_period
from tubeplan.timetable.timetable import CROWDING, Timetable

if TYPE_CHECKING:
    from tubeplan.realtime.snapshot import Snapshot

BUS = "bus"
# A search tries each span in turn, since a shorter one is quicker to build and to search: the
# hours of requests that share a timetable, and the hours that it extends beyond them. The last
# span extends by `max_cost`.
SPAN_HOURS = ((3, 4), (6, 14), (24, 0))
MARGIN_SECONDS = HOUR_SECONDS  # on the other side of a span, for headways
MIN_RIDE_ALLOWANCE_SECONDS = 12 * HOUR_SECONDS
TYPICAL_JOURNEY_SECONDS = 30 * 60  # a closure that starts this soon affects a typical journey


class FilteredNetwork:
    """All that it derives from trips and transfers is held in `cache`, under `key`."""

    def __init__(
        self,
        timetable: Timetable,
        network_filter: NetworkFilter = NetworkFilter(),  # noqa: B008
        cache: Cache | None = None,
        snapshot: Snapshot | None = None,
    ) -> None:
        self.timetable, self.filter, self.snapshot = timetable, network_filter, snapshot
        self.cache, self.key = cache or Cache(), (network_filter, snapshot)
        self.trips = snapshot.trips if snapshot else timetable.trips
        self.closures = network_filter.closures.union(snapshot.closures if snapshot else ())
        self.stages = ViaStages(timetable, network_filter.via)
        self.stop_count = len(timetable.stops) * self.stages.count
        self.extent: TripExtent = self.cache.get(
            ("extent", snapshot), partial(measure_trip_extent, self.trips)
        )
        # The longest journey: a day before it leaves, and then a ride and its connections.
        longest_ride = -(-self.extent.max_duration // HOUR_SECONDS) * HOUR_SECONDS
        self.max_cost = DAY_SECONDS + MIN_RIDE_ALLOWANCE_SECONDS + longest_ride
        self._describe_span = lru_cache(64)(self._compute_span_key)

    def derive(self, network_filter: NetworkFilter) -> FilteredNetwork:
        """Return this network under `network_filter`, with the same cache and snapshot."""
        if network_filter == self.filter:
            return self
        return FilteredNetwork(self.timetable, network_filter, self.cache, self.snapshot)

    @cached_property
    def every_day(self) -> FilteredNetwork:
        return self.derive(self.filter._replace(service_day=None))

    @cached_property
    def rail(self) -> FilteredNetwork:
        """On every service day, and without buses."""
        closed = self.filter.closed_modes | {BUS}.intersection(self.timetable.modes)
        return self.derive(self.filter._replace(closed_modes=closed, service_day=None))

    @cached_property
    def step_free(self) -> StepFree | None:
        lifts = self.filter.broken_lifts.union(self.snapshot.broken_lifts if self.snapshot else ())
        return StepFree(self.timetable, lifts) if self.filter.step_free else None

    @cached_property
    def is_bus_station(self) -> BoolArray:
        return self.cache.get("bus stations", partial(self._mark_stations_served_only_by, {BUS}))

    @cached_property
    def is_station_closed(self) -> BoolArray:
        is_closed = self._mark_stations_served_only_by(self.filter.closed_modes)
        is_closed[list(self.filter.closed_stations)] = True
        return is_closed

    @cached_property
    def street_walks(self) -> StreetWalks:
        return StreetWalks(self.timetable, self.filter, self.is_station_closed)

    def build_transfers(self) -> Transfers:
        excluded = None
        if BUS in self.filter.closed_modes:
            excluded = self.is_bus_station[self.timetable.stop_station]
        return build_transfers(self.timetable, self.filter, self.step_free, self.stages, excluded)

    def list_active_trips(
        self, start: int, end: int, closures: Collection[Closure] | None = None
    ) -> ActiveTrips:
        """Return the trips under way between two Unix times, with times from `start`."""
        days, margin = self._list_days(start, end), self.extent.max_duration
        closures = [
            closure
            for closure in (self.closures if closures is None else closures)
            if start - margin <= closure.end and closure.start <= end + margin
        ]
        active = select_active_trips(self.timetable, self.snapshot, self.filter, days, (start, end))
        if closures:
            from tubeplan.network.closures import apply_closures

            active = apply_closures(self.timetable, self.trips, active, closures, start)
        return self.stages.copy_trips(active) if self.filter.via else active

    def get_timetable(
        self, time: int, level: int = 0, is_reversed: bool = False, window_seconds: int = 0
    ) -> RaptorTimetable:
        """Return the timetable of `SPAN_HOURS[level]` for requests from the Unix `time`.

        If `is_reversed`, it extends back in time. `window_seconds` extends it further.
        """
        shared_hours, hours = SPAN_HOURS[level]
        seconds_ahead = hours * HOUR_SECONDS or self.max_cost
        seconds_ahead += -(-window_seconds // HOUR_SECONDS) * HOUR_SECONDS
        start = time - time % (shared_hours * HOUR_SECONDS)
        end = start + shared_hours * HOUR_SECONDS
        if is_reversed:
            return self.reverse_timetable(
                self.get_span(start - seconds_ahead, end + MARGIN_SECONDS)
            )
        return self.get_span(start - MARGIN_SECONDS, end + seconds_ahead)

    def get_span(self, start: int, end: int) -> RaptorTimetable:
        """Return the timetable between two Unix times. Dates with the same trips share arrays."""
        key = self._describe_span(start, end)
        routes = self.cache.get(
            key,
            lambda: build_route_table(
                self.trips, self.list_active_trips(start, end), self.stop_count
            ),
        )
        return RaptorTimetable(routes, start, end - start, key)

    def reverse_timetable(self, timetable: RaptorTimetable) -> RaptorTimetable:
        routes, base, duration, key = timetable
        if routes.sign < 0:
            return self.get_span(base, base + duration)
        key = "reversed", key
        return RaptorTimetable(self.cache.get(key, routes.reverse), base, duration, key)

    def get_frequency_graph(self, time: int) -> FrequencyGraph:
        """Return the graph of the time period of a Unix `time`, under the closures at that time."""
        start, end = get_time_period(time, self.timetable.about.time_zone)[:2]
        closures = frozenset(
            closure._replace(start=-UNBOUNDED_TIME, end=UNBOUNDED_TIME)
            for closure in self.closures
            if closure.start < time + TYPICAL_JOURNEY_SECONDS and time < closure.end
        )
        key = "frequencies", self._describe_span(start, end), closures

        def build_graph() -> FrequencyGraph:
            active = self.list_active_trips(start, end, closures)
            patterns = summarize_patterns(self.trips, active, self.stop_count, end - start)
            if CROWDING in self.timetable.extras:
                unfiltered, network = patterns, self.derive(NetworkFilter()).rail
                if network.key != self.key or closures:
                    active = network.list_active_trips(start, end, ())
                    unfiltered = summarize_patterns(
                        self.trips, active, self.stop_count, end - start
                    )
                add_crowding(self.timetable, self.trips, patterns, unfiltered)
            return FrequencyGraph(self.timetable, patterns, key)

        return self.cache.get(key, build_graph)

    def _list_days(self, start: int, end: int) -> tuple[ServiceDay, ...]:
        day = self.filter.service_day
        return tuple(list_service_days(self.timetable, self.extent, day, start, end))

    def _compute_span_key(self, start: int, end: int) -> Hashable:
        is_dated = self.snapshot or any(each.start > -UNBOUNDED_TIME for each in self.closures)
        is_dated = is_dated or any(each.end < UNBOUNDED_TIME for each in self.closures)
        return end - start, self.key, self._list_days(start, end), start if is_dated else None

    def _mark_stations_served_only_by(self, modes: Collection[str]) -> BoolArray:
        timetable = self.timetable
        is_marked = np.zeros(len(timetable.stations), bool)
        if not set(modes).isdisjoint(timetable.modes):
            others = (mode for mode in timetable.modes if mode not in modes)
            is_marked[timetable.stop_station[timetable.mark_stops(*modes)]] = True
            is_marked[timetable.stop_station[timetable.mark_stops(*others)]] = False
        return is_marked
