"""Training the delay model, and what its weights change."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from toy_history import build_railway, list_history_rows, write_history

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from tubeplan import Planner
from tubeplan.models.delay import features
from tubeplan.models.delay.model import DelayModel, list_shapes, run_network
from tubeplan.models.weights import load_weights
from tubeplan.research.training.checkpoint import HistorySource
from tubeplan.research.training.recipes import create_config
from tubeplan.research.training.train import create_runs


def get_delay(day, trip_id):
    """Morning feeders run 8 to 10 minutes late. Every other trip is on time."""
    kind, hour, *_ = trip_id.split("-")
    return 8 + day % 3 if kind == "feeder" and int(hour) in (7, 9, 10) else 0


@pytest.fixture
def history_path(toy, tmp_path):
    build_railway(toy).import_timetable()
    return write_history(tmp_path / "history.csv", list_history_rows(toy, 8, get_delay))


@pytest.fixture
def train(cli, history_path, tmp_path):
    def run(*arguments, exit_code=0):
        options = "--network", "toy", "--history", history_path, "--out", tmp_path / "run"
        return cli(
            "train",
            "--model",
            "delay",
            *options,
            "--device",
            "cpu",
            *arguments,
            exit_code=exit_code,
        )

    return run


def test_trained_weights_learn_which_trips_run_late(train, cli, history_path, tmp_path):
    assert "using the columns 'date'" in train("--set", "steps=200", "--set", "batch=128").stderr
    weights = load_weights("delay", directory := tmp_path / "run")
    assert weights.record["histories"][0]["last_date"] == "2024-02-06"
    score = weights.record["scores"][0]
    assert (score["scenario"], score["crps_gain"] > 0.6) == (
        "Toy, 2024-02-07 to 2024-02-08",
        True,
    )
    assert "crps_minutes" in (directory / "delay.curves.csv").read_text()

    planner = Planner("toy", directory)  # which holds delay weights alone
    late, punctual = (planner.route("Ash", "Gorse", at=f"2024-03-01 {h}:00") for h in (9, 13))
    assert (late.recommended.depart.minute, punctual.recommended.depart.minute) == (10, 30)
    assert (
        late.optimum.legs[1].miss_probability
        > 0.9
        > 0.1
        > punctual.optimum.legs[1].miss_probability
    )

    options = "--network", "toy", "--history", history_path, "--weights", directory
    report = json.loads(
        cli("bench", "--only", "replay", *options, "--journeys", 30, "--json").stdout
    )
    assert report["days"] == ["2024-02-07", "2024-02-08"]
    trained = next(row for row in report["rows"] if row["scenario"] == "trained weights")
    assert trained["minutes_saved"] > 0
    assert trained["crps_gain"] == pytest.approx(score["crps_gain"])
    assert "Missed changes" in ElementTree.parse(report["plot"]).getroot().itertext()


def test_validation_days_do_not_affect_the_weights(train, toy, history_path, tmp_path):
    def train_tensors():
        train("--set", "steps=5", "--replace")
        parameters = load_weights("delay", tmp_path / "run").parameters
        return {name: tensor.tobytes() for name, tensor in parameters.items()}

    first = train_tensors()
    rows = list_history_rows(toy, 8, lambda day, trip: get_delay(day, trip) + 20 * (day >= 6))
    write_history(history_path, rows)
    assert train_tensors() == first


def test_numpy_and_torch_give_the_same_prediction(toy):
    weights, timetable = load_weights("delay"), build_railway(toy).import_timetable()
    calls = features.list_trip_calls(timetable, np.arange(5))
    inputs = np.pad(features.build_timetable_features(timetable, calls), ((0, 0), (3, 0)))
    parameters = {
        name: torch.tensor(weights.parameters[name]) for name in list_shapes(weights.config)
    }
    expected = run_network(parameters, torch.tensor(inputs)).quantiles.numpy()
    actual = DelayModel(weights, timetable).predict_calls(calls.trip, calls.position).quantiles
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=0.1)


def test_bad_arguments_are_refused_and_leave_no_checkpoint(train, cli, toy, history_path, tmp_path):
    assert "--history FILE" in cli("train", "--model", "delay", exit_code=2).stderr
    assert (
        "Only --model delay"
        in cli("train", "--model", "change", "--history", "x", exit_code=2).stderr
    )
    assert "one for each --history" in train("--history", history_path, exit_code=2).stderr
    write_history(history_path, list_history_rows(toy, 1, get_delay))
    assert "validation_share=0" in train(exit_code=2).stderr
    assert not list((tmp_path / "run").iterdir())
    train("--set", "validation_share=0", "--set", "steps=2")
    options = "--network", "toy", "--history", history_path, "--weights", tmp_path / "run"
    assert "every day" in cli("bench", "--only", "replay", *options, exit_code=2).stderr


def test_resuming_refuses_a_changed_history(cli, toy, history_path, tmp_path):
    histories = [HistorySource("toy", str(history_path))]
    create_runs(
        [create_config("delay", settings=["steps=2"])], "toy", tmp_path / "run", histories=histories
    )
    content = history_path.read_bytes()
    history_path.write_bytes(content + b"\n")
    assert "has changed" in cli("train", "--resume", tmp_path / "run", exit_code=2).stderr
    history_path.write_bytes(content)
    assert "Trained delay" in cli("train", "--resume", tmp_path / "run").stdout
