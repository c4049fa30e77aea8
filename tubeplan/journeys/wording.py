"""Formatting of times, durations, platforms and vehicles."""

from collections.abc import Iterable
from datetime import datetime, timezone
from functools import lru_cache
from zoneinfo import ZoneInfo

from tubeplan.timetable.calendar import DAY_NAMES
from tubeplan.when import MONTH_NAMES

_VEHICLES = {"bus": "bus", "ferry": "ferry", "tram": "tram", "cable": "car", "other": "service"}
_PLATFORM_NOUNS = {"bus": "stop", "ferry": "pier"}


def to_minutes(seconds: float) -> float:
    return round(seconds / 60, 4)


@lru_cache(4096)
def to_local_time(unix_time: int, time_zone: str) -> datetime:
    """Return `unix_time` with a fixed UTC offset, so that differences span a DST change."""
    moment = datetime.fromtimestamp(unix_time, ZoneInfo(time_zone))
    offset = moment.utcoffset()
    assert offset is not None
    return moment.replace(tzinfo=timezone(offset), fold=0)


def format_clock(moment: datetime, scheduled: bool = True) -> str:
    return f"{'' if scheduled else 'about '}{moment.hour:02}:{moment.minute:02}"


def format_date(moment: datetime) -> str:
    """Return the date of `moment` in English, whatever the locale."""
    weekday = DAY_NAMES[moment.weekday()][:3]
    return f"{weekday} {moment.day} {MONTH_NAMES[moment.month - 1]} {moment.year}"


def format_datetime(moment: datetime, scheduled: bool = True) -> str:
    return f"{format_clock(moment, scheduled)} on {format_date(moment)}"


def format_list(items: Iterable[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def format_duration(duration_minutes: float) -> str:
    minutes = max(1, round(duration_minutes))
    if minutes < 120:
        return f"{minutes} min"
    return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")


def format_headway(headway_minutes: float | None) -> str:
    return f"every {format_duration(headway_minutes)}" if headway_minutes else ""


def format_prediction(predicted: datetime, planned: datetime | None) -> str:
    """Return the mark of a `predicted` time, with the `planned` one if the timetable has it."""
    if planned is None:
        return "live"
    is_on_time = predicted.timestamp() // 60 == planned.timestamp() // 60
    return "live, on time" if is_on_time else f"live, planned {format_clock(planned)}"


def format_platform(platform: str | None, mode: str) -> str:
    """Return "stop C" or "platform 2", or `platform` alone if it has a word of its own."""
    if not platform or any(word.isalpha() and len(word) > 3 for word in platform.split()):
        return platform or ""
    return f"{_PLATFORM_NOUNS.get(mode, 'platform')} {platform}"


def get_vehicle_noun(mode: str) -> str:
    return _VEHICLES.get(mode, "train")
