"""The forecast of a planned journey under delays: its arrival, and each transfer's risk."""

from collections.abc import Sequence
from typing import NamedTuple

from tubeplan.kernels.simulation import Ride, Simulator
from tubeplan.models.delay.distributions import DelayDistributions
from tubeplan.network.filtered_network import SPAN_HOURS, FilteredNetwork
from tubeplan.network.raptor_timetable import RaptorTimetable, TripSegment
from tubeplan.routing.exact import find_optimum
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.objective import AccessLeg, Candidate, Penalties
from tubeplan.routing.paths import list_transfers
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.calendar import HOUR_SECONDS
from tubeplan.timetable.records import BUS

FALLBACK_SECONDS = 90 * 60  # of trips after a planned one that are loaded, besides a few more
STRANDED_SECONDS = 3 * HOUR_SECONDS  # the assumed loss from a miss with no known fallback
# The fallback is the next trip along the same path, unless a miss has this probability and loses
# this many seconds. Then the whole network is searched, which takes 50 times as long with buses.
MIN_REPLANNED_MISS, MIN_REPLANNED_MISS_WITH_BUSES = (0.02, 15 * 60), (0.1, 45 * 60)


class Outcome(NamedTuple):
    """Unix times, between the ends of the journey as `Candidate` defines them."""

    departure: float  # early by up to its mean wait, if the first ride has a random phase
    expected_arrival: float
    p90_arrival: float
    miss_probabilities: list[float]  # by ride, given no earlier miss


class TransferRisk(NamedTuple):
    miss_probability: float
    fallback_arrival: int | None  # on the timetable, after a miss; None if there is no way


class Forecast(NamedTuple):
    """The mean and 90th percentile of the arrival, in seconds after the planned one."""

    expected_seconds: float
    p90_seconds: float
    risks: Sequence[TransferRisk] = ()  # for each ride but the first


class TypicalRide(NamedTuple):
    mode: str
    walk_seconds: int
    headway_seconds: int
    ride_seconds: int


class PathTrips:
    """The trips along the path of `candidate`. A plan is the index of one trip for each ride."""

    def __init__(
        self,
        request: RoutingRequest,
        candidate: Candidate,
        timetable: RaptorTimetable,
        simulator: Simulator,
        walks: list[int],
        earlier_seconds: int,
    ) -> None:
        assert candidate.path
        self.request, self.candidate, self.walks = request, candidate, walks
        self.timetable, self.simulator = timetable, simulator
        self.base_timestamp = timetable.base_timestamp
        self.egress_seconds = candidate.arrival - candidate.segments[-1].arrival
        self.rides: list[Ride] = []
        self.planned: list[int] = []
        ready = timetable.to_relative_seconds(candidate.departure) - earlier_seconds
        for segment, walk in zip(candidate.segments, walks, strict=True):
            departure, arrival = map(timetable.to_relative_seconds, segment[:2])
            stops, latest = segment[2:4], departure + FALLBACK_SECONDS
            ride = simulator.load_ride(timetable.routes, *stops, ready + walk, latest)
            self.rides.append(ride)
            self.planned.append(ride.find_trip(departure, arrival))
            ready = arrival - earlier_seconds

    def complete_plan(self, first_trip: int, first_ride: int = 0) -> list[int] | None:
        """Return `first_trip` of `first_ride` and the earliest trip of each later ride, if any."""
        plan = [first_trip]
        for ride_index in range(first_ride + 1, len(self.rides)):
            if plan[-1] < 0:
                break
            ready = self.rides[ride_index - 1].get_times(plan[-1])[1] + self.walks[ride_index]
            plan.append(self.rides[ride_index].find_first_trip(ready))
        return None if plan[-1] < 0 else plan

    def get_departure(self, plan: list[int]) -> int:
        return self.base_timestamp + self.rides[0].get_times(plan[0])[0] - self.walks[0]

    def get_arrival(self, plan: list[int]) -> int:
        return self.base_timestamp + self.rides[-1].get_times(plan[-1])[1] + self.egress_seconds

    def find_fallback(self, plan: list[int], ride_index: int) -> int | None:
        """Return the arrival along this path after missing the planned trip at `ride_index`."""
        ride = self.rides[ride_index]
        next_trip = ride.find_first_trip(ride.get_times(plan[ride_index])[0] + 1)
        later = self.complete_plan(next_trip, ride_index)
        return self.get_arrival(later) if later else None

    def simulate_plan(self, plan: list[int], limits: Sequence[int] = ()) -> Outcome:
        """Simulate `plan`. `limits` has, by ride, the latest arrival after missing its trip."""
        request, offset = self.request, self.base_timestamp + self.egress_seconds
        start = request.time
        if request.arrive_by or request.from_departure:
            start = self.get_departure(plan)
        limits = limits or [self.get_arrival(plan) + STRANDED_SECONDS] * len(plan)
        departure, mean, p90, miss_probabilities = self.simulator.simulate_journey(
            self.rides,
            self.walks,
            plan,
            start - self.base_timestamp,
            [limit - offset for limit in limits],
        )
        return Outcome(
            self.base_timestamp + departure, offset + mean, offset + p90, miss_probabilities
        )

    def build_candidate(self, plan: list[int]) -> Candidate:
        if plan == self.planned:
            return self.candidate
        segments = [
            TripSegment._make(ride.describe_segment(index, self.base_timestamp))
            for ride, index in zip(self.rides, plan, strict=True)
        ]
        seconds = self.candidate.seconds + self.get_arrival(plan) - self.candidate.arrival
        if self.request.arrive_by:
            seconds = self.request.time - self.get_departure(plan)
        return self.candidate._replace(seconds=seconds, segments=tuple(segments))


