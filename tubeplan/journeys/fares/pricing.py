"""A journey's fare, and the stations of a fare zone."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from tubeplan.errors import BadInput, quote_value
from tubeplan.journeys.fares.london import LondonFares
from tubeplan.journeys.fares.london_tariffs import get_station_zone
from tubeplan.journeys.journey import Journey
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.timetable import FARES, Timetable
from tubeplan.timetable.trips import Trips

if TYPE_CHECKING:
    from tubeplan.journeys.fares.feed import FeedFares

MAX_ZONES_LISTED = 20
_LONDON_FARES: WeakKeyDictionary[Timetable, LondonFares] = WeakKeyDictionary()
_FEED_FARES: WeakKeyDictionary[Timetable, FeedFares] = WeakKeyDictionary()


def add_fare(
    timetable: Timetable,
    journey: Journey,
    at: datetime,
    ride_calls: Sequence[tuple[int, int]] = (),
    trips: Trips | None = None,
) -> Journey:
    """Return `journey` with its fare.

    `at` is the requested time or, where the journey has no clock times, its start. `ride_calls`
    has the first and last call of each of `journey.rides`, as indexes into `trips`, which is a
    snapshot's or by default the timetable's. A feed's fares cannot be evaluated without it.
    """
    if not journey.rides:
        return journey
    trips = trips or timetable.trips
    lines = [timetable.lines[trips.call_line.item(call)] for call, _ in ride_calls]
    added_lines = [line for line in lines if timetable.calendars[line.feed].id_prefix]
    has_tfl_fares = Capability.TFL_FARES in timetable.capabilities
    if has_tfl_fares and not added_lines:
        if timetable not in _LONDON_FARES:
            _LONDON_FARES[timetable] = LondonFares(timetable)
        fare, note = _LONDON_FARES[timetable].price_journey(journey, at)
    elif lines and any(FARES + each.id_prefix in timetable.extras for each in timetable.calendars):
        from tubeplan.journeys.fares.feed import FeedFares  # most queries do not need it

        fares = _FEED_FARES.setdefault(timetable, FeedFares())
        fare, note = fares.price_journey(timetable, trips, journey, at, ride_calls)
    else:
        fare, note = (
            None,
            f"TfL's fares do not cover {added_lines[0].name}." if has_tfl_fares else "",
        )
    return journey._replace(fare=fare, fare_note=note)


def find_stations_in_zone(timetable: Timetable, zone: str | int) -> set[int]:
    """Return the stations in `zone`. One on a boundary, such as '1/2', is in neither zone."""
    zones = timetable.station_columns.zone.tolist()
    if Capability.TFL_FARES in timetable.capabilities:
        for station in timetable.list_stations(*(set(timetable.modes) - {"bus"})):
            zones[station] = get_station_zone(timetable.stations[station])
    key = str(zone).strip().casefold()
    for name in filter(None, (key, key.removeprefix("zone").strip())):
        if stations := {index for index, own in enumerate(zones) if own and own.casefold() == name}:
            return stations
    known = sorted({own for own in zones if own and "/" not in own})[:MAX_ZONES_LISTED]
    hint = f"Choose from: {', '.join(known)}." if known else "This network has none."
    raise BadInput(f"No fare zone is named {quote_value(zone)}. {hint}")
