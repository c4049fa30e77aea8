"""What the optimum minimises: the penalties, the sort key and dominance."""

from typing import Literal, NamedTuple

from tubeplan.arrays import IntArray
from tubeplan.network.raptor_timetable import TripSegment
from tubeplan.timetable.calendar import DAY_SECONDS

Preference = Literal["balanced", "fastest", "fewest-changes", "least-walking"]
HORIZON_SECONDS = DAY_SECONDS  # a journey leaves within this time of the request
MAX_RIDES = 60
# A graph weight holds the sort key's cost, penalty and transfer count in one number.
COST_UNIT, PENALTY_UNIT = 2**26, 2**6


class Penalties(NamedTuple):
    """Seconds of cost that are not time."""

    transfer: int = 0
    long_walk: int = 0  # for starting or ending with one
    per_second_walked: int = 0
    bus: int = 0  # for boarding one in London, where buses keep time less well than trains
    premium: int = 0  # for boarding a line with a premium fare
    credits_station_ways: bool = False  # a direct walk gains the way in and out that it saves
    transfer_buffer: int = 0  # seconds added to every transfer, to find paths with time to spare


PENALTIES: dict[Preference, Penalties] = {
    "balanced": Penalties(2 * 60, 10 * 60, bus=4 * 60, premium=26 * 60, credits_station_ways=True),
    "fastest": Penalties(),
    "fewest-changes": Penalties(30 * 60, 40 * 60, premium=26 * 60),  # no long walk saves a change
    "least-walking": Penalties(per_second_walked=4, premium=26 * 60),
}
STEP_FREE_TRANSFER_PENALTY = 5 * 60  # each transfer is another lift, gap or ramp


class AccessLeg(NamedTuple):
    """The walk between one end of a journey and a stop."""

    stop: int
    seconds: int
    penalty: int
    margin: int = 0  # the part of `seconds` that an arrive-by deadline counts and a journey omits


class Path(NamedTuple):
    """Where a journey boards and alights."""

    access_leg: AccessLeg
    rides: tuple[tuple[int, int], ...]  # one or more pairs of stops
    egress_leg: AccessLeg


class Candidate(NamedTuple):
    seconds: int  # from the requested time to arrival; with arrive-by, from departure to that time
    penalty: int
    path: Path | None = None  # None for a direct walk
    segments: tuple[TripSegment, ...] = ()  # one for each ride, or none under typical waits
    is_routed: bool = False  # a direct walk that follows the network's streets

    @property
    def cost(self) -> int:
        return self.seconds + self.penalty

    @property
    def departure(self) -> int:
        """The Unix time of setting off, for a candidate with `segments`."""
        return self.segments[0].departure - self.path.access_leg.seconds  # type: ignore[union-attr]

    @property
    def arrival(self) -> int:
        leg = self.path.egress_leg  # type: ignore[union-attr]
        return self.segments[-1].arrival + leg.seconds - leg.margin

    @property
    def idle_seconds(self) -> int:
        """The wait before setting off, or with arrive-by after arriving."""
        return self.seconds - self.arrival + self.departure if self.segments else 0

    @property
    def is_within_horizon(self) -> bool:
        margin = self.path.egress_leg.margin if self.path else 0
        return self.idle_seconds - margin <= HORIZON_SECONDS


def get_penalties(preference: Preference, step_free: bool = False) -> Penalties:
    if step_free and preference == "balanced":
        return PENALTIES[preference]._replace(transfer=STEP_FREE_TRANSFER_PENALTY)
    return PENALTIES[preference]


def get_sort_key(candidate: Candidate) -> tuple[int, int, int, int]:
    """Order by cost, then penalty, then ride count, then the least time under way."""
    if candidate.path is None:
        return candidate.cost, candidate.penalty, 0, 0
    idle_seconds = candidate.idle_seconds - candidate.path.egress_leg.margin
    return candidate.cost, candidate.penalty, len(candidate.path.rides), -idle_seconds


def encode_weight[Number: (int, IntArray)](seconds: Number, penalty: Number) -> Number:
    """Return the graph weight of a cost. Each transfer adds 1 to it."""
    return (seconds + penalty) * COST_UNIT + penalty * PENALTY_UNIT


def decode_weight[Number: (int, IntArray)](weight: Number) -> tuple[Number, Number]:
    """Return the seconds and the penalty in `weight`."""
    penalty = weight % COST_UNIT // PENALTY_UNIT
    return weight // COST_UNIT - penalty, penalty


def filter_non_dominated(candidates: list[Candidate]) -> list[Candidate]:
    """Return the timetabled `candidates` that no other beats on departure, arrival and rides."""
    criteria = [(-each.departure, each.arrival, len(each.segments)) for each in candidates]
    return [
        candidate
        for candidate, own in zip(candidates, criteria, strict=True)
        if not any(
            other != own and other[0] <= own[0] and other[1] <= own[1] and other[2] <= own[2]
            for other in criteria
        )
    ]
