"""Inference of the National Rail trips that the table of calls lacks.

The table's source drops a train whose details change on the way. That removes a service in one
direction, either all day or for some hours.
"""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from statistics import fmean

from tubeplan.sources.tfl.recorded import HALF_HOUR_SECONDS, Call, RecordedTrip
from tubeplan.sources.tfl.runs import NIGHT_SECONDS
from tubeplan.timetable.calendar import HOUR_SECONDS
from tubeplan.timetable.trips import INFERRED

type Link = tuple[str, str, str]  # a service, a stop, and any later stop of one trip

MIN_REGULAR_TRIPS = 10  # of one stop sequence in a day
MIN_RETURN_SHARE = 0.65  # of a link's trips; with fewer in reverse, return trips are missing
TURNAROUND_SECONDS = 12 * 60
MIN_GAP_SECONDS = 85 * 60  # a shorter interval between trips can be planned
MIN_SPACING_SECONDS = 20 * 60  # between an inferred trip and any other on the link that needs it
DUPLICATE_SECONDS = 6 * 60
MIDDAY_SECONDS = range(12 * HOUR_SECONDS, 14 * HOUR_SECONDS)
FILLED_SECONDS = range(6 * HOUR_SECONDS, 21 * HOUR_SECONDS)


class LinkDepartures:
    """The sorted departure times of every link between `stops`."""

    def __init__(self, trips: Iterable[RecordedTrip], stops: Container[str]) -> None:
        self._stops = stops
        self._times: dict[Link, list[int]] = defaultdict(list)
        for trip in trips:
            self.add_trip(trip)

    def add_trip(self, trip: RecordedTrip) -> None:
        for start, end in combinations(self._filter_calls(trip), 2):
            insort(self._times[trip.service, start.stop, end.stop], start.departure)

    def list_hops(self, trip: RecordedTrip) -> list[tuple[Link, int]]:
        """Return the link and the departure time of each consecutive pair of calls of `trip`."""
        hops = pairwise(self._filter_calls(trip))
        return [((trip.service, start.stop, end.stop), start.departure) for start, end in hops]

    def get_times(self, link: Link) -> list[int]:
        return self._times[link]

    def get_reverse_times(self, link: Link) -> list[int]:
        return self._times[link[0], link[2], link[1]]

    def has_departure(self, link: Link, time: int, tolerance_seconds: int) -> bool:
        times = self._times[link]
        index = bisect_left(times, time - tolerance_seconds)
        return index < len(times) and times[index] <= time + tolerance_seconds

    def has_through_trip(self, trip: RecordedTrip) -> bool:
        """Return whether another trip joins the two ends of `trip` at about the same time."""
        first, *_, last = self._filter_calls(trip)
        link = trip.service, first.stop, last.stop
        return self.has_departure(link, first.departure, DUPLICATE_SECONDS)

    def is_duplicate(self, trip: RecordedTrip) -> bool:
        """Return whether other trips serve nearly every hop of `trip` at about the same time."""
        hops = self.list_hops(trip)
        return fmean(self.has_departure(*hop, DUPLICATE_SECONDS) for hop in hops) > 0.8

    def _filter_calls(self, trip: RecordedTrip) -> list[Call]:
        return [call for call in trip.calls if call.stop in self._stops]