class Forecaster:
    """A forecast is a function of the request and the journey, whichever router found it."""

    def __init__(self, distributions: DelayDistributions) -> None:
        self._distributions = distributions

    def load_paths(
        self,
        network: FilteredNetwork,
        request: RoutingRequest,
        candidates: Sequence[Candidate],
        earlier_seconds: int = 0,
    ) -> list[PathTrips]:
        """Return the trips along each of the timetabled `candidates`, with their distributions.

        They include those of journeys that leave up to `earlier_seconds` before each candidate.
        """
        timetable = _select_timetable(network, request, candidates)
        simulator, paths = self._distributions.get_simulator(network), []
        for candidate in candidates:
            assert candidate.path
            transfers = list_transfers(network, request, candidate.path) or ()
            walks = [candidate.path.access_leg.seconds, *[seconds for seconds, _ in transfers]]
            seconds = earlier_seconds
            if not request.arrive_by:
                seconds = min(seconds, candidate.departure - request.time)
            paths.append(PathTrips(request, candidate, timetable, simulator, walks, seconds))
        if rides := [ride for path in paths for ride in path.rides if ride.needs_prediction]:
            self._distributions.predict_rides(network, rides, timetable.base_timestamp)
        return paths

    def forecast_journey(
        self, network: FilteredNetwork, request: RoutingRequest, candidate: Candidate
    ) -> Forecast:
        """Return the forecast of a `candidate` that has segments."""
        (path,) = self.load_paths(network, request, [candidate])
        plan, arrival = path.planned, candidate.arrival
        outcome = path.simulate_plan(plan)
        fallbacks, limits = [], []
        min_probability, min_loss = (
            MIN_REPLANNED_MISS_WITH_BUSES if has_buses(network) else MIN_REPLANNED_MISS
        )
        for ride_index, probability in enumerate(outcome.miss_probabilities):
            is_likely = probability >= min_probability
            fallback = path.find_fallback(plan, ride_index) if ride_index or is_likely else arrival
            limits.append(arrival + STRANDED_SECONDS)
            if fallback is None or (is_likely and fallback - arrival >= min_loss):
                replanned = _replan_after_miss(network, request, candidate, ride_index, path.walks)
                if replanned is not None and (fallback is None or replanned < fallback):
                    fallback = limits[-1] = replanned
                limits[-1] = max(limits[-1], fallback or 0)
            fallbacks.append(fallback)
        if set(limits) != {arrival + STRANDED_SECONDS}:
            outcome = path.simulate_plan(plan, limits)
        risks = list(map(TransferRisk, outcome.miss_probabilities[1:], fallbacks[1:], strict=True))
        return Forecast(outcome.expected_arrival - arrival, outcome.p90_arrival - arrival, risks)

    def forecast_typical_journey(
        self, network: FilteredNetwork | None, typical_rides: Sequence[TypicalRide]
    ) -> Forecast:
        """Return the forecast of a journey that is planned to wait half of each headway."""
        simulator, time = self._distributions.get_simulator(network), 0
        rides, plan = [], []
        for mode, walk, headway, seconds in typical_rides:
            departure = time + walk + headway // 2
            profile, time = self._distributions.get_profile_index(mode), departure + seconds
            rides.append(simulator.create_regular_ride(profile, departure, headway, seconds))
            plan.append(rides[-1].find_trip(departure, time))
        walks, limits = [each.walk_seconds for each in typical_rides], [time + STRANDED_SECONDS]
        _, mean, p90, _ = simulator.simulate_journey(rides, walks, plan, 0, limits * len(plan))
        return Forecast(mean - time, p90 - time)


