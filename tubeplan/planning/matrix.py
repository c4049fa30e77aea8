"""The minutes between every origin and every destination."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray
from tubeplan.errors import BadInput, quote_value
from tubeplan.journeys.analysis import Matrix
from tubeplan.places.place import Place
from tubeplan.places.streets import load_streets
from tubeplan.places.tables.places import read_places
from tubeplan.places.tables.reader import is_table
from tubeplan.planning import travel_times
from tubeplan.planning.executor import BlockRunner
from tubeplan.planning.options import check_number, to_place_tuple, to_tuple
from tubeplan.planning.resolver import ResolvedOptions
from tubeplan.routing.request import UNKNOWN_PLACE

MAX_NAMED_GUESSES = 10


class Side(NamedTuple):
    """The origins or the destinations."""

    ids: tuple[Any, ...]
    values: Sequence[Any]  # as the user gave them, or else station indexes
    is_default: bool = False  # no places were given, so these are the network's stations
    notices: Sequence[str] = ()


def build_matrix(
    runner: BlockRunner,
    ends: tuple[Any, Any],
    percentiles: Iterable[float],
    within_minutes: float | None,
    bus_stops: bool,
) -> Matrix:
    options = runner.options
    requested = [check_number("A percentile", each, 0, 100) for each in to_tuple(percentiles)]
    if requested and options.typical:
        raise BadInput("Percentiles are of a window's starts, and --typical has none.")
    computed = list(dict.fromkeys([50, *requested]))
    limit = np.inf if within_minutes is None else travel_times.parse_limit_seconds(within_minutes)
    sides = [read_side(options, ends[0], "origins", bus_stops)]
    if ends[1] is not None:
        sides.append(read_side(options, ends[1], "destinations", bus_stops))
    travel_times.check_size(len(sides[0].ids), len(sides[-1].ids), len(computed))

    found = [find_places(options, side) for side in sides]
    known = [
        [each if isinstance(each, Place) else UNKNOWN_PLACE for each in side] for side in found
    ]
    task = partial(travel_times.compute_travel_times, limit_seconds=limit, percentiles=computed)
    seconds: FloatArray = np.empty((len(computed), len(known[0]), len(known[-1])))
    for rows, columns, times in runner.iterate_blocks((known[0], known[-1]), lambda _: task):
        if times.seconds.shape == seconds.shape:
            seconds = times.seconds  # a copy would double the memory
        else:
            seconds[:, rows, columns] = times.seconds
    minutes = travel_times.convert_to_minutes(seconds)
    minutes.flags.writeable = False
    notices, errors = describe_places(sides, found)
    return Matrix(
        *(sides[0].ids, sides[-1].ids, minutes[0]),
        {each: minutes[computed.index(each)] for each in requested},
        travel_times.describe_basis(options),
        (*notices, *travel_times.list_window_notices(options)),
        errors,
    )


def read_side(options: ResolvedOptions, given: Any, name: str, bus_stops: bool = False) -> Side:
    """`given` is a table, places, a mapping from ids to places, or None for every station."""
    if given is None:
        stations = options.places.list_stations(options.modes, bus_stops)
        station_ids = options.network.timetable.station_columns.id
        return Side(tuple(station_ids[station] for station in stations), stations, True)
    notices = ()
    if is_table(given):
        given = read_places(given, name=name)
        notices = given.notices
    if hasattr(given, "items"):  # ids may repeat, so this is not made a dict
        items = list(given.items())
        side = Side(tuple(key for key, _ in items), [value for _, value in items], False, notices)
    else:
        side = Side(values := to_place_tuple(given), values)
    if not side.ids:
        raise BadInput(f"There are no {name}.")
    return side


def find_places(options: ResolvedOptions, side: Side) -> Sequence[Place | BadInput]:
    """Return each value's place or error. If none is found, raise the first error."""
    if side.is_default:
        return [Place("", (station,)) for station in side.values]
    found = options.places.find_all(side.values, options.modes)
    if any(isinstance(each, BadInput) for each in found):
        _restore_cut_off_points(options, side.values, found)
    if isinstance(found[0], BadInput) and not any(isinstance(each, Place) for each in found):
        raise found[0]
    return found


def _restore_cut_off_points(
    options: ResolvedOptions, values: Sequence[Any], found: list[Place | BadInput]
) -> None:
    """Replace the error of each point that is among the streets, but has no walk to a station."""
    if (streets := load_streets(options.network.timetable)) is None:
        return
    points = {}
    for index, value in enumerate(values):
        with suppress(BadInput):
            if isinstance(found[index], BadInput):
                points[index] = options.places.resolve(value, options.modes)
    positions = np.array([place.position for place in points.values()], float).reshape(-1, 2)
    is_covered = (streets.snap(positions).edge >= 0) | streets.mask_in_bounds(positions)
    for (index, place), is_restored in zip(points.items(), is_covered, strict=True):
        if is_restored:
            found[index] = place


def describe_places(
    sides: Sequence[Side], found: Sequence[Sequence[Place | BadInput]]
) -> tuple[list[str], tuple[tuple[Any, Any, str], ...]]:
    """Return the notices on how places were read, and `Matrix.errors`."""
    rows = [
        row
        for side, places in zip(sides, found, strict=True)
        for row in zip(side.ids, side.values, places, strict=True)
    ]
    known = [(value, place) for _, value, place in rows if isinstance(place, Place)]
    guesses = [
        f"Took the closest name to {quote_value(v)}: {p.name}." for v, p in known if p.guessed
    ]
    guesses = list(dict.fromkeys([*guesses, *(place.note for _, place in known if place.note)]))
    if (extra_count := len(guesses) - MAX_NAMED_GUESSES) > 1:
        guesses[-extra_count:] = [f"{extra_count} more places were taken loosely."]
    if cut_off_count := sum(not (place.stations or place.walks) for _, place in known):
        guesses.append(
            f"{cut_off_count:,} of the places have no station within a walk along the streets, "
            "so their journeys are on foot."
        )
    errors = ((key, value, str(place)) for key, value, place in rows if isinstance(place, BadInput))
    return [*(notice for side in sides for notice in side.notices), *guesses], tuple(errors)
