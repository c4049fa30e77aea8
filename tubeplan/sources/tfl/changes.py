"""The time of each transfer between London's rail platforms."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import IntArray, expand_csr_rows
from tubeplan.places.passenger_times import load_passenger_times
from tubeplan.sources.tfl.constants import Constants
from tubeplan.sources.tfl.lines import RAIL
from tubeplan.sources.tfl.platforms import PlatformPlan
from tubeplan.sources.tfl.survey import Survey
from tubeplan.sources.tfl.walks import Walk
from tubeplan.timetable.geography import measure_distance
from tubeplan.timetable.text import normalize_name
from tubeplan.timetable.timetable import Timetable

SAME_PLATFORM_SECONDS = 30
CROSS_PLATFORM_SECONDS = 60
STAIRS_SECONDS = 60  # any change that leaves the platform
DEEP_LINES = {
    "bakerloo", "central", "elizabeth", "jubilee", "northern", "piccadilly", "victoria",
    "waterloo-city",
}  # fmt: skip
WALKING_METRES_PER_SECOND = 1.3
UNSURVEYED_SECONDS = 45
DEFAULT_GATE_MINUTES = 2
MAX_GATE_MINUTES = 4  # longer figures are for the farthest entrance
LIFT_SECONDS = 120
WHEELING_METRES_PER_SECOND = 1.0
# A National Rail station is one stop, so a change there depends on its size.
RAIL_CHANGE_SECONDS, SECONDS_PER_RAIL_PLATFORM = 100, 10
BESIDE_RAIL = {("Highbury & Islington", "victoria")}  # across the platform, going the same way
# A station, another that it reaches without going out to the street, and the line that does.
PASSAGES = {
    ("Liverpool Street", "Moorgate", "elizabeth"),
    ("Hackney Central", "Hackney Downs", "mildmay"),
    ("Waterloo", "Waterloo East", RAIL),
    ("Southwark", "Waterloo East", "jubilee"),
}


class Transfer(NamedTuple):
    start: int
    end: int
    seconds: int
    step_free_seconds: int


class _Position(NamedTuple):
    lat: float
    lon: float


class TransferBuilder:
    """Transfers between the stops of `plan`. Its methods take stop indices."""

    def __init__(
        self, plan: PlatformPlan, timetable: Timetable, survey: Survey, constants: Constants
    ) -> None:
        self._plan, self._survey, self._constants = plan, survey, constants
        self._stations = [timetable.stations[stop.station] for stop in plan.stops]
        self._dwell_seconds = _compute_dwell_seconds(timetable).tolist()
        self._names = [normalize_name(station.name) for station in self._stations]

    def build_transfers(self, walks: Sequence[Walk]) -> list[Transfer]:
        """Return the transfers within each station and along `walks`, sorted by stop."""
        stops_by_station = defaultdict(list)
        for index, stop in enumerate(self._plan.stops):
            stops_by_station[stop.station].append(index)
        within_stations = [Walk(station, station, 0) for station in stops_by_station]
        return sorted(
            self._build_transfer(start, end, walk.seconds)
            for walk in [*within_stations, *walks]
            for start, end in product(stops_by_station[walk.start], stops_by_station[walk.end])
        )

    def _build_transfer(self, start: int, end: int, street_seconds: int) -> Transfer:
        from_berths, to_berths = self._plan.berths[start], self._plan.berths[end]
        lines = self._plan.lines[start] | self._plan.lines[end]
        pairs = list(product(from_berths, to_berths))
        if start == end and RAIL in lines:
            seconds = step_free = RAIL_CHANGE_SECONDS + self._get_rail_size_seconds(start)
        elif start == end or (
            pairs
            and not street_seconds
            and {b.id for b in from_berths} == {b.id for b in to_berths}
        ):
            # The next train cannot leave before this one has.
            seconds = step_free = max(SAME_PLATFORM_SECONDS, self._dwell_seconds[start])
        elif any(a.id == b.id or b.id in a.across for a, b in pairs) or (
            RAIL in lines and any((self._stations[end].name, x) in BESIDE_RAIL for x in lines)
        ):
            seconds = step_free = CROSS_PLATFORM_SECONDS
        else:
            seconds = round(self._compute_walk_seconds(start, end, street_seconds))
            metres = max((a.step_free_metres.get(b.id, 0) for a, b in pairs), default=0)
            step_free = max(seconds + LIFT_SECONDS, round(metres / WHEELING_METRES_PER_SECOND))
        return Transfer(start, end, seconds, step_free)

    def _compute_walk_seconds(self, start: int, end: int, street_seconds: int) -> float:
        constants, survey = self._constants, self._survey
        for a, b in (start, end), (end, start):
            names = self._stations[a].name, self._stations[b].name
            if any((*names, line) in PASSAGES for line in self._plan.lines[a]):
                return constants.passage_seconds
        allowance = self._get_published_seconds(survey.interchange_minutes, start, end)
        walk = self._get_published_seconds(survey.walk_minutes, start, end)
        # The figures cover two stations of one hub, such as Bank and Monument.
        is_same_hub = not set(self._stations[start].codes).isdisjoint(self._stations[end].codes)
        if street_seconds and not (
            walk and (is_same_hub or self._names[start] == self._names[end])
        ):
            return street_seconds + self._get_gate_seconds(start) + self._get_gate_seconds(end)
        fallback = allowance or walk or self._estimate_walk_seconds(start, end)
        rail_ends = sum(RAIL in self._plan.lines[stop] for stop in (start, end))
        seconds = (
            constants.allowance_share * (allowance or fallback)
            + constants.walk_share * (walk or fallback)
            + constants.rail_seconds * rail_ends
        )
        return STAIRS_SECONDS + max(seconds, street_seconds)

    def _estimate_walk_seconds(self, start: int, end: int) -> float:
        """Return the walk from `start` to `end` where TfL publishes no figure."""
        pairs = product(self._plan.berths[start], self._plan.berths[end])
        positions = [(a.position, b.position) for a, b in pairs if a.position and b.position]
        lengths = [measure_distance(_Position(*a), _Position(*b)) for a, b in positions]
        seconds = fmean(lengths) / WALKING_METRES_PER_SECOND if lengths else UNSURVEYED_SECONDS
        ends = self._plan.lines[start], self._plan.lines[end]
        seconds += STAIRS_SECONDS * (1 + (ends[0] != ends[1]) * sum(e <= DEEP_LINES for e in ends))
        return seconds + self._get_rail_size_seconds(start) * (RAIL in ends[0] | ends[1])

    def _get_published_seconds(self, minutes: dict[str, float], start: int, end: int) -> float:
        """Return the least of `minutes` for the lines of `start` and `end`, or 0 if none."""
        lines = product(self._plan.lines[start], self._plan.lines[end])
        keys = ("|".join([self._names[start], *sorted(pair)]) for pair in lines)
        return min((minutes[key] for key in keys if key in minutes), default=0) * 60

    def _get_rail_size_seconds(self, stop: int) -> int:
        platforms = self._survey.rail.platform_counts
        codes = self._stations[stop].id, *self._stations[stop].codes
        return SECONDS_PER_RAIL_PLATFORM * max(platforms.get(code, 0) for code in codes)

    def _get_gate_seconds(self, stop: int) -> float:
        """Return TfL's time between the ticket gates and `stop`."""
        name, line = self._names[stop], min(self._plan.lines[stop])
        if line == "tram":
            return 0
        minutes = self._survey.gate_minutes.get(name, DEFAULT_GATE_MINUTES)
        return min(self._survey.gate_minutes.get(f"{name}|{line}", minutes), MAX_GATE_MINUTES) * 60


