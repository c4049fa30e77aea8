"""Table formats, header detection, and numbers and dates in a column."""

import csv
import gzip
import io
import json
import struct
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tubeplan import BadInput
from tubeplan.decoding import decode_text
from tubeplan.places.tables.pairs import Pair, iterate_pairs, read_pairs
from tubeplan.places.tables.places import read_places
from tubeplan.places.tables.reader import is_table, read_table
from tubeplan.places.tables.table import create_schema
from tubeplan.places.tables.values import parse_dates

reuse_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
POINTS = (("51.4627", "-0.1147"), ("51.515", "-0.3017"))
POSTCODES = ("N1 9AL", "E14 5AB")


@pytest.fixture
def write(tmp_path):
    def write_file(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("name,Work postcode", POSTCODES, POSTCODES),
        ("Name,HomePostCode", POSTCODES, POSTCODES),
        ("name,Postcode (home)", POSTCODES, POSTCODES),
        ("name,pcds", POSTCODES, POSTCODES),
        ("name,postcode", ("", "E14 5AB"), ("", "E14 5AB")),
        ("name,Nearest station", ("Epping", "Debden"), ("Epping", "Debden")),
        ("name,Email address", ("a@b.c", "d@e.f"), ("Bank", "Oval")),
        ("name,Long term,Plat", ("1,2", "3,4"), ("Bank", "Oval")),
        ("name,lat,lon", (",", "51.515,-0.3017"), ("", POINTS[1])),
        ("name,Lat [°N],Long [°E]", map(",".join, POINTS), POINTS),
        ("name,home_latitude,home_longitude", map(",".join, POINTS), POINTS),
        ("name,LatDeg,LonDeg", map(",".join, POINTS), POINTS),
        ("name,Y,X", map(",".join, POINTS), POINTS),
        ("name,WKT", (f"POINT ({lon} {lat})" for lat, lon in POINTS), POINTS),
        ("name,GPS", ('"51.4627, -0.1147"', ""), ("51.4627, -0.1147", "")),
        ("name,postcode,station", (",Epping", "E14 5AB,Debden"), ("Epping", "E14 5AB")),
    ],
)
def test_a_name_is_the_place_only_without_a_more_exact_column(write, header, cells, expected):
    table = read_places(write("{}\nBank,{}\nOval,{}\n".format(header, *cells)))
    assert (table.ids, table.places) == (("Bank", "Oval"), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,Home postcode,Work postcode\nBank,N1 9AL,E14 5AB\n", "'Home postcode', 'Work"),
        ("home_lat,home_lon,work_lat,work_lon\n1,2,3,4\n", "more than one"),
        ("name,Easting,Northing\nBank,530000,180000\n", "'Easting', but no latitude"),
        ("name,x,y\nBank,530000.5,180000.5\n", "no latitude"),
        ("name,postcode\nBank,N1 9AL,extra\n", "line 2 has 3 cells"),
        (b"PAR1 truncated", "damaged Parquet"),
        (gzip.compress(b"name\nBank\n")[:-9], "damaged gzip"),
        ('{"type": "Topology"}', "FeatureCollection"),
        ('{"features": [{"geometry": {"type": "Polygon"}}]}', "feature 1 is a 'Polygon'"),
        ('{"features": [], "crs": "EPSG:27700"}', "WGS 84"),
        (b"\x89PNG\r\n\x1a\n\0\0\x81", "not text"),
    ],
)
def test_an_ambiguous_or_damaged_table_names_the_cause(write, content, cause):
    with pytest.raises(BadInput, match=cause):
        read_places(write(content))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("ward_id,name,station\n1,a,Bank\n1,b,Bank\n2,c,Oval\n", ("a", "b", "c")),
        ("ward_id,site_id,name,station\n1,x,a,Bank\n1,y,a,Bank\n2,z,c,Oval\n", ("x", "y", "z")),
        ("ward_id,station\n1,Bank\n1,Oval\n2,Oval\n", ("Bank", "Oval", "Oval")),
        ("id,station\n1,Bank\n1,Bank\n,Oval\n", ("1", "1", "Oval")),
    ],
)
def test_every_row_is_kept_under_an_id_of_its_own_place(write, content, expected):
    assert read_places(write(content)).ids == expected


