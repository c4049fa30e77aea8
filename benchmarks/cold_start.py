"""Print the time of cold queries as a ratio to that of an empty typer command, with peak memory.

Every command is a new process with compiled bytecode. The runs are interleaved, and each figure is
the median of `--runs`. It needs `os.wait4`, so it does not run on Windows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

EMPTY_COMMAND = """
import numpy, {rich_modules}, typer
app = typer.Typer()
@app.command()
def main(): pass
app()
"""
BASELINES = {"rich.console, rich.text": "empty command", "rich": "empty, rich's package alone"}
QUERIES = [
    ("route", "Wood Green", "Cockfosters"),
    ("itinerary", "Brixton", "Canary Wharf"),
    ("itinerary", "N10 3HS", "SE28 8AS"),
]
TIMES = ["2027-03-02 01:30", "2027-03-02 06:13", "2027-03-02 08:00", "2027-03-06 23:45"]


def measure_process(arguments: list[str], environment: dict[str, str]) -> tuple[float, ...]:
    """Return the elapsed milliseconds, CPU milliseconds and peak MiB of Python with `arguments`."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    elapsed = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{arguments} exited with {process.returncode}")
    peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return elapsed * 1000, (usage.ru_utime + usage.ru_stime) * 1000, peak_mib


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    run_count = parser.parse_args().runs
    commands = {
        title: ["-c", EMPTY_COMMAND.format(rich_modules=modules)]
        for modules, title in BASELINES.items()
    } | {
        f"{command} {origin} to {destination}, {at[5:]}": [
            "-m",
            "tubeplan",
            command,
            origin,
            destination,
            "--at",
            at,
        ]
        for command, origin, destination in QUERIES
        for at in TIMES
    }
    with tempfile.TemporaryDirectory() as cache_directory:
        # tubeplan starts no BLAS threads, so the baseline must not pay for them either.
        environment = os.environ | {
            "PYTHONPYCACHEPREFIX": cache_directory,
            "OPENBLAS_NUM_THREADS": "1",
        }
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        rounds = [
            [measure_process(arguments, environment) for arguments in commands.values()]
            for _ in range(run_count + 1)
        ][1:]  # the first round compiles the bytecode
    medians = [tuple(map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]
    print(f"{'':48}{'ms':>6}{'ratio':>7}{'CPU ms':>8}{'ratio':>7}{'MiB':>6}")
    for title, (elapsed, cpu, peak_mib) in zip(commands, medians, strict=True):
        ratio, cpu_ratio = elapsed / medians[0][0], cpu / medians[0][1]
        print(f"{title:48}{elapsed:6.0f}{ratio:7.2f}{cpu:8.0f}{cpu_ratio:7.2f}{peak_mib:6.0f}")


if __name__ == "__main__":
    main()
