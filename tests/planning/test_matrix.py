import csv
import io
import random
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from toy_streets import ToyStreets

from tubeplan import BadInput, Result
from tubeplan.routing.scan_plan import ScanTask

AT = "2027-03-03 08:10"
RAIL_MODES = "tube,dlr,overground,elizabeth,tram,rail"
TOY_AT = "2024-02-14 12:00"
POINTS = ["SW9 8HE", "SW9 9SL", "British Museum", "N1 9GU", (51.4826, -0.0077), (51.4869, -0.0083)]


def route_pairs(planner, origins, destinations, **options):
    """What `route` gives for each pair."""
    pairs = [(a, b) for a in origins for b in destinations]
    answers = list(planner.batch(pairs, model="exact", **options))
    minutes = [each.optimum.minutes if isinstance(each, Result) else np.nan for each in answers]
    return np.reshape(minutes, (len(origins), -1))


@pytest.mark.parametrize(
    "options",
    [
        {"at": AT, "modes": ()},
        {"arrive_by": AT, "modes": ()},
        {"at": AT, "prefer": "fastest"},
        {"at": "2027-03-07 23:50", "prefer": "fastest"},
        {"at": AT, "prefer": "fewest-changes", "avoid_lines": ["Jubilee"]},
        {"at": AT, "prefer": "least-walking"},
        {"at": AT, "max_changes": 1, "modes": "tube"},
        {"at": AT, "step_free": True},
        {"at": AT, "via": "Bank", "modes": "tube,dlr"},
        {"arrive_by": AT},
        {"arrive_by": AT, "prefer": "least-walking", "avoid_stations": ["Stratford"]},
        {"at": AT, "last": True, "modes": "tube"},
        {"at": AT, "first": True, "modes": "tube"},
    ],
    ids=str,
)
def test_one_start_gives_the_minutes_of_route(london, options):
    options = {"modes": RAIL_MODES, **options}
    usable = [s.id for s in london.stations(modes=options["modes"])]
    places = [*random.Random(str(options)).sample(usable, 5), "Bank", "Monument", *POINTS[::4]]
    if options.keys() & {"first", "last"}:  # `route` plans a short walk at `at`, with no edge
        places = ["Epping", "Oval", "Bank", "Amersham", "Regent's Park", "Baker Street", "N1 9GU"]
    found = london.matrix(places, window=0, **options).minutes
    np.testing.assert_array_equal(found, route_pairs(london, places, places, **options))
    assert np.isfinite(found).sum() > 2 * len(places)


def test_the_walk_alone_is_that_of_route(london):
    places, options = (
        [*POINTS, "Brixton", "Bayswater", "Queensway"],
        {"prefer": "fastest", "at": AT},
    )
    found = london.matrix(places, window=0, **options).minutes
    np.testing.assert_array_equal(found, route_pairs(london, places, places, **options))
    assert not london.route(*places[-2:], **options).optimum.rides


@pytest.mark.parametrize("options", [{}, {"max_changes": 0}, {"prefer": "least-walking"}], ids=str)
@pytest.mark.parametrize("sizes", [(3, 8), (8, 3)])
def test_typical_minutes_are_those_of_route(london, options, sizes):
    places = ["Oval", "Angel", "Soho", "Bank", "Kilburn", "Mile End", "Euston", "Earl's Court"]
    ends = [places[:size] for size in sizes]
    options = {"at": AT, "typical": True, "modes": "tube", **options}
    expected = route_pairs(london, *ends, **options)
    np.testing.assert_array_equal(london.matrix(*ends, **options).minutes, expected)


