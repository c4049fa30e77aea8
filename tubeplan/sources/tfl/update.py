"""Rebuild London from TfL's API."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tubeplan.arrays import IntArray
from tubeplan.errors import BadInput
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.realtime.http_client import FetchError
from tubeplan.realtime.tfl_client import TflClient
from tubeplan.sources.tfl.bundle import complete_network
from tubeplan.sources.tfl.buses import extract_buses
from tubeplan.sources.tfl.lines import SEQUENCED_LINES, TIMETABLED_LINES
from tubeplan.sources.tfl.london import London
from tubeplan.sources.tfl.stations import list_sequence_routes
from tubeplan.sources.tfl.survey import load_bundled_survey
from tubeplan.sources.tfl.trains import find_turnaround_hops
from tubeplan.timetable.file import encode_timetable, read_timetable
from tubeplan.timetable.store import BUNDLED_LONDON, LONDON, check_can_store, store_network
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import SCHEDULED

TIMEOUT_SECONDS, ATTEMPTS = 30, 5
NOT_FOUND_STATUSES = (400, 404)
MIN_RETAINED_SHARE = 0.7  # of each line's stations and trains, against the bundled network


def update_london(report: ProgressCallback = ignore_progress) -> Path:
    check_can_store(LONDON, replace=True)
    bundled = read_timetable(BUNDLED_LONDON)
    try:
        with closing(TflClient(TIMEOUT_SECONDS, ATTEMPTS)) as client:
            sequences, timetables = _Downloader(client, report).fetch_replies()
        report("Building", 0, 1)
        rail = London(sequences, timetables, load_bundled_survey(), date.today()).build_timetable()
        problems = list(_list_problems(rail, bundled))
    except FetchError as error:
        raise BadInput(f"TfL could not be reached: {error}. London is unchanged.") from None
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise BadInput(
            f"TfL's replies are not as its API describes ({error!r}). London is unchanged."
        ) from error
    if problems:
        raise BadInput(
            f"The new network failed its checks: {'; '.join(problems)}. London is unchanged."
        )
    network = complete_network(rail, extract_buses(bundled))
    return store_network(LONDON, encode_timetable(network), replace=True)


class _Downloader:
    def __init__(self, client: TflClient, report: ProgressCallback) -> None:
        self._client, self._report, self._next_request = client, report, 0.0

    def fetch_replies(self) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        sequences = {}
        for done, line in enumerate(SEQUENCED_LINES):
            self._report("Routes", done, len(SEQUENCED_LINES), line)
            sequences[line] = self._fetch_path(f"/Line/{line}/Route/Sequence/all")
        routes, timetables = list_sequence_routes(sequences), {}
        for done, line in enumerate(TIMETABLED_LINES):
            self._report("Timetables", done, len(TIMETABLED_LINES), line)
            timetables[line] = self._fetch_line(line, routes[line])
        return sequences, timetables

    def _fetch_line(self, line: str, routes: Sequence[Sequence[str]]) -> dict[str, Any]:
        """Return the timetables of `line` at each terminus and each turnaround, by stop."""
        replies: dict[str, Any] = {}
        for stop in sorted({route[0] for route in routes}):
            replies[stop] = self._fetch_timetable(line, stop)
        hops = {hop for route in routes for hop in pairwise(route)}
        termini = {(route[0], route[1]) for route in routes}
        for stop, following in sorted((find_turnaround_hops(line, replies) & hops) | termini):
            if "timetable" not in replies.get(stop, {}):
                replies[f"{stop}_to_{following}"] = self._fetch_timetable(
                    line, stop, "to", following
                )
        return replies

    def _fetch_timetable(self, line: str, *stops: str) -> Mapping[str, Any]:
        try:
            path = "/".join(quote(component, safe="") for component in stops)
            reply: Mapping[str, Any] = self._fetch_path(f"/Line/{line}/Timetable/{path}")
        except FetchError as error:
            if error.status not in NOT_FOUND_STATUSES:
                raise
            return {}  # the checks decide whether the line is still whole
        return reply

    def _fetch_path(self, path: str) -> Any:
        time.sleep(max(0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + self._client.gap_seconds
        return self._client.get(path)


def _list_problems(updated: Timetable, baseline: Timetable) -> Iterator[str]:
    """Yield what `updated` has lost against `baseline`, whose first lines are the same."""
    for measure, sizes in (("stations", _count_stations), ("listed trains", _count_listed_trains)):
        for line in np.flatnonzero(
            sizes(updated) < MIN_RETAINED_SHARE * sizes(baseline)[: len(updated.lines)]
        ).tolist():
            yield f"the {updated.lines[line].name} line has lost most of its {measure}"
    if disconnected := sorted(
        _find_disconnected_stations(updated) - _find_disconnected_stations(baseline)
    ):
        yield f"no trains join {', '.join(disconnected[:5])} to the rest"


def _count_stations(timetable: Timetable) -> IntArray:
    """Return the number of stations on each line of `timetable`."""
    lines = [line for lines in timetable.lines_at for line in lines]
    return np.bincount(lines, minlength=len(timetable.lines))


def _count_listed_trains(timetable: Timetable) -> IntArray:
    """Return the scheduled trains in an ordinary week, by line."""
    trips, weeks = timetable.trips, [each.runs[each.ordinary] for each in timetable.calendars]
    days = np.hstack(weeks).sum(axis=0)[trips.trip_service]
    lines = trips.trip_line
    return np.bincount(
        lines.repeat(days * (trips.trip_kind == SCHEDULED)), None, len(timetable.lines)
    )


def _find_disconnected_stations(timetable: Timetable) -> set[str]:
    """Return the names of the stations outside the largest strongly connected component."""
    trips, size = timetable.trips, len(timetable.stations)
    hops = np.flatnonzero(np.diff(trips.call_pattern) == 0)
    stops = np.concatenate([trips.call_stop[hops[:, None] + (0, 1)], timetable.transfers[:, :2]])
    graph = coo_array((np.ones(len(stops)), timetable.stop_station[stops].T), (size, size))
    component = connected_components(graph, connection="strong")[1]
    disconnected = np.flatnonzero(component != np.bincount(component).argmax())
    return {timetable.stations[station].name for station in disconnected.tolist()}
