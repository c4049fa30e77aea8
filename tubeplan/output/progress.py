"""Progress bars and log lines on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from tubeplan.progress import ProgressCallback, ignore_progress

LOGGED_STEPS = 5


@contextmanager
def show_progress(
    *, log_when_piped: bool = False, hidden: bool = False
) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a bar on a terminal, and otherwise logs if `log_when_piped`."""
    if hidden or not sys.stderr.isatty():
        yield partial(_log_progress, {}) if log_when_piped else ignore_progress
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed}/{task.total} {task.fields[note]}", markup=False),
        TimeElapsedColumn(),
    )
    tasks: dict[str, TaskID] = {}
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:

        def report(stage: str, done: int, total: int, note: str = "") -> None:
            if stage not in tasks:
                tasks[stage] = progress.add_task(stage, note=note)
            progress.update(tasks[stage], completed=done, total=total, note=note)

        yield report


def _log_progress(
    logged_steps: dict[str, int], stage: str, done: int, total: int, note: str = ""
) -> None:
    step = done * LOGGED_STEPS // total
    if step != logged_steps.get(stage, 0):
        logged_steps[stage] = step
        print(f"{stage}: {done}/{total} {note}", file=sys.stderr)
