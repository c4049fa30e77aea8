"""Time `network import` against gtfs-kit, and the opening of a stored network.

python benchmarks/import_speed.py FEED.zip [NETWORK]

Each measurement is the minimum over fresh processes. NETWORK defaults to london.
"""

import os
import subprocess
import sys
import tempfile
import time

REPEAT_COUNT = 2
GTFS_KIT = """
import sys, gtfs_kit
gtfs_kit.read_feed(sys.argv[1], dist_units="km").compute_trip_stats()
"""
OPEN_NETWORK = """
import sys, time
from tubeplan.timetable.store import load_network
start = time.perf_counter()
load_network(sys.argv[1])
print(time.perf_counter() - start)
"""


def time_process(*arguments: str, environment: dict[str, str] | None = None) -> tuple[float, float]:
    """Return the elapsed and CPU seconds of Python with `arguments`."""
    start, cpu_start = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu_start


def main(feed_path: str, network: str = "london") -> None:
    command = [sys.executable, "-c", OPEN_NETWORK, network]
    seconds = min(float(subprocess.check_output(command)) for _ in range(5 * REPEAT_COUNT))
    print(f"opening {network}, with its checksum and validation: {1000 * seconds:.1f} ms")
    tubeplan_runs, peer_runs = [], []
    with tempfile.TemporaryDirectory() as directory:
        environment = os.environ | {"TUBEPLAN_HOME": directory}
        arguments = "-m", "tubeplan", "network", "import", feed_path, "--name", "feed", "--replace"
        for _ in range(REPEAT_COUNT):
            tubeplan_runs.append(time_process(*arguments, environment=environment))
            peer_runs.append(time_process("-c", GTFS_KIT, feed_path))
    for index, measure in enumerate(("elapsed", "CPU")):
        seconds_taken, peer_seconds = (
            min(run[index] for run in runs) for runs in (tubeplan_runs, peer_runs)
        )
        print(
            f"import, {measure}: tubeplan {seconds_taken:.2f} s, gtfs-kit {peer_seconds:.2f} s, "
            f"{peer_seconds / seconds_taken:.1f}x"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
