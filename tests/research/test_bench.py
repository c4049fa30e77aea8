"""`bench`: the bundled weights' scores, the controls, and that its metrics detect failures."""

import json
import shutil

import numpy as np
import pytest

from tubeplan.models.registry import DEFAULT_MODELS, load_router
from tubeplan.models.weights import BUNDLED_WEIGHTS
from tubeplan.research.bench import samples
from tubeplan.research.bench.accuracy import RouterVariant, measure_accuracy
from tubeplan.research.bench.all_pairs import find_scipy_paths
from tubeplan.research.bench.alternatives import measure_alternatives
from tubeplan.research.bench.metrics import compute_wilson_interval
from tubeplan.research.controls import CONTROLS, create_control
from tubeplan.research.requests import compute_best_costs
from tubeplan.routing.exact import ExactRouter
from tubeplan.routing.objective import Candidate
from tubeplan.routing.request import SearchResult


@pytest.fixture(scope="module")
def testbed(london):
    return samples.Testbed(london.network)


@pytest.fixture(scope="module")
def typical_samples(testbed):
    return list(testbed.draw_samples(stride=24))


def measure_routers(routers, request_samples):
    variants = [RouterVariant(router, {"model": router.name}) for router in routers]
    return list(measure_accuracy(request_samples, variants, "test"))


def test_typical_underground_journeys_are_optimal(london, typical_samples):
    for row in measure_routers(
        [load_router(model, london.network) for model in DEFAULT_MODELS], typical_samples
    ):
        assert row["pairs"] > 3000
        assert row["optimal"] == 1


def test_on_the_timetable_both_models_beat_the_hand_written_sum(london):
    greedy = [load_router(model, london.network, beam=1) for model in DEFAULT_MODELS]
    request_samples = samples.draw_timetabled_samples(london.network, seeds=1, dates=1, origins=2)
    control_row, *models = measure_routers(
        [create_control("sum", greedy[0]), *greedy], request_samples
    )
    for row in models:
        assert row["success"] == 1
        assert row["optimal"] >= 0.93 > control_row["optimal"]


def test_an_untrained_model_fails(london, typical_samples):
    router = load_router("change", london.network, beam=1)
    sample = samples.Sample(
        typical_samples[0].network,
        typical_samples[0].pairs[::20],
        typical_samples[0].requests[::20],
    )
    untrained, trained = measure_routers([create_control("untrained", router), router], [sample])
    assert untrained["optimal"] < 0.5 < 0.99 < trained["optimal"]


def test_alternatives_are_found(london, testbed):
    row = measure_alternatives(testbed, load_router("change", london.network), pairs=80)
    assert row["alternatives"] >= 10
    assert row["alternatives_found"] >= 0.9


class AlteredRouter:
    """The exact router, with `alter_path` applied to each path."""

    name, fixed_map = "change", False

    def __init__(self, alter_path):
        self.alter_path = alter_path

    def plan(self, network, requests):
        return [
            SearchResult([Candidate(0, 0, path) for path in self.alter_path(found.paths[0])])
            for found in ExactRouter().plan(network, requests)
        ]


def test_a_disconnected_path_is_a_failure(typical_samples):
    def truncate_path(path):
        return [path._replace(rides=path.rides[:1])]

    complete, short, second = measure_routers(
        [
            AlteredRouter(lambda path: [path]),
            AlteredRouter(truncate_path),
            AlteredRouter(lambda p: [*truncate_path(p), p]),
        ],
        typical_samples[:1],
    )
    direct = np.mean([len(path.rides) == 1 for path in typical_samples[0].optimum])
    assert (complete["optimal"], complete["in_beam"]) == (1, 1)
    assert short["success"] == short["in_beam"] == direct < 0.5
    assert (second["optimal"], second["in_beam"]) == (direct, 1)


def test_scipy_paths_have_the_optimal_cost(typical_samples):
    sample = typical_samples[0]
    paths = [found.paths for found in find_scipy_paths(sample.network, sample.requests)]
    assert (
        compute_best_costs(sample.network, sample.requests, paths) == sample.optimum_seconds
    ).all()


def test_the_interval_is_wilsons():
    assert compute_wilson_interval(0.9, 100) == pytest.approx([0.8256, 0.9448], abs=1e-4)


def test_bench_runs_every_control_and_keeps_its_keys(toy, cli):
    toy.create_planner()
    arguments = "bench", "--network", "toy", "--model", "change", "--only", "accuracy"
    report = json.loads(cli(*arguments, "--json").stdout)
    assert {row.get("control") for row in report["rows"]} == {None, *CONTROLS}
    assert report.keys() >= {"service", "hardware", "left_out", "no_route"}
    assert report["rows"][0].keys() >= {
        *("model", "scenario", "beam", "pairs", "success", "ratio", "optimal", "in_beam"),
        *("worst_excess_seconds", "expansion_failures", "wrong_routes", "by_length", "by_legs"),
        *("step_accuracy", "value_error_seconds", "seconds"),
    }
    assert "control: no-feedback" in cli(*arguments).stdout


def test_bench_compares_weights_beams_alphas_and_seeds(toy, cli, tmp_path, monkeypatch):
    toy.create_planner()
    monkeypatch.setattr(samples, "SCENARIOS", 3)
    directories = [tmp_path / "one", tmp_path / "other"]
    for directory in directories:
        directory.mkdir()
        shutil.copy(BUNDLED_WEIGHTS / "next-hop.safetensors", directory)
    printed = cli(
        *("bench", "--network", "toy", "--only", "scenarios", "--beam", 2, "--seeds", 2, "--json"),
        *("--alpha", 0, "--alpha", 1, "--weights", directories[0], "--weights", directories[1]),
    ).stdout
    rows = [row for row in json.loads(printed)["rows"] if row["scenario"].endswith("timetabled")]
    assert [(row["weights"], row["alpha"], row["beam"]) for row in rows] == [
        (str(directory), alpha, 2) for directory in directories for alpha in (0, 1)
    ]
    assert all(len(row["optimal_by_seed"]) == 2 for row in rows)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (("--ablate", "luck"), "no control"),
        (("--beam", 0), "--beam must be from 1"),
        (("--alpha", "nan"), "--alpha must be from 0"),
        (("--seeds", 0), "--seeds must be from 1"),
        (("--weights", "nowhere"), "no weights in nowhere"),
    ],
)
def test_bad_options_are_refused(cli, option, message):
    assert message in cli("bench", *option, exit_code=2).stderr
