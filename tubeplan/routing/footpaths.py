"""A network's transfers and access legs, with the objective's penalties."""

import json
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain

import numpy as np

from tubeplan.arrays import IntArray, expand_csr_rows
from tubeplan.kernels.routes import TransferTable
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.places.passenger_times import load_passenger_times
from tubeplan.places.place import Place
from tubeplan.routing.objective import AccessLeg, Penalties
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.records import BUS
from tubeplan.timetable.timetable import LONG_WALK, Timetable

PREMIUM_STOPS = "premium_stops"  # an extra: a JSON list of the stops of premium-fare lines
# A point's walk costs one bus penalty for each whole step beyond the free seconds. Steps keep the
# number of distinct penalties small, and RAPTOR scans once for each.
FREE_WALK_SECONDS, WALK_STEP_SECONDS = 10 * 60, 5 * 60


def get_transfer_table(
    network: FilteredNetwork, penalties: Penalties, is_reversed: bool = False
) -> TransferTable:
    def build_table() -> TransferTable:
        if is_reversed:
            return get_transfer_table(network, penalties).reverse()
        indptr, to_stop, seconds = network.build_transfers()
        penalty = np.tile(_get_boarding_penalties(network, penalties), network.stages.count)
        penalty = (penalty + penalties.transfer).take(to_stop)
        if penalties.per_second_walked:
            penalty += penalties.per_second_walked * seconds
        return TransferTable(indptr, to_stop, seconds + penalties.transfer_buffer, penalty)

    return network.cache.get(("transfers", network.key, penalties, is_reversed), build_table)


def list_access_legs(
    network: FilteredNetwork,
    place: Place,
    penalties: Penalties,
    is_origin: bool,
    arrive_by: bool = False,
) -> tuple[AccessLeg, ...]:
    """Return the legs from `place` to stops, or unless `is_origin` from stops to `place`.

    With `arrive_by`, the deadline at a destination station is at its street exit.
    """
    if not place.stations:
        rows = tabulate_point_legs(network, [place], penalties, is_origin)[1]
        return tuple(map(AccessLeg._make, rows.tolist()))
    timetable, step_free, via = network.timetable, network.step_free, network.filter.via
    boarding_penalties = _get_boarding_penalties(network, penalties).data
    has_passenger_times = Capability.PASSENGER_TIMES in timetable.capabilities
    has_margin = arrive_by and has_passenger_times and not is_origin
    legs, stop_count = [], len(timetable.stops)
    for station, seconds, flags, own in network.street_walks.find_walks(place, is_origin).values():
        is_from_bus_stop = has_passenger_times and network.is_bus_station[own]
        if is_from_bus_stop and not network.is_bus_station[station]:
            station_id = timetable.station_columns.id[station]
            seconds += load_passenger_times().get_way_seconds(station_id)[not is_origin]
        walk_penalty = get_walk_penalty(penalties, seconds, flags)
        for stage in network.stages.list_stages(station, own, is_origin) if via else (0,):
            for stop in _list_stops(timetable, station):
                if step_free is None or step_free.to_street[stop]:
                    margin = _get_exit_seconds(timetable, stop) if has_margin else 0
                    penalty = walk_penalty + boarding_penalties[stop] * is_origin
                    legs.append(
                        AccessLeg(stop + stage * stop_count, seconds + margin, penalty, margin)
                    )
    return tuple(legs)


def tabulate_point_legs(
    network: FilteredNetwork, points: Sequence[Place], penalties: Penalties, is_origin: bool
) -> tuple[IntArray, IntArray]:
    """Return the index in `points` of each of their legs, and the legs as `AccessLeg` rows."""
    timetable, stops_at = network.timetable, network.timetable.stops_at
    values = chain.from_iterable(chain.from_iterable(point.walks for point in points))
    stations, *by_direction = np.fromiter(values, np.int32).reshape(-1, 3).T
    owners = np.arange(len(points)).repeat([len(point.walks) for point in points])
    walks, items = expand_csr_rows(stops_at.indptr, stations)
    stations, stops = stations[walks], stops_at.values[items]
    seconds = by_direction[not is_origin][walks]
    penalty = get_walk_penalty(penalties, seconds, 0)
    if is_origin:
        penalty += _get_boarding_penalties(network, penalties)[stops]
    if Capability.PASSENGER_TIMES in timetable.capabilities:  # or a long walk replaces every bus
        penalty += penalties.bus * np.maximum(0, (seconds - FREE_WALK_SECONDS) // WALK_STEP_SECONDS)
    is_usable = ~network.is_station_closed[stations]
    if network.step_free:
        is_usable &= network.step_free.to_street[stops]
    if network.filter.via:
        stages = [network.stages.list_stages(each, -1, is_origin)[0] for each in stations.tolist()]
        stops = stops + np.array(stages, int) * len(timetable.stops)
    legs = np.column_stack([stops, seconds, penalty, np.zeros_like(seconds)])
    return owners[walks][is_usable], legs[is_usable]


def get_walk_penalty[Number: (int, IntArray)](
    penalties: Penalties, seconds: Number, flags: int
) -> Number:
    return penalties.per_second_walked * seconds + penalties.long_walk * bool(flags & LONG_WALK)


def _get_boarding_penalties(network: FilteredNetwork, penalties: Penalties) -> IntArray:
    build = partial(_build_boarding_penalties, network.timetable, penalties)
    return network.cache.get(("boarding penalties", penalties), build)


def _build_boarding_penalties(timetable: Timetable, penalties: Penalties) -> IntArray:
    by_stop = np.zeros(len(timetable.stops), np.int32)
    if Capability.PASSENGER_TIMES in timetable.capabilities:
        by_stop[timetable.mark_stops(BUS)] = penalties.bus
    by_stop[json.loads(timetable.extras.get(PREMIUM_STOPS, b"[]"))] = penalties.premium
    return by_stop


@lru_cache(2**15)
def _list_stops(timetable: Timetable, station: int) -> list[int]:
    return timetable.stops_at[station]


@lru_cache(2**15)
def _get_exit_seconds(timetable: Timetable, stop: int) -> int:
    """Return the longest `Journey.way_out_minutes` of the lines at `stop`, in seconds."""
    trips = timetable.trips
    station_id = timetable.station_columns.id[timetable.stop_station.item(stop)]
    lines = [
        timetable.lines[line] for line in set(trips.call_line[trips.call_stop == stop].tolist())
    ]
    seconds = [
        load_passenger_times().get_way_seconds(station_id, line.name, direction)[1]
        for line in lines
        if line.mode != BUS
        # The figure depends on the direction signposted where the train was boarded.
        for direction in ("northbound", "eastbound", "southbound", "westbound")
    ]
    return round(60 * round(max(seconds, default=0) / 60, 1))
