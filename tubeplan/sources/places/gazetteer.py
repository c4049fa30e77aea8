"""London's gazetteer, from the published lists, the bus stops' names and `gazetteer.toml`."""

import re
import tomllib
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tubeplan.places.gazetteer import AREA, LANDMARK, STREET, VENUE, Entry, format_entry
from tubeplan.places.river import METRES
from tubeplan.places.sorted_table import encode_table
from tubeplan.timetable.geography import Point, measure_distance, measure_great_circle
from tubeplan.timetable.text import normalize_name, normalize_names, split_words

ADDITIONS_FILE = Path(__file__).with_name("gazetteer.toml")
MAX_DUPLICATE_METRES = 2000  # the lists locate one venue at positions this far apart
MAX_STREET_GAP_METRES = 1500  # between consecutive stops of one street
# A street is its namesakes' default if it has this many stops, and this many times any other's.
MIN_DEFAULT_STOP_COUNT, MIN_DEFAULT_RATIO, MAX_DEFAULT_NAMESAKES = 4, 2, 4
_STATION_SUFFIX = r"(?<!bus)(?<!coach)(?<!fire)(?<!police)(?<!ambulance)(?:station|stn)$"


def pack_gazetteer(directory: Path, postcodes: Mapping[str, Point]) -> bytes:
    """Return the table for the sources in `directory`. An earlier kind's name hides a later's."""
    additions = tomllib.loads(ADDITIONS_FILE.read_text("utf-8"))
    landmarks, venues = _read_places(directory / "places/places.csv", additions)
    landmarks += _list_additions(additions, postcodes)
    # The last entry of a name wins: the additions, then OpenStreetMap.
    by_name = {normalize_name(entry.name): entry for entry in landmarks}
    entries = list(by_name.values())
    for name, aliases in additions["aliases"].items():
        entries += [by_name[normalize_name(name)]._replace(spelling=alias) for alias in aliases]
    localities = _read_localities(directory / "places/localities.csv", additions["renamed"])
    rail_names = set(_read_rail_names(directory / "national-rail/stations.csv"))
    streets = _read_streets(directory / "buses/london-buses.zip", rail_names)
    principal = [
        Entry(name, lat, lon, STREET, is_default=True)
        for name, (lat, lon) in additions["streets"].items()
    ]
    districts = _DistrictFinder(postcodes)
    for group in (localities, _drop_duplicates(venues), _merge_streets(principal, streets)):
        used_keys = set(_list_keys(entries))
        group = [
            each for each, key in zip(group, _list_keys(group), strict=True) if key not in used_keys
        ]
        entries += districts.qualify_names(group)
    rows: dict[tuple[str, str], Entry] = {}
    for key, entry in zip(_list_keys(entries), entries, strict=True):
        rows.setdefault((key, entry.name), entry)
    return encode_table((key, format_entry(entry)) for (key, _), entry in rows.items())


def pack_rail_names(path: Path) -> bytes:
    return "".join(f"{name}\n" for name in sorted(set(_read_rail_names(path)))).encode("ascii")


class _DistrictFinder:
    def __init__(self, postcodes: Mapping[str, Point]) -> None:
        self._codes = list(postcodes)
        self._tree = KDTree(np.array(list(postcodes.values())) * METRES)

    def qualify_names(self, entries: list[Entry]) -> Iterator[Entry]:
        """Yield `entries`, with the postcode district after the name of a street or a namesake."""
        keys = _list_keys(entries)
        counts = Counter(keys)
        _, rows = self._tree.query(np.array([(each.lat, each.lon) for each in entries]) * METRES)
        for entry, key, row in zip(entries, keys, np.asarray(rows).tolist(), strict=True):
            if entry.kind == STREET or counts[key] > 1:
                district = self._codes[row].split()[0]
                entry = entry._replace(name=f"{entry.name}, {district}", spelling=entry.name)
            yield entry


def _list_keys(entries: Iterable[Entry]) -> list[str]:
    return normalize_names([entry.spelling or entry.name for entry in entries])


def _list_additions(additions: dict[str, Any], postcodes: Mapping[str, Point]) -> Iterator[Entry]:
    for name, airport in additions["airports"].items():
        yield Entry(name, airport["at"][0], airport["at"][1], LANDMARK, station=airport["station"])
    for name, code in additions["postcodes"].items():
        yield Entry(name, *postcodes[code], LANDMARK)
    for table, kind in (("positions", LANDMARK), ("areas", AREA)):
        yield from (Entry(name, lat, lon, kind) for name, (lat, lon) in additions[table].items())


