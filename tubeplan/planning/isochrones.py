"""The areas within a time of some places, from a matrix to a grid of points."""

from collections.abc import Sequence

import numpy as np

from tubeplan.arrays import FloatArray
from tubeplan.journeys.analysis import Isochrone
from tubeplan.places.place import Place
from tubeplan.places.streets import STREET_METRES_PER_SECOND, load_streets
from tubeplan.planning.contours import Discs, build_grid, trace_isochrones
from tubeplan.planning.resolver import ResolvedOptions
from tubeplan.planning.travel_times import compute_travel_times
from tubeplan.timetable.geography import WALK_METRES_PER_SECOND

# With penalties, the optimum to a station can be slower than a journey that passes through it.
SLACK_SECONDS = 5 * 60


def build_isochrones(
    options: ResolvedOptions, places: Sequence[Place], limits: Sequence[float], inbound: bool
) -> tuple[Isochrone, ...]:
    """Return, for each of `limits` in increasing order, the area within it of all of `places`."""
    walker, limit_seconds = options.places.walker, 60 * max(limits)
    streets = load_streets(options.network.timetable)
    speed = (STREET_METRES_PER_SECOND if streets else WALK_METRES_PER_SECOND) / walker.time_scale

    def measure_seconds(others: Sequence[Place], limit: float, percentile: float) -> FloatArray:
        ends = (others, places) if inbound else (places, others)
        (seconds,) = compute_travel_times(options, ends, limit, [percentile]).seconds
        return np.asarray(seconds.T if inbound else seconds)

    # A point is in time only if it is a short enough walk from a station at its best start.
    stations = options.places.list_stations(options.modes, True)
    bound = limit_seconds + SLACK_SECONDS
    remaining = bound - measure_seconds([Place("", (each,)) for each in stations], bound, 0)
    regions = []
    for place, station_seconds in zip(places, remaining, strict=True):
        centres = np.concatenate([own := walker.list_points(place), walker.positions[stations]])
        seconds = np.append([limit_seconds] * len(own), station_seconds)
        is_kept = (seconds >= 0) & ~np.isnan(centres[:, 0])
        if not is_kept.any():
            return tuple(Isochrone(limit, []) for limit in sorted(limits))
        regions.append(
            Discs(centres[is_kept], seconds[is_kept].clip(max=walker.max_seconds) * speed)
        )
    grid = build_grid(regions)

    # Times a little past the limit are needed to interpolate its contour.
    max_seconds = limit_seconds + 2 * grid.spacing_metres / speed
    samples = grid.list_samples()
    found = options.places.find_all(map(tuple, samples.tolist()), options.modes)
    points = {index: each for index, each in enumerate(found) if isinstance(each, Place)}
    if streets:
        # A point off the streets is water or closed land, unless the extract also lacks its stop.
        is_off_street = streets.snap(samples).edge < 0
        is_station_outside = streets.snap(walker.positions).edge < 0
        points = {
            index: each
            for index, each in points.items()
            if not is_off_street[index] or is_station_outside[each.first_station]
        }
    minutes = np.full(len(found), np.inf)
    if points:
        minutes[list(points)] = (
            measure_seconds([*points.values()], max_seconds, 50).max(axis=0) / 60
        )
    return trace_isochrones(grid, minutes, tuple(sorted(limits)), max_seconds / 60)
