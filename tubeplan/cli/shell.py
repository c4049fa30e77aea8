"""Exit codes, output encodings, and standard streams that are closed or full."""

import errno
import functools
import io
import json
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, TextIO

import typer

from tubeplan.errors import NoJourney, TubeplanError

NO_JOURNEY, BAD_INPUT, CLOSED_PIPE = 1, 2, 141
STYLE: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 100},
}


def run_in_shell(app: Callable[[], None]) -> None:
    """Call `app`, and turn a stream error into an exit code, including in typer's own output."""
    # Python makes a closed stream None. Reading it gives nothing, and messages go nowhere.
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: PTH123, SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    if sys.stdout is None:
        warn("Standard output is closed.")
        sys.exit(BAD_INPUT)
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except OSError as error:
        _exit_on_os_error(error)


def handle_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that a `TubeplanError` or `OSError` gives a message and an exit code."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        try:
            try:
                command(**arguments)
            finally:
                sys.stdout.flush()
        except TubeplanError as error:
            warn(str(error))
            raise typer.Exit(NO_JOURNEY if isinstance(error, NoJourney) else BAD_INPUT) from None
        except OSError as error:
            _exit_on_os_error(error)

    return run


def warn(message: str) -> None:
    """Print `message` to standard error, with control characters replaced."""
    try:
        print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", message), file=sys.stderr, flush=True)
    except OSError:
        _redirect_to_null(sys.stderr)


def print_json(document: Any, indent: int | None = 2) -> None:
    print(format_json(document, indent))


def format_json(document: Any, indent: int | None) -> str:
    """Return `document` as JSON, escaped to ASCII unless it is printable and stdout is UTF-8."""
    text = json.dumps(document, indent=indent, ensure_ascii=False)
    safe = sys.stdout.encoding.lower() == "utf-8" and text.replace("\n", "").isprintable()
    return text if safe or text.isascii() else json.dumps(document, indent=indent)


def get_utf8_stdout() -> TextIO:
    """Return standard output set up for CSV: UTF-8, with no newline translation."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    return sys.stdout


def _exit_on_os_error(error: OSError) -> NoReturn:
    _redirect_to_null(sys.stdout)
    # Windows reports a closed pipe as an invalid argument.
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    if isinstance(error, BrokenPipeError) or on_windows:
        sys.exit(CLOSED_PIPE)
    warn(f"{error.filename or 'Input or output failed'}: {error.strerror}.")
    sys.exit(BAD_INPUT)


def _redirect_to_null(stream: Any) -> None:
    """Redirect `stream` to the null device, so that the flush at exit does not fail again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
