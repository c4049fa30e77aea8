"""A profile scan's labels: integers whose bit fields are in the order of the sort key."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from tubeplan.arrays import IntArray
from tubeplan.routing.objective import MAX_RIDES

TRANSFER_BITS = MAX_RIDES.bit_length()


class LabelFormat(NamedTuple):
    """The fields' lowest bits: cost, penalty, transfer count, departure, and margin at bit 0.

    The departure is in seconds before `horizon`. The last three fields are empty unless a result
    depends on them, so most labels fit in 32 bits, which doubles a scan's speed.
    """

    unreached: int
    cost_bit: int
    penalty_bit: int
    penalty_unit: int
    transfer_bit: int
    departure_bit: int
    margin_unit: int
    horizon: int
    is_wide: bool  # 64 bits, and not 32

    @classmethod
    def create(
        cls,
        legs: IntArray,
        transfer_penalties: IntArray,
        horizon: int,
        max_cost: int,
        has_all_fields: bool,
    ) -> Self:
        """Return the format for these `AccessLeg` rows. A cost past `max_cost` is unreached."""
        _, seconds, penalties, margins = legs.T
        penalty_unit = int(np.gcd(*map(np.gcd.reduce, (penalties, transfer_penalties)))) or 1
        margin_unit = int(np.gcd.reduce(margins)) or 1
        departure_bit = transfer_bit = penalty_bit = 0
        if has_all_fields:
            departure_bit = (int(margins.max(initial=0)) // margin_unit).bit_length()
            transfer_bit = departure_bit + horizon.bit_length()
            penalty_bit = transfer_bit + TRANSFER_BITS
        max_leg, max_transfer = (
            int(each.max(initial=0)) for each in (penalties, transfer_penalties)
        )
        max_penalty = min(max_cost, MAX_RIDES * max_transfer + 2 * max_leg)
        # The cost field holds a sum before the scan clamps it to `unreached`.
        max_step = max(horizon + int(seconds.max(initial=0)) + max_leg, max_transfer)
        cost_bits = (max_cost + max_step + 2).bit_length()
        # Only the longest scan of `least-walking` reaches 63 bits, with room for hours of walking.
        cost_bit = min(penalty_bit + (max_penalty // penalty_unit).bit_length(), 63 - cost_bits)
        return cls(
            *(max_cost + 1 << cost_bit, cost_bit, penalty_bit, penalty_unit, transfer_bit),
            *(departure_bit, margin_unit, horizon, cost_bit + cost_bits > 31),
        )

    @property
    def cost_weight(self) -> int:
        return 1 << self.cost_bit

    @property
    def departure_weight(self) -> int:
        return 1 << self.departure_bit if self.transfer_bit else 0

    def encode_transfers(self, penalties: IntArray) -> IntArray:
        return self._encode_penalties(penalties) + (self.transfer_bit and 1 << self.transfer_bit)

    def encode_legs(self, legs: IntArray, is_origin: bool) -> IntArray:
        """Return rows of stop, seconds and weight for these `AccessLeg` rows."""
        stops, seconds, penalties, margins = legs.T.astype(np.int64)
        weights = self._encode_penalties(penalties)
        if not is_origin:
            weights += seconds * self.cost_weight
        elif self.transfer_bit:
            weights += seconds * self.departure_weight + margins // self.margin_unit
        return np.column_stack([stops, seconds, weights])

    def _encode_penalties(self, penalties: ArrayLike) -> IntArray:
        values = np.asarray(penalties, np.int64)
        return values * self.cost_weight + (values // self.penalty_unit << self.penalty_bit)
