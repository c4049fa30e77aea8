"""The command group. Only the command that runs is imported and built."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tubeplan import __version__
from tubeplan.cli.shell import STYLE, handle_errors

# In the order of the help. Each is "module:attribute" in tubeplan.cli: a function or a `Typer`.
COMMANDS = {
    "route": "journeys:route",
    "itinerary": "journeys:itinerary",
    "departures": "stations:departures",
    "stations": "stations:stations",
    "reach": "analysis:reach",
    "meet": "analysis:meet",
    "matrix": "analysis:matrix",
    "accessibility": "accessibility:accessibility",
    "batch": "batch:batch",
    "train": "train:train",
    "history": "research:history",
    "bench": "research:bench",
    "network": "network:app",
}


class _LazyCommands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        module_name, attribute = COMMANDS[name].split(":")
        target = getattr(import_module(f"tubeplan.cli.{module_name}"), attribute)
        parent = typer.Typer(**STYLE)
        if isinstance(target, typer.Typer):
            parent.add_typer(target, name=name)
        else:
            parent.command(name)(handle_errors(target))
        return typer.main.get_group(parent).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _LazyGroup(TyperGroup):
    def __init__(self, **attributes: Any) -> None:
        attributes["commands"] = _LazyCommands()
        super().__init__(**attributes)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)


app = typer.Typer(cls=_LazyGroup, **STYLE)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"tubeplan {__version__}")
        raise typer.Exit


@app.callback()
def _configure(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Plan journeys in London, or on any GTFS network, offline.

    \b
    Examples:
      tubeplan route "Wood Green" Cockfosters
      tubeplan itinerary Brixton "Canary Wharf" --at "Mon 09:00"
      tubeplan reach Farringdon --within 30
    """
