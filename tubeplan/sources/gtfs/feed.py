"""The tables of a GTFS feed, from a zip or a directory."""

import csv
import io
import zipfile
import zlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import polars as pl

from tubeplan.arrays import IntArray
from tubeplan.decoding import decode_text
from tubeplan.errors import BadInput, quote_value
from tubeplan.sources.gtfs.cells import BadCell

MAX_FEED_BYTES = 8 * 2**30  # unpacked, of the tables that are read
TABLES = (
    "agency", "calendar", "calendar_dates", "fare_attributes", "fare_rules", "frequencies",
    "routes", "stop_times", "stops", "transfers", "translations", "trips", "pathways",
    "fare_leg_join_rules", "fare_leg_rules", "fare_media", "fare_products", "fare_transfer_rules",
    "rider_categories", "route_networks", "stop_areas", "timeframes",
)  # fmt: skip
_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError
_CELL = r'(?:[^",\n]*|"(?:[^"\n]|"")*")'
_WELL_FORMED = rf"\A(?:{_CELL}[,\n])*{_CELL}\z"
_TRIMMED = pl.all().str.strip_chars().fill_null("")


class CategoricalColumn(NamedTuple):
    """A column as its distinct texts, and each row's index among them."""

    texts: pl.DataFrame
    codes: IntArray

    def map_rows(self, by_text: pl.Series) -> IntArray:
        """Return each row's value in `by_text`, with -1 for null."""
        values: IntArray = by_text.cast(pl.Int64).fill_null(-1).to_numpy().take(self.codes)
        return values

    def find_indexes(self, values: Sequence[str] | pl.Series) -> IntArray:
        indexes, texts = pl.int_range(len(values), eager=True), self.texts.to_series()
        return self.map_rows(texts.replace_strict(values, indexes, default=None))


