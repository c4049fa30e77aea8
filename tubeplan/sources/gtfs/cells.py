"""Parsers of a feed's cells into numbers, times and printable text."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from tubeplan.errors import BadInput, quote_value


class BadCell(BadInput):
    def __init__(self, table: str, column: str, text: str, expected: str, line: int = 0) -> None:
        self.table, self.column, self.text, self.expected = table, column, text, expected
        value_text, location = (
            quote_value(text) if text else "a blank",
            f" on line {line}" * bool(line),
        )
        super().__init__(
            f"{table}.txt has {value_text} in its {column} column{location}. It must be {expected}."
        )


def sanitize_text(column: str) -> pl.Expr:
    """Return `column` in NFC, with no character that is unsafe on a terminal or in XML."""
    text = pl.col(column).str.normalize("NFC")
    return text.str.replace_all(r"[\p{Cc}\s\x{FFFE}\x{FFFF}]+", " ").str.strip_chars()


def parse_column(
    frame: pl.DataFrame,
    table: str,
    column: str,
    value: pl.Expr,
    expected: str,
    *,
    required: bool = False,
) -> pl.Series:
    """Return `value`. Raise BadCell where it is null, unless blank and not `required`."""
    values = frame.select(value.alias(column)).to_series()
    invalid_cells = frame[column].filter(values.is_null() & ((frame[column] != "") | required))
    if len(invalid_cells):
        raise BadCell(table, column, invalid_cells[0], expected)
    return values


def _parse_integer(column: str) -> pl.Expr:
    number = pl.col(column).cast(pl.Float64, strict=False)  # spreadsheets may write 180.0
    is_unambiguous = ~pl.col(column).str.contains(r"^[1-9]\d{0,2}\.\d{3}$")  # 1.200 may mean 1,200
    return (
        pl.when(number >= 0, number.is_finite(), is_unambiguous)
        .then(number.clip(0, 2**32 - 1))
        .cast(pl.Int64)
    )


def parse_integers(
    frame: pl.DataFrame, table: str, column: str, *, required: bool = False
) -> pl.Series:
    return parse_column(
        frame, table, column, _parse_integer(column), "a whole number", required=required
    )


def parse_numbers(
    frame: pl.DataFrame, table: str, column: str, *, signed: bool = False, required: bool = False
) -> pl.Series:
    """Return `column` as finite floats, which may be negative only if `signed`."""
    number = pl.col(column).cast(pl.Float64, strict=False)
    value = pl.when(number.is_finite(), (number >= 0) | signed).then(number)
    expected = "a number" if signed else "a number that is not negative"
    return parse_column(frame, table, column, value, expected, required=required)


def parse_enum(
    frame: pl.DataFrame, table: str, column: str, allowed: range, blank: int | None = 0
) -> pl.Series:
    """Return `column` as values of `allowed`. A blank gives `blank`, or BadCell if that is None."""
    is_whole = pl.col(column).cast(pl.Float64, strict=False) == _parse_integer(column)
    value = pl.when(is_whole, _parse_integer(column).is_in(list(allowed))).then(
        _parse_integer(column)
    )
    expected = f"{', '.join(map(str, allowed[:-1]))} or {allowed[-1]}"
    values = parse_column(frame, table, column, value, expected, required=blank is None)
    return values if blank is None else values.fill_null(blank)


def parse_clock_seconds(column: str) -> pl.Expr:
    """Return H:MM:SS in seconds, or null for any other text. The hour may exceed 24."""
    parts = pl.col(column).str.extract_groups(r"^([0-9]{1,3}):([0-5]?\d)(?::([0-5]?\d))?$")
    hour, minute, second = (parts.struct[index].cast(pl.Int32, strict=False) for index in range(3))
    return (hour * 3600 + minute * 60 + second.fill_null(0)).alias(column)


def check_time_zones(frame: pl.DataFrame, table: str, column: str) -> None:
    for name in filter(None, frame[column].unique()):
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise BadCell(table, column, name, "a time zone such as Europe/Paris") from error
