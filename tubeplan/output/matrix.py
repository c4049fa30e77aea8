"""A matrix as a table with a row for each pair, written in blocks."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TextIO

import polars as pl
from polars.io.plugins import register_io_source

from tubeplan.errors import BadInput
from tubeplan.journeys.analysis import Matrix
from tubeplan.output.table import escape_formula
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.storage import open_atomic_writer

BLOCK_ROWS = 2**17


def check_table_path(path: Path) -> None:
    """Raise `BadInput` unless `path` has a supported suffix and its directory exists."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise BadInput(f"The output file's name must end in .csv or .parquet: {path}")
    if not path.parent.is_dir():
        raise BadInput(f"Cannot write {path}: {os.strerror(errno.ENOENT)}.")


def write_matrix(matrix: Matrix, path: Path, report: ProgressCallback = ignore_progress) -> None:
    check_table_path(path)
    with open_atomic_writer(path) as file:
        if path.suffix.lower() == ".csv":
            file.writelines(text.encode() for text in _format_csv_blocks(matrix, report))
        else:
            _write_parquet(matrix, file, report)


def print_matrix(matrix: Matrix, file: TextIO) -> None:
    file.writelines(_format_csv_blocks(matrix, ignore_progress))


def _format_csv_blocks(matrix: Matrix, report: ProgressCallback) -> Iterator[str]:
    origins, destinations = ([escape_formula(str(key)) for key in ids] for ids in matrix[:2])
    escaped = matrix._replace(origins=tuple(origins), destinations=tuple(destinations))
    for index, block in enumerate(_iterate_blocks(escaped, report)):
        yield block.write_csv(include_header=not index, float_precision=2)


def _write_parquet(matrix: Matrix, file: BinaryIO, report: ProgressCallback) -> None:
    schema = next(_iterate_blocks(matrix, ignore_progress)).schema
    try:
        frame = register_io_source(lambda *_: _iterate_blocks(matrix, report), schema=schema)
        frame.sink_parquet(file, compression_level=1)
    except pl.exceptions.PolarsError as error:  # which is how it reports a full disk
        raise OSError(errno.EIO, str(error)) from error


def _iterate_blocks(matrix: Matrix, report: ProgressCallback) -> Iterator[pl.DataFrame]:
    """Yield the rows of `matrix` in frames of about `BLOCK_ROWS`, with ids as text."""
    origins, destinations = (tuple(map(str, ids)) for ids in matrix[:2])
    step = max(1, BLOCK_ROWS // len(destinations))
    for start in range(0, len(origins), step):
        rows = slice(start, start + step)
        percentiles = {key: values[rows] for key, values in matrix.percentiles.items()}
        yield matrix._replace(
            origins=origins[rows],
            destinations=destinations,
            minutes=matrix.minutes[rows],
            percentiles=percentiles,
        ).to_polars()
        report("Writing", min(rows.stop, len(origins)) * len(destinations), matrix.minutes.size)
