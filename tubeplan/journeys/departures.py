"""A station's departure board."""

from collections import defaultdict

import numpy as np

from tubeplan.journeys.result import Departure
from tubeplan.journeys.signs import Signs
from tubeplan.journeys.wording import to_local_time
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.headways import measure_headways
from tubeplan.network.raptor_timetable import TripSegment
from tubeplan.places.place import Place
from tubeplan.timetable.calendar import HOUR_SECONDS
from tubeplan.timetable.records import Sign
from tubeplan.timetable.trips import THROUGH


def list_departures(
    network: FilteredNetwork, signs: Signs, place: Place, start: int, end: int
) -> list[tuple[Departure, TripSegment]]:
    """Return those from `start` to `end` inclusive, each with its segment to the next stop."""
    trips, step_free = network.trips, network.step_free
    span = start - start % HOUR_SECONDS - HOUR_SECONDS, end - end % HOUR_SECONDS + 2 * HOUR_SECONDS
    timetable = network.get_span(*span)
    # The segments of one line and headsign to one next station share a headway.
    groups: dict[tuple[str, Sign, str], list[TripSegment]] = defaultdict(list)
    for stop in (stop for each in place.stations for stop in network.timetable.stops_at[each]):
        if step_free and not step_free.to_street[stop]:
            continue
        for segment in timetable.list_segments(stop, -1, *span):
            if not trips.pattern_flags[trips.call_pattern[segment.first_call]] & THROUGH:
                calls = signs.describe_calls(segment.first_call, segment.last_call)
                headsign = signs.get_headsign(segment, network.closures)
                groups[calls.line.name, headsign, calls.station_ids[1]].append(segment)
    rows = []
    for (_, headsign, _), segments in groups.items():
        times = sorted(segment.departure for segment in segments)
        for segment in (each for each in segments if start <= each.departure <= end):
            headway = measure_headways(times, segment.departure).mean
            rows.append((_build_departure(signs, segment, headsign, headway), segment))
    return sorted(rows, key=lambda row: row[0][:4])


def list_cancelled(
    network: FilteredNetwork, signs: Signs, place: Place, start: int, end: int
) -> list[tuple[Departure, int, int]]:
    """Return the cancelled departures from `start` to `end`, at their planned times.

    Each comes with its run and its call in `Snapshot.runs`.
    """
    if not network.snapshot:
        return []
    from tubeplan.realtime.trip_runs import CANCELLED, DEPARTURE

    runs, trips, closed, rows = network.snapshot.runs, network.trips, network.filter, []
    planned, predicted = runs.planned[:, DEPARTURE], runs.times[:, DEPARTURE]
    is_due = (np.maximum(planned, predicted) >= start) & (planned <= end)
    is_listed = is_due & (runs.status & CANCELLED > 0) & (runs.source_call >= 0)
    is_listed[runs.indptr[1:] - 1] = False
    for call in is_listed.nonzero()[0].tolist():
        run, first_call = (
            int(runs.indptr.searchsorted(call, "right")) - 1,
            runs.source_call.item(call),
        )
        stop, trip, time = runs.stop.item(call), runs.source_trip.item(run), planned.item(call)
        if (
            network.timetable.stop_station.item(stop) in place.stations
            and not trips.pattern_flags[trips.call_pattern[first_call]] & THROUGH
            and runs.line.item(call) not in closed.closed_lines
            and signs.get_line(first_call).mode not in closed.closed_modes
        ):
            trip_start = runs.day_start.item(run) + trips.trip_start.item(trip)
            calls = first_call, first_call + 1, runs.source_call.item(runs.indptr[run + 1] - 1)
            segment = TripSegment(time, time, stop, stop, trip, trip_start, *calls)
            rows.append(
                (_build_departure(signs, segment, signs.get_headsign(segment, ()), None), run, call)
            )
    return sorted(rows, key=lambda row: row[0][:4])


def _build_departure(
    signs: Signs, segment: TripSegment, headsign: Sign, headway: float | None
) -> Departure:
    calls = signs.describe_calls(segment.first_call, segment.terminus_call)
    trip_ids, is_published = signs.describe_trip(segment)
    return Departure(
        to_local_time(segment.departure, calls.time_zones[0]),
        *(calls.line.name, calls.direction, headsign.towards, calls.station_ids[1]),
        is_published and signs.has_time(segment.first_call),
        *(headsign.via, headway and round(headway / 60, 1), trip_ids),
        signs.list_booking_notices(segment.first_call, is_boarding=True),
        calls.platform,
    )