def _read_places(path: Path, additions: dict[str, Any]) -> tuple[list[Entry], list[Entry]]:
    """Return the landmarks and the venues of `path`."""
    landmarks, venues = [], []
    for name, kind, lat, lon, source in pl.read_csv(path).iter_rows():
        is_landmark = source.startswith("OpenStreetMap")
        name = _clean_name(re.sub(r"(?<! of) London$", "", name) if is_landmark else name)
        name = additions["renamed"].get(name, name)
        word_count = len(split_words(name))
        if is_landmark or name in additions["aliases"]:
            landmarks.append(Entry(name, lat, lon, LANDMARK))
        elif name and not (kind == "Scheduled monument" and (word_count > 3 or "," in name)):
            # A name of one word is often a town's too: "The Bedford" is a pub.
            venues.append(
                Entry(name if word_count > 1 else f"{name} ({kind.lower()})", lat, lon, VENUE)
            )
    return landmarks, venues


def _read_localities(path: Path, renamed: Mapping[str, str]) -> list[Entry]:
    rows = pl.read_csv(path).select("name", "lat", "lon").iter_rows()
    return [Entry(name, lat, lon, AREA) for name, lat, lon in rows if renamed.get(name, name)]


def _read_rail_names(path: Path) -> list[str]:
    return normalize_names([name.partition(" (")[0] for name in pl.read_csv(path)["name"]])


def _read_streets(feed_path: Path, rail_names: set[str]) -> Iterator[Entry]:
    """Yield an entry for each cluster of bus stops that have one name, or one part of 'A / B'."""
    with zipfile.ZipFile(feed_path) as feed:
        stops = pl.read_csv(feed.read("stops.txt"), columns=["stop_name", "stop_lat", "stop_lon"])
    parts = [
        Entry(re.sub(r"^Hail & Ride | *><", "", part.strip()), lat, lon, STREET)
        for name, lat, lon in stops.iter_rows()
        for part in name.split("/")
    ]
    namesakes = defaultdict(list)
    for key, part in zip(_list_keys(parts), parts, strict=True):
        words = split_words(part.name)
        is_town = key in rail_names and words[-1] not in ("rd", "st")  # but London Road is a street
        if (len(words) > 1 or len(key) > 6) and not (is_town or re.search(_STATION_SUFFIX, key)):
            namesakes[key].append(part)
    for group in namesakes.values():
        points = np.array([(each.lat, each.lon) for each in group])
        metres = measure_great_circle(points[:, None], points)
        _, labels = connected_components(metres <= MAX_STREET_GAP_METRES, directed=False)
        clusters = [(labels == label).nonzero()[0] for label in range(labels.max() + 1)]
        largest, *others = clusters = sorted(clusters, key=len, reverse=True)
        has_default = 0 < len(others) <= MAX_DEFAULT_NAMESAKES and len(largest) >= max(
            MIN_DEFAULT_STOP_COUNT, MIN_DEFAULT_RATIO * len(others[0])
        )
        name = Counter(each.name for each in group).most_common(1)[0][0]
        for rows in clusters:
            medoid = group[rows[metres[np.ix_(rows, rows)].sum(axis=1).round().argmin()]]
            yield medoid._replace(name=name, is_default=has_default and rows is largest)


def _merge_streets(principal: list[Entry], others: Iterable[Entry]) -> list[Entry]:
    """Return `principal`, and those of `others` that are not a section of one of them."""
    by_key, merged = dict(zip(_list_keys(principal), principal, strict=True)), list(principal)
    for street in others:
        if not (namesake := by_key.get(normalize_name(street.name))):
            merged.append(street)
        elif measure_distance(street, namesake) > MAX_DUPLICATE_METRES:
            merged.append(street._replace(is_default=False))
    return merged


def _clean_name(name: str) -> str:
    """Return `name` without legal suffixes, or "" if its encoding is corrupt."""
    name = re.sub(r"(.+) \(The\)$", r"The \1", name.replace("\u2019", "'").strip())
    name = re.sub(
        r"^HCA Healthcare UK | (Limited|Ltd)$| \((formerly|known as) .*", "", name, flags=re.I
    )
    return name if name.isascii() or "Caf" in name else ""


def _drop_duplicates(venues: list[Entry]) -> list[Entry]:
    """Return `venues` without those within `MAX_DUPLICATE_METRES` of a later namesake."""
    namesakes: dict[str, list[Entry]] = defaultdict(list)
    for venue in reversed(venues):  # the later lists have the more accurate positions
        kept = namesakes[normalize_name(venue.name)]
        if all(measure_distance(venue, other) > MAX_DUPLICATE_METRES for other in kept):
            kept.append(venue)
    return [venue for kept in namesakes.values() for venue in kept]
