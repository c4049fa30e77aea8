"""The `network` commands."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tubeplan.cli.parameters import AsJson
from tubeplan.cli.shell import STYLE, handle_errors, print_json, warn
from tubeplan.errors import BadInput

app = typer.Typer(**STYLE)


@app.callback()
def _describe_group() -> None:
    """Import, inspect, refresh and remove networks.

    \b
    Examples:
      tubeplan network list
      tubeplan network info
    """


@app.command("import")
@handle_errors
def import_feed(
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="For --network.")],
    feeds: Annotated[
        list[Path] | None, typer.Argument(metavar="[FEED...]", help="GTFS zips or directories.")
    ] = None,
    modes: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="Any of metro,rail,tram,cable,bus,ferry,other. Default: all.",
        ),
    ] = None,
    date: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d", "%Y%m%d"],
            help="Outside the feed's dates, repeat this date's week.",
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a network of this name.")
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of tables that are not UTF-8.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Start from this network, and add the feeds or streets."),
    ] = None,
    streets: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="An OpenStreetMap extract (.osm.pbf) for walks to follow."
        ),
    ] = None,
    realtime: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A GTFS-Realtime feed for --live to read. Repeatable."),
    ] = None,
) -> None:
    """Import a GTFS feed, or several as one network.

    \b
    Examples:
      tubeplan network import feed.zip --name nyc
      tubeplan network import rail.zip bus.zip --name city --streets city.osm.pbf
      tubeplan network import new-line.zip --base london --name proposal
    """
    from tubeplan.output.progress import show_progress
    from tubeplan.sources.gtfs.importer import import_gtfs

    with show_progress() as report:
        summary = import_gtfs(
            feeds or (),
            name,
            modes=modes or (),
            day=date and date.date(),
            replace=replace,
            encoding=encoding,
            base=base,
            streets=streets,
            realtime=realtime or (),
            report=report,
        )
    print("\n".join(summary))


@app.command("list")
@handle_errors
def list_networks(as_json: AsJson = False) -> None:
    """List the networks.

    \b
    Example:
      tubeplan network list
    """
    from tubeplan.timetable.store import describe_network, list_network_names

    descriptions = []
    for name in list_network_names():
        try:
            descriptions.append(describe_network(name))
        except BadInput as error:
            warn(str(error))
    if as_json:
        print_json(descriptions)
    for description in () if as_json else descriptions:
        print("{name}: {title}, {stations} stations, data of {data_date}".format(**description))


@app.command("info")
@handle_errors
def show_info(
    name: Annotated[str, typer.Argument(metavar="[NAME]")] = "",
    network: Annotated[str, typer.Option("--network", hidden=True)] = "london",
    as_json: AsJson = False,
) -> None:
    """Show a network's date, sources and limits.

    \b
    Example:
      tubeplan network info london
    """
    from tubeplan.output.listings import show_facts
    from tubeplan.timetable.store import describe_network

    (print_json if as_json else show_facts)(describe_network(name or network))


@app.command("update")
@handle_errors
def update_network() -> None:
    """Rebuild London from TfL's API, in your data directory.

    It takes a few minutes. Set TFL_APP_KEY for a higher rate limit.

    \b
    Example:
      tubeplan network update
    """
    from tubeplan.output.progress import show_progress
    from tubeplan.sources.tfl.update import update_london

    with show_progress() as report:
        path = update_london(report)
    print(f"London now comes from {path}.\nTo go back: tubeplan network remove london")


@app.command("remove")
@handle_errors
def delete_network(name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Delete an imported network, or return London to the bundled one.

    \b
    Example:
      tubeplan network remove nyc
    """
    from tubeplan.timetable.store import LONDON, remove_network

    remove_network(name)
    print("London is the bundled network again." if name.lower() == LONDON else f"Removed {name}.")
