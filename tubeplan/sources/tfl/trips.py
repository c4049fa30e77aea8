"""London's trains as a timetable's trips, with their days, signs and directions."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from tubeplan.sources.tfl.days import (
    DAY_TYPES,
    Holiday,
    build_london_calendar,
    list_day_types,
)
from tubeplan.sources.tfl.lines import LINE_INDEX
from tubeplan.sources.tfl.runs import Run, Train
from tubeplan.timetable.calendar import DAY_SECONDS, Calendar
from tubeplan.timetable.trips import INFERRED, Templates, Trips, pack_trips

Directions = Mapping[tuple[str, str, str], Collection[int]]  # by line, stop and next stop


def build_london_trips(
    trains: Sequence[Train],
    stops: Mapping[Run, Sequence[int]],
    signs: Mapping[Run, Sequence[int]],
    directions: Directions,
    named_holidays: Mapping[str, Collection[Holiday]],
) -> tuple[Trips, Calendar]:
    """Pack `trains`. `stops` and `signs` have the index for each call of each run."""

    @cache
    def get_day_masks(line: str, weekday: int, is_early: bool, is_late: bool) -> list[int]:
        """Return bit masks of the day types on which the train is known, and assumed, to run."""
        bits = [0, 0]
        for day_type, assumed in list_day_types(
            weekday, is_early, is_late, named_holidays.get(line, ())
        ):
            bits[assumed] |= 1 << day_type
        return bits

    runs = {run: index for index, run in enumerate(stops)}
    days: dict[tuple[int, int, int], int] = defaultdict(int)
    for train in trains:
        known_mask, assumed = get_day_masks(
            train.run.line, train.day, train.is_overnight, train.end > DAY_SECONDS
        )
        days[runs[train.run], train.start, train.kind] |= known_mask
        days[runs[train.run], train.start, train.kind or INFERRED] |= assumed
    run, start, kind, mask = np.array(sorted((*key, bits) for key, bits in days.items() if bits)).T
    services, service = np.unique(mask, return_inverse=True)
    lengths = [len(run.stops) for run in runs]
    templates = Templates(
        np.cumsum([0, *lengths]),
        np.array([_choose_direction(run, directions) for run in runs]),
        np.concatenate([stops[run] for run in runs]),
        np.repeat([LINE_INDEX[run.line] for run in runs], lengths),
        np.concatenate([signs[run] for run in runs]),
        np.zeros(sum(lengths), int),
        np.concatenate([run.arrivals for run in runs]),
        np.concatenate([run.departures for run in runs]),
    )
    trips = pack_trips(templates, run, start, service, kind, np.full(len(run), -1))
    return trips, build_london_calendar(services >> np.arange(len(DAY_TYPES))[:, None] & 1 == 1)


def _choose_direction(run: Run, directions: Directions) -> int:
    """Return the direction of most hops of `run`. A DLR hop can have both."""
    votes = Counter(
        direction
        for hop in pairwise(run.stops)
        for direction in directions.get((run.line, *hop), ())
    )
    return max(sorted(votes), key=votes.__getitem__, default=0)
