"""The Python API, which the CLI also uses."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tubeplan.errors import BadInput, LazyMessage, NoJourney, TubeplanError
from tubeplan.journeys.journey import Journey
from tubeplan.journeys.result import Board, Failure, Result
from tubeplan.journeys.wording import to_local_time
from tubeplan.models.registry import ITINERARY_MODELS, ROUTE_MODELS, check_model_name, load_router
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.places.finder import Places
from tubeplan.places.lines import parse_modes
from tubeplan.places.names import Names
from tubeplan.places.place import Place
from tubeplan.planning.options import (
    SHORT_WALK_SECONDS,
    Options,
    check_boolean,
    check_integer,
    check_type,
    to_place_tuple,
    to_tuple,
)
from tubeplan.planning.pipeline import EXACT_ROUTER, Method, RoutingPipeline
from tubeplan.planning.resolver import OptionResolver, ResolvedOptions, describe_guesses
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.routing.exact import EXACT
from tubeplan.routing.request import Router, RoutingRequest
from tubeplan.timetable.periods import get_time_period
from tubeplan.timetable.store import LONDON, get_network_path, load_network
from tubeplan.timetable.timetable import Timetable

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from tubeplan.journeys.analysis import Accessibility, Isochrone, Matrix, Meeting, Reach
    from tubeplan.planning.directory import StationInfo
    from tubeplan.planning.reach import ReachSearch

MAX_BEAM, MAX_PLACES, MAX_JOBS = 100, 100, 1024
FIXED_MAP_OPTIONS = {"at", "modes", "typical", "prefer"}
End = str | tuple[float, float]


class Planner:
    """Loads a network once, and caches its work for later requests."""

    def __init__(
        self, network: str | Timetable = LONDON, weights: str | os.PathLike[str] | None = None
    ) -> None:
        check_type("network", network, (str, Timetable), "a network's name")
        check_type("weights", weights, (str, os.PathLike, type(None)), "a directory or None")
        self.network = network if isinstance(network, Timetable) else load_network(network)
        self._network_path = None if isinstance(network, Timetable) else get_network_path(network)
        self.places = Places(self.network)
        self._weights = None if weights is None else Path(weights)
        self._resolver = OptionResolver(self.network, self.places)
        self._pipeline = RoutingPipeline(self.network, self._weights)
        self._get_router = lru_cache(16)(self._load_router)

    def __reduce__(self) -> tuple[Any, ...]:
        from tubeplan.planning.reference import create_reference, open_planner

        reference = create_reference(self.network, self._network_path, self._weights)
        return open_planner, (type(self), reference)

    @property
    def names(self) -> Names:
        return self.places.names

    def route(
        self, origin: End, destination: End, *, beam: int = 5, model: str = "next-hop",
        explain: bool = False, **options: Unpack[Options],
    ) -> Result:  # fmt: skip
        """Return the model's best route beside the optimum. Raise `BadInput` or `NoJourney`."""
        check_model_name(model, (*ROUTE_MODELS, EXACT))
        if options.get("window"):
            raise BadInput(
                "A route is one journey. For every departure in a window, use itinerary."
            )
        method = self._get_method(model, beam, False, explain, options)
        return self._plan_pair(method, origin, destination, options)

    def itinerary(
        self, origin: End, destination: End, *, beam: int = 5, model: str = "change",
        explain: bool = False, **options: Unpack[Options],
    ) -> Result:  # fmt: skip
        """Return up to `beam` different options, or every worthwhile departure in a `window`."""
        check_model_name(model, (*ITINERARY_MODELS, EXACT))
        method = self._get_method(model, beam, not options.get("window"), explain, options)
        if options.get("window") and options.get("typical"):
            raise BadInput("--window lists departures, so it cannot be used with --typical.")
        return self._plan_pair(method, origin, destination, options)

    def batch(
        self, pairs: Any, *, beam: int = 5, model: str = "next-hop", alternatives: bool = True,
        jobs: int | None = None, **options: Unpack[Options],
    ) -> Iterator[Result | Failure]:  # fmt: skip
        """Yield one answer for each of `pairs`, in order, using up to `jobs` threads."""
        from tubeplan.places.tables.pairs import iterate_pairs
        from tubeplan.planning.batch import plan_batch

        has_options = check_boolean("alternatives", alternatives) and model in ITINERARY_MODELS
        method = self._get_method(model, beam, has_options, False, options)
        jobs = None if jobs is None else check_integer("jobs", jobs, 1, MAX_JOBS)
        rows = iterate_pairs(pairs, options, self.network.about.time_zone)
        options["window"] = None
        if options.get("at") is None and options.get("arrive_by") is None:  # one "now" for all rows
            now = self._resolver.resolve(Options()).time
            options["at"] = to_local_time(now, self.network.about.time_zone)
        self._resolver.resolve(options)
        return plan_batch(partial(self._plan_pairs, method, is_brief=True), rows, options, jobs)

    def departures(
        self, station: End, *, line: str | None = None, **options: Unpack[Options]
    ) -> Board:
        """Return what leaves a station, or a place's nearest, in the next `window` minutes."""
        from tubeplan.planning.board import build_board, list_board_calls

        resolved = self._resolver.resolve(options)
        lines = None if line is None else self.names.find_lines(line)
        place = resolved.places.find_departure_place(station, resolved.modes, lines)
        resolved = self._resolver.resolve(options, self.network.get_time_zone(place.stations[0]))
        resolved = self._resolver.add_arrivals(resolved, list_board_calls(resolved, place, lines))
        signs = self._pipeline.get_signs(resolved.network, place.in_english)
        return build_board(resolved, signs, place, lines)

    def stations(
        self, query: str = "", *, modes: Sequence[str] = (), near: End | None = None,
        bus_stops: bool = False,
    ) -> list[StationInfo]:  # fmt: skip
        """Return all stations, those that `query` could mean, or the nearest to a place."""
        from tubeplan.planning.directory import list_stations

        bus_stops = check_boolean("bus_stops", bus_stops)
        modes = parse_modes(self.network.modes, to_tuple(modes) or "all")
        return list_stations(self.places, query, modes, near, bus_stops)

    def matrix(
        self, origins: Any = None, destinations: Any = None, *, percentiles: Iterable[float] = (),
        within_minutes: float | None = None, bus_stops: bool = False,
        executor: Executor | None = None, progress: ProgressCallback = ignore_progress,
        **options: Unpack[Options],
    ) -> Matrix:  # fmt: skip
        """Return the median minutes between places. The default is all stations."""
        from tubeplan.planning.executor import BlockRunner
        from tubeplan.planning.matrix import build_matrix

        runner, ends = BlockRunner(self, options, executor, progress), (origins, destinations)
        bus_stops = check_boolean("bus_stops", bus_stops)
        return build_matrix(runner, ends, percentiles, within_minutes, bus_stops)

    def accessibility(
        self, origins: Any, destinations: Any, opportunities: Any,
        within_minutes: float | Iterable[float] = 30, *, decay: str = "step",
        half_life: float | None = None, executor: Executor | None = None,
        progress: ProgressCallback = ignore_progress, **options: Unpack[Options],
    ) -> Accessibility:  # fmt: skip
        """Return the sum of each of `opportunities` within each limit of each origin."""
        from tubeplan.planning.accessibility import build_accessibility, parse_measure
        from tubeplan.planning.executor import BlockRunner

        measure = parse_measure(within_minutes, decay, half_life)
        runner = BlockRunner(self, options, executor, progress)
        return build_accessibility(runner, origins, destinations, opportunities, measure)

    def reach(
        self, origin: End | Iterable[End], within_minutes: float | Iterable[float], *,
        inbound: bool = False, bus_stops: bool = False, **options: Unpack[Options],
    ) -> Reach:  # fmt: skip
        """Return every station within the greatest limit of a place, or of each of several."""
        search = self._create_reach_search(origin, 1, bus_stops, options)
        return search.find_stations_within(within_minutes, check_boolean("inbound", inbound))

    def isochrones(
        self, origin: End | Iterable[End], within_minutes: float | Iterable[float], *,
        inbound: bool = False, **options: Unpack[Options],
    ) -> tuple[Isochrone, ...]:  # fmt: skip
        """Return the area within each limit of a place, or of each of several."""
        search = self._create_reach_search(origin, 1, False, options)
        return search.find_isochrones(within_minutes, check_boolean("inbound", inbound))

    def meet(
        self, places: Iterable[End], *, top: int = 10, bus_stops: bool = False,
        **options: Unpack[Options],
    ) -> Meeting:  # fmt: skip
        """Return the `top` stations with the shortest longest journey from `places`."""
        search = self._create_reach_search(places, 2, bus_stops, options)
        return search.find_meeting_points(check_integer("top", top, 1, 10**6))

    def draw(
        self, result: Result | Reach | Meeting | Accessibility, path: str | os.PathLike[str]
    ) -> None:
        """Write a map of `result`, as SVG or GeoJSON by the suffix of `path`."""
        from tubeplan.journeys.analysis import Reach
        from tubeplan.output.maps import check_map_path, write_map

        path, areas = check_map_path(path), tuple[Any, ...]()
        if isinstance(result, Reach) and result.request:
            places, options = result.request
            areas = self.isochrones(places, result.limits, inbound=result.inbound, **options)
        write_map(self.network, result, path, areas)

    def _create_reach_search(
        self, given: Any, min_count: int, bus_stops: bool, options: Options
    ) -> ReachSearch:
        """The time is read in the zone of the first of the `given` places."""
        from tubeplan.journeys.analysis import ReachRequest
        from tubeplan.planning.reach import ReachSearch
        from tubeplan.planning.travel_times import fix_time

        if not min_count <= len(values := to_place_tuple(given)) <= MAX_PLACES:
            raise BadInput(f"Give from {min_count} to {MAX_PLACES} places, not {len(values)}.")
        resolved = self._resolver.resolve(options)
        places = [resolved.places.find(value, resolved.modes) for value in values]
        resolved = self._resolver.resolve(
            options, self.network.get_time_zone(places[0].first_station)
        )
        signs = self._pipeline.get_signs(resolved.network, any(each.in_english for each in places))
        request = ReachRequest(values, fix_time(options, resolved))
        return ReachSearch(request, resolved, signs, places, check_boolean("bus_stops", bus_stops))

    def _load_router(self, model: str, beam: int, explain: bool) -> Router:
        if model != EXACT:
            return load_router(model, self.network, self._weights, beam=beam, explain=explain)
        if explain:
            raise BadInput("--explain shows a model's choices, and --model exact runs none.")
        return EXACT_ROUTER

    def _get_method(
        self, model: str, beam: int, has_options: bool, explain: bool, options: Options
    ) -> Method:
        """For a router with a fixed map, this also checks and sets `options`."""
        beam = check_integer("beam", beam, 1, MAX_BEAM)
        router = self._get_router(str(model), beam, check_boolean("explain", explain))
        if router.fixed_map:
            principal = self.network.modes[:1]
            modes = parse_modes(self.network.modes, to_tuple(options.get("modes")) or principal)
            if modes != principal:
                raise BadInput(f"The {model} model knows only the {principal[0]}, not other modes.")
            given = {key for key, value in options.items() if to_tuple(value) not in ((), (False,))}
            refused = given - FIXED_MAP_OPTIONS
            if options.get("max_changes") is not None:
                refused.add("max_changes")
            if options.get("prefer", "fastest") not in ("balanced", "fastest"):
                refused.add("prefer")
            if refused:
                raise BadInput(
                    f"The {model} model learned one fixed map, so it cannot honour "
                    f"{', '.join(sorted(refused)).replace('_', '-')}. Use the default model."
                )
            options["modes"], options["typical"] = principal, True
        return Method(router, beam if has_options else None)

    def _plan_pair(self, method: Method, origin: End, destination: End, options: Options) -> Result:
        (answer,) = self._plan_pairs(method, [(origin, destination, options)])
        if options.get("live") and isinstance(answer, Result):
            answer = self._replan_live(method, origin, destination, options, answer)
        if isinstance(answer, TubeplanError):
            raise answer
        return answer

    def _replan_live(
        self, method: Method, origin: End, destination: End, options: Options, result: Result
    ) -> Result | NoJourney:
        from tubeplan.planning.live_journeys import replan_on_arrivals

        def plan(updated: ResolvedOptions) -> Result | NoJourney:
            (found,) = self._pipeline.answer_requests(method, [(updated, request)])
            return found or self._retry_or_diagnose(method, updated, request, is_brief=False)

        resolved = self._resolver.resolve(options)
        resolved, request = self._create_request(method, origin, destination, options, resolved)
        return replan_on_arrivals(self._resolver, resolved, result, plan)

    def _plan_pairs(
        self, method: Method, rows: Sequence[tuple[Any, Any, Options]], is_brief: bool = False
    ) -> list[Result | TubeplanError]:
        answers: dict[int, Result | TubeplanError] = {}
        groups: dict[FilteredNetwork, dict[int, tuple[ResolvedOptions, RoutingRequest]]]
        groups, resolved_by_id = defaultdict(dict), dict[int, ResolvedOptions]()
        for index, (origin, destination, options) in enumerate(rows):
            try:
                if id(options) not in resolved_by_id:
                    resolved_by_id[id(options)] = self._resolver.resolve(options)
                resolved, request = self._create_request(
                    method, origin, destination, options, resolved_by_id[id(options)]
                )
            except BadInput as error:
                answers[index] = error.with_traceback(None)
                continue
            if (
                _is_same_place(request.origin, request.destination)
                and not resolved.network.filter.via
            ):
                answers[index] = self._build_empty_result(method, resolved, request)
            else:
                groups[resolved.network][index] = resolved, request
        for group in groups.values():
            results = self._pipeline.answer_requests(method, list(group.values()))
            for index, result in zip(group, results, strict=True):
                answers[index] = result or self._retry_or_diagnose(method, *group[index], is_brief)
        return [answers[index] for index in range(len(rows))]

    def _create_request(
        self, method: Method, origin: End, destination: End, options: Options,
        resolved: ResolvedOptions,
    ) -> tuple[ResolvedOptions, RoutingRequest]:  # fmt: skip
        find = resolved.places.find
        ends = find(origin, resolved.modes), find(destination, resolved.modes)
        if method.router.fixed_map:
            ends = self._restrict_to_map(method, ends[0]), self._restrict_to_map(method, ends[1])
        time_zone = self.network.station_columns.time_zone[ends[resolved.arrive_by].first_station]
        if time_zone:
            resolved = self._resolver.resolve(options, time_zone)
        request = resolved.create_request(*ends)
        if resolved.edge and (walk := request.direct_walk):
            if walk.seconds > SHORT_WALK_SECONDS:
                return resolved, request._replace(direct_walk=None)
            notice = f"They are a short walk apart at any hour, so --{resolved.edge} is ignored."
            resolved = self._resolver.resolve(options | {"first": False, "last": False}, time_zone)
            resolved = resolved._replace(option_notices=(*resolved.option_notices, notice))
            request = resolved.create_request(*ends)
        return resolved, request

    def _restrict_to_map(self, method: Method, place: Place) -> Place:
        if not (stations := tuple(s for s in place.stations if s in self._principal_stations)):
            raise BadInput(f"The {method.router.name} model's map does not have {place.name}.")
        return place._replace(stations=stations)

    @cached_property
    def _principal_stations(self) -> set[int]:
        return set(self.network.list_stations(self.network.modes[0]))

    def _build_empty_result(
        self, method: Method, resolved: ResolvedOptions, request: RoutingRequest
    ) -> Result:
        time_zone = self.network.about.time_zone
        moment = None if resolved.typical else to_local_time(resolved.time, time_zone)
        journey = Journey(0.0, 0, (), 0.0, (), moment, moment)
        return Result(
            request.origin.name,
            request.destination.name,
            get_time_period(resolved.time, time_zone).name,
            method.router.name,
            (journey,),
            journey,
            "dijkstra" if resolved.typical else "raptor",
            (*describe_guesses(request.origin, request.destination), "You are already there."),
            recommended=journey,
        )

    def _retry_or_diagnose(
        self, method: Method, resolved: ResolvedOptions, request: RoutingRequest, is_brief: bool
    ) -> Result | NoJourney:
        from tubeplan.planning.diagnosis import diagnose_no_journey

        for time in self._resolver.list_shifted_times(resolved):
            shifted = resolved._replace(time=time), request._replace(time=time)
            if result := self._pipeline.answer_requests(method, [shifted])[0]:
                return result
        # The diagnosis takes many searches, so it runs only if the message is read.
        ends = request.origin, request.destination
        return NoJourney(LazyMessage(partial(diagnose_no_journey, resolved, *ends, is_brief)))


def _is_same_place(origin: Place, destination: Place) -> bool:
    if origin.position:
        return origin.position == destination.position
    return not set(origin.stations).isdisjoint(destination.stations)
