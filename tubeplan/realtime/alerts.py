"""GTFS-Realtime alerts, resolved against a timetable.

NO_SERVICE closes a stop or a trip. On a route or an agency it is only shown, since producers send
it for a whole route when one section is closed.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from tubeplan.realtime.closure import UNBOUNDED_TIME, Closure
from tubeplan.realtime.effects import Effect, Selector
from tubeplan.realtime.gtfs_message import Alert, EntitySelector, Message, TripDescriptor
from tubeplan.realtime.service_days import ServiceDays
from tubeplan.realtime.trip_matching import RejectedUpdate, TripInstance, TripMatcher
from tubeplan.realtime.trip_updates import TripClosure
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.timetable import Timetable

MAX_CLOSED_DAYS = 60  # for which an alert with no start_date closes a trip


def resolve_alerts(
    timetable: Timetable, message: Message
) -> tuple[list[Effect], list[TripClosure]]:
    """Return the effects of the alerts of `message`, and the runs that they close."""
    effects, trip_closures = list[Effect](), list[TripClosure]()
    matcher = TripMatcher(timetable, ServiceDays(timetable), message)
    for alert in message.alerts:
        resolved = [(each, _resolve_selector(matcher, each)) for each in alert.selectors]
        matched = [(entity, selector) for entity, selector in resolved if selector]
        effect = Effect(text=alert.text, selectors=tuple({selector: 0 for _, selector in matched}))
        if any(
            len(selector.lines) == len(timetable.lines) and not any(selector[1:])
            for _, selector in matched
        ):
            effect = Effect(notice=alert.text)  # it is about the whole network
        if alert.is_no_service:
            closures = _close_stops(timetable, [selector for _, selector in matched])
            if closures:
                cause = f'a closed stop (the agency says: "{alert.text}")'
                effect = effect._replace(closures=closures, cause=cause, author="The agency")
            for entity, selector in matched:
                if entity.trip and selector.trips:
                    trip_closures += _close_trips(matcher, alert, entity.trip, selector, message)
        if matched:
            effects += [effect.restrict_to(*period) for period in alert.periods]
    return effects, trip_closures


def _resolve_selector(matcher: TripMatcher, entity: EntitySelector) -> Selector | None:
    """Return None where `entity` names nothing, or something that the network lacks."""
    timetable, trip = matcher.timetable, entity.trip or TripDescriptor("")
    has_trip = bool(trip.trip_id or trip.start_seconds is not None)
    route_id = entity.route_id or ("" if has_trip else trip.route_id)
    direction_id = (
        trip.direction_id if entity.direction_id is None and not has_trip else entity.direction_id
    )
    stops = frozenset(matcher.find_stops(entity.stop_id)) if entity.stop_id else frozenset()
    trips = frozenset(matcher.find_trips_at_start(trip) if has_trip else ())
    has_lines = bool(route_id or entity.agency_id or entity.route_type is not None)
    candidates = (
        matcher.find_lines(route_id) if route_id else range(len(timetable.lines) * has_lines)
    )
    lines = frozenset(
        index
        for index in candidates
        if (line := timetable.lines[index]).feed in matcher.feeds
        # A feed with one agency need not give its id.
        and (not entity.agency_id or line.agency_id in (entity.agency_id, ""))
        and entity.route_type in (None, line.route_type)
    )
    fields = (entity.stop_id, stops), (has_trip, trips), (has_lines, lines)
    if not any(is_given for is_given, _ in fields) or any(
        is_given and not matches for is_given, matches in fields
    ):
        return None
    day_start = None
    if trips and trip.start_date:
        feed = matcher.days.get_feed(min(trips))
        day_start = matcher.days.get_day_start(feed, trip.start_date.toordinal())
    return Selector(lines, stops, trips=trips, direction_id=direction_id, day_start=day_start)


def _close_stops(timetable: Timetable, selectors: Sequence[Selector]) -> tuple[Closure, ...]:
    stops_by_lines = defaultdict[frozenset[int], set[int]](set)
    for selector in selectors:
        if selector.stops and not selector.trips:
            lines = selector.lines or frozenset(range(len(timetable.lines)))
            stops = selector.stops
            if selector.direction_id is not None:
                stops -= _find_opposite_stops(timetable, lines, selector.direction_id)
            stops_by_lines[lines] |= stops
    return tuple(
        Closure(
            lines,
            stations=frozenset(timetable.stop_station[list(stops)].tolist()),
            stops=frozenset(stops),
        )
        for lines, stops in stops_by_lines.items()
        if stops
    )


def _find_opposite_stops(
    timetable: Timetable, lines: frozenset[int], direction_id: int
) -> set[int]:
    """Return the stops that `lines` serve in the other direction, which must stay open."""
    trips = timetable.trips
    is_named = trips.trip_name >= 0
    is_opposite = timetable.feed_trips.direction[trips.trip_name[is_named]] == 1 - direction_id
    is_pattern = np.zeros(len(trips.pattern_flags), bool)
    timings = trips.trip_timing[is_named][is_opposite]
    is_pattern[trips.timing_pattern[timings]] = True
    is_line = np.zeros(len(timetable.lines), bool)
    is_line[list(lines)] = True
    return set(trips.call_stop[is_pattern[trips.call_pattern] & is_line[trips.call_line]].tolist())


def _close_trips(
    matcher: TripMatcher, alert: Alert, trip: TripDescriptor, selector: Selector, message: Message
) -> Iterator[TripClosure]:
    """Yield the run on `start_date`, else those in the alert's periods, else the nearest one."""
    timetable, stops = matcher.timetable, selector.stops or None
    trips = [
        each
        for each in sorted(selector.trips)
        if selector.direction_id in (None, timetable.get_direction(each))
        and (
            not selector.lines
            or timetable.get_line(each) in [timetable.lines[i] for i in selector.lines]
        )
    ]
    if trip.start_date:
        day = trip.start_date.toordinal()
        running = (each for each in trips if matcher.days.is_running(each, day))
        yield from (TripClosure(TripInstance(each, day), stops) for each in running)
        return
    for start, end in alert.periods if trips else ():
        if (start, end) == (-UNBOUNDED_TIME, UNBOUNDED_TIME):
            try:
                yield TripClosure(matcher.match_instance(trip, (), message.timestamp), stops)
            except RejectedUpdate:
                continue
        elif (start := max(start, (message.timestamp or 0) - DAY_SECONDS)) > 0:
            end = min(end, start + MAX_CLOSED_DAYS * DAY_SECONDS)
            instances = matcher.days.find_instances(np.array(trips), start, end)
            for instance in np.column_stack(instances).tolist():
                yield TripClosure(TripInstance(*instance), stops)
