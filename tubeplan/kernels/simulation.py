"""Monte Carlo simulation of a planned journey under delays.

Every journey meets the same stratified scenarios, so results are deterministic and comparable.
Trips are independent. A trip's departure and arrival delays are joined by a Gaussian copula. Times
are seconds from the base timestamp of a forward `RouteTable`.
"""

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY, expf, powf, sqrtf
from cython.cimports.libc.stdlib import free
from cython.cimports.tubeplan.kernels.buffers import as_float32, as_int32, as_uint8, resize
from cython.cimports.tubeplan.kernels.routes import RouteTable
from cython.cimports.tubeplan.kernels.simulation import (
    KNOT_COUNT,
    PHASE_COLUMN,
    RIDE_BLOCKS,
    RIDE_COLUMNS,
    RUNNING_COLUMN,
    SCENARIO_COUNT,
    TRIP_COLUMNS,
    Distribution,
    RideTrip,
)

INFERRED = cython.declare(cython.int, 2)  # the value of `Trips.trip_kind`
MAX_HEADWAY_SECONDS = cython.declare(cython.int, 65 * 60)  # a longer gap is a break in service
MAX_PHASE_SECONDS = cython.declare(cython.int, 30 * 60)
EXTRA_TRIPS = cython.declare(cython.int, 4)  # of each route, on each side of a ride's time range
# A passenger reaches the first timetabled vehicle this early, and makes a transfer that is this
# much shorter than the network's.
LEAD_SECONDS = cython.declare(cython.int, 120)
TOLERANCE_SECONDS = cython.declare(cython.int, 15)


@cython.ccall
@cython.exceptval(check=False)
def to_normal_score(probability: cython.float) -> cython.float:
    """Return Tukey's approximation of the standard normal quantile, good to 0.02 within ±3."""
    return 4.91 * (powf(probability, 0.14) - powf(1 - probability, 0.14))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _interpolate(quantiles: cython.p_float, score: cython.float) -> cython.float:
    """Return the delay at the normal `score`, from `quantiles` at scores -3 to 3."""
    position: cython.float = min(max(2 * score + 6, 0), KNOT_COUNT - 1.001)
    knot = cython.cast(cython.int, position)
    return quantiles[knot] + (position - knot) * (quantiles[knot + 1] - quantiles[knot])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _select_value(values: cython.p_float, rank: cython.int) -> cython.float:
    """Return the value of `rank` among SCENARIO_COUNT `values`, by quickselect in place."""
    low: cython.int = 0
    high: cython.int = SCENARIO_COUNT - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while pivot < values[right]:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if right < rank:
            low = left
        if rank < left:
            high = right
    return values[rank]


