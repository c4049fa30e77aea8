"""London's bundled fare data: the tariffs by date, and the zones of National Rail's stations."""

import json
from collections.abc import Iterable
from datetime import date
from functools import cache
from typing import Any

from tubeplan.storage import LONDON_FARES
from tubeplan.timetable.records import Station

TFL, NATIONAL_RAIL, THROUGH = "tfl", "national_rail", "nr_tube"  # the fare scales

type LondonTariff = dict[str, Any]


@cache
def load_fare_data() -> dict[str, Any]:
    return dict(json.loads(LONDON_FARES.read_bytes()))


def get_tariff(kind: str, day: date) -> LondonTariff:
    """Return the "rail" or "bus" tariff in force on `day`, or else the earliest."""
    tariffs: list[LondonTariff] = load_fare_data()[f"{kind}_tariffs"]
    return next((each for each in tariffs[::-1] if each["from"] <= day.isoformat()), tariffs[0])


def get_station_zone(station: Station) -> str:
    """Return the fare zone of a London `station`, such as "2" or "2/3", or "" if it has none."""
    return station.zone or get_national_rail_zone(station.codes)


def get_national_rail_zone(codes: Iterable[str]) -> str:
    """Return the zone of the first CRS code in `codes` that has one, or ""."""
    zones: dict[str, str] = load_fare_data()["zones"]
    return next((zones[code] for code in codes if code in zones), "")