@pytest.mark.parametrize(
    "title", ["Name,Staff survey\n\n", "Name,Staff survey\n", "Staff by postcode\n", "sep=,\n"]
)
def test_a_title_that_resembles_a_header_is_skipped(write, title):
    table = read_places(write(f"{title}name,postcode\nStation,N1 9AL\n\nPlace,E14 5AB\n"))
    assert dict(table.items()) == {"Station": "N1 9AL", "Place": "E14 5AB"}


def test_a_data_row_that_resembles_a_header_is_kept(write):
    table = read_places(write("Person,Home station\nAda,Bank\n\nBo,Victoria Station\n"))
    assert table.places == ("Bank", "Victoria Station")


def test_a_large_cell_inner_quotes_and_an_unnamed_column_are_kept(write):
    shape = f"POLYGON (({'0 1, ' * 40_000}0 1))"
    content = f'from,to,shape,\nOval,Bank,"{shape}",x\n"Oval",Bank,"a, b","Ritz" hotel\n'
    rows = [row.cells for row in read_pairs(write(content)).table.iterate_rows()]
    assert rows == [["Oval", "Bank", shape, "x"], ["Oval", "Bank", "a, b", '"Ritz" hotel']]


def test_unclosed_quotes_that_each_run_to_the_end_are_refused(write):
    with pytest.raises(BadInput, match="many others have an unclosed quote"):
        list(iterate_pairs(write("from,to\n" + 'a",b,"c\n' * 1000), {}, "UTC"))


CELLS = st.text(st.characters(codec="cp1252", exclude_characters="\0"), max_size=8)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["", "Survey of 2027\n\n"]),
    st.booleans(),
)
@reuse_fixtures
def test_any_csv_dialect_round_trips(write, cells, separator, newline, encoding, title, is_gzip):
    rows = [[f"row {index}", *pair] for index, pair in enumerate(cells)]
    stream = io.StringIO(title, newline="")
    stream.seek(len(title))
    writer = csv.writer(stream, delimiter=separator, lineterminator=newline)
    writer.writerows([["Key", "First note", "other"], *rows])
    content = stream.getvalue().encode(encoding)
    path = write(gzip.compress(content) if is_gzip else content)
    table = read_table(path, create_schema("key", "first_note"))
    assert [(row.cells, row.error) for row in table.iterate_rows()] == [(row, "") for row in rows]


@given(st.text('ab1,;"\n\r ', max_size=40))
@reuse_fixtures
def test_malformed_lines_do_not_affect_the_row_before_them(write, text):
    table = read_pairs(write(f"from,to\nOval,Bank\n{text}"))
    rows = list(table.table.iterate_rows())
    assert rows[0] == (2, ["Oval", "Bank"], "")
    assert {len(row.cells) for row in rows} == {2}


@pytest.mark.parametrize(
    ("content", "encoding", "expected"),
    [
        ("é€".encode(), "cp1250", "utf-8"),
        ("é€".encode("cp1252"), None, "windows-1252"),
        ("\ufeffé€".encode("utf-16-be"), "cp1250", "utf-16be"),
        ("é€".encode("utf-16-le"), "utf-16-le", "utf-16-le"),
    ],
)
def test_decoding_precedence(content, encoding, expected):
    assert decode_text(content, "file", encoding) == ("é€", expected)


