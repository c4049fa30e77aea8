"""The actions open to some hypotheses, with a look-ahead along the real trips after each."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray, mark_run_starts
from tubeplan.kernels.action_search import ActionSearch
from tubeplan.models.policy.actions import CandidateActions, Hypotheses
from tubeplan.models.policy.encoder import UNREACHABLE_COST
from tubeplan.network.frequency_graph import FrequencyGraph
from tubeplan.network.raptor_timetable import RaptorTimetable
from tubeplan.routing.request import RoutingRequest

MIN_ACTIONS = 8
INTEGER_COLUMN_COUNT = 8  # of an action; its other columns are floats
# The stops kept in each round of a look-ahead. The wide one runs if the narrow one truncates.
NARROW_WIDTH, WIDE_WIDTH = 48, 10_000
# A stop is kept while its total exceeds the best arrival by under this share and these minutes.
SLACK_SHARE, SLACK_MINUTES = 0.05, 10


class SearchContext(NamedTuple):
    """The timetable or graph of a batch of requests, and the encoder's values for each."""

    source: RaptorTimetable | FrequencyGraph
    kernel: ActionSearch
    requests: Sequence[RoutingRequest]
    values: Sequence[FloatArray]
    start_times: list[int]  # in the timetable's relative seconds

    @property
    def is_reversed(self) -> bool:
        return self.source.routes.sign < 0

    def create_origins(self) -> Hypotheses:
        query = np.arange(len(self.requests))
        zeros = np.zeros_like(query)
        return Hypotheses(query, zeros - 1, np.array(self.start_times), zeros, zeros, zeros - 1)

    def list_actions(
        self, hypotheses: Hypotheses, ride_count: int, search: Callable[[int, int], IntArray]
    ) -> CandidateActions:
        """Return the actions after `ride_count` rides.

        `search(query, rides_left)` runs the kernel, once it has that query's hypotheses.
        """
        states = np.stack(hypotheses[1:4], axis=1, dtype=np.int32)
        starts, tables = mark_run_starts(hypotheses.query).nonzero()[0].tolist(), []
        for first, end in pairwise([*starts, len(states)]):
            query = hypotheses.query.item(first)
            request, layers = self.requests[query], self.values[query]
            rides_left = request.max_rides - ride_count - 1
            alighting = layers[min(rides_left, len(layers) - 1), 0]
            boarding = layers[min(rides_left, len(layers)) - 1, 1]
            if not rides_left:
                alighting = boarding = np.full_like(alighting, UNREACHABLE_COST)
            legs, time = request.get_legs(self.is_reversed), self.start_times[query]
            self.kernel.set_request(*legs, time, states[first:end], alighting, boarding)
            tables.append(search(query, rides_left))
        columns = np.concatenate(tables).T.copy()
        parent = columns[0] + np.repeat(starts, [len(table) for table in tables])
        cost = hypotheses.cost[parent] + columns[3:7].sum(axis=0)
        return CandidateActions._make(
            [
                *(parent, *columns[1:7], columns[7] > 0),
                *columns[INTEGER_COLUMN_COUNT:].view(np.float32),
                *(hypotheses.query[parent], cost),
            ]
        )


class LookaheadSearch:
    """Follows real trips for `depth` rides after each action, pruned by the encoder's values."""

    def __init__(self, context: SearchContext, depth: int, beam_width: int) -> None:
        self._context, self._action_count = context, max(MIN_ACTIONS, 2 * beam_width)
        self._arrivals: dict[int, tuple[int, list[int]] | None] = {}  # the best seen, by query
        self.depth = depth if isinstance(context.source, RaptorTimetable) else 0

    def list_actions(self, hypotheses: Hypotheses, ride_count: int) -> CandidateActions:
        return self._context.list_actions(hypotheses, ride_count, self._search)

    def _search(self, query: int, rides_left: int) -> IntArray:
        kernel, depth = self._context.kernel, min(self.depth, rides_left)
        if not self.depth:
            kernel.expand(UNREACHABLE_COST, True)
        else:
            look_ahead = partial(
                kernel.look_ahead, depth, slack_share=SLACK_SHARE, slack=SLACK_MINUTES
            )
            bound = self._arrivals.get(query)
            arrival, is_truncated = look_ahead(width=NARROW_WIDTH, bound=bound)
            if bound and not arrival:  # no hypothesis lies on the best journey seen
                bound, (arrival, is_truncated) = None, look_ahead(width=NARROW_WIDTH, bound=None)
            if is_truncated and not bound:
                arrival = look_ahead(width=WIDE_WIDTH, bound=arrival)[0]
            self._arrivals[query] = arrival
        actions: IntArray = kernel.take_best_actions(self._action_count)
        return actions
