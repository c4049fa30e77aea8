"""The states of a beam search, and the actions that the heads choose among."""

from typing import NamedTuple

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.models.policy.encoder import UNREACHABLE_COST


class Hypotheses(NamedTuple):
    """The state of each hypothesis after its last ride, sorted by query."""

    query: IntArray
    stop: IntArray  # -1 before the first ride
    time: IntArray  # in the timetable's relative seconds
    penalty: IntArray
    cost: IntArray  # seconds of time and of penalty so far
    line_hash: IntArray  # of the lines taken, in a search for other options

    def select(self, selection: IntArray) -> Hypotheses:
        return Hypotheses._make([column[selection] for column in self])


class CandidateActions(NamedTuple):
    """Each is a walk to a stop, a wait and a ride. They are sorted by query.

    A ride to an egress stop is here twice: to finish there, and to continue. A total is the
    encoder's message over the whole journey, in minutes, or `UNREACHABLE_COST` where every way on
    is dominated or was pruned.
    """

    parent: IntArray  # an index into the hypotheses
    boarding_stop: IntArray
    stop: IntArray
    walk: IntArray  # in seconds, as are the next three; a final action includes its egress leg
    wait: IntArray
    ride: IntArray
    penalty: IntArray
    is_final: BoolArray
    cost_to_go: FloatArray  # the encoder's value after the action
    total: FloatArray  # right after the action
    next_total: FloatArray  # the least after one more real ride
    finished_total: FloatArray  # the least that arrives
    open_total: FloatArray  # the least that is still under way where the look-ahead ends
    open_cost_to_go: FloatArray  # the encoder's value there
    open_count: FloatArray  # how many are still under way there
    query: IntArray
    cost: IntArray  # of the journey so far, with this action

    def select(self, selection: IntArray) -> CandidateActions:
        return CandidateActions._make([column[selection] for column in self])

    @property
    def seconds(self) -> IntArray:
        return self.walk + self.wait + self.ride

    @property
    def last_total(self) -> FloatArray:
        """The total where the look-ahead ends. An action with none sorts after the others."""
        last_total = np.minimum(self.finished_total, self.open_total)
        return np.where(
            last_total < UNREACHABLE_COST, last_total, (UNREACHABLE_COST + self.total) / 2
        )


def apply_actions(hypotheses: Hypotheses, actions: CandidateActions) -> Hypotheses:
    """Return the state after each of `actions`."""
    parent = actions.parent
    time = hypotheses.time[parent] + actions.seconds
    penalty = hypotheses.penalty[parent] + actions.penalty
    line_hash = hypotheses.line_hash[parent]
    return Hypotheses(actions.query, actions.stop, time, penalty, actions.cost, line_hash)
