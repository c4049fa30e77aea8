"""The `train` command."""

import atexit
import gc
import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from tubeplan.cli.parameters import Encoding, ModelNames
from tubeplan.cli.shell import warn
from tubeplan.errors import BadInput


def train(
    profile: Annotated[
        str | None, Option(metavar="NAME", help="dev, the default, is quick; full is thorough.")
    ] = None,
    models: ModelNames = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change one setting of the profile. Repeatable."),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: 0.")] = None,
    networks: Annotated[
        list[str] | None, Option("--network", metavar="NAME", help="An imported network.")
    ] = None,
    history_paths: Annotated[
        list[Path] | None,
        Option(
            "--history",
            metavar="FILE",
            help="How the network's trips really ran, for --model delay. "
            "Repeat it with --network to learn from several networks.",
        ),
    ] = None,
    encoding: Encoding = None,
    start_from: Annotated[
        Path | None,
        Option(metavar="DIR", help="Begin with the weights in DIR, or with the 'bundled' ones."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Default: a new one in your data directory.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite a run in --out.")] = False,
    resume: Annotated[
        Path | None, Option(metavar="DIR", help="Finish the run that was stopped in DIR.")
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu or cuda.")] = "auto",
    threads: Annotated[
        int, Option(metavar="N", min=1, max=1024, help="More help only wide models on idle cores.")
    ] = 1,
) -> None:
    """Train models, by default next-hop and change. Later answers use them only with --weights.

    \b
    Examples:
      tubeplan train --profile dev --model next-hop
      tubeplan train --model gat-next-hop --set iterations=3 --out runs/k3
      tubeplan train --model delay --network mine --history history.csv --out runs/mine
      tubeplan train --resume runs/k3
    """
    from tubeplan.models.registry import DEFAULT_MODELS, DELAY_MODEL, require_torch
    from tubeplan.models.weights import BUNDLED_WEIGHTS, get_weights_path
    from tubeplan.output.measures import show_rows
    from tubeplan.output.progress import show_progress
    from tubeplan.research.training.recipes import create_config
    from tubeplan.timetable.store import LONDON

    new_run_options = (
        *(profile, models, settings, seed, networks, history_paths, encoding),
        *(start_from, out, replace or None),
    )
    if resume and any(option is not None for option in new_run_options):
        raise BadInput("A run resumes as it began, so --resume takes only --device and --threads.")
    models = models or ([DELAY_MODEL] if history_paths else list(DEFAULT_MODELS))
    networks, history_paths = networks or [LONDON], history_paths or []
    configs = [
        create_config(model, "dev" if profile is None else profile, seed or 0, settings or ())
        for model in dict.fromkeys(models)
    ]
    _check_histories(DELAY_MODEL in models, networks, history_paths)
    if start_from == Path("bundled") and not start_from.is_dir():
        start_from = BUNDLED_WEIGHTS
    with require_torch("Training"):
        from tubeplan.research.training.checkpoint import HistorySource
        from tubeplan.research.training.train import (
            create_runs,
            load_unfinished_runs,
            pick_device,
            train_model,
        )

    # triton, which torch imports, reports leaks at exit if its objects are frozen out of the GC.
    atexit.register(gc.unfreeze)
    torch_device = pick_device(device)
    if resume:
        checkpoints = load_unfinished_runs(resume)
    else:
        histories = [
            HistorySource(network, str(path.absolute()), encoding)
            for network, path in zip(networks, history_paths, strict=False)
        ]
        checkpoints = create_runs(
            configs, networks[0], out, start_from, replace=replace, histories=histories
        )
    directory = checkpoints[0].path.parent
    try:
        for checkpoint in checkpoints:
            with show_progress(log_when_piped=True) as report:
                weights = train_model(checkpoint, torch_device, report, threads, warn)
            show_rows(weights.record["scores"])
            model, seconds = weights.config.model, weights.record["training_seconds"]
            print(f"Trained {model} in {seconds:.0f} s: {get_weights_path(directory, model)}")
            print(f"Its learning curves: {directory / model}.curves.svg and .csv")
    except KeyboardInterrupt:
        warn(f"Stopped. To carry on: tubeplan train --resume {shlex.quote(str(directory))}")
        raise
    print(f"To use them: --weights {shlex.quote(str(directory))}")


def _check_histories(trains_delay: bool, networks: list[str], history_paths: list[Path]) -> None:
    if trains_delay and not history_paths:
        raise BadInput("The delay model learns from a table: give --history FILE.")
    if history_paths and not trains_delay:
        raise BadInput("Only --model delay takes --history.")
    if len(networks) != max(1, len(history_paths)):
        raise BadInput("Give one --network, or one for each --history in the same order.")
    for path in history_paths:
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise BadInput(f"--history must be a file, which a resumed run rereads, not {path}.")
