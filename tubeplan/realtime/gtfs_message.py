"""A GTFS-Realtime message as plain records, in which an absent field is None or empty."""

from datetime import date
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from tubeplan.realtime.closure import UNBOUNDED_TIME
from tubeplan.realtime.text import sanitize_text

MAX_TIMESTAMP = 7 * 10**9  # in the year 2191. A greater value is in milliseconds
HEADER_FIELD, ENTITY_FIELD = 1, 2  # of FeedMessage
NO_SERVICE_EFFECT = 1


class TripRelationship(IntEnum):
    SCHEDULED, ADDED, UNSCHEDULED, CANCELED = range(4)
    REPLACEMENT, DUPLICATED, DELETED, NEW = range(5, 9)


SKIPPED, NO_DATA = 1, 2  # values of `StopUpdate.relationship`


class TripDescriptor(NamedTuple):
    trip_id: str
    route_id: str = ""
    direction_id: int | None = None
    start_seconds: int | None = None  # from the start of the service day
    start_date: date | None = None
    relationship: int = TripRelationship.SCHEDULED


class StopUpdate(NamedTuple):
    stop_id: str
    stop_sequence: int | None
    relationship: int
    arrival_time: int | None
    arrival_delay: int | None  # None where there is a time, which takes precedence
    departure_time: int | None
    departure_delay: int | None
    assigned_stop_id: str = ""


class TripUpdate(NamedTuple):
    trip: TripDescriptor
    stop_updates: list[StopUpdate]
    timestamp: int | None = None
    delay: int | None = None
    duplicate: TripDescriptor | None = None  # from `trip_properties`
    headsign: str = ""


class EntitySelector(NamedTuple):
    agency_id: str
    route_id: str
    route_type: int | None
    direction_id: int | None
    stop_id: str
    trip: TripDescriptor | None


class Alert(NamedTuple):
    text: str
    is_no_service: bool
    periods: list[tuple[int, int]]  # never empty; an open end is at ±UNBOUNDED_TIME
    selectors: list[EntitySelector]


class Message(NamedTuple):
    timestamp: int | None
    trip_updates: list[TripUpdate]
    alerts: list[Alert]
    malformed_count: int = 0  # entities that could not be decoded


