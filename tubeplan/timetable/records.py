"""The records of a timetable, which refer to each other by index, and their columnar tables.

Field names are stored in network format 3, and field order in formats 1 and 2 (docs/formats.md).
"""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple

from tubeplan.arrays import BoolArray, FloatArray, IntArray
from tubeplan.timetable.columns import IntLists, RecordTable, StringColumn, StringLists

BUS = "bus"  # a `Line.mode`


class About(NamedTuple):
    title: str
    time_zone: str
    data_date: str
    sources: Sequence[str] = ()
    limits: Sequence[str] = ()
    capabilities: Sequence[str] = ()  # values of `Capability`
    realtime_urls: Sequence[str] = ()  # GTFS-Realtime feeds


class Line(NamedTuple):
    id: str  # unique in the network
    name: str  # a feed with one route per direction has two lines of one name
    mode: str
    colour: str  # "#rrggbb"
    aliases: Sequence[str] = ()
    english: str = ""  # the feed's English name, where its own is in another script
    route_id: str = ""  # as in the feed, with no prefix
    agency_id: str = ""
    feed: int = 0  # an index into `Timetable.calendars`
    route_type: int = -1  # as in the feed
    agency_name: str = ""


class Station(NamedTuple):
    id: str
    name: str  # as on the map
    label: str  # unique in the network
    lat: float  # NaN, as is `lon`, where the position is unknown
    lon: float
    place: int  # adjacent stations of one name share this group number
    zone: str = ""
    aliases: Sequence[str] = ()
    codes: Sequence[str] = ()  # other ids, such as those of its hub and its rail platforms
    street_area: int = 0  # the level area of the street entrance
    time_zone: str = ""  # where it is not the network's
    english: str = ""  # the feed's English name, where that differs


class Stop(NamedTuple):
    """A platform, or a copy of one for the trips that a transfer rule names."""

    station: int
    direction: str = ""  # as signposted, where known
    areas: Sequence[int] = ()  # the level areas that a train may stop at; empty if not step-free
    surveyed: bool = True  # False where step-free access is unknown
    copy_of: int = -1
    stop_id: str = ""  # as in the feed, with no prefix
    zone_id: str = ""
    platform_code: str = ""
    stop_code: str = ""
    lat: float = nan  # NaN, as is `lon`, where only the station has a position
    lon: float = nan
    street_seconds: int = 0  # to or from the nearest entrance by pathways, or 0 if unknown
    step_free_street_seconds: int = 0


class Sign(NamedTuple):
    """A headsign. An empty `towards` means the trip's last station."""

    towards: str = ""
    via: str = ""


class Boarding(NamedTuple):
    """The step and gap between a platform and the trains of one line."""

    stop: int
    line: int
    level: bool
    ramp: bool  # staff provide a ramp
    step_mm: int | None
    gap_mm: int | None
    note: str


class Lift(NamedTuple):
    id: str
    areas: Sequence[int]


class LineTable(RecordTable[Line]):
    record_type = Line
    id: StringColumn
    name: StringColumn
    mode: StringColumn
    colour: StringColumn
    aliases: StringLists
    english: StringColumn
    route_id: StringColumn
    agency_id: StringColumn
    feed: IntArray
    route_type: IntArray


class StationTable(RecordTable[Station]):
    record_type = Station
    id: StringColumn
    name: StringColumn
    label: StringColumn
    lat: FloatArray
    lon: FloatArray
    place: IntArray
    zone: StringColumn
    aliases: StringLists
    codes: StringLists
    street_area: IntArray
    time_zone: StringColumn
    english: StringColumn


class StopTable(RecordTable[Stop]):
    record_type = Stop
    station: IntArray
    direction: StringColumn
    areas: IntLists
    surveyed: BoolArray
    copy_of: IntArray
    stop_id: StringColumn
    zone_id: StringColumn
    platform_code: StringColumn
    stop_code: StringColumn
    lat: FloatArray
    lon: FloatArray
    street_seconds: IntArray
    step_free_street_seconds: IntArray


class SignTable(RecordTable[Sign]):
    record_type = Sign


class BoardingTable(RecordTable[Boarding]):
    record_type = Boarding
    stop: IntArray
    line: IntArray


class LiftTable(RecordTable[Lift]):
    record_type = Lift
    areas: IntLists
