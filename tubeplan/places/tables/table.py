"""The format-independent table that every reader returns."""

import re
import struct
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date, time
from typing import Any, NamedTuple

from tubeplan.errors import BadInput, quote_value
from tubeplan.timetable.text import normalize_phrases

_WKB_POINT_PREFIXES = {b"\x01\x01\0\0\0": "<2d", b"\0\0\0\0\x01": ">2d"}


class Row(NamedTuple):
    number: int  # the line of a text file, or else the 1-based position
    cells: Sequence[Any]  # one for each column: text from a CSV file, any value otherwise
    error: str = ""  # why the row is malformed, as a predicate: "has 4 cells for 3 columns"

    def get_text(self, column: int | None) -> str:
        """Return the stripped text of `column`, or "" if `column` is None."""
        return "" if column is None else format_cell(self.cells[column]).strip()


class Column(NamedTuple):
    """The cells of one column, with what an error message needs to locate them."""

    table: Table
    index_in_header: int
    row_numbers: Sequence[int]
    texts: list[str]  # stripped; "" for a missing value

    @property
    def heading(self) -> str:
        return self.table.header[self.index_in_header].strip()

    def describe_cell(self, index: int) -> str:
        """Return the location and value of cell `index`, as the subject of a sentence."""
        location = self.table.describe_row(self.row_numbers[index])
        return f"{location}: {quote_value(self.texts[index])} in {quote_value(self.heading)}"


class Table(NamedTuple):
    name: str  # for messages
    header: Sequence[str]
    iterate_rows: Callable[[], Iterator[Row]]  # each call starts at the first row
    max_row_count: int
    row_noun: str = "row"  # what `Row.number` counts
    separator: str = ""  # of a CSV file
    notices: tuple[str, ...] = ()
    index_column: int | None = None  # the column that holds a pandas frame's index

    def find_column(self, *headings: str) -> int | None:
        """Return the index of the column with the first of `headings` that is present.

        Case, punctuation and text in brackets are ignored. A repeated heading raises `BadInput`.
        """
        keys = to_heading_keys(self.header)
        key = next((key for key in to_heading_keys(headings) if key in keys), None)
        if key is None:
            return None
        indexes = [index for index, other in enumerate(keys) if other == key]
        if len(indexes) > 1:  # 'jobs (2021)' selects that column, and not 'jobs (2011)'
            requested = {heading.strip().casefold() for heading in headings}
            exact = [i for i in indexes if self.header[i].strip().casefold() in requested]
            if len(exact) != 1:
                raise BadInput(
                    f"{self.name} has more than one {quote_value(key)} column: "
                    f"{self.quote_headings(indexes)}. Rename all but one."
                )
            return exact[0]
        return indexes[0]

    def require_column(self, *headings: str) -> int:
        """Return `find_column(*headings)`, or raise `BadInput` if there is no such column."""
        if (column := self.find_column(*headings)) is None:
            raise BadInput(
                f"{self.name} has no column {quote_value(headings[0])}. "
                f"Its columns are {self.quote_headings(range(len(self.header))[:20])}."
            )
        return column

    def read_columns(self, *indexes: int, skip_malformed: bool = False) -> list[Column]:
        """Return the columns at `indexes`. A malformed row raises `BadInput` unless skipped."""
        row_numbers: list[int] = []
        columns = [Column(self, index, row_numbers, []) for index in indexes]
        appenders = [(column.index_in_header, column.texts.append) for column in columns]
        for number, cells, error in self.iterate_rows():
            if error and not skip_malformed:
                raise BadInput(f"{self.describe_row(number)} {error}.")
            if not error:
                row_numbers.append(number)
                for index, append in appenders:
                    cell = cells[index]
                    append((cell if type(cell) is str else format_cell(cell)).strip())
        return columns

    def describe_row(self, number: int) -> str:
        return f"{self.name}, {self.row_noun} {number}"

    def quote_headings(self, indexes: Collection[int], separator: str = ", ") -> str:
        return separator.join(quote_value(self.header[index].strip()) for index in indexes)


class Schema(NamedTuple):
    """What identifies the header row of one kind of table."""

    description: str  # completes "needs a header row with ..."
    headings: Collection[str]  # the known headings; a header has more of them than a title
    accepts_header: Callable[[Sequence[str]], bool]


def create_schema(*required_headings: str) -> Schema:
    """Return the schema of a table that has all of `required_headings`."""
    keys = set(to_heading_keys(required_headings))
    return Schema(
        f"the columns {', '.join(map(quote_value, required_headings))}",
        required_headings,
        lambda header: keys.issubset(to_heading_keys(header)),
    )


def split_headings(header: Sequence[str]) -> list[list[str]]:
    """Return the lowercase words of each heading, without a bracketed unit or comment."""
    headings = (re.sub(r"(?<=\S)\s?[(\[][^()\[\]]*[)\]]", "", each[:200]) for each in header)
    spaced = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading) for heading in headings]
    return [phrase.split() for phrase in normalize_phrases(spaced, as_spelt=True)]


def to_heading_keys(header: Sequence[str]) -> list[str]:
    """Return the form in which headings are compared: 'Arrive by (local)' gives 'arriveby'."""
    return ["".join(words) for words in split_headings(header)]


def format_cell(value: object) -> str:
    """Return `value` as a CSV file would hold it. A missing value gives ""."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ == "NAType":
        return ""
    if isinstance(value, float | date | time):
        if value != value:  # NaN, or pandas' NaT
            return ""
        return str(value).removesuffix(".0") if isinstance(value, float) else value.isoformat()
    if isinstance(value, bytes):  # GeoParquet's geometry is well-known binary
        if len(value) == 21 and (layout := _WKB_POINT_PREFIXES.get(value[:5])):
            return "POINT ({} {})".format(*struct.unpack(layout, value[5:]))
        return value.hex()
    return str(value)
