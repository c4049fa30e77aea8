"""Features that depend on data or conventions which only some networks have."""

from enum import StrEnum, auto


class Capability(StrEnum):
    LONDON_PLACES = auto()  # the bundled postcodes, landmarks and localities apply
    THAMES = auto()  # walks cross the river only at its crossings, and maps draw it
    TFL_FARES = auto()
    TFL_API = auto()  # line and stop ids are TfL's, so its status and arrivals apply
    PASSENGER_TIMES = auto()  # the bundled access times and running statistics apply
    COMPASS_DIRECTIONS = auto()  # platforms are signposted northbound, eastbound and so on
    DAY_FIRST_DATES = auto()  # 3/4 is 3 April


LONDON_CAPABILITIES = tuple(Capability)
