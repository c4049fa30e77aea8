"""The training harness: settings, runs, checkpoints, curves, and adding a model."""

import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import safetensors.numpy

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from tubeplan import BadInput, import_gtfs
from tubeplan.models import registry
from tubeplan.models.config import Config
from tubeplan.models.registry import MODELS
from tubeplan.models.weights import load_weights, save_weights
from tubeplan.research.training import loop
from tubeplan.research.training.checkpoint import Checkpoint, read_checkpoint
from tubeplan.research.training.loop import TrainingRun
from tubeplan.research.training.recipes import create_config
from tubeplan.research.training.train import create_runs, train_model

DOCS = Path(__file__).parents[2] / "docs"
FORMAT_1 = Path(__file__).parents[1] / "format-1"
MODEL = "gat-next-hop"
TINY = ["steps=12", "width=8", "iterations=1", "batch=8"]


@pytest.fixture
def train(toy, cli):
    import_gtfs(toy.write(), "toy")

    def run(*arguments, model=MODEL, exit_code=0):
        settings = [f"--set={setting}" for setting in TINY]
        return cli(
            "train",
            "--network",
            "toy",
            "--model",
            model,
            *settings,
            *arguments,
            exit_code=exit_code,
        )

    return run


def read_tensors(directory, model=MODEL):
    return {name: t.tobytes() for name, t in load_weights(model, directory).parameters.items()}


def read_curves(directory, model=MODEL):
    rows = csv.DictReader((directory / f"{model}.curves.csv").read_text().splitlines())
    return [(row["stage"], int(row["step"]), row["measure"], float(row["value"])) for row in rows]


def create_interrupter(target_stage, target_step):
    def report(stage, done, total, note=""):
        if (stage, done) == (target_stage, target_step):
            signal.raise_signal(signal.SIGINT)

    return report