def infer_missing_trips(trips: Sequence[RecordedTrip], stops: Container[str]) -> list[RecordedTrip]:
    """Return the trips to add to `trips`, judged on the links between `stops`."""
    by_pattern = defaultdict(list)
    for trip in sorted(trips, key=lambda trip: trip.start):
        by_pattern[trip.service, trip.stops].append(trip)
    regular = [group for _, group in sorted(by_pattern.items()) if len(group) >= MIN_REGULAR_TRIPS]
    end_counts = Counter((trip.service, trip.calls[0].stop, trip.calls[-1].stop) for trip in trips)
    one_way = [
        group
        for group in regular
        for service, first, *_, last in [(group[0].service, *group[0].stops)]
        if end_counts[service, last, first] < MIN_RETURN_SHARE * end_counts[service, first, last]
    ]
    departures, inferred = LinkDepartures(trips, stops), []
    for groups, list_candidates in (one_way, _list_return_trips), (regular, _list_gap_trips):
        # A step's candidates are all found before any is added, so that a gap is filled whole.
        candidates = [each for group in groups for each in list_candidates(group, departures)]
        for trip, hops in candidates:
            is_served = all(departures.has_departure(*hop, MIN_SPACING_SECONDS) for hop in hops)
            if not is_served and not departures.has_through_trip(trip):
                departures.add_trip(trip)
                inferred.append(trip._replace(kind=INFERRED))
    return inferred


def restore_omitted_calls(
    trips: Sequence[RecordedTrip], routes: Mapping[str, Sequence[Sequence[str]]]
) -> Iterator[RecordedTrip]:
    """Yield `trips` with a call at each stop of `routes` that their line passes but never serves.

    The table omits some platforms altogether, such as the Mildmay line's at Highbury & Islington.
    """
    served = {(trip.line, stop) for trip in trips for stop in trip.stops}
    omitted = {
        (line, previous, following): stop
        for line, line_routes in routes.items()
        for route in line_routes
        for previous, stop, following in zip(route, route[1:], route[2:], strict=False)
        if (line, stop) not in served
    }
    for trip in trips:
        calls = [trip.calls[0]]
        for start, end in pairwise(trip.calls):
            if stop := omitted.get((trip.line, start.stop, end.stop)):
                time = (start.departure + end.arrival) // 120 * 60
                calls.append(Call(stop, time, time))
            calls.append(end)
        yield trip._replace(calls=tuple(calls))


def _list_return_trips(
    trips: Sequence[RecordedTrip], departures: LinkDepartures
) -> Iterator[tuple[RecordedTrip, list[tuple[Link, int]]]]:
    """Yield each of `trips` reversed, with the hops that have too few trips in that direction."""
    for trip in trips:
        reflection_time = 2 * trip.calls[-1].arrival + TURNAROUND_SECONDS
        calls = (
            Call(stop, reflection_time - d, reflection_time - a) for stop, a, d in trip.calls[::-1]
        )
        reverse = trip._replace(calls=tuple(calls))
        hops = [
            (link, time)
            for link, time in departures.list_hops(reverse)
            if len(departures.get_times(link))
            < MIN_RETURN_SHARE * len(departures.get_reverse_times(link))
        ]
        yield reverse, hops


def _list_gap_trips(
    trips: Sequence[RecordedTrip], departures: LinkDepartures
) -> Iterator[tuple[RecordedTrip, list[tuple[Link, int]]]]:
    """Yield the half-hourly repeats of `trips`, with the hops that have no service then."""
    headways = Counter(later.start - trip.start for trip, later in pairwise(trips))
    template = next((trip for trip in trips if trip.start in MIDDAY_SECONDS), None)
    if template is None or headways[HALF_HOUR_SECONDS] < MIN_REGULAR_TRIPS // 2:
        return  # a peak-only or irregular service has planned gaps
    for start in FILLED_SECONDS[template.start % HALF_HOUR_SECONDS :: HALF_HOUR_SECONDS]:
        trip = template.shift_times(start - template.start)
        yield trip, [hop for hop in departures.list_hops(trip) if _is_in_gap(departures, *hop)]


def _is_in_gap(departures: LinkDepartures, link: Link, time: int) -> bool:
    """Return whether `link` has no trip around `time`, within either direction's service hours."""
    times = departures.get_times(link)
    both_directions = times + departures.get_reverse_times(link)
    first = min(each for each in both_directions if each >= NIGHT_SECONDS)
    bounded = [first, *(each for each in times if each >= first), max(both_directions)]
    index = bisect_left(bounded, time)
    return 0 < index < len(bounded) and bounded[index] - bounded[index - 1] >= MIN_GAP_SECONDS
