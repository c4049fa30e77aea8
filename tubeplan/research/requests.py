"""Random requests for training and `bench`, and the costs of paths for them."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.kernels.raptor import RaptorSearch
from tubeplan.models.policy.actions import CandidateActions, Hypotheses
from tubeplan.models.policy.lookahead import SearchContext
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.filters import NetworkFilter, restrict_modes
from tubeplan.network.raptor_timetable import RaptorTimetable
from tubeplan.places.place import Place
from tubeplan.realtime.closure import Closure
from tubeplan.routing.footpaths import get_transfer_table, list_access_legs
from tubeplan.routing.objective import (
    COST_UNIT,
    MAX_RIDES,
    PENALTIES,
    Path,
    Penalties,
    Preference,
    get_penalties,
)
from tubeplan.routing.paths import evaluate_path
from tubeplan.routing.request import RoutingRequest
from tubeplan.routing.typical import get_tree
from tubeplan.timetable.timetable import Timetable

PREFERENCES: tuple[Preference, ...] = "balanced", "balanced", "fastest", "fewest-changes"
HELD_OUT_STRIDE = 5
MAX_CALENDAR_DAYS = 3 * 365  # a longer calendar is sampled within _FALLBACK_DATES
_FALLBACK_DATES = date(2027, 1, 1), date(2027, 12, 31)


def list_held_out_stations(timetable: Timetable) -> IntArray:
    """Return the stations that are never the destination of a training request."""
    return np.arange(HELD_OUT_STRIDE - 1, len(timetable.stations), HELD_OUT_STRIDE)


def get_calendar_dates(timetable: Timetable) -> tuple[date, date]:
    first, last = timetable.calendars[0].dates
    return _FALLBACK_DATES if (last - first).days > MAX_CALENDAR_DAYS else (first, last)


def draw_day(timetable: Timetable, random: np.random.Generator) -> int:
    """Return the Unix start time of a random service day of `timetable`."""
    calendar, (first, last) = timetable.calendars[0], get_calendar_dates(timetable)
    return calendar.get_day_start(first + timedelta(int(random.integers((last - first).days + 1))))


def create_station_request(
    network: FilteredNetwork,
    origin: int,
    destination: int,
    time: int,
    penalties: Penalties = PENALTIES["balanced"],
) -> RoutingRequest:
    access_legs = list_access_legs(network, Place("", (origin,)), penalties, True)
    egress_legs = list_access_legs(network, Place("", (destination,)), penalties, False)
    return RoutingRequest(access_legs, egress_legs, time, penalties)


def draw_penalties(network: FilteredNetwork, random: np.random.Generator) -> Penalties:
    return get_penalties(PREFERENCES[random.integers(len(PREFERENCES))], network.filter.step_free)


def draw_network_filter(timetable: Timetable, random: np.random.Generator) -> NetworkFilter:
    """Return a random filter of closures, and sometimes of modes and step-free access."""
    trips, all_lines = timetable.trips, frozenset(range(len(timetable.lines)))
    closed_stations = frozenset(
        random.integers(len(timetable.stations), size=random.integers(4)).tolist()
    )
    closures = {Closure(all_lines, stations=closed_stations)} if closed_stations else set()
    for pattern in random.integers(len(trips.pattern_flags), size=random.integers(3)).tolist():
        call = int(random.integers(*trips.pattern_bounds[pattern : pattern + 2] - [0, 1]))
        a, b = timetable.stop_station[trips.call_stop[call : call + 2]].tolist()
        closures.add(Closure(frozenset([trips.call_line.item(call)]), frozenset([(a, b), (b, a)])))
    closed_lines = random.integers(len(timetable.lines), size=random.integers(3)).tolist()
    step_free = bool(timetable.lifts) and random.random() < 0.2
    network_filter = NetworkFilter(
        closed_lines=frozenset(closed_lines if len(timetable.lines) > 4 else ()),
        closures=frozenset(closures),
        closed_stations=closed_stations,
        step_free=step_free,
        level_boarding=step_free and random.random() < 0.3,
    )
    if random.random() < 0.3:
        modes = [mode for mode in timetable.modes if random.random() < 0.6] or timetable.modes[:1]
        network_filter = restrict_modes(timetable, network_filter, modes)
    return network_filter


def compute_path_cost(network: FilteredNetwork, request: RoutingRequest, path: Path) -> float:
    """Return the re-evaluated cost of `path`, or infinity if it is invalid for `request`."""
    access_leg, rides, egress_leg = path
    is_connected = (rides[0][0], rides[-1][1]) == (access_leg.stop, egress_leg.stop)
    has_request_legs = access_leg in request.access_legs and egress_leg in request.egress_legs
    if not (is_connected and has_request_legs and len(rides) <= request.max_rides):
        return np.inf
    candidate = evaluate_path(network, request, path)
    return candidate.cost if candidate else np.inf


def compute_best_costs(
    network: FilteredNetwork,
    requests: Sequence[RoutingRequest],
    paths_by_request: Sequence[Sequence[Path]],
) -> FloatArray:
    """Return the cost of the first path for each request."""
    return np.array(
        [
            compute_path_cost(network, request, paths[0]) if paths else np.inf
            for request, paths in zip(requests, paths_by_request, strict=True)
        ]
    )


def compute_exact_costs(
    network: FilteredNetwork,
    context: SearchContext,
    actions: CandidateActions,
    next_hypotheses: Hypotheses,
) -> FloatArray:
    """Return, by action, the journey's cost if it continues optimally from `next_hypotheses`."""
    costs, source = actions.cost.astype(float), context.source
    for index in (~actions.is_final).nonzero()[0].tolist():
        request, stop = context.requests[actions.query[index]], actions.stop[index]
        transfers = get_transfer_table(network, request.penalties, context.is_reversed)
        stop_transfers = slice(transfers.indptr[stop], transfers.indptr[stop + 1])
        legs = np.stack(
            [
                transfers.stops[stop_transfers],
                transfers.seconds[stop_transfers],
                transfers.penalties[stop_transfers],
            ]
        )
        if isinstance(source, RaptorTimetable):
            search, time = RaptorSearch(source.routes, transfers), next_hypotheses.time.item(index)
            search.set_egress_legs(request.get_legs(context.is_reversed)[1])
            targets = search.run(legs.T.tolist(), time, MAX_RIDES)
            costs[index] += (
                min([end + penalty for end, penalty, *_ in targets], default=np.inf) - time
            )
        else:
            cost_to_go = np.floor(
                get_tree(network, request).weights[network.stop_count + legs[0]] / COST_UNIT
            )
            costs[index] += (cost_to_go + legs[1] + legs[2]).min(initial=np.inf)
    return costs
