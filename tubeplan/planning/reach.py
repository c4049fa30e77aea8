"""The stations within a time of some places, and the best of them to meet at."""

from collections.abc import Sequence
from math import inf, isnan
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.errors import NoJourney
from tubeplan.journeys.analysis import (
    Isochrone,
    Meeting,
    MeetingPoint,
    Reach,
    Reached,
    ReachRequest,
    Spot,
)
from tubeplan.journeys.builder import JourneyBuilder
from tubeplan.journeys.signs import Signs
from tubeplan.journeys.wording import format_list, to_minutes
from tubeplan.places.place import Place
from tubeplan.planning import travel_times
from tubeplan.planning.notices import LATE_START_MINUTES
from tubeplan.planning.resolver import ResolvedOptions, describe_guesses
from tubeplan.routing.exact import find_optimum
from tubeplan.timetable.calendar import HOUR_SECONDS
from tubeplan.timetable.periods import get_time_period
from tubeplan.timetable.records import Station


class _StationTimes(NamedTuple):
    stations: list[int]
    seconds: FloatArray  # by place and station
    start: IntArray

    def rank_columns(self) -> list[int]:
        """Return the columns that every place reaches, by the longest time and then the sum."""
        longest = self.seconds.max(axis=0)
        order = np.lexsort((self.seconds.sum(axis=0), longest))
        return list(order[np.isfinite(longest[order])].tolist())


class ReachSearch:
    """Travel times between `places` and every station."""

    def __init__(
        self,
        request: ReachRequest,
        options: ResolvedOptions,
        signs: Signs,
        places: Sequence[Place],
        bus_stops: bool,
    ) -> None:
        self._request, self._options, self._signs, self._places = request, options, signs, places
        self._timetable = options.network.timetable
        self._stations = options.places.list_stations(options.modes, bus_stops)
        self._own_stations = set.intersection(*(set(place.stations) for place in places))
        self._names = format_list(place.name for place in places)

    def find_stations_within(self, within_minutes: object, inbound: bool) -> Reach:
        options, window = self._options, travel_times.get_window(self._options)
        limits = tuple(sorted(travel_times.parse_limits(within_minutes)))
        times = self._compute_times(travel_times.parse_limit_seconds(limits[-1]), inbound)
        reached, early_count = [], 0
        for column in times.rank_columns():
            if (index := times.stations[column]) in self._own_stations:
                continue
            furthest = int(times.seconds[:, column].argmax())
            ends = self._places[furthest], Place("", (index,))
            time = window.get_time(times.start.item(furthest, column))
            request = options._replace(time=time).create_request(*ends[:: -1 if inbound else 1])
            if (optimum := find_optimum(options.network, request)) is None:
                continue
            journey = JourneyBuilder(options.network, request, self._signs).build(optimum)
            if options.disruptions:
                journey = options.disruptions.annotate_journey(journey, time, optimum.segments)
            minutes = tuple(map(to_minutes, times.seconds[:, column].tolist()))
            names, position = self._describe_station(index)
            reached.append(Reached(*names, journey, max(minutes), minutes, *position))
            early_count += optimum.seconds / 60 - journey.minutes >= LATE_START_MINUTES
        reached.sort(key=lambda station: (station.minutes, station.label))
        notices = self._list_notices()
        if early_count and not options.edge:
            notices += (
                f"For {early_count} of these, the last journey in time arrives over an hour early.",
            )
        if not reached:
            notices += (self._describe_nearest(inbound),)
        period = get_time_period(options.time, self._timetable.about.time_zone).name
        return Reach(
            *(self._names, limits[-1], period, tuple(reached), notices),
            *(self._list_spots(), inbound, travel_times.describe_basis(options)),
            *(limits, self._request),
        )

    def find_isochrones(self, within_minutes: object, inbound: bool) -> tuple[Isochrone, ...]:
        from tubeplan.planning.isochrones import build_isochrones

        limits = travel_times.parse_limits(within_minutes)
        return build_isochrones(self._options, self._places, limits, inbound)

    def find_meeting_points(self, count: int) -> Meeting:
        for limit in (HOUR_SECONDS, inf):  # most people can meet within an hour
            times = self._compute_times(limit, False)
            if len(columns := times.rank_columns()[:count]) == count:
                break
        if not columns:
            raise self._create_error(False)
        points = []
        for column in columns:
            names, position = self._describe_station(times.stations[column])
            minutes = tuple(map(to_minutes, times.seconds[:, column].tolist()))
            points.append(MeetingPoint(*names, minutes, *position))
        basis = travel_times.describe_basis(self._options)
        return Meeting(self._list_spots(), tuple(points), basis, self._list_notices())

    def _compute_times(self, limit_seconds: float, inbound: bool) -> _StationTimes:
        others = [Place("", (station,)) for station in self._stations]
        ends = (others, self._places) if inbound else (self._places, others)
        (seconds,), start = travel_times.compute_travel_times(
            self._options, ends, limit_seconds, keep_starts=True
        )
        assert start is not None
        return _StationTimes(
            self._stations, *((seconds.T, start.T) if inbound else (seconds, start))
        )

    def _describe_nearest(self, inbound: bool) -> str:
        """Return how long the nearest station takes. Raise `NoJourney` if none is reachable."""
        times = self._compute_times(inf, inbound)
        for column in times.rank_columns():
            if (station := times.stations[column]) not in self._own_stations:
                label, seconds = self._timetable.stations[station].label, times.seconds[:, column]
                return f"The nearest is {label}, at {seconds.max() / 60:.0f} min."
        raise self._create_error(inbound)

    def _create_error(self, inbound: bool) -> NoJourney:
        descriptions = (each.description for each in self._options.constraints if each.description)
        causes = " and ".join(dict.fromkeys(descriptions))
        text = f"No train can be taken {'to' if inbound else 'from'} {self._names}"
        if len(self._places) > 1:
            verb = "leads to" if inbound else "can be reached from"
            text = f"No station {verb} each of {self._names}"
        basis = travel_times.describe_basis(self._options)
        return NoJourney(f"{text} ({basis}){causes and f' when {causes}'}.")

    def _list_notices(self) -> tuple[str, ...]:
        options, places = self._options, self._places
        notices = *describe_guesses(*places), *travel_times.list_window_notices(options)
        return tuple(dict.fromkeys(notices))

    def _list_spots(self) -> tuple[Spot, ...]:
        stations = self._timetable.stations
        return tuple(
            Spot(place.name, *(place.position or _get_position(stations[place.stations[0]])))
            for place in self._places
        )

    def _describe_station(
        self, index: int
    ) -> tuple[tuple[str, str, str, str], tuple[float | None, float | None]]:
        station, name = self._timetable.stations[index], self._signs.describe_station(index)[0]
        return (station.id, name, station.label, station.zone), _get_position(station)


def _get_position(station: Station) -> tuple[float | None, float | None]:
    return (None, None) if isnan(station.lat) else (station.lat, station.lon)
