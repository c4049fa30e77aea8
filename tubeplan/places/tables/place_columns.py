"""Selection of the columns that hold a row's place."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from tubeplan.errors import BadInput
from tubeplan.places.tables.table import Row, Table, split_headings

LATITUDE_WORDS = ("lat", "latitude")
LONGITUDE_WORDS = ("lon", "lng", "long", "longitude")
POSTCODE_KEYS = ("postcode", "postalcode")
# In order of precedence, for a row that fills several.
LOCATION_KEYS = (
    "stationid", "stopid", "station", "place", "location", "address", "stationname", "stopname",
)  # fmt: skip
SAMPLE_ROWS = 100
_QUALIFIED_LOCATION_WORDS = ("station", "stop", "location", "address")  # as in 'Home station'
_UNUSABLE_COORDINATE_WORDS = {*LATITUDE_WORDS, "lon", "lng", "longitude", "easting", "eastings"}
_POSTCODE = re.compile(r"[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}", re.IGNORECASE)
_COORDINATE_PAIR = re.compile(r"[(\[]?-?\d\d?\.\d{3,}, ?-?\d{1,3}\.\d{3,}[)\]]?")
_WKT_POINT = re.compile(r"POINT ?Z? ?\( ?(\S+) ([^\s)]+)[^)]*\)", re.IGNORECASE)

type PlaceValue = str | tuple[str, str]  # text, or a latitude and a longitude
type Headings = dict[int, list[str]]  # the words of each candidate column's heading, by index


class PlaceColumns(NamedTuple):
    coordinates: tuple[int, ...]  # the latitude and the longitude, or empty
    texts: tuple[int, ...]  # used in this order where the coordinates are blank

    def get_place(self, row: Row) -> PlaceValue:
        """Return the place in `row`, or "" if all the columns are blank."""
        if any(degrees := [row.get_text(column) for column in self.coordinates]):
            # Degrees have no thousands separator, so a comma is a decimal mark.
            lat, lon = (each.replace(",", ".").replace("\u2212", "-") for each in degrees)
            return f"{lat}, {lon}" if re.search(r"°|\d ?[NS]$", lat) else (lat, lon)
        text = next(filter(None, map(row.get_text, self.texts)), "")
        return (point[2], point[1]) if (point := _WKT_POINT.fullmatch(text)) else text

    def describe(self, table: Table) -> str:
        choices = [table.quote_headings(self.coordinates, " and ")] if self.coordinates else []
        return ", or else ".join([*choices, *(table.quote_headings([each]) for each in self.texts)])


def has_place_heading(header: Sequence[str]) -> bool:
    headings = dict(enumerate(split_headings(header)))
    keys = {"".join(words) for words in headings.values()}
    return bool(
        _pair_coordinates(headings)
        or _find_qualified_postcodes(headings)
        or _find_qualified_locations(headings)
        or keys & {*LOCATION_KEYS, "name", "geometry", "wkt", "coordinates"}
        or keys >= {"x", "y"}
    )


def select_place_columns(table: Table, headings: Headings) -> PlaceColumns:
    """Return the most exact place columns among `headings`.

    A `name` column is the place only if there is no other, since it usually names a person or a
    site. Raises `BadInput` if several columns are equally exact.
    """
    keys = {index: "".join(words) for index, words in headings.items()}

    def find_exact(*candidate_keys: str) -> list[int]:
        return [
            column
            for key in candidate_keys
            for column in _require_unique(table, [i for i in keys if keys[i] == key])
        ]

    postcodes, locations = find_exact(*POSTCODE_KEYS), find_exact(*LOCATION_KEYS)
    pairs = _pair_coordinates(headings)
    coordinates = pairs.get("") or pairs.get("stop") or []
    if not coordinates and (len(pairs) == 1 or not (postcodes or locations)):
        coordinates = [column for pair in pairs.values() for column in pair]
    if len(coordinates) > 2:
        _require_unique(table, coordinates)
    qualified = _find_qualified_postcodes(headings)
    if not postcodes and (len(qualified) == 1 or not (coordinates or locations)):
        postcodes = _require_unique(table, qualified)
    if coordinates or postcodes:
        return PlaceColumns(tuple(coordinates), (*postcodes, *locations))

    sample = [row for row in islice(table.iterate_rows(), SAMPLE_ROWS) if not row.error]
    points = _find_by_content(sample, headings, _WKT_POINT)[:1]
    texts = (
        [*points, *locations]
        or _require_unique(table, _find_by_content(sample, headings, _COORDINATE_PAIR))
        or _require_unique(table, _find_by_content(sample, headings, _POSTCODE))
    )
    if texts:
        return PlaceColumns((), tuple(texts))
    axes = find_exact("y", "x")
    if len(axes) == 2 and all(
        re.match(r"-?\d{1,3}[.,]|$", r.get_text(i)) for r in sample for i in axes
    ):
        return PlaceColumns(tuple(axes), ())
    if texts := _require_unique(table, _find_qualified_locations(headings)):
        return PlaceColumns((), tuple(texts))
    unusable = [
        i for i, words in headings.items() if _UNUSABLE_COORDINATE_WORDS.intersection(words)
    ]
    if unusable := unusable or (axes if len(axes) == 2 else []):
        raise BadInput(
            f"{table.name} has {table.quote_headings(unusable)}, but no latitude and longitude in "
            "degrees. Add columns 'lat' and 'lon', or name the column of stations 'station'."
        )
    if not (texts := find_exact("name")):
        raise BadInput(f"{table.name} has no column of points, postcodes or station names.")
    return PlaceColumns((), tuple(texts))


def _require_unique(table: Table, columns: list[int]) -> list[int]:
    if len(columns) > 1:
        raise BadInput(
            f"{table.name} has more than one choice of columns for a place: "
            f"{table.quote_headings(columns)}. Remove or rename those that are not to be used."
        )
    return columns


def _pair_coordinates(headings: Headings) -> dict[str, list[int]]:
    """Return the latitude and longitude columns by their headings' other words, such as 'home'."""
    by_axis: list[dict[str, list[int]]] = [{}, {}]
    for columns, axis_words in zip(by_axis, (LATITUDE_WORDS, LONGITUDE_WORDS), strict=True):
        for index, words in headings.items():
            split_words = re.sub(
                rf"(?<=^stop)(?={'|'.join(axis_words)})", " ", " ".join(words)
            ).split()
            others = [word for word in split_words if word not in axis_words]
            if len(others) < len(split_words):
                qualifier = " ".join(word for word in others if word not in ("n", "e"))
                columns.setdefault(qualifier, []).append(index)
    latitudes, longitudes = by_axis
    return {key: latitudes[key] + longitudes[key] for key in latitudes if key in longitudes}


def _find_qualified_postcodes(headings: Headings) -> list[int]:
    return [
        i for i, words in headings.items() if any(key in "".join(words) for key in POSTCODE_KEYS)
    ]


def _find_qualified_locations(headings: Headings) -> list[int]:
    return [
        index
        for index, words in headings.items()
        if words
        and words[-1] in _QUALIFIED_LOCATION_WORDS
        and not {"email", "mail", "ip", "web"} & set(words)
    ]


def _find_by_content(
    sample: Sequence[Row], headings: Headings, pattern: re.Pattern[str]
) -> list[int]:
    """Return the columns where most filled cells of `sample` match `pattern`."""
    columns = {
        index: list(filter(None, (row.get_text(index) for row in sample))) for index in headings
    }
    return [
        index
        for index, texts in columns.items()
        if 2 * sum(bool(pattern.fullmatch(text)) for text in texts) > len(texts)
    ]
