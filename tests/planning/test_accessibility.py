import csv
import doctest
import io
import json
import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tubeplan import BadInput, Planner

AT = "2024-02-14 12:00"
DOCS = Path(__file__).parents[2] / "docs"
HOMES = "id,name\n=a,Ash\nb,Nowhere at all\nf,Fen\n"
JOBS = "name,jobs,schools\nAsh,1,\nBirch,10,1\nCross,100,1\nElm,1000,1\nElm,0.5,0\n"


@pytest.fixture
def planner(toy):
    return toy.create_planner()


@pytest.fixture
def tables(tmp_path):
    (tmp_path / "homes.csv").write_text(HOMES)
    (tmp_path / "jobs.csv").write_text(JOBS)
    return tmp_path / "homes.csv", tmp_path / "jobs.csv"


def draw_places(rng, count):
    points = map(tuple, rng.uniform(-1, 1, (count, 2)) * (0.012, 0.025))
    return [str(rng.choice(["Ash", "Cross", "Fen"])) if rng.random() < 0.2 else p for p in points]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(1, 1), (7, 30), (40, 3), (9, 300)]),
    limits=st.lists(st.integers(0, 40), min_size=1, max_size=3, unique=True),
    options=st.sampled_from(
        [
            {"at": AT},
            {"at": AT, "window": 0, "max_changes": 0},
            {"arrive_by": AT, "window": 7},
            {"at": AT, "typical": True},
            {"at": AT, "last": True},
            {"at": AT, "walk_speed": 3},
        ]
    ),
)
def test_values_are_sums_over_the_matrix_with_or_without_an_executor(
    planner, monkeypatch, seed, shape, limits, options
):
    rng = np.random.default_rng(seed)
    ends = [draw_places(rng, count) for count in shape]
    counts = {"jobs": rng.integers(0, 3, shape[1]), "area": rng.random(shape[1])}
    minutes = planner.matrix(*ends, **options).minutes
    expected = np.einsum("odl,cd->ocl", minutes[..., None] <= limits, list(counts.values()))
    monkeypatch.setattr("tubeplan.planning.travel_times.TILE_PAIRS", 20)
    monkeypatch.setattr("tubeplan.planning.travel_times.MIN_TILE_PLACES", 16)
    result = planner.accessibility(*ends, counts, limits, **options)
    np.testing.assert_allclose(result.values, expected, rtol=0, atol=1e-6)
    with ThreadPoolExecutor(2) as executor:
        shared = planner.accessibility(*ends, counts, limits, executor=executor, **options)
        shared_minutes = planner.matrix(*ends, executor=executor, **options).minutes
    np.testing.assert_array_equal(shared.values, result.values)
    np.testing.assert_array_equal(shared_minutes, minutes)


@pytest.mark.parametrize(
    ("decay", "half_life", "expected"),
    [
        ("step", None, [1, 1, 1, 1, 1]),
        ("linear", None, [1, 0.75, 0.5, 0.25, 0]),
        ("linear", 2, [1, 0.5, 0, 0, 0]),
        ("exponential", None, [1, 0.5**0.5, 0.5, 0.5**1.5, 0.25]),
        ("exponential", 2, [1, 0.5, 0.25, 0.125, 0.0625]),
        ("logistic", None, [1, 0.929896, 0.5, 0.070104, 0]),
    ],
)
def test_decay_weights_at_two_minutes_a_stop(planner, decay, half_life, expected):
    stations = ["Ash", "Birch", "Cross", "Dale", "Elm"]
    counts = dict(zip(stations, np.eye(5), strict=True))
    options = {"decay": decay, "half_life": half_life, "at": AT, "window": 0}
    values = planner.accessibility(["Ash"], stations, counts, [8, 3], **options).values[0]
    assert values[:, 0] == pytest.approx(expected, abs=1e-6)
    assert not values[2:, 1].any()


def test_the_command_writes_a_row_for_each_origin_opportunity_and_limit(planner, cli, tables):
    arguments = ["accessibility", *tables, "--opportunities", "jobs,schools", "--within", "4,8"]
    arguments += ["--at", AT, "--window", 0, "--network", "toy"]
    result = cli(*arguments, exit_code=1)
    header, *rows = csv.reader(io.StringIO(result.stdout))
    assert header == ["id", "opportunity", "within", "value"]
    assert rows[:5] == [
        ["'=a", "jobs", "4", "111"],
        ["'=a", "jobs", "8", "1111.5"],
        ["'=a", "schools", "4", "2"],
        ["'=a", "schools", "8", "3"],
        ["b", "jobs", "4", ""],
    ]
    assert "line 3" in result.stderr
    assert "1 of the values of 'schools' are blank" in result.stderr
    out, map_path = (tables[0].with_name(name) for name in ("out.parquet", "map.geojson"))
    cli(*arguments, "--out", out, "--map", map_path, exit_code=1)
    assert pl.read_parquet(out).row(1) == ("=a", "jobs", 8, 1111.5)
    found, missing, _ = json.loads(map_path.read_text())["features"]
    assert (found["geometry"]["coordinates"], found["properties"]["jobs_8"]) == ([-0.02, 0], 1111.5)
    assert (missing["geometry"], missing["properties"]["jobs_8"]) == (None, None)
    cli(*arguments, "--out", tables[1], exit_code=2)
    assert tables[1].read_text() == JOBS


