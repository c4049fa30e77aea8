"""One end of a journey."""

from typing import NamedTuple


class Place(NamedTuple):
    """Interchangeable stations of one name, or a point with its walks to nearby stations."""

    name: str
    stations: tuple[int, ...]  # empty for a point
    guessed: bool = False  # matched by a part of the name, or despite a typo
    position: tuple[float, float] | None = None  # a point's latitude and longitude
    # For a point, nearest first: a station, the seconds to its platforms, and those from them.
    walks: tuple[tuple[int, int, int], ...] = ()
    in_english: bool = False  # typed in Latin letters, so results use English names
    note: str = ""  # a notice of how the text was interpreted
    routed_stations: frozenset[int] = frozenset()  # those whose walk follows the streets

    @property
    def first_station(self) -> int:
        """The first of `stations`, or the nearest station to a point."""
        return self.stations[0] if self.stations else self.walks[0][0]


class DirectWalk(NamedTuple):
    """The walk between two places. It beats a ride unless `seconds` > ride + `way_seconds`."""

    seconds: int  # from street to street
    way_seconds: int  # the way in at an origin station plus the way out at a destination station
    guessed: bool = True  # estimated from the distance
