"""The `departures` and `stations` commands."""

import sys
import time
from itertools import count
from typing import Annotated

import typer

import tubeplan
from tubeplan.cli.parameters import (
    AsJson,
    BusStops,
    JourneyOptions,
    Modes,
    NetworkName,
    add_journey_options,
    complete_line,
    complete_station,
)
from tubeplan.cli.shell import print_json
from tubeplan.errors import BadInput, NoJourney, quote_value

WATCH_INTERVAL_SECONDS = 30


@add_journey_options(
    without=["arrive_by", "first", "last", "typical", "via", "prefer", "max_changes"]
)
def departures(
    options: JourneyOptions,
    station: Annotated[str, typer.Argument(metavar="STATION", autocompletion=complete_station)],
    line: Annotated[
        str | None,
        typer.Option(
            "--line", metavar="LINE", help="Only this line.", autocompletion=complete_line
        ),
    ] = None,
    watch: Annotated[
        bool,
        typer.Option("--watch", help=f"Refresh every {WATCH_INTERVAL_SECONDS} s, until Ctrl-C."),
    ] = False,
    network: NetworkName = "london",
    as_json: AsJson = False,
) -> None:
    """Show the next departures from a station or a bus stop.

    \b
    Examples:
      tubeplan departures Brixton
      tubeplan departures "Baker Street" --line Metropolitan --at 23:30 --window 90
      tubeplan departures Brixton --live --watch
    """
    planner = tubeplan.Planner(network)
    for refresh_count in count():
        try:
            board = planner.departures(station, line=line, **options)
        except NoJourney as error:
            if not refresh_count:
                raise
            board = board._replace(departures=(), cancelled=(), notices=(str(error),))
        if as_json:
            print_json(board.to_dict(), indent=None if watch else 2)
        else:
            from tubeplan.output.board import show_board

            print(end="\n" * bool(refresh_count))
            show_board(planner.network, board, clear_screen=watch)
        if not watch:
            return
        sys.stdout.flush()
        time.sleep(WATCH_INTERVAL_SECONDS)


def stations(
    query: Annotated[str, typer.Argument(metavar="[QUERY]", autocompletion=complete_station)] = "",
    near: Annotated[
        str | None,
        typer.Option(
            metavar="PLACE",
            help="The nearest, with walking minutes.",
            autocompletion=complete_station,
        ),
    ] = None,
    modes: Modes = None,
    bus_stops: BusStops = False,
    network: NetworkName = "london",
    as_json: AsJson = False,
) -> None:
    """List stations with their lines, zone and step-free access.

    \b
    Examples:
      tubeplan stations acton
      tubeplan stations --near "British Museum"
      tubeplan stations --modes tube --json
    """
    planner = tubeplan.Planner(network)
    matches = planner.stations(query.strip(), modes=modes or (), near=near, bus_stops=bus_stops)
    if not matches:
        raise BadInput(f"No station matches {quote_value(near or query)}.")
    if as_json:
        print_json([station.to_dict() for station in matches])
    else:
        from tubeplan.output.listings import show_stations

        show_stations(planner.network, matches)
