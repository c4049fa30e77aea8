"""Conversion of a `Candidate` to a `Journey`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from tubeplan.journeys.boarding import describe_boarding
from tubeplan.journeys.journey import Journey, Leg
from tubeplan.journeys.signs import Signs
from tubeplan.journeys.wording import (
    format_clock,
    format_duration,
    get_vehicle_noun,
    to_local_time,
    to_minutes,
)
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.headways import Headways, measure_ride_headways
from tubeplan.network.raptor_timetable import TripSegment
from tubeplan.places.place import Place
from tubeplan.routing.objective import Candidate, Path
from tubeplan.routing.paths import list_transfers
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.timetable import GUESSED_WALK

MIN_NAMED_SHARE = 0.08  # of a leg's trips, for a line or a headsign to be named
LONG_WAIT_SECONDS = 45 * 60
UNSURVEYED = "The street from {} to {} is not surveyed for steps."


class _Endpoint(NamedTuple):
    name: str
    id: str
    time_zone: str


class JourneyBuilder:
    """Builds the journeys of one request."""

    def __init__(self, network: FilteredNetwork, request: RoutingRequest, signs: Signs) -> None:
        self._network, self._request, self._signs = network, request, signs
        self._timetable, self._step_free = network.timetable, network.filter.step_free

    def build(self, candidate: Candidate) -> Journey:
        request, path, seconds = self._request, candidate.path, candidate.seconds
        if path is None:
            legs: tuple[Leg, ...] = (self._build_direct_walk(seconds, not candidate.is_routed),)
        else:
            legs = tuple(self._build_legs(candidate, path))
        if candidate.segments:
            start = candidate.departure if request.from_departure else request.time
            seconds = candidate.arrival - start
        elif path:
            seconds -= path.egress_leg.margin
        minutes, cost = to_minutes(seconds), to_minutes(seconds + candidate.penalty)
        changes = len(path.rides) - 1 if path else 0
        return Journey(minutes, changes, legs, cost, (), legs[0].depart, legs[-1].arrive)

    def list_ride_calls(self, candidate: Candidate) -> list[tuple[int, int]]:
        """Return the first and last call of each ride."""
        segments = candidate.segments
        if candidate.path and not segments:
            graph = self._network.get_frequency_graph(self._request.time)
            segments = tuple(graph.list_patterns(*ride)[0] for ride in candidate.path.rides)
        return [(segment.first_call, segment.last_call) for segment in segments]

    def _build_direct_walk(self, seconds: int, guessed: bool) -> Leg:
        request, find_walks = self._request, self._network.street_walks.find_walks
        walks = find_walks(request.origin, True)
        stored = [walks[each] for each in request.destination.stations if each in walks]
        stations = request.origin.stations[:1], request.destination.stations[:1]
        for walk in (walk for walk in stored if walk.seconds == seconds):
            stations, guessed = ((walk.place_station,), (walk.station,)), walk.is_guessed
        start = self._get_endpoint(request.origin, *stations[0])
        end = self._get_endpoint(request.destination, *stations[1])
        departure = None if request.typical else request.time - seconds * request.arrive_by
        return self._build_walk(start, end, seconds, departure, guessed)

    def _build_legs(self, candidate: Candidate, path: Path) -> Iterator[Leg]:
        request, segments, get_endpoint = self._request, candidate.segments, self._get_endpoint
        stop_station, stop_count = self._timetable.stop_station, len(self._timetable.stop_station)
        stations = [stop_station.item(stop % stop_count) for ride in path.rides for stop in ride]
        transfers = list_transfers(self._network, request, path) or ()
        walks = [path.access_leg.seconds, *[seconds for seconds, _ in transfers]]

        if stations[0] not in request.origin.stations:
            walk = self._network.street_walks.find_walks(request.origin, True)[stations[0]]
            ends = (
                get_endpoint(request.origin, walk.place_station),
                get_endpoint(None, walk.station),
            )
            departure = candidate.departure if segments else None
            yield self._build_walk(*ends, walks[0], departure, walk.is_guessed)
        time = candidate.departure if segments and request.from_departure else request.time
        for index, ride in enumerate(path.rides):
            walk_minutes = 0.0
            if index and (pair := stations[2 * index - 1 : 2 * index + 1])[0] != pair[1]:
                ends = get_endpoint(None, pair[0]), get_endpoint(None, pair[1])
                rows = self._timetable.walks
                rows = rows[slice(*rows[:, 0].searchsorted([pair[0], pair[0] + 1]))]
                guessed = bool((rows[rows[:, 1] == pair[1], 3] & GUESSED_WALK).any())
                yield self._build_walk(*ends, walks[index], time if segments else None, guessed)
            elif index:
                walk_minutes = to_minutes(walks[index])
            adjacent_stations = (
                [-1, *stations, -1][2 * index : 2 * index + 4] if self._step_free else []
            )
            if segments:
                wait = segments[index].departure - time - walks[index]
                yield self._build_ride(
                    segments[index], walk_minutes, wait, index > 0, adjacent_stations
                )
                time = segments[index].arrival
            else:
                yield self._build_typical_ride(ride, walk_minutes, adjacent_stations)
        if stations[-1] not in request.destination.stations:
            walk = self._network.street_walks.find_walks(request.destination, False)[stations[-1]]
            start = get_endpoint(None, walk.station)
            end = get_endpoint(request.destination, walk.place_station)
            seconds = path.egress_leg.seconds - path.egress_leg.margin
            yield self._build_walk(start, end, seconds, time if segments else None, walk.is_guessed)

    def _build_ride(
        self,
        segment: TripSegment,
        walk_minutes: float,
        wait: int,
        is_transfer: bool,
        adjacent_stations: Sequence[int],
    ) -> Leg:
        signs, (departure, arrival, _, _, _, _, first_call, last_call, _) = self._signs, segment
        calls = signs.describe_calls(first_call, last_call)
        towards, via = signs.get_headsign(segment, self._network.closures)
        trip_ids, is_published = signs.describe_trip(segment)
        scheduled = is_published and calls.has_times
        depart = to_local_time(departure, calls.time_zones[0])
        headways = measure_ride_headways(self._network, segment)
        notices = calls.notices
        if len(trip_ids) > 1:
            notices += tuple(signs.list_headsign_changes(first_call, last_call))
        if warning := _get_warning(headways, wait if is_transfer else None, depart, scheduled):
            vehicle = get_vehicle_noun(calls.line.mode)
            notices += (warning.format(vehicle, calls.names[0], calls.names[-1]),)
        return Leg(
            (calls.line.name,),
            calls.direction,
            towards,
            calls.names,
            walk_minutes,
            to_minutes(wait),
            to_minutes(arrival - departure),
            calls.station_ids,
            signs.get_stop_minutes(segment),
            via,
            (),
            *self._describe_boarding([segment], adjacent_stations),
            notices,
            depart,
            to_local_time(arrival, calls.time_zones[1]),
            scheduled,
            headways.mean and round(headways.mean / 60, 1),
            trip_ids,
            calls.line.mode,
            platform=calls.platform,
            step_free=self._step_free,
        )

    def _build_typical_ride(
        self, ride: tuple[int, int], walk_minutes: float, adjacent_stations: Sequence[int]
    ) -> Leg:
        graph, signs = self._network.get_frequency_graph(self._request.time), self._signs
        wait, seconds = graph.find_leg(*ride) or (0, 0)
        patterns = graph.list_patterns(*ride)
        max_ride = max(wait + seconds, min(each.arrival - each.departure for each in patterns))
        patterns = [each for each in patterns if each.arrival - each.departure <= max_ride]
        rates = [graph.trips_per_hour.item(each.trip) for each in patterns]
        usual = patterns[rates.index(max(rates))]
        calls = signs.describe_calls(usual.first_call, usual.last_call)
        headsigns = [signs.get_headsign(each, self._network.closures) for each in patterns]
        towards = _rank_names([sign.towards for sign in headsigns], rates)
        towards.sort(key=calls.names[:-1].__contains__)  # a loop's headsign may name its own start
        vias = _rank_names([sign.via for sign in headsigns], rates)
        lines = _rank_names([signs.get_line(each.first_call).name for each in patterns], rates)
        elapsed = (graph.get_arrivals(usual) - usual.departure).clip(min=1e-9)
        return Leg(
            tuple(sorted(lines)),
            calls.direction,
            towards[0],
            calls.names,
            walk_minutes,
            to_minutes(wait),
            to_minutes(seconds),
            calls.station_ids,
            (0.0, *map(to_minutes, (elapsed / elapsed[-1] * seconds).tolist())),
            vias[0] if len(set(vias) - {""}) == 1 else "",
            tuple(towards[1:]),
            *self._describe_boarding(patterns, adjacent_stations),
            calls.notices,
            every_minutes=round(wait / 30, 1),
            mode=calls.line.mode,
            platform=calls.platform,
            step_free=self._step_free,
        )

    def _describe_boarding(
        self, segments: Sequence[TripSegment], stations: Sequence[int]
    ) -> tuple[str, str]:
        """Return the step-free texts for boarding and for alighting.

        `stations` are the previous ride's end, this ride's two ends, and the next ride's start.
        """
        if not stations:
            return "", ""
        timetable, trips = self._timetable, self._network.trips
        before, start, end, after = stations
        names = timetable.stations[start].name, timetable.stations[end].name
        first_calls, last_calls = zip(*(segment[6:8] for segment in segments), strict=True)
        return (
            describe_boarding(
                timetable, trips, first_calls, is_transfer=before == start, ends=names
            ),
            describe_boarding(timetable, trips, last_calls, is_transfer=after == end, ends=names),
        )

    def _get_endpoint(self, place: Place | None, station: int = -1) -> _Endpoint:
        if place and place.position:
            time_zone = self._timetable.get_time_zone(place.first_station)
            return _Endpoint(place.name, "{:.5f},{:.5f}".format(*place.position), time_zone)
        return _Endpoint(*self._signs.describe_station(station))

    def _build_walk(
        self, start: _Endpoint, end: _Endpoint, seconds: int, departure: int | None, guessed: bool
    ) -> Leg:
        names, minutes = (start.name, end.name), to_minutes(seconds)
        return Leg(
            *((), "", end.name, names, minutes, 0.0, 0.0, (start.id, end.id), (0.0, minutes)),
            notices=(UNSURVEYED.format(*names),) if self._step_free else (),
            depart=None if departure is None else to_local_time(departure, start.time_zone),
            arrive=None if departure is None else to_local_time(departure + seconds, end.time_zone),
            guessed=guessed,
            step_free=self._step_free,
        )


def _get_warning(
    headways: Headways, transfer_wait: int | None, depart: datetime, scheduled: bool
) -> str:
    """Return a template, whose three fields are the vehicle and the ride's ends."""
    if transfer_wait is not None and transfer_wait >= LONG_WAIT_SECONDS:
        return f"There is a wait of {format_duration(transfer_wait / 60)} at {{1}}."
    if headways.after is None:
        is_late = depart.hour >= 21 or depart.hour < 4
        verb, when = "is" if scheduled else "may be", "tonight" if is_late else "for hours"
        kind = "{0}" if transfer_wait is None else "connection"
        time = format_clock(depart, scheduled)
        return f"The one at {time} {verb} the last {kind} from {{1}} to {{2}} {when}."
    return ""


def _rank_names(names: Sequence[str], rates: Sequence[float]) -> list[str]:
    """Return the distinct `names` by their total rate, without the rare ones."""
    totals: dict[str, float] = defaultdict(float)
    for name, rate in zip(names, rates, strict=True):
        totals[name] += rate
    min_total = MIN_NAMED_SHARE * max(totals.values())
    return sorted((name for name in totals if totals[name] >= min_total), key=lambda n: -totals[n])
