"""Seeded property tests of the feed reader."""

import csv
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from toy_feed import ToyFeed

from tubeplan import BadInput
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.timetable.file import encode_timetable

CELLS = st.text(st.sampled_from('ab é浅,;\t"\n0'), max_size=6)
SPACES = ["", "", " ", "  "]


def format_table(rows, rng):
    """Return `rows` as bytes, with a random separator, quoting, padding and encoding."""
    separator, newline = rng.choice(",,;\t"), rng.choice(["\n", "\r\n", "\r"])
    quote_share = rng.choice([0, 0.5, 1])

    def format_cell(cell):
        if set(cell) & {separator, '"', "\n"} or rng.random() < quote_share:
            cell = '"' + cell.replace('"', '""') + '"'
        return rng.choice(SPACES) + cell + rng.choice(SPACES)

    text = newline.join(separator.join(map(format_cell, row)) for row in rows)
    return (text + newline * rng.randrange(3)).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows=st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=4), rng=st.randoms())
def test_any_formatting_of_a_table_gives_its_cells(tmp_path, rows, rng):
    (tmp_path / "stops.txt").write_bytes(format_table([("x", "y", "z"), *rows], rng))
    cells = [tuple(cell.replace("\n", " ").strip() for cell in row) for row in rows]
    assert Feed(tmp_path).read_table("stops", ["x", "y", "z"]).rows() == list(filter(any, cells))


@pytest.fixture
def feed(tmp_path):
    """A small feed that has a row in most tables."""
    toy = ToyFeed(tmp_path).clear_trips()
    toy.add_trip("one", "Ash 12:00, Birch 12:05, Cross 12:10", block_id="b", direction_id=0)
    toy.add_trip(
        "two", "Cross 12:10, Fen 12:15", "Blue", block_id="b", trip_headsign='"Fen", north'
    )
    toy.add_trip("three", "Cross 12:12, Dale 12:15, Elm 12:20")
    toy.update_rows("stop_times", {"stop_id": "Dale"}, arrival_time="", departure_time="")
    toy.update_rows("stop_times", {}, shape_dist_traveled=1)
    times = {"start_time": "06:00:00", "end_time": "07:00:00"}
    toy.add_row("frequencies", trip_id="three", **times, headway_secs=600)
    toy.add_row("calendar_dates", service_id="daily", date="20240214", exception_type=2)
    ends = {"from_stop_id": "Birch", "to_stop_id": "Dale"}
    toy.add_row("transfers", **ends, transfer_type=2, min_transfer_time=60, from_route_id="Red")
    toy.add_row(
        "pathways", **ends, pathway_mode=1, is_bidirectional=1, traversal_time=200, length=9
    )
    toy.add_row("fare_products", fare_product_id="single", amount=2, currency="EUR")
    toy.add_row("fare_leg_rules", fare_product_id="single", from_timeframe_group_id="peak")
    toy.add_row("timeframes", timeframe_group_id="peak", service_id="daily", **times)
    return toy


@pytest.mark.parametrize("seed", range(10))
def test_any_formatting_and_column_order_gives_the_same_network(feed, seed):
    expected, rng = encode_timetable(feed.import_timetable()), random.Random(seed)
    rng.shuffle(feed.tables["stop_times"])
    directory = feed.write()
    for path in sorted(directory.iterdir()):
        with path.open(newline="", encoding="utf-8") as file:
            columns = list(zip(*csv.reader(file), strict=True))
        rng.shuffle(columns)
        path.write_bytes(format_table(zip(*columns, strict=True), rng))
    assert encode_timetable(feed.import_timetable(directory)) == expected


def test_any_corrupt_cell_gives_a_valid_network_or_bad_input(feed):
    values = ["", "x", "-1", "0", "1", "4", "1e30", "nan", "2.5", "999:00:00", "Ash", "one", "\0"]
    cells = [(row, key) for rows in feed.tables.values() for row in rows for key in row]
    rng, outcomes = random.Random(0), set()
    for row, key in rng.sample(cells, 60):
        original, row[key] = row[key], rng.choice(values)
        try:
            feed.import_timetable()
            outcomes.add("imported")
        except BadInput as error:
            assert ".txt" in str(error) or "no service" in str(error), (key, row[key])
            outcomes.add("refused")
        row[key] = original
    assert outcomes == {"imported", "refused"}
