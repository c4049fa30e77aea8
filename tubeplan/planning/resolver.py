"""Journey options, checked and resolved against a timetable."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tubeplan.errors import BadInput
from tubeplan.network.cache import Cache
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.filters import NetworkFilter
from tubeplan.places.finder import Places
from tubeplan.places.lines import parse_modes
from tubeplan.places.place import Place
from tubeplan.planning.direct_walks import find_direct_walk
from tubeplan.planning.options import (
    MAX_CACHED_SNAPSHOTS,
    MAX_CHANGES,
    MAX_WINDOW_MINUTES,
    Constraint,
    Options,
    apply_constraints,
    check_integer,
    check_number,
    check_option_types,
    create_setting,
    freeze_filter_options,
    list_constraints,
    to_tuple,
)
from tubeplan.routing.footpaths import list_access_legs
from tubeplan.routing.objective import AccessLeg, Penalties, Preference, get_penalties
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.calendar import HOUR_SECONDS, get_day_start
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.records import BUS
from tubeplan.timetable.timetable import Timetable
from tubeplan.when import parse_when

if TYPE_CHECKING:
    from tubeplan.planning.disruption import Disruptions
    from tubeplan.planning.realtime import RealtimeRequest, RealtimeSources
    from tubeplan.realtime.snapshot import Snapshot

SERVICE_DAY_START_HOUR = 4  # for --first and --last: earlier hours belong to the day before
SHIFT_SECONDS = 12 * HOUR_SECONDS
MAX_HOLIDAY_WEEKS = 4  # by which a named weekday may be postponed, to find an ordinary one
BUSES_OMITTED = "This is by train, since buses run all night. To include them, add --modes all."


class ResolvedOptions(NamedTuple):
    network: FilteredNetwork
    places: Places
    time: int  # the Unix time to leave at or, with `arrive_by`, to arrive by
    arrive_by: bool
    typical: bool
    max_changes: int | None
    modes: tuple[str, ...]
    prefer: Preference
    penalties: Penalties
    option_notices: tuple[str, ...]
    window: float | None  # in minutes
    constraints: tuple[Constraint, ...]
    edge: str  # "first" or "last" of the service day, or empty
    list_legs: Callable[..., tuple[AccessLeg, ...]]  # `list_access_legs`, cached
    disruptions: Disruptions | None = None
    realtime: RealtimeRequest | None = None

    @property
    def notices(self) -> tuple[str, ...]:
        """Those of the options, and of the realtime data at `time`."""
        realtime = self.disruptions.list_notices(self.time) if self.disruptions else ()
        return self.option_notices + realtime

    @property
    def has_street_deadline(self) -> bool:
        return self.arrive_by and not (self.edge or self.typical)

    def create_request(self, origin: Place, destination: Place) -> RoutingRequest:
        network, penalties = self.network, self.penalties
        return RoutingRequest(
            self.list_legs(network, origin, penalties, True),
            self.list_legs(network, destination, penalties, False, self.has_street_deadline),
            *(self.time, penalties, self.arrive_by, self.typical, self.max_changes),
            find_direct_walk(network, self.places, penalties, origin, destination),
            *(origin, destination, self.arrive_by or bool(self.edge)),
        )


class _FilterOptions(NamedTuple):
    places: Places
    constraints: tuple[Constraint, ...]
    network_filter: NetworkFilter
    modes: tuple[str, ...]
    prefer: Preference
    penalties: Penalties
    notices: tuple[str, ...]


class _NetworkScope:
    """The recent networks under one snapshot. They share a cache, which is freed with the scope."""

    def __init__(self, timetable: Timetable, snapshot: Snapshot | None) -> None:
        create_network = partial(FilteredNetwork, timetable, cache=Cache(), snapshot=snapshot)
        self.get_network = lru_cache(12)(create_network)
        self.list_legs = lru_cache(2048)(list_access_legs)


class OptionResolver:
    def __init__(self, timetable: Timetable, places: Places) -> None:
        self._timetable, self._places = timetable, places
        self._planned_scope = _NetworkScope(timetable, None)
        self._get_snapshot_scope = lru_cache(MAX_CACHED_SNAPSHOTS)(
            partial(_NetworkScope, timetable)
        )
        self._get_filter_options = lru_cache(64)(self._resolve_filter_options)
        self._day_first = Capability.DAY_FIRST_DATES in timetable.capabilities

    def resolve(self, options: Options, time_zone: str = "") -> ResolvedOptions:
        """Return `options` resolved. A time with no zone is in `time_zone`, or the network's."""
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        check_option_types(options)
        is_edge = given.get("first") or given.get("last")
        if omits_buses := is_edge and self._edge_modes and not to_tuple(given.get("modes")):
            given["modes"] = self._edge_modes
        places, constraints, network_filter, modes, prefer, penalties, notices = (
            self._get_filter_options(freeze_filter_options(given))
        )
        if omits_buses:
            notices += (BUSES_OMITTED,)
        moment, edge = self._parse_time(given, time_zone or self._timetable.about.time_zone)
        unix_time = int(moment.timestamp())
        if edge:
            day = (moment - timedelta(hours=SERVICE_DAY_START_HOUR)).date()
            unix_time = get_day_start(day, self._timetable.about.time_zone)
            unix_time += self._get_day_seconds() * (edge == "last")
            constraints += (create_setting("", service_day=day),)
            network_filter = apply_constraints(constraints)
        window, max_changes = given.get("window"), given.get("max_changes")
        if window is not None:
            window = check_number("window", window, 0, MAX_WINDOW_MINUTES)
        if max_changes is not None:
            max_changes = check_integer("max_changes", max_changes, 0, MAX_CHANGES)
        resolved = ResolvedOptions(
            self._planned_scope.get_network(network_filter), places, unix_time,
            "arrive_by" in given or edge == "last", bool(given.get("typical")), max_changes,
            modes, prefer, penalties, notices, window, constraints, edge,
            self._planned_scope.list_legs,
        )  # fmt: skip
        if given.get("live") or _has_sources(given):
            request = self._realtime.load(given, moment, network_filter.step_free)
            return self._apply_realtime(resolved, request)
        return resolved

    def get_network(
        self, network_filter: NetworkFilter, snapshot: Snapshot | None
    ) -> FilteredNetwork:
        return self._get_scope(snapshot).get_network(network_filter)

    def add_arrivals(
        self, options: ResolvedOptions, calls: Iterable[tuple[int, int, int]]
    ) -> ResolvedOptions:
        """Return `options` with TfL's live arrivals for `calls`, or itself if it needs no more.

        Each of `calls` is a station, a line and a Unix time.
        """
        if not options.realtime:
            return options
        request = self._realtime.add_arrivals(options.realtime, calls)
        return options if request is options.realtime else self._apply_realtime(options, request)

    def list_shifted_times(self, options: ResolvedOptions) -> Iterator[int]:
        """Yield times that cover the rest of a service day, which is longer than the horizon."""
        for seconds in range(
            SHIFT_SECONDS, self._get_day_seconds() * bool(options.edge), SHIFT_SECONDS
        ):
            yield options.time + (-seconds if options.arrive_by else seconds)

    def _get_day_seconds(self) -> int:
        """Return the seconds from a service day's start until after its last trip and a walk."""
        latest_end = self.get_network(NetworkFilter(), None).extent.latest_end
        return (latest_end // HOUR_SECONDS + 2) * HOUR_SECONDS

    def _parse_time(self, given: dict[str, Any], time_zone: str) -> tuple[datetime, str]:
        edges = [edge for edge in ("first", "last") if given.get(edge)]
        if "arrive_by" in given and ("at" in given or edges):
            raise BadInput(f"--arrive-by cannot be used with --{(*edges, 'at')[0]}.")
        if edges and (len(edges) > 1 or given.get("typical") or given.get("window")):
            raise BadInput("--first and --last go with neither each other, --typical nor --window.")
        value = given.get("arrive_by", given.get("at"))
        moment, is_weekday_name = parse_when(value, time_zone, day_first=self._day_first)
        if is_weekday_name and given.get("typical"):
            weeks = (moment + timedelta(weeks=week) for week in range(MAX_HOLIDAY_WEEKS))
            moment = next(filter(self._is_ordinary_day, weeks), moment)
        return moment, "".join(edges)

    def _is_ordinary_day(self, moment: datetime) -> bool:
        day = (moment - timedelta(hours=SERVICE_DAY_START_HOUR)).date()
        calendars = self._timetable.calendars
        return all(each.get_day_type(day) == each.ordinary[day.weekday()] for each in calendars)

    def _resolve_filter_options(self, frozen: tuple[tuple[str, Any], ...]) -> _FilterOptions:
        options = dict(frozen)
        step_free = bool(options.get("step_free") or options.get("level_boarding"))
        places = self._places.with_walk_speed(options.get("walk_speed"), step_free)
        constraints = tuple(list_constraints(self._timetable, places, options))
        network_filter, prefer = apply_constraints(constraints), options.get("prefer", "balanced")
        named = map(places.find, (*options.get("via", ()), *options.get("avoid_stations", ())))
        modes = tuple(parse_modes(self._timetable.modes, options.get("modes") or "all"))
        penalties = get_penalties(prefer, network_filter.step_free)
        return _FilterOptions(
            places, constraints, network_filter, modes, prefer, penalties, describe_guesses(*named)
        )

    @cached_property
    def _edge_modes(self) -> tuple[str, ...]:
        """The default modes of --first and --last in London, where buses run all night."""
        modes = self._timetable.modes
        is_london = Capability.TFL_API in self._timetable.capabilities
        return tuple(mode for mode in modes if mode != BUS) if is_london and BUS in modes else ()

    @cached_property
    def _realtime(self) -> RealtimeSources:
        from tubeplan.planning.realtime import RealtimeSources

        return RealtimeSources(self._timetable)

    def _apply_realtime(
        self, options: ResolvedOptions, request: RealtimeRequest
    ) -> ResolvedOptions:
        """Return `options` on the snapshot of `request`, in place of any earlier one."""
        disruptions = self._realtime.get_disruptions(request)
        scope = self._get_scope(
            disruptions.snapshot if disruptions.snapshot.alters_service else None
        )
        return options._replace(
            network=scope.get_network(options.network.filter),
            list_legs=scope.list_legs,
            disruptions=disruptions,
            realtime=request,
        )

    def _get_scope(self, snapshot: Snapshot | None) -> _NetworkScope:
        return self._get_snapshot_scope(snapshot) if snapshot else self._planned_scope


def _has_sources(options: dict[str, Any]) -> bool:
    return any(to_tuple(options[name]) for name in ("realtime", "status") if name in options)


def describe_guesses(*places: Place) -> tuple[str, ...]:
    """Return a notice for each of `places` that was not matched exactly."""
    guesses = [f"Took the closest name: {place.name}." for place in places if place.guessed]
    return (*guesses, *[place.note for place in places if place.note])
