"""Step-free access to National Rail, from one unverified flag for each station."""

from collections.abc import Mapping, Sequence

from tubeplan.sources.tfl.lines import LINE_INDEX, RAIL, RAIL_LINES
from tubeplan.sources.tfl.platforms import PlatformPlan
from tubeplan.sources.tfl.runs import Run
from tubeplan.timetable.records import Boarding, Station, Stop

UNKNOWN, ACCESSIBLE = 0, 1  # GTFS's values of wheelchair_boarding
BOARDING_NOTE = "Listed as step-free in 2023, but not surveyed. Book the ramp with Passenger Assist"


def flag_step_free_stops(
    plan: PlatformPlan, stations: Sequence[Station], wheelchair_boarding: Mapping[str, int]
) -> list[Stop]:
    """Return the stops of `plan`, with each accessible National Rail stop joined to the street."""
    stops = list(plan.stops)
    for index, stop in enumerate(stops):
        if RAIL in plan.lines[index]:
            station = stations[stop.station]
            codes = station.id, *station.codes
            flag = max(wheelchair_boarding.get(code, UNKNOWN) for code in codes)
            areas = [station.street_area] if flag == ACCESSIBLE else []
            stops[index] = stop._replace(areas=areas, surveyed=flag != UNKNOWN)
    return stops


def build_rail_boardings(
    stops: Sequence[Stop], run_stops: Mapping[Run, Sequence[int]]
) -> list[Boarding]:
    """Return a record that a ramp is needed, for each rail line at each step-free stop."""
    calls = {
        (stop, LINE_INDEX[run.line])
        for run, indices in run_stops.items()
        if run.line in RAIL_LINES
        for stop in indices
        if stops[stop].areas
    }
    return [Boarding(*call, False, True, None, None, BOARDING_NOTE) for call in sorted(calls)]