def create_random_network(toy, seed):
    """Lines that are rare, loop, or have hops and changes of no time at all."""
    generator = random.Random(seed)
    names = [f"S{number}" for number in range(9)]
    for number, name in enumerate(names):
        toy.add_stop(name, 5 + 3 * (number // 3), 3 * (number % 3))
        change = {"transfer_type": 2, "min_transfer_time": generator.choice([0, 0, 90])}
        toy.add_row("transfers", from_stop_id=name, to_stop_id=name, **change)
    for line in range(6):
        stops = generator.sample(names, 4)
        hours = generator.choice([(6, 22), (11, 13), (17, 19), (5, 7)])
        every, hop = generator.choice([7, 10, 50]), generator.choice([0, 0, 1, 4])
        toy.add_line(
            f"L{line}", stops + stops[: line % 2], every, hop, hours, generator.random() < 0.6
        )
    return toy.create_planner(), [*names, "Ash"]


def force_direction(monkeypatch, is_forward):
    def plan_scans(is_open, mark_starts):
        origins, destinations = (np.arange(size, dtype=np.int32) for size in is_open.shape)
        return [ScanTask(origins, destinations, mark_starts(origins) if is_forward else None)]

    monkeypatch.setattr("tubeplan.routing.matrix.plan_scans", plan_scans)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("is_forward", [True, False])
def test_a_window_longer_than_a_scan_has_lanes_matches_single_starts(
    toy, monkeypatch, seed, is_forward
):
    planner, places = create_random_network(toy, seed)
    places += map(tuple, np.random.default_rng(seed).uniform((0.05, 0), (0.11, 0.06), (30, 2)))
    key, step = ("arrive_by", -1) if seed % 2 else ("at", 1)
    prefer = ["balanced", "fastest", "fewest-changes", "least-walking"][seed // 2]
    compute_matrix = partial(planner.matrix, places, prefer=prefer)
    starts = [datetime(2024, 2, 14, 12, 20) + timedelta(minutes=step * each) for each in range(45)]
    singles = np.array([compute_matrix(window=0, **{key: start}).minutes for start in starts])
    expected = np.percentile(np.nan_to_num(singles, nan=1e9), [50, 0, 85], axis=0)
    force_direction(monkeypatch, is_forward)
    for within in (None, 35):
        actual = compute_matrix(
            window=45, percentiles=[0, 85], within_minutes=within, **{key: starts[0]}
        )
        np.testing.assert_allclose(
            [actual.minutes, *actual.percentiles.values()],
            np.where(expected > (within or 1e6) + 1e-4, np.nan, expected),
            atol=1e-3,
        )
        assert np.isfinite(actual.minutes).sum() > 2 * len(places)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("is_forward", [True, False])
def test_a_window_is_the_percentiles_of_its_starts(toy, monkeypatch, seed, is_forward):
    force_direction(monkeypatch, is_forward)
    planner, places = create_random_network(toy, seed)
    key, step = ("arrive_by", -1) if seed % 2 else ("at", 1)
    start = datetime(2024, 2, 14, 12, 48)
    options = {
        "prefer": "fastest" if seed < 4 else "balanced",
        "max_changes": [None, None, 1, 2][seed % 4],
    }
    each = [
        route_pairs(
            planner, places, places, **options, **{key: start + timedelta(minutes=step * minute)}
        )
        for minute in range(6)
    ]
    expected = np.percentile(np.where(np.isfinite(each), each, 1e9), [50, 10, 100], axis=0)
    for within in (None, 20):
        found = planner.matrix(
            places,
            window=6,
            percentiles=[10, 100],
            within_minutes=within,
            **options,
            **{key: start},
        )
        within_limit = np.where(expected > (within or 1e6), np.nan, expected)
        np.testing.assert_allclose(
            [found.minutes, *found.percentiles.values()], within_limit, atol=1e-3
        )


@pytest.mark.parametrize("key", ["at", "arrive_by"])
def test_a_cell_does_not_depend_on_the_size_of_its_table(london, monkeypatch, key):
    places = random.Random(1).sample([station.id for station in london.stations()], 40)
    compute_matrix = partial(london.matrix, window=0, modes=RAIL_MODES, **{key: AT})
    whole = compute_matrix(places).minutes
    monkeypatch.setattr("tubeplan.planning.travel_times.TILE_PAIRS", 100)
    monkeypatch.setattr("tubeplan.planning.travel_times.MIN_TILE_PLACES", 16)
    np.testing.assert_array_equal(compute_matrix(places), whole)
    np.testing.assert_array_equal(compute_matrix(places[:2], places), whole[:2])
    np.testing.assert_array_equal(compute_matrix(places, places[:2]), whole[:, :2])


def test_route_and_matrix_share_one_horizon(toy):
    toy.clear_trips().add_trip("sleeper", "Ash 13:00, Elm 40:00")
    toy.add_trip("late", "Fen 12:30, Gorse 12:40", "Blue")
    toy.update_rows("calendar", {}, thursday=0)
    planner, places = toy.create_planner(), ["Ash", "Elm", "Fen", "Gorse"]
    for at, minutes in ("2024-02-14 12:00", 28 * 60), ("2024-02-15 12:40", np.nan):
        found = planner.matrix(places, window=0, at=at).minutes
        np.testing.assert_array_equal(found, route_pairs(planner, places, places, at=at))
        np.testing.assert_array_equal(found[0, 1], minutes)
    assert found[2, 3] == 24 * 60


def test_a_few_origins_get_their_rows_of_the_whole(london):
    whole, rows = london.matrix(at=AT, window=5, modes="tube"), [3, 150]
    few = london.matrix(
        [whole.origins[r] for r in rows], whole.origins, at=AT, window=5, modes="tube"
    )
    np.testing.assert_array_equal(few, whole.minutes[rows])
    assert whole.minutes.shape == (len(london.stations(modes="tube")),) * 2


def test_the_median_is_over_an_hour_of_starts(toy):
    found = toy.create_planner().matrix(
        {"home": "Ash"}, {7: "Elm"}, at=TOY_AT, percentiles=[0, 100]
    )
    assert (found.origins, found.destinations) == (("home",), (7,))
    assert [each.item() for each in (found.minutes, *found.percentiles.values())] == [12.5, 8, 17]
    with pytest.raises(ValueError, match="read-only"):
        found.minutes[0, 0] = 1


def test_places_taken_loosely_are_named(london):
    typo, area = london.matrix(["Cockfostrs", "E14"], at=AT, window=0).notices
    assert "'Cockfostrs': Cockfosters" in typo
    assert "E14 is an area" in area


def test_an_array_of_points_and_a_place_that_fails_alone(london):
    points = np.array([[51.5074, -0.1278], [np.nan, 0], [51.5416, -0.0034]])
    found = london.matrix(points, ["Oval", None], at=AT, window=0)
    assert np.isfinite(found.minutes).tolist() == [[True, False], [False, False], [True, False]]
    assert len(found.errors) == 2


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ([["nowhere"] * 20_000], {}, "400,000,000 values"),
        ([[]], {}, "no origins"),
        ([["Qwxzzy"]], {}, "Qwxzzy"),
        ([], {"percentiles": [101]}, "percentile"),
        ([], {"percentiles": [10], "typical": True}, "typical"),
        ([], {"within_minutes": -1}, "from 0 up"),
    ],
)
def test_bad_questions_name_the_cause(london, arguments, options, cause):
    with pytest.raises(BadInput, match=cause):
        london.matrix(*arguments, at=AT, **options)


@pytest.fixture
def matrix(cli, tmp_path):
    def run(*tables, more=(), exit_code=0):
        paths = [tmp_path / f"{number}.csv" for number in range(len(tables))]
        for path, table in zip(paths, tables, strict=True):
            path.write_text(table, "utf-8")
        return cli("matrix", *paths, "--at", AT, "--window", 3, *more, exit_code=exit_code)

    return run


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.mark.parametrize(
    "table",
    [
        "id,lat,lon\n007,51.5,-0.125\n",
        "Latitude;Longitude;Site ID;name\n51,5;-0,125;007;Oval\n",
        'Homes\n\nname,place\n007,"51.5,-0.125"\n',
    ],
)
def test_tables_keep_their_ids(matrix, london, table):
    expected = london.matrix((51.5, -0.125), "E14 5AB", at=AT, window=3).minutes.item()
    found = rows(matrix(table, "postcode\nE14 5AB\n"))
    assert found == [{"from": "007", "to": "E14 5AB", "minutes": f"{expected:.2f}"}]


def test_a_row_that_is_not_found_is_named_and_left_blank(matrix):
    result = matrix("id,station\n=a,Oval\nb,Qwxzzy\n", exit_code=1)
    assert [(row["from"], row["minutes"]) for row in rows(result)][:2] == [
        ("'=a", "0.00"),
        ("'=a", ""),
    ]
    assert "0.csv, line 3" in result.stderr


@pytest.mark.parametrize(
    ("table", "more", "cause"),
    [
        ("a,b\n1,2\n", [], "'lat' and 'lon'"),
        ("name\n", [], "no places"),
        ("id,name\n1,Oval\n1,Bank\n", [], "lines 2 and 3"),
        ("name\nOval\n", ["--out", "m.xlsx"], ".parquet"),
        ("name\nOval\n", ["--out", "no/such/m.csv"], "Cannot write"),
        ("name\nOval\n", ["--percentiles", "ten"], "10,90"),
    ],
)
def test_bad_tables_and_options_name_the_cause(matrix, table, more, cause):
    assert cause in matrix(table, more=more, exit_code=2).stderr


def test_csv_and_parquet_hold_the_same_rows(toy, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("tubeplan.output.matrix.BLOCK_ROWS", 20)
    toy.import_timetable()
    arguments = "matrix", "--network", "toy", "--at", TOY_AT, "--percentiles", "10,90"
    for name in ("m.csv", "m.parquet"):
        assert not cli(*arguments, "--max-changes", 0, "--out", tmp_path / name).stdout
    table = pl.read_parquet(tmp_path / "m.parquet")
    assert table.equals(pl.read_csv(tmp_path / "m.csv"))
    assert table.columns == ["from", "to", "minutes", "p10", "p90"]
    assert {("Ash", "Elm", 12.5, 8.9, 16.1), ("Ash", "Fen", None, None, None)} < set(table.rows())
    assert len(table) == 7 * 7


def test_a_remote_point_among_the_streets_is_no_error(toy, tmp_path):
    streets = ToyStreets(tmp_path).add_way((0, 0), (0, 20_000), (20_000, 20_000))
    lake, abroad = streets.get_position(15_000, 5_000), streets.get_position(90_000, 0)
    matrix = toy.create_planner(streets=streets.write()).matrix(["Ash", lake, abroad], at=TOY_AT)
    assert [place for _, place, _ in matrix.errors] == [abroad]
    np.testing.assert_array_equal(matrix.minutes[1], [np.nan, 0, np.nan])


@pytest.mark.parametrize("options", [{"at": AT, "within_minutes": 60}, {"arrive_by": AT}], ids=str)
def test_a_limit_on_changes_is_the_same_when_checked_after_the_scan(london, monkeypatch, options):
    places = random.Random(2).sample([station.id for station in london.stations()], 40)
    compute_matrix = partial(london.matrix, places, window=10, modes=RAIL_MODES, **options)
    expected = compute_matrix(max_changes=1).minutes
    assert not np.array_equal(compute_matrix().minutes, expected, equal_nan=True)
    monkeypatch.setattr("tubeplan.routing.matrix.MIN_RARE_CHANGES", 1)
    np.testing.assert_array_equal(compute_matrix(max_changes=1).minutes, expected)
