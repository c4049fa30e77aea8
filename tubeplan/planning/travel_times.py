"""Travel times between two lists of places, under resolved options."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.errors import BadInput
from tubeplan.journeys.wording import format_clock, format_date, to_local_time
from tubeplan.places.place import Place
from tubeplan.planning.direct_walks import Ends, tabulate_direct_walks
from tubeplan.planning.notices import PENALTY_NOTICES, list_date_notices
from tubeplan.planning.options import SHORT_WALK_SECONDS, Options, check_number, to_tuple
from tubeplan.planning.resolver import ResolvedOptions
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.routing.matrix import MatrixSearch
from tubeplan.routing.matrix_request import LegTable, MatrixRequest, TravelTimes, Window
from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS
from tubeplan.timetable.periods import get_time_period
from tubeplan.timetable.trips import SCHEDULED

DEFAULT_WINDOW_MINUTES = 60
MAX_VALUES = 200_000_000  # 1.5 GiB of them
TILE_PAIRS, MIN_TILE_PLACES = 2**22, 256
NOT_STEADY = "Typical waits mean little at this hour, when lines are starting or stopping."


class Tile(NamedTuple):
    origins: IntArray
    destinations: IntArray
    seconds: FloatArray  # by percentile, origin and destination; infinite for no journey
    start: IntArray | None


def get_window(options: ResolvedOptions) -> Window:
    minutes = DEFAULT_WINDOW_MINUTES if options.window is None else options.window
    size = 1 if options.typical or options.edge else max(1, math.ceil(minutes))
    return Window(options.time, options.arrive_by, size, options.arrive_by or bool(options.edge))


def fix_time(options: Options, resolved: ResolvedOptions) -> Options:
    """Return `options` with the time that `resolved` has, in place of one such as "now"."""
    if day := resolved.network.filter.service_day:
        return options | {"at": f"{day} 12:00"}
    moment = datetime.fromtimestamp(resolved.time, UTC)
    return options | ({"arrive_by": moment} if resolved.arrive_by else {"at": moment})


def parse_limits(within_minutes: object) -> tuple[float, ...]:
    """Return the distinct minutes of `within_minutes`, which is one number or several."""
    if not (values := to_tuple(within_minutes)):
        raise BadInput("within_minutes must have at least one limit.")
    return tuple(dict.fromkeys(check_number("within_minutes", each, 0) for each in values))


def convert_to_minutes(seconds: FloatArray) -> FloatArray:
    """Return `seconds`, changed in place to a matrix's minutes: rounded, and NaN for infinity."""
    seconds[np.isinf(seconds)] = np.nan
    seconds /= 60
    return seconds.round(4, out=seconds)


def parse_limit_seconds(within_minutes: object) -> float:
    return round(check_number("within_minutes", within_minutes, 0) * 60, 6)


def check_size(origin_count: int, destination_count: int, percentile_count: int = 1) -> None:
    if (value_count := origin_count * destination_count * percentile_count) > MAX_VALUES:
        each = f", with {percentile_count} figures each," if percentile_count > 1 else ""
        raise BadInput(
            f"{origin_count:,} origins by {destination_count:,} destinations{each} is "
            f"{value_count:,} values. The limit is {MAX_VALUES:,}. "
            "Split the places into smaller tables."
        )


