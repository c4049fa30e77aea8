"""Time GTFS-Realtime: applying a message against a cold query, and warm queries under it.

    python benchmarks/realtime_speed.py FEED.zip MESSAGE.pb

It imports FEED.zip into a temporary home, and asks for journeys at the message's time.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from tubeplan import NoJourney, Planner, import_gtfs
from tubeplan.realtime.gtfs_message import decode_message

NETWORK = "benchmark"
# Prints the CPU seconds of importing the readers, and of decoding and applying a message once.
APPLY_PROGRAM = f"""
import gc, sys, time
gc.set_threshold(100_000)  # as the command does
from pathlib import Path
from tubeplan import Planner
timetable = Planner("{NETWORK}").network
start = time.process_time()
import google.protobuf.empty_pb2, google.transit.gtfs_realtime_pb2
from tubeplan.realtime.builder import RealtimeData, build_snapshot
from tubeplan.realtime.gtfs_message import decode_message
imported = time.process_time()
build_snapshot(timetable, RealtimeData([decode_message(Path(sys.argv[1]).read_bytes())]))
print(imported - start, time.process_time() - imported)
"""


def run_python(*arguments: str) -> tuple[float, str]:
    """Return the CPU seconds and the output of a new interpreter."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    process = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, process.stdout


def draw_pairs(planner: Planner, at: datetime, count: int) -> list[list[str]]:
    """Return `count` seeded pairs of station ids that have a journey at `at`."""
    rng, ids, pairs = random.Random(0), list(planner.network.station_columns.id), []
    while len(pairs) < count:
        with suppress(NoJourney):
            planner.route(*(pair := rng.sample(ids, 2)), at=at, model="exact")
            pairs.append(pair)
    return pairs


def measure_cold(message: Path, pair: list[str], at: datetime, repeats: int) -> None:
    route = "-m", "tubeplan", "route", *pair, "--network", NETWORK, "--at", at.isoformat()
    samples = [
        (
            run_python(*route)[0],
            run_python(*route, "--realtime", str(message))[0],
            *map(float, run_python("-c", APPLY_PROGRAM, str(message))[1].split()),
        )
        for _ in range(repeats + 1)
    ][1:]  # the first run writes bytecode
    baseline, realtime, imports, applying = (
        1000 * statistics.median(each) for each in zip(*samples, strict=True)
    )
    print(f"cold route: {baseline:.0f} ms, and {realtime:.0f} ms with --realtime")
    print(f"decoding and applying: {applying:.1f} ms, {applying / baseline:.1%} of the cold route")
    print(f"importing protobuf and the readers: {imports:.1f} ms, {imports / baseline:.1%}")


def measure_warm(
    planner: Planner, message: Path, pairs: list[list[str]], at: datetime, repeats: int
) -> None:
    def time_queries(**options: object) -> float:
        start = time.process_time()
        for pair in pairs:
            with suppress(NoJourney):
                planner.route(*pair, at=at, **options)
        return 1000 * (time.process_time() - start) / len(pairs)

    for name, options in (("exact", {"model": "exact"}), ("default", {})):
        samples = [
            (time_queries(**options), time_queries(**options, realtime=message))
            for _ in range(repeats + 1)
        ][1:]  # the first pass fills the caches
        baseline, realtime = map(statistics.median, zip(*samples, strict=True))
        print(
            f"warm {name} route: {baseline:.2f} ms, and {realtime:.2f} ms under the snapshot: "
            f"{realtime / baseline:.2f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("feed", type=Path)
    parser.add_argument("message", type=Path)
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    message = decode_message(arguments.message.read_bytes())
    at = datetime.fromtimestamp(message.timestamp or time.time(), UTC)
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"TUBEPLAN_HOME": home, "PYTHONPYCACHEPREFIX": f"{home}/bytecode"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        import_gtfs(arguments.feed, NETWORK)
        planner = Planner(NETWORK)
        pairs = draw_pairs(planner, at, arguments.pairs)
        print(f"{len(message.trip_updates)} trip updates; medians of CPU time")
        measure_cold(arguments.message, pairs[0], at, arguments.repeats)
        measure_warm(planner, arguments.message, pairs, at, arguments.repeats)


if __name__ == "__main__":
    main()