def test_every_format_gives_the_same_places_and_numbers(write, tmp_path):
    pd = pytest.importorskip("pandas")
    columns = {"id": [7, 8], "lon": [-0.1147, -0.3017], "lat": [51.4627, 51.515], "jobs": [3, None]}
    frame = pl.DataFrame(columns)
    frame.write_parquet(parquet := tmp_path / "points.parquet")
    points = [struct.pack("<BI2d", 1, 1, *point) for point in frame["lon", "lat"].rows()]
    features = [
        {
            "id": key,
            "properties": {"jobs": jobs, "lat": 0},
            "geometry": {"type": "Point", "coordinates": point},
        }
        for key, *point, jobs in frame.rows()
    ]
    sources = [
        frame,
        frame.lazy(),
        frame["id", "jobs"].with_columns(geometry=pl.Series(points)),
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes().set_index("id").rename_axis("zone"),
        str(parquet),
        write(json.dumps({"type": "FeatureCollection", "features": features})),
    ]
    for source in sources:
        assert is_table(source)
        table = read_places(source)
        assert (table.ids, table.places) == ((7, 8), POINTS)
        np.testing.assert_array_equal(table.read_numbers("Jobs"), [3, np.nan])
    assert not any(
        map(is_table, ["Bank", ["Bank"], pd.DataFrame([[51.5, 0]]), pd.Series(["Bank"])])
    )


def test_a_csv_file_imports_no_dataframe_library(write):
    program = (
        "import sys; from tubeplan.places.tables.places import read_places;"
        f"read_places({str(write('name\nBank\n'))!r});"
        "print(sorted({'pandas', 'polars'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (",", ['"1,234"', "5", "NA"], [1234, 5, np.nan]),
        (",", ["1.234", "1e3", "\u22122"], [1.234, 1000, -2]),
        (";", ["1,234", "0,5", "1.234,5"], [1.234, 0.5, 1234.5]),
        (";", ["1.234", "1.234.567", "1 000"], [1234, 1234567, 1000]),
        (";", ["1,234", "5"], "line 2: '1,234' in 'jobs' could be"),
        (";", ["1.5", "2,5"], "line 3: '2,5' in 'jobs' has a decimal comma"),
        (",", ["1", "many"], "line 3: 'many' in 'jobs' is not a number"),
        (",", ["1e999"], "not a number"),
    ],
)
def test_a_column_has_one_decimal_mark(write, separator, cells, expected):
    lines = [f"name{separator}jobs", *(f"Bank{separator}{cell}" for cell in cells)]
    table = read_places(write("\n".join(lines)))
    if isinstance(expected, str):
        with pytest.raises(BadInput, match=expected):
            table.read_numbers("jobs")
    else:
        np.testing.assert_array_equal(table.read_numbers("jobs"), expected)


@given(
    st.lists(st.dates(date(2001, 1, 1), date(2099, 1, 1))),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%Y-%m-%d 00:00:00"]),
)
@reuse_fixtures
def test_a_column_has_one_date_order(write, dates, date_format):
    dates = [*dates, date(2027, 3, 15)]
    path = write("date\n" + "\n".join(day.strftime(date_format) for day in dates))
    assert parse_dates(*read_table(path, create_schema("date")).read_columns(0)).tolist() == dates


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("date,time", "2027-03-07,10:00", {"at": "2027-03-07 10:00"}),
        ("Travel date,Arrival time", "2027-03-07 00:00:00,9am", {"arrive_by": "2027-03-07 9am"}),
        ("Departure", "3/15/2027 10:00", {"at": "2027-03-15 10:00"}),
        ("day", "Sun", {"arrive_by": "Sun 08:30:00"}),
        ("date", "2027-03-07 10:00", {"at": "2027-03-07 10:00"}),
        ("depart,arrive", "10:00,10:30", {"at": "10:00"}),
        ("at,time,date", "2027-03-07 10:00,25,2026-01-01", {"at": "2027-03-07 10:00"}),
        ("depart", "", {}),
    ],
)
def test_time_columns(write, header, cells, expected):
    path = write(f"from,to,{header}\nBank,Oval,{cells}\n")
    pairs = iterate_pairs(path, {"arrive_by": "08:30"}, "Europe/London")
    assert list(pairs) == [Pair("Bank", "Oval", expected)]


def test_both_date_orders_in_a_table_are_refused(write):
    with pytest.raises(BadInput, match=r"line 3: '15/3/2027' .* line 2: '3/15/2027'"):
        read_pairs(write("from,to,at\nBank,Oval,3/15/2027\nBank,Oval,15/3/2027\n"))


