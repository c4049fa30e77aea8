"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

import tubeplan
from tubeplan.errors import TubeplanError

type JourneyOptions = tubeplan.Options  # a lazy alias, so that --help does not import the planner


def _create_completer(kind: Literal["stations", "lines"]) -> Callable[..., list[str]]:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        from tubeplan.places.finder import Places
        from tubeplan.timetable.store import LONDON, load_network

        try:
            network = load_network(ctx.params.get("network") or LONDON)
        except TubeplanError:
            return []
        prefix, lines = incomplete.casefold(), sorted({line.name for line in network.lines})
        names = lines if kind == "lines" else Places(network).list_completions(incomplete)
        # Typer drops a completion that does not start with `incomplete`, in the same case.
        return [incomplete + n[len(incomplete) :] for n in names if n.casefold().startswith(prefix)]

    return complete


complete_station, complete_line = _create_completer("stations"), _create_completer("lines")

Origin = Annotated[str, typer.Argument(metavar="FROM", autocompletion=complete_station)]
Destination = Annotated[str, typer.Argument(metavar="TO", autocompletion=complete_station)]
Beam = Annotated[int, Option(help="Hypotheses kept, from 1 (greedy) to 100.")]
NetworkName = Annotated[str, Option("--network", metavar="NAME", help="An imported network.")]
WeightsDirectory = Annotated[
    Path | None, Option("--weights", metavar="DIR", help="Use what `train --out DIR` wrote.")
]
ModelNames = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME",
        help="next-hop, change, delay, gat-next-hop, gat-change, gat-line or gat-station. "
        "Repeatable.",
    ),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of a table that is not UTF-8. Default: windows-1252.")
]
BusStops = Annotated[bool, Option("--bus-stops", help="Also list London's bus stops.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
Explain = Annotated[bool, Option("--explain", help="Also show why this journey was chosen.")]
MapFile = Annotated[
    Path | None, Option("--map", metavar="FILE", help="Also draw it, as .svg or .geojson.")
]
Modes = Annotated[
    list[str] | None,
    Option(
        "--modes",
        metavar="LIST",
        help="In London, any of tube,dlr,elizabeth,overground,tram,rail,bus.",
    ),
]


def _create_list_option(
    flag: str, metavar: str, help_text: str, **attributes: Any
) -> tuple[Any, None]:
    option = Option(flag, metavar=metavar, help=f"{help_text} Repeatable.", **attributes)
    return Annotated[list[str] | None, option], None


def _create_flag(flag: str, help_text: str) -> tuple[Any, bool]:
    return Annotated[bool, Option(flag, help=help_text)], False


def _create_option(value_type: Any, metavar: str, help_text: str) -> tuple[Any, None]:
    return Annotated[value_type | None, Option(metavar=metavar, help=help_text)], None


_JOURNEY_OPTIONS: dict[str, tuple[Any, Any]] = {
    "at": _create_option(
        str, "WHEN", "18:30, 'Mon 9am', 'in 20 minutes', '2027-03-01 08:15'. Default: now."
    ),
    "arrive_by": _create_option(str, "WHEN", "The latest start that arrives by then."),
    "first": _create_flag("--first", "The first journey of --at's service day."),
    "last": _create_flag("--last", "The last journey of --at's service day."),
    "window": _create_option(float, "MINUTES", "The span of departures to cover."),
    "typical": _create_flag("--typical", "Typical waits for the time of day, not departures."),
    "modes": (Modes, None),
    "via": _create_list_option(
        "--via", "STATION", "Call here, in order.", autocompletion=complete_station
    ),
    "avoid_lines": _create_list_option(
        "--avoid-line", "LINE", "Do not use it.", autocompletion=complete_line
    ),
    "avoid_stations": _create_list_option(
        "--avoid-station", "STATION", "Treat it as closed.", autocompletion=complete_station
    ),
    "avoid_sections": _create_list_option(
        "--avoid-section", "LINE:A:B", "No trains of that line between them."
    ),
    "avoid_zones": _create_list_option("--avoid-zone", "ZONE", "Keep out of this fare zone."),
    "prefer": _create_option(
        str, "GOAL", "balanced (the default), fastest, fewest-changes or least-walking."
    ),
    "max_changes": _create_option(int, "N", "Change at most this often."),
    "step_free": _create_flag("--step-free", "No stairs or escalators."),
    "level_boarding": _create_flag("--level-boarding", "Step-free, and level into the train."),
    "walk_speed": _create_option(float, "KMH", "From 1 to 12. Default: 4.8."),
    "live": _create_flag(
        "--live", "Use TfL's status and arrivals, or the network's realtime URLs."
    ),
    "realtime": _create_list_option(
        "--realtime", "FILE_OR_URL", "GTFS-Realtime, or saved TfL arrivals."
    ),
    "realtime_headers": _create_list_option(
        "--realtime-header", "'NAME: VALUE'", "For realtime URLs."
    ),
    "status": _create_list_option("--status", "FILE", "Apply a saved TfL status reply."),
}


def get_input_paths(options: Mapping[str, Any]) -> list[str]:
    """Return the files that the journey `options` read, for `check_output_path`."""
    return [*options.get("status", ()), *options.get("realtime", ())]


Command = Callable[..., None]


def add_journey_options(without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Return a decorator that adds the journey options, except `without`, to a command.

    The command receives those that were given as one argument, `options`.
    """
    shared_parameters = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
        )
        for name, (annotation, default) in _JOURNEY_OPTIONS.items()
        if name not in without
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            values = ((each, arguments.pop(each.name)) for each in shared_parameters)
            options = {each.name: value for each, value in values if value is not each.default}
            command(options=options, **arguments)

        command_parameters = [
            p for name, p in inspect.signature(command).parameters.items() if name != "options"
        ]
        vars(run)["__signature__"] = inspect.Signature([*command_parameters, *shared_parameters])
        run.__annotations__ = {
            each.name: each.annotation for each in (*command_parameters, *shared_parameters)
        }
        return run

    return decorate
