"""The optimum by rail under typical waits, for the comparison with a timetabled result."""

from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.filters import NetworkFilter
from tubeplan.network.headways import HIGH_FREQUENCY_SECONDS, measure_ride_headways
from tubeplan.planning.notices import is_service_unknown
from tubeplan.planning.resolver import ResolvedOptions
from tubeplan.routing.all_pairs import ORDINARY_MONDAY, get_stored_table, has_stored_tables
from tubeplan.routing.exact import find_optimum
from tubeplan.routing.objective import Candidate
from tubeplan.routing.paths import rank_candidates
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.periods import TimePeriod, get_time_period, list_time_periods
from tubeplan.timetable.records import BUS

FLOYD_WARSHALL, DIJKSTRA = "floyd-warshall", "dijkstra"
MAX_PERIODS = 12  # that are tried, for stations that have trains only at some hours


class TypicalOptimum(NamedTuple):
    network: FilteredNetwork
    request: RoutingRequest
    seconds: int
    method: str
    period: str  # empty for that of the timetabled request


def find_typical_optimum(
    options: ResolvedOptions, request: RoutingRequest, optimum: Candidate
) -> TypicalOptimum | None:
    """Return the typical optimum by rail, or None where typical waits would mislead.

    Between rail stations with no restriction there is always one, from the nearest time period.
    """
    network, origin, destination = options.network.rail, request.origin, request.destination
    if options.modes == (BUS,) or any(
        place.stations and network.is_bus_station[place.stations[0]]
        for place in (origin, destination)
    ):
        return None
    access_legs = options.list_legs(network, origin, request.penalties, True)
    egress_legs = options.list_legs(network, destination, request.penalties, False, False)
    request = RoutingRequest(
        *(access_legs, egress_legs, request.time, request.penalties, False, True),
        *(request.max_changes, request.direct_walk, origin, destination),
    )
    if not _is_unrestricted(network, request):
        is_meaningful = not (options.edge or is_service_unknown(network.timetable, request.time))
        if is_meaningful and (not optimum.path or is_high_frequency(options.network, optimum)):
            best = find_optimum(network, request)
            return best and TypicalOptimum(network, request, best.seconds, DIJKSTRA, "")
        return None

    time = optimum.departure if options.edge and optimum.segments else request.time
    time_zone = network.timetable.about.time_zone
    own_period = get_time_period(time, time_zone)
    uses_tables = has_stored_tables(network, request.penalties)
    for period in _list_nearest_periods(time, own_period, time_zone, uses_tables):
        request = request._replace(time=period.start)
        best = (
            find_stored_optimum(network, request) if uses_tables else find_optimum(network, request)
        )
        if best:
            name = "" if period == own_period and not options.edge else period.name
            method = FLOYD_WARSHALL if uses_tables else DIJKSTRA
            return TypicalOptimum(network, request, best.seconds, method, name)
    return None


def find_stored_optimum(network: FilteredNetwork, request: RoutingRequest) -> Candidate | None:
    """Return the typical optimum, with no path, if a Floyd-Warshall table holds it."""
    if not (_is_unrestricted(network, request) and has_stored_tables(network, request.penalties)):
        return None
    if not (table := get_stored_table(network, request.time, request.penalties)):
        return None
    cost = table.find_cost(request.origin, request.destination)
    return next(iter(rank_candidates(request, [cost and Candidate(*cost)])), None)


def is_high_frequency(network: FilteredNetwork, candidate: Candidate) -> bool:
    """Return whether typical waits describe `candidate`: its trips are frequent, and running."""
    return candidate.idle_seconds <= HIGH_FREQUENCY_SECONDS and all(
        measure_ride_headways(network, segment).is_high_frequency for segment in candidate.segments
    )


def _is_unrestricted(network: FilteredNetwork, request: RoutingRequest) -> bool:
    has_point = request.origin.position or request.destination.position
    is_filtered = network.filter != _get_mode_filter(network.filter.closed_modes)
    return not (has_point or is_filtered or network.closures or request.max_changes is not None)


@lru_cache(64)
def _get_mode_filter(closed_modes: frozenset[str]) -> NetworkFilter:
    return NetworkFilter(closed_modes)


def _list_nearest_periods(
    time: int, own_period: TimePeriod, time_zone: str, adds_ordinary_week: bool
) -> Iterator[TimePeriod]:
    """Yield daytime periods, the nearest to `time` first.

    A holiday has no tables, so those of its weekday in an ordinary week may follow.
    """
    if own_period.by_day:
        yield own_period
    days = [own_period.day + timedelta(offset) for offset in (0, 1, -1, 2)]
    periods = [each for day in days for each in list_time_periods(day, time_zone) if each.by_day]
    periods.sort(key=lambda period: max(period.start - time, time - period.end))
    if adds_ordinary_week:
        ordinary = [
            list_time_periods(day, time_zone)[list_time_periods(each.day, time_zone).index(each)]
            for each in periods
            for day in [ORDINARY_MONDAY + timedelta(each.day.weekday())]
        ]
        periods = [each for pair in zip(periods, ordinary, strict=True) for each in pair]
    yield from [each for each in periods if each != own_period][
        : MAX_PERIODS * (1 + adds_ordinary_week)
    ]
