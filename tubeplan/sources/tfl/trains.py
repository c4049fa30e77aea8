"""Trains from TfL's timetable replies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from tubeplan.sources.tfl.days import Holiday
from tubeplan.sources.tfl.runs import Hop, Run, Train
from tubeplan.timetable.calendar import DAY_NAMES
from tubeplan.timetable.trips import SCHEDULED

# A reply has one set of timings for all of a pattern's trains, so a repeat is a little off.
DUPLICATE_TOLERANCE_SECONDS = 0, 60, 180, 360  # the nearest are matched first


def read_listed_trains(line: str, replies: Mapping[str, Any]) -> list[Train]:
    return _remove_duplicates(_read_all_trains(line, replies))


def find_requested_hops(line: str, replies: Mapping[str, Any]) -> set[Hop]:
    """Return the first hops for which `replies` list every train."""
    runs = {train.run for train in _read_all_trains(line, replies)}
    return {(run.stops[0], run.stops[1]) for run in runs}


def find_turnaround_hops(line: str, replies: Mapping[str, Any]) -> set[Hop]:
    """Return the reverse of each listed run's last hop, where unlisted trains may start."""
    runs = {train.run for train in _read_all_trains(line, replies)}
    return {(run.stops[-1], run.stops[-2]) for run in runs}


def find_named_holidays(replies: Mapping[str, Any]) -> set[Holiday]:
    """Return the holidays on which `replies` say that the Saturday timetable runs."""
    names = " ".join(
        schedule["name"]
        for reply in replies.values()
        for route in reply.get("timetable", {}).get("routes", ())
        for schedule in route["schedules"]
        if "Saturday" in schedule["name"]
    )
    if "Public Holidays" in names:
        return {Holiday.GOOD_FRIDAY, Holiday.PUBLIC}
    return {Holiday.GOOD_FRIDAY} if "Good Friday" in names else set()


def _read_all_trains(line: str, replies: Mapping[str, Any]) -> list[Train]:
    return [train for key, reply in replies.items() for train in _read_reply(line, key, reply)]


def _read_reply(line: str, key: str, reply: Any) -> Iterator[Train]:
    timetable = reply.get("timetable", {})
    for number, route in enumerate(timetable.get("routes", ())):
        runs = {
            str(timings["id"]): _parse_run(line, timetable["departureStopId"], timings["intervals"])
            for timings in route["stationIntervals"]
            if timings["intervals"]
        }
        for schedule in route["schedules"]:
            weekdays = [day for day, name in enumerate(DAY_NAMES) if name in schedule["name"]]
            if "Good Friday" in schedule["name"]:
                weekdays.remove(DAY_NAMES.index("Friday"))
            for day in range(weekdays[0], weekdays[-1] + 1) if weekdays else ():
                for journey in schedule["knownJourneys"]:
                    run = runs.get(str(journey["intervalId"]))
                    if run and len(run.stops) > 1:
                        start = int(journey["hour"]) * 3600 + int(journey["minute"]) * 60
                        yield Train(run, day, start, SCHEDULED, f"{key} {number}")


def _parse_run(line: str, first_stop: str, intervals: Sequence[Any]) -> Run:
    """Return the run of `intervals`, where a repeated stop is an arrival, then a departure."""
    times = [
        (first_stop, 0),
        *((row["stopId"], round(row["timeToArrival"] * 60)) for row in intervals),
    ]
    calls = [
        (stop, [time for _, time in rows]) for stop, rows in groupby(times, lambda row: row[0])
    ]
    return Run(
        line,
        tuple(stop for stop, _ in calls),
        tuple(times[0] for _, times in calls),
        tuple(times[-1] for _, times in calls),
    )


def _remove_duplicates(trains: Sequence[Train]) -> list[Train]:
    """Return `trains` less those that are the later part of a train from another reply."""
    first_stops = {train.run.stops[0] for train in trains}
    passing_trains: dict[tuple[int, tuple[str, ...]], list[tuple[int, set[str]]]] = defaultdict(
        list
    )
    kept = []

    def is_duplicate(train: Train, tolerance: int) -> bool:
        for time, sources in passing_trains[train.day, train.run.stops]:
            if abs(time - train.start) <= tolerance and train.source not in sources:
                sources.add(train.source)
                return True
        return False

    def get_negative_length(train: Train) -> int:
        return -len(train.run.stops)

    for _, group in groupby(sorted(trains, key=get_negative_length), get_negative_length):
        remaining = list(group)
        for tolerance in DUPLICATE_TOLERANCE_SECONDS:
            remaining = [train for train in remaining if not is_duplicate(train, tolerance)]
        for train in remaining:
            if is_duplicate(train, 0):  # two replies from one stop
                continue
            kept.append(train)
            for call, stop in enumerate(train.run.stops[:-1]):
                if stop in first_stops:
                    time = train.start + train.run.departures[call]
                    passing_trains[train.day, train.run.stops[call:]].append((time, {train.source}))
    return kept