def test_the_ends_may_be_qualified_columns():
    frame = pl.DataFrame({"from_lat": [51.515], "from_lon": [-0.3017], "To postcode": ["N1 9AL"]})
    assert list(iterate_pairs(frame, {}, "UTC")) == [Pair(POINTS[1], "N1 9AL", {})]


def test_a_malformed_item_is_an_error_of_its_own():
    valid = [
        ("a", "b"),
        np.array(["a", "b"]),
        ["a", "b", None],
        {"from": "a", "to": "b", "at": float("nan"), "note": 1},
    ]
    malformed = [None, 5, "ab", ("a",), ("a", "b", "c"), ("a", "b", {"beam": 1}), {"from": "a"}]
    pairs = list(iterate_pairs([*valid, *malformed], {}, "UTC"))
    assert pairs[: len(valid)] == [Pair("a", "b", {})] * len(valid)
    assert [bool(pair.error) for pair in pairs[len(valid) :]] == [True] * len(malformed)


def test_the_commands_name_the_columns_and_the_blank_rows(toy, cli, write):
    toy.import_timetable()
    options = "--network", "toy", "--at", "2024-02-14 12:00"
    path = write("name,Lat (deg),Lon (deg)\nElm,,\nFen,0,-0.02\nDale,0,0.02\n")
    result = cli("matrix", path, *options, "--window", 0, exit_code=1)
    assert "places from 'Lat (deg)' and 'Lon (deg)'; ids from 'name'" in result.stderr
    assert "line 2 ('Elm'): it has no value" in result.stderr
    assert "Elm,Fen," in result.stdout.splitlines()

    path = write("from,to,date,time\nAsh,Elm,2/15/2024,8:00\nAsh,Elm,2/3/2024,\n")
    result = cli("batch", path, *options, "--model", "exact")
    assert "dates from 'date'; departure times from 'time'" in result.stderr
    departures = [row["depart"][:16] for row in csv.DictReader(io.StringIO(result.stdout))]
    assert departures == ["2024-02-15T08:00", "2024-02-03T12:00"]


def test_the_worked_tables(source_data):
    directory = source_data.parent / "cases/tables"
    postcodes = "SW9 8HE", "W5 2NU"
    for name, expected in {
        "home-postcode": postcodes,
        "title-row": postcodes,
        "blank-postcode": ("", "W5 2NU"),
        "foreign-id": ("SW9 8HE", *postcodes),
        "coordinate-units": (POINTS[0], ("51.5150", "-0.3017")),
    }.items():
        assert read_places(directory / f"{name}.csv").places == expected
    for name, expected in {
        "date-and-time": ["2027-03-07 10:00"],
        "depart-column": ["2027-03-07 10:00"],
        "month-first": ["2027-03-15 10:00", "2027-03-04 10:00"],
        "inner-quotes": [None],
        "unnamed-column": [None],
    }.items():
        pairs = iterate_pairs(directory / f"{name}.csv", {}, "UTC")
        assert [pair.error or pair.times.get("at") for pair in pairs] == expected


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_planner_takes_and_returns_frames(toy, library):
    create_frame, planner = pytest.importorskip(library).DataFrame, toy.create_planner()
    places = create_frame({"id": [7, 8], "name": ["Fen", "Dale"], "station": ["Ash", "Elm"]})
    matrix = planner.matrix(places, at="2024-02-14 12:00", window=0)
    frame = getattr(matrix, f"to_{library}")()
    assert [list(frame[name]) for name in frame.columns] == [
        [7, 7, 8, 8],
        [7, 8, 7, 8],
        [0, 8, 8, 0],
    ]
    assert "places from 'station'; ids from 'id'" in matrix.notices[0]

    times = [datetime(2024, 2, 15, 8, 1), None, None]
    pairs = create_frame({"from": ["Ash", "Ash", None], "to": ["Elm"] * 3, "depart": times})
    first, second, failure = planner.batch(pairs, at="2024-02-14 12:00", model="exact")
    departures = [f"{each.recommended.depart:%d %H:%M}" for each in (first, second)]
    assert departures == ["15 08:10", "14 12:00"]
    assert "empty" in failure.error
