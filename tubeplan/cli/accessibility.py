"""The `accessibility` command."""

from pathlib import Path
from typing import Annotated

import typer

import tubeplan
from tubeplan.cli.analysis import Window, exit_on_place_errors, load_places, parse_number_list
from tubeplan.cli.parameters import (
    Encoding,
    JourneyOptions,
    MapFile,
    NetworkName,
    add_journey_options,
    get_input_paths,
)
from tubeplan.cli.shell import get_utf8_stdout, warn
from tubeplan.storage import check_output_path


@add_journey_options(without=["window"])
def accessibility(
    options: JourneyOptions,
    origins: Annotated[Path, typer.Argument(metavar="ORIGINS")],
    opportunities: Annotated[
        list[str],
        typer.Option(metavar="COLUMN", help="A column of counts in DESTINATIONS. Repeatable."),
    ],
    destinations: Annotated[
        Path | None, typer.Argument(metavar="[DESTINATIONS]", help="Default: the same table.")
    ] = None,
    within: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="The limits in minutes. Default: 30.")
    ] = None,
    decay: Annotated[
        str, typer.Option(metavar="NAME", help="step, linear, exponential or logistic.")
    ] = "step",
    half_life: Annotated[
        float | None,
        typer.Option(
            metavar="MINUTES", help="Where a decay's weight is 0.5. Default: half the limit."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write to this .csv or .parquet.")
    ] = None,
    map_file: MapFile = None,
    window: Window = None,
    encoding: Encoding = None,
    network: NetworkName = "london",
) -> None:
    """Sum the opportunities, such as jobs, within a time of each origin.

    The tables are as for `matrix`.

    \b
    Examples:
      tubeplan accessibility homes.csv jobs.csv --opportunities jobs --within 30,45 --at "Tue 08:00"
      tubeplan accessibility grid.csv --opportunities jobs,schools --decay logistic --map jobs.svg
    """
    from tubeplan.output.accessibility import format_accessibility, write_accessibility
    from tubeplan.output.maps import check_map_path
    from tubeplan.output.matrix import check_table_path
    from tubeplan.output.progress import show_progress

    for path, check_path in ((out, check_table_path), (map_file, check_map_path)):
        if path is not None:
            check_output_path(path, origins, destinations, *get_input_paths(options))
            check_path(path)
    limits = parse_number_list("--within", ",".join(within or ["30"]))
    planner, options["window"] = tubeplan.Planner(network), window
    tables = [load_places(path, encoding) if path else None for path in (origins, destinations)]
    with show_progress() as report:
        result = planner.accessibility(
            *(tables[0], tables[1], opportunities, limits),
            decay=decay,
            half_life=half_life,
            progress=report,
            **options,
        )
    for message in (result.basis, *result.notices):
        warn(message)
    if out is not None:
        write_accessibility(result, out)
    if map_file is not None:
        planner.draw(result, map_file)
    if out is None:
        get_utf8_stdout().write(format_accessibility(result))
    exit_on_place_errors(tables, result.errors, "they are left out")
