"""The fare of a journey on GTFS feeds, each of which prices its own consecutive legs."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby, pairwise
from zoneinfo import ZoneInfo

from tubeplan.journeys.fares.gtfs_v1 import TicketTariff
from tubeplan.journeys.fares.gtfs_v2 import ProductTariff
from tubeplan.journeys.fares.tariff import FareLeg, Quote, Tariff
from tubeplan.journeys.journey import Fare, Journey, Leg, NoFare
from tubeplan.timetable.timetable import FARES, Timetable
from tubeplan.timetable.trips import Trips


class FeedFares:
    """Parses each feed's fares on first use. It holds no reference to the timetable."""

    def __init__(self) -> None:
        self._tariffs: dict[str, Tariff] = {}

    def price_journey(
        self,
        timetable: Timetable,
        trips: Trips,
        journey: Journey,
        at: datetime,
        ride_calls: Sequence[tuple[int, int]],
    ) -> tuple[Fare | None, str]:
        """Return the fare and what it assumes, or None and the reason."""
        legs = list(_build_fare_legs(timetable, trips, journey, at, ride_calls))
        try:
            parts = [
                self._price_legs(timetable, feed, list(own))
                for feed, own in groupby(legs, key=lambda leg: leg.line.feed)
            ]
        except NoFare as error:
            return None, str(error)
        currency = next((each for each in parts[0] if all(each in part for part in parts)), None)
        if currency is None:
            first_quotes = (next(iter(part.items())) for part in parts)
            amounts = " and ".join(f"{quote.amount:.2f} {key}" for key, quote in first_quotes)
            return None, f"The fares are in different currencies: {amounts}."
        quotes = [part[currency] for part in parts]
        amount = round(sum(quote.amount for quote in quotes), 4)
        notes = list(dict.fromkeys(quote.note for quote in quotes if quote.note))
        if (ticket_count := sum(quote.ticket_count for quote in quotes)) > 1:
            return Fare(amount, currency), " ".join([f"The sum of {ticket_count} tickets.", *notes])
        # Many feeds give each station its own zone, with an id that is not shown to travellers.
        ends = legs[0].stops[0].zone_id, legs[-1].stops[-1].zone_id
        is_numbered = all(zone.isdecimal() and len(zone) < 3 for zone in ends)
        zones = tuple(sorted(map(int, ends))) if is_numbered else ()
        return Fare(amount, currency, zones=zones), " ".join(notes)

    def _price_legs(self, timetable: Timetable, feed: int, legs: list[FareLeg]) -> dict[str, Quote]:
        name = FARES + timetable.calendars[feed].id_prefix
        if name not in timetable.extras:
            raise NoFare(f"The feed gives no fare for {legs[0].description}.")
        if name not in self._tariffs:
            document = json.loads(timetable.extras[name])
            if "error" in document:
                raise NoFare(f"The feed's fares could not be read: {document['error']}")
            tariff_type = ProductTariff if "leg_rules" in document else TicketTariff
            self._tariffs[name] = tariff_type(document)
        return self._tariffs[name].price_legs(legs)


def _build_fare_legs(
    timetable: Timetable,
    trips: Trips,
    journey: Journey,
    at: datetime,
    ride_calls: Sequence[tuple[int, int]],
) -> Iterator[FareLeg]:
    calls, end_time = iter(ride_calls), at.timestamp()
    for leg in journey.legs:
        end_time = leg.arrive.timestamp() if leg.arrive else end_time + leg.minutes * 60
        if leg.lines:
            start_time = leg.depart.timestamp() if leg.depart else end_time - leg.ride_minutes * 60
            yield from _split_ride(timetable, trips, leg, *next(calls), start_time, end_time)


def _split_ride(
    timetable: Timetable,
    trips: Trips,
    leg: Leg,
    first_call: int,
    last_call: int,
    start: float,
    end: float,
) -> Iterator[FareLeg]:
    """Yield a fare leg for each route of the ride `leg`, which lasts from `start` to `end`."""
    calls = slice(first_call, last_call + 1)
    lines: list[int] = trips.call_line[calls].tolist()
    stops = [timetable.stops[stop] for stop in trips.call_stop[calls].tolist()]
    last = len(stops) - 1

    def get_time(position: int) -> datetime:
        minutes = leg.stop_minutes[min(position, len(leg.stop_minutes) - 1)]
        time_zone = ZoneInfo(timetable.get_time_zone(stops[position].station))
        return datetime.fromtimestamp(end if position == last else start + minutes * 60, time_zone)

    splits = [position for position in range(1, last) if lines[position] != lines[position - 1]]
    for on, off in pairwise([0, *splits, last]):
        line = timetable.lines[lines[on]]
        origin, destination = (timetable.stations[stops[each].station].name for each in (on, off))
        description = f"{line.name} from {origin} to {destination}"
        yield FareLeg(line, stops[on : off + 1], get_time(on), get_time(off), on > 0, description)
