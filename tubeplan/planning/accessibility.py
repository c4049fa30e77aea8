"""The opportunities within a time of each origin, summed tile by tile."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray
from tubeplan.errors import BadInput, quote_value
from tubeplan.journeys.analysis import Accessibility
from tubeplan.places.place import Place
from tubeplan.places.tables.places import PlaceTable, read_places
from tubeplan.places.tables.reader import is_table
from tubeplan.planning import travel_times
from tubeplan.planning.decay import DECAY_FUNCTIONS, compute_weights
from tubeplan.planning.direct_walks import Ends
from tubeplan.planning.executor import BlockRunner
from tubeplan.planning.matrix import describe_places, find_places, read_side
from tubeplan.planning.options import check_number, check_type, to_tuple
from tubeplan.planning.resolver import ResolvedOptions
from tubeplan.progress import ProgressCallback, ignore_progress

VALUE_DECIMALS = 6  # hides the rounding errors that depend on the order of a sum


class Measure(NamedTuple):
    limits: tuple[float, ...]  # in minutes
    decay: str
    half_life: float | None


def parse_measure(within_minutes: Any, decay: str, half_life: float | None) -> Measure:
    check_type("decay", decay, (str,), "text")
    if decay not in DECAY_FUNCTIONS:
        raise BadInput(
            f"decay must be one of {', '.join(DECAY_FUNCTIONS)}, not {quote_value(decay)}."
        )
    if half_life is not None:
        if decay == "step":
            raise BadInput("half_life needs a decay other than step.")
        half_life = check_number("half_life", half_life, 0.1)
    return Measure(travel_times.parse_limits(within_minutes), decay, half_life)


def build_accessibility(
    runner: BlockRunner, origins: Any, destinations: Any, opportunities: Any, measure: Measure
) -> Accessibility:
    """`destinations` of None means the same places as `origins`."""
    options, notices = runner.options, list[str]()
    given = {"origins": origins} | ({} if destinations is None else {"destinations": destinations})
    for name, source in given.items():
        if is_table(source):
            given[name] = read_places(source, name=name)
            notices += given[name].notices
    sides = [read_side(options, source, name) for name, source in given.items()]
    columns = _read_opportunities([*given.values()][-1], opportunities, len(sides[-1].ids))
    for name, column in columns.items():
        if blank_count := np.isnan(column).sum():
            notices.append(f"{blank_count:,} of the values of {quote_value(name)} are blank, so 0.")
    counts = np.nan_to_num(np.column_stack(list(columns.values())))

    found = [find_places(options, side) for side in sides]
    is_found = [np.array([isinstance(each, Place) for each in side]) for side in found]
    rows = np.flatnonzero(is_found[0])
    useful = np.flatnonzero(is_found[-1] & counts.any(axis=1))
    ends: Any = [found[0][i] for i in rows.tolist()], [found[-1][i] for i in useful.tolist()]
    sums, counts = np.zeros((len(rows), len(columns), len(measure.limits))), counts[useful]
    if len(useful):
        for block in runner.iterate_blocks(
            ends, lambda part: partial(sum_opportunities, counts=counts[part], measure=measure)
        ):
            sums[block.origins] += block.result

    values = np.full((len(found[0]), *sums.shape[1:]), np.nan)
    positions = np.full((len(found[0]), 2), np.nan)
    values[rows] = sums.round(VALUE_DECIMALS)
    positions[rows] = [options.places.walker.list_points(place)[0] for place in ends[0]]
    values.flags.writeable = positions.flags.writeable = False
    place_notices, errors = describe_places(sides, found)
    return Accessibility(
        *(sides[0].ids, tuple(columns), measure.limits, values, positions, measure.decay),
        travel_times.describe_basis(options),
        (*notices, *place_notices, *travel_times.list_window_notices(options)),
        errors,
    )


def sum_opportunities(
    options: ResolvedOptions,
    ends: Ends,
    counts: FloatArray,
    measure: Measure,
    progress: ProgressCallback = ignore_progress,
) -> FloatArray:
    """Return sums by origin, opportunity and limit. `counts` is by destination and opportunity."""
    sums = np.zeros((len(ends[0]), counts.shape[1], len(measure.limits)))
    # A second past the limit allows for the rounding of the matrix's minutes.
    limit_seconds = 60 * max(measure.limits) + 1
    for tile in travel_times.iterate_tiles(options, ends, limit_seconds, progress=progress):
        minutes = travel_times.convert_to_minutes(tile.seconds[0])
        for index, limit in enumerate(measure.limits):
            weights = compute_weights(minutes, limit, measure.decay, measure.half_life)
            sums[tile.origins, :, index] += weights @ counts[tile.destinations]
    return sums


def _read_opportunities(destinations: Any, given: Any, row_count: int) -> dict[str, FloatArray]:
    """Return each opportunity's counts. `given` is column names, or a mapping to the counts."""
    if isinstance(given, Mapping):
        columns = {str(name): _convert_counts(name, given[name], row_count) for name in given}
    elif isinstance(destinations, PlaceTable):
        headings = _split_headings(destinations, to_tuple(given))
        columns = {heading: destinations.read_numbers(heading) for heading in headings}
    else:
        raise BadInput(
            "destinations is not a table, so opportunities must map each name to a list of counts."
        )
    if not columns:
        raise BadInput("opportunities must name at least one column.")
    return columns


def _split_headings(destinations: PlaceTable, names: Sequence[Any]) -> list[str]:
    """Return `names`, with each split at its commas unless it is a whole heading."""
    headings: list[str] = []
    for name in names:
        check_type("opportunities", name, (str,), "column names")
        is_heading = destinations.table.find_column(name) is not None
        headings += [name] if is_heading else name.split(",")
    return [heading.strip() for heading in headings if heading.strip()]


def _convert_counts(name: object, values: Any, row_count: int) -> FloatArray:
    try:
        counts = np.asarray(values, float)
    except TypeError, ValueError:
        counts = None
    if counts is None or counts.shape != (row_count,) or np.isinf(counts).any():
        raise BadInput(
            f"opportunities[{quote_value(name)}] must be {row_count:,} finite numbers, "
            "one for each destination."
        )
    return counts
