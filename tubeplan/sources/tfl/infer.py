"""Inference of the trains that a line lacks, until each link has its expected count.

A link's shortage is its expected trains less its known ones, smoothed over time. A candidate
train's score is the shortage along its run, which is highest in the middle of a gap. Trains are
added while a score is positive, and each is then removed and inserted again at its best time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import fftconvolve

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.sources.tfl.demand import MIDDAY, MINUTE_COUNT, Links
from tubeplan.sources.tfl.runs import Hop, Run, Train

MIN_TURNAROUNDS_PER_WEEK = 10  # for a stop to count as a turnaround
TURNING_SHARE = 0.1  # of those that a reply lists from there
# Where trains also come out of a depot for the peaks: Grange Hill, Acton Town and Wembley Park.
DEPOTS = {("central", "940GZZLUGGH"), ("district", "940GZZLUACT"), ("metropolitan", "940GZZLUWYP")}
TURN_MINUTES = range(2, 16)
MOVE_MINUTES = 6
PASS_COUNT = 4
USUAL_TRAINS_PER_HOUR = 12
# The minimum score, in links, of a train that turns round from an arrival, and of any other.
TURN_COST, START_COST = 0.15, 0.8
FORBIDDEN = -1000.0  # the shortage of a link at a time when it has no trains
TOLERANCE_MINUTES = 4
# The wide part of the smoothing kernel matches the counts, and the narrow part keeps trains apart.
_KERNEL_OFFSETS = np.arange(-120, 121)
_KERNEL = 0.7 * np.exp(-abs(_KERNEL_OFFSETS) / 30) + 0.3 * np.exp(-abs(_KERNEL_OFFSETS) / 2.5)
_STARTS = range(3 * 60, MINUTE_COUNT - 5 * 60)
_PATTERN_STARTS = range(10 * 60 + 30, 13 * 60 + 30)


class UnlistedRuns(NamedTuple):
    """The runs that a line's missing trains may make."""

    runs: Sequence[Run]
    # A reply from where no trains turn round, such as Grange Hill, lists only their last part.
    # Each such part may belong to these runs, which start where trains going back end.
    complete_runs: Mapping[Run, Sequence[Run]] = {}
    is_clock_face: bool = False  # whether its trains repeat every half hour

    @property
    def all_runs(self) -> list[Run]:
        return list(dict.fromkeys(chain(self.runs, *self.complete_runs.values())))


def find_unlisted_runs(listed: Sequence[Train], requested_hops: Collection[Hop]) -> UnlistedRuns:
    """Return the parts of `listed` runs from a turnaround or depot not in `requested_hops`."""
    runs = Counter(train.run for train in listed)
    arrivals = Counter(train.run.stops[-2:] for train in listed)
    departures = Counter(train.run.stops[:2] for train in listed)
    ends = {hop for hop, trains in arrivals.items() if trains >= MIN_TURNAROUNDS_PER_WEEK}
    parts: dict[tuple[str, ...], Run] = {}
    for run, _ in runs.most_common():
        for first, hop in enumerate(pairwise(run.stops)):
            starts_here = (
                hop[::-1] in ends or (run.line, hop[0]) in DEPOTS
            ) and hop not in requested_hops
            for last in range(first + 1, len(run.stops)) if starts_here else ():
                if run.stops[first : last + 1] not in parts:
                    parts[run.stops[first : last + 1]] = run.slice_calls(first, last)
    returning = Counter((train.run.stops[-1], train.run.stops[0]) for train in listed)
    complete_runs = {}
    for tail in runs:
        if arrivals[tail.stops[1::-1]] < TURNING_SHARE * departures[tail.stops[:2]]:
            heads = (
                head
                for stops, head in parts.items()
                if stops[-1] == tail.stops[0]
                and returning[stops[0], tail.stops[-1]] >= MIN_TURNAROUNDS_PER_WEEK
                and set(stops[:-1]).isdisjoint(tail.stops)
            )
            if joined := [head.concatenate(tail) for head in heads]:
                complete_runs[tail] = [tail, *joined]
    unrequested = (
        run for run in parts.values() if set(requested_hops).isdisjoint(pairwise(run.stops))
    )
    return UnlistedRuns([run for run in unrequested if run.stops[-2:] in ends], complete_runs)


