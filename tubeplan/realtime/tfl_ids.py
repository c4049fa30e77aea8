"""The stations and lines that TfL's ids refer to."""

from collections.abc import Iterable
from functools import lru_cache

from tubeplan.timetable.timetable import Timetable

BUS_ID_PREFIX = "bus-"
BOARD_MODES = "elizabeth", "overground"  # which have departure boards in place of predictions


@lru_cache(1024)
def _find_by_code(timetable: Timetable, code: str) -> frozenset[int]:
    columns = timetable.station_columns
    by_code = columns.codes.indptr.searchsorted(columns.codes.values.find_all(code), "right") - 1
    return frozenset([*columns.id.find_all(code).tolist(), *by_code.tolist()])


def find_stations(timetable: Timetable, codes: Iterable[str]) -> frozenset[int]:
    """Return the stations whose id, or one of whose other codes, is in `codes`."""
    return frozenset[int]().union(*(_find_by_code(timetable, code) for code in codes if code))


@lru_cache(256)
def find_line(timetable: Timetable, line_id: str) -> int | None:
    """Return the line that TfL's lower-case `line_id` names, which for a bus is its number."""
    ids = [each.lower() for each in timetable.line_columns.id]
    return next((ids.index(key) for key in (line_id, BUS_ID_PREFIX + line_id) if key in ids), None)
