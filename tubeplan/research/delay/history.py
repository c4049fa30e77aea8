"""A table of the times at which trips really ran, matched to a network's calls."""

from collections import Counter
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.errors import BadInput
from tubeplan.models.delay.features import Calls, list_trip_calls
from tubeplan.places.tables.reader import read_table
from tubeplan.places.tables.table import Column, create_schema
from tubeplan.places.tables.values import parse_dates, parse_numbers
from tubeplan.sources.gtfs.cells import parse_clock_seconds
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.timetable import Timetable

HEADINGS = (
    *("date", "trip_id", "stop_sequence", "stop_id"),
    *("arrival_time", "departure_time", "cancelled"),
)
OPTIONAL_HEADINGS = ("stop_id", "cancelled")
MIN_MATCHED_SHARE = 0.5
LATE_SECONDS, MIN_PLACEHOLDER_SAMPLE = 300, 10
_BOOLEANS = dict.fromkeys(["", "0", "false", "no"], False)
_BOOLEANS |= dict.fromkeys(["1", "true", "yes"], True)
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


class History(NamedTuple):
    """Every call of each run (a trip on one service day), sorted by day, trip and position."""

    timetable: Timetable
    calls: Calls
    day: IntArray  # as `date.toordinal` gives it
    delays: FloatArray  # (calls, 2): seconds late on arrival and on departure; NaN if unobserved
    is_cancelled: BoolArray
    notices: tuple[str, ...] = ()

    def list_days(self) -> list[date]:
        return [date.fromordinal(day) for day in np.unique(self.day).tolist()]

    def select_days(self, days: list[date]) -> History:
        return self.select_calls(np.isin(self.day, [day.toordinal() for day in days]).nonzero()[0])

    def select_calls(self, indexes: IntArray) -> History:
        return self._replace(
            calls=Calls._make(column[indexes] for column in self.calls),
            day=self.day[indexes],
            delays=self.delays[indexes],
            is_cancelled=self.is_cancelled[indexes],
        )


def require_stop_sequences(timetable: Timetable) -> None:
    if not len(timetable.feed_trips.stop_sequences):
        raise BadInput(
            f"The network {timetable.about.title} has no GTFS stop sequences to match a history "
            "to. Import its feed with this release, and name it with --network."
        )


