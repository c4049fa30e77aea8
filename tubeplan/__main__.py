"""The `tubeplan` command."""

import os
import sys


def main() -> None:
    try:
        import gc

        # Starting BLAS threads takes longer than all of a query's matrix products.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        gc.set_threshold(400_000)  # a query makes many small objects and few cycles
        from tubeplan.cli.shell import run_in_shell

        try:
            run_in_shell(_run_app)
        finally:
            if "torch" not in sys.modules:  # whose extensions would report their objects as leaks
                gc.freeze()  # skips the collection at exit
    except BaseException as error:
        if not _was_interrupted(error):
            raise
        sys.exit(130)


def _run_app() -> None:
    import re

    from tubeplan.cli.app import app

    # Without a space in front, a southern latitude such as -33.86,151.21 is read as an option.
    sys.argv[1:] = [re.sub(r"^(?=-\d[\d.]*[°, ])", " ", each) for each in sys.argv[1:]]
    app(prog_name="tubeplan")


def _was_interrupted(error: BaseException | None) -> bool:
    """Return whether Ctrl-C caused `error`. In an import, NumPy wraps it in an ImportError."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


if __name__ == "__main__":
    main()
