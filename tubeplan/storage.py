"""Data directories and atomic file writes."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tubeplan.errors import BadInput, quote_value

BUNDLED_DATA = Path(__file__).parent / "data"
LONDON_FARES = BUNDLED_DATA / "london-fares.json"

type PathArgument = str | os.PathLike[str]


def get_data_directory() -> Path:
    if home := os.environ.get("TUBEPLAN_HOME"):
        try:
            return Path(home).expanduser()
        except RuntimeError as error:
            raise BadInput(
                f"TUBEPLAN_HOME is {quote_value(home)}, but there is no such user."
            ) from error
    import platformdirs

    return platformdirs.user_data_path("tubeplan", appauthor=False)


def write_atomically(path: Path, content: bytes, *, replace: bool = True) -> None:
    with open_atomic_writer(path, replace=replace) as file:
        file.write(content)


@contextmanager
def open_atomic_writer(path: Path, *, replace: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` atomically when the block ends without an exception.

    A symbolic link is followed and kept, and so are the old file's permissions. A pipe or a device
    is written to directly. Without `replace`, an existing file raises `BadInput`.
    """
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        _remove_orphaned_files(target.parent)
        with _create_temporary_file(target.parent) as temporary_path:
            with temporary_path.open("r+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):  # there is no old file, or the file system has no permissions
                temporary_path.chmod(target.stat().st_mode)
            if not replace:
                target.touch(exist_ok=False)  # fails if another process created it first
            temporary_path.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def _create_temporary_file(directory: Path) -> Iterator[Path]:
    """Yield the path of an empty file in `directory`, which is locked until the block ends."""
    while True:
        path = directory / f".{os.urandom(8).hex()}.part"
        try:
            with path.open("xb") as lock_file:
                if sys.platform == "win32":  # it cannot rename an open file, or delete one
                    lock_file.close()
                else:
                    import fcntl

                    with suppress(OSError):  # the file system has no locks
                        fcntl.flock(lock_file, fcntl.LOCK_EX)
                if path.exists():  # another writer can remove it before it is locked
                    yield path
                    return
        finally:
            path.unlink(missing_ok=True)


def _remove_orphaned_files(directory: Path) -> None:
    """Delete the temporary files in `directory` that killed writers left, which have no lock."""
    for path in directory.glob(f".{'[0-9a-f]' * 16}.part"):
        with suppress(OSError):  # a live writer holds it, or it belongs to another user
            if sys.platform == "win32":
                path.unlink()
            elif path.is_file():
                import fcntl

                with path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()


def check_output_path(output_path: PathArgument | None, *input_paths: PathArgument | None) -> None:
    """Raise `BadInput` if `output_path` is the same file or directory as one of `input_paths`.

    Links are followed, and the input "-" is the file behind standard input. None, a URL and a path
    that does not exist match nothing.
    """
    for input_path in filter(None, input_paths if output_path else ()):
        with suppress(OSError, ValueError):
            is_stdin = str(input_path) == "-"
            status = os.fstat(sys.stdin.fileno()) if is_stdin else Path(input_path).stat()
            if os.path.samestat(status, Path(output_path or "").stat()):
                name = "standard input" if is_stdin else f"the input {input_path}"
                raise BadInput(
                    f"Writing {output_path} would overwrite {name}. Choose another path."
                )


def make_directory(directory: Path) -> None:
    """Create `directory` and its parents, and raise `BadInput` unless it is writable."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot make the directory {directory}: {error.strerror}.") from error
    if not os.access(directory, os.W_OK):
        raise BadInput(f"Cannot write to the directory {directory}: permission denied.")