def list_way_seconds(timetable: Timetable) -> IntArray:
    """Return, by stop of `timetable`, the seconds from the street to the platform, and back."""
    trips, passenger_times = timetable.trips, load_passenger_times()
    first_line = np.full(len(timetable.stops), len(timetable.lines) - 1)
    np.minimum.at(first_line, trips.call_stop, trips.call_line)
    return np.array(
        [
            passenger_times.get_way_seconds(
                timetable.stations[stop.station].id, timetable.lines[line].name, stop.direction
            )
            for stop, line in zip(timetable.stops, first_line.tolist(), strict=True)
        ]
    )


def _compute_dwell_seconds(timetable: Timetable) -> IntArray:
    """Return the mean dwell time at each stop of `timetable`, without termini."""
    trips = timetable.trips
    timing, call = expand_csr_rows(trips.pattern_bounds, trips.timing_pattern)
    is_intermediate = (np.diff(timing, prepend=-1) == 0) & (np.diff(timing, append=-1) == 0)
    trains = np.bincount(trips.trip_timing)[timing] * is_intermediate
    seconds, count = (
        np.bincount(trips.call_stop[call], weights)
        for weights in (trains * (trips.departures - trips.arrivals), trains)
    )
    means: IntArray = (seconds / count.clip(min=1)).round().astype(int)
    return means
