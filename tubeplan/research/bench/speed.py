"""Timings of the API and of whole commands, beside a peer where one is installed."""

import contextlib
import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np

from tubeplan.errors import NoJourney, TubeplanError
from tubeplan.models.registry import DEFAULT_MODELS
from tubeplan.planning.planner import Planner
from tubeplan.research.bench.metrics import Row
from tubeplan.timetable.capabilities import Capability

AT, EARLY_TIMES = "Wed 12:00", ("Wed 03:00", "Wed 05:15")
API_CALLS, COMMAND_RUNS = 100, 5
BATCH_ROWS, API_BATCH_ROWS, MATRIX_STATIONS = 10_000, 300, 1000
# A child's peak memory starts from its parent's, so a small process starts each command.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
if hasattr(os, "wait4"):
    _, status, usage = os.wait4(child.pid, 0)
    code, peak = os.waitstatus_to_exitcode(status), usage.ru_maxrss
else:
    code, peak = child.wait(), 0
print(time.perf_counter() - started, peak / (2**20 if sys.platform == "darwin" else 2**10), code)
"""


def _build_row(name: str, seconds: float, **fields: object) -> Row:
    return {
        "model": "speed",
        "scenario": name,
        "beam": None,
        "pairs": None,
        "seconds": seconds,
        **fields,
    }


def _time_call(function: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def _sample_pairs(planner: Planner, count: int) -> list[tuple[str, str]]:
    ids = [station.id for station in planner.stations()]
    return [
        (ids[a], ids[b])
        for a, b in np.random.default_rng(1).integers(len(ids), size=(count, 2)).tolist()
    ]


def _list_connected_pairs(planner: Planner) -> list[tuple[str, str]]:
    pairs = {}
    for origin, destination in _sample_pairs(planner, API_CALLS):
        try:
            planner.route(origin, destination, at=AT, model="exact")
        except NoJourney:
            continue
        pairs[destination] = origin
    return [(origin, destination) for destination, origin in pairs.items()]


def _measure_median_seconds(
    call: Callable[..., object], arguments: Sequence[Sequence[object]]
) -> float:
    times = []
    for each in arguments:
        with contextlib.suppress(NoJourney):
            times.append(_time_call(call, *each))
    return median(times)


def time_api(network: str, weights: Path | None) -> Iterator[Row]:
    """Yield the median time of each API call over random pairs, with warm caches."""
    yield _build_row("API Planner()", _time_call(Planner, network))
    pairs = _list_connected_pairs(Planner(network))
    origins = [(origin,) for origin, _ in pairs]
    for method in ("route", "itinerary"):
        plan = partial(getattr(Planner(network, weights), method), at=AT)
        plan(*pairs[0])
        yield _build_row(
            f"API {method}, new destination", _measure_median_seconds(plan, pairs[1:] or pairs)
        )
        repeated_pairs = [
            (*origin, end) for origin, (_, end) in zip(origins[::-1], pairs, strict=True)
        ]
        yield _build_row(
            f"API {method}, known destination", _measure_median_seconds(plan, repeated_pairs)
        )
    planner = Planner(network, weights)
    calls: dict[str, tuple[Callable[..., object], Sequence[Sequence[object]]]] = {
        "route, exact": (partial(planner.route, at=AT, model="exact"), pairs),
        "route, typical": (partial(planner.route, at=AT, typical=True), pairs),
        "departures": (partial(planner.departures, at=AT), origins),
        "reach, 30 min": (partial(planner.reach, within_minutes=30, at=AT), origins[:10]),
        "meet": (partial(planner.meet, at=AT), [(pair,) for pair in pairs[:10]]),
        "stations": (planner.stations, [()] * 3),
    }
    for name, (call, arguments) in calls.items():
        yield _build_row(f"API {name}", _measure_median_seconds(call, arguments))
    ids = [station.id for station in planner.network.stations[:MATRIX_STATIONS]]
    yield _build_row("API matrix", _time_call(planner.matrix, ids, ids, at=AT), pairs=len(ids) ** 2)
    results = planner.batch(_sample_pairs(planner, API_BATCH_ROWS), at=AT)
    yield _build_row("API batch", _time_call(list, results), pairs=API_BATCH_ROWS)
    with tempfile.TemporaryDirectory() as directory:
        result = planner.route(*pairs[0], at=AT)
        yield _build_row("API draw", _time_call(planner.draw, result, Path(directory) / "map.svg"))


def _time_process(arguments: Sequence[str], runs: int = COMMAND_RUNS) -> tuple[float, float | None]:
    """Return the median seconds and the peak MiB of `runs` Python processes."""
    results = []
    for _ in range(runs):
        command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *arguments]
        seconds, peak, exit_code = map(float, subprocess.check_output(command).split())
        if exit_code not in (0, 1):
            raise TubeplanError(
                f"python {' '.join(arguments)} failed with exit code {exit_code:g}."
            )
        results.append((seconds, peak))
    return median(seconds for seconds, _ in results), max(peak for _, peak in results) or None


def _time_command(name: str, *arguments: str, runs: int = COMMAND_RUNS, **fields: object) -> Row:
    seconds, peak = _time_process(["-m", "tubeplan", *arguments], runs)
    return _build_row(f"command {name}", seconds, peak_mib=peak, **fields)


def time_commands(network: str) -> Iterator[Row]:
    planner, peer = Planner(network), {}
    if find_spec("torch_geometric"):
        peer = {
            "peer": "import torch_geometric.nn",
            "peer_seconds": _time_process(["-c", "import torch_geometric.nn"], 3)[0],
        }
    # Time the longest of 20 random journeys.
    pairs = _list_connected_pairs(planner)[:20]
    ends = max(pairs, key=lambda pair: planner.route(*pair, at=AT, model="exact").optimum.minutes)
    for name in ("route", "itinerary"):
        for at in (AT, *EARLY_TIMES):
            yield (
                _time_command(f"{name}, {at}", name, *ends, "--network", network, "--at", at) | peer
            )
        if Capability.LONDON_PLACES in planner.network.capabilities:
            yield _time_command(f"{name}, postcodes", name, "SW9 8HE", "N17 0BX", "--at", AT) | peer
    options = "--network", network, "--at", AT
    yield _time_command("departures", "departures", ends[0], *options) | peer
    yield _time_command("reach", "reach", ends[0], "--within", "30", *options) | peer
    yield _time_command("meet", "meet", *ends, *options) | peer
    yield _time_command("stations", "stations", "--network", network) | peer
    yield _time_command("network list", "network", "list", runs=1)
    yield _time_command("network info", "network", "info", network, runs=1)


def time_slow_commands(network: str) -> Iterator[Row]:
    for count in (BATCH_ROWS, 10 * BATCH_ROWS):
        for model in ("exact", "next-hop"):
            yield _time_batch(Planner(network), network, count, model)
    if find_spec("torch_geometric"):
        with tempfile.TemporaryDirectory() as directory:
            for model in DEFAULT_MODELS:
                arguments = "train", "--model", model, "--network", network, "--out", directory
                yield _time_command(f"train, dev {model}", *arguments, runs=1)


def _time_batch(planner: Planner, network: str, count: int, model: str) -> Row:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "pairs.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("from", "to"), *_sample_pairs(planner, count)])
        options = "--network", network, "--at", AT, "--model", model
        return _time_command(f"batch, {model}", "batch", str(path), *options, runs=1, pairs=count)
