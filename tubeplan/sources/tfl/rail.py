"""The services of the Elizabeth line and Overground, for which TfL gives no timetable."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from tubeplan.errors import BadInput
from tubeplan.sources.tfl.counts import make_link_key
from tubeplan.sources.tfl.runs import Run, Train
from tubeplan.sources.tfl.survey import Survey
from tubeplan.sources.tfl.table import load_rail_table, parse_clock_seconds
from tubeplan.timetable.geography import measure_distance
from tubeplan.timetable.records import Station

SAVED_PER_SKIPPED_STOP_SECONDS = 60
DWELL_SECONDS = 10
# A hop with no published time takes a minute, and its length at this speed.
DEFAULT_METRES_PER_SECOND = 15


class RunBuilder:
    """Runs for the services in london-rail.toml. `stations` is by stop id."""

    def __init__(
        self,
        routes: Mapping[str, Sequence[Sequence[str]]],
        stations: Mapping[str, Station],
        survey: Survey,
        elizabeth_dwell_seconds: int,
    ) -> None:
        self._routes, self._stations, self._survey = routes, stations, survey
        self._dwell_seconds = elizabeth_dwell_seconds

    def list_counted_runs(self, line: str) -> list[Run]:
        """Return the runs of `line`, whose trains are inferred from the hourly counts."""
        services = load_rail_table()["counted"][line]["services"]
        return [run for service in services for run in self._build_both_directions(line, service)]

    def generate_uncounted_trains(self) -> Iterator[Train]:
        """Yield evenly spaced trains, within hours that apply to the middle of each run."""
        for service in load_rail_table()["uncounted"]:
            for run in self._build_both_directions(service["line"], service):
                for days, first, last, per_hour in service["spans"]:
                    for middle in range(
                        parse_clock_seconds(first), parse_clock_seconds(last), 3600 // per_hour
                    ):
                        start = (middle - run.arrivals[-1] // 2) // 30 * 30
                        yield from (Train(run, day, start) for day in days)

    def _build_both_directions(self, line: str, service: Mapping[str, Any]) -> Iterator[Run]:
        first_end, second_end = service["ends"]
        for ends in (first_end, second_end), (second_end, first_end):
            yield self._build_run(
                line, self._list_stops_between(line, *ends), service.get("skips", ())
            )

    def _list_stops_between(self, line: str, start: str, end: str) -> Sequence[str]:
        for route in sorted(self._routes[line], key=len, reverse=True):
            names = [self._stations[stop].name for stop in route]
            if start in names and end in names[(first := names.index(start)) :]:
                return route[first : names.index(end, first) + 1]
        raise BadInput(f"TfL lists no {line} route from {start} to {end}.")

    def _build_run(self, line: str, stops: Sequence[str], skips: Sequence[str]) -> Run:
        calls, arrivals, departures, elapsed = [stops[0]], [0], [0], 0
        for previous, stop in pairwise(stops):
            running, dwell = self._get_hop_seconds(
                line, self._stations[previous], self._stations[stop]
            )
            elapsed += running
            if self._stations[stop].name in skips:
                elapsed -= SAVED_PER_SKIPPED_STOP_SECONDS
            else:
                calls.append(stop)
                arrivals.append(elapsed)
                departures.append(elapsed := elapsed + dwell)
        return Run(line, tuple(calls), tuple(arrivals), tuple(departures))

    def _get_hop_seconds(self, line: str, start: Station, end: Station) -> Sequence[int]:
        """Return the running time from `start` to `end`, and the dwell time at `end`."""
        key = make_link_key(line, start.name, end.name)
        if measured := self._survey.rail.hop_seconds.get(key):
            return measured
        default_minutes = 1 + measure_distance(start, end) / DEFAULT_METRES_PER_SECOND / 60
        running = self._survey.hop_minutes.get(key, default_minutes) * 60
        return round(running), self._dwell_seconds if line == "elizabeth" else DWELL_SECONDS
