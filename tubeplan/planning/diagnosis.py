"""Why there is no journey: the constraint that blocks it, and the nearest station with one."""

from collections.abc import Iterator
from math import isnan

from tubeplan.journeys.wording import (
    format_clock,
    format_date,
    format_datetime,
    get_vehicle_noun,
    to_local_time,
)
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.filters import NetworkFilter
from tubeplan.places.place import Place
from tubeplan.planning.notices import is_service_unknown, list_date_notices
from tubeplan.planning.options import apply_constraints
from tubeplan.planning.resolver import SERVICE_DAY_START_HOUR, ResolvedOptions
from tubeplan.routing.exact import find_optimum
from tubeplan.routing.footpaths import list_access_legs
from tubeplan.routing.objective import Candidate
from tubeplan.timetable.calendar import DAY_SECONDS, HOUR_SECONDS, get_day_start
from tubeplan.timetable.components import label_station_components
from tubeplan.timetable.geography import measure_distance

NEIGHBOUR_COUNT, SEARCHED_DAYS = 16, 7


def diagnose_no_journey(
    options: ResolvedOptions, origin: Place, destination: Place, is_brief: bool = False
) -> str:
    """Return the message of `NoJourney`. `is_brief` omits the slow search for another station."""
    network = options.network
    timetable, day, time = network.timetable, network.filter.service_day, options.time
    if day:
        time = get_day_start(day, timetable.about.time_zone) + DAY_SECONDS // 2
    known = "is known " if is_service_unknown(timetable, time) else ""
    summary = f"No journey {known}from {origin.name} to {destination.name}"
    if not _share_component(network.derive(NetworkFilter()), origin, destination):
        return f"{summary}. They are in parts of the network that nothing joins."

    sentences = [f"{summary} {_describe_span(options)}.", *list_date_notices(timetable, time)]
    sentences.append(_describe_cause(options, origin, destination))
    for place in (origin, destination) if network.filter.step_free else ():
        stops = [timetable.stops[stop] for s in place.stations for stop in timetable.stops_at[s]]
        if stops and not any(stop.surveyed for stop in stops):
            sentences.append(f"Step-free access at {place.name} is not known.")
    if options.disruptions:
        sentences += options.disruptions.list_place_notices(time, origin, destination)
    if not is_brief:
        sentences += _suggest_station(options, origin, destination, is_origin=True)
        sentences += _suggest_station(options, destination, origin, is_origin=False)
    return " ".join(sentences)


def _share_component(network: FilteredNetwork, origin: Place, destination: Place) -> bool:
    component, find_walks = (
        label_station_components(network.timetable),
        network.street_walks.find_walks,
    )
    reached = component[list(find_walks(origin, True))]
    return not set(reached).isdisjoint(component[list(find_walks(destination, False))])


def _describe_span(options: ResolvedOptions) -> str:
    moment = to_local_time(options.time, options.network.timetable.about.time_zone)
    if day := options.network.filter.service_day:
        return f"on {format_date(moment.replace(day.year, day.month, day.day))}"
    return f"in the 24 hours {'to' if options.arrive_by else 'from'} {format_datetime(moment)}"


def _find_journey(options: ResolvedOptions, origin: Place, destination: Place) -> Candidate | None:
    request = options._replace(typical=False).create_request(origin, destination)
    return find_optimum(options.network, request._replace(direct_walk=None))


def _describe_cause(options: ResolvedOptions, origin: Place, destination: Place) -> str:
    network, max_changes = options.network, options.max_changes
    change_limit = f"allowing at most {max_changes} change{'s' * (max_changes != 1)}"
    change_limit = change_limit.replace("at most 0", "no")
    causes = list(dict.fromkeys(filter(None, (each.description for each in options.constraints))))
    if snapshot := network.snapshot:
        span = options.time - 2 * DAY_SECONDS, options.time + 2 * DAY_SECONDS
        causes += dict.fromkeys(snapshot.list_causes(*span))
    causes += [change_limit] * (max_changes is not None)

    def has_journey_without(*removed: str) -> bool:
        kept = apply_constraints(
            each for each in options.constraints if each.description not in removed
        )
        limit = None if change_limit in removed else max_changes
        relaxed = options._replace(network=network.derive(kept), max_changes=limit)
        if snapshot:  # with a cache of its own, so that the snapshot's copy is not kept
            copy = FilteredNetwork(network.timetable, kept, None, snapshot.remove_causes(removed))
            relaxed = relaxed._replace(network=copy, list_legs=list_access_legs)
        return _find_journey(relaxed, origin, destination) is not None

    if causes and has_journey_without(*causes):
        for cause in list(causes):  # a constraint that can be restored is not a cause
            if len(causes) > 1 and has_journey_without(*(each for each in causes if each != cause)):
                causes.remove(cause)
        return f"It is blocked by {' and by '.join(causes)}."
    time_zone = network.timetable.about.time_zone
    if day := network.filter.service_day:  # search on from that day, on every day's trips
        morning = get_day_start(day, time_zone) + SERVICE_DAY_START_HOUR * HOUR_SECONDS
        options = options._replace(network=network.every_day, time=morning, arrive_by=False)
    step = -DAY_SECONDS if options.arrive_by else DAY_SECONDS
    for days in range(1, SEARCHED_DAYS + 1):
        if found := _find_journey(
            options._replace(time=options.time + days * step), origin, destination
        ):
            moment = to_local_time(found.departure, time_zone)
            return f"There is one on {format_date(moment)}, at {format_clock(moment, False)}."
    vehicle = get_vehicle_noun(network.timetable.modes[0])
    return f"No {vehicle} joins them that week{' with these options' * bool(causes)}."


def _suggest_station(
    options: ResolvedOptions, place: Place, other: Place, *, is_origin: bool
) -> Iterator[str]:
    """Yield the nearest station to `place` that has a journey to or from `other`, if any."""
    network, stations = options.network, options.network.timetable.stations
    if network.filter.via or not place.stations or isnan(stations[place.stations[0]].lat):
        return
    for station, _ in options.places.find_nearest(
        place, NEIGHBOUR_COUNT, options.modes, bus_stops=False
    ):
        if station in (*place.stations, *other.stations):
            continue
        ends = Place("", (station,)), other
        request = options._replace(typical=False).create_request(*ends[:: 1 if is_origin else -1])
        side = "access_legs" if is_origin else "egress_legs"
        own_legs = tuple(leg for leg in getattr(request, side) if leg.seconds == leg.margin)
        if find_optimum(network, request._replace(direct_walk=None, **{side: own_legs})):  # type: ignore[arg-type]
            kilometres = measure_distance(stations[place.stations[0]], stations[station]) / 1000
            kind = "step-free station" if network.filter.step_free else "station"
            role = "to start from" if is_origin else "that can be reached"
            label = stations[station].label
            yield f"The nearest {kind} {role} is {label}, {kilometres:.1f} km from {place.name}."
            return
