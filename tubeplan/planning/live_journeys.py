"""A journey planned again on TfL's live arrivals for the stops of its legs."""

from collections.abc import Callable, Iterator

from tubeplan.errors import NoJourney
from tubeplan.journeys.result import Result
from tubeplan.planning.resolver import OptionResolver, ResolvedOptions
from tubeplan.realtime.tfl_ids import BOARD_MODES
from tubeplan.timetable.timetable import Timetable

MAX_ROUNDS = 3  # a new plan can use stops whose arrivals have not been requested


def replan_on_arrivals(
    resolver: OptionResolver,
    options: ResolvedOptions,
    answer: Result | NoJourney,
    plan: Callable[[ResolvedOptions], Result | NoJourney],
) -> Result | NoJourney:
    """Return the answer of `plan` once it has the arrivals for the legs that it uses."""
    for _ in range(MAX_ROUNDS):
        if not isinstance(answer, Result):
            break
        updated = resolver.add_arrivals(options, _list_calls(options.network.timetable, answer))
        if updated is options:
            break
        options, answer = updated, plan(updated)
    return answer


def _list_calls(timetable: Timetable, result: Result) -> Iterator[tuple[int, int, int]]:
    """Yield the station, the line and the time at each end of each ride, best journey first."""
    for journey in (result.recommended, result.optimum, *result.journeys):
        for leg in journey.rides:
            ends = [(leg.station_ids[0], leg.depart), (leg.station_ids[-1], leg.arrive)]
            # A rail board has no vehicle ids, so its rows cannot be joined to another station's.
            for station_id, moment in ends[: 1 if leg.mode in BOARD_MODES else 2]:
                station = timetable.station_columns.id.find_all(station_id).item(0)
                for line in timetable.lines_at[station]:
                    if moment and timetable.lines[line].name in leg.lines:
                        yield station, line, int(moment.timestamp())