def decode_message(content: bytes) -> Message:
    """Decode a FeedMessage, or raise ValueError. A malformed entity is only counted."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.message import DecodeError
    from google.protobuf.unknown_fields import UnknownFieldSet
    from google.transit.gtfs_realtime_pb2 import FeedEntity, FeedHeader

    # Entities are split off undecoded, since one corrupt entity would fail the whole FeedMessage.
    try:
        fields = [(f.field_number, f.data) for f in UnknownFieldSet(Empty.FromString(content))]
        header = FeedHeader.FromString(b"".join(d for n, d in fields if n == HEADER_FIELD))
    except DecodeError, TypeError:
        raise ValueError("it is not a GTFS-Realtime message") from None
    if not header.HasField("gtfs_realtime_version"):
        raise ValueError("it has no GTFS-Realtime header")
    if header.timestamp > MAX_TIMESTAMP:
        raise ValueError(f"its timestamp {header.timestamp} is not in seconds")
    trip_updates, alerts, malformed_count = [], [], 0
    for data in (data for number, data in fields if number == ENTITY_FIELD):
        try:
            if (entity := FeedEntity.FromString(data)).is_deleted:
                continue
            if entity.HasField("trip_update"):
                trip_updates.append(_decode_trip_update(entity.trip_update))
            if entity.HasField("alert"):
                alerts.append(_decode_alert(entity.alert))
        except DecodeError, TypeError, ValueError:
            malformed_count += 1
    return Message(header.timestamp or None, trip_updates, alerts, malformed_count)


def _get_optional(message: Any, name: str) -> Any:
    return getattr(message, name) if message.HasField(name) else None


def _check_text(value: str | bytes) -> str:
    """Return `value`, which protobuf gives as bytes where it is not UTF-8."""
    if isinstance(value, bytes):
        raise ValueError("a string is not UTF-8")
    return value


@lru_cache(64)
def _parse_date(text: str) -> date | None:
    if not text:
        return None
    if not 1971 <= (day := date.fromisoformat(text)).year <= 2190:
        raise ValueError("start_date is out of range")
    return day


def _parse_clock(text: str) -> int | None:
    if not text:
        return None
    hours, minutes, seconds = map(int, text.split(":"))
    if not (0 <= hours < 240 and 0 <= minutes < 60 and 0 <= seconds <= 60):
        raise ValueError("start_time is out of range")
    return 3600 * hours + 60 * minutes + seconds


def _decode_descriptor(trip: Any) -> TripDescriptor:
    return TripDescriptor(
        _check_text(trip.trip_id),
        _check_text(trip.route_id),
        _get_optional(trip, "direction_id"),
        _parse_clock(trip.start_time),
        _parse_date(trip.start_date),
        trip.schedule_relationship,
    )


def _decode_trip_update(update: Any) -> TripUpdate:
    duplicate, headsign = None, ""
    if update.HasField("trip_properties"):
        properties = update.trip_properties
        headsign = sanitize_text(properties.trip_headsign)
        duplicate = TripDescriptor(
            _check_text(properties.trip_id),
            start_seconds=_parse_clock(properties.start_time),
            start_date=_parse_date(properties.start_date),
        )
    return TripUpdate(
        _decode_descriptor(update.trip),
        list(map(_decode_stop_update, update.stop_time_update)),
        update.timestamp or None,
        _get_optional(update, "delay"),
        duplicate,
        headsign,
    )


def _decode_stop_update(update: Any) -> StopUpdate:
    arrival, departure, has_field = update.arrival, update.departure, update.HasField
    arrival_time, departure_time = arrival.time, departure.time  # some producers send 0 for none
    return StopUpdate(
        update.stop_id,  # as bytes, where it is not UTF-8, it matches no stop
        update.stop_sequence if has_field("stop_sequence") else None,
        update.schedule_relationship,
        arrival_time or None,
        arrival.delay if not arrival_time and arrival.HasField("delay") else None,
        departure_time or None,
        departure.delay if not departure_time and departure.HasField("delay") else None,
        update.stop_time_properties.assigned_stop_id if has_field("stop_time_properties") else "",
    )


def _decode_alert(alert: Any) -> Alert:
    header, description = map(_pick_translation, (alert.header_text, alert.description_text))
    effect = alert.Effect.Name(alert.effect).replace("_", " ").capitalize()
    periods = [
        (
            min(period.start, MAX_TIMESTAMP) or -UNBOUNDED_TIME,
            min(period.end, MAX_TIMESTAMP) or UNBOUNDED_TIME,
        )
        for period in alert.impact_period or alert.active_period or alert.communication_period
    ]
    selectors = [
        EntitySelector(
            _check_text(selector.agency_id),
            _check_text(selector.route_id),
            _get_optional(selector, "route_type"),
            _get_optional(selector, "direction_id"),
            _check_text(selector.stop_id),
            _decode_descriptor(selector.trip) if selector.HasField("trip") else None,
        )
        for selector in alert.informed_entity
    ]
    return Alert(
        header or description or effect,
        alert.effect == NO_SERVICE_EFFECT,
        periods or [(-UNBOUNDED_TIME, UNBOUNDED_TIME)],
        selectors,
    )


def _pick_translation(text: Any) -> str:
    """Return the English translation of `text`, else the one with no language, else the first."""
    ranked = sorted(
        text.translation,
        key=lambda each: (str(each.language).lower().split("-")[0] != "en", bool(each.language)),
    )
    value = ranked[0].text if ranked else ""
    return sanitize_text(value.decode(errors="replace") if isinstance(value, bytes) else value)
