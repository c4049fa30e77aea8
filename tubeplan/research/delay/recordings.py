"""A directory of recorded GTFS-Realtime messages as a history table."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tubeplan.errors import BadInput
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.realtime.gtfs_message import Message, decode_message
from tubeplan.realtime.trip_runs import CANCELLED
from tubeplan.realtime.trip_updates import apply_trip_updates
from tubeplan.research.delay.history import HEADINGS, require_stop_sequences
from tubeplan.storage import write_atomically
from tubeplan.timetable.timetable import Timetable

# A time counts as observed if the last message that gave it was at most this much older.
MAX_LEAD_SECONDS = 120
MAX_MESSAGE_BYTES = 64 * 2**20


class Recording(NamedTuple):
    rows: list[tuple[str | int, ...]]  # with the columns of `HEADINGS`
    notices: list[str]


class _RunLog:
    """The latest report of each call of one run. Times are seconds into its service day."""

    def __init__(self, call_count: int) -> None:
        self.times = np.full((call_count, 2), np.nan)
        self.reported_at = np.full((call_count, 2), -np.inf)
        self.is_cancelled = np.zeros(call_count, bool)
        self.status_reported_at = np.full(call_count, -np.inf)


def list_message_paths(directory: Path) -> list[Path]:
    """Return the files under `directory`, other than hidden ones."""
    if not directory.is_dir():
        raise BadInput(f"{directory} is not a directory of GTFS-Realtime messages.")
    paths = (path for path in directory.rglob("*") if path.is_file())
    return sorted(path for path in paths if not path.name.startswith("."))


def convert_messages(
    paths: list[Path],
    timetable: Timetable,
    max_lead_seconds: int = MAX_LEAD_SECONDS,
    report: ProgressCallback = ignore_progress,
) -> Recording:
    """Return the observed times in the messages at `paths`, which may be in any order."""
    require_stop_sequences(timetable)
    logs: dict[tuple[int, int], _RunLog] = {}
    failures, matched_count, update_count = [], 0, 0
    for index, path in enumerate(paths):
        report("Reading", index, len(paths))
        try:
            message = _read_message(path)
        except (ValueError, OSError, EOFError, zlib.error) as error:
            failures.append(f"{path}: {getattr(error, 'strerror', None) or error}")
            continue
        applied = apply_trip_updates(timetable, [message])
        matched_count += applied.reports[0].matched_count
        update_count += applied.reports[0].update_count
        runs = applied.runs
        is_timetabled = runs.replaces & (timetable.trips.trip_headway[runs.source_trip] == 0)
        for run in is_timetabled.nonzero()[0].tolist():
            calls, key = runs.get_calls(run), (int(runs.day[run]), int(runs.source_trip[run]))
            call_count = len(timetable.get_stop_sequences(key[1]))
            if call_count != calls.stop - calls.start:
                continue
            if (log := logs.get(key)) is None:
                log = logs[key] = _RunLog(call_count)
            now = message.timestamp - runs.day_start[run]
            is_newer = runs.is_explicit[calls] & (now >= log.reported_at)
            log.times[is_newer] = (runs.times[calls] - runs.day_start[run])[is_newer]
            log.reported_at[is_newer] = now
            # A call that a message no longer lists, because it is past, keeps its status.
            is_cancelled = runs.status[calls] & CANCELLED != 0
            is_newer = is_cancelled | runs.is_explicit[calls].any(axis=1)
            is_newer |= runs.times[calls, 1] - runs.day_start[run] > now
            is_newer &= now >= log.status_reported_at
            log.is_cancelled[is_newer] = is_cancelled[is_newer]
            log.status_reported_at[is_newer] = now

    notices = [f"{matched_count:,} of {update_count:,} trip updates matched the network."]
    if failures:
        notices.append(f"Skipped {len(failures):,} of {len(paths):,} files, such as {failures[0]}.")
    rows = [
        row
        for (day, trip), log in sorted(logs.items())
        for row in _list_rows(timetable, day, trip, log, max_lead_seconds)
    ]
    if not rows:
        raise BadInput(" ".join(["The messages give no observed time.", *notices]))
    return Recording(rows, notices)


def write_history(path: Path, rows: list[tuple[str | int, ...]]) -> None:
    """Write `rows` as CSV, which is compressed if `path` ends in .gz."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([HEADINGS, *rows])
    content = text.getvalue().encode()
    write_atomically(path, gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


def _read_message(path: Path) -> Message:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        content = file.read(MAX_MESSAGE_BYTES + 1)
    if len(content) > MAX_MESSAGE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
    if (message := decode_message(content)).timestamp is None:
        raise ValueError("it has no timestamp")
    return message


def _list_rows(
    timetable: Timetable, day: int, trip: int, log: _RunLog, max_lead_seconds: int
) -> Iterator[tuple[str | int, ...]]:
    trips = timetable.trips
    first_call = trips.pattern_bounds[trips.timing_pattern[trips.trip_timing[trip]]]
    trip_id = timetable.trip_ids[trips.trip_name.item(trip)][0]
    sequences = timetable.get_stop_sequences(trip)
    is_observed = (log.times - log.reported_at <= max_lead_seconds) & ~log.is_cancelled[:, None]
    for position in (is_observed.any(axis=1) | log.is_cancelled).nonzero()[0].tolist():
        stop_id = timetable.stop_columns.stop_id[trips.call_stop.item(first_call + position)]
        times = [
            _format_time(int(seconds)) if observed else ""
            for seconds, observed in zip(log.times[position], is_observed[position], strict=True)
        ]
        identity = str(date.fromordinal(day)), trip_id, sequences[position], stop_id
        yield *identity, *times, int(log.is_cancelled[position])


def _format_time(seconds: int) -> str:
    """Return a GTFS time. One before its service day wraps, which `read_history` undoes."""
    minutes, seconds = divmod(seconds if seconds >= 0 else seconds % 86400, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
