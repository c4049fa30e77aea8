"""The entry point that reads a file or a dataframe as a `Table`."""

import io
import os
import sys
from pathlib import Path
from typing import Any

from tubeplan.decoding import decode_text
from tubeplan.errors import BadInput
from tubeplan.places.tables.delimited import read_delimited
from tubeplan.places.tables.geojson import read_geojson
from tubeplan.places.tables.table import Row, Schema, Table

MAX_FILE_BYTES = 256 * 2**20
MAX_PARQUET_ROWS = 20_000_000
TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".geojson")

type TableSource = str | os.PathLike[str] | Any  # a path, or a pandas or Polars frame


def is_table(value: object) -> bool:
    """Return whether `value` is a path or a frame, as opposed to a place or a list of places.

    A string is a path only with one of `TABLE_SUFFIXES`. A frame with numbered columns is an array.
    """
    if isinstance(value, str):
        return value.lower().endswith(TABLE_SUFFIXES)
    if _is_frame(value, "pandas"):
        return any(isinstance(heading, str) for heading in getattr(value, "columns", ()))
    return isinstance(value, os.PathLike) or _is_frame(value, "polars")


def read_table(
    source: TableSource, schema: Schema, encoding: str | None = None, name: str = "the table"
) -> Table:
    """Return the table in `source`, or raise `BadInput` if `schema` does not accept its header.

    A file is CSV, Parquet or GeoJSON, optionally gzipped, and "-" is standard input. `encoding`
    is for text that is not UTF-8. `name` is what messages call a frame.
    """
    if isinstance(source, str | os.PathLike):
        table = _read_file(Path(source), schema, encoding)
    elif _is_frame(source, "pandas"):
        table = _read_pandas(source, name)
    elif _is_frame(source, "polars"):
        table = _read_polars(source.lazy().collect(), name)
    else:
        raise BadInput(
            f"{name} must be a path or a pandas or Polars frame, not {type(source).__name__}."
        )
    if not schema.accepts_header(table.header):
        headings = table.quote_headings(range(len(table.header))[:20]) or "none"
        raise BadInput(f"{table.name} needs {schema.description}. Its columns are {headings}.")
    return table


def _is_frame(value: object, module_name: str) -> bool:
    """Return whether `value` is a frame of `module_name`, which is then already imported."""
    module = sys.modules.get(module_name)
    return isinstance(
        value, tuple(getattr(module, class_name, ()) for class_name in ("DataFrame", "LazyFrame"))
    )


def _read_pandas(frame: Any, name: str) -> Table:
    """Return `frame` as a table. An index that is not just row numbers is the first column."""
    has_index = any(frame.index.names) or frame.index.dtype.kind not in "iu"
    has_index = has_index and not set(frame.index.names) & set(frame.columns)
    if has_index:
        frame = frame.reset_index()
    return Table(
        name,
        list(map(str, frame.columns)),
        lambda: (Row(*each) for each in enumerate(frame.itertuples(index=False, name=None), 1)),
        len(frame),
        index_column=0 if has_index else None,
    )


def _read_polars(frame: Any, name: str) -> Table:
    return Table(
        name,
        frame.columns,
        lambda: (Row(*each) for each in enumerate(frame.iter_rows(), 1)),
        len(frame),
    )


def _read_file(path: Path, schema: Schema, encoding: str | None) -> Table:
    name = "standard input" if str(path) == "-" else str(path)
    content = _read_bytes(path, name)
    if content.startswith(b"PAR1"):
        return _read_parquet(content, name)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadInput(f"{name} is not a text file. Save it from the spreadsheet as CSV.")
    decoded = decode_text(content, name, encoding)
    if not decoded.text or decoded.text.isspace():
        raise BadInput(f"{name} is empty.")
    if decoded.text[:1000].lstrip().startswith("{"):
        table = read_geojson(decoded.text, name)
    else:
        table = read_delimited(decoded.text, name, schema)
    return table._replace(notices=(*filter(None, [decoded.format_notice(name)]), *table.notices))


def _read_bytes(path: Path, name: str) -> bytes:
    try:
        if str(path) == "-":
            content = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read {name}: {getattr(error, 'strerror', error)}.") from error
    if content.startswith(b"\x1f\x8b") and len(content) <= MAX_FILE_BYTES:
        import gzip
        import zlib

        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"{name} is a damaged gzip file: {error}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise BadInput(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
    return content


def _read_parquet(content: bytes, name: str) -> Table:
    import polars as pl

    try:
        if (
            pl.scan_parquet(io.BytesIO(content)).select(pl.len()).collect().item()
            > MAX_PARQUET_ROWS
        ):
            raise BadInput(f"{name} is over the limit of {MAX_PARQUET_ROWS:,} rows. Split it.")
        return _read_polars(pl.read_parquet(io.BytesIO(content)), name)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise BadInput(f"{name} is a damaged Parquet file: {error}") from error
