"""A station as `stations` lists it."""

from typing import Any, NamedTuple

from tubeplan.journeys.journey import to_json_value


class StationInfo(NamedTuple):
    id: str
    name: str
    label: str  # unique in the network
    lines: tuple[str, ...]
    zone: str
    step_free: str  # "yes", "partial", "no" or "unknown"
    step_free_platforms: tuple[str, ...]
    lat: float | None
    lon: float | None
    walk_minutes: float | None = None  # from the place given as `near`
    english: str = ""
    code: str = ""  # the `stop_code` of a station with one stop: in London, a bus stop's SMS code

    def to_dict(self) -> dict[str, Any]:
        return dict(to_json_value(self._asdict()))