@pytest.fixture(autouse=True)
def default_sigint_handler():
    """Restore SIGINT, which a shell's background jobs ignore."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("gat-change", "colour=red", "no setting 'colour'"),
        ("gat-change", "steps=many", "steps must be a whole number"),
        ("gat-change", "steps=0", "from 1 to"),
        ("gat-change", "learning-rate=nan", "learning_rate must be a number"),
        ("gat-change", "tied=2", "true or false"),
        ("gat-change", "heads=7", "multiple of heads"),
        ("gat-change", "labels=imitation", "no setting 'labels'"),
        ("gat-change", "scheduled_sampling=0.5", "no setting 'scheduled_sampling'"),
        ("gat-station", "polish_steps=10", "no setting 'polish_steps'"),
        ("next-hop", "iterations=3", "no setting 'iterations'"),
        (MODEL, "labels=imitation temperature_seconds=5", "nothing with labels=imitation"),
        (MODEL, "max_changes=1", "nothing with labels=soft"),
        (MODEL, "iterations=0 dropout=0.1", "nothing with iterations=0"),
        (MODEL, "iterations=1 tied=false", "nothing with iterations=1"),
        (MODEL, "smooth_masked=true", "nothing with label_smoothing=0"),
    ],
)
def test_a_setting_that_is_bad_or_would_do_nothing_is_refused(model, settings, message):
    with pytest.raises(BadInput, match=message):
        create_config(model, settings=settings.split())


def test_every_setting_belongs_to_a_model_and_is_documented():
    used_settings = {setting for model in MODELS.values() for setting in model.settings}
    assert used_settings == set(Config._fields) - {"model", "profile", "seed"}
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    assert [setting for setting in used_settings if f"`{setting}`" not in manual] == []
    for model in MODELS.values():
        assert {*model.dev, *model.full} <= set(model.settings)


def test_training_is_seeded_and_each_run_gets_its_own_directory(train, home):
    for seed in (1, 1, 2):
        train("--seed", seed)
    runs = [
        (load_weights(MODEL, f).config.seed, str(read_tensors(f)))
        for f in (home / "runs").iterdir()
    ]
    assert (len(runs), len(set(runs)), len({learned for _, learned in runs})) == (3, 2, 2)


def test_a_run_saves_its_curves_and_only_its_own_settings(train, tmp_path):
    train("--out", out := tmp_path / "run", "--set", "steps=40")
    assert sorted(path.name.removeprefix(MODEL) for path in out.iterdir()) == [
        *(".curves.csv", ".curves.svg", ".safetensors")
    ]
    points = {(measure, step): value for _, step, measure, value in read_curves(out)}
    assert set(points) == {(m, s) for m in ("loss", "success", "optimal") for s in range(2, 41, 2)}
    assert points["loss", 40] < points["loss", 2]
    with safetensors.safe_open(out / f"{MODEL}.safetensors", "numpy") as file:
        about = json.loads(file.metadata()["tubeplan"])
    assert set(about["config"]) == {"model", "profile", "seed", *MODELS[MODEL].settings}
    assert points["optimal", 40] == about["record"]["scores"][0]["optimal"]
    assert (
        "validation optimal" in ElementTree.parse(out / f"{MODEL}.curves.svg").getroot().itertext()
    )


def test_out_overwrites_only_when_asked(train, tmp_path):
    train("--out", out := tmp_path / "run")
    first = read_tensors(out)
    assert "--replace" in train("--out", out, "--seed", 1, exit_code=2).stderr
    train("--out", out, model="gat-line")
    assert read_tensors(out) == first
    train("--out", out, "--seed", 1, "--replace")
    assert read_tensors(out) != first


def test_a_stopped_run_resumes_to_the_same_weights_and_curves(train, cli, tmp_path, monkeypatch):
    options = "--model", "gat-line", "--set", "dropout=0.2", "--set", "scheduled_sampling=0.5"
    train(*options, "--out", uninterrupted := tmp_path / "whole", model="gat-station")
    with monkeypatch.context() as patch:
        report = create_interrupter("gat-station", 5)
        patch.setattr("tubeplan.output.progress._log_progress", lambda _, *row: report(*row))
        stopped = train(
            *options, "--out", out := tmp_path / "a run", model="gat-station", exit_code=130
        )
    assert f"tubeplan train --resume '{out}'" in stopped.stderr
    assert read_checkpoint(out / "gat-station.checkpoint").stages["gat-station"]["done"] == 5
    assert "--resume" in train("--out", out, model="gat-station", exit_code=2).stderr
    assert "only --device" in cli("train", "--resume", out, "--seed", 0, exit_code=2).stderr
    assert "gat-station: 3/12" not in cli("train", "--resume", out).stderr
    for model in ("gat-station", "gat-line"):
        assert read_tensors(out, model) == read_tensors(uninterrupted, model)
        assert read_curves(out, model) == read_curves(uninterrupted, model)
    assert "no unfinished run" in cli("train", "--resume", out, exit_code=2).stderr


def fit_in_stages(checkpoint, report):
    run = TrainingRun(checkpoint, report=report)
    first, second = torch.nn.Linear(4, 4).double(), torch.nn.Linear(4, 1).double()
    parameters = [dict(m.named_parameters(name)) for name, m in (("a", first), ("b", second))]
    run.fit("first", parameters[0], lambda _: first(torch.randn(8, 4).double()).cos().mean())
    inputs = first(torch.tensor(run.random.random((32, 4)))).detach()

    def compute_loss(rows=slice(None)):
        return (second(inputs[rows]).tanh()[:, 0] - inputs[rows, 0].sin()).square().mean()

    run.fit(
        "second",
        parameters[1],
        lambda step: compute_loss(run.batch(32, step)) * run.random.random(),
    )
    run.polish("second", parameters[1], compute_loss)
    return [tensor.tolist() for group in parameters for tensor in group.values()]


@pytest.mark.parametrize("stop", [("first", 3), ("first", 9), ("second", 5), ("second, polish", 1)])
def test_a_run_of_several_stages_resumes_in_any_of_them(tmp_path, stop):
    def create_checkpoint():
        return Checkpoint(tmp_path / "run", Config("any", steps=9, polish_steps=30, batch=8), "", 0)

    steps = []
    uninterrupted = fit_in_stages(create_checkpoint(), lambda *step: steps.append(step[:2]))
    with pytest.raises(KeyboardInterrupt):
        fit_in_stages(create_checkpoint(), create_interrupter(*stop))
    remaining_steps, steps = steps[steps.index(stop) + 1 :], []
    assert (
        fit_in_stages(read_checkpoint(tmp_path / "run"), lambda *s: steps.append(s[:2]))
        == uninterrupted
    )
    assert steps == remaining_steps


def test_a_crash_loses_only_the_steps_since_the_last_checkpoint(train, tmp_path, monkeypatch):
    def raise_at_step_7(stage, done, total, note=""):
        if done == 7:
            raise MemoryError

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    (checkpoint,) = create_runs([create_config(MODEL, settings=TINY)], "toy", tmp_path)
    with pytest.raises(MemoryError):
        train_model(checkpoint, report=raise_at_step_7)
    assert read_checkpoint(checkpoint.path).stages[MODEL]["done"] == 6


def test_resuming_refuses_a_damaged_checkpoint_or_a_changed_network(train, toy, cli, tmp_path):
    (checkpoint,) = create_runs([create_config(MODEL, settings=TINY)], "toy", tmp_path)
    toy.add_line("Green", ["Ash", "Gorse"], headway=10, hop_minutes=4)
    import_gtfs(toy.write(), "toy", replace=True)
    assert "toy has changed" in cli("train", "--resume", tmp_path, exit_code=2).stderr
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-9])
    assert "is damaged" in cli("train", "--resume", tmp_path, exit_code=2).stderr


def test_a_run_can_start_from_other_weights(train, cli, tmp_path):
    train("--out", first := tmp_path / "first", "--seed", 3)
    train(
        "--out", unchanged := tmp_path / "still", "--start-from", first, "--set", "learning_rate=0"
    )
    assert read_tensors(unchanged) == read_tensors(first)
    assert load_weights(MODEL, unchanged).record["started_from"]["seed"] == 3
    for setting, message in ("width=16", "should have shape"), ("split=destinations", "has seen"):
        options = "--out", tmp_path / "refused", "--start-from", first, "--set", setting
        assert message in train(*options, exit_code=2).stderr
    assert "another network" in train("--start-from", "bundled", exit_code=2).stderr
    train("--start-from", FORMAT_1, "--set", "heads=2")


def test_a_diverging_run_stops_at_once(tmp_path):
    run, weight = TrainingRun(Checkpoint(tmp_path, Config("any", steps=99), "", 0)), torch.ones(1)
    with pytest.raises(BadInput, match="diverged at step 1"):
        run.fit("stage", {"weight": weight.requires_grad_()}, lambda _: (-weight).log().sum())


def test_training_takes_one_thread_unless_asked(train):
    for options, threads in (("--threads", 2), 2), ((), 1):
        train(*options, "--set", "steps=1")
        assert torch.get_num_threads() == threads


def test_the_documented_model_trains_and_routes(train, cli, tmp_path, monkeypatch):
    (entry,) = re.findall(r"(?s)```python\n(.*?)```", (DOCS / "training.md").read_text("utf-8"))
    ((name, model),) = eval(f"{{{entry}}}", vars(registry)).items()
    monkeypatch.syspath_prepend(DOCS)
    monkeypatch.setitem(MODELS, name, model._replace(code="example_model:DotModel"))
    train("--out", tmp_path, model=name)
    assert "keys.weight" in read_tensors(tmp_path, name)
    (tmp_path / "pairs.csv").write_text("from,to\nAsh,Gorse\n")
    options = "--network", "toy", "--weights", tmp_path, "--at", "2027-03-03 12:00", "--json"
    result = json.loads(cli("batch", tmp_path / "pairs.csv", "--model", name, *options).stdout)
    assert [leg["lines"] for leg in result["journeys"][0]["legs"]] == [["Red"], ["Blue"]]


def test_format_1_gets_the_settings_that_it_was_trained_under():
    hops, change = (load_weights(model, FORMAT_1).config for model in (MODEL, "gat-change"))
    assert (hops.change_seconds, hops.max_changes, hops.value_target) == (0, 4, "minutes")
    assert (change.change_seconds, change.max_changes, change.interchange_mask) == (240, 2, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "Upgrade tubeplan"),
        ({"config": {"model": MODEL, "experts": 8}}, "no setting 'experts'. Upgrade"),
        ({"config": {"model": MODEL, "iterations": 10**9}}, "iterations must be"),
        ({"config": []}, "not written by tubeplan"),
    ],
)
def test_weights_that_this_release_cannot_read_are_refused_by_name(tmp_path, change, message):
    about = {"format": 2, "config": {"model": MODEL}, "record": {}} | change
    path = tmp_path / f"{MODEL}.safetensors"
    safetensors.numpy.save_file({"x": np.ones(1)}, path, {"tubeplan": json.dumps(about)})
    with pytest.raises(BadInput, match=message):
        load_weights(MODEL, tmp_path)


def test_weights_are_saved_by_value_whatever_their_layout(tmp_path):
    transposed = np.arange(6, dtype=np.float32).reshape(2, 3).T
    save_weights(load_weights(MODEL, FORMAT_1)._replace(parameters={"x": transposed}), tmp_path)
    assert load_weights(MODEL, tmp_path).parameters["x"].tolist() == transposed.tolist()


def test_without_torch_the_default_models_load_and_the_others_say_what_to_install():
    script = """
import sys
sys.modules["torch"] = None
from tubeplan.models.registry import DEFAULT_MODELS, load_router
from tubeplan.timetable.store import load_network
print(*(load_router(name, load_network("london")).name for name in DEFAULT_MODELS))
load_router("gat-line", load_network("london"))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "next-hop change\n"
    assert "The gat-line model needs torch. Install the train extra" in result.stderr
