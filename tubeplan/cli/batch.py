"""The `batch` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import tubeplan
from tubeplan.cli.parameters import (
    AsJson,
    Beam,
    Encoding,
    JourneyOptions,
    NetworkName,
    WeightsDirectory,
    add_journey_options,
)
from tubeplan.cli.shell import NO_JOURNEY, format_json, get_utf8_stdout, warn


@add_journey_options(without=["window"])
def batch(
    options: JourneyOptions,
    file: Annotated[
        Path, typer.Argument(metavar="PAIRS", help="CSV or Parquet. '-' is standard input.")
    ],
    beam: Beam = 5,
    model: Annotated[
        str, typer.Option(help="next-hop, change, exact, or a reference model.")
    ] = "next-hop",
    weights: WeightsDirectory = None,
    encoding: Encoding = None,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Threads to use. Default: one a core, up to 4."),
    ] = None,
    network: NetworkName = "london",
    as_json: AsJson = False,
) -> None:
    """Plan a journey for each row of a table.

    It needs columns `from` and `to`, and a row may have its own `at` or `arrive_by`. Prints CSV
    with your other columns kept, or with --json one result a line.

    \b
    Examples:
      tubeplan batch pairs.csv --at "Mon 08:30"
      tubeplan batch pairs.csv --model change --json
    """
    from tubeplan.output.progress import show_progress
    from tubeplan.output.table import format_header, format_result, name_extra_columns
    from tubeplan.places.tables.pairs import read_pairs
    from tubeplan.places.tables.table import format_cell

    planner, pair_table = tubeplan.Planner(network, weights), read_pairs(file, encoding)
    table, failure_count = pair_table.table, 0
    for notice in pair_table.notices:
        warn(notice)
    results = planner.batch(
        pair_table, beam=beam, model=model, alternatives=as_json, jobs=jobs, **options
    )
    extra_names = name_extra_columns(table.header, pair_table.end_indexes)
    output = sys.stdout if as_json else get_utf8_stdout()
    if not as_json:
        output.write(format_header(table.header))
    # On a terminal, the rows themselves show the progress.
    with show_progress(hidden=sys.stdout.isatty()) as report:
        rows = zip(table.iterate_rows(), results, strict=True)
        for row_count, (row, result) in enumerate(rows, 1):
            cells = list(map(format_cell, row.cells))
            if as_json:
                columns = {name: cells[index] for index, name in extra_names.items()}
                document = result.to_dict() | ({"columns": columns} if columns else {})
                output.write(format_json(document, None) + "\n")
            else:
                output.write(format_result(cells, result))
            output.flush()
            failure_count += isinstance(result, tubeplan.Failure)
            report("Planning", row_count, max(row_count, table.max_row_count))
    if failure_count:
        warn(f"{failure_count} of the rows had no answer; each one's error says why.")
        raise typer.Exit(NO_JOURNEY)
