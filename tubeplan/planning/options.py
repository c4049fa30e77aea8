"""The journey options: their types, and the constraints that they put on the network."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time
from typing import Any, NamedTuple, TypedDict

import numpy as np

from tubeplan.errors import BadInput, quote_value
from tubeplan.network.filters import NetworkFilter, restrict_modes
from tubeplan.places.finder import Places
from tubeplan.places.lines import parse_modes
from tubeplan.realtime.closure import Closure
from tubeplan.routing.objective import PENALTIES, Preference
from tubeplan.timetable.records import BUS
from tubeplan.timetable.timetable import Timetable

MAX_VIAS, MAX_CHANGES, MAX_WINDOW_MINUTES = 8, 50, 24 * 60
VIA_BUS_STOPS = 6  # the nearest to a via point, since a stop serves one direction of few routes
MAX_CACHED_SNAPSHOTS = 2  # each has its own copy of the timetable's times
SHORT_WALK_SECONDS = 10 * 60  # a journey this short has no first or last train worth asking for
_LIST_OPTIONS = {"modes", "via", "avoid_lines", "avoid_stations", "avoid_sections", "avoid_zones"}
_BOOLEAN_OPTIONS = {"first", "last", "typical", "step_free", "level_boarding", "live"}


class Options(TypedDict, total=False):
    """The journey options, as keyword arguments. Where several are allowed, so is one string."""

    at: str | datetime | date | time | None
    arrive_by: str | datetime | date | time | None
    first: bool
    last: bool
    window: float | None
    typical: bool
    modes: Sequence[str]
    via: Sequence[str]
    avoid_lines: Sequence[str]
    avoid_stations: Sequence[str]
    avoid_sections: Sequence[str]
    avoid_zones: Sequence[str | int] | int
    prefer: Preference
    max_changes: int | None
    step_free: bool
    level_boarding: bool
    walk_speed: float | None
    live: bool
    status: Sequence[str | os.PathLike[str]] | os.PathLike[str]
    realtime: Sequence[str | os.PathLike[str]] | os.PathLike[str]
    realtime_headers: Sequence[str]


class InvalidType(BadInput, TypeError):
    """An argument of the Python API has the wrong type."""


class Constraint(NamedTuple):
    """One change to the filter, kept apart so that the one which blocks a journey can be named."""

    description: str
    apply: Callable[[NetworkFilter], NetworkFilter]


def create_addition(description: str, **members: Iterable[Any]) -> Constraint:
    """Return a constraint that adds `members` to the sets of a `NetworkFilter`."""

    def apply(base: NetworkFilter) -> NetworkFilter:
        unions = {name: getattr(base, name).union(items) for name, items in members.items()}
        return base._replace(**unions)

    return Constraint(description, apply)


def create_setting(description: str, **values: Any) -> Constraint:
    return Constraint(description, lambda base: base._replace(**values))


def apply_constraints(constraints: Iterable[Constraint]) -> NetworkFilter:
    network_filter = NetworkFilter()
    for constraint in constraints:
        network_filter = constraint.apply(network_filter)
    return network_filter


def check_type(name: str, value: object, types: tuple[type, ...], expected: str) -> None:
    if not isinstance(value, types):
        raise InvalidType(
            f"{name} must be {expected}, not {type(value).__name__} {quote_value(value)}."
        )


def check_boolean(name: str, value: object) -> bool:
    """Return `value` as a boolean. 0 and 1 are accepted, and text such as "false" is not."""
    if value is not True and value is not False:
        is_bit = isinstance(value, numbers.Integral) and value in (0, 1)
        check_type(name, value, (object,) if is_bit else (np.bool_,), "True or False")
    return bool(value)


def check_option_types(options: Options) -> None:
    for name, value in options.items():
        if name not in Options.__optional_keys__:
            raise InvalidType(f"Unknown journey option: {name}")
        if name in _BOOLEAN_OPTIONS and value is not None:
            check_boolean(name, value)


def freeze_filter_options(options: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
    """Return the `options` that set the filter and the penalties, in a hashable form."""
    frozen: list[tuple[str, Any]] = []
    for name, value in options.items():
        if name in _LIST_OPTIONS:
            frozen.append((name, items := to_tuple(value)))
            types: tuple[type, ...] = {"avoid_zones": (str, int), "via": (str, tuple)}.get(
                name, (str,)
            )
            for item in items:
                check_type(name, item, types, "text")
        elif name in ("step_free", "level_boarding"):
            frozen.append((name, bool(value)))
        elif name in ("prefer", "walk_speed"):
            types = (str,) if name == "prefer" else (numbers.Real,)
            check_type(name, value, types, "text" if name == "prefer" else "a number")
            frozen.append((name, value))
    return tuple(frozen)


def to_tuple(value: Any) -> tuple[Any, ...]:
    """Return one item, or any collection of items, as a tuple."""
    if value is None:
        return ()
    if not hasattr(value, "__iter__") or isinstance(value, (str, bytes)):
        return (value,)
    return tuple(value.ravel().tolist() if hasattr(value, "ravel") else value)


def to_place_tuple(value: Any) -> tuple[Any, ...]:
    """Return one or more places as a tuple. Two numbers, or a row of an array, are one point."""
    value = np.asarray(value).tolist() if hasattr(value, "__array__") else value
    items = tuple(tuple(item) if isinstance(item, list) else item for item in to_tuple(value))
    is_point = len(items) == 2 and all(isinstance(item, numbers.Real) for item in items)
    return (items,) if is_point else items


def check_number(name: str, value: Any, minimum: float, maximum: float = math.inf) -> float:
    is_number = type(value) is int or isinstance(value, numbers.Real)
    if (
        is_number
        and not isinstance(value, bool)
        and minimum <= float(value) <= maximum
        and math.isfinite(value)
    ):
        return float(value)
    span = f"from {minimum} to {maximum}" if maximum < math.inf else f"from {minimum} up"
    raise BadInput(f"{name} must be a number {span}, not {quote_value(value)}.")


def check_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    if not (number := check_number(name, value, minimum, maximum)).is_integer():
        raise BadInput(f"{name} must be a whole number, not {number}.")
    return int(number)


def list_constraints(
    timetable: Timetable, places: Places, options: dict[str, Any]
) -> Iterator[Constraint]:
    """Yield a constraint for each of `options` that restricts the network."""
    names, every_line = places.names, frozenset(range(len(timetable.lines)))
    modes = parse_modes(timetable.modes, options.get("modes") or "all")
    if options.get("modes"):
        yield Constraint(
            f"using only {', '.join(modes)}", lambda r: restrict_modes(timetable, r, modes)
        )
    for text in options.get("avoid_lines", ()):
        lines = names.find_lines(text)
        title = ", ".join(dict.fromkeys(timetable.lines[line].name for line in lines))
        yield create_addition(f"avoiding the {title} line", closed_lines=lines)
    if len(options.get("via", ())) > MAX_VIAS:
        raise BadInput(f"A journey can go via at most {MAX_VIAS} stations.")
    via_places = [places.find(text, modes) for text in options.get("via", ())]
    count = VIA_BUS_STOPS if list(modes) == [BUS] else 1
    vias = {
        place.name: frozenset(place.stations or dict(places.find_nearest(place, count, modes)))
        for place in via_places
    }
    for place in map(names.find_place, options.get("avoid_stations", ())):
        for via, stations in vias.items():
            if stations.issubset(place.stations):
                raise BadInput(f"A journey cannot both go via {via} and avoid it.")
        closure = Closure(every_line, stations=frozenset(place.stations))
        yield create_addition(
            f"avoiding {place.name}", closures=[closure], closed_stations=place.stations
        )
    for text in options.get("avoid_sections", ()):
        yield _parse_section(timetable, places, text)
    for zone in options.get("avoid_zones", ()):
        from tubeplan.journeys.fares.pricing import find_stations_in_zone

        if not (inside := frozenset(find_stations_in_zone(timetable, str(zone)))):
            raise BadInput(f"No station lies only in zone {quote_value(zone)}.")
        closure = Closure(every_line, area=inside)
        yield create_addition(f"avoiding zone {zone}", closures=[closure], closed_stations=inside)
    if vias:
        order = [place.name for place in via_places]
        yield create_setting(
            f"going via {', '.join(order)}", via=tuple(vias[name] for name in order)
        )
    if options.get("level_boarding"):
        yield create_setting("needing level boarding", step_free=True, level_boarding=True)
    elif options.get("step_free"):
        yield create_setting("needing step-free access", step_free=True)
    if (prefer := options.get("prefer", "balanced")) not in PENALTIES:
        raise BadInput(f"Cannot prefer {quote_value(prefer)}. Choose from: {', '.join(PENALTIES)}.")
    if places.walker.time_scale != 1:
        yield create_setting("", walk_time_scale=places.walker.time_scale)


def _parse_section(timetable: Timetable, places: Places, text: object) -> Constraint:
    from tubeplan.timetable.track import get_track

    if not isinstance(text, str) or text.count(":") != 2:
        raise BadInput(f"Write a section as LINE:STATION:STATION, not {quote_value(text)}.")
    line_text, *ends = text.split(":")
    lines, (one, other) = places.names.find_lines(line_text), map(places.names.find_place, ends)
    segments = frozenset(
        segment
        for line in lines
        for start in one.stations
        for end in other.stations
        for segment in get_track(timetable, line).find_section_segments(start, end)
    )
    title = timetable.lines[lines[0]].name
    if not segments:
        raise BadInput(f"The {title} line does not run between {one.name} and {other.name}.")
    return create_addition(
        f"avoiding the {title} line between {one.name} and {other.name}",
        closures=[Closure(frozenset(lines), segments)],
    )
