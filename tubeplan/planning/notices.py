"""The notices of a result: holidays, dates outside a feed, options and the model's gap."""

from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache

from tubeplan.journeys.journey import Journey
from tubeplan.journeys.result import Result
from tubeplan.journeys.wording import format_datetime, format_duration, to_local_time
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.planning.resolver import ResolvedOptions
from tubeplan.routing.objective import PENALTIES, Candidate
from tubeplan.routing.paths import evaluate_path
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.calendar import DAY_NAMES, HOUR_SECONDS, SpecialHours
from tubeplan.timetable.periods import get_time_period
from tubeplan.timetable.timetable import Timetable

STEP_SECONDS = 15 * 60  # days and their special hours start on a quarter of an hour
LATE_START_MINUTES = 60
NOT_TYPICAL = (
    "A typical wait means nothing for this journey, since its trains are rare, starting or "
    "stopping then. This is the timetabled answer."
)
PENALTY_NOTICES = {
    "fewest-changes": f"Each change is penalised by {PENALTIES['fewest-changes'].transfer // 60} "
    "minutes. Minutes shown are real time.",
    "least-walking": "Each minute on foot is penalised by "
    f"{PENALTIES['least-walking'].per_second_walked} more. Minutes shown are real time.",
}


@lru_cache(1024)
def list_special_hours(timetable: Timetable, unix_time: int) -> tuple[SpecialHours, ...]:
    """Return the special hours that are in force at `unix_time`."""
    today = to_local_time(unix_time, timetable.about.time_zone).date()
    return tuple(
        hours
        for calendar in timetable.calendars
        for day in (today - timedelta(1), today)
        for hours in calendar.special_hours
        if hours.day_type == calendar.get_day_type(day)
        and hours.start_seconds <= unix_time - calendar.get_day_start(day) < hours.end_seconds
    )


def is_service_unknown(timetable: Timetable, *unix_times: int) -> bool:
    """Return whether the real service is unknown at any of `unix_times`, as on a holiday."""
    return any(
        hours.unknown
        for time in unix_times
        for hours in list_special_hours(timetable, time - time % STEP_SECONDS)
    )


def list_date_notices(timetable: Timetable, *unix_times: int) -> list[str]:
    """Return notices of the holidays at `unix_times`, and of feeds that omit the last."""
    times = [time - time % STEP_SECONDS for time in unix_times]
    holidays = [hours.notice for time in times for hours in list_special_hours(timetable, time)]
    return [
        *holidays,
        *(text for time in times[-1:] for text in _describe_uncovered_dates(timetable, time)),
    ]


@lru_cache(1024)
def _describe_uncovered_dates(timetable: Timetable, unix_time: int) -> tuple[str, ...]:
    notices = []
    day = get_time_period(unix_time, timetable.about.time_zone).day
    today = to_local_time(unix_time, timetable.about.time_zone).date()
    for calendar in timetable.calendars:
        if not calendar.covers(today):
            first, last = calendar.dates
            feed_suffix = f" of {calendar.title}" if len(timetable.calendars) > 1 else ""
            notices.append(
                f"The timetable{feed_suffix} covers only {first} to {last}. These times are "
                f"estimates, from an ordinary {DAY_NAMES[day.weekday()]}."
            )
    return tuple(notices)


def describe_late_start(options: ResolvedOptions, journey: Journey) -> Iterator[str]:
    """Yield a notice if `journey` is `LATE_START_MINUTES` or more from the requested time."""
    moment = journey.arrive if options.arrive_by else journey.depart
    if moment is None or options.edge:
        return
    idle = abs(moment.timestamp() - options.time) / 60
    if idle < LATE_START_MINUTES:
        return
    when = format_datetime(moment, all(leg.scheduled for leg in journey.rides))
    if is_service_unknown(options.network.timetable, options.time):
        yield f"The service then is not known. The nearest ordinary journey is at {when}."
    elif options.arrive_by:
        yield f"The last journey that is in time arrives {format_duration(idle)} early, at {when}."
    else:
        yield f"The next journey is in {format_duration(idle)}: it leaves at {when}."


def list_option_notices(
    options: ResolvedOptions, request: RoutingRequest, journey: Journey
) -> Iterator[str]:
    """Yield the options' notices, with the disruptions at the time of `journey` too."""
    yield from options.option_notices
    if not (disruptions := options.disruptions):
        return
    times = [int(each.timestamp()) for each in (journey.depart, journey.arrive) if each]
    times.insert(len(times) * bool(options.edge or options.arrive_by), options.time)
    yield from disruptions.list_notices(*times)
    yield from disruptions.list_place_notices(options.time, request.origin, request.destination)


def describe_model_gap(result: Result) -> str:
    if not result.journeys:
        return f"The {result.model} model found no journey. Take the optimum."
    own, best = result.journeys[0], result.optimum
    penalty_gap = own.cost_minutes - own.minutes - best.cost_minutes + best.minutes
    comparison = "slower" if abs(penalty_gap) < 0.01 else "worse, counting its changes and walks"
    return (
        f"The {result.model} model is {result.gap_minutes:.2f} min {comparison}. Take the optimum."
    )


def describe_next_day_service(
    network: FilteredNetwork, request: RoutingRequest, last: Candidate
) -> Iterator[str]:
    """Yield a notice if the path of a service day's `last` journey runs again within an hour."""
    if last.path and last.segments:
        request = request._replace(time=last.departure + 1, arrive_by=False)
        later = evaluate_path(network.every_day, request, last.path)
        if later and later.arrival - last.arrival < HOUR_SECONDS:
            yield "Later trains run too, which belong to the next day's service."
