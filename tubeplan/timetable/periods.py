"""The time periods of a day, over which typical waits are averaged."""

from bisect import bisect_right
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tubeplan.timetable.calendar import DAY_NAMES, SATURDAY, get_day_start

# In minutes from midnight. Times before 05:00 belong to the previous day.
EDGES = (300, 360, 420, 600, 960, 1140, 1320, 1410, 1470, 1560, 1680, 1740)
NIGHT_MINUTE, DAYTIME = 1470, range(360, 1410)


class TimePeriod(NamedTuple):
    start: int  # Unix time
    end: int
    day: date
    name: str
    by_day: bool  # from 06:00 to 23:30


@lru_cache(256)
def list_time_periods(day: date, time_zone: str) -> tuple[TimePeriod, ...]:
    edges = [get_day_start(day, time_zone) + minute * 60 for minute in EDGES]
    # A change of the clocks lengthens or shortens the night.
    next_start = get_day_start(day + timedelta(1), time_zone) + EDGES[0] * 60
    edges[-2:] = next_start - (EDGES[-1] - EDGES[-2]) * 60, next_start
    return tuple(
        TimePeriod(
            edges[index],
            edges[index + 1],
            day,
            _format_period_name(day.weekday(), *EDGES[index : index + 2]),
            EDGES[index] in DAYTIME,
        )
        for index in range(len(EDGES) - 1)
    )


def get_time_period(unix_time: int, time_zone: str) -> TimePeriod:
    # Every period starts on a quarter of an hour, so rounding down improves the cache's hit rate.
    return _get_period_at(unix_time - unix_time % 900, time_zone)


@lru_cache(1024)
def _get_period_at(unix_time: int, time_zone: str) -> TimePeriod:
    day = datetime.fromtimestamp(unix_time, ZoneInfo(time_zone)).date()
    periods = list_time_periods(day, time_zone)
    if unix_time < periods[0].start:
        periods = list_time_periods(day - timedelta(1), time_zone)
    return periods[bisect_right(periods, unix_time, key=lambda period: period.start) - 1]


def _format_period_name(weekday: int, start: int, end: int) -> str:
    hours = "-".join(f"{minute // 60 % 24:02}:{minute % 60:02}" for minute in (start, end))
    if start >= NIGHT_MINUTE:
        return f"{DAY_NAMES[weekday]} night {hours}"
    return f"{'weekday' if weekday < SATURDAY else DAY_NAMES[weekday]} {hours}"
