"""nigiri in a process of its own, since `pynigiri` has a wheel only for Python 3.11.

python3.11 -m venv nigiri && nigiri/bin/pip install pynigiri
export NIGIRI_PYTHON=$PWD/nigiri/bin/python
"""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path


@contextmanager
def start_nigiri(feed: Path, day: date, match_mode: str) -> Iterator[Callable]:
    """Yield a function from a list of queries to their (seconds, arrival) pairs."""
    dates = (f"{day + timedelta(days):%F}" for days in (-2, 3))
    worker = Path(__file__).with_name("nigiri_worker.py")
    command = [os.environ["NIGIRI_PYTHON"], "-E", worker, feed, *dates, match_mode]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as process:

        def answer_queries(queries: list[tuple[str, str, float]]) -> list:
            print(json.dumps(queries), file=process.stdin, flush=True)
            line = next(line for line in process.stdout if "answers [" in line)
            return json.loads(line.rpartition("answers ")[2])

        yield answer_queries
