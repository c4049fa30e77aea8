"""The parsing and formatting of a latitude and a longitude."""

import re
from typing import Any

from tubeplan.errors import BadInput, quote_value
from tubeplan.timetable.geography import Point

_NUMBER = r"\d{1,3}(?:\.\d+)?"
_ANGLE = (
    rf"([+-]?{_NUMBER})(?: ?°(?: ?({_NUMBER}) ?['\u2032](?: ?({_NUMBER}) ?(?:\"|\u2033|''))?)?)?"
    r"(?: ?([NSEW]))?"
)


def read_coordinates(text: str) -> Point | None:
    """Return the point in `text`, or None. Without compass letters the latitude is first."""
    if not text.lstrip(" \t([+\u2212-")[:1].isdigit():
        return None
    normalized = " ".join(text.upper().replace("\u2212", "-").split()).strip("()[] ")
    match = re.fullmatch(rf"{_ANGLE}(?: ?[,;] ?| ){_ANGLE}", normalized, re.ASCII)
    if not match:
        return None
    first, second = _parse_degrees(*match.groups()[:4]), _parse_degrees(*match.groups()[4:])
    return check_point((second, first) if match[4] in ("E", "W") else (first, second))


def check_point(pair: Any) -> Point:
    """Return `pair` as a point. Raise `BadInput` unless it is two numbers within range."""
    try:
        lat, lon = map(float, () if isinstance(pair, bytes | set | dict) else pair)
    except TypeError, ValueError, OverflowError:
        if isinstance(pair, tuple) and len(pair) == 2:
            lat_text, lon_text = map(quote_value, pair)
            raise BadInput(
                f"The latitude {lat_text} and longitude {lon_text} must both be plain numbers."
            ) from None
        raise BadInput(
            f"A place must be text or a (latitude, longitude) pair, and {quote_value(pair)} is not."
        ) from None
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise BadInput(f"{lat:g},{lon:g} is not on Earth. Give the latitude, then the longitude.")
    return lat, lon


def format_point(point: Point) -> str:
    return ",".join(f"{degrees:.6f}".rstrip("0").rstrip(".") for degrees in point)


def _parse_degrees(
    whole: str, minutes: str | None, seconds: str | None, compass: str | None
) -> float:
    magnitude = abs(float(whole)) + float(minutes or 0) / 60 + float(seconds or 0) / 3600
    return -magnitude if whole[0] == "-" or compass in ("S", "W") else magnitude
