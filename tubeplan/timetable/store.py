"""Networks by name: the bundled London, and those in the user's data directory."""

import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from tubeplan.errors import BadInput, quote_value
from tubeplan.storage import BUNDLED_DATA, get_data_directory, make_directory, write_atomically
from tubeplan.timetable.calendar import DAY_NAMES
from tubeplan.timetable.file import read_timetable
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import THROUGH

LONDON = "london"
SUFFIX = ".network"
MAX_NAME_BYTES = 240  # file systems take 255
BUNDLED_LONDON = BUNDLED_DATA / f"{LONDON}{SUFFIX}"


def normalize_network_name(name: str) -> str:
    """Return `name` in NFC and lower case. 'İ' becomes 'i', not two characters."""
    return unicodedata.normalize("NFC", name).replace("İ", "i").lower()


def get_user_path(name: str) -> Path:
    stem = normalize_network_name(name)
    if not re.fullmatch(r"\w[\w-]{0,63}", stem) or len(stem.encode()) > MAX_NAME_BYTES:
        raise BadInput(
            f"{quote_value(name)} cannot name a network: use up to 64 letters, digits, '-' and '_'."
        )
    return get_data_directory() / "networks" / f"{stem}{SUFFIX}"


def list_network_names() -> list[str]:
    try:  # `glob` would compile a regular expression in every query
        paths = list((get_data_directory() / "networks").iterdir())
    except OSError:
        paths = []
    stored = {path.stem for path in paths if path.suffix == SUFFIX}
    return [LONDON, *sorted(stored - {LONDON})]


def get_network_path(name: str) -> Path:
    if normalize_network_name(name) not in list_network_names():
        raise BadInput(
            f"No network is named {quote_value(name)}. Known: {', '.join(list_network_names())}."
        )
    path = get_user_path(name)
    return path if os.path.lexists(path) else BUNDLED_LONDON


def load_network(name: str) -> Timetable:
    return read_timetable(get_network_path(name))


def check_can_store(name: str, *, replace: bool) -> None:
    """Raise BadInput if a network cannot be stored as `name`."""
    make_directory(get_user_path(name).parent)
    if not replace and normalize_network_name(name) in list_network_names():
        raise BadInput(
            f"A network is already named {quote_value(name)}. Use --replace to replace it."
        )


def store_network(name: str, content: bytes, *, replace: bool) -> Path:
    check_can_store(name, replace=replace)
    write_atomically(get_user_path(name), content, replace=replace)
    return get_user_path(name)


def remove_network(name: str) -> None:
    path = get_network_path(name)
    if path == BUNDLED_LONDON:
        raise BadInput("The bundled London network cannot be removed, and no update is installed.")
    path.unlink()


def describe_network(name: str) -> dict[str, Any]:
    from urllib.parse import urlsplit  # not needed by a query

    path = get_network_path(name)
    network = read_timetable(path)
    about = network.about
    hosts = [urlsplit(url).hostname or "" for url in about.realtime_urls]
    return {
        "name": normalize_network_name(name),
        "title": about.title,
        "data_date": about.data_date,
        "time_zone": about.time_zone,
        "file": "bundled" if path == BUNDLED_LONDON else str(path),
        "stations": len(network.stations),
        "modes": network.modes,
        "lines": list(dict.fromkeys(line.name for line in network.lines)),
        "periods": list(_list_weekday_ranges(network)),
        "first_date": str(min(calendar.dates[0] for calendar in network.calendars)),
        "last_date": str(max(calendar.dates[1] for calendar in network.calendars)),
        "trips": count_trips(network),
        # Only the host is shown, since any other part of a URL may be confidential.
        **({"realtime": hosts} if hosts else {}),
        "sources": list(about.sources),
        "limits": list(about.limits),
    }


def count_trips(network: Timetable) -> int:
    """Return the number of trips in `network`, excluding through trips."""
    trips = network.trips
    return int((trips.pattern_flags[trips.trip_pattern] & THROUGH == 0).sum())


def _list_weekday_ranges(network: Timetable) -> Iterator[str]:
    """Yield the ranges of consecutive weekdays that share an ordinary day type."""
    day_types = zip(*(calendar.ordinary for calendar in network.calendars), strict=True)
    for _, run in groupby(zip(day_types, DAY_NAMES, strict=True), key=lambda pair: pair[0]):
        first, *rest = (name for _, name in run)
        yield f"{first} to {rest[-1]}" if rest else first
