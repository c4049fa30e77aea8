"""London's calendar: which weekday's trains each line runs on each date."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

import holidays
import numpy as np
from dateutil.easter import easter

from tubeplan.arrays import BoolArray
from tubeplan.timetable.calendar import HOUR_SECONDS, SATURDAY, SUNDAY, Calendar, SpecialHours

TIME_ZONE = "Europe/London"
YEARS = range(2020, 2061)


class Holiday(Enum):
    NONE = auto()
    GOOD_FRIDAY = auto()
    PUBLIC = auto()
    CHRISTMAS_EVE = auto()
    CHRISTMAS_DAY = auto()
    BOXING_DAY = auto()
    NEW_YEARS_EVE = auto()


class DayType(NamedTuple):
    holiday: Holiday
    weekday: int  # whose trains run, on a line whose timetable does not name the holiday


DAY_TYPES = [
    *(
        DayType(holiday, weekday)
        for holiday in (Holiday.NONE, Holiday.CHRISTMAS_EVE, Holiday.NEW_YEARS_EVE)
        for weekday in range(7)
    ),
    DayType(Holiday.GOOD_FRIDAY, SATURDAY),
    DayType(Holiday.PUBLIC, SUNDAY),
    DayType(Holiday.BOXING_DAY, SUNDAY),
    DayType(Holiday.CHRISTMAS_DAY, -1),
]
# The notice, its hours of the service day, and whether the service is unknown.
_NOTICES = {
    Holiday.GOOD_FRIDAY: (
        "Good Friday: lines run their Saturday timetables. Engineering works are common.",
        0, 28, False,
    ),
    Holiday.PUBLIC: (
        "A public holiday: lines run their holiday timetables, and a Sunday service is assumed "
        "for those that publish none. Engineering works are common.",
        0, 28, False,
    ),
    Holiday.CHRISTMAS_EVE: (
        "Christmas Eve: trains stop earlier than these times say, and none run overnight.",
        19, 28, False,
    ),
    Holiday.CHRISTMAS_DAY: ("No trains run on Christmas Day, and no buses.", 0, 24, False),
    Holiday.BOXING_DAY: (
        "Boxing Day has a special service that is not known here, and many lines are shut. "
        "Check with TfL.",
        0, 31, True,
    ),
    Holiday.NEW_YEARS_EVE: (
        "New Year's night has a special service that is not known here: many lines usually run "
        "all night, and some stations shut. Check with TfL.",
        23, 31, True,
    ),
}  # fmt: skip


def list_day_types(
    weekday: int, is_early: bool, is_late: bool, named_holidays: Collection[Holiday]
) -> Iterator[tuple[int, bool]]:
    """Yield each day type that runs a train of `weekday`, and whether that is an assumption.

    With `is_early` the train belongs to the previous night, and with `is_late` it runs past
    midnight. On `named_holidays`, the line's timetable says that Saturday's trains run.
    """
    for index, (holiday, default_weekday) in enumerate(DAY_TYPES):
        uses_other_weekday = holiday in (Holiday.GOOD_FRIDAY, Holiday.PUBLIC, Holiday.BOXING_DAY)
        is_omitted = (is_early and uses_other_weekday and Holiday.PUBLIC not in named_holidays) or (
            is_late and holiday is Holiday.CHRISTMAS_EVE
        )
        if (
            weekday == (SATURDAY if holiday in named_holidays else default_weekday)
            and not is_omitted
        ):
            yield index, uses_other_weekday and holiday not in named_holidays


def build_london_calendar(runs: BoolArray) -> Calendar:
    """Return the calendar for YEARS. `runs` has the shape (day types, services)."""
    public = holidays.country_holidays("GB", "ENG", YEARS)
    first, last = date(YEARS[0], 1, 1).toordinal(), date(YEARS[-1], 12, 31).toordinal()
    index = {day_type: index for index, day_type in enumerate(DAY_TYPES)}
    day_types = [
        index[_classify_date(date.fromordinal(day), public)] for day in range(first, last + 1)
    ]
    return Calendar(
        "London", TIME_ZONE, first, np.array(day_types), runs, list(range(7)), _list_special_hours()
    )


def _classify_date(day: date, public: Collection[date]) -> DayType:
    match day.month, day.day:
        case 12, 24:
            return DayType(Holiday.CHRISTMAS_EVE, day.weekday())
        case 12, 25:
            return DayType(Holiday.CHRISTMAS_DAY, -1)
        case 12, 26:
            return DayType(Holiday.BOXING_DAY, SUNDAY)
        case 12, 31:
            return DayType(Holiday.NEW_YEARS_EVE, day.weekday())
    if day.weekday() >= SATURDAY or day not in public:
        return DayType(Holiday.NONE, day.weekday())
    if (easter(day.year) - day).days == 2:
        return DayType(Holiday.GOOD_FRIDAY, SATURDAY)
    return DayType(Holiday.PUBLIC, SUNDAY)


def _list_special_hours() -> Sequence[SpecialHours]:
    return [
        SpecialHours(index, notice, start * HOUR_SECONDS, end * HOUR_SECONDS, unknown)
        for index, day_type in enumerate(DAY_TYPES)
        if day_type.holiday in _NOTICES
        for notice, start, end, unknown in [_NOTICES[day_type.holiday]]
    ]