class Ride:
    """The trips between two stops in a time range, sorted by departure."""

    def __cinit__(self) -> None:
        self.trip_count, self.needs_prediction = 0, False

    def __dealloc__(self) -> None:
        free(self.trips)

    def add_trip(self, trip: RideTrip) -> cython.int:
        if self.trip_count == self.capacity:
            self.capacity = 2 * self.capacity + 64
            memory = resize(self.trips, self.capacity * cython.sizeof(RideTrip))
            self.trips = cython.cast(cython.pointer[RideTrip], memory)
        index = self.trip_count
        while index and self.trips[index - 1].departure > trip.departure:
            self.trips[index] = self.trips[index - 1]
            index -= 1
        self.trips[index] = trip
        if not self.trip_count or trip.arrival - trip.departure < self.min_ride_seconds:
            self.min_ride_seconds = trip.arrival - trip.departure
        self.trip_count += 1
        return 0

    def check_index(self, index: cython.int) -> cython.int:
        if not 0 <= index < self.trip_count:
            raise IndexError(f"index must be from 0 to {self.trip_count - 1}, not {index}.")
        return 0

    def get_times(self, index: cython.int) -> tuple[int, int]:
        """Return the departure and the arrival of trip `index`."""
        self.check_index(index)
        return self.trips[index].departure, self.trips[index].arrival

    def describe_segment(self, index: cython.int, base_timestamp: cython.longlong) -> Any:
        """Return the fields of the `TripSegment` of trip `index`."""
        self.check_index(index)
        trip = self.trips[index]
        return self.table.describe_segment(
            trip.trip, trip.boarding_slot, trip.alighting_slot, base_timestamp
        )

    def find_trip(self, departure: cython.int, arrival: cython.int) -> int:
        """Return the index of the first trip with these times, or -1."""
        for index in range(self.trip_count):
            if self.trips[index].departure == departure and self.trips[index].arrival == arrival:
                return index
        return -1

    def find_first_trip(self, time: cython.int) -> cython.int:
        """Return the first to arrive of the trips that leave from `time`, or -1."""
        best: cython.int = -1
        for index in range(self.trip_count):
            if self.trips[index].departure >= time:
                if best < 0 or self.trips[index].arrival <= self.trips[best].arrival:
                    best = index
                elif self.trips[index].departure > self.trips[best].arrival:
                    break
        return best

    def set_distribution(self, index: cython.int, rows: Any, row: cython.int) -> None:
        """Give trip `index` a row of the float32 matrix `rows`, the same for every call."""
        self.check_index(index)
        if not 0 <= row < rows.nbytes // cython.sizeof(Distribution):
            raise IndexError(f"rows has no row {row}.")
        self.distributions = rows
        first = cython.cast(cython.pointer[Distribution], as_float32(rows))
        self.trips[index].distribution = first + row

    def find_neighbour_range(self, index: cython.int) -> tuple[cython.int, cython.int]:
        """Return the first and last trip within two of `index`, with no break in service."""
        first, last, trips = index, index, self.trips
        while first > max(index - 2, 0):
            if trips[first].departure - trips[first - 1].departure > MAX_HEADWAY_SECONDS:
                break
            first -= 1
        while last < min(index + 2, self.trip_count - 1):
            if trips[last + 1].departure - trips[last].departure > MAX_HEADWAY_SECONDS:
                break
            last += 1
        return first, last

    def compute_mean_wait(self, index: cython.int) -> cython.float:
        """Return the mean wait near trip `index`. It is over half a headway if trips bunch."""
        first, last = self.find_neighbour_range(index)
        square_sum: cython.float = 0
        for trip in range(first, last):
            gap: cython.float = self.trips[trip + 1].departure - self.trips[trip].departure
            square_sum += gap * gap
        return square_sum / max(2 * (self.trips[last].departure - self.trips[first].departure), 1)

    def get_phase_range(self, index: cython.int) -> cython.float:
        """Return the width of the uniform shift of the timetable around trip `index`.

        It is 0 for a trip that keeps to its timetable. It is the headway for an inferred trip,
        or in high-frequency service, and two headways where that evens out alternating gaps.
        """
        self.check_index(index)
        first, last = self.find_neighbour_range(index)
        headway: cython.float = self.trips[last].departure - self.trips[first].departure
        headway /= max(last - first, 1)
        trip = self.trips + index
        if not (trip.is_inferred or headway <= trip.distribution.max_random_headway):
            return 0
        return 2 * headway if last - first == 4 and 2 * headway <= MAX_PHASE_SECONDS else headway


