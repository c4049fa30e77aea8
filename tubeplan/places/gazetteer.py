"""London's landmarks, areas, venues and streets by name.

The file is a `SortedTable`. Its key is a normalized name, and its value an `Entry` in TSV.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from tubeplan.places.lexicon import Lexicon
from tubeplan.places.sorted_table import SortedTable
from tubeplan.storage import BUNDLED_DATA
from tubeplan.timetable.text import normalize_name, split_words

GAZETTEER_FILE = BUNDLED_DATA / "london-places.tsv"
RAIL_NAMES_FILE = BUNDLED_DATA / "london-rail-names.txt"
# The kinds of entry, in order of precedence. A street may be any name of a bus stop.
LANDMARK, AREA, VENUE, STREET = KINDS = "L", "A", "V", "S"
MAX_SUGGESTIONS = 4
_NAMED_KINDS = LANDMARK, AREA, VENUE
_VENUE_TYPES = "Theatre", "Hospital", "Museum", "Gallery", "Music Hall", "Music Venue"
_STREET_TYPES = {
    "av", "close", "crescent", "drive", "gardens", "green", "grove", "hill", "lane", "mews", "park",
    "place", "rd", "rise", "row", "sq", "st", "terrace", "walk", "way",
}  # fmt: skip


class Entry(NamedTuple):
    name: str  # unique; a namesake's ends in its postcode district
    lat: float
    lon: float
    kind: str
    spelling: str = ""  # the name or alias that is this row's key, if it differs from `name`
    station: str = ""  # the name of an airport's station
    is_default: bool = False  # preferred to its namesakes


def find_exact(text: str) -> list[Entry]:
    """Return the entries with the name or alias `text`, ignoring a 'London' before or after it."""
    values = _load_table().get_values(normalize_name(text))
    if not values and (name := remove_city(text)) != text:
        values = _load_table().get_values(normalize_name(name))
    return list(map(_parse_entry, values))


def find_approximate(text: str) -> list[Entry]:
    """Return the entries of the one name that `text` abbreviates, mistypes or reorders.

    A street is never matched by a prefix or a typo: most of London's streets are not in the
    table, and many differ from one that is by two letters.
    """
    if not any(map(str.isalpha, text)):
        return []
    if matches := [entry for suffix in _VENUE_TYPES for entry in find_exact(f"{text} {suffix}")]:
        return matches if len({each.name for each in matches}) == 1 else []
    entries, lexicon = _build_lexicon(_NAMED_KINDS)
    text = text if lexicon.find_containing(text) else remove_city(text)
    if lexicon.find_containing(text):
        rows = lexicon.find_abbreviated(text) if " " in text else []
    else:
        rows = lexicon.find_mistyped(text, long_length=14) if len(text) > 7 else []
    words = split_words(text)
    if not rows and len(set(words)) > 1 and words[-1] not in _STREET_TYPES:
        for kinds in (_NAMED_KINDS, KINDS):
            entries, lexicon = _build_lexicon(kinds)
            if rows := lexicon.find_reordered(text):
                break
    matches = list({entries[row].name: entries[row] for row in rows}.values())
    return matches if len({each.spelling or each.name for each in matches}) == 1 else []


def list_suggestions(text: str) -> list[str]:
    """Return the names of up to `MAX_SUGGESTIONS` entries that contain or resemble `text`."""
    text = remove_city(text)
    entries, lexicon = _build_lexicon(KINDS if " " in text else _NAMED_KINDS)
    rows = lexicon.find_containing(text) if len(normalize_name(text)) > 3 else []
    names = dict.fromkeys(entries[row].name for row in rows or lexicon.find_similar(text))
    return list(names)[:MAX_SUGGESTIONS]


def list_entries(key_prefix: str = "", kinds: Sequence[str] = KINDS) -> list[Entry]:
    """Return the entries of `kinds` whose key starts with `key_prefix`, in the order of `KINDS`."""
    values = _load_table().scan_prefix(key_prefix)
    entries = [_parse_entry(value) for value in values if value.split("\t", 4)[3] in kinds]
    return sorted(entries, key=lambda entry: KINDS.index(entry.kind))


def list_completions(prefix: str, kinds: Sequence[str]) -> list[str]:
    """Return a name or alias of each entry of `kinds` that starts with the casefolded `prefix`."""
    # The last word may be incomplete, and so normalize otherwise: "str" is "st", and "the" is "".
    head, _, last_word = prefix.rpartition(" ")
    names: dict[str, str] = {}
    for entry in list_entries(normalize_name(head) or normalize_name(last_word[:1]), kinds):
        for name in (entry.spelling, entry.name):
            if name.casefold().startswith(prefix):
                names.setdefault(entry.name, name)
    return list(names.values())


def format_entry(entry: Entry) -> str:
    """Return the table's value for `entry`."""
    fields = (
        entry.name,
        f"{entry.lat:.5f}",
        f"{entry.lon:.5f}",
        *entry[3:-1],
        "1" * entry.is_default,
    )
    return "\t".join(fields).rstrip("\t")


def is_rail_station(text: str) -> bool:
    """Return whether `text` names any National Rail station: Horsham is no typo for Hersham."""
    return normalize_name(text).removesuffix("station") in _load_rail_names()


def remove_city(text: str) -> str:
    return re.sub(r"(?i)^(the )?london('s)? |(,? +(in )?(london|uk|england))+$", "", text).strip()


def _parse_entry(value: str) -> Entry:
    name, lat, lon, kind, spelling, station, is_default = (value + "\t\t\t").split("\t")[:7]
    return Entry(name, float(lat), float(lon), kind, spelling, station, bool(is_default))


@cache
def _load_table() -> SortedTable:
    return SortedTable(GAZETTEER_FILE.read_bytes())


@cache
def _load_rail_names() -> set[str]:
    return set(RAIL_NAMES_FILE.read_text("ascii").split())


@cache
def _build_lexicon(kinds: tuple[str, ...]) -> tuple[list[Entry], Lexicon]:
    entries = list_entries("", kinds)
    return entries, Lexicon(range(len(entries)), [each.spelling or each.name for each in entries])
