"""The router of the default models: the encoder, then a beam search under a model's heads."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import batched

import numpy as np

from tubeplan.arrays import FloatArray
from tubeplan.kernels.action_search import ActionSearch
from tubeplan.kernels.graph import Graph
from tubeplan.models.policy.beam_search import BeamSettings
from tubeplan.models.policy.encoder import compute_values, create_encoder
from tubeplan.models.policy.guide import build_guide_graph
from tubeplan.models.policy.lookahead import LookaheadSearch, SearchContext
from tubeplan.models.policy.policy import Heads, RidePolicy
from tubeplan.network.filtered_network import SPAN_HOURS, FilteredNetwork
from tubeplan.network.frequency_graph import FrequencyGraph
from tubeplan.network.raptor_timetable import RaptorTimetable
from tubeplan.routing.footpaths import get_transfer_table
from tubeplan.routing.objective import Path
from tubeplan.routing.paths import evaluate_path, rank_candidates
from tubeplan.routing.request import RoutingRequest, SearchResult
from tubeplan.routing.typical import get_backward_graph
from tubeplan.timetable.calendar import HOUR_SECONDS

MAX_STEPS = 40
MAX_LAYERS = 8  # under a higher limit on rides, the values do not count transfers
BLOCK_REQUESTS = 256
HYPOTHESES_PER_OPTION, PATHS_PER_OPTION, MAX_OPTIONS = 12, 10, 20


class LearnedRouter:
    fixed_map = False

    def __init__(
        self, name: str, heads: Heads, search: BeamSettings, look_ahead: int, explain: bool = False
    ) -> None:
        self.name, self.heads, self.look_ahead, self.explain = name, heads, look_ahead, explain
        self.search = search._replace(max_steps=MAX_STEPS)
        self._encoder = create_encoder(heads.weights)
        # Models with one encoder share its cached values.
        self.encoder_key = tuple(heads.weights[f"message.{n}"].tobytes() for n in ("hidden", "out"))

    def plan(
        self, network: FilteredNetwork, requests: Sequence[RoutingRequest]
    ) -> list[SearchResult]:
        results, pending = [SearchResult(rank_candidates(r, ())) for r in requests], requests
        indexes: Sequence[int] = range(len(requests))
        for level in range(len(SPAN_HOURS)):
            retry_indexes = []
            for block, policy in self.create_policies(network, pending, level):
                context, found = policy.context, policy.find_paths(self.search)
                if context.requests[0].option_count > 1 and any(found):
                    found = self._add_options(network, context, found)
                for query, (position, paths) in enumerate(zip(block, found, strict=True)):
                    request, index = context.requests[query], indexes[position]
                    candidates = (evaluate_path(network, request, path) for path in paths)
                    explanation = (
                        _list_explanation(network, policy, query) if self.explain and paths else ()
                    )
                    results[index] = SearchResult(rank_candidates(request, candidates), explanation)
                    if isinstance(context.source, RaptorTimetable):
                        # Past the horizon, a trip that this timetable lacks might do better.
                        cost = min([network.max_cost, *[c.cost for c in results[index].candidates]])
                        if context.start_times[query] + cost > context.source.horizon:
                            retry_indexes.append(index)
            indexes, pending = retry_indexes, [requests[index] for index in retry_indexes]
        return results

    def create_policies(
        self, network: FilteredNetwork, requests: Sequence[RoutingRequest], level: int
    ) -> Iterator[tuple[Sequence[int], RidePolicy]]:
        """Yield blocks of indexes into `requests` that can be searched together, with a policy."""
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            hour, is_reversed = request.time // HOUR_SECONDS, request.arrive_by
            key = network.get_frequency_graph(request.time).key if request.typical else hour
            groups[key, is_reversed, request.penalties, request.option_count].append(index)
        for group in groups.values():
            first, source = requests[group[0]], _get_source(network, requests[group[0]], level)
            is_reversed = source.routes.sign < 0
            transfers = get_transfer_table(network, first.penalties, is_reversed)
            if isinstance(source, FrequencyGraph):
                kernel = ActionSearch(self._encoder, transfers, None, source.legs)
                guide_key = source.key
                get_graph = partial(get_backward_graph, network, source, first.penalties)
            else:
                kernel = ActionSearch(self._encoder, transfers, source.routes, None)
                hour = first.time - first.time % HOUR_SECONDS + is_reversed * HOUR_SECONDS
                start = source.to_relative_seconds(hour)
                guide_key = "guide", source.key, start, first.penalties
                build = partial(build_guide_graph, source.routes, transfers, start)
                get_graph = partial(network.cache.get, guide_key, build)
            for block in batched(group, BLOCK_REQUESTS, strict=False):
                members = [requests[index] for index in block]
                values = [
                    self._get_values(network, guide_key, get_graph, each, is_reversed)
                    for each in members
                ]
                times = [0] * len(members)
                if isinstance(source, RaptorTimetable):
                    times = [source.to_relative_seconds(each.time) for each in members]
                context = SearchContext(source, kernel, members, values, times)
                lookahead = LookaheadSearch(context, self.look_ahead, self.search.width)
                has_lookahead = lookahead.depth > 0
                policy = RidePolicy(
                    self.heads, context, lookahead.list_actions, has_lookahead=has_lookahead
                )
                yield block, policy

    def _get_values(
        self,
        network: FilteredNetwork,
        guide_key: Hashable,
        get_graph: partial[Graph],
        request: RoutingRequest,
        is_reversed: bool,
    ) -> FloatArray:
        legs = request.get_legs(is_reversed)[1]
        layer_count = max(2, request.max_rides) if request.max_rides <= MAX_LAYERS else 1
        return network.cache.get(
            ("values", self.encoder_key, guide_key, request.penalties, legs, layer_count),
            lambda: compute_values(
                self._encoder, get_graph(), network.stop_count, legs, layer_count
            ),
        )

    def _add_options(
        self, network: FilteredNetwork, context: SearchContext, found: list[dict[Path, int]]
    ) -> list[dict[Path, int]]:
        """Add the paths of a second, wide search, which the value head alone ranks."""
        from tubeplan.models.policy.options import OptionSearch

        option_count = min(context.requests[0].option_count, MAX_OPTIONS)
        best_costs = [min(paths.values(), default=-HOUR_SECONDS) for paths in found]
        max_steps = 1 + max(len(next(iter(paths)).rides) for paths in found if paths)
        width = option_count * HYPOTHESES_PER_OPTION
        search = OptionSearch(context, network.trips, best_costs, width)
        policy = RidePolicy(
            self.heads, context, search.list_actions, search.advance, uses_logits=False
        )
        others = policy.find_paths(BeamSettings(width, margin=np.inf, max_steps=max_steps))
        return [
            dict(
                sorted((a | b).items(), key=lambda item: item[1])[: option_count * PATHS_PER_OPTION]
            )
            for a, b in zip(found, others, strict=True)
        ]


def _get_source(
    network: FilteredNetwork, request: RoutingRequest, level: int
) -> RaptorTimetable | FrequencyGraph:
    if request.typical:
        return network.get_frequency_graph(request.time)
    return network.get_timetable(request.time, level, request.arrive_by)


def _list_explanation(network: FilteredNetwork, policy: RidePolicy, query: int) -> Sequence[object]:
    from tubeplan.models.policy.explain import list_choices

    return tuple(list_choices(network, policy, query))
