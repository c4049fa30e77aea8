"""The inputs and the result of a search for travel times."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray, expand_csr_rows
from tubeplan.kernels.graph import group_by_key
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.places.place import Place
from tubeplan.routing.footpaths import list_access_legs, tabulate_point_legs
from tubeplan.routing.objective import Penalties


class LegTable(NamedTuple):
    """The access legs of some places, as CSR rows of the fields of `AccessLeg`."""

    indptr: IntArray
    legs: IntArray

    @classmethod
    def from_places(
        cls,
        network: FilteredNetwork,
        places: Sequence[Place],
        penalties: Penalties,
        is_origin: bool,
        arrive_by: bool,
    ) -> LegTable:
        """Return `list_access_legs` of each of `places`."""
        point_owners, point_legs = tabulate_point_legs(network, places, penalties, is_origin)
        station_legs = [
            list_access_legs(network, place, penalties, is_origin, arrive_by)
            if place.stations
            else ()
            for place in places
        ]
        values = np.fromiter(chain.from_iterable(chain.from_iterable(station_legs)), np.int32)
        owners = np.append(point_owners, np.arange(len(places)).repeat([*map(len, station_legs)]))
        indptr, order = group_by_key(owners, len(places))
        return cls(
            indptr, np.concatenate([point_legs, values.reshape(-1, 4)], dtype=np.int32)[order]
        )

    @property
    def place_count(self) -> int:
        return len(self.indptr) - 1

    def select_legs(self, places: IntArray) -> IntArray:
        return self.legs[expand_csr_rows(self.indptr, places)[1]]

    def select_places(self, places: slice) -> LegTable:
        indptr = self.indptr[places.start : places.stop + 1]
        return LegTable(indptr - indptr[0], self.legs[indptr[0] : indptr[-1]])


class Window(NamedTuple):
    """Starts a minute apart from a Unix time or, with `arrive_by`, deadlines up to it."""

    time: int
    arrive_by: bool
    size: int
    from_departure: bool = False  # the wait before setting off is not counted

    def get_time(self, index: int) -> int:
        return self.time + index * (-60 if self.arrive_by else 60)


class MatrixRequest(NamedTuple):
    window: Window
    penalties: Penalties
    max_changes: int | None = None
    limit_seconds: float = np.inf  # a longer time counts as no journey
    percentiles: Sequence[float] = (50,)  # interpolated, as by NumPy
    typical: bool = False
    keep_starts: bool = False


class TravelTimes(NamedTuple):
    seconds: FloatArray  # by percentile, origin and destination; infinite for no journey
    start: IntArray | None  # by origin and destination: the start nearest the first percentile
