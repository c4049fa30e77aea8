"""The expected rate of trains on each link of a line, for each minute of a day.

Rates are in trains per minute, with the shape (links, minutes from the day's midnight).
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.sources.tfl.counts import make_link_key
from tubeplan.sources.tfl.runs import Run, Train
from tubeplan.timetable.calendar import SATURDAY, SUNDAY

MINUTE_COUNT = 36 * 60
MINUTES = np.arange(MINUTE_COUNT)
FIRST_HOUR = 4  # a count's earlier hours belong to the night before
NIGHT_HOUR = 2  # a link with trains then is on the Night Tube, which the counts include
MIDDAY = slice(11 * 60, 15 * 60)
DAYTIME = (MINUTES >= 8 * 60) & (MINUTES < 23 * 60)
PEAKS_AND_BETWEEN = (MINUTES >= 7 * 60) & (MINUTES < 21 * 60)
MIDNIGHT, DAWN = 24 * 60, 29 * 60
WEEKDAY, FRIDAY = 2, SATURDAY - 1
SUNDAY_EARLIER_MINUTES = 45  # its last trains, against a weekday's


class Links:
    """The links of one line, numbered, with their weekday counts."""

    def __init__(
        self, runs: Iterable[Run], names: Mapping[str, str], counts: Mapping[str, Sequence[float]]
    ) -> None:
        numbers: dict[str, int] = {}
        key = cache(lambda line, start, end: make_link_key(line, names[start], names[end]))
        self.indices_by_run = {
            run: np.array(
                [
                    numbers.setdefault(key(run.line, *hop), len(numbers))
                    for hop in pairwise(run.stops)
                ]
            )
            for run in runs
        }
        self.minutes_by_run = {
            run: np.array(run.departures[:-1]) // 60 for run in self.indices_by_run
        }
        self.hourly = np.array([counts.get(link, [0] * 24) for link in numbers], float)
        hops = {tuple(link.split("|")[1:]): number for link, number in numbers.items()}
        # Trains leave a one-way loop, as at Heathrow Terminal 4, by its next link.
        loop_exits = {
            start: number for (start, end), number in hops.items() if (end, start) not in hops
        }
        self.opposite = np.array(
            [
                hops.get((end, start), loop_exits.get(end, link_index))
                for (start, end), link_index in hops.items()
            ]
        )

    @property
    def night_trains(self) -> FloatArray:
        """Night Tube trains per hour, by link: the higher count of the two directions."""
        night = self.hourly[:, NIGHT_HOUR]
        trains: FloatArray = np.maximum(night, night[self.opposite])
        return trains

    def count_entries(self, trains: Iterable[Train]) -> FloatArray:
        """Return the number of `trains` that enter each link in each minute."""
        entry_counts = np.zeros((len(self.hourly), MINUTE_COUNT))
        for train in trains:
            entry_counts[
                self.indices_by_run[train.run], self.minutes_by_run[train.run] + train.start // 60
            ] += 1
        return entry_counts


def compute_weekday_rates(links: Links) -> FloatArray:
    """Return the rates of `links`. A first or last hour takes the adjacent hour's headway."""
    hourly, night = links.hourly, links.night_trains
    counts = np.zeros((len(hourly), MINUTE_COUNT // 60))
    counts[:, FIRST_HOUR:24] = hourly[:, FIRST_HOUR:]
    counts[:, 24:26] = hourly[:, :2]
    counts[night > 0, 25] = 0
    counts[:, 24] = (counts[:, 24] - night / 2).clip(min=0)
    count, before, after = (np.roll(counts, by, axis=1).repeat(60, axis=1) for by in (0, 1, -1))
    hourly_rate = np.maximum(count, np.where(before * after == 0, before + after, 0))
    minute = np.where(before == 0, 59 - MINUTES % 60, MINUTES % 60)
    rates: FloatArray = np.where(minute * hourly_rate < count * 60, hourly_rate / 60, 0)
    return rates


def compute_listed_line_rates(links: Links, listed: Sequence[FloatArray], day: int) -> FloatArray:
    """Return the rates on `day`. `listed` has `Links.count_entries` for each weekday."""
    weekday, night = compute_weekday_rates(links), links.night_trains[:, None] / 60
    if day < SATURDAY:
        rates = weekday
        if night.any():  # the counts cannot tell a last train from a Friday's night train
            rates = rates * (np.maximum(_find_last_minutes(listed[day]), MIDNIGHT) >= MINUTES)
    else:
        rates = _compute_weekend_rates(links, weekday, listed, day)
    if day in (FRIDAY, SATURDAY):
        morning = listed[day + 1] + listed[day + 1][links.opposite]
        dawn = np.where(
            morning.any(axis=1, keepdims=True), MIDNIGHT + _find_first_minutes(morning), DAWN
        )
        rates = np.maximum(rates, night * ((MINUTES >= MIDNIGHT) & (dawn > MINUTES)))
    return rates


def compute_unlisted_line_rates(links: Links, sunday_later_minutes: int, day: int) -> FloatArray:
    """Return the rates on `day`. Weekends have no peaks, and Sunday has shorter hours."""
    rates = compute_weekday_rates(links)
    if day >= SATURDAY:
        midday = rates[:, MIDDAY].mean(axis=1, keepdims=True)
        rates = np.where(PEAKS_AND_BETWEEN, midday, np.minimum(rates, midday))
    if day == SUNDAY:
        shifts = (sunday_later_minutes, -SUNDAY_EARLIER_MINUTES)
        rates = np.minimum(*(np.roll(rates, minutes, axis=1) for minutes in shifts))
    return rates


def _compute_weekend_rates(
    links: Links, weekday: FloatArray, listed: Sequence[FloatArray], day: int
) -> FloatArray:
    """Return the busier direction's `listed` rates on `day`, scaled to the weekday counts."""

    def get_busier_rates(entry_counts: FloatArray) -> FloatArray:
        smoothed = uniform_filter1d(entry_counts, 60, axis=1).round(9)
        rates: FloatArray = np.maximum(smoothed, smoothed[links.opposite])
        return rates

    counted_rates, listed_rates = (
        rates[:, MIDDAY].mean(axis=1, keepdims=True)
        for rates in (weekday, get_busier_rates(listed[WEEKDAY]))
    )
    rates = get_busier_rates(listed[day])
    scale = np.divide(
        counted_rates,
        listed_rates,
        out=np.ones_like(listed_rates),
        where=counted_rates * listed_rates > 0,
    )
    scaled = np.minimum(rates * scale, np.maximum(rates, counted_rates))
    hours = np.roll(weekday, -SUNDAY_EARLIER_MINUTES * (day == SUNDAY), axis=1)
    both_directions = listed[day] + listed[day][links.opposite]
    running: BoolArray = (_find_first_minutes(both_directions) <= MINUTES) & (
        _find_last_minutes(both_directions) >= MINUTES
    )
    return np.where(running, np.where(DAYTIME, scaled, np.minimum(scaled, hours)), 0)


def _find_first_minutes(entry_counts: FloatArray) -> IntArray:
    minutes: IntArray = (entry_counts > 0).argmax(axis=1)[:, None]
    return minutes


def _find_last_minutes(entry_counts: FloatArray) -> IntArray:
    return MINUTES[::-1][_find_first_minutes(entry_counts[:, ::-1])]
