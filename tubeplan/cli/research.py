"""The `bench` and `history` commands."""

from pathlib import Path
from typing import Annotated

import typer

from tubeplan.cli.parameters import AsJson, Encoding, ModelNames, NetworkName
from tubeplan.cli.shell import print_json, warn
from tubeplan.errors import BadInput

REPLAY = "replay"


def bench(
    models: ModelNames = None,
    weights: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="What `train --out DIR` wrote. Repeat it to compare runs."
        ),
    ] = None,
    network: NetworkName = "london",
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART",
            help="accuracy, timetabled, scenarios, alternatives, speed, slow-speed or replay. "
            "Repeatable.",
        ),
    ] = None,
    answers: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also compare with TfL Journey Planner answers."),
    ] = None,
    beam: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Beam width: 1 and 5. Repeatable.")
    ] = None,
    alpha: Annotated[
        list[float] | None,
        typer.Option(metavar="A", help="The weight of a minute in the search: 0.1. Repeatable."),
    ] = None,
    ablate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CONTROL",
            help="Only these controls, at every beam: sum, look-ahead-sum, policy-alone, "
            "value-alone, no-feedback, untrained-heads or untrained. Repeatable.",
        ),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="Pool this many samples of random requests.")
    ] = 1,
    history_path: Annotated[
        Path | None,
        typer.Option("--history", metavar="FILE", help="How the trips really ran, for replay."),
    ] = None,
    encoding: Encoding = None,
    journey_count: Annotated[
        int | None,
        typer.Option(
            "--journeys", metavar="N", min=2, max=10**6, help="How many to replay: about 2000."
        ),
    ] = None,
    plot_path: Annotated[
        Path | None,
        typer.Option(
            "--plot", metavar="FILE", help="The replay's SVG. Default: in your data directory."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure the models' accuracy, and the speed of each command.

    \b
    Examples:
      tubeplan bench
      tubeplan bench --model change --only accuracy --json
      tubeplan bench --only timetabled --ablate sum --beam 1 --beam 20 --seeds 3
      tubeplan bench --only replay --network mine --history history.csv --weights runs/mine
    """
    from tubeplan.models.registry import DELAY_MODEL
    from tubeplan.output.measures import show_report
    from tubeplan.output.progress import show_progress

    is_replay = REPLAY in (only or ()) or bool(history_path and not only)
    if is_replay != bool(history_path) or (not is_replay and (plot_path or journey_count)):
        raise BadInput(
            "--only replay needs --history FILE, and only it takes --journeys and --plot."
        )
    routing_options = {*(only or ())} - {REPLAY}, {*(models or ())} - {DELAY_MODEL}
    if is_replay and any((*routing_options, answers, beam, alpha, ablate, seeds != 1)):
        raise BadInput("--only replay measures the delay model. Run the routing models separately.")
    with show_progress() as report:
        if history_path:
            from tubeplan.research.delay.bench import JOURNEY_COUNT, run_replay_bench

            source = network, history_path, encoding
            count = journey_count or JOURNEY_COUNT
            measured = run_replay_bench(*source, weights or (), count, plot_path, report, warn)
        else:
            from tubeplan.research.bench.suite import BenchSettings, run_bench

            beams = list(dict.fromkeys(beam or BenchSettings().beams))
            settings = BenchSettings(beams, alpha or (), ablate, seeds)
            measured = run_bench(
                network, models or (), weights or (), only or (), answers, settings, report
            )
    (print_json if as_json else show_report)(measured)


def history(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Recorded trip updates.")],
    network: NetworkName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table: .csv, or .csv.gz.")],
    max_lead: Annotated[
        int,
        typer.Option(
            metavar="SECONDS",
            min=0,
            help="A time last predicted further ahead than this is left blank. "
            "Keep it above the interval between messages.",
        ),
    ] = 120,
) -> None:
    """Turn recorded GTFS-Realtime messages into a history to train on.

    \b
    Example:
      tubeplan history recordings --network mine --out history.csv.gz
    """
    from tubeplan.output.progress import show_progress
    from tubeplan.research.delay.recordings import (
        convert_messages,
        list_message_paths,
        write_history,
    )
    from tubeplan.storage import check_output_path
    from tubeplan.timetable.store import load_network

    paths = list_message_paths(directory)
    check_output_path(out, directory, *paths)
    with show_progress() as report:
        recording = convert_messages(paths, load_network(network), max_lead, report)
    write_history(out, recording.rows)
    for notice in recording.notices:
        warn(notice)
    day_count = len({row[0] for row in recording.rows})
    warn(f"Wrote {len(recording.rows):,} calls to {out}. Service days: {day_count}.")
