import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tubeplan.errors import BadInput
from tubeplan.when import parse_day, parse_when

WEDNESDAY = "2027-07-07T21:00:40+01:00"


def parse_time(value, now=WEDNESDAY, day_first=True):
    now = datetime.fromisoformat(now)
    return parse_when(value, "Europe/London", day_first=day_first, now=now)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, "07-07 21:00"),
        ("now", "07-07 21:00"),
        ("21:00", "07-07 21:00"),
        ("20:59", "07-08 20:59"),
        ("6pm", "07-08 18:00"),
        ("10.30 p.m.", "07-07 22:30"),
        ("830am", "07-08 08:30"),
        ("0830", "07-08 08:30"),
        ("22h15", "07-07 22:15"),
        ("22:15:30", "07-07 22:15:30"),
        ("midday", "07-08 12:00"),
        ("12 noon", "07-08 12:00"),
        ("midnight", "07-08 00:00"),
        ("Mon 09:00", "07-12 09:00"),
        ("9am on Monday", "07-12 09:00"),
        ("mon 9", "07-12 09:00"),
        ("Wed 09:00", "07-14 09:00"),
        ("Wed 22:00", "07-07 22:00"),
        ("sat", "07-10 12:00"),
        ("Fri midnight", "07-10 00:00"),
        ("Sun 02:00", "07-11 02:00"),
        ("friday night 1am", "07-10 01:00"),
        ("next friday 6pm", "07-09 18:00"),
        ("next wed 22:00", "07-14 22:00"),
        ("today 08:00", "07-07 08:00"),
        ("tomorrow 8am", "07-08 08:00"),
        ("tomorrow evening at 7:30", "07-08 19:30"),
        ("8 in the morning", "07-08 08:00"),
        ("this evening 10", "07-07 22:00"),
        ("tonight 11pm", "07-07 23:00"),
        ("11 tonight", "07-07 23:00"),
        ("tonight 00:30", "07-08 00:30"),
        ("midnight tonight", "07-08 00:00"),
        ("in 20 minutes", "07-07 21:20"),
        ("in half an hour", "07-07 21:30"),
        ("in 1 hour and 5 mins", "07-07 22:05"),
        ("in 1h30", "07-07 22:30"),
        ("in 2 days", "07-09 21:00"),
        ("2027-03-01 08:15", "03-01 08:15"),
        ("2027-03-01 8.15pm", "03-01 20:15"),
        ("2027-03-01 9", "03-01 09:00"),
        ("2027-03-01", "03-01 12:00"),
        ("Mon, 2027-03-01 08:15", "03-01 08:15"),
        ("2027-07-01t08:15z", "07-01 09:15"),
        ("2027-07-01 08:15 +02:00", "07-01 07:15"),
        ("2027-07-01 08:15:00 -0400", "07-01 13:15"),
        ("2027-07-01 08:15 UTC", "07-01 09:15"),
        ("2027/04/05 08:00", "04-05 08:00"),
        ("13/04/2027 08:00", "04-13 08:00"),
        ("04/05/2027 08:00", "05-04 08:00"),
        ("4.5.27 08:00", "05-04 08:00"),
        ("13.04.2027", "04-13 12:00"),
        ("5-8 9am", "08-05 09:00"),
        ("13 Sept 9am", "09-13 09:00"),
        ("5/8 9am", "08-05 09:00"),
        ("Tue 13th April 2027, 8am", "04-13 08:00"),
        ("8am Dec 25", "12-25 08:00"),
        ("13-Apr-27 08:00", "04-13 08:00"),
        (datetime(2027, 7, 1, 8, 15, 30, 999), "07-01 08:15:30"),
        (datetime(2027, 7, 1, 8, 15, tzinfo=UTC), "07-01 09:15"),
        (date(2027, 7, 1), "07-01 12:00"),
        (time(8, 30), "07-08 08:30"),
        (np.datetime64("2027-07-01T08:15", "ns"), "07-01 08:15"),
        (np.datetime64("2027-07-01"), "07-01 12:00"),
        (np.str_("Mon 09:00"), "07-12 09:00"),
    ],
    ids=str,
)
def test_time_formats_are_parsed(text, expected):
    assert parse_time(text).moment.replace(tzinfo=None) == datetime.fromisoformat(
        f"2027-{expected}"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Tue 2027-03-01 08:00", "is a Monday"),
        ("tomorrow sat 9am", "is a Thursday"),
        ("2027-02-30", "day"),
        ("31/02/2027", "no such date"),
        ("25:00", "hour"),
        ("13pm", "1 to 12"),
        ("tonight", "needs a time"),
        ("08:00 +25:00", "no time zone"),
        ("0001-01-01", "year 1 "),
        ("9" * 500, "over 100 characters"),
        *((text, "Cannot read") for text in ("", "soon", "March", "1 March 9", "next", "mon tue")),
        *((text, "Cannot read") for text in ("8am 9am", "08:00 EST", "in 20", "3 mon 2027")),
        *(
            (value, "Cannot read")
            for value in (9, float("nan"), np.datetime64("NaT", "s"), b"9", [])
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ambiguous_times_are_refused_with_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_time(text)


def test_outside_london_only_an_ambiguous_date_is_refused():
    with pytest.raises(BadInput, match="5 April or 4 May"):
        parse_time("04/05/2027 08:00", day_first=False)
    for text in ("13/04/2027", "04/13/2027", "April 13 2027"):
        assert parse_time(text, day_first=False).moment.date() == date(2027, 4, 13)


def test_a_date_with_no_year_is_the_next_one():
    assert parse_time("1 March 09:00").moment.date() == date(2028, 3, 1)


def test_only_a_bare_weekday_means_an_ordinary_day():
    text = ("Mon 09:00", "next mon 09:00", "Mon 2027-07-12", "09:00", "tomorrow")
    assert [parse_time(text).ordinary for text in text] == [True, False, False, False, False]


@pytest.mark.parametrize(
    ("now", "text", "expected"),
    [
        ("2027-07-07T23:50+01:00", "08:30", "2027-07-08T08:30:00+01:00"),
        ("2027-07-08T00:10+01:00", "tonight 00:30", "2027-07-08T00:30:00+01:00"),
        ("2027-07-08T00:10+01:00", "tonight 11pm", "2027-07-08T23:00:00+01:00"),
        ("2027-03-27T23:00+00:00", "01:30", "2027-03-28T02:00:00+01:00"),
        ("2027-03-28T00:50+00:00", "in 20 minutes", "2027-03-28T02:10:00+01:00"),
        ("2027-10-30T23:00+01:00", "01:30", "2027-10-31T01:30:00+01:00"),
        ("2027-10-31T01:45+01:00", "01:30", "2027-10-31T01:30:00+00:00"),
        ("2027-10-31T01:45+00:00", None, "2027-10-31T01:45:00+00:00"),
    ],
)
def test_around_midnight_and_as_the_clocks_change(now, text, expected):
    assert parse_time(text, now).moment.isoformat() == expected


def test_days():
    for value in ("2027-03-01", "20270301", "1 March 2027", np.datetime64("2027-03-01T09:00")):
        assert parse_day(value) == date(2027, 3, 1)
    for value in ("01/03/2027", "soon", "12 mon", None, 20270301):
        with pytest.raises(BadInput):
            parse_day(value)


def test_plain_forms_import_no_library():
    code = (
        "import sys; from tubeplan.when import parse_when\n"
        "for text in ('Mon 09:00', 'tomorrow 6pm', '2027-03-01 08:15', '2027-03-01 8am'):\n"
        "    parse_when(text, 'Europe/London', day_first=True)\n"
        "assert not {'dateutil', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@given(st.datetimes(datetime(2027, 1, 1), datetime(2028, 1, 1)), st.times())
def test_a_time_alone_is_its_next_occurrence(now, time_of_day):
    now = now.replace(second=0, microsecond=0, tzinfo=UTC)
    moment = parse_time(f"{time_of_day:%H:%M}", now.isoformat()).moment
    assert timedelta(0) <= moment - now < timedelta(hours=25)


PIECES = "mon next this tonight night in an hour days 0 9 12 31 2027 9999 99999999 am pm feb z ٣ ²"


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*PIECES.split(), *"    :/.-+th"]), max_size=10).map("".join))
def test_any_text_is_parsed_or_refused(text):
    with suppress(BadInput):
        assert parse_time(text).moment.utcoffset() is not None
