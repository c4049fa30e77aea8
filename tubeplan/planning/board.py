"""The `Board` that `Planner.departures` returns."""

from collections.abc import Collection, Iterator

from tubeplan.errors import BadInput, NoJourney
from tubeplan.journeys.departures import list_cancelled, list_departures
from tubeplan.journeys.result import Board, Departure
from tubeplan.journeys.signs import Signs
from tubeplan.journeys.wording import format_datetime, to_local_time
from tubeplan.places.place import Place
from tubeplan.planning.notices import is_service_unknown, list_date_notices
from tubeplan.planning.resolver import ResolvedOptions, describe_guesses
from tubeplan.timetable.calendar import DAY_SECONDS

DEFAULT_WINDOW_MINUTES = 30


def build_board(
    options: ResolvedOptions, signs: Signs, place: Place, lines: Collection[int] | None
) -> Board:
    """Return the board of `place`. With no window and nothing due, it starts at the next trip."""
    timetable = options.network.timetable
    if options.arrive_by or options.typical or options.edge or options.network.filter.via:
        raise BadInput(
            "A departure board takes no --arrive-by, --first, --last, --typical or --via."
        )
    station_lines = {line for station in place.stations for line in timetable.lines_at[station]}
    names = {
        timetable.lines[line].name for line in station_lines.intersection(lines or station_lines)
    }
    if lines and not names:
        available = ", ".join(sorted({timetable.lines[line].name for line in station_lines}))
        raise BadInput(f"That line does not call at {place.name}, which has: {available}.")

    def list_rows(seconds: int) -> list[Departure]:
        rows = list_departures(options.network, signs, place, start, start + seconds)
        annotate = disruptions.annotate_departure if disruptions else lambda row, _: row
        return [annotate(row, segment) for row, segment in rows if row.line in names]

    start, disruptions = options.time, options.disruptions
    seconds = round(60 * (DEFAULT_WINDOW_MINUTES if options.window is None else options.window))
    departures, notices, end = list_rows(seconds), [], start + seconds
    known = " known" if is_service_unknown(timetable, start) else ""
    later = [] if departures else list_rows(DAY_SECONDS)
    if later:
        when = format_datetime(later[0].depart, later[0].scheduled)
        notices.append(f"The next{known} departure is at {when}.")
    if not departures and options.window is None:
        end = int(later[0].depart.timestamp()) + seconds if later else start + DAY_SECONDS
        departures = [each for each in later if each.depart.timestamp() <= end]
    cancelled = [
        disruptions.annotate_cancelled(row, run, call)
        for row, run, call in list_cancelled(options.network, signs, place, start, end)
        if disruptions and row.line in names
    ]
    if not (departures or later or cancelled):
        when = format_datetime(to_local_time(start, timetable.get_time_zone(place.stations[0])))
        kind = f" {' or '.join(sorted(names))}" if lines else ""
        summary = f"{place.name} has no{known}{kind} departure in the 24 hours from {when}."
        causes = [*list_date_notices(timetable, start), *options.notices]
        causes += disruptions.list_place_notices(start, place) if disruptions else []
        raise NoJourney(" ".join([summary, *causes]))
    departures = [
        each._replace(scheduled=each.realtime)
        if is_service_unknown(timetable, int(each.depart.timestamp()))
        else each
        for each in departures
    ]
    times = start, *(int(each.depart.timestamp()) for each in departures[:1])
    notices += [*describe_guesses(place), *list_date_notices(timetable, *times), *options.notices]
    if disruptions:
        shown_lines = [line for line in station_lines if timetable.lines[line].name in names]
        notices += disruptions.list_board_notices(start, end, place, shown_lines)
    return Board(place.name, tuple(departures), tuple(dict.fromkeys(notices)), tuple(cancelled))


def list_board_calls(
    options: ResolvedOptions, place: Place, lines: Collection[int] | None
) -> Iterator[tuple[int, int, int]]:
    """Yield the station, the line and the time of each service that the board of `place` shows."""
    timetable = options.network.timetable
    for station in place.stations:
        for line in timetable.lines_at[station]:
            if timetable.lines[line].mode in options.modes and (not lines or line in lines):
                yield station, line, options.time
