"""How often the vehicles of a ride run."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.raptor_timetable import TripSegment
from tubeplan.timetable.calendar import HOUR_SECONDS

NEARBY_SECONDS = 40 * 60  # the mean headway is that of the departures this close
MAX_HEADWAY_SECONDS = 3 * HOUR_SECONDS  # a longer gap is a break in the service
# Two trips an hour, a little unevenly. With fewer, a typical wait is meaningless.
HIGH_FREQUENCY_SECONDS = 35 * 60


class Headways(NamedTuple):
    """Seconds between a departure and others for the same ride, or None if there are none near."""

    mean: float | None
    before: int | None
    after: int | None

    @property
    def is_high_frequency(self) -> bool:
        return None not in self and (self.mean or 0) <= HIGH_FREQUENCY_SECONDS


def measure_headways(departures: list[int], time: int) -> Headways:
    """Return the headways around `time`, which is one of the sorted `departures`."""
    earlier, later = bisect_left(departures, time), bisect_right(departures, time)
    before = time - departures[earlier - 1] if earlier else None
    after = departures[later] - time if later < len(departures) else None
    first = max(0, min(bisect_left(departures, time - NEARBY_SECONDS), earlier - 1))
    end = min(len(departures), max(bisect_right(departures, time + NEARBY_SECONDS), later + 1))
    duration = departures[end - 1] - departures[first]
    return Headways(duration / (end - 1 - first) if duration else None, before, after)


def measure_ride_headways(network: FilteredNetwork, segment: TripSegment) -> Headways:
    """Return the headways of `segment`, counting the trips of every service day."""
    timetable = network.every_day.get_timetable(segment.departure)
    time, stops = segment.departure - timetable.base_timestamp, segment[2:4]
    list_departures = timetable.routes.list_departures
    departures = list_departures(*stops, time - NEARBY_SECONDS, time + NEARBY_SECONDS)
    if time in (departures[0], departures[-1]):
        departures = list_departures(*stops, time - HOUR_SECONDS, time + MAX_HEADWAY_SECONDS)
    return measure_headways(departures, time)