def test_frames_go_in_and_come_out(planner):
    pd = pytest.importorskip("pandas")
    columns = {"id": [7, 8], "name": ["Ash", "Elm"], "jobs": [1, 2]}
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns)):
        result = planner.accessibility(frame, None, "jobs", 5, at=AT)
        expected = [(7, "jobs", 5, 1), (8, "jobs", 5, 2)]
        assert result.to_polars().rows() == expected
        assert list(result.to_pandas().itertuples(index=False, name=None)) == expected
        matrix = planner.matrix(frame, at=AT, window=0, within_minutes=5)
        assert matrix.to_polars().rows()[:2] == [(7, 7, 0), (7, 8, None)]
        assert matrix.to_pandas()["minutes"].isna().tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"opportunities": "homes"}, "no column 'homes'"),
        ({"opportunities": "name"}, "not a number"),
        ({"opportunities": []}, "at least one column"),
        ({"opportunities": {"jobs": [1]}}, "5 finite numbers"),
        ({"destinations": ["Ash"]}, "not a table"),
        ({"within_minutes": []}, "within_minutes"),
        ({"within_minutes": [30, -1]}, "within_minutes"),
        ({"decay": "cubic"}, "decay must be one of"),
        ({"half_life": 10}, "half_life"),
        ({"executor": 4}, "executor must be"),
    ],
)
def test_bad_arguments_are_named(planner, tables, arguments, message):
    usual = {"origins": tables[0], "destinations": tables[1], "opportunities": "jobs", "at": AT}
    with pytest.raises(BadInput, match=message):
        planner.accessibility(**usual | arguments)


def test_a_map_of_a_change_separates_gains_from_losses(planner, tmp_path):
    places = ["Ash", "Birch", "Fen"]
    before, after = (
        planner.accessibility(places, None, {"jobs": jobs}, 1, at=AT)
        for jobs in ([50, 5, 0], [20, 5, 60])
    )
    planner.draw(after.subtract(before), path := tmp_path / "map.svg")
    root = ElementTree.parse(path)
    meanings = [text.text for text in root.iterfind("{*}text[@font-size='13']")]
    fills = [swatch.get("fill") for swatch in root.iterfind("{*}rect[@rx='4']")]
    legend = dict(zip(fills, meanings, strict=True))
    assert [legend[dot.get("fill")] for dot in root.iterfind("{*}circle")] == [
        "-30 to -20",
        "0",
        "50 to 60",
    ]
    with pytest.raises(BadInput, match="same origins"):
        after.subtract(before._replace(origins=("Ash",)))


def test_a_planner_pickles_as_a_reference(toy, planner):
    pickled = pickle.dumps(planner)
    assert len(pickled) < 1000
    assert pickle.loads(pickled).route("Ash", "Fen", at=AT) == planner.route("Ash", "Fen", at=AT)
    with pytest.raises(BadInput, match="network's name"):
        pickle.dumps(Planner(planner.network))


def check_executor(planner, executor):
    ends = [draw_places(np.random.default_rng(count), count) for count in (9, 20)]
    for method, more, field in (
        (planner.matrix, (), "minutes"),
        (planner.accessibility, ({"jobs": range(20)}, [10, 20]), "values"),
    ):
        results = [method(*ends, *more, at=AT, executor=each) for each in (None, executor)]
        np.testing.assert_array_equal(*(getattr(result, field) for result in results))


def test_worker_processes_agree_and_refuse_a_replaced_network(toy, planner):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        check_executor(planner, executor)
        toy.add_trip("express", "Ash 12:00, Elm 12:01")
        stale = toy.create_planner()
        toy.add_trip("later", "Ash 13:00, Elm 13:01")
        toy.create_planner()
        with pytest.raises(BadInput, match="not the network"):
            stale.matrix(at=AT, executor=executor)


def test_a_dask_cluster_agrees(planner, tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **settings,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        check_executor(planner, client.get_executor())


def test_the_documented_study_gives_the_documented_figures(tmp_path, monkeypatch):
    shutil.copytree(DOCS / "proposed-line", tmp_path / "docs/proposed-line")
    monkeypatch.chdir(tmp_path)
    page = str(DOCS / "accessibility.md")
    results = doctest.testfile(page, module_relative=False, encoding="utf-8")
    assert results.attempted
    assert not results.failed
    assert len(ElementTree.parse("study.svg").findall("{*}circle")) > 300
