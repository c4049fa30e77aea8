"""The feeds' own trip identifiers, for journey legs, GTFS-Realtime and delay histories."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tubeplan.arrays import IntArray
from tubeplan.timetable.columns import Arrays, IntLists, StringLists, decode_column, encode_column

UNKNOWN = -1


class ThroughPart(NamedTuple):
    """The calls of an ordinary trip that a through trip repeats.

    Consecutive parts that join at one station share a call, which has the arrival of the earlier
    part, and the stop and departure of the later.
    """

    through_trip: int
    trip: int
    through_position: int  # of the part's first call, in the pattern of `through_trip`
    position: int  # of that call, in the pattern of `trip`
    call_count: int
    days_later: int  # the service day of `trip`, relative to that of `through_trip`


class FeedTrips:
    """Columns indexed by `Trips.trip_name`. All runs of a frequency-based trip share a name."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = dict(arrays)
        # A through trip has several ids. Each starts with its feed's `Calendar.id_prefix`.
        self.ids: StringLists = decode_column("ids", Sequence[str], arrays)
        # The names that have one id, sorted by that id.
        self.id_order: IntArray = decode_column("id_order", int, arrays)
        self.direction: IntArray = decode_column("direction", int, arrays)  # 0, 1 or UNKNOWN
        self.sequence: IntArray = decode_column("sequence", int, arrays)  # of `stop_sequences`
        # The distinct lists of `stop_sequence` values, each with one value per call.
        self.stop_sequences: IntLists = decode_column("stop_sequences", Sequence[int], arrays)
        self.through_parts: IntArray = arrays["through_parts"]  # rows of `ThroughPart`, in order

    @classmethod
    def from_items(
        cls,
        ids: Sequence[Sequence[str]] = (),
        direction: Sequence[int] = (),
        sequence: Sequence[int] = (),
        stop_sequences: Sequence[Sequence[int]] = (),
        through_parts: Sequence[Sequence[int]] = (),
    ) -> Self:
        """`direction` and `sequence` are padded with UNKNOWN to the length of `ids`."""
        single = [name for name, trip_ids in enumerate(ids) if len(trip_ids) == 1]
        arrays: dict[str, NDArray[Any]] = {
            **encode_column("ids", Sequence[str], ids),
            **encode_column("id_order", int, sorted(single, key=lambda name: ids[name][0])),
            **encode_column("stop_sequences", Sequence[int], stop_sequences),
            "through_parts": np.array(through_parts, np.int32).reshape(
                -1, len(ThroughPart._fields)
            ),
        }
        for name, values in (("direction", direction), ("sequence", sequence)):
            arrays |= encode_column(name, int, [*values, *[UNKNOWN] * (len(ids) - len(values))])
        return cls(arrays)

    def find_name(self, trip_id: str) -> int:
        """Return the name of the ordinary trip whose prefixed id is `trip_id`, or UNKNOWN."""
        (data, starts, ends), key = self._sorted_ids, trip_id.encode(errors="replace")
        index = bisect_left(range(len(starts)), key, key=lambda i: data[starts[i] : ends[i]])
        is_found = index < len(starts) and data[starts[index] : ends[index]] == key
        return int(self.id_order.item(index)) if is_found else UNKNOWN

    @cached_property
    def _sorted_ids(self) -> tuple[bytes, memoryview, memoryview]:
        """The UTF-8 bytes of all ids, and the start and end in them of each of `id_order`."""
        data = self.ids.values.data
        ends, items = (data == 0).nonzero()[0], self.ids.indptr[self.id_order]
        return data.tobytes(), np.append(0, ends + 1)[items].data, ends[items].data

    def list_parts(self, through_trip: int) -> list[ThroughPart]:
        """Return the parts of `through_trip` in order, or an empty list for an ordinary trip."""
        start, end = self._through_trips.searchsorted([through_trip, through_trip + 1])
        return list(map(ThroughPart._make, self.through_parts[start:end].tolist()))

    @cached_property
    def _through_trips(self) -> IntArray:
        return self.through_parts[:, 0].astype(np.int64)
