"""The actions of a search for other options, in which a slower path is kept if its lines differ."""

import numpy as np

from tubeplan.arrays import IntArray, mark_run_starts, rank_in_group
from tubeplan.models.policy.actions import CandidateActions, Hypotheses, apply_actions
from tubeplan.models.policy.lookahead import SearchContext
from tubeplan.routing.exact import get_allowance_seconds
from tubeplan.timetable.trips import Trips

MAX_FINAL_ACTIONS = 3  # final actions kept for one sequence of lines
ACTIONS_PER_HYPOTHESIS = 8
ESTIMATE_SLACK_MINUTES = 3  # by which the encoder may overestimate an option
_LINE_BITS, _HASH_BITS = 16, 16


class OptionSearch:
    """`Hypotheses.line_hash` is a hash of the earlier lines, followed by the last line."""

    def __init__(
        self, context: SearchContext, trips: Trips, best_costs: list[int], beam_width: int
    ) -> None:
        self._context, self._beam_width = context, beam_width
        self._stop_line = np.zeros(trips.call_stop.max() + 1, int)  # one of each stop's lines
        self._stop_line[trips.call_stop] = trips.call_line % 2**_LINE_BITS
        self._max_costs = np.array([cost + get_allowance_seconds(cost) for cost in best_costs])
        self._visited = np.empty((2, 0), int)  # the keys and costs of earlier steps

    def list_actions(self, hypotheses: Hypotheses, ride_count: int) -> CandidateActions:
        actions = self._context.list_actions(hypotheses, ride_count, self._search)
        actions = actions.select((actions.cost <= self._max_costs[actions.query]).nonzero()[0])
        sequence = (
            self.advance(hypotheses, actions).line_hash * len(self._max_costs) + actions.query
        )
        final, continuing = actions.is_final.nonzero()[0], (~actions.is_final).nonzero()[0]
        final = final[np.lexsort((actions.cost[final], sequence[final]))]
        final = final[rank_in_group(sequence[final]) < MAX_FINAL_ACTIONS]

        # One sequence of lines reaches a stop only by its cheapest way, in this or an earlier step.
        keys = sequence * self._context.source.routes.stop_count + actions.stop
        earlier_count = self._visited.shape[1]
        visited = np.hstack([self._visited, [keys[continuing], actions.cost[continuing]]])
        order = np.lexsort(visited[::-1])
        order = order[mark_run_starts(visited[0, order])]
        self._visited = visited[:, order]
        kept = np.sort(np.append(final, continuing[order[order >= earlier_count] - earlier_count]))
        return actions.select(kept[rank_in_group(actions.query[kept]) < self._beam_width])

    def advance(self, hypotheses: Hypotheses, actions: CandidateActions) -> Hypotheses:
        after = apply_actions(hypotheses, actions)
        before, line = after.line_hash, self._stop_line.take(actions.boarding_stop, mode="wrap")
        mixed = ((before + 1) * 40_503 + (before >> _LINE_BITS) * 31) % 2**_HASH_BITS
        is_same_line = (before >= 0) & (before % 2**_LINE_BITS == line)
        return after._replace(line_hash=np.where(is_same_line, before, mixed << _LINE_BITS | line))

    def _search(self, query: int, rides_left: int) -> IntArray:
        kernel = self._context.kernel
        kernel.expand(self._max_costs.item(query) / 60 + ESTIMATE_SLACK_MINUTES, False)
        actions: IntArray = kernel.take_best_actions(ACTIONS_PER_HYPOTHESIS * self._beam_width)
        return actions
