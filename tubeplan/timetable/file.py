"""A `Timetable` as a network file (docs/formats.md)."""

import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tubeplan.errors import BadInput
from tubeplan.timetable import records
from tubeplan.timetable.calendar import Calendar, SpecialHours
from tubeplan.timetable.columns import Arrays, RecordTable
from tubeplan.timetable.container import MAGIC, PREAMBLE, Container, encode_container, load_bytes
from tubeplan.timetable.feed_trips import FeedTrips
from tubeplan.timetable.timetable import FORMAT_VERSION, Timetable
from tubeplan.timetable.trips import Trips
from tubeplan.timetable.validation import validate_timetable

RECORD_TABLES: dict[str, type[RecordTable[Any]]] = {
    "lines": records.LineTable,
    "stations": records.StationTable,
    "stops": records.StopTable,
    "signs": records.SignTable,
    "boardings": records.BoardingTable,
    "lifts": records.LiftTable,
}
MAX_SPARSE_DWELL_SHARE = 0.25  # of calls; with more dwells, `arrivals` is stored in full
_CORE, _EXTRAS, _ARRAY_EXTRAS = "core", "extras/", "array_extras/"
_DAMAGE_ERRORS = (
    OSError, ValueError, LookupError, TypeError, EOFError, RuntimeError, ArithmeticError,
    AttributeError, MemoryError, struct.error, zlib.error,
)  # fmt: skip


def encode_timetable(timetable: Timetable) -> bytes:
    """Return the network file of `timetable`. Equal timetables give equal bytes."""
    groups: dict[str, Arrays] = {
        name: table.from_records(getattr(timetable, name)).arrays
        for name, table in RECORD_TABLES.items()
    }
    groups["trips"] = _encode_trips(timetable.trips)
    groups["feed_trips"] = timetable.feed_trips.arrays
    groups["links"] = {"transfers": timetable.transfers, "walks": timetable.walks}
    if len(timetable.service_overrides):
        groups["overrides"] = {"service_overrides": timetable.service_overrides}
    calendars = []
    for index, calendar in enumerate(timetable.calendars):
        values = calendar._asdict()
        day_types, runs = values.pop("day_types").astype(np.int32), values.pop("runs")
        groups[f"calendar_{index}"] = {"day_types": day_types, "runs": runs}
        calendars.append(values)
    sections: dict[str, Arrays] = {
        _CORE: {f"{key}/{name}": each for key in groups for name, each in groups[key].items()}
    }
    for name in sorted(timetable.array_extras):
        sections[_ARRAY_EXTRAS + name] = {"data": timetable.array_extras[name]}
    for name in sorted(timetable.extras):
        compressed = zlib.compress(timetable.extras[name], 4)
        sections[_EXTRAS + name] = {"data": np.frombuffer(compressed, np.uint8)}
    metadata = {
        "about": timetable.about._asdict(),
        "calendars": calendars,
        "source_format": timetable.source_format,
    }
    return encode_container(FORMAT_VERSION, metadata, sections)


def _encode_trips(trips: Trips) -> Arrays:
    """Return the arrays of `trips`, with `arrivals` reduced to the calls that have a dwell."""
    arrays = trips.get_arrays()
    dwells = np.flatnonzero(trips.arrivals != trips.departures).astype(np.int32)
    if len(dwells) <= MAX_SPARSE_DWELL_SHARE * len(trips.arrivals):
        arrays |= {"dwell_indexes": dwells, "dwell_arrivals": arrays.pop("arrivals")[dwells]}
    return arrays


def read_timetable(path: Path) -> Timetable:
    """Return the validated timetable in `path`, of any format. Raise BadInput if it is damaged."""
    with _report_damage(path), path.open("rb") as file:
        magic, version, _, _ = PREAMBLE.unpack(file.read(PREAMBLE.size))
        if magic != MAGIC:
            from tubeplan.timetable.migrations.archive import migrate_archive

            return migrate_archive(load_bytes(file).tobytes())
        if version != FORMAT_VERSION:
            raise BadInput(
                f"{path} is in network format {version}, and this tubeplan reads "
                f"formats up to {FORMAT_VERSION}. Upgrade tubeplan."
            )
        return _decode_timetable(path, file)


def _decode_timetable(path: Path, file: BinaryIO) -> Timetable:
    container = Container(load_bytes(file))
    groups: dict[str, dict[str, Any]] = {}
    for key, array in container.read_section(_CORE).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = array
    trips, metadata = groups["trips"], container.metadata
    if (dwells := trips.pop("dwell_indexes", None)) is not None:
        trips["arrivals"], dwell_arrivals = trips["departures"], trips.pop("dwell_arrivals")
        if len(dwells):
            content = load_bytes(file, writable=True)
            trips["arrivals"] = container.view_array(content, _CORE, "trips/departures")
            trips["arrivals"][dwells] = dwell_arrivals
            trips["arrivals"].flags.writeable = False
    calendars = [
        Calendar(**values, **groups[f"calendar_{index}"])._replace(
            special_hours=list(map(SpecialHours._make, values["special_hours"]))
        )
        for index, values in enumerate(metadata["calendars"])
    ]
    tables: dict[str, Any] = {name: table(groups[name]) for name, table in RECORD_TABLES.items()}
    timetable = Timetable(
        records.About(**metadata["about"]),
        trips=Trips(**trips),
        calendars=calendars,
        transfers=groups["links"]["transfers"],
        walks=groups["links"]["walks"],
        extras=_LazySections(path, container, _EXTRAS, _decompress),
        array_extras=_LazySections(path, container, _ARRAY_EXTRAS, np.asarray),
        feed_trips=FeedTrips(groups["feed_trips"]),
        source_format=int(metadata["source_format"]),
        **(tables | groups.get("overrides", {})),
    )
    validate_timetable(timetable, dwells)
    return timetable


def _decompress(array: NDArray[Any]) -> bytes:
    return zlib.decompress(array.data)


class _LazySections[T](Mapping[str, T]):
    """The sections whose names start with `prefix`, each verified and decoded on first access."""

    def __init__(
        self, path: Path, container: Container, prefix: str, decode: Callable[[NDArray[Any]], T]
    ) -> None:
        self._path, self._container, self._decode = path, container, decode
        self._sections = {
            name.removeprefix(prefix): name
            for name in container.sections
            if name.startswith(prefix)
        }
        self._verified: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> T:
        section = self._sections[name]
        with _report_damage(self._path):
            if name not in self._verified:
                self._verified[name] = self._container.read_section(section)["data"]
            return self._decode(self._verified[name])

    def __contains__(self, name: object) -> bool:
        return name in self._sections

    def __iter__(self) -> Iterator[str]:
        return iter(self._sections)

    def __len__(self) -> int:
        return len(self._sections)


@contextmanager
def _report_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE_ERRORS as error:
        raise BadInput(
            f"The network file {path} is damaged ({error}). Import it again, or remove it."
        ) from error