def read_history(path: Path, timetable: Timetable, encoding: str | None = None) -> History:
    """Return the history in the table at `path`. Rows that match no call are counted in notices."""
    require_stop_sequences(timetable)
    name, rows, notices = _read_rows(path, encoding)
    rejections, row_count = Counter[str](), len(rows)

    def reject_rows(frame: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
        kept = frame.filter(~condition)
        rejections[reason] = len(frame) - len(kept)
        return kept

    runs = _match_runs(rows.select("day", "trip_id").unique(), timetable)
    rows = rows.join(runs, ["day", "trip_id"], maintain_order="left")
    match_count = pl.col("match_count")
    rows = reject_rows(rows, match_count < 0, "a trip_id that the network lacks")
    rows = reject_rows(rows, match_count == 0, "a trip that does not run on that date")
    rows = reject_rows(rows, match_count > 1, "a trip_id that names several runs on that date")
    trip_calls = _list_sequences(timetable, rows["trip"].unique().to_numpy())
    rows = rows.join(trip_calls, ["trip", "stop_sequence"], "left", maintain_order="left")
    rows = reject_rows(rows, pl.col("position").is_null(), "a stop_sequence that the trip lacks")
    if "stop_id" in rows.columns:
        is_other_stop = ~pl.col("feed_stop_id").str.ends_with(pl.col("stop_id"))
        rows = reject_rows(rows, is_other_stop, "a stop_id that differs from the timetable's")
    matched_count = len(rows)
    is_repeat = ~pl.struct("day", "trip", "position").is_last_distinct()
    rows = reject_rows(rows, is_repeat, "a later row for the same call")

    reasons = "; ".join(f"{count:,} with {reason}" for reason, count in (+rejections).items())
    if matched_count < MIN_MATCHED_SHARE * row_count:
        raise BadInput(
            f"Only {matched_count:,} of the {row_count:,} rows of {name} match the network "
            f"{timetable.about.title} ({reasons}). Import the feed that ran on those dates, and "
            "name it with --network."
        )
    if reasons:
        notices.append(f"Skipped {row_count - len(rows):,} of {row_count:,} rows: {reasons}.")
    history = _build_history(timetable, rows)
    if placeholder_count := _remove_placeholder_arrivals(history):
        notices.append(
            f"Ignored {placeholder_count:,} arrivals at last stops. They equal the timetable's "
            "even on late trips, so they are not observations."
        )
    history = history._replace(notices=tuple(notices))
    if np.isnan(history.delays).all():
        raise BadInput(f"{name} has no arrival_time or departure_time.")
    return history


def _read_rows(path: Path, encoding: str | None) -> tuple[str, pl.DataFrame, list[str]]:
    """Return the table's name, its parsed rows and its notices."""
    required = [heading for heading in HEADINGS if heading not in OPTIONAL_HEADINGS]
    table = read_table(path, create_schema(*required), encoding)
    found = {
        heading: table.find_column(heading, heading.replace("cancelled", "canceled"))
        for heading in HEADINGS
    }
    indexes = {heading: index for heading, index in found.items() if index is not None}
    columns = dict(zip(indexes, table.read_columns(*indexes.values()), strict=True))
    if not columns["date"].texts:
        raise BadInput(f"{table.name} has a header but no rows.")
    frame = pl.DataFrame({heading: column.texts for heading, column in columns.items()})
    dates, sequences = parse_dates(columns["date"]), parse_numbers(columns["stop_sequence"])
    _check_cells(columns["date"], np.isnat(dates), "a date")
    is_invalid = ~((sequences >= 0) & (sequences < 2**32) & (sequences == sequences.round()))
    _check_cells(columns["stop_sequence"], is_invalid, "a whole number")
    parsed = [
        pl.Series("day", dates.astype("datetime64[D]").astype(np.int64) + _EPOCH_ORDINAL),
        pl.Series("stop_sequence", sequences.astype(np.int64)),
    ]
    for heading in ("arrival_time", "departure_time"):
        parsed.append(frame.select(parse_clock_seconds(heading)).to_series())
        is_invalid = (parsed[-1].is_null() & (frame[heading] != "")).to_numpy()
        _check_cells(columns[heading], is_invalid, "a time such as 08:05:30, or blank")
    if "cancelled" in columns:
        parsed.append(frame["cancelled"].str.to_lowercase().replace_strict(_BOOLEANS, default=None))
        _check_cells(columns["cancelled"], parsed[-1].is_null().to_numpy(), "0, 1 or blank")
    notice = f"{table.name}: using the columns {table.quote_headings(indexes.values())}."
    return table.name, frame.with_columns(parsed), [*table.notices, notice]


def _remove_placeholder_arrivals(history: History) -> int:
    """Blank the last arrivals of `history` if they merely repeat the timetable, and count them."""
    last_calls = (history.calls.position == history.calls.last_position).nonzero()[0]
    arrivals = history.delays[last_calls, 0]
    was_late = history.delays[last_calls - 1, 1] >= LATE_SECONDS
    after_delay = arrivals[was_late & ~np.isnan(arrivals)]
    if len(after_delay) < MIN_PLACEHOLDER_SAMPLE or (after_delay == 0).mean() < 0.9:
        return 0
    history.delays[last_calls[arrivals == 0], 0] = np.nan
    return int((arrivals == 0).sum())


def _check_cells(column: Column, is_invalid: BoolArray, expected: str) -> None:
    if is_invalid.any():
        raise BadInput(f"{column.describe_cell(int(is_invalid.argmax()))} must be {expected}.")


def _match_runs(runs: pl.DataFrame, timetable: Timetable) -> pl.DataFrame:
    """Add `trip`, and `match_count`: the trips with that id on that day, or -1 for no such id."""
    trips_by_id = {each: timetable.find_trips(each) for each in runs["trip_id"].unique()}
    is_running = {
        day: timetable.mark_running_services(date.fromordinal(day)) for day in runs["day"].unique()
    }
    services, matches = timetable.trips.trip_service.tolist(), []
    for day, trip_id in runs.iter_rows():
        running = [trip for trip in trips_by_id[trip_id] if is_running[day][services[trip]]]
        matches.append(
            (running[0] if running else -1, len(running) if trips_by_id[trip_id] else -1)
        )
    return runs.hstack(pl.DataFrame(matches, ["trip", "match_count"], orient="row"))


def _list_sequences(timetable: Timetable, trip_indexes: IntArray) -> pl.DataFrame:
    """Return the position, `stop_sequence` and `stop_id` of every call of `trip_indexes`."""
    sequences = [timetable.get_stop_sequences(trip) for trip in trip_indexes.tolist()]
    calls = list_trip_calls(timetable, trip_indexes[[bool(each) for each in sequences]])
    stop_ids = pl.Series(timetable.stop_columns.stop_id.tolist())
    columns = {
        "trip": calls.trip,
        "position": calls.position,
        "stop_sequence": np.array([value for each in sequences for value in each], np.int64),
        "feed_stop_id": stop_ids[timetable.trips.call_stop[calls.call]],
    }
    return pl.DataFrame(columns)


def _build_history(timetable: Timetable, rows: pl.DataFrame) -> History:
    trips, trip_count = timetable.trips, len(timetable.trips.trip_start)
    run_keys = rows["day"].to_numpy() * trip_count + rows["trip"].to_numpy()
    runs, row_run = np.unique(run_keys, return_inverse=True)
    calls = list_trip_calls(timetable, runs % trip_count)
    is_first = calls.position == 0
    row_call = is_first.nonzero()[0][row_run] + rows["position"].to_numpy()

    actual = np.full((len(is_first), 2), np.nan)
    actual[row_call] = rows.select("arrival_time", "departure_time").to_numpy()
    offsets = np.column_stack([trips.arrivals, trips.departures])[calls.time_index]
    delays = actual - trips.trip_start[calls.trip, None] - offsets
    # A clock time that wraps at midnight, 00:10 for 24:10, gives the same delay.
    delays = (delays + DAY_SECONDS / 2) % DAY_SECONDS - DAY_SECONDS / 2
    is_cancelled = np.zeros(len(is_first), bool)
    if "cancelled" in rows.columns:
        is_cancelled[row_call] = rows["cancelled"].to_numpy()
    delays[is_first, 0] = delays[calls.position == calls.last_position, 1] = np.nan
    delays[is_cancelled] = np.nan
    return History(
        timetable, calls, runs[is_first.cumsum() - 1] // trip_count, delays, is_cancelled
    )
