"""Several timetables as one network, with walks between their nearby stations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tubeplan.arrays import IntArray
from tubeplan.places import river
from tubeplan.sources.gtfs.nearby import measure_pairs
from tubeplan.sources.gtfs.overlap import add_service_overrides
from tubeplan.sources.gtfs.routes import KERBSIDE_MODES
from tubeplan.sources.gtfs.walking import SAME_PLATFORM_SECONDS, Layout
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.concatenate import concatenate_timetables
from tubeplan.timetable.feed_trips import FeedTrips
from tubeplan.timetable.records import Line, Station
from tubeplan.timetable.text import normalize_names
from tubeplan.timetable.timetable import FARES, GUESSED_WALK, Timetable

SAME_PLATFORM_METRES = 20


def add_id_prefix(timetable: Timetable, name: str) -> Timetable:
    """Return the single-feed `timetable` with `name` and a colon before each id, as `rail:101`."""
    prefix, feed_trips = f"{name}:", timetable.feed_trips
    stations = [
        station._replace(
            id=prefix + station.id,
            codes=[station.id, *station.codes, *(prefix + code for code in station.codes)],
        )
        for station in timetable.stations
    ]
    ids = FeedTrips.from_items([[prefix + key for key in keys] for keys in feed_trips.ids]).arrays
    return replace(
        timetable,
        lines=[line._replace(id=prefix + line.id) for line in timetable.lines],
        stations=stations,
        calendars=[timetable.calendars[0]._replace(id_prefix=prefix)],
        extras={key + prefix * (key == FARES): value for key, value in timetable.extras.items()},
        feed_trips=FeedTrips(feed_trips.arrays | {"ids": ids["ids"]}),
    )


def merge_timetables(parts: Sequence[Timetable], *, match_agencies: bool = True) -> Timetable:
    """Return `concatenate_timetables(parts)` with guessed transfers and walks between parts.

    `match_agencies` is passed to `add_service_overrides`.
    """
    timetable = concatenate_timetables(parts)
    is_kerbside_stop = ~timetable.mark_stops(*(set(timetable.modes) - set(KERBSIDE_MODES)))
    layout = Layout(timetable.stations, timetable.stop_columns, is_kerbside_stop, {})
    pairs = layout.find_neighbours()
    part = np.searchsorted(np.cumsum([len(part.stations) for part in parts]), pairs, "right")
    pairs = pairs[part[:, 0] != part[:, 1]]
    if Capability.THAMES in timetable.capabilities:
        positions = timetable.station_positions
        pairs = pairs[~river.mask_crossings(positions[pairs[:, 0]], positions[pairs[:, 1]])]
    seconds = layout.estimate_walk_seconds(pairs)
    walks = np.column_stack([pairs, seconds, np.full(len(pairs), GUESSED_WALK)])
    transfers = layout.build_transfers(pairs)
    # Two feeds that give one id to stops at one position describe the same platform.
    stop_ids = np.array(timetable.stop_columns.stop_id.tolist(), object)[transfers[:, :2]]
    is_close = measure_pairs(layout.space, transfers[:, :2]) <= SAME_PLATFORM_METRES
    transfers[is_close & (stop_ids[:, 0] == stop_ids[:, 1]), 2:] = SAME_PLATFORM_SECONDS
    timetable = replace(
        timetable,
        stations=_merge_places(layout, pairs),
        transfers=np.vstack([timetable.transfers, transfers]),
        walks=np.vstack([timetable.walks, walks]),
    )
    timetable = add_service_overrides(timetable, match_agencies=match_agencies)
    return replace(timetable, lines=_disambiguate_lines(timetable))


def _merge_places(layout: Layout, pairs: IntArray) -> list[Station]:
    """Return the stations, where each `place` joins one earlier place of its name in `pairs`.

    A rail station is preferred to a kerbside stop, and no two earlier places are joined.
    """
    stations = layout.stations
    names = normalize_names([station.name for station in stations])
    is_kerbside = np.bincount(layout.station, ~layout.is_kerbside_stop, len(stations)) == 0
    matches = [(a, b) for a, b in pairs.tolist() if a > b and names[a] == names[b]]
    merged: dict[int, int] = {}
    for later, earlier in sorted(matches, key=lambda pair: (pair[0], is_kerbside[pair[1]], pair)):
        place = stations[earlier].place
        merged.setdefault(stations[later].place, merged.get(place, place))
    return [each._replace(place=merged.get(each.place, each.place)) for each in stations]


def _disambiguate_lines(timetable: Timetable) -> list[Line]:
    """Return the lines, with the feed's name added to each name that several feeds use."""
    feed_counts = Counter(name for name, _ in {(line.name, line.feed) for line in timetable.lines})
    return [
        line._replace(name=f"{line.name} ({prefix[:-1]})", aliases=[line.name, *line.aliases])
        if feed_counts[line.name] > 1 and (prefix := timetable.calendars[line.feed].id_prefix)
        else line
        for line in timetable.lines
    ]
