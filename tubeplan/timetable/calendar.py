"""Which services run on which dates."""

from collections.abc import Sequence
from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tubeplan.arrays import BoolArray, IntArray

HOUR_SECONDS, DAY_SECONDS = 3600, 24 * 3600
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
SATURDAY, SUNDAY = 5, 6


class SpecialHours(NamedTuple):
    """A time range of a day type that needs a notice, such as a public holiday."""

    day_type: int
    notice: str
    start_seconds: int  # from the start of the service day
    end_seconds: int
    unknown: bool = False  # the actual service is unknown, so its trips are estimates


class Calendar(NamedTuple):
    """The dates of one feed. Dates on which the same services run share a day type."""

    title: str
    time_zone: str
    first_day: int  # as `date.toordinal` gives it
    day_types: IntArray  # for each date from the first to the last
    runs: BoolArray  # (day types, services)
    ordinary: Sequence[int]  # the day type of an ordinary Monday, Tuesday and so on
    special_hours: Sequence[SpecialHours] = ()
    id_prefix: str = ""  # of the feed's station, line and trip ids, such as "rail:"
    # The first and last ordinals of the dates with published times, or empty if all have them.
    season: Sequence[int] = ()

    @property
    def dates(self) -> tuple[date, date]:
        """The first and last dates."""
        last = self.first_day + len(self.day_types) - 1
        return date.fromordinal(self.first_day), date.fromordinal(last)

    def covers(self, day: date) -> bool:
        return 0 <= day.toordinal() - self.first_day < len(self.day_types)

    def count_days_outside(self, day: date) -> int:
        """Return the number of days from `day` to the nearest date that the feed covers."""
        offset = day.toordinal() - self.first_day
        return max(0, -offset, offset - len(self.day_types) + 1)

    def is_published(self, day: date) -> bool:
        """Return whether the times on `day` are published ones, and not extrapolated."""
        first, last = self.season or (0, date.max.toordinal())
        return self.covers(day) and first <= day.toordinal() <= last

    def get_day_type(self, day: date) -> int:
        """Return the day type of `day`, or that of its ordinary weekday if it is not covered."""
        if self.covers(day):
            return int(self.day_types[day.toordinal() - self.first_day])
        return self.ordinary[day.weekday()]

    def get_day_start(self, day: date) -> int:
        return get_day_start(day, self.time_zone)


def get_day_start(day: date, time_zone: str) -> int:
    """Return the Unix time of noon minus 12 hours on `day`, from which its trips are timed."""
    noon = datetime.combine(day, time(12), ZoneInfo(time_zone))
    return int(noon.timestamp()) - 12 * HOUR_SECONDS
