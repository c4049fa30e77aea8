"""The times between the street and the platforms, fitted to London's Oyster sample."""

import json
from functools import cache
from typing import NamedTuple

from tubeplan.storage import BUNDLED_DATA

PASSENGER_TIMES_FILE = BUNDLED_DATA / "london-passenger-times.json"
_STATION_ID_PREFIX = "9"  # NaPTAN gives rail, metro and tram stops the area codes 910 to 940


class PassengerTimes(NamedTuple):
    # Seconds from the street to a platform, and back: by "station id|line|direction", by station
    # id, and under "" for any other station.
    ways: dict[str, list[int]]

    def get_way_seconds(self, station_id: str, line: str = "", direction: str = "") -> list[int]:
        """Return the seconds from the street to the platform, and back. A bus stop has none."""
        ways = self.ways
        if not station_id.startswith(_STATION_ID_PREFIX):
            return [0, 0]
        return ways.get(f"{station_id}|{line}|{direction}") or ways.get(station_id) or ways[""]


@cache
def load_passenger_times() -> PassengerTimes:
    return PassengerTimes(**json.loads(PASSENGER_TIMES_FILE.read_bytes()))
