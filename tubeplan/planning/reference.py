"""The reference to a network and weights by which a planner is pickled."""

import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tubeplan.errors import BadInput
from tubeplan.timetable.file import read_timetable
from tubeplan.timetable.store import get_network_path
from tubeplan.timetable.timetable import Timetable


class PlannerReference(NamedTuple):
    network_path: str
    checksum: int
    weights: str | None


def create_reference(
    timetable: Timetable, network_path: Path | None, weights: Path | None
) -> PlannerReference:
    if network_path is None:
        raise BadInput("Only a Planner that was given a network's name can be pickled.")
    weights_path = None if weights is None else str(weights.absolute())
    return PlannerReference(str(network_path.absolute()), compute_checksum(timetable), weights_path)


@lru_cache(4)
def open_planner(planner_type: Callable[..., Any], reference: PlannerReference) -> Any:
    """Return this process's planner for `reference`. A missing path is found by its name."""
    path = Path(reference.network_path)
    path = path if path.is_file() else get_network_path(path.stem)
    timetable = read_timetable(path)
    if compute_checksum(timetable) != reference.checksum:
        raise BadInput(f"{path} is not the network that this planner had when it was pickled.")
    planner = planner_type(timetable, reference.weights)
    planner._network_path = path
    return planner


@lru_cache(4)
def compute_checksum(timetable: Timetable) -> int:
    """Return a CRC of the arrays that determine travel times."""
    arrays: list[Any] = [timetable.station_positions, timetable.transfers, timetable.walks]
    arrays += timetable.trips.get_arrays().values()
    arrays += [array for each in timetable.calendars for array in (each.day_types, each.runs)]
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum
