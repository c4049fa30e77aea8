"""The exceptions of the public API. Each message is written for end users."""

from collections.abc import Callable
from functools import cache


class TubeplanError(Exception):
    """The base class of errors whose cause the user can correct."""


class BadInput(TubeplanError):
    """A name, option or file that cannot be used."""


class NoJourney(TubeplanError):
    """No journey connects the origin and the destination under the given options."""

    def __reduce__(self) -> tuple[type[NoJourney], tuple[str]]:
        return NoJourney, (str(self),)


class LazyMessage:
    """A message that `compute` produces on the first call of `str` or `repr`."""

    def __init__(self, compute: Callable[[], str]) -> None:
        self._compute = cache(compute)

    def __str__(self) -> str:
        return self._compute()

    def __repr__(self) -> str:
        return repr(self._compute())


def quote_value(text: object, limit: int = 60) -> str:
    """Return `text` quoted for a message: cut to `limit` characters, with controls escaped."""
    text = str(text)
    return repr(text if len(text) <= limit else text[:limit] + "…")
