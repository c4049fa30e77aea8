"""The postcodes, sectors and districts in and around London.

The file is one sorted array of 64-bit integers: a code's key, then its latitude and longitude.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

import numpy as np

from tubeplan.errors import BadInput
from tubeplan.places.place import Place
from tubeplan.storage import BUNDLED_DATA

POSTCODES_FILE = BUNDLED_DATA / "london-postcodes.npy"
ANGLE_BITS = 15
SOUTH, WEST, LAT_STEP, LON_STEP = 51.2, -0.8, 2e-5, 4e-5  # degrees; a step is under 3 m
_DISTRICT = r"(?:[BEGLMNSW]|[A-Z]{2})\d[A-Z\d]?"  # excludes "O2"

type _Parts = tuple[str, str, str]  # district, sector and unit


def find_postcode(text: str) -> Place | None:
    """Return the postcode `text`, or None if it has another form. 'E1 4' is a sector of E1.

    Raise `BadInput` if it has the form of a postcode and is not in the table.
    """
    first: _Parts | None = None
    for parts in _parse_postcode(text):
        first = first or parts
        if place := _look_up(*parts):
            return place
        if first[1]:
            break
    if not first:
        return None
    district, sector, _ = first
    area = (sector and _look_up(district, sector, "")) or _look_up(district, "", "")
    hint = f"Did you mean the middle of {area.name}?" if area else "Give coordinates instead."
    raise BadInput(
        f"{_format_postcode(*first)} is not among the postcodes in and around London. {hint}"
    )


def find_in_address(text: str) -> Place | None:
    """Return the one full postcode in `text`, as in '10 Downing Street, London SW1A 2AA'."""
    matches = re.findall(rf"\b{_DISTRICT} ?\d[A-Z]{{2}}\b", text.upper(), re.ASCII)
    place = find_postcode(matches[0]) if len(matches) == 1 else None
    return place._replace(guessed=True) if place else None


def encode_postcode(district: str, sector: str, unit: str) -> int:
    """Return the table's key. A sector has an empty `unit`, and a district an empty `sector`."""
    letters = (ord(unit[0]) - 64) * 27 + ord(unit[1]) - 64 if unit else 0
    return (int(district, 36) * 11 + int(sector or 10)) * 27 * 27 + letters


def _parse_postcode(text: str) -> Iterator[_Parts]:
    """Yield each interpretation of `text`, the likeliest first."""
    spaced = " ".join(text.upper().split())
    joined = spaced.replace(" ", "")
    if not joined.isascii() or joined[1:3].isalpha():
        return
    for suffix, candidate in (
        (r"(\d)([A-Z]{2})", joined), (r" (\d)()", spaced), ("()()", joined), (r"(\d)()", joined),
    ):  # fmt: skip
        if match := re.fullmatch(f"({_DISTRICT}){suffix}", candidate):
            yield match[1], match[2], match[3]


def _look_up(district: str, sector: str, unit: str) -> Place | None:
    key, table = encode_postcode(district, sector, unit), _load_table()
    row = bisect_left(table, key << 2 * ANGLE_BITS)
    row_key, position = divmod(table[row % len(table)], 1 << 2 * ANGLE_BITS)
    if row_key != key:
        return None
    north, east = divmod(position, 1 << ANGLE_BITS)
    point = round(SOUTH + north * LAT_STEP, 5), round(WEST + east * LON_STEP, 5)
    name = _format_postcode(district, sector, unit)
    note = "" if unit else f"{name} is an area, so its middle is taken. A full postcode is exact."
    return Place(name, (), position=point, note=note)


def _format_postcode(district: str, sector: str, unit: str) -> str:
    return f"{district} {sector}{unit}".strip()


@cache
def _load_table() -> memoryview:
    return memoryview(np.load(POSTCODES_FILE, mmap_mode="r")).cast("B").cast("Q")
