"""Origin and destination pairs: the input of `batch`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from tubeplan.errors import BadInput, quote_value
from tubeplan.places.tables.place_columns import (
    PlaceColumns,
    has_place_heading,
    select_place_columns,
)
from tubeplan.places.tables.reader import TableSource, is_table, read_table
from tubeplan.places.tables.table import (
    Row,
    Schema,
    Table,
    format_cell,
    split_headings,
    to_heading_keys,
)
from tubeplan.places.tables.values import (
    find_date_order,
    has_numeric_date,
    rewrite_date,
    strip_midnight,
)
from tubeplan.when import parse_when

END_HEADINGS = (("from", "to"), ("origin", "destination"))
# By option. The first heading is the option's own name, which takes precedence over all the others.
TIME_HEADINGS = {
    "at": (
        "at", "depart", "departs", "departure", "depart at", "depart time", "departure time",
        "departure datetime", "departing", "leave", "leave at", "leaving", "start time", "when",
        "datetime", "date and time", "timestamp", "time", "time of day",
    ),
    "arrive_by": (
        "arrive by", "arrive", "arrives", "arrival", "arrive at", "arrive time", "arrival time",
        "arriving", "deadline",
    ),
}  # fmt: skip
DATE_HEADINGS = (
    "date", "travel date", "date of travel", "journey date", "trip date", "departure date",
    "depart date", "start date", "arrival date", "day", "weekday",
)  # fmt: skip
_CLOCK_ONLY = re.compile(
    r"(?:\d\d?(?:[:.h]?\d\d)?(?::[\d.]+)? ?(?:[ap]\.?m\.?)?|noon|midday)", re.I
)


class Pair(NamedTuple):
    origin: Any
    destination: Any
    times: Mapping[str, Any]  # the pair's own `at` or `arrive_by`; empty if it has neither
    error: str = ""  # why the item is malformed


class PairTable(NamedTuple):
    table: Table
    ends: tuple[PlaceColumns, PlaceColumns]
    time_columns: dict[str, int]  # by option
    ignores_arrival: bool  # in a row that has a departure too
    date_column: int | None
    is_day_first: bool | None  # None if no cell shows the order
    notices: tuple[str, ...]  # includes which columns were used

    @property
    def end_indexes(self) -> set[int]:
        return {index for end in self.ends for index in (*end.coordinates, *end.texts)}

    def get_pair(self, row: Row, default_time: tuple[str, str] = ("at", "")) -> Pair:
        """Return the pair in `row`. A date with no time takes `default_time`'s option and time."""
        origin, destination = (columns.get_place(row) for columns in self.ends)
        if row.error:
            error = f"{self.table.row_noun.title()} {row.number} {row.error}."
            return Pair(origin, destination, {}, error)
        times = {key: text for key, i in self.time_columns.items() if (text := row.get_text(i))}
        if len(times) == 2 and self.ignores_arrival:
            del times["arrive_by"]  # a recorded trip has both: plan from its departure
        if day := strip_midnight(row.get_text(self.date_column)):
            option, time_text = default_time
            if re.search(r"\d:\d\d|\d ?[ap]m", day, re.IGNORECASE):  # it has its own time
                option, time_text = "at", ""
            times = {
                key: f"{day} {text}" if _CLOCK_ONLY.fullmatch(text) else text
                for key, text in times.items()
            } or {option: f"{day} {time_text}".strip()}
        times = {key: rewrite_date(text, self.is_day_first) for key, text in times.items()}
        return Pair(origin, destination, times)


def read_pairs(
    source: TableSource, encoding: str | None = None, name: str = "the table"
) -> PairTable:
    """Return the table of pairs in `source`. The parameters are `read_table`'s."""
    table = read_table(source, PAIR_SCHEMA, encoding, name)
    origin, destination = (
        _select_end_columns(table, word) for word in _find_end_words(table.header)
    )
    named_columns = _find_time_columns(table, 1)
    time_columns = named_columns or _find_time_columns(table, None)
    date_column = table.find_column(*DATE_HEADINGS)
    indexes = [*([] if date_column is None else [date_column]), *time_columns.values()]
    columns = table.read_columns(*indexes, skip_malformed=True) if indexes else []
    is_day_first = find_date_order(columns)

    parts = [
        f"origins from {origin.describe(table)}",
        f"destinations from {destination.describe(table)}",
    ]
    if date_column is not None:
        parts.append(f"dates from {table.quote_headings([date_column])}")
    for option, column in time_columns.items():
        noun = "departure" if option == "at" else "arrival"
        parts.append(f"{noun} times from {table.quote_headings([column])}")
    if not indexes:
        parts.append("no column of times")
    notices = [*table.notices, f"{table.name}: {'; '.join(parts)}."]
    if is_day_first is not None:
        notices.append(f"{table.name}: its dates are {'day' if is_day_first else 'month'} first.")
    elif any(has_numeric_date(text) for column in columns for text in column.texts):
        notices.append(
            f"{table.name}: no date shows whether the day or the month is first. London's are read "
            "day first, and other networks' are refused. Write dates like 2027-03-15."
        )
    return PairTable(
        table,
        (origin, destination),
        time_columns,
        not named_columns,
        date_column,
        is_day_first,
        tuple(notices),
    )


