"""The reader of CSV text: it locates the header and yields the records after it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from tubeplan.errors import BadInput, quote_value
from tubeplan.places.tables.table import Row, Schema, Table, to_heading_keys

MAX_TITLE_LINES = 50
MAX_HEADER_LENGTH = 2**16
MAX_CELL_LENGTH = 2**28
MAX_REREAD_FACTOR = 20  # keeps the recovery from unclosed quotes linear in the length of the text
SEPARATORS = ",;\t|"
_DATA_CELL = re.compile(r"\s*(?:[-+]?\d+[.,]\d|[A-Za-z]{1,2}\d\w? ?\d[A-Za-z]{2}\s*$)")


class _Header(NamedTuple):
    cells: list[str]
    dialect: dict[str, Any]  # keywords for `csv.reader`
    line_index: int
    line_count: int  # above 1 if a quoted heading has a line break
    known_count: int  # of the schema's headings


def read_delimited(text: str, name: str, schema: Schema) -> Table:
    """Return the table in `text` whose header `schema` accepts, below any title lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    header = _find_header(text, name, schema)
    cells = header.cells
    if not cells[-1].strip():  # trailing columns with no heading are kept only if they hold data
        width = max(_count_cells(row.cells) for row in (Row(0, cells), *_scan(text, header)))
        header = header._replace(cells=cells[:width])
    line_count = max(text.count("\n"), text.count("\r")) + (text[-1] not in "\r\n")
    notice = f"{name}: the header is on line {header.line_index + 1}."
    return Table(
        name,
        header.cells,
        partial(_iterate_rows, text, header),
        line_count - header.line_index - header.line_count,
        "line",
        header.dialect["delimiter"],
        (notice,) if header.line_index else (),
    )


def _scan(text: str, header: _Header) -> Iterator[Row]:
    """Yield the first well-formed row of each width."""
    widths = set()
    for row in _iterate_rows(text, header):
        if not row.error and (width := _count_cells(row.cells)) not in widths:
            widths.add(width)
            yield row


def _count_cells(cells: Sequence[str]) -> int:
    """Return the number of `cells` up to the last one that is not blank."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def _find_header(text: str, name: str, schema: Schema) -> _Header:
    lines = list(islice(io.StringIO(text[: 2**20], newline=""), MAX_TITLE_LINES + 1))
    lines = [line[:MAX_HEADER_LENGTH] for line in lines]
    known_keys = set(to_heading_keys(list(schema.headings)))
    best: _Header | None = None
    for index, line in enumerate(lines):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            is_padded = line.count(f"{separator} ") == line.count(separator) > 0
            dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": is_padded}
            reader = csv.reader(lines[index : index + 3], **dialect)
            if schema.accepts_header(cells := next(reader, [])):
                known_count = len(known_keys.intersection(to_heading_keys(cells)))
                header = _Header(cells, dialect, index, reader.line_num, known_count)
                follows_blank = not lines[index - 1].strip(f'{SEPARATORS}" \r\n')
                if best is None or _is_title(best, header, follows_blank):
                    best = header
                break
            if separator not in line:
                break
    if best:
        return best
    first_line = next((line.strip() for line in lines if line.strip()), None)
    detail = f"It starts with {quote_value(first_line)}." if first_line else "It is empty."
    raise BadInput(f"{name} needs a header row with {schema.description}. {detail}")


def _is_title(earlier: _Header, later: _Header, later_follows_blank: bool) -> bool:
    """Return whether `earlier` is a title line that resembles a header, and `later` the header."""
    if any(map(_DATA_CELL.match, later.cells)) or later.cells == earlier.cells:
        return False
    if later.known_count != earlier.known_count:
        return later.known_count > earlier.known_count
    if later.known_count:
        return later_follows_blank
    return _count_cells(earlier.cells) == 1 < _count_cells(later.cells)


def _iterate_rows(text: str, header: _Header) -> Iterator[Row]:
    width, separator = len(header.cells), header.dialect["delimiter"]
    for number, cells, error in _iterate_records(text, header):
        if len(cells) != width:
            if not error and _count_cells(cells) > width:
                error = f"has {len(cells)} cells for {width} columns"
            if error:  # the last column keeps the excess text
                cells[width - 1 :] = [separator.join(cells[width - 1 :])]
            cells = (cells + [""] * width)[:width]
        if cells != header.cells and any(map(str.strip, cells)):
            yield Row(number, cells, error)


def _iterate_records(text: str, header: _Header) -> Iterator[tuple[int, list[str], str]]:
    """Yield each record's line number, cells and error. A bad quote affects only its own line."""
    stream, number = io.StringIO(text, newline=""), header.line_index + header.line_count + 1
    for _ in range(number - 1):
        stream.readline()
    reread_length = 0
    while True:
        reader = csv.reader(stream, strict=True, **header.dialect)
        first_number, position = number, stream.tell()
        try:
            for cells in reader:
                yield number, cells, ""
                number, position = first_number + reader.line_num, stream.tell()
            return
        except csv.Error:
            reread_length += stream.tell() - position
            if reread_length > MAX_REREAD_FACTOR * len(text):
                raise BadInput(f"Line {number} and many others have an unclosed quote.") from None
            stream.seek(position)
            yield number, *_split_misquoted_line(stream.readline().rstrip("\r\n"), header.dialect)
            number += 1


def _split_misquoted_line(line: str, dialect: dict[str, Any]) -> tuple[list[str], str]:
    """Return the cells and error of a line with text after a closing quote, or an unclosed one."""
    cells, verbatim = next(csv.reader([line + "\n"], **dialect)), line.split(dialect["delimiter"])
    if cells[-1].endswith("\n"):
        return verbatim, "has an unclosed quote"
    # The parser drops the quotes in `"The Ritz" hotel`, where they are part of the text.
    originals = {
        each.replace('"', "", 2): each for each in verbatim if re.match(r'".*"\s*[^"\s]', each)
    }
    return [originals.get(cell, cell) for cell in cells], ""