class Simulator:
    """`profiles` has a float32 `Distribution` for each value of `line_profile`.

    A ride needs a prediction if it has a trip with profile 0, or from `first_predicted_trip` on.
    """

    def __init__(
        self,
        profiles: Any,
        line_profile: Any,
        call_line: Any,
        trip_kind: Any,
        first_predicted_trip: cython.int,
    ) -> None:
        if profiles.nbytes <= line_profile.max(initial=0) * cython.sizeof(Distribution):
            raise IndexError("line_profile must index profiles.")
        self.arrays = profiles, line_profile, call_line, trip_kind
        self.profiles = cython.cast(cython.pointer[Distribution], as_float32(profiles))
        self.line_profile, self.call_line = as_int32(line_profile), as_int32(call_line)
        self.trip_kind, self.first_predicted_trip = as_uint8(trip_kind), first_predicted_trip
        scores = cython.declare(cython.float[SCENARIO_COUNT])
        state: cython.uint = 0
        index: cython.int
        column: cython.int
        for index in range(SCENARIO_COUNT):
            scores[index] = to_normal_score((index + 0.5) / SCENARIO_COUNT)
        for column in range(RIDE_BLOCKS * RIDE_COLUMNS):  # a Fisher-Yates shuffle of each
            values: cython.p_float = self.samples + column * SCENARIO_COUNT
            for index in range(SCENARIO_COUNT):
                state = state * 1664525 + 1013904223  # a linear congruential generator
                other = cython.cast(cython.int, (state >> 16) % (index + 1))
                values[index] = values[other]
                values[other] = scores[index]
                if column % RIDE_COLUMNS == PHASE_COLUMN:
                    values[other] = (index + 0.5) / SCENARIO_COUNT - 0.5

    def load_ride(
        self,
        table: RouteTable,
        from_stop: cython.int,
        to_stop: cython.int,
        earliest: cython.int,
        latest: cython.int,
    ) -> Ride:
        """Return the trips that leave from `earliest` to `latest`, and a few on each side."""
        ride: Ride = Ride()
        ride.table = table
        for index in range(table.boarding_indptr[from_stop], table.boarding_indptr[from_stop + 1]):
            slot = table.boarding_slots[index]
            to_slot = table.find_alighting_slot(slot, to_stop)
            if to_slot < 0:
                continue
            route = table.slot_route[slot]
            position, to_position = (
                slot - table.route_slots[route],
                to_slot - table.route_slots[route],
            )
            first = max(
                table.find_trip(route, position, earliest) - EXTRA_TRIPS, table.route_trips[route]
            )
            end = min(
                table.find_trip(route, position, latest) + EXTRA_TRIPS, table.route_trips[route + 1]
            )
            profile = self.line_profile[self.call_line[table.slot_call[slot]]]
            for trip in range(first, end):
                departure = table.get_departure(trip, position)
                if departure < earliest - 2 * MAX_HEADWAY_SECONDS:
                    continue
                stored_trip = table.trip_index[trip]
                ride.needs_prediction |= profile == 0 or stored_trip >= self.first_predicted_trip
                is_inferred: cython.bint = self.trip_kind[stored_trip] == INFERRED
                arrival = table.get_arrival(trip, to_position)
                ride.add_trip(
                    RideTrip(
                        departure,
                        arrival,
                        trip,
                        slot,
                        to_slot,
                        is_inferred,
                        self.profiles + profile,
                    )
                )
        return ride

    def create_regular_ride(
        self, profile: cython.int, departure: cython.int, headway: cython.int, seconds: cython.int
    ) -> Ride:
        """Return inferred trips of `seconds`, one every `headway`, with one at `departure`."""
        if not 0 <= profile < self.arrays[0].nbytes // cython.sizeof(Distribution):
            raise IndexError(f"There is no profile {profile}.")
        ride: Ride = Ride()
        offset: cython.int
        headway = max(headway, 30)
        for offset in range(-1800 // headway - EXTRA_TRIPS, 5400 // headway + EXTRA_TRIPS):
            time = departure + offset * headway
            ride.add_trip(RideTrip(time, time + seconds, -1, -1, -1, True, self.profiles + profile))
        return ride

    def simulate_journey(
        self, rides: list[Any], walks: list[int], plan: list[int], start: cython.int, limits: Any
    ) -> tuple[float, float, float, list[float]]:
        """Return when the passenger sets off, the mean and the 90th percentile of the last
        arrival, and each ride's miss probability.

        For each of `rides`, `walks` has the seconds to reach it, `plan` the index of its planned
        trip, and `limits` the latest final arrival if that is the first trip missed. A miss
        probability is conditional on no earlier miss.

        If the first trip has a random phase and is the next after `start`, the passenger sets off
        early by up to its mean wait. So on average it is boarded no earlier than planned.
        """
        times = cython.declare(cython.float[SCENARIO_COUNT])
        limit = cython.declare(cython.float[SCENARIO_COUNT])  # infinite until the first miss
        miss_probabilities = []
        departure: cython.float = start
        scenario: cython.int
        ride_index: cython.int
        for ride_index in range(len(rides)):
            ride: Ride = rides[ride_index]
            planned: cython.int = plan[ride_index]
            walk: cython.float = walks[ride_index]
            phase_range = ride.get_phase_range(planned)
            if ride_index == 0:
                departure = ride.trips[planned].departure - walk
                if phase_range > 0 and ride.find_first_trip(start + walks[0]) == planned:
                    departure = max(start, departure - ride.compute_mean_wait(planned))
                for scenario in range(SCENARIO_COUNT):
                    times[scenario] = departure - (LEAD_SECONDS if phase_range == 0 else 0)
                    limit[scenario] = INFINITY
            if phase_range == 0:
                walk -= TOLERANCE_SECONDS
            samples = self.samples + ride_index % RIDE_BLOCKS * RIDE_COLUMNS * SCENARIO_COUNT
            miss_probabilities.append(
                _simulate_ride(
                    ride, planned, phase_range, walk, limits[ride_index], samples, times, limit
                )
            )
        total: cython.double = 0
        for scenario in range(SCENARIO_COUNT):
            times[scenario] = min(times[scenario], limit[scenario])
            total += times[scenario]
        percentile = _select_value(times, SCENARIO_COUNT * 9 // 10)
        return departure, total / SCENARIO_COUNT, percentile, miss_probabilities


@cython.cfunc
@cython.exceptval(check=False)
def _simulate_ride(
    ride: Ride,
    planned: cython.int,
    phase_range: cython.float,
    walk: cython.float,
    miss_limit: cython.float,
    samples: cython.p_float,
    times: cython.p_float,
    limit: cython.p_float,
) -> cython.double:
    """Advance each scenario's time to the end of `ride`, and return the miss probability.

    A timetabled passenger takes the planned trip, or else a later one. With a `phase_range`, the
    passenger takes whichever trip should arrive first. A stranded passenger's time is infinite.
    """
    trips, trip_count = ride.trips, ride.trip_count
    distribution = trips[planned].distribution
    seconds: cython.float = trips[planned].arrival - trips[planned].departure
    correlation = expf(-seconds / distribution.correlation_seconds)
    independence = sqrtf(1 - correlation * correlation)
    min_delay, max_delay = distribution.departure[0], distribution.departure[KNOT_COUNT - 2]
    on_plan_count: cython.int = 0
    miss_count: cython.int = 0
    scenario: cython.int
    for scenario in range(SCENARIO_COUNT):
        shift = phase_range * samples[PHASE_COLUMN * SCENARIO_COUNT + scenario]
        ready = times[scenario] + walk - shift
        index: cython.int = planned
        while phase_range > 0 and index and trips[index - 1].departure + max_delay >= ready:
            index -= 1
        best: cython.int = -1
        best_key: cython.float = INFINITY
        best_score: cython.float = 0
        is_missed: cython.bint = True
        while index < trip_count:
            trip = trips + index
            if index > planned and trip.departure + min_delay + ride.min_ride_seconds >= best_key:
                break
            column = (index - planned + TRIP_COLUMNS * trip_count) % TRIP_COLUMNS
            score = samples[column * SCENARIO_COUNT + scenario]
            departure = trip.departure + _interpolate(trip.distribution.departure, score)
            column = (column + TRIP_COLUMNS // 2) % TRIP_COLUMNS  # a far trip's, so independent
            is_running: cython.bint = (
                samples[column * SCENARIO_COUNT + scenario] >= trip.distribution.cancellation_score
            )
            if departure >= ready and is_running:
                if departure + trip.arrival - trip.departure < best_key:
                    best, best_key = index, departure + trip.arrival - trip.departure
                    best_score = score
                if index <= planned:
                    is_missed = False
                    if phase_range == 0:
                        break
            index += 1
        if limit[scenario] == INFINITY:
            on_plan_count += 1
            if is_missed:
                miss_count += 1
                limit[scenario] = miss_limit
        if best < 0:
            times[scenario] = INFINITY
            limit[scenario] = min(limit[scenario], miss_limit)
            continue
        trip = trips + best
        score = correlation * best_score
        score += independence * samples[RUNNING_COLUMN * SCENARIO_COUNT + scenario]
        delay = _interpolate(trip.distribution.arrival, score)
        delay += trip.distribution.running_excess * (trip.arrival - trip.departure)
        # No trip makes up more than half of its running time.
        earliest = best_key - (trip.arrival - trip.departure) / 2
        times[scenario] = shift + max(trip.arrival + delay, earliest)
    return miss_count / cython.cast(cython.double, max(on_plan_count, 1))