def complete_trains(
    links: Links,
    unlisted: UnlistedRuns,
    known_trains: Sequence[Train],
    rates: Callable[[int], FloatArray],
) -> Iterator[Train]:
    """Yield `known_trains` and the inferred trains. `rates(day)` returns the expected rates."""
    solved: dict[tuple[frozenset[tuple[Run, int]], bytes], list[Train]] = {}
    for day in range(7):
        trains, expected = [train for train in known_trains if train.day == day], rates(day)
        key = frozenset((train.run, train.start) for train in trains), expected.tobytes()
        if key not in solved:
            solved[key] = _DayPlanner(links, unlisted, expected, trains).infer_trains()
        yield from (train._replace(day=day) for train in solved[key])


class _Choice(NamedTuple):
    """The candidates for one train: any of `runs`, starting at any of `minutes`."""

    runs: IntArray
    minutes: range
    cost: float
    lead_minutes: IntArray | int = 0  # how much earlier each run starts


class _DayPlanner:
    """Inference for one day. A new train is a pair of a run index and a start minute."""

    def __init__(
        self, links: Links, unlisted: UnlistedRuns, rates: FloatArray, known_trains: Sequence[Train]
    ) -> None:
        self._runs = runs = unlisted.all_runs
        self._free_runs, self._complete_runs = np.arange(len(unlisted.runs)), unlisted.complete_runs
        self._is_clock_face = unlisted.is_clock_face
        self._tails = [train for train in known_trains if train.run in self._complete_runs]
        self._known = [train for train in known_trains if train.run not in self._complete_runs]
        deficit = rates - links.count_entries(self._known)
        shortage = fftconvolve(deficit, _KERNEL[None], "same", axes=1).round(9)
        # One train more or less matters most on a quiet link.
        weights = USUAL_TRAINS_PER_HOUR / (rates[:, MIDDAY].mean(axis=1) * 60).clip(min=2)
        shortage *= weights[:, None]
        shortage[maximum_filter1d(rates, 2 * TOLERANCE_MINUTES + 1, axis=1) <= 0] = FORBIDDEN
        # A last row of zeros pads the shorter runs.
        self._shortage = np.append(shortage, np.zeros(MINUTE_COUNT))
        self._call_indices = [
            links.indices_by_run[run] * MINUTE_COUNT + links.minutes_by_run[run] for run in runs
        ]
        self._kernels = [weights[links.indices_by_run[run], None] * _KERNEL for run in runs]
        self._self_scores = np.array([kernel.max(axis=1).sum() for kernel in self._kernels])
        self._padded = np.full((len(runs), max(map(len, self._call_indices))), shortage.size)
        for row, calls in zip(self._padded, self._call_indices, strict=True):
            row[: len(calls)] = calls

    def infer_trains(self) -> list[Train]:
        """Return the known and the inferred trains. The caller sets their `day`."""
        choices = [
            *self._list_extensions(),
            *self._list_turnarounds(),
            *self._list_half_hour_slots(),
        ]
        chosen = [self._insert_best_train(choice) for choice in choices]
        depot_trains: list[tuple[int, int]] = []
        for _ in range(PASS_COUNT):
            chosen = [self._insert_best_train(*each) for each in zip(choices, chosen, strict=True)]
            depot_trains += self._add_depot_trains()
            moved = [
                self._insert_best_train(self._make_nearby_choice(previous[1]), previous)
                for previous in sorted(depot_trains)
            ]
            depot_trains = list(filter(None, moved))
        listed = {(tail.run, tail.start): tail for tail in self._tails}
        inferred = (
            (self._runs[run], minute * 60) for run, minute in filter(None, chosen + depot_trains)
        )
        return [*self._known, *(listed.get(key) or Train(key[0], 0, key[1]) for key in inferred)]

    def _list_extensions(self) -> Iterator[_Choice]:
        """Yield a mandatory choice of a complete run for each partly listed train."""
        index = {run: index for index, run in enumerate(self._runs)}
        for tail in self._tails:
            complete_runs, minute = self._complete_runs[tail.run], tail.start // 60
            runs = np.array([index[run] for run in complete_runs])
            lead_minutes = (
                np.array([run.arrivals[-1] - tail.run.arrivals[-1] for run in complete_runs]) // 60
            )
            yield _Choice(runs, range(minute, minute + 1), -1e6, lead_minutes)

    def _list_turnarounds(self) -> Iterator[_Choice]:
        runs_by_first_hop = defaultdict(list)
        for index in self._free_runs.tolist():
            runs_by_first_hop[self._runs[index].stops[:2]].append(index)
        for train in sorted(self._known, key=lambda train: train.end):
            if runs := runs_by_first_hop[train.run.stops[:-3:-1]]:
                yield _Choice(
                    np.array(runs), _offset_minutes(train.end // 60, TURN_MINUTES), TURN_COST
                )

    def _list_half_hour_slots(self) -> Iterator[_Choice]:
        """Yield a choice in each half hour for each train of the best midday pattern."""
        series: list[tuple[int, int]] = []  # a run, and its minute in the half hour

        def count_series(run: int, phase: int, trains: int) -> None:
            for minute in _STARTS[phase::30]:
                self._count_train(run, minute, trains)

        def add_best_series() -> bool:
            score = self._score_choice(_Choice(self._free_runs, _PATTERN_STARTS, START_COST))
            score = score.reshape(len(self._free_runs), -1, 30).mean(axis=1)
            if score.max() > 0:
                run, phase = divmod(int(score.argmax()), 30)
                series.append((run, phase))
                count_series(run, phase, 1)
            return bool(score.max() > 0)

        for _ in range(PASS_COUNT if self._is_clock_face else 0):
            while add_best_series():
                pass
            for _ in range(len(series)):
                count_series(*series.pop(0), -1)
                add_best_series()
        for run, phase in series:
            count_series(run, phase, -1)
            for minute in _STARTS[phase::30]:
                yield _Choice(np.array([run]), range(minute, minute + 1), START_COST)

    def _add_depot_trains(self) -> Iterator[tuple[int, int]]:
        """Insert and yield trains that do not turn round from a listed arrival."""
        any_start = _Choice(self._free_runs, _STARTS, START_COST)
        while (score := self._score_choice(any_start).max(axis=0, initial=0)).max() > 0:
            peaks = np.flatnonzero((score > 0) & (score == maximum_filter1d(score, 61)))
            for minute in peaks[score[peaks].argsort(kind="stable")[::-1]].tolist():
                if train := self._insert_best_train(self._make_nearby_choice(_STARTS[minute])):
                    yield train

    def _make_nearby_choice(self, minute: int) -> _Choice:
        minutes = _offset_minutes(minute, range(-MOVE_MINUTES, MOVE_MINUTES + 1))
        return _Choice(self._free_runs, minutes, START_COST)

    def _insert_best_train(
        self, choice: _Choice, previous: tuple[int, int] | None = None
    ) -> tuple[int, int] | None:
        """Remove `previous`, then insert and return the best of `choice`, if it scores above 0."""
        if previous:
            self._count_train(*previous, -1)
        score = self._score_choice(choice)
        row, column = divmod(int(score.argmax()), len(choice.minutes))
        if score[row, column] <= 0:
            return None
        lead = 0 if isinstance(choice.lead_minutes, int) else int(choice.lead_minutes[row])
        best = int(choice.runs[row]), choice.minutes[column] - lead
        self._count_train(*best, 1)
        return best

    def _score_choice(self, choice: _Choice) -> FloatArray:
        """Return the scores of `choice` by run and minute, less half of each train's own effect."""
        calls = (self._padded[choice.runs].T + choice.minutes.start - choice.lead_minutes).T
        score: FloatArray = self._view_windows(len(choice.minutes))[calls].sum(axis=1)
        score -= self._self_scores[choice.runs, None] / 2 + choice.cost
        return score

    def _count_train(self, run: int, minute: int, trains: int) -> None:
        self._view_windows(len(_KERNEL))[self._call_indices[run] + minute + _KERNEL_OFFSETS[0]] -= (
            trains * self._kernels[run]
        )

    def _view_windows(self, minutes: int) -> FloatArray:
        """Return a view of the shortage with a row for each window of `minutes`."""
        shape, step = (len(self._shortage) - minutes + 1, minutes), self._shortage.itemsize
        return np.ndarray(shape, float, self._shortage, strides=(step, step))


def _offset_minutes(minute: int, offsets: range) -> range:
    start = min(max(minute + offsets.start, _STARTS.start), _STARTS.stop)
    return range(start, start + len(offsets))
