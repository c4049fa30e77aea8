"""Replace a timetable's estimated walks between stops with walks along streets."""

from dataclasses import replace

import numpy as np

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.errors import BadInput
from tubeplan.places import river
from tubeplan.places.streets import (
    EXTRA_PREFIX,
    MAX_SNAP_METRES,
    STREET_METRES_PER_SECOND,
    StreetGraph,
    load_streets,
)
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.geography import WALK_METRES_PER_SECOND, measure_great_circle
from tubeplan.timetable.rules import FORBIDDEN
from tubeplan.timetable.timetable import GUESSED_WALK, LISTED_WALK, STEPPED_WALK, Timetable

CREDIT = "Streets © OpenStreetMap contributors, under the ODbL."
MAX_DETOUR_METRES = 1200  # over the straight line; stops with a longer walk are not neighbours
# The rows that were replaced, so that a network built on this one can use other streets.
_ESTIMATES = {name: f"{EXTRA_PREFIX}estimated_{name}" for name in ("transfers", "walks")}


def apply_streets(timetable: Timetable, streets: StreetGraph | None) -> tuple[Timetable, list[str]]:
    """Return `timetable` with `streets`, or else with its own, and the lines of a summary."""
    if (streets := streets or load_streets(timetable)) is None:
        return timetable, []
    is_platform = timetable.stop_columns.copy_of < 0
    is_outside = streets.snap(timetable.stop_positions[is_platform]).edge < 0
    if is_outside.all():
        raise BadInput(
            f"No stop is within {MAX_SNAP_METRES} m of these streets. Is the extract of this area?"
        )
    transfers, walks = (_restore_estimates(timetable, name) for name in ("transfers", "walks"))
    is_estimated = walks[:, 3] & (GUESSED_WALK | LISTED_WALK) == GUESSED_WALK
    is_routed = _mark_pairs(timetable.stop_station[transfers[:, :2]], walks[is_estimated])
    is_guessed = walks[:, 3] & GUESSED_WALK > 0
    street_walks, cut_count = _route_walks(timetable, streets, walks[is_guessed])
    street_transfers = _route_transfers(timetable, streets, transfers[is_routed])
    arrays = {EXTRA_PREFIX + name: array for name, array in streets._asdict().items()}
    arrays |= {
        _ESTIMATES["transfers"]: transfers[is_routed],
        _ESTIMATES["walks"]: walks[is_guessed],
    }
    sources = list(dict.fromkeys([*timetable.about.sources, CREDIT]))
    summary = [
        f"Walks follow {streets.edge_metres.sum(dtype=float) / 1000:,.1f} km of streets.",
        f"{is_outside.sum():,} of {len(is_outside):,} stops are outside the streets, "
        "and keep their estimated walks.",
    ]
    if cut_count:
        summary.append(f"Dropped {cut_count:,} walks between stops that no nearby street joins.")
    return replace(
        timetable,
        about=timetable.about._replace(sources=sources),
        transfers=np.concatenate([transfers[~is_routed], street_transfers]),
        walks=np.concatenate([walks[~is_guessed], street_walks]),
        array_extras={**timetable.array_extras, **arrays},
    ), summary


def _restore_estimates(timetable: Timetable, name: str) -> IntArray:
    """Return the table `name` as it would be had no streets been applied."""
    rows: IntArray = getattr(timetable, name)
    if (estimates := timetable.array_extras.get(_ESTIMATES[name])) is None:
        return rows
    return np.concatenate([rows[~_mark_pairs(rows, estimates)], estimates])


def _route_walks(
    timetable: Timetable, streets: StreetGraph, rows: IntArray
) -> tuple[IntArray, int]:
    """Return the rows of `Timetable.walks` that replace `rows`, and how many have no path."""
    shortest, step_free = _measure_seconds(streets, timetable.station_positions, rows)
    is_kept = np.isnan(shortest) | (np.isinf(shortest) & (rows[:, 3] & LISTED_WALK > 0))
    flags, has_steps = rows[:, 3] & ~GUESSED_WALK, step_free != shortest
    first = np.column_stack([rows[:, :2], shortest, flags | has_steps * STEPPED_WALK])
    second = np.column_stack([rows[:, :2], step_free, flags])
    routed = np.concatenate([first, second[has_steps]])
    routed = routed[np.isfinite(routed[:, 2])].astype(int)
    return np.concatenate([rows[is_kept], routed]), int((np.isinf(shortest) & ~is_kept).sum())


def _route_transfers(timetable: Timetable, streets: StreetGraph, rows: IntArray) -> IntArray:
    """Return `rows` with street times. Each keeps its allowance for stairs and boarding."""
    seconds = _measure_seconds(streets, timetable.stop_positions, rows).T
    measure = (
        river.measure_walks if Capability.THAMES in timetable.capabilities else measure_great_circle
    )
    estimate = measure(*timetable.stop_positions[rows[:, :2].T]) / WALK_METRES_PER_SECOND
    seconds += (rows[:, 2:] - estimate[:, None].round()).clip(min=0)
    seconds[~np.isfinite(seconds[:, 1]) | (rows[:, 3] == FORBIDDEN), 1] = FORBIDDEN
    routed = np.where(np.isnan(seconds[:, :1]), rows, np.column_stack([rows[:, :2], seconds]))
    return routed[np.isfinite(routed[:, 2])].astype(int)


def _measure_seconds(streets: StreetGraph, positions: FloatArray, rows: IntArray) -> FloatArray:
    """Return the seconds between the first two columns of `rows`: by any way, and step-free."""
    start, end = rows[:, :2].T
    limits = measure_great_circle(positions[start], positions[end]) + MAX_DETOUR_METRES
    start_limits = np.zeros(len(positions))
    np.fmax.at(start_limits, start, limits)
    metres = np.array(
        [
            streets.measure_walks(positions, positions, start, end, start_limits, step_free=each)
            for each in (False, True)
        ]
    )
    return np.rint(np.where(metres > limits, np.inf, metres) / STREET_METRES_PER_SECOND)


def _mark_pairs(rows: IntArray, others: IntArray) -> BoolArray:
    """Return whether the first two columns of each of `rows` are those of one of `others`."""
    keys, other_keys = (each[:, 0].astype(np.int64) << 32 | each[:, 1] for each in (rows, others))
    return np.isin(keys, other_keys)
