"""The `route` and `itinerary` commands."""

from pathlib import Path
from typing import Annotated

import typer

import tubeplan
from tubeplan.cli.parameters import (
    AsJson,
    Beam,
    Destination,
    Explain,
    JourneyOptions,
    MapFile,
    NetworkName,
    Origin,
    WeightsDirectory,
    add_journey_options,
    get_input_paths,
)
from tubeplan.cli.shell import print_json
from tubeplan.storage import check_output_path


@add_journey_options(without=["window"])
def route(
    options: JourneyOptions,
    origin: Origin,
    destination: Destination,
    beam: Beam = 5,
    model: Annotated[
        str, typer.Option(help="next-hop, exact, gat-next-hop or gat-station.")
    ] = "next-hop",
    explain: Explain = False,
    weights: WeightsDirectory = None,
    network: NetworkName = "london",
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Plan a journey station by station, beside the optimum.

    \b
    Examples:
      tubeplan route "Wood Green" Cockfosters
      tubeplan route "kings cross" "heathrow t5" --at "Sun 08:00" --step-free
      tubeplan route Soho Morden --last
    """
    check_output_path(map_file, *get_input_paths(options))
    planner = tubeplan.Planner(network, weights)
    result = planner.route(origin, destination, beam=beam, model=model, explain=explain, **options)
    _export_result(planner, result, map_file, as_json)
    if not as_json:
        from tubeplan.output.terminal import show_route

        show_route(planner.network, result, arrive_by="arrive_by" in options)


@add_journey_options()
def itinerary(
    options: JourneyOptions,
    origin: Origin,
    destination: Destination,
    beam: Annotated[int, typer.Option(help="Most options to show, from 1 (greedy) to 100.")] = 5,
    model: Annotated[str, typer.Option(help="change, exact, gat-change or gat-line.")] = "change",
    option: Annotated[
        int | None,
        typer.Option(metavar="N", help="Show this option's steps. Default: the recommended one's."),
    ] = None,
    explain: Explain = False,
    weights: WeightsDirectory = None,
    network: NetworkName = "london",
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the lines and changes to take, with alternatives.

    \b
    Examples:
      tubeplan itinerary Brixton "Canary Wharf" --beam 5
      tubeplan itinerary "SW9 8HE" "British Museum" --arrive-by 10:00
      tubeplan itinerary Euston Greenwich --at 6pm --window 30
    """
    check_output_path(map_file, *get_input_paths(options))
    planner = tubeplan.Planner(network, weights)
    result = planner.itinerary(
        origin, destination, beam=beam, model=model, explain=explain, **options
    )
    _export_result(planner, result, map_file, as_json)
    if not as_json:
        from tubeplan.output.terminal import show_itinerary

        show_itinerary(
            planner.network,
            result,
            arrive_by="arrive_by" in options,
            is_window=bool(options.get("window")),
            max_options=beam,
            option_number=option,
        )


def _export_result(
    planner: tubeplan.Planner, result: tubeplan.Result, map_file: Path | None, as_json: bool
) -> None:
    """Write the map and the JSON of `result`, if they are requested."""
    if map_file is not None:
        planner.draw(result, map_file)
    if as_json:
        print_json(result.to_dict())