def has_buses(network: FilteredNetwork) -> bool:
    return BUS in network.timetable.modes and BUS not in network.filter.closed_modes


def list_transfer_legs(
    network: FilteredNetwork, penalties: Penalties, stop: int
) -> tuple[AccessLeg, ...]:
    """Return the transfers from `stop`, as the access legs of a passenger who alights there."""
    table = get_transfer_table(network, penalties)
    rows = slice(*table.indptr[stop : stop + 2].tolist())
    columns = table.stops, table.seconds, table.penalties
    return tuple(map(AccessLeg, *[column[rows].tolist() for column in columns], strict=True))


def _select_timetable(
    network: FilteredNetwork, request: RoutingRequest, candidates: Sequence[Candidate]
) -> RaptorTimetable:
    """Return the shortest forward timetable of `request` that contains all of `candidates`."""
    if request.arrive_by:
        required_seconds = request.time - min([each.departure for each in candidates])
    else:
        required_seconds = max([each.arrival for each in candidates]) - request.time
    for level in range(len(SPAN_HOURS)):
        timetable = network.get_timetable(request.time, level, request.arrive_by)
        available_seconds = timetable.horizon - timetable.to_relative_seconds(request.time)
        if required_seconds + HOUR_SECONDS <= available_seconds:
            break
    else:  # only a window of departures reaches past the longest span
        timetable = network.get_timetable(request.time, level, request.arrive_by, required_seconds)
    return network.reverse_timetable(timetable) if request.arrive_by else timetable


def _replan_after_miss(
    network: FilteredNetwork,
    request: RoutingRequest,
    candidate: Candidate,
    ride_index: int,
    walks: list[int],
) -> int | None:
    """Return the optimum's arrival for a passenger who just misses ride `ride_index`."""
    segments, access_legs = candidate.segments, request.access_legs
    if ride_index:
        access_legs = list_transfer_legs(
            network, request.penalties, segments[ride_index - 1].to_stop
        )
    later = request._replace(
        access_legs=access_legs,
        time=segments[ride_index].departure - walks[ride_index] + 1,
        arrive_by=False,
        max_changes=None if request.max_changes is None else request.max_changes - ride_index,
        direct_walk=None,
    )
    found = find_optimum(network.every_day, later)
    return found.arrival if found else None
