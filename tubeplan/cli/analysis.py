"""The commands that compare many places: `matrix`, `reach` and `meet`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tubeplan
from tubeplan.cli.parameters import (
    AsJson,
    BusStops,
    Encoding,
    JourneyOptions,
    MapFile,
    NetworkName,
    add_journey_options,
    complete_station,
    get_input_paths,
)
from tubeplan.cli.shell import NO_JOURNEY, get_utf8_stdout, print_json, warn
from tubeplan.errors import BadInput, quote_value
from tubeplan.storage import check_output_path

if TYPE_CHECKING:
    from tubeplan.places.tables.places import PlaceTable

MAX_LISTED_ERRORS = 10
Places = Annotated[list[str], typer.Argument(metavar="PLACE...", autocompletion=complete_station)]
Window = Annotated[
    float | None,
    typer.Option(
        metavar="MINUTES", help="Take the median over each minute's start. Default: 60. 0 is one."
    ),
]


@add_journey_options(without=["window"])
def matrix(
    options: JourneyOptions,
    origins: Annotated[
        Path | None, typer.Argument(metavar="[FROM]", help="Default: every station.")
    ] = None,
    destinations: Annotated[
        Path | None, typer.Argument(metavar="[TO]", help="Default: the same places.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write to this .csv or .parquet.")
    ] = None,
    window: Window = None,
    percentiles: Annotated[
        str, typer.Option(metavar="LIST", help="Add columns, such as p10 and p90 for 10,90.")
    ] = "",
    within: Annotated[
        float | None, typer.Option(metavar="MINUTES", help="Leave longer journeys blank.")
    ] = None,
    names: Annotated[
        bool, typer.Option("--names", help="With no table, give stations' names in place of ids.")
    ] = False,
    encoding: Encoding = None,
    bus_stops: BusStops = False,
    network: NetworkName = "london",
) -> None:
    """Print the minutes between every origin and every destination.

    A table is CSV, Parquet or GeoJSON points. It has a column `name`, `station` or `postcode`, or
    `lat` and `lon`, and may have `id`.

    \b
    Examples:
      tubeplan matrix --at "Tue 08:00" --out london.parquet
      tubeplan matrix homes.csv offices.csv --arrive-by "Tue 09:00" --percentiles 10,90
    """
    from tubeplan.output.matrix import check_table_path, print_matrix, write_matrix
    from tubeplan.output.progress import show_progress

    if out is not None:
        check_output_path(out, origins, destinations, *get_input_paths(options))
        check_table_path(out)
    percentile_values = parse_number_list("--percentiles", percentiles, " pP%")
    planner = tubeplan.Planner(network)
    tables = [load_places(path, encoding) if path else None for path in (origins, destinations)]
    options["window"] = window
    with show_progress() as report:
        result = planner.matrix(
            *tables,
            percentiles=percentile_values,
            within_minutes=within,
            bus_stops=bus_stops,
            progress=report,
            **options,
        )
        if names and origins is None:
            columns = planner.network.station_columns
            labels_by_id = dict(zip(columns.id, columns.label, strict=True))
            labels = tuple(labels_by_id[each] for each in result.origins)
            result = result._replace(origins=labels, destinations=labels)
        if out is not None:
            write_matrix(result, out, report)
    for message in (result.basis, *result.notices):
        warn(message)
    if out is None:
        print_matrix(result, get_utf8_stdout())
    exit_on_place_errors(tables, result.errors, "their minutes are blank")


@add_journey_options(without=["window"])
def reach(
    options: JourneyOptions,
    places: Places,
    within: Annotated[
        str,
        typer.Option(
            metavar="LIST", help="The longest journey in minutes. A map has an area for each."
        ),
    ] = "30",
    inbound: Annotated[
        bool, typer.Option("--inbound", help="Travel to the places, not from them.")
    ] = False,
    window: Window = None,
    bus_stops: BusStops = False,
    network: NetworkName = "london",
    map_file: MapFile = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with coordinates.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the stations within a given time of every place.

    \b
    Examples:
      tubeplan reach Farringdon --within 15,30 --at "Mon 18:00" --map reach.svg
      tubeplan reach "EC2N 4AY" Hammersmith --inbound --within 40 --arrive-by "Tue 09:00" --csv
    """
    if as_csv and as_json:
        raise BadInput("Give either --csv or --json, not both.")
    check_output_path(map_file, *get_input_paths(options))
    planner, options["window"] = tubeplan.Planner(network), window
    limits = parse_number_list("--within", within)
    result = planner.reach(places, limits, inbound=inbound, bus_stops=bus_stops, **options)
    if map_file is not None:
        planner.draw(result, map_file)
    if as_json:
        print_json(result.to_dict())
    elif as_csv:
        from tubeplan.output.table import write_reach

        for message in (result.basis, *result.notices):
            warn(message)
        write_reach(get_utf8_stdout(), result)
    else:
        from tubeplan.output.listings import show_reach

        show_reach(planner.network, result)


@add_journey_options(without=["window"])
def meet(
    options: JourneyOptions,
    places: Places,
    top: Annotated[int, typer.Option(metavar="N", help="How many stations to list.")] = 10,
    window: Window = None,
    bus_stops: BusStops = False,
    network: NetworkName = "london",
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Rank places to meet, by the longest journey there.

    \b
    Examples:
      tubeplan meet Brixton "Walthamstow Central" "W5 2NU" --arrive-by "Fri 19:00"
    """
    check_output_path(map_file, *get_input_paths(options))
    planner, options["window"] = tubeplan.Planner(network), window
    result = planner.meet(places, top=top, bus_stops=bus_stops, **options)
    if map_file is not None:
        planner.draw(result, map_file)
    if as_json:
        print_json(result.to_dict())
    else:
        from tubeplan.output.listings import show_meeting

        show_meeting(result)


def parse_number_list(option: str, text: str, ignored: str = " ") -> list[float]:
    """Return the comma-separated numbers in `text`, less any `ignored` characters around each."""
    try:
        return [float(each.strip(ignored)) for each in text.split(",") if each.strip()]
    except ValueError:
        raise BadInput(f"Write {option} like 10,90, not {quote_value(text)}.") from None


def load_places(path: Path, encoding: str | None) -> PlaceTable:
    """Return the table of places at `path`, and print which columns it uses to standard error."""
    from tubeplan.places.tables.places import read_places

    table = read_places(path, encoding)
    for notice in table.notices:
        warn(notice)
    return table


def exit_on_place_errors(
    tables: Iterable[PlaceTable | None], errors: Sequence[tuple[Any, Any, str]], consequence: str
) -> None:
    """If there are `errors`, print their rows in `tables` and `consequence`, and exit with 1."""
    if errors:
        messages = (text for table in tables if table for text in table.describe_errors(errors))
        for message in list(dict.fromkeys(messages))[:MAX_LISTED_ERRORS]:
            warn(message)
        warn(f"{len(errors)} of the places could not be found, so {consequence}.")
        raise typer.Exit(NO_JOURNEY)
