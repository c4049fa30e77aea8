"""Accessibility as a table with a row for each origin, opportunity and limit."""

import io
from pathlib import Path

from tubeplan.journeys.analysis import Accessibility
from tubeplan.output.table import escape_formula
from tubeplan.storage import write_atomically


def format_accessibility(result: Accessibility) -> str:
    """Return the CSV of `result`."""
    origins, names = (tuple(escape_formula(str(key)) for key in keys) for keys in result[:2])
    frame = result._replace(origins=origins, opportunities=names).to_polars()
    return frame.write_csv(float_scientific=False)


def write_accessibility(result: Accessibility, path: Path) -> None:
    """Write `result` as CSV if `path` ends in .csv, and as Parquet otherwise."""
    if path.suffix.lower() == ".csv":
        write_atomically(path, format_accessibility(result).encode())
    else:
        result.to_polars().write_parquet(buffer := io.BytesIO())
        write_atomically(path, buffer.getvalue())
