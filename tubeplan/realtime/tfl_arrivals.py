"""TfL's arrival predictions and rail departure boards, as saved or live replies."""

import re
from typing import Any, Literal, NamedTuple

from tubeplan.realtime.text import sanitize_text
from tubeplan.realtime.tfl_status import MALFORMED_ERRORS, parse_datetime

MAX_HORIZON_SECONDS = 6 * 3600  # a row further than this from its reply's time is malformed
DELETE_OPERATION = 2
_COMPASS = re.compile(r"(north|south|east|west)bound", re.IGNORECASE)
_PLATFORM = re.compile(r"(?:^|\bPlatform )(\w{1,3})$")

type ArrivalState = Literal["predicted", "unknown", "cancelled", "not stopping"]
_STATES: dict[str, ArrivalState] = {
    "Cancelled": "cancelled",
    "NotStoppingAtStation": "not stopping",
}


class Arrival(NamedTuple):
    """One row of a reply. Absent text is empty, and times are Unix times."""

    naptan_id: str
    time: int  # of departure where the row has one; the planned time unless "predicted"
    timestamp: int  # of the reply
    line_id: str = ""  # empty on a departure board
    vehicle_id: str = ""
    destination_id: str = ""
    destination_name: str = ""
    towards: str = ""
    direction: str = ""  # "inbound" or "outbound"
    compass: str = ""  # such as "northbound"
    platform: str | None = None
    planned_time: int | None = None
    state: ArrivalState = "predicted"
    cause: str = ""


class ArrivalsReply(NamedTuple):
    arrivals: list[Arrival]
    malformed_count: int

    @property
    def timestamp(self) -> int | None:
        return max((arrival.timestamp for arrival in self.arrivals), default=None)


def parse_arrivals(reply: Any) -> ArrivalsReply:
    """Parse `Prediction` or `ArrivalDeparture` rows. Raise ValueError if `reply` has neither."""
    if not isinstance(reply, list):
        raise ValueError("it is not a list of arrivals")
    arrivals, malformed_count = [], 0
    for row in reply:
        try:
            arrival = _parse_prediction(row) if "expectedArrival" in row else _parse_board_row(row)
            if not arrival.naptan_id or abs(arrival.time - arrival.timestamp) > MAX_HORIZON_SECONDS:
                raise ValueError
            if row.get("operationType") != DELETE_OPERATION:
                arrivals.append(arrival)
        except MALFORMED_ERRORS:
            malformed_count += 1
    if reply and malformed_count == len(reply):
        raise ValueError("it is not a list of arrivals")
    # A board has no timestamp, so its time is the earliest that a prediction's countdown implies.
    board = [each for each in arrivals if not each.line_id]
    board = [each for each in board if each.state == "predicted"] or board
    board_time = min((each.timestamp for each in board), default=0)
    arrivals = [each if each.line_id else each._replace(timestamp=board_time) for each in arrivals]
    return ArrivalsReply(arrivals, malformed_count)


def _get_text(row: Any, key: str) -> str:
    text = sanitize_text(row.get(key))
    return "" if text == "null" else text


def _get_time(row: Any, key: str) -> int | None:
    parsed = parse_datetime(row.get(key))
    return int(parsed.timestamp()) if parsed else None


def _parse_shared_fields(row: Any, time: int | None, timestamp: int | None) -> Arrival:
    if time is None:
        raise ValueError("the row has no time")
    platform_name = _get_text(row, "platformName")
    compass, platform = _COMPASS.search(platform_name), _PLATFORM.search(platform_name)
    return Arrival(
        _get_text(row, "naptanId"),
        time,
        timestamp or time,
        destination_id=_get_text(row, "destinationNaptanId"),
        destination_name=_get_text(row, "destinationName"),
        compass=compass[0].lower() if compass else "",
        platform=platform[1] if platform else None,
    )


def _parse_prediction(row: Any) -> Arrival:
    arrival = _parse_shared_fields(
        row, _get_time(row, "expectedArrival"), _get_time(row, "timestamp")
    )
    vehicle_id = _get_text(row, "vehicleId")
    if not (line_id := _get_text(row, "lineId").lower()):
        raise ValueError("the row has no line")
    return arrival._replace(
        line_id=line_id,
        vehicle_id=vehicle_id if vehicle_id.strip("0") else "",
        towards=_get_text(row, "towards"),
        direction=_get_text(row, "direction").lower(),
    )


def _parse_board_row(row: Any) -> Arrival:
    has_departure = bool(row.get("scheduledTimeOfDeparture") or row.get("estimatedTimeOfDeparture"))
    event = "Departure" if has_departure else "Arrival"
    planned, estimated = (_get_time(row, f"{k}TimeOf{event}") for k in ("scheduled", "estimated"))
    state = _STATES.get(row.get("departureStatus"), "predicted" if estimated else "unknown")
    time = estimated if state == "predicted" else planned or estimated
    countdown = re.fullmatch(r"(\d+):(\d+)", _get_text(row, f"minutesAndSecondsTo{event}"))
    timestamp = None
    if countdown and time and state == "predicted":
        timestamp = time - 60 * int(countdown[1]) - int(countdown[2])
    arrival = _parse_shared_fields(row, time, timestamp)
    return arrival._replace(
        # A row with no departure is a train that terminates here.
        destination_id=arrival.destination_id if has_departure else arrival.naptan_id,
        planned_time=planned,
        state=state,
        cause=_get_text(row, "cause"),
    )
