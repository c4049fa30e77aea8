"""The legs of the frequency graph: expected waits, pooled over the patterns worth taking."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, rint
from cython.cimports.tubeplan.kernels.buffers import as_float64, as_int32, as_uint8

from tubeplan.kernels.graph import group_by_key

MIN_RIDE_SECONDS = cython.declare(cython.int, 30)  # timetables in whole minutes have hops of 0
# Half an hour in seconds, times 1,000 since rates are whole thousandths of a trip an hour.
HALF_HOUR_SCALED = cython.declare(cython.double, 1_800_000)

Ride = cython.struct(
    boarding_slot=cython.int, alighting_slot=cython.int, seconds=cython.int, rate=cython.int
)
Pool = cython.struct(
    total_seconds=cython.double, rate=cython.double, weighted_seconds=cython.double
)


def build_legs(
    platform_count: cython.int,
    *,
    slot_stop: Any,
    slot_platform: Any,
    slot_station: Any,
    route_end: Any,
    can_board: Any,
    can_alight: Any,
    arrivals: Any,
    departures: Any,
    rates: Any,
    own_waits: Any,
) -> Any:
    """Return a row (from stop, to stop, wait, ride) for each pair of stops that a pattern joins.

    Every array is by slot. Stops, platforms and stations are all below `platform_count`.
    """
    boarding_slots = can_board.nonzero()[0].astype(np.int32)
    boarding_slots = boarding_slots[group_by_key(slot_stop[boarding_slots], platform_count)[1]]
    indptr_array, order = group_by_key(slot_platform[boarding_slots], platform_count)
    boarding_slots = boarding_slots[order]
    ride_counts = np.append(0, (route_end[boarding_slots] - boarding_slots).cumsum())
    ride_array = np.empty((np.diff(ride_counts[indptr_array]).max(), 4), np.int32)
    leg_array = np.empty((ride_counts[-1], 4), np.int32)
    pool_array = np.empty((2 * platform_count, 3))
    last_leg_array = np.full(platform_count, -1, np.int32)
    rides = cython.cast(cython.pointer[Ride], as_int32(ride_array))
    pools = cython.cast(cython.pointer[Pool], as_float64(pool_array))
    legs, last_leg = as_int32(leg_array), as_int32(last_leg_array)
    indptr, boarding = as_int32(indptr_array), as_int32(boarding_slots)
    stop, platform, station = as_int32(slot_stop), as_int32(slot_platform), as_int32(slot_station)
    end, alights, rate = as_int32(route_end), as_uint8(can_alight), as_int32(rates)
    arrival, departure, own_wait = as_int32(arrivals), as_int32(departures), as_int32(own_waits)
    leg_count: cython.Py_ssize_t = 0
    ride_count: cython.int
    wait: cython.int
    total: cython.int
    with cython.nogil:
        for from_platform in range(platform_count):
            ride_count = 0
            for item in range(indptr[from_platform], indptr[from_platform + 1]):
                slot = boarding[item]
                for later in range(slot + 1, end[slot]):
                    if alights[later]:
                        seconds = max(arrival[later] - departure[slot], MIN_RIDE_SECONDS)
                        rides[ride_count] = Ride(slot, later, seconds, rate[slot])
                        ride_count += 1
            # Rides to a station's other platforms may make one not worth taking to end there.
            # Someone who transfers may still want it, so rides are also pooled by platform.
            _pool_rides(rides, ride_count, station, pools)
            _pool_rides(rides, ride_count, platform, pools + platform_count)
            for item in range(ride_count):
                ride = rides[item]
                wait = own_wait[ride.boarding_slot]
                total = wait + ride.seconds
                by_station = pools + station[ride.alighting_slot]
                by_platform = pools + platform_count + platform[ride.alighting_slot]
                if ride.seconds < by_station.total_seconds:
                    wait, total = _get_wait(by_station), _get_total(by_station)
                if ride.seconds < by_platform.total_seconds and _get_total(by_platform) < total:
                    wait, total = _get_wait(by_platform), _get_total(by_platform)
                from_stop, to_stop = stop[ride.boarding_slot], stop[ride.alighting_slot]
                leg = legs + 4 * cython.cast(cython.Py_ssize_t, last_leg[to_stop])
                if last_leg[to_stop] < 0 or leg[0] != from_stop:
                    leg, last_leg[to_stop] = legs + 4 * leg_count, leg_count
                    leg_count += 1
                elif leg[2] + leg[3] <= total:
                    continue
                leg[0], leg[1], leg[2], leg[3] = from_stop, to_stop, wait, total - wait
    return leg_array[:leg_count]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pool_rides(
    rides: cython.pointer[Ride],
    ride_count: cython.int,
    slot_pool: cython.p_int,
    pools: cython.pointer[Pool],
) -> cython.void:
    """Drop the rides that take longer than their pool's expected total, until none is dropped."""
    for item in range(ride_count):
        pools[slot_pool[rides[item].alighting_slot]] = Pool(INFINITY, 0, 0)
    kept_count: cython.int = ride_count + 1
    previous_count: cython.int = -1
    while kept_count != previous_count:
        previous_count, kept_count = kept_count, 0
        for item in range(ride_count):
            pool = pools + slot_pool[rides[item].alighting_slot]
            if pool.rate:
                pool[0] = Pool((HALF_HOUR_SCALED + pool.weighted_seconds) / pool.rate, 0, 0)
        for item in range(ride_count):
            pool = pools + slot_pool[rides[item].alighting_slot]
            if rides[item].seconds < pool.total_seconds:
                pool.rate += rides[item].rate
                pool.weighted_seconds += 1.0 * rides[item].rate * rides[item].seconds
                kept_count += 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _get_wait(pool: cython.pointer[Pool]) -> cython.int:
    return cython.cast(cython.int, rint(HALF_HOUR_SCALED / pool.rate))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _get_total(pool: cython.pointer[Pool]) -> cython.int:
    return cython.cast(cython.int, rint(pool.total_seconds))
