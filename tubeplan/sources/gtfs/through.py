"""Through trips, which represent in-seat transfers between the trips of one vehicle."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import IntArray, build_indptr, rank_in_group
from tubeplan.sources.gtfs.vehicles import Join, Vehicles
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.feed_trips import ThroughPart
from tubeplan.timetable.records import Sign
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import (
    NO_DROP_OFF,
    NO_PICKUP,
    THROUGH,
    Templates,
    Trips,
    pack_trips,
)

MAX_PARTS = 12
MAX_REDUNDANT_TRIP_SECONDS = 900  # a longer trip that reaches no new station ends a chain
# Tighter limits for a join at which an ordinary transfer is also possible, and as fast.
MAX_OPTIONAL_PARTS, MAX_OPTIONAL_LAYOVER_SECONDS = 3, 1800


class Part(NamedTuple):
    trip: int
    first_call: int
    last_call: int
    days_later: int


class Chain(NamedTuple):
    parts: tuple[Part, ...]
    days: int


def add_through_trips(
    vehicles: Vehicles, joins: Sequence[Join], services: list[int], names: list[list[str]]
) -> tuple[Timetable, list[int], list[list[str]], list[ThroughPart]]:
    """Return the timetable, `services` and `names` with through trips appended, and their parts."""
    chains = list(_generate_chains(vehicles, joins))
    if not chains:
        return vehicles.timetable, services, names, []
    numbers = {days: number for number, days in enumerate(services)}
    service = [numbers.setdefault(chain.days, len(numbers)) for chain in chains]
    name = vehicles.timetable.trips.trip_name.tolist()
    added = [[names[name[part.trip]][0] for part in chain.parts] for chain in chains]
    timetable = _append_chains(vehicles, chains, service, len(names))
    return timetable, list(numbers), names + added, list(_list_parts(vehicles, chains))


def _list_parts(vehicles: Vehicles, chains: Sequence[Chain]) -> Iterator[ThroughPart]:
    """Yield the parts of each of `chains`, whose trips follow the ordinary trips."""
    for through_trip, chain in enumerate(chains, len(vehicles.start)):
        through_position, last_station = 0, -1
        for trip, first_call, last_call, days_later in chain.parts:
            through_position -= vehicles.station[first_call] == last_station
            position, count = first_call - vehicles.get_first_call(trip), last_call - first_call + 1
            yield ThroughPart(through_trip, trip, through_position, position, count, days_later)
            through_position, last_station = through_position + count, vehicles.station[last_call]


def _generate_chains(vehicles: Vehicles, joins: Sequence[Join]) -> Iterator[Chain]:
    """Yield each sequence of joined trips whose last reaches a station that the others do not."""
    is_reversal = cache(partial(_is_reversal, vehicles))
    flags: list[int] = vehicles.timetable.trips.call_flags.tolist()
    lengths = vehicles.timetable.trips.timing_seconds.tolist()
    joins_by_trip: dict[int, list[tuple[Join, bool]]] = defaultdict(list)
    for join, seconds in zip(joins, _list_transfer_seconds(vehicles.timetable, joins), strict=True):
        layover = vehicles.get_layover_seconds(join)
        is_optional = not join.is_listed and 0 <= seconds <= layover
        patterns = vehicles.pattern[join.first], vehicles.pattern[join.second]
        if not (is_optional and (layover > MAX_OPTIONAL_LAYOVER_SECONDS or is_reversal(*patterns))):
            joins_by_trip[join.first].append((join, is_optional))

    @cache
    def find_reached_stations(first_call: int, last_call: int) -> frozenset[int]:
        calls = range(first_call + 1, last_call + 1)
        return frozenset(vehicles.station[call] for call in calls if not flags[call] & NO_DROP_OFF)

    def extend_chain(chain: Chain, earlier_stations: frozenset[int], limit: int) -> Iterator[Chain]:
        *earlier, last = chain.parts
        for join, is_optional in joins_by_trip.get(last.trip, ()):
            days = chain.days & join.days >> last.days_later
            max_parts = min(limit, MAX_OPTIONAL_PARTS if is_optional else limit)
            if not days or len(chain.parts) >= max_parts or join.from_call <= last.first_call:
                continue
            start_call = last.first_call if earlier else join.from_call - 1
            visited = earlier_stations | find_reached_stations(start_call, join.from_call)
            end = vehicles.get_last_call(join.second)
            next_stations = find_reached_stations(join.to_call, end)
            if (
                next_stations
                and next_stations <= visited
                and lengths[vehicles.timing[join.second]] > MAX_REDUNDANT_TRIP_SECONDS
            ):
                continue
            part = Part(join.second, join.to_call, end, last.days_later + join.next_day)
            extended = Chain((*earlier, last._replace(last_call=join.from_call), part), days)
            if next_stations - visited:
                yield extended
            yield from extend_chain(extended, visited, max_parts)

    for trip in joins_by_trip:
        part = Part(trip, vehicles.get_first_call(trip), vehicles.get_last_call(trip), 0)
        yield from extend_chain(Chain((part,), vehicles.days[trip]), frozenset(), MAX_PARTS)


def _list_transfer_seconds(timetable: Timetable, joins: Sequence[Join]) -> list[int]:
    """Return the seconds of an ordinary transfer at each of `joins`, or -1 if it is forbidden."""
    trips, transfers = timetable.trips, np.vstack([np.full(4, -1), timetable.transfers])
    from_call, to_call = np.array([(j.from_call, j.to_call) for j in joins], int).reshape(-1, 2).T
    keys = transfers[:, 0] << 32 | transfers[:, 1]
    requested = trips.call_stop[from_call].astype(np.int64) << 32 | trips.call_stop[to_call]
    row = keys.searchsorted(requested, "right") - 1
    restrictions = trips.call_flags[from_call] & NO_DROP_OFF | trips.call_flags[to_call] & NO_PICKUP
    return list(
        np.where((keys[row] == requested) & (restrictions == 0), transfers[row, 2], -1).tolist()
    )


def _is_reversal(vehicles: Vehicles, *patterns: int) -> bool:
    """Return whether the second of `patterns` mostly retraces the first in reverse."""
    stations, pattern_indptr = vehicles.timetable.stations, vehicles.pattern_indptr
    outbound, inbound = (
        [
            stations[station].place
            for station in vehicles.station[pattern_indptr[each] : pattern_indptr[each + 1]]
        ]
        for each in patterns
    )
    is_return = (
        inbound[-1] == outbound[0] or 2 * len({*inbound[1:]} & {*outbound}) > len(inbound) - 1
    )
    return is_return and {*pairwise(outbound)}.isdisjoint(pairwise(inbound))


def _append_chains(
    vehicles: Vehicles, chains: Sequence[Chain], service: Sequence[int], first_name: int
) -> Timetable:
    """Return the timetable with a trip for each of `chains`, named from `first_name` onwards."""
    timetable, trips = vehicles.timetable, vehicles.timetable.trips
    pattern_indptr = vehicles.pattern_indptr
    shapes: dict[tuple[tuple[int, int, int, int], ...], int] = {
        ((timing, pattern_indptr[pattern], pattern_indptr[pattern + 1] - 1, 0),): timing
        for timing, pattern in enumerate(trips.timing_pattern.tolist())
    }
    template, chain_kinds, trip_kinds = [], [], trips.trip_kind.tolist()
    starts = [vehicles.start[chain.parts[0].trip] for chain in chains]
    for chain, start in zip(chains, starts, strict=True):
        shape = tuple(
            (vehicles.timing[trip], first, last, vehicles.start[trip] + days * DAY_SECONDS - start)
            for trip, first, last, days in chain.parts
        )
        template.append(shapes.setdefault(shape, len(shapes)))
        chain_kinds.append(max(trip_kinds[part.trip] for part in chain.parts))
    pieces = np.array([(number, *piece) for shape, number in shapes.items() for piece in shape])
    signs = {sign: number for number, sign in enumerate(timetable.signs)}
    ends = [timetable.stations[vehicles.station[bound - 1]].name for bound in pattern_indptr[1:]]
    end_signs = np.array([signs.setdefault(Sign(name), len(signs)) for name in ends])
    packed = pack_trips(
        _build_templates(trips, pieces, np.array(vehicles.station), end_signs),
        np.append(trips.trip_timing, template),
        np.append(trips.trip_start, starts),
        np.append(trips.trip_service, service),
        np.append(trips.trip_kind, chain_kinds),
        np.append(trips.trip_name, first_name + np.arange(len(chains))),
        np.append(trips.trip_headway, trips.trip_headway[[c.parts[0].trip for c in chains]]),
    )
    return replace(timetable, trips=packed, signs=list(signs))


def _build_templates(
    trips: Trips, pieces: IntArray, call_station: IntArray, end_signs: IntArray
) -> Templates:
    """Return the templates of `pieces`: rows of template, timing, first call, last call, start."""
    template, timing, first_call, last_call, start = pieces.T
    pattern, count = trips.timing_pattern[timing], template[-1] + 1
    piece = np.arange(len(pieces)).repeat(last_call - first_call + 1)
    call = first_call[piece] + rank_in_group(piece)
    event = call + (trips.timing_bounds[timing] - trips.pattern_bounds[pattern])[piece]
    arrivals, departures = (
        trips.arrivals[event] + start[piece],
        trips.departures[event] + start[piece],
    )
    has_next_piece = np.append(template[1:] == template[:-1], False)
    flags = (
        trips.call_flags[call]
        | (has_next_piece * NO_DROP_OFF + np.roll(has_next_piece, 1) * NO_PICKUP)[piece]
    )
    # Without a headsign, a piece shows the last station of its own trip.
    sign = trips.call_sign[call]
    sign = np.where(has_next_piece[piece] & (sign == 0), end_signs[pattern][piece], sign)

    # Merge the two calls at the station where pieces join.
    ends = build_indptr(piece, len(pieces))[1:][has_next_piece] - 1
    departures[ends] = np.minimum(departures[ends], departures[ends + 1])
    arrivals[ends + 1] = np.maximum(arrivals[ends + 1], departures[ends])
    ends = ends[call_station[call[ends]] == call_station[call[ends + 1]]]
    arrivals[ends + 1] = arrivals[ends]
    flags[ends + 1] |= NO_DROP_OFF
    kept = np.delete(np.arange(len(call)), ends)
    pattern_flags = trips.pattern_flags[pattern] | has_next_piece * THROUGH
    return Templates(
        build_indptr(template[piece[kept]], count),
        np.bitwise_or.reduceat(pattern_flags, build_indptr(template, count)[:-1]),
        trips.call_stop[call[kept]],
        trips.call_line[call[kept]],
        *(column[kept] for column in (sign, flags, arrivals, departures)),
    )
