"""The constants of London's times that are fitted to answers of TfL's Journey Planner.

`python -m tubeplan.research.bench.fit DATA` fits and cross-validates them (docs/london.md).
"""

from typing import NamedTuple


class Constants(NamedTuple):
    crowding_seconds: float  # at a platform, for each train an hour above the usual
    dwell_seconds: float  # of the Elizabeth line, whose published times are for running alone
    allowance_share: float  # of TfL's interchange figure, a maximum that includes waiting
    walk_share: float  # of the published walk between the two lines
    passage_seconds: float  # a change between two stations that a passage joins
    rail_seconds: float  # more for a change to or from National Rail


FITTED = Constants(
    crowding_seconds=0.5,
    dwell_seconds=25.0,
    allowance_share=0.225,
    walk_share=0.4,
    passage_seconds=210.0,
    rail_seconds=80.0,
)
