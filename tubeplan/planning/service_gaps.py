"""Notices of the trains that a network lacks, for the journeys that those trains could improve."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from tubeplan.journeys.journey import Journey
from tubeplan.timetable.timetable import Timetable

SERVICE_GAPS = "service_gaps"  # the name of an extra: a JSON list of `ServiceGap`


class ServiceGap(NamedTuple):
    notice: str
    station_ids: Sequence[str]  # a journey is affected only if it starts or ends at one of these
    hub_id: str = ""  # and, if this is set, passes this station
    weekdays: Sequence[int] = tuple(range(7))  # Monday is 0
    hours: Sequence[int] = tuple(range(24))


def list_gap_notices(timetable: Timetable, journey: Journey, local_time: datetime) -> Iterator[str]:
    """Yield the notice of each gap that affects `journey`, which was requested for `local_time`."""
    if not journey.rides:
        return
    ends = {
        station_id
        for legs in (journey.legs, journey.rides)
        for station_id in (*legs[0].station_ids[:1], *legs[-1].station_ids[-1:])
    }
    for gap in load_service_gaps(timetable):
        if (
            not ends.isdisjoint(gap.station_ids)
            and local_time.weekday() in gap.weekdays
            and local_time.hour in gap.hours
            and (not gap.hub_id or any(gap.hub_id in leg.station_ids for leg in journey.legs))
        ):
            yield gap.notice


@lru_cache(4)
def load_service_gaps(timetable: Timetable) -> list[ServiceGap]:
    rows = json.loads(bytes(timetable.extras.get(SERVICE_GAPS, b"[]")))
    return [ServiceGap(*row) for row in rows]
