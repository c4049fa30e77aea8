"""Parsing of times and dates from free text and from Python and NumPy types."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from tubeplan.errors import BadInput, quote_value

MAX_TEXT_LENGTH = 100
NIGHT_ENDS_HOUR = 5  # "Friday night 1am" is on Saturday
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAYS = {name[:cut]: day for day, name in enumerate(_DAYS) for cut in range(3, 10)}
_WEEKDAYS["weds"] = 2
MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1, "tmrw": 1}
_PARTS_OF_DAY = ("morning", "afternoon", "evening", "night")
_CLOCK_WORDS = {"noon": "12:00pm", "midday": "12:00pm", "midnight": "24:00"}
_IGNORED_WORDS = ("at", "on", "the", "of", "o'clock", "oclock", "@")
_UNIT_MINUTES = {"m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}
_NOON = timedelta(hours=12)

# Patterns are compiled on first use, so that a query pays only for the form that it has.
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?[0-5]\d)?)?"
_DURATION = (
    r" ?(?:and )?(\d+(?:\.\d+)?|an? |half an? ) ?(m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|days?|weeks?)"
)
_CLOCK = (
    r"(?<!\S)(\d\d?)(?=[:h]|\.\d\d(?![.\d])|(?:\d\d)? ?[ap]\.?m)[:.h]?(\d\d)?(?::(\d\d)(?:\.\d+)?)?"
    r"(?: ?([ap])\.?m\.?)?(?: ?(z|(?:utc|gmt)? ?[+-]\d\d?(?::?[0-5]\d)?|utc|gmt|bst))?(?!\S)"
)


class When(NamedTuple):
    moment: datetime  # in the network's time zone
    ordinary: bool = False  # the text is a bare weekday, which excludes a holiday on that day


def parse_when(
    value: object, time_zone: str, *, day_first: bool, now: datetime | None = None
) -> When:
    """Return the moment that `value` names in `time_zone`, or raise `BadInput`.

    With `day_first`, 04/05 is in May. Without it, such a date is refused as ambiguous.
    """
    zone = ZoneInfo(time_zone)
    try:
        when = _parse_value(_convert_numpy(value), zone, day_first, now)
    except (ValueError, OverflowError) as error:
        raise BadInput(
            f"Cannot read the time {quote_value(value)}: {error}. "
            "Try 'Mon 09:00', '18:30', 'tomorrow 6pm', 'in 20 minutes' or '2027-03-01 08:15'."
        ) from error
    _check_year(when.moment)
    return when


def parse_day(value: object) -> date:
    """Return `value`, which is text or a Python or NumPy date, as a `date`."""
    day = _convert_numpy(value)
    try:
        if isinstance(day, str):
            day = _parse_date(_normalize_text(day), date.today(), day_first=False)
        if not isinstance(day, date):
            raise ValueError("it is not text or a date")
    except (ValueError, OverflowError) as error:
        raise BadInput(
            f"Cannot read the date {quote_value(value)}: {error}. Try '2027-03-01'."
        ) from error
    _check_year(day)
    return date(day.year, day.month, day.day)


def _check_year(day: date) -> None:
    if not 1970 < day.year < 2200:
        raise BadInput(f"The year {day.year} is outside any timetable.")


def _convert_numpy(value: Any) -> object:
    if type(value).__name__ != "datetime64":
        return value
    return value.astype("M8[D]" if value.dtype == "M8[D]" else "M8[s]").item() or value


def _parse_value(value: object, zone: ZoneInfo, day_first: bool, now: datetime | None) -> When:
    if isinstance(value, str) and re.fullmatch(_ISO, value):
        value = datetime.fromisoformat(value)
    if isinstance(value, datetime):
        if value != value:  # pandas' NaT
            raise ValueError("it is missing")
        return When(_localize(datetime.combine(value.date(), value.timetz()), zone))
    if isinstance(value, date):
        return When(_combine_clock(value, _NOON, zone, zone))
    now = _localize(now or datetime.now(zone), zone).replace(second=0)
    if value is None:
        return When(now)
    if isinstance(value, time):
        clock = timedelta(hours=value.hour, minutes=value.minute, seconds=value.second)
        return When(
            _find_next_occurrence(
                now, now.date() - timedelta(1), 1, clock, value.tzinfo or zone, zone
            )
        )
    if not isinstance(value, str):
        raise ValueError("it is not text, a date or a time")
    text = _normalize_text(value)
    if text in ("now", "right now"):
        return When(now)
    if re.match(r"in (\d|an? |half )|\+", text) and (later := _parse_duration(now, text, zone)):
        return When(later)
    return _parse_text(text, zone, day_first, now)


def _normalize_text(text: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"it is over {MAX_TEXT_LENGTH} characters long")
    return " ".join(text.lower().replace(",", " ").split())


def _parse_duration(now: datetime, text: str, zone: ZoneInfo) -> datetime | None:
    """Return `now` plus a duration such as 'in 20 minutes', or None if `text` is not one.

    Across a DST change, hours are elapsed time, and days keep the time of day.
    """
    text = re.sub(r"(\dh ?\d\d)$", r"\1m", text.removeprefix("in").removeprefix("+"))
    if re.sub(_DURATION, "", text):
        return None
    for count, unit in re.findall(_DURATION, text):
        number = 0.5 if count[0] == "h" else 1 if count[0] == "a" else float(count)
        start = now if unit[0] in "dw" else now.astimezone(UTC)
        now = _localize(start + timedelta(minutes=number * _UNIT_MINUTES[unit[0]]), zone)
    return now


def _parse_text(text: str, zone: ZoneInfo, day_first: bool, now: datetime) -> When:
    text = re.sub(r"(?<=\d)t(?=\d)|\bin the\b|\b12(?::00)? ?(?=noon|mid)", " ", text)
    words = [_CLOCK_WORDS.get(word, word) for word in text.split() if word not in _IGNORED_WORDS]
    day_word = _pop_word(words, *_DAYS_AHEAD)
    weekday = _WEEKDAYS.get(_pop_word(words, *_WEEKDAYS))
    qualifier = _pop_word(words, "next", "this")
    day_part = _pop_word(words, *_PARTS_OF_DAY) or "night" * (day_word == "tonight")
    clock, clock_zone, rest = _split_clock(" ".join(words), day_part, zone)

    today = now.date()
    if qualifier == "this" and day_part and weekday is None:
        day_word, qualifier = day_word or "today", ""
    if (qualifier and weekday is None) or (day_word and rest):
        raise ValueError("it is not a day and a time")
    if rest or day_word:
        day = (
            _parse_date(rest, today, day_first)
            if rest
            else today + timedelta(_DAYS_AHEAD[day_word])
        )
        if weekday not in (None, day.weekday()):
            raise ValueError(f"{day.day} {day:%B %Y} is a {_DAYS[day.weekday()].title()}")
        if day == today and not rest and clock is not None:  # tonight may have begun yesterday
            first = today - timedelta(now.hour < NIGHT_ENDS_HOUR and day_part == "night")
            moment = _find_next_occurrence(now, first, 1, clock, clock_zone, zone)
            if moment <= _combine_clock(today, clock, clock_zone, zone):
                return When(moment)
        return When(_combine_clock(day, _NOON if clock is None else clock, clock_zone, zone))
    if weekday is not None:
        first = today + timedelta(1 if qualifier == "next" else -1)
        first += timedelta((weekday - first.weekday()) % 7)
        moment = _find_next_occurrence(
            now, first, 7, _NOON if clock is None else clock, clock_zone, zone
        )
        return When(moment, ordinary=not qualifier)
    if clock is None:
        raise ValueError("it is not a day and a time")
    return When(_find_next_occurrence(now, today - timedelta(1), 1, clock, clock_zone, zone))


def _pop_word(words: list[str], *choices: str) -> str:
    """Remove and return the first of `words` that is in `choices`, or return ""."""
    for index, word in enumerate(words):
        if word.rstrip(".") in choices:
            return words.pop(index).rstrip(".")
    return ""


def _split_clock(text: str, day_part: str, zone: tzinfo) -> tuple[timedelta | None, tzinfo, str]:
    """Return the time since midnight in `text`, its time zone, and the rest of `text`."""
    # Bare digits are a time only where they cannot be part of a date.
    if bare := re.fullmatch(r"(|.*\d{4} |\S+[-/]\S+ )(\d\d?)(\d\d)?", text):
        text = f"{bare[1]}{bare[2]}:{bare[3] or '00'}"
    match = re.search(_CLOCK, text)
    if not match:
        if day_part:
            raise ValueError(f"{day_part!r} needs a time of day")
        return None, zone, text
    hour, minute, second = (int(digits or 0) for digits in match.groups()[:3])
    if match[4]:
        if not 1 <= hour <= 12:
            raise ValueError("the hour must be 1 to 12 with am or pm")
        hour = hour % 12 + 12 * (match[4] == "p")
    elif day_part == "night" and hour == 12:
        hour = 0
    elif day_part not in ("", "morning") and NIGHT_ENDS_HOUR * (day_part == "night") <= hour < 12:
        hour += 12
    if (hour, minute, second) != (24, 0, 0):
        time(hour, minute, second)  # refuses 25:00
    hour += 24 * (day_part in ("evening", "night") and hour < NIGHT_ENDS_HOUR)
    rest = f"{text[: match.start()].strip()} {text[match.end() :].strip()}".strip()
    clock = timedelta(hours=hour, minutes=minute, seconds=second)
    return clock, _parse_utc_offset(match[5]) if match[5] else zone, rest


def _parse_utc_offset(text: str) -> tzinfo:
    match = re.search(r"([+-])(\d\d?):?(\d\d)?$", text)
    if not match:
        return timezone(timedelta(hours=text == "bst"))
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    if offset > timedelta(hours=14):
        raise ValueError(f"no time zone is {text} from UTC")
    return timezone(offset if match[1] == "+" else -offset)


def _parse_date(text: str, today: date, day_first: bool) -> date:
    """Return the date in `text`. With no year, it is the first such date from `today`."""
    if iso := re.fullmatch(r"(\d{4})([-/.]?)(\d\d)\2(\d\d)|(\d{4})([-/.])(\d\d?)\6(\d\d?)", text):
        return date(*(int(digits) for digits in iso.groups() if digits and digits.isdigit()))
    month, day = rf"(?:{'|'.join(MONTH_NAMES).lower()})[a-z]*\.?", r"\d\d?(?:st|nd|rd|th)?"
    named = rf"(?P<named>{day}[ -]?{month}|{month}[ -]?{day})"
    year = r"(?P<year>[ /.-]\d{4}|[/.-]\d\d)?"
    shape = re.fullmatch(rf"(?:{named}|\d\d?[-/.]\d\d?){year}", text, re.ASCII)
    if not shape:
        raise ValueError("it is not a day and a time")
    from dateutil import parser

    if not shape["year"]:  # 2000 is a leap year, so 29 February is valid
        text = f"{text} 2000" if shape["named"] else re.sub(r"\D", "/", text) + "/2000"
    try:
        dates = {parser.parse(text, dayfirst=first).date() for first in (True, day_first)}
    except parser.ParserError:
        raise ValueError("there is no such date") from None
    days = sorted(dates)
    if len(days) > 1:
        raise ValueError(f"it could be {' or '.join(f'{d.day} {d:%B}' for d in days)}")
    if shape["year"]:
        return days[0]
    return days[0].replace(today.year + (f"{days[0]:%m%d}" < f"{today:%m%d}"))


def _find_next_occurrence(
    now: datetime, day: date, step_days: int, clock: timedelta, clock_zone: tzinfo, zone: ZoneInfo
) -> datetime:
    """Return the first `clock` from `day` that is not before `now`, in either fold of an hour."""
    while True:
        for fold in (0, 1):
            moment = _combine_clock(day, clock, clock_zone, zone, fold)
            if moment.timestamp() >= now.timestamp():
                return moment
        day += timedelta(step_days)


def _combine_clock(
    day: date, clock: timedelta, clock_zone: tzinfo, zone: ZoneInfo, fold: int = 0
) -> datetime:
    return _localize((datetime.combine(day, time(), clock_zone) + clock).replace(fold=fold), zone)


def _localize(moment: datetime, zone: ZoneInfo) -> datetime:
    """Return `moment` in `zone`, in whole seconds. A time in a DST gap becomes the gap's end."""
    moment = moment.replace(microsecond=0, tzinfo=moment.tzinfo or zone)
    if moment.tzinfo is not zone:
        return moment.astimezone(zone)
    while moment.astimezone(UTC).astimezone(zone).time() != moment.time():
        moment = moment.replace(second=0) + timedelta(minutes=1)
    return moment