def iterate_pairs(pairs: Any, options: Mapping[str, Any], time_zone: str) -> Iterator[Pair]:
    """Return a lazy iterator over `pairs`: a table, or an iterable of sequences or mappings.

    A malformed item gives a `Pair` with an `error`. A row with a date and no time takes the time
    of day of `at` or `arrive_by` in `options`, in `time_zone`.
    """
    if is_table(pairs):
        pairs = read_pairs(pairs, name="pairs")
    if isinstance(pairs, PairTable):
        default_time = _get_default_time(options, time_zone)
        return (pairs.get_pair(row, default_time) for row in pairs.table.iterate_rows())
    if isinstance(pairs, str | bytes | Mapping) or not isinstance(pairs, Iterable):
        raise BadInput(f"pairs must be a table or a list of pairs, not {quote_value(pairs)}.")
    return map(_convert_item, pairs)


def _get_default_time(options: Mapping[str, Any], time_zone: str) -> tuple[str, str]:
    for option in TIME_HEADINGS:
        if options.get(option) is not None:
            parsed_time = parse_when(options[option], time_zone, day_first=True).moment
            return option, f"{parsed_time:%H:%M:%S}"
    return "at", ""


def _convert_item(item: Any) -> Pair:
    if isinstance(item, Pair):
        return item
    fields: list[Any] = []
    if hasattr(item, "keys"):  # a mapping, or a row of a pandas frame
        if ends := next((ends for ends in END_HEADINGS if all(end in item for end in ends)), None):
            fields = [
                *(item[end] for end in ends),
                {k: item[k] for k in TIME_HEADINGS if k in item},
            ]
    elif not isinstance(item, str | bytes | set | frozenset):
        with suppress(TypeError):  # it is not iterable
            fields = list(islice(item.tolist() if hasattr(item, "tolist") else item, 4))
    origin, destination, times = [*fields, *["", "", {}][len(fields) :]][:3]
    if len(fields) not in (2, 3) or not isinstance(times, Mapping | None):
        error = f"{quote_value(item)} is not an origin and a destination."
        return Pair(origin if fields else str(item), destination, {}, error)
    times = times or {}
    if unknown := [key for key in times if key not in TIME_HEADINGS]:
        error = f"A pair may set 'at' or 'arrive_by', but not {quote_value(unknown[0])}."
        return Pair(origin, destination, {}, error)
    return Pair(origin, destination, {k: v for k, v in times.items() if format_cell(v)})


def _find_end_words(header: Sequence[str]) -> tuple[str, ...]:
    """Return the words that mark the two ends in `header`, as whole headings or as prefixes."""
    keys, headings = set(to_heading_keys(header)), split_headings(header)
    for ends in END_HEADINGS:
        if keys.issuperset(ends):
            return ends
    for ends in END_HEADINGS:
        qualified = (
            [" ".join(words[1:]) for words in headings if words[:1] == [end]] for end in ends
        )
        if all(
            end in keys or has_place_heading(rest)
            for end, rest in zip(ends, qualified, strict=True)
        ):
            return ends
    return ()


def _select_end_columns(table: Table, word: str) -> PlaceColumns:
    if (column := table.find_column(word)) is not None:
        return PlaceColumns((), (column,))
    headings = enumerate(split_headings(table.header))
    return select_place_columns(
        table, {i: words[1:] for i, words in headings if words[:1] == [word]}
    )


def _find_time_columns(table: Table, heading_count: int | None) -> dict[str, int]:
    """Return each option's column, among the first `heading_count` of its `TIME_HEADINGS`."""
    columns = {key: table.find_column(*each[:heading_count]) for key, each in TIME_HEADINGS.items()}
    return {option: column for option, column in columns.items() if column is not None}


PAIR_SCHEMA = Schema(
    "the columns 'from' and 'to'",
    [heading for ends in END_HEADINGS for heading in ends] + ["at", "arrive by", "date", "time"],
    lambda header: bool(_find_end_words(header)),
)
