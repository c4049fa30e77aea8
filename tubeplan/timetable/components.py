"""Connected components of stations, or of any items."""

from collections.abc import Iterable, Sequence

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.kernels import graph
from tubeplan.timetable.timetable import Timetable


def label_components(item_count: int, pairs: Iterable[Sequence[int]]) -> list[int]:
    """Return each item's component under `pairs`. Components are numbered by their first item."""
    edges = np.array([(pair[0], pair[1]) for pair in pairs], int).reshape(-1, 2)
    return list(graph.label_components(item_count, *edges.T).tolist())


def label_station_components(timetable: Timetable) -> IntArray:
    """Return each station's component under all trips and transfers, on any day."""
    trips, transfers = timetable.trips, timetable.transfers.reshape(-1, 4)
    first_stop = trips.call_stop[trips.pattern_bounds[trips.call_pattern]]
    tails = timetable.stop_station[np.append(first_stop, transfers[:, 0])]
    heads = timetable.stop_station[np.append(trips.call_stop, transfers[:, 1])]
    components: IntArray = graph.label_components(len(timetable.stations), tails, heads)
    return components
