"""Every trip of a network, as arrays that share what repeats.

A pattern is a sequence of calls, a timing is a pattern with the seconds between its calls, and a
trip is a timing with a start.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tubeplan.arrays import IntArray, expand_csr_rows, factorize, hash_rows

# The bits of `call_flags`.
NO_PICKUP, NO_DROP_OFF = 1, 2
PHONE_FOR_PICKUP, PHONE_FOR_DROP_OFF, ASK_FOR_PICKUP, ASK_FOR_DROP_OFF = 4, 8, 16, 32
UNTIMED = 64  # the timetable gives this call no exact time

# The bits of `pattern_flags`. A through pattern joins trips of one vehicle, for those who stay
# seated: it picks up only on the first and drops off only on the last, and each also runs alone.
NO_WHEELCHAIRS, THROUGH = 1, 2
OUTBOUND, INBOUND = 4, 8  # TfL's directions, where known

# The values of `trip_kind`: in a published timetable; in one that is out of date; or inferred
# from a frequency or from other trains.
SCHEDULED, DATED, INFERRED = range(3)


@dataclass(frozen=True, eq=False, repr=False)
class Trips:
    """Field names are stored in network files."""

    pattern_bounds: IntArray  # the CSR offsets of each pattern's calls
    pattern_flags: IntArray
    call_stop: IntArray
    call_line: IntArray  # of the train as it leaves, which changes along a through pattern
    call_sign: IntArray
    call_flags: IntArray
    timing_pattern: IntArray
    arrivals: IntArray  # seconds from the first departure, for the calls of all timings end to end
    departures: IntArray
    trip_timing: IntArray
    trip_start: IntArray  # seconds from the start of its service day, which is noon less 12 hours
    trip_service: IntArray  # the services of the timetable's calendars are numbered end to end
    trip_kind: IntArray
    trip_name: IntArray  # an index into `Timetable.trip_ids`, or -1
    trip_headway: IntArray  # seconds, for a run of a frequency with exact_times=0; otherwise 0

    @cached_property
    def timing_bounds(self) -> IntArray:
        """The CSR offsets of each timing in `arrivals` and `departures`."""
        indptr = np.zeros(len(self.timing_pattern) + 1, np.int64)
        indptr[1:] = np.diff(self.pattern_bounds).take(self.timing_pattern)
        return indptr.cumsum(out=indptr)

    @cached_property
    def call_pattern(self) -> IntArray:
        return np.arange(len(self.pattern_flags)).repeat(np.diff(self.pattern_bounds))

    @property
    def trip_pattern(self) -> IntArray:
        return self.timing_pattern[self.trip_timing]

    @property
    def trip_line(self) -> IntArray:
        """The line of each trip's first call."""
        return self.call_line[self.pattern_bounds[self.timing_pattern]][self.trip_timing]

    @cached_property
    def timing_seconds(self) -> IntArray:
        return self.arrivals[self.timing_bounds[1:] - 1]

    def get_arrays(self) -> dict[str, IntArray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


class Templates(NamedTuple):
    """Trips as an importer reads them: each with its own calls, concatenated in order.

    Every template has two calls or more, and non-decreasing times.
    """

    indptr: IntArray
    flags: IntArray  # by template, as `pattern_flags`
    call_stop: IntArray
    call_line: IntArray
    call_sign: IntArray
    call_flags: IntArray
    arrivals: IntArray  # seconds from any origin
    departures: IntArray


def pack_trips(
    templates: Templates,
    template: IntArray,
    start: IntArray,
    service: IntArray,
    kind: IntArray,
    name: IntArray,
    headway: IntArray | None = None,
) -> Trips:
    """Return `templates` with patterns and timings deduplicated. The other arrays are by trip."""
    indptr, lengths = templates.indptr, np.diff(templates.indptr)
    first_departure = templates.departures[indptr[:-1]].repeat(lengths)
    arrivals, departures = (
        (templates.arrivals - first_departure).clip(min=0),
        templates.departures - first_departure,
    )
    calls = templates.call_stop, templates.call_line, templates.call_sign, templates.call_flags
    pattern_keys = hash_rows(indptr, *calls) + templates.flags.astype(np.uint64)
    patterns, template_pattern = factorize(pattern_keys)
    timings, template_timing = factorize(pattern_keys * 3 + hash_rows(indptr, arrivals, departures))
    pattern_calls, timing_calls = (
        expand_csr_rows(indptr, patterns)[1],
        expand_csr_rows(indptr, timings)[1],
    )
    return _build_trips(
        [
            np.append(0, lengths[patterns].cumsum()),
            templates.flags[patterns],
            *(column[pattern_calls] for column in calls),
            template_pattern[timings],
            arrivals[timing_calls],
            departures[timing_calls],
            template_timing[template],
            start,
            service,
            kind,
            name,
            np.zeros(len(start), int) if headway is None else headway,
        ]
    )


def get_trips_dtype(field_name: str) -> type[np.integer[Any]]:
    return np.uint8 if field_name in ("pattern_flags", "call_flags", "trip_kind") else np.int32


def _build_trips(columns: Sequence[IntArray]) -> Trips:
    narrowed: list[Any] = [
        np.ascontiguousarray(column, get_trips_dtype(field.name))
        for field, column in zip(fields(Trips), columns, strict=True)
    ]
    return Trips(*narrowed)
