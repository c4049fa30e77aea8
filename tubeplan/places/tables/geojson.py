"""The reader of GeoJSON points: a row for each feature, and a column for each property."""

import json
import re
from typing import Any

from tubeplan.errors import BadInput, quote_value
from tubeplan.places.tables.table import Row, Table, to_heading_keys

_COORDINATE_KEYS = {"lat", "latitude", "lon", "lng", "long", "longitude"}


def read_geojson(text: str, name: str) -> Table:
    """Return the features in `text`, with their coordinates in the columns `lat` and `lon`."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid JSON: {error}.") from error
    features = [document] if document.get("type") == "Feature" else document.get("features")
    if not isinstance(features, list) or not all(isinstance(each, dict) for each in features):
        raise BadInput(f"{name} is not a GeoJSON FeatureCollection.")
    if (crs := document.get("crs")) and not re.search(r"CRS84|\b4326\b", str(crs)):
        raise BadInput(f"{name} has the CRS {quote_value(crs, 100)}. Export it in WGS 84.")
    records = [_get_properties(feature) for feature in features]
    names = list(dict.fromkeys(key for record in records for key in record))
    header = [
        f"properties.{heading}" if key in _COORDINATE_KEYS else heading
        for heading, key in zip(names, to_heading_keys(names), strict=True)
    ]
    points = [_read_point(feature.get("geometry")) for feature in features]
    return Table(
        name,
        [*header, "lat", "lon"],
        lambda: (
            Row(number, [*map(record.get, names), lat, lon], error)
            for number, (record, (lat, lon, error)) in enumerate(
                zip(records, points, strict=True), 1
            )
        ),
        len(features),
        "feature",
    )


def _get_properties(feature: dict[str, Any]) -> dict[str, Any]:
    """Return the properties of `feature`, with its own `id` unless a property has that name."""
    properties = feature.get("properties")
    properties = properties if isinstance(properties, dict) else {}
    if "id" in feature and "id" not in map(str.lower, properties):
        return {"id": feature["id"], **properties}
    return properties


def _read_point(geometry: object) -> tuple[float | None, float | None, str]:
    """Return the latitude, longitude and row error for `geometry`."""
    match geometry:
        case None:
            return None, None, ""
        case {"type": "Point", "coordinates": [int() | float() as lon, int() | float() as lat, *_]}:
            return lat, lon, ""
        case {"type": "MultiPoint", "coordinates": [coordinates]}:
            return _read_point({"type": "Point", "coordinates": coordinates})
        case {"type": kind} if kind != "Point":
            return None, None, f"is a {quote_value(kind)}, not a 'Point'. Export the centroids"
    return None, None, "has no valid coordinates"