class Feed:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.encoding = path, encoding
        self.dropped: Counter[str] = Counter()  # rows, by the reason
        self.notices: list[str] = []
        self._headers: dict[str, list[str]] = {}
        try:
            files, self._read = _list_files(path)
        except OSError as error:
            raise BadInput(f"Cannot read the feed {path}: {error.strerror}.") from error
        except _ZIP_ERRORS as error:
            raise BadInput(f"{path} is not a zip file, or it is corrupt ({error}).") from error
        paths = {
            name: PurePosixPath(name.replace("\\", "/").lower())
            for name in files
            if "__MACOSX" not in name
        }
        tables = {n: p for n, p in paths.items() if p.suffix == ".txt" and p.stem in TABLES}
        if not tables and (zips := sorted(n for n, p in paths.items() if p.suffix == ".zip")):
            names = ", ".join(map(quote_value, zips[:10]))
            raise BadInput(f"{path} holds other zips: {names}. Import those, once unpacked.")
        depth = min((len(each.parts) for each in tables.values()), default=0)
        directories = {each.parent for each in tables.values() if len(each.parts) == depth}
        if len(directories) > 1:
            raise BadInput(
                f"{path} holds several feeds: {', '.join(sorted(map(str, directories)))}."
            )
        self._files = {
            each.stem: name for name, each in tables.items() if each.parent in directories
        }
        for name, each in paths.items():
            table = each.name.partition(".")[0]
            if each.parent in directories and table in TABLES and table not in self._files:
                raise BadInput(f"{path} has {quote_value(name)}, which must be named {table}.txt.")
        if sum(files[name] for name in self._files.values()) > MAX_FEED_BYTES:
            raise BadInput(f"{path} unpacks to over the limit of {MAX_FEED_BYTES >> 30} GiB.")

    def has_table(self, table: str) -> bool:
        return table in self._files

    def list_columns(self, table: str) -> list[str]:
        """Return the column names of `table`, which must have been read."""
        return self._headers[table]

    def read_table(
        self,
        table: str,
        required: Sequence[str],
        optional: Sequence[str] = (),
        *,
        must_exist: bool = True,
    ) -> pl.DataFrame:
        """Return the columns as trimmed text, with "" for a blank or an absent column."""
        frame = self._read_frame(table, required, optional, must_exist=must_exist)
        return frame.select(_TRIMMED).filter(pl.any_horizontal(pl.all() != ""))

    def read_categorical(
        self, table: str, required: Sequence[str], optional: Sequence[str]
    ) -> dict[str, CategoricalColumn]:
        """Return the columns of a large `table`, each encoded by its distinct values."""
        frame = self._read_frame(table, required, optional, must_exist=True)
        categories_by_column = {name: pl.Categories.random() for name in frame.columns}
        frame = frame.select(
            pl.col(name).fill_null("").cast(pl.Categorical(categories))
            for name, categories in categories_by_column.items()
        )
        return {
            name: CategoricalColumn(
                categories.to_series().to_frame(name).select(_TRIMMED),
                frame[name].to_physical().to_numpy(),
            )
            for name, categories in categories_by_column.items()
        }

    def _read_frame(
        self, table: str, required: Sequence[str], optional: Sequence[str], *, must_exist: bool
    ) -> pl.DataFrame:
        names = [*required, *optional]
        if must_exist and not self.has_table(table):
            raise BadInput(f"{self.path} has no {table}.txt.")
        try:
            content = self._read_normalized(table) if self.has_table(table) else b""
            first_line = _get_first_line(content)
            header = self._headers[table] = [
                name.strip().lower() for name in next(csv.reader([first_line]), [])
            ]
            if not header and not must_exist:
                self.notices += [f"{table}.txt is empty."] * self.has_table(table)
                return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
            if missing := [name for name in required if name not in header]:
                raise BadInput(
                    f"{table}.txt has no {missing[0]} column. Its first line, which must name "
                    f"the columns, is {quote_value(first_line.strip())}."
                )
            if duplicates := [name for name in names if header.count(name) > 1]:
                raise BadInput(f"{table}.txt has more than one {duplicates[0]} column.")
            positions = sorted(header.index(name) for name in names if name in header)
            frame = pl.read_csv(
                content.lstrip(), columns=positions, infer_schema=False, truncate_ragged_lines=True
            )
        except (*_ZIP_ERRORS, OSError, csv.Error, pl.exceptions.PolarsError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise BadInput(f"Cannot read {table}.txt in {self.path}: {cause}") from error
        self._report_long_rows(table, content, len(header), len(frame))
        frame.columns = [header[position] for position in positions]
        frame = frame.with_columns(pl.lit("").alias(name) for name in names if name not in header)
        return frame.select(names)

    def _read_normalized(self, table: str) -> bytes:
        """Return `table` as well-formed CSV: comma-separated, with one row per line."""
        content = self._read_utf8(table)
        if _detect_separator(content) != "," or (
            b'"' in content and _find_pattern(content, _WELL_FORMED) is None
        ):
            buffer = io.StringIO()
            rows = (
                [cell.replace("\n", " ") for cell in row] for _, row in _parse_rows(content, table)
            )
            csv.writer(buffer, lineterminator="\n").writerows(rows)
            content = buffer.getvalue().encode()
        return content

    def _read_utf8(self, table: str) -> bytes:
        content, name = self._read(self._files[table]).removeprefix(BOM_UTF8), f"{table}.txt"
        if not content.isascii() or b"\0" in content:  # avoids a copy of most large tables
            decoded = decode_text(content, f"{name} in {self.path}", self.encoding)
            self.notices += filter(None, [decoded.format_notice(name)])
            content = decoded.text.encode()
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return _trim_quoted_cells(content) if b'"' in content else content

    def _report_long_rows(self, table: str, content: bytes, width: int, rows: int) -> None:
        if content.count(b",") != (rows + 1) * (width - 1):
            offset = _find_pattern(
                content, rf"(?m)^(?:{_CELL},){{{width}}}[, ]*(?:[^,\s\"]|\"[^\"])"
            )
            if offset is not None:
                line = content.count(b"\n", 0, offset) + 1
                self.notices.append(
                    f"Line {line} of {table}.txt has more cells than there are columns, and may "
                    "have been misread. Put quotes round any text that holds a comma."
                )

    def describe_error(self, error: BadInput) -> str:
        """Return the message of `error`, with the first line that has its cell if a BadCell."""
        if not isinstance(error, BadCell):
            return str(error)
        rows = (
            (n, row)
            for n, row in _parse_rows(self._read_utf8(error.table), error.table)
            if any(row)
        )
        column = [name.strip().lower() for name in next(rows)[1]].index(error.column)
        lines = (n for n, row in rows if "".join(row[column : column + 1]).strip() == error.text)
        return str(BadCell(error.table, error.column, error.text, error.expected, next(lines, 0)))

    def filter_rows(self, frame: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
        kept = frame.filter(condition)
        self.dropped[reason] += len(frame) - len(kept)
        return kept

    def drop_duplicates(self, frame: pl.DataFrame, key: str, table: str) -> pl.DataFrame:
        return self.filter_rows(
            frame, pl.col(key).is_first_distinct(), f"repeated rows of {table}.txt"
        )


def _get_first_line(content: bytes) -> str:
    return content[: 2**16].lstrip().partition(b"\n")[0].decode(errors="replace")


def _detect_separator(content: bytes) -> str:
    return max(",;\t", key=_get_first_line(content).count)


def _trim_quoted_cells(content: bytes) -> bytes:
    """Return `content` without the whitespace around its quoted cells, which CSV forbids."""
    separator = _detect_separator(content)
    space = "[ ]" if separator == "\t" else "[ \t]"
    if _find_pattern(content, f'"{space}|{space}"') is None:
        return content
    pattern = f'(?m)(^|{separator}){space}*("(?:[^"]|"")*"){space}*'
    text = pl.Series([content]).cast(pl.String).str.replace_all(pattern, "${1}${2}")
    return bytes(text.cast(pl.Binary).item())


def _find_pattern(content: bytes, pattern: str) -> int | None:
    offset: int | None = pl.Series([content]).cast(pl.String).str.find(pattern).item()
    return offset


def _parse_rows(content: bytes, table: str) -> Iterator[tuple[int, list[str]]]:
    """Yield line numbers and rows. Polars is faster, but misreads a quote inside a cell."""
    text, line = io.StringIO(content.decode()), 1
    reader = csv.reader(
        text, delimiter=_detect_separator(content), skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"{table}.txt has a stray or unclosed quote on line {line}.") from error


def _list_files(path: Path) -> tuple[dict[str, int], Callable[[str], bytes]]:
    """Return the size of each file in `path`, and a function that reads one by name."""
    if path.is_dir():
        files = [
            file for depth in ("*", "*/*", "*/*/*") for file in path.glob(depth) if file.is_file()
        ]
        sizes = {file.relative_to(path).as_posix(): file.stat().st_size for file in files}
        return sizes, lambda name: (path / name).read_bytes()
    archive = zipfile.ZipFile(path)

    def read(name: str) -> bytes:
        with archive.open(name) as member:  # never more than the size that was checked
            return member.read(archive.getinfo(name).file_size + 1)

    return {member.filename: member.file_size for member in archive.infolist()}, read
