"""London's adult pay-as-you-go fare for a journey: its rail fares, its Hoppers and the cap."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tubeplan.journeys.fares.london_rail import RailFares
from tubeplan.journeys.fares.london_tariffs import get_tariff
from tubeplan.journeys.journey import Fare, Journey, Leg, NoFare
from tubeplan.places.passenger_times import load_passenger_times
from tubeplan.timetable.timetable import Timetable

HOPPER_MODES = ("bus", "tram")


class LondonFares:
    def __init__(self, timetable: Timetable) -> None:
        self._rail = RailFares(timetable)

    def price_journey(self, journey: Journey, at: datetime) -> tuple[Fare | None, str]:
        """Return the fare of `journey` and its assumptions, or None and the reason.

        `at` is the requested time or, for a journey without times, its start.
        """
        fares, notes = [], []
        try:
            for number, rides in enumerate(self._split_rail_journeys(journey.rides)):
                fare, fare_notes = self._rail.price_rides(
                    rides, _get_touch_in(journey, rides[0], at)
                )
                fares.append(fare)
                notes += fare_notes
                if number:
                    notes.append(f"TfL charges a new journey from {rides[0].stations[0]}.")
        except NoFare as error:
            return None, str(error)
        if rides := [ride for ride in journey.rides if ride.mode in HOPPER_MODES]:
            fare, fare_notes = _price_hoppers([_get_touch_in(journey, each, at) for each in rides])
            if fares:
                notes.append(f"£{fare.amount:.2f} of it is for the {rides[0].mode}.")
            fares.append(fare)
            notes += fare_notes
        total = _add_fares(fares, notes)
        if (at + timedelta(days=1)).date().isoformat() < total.prices_from:
            notes.append("The data has no earlier prices.")
        return total, " ".join(dict.fromkeys(notes))

    def _split_rail_journeys(self, rides: Sequence[Leg]) -> list[list[Leg]]:
        """Return the runs of `rides` that each lie between one touch in and one touch out."""
        runs: list[list[Leg]] = []
        previous = None
        for ride in rides:
            if ride.mode in HOPPER_MODES:
                previous = None
                continue
            if not (previous and self._rail.is_free_change(previous, ride)):
                runs.append([])
            runs[-1].append(previous := ride)
        return runs


def _price_hoppers(boardings: Sequence[datetime]) -> tuple[Fare, list[str]]:
    """Return the fare for bus and tram `boardings`. One fare covers those in its Hopper window."""
    tariff = get_tariff("bus", boardings[0].date())
    minutes, fare_count, window_end = tariff["hopper_minutes"], 0, float("-inf")
    for boarding in map(datetime.timestamp, boardings):
        if boarding > window_end:
            fare_count, window_end = fare_count + 1, boarding + 60 * minutes
    notes = []
    if fare_count < len(boardings):
        notes.append(f"The Hopper fare covers buses and trams boarded within {minutes} minutes.")
    if fare_count > 1:
        notes.append(f"A boarding over {minutes} minutes after the first costs another fare.")
    cap_pence = tariff["daily_cap_pence"]
    pence = min(fare_count * tariff["single_pence"], cap_pence)
    return Fare(pence / 100, "GBP", None, (), cap_pence / 100, tariff["from"]), notes


def _add_fares(fares: Sequence[Fare], notes: list[str]) -> Fare:
    """Return the sum of `fares` up to the highest daily cap, appending to `notes` if capped."""
    if len(fares) == 1:
        return fares[0]
    amount = round(sum(fare.amount for fare in fares), 2)
    zones = sorted(zone for fare in fares for zone in fare.zones)
    cap = max(fare.daily_cap or 0 for fare in fares) or None
    if cap and cap < amount:
        notes.append(f"The daily cap reduces it from £{amount:.2f}.")
    return fares[0]._replace(
        amount=min(amount, cap or amount),
        zones=(zones[0], zones[-1]),
        daily_cap=cap,
        prices_from=max(fare.prices_from for fare in fares),
    )


def _get_touch_in(journey: Journey, ride: Leg, at: datetime) -> datetime:
    """Return the latest time to touch in for `ride`, but not before `at`."""
    if ride.depart is None:
        minutes = sum(leg.minutes for leg in journey.legs[: journey.legs.index(ride)])
        if ride.mode in HOPPER_MODES:
            minutes += ride.walk_minutes + ride.wait_minutes
        return at + timedelta(minutes=minutes)
    way_in, _ = load_passenger_times().get_way_seconds(
        ride.station_ids[0], ride.lines[0], ride.direction
    )
    latest = ride.depart - timedelta(seconds=way_in)
    return at if latest < at <= ride.depart else latest
