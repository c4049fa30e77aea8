"""The dates on which each service runs, from calendar.txt and calendar_dates.txt."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from tubeplan.arrays import BoolArray, IntArray, factorize
from tubeplan.errors import BadInput
from tubeplan.sources.gtfs.cells import parse_column, parse_enum
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.timetable.calendar import DAY_NAMES, Calendar

WEEKDAYS = [name.lower() for name in DAY_NAMES]
MIN_DATE, MAX_DATE = date(1971, 1, 1), date(2199, 1, 1)
MIN_ORDINARY_TRIP_SHARE = 0.5  # of the maximum number of trips on that weekday


class ServiceDates(NamedTuple):
    """A date set is an integer bitmask, whose lowest bit is `first_day`."""

    first_day: int  # as `date.toordinal` gives it
    day_count: int
    by_service: dict[str, int]


def pack_dates(runs: BoolArray) -> int:
    """Return the date set of `runs`, which has one value per date."""
    return int.from_bytes(np.packbits(runs, bitorder="little").tobytes(), "little")


def read_dates(
    feed: Feed, service_ids: pl.Series, known_ids: pl.Series | None = None
) -> ServiceDates:
    """Return the dates of `service_ids`. Rows for ids outside `known_ids` count as dropped."""
    if not feed.has_table("calendar") and not feed.has_table("calendar_dates"):
        raise BadInput(f"{feed.path} has neither calendar.txt nor calendar_dates.txt.")

    def read_rows(table: str, dates: list[str], flags: list[str], allowed: range) -> pl.DataFrame:
        frame = feed.read_table(table, ["service_id", *dates, *flags], must_exist=False)
        if known_ids is not None:
            is_known = pl.col("service_id").is_in(known_ids.implode())
            reason = f"rows of {table}.txt for services that no trip has"
            frame = feed.filter_rows(frame, is_known, reason)
        frame = frame.filter(pl.col("service_id").is_in(service_ids.implode()))
        return frame.with_columns(
            *(_parse_ordinals(frame, table, name) for name in dates),
            *(parse_enum(frame, table, name, allowed, blank=None) == 1 for name in flags),
        )

    spans = read_rows("calendar", ["start_date", "end_date"], WEEKDAYS, range(2))
    spans = spans.filter(pl.any_horizontal(WEEKDAYS), pl.col("start_date") <= pl.col("end_date"))
    exceptions = read_rows("calendar_dates", ["date"], ["exception_type"], range(1, 3))
    listed_days = [
        *spans["start_date"],
        *spans["end_date"],
        *exceptions.filter("exception_type")["date"],
    ]
    if not listed_days:
        raise BadInput(f"{feed.path} has no service: no trip runs on any date.")
    first, count = min(listed_days), max(listed_days) - min(listed_days) + 1
    weekdays = [pack_dates((np.arange(count) + first - 1) % 7 == weekday) for weekday in range(7)]
    dates: dict[str, int] = dict.fromkeys(service_ids, 0)
    for service, start_day, end_day, *flags in spans.iter_rows():
        weekly = sum(days for days, flag in zip(weekdays, flags, strict=True) if flag)
        dates[service] |= weekly & (2 << end_day - first) - (1 << start_day - first)
    for service, day, added in exceptions.iter_rows():
        if day >= first:
            bit = 1 << day - first
            dates[service] = dates[service] | bit if added else dates[service] & ~bit
    return ServiceDates(first, count, dates)


def _parse_ordinals(frame: pl.DataFrame, table: str, column: str) -> pl.Series:
    digits = pl.col(column).str.extract(r"^(\d{8}|\d{4}[-/]\d\d[-/]\d\d)(\.0+)?$")
    day = digits.str.replace_all("[-/]", "").str.to_date("%Y%m%d", strict=False)
    ordinal = day.clip(MIN_DATE, MAX_DATE).cast(pl.Int32) + date(1970, 1, 1).toordinal()
    return parse_column(frame, table, column, ordinal, "a date such as 20270301", required=True)


def build_calendar(
    title: str,
    time_zone: str,
    dates: ServiceDates,
    services: Sequence[int],
    trip_service: IntArray,
    requested: date | None,
) -> Calendar:
    """Return the calendar of `services`, a date set each. `requested` selects its ordinary week."""
    size = (dates.day_count + 7) // 8
    content = b"".join(each.to_bytes(size, "little") for each in services)
    packed = np.frombuffer(content, np.uint8).reshape(-1, size)
    by_day = [np.packbits(packed[:, day >> 3] >> (day & 7) & 1) for day in range(dates.day_count)]
    type_indices: dict[bytes, int] = {}
    day_types = np.array(
        [type_indices.setdefault(each.tobytes(), len(type_indices)) for each in by_day]
    )
    days = factorize(day_types)[0]
    runs = (packed[:, days >> 3] >> (days & 7) & 1).T.astype(bool)
    # A feed of under a week has no trips on the other weekdays.
    if dates.day_count < 7:
        runs = np.vstack([runs, np.zeros(len(services), bool)])
    calendar = Calendar(title, time_zone, dates.first_day, day_types, runs, ())
    trips = (runs @ np.bincount(trip_service, minlength=len(services))).tolist()
    week = (
        requested.toordinal() - requested.weekday()
        if requested and calendar.covers(requested)
        else None
    )
    return calendar._replace(
        ordinary=[_find_ordinary_day_type(calendar, trips, day, week) for day in range(7)]
    )


def _find_ordinary_day_type(
    calendar: Calendar, trips: Sequence[int], weekday: int, monday: int | None
) -> int:
    """Return the day type of `weekday` in the week of `monday`, or else its most frequent one."""
    first = (weekday + 1 - calendar.first_day) % 7
    weekday_types: list[int] = calendar.day_types[first::7].tolist()
    if not weekday_types:
        return len(trips) - 1
    if monday is not None:
        week = (monday + weekday - calendar.first_day - first) // 7
        return weekday_types[min(max(week, 0), len(weekday_types) - 1)]
    counts = Counter(weekday_types)
    max_trips = max(trips[day_type] for day_type in counts)
    candidates = [
        day_type for day_type in counts if trips[day_type] >= MIN_ORDINARY_TRIP_SHARE * max_trips
    ]
    return max(candidates, key=lambda day_type: (counts[day_type], trips[day_type]))


def find_ordinary_monday(calendar: Calendar, requested: date | None) -> date:
    """Return the Monday of `requested`, or else of the first week with the most ordinary days."""
    if requested is None or not calendar.covers(requested):
        days = calendar.first_day - 1 + np.arange(len(calendar.day_types))
        ordinary = calendar.day_types == np.array(calendar.ordinary)[days % 7]
        requested = date.fromordinal(int(np.bincount(days // 7, ordinary).argmax()) * 7 + 1)
    return requested - timedelta(requested.weekday())
