"""The interface of every router: its request and its result."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.places.place import Place
from tubeplan.routing.objective import MAX_RIDES, PENALTIES, AccessLeg, Candidate, Path, Penalties

UNKNOWN_PLACE = Place("", ())


class RoutingRequest(NamedTuple):
    access_legs: tuple[AccessLeg, ...]
    egress_legs: tuple[AccessLeg, ...]
    time: int  # the Unix time to leave at or, with `arrive_by`, to arrive by
    penalties: Penalties = PENALTIES["balanced"]
    arrive_by: bool = False
    typical: bool = False  # with typical waits in place of the timetable's
    max_changes: int | None = None
    direct_walk: Candidate | None = None
    origin: Place = UNKNOWN_PLACE
    destination: Place = UNKNOWN_PLACE
    from_departure: bool = False  # a journey's minutes start when it sets off, not at `time`
    option_count: int = 1  # how many different journeys are requested

    @property
    def max_rides(self) -> int:
        return MAX_RIDES if self.max_changes is None else self.max_changes + 1

    def get_legs(self, is_reversed: bool) -> tuple[tuple[AccessLeg, ...], tuple[AccessLeg, ...]]:
        """Return the legs that a search starts from, and those that it ends with."""
        if is_reversed:
            return self.egress_legs, self.access_legs
        return self.access_legs, self.egress_legs


class SearchResult(NamedTuple):
    candidates: Sequence[Candidate]  # in the order of the sort key; empty if none was found
    explanation: Sequence[Any] = ()

    @property
    def paths(self) -> list[Path]:
        return [candidate.path for candidate in self.candidates if candidate.path]


class Router(Protocol):
    """The exact search, a learned model or a reference model."""

    @property
    def name(self) -> str: ...

    @property
    def fixed_map(self) -> bool:
        """Whether it knows only the principal mode's usual service, with typical waits."""

    def plan(
        self, network: FilteredNetwork, requests: Sequence[RoutingRequest]
    ) -> list[SearchResult]:
        """Return a result for each of `requests`."""
