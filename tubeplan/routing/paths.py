"""The cost and the trips of a given path."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from tubeplan.network.filtered_network import SPAN_HOURS, FilteredNetwork
from tubeplan.network.raptor_timetable import RaptorTimetable, TripSegment
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.objective import Candidate, Path, get_sort_key
from tubeplan.routing.request import RoutingRequest


def list_transfers(
    network: FilteredNetwork, request: RoutingRequest, path: Path
) -> list[tuple[int, int]] | None:
    """Return the seconds and penalty of each transfer of `path`, or None if one is not allowed."""
    if len(path.rides) == 1:
        return []
    table, transfers = get_transfer_table(network, request.penalties), []
    for (_, from_stop), (to_stop, _) in pairwise(path.rides):
        if (transfer := table.find_transfer(from_stop, to_stop)) is None:
            return None
        transfers.append(transfer)
    return transfers


def evaluate_path(
    network: FilteredNetwork, request: RoutingRequest, path: Path
) -> Candidate | None:
    """Return `path` at its least cost, or None if it cannot be travelled.

    On the timetable it leaves as late as that cost allows, then takes the first trip of each ride.
    """
    if (transfers := list_transfers(network, request, path)) is None:
        return None
    access_leg, rides, egress_leg = path
    walks = [access_leg.seconds, *[seconds for seconds, _ in transfers], egress_leg.seconds]
    penalty = access_leg.penalty + egress_leg.penalty + sum([each for _, each in transfers])
    if request.typical:
        graph = network.get_frequency_graph(request.time)
        legs = [leg for ride in rides if (leg := graph.find_leg(*ride))]
        seconds = sum(walks) + sum(map(sum, legs))
        return Candidate(seconds, penalty, path) if len(legs) == len(rides) else None

    for level in range(len(SPAN_HOURS)):
        timetable = network.get_timetable(request.time, level, request.arrive_by)
        if not (first_pass := follow_rides(timetable, rides, walks, request.time)):
            continue
        end = first_pass[0].departure - walks[0]
        if not request.arrive_by:
            end = first_pass[-1].arrival + walks[-1]
        if timetable.to_relative_seconds(end) > timetable.horizon:
            continue
        segments = follow_rides(network.reverse_timetable(timetable), rides, walks, end)
        if not request.arrive_by and len(rides) > 2:
            segments = follow_rides(timetable, rides, walks, segments[0].departure - walks[0])
        return Candidate(abs(end - request.time), penalty, path, tuple(segments))
    return None


def follow_rides(
    timetable: RaptorTimetable, rides: Sequence[tuple[int, int]], walks: Sequence[int], time: int
) -> list[TripSegment]:
    """Return the earliest segments from the Unix `time`, or none if a ride has no trip.

    On a reversed `timetable` they are the latest that arrive by `time`. `walks` has the seconds
    before each of `rides`, and after the last.
    """
    step, segments = timetable.routes.sign, []
    for ride, walk in zip(rides[::step], walks[::step], strict=False):
        start, end = ride[::step]
        if (segment := timetable.find_first_segment(start, end, time + step * walk)) is None:
            return []
        segments.append(segment)
        time = segment.arrival if step > 0 else segment.departure
    return segments[::step]


def rank_candidates(
    request: RoutingRequest, candidates: Iterable[Candidate | None]
) -> list[Candidate]:
    """Return the direct walk and those of `candidates` within the horizon, best first."""
    kept = [each for each in (*candidates, request.direct_walk) if each and each.is_within_horizon]
    return sorted(kept, key=get_sort_key) if len(kept) > 1 else kept
