"""Delay distributions by mode, for the trips that the delay model has no history of.

They are fitted to London by `python -m tubeplan.research.delay.london`.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from tubeplan.kernels.simulation import to_normal_score
from tubeplan.storage import BUNDLED_DATA

PROFILES_FILE = BUNDLED_DATA / "london-delays.json"
METRO, BUS, RAIL = "metro", "bus", "rail"
_MODE_PROFILES = dict.fromkeys(["tube", "dlr", "metro", "tram", "cable"], METRO) | {"bus": BUS}


class Profile(NamedTuple):
    """The fields are in the order of the simulation kernel's `Distribution`."""

    arrival: Sequence[float]  # seconds late, at each of `model.KNOT_SCORES`
    departure: Sequence[float]
    cancellation_probability: float
    correlation_seconds: float  # over a ride this long, a delay's autocorrelation falls to 1/e
    running_excess: float = 0.0  # the share by which a ride exceeds its timetable, on average
    max_random_headway: float = 0.0  # at this headway or less, the timetable's phase is ignored

    def to_row(self) -> list[float]:
        cancellation_score = to_normal_score(self.cancellation_probability)
        return [*self.arrival, *self.departure, cancellation_score, *self[3:]]


@cache
def load_profiles() -> dict[str, Profile]:
    stored = json.loads(PROFILES_FILE.read_bytes())
    return {name: Profile(**fields) for name, fields in stored.items()}


def get_profile_name(mode: str) -> str:
    return _MODE_PROFILES.get(mode, RAIL)
