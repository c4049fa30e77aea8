"""The steps of one journey in time order, for the terminal."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from rich.text import Text

from tubeplan.journeys.alternatives import get_duration_minutes
from tubeplan.journeys.journey import Journey, Leg
from tubeplan.journeys.wording import (
    format_clock,
    format_date,
    format_duration,
    format_headway,
    format_list,
    format_platform,
    format_prediction,
    get_vehicle_noun,
)
from tubeplan.output.page import Page, format_count, join_clauses
from tubeplan.timetable.records import Station
from tubeplan.timetable.timetable import Timetable

MAX_DESTINATIONS = 3  # in "towards A, B or C"


def format_leg_times(journey: Journey) -> list[tuple[str, str]]:
    """Return each leg's start and end as clock times, or as elapsed minutes under typical waits.

    A walk's times are exact only if the walk is, and so is the ride that it is timed from.
    """
    times, elapsed = [], 0.0
    is_exact = any(leg.scheduled or leg.realtime for leg in journey.rides[:1])
    for leg in journey.legs:
        is_exact = leg.scheduled if leg.lines else is_exact and not leg.guessed
        start, elapsed = elapsed, elapsed + leg.minutes
        if leg.depart and leg.arrive:
            depart = format_clock(leg.depart, is_exact or leg.realtime)
            times.append((depart, format_clock(leg.arrive, is_exact)))
        else:
            start = elapsed - leg.ride_minutes if leg.lines else start
            times.append((f"{start:.0f} min", f"{elapsed:.0f} min"))
    return times


def add_steps(
    page: Page, timetable: Timetable, journey: Journey, origin: str, *, with_calls: bool
) -> None:
    """Add a line for each walk, ride and change. `with_calls` also lists each ride's stops."""
    legs, times = journey.legs, format_leg_times(journey)
    width = max(len(time) for pair in times for time in pair)

    def add_line(text: Text | str, time: str = "") -> None:
        page.add(text, f"{time:>{width}}  ")

    for index, (leg, (start_time, end_time)) in enumerate(zip(legs, times, strict=True)):
        previous = legs[index - 1] if index else None
        following = legs[index + 1] if index + 1 < len(legs) else None
        start = _format_stop(timetable, leg, 0, leg)
        if not leg.lines:
            # A walk that is the whole journey must agree with the duration in the first line.
            minutes = leg.walk_minutes if journey.rides else get_duration_minutes(journey)
            walk = f"{'about ' * leg.guessed}{format_duration(minutes)}"
            walk += f" to {_format_stop(timetable, leg, -1, following)}"
            if previous:
                name = leg.stations[0] if previous.mode == "bus" else start
                add_line(f"Get off at {name} and walk {walk}", times[index - 1][1])
            else:
                add_line(f"Walk {walk}" + f" from {start}" * (start != origin), start_time)
        else:
            if previous and previous.lines:
                change = f"takes {format_duration(leg.walk_minutes)}" * bool(leg.walk_minutes)
                add_line(
                    join_clauses(_describe_change(timetable, previous, leg), change),
                    times[index - 1][1],
                )
            add_line(_describe_ride(page, leg), start_time)
            # A label such as "Canary Wharf (Jubilee)" adds nothing to the line's name.
            is_implied = start.startswith(f"{origin} (") and leg.lines[0] in start[len(origin) :]
            if not previous and start != origin and not is_implied:
                add_line(f"From {start}")
            if leg.boarding:
                add_line(f"Boarding: {leg.boarding}")
        page.add_notices(leg.notices, width + 2)
        if with_calls and leg.lines:
            bar = "┃ ", page.get_line_colour(leg.lines[0])
            elapsed = sum(each.minutes for each in legs[: index + 1]) - leg.ride_minutes
            for call in range(1, len(leg.stations) - 1):
                time = _format_call_time(timetable, leg, call, elapsed)
                page.add(leg.stations[call], Text.assemble((f"{time:>{width}}  ", "dim"), bar))
        if leg.alighting:
            add_line(f"Getting off: {leg.alighting}")
        if not following:
            arrival = f"Arrive at {_format_stop(timetable, leg, -1, None)}"
            if journey.depart and journey.arrive and journey.arrive.date() != journey.depart.date():
                arrival += f" on {format_date(journey.arrive)}"
            add_line(Text(arrival, "bold"), end_time)


def _describe_change(timetable: Timetable, previous: Leg, leg: Leg) -> str:
    platform = format_platform(leg.platform, leg.mode)
    name = _format_stop(timetable, previous, -1, None)
    return f"Change at {name}" + f" to {platform}" * bool(platform and platform not in name)


def _describe_ride(page: Page, leg: Leg) -> Text:
    is_numbered_bus = leg.mode == "bus" and any(map(str.isdigit, leg.lines[0]))
    words = [
        get_vehicle_noun(leg.mode) * (leg.mode in ("bus", "ferry") and not is_numbered_bus),
        leg.direction * (leg.mode != "bus"),
        f"towards {format_list([leg.towards, *leg.also_towards][:MAX_DESTINATIONS], 'or')}",
        leg.via and f"via {leg.via}",
    ]
    ride = Text.assemble(page.format_badges(leg.lines), *(f" {word}" for word in words if word))
    if leg.realtime and leg.depart:
        ride.append(f" · {format_prediction(leg.depart, leg.planned_depart)}", "bold green")
    return join_clauses(
        ride, format_count(len(leg.stations) - 1, "stop"), format_headway(leg.every_minutes)
    )


def _format_stop(timetable: Timetable, leg: Leg, call: int, boarded_leg: Leg | None) -> str:
    """Return the unique name of `leg`'s `call`, with the platform of any `boarded_leg` there."""
    name = leg.stations[call]
    if boarded_leg and boarded_leg.platform:
        return f"{name}, {format_platform(boarded_leg.platform, boarded_leg.mode)}"
    station = _find_station(timetable, leg.station_ids[call])
    return station.label if station and station.name == name else name


def _format_call_time(timetable: Timetable, leg: Leg, call: int, elapsed_minutes: float) -> str:
    if not (leg.depart and leg.arrive):
        return f"{elapsed_minutes + leg.stop_minutes[call]:.0f} min"
    if not leg.scheduled:
        return ""
    moment: datetime = leg.depart + timedelta(seconds=round(leg.stop_minutes[call] * 60))
    if leg.depart.utcoffset() != leg.arrive.utcoffset():
        station = _find_station(timetable, leg.station_ids[call])
        zone = (station and station.time_zone) or timetable.about.time_zone
        moment = moment.astimezone(ZoneInfo(zone))
    return format_clock(moment)


def _find_station(timetable: Timetable, station_id: str) -> Station | None:
    indexes = timetable.station_columns.id.find_all(station_id)
    return timetable.stations[indexes.item(0)] if len(indexes) else None
