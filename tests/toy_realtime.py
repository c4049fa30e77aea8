"""GTFS-Realtime messages for the toy feed, and a reader of the snapshots that they give."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from google.transit.gtfs_realtime_pb2 import FeedMessage

from tubeplan.realtime.builder import RealtimeData, build_snapshot
from tubeplan.realtime.gtfs_message import decode_message
from tubeplan.realtime.service_days import ServiceDays
from tubeplan.realtime.trip_runs import CANCELLED, PREDICTED
from tubeplan.timetable.trips import NO_DROP_OFF, NO_PICKUP

DAY = date(2024, 2, 14)
ZONE = ZoneInfo("Europe/Paris")
ON_TIME = (
    "Ash 12:00, Birch 12:10, Cross 12:20, Dale 12:30, Elm 12:40"  # the calls of the trip "noon"
)


def to_timestamp(clock, day=DAY):
    """Return the Unix time of `clock`, such as "12:05" or "24:10:30", on the service `day`."""
    hours, minutes, seconds = [*map(int, clock.split(":")), 0][:3]
    noon = datetime(day.year, day.month, day.day, 12, tzinfo=ZONE).timestamp()
    return int(noon + timedelta(hours=hours - 12, minutes=minutes, seconds=seconds).total_seconds())


def build_stop_update(stop_id=None, event=None, arrival=None, departure=None, **fields):
    """Return a StopTimeUpdate. An event is a delay in seconds, a clock time or its fields."""

    def to_event(value):
        if isinstance(value, str):
            return {"time": to_timestamp(value)}
        return {"delay": value} if isinstance(value, int) else value

    events = {"arrival": arrival, "departure": departure}
    events = {name: to_event(event if each is None else each) for name, each in events.items()}
    return {"stop_id": stop_id, **events, **fields}


def build_trip_update(trip_id, *stop_updates, relationship=None, update=None, **descriptor):
    """Return an entity. `update` holds the other fields of its TripUpdate."""
    trip = {"trip_id": trip_id, "schedule_relationship": relationship, **descriptor}
    return {"trip_update": {"trip": trip, "stop_time_update": stop_updates, **(update or {})}}


def build_alert(text, *selectors, effect="NO_SERVICE", period=None, **fields):
    periods = (
        [dict(zip(("start", "end"), map(to_timestamp, period), strict=True))] if period else []
    )
    header = {"translation": [{"text": text}]}
    fields = {"active_period": periods, "header_text": header, **fields}
    return {"alert": {"informed_entity": selectors, "effect": effect, **fields}}


def encode_message(*entities, timestamp="11:55"):
    timestamp = to_timestamp(timestamp) if isinstance(timestamp, str) else timestamp
    return FeedMessage(
        header={"gtfs_realtime_version": "2.0", "timestamp": timestamp},
        entity=[{"id": str(index), **entity} for index, entity in enumerate(entities)],
    ).SerializePartialToString()


def apply_entities(timetable, *entities, timestamp="11:55"):
    message = decode_message(encode_message(*entities, timestamp=timestamp))
    return build_snapshot(timetable, RealtimeData([message]))


def list_calls(timetable, snapshot, trip_id, day=DAY):
    """Return the calls of each altered run of `trip_id` on `day`, as "Ash 12:00, Birch 12:03*".

    It reads the arrays that the router reads. A star marks a prediction, and "-" a skipped stop.
    """
    trips, descriptions = snapshot.trips, []
    for trip, day_start in snapshot.added.tolist():
        run = snapshot.get_run(trip)
        added_trip_id = snapshot.runs.trip_id[run]
        ids = (
            timetable.trip_ids[trips.trip_name[trip]] if added_trip_id is None else [added_trip_id]
        )
        if "+".join(ids) != trip_id or day_start != to_timestamp("00:00", day):
            continue
        timing = trips.trip_timing[trip]
        first_call = trips.pattern_bounds[trips.timing_pattern[timing]]
        calls = []
        for position, event_index in enumerate(range(*trips.timing_bounds[timing : timing + 2])):
            stop_id = timetable.stops[trips.call_stop[first_call + position]].stop_id
            times = [
                trips.trip_start[trip] + t[event_index] for t in (trips.arrivals, trips.departures)
            ]
            clocks = [
                f"{t // 3600:02}:{t // 60 % 60:02}" + f":{t % 60:02}" * bool(t % 60) for t in times
            ]
            status = snapshot.runs.status[snapshot.runs.indptr[run] + position]
            is_skipped = ~trips.call_flags[first_call + position] & (NO_PICKUP | NO_DROP_OFF) == 0
            time_text = "/".join(dict.fromkeys(clocks)) + "*" * bool(status & PREDICTED)
            calls.append(f"{stop_id} {'-' if is_skipped else time_text}")
        descriptions.append(", ".join(calls))
    return descriptions


def list_removed(timetable, snapshot):
    """Return the id and date of each trip that `snapshot` removes."""
    days = ServiceDays(timetable)
    return sorted(
        (
            "+".join(timetable.trip_ids[timetable.trips.trip_name[trip]]),
            date.fromordinal(days.find_day(days.get_feed(trip), day_start)[0]),
        )
        for trip, day_start in snapshot.removed.tolist()
    )


def list_cancelled_stops(timetable, snapshot):
    stops = snapshot.runs.stop[snapshot.runs.status & CANCELLED > 0]
    return [timetable.stops[stop].stop_id for stop in stops]
