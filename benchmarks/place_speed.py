"""Print the CPU time to resolve places in London: cold, warm, and for 50,000 postcodes.

Usage: python benchmarks/place_speed.py POSTCODES_CSV
"""

import resource
import statistics
import subprocess
import sys
import time
import timeit

import polars as pl

from tubeplan.places.finder import Places
from tubeplan.timetable.store import load_network

COLD_RUN_COUNT, POSTCODE_COUNT = 9, 50_000
COLD_PROGRAM = """
import sys, time
from tubeplan.timetable.store import load_network
timetable = load_network("london")
start = time.process_time()
from tubeplan.places.finder import Places
Places(timetable).find(sys.argv[1])
print(time.process_time() - start)
"""


def measure_cold_seconds(text: str) -> float:
    """Return the median seconds to import `places` and find `text`, with the network open."""
    command = [sys.executable, "-c", COLD_PROGRAM, text]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(COLD_RUN_COUNT))


def main() -> None:
    for text in ("Brixton", "SW9 8HE", "British Museum", "Hackney", "Picadilly Circus"):
        print(f"cold find({text!r}): {measure_cold_seconds(text) * 1e3:.1f} ms")
    places = Places(load_network("london"))
    seconds = min(timeit.repeat(lambda: places.find("Brixton"), number=10_000, repeat=5))
    print(f"warm find('Brixton'): {seconds / 10_000 * 1e6:.2f} µs")
    codes = pl.read_csv(sys.argv[1])[:, 0].sample(POSTCODE_COUNT, seed=0).to_list()
    start = time.process_time()
    results = places.find_all(codes)
    seconds = time.process_time() - start
    counts = [len(result.walks) for result in results if not isinstance(result, Exception)]
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{POSTCODE_COUNT:,} postcodes: {seconds:.1f} s, {len(counts):,} in reach, "
        f"{statistics.mean(counts):.0f} walks each, {peak_mib:.0f} MiB"
    )


if __name__ == "__main__":
    main()