def iterate_tiles(
    options: ResolvedOptions,
    ends: Ends,
    limit_seconds: float,
    percentiles: Sequence[float] = (50,),
    *,
    keep_starts: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[Tile]:
    """Yield the optimum's seconds for every pair, in tiles of bounded size."""
    network, penalties, window = options.network, options.penalties, get_window(options)
    request = MatrixRequest(
        window,
        penalties,
        options.max_changes,
        limit_seconds,
        percentiles,
        options.typical,
        keep_starts,
    )
    search, has_deadline = MatrixSearch(network, request), options.has_street_deadline
    # A scan serves every place at the end that it starts from, so tiles divide the other end.
    counts, axis = [len(side) for side in ends], int(not window.arrive_by)
    tile_size = max(MIN_TILE_PLACES, TILE_PAIRS // counts[1 - axis])
    if counts[1 - axis] * window.size < counts[axis] // 4:  # so few are scanned the other way
        axis, tile_size = 1 - axis, max(1, TILE_PAIRS // counts[axis])
    # Neighbours share stops and have similar journeys, so they are faster together.
    orders = [_order_by_position(options, side) for side in ends]
    ends = [ends[0][i] for i in orders[0].tolist()], [ends[1][i] for i in orders[1].tolist()]
    count = counts[axis]
    tiles = [[slice(0, size) for size in counts] for _ in range(0, count, tile_size)]
    for index, tile in enumerate(tiles):
        tile[axis] = slice(index * tile_size, min((index + 1) * tile_size, count))

    def tabulate_walks(rows: slice, columns: slice) -> IntArray:
        tile_ends = ends[0][rows], ends[1][columns]
        walks = tabulate_direct_walks(network, options.places, penalties, tile_ends)
        if options.edge:
            walks[walks[..., 0] > SHORT_WALK_SECONDS] = -1
        return walks

    progress("Pairs", 0, math.prod(counts))
    with ThreadPoolExecutor(1) as pool:  # measures the next tile's walks in the meantime
        next_walks = pool.submit(tabulate_walks, *tiles[0])
        tables = [
            LegTable.from_places(network, side, penalties, is_origin, has_deadline)
            for side, is_origin in zip(ends, (True, False), strict=True)
        ]
        for index, (rows, columns) in enumerate(tiles):
            walks, part = next_walks.result(), tiles[index][axis]
            if index + 1 < len(tiles):
                next_walks = pool.submit(tabulate_walks, *tiles[index + 1])
            times = search.compute(
                tables[0].select_places(rows), tables[1].select_places(columns), walks
            )
            progress("Pairs", part.stop * counts[1 - axis], math.prod(counts))
            yield Tile(orders[0][rows], orders[1][columns], *times)


def _order_by_position(options: ResolvedOptions, places: Sequence[Place]) -> IntArray:
    """Return the indexes of `places` along a Z-order curve."""
    list_points = options.places.walker.list_points
    positions = np.array([(list_points(place) or [(np.nan, np.nan)])[0] for place in places])
    cells = ((np.nan_to_num(positions) + 180) * 2**11).astype(np.int64)
    bits = np.arange(20)
    spread = ((cells[..., None] >> bits & 1) << 2 * bits).sum(axis=-1)
    return np.argsort(2 * spread[:, 0] + spread[:, 1], kind="stable")


def compute_travel_times(
    options: ResolvedOptions,
    ends: Ends,
    limit_seconds: float,
    percentiles: Sequence[float] = (50,),
    *,
    keep_starts: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> TravelTimes:
    """Return the tiles of `iterate_tiles` as whole arrays."""
    shape = len(ends[0]), len(ends[1])
    seconds, start = (
        np.empty((len(percentiles), *shape)),
        np.zeros(shape, int) if keep_starts else None,
    )
    for tile in iterate_tiles(
        options, ends, limit_seconds, percentiles, keep_starts=keep_starts, progress=progress
    ):
        rows, columns = np.ix_(tile.origins, tile.destinations)
        seconds[:, rows, columns] = tile.seconds
        if start is not None and tile.start is not None:
            start[rows, columns] = tile.start
    return TravelTimes(seconds, start)


def describe_basis(options: ResolvedOptions) -> str:
    """Return which starts the minutes are of, and whether any trips are estimated."""
    network, window = options.network, get_window(options)
    timetable, time_zone = network.timetable, network.timetable.about.time_zone
    if options.typical:
        return f"{get_time_period(options.time, time_zone).name} · typical waits, not departures"
    times = sorted(window.get_time(index) for index in (0, window.size - 1))
    first, last = (to_local_time(time, time_zone) for time in times)
    verb = "arriving by" if options.arrive_by else "leaving"
    text = f"{format_date(first)}, {verb} {format_clock(first)}"
    if day := network.filter.service_day:
        text = (
            f"{format_date(first.replace(day.year, day.month, day.day))}, {options.edge} journeys"
        )
        times = [options.time - DAY_SECONDS, options.time + DAY_SECONDS]
    elif window.size > 1:
        text += f"-{format_clock(last)}, median"
    trips = network.list_active_trips(times[0] - HOUR_SECONDS, times[1] + HOUR_SECONDS).trip
    calendars = np.bincount(
        timetable.service_calendar[network.trips.trip_service[trips]]
    ).nonzero()[0]
    day = day or get_time_period(options.time, time_zone).day
    is_published = all(timetable.calendars[each].is_published(day) for each in calendars.tolist())
    if is_published and (network.trips.trip_kind[trips] == SCHEDULED).all():
        return text
    return f"{text} · some trains are estimated"


def list_window_notices(options: ResolvedOptions) -> list[str]:
    timetable, window = options.network.timetable, get_window(options)
    dates = list_date_notices(timetable, window.time, window.get_time(window.size - 1))
    by_night = (
        options.typical and not get_time_period(options.time, timetable.about.time_zone).by_day
    )
    others = filter(None, [PENALTY_NOTICES.get(options.prefer), NOT_STEADY * by_night])
    return list(dict.fromkeys([*dates, *options.notices, *others]))
