"""Numbers and dates in a column. Each column has one decimal mark and one date order."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tubeplan.errors import BadInput
from tubeplan.places.tables.table import Column
from tubeplan.when import MONTH_NAMES, parse_day

MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_NUMBER_FORMATS = {  # by decimal mark
    mark: re.compile(
        rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{group} '\u2019\xa0\u202f]\d{{3}})+)"
        rf"(?:[{mark}]\d*)?(?<=[\d{mark}])(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_NUMERIC_DATE = re.compile(
    r"(?<![\d:./-])(\d\d?)(?:([-/.])(\d\d?)\2(\d{4}|\d\d)|/(\d\d?))(?![\d:./-])", re.ASCII
)
_MIDNIGHT_SUFFIX = re.compile(r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?[aA][mM])$")


def parse_numbers(column: Column) -> NDArray[np.float64]:
    """Return the numbers in `column`, with NaN for a missing value.

    Raises `BadInput` for a cell that is not a finite number, and for a column whose decimal mark
    is ambiguous. A comma-separated file's decimal mark is a point unless a cell shows otherwise.
    """
    texts = {
        text: text.replace("\u2212", "-")
        for text in dict.fromkeys(column.texts)
        if text.lower() not in MISSING_VALUES
    }
    readings = {
        mark: {text: _parse_number(stripped, mark) for text, stripped in texts.items()}
        for mark in _NUMBER_FORMATS
    }
    point, comma = readings.values()

    def fail_at_first(predicate: Callable[[str], bool], reason: str) -> None:
        if (text := next(filter(predicate, texts), None)) is not None:
            raise BadInput(f"{column.describe_cell(column.texts.index(text))} {reason}.")

    fail_at_first(lambda text: point[text] is None and comma[text] is None, "is not a number")
    if None in comma.values():
        fail_at_first(
            lambda text: point[text] is None, "has a decimal comma, but other rows have a point"
        )
    elif None not in point.values() and (separator := column.table.separator) not in ("", ","):
        fail_at_first(
            lambda text: point[text] != comma[text] and (separator == ";" or "," in text),
            "could be a decimal or have a thousands separator. Save the column without either",
        )
    numbers = comma if None in point.values() else point
    return np.array([numbers.get(text, math.nan) for text in column.texts], np.float64)


def _parse_number(text: str, decimal_mark: str) -> float | None:
    if not (_NUMBER_FORMATS[decimal_mark].fullmatch(text) and re.match(r"[-+]?[.,]?\d", text)):
        return None
    number = float(re.sub(rf"[^-+\deE{decimal_mark}]", "", text).replace(",", "."))
    return number if math.isfinite(number) else None


def parse_dates(column: Column) -> NDArray[np.datetime64]:
    """Return the dates in `column`, with NaT for a blank. Raises `BadInput` for any other cell."""
    is_day_first = find_date_order([column])
    dates: dict[str, np.datetime64[Any]] = {"": np.datetime64("NaT", "D")}
    for index, text in enumerate(column.texts):
        if text not in dates:
            try:
                day = parse_day(rewrite_date(strip_midnight(text), is_day_first))
            except BadInput as error:
                location = column.table.describe_row(column.row_numbers[index])
                raise BadInput(f"{location}: {error}") from error
            dates[text] = np.datetime64(day)
    return np.array([dates[text] for text in column.texts], "M8[D]")


def find_date_order(columns: Sequence[Column]) -> bool | None:
    """Return whether dates such as 3/4/2027 in `columns` are day first, or None if no cell shows.

    Raises `BadInput` if some are day first and others month first.
    """
    examples: dict[bool, str] = {}
    for column in columns:
        for text in dict.fromkeys(column.texts):
            if match := _NUMERIC_DATE.search(text):
                first, second = int(match[1]), int(match[3] or match[5])
                is_day_first = first > second
                if (
                    min(first, second) <= 12 < max(first, second) <= 31
                    and is_day_first not in examples
                ):
                    examples[is_day_first] = column.describe_cell(column.texts.index(text))
    if len(examples) == 2:
        raise BadInput(
            f"{examples[True]} is day first, but {examples[False]} is month first. "
            "Write the dates like 2027-03-15."
        )
    return next(iter(examples), None)


def has_numeric_date(text: str) -> bool:
    return _NUMERIC_DATE.search(text) is not None


def rewrite_date(text: str, is_day_first: bool | None) -> str:
    """Return `text` with a date such as 3/4/2027 in an unambiguous form, if the order is known."""
    if is_day_first is None or not (match := _NUMERIC_DATE.search(text)):
        return text
    first, second, year = int(match[1]), int(match[3] or match[5]), match[4]
    day, month = (first, second) if is_day_first else (second, first)
    if not 1 <= month <= 12:
        return text
    date = f"{day} {MONTH_NAMES[month - 1]}"
    if year:
        date = f"{year if len(year) == 4 else '20' + year}-{month:02}-{day:02}"
    return text[: match.start()] + date + text[match.end() :]


def strip_midnight(text: str) -> str:
    """Return a date without the 00:00 that a spreadsheet or a timestamp type adds to it."""
    return _MIDNIGHT_SUFFIX.sub("", text)
