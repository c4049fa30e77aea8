"""London's weekday trains on each link, against two published counts of them.

Run it as `python -m tubeplan.research.bench.links DATA`.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import typer

from tubeplan.arrays import FloatArray
from tubeplan.sources.tfl.counts import make_link_key, read_planner_counts, read_timetable_counts
from tubeplan.timetable.calendar import HOUR_SECONDS
from tubeplan.timetable.store import LONDON, load_network
from tubeplan.timetable.timetable import Timetable

FIRST_HOURS = range(7, 21)  # of the two-hour spans from 07:00 to 22:00
WEDNESDAY = date(2027, 3, 3)
MAX_COUNT_DIFFERENCE = 1  # the two sources agree if they are this close in both hours
TOLERANCE_SHARE, TOLERANCE_TRAINS = 0.15, 2


class Span(NamedTuple):
    link: str
    first_hour: int
    published_count: float
    train_count: float

    @property
    def matches(self) -> bool:
        tolerance = max(TOLERANCE_SHARE * self.published_count, TOLERANCE_TRAINS)
        return abs(self.train_count - self.published_count) <= tolerance


def count_hourly_trains(timetable: Timetable, day: date) -> dict[str, FloatArray]:
    """Return the trains that enter each link in each hour of the service date `day`."""
    trips = timetable.trips
    is_train = ~timetable.mark_lines("bus")[trips.trip_line]
    is_running = timetable.mark_running_services(day)[trips.trip_service] & is_train
    names = [
        timetable.stations[station].name for station in timetable.stop_station[trips.call_stop]
    ]
    counts: dict[str, FloatArray] = defaultdict(lambda: np.zeros(36))
    for timing in set(trips.trip_timing[is_running].tolist()):
        starts = trips.trip_start[is_running & (trips.trip_timing == timing)]
        calls = range(*trips.pattern_bounds[trips.timing_pattern[timing] :][:2])
        offsets = trips.departures[trips.timing_bounds[timing] :]
        for (call, next_call), offset in zip(pairwise(calls), offsets, strict=False):
            line = timetable.lines[trips.call_line[call]].id
            hours = counts[make_link_key(line, names[call], names[next_call])]
            np.add.at(hours, (starts + offset) // HOUR_SECONDS, 1)
    return counts


def list_agreed_spans(timetable: Timetable, directory: Path) -> Iterator[Span]:
    """Yield each two-hour span of each link in which the two counts in `directory` agree."""
    names = {code: s.name for s in timetable.stations for code in (s.id, *s.codes)}
    first, second = read_timetable_counts(directory, names), read_planner_counts(directory)
    timetable_counts = count_hourly_trains(timetable, WEDNESDAY)
    for link in sorted(first.keys() & second.keys()):
        for hour in FIRST_HOURS:
            span = slice(hour, hour + 2)
            if (abs(first[link][span] - second[link][span]) <= MAX_COUNT_DIFFERENCE).all():
                yield Span(
                    link,
                    hour,
                    float(first[link][span].sum()),
                    float(timetable_counts[link][span].sum()),
                )


def main(directory: Path) -> None:
    spans = list(list_agreed_spans(load_network(LONDON), directory / "frequencies"))
    links, missed = {span.link for span in spans}, {s.link for s in spans if not s.matches}
    print(f"{fmean(span.matches for span in spans):.1%} of {len(spans)} two-hour spans match.")
    print(f"{1 - len(missed) / len(links):.1%} of {len(links)} links match in every span.")
    for link in sorted(missed):
        misses = (span for span in spans if span.link == link and not span.matches)
        print(
            link,
            *(f"{s.first_hour:02}h {s.train_count:g}/{s.published_count:g}" for s in misses),
            sep="  ",
        )


if __name__ == "__main__":
    typer.run(main)
