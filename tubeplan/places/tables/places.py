"""A table of places: the input of `matrix` and `accessibility`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tubeplan.errors import BadInput, quote_value
from tubeplan.places.tables.place_columns import (
    LATITUDE_WORDS,
    LOCATION_KEYS,
    LONGITUDE_WORDS,
    POSTCODE_KEYS,
    PlaceColumns,
    PlaceValue,
    has_place_heading,
    select_place_columns,
)
from tubeplan.places.tables.reader import TableSource, read_table
from tubeplan.places.tables.table import Row, Schema, Table, split_headings
from tubeplan.places.tables.values import parse_numbers

PLACE_SCHEMA = Schema(
    "a column 'name', 'station' or 'postcode', or the columns 'lat' and 'lon'",
    ("id", "name", *LATITUDE_WORDS, *LONGITUDE_WORDS, *POSTCODE_KEYS, *LOCATION_KEYS),
    has_place_heading,
)


class PlaceTable(NamedTuple):
    """`ids`, `places` and `row_numbers` have an item for every row."""

    table: Table
    place_columns: PlaceColumns
    ids: tuple[Any, ...]  # text from a file; a frame's keep their type
    places: tuple[PlaceValue, ...]  # "" where the row has none
    row_numbers: tuple[int, ...]
    notices: tuple[str, ...]  # includes which columns were used

    def items(self) -> Iterator[tuple[Any, PlaceValue]]:
        """Yield each row's id and place, like a mapping whose keys may repeat."""
        return zip(self.ids, self.places, strict=True)

    def read_numbers(self, heading: str) -> NDArray[np.float64]:
        """Return the numbers in column `heading`, with NaN for a blank."""
        return parse_numbers(*self.table.read_columns(self.table.require_column(heading)))

    def describe_errors(self, errors: Sequence[tuple[Any, Any, str]]) -> list[str]:
        """Return a message with the row number for each of a matrix's `errors` in this table."""
        reasons = {(key, place): reason for key, place, reason in errors}
        blank = f"it has no value in {self.place_columns.describe(self.table)}."
        return [
            f"{self.table.describe_row(number)} ({quote_value(key)}): "
            f"{reasons[key, place] if place else blank}"
            for number, (key, place) in zip(self.row_numbers, self.items(), strict=True)
            if (key, place) in reasons
        ]


def read_places(
    source: TableSource, encoding: str | None = None, name: str = "the table"
) -> PlaceTable:
    """Return every row of `source` as an id and a place. The parameters are `read_table`'s."""
    table = read_table(source, PLACE_SCHEMA, encoding, name)
    headings = {i: words for i, words in enumerate(split_headings(table.header)) if words}
    place_columns = select_place_columns(table, headings)
    explicit_id = table.find_column("id")
    id_candidates = [explicit_id] if explicit_id is not None else [
        *([] if table.index_column is None else [table.index_column]),
        *(index for index, words in headings.items() if words[-1] == "id"),  # but not 'grid'
        *(index for index, words in headings.items() if words == ["name"]),
    ]  # fmt: skip
    row_numbers, places, id_rows = [], [], []
    for row in table.iterate_rows():
        if row.error:
            raise BadInput(f"{table.describe_row(row.number)} {row.error}.")
        row_numbers.append(row.number)
        places.append(place_columns.get_place(row))
        id_rows.append([_get_id(row, column) for column in id_candidates])
    if not places:
        raise BadInput(f"{table.name} has a header but no places.")

    default_ids = [
        (place if isinstance(place, str) else ",".join(place)) or f"{table.row_noun} {number}"
        for place, number in zip(places, row_numbers, strict=True)
    ]
    ids_by_column = {
        column: [
            default if key is None else key for key, default in zip(keys, default_ids, strict=True)
        ]
        for column, keys in zip(id_candidates, zip(*id_rows, strict=True), strict=True)
    }
    conflicts = {column: _find_conflict(ids, places) for column, ids in ids_by_column.items()}
    if explicit_id is not None and (conflict := conflicts[explicit_id]):
        first, second = (row_numbers[index] for index in conflict)
        raise BadInput(
            f"{table.name}: {table.row_noun}s {first} and {second} are different places with one "
            f"id, {quote_value(ids_by_column[explicit_id][conflict[0]])}. Give each row its own."
        )
    # A foreign key such as 'borough_id' repeats, so a column with more distinct values wins.
    id_column = max(
        (column for column, conflict in conflicts.items() if not conflict),
        key=lambda column: len(set(ids_by_column[column])),
        default=None,
    )
    id_source = "the places" if id_column is None else table.quote_headings([id_column])
    if id_column is None and id_candidates:
        id_source += f", since values repeat in {table.quote_headings(id_candidates)}"
    notice = f"{table.name}: places from {place_columns.describe(table)}; ids from {id_source}."
    ids = default_ids if id_column is None else ids_by_column[id_column]
    return PlaceTable(
        table,
        place_columns,
        tuple(ids),
        tuple(places),
        tuple(row_numbers),
        (*table.notices, notice),
    )


def _get_id(row: Row, column: int) -> Any:
    """Return the cell in `column`: an integer unchanged, None for a blank, or else text."""
    cell = row.cells[column]
    return cell if isinstance(cell, int | np.integer) else row.get_text(column) or None


def _find_conflict(ids: Sequence[Any], places: Sequence[PlaceValue]) -> tuple[int, int] | None:
    """Return the indexes of the first two rows with the same id and different places."""
    first_indexes: dict[Any, int] = {}
    for index, key in enumerate(ids):
        if places[first := first_indexes.setdefault(key, index)] != places[index]:
            return first, index
    return None
