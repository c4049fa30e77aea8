"""The callback through which long jobs report their progress."""

from typing import Protocol


class ProgressCallback(Protocol):
    def __call__(self, stage: str, done: int, total: int, note: str = "") -> None: ...


def ignore_progress(stage: str, done: int, total: int, note: str = "") -> None:
    """Discard the report. This is the default `ProgressCallback`."""
