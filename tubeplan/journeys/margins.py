"""The time between the street and the platforms, and the threshold for a notice of risk."""

from tubeplan.journeys.journey import Journey, Leg
from tubeplan.places.passenger_times import PassengerTimes, load_passenger_times
from tubeplan.places.place import Place
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.timetable import Timetable

# A risk is notable if a miss is this likely, loses this much, and loses this much on average.
MIN_MISS_PROBABILITY, MIN_LOSS_MINUTES, MIN_EXPECTED_LOSS_MINUTES = 0.05, 15, 3


def add_margins(
    timetable: Timetable, journey: Journey, origin: Place, destination: Place
) -> Journey:
    """Return `journey` with London's ways in and out. The walk of a point already includes its."""
    if Capability.PASSENGER_TIMES not in timetable.capabilities or not journey.rides:
        return journey
    way_in, way_out = get_way_minutes(load_passenger_times(), journey)
    return journey._replace(
        way_in_minutes=0.0 if origin.position else way_in,
        way_out_minutes=0.0 if destination.position else way_out,
    )


def get_way_minutes(times: PassengerTimes, journey: Journey) -> tuple[float, float]:
    """Return the minutes from the street to the first ride, and from the last to the street."""
    rides = journey.rides
    first, last = rides[0], rides[-1]
    way_in = times.get_way_seconds(first.station_ids[0], first.lines[0], first.direction)[0]
    way_out = times.get_way_seconds(last.station_ids[-1], last.lines[0], last.direction)[1]
    return round(way_in / 60, 1), round(way_out / 60, 1)


def is_risk_notable(journey: Journey, leg: Leg) -> bool:
    """Return whether the probability of missing `leg` of `journey` needs a notice."""
    if (leg.miss_probability or 0) < MIN_MISS_PROBABILITY:
        return False
    if leg.fallback_arrive is None or journey.arrive is None:
        return True
    loss_minutes = (leg.fallback_arrive - journey.arrive).total_seconds() / 60
    expected_loss = loss_minutes * (leg.miss_probability or 0)
    return loss_minutes >= MIN_LOSS_MINUTES and expected_loss >= MIN_EXPECTED_LOSS_MINUTES
