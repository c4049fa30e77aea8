"""Transfers between platforms: from transfers.txt, then from pathways, then from distance."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from tubeplan.arrays import IntArray, build_indptr, to_int_table
from tubeplan.sources.gtfs.calls import TripCalls
from tubeplan.sources.gtfs.cells import parse_enum, parse_integers
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.sources.gtfs.stops import STATION, FeedStop
from tubeplan.sources.gtfs.walking import Layout
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.rules import ANY, FORBIDDEN, Rule, TripSelector, deduplicate_pairs
from tubeplan.timetable.timetable import GUESSED_WALK, LISTED_WALK

MIN_RULES_TO_FILTER = 500
TIMED, NOT_POSSIBLE, STAY_SEATED, MUST_ALIGHT = 1, 3, 4, 5
_UNSPECIFIED = -2  # a time that the feed omits
_KEYS = [f"{side}_{entity}_id" for entity in ("stop", "route", "trip") for side in ("from", "to")]


class Link(NamedTuple):
    """Two trips of one vehicle. With no platforms, the second starts where the first ends."""

    first: int
    second: int
    first_platforms: Sequence[int]
    second_platforms: Sequence[int]
    seated: bool


class ListedTransfers(NamedTuple):
    """The rows of transfers.txt, with ids resolved to indexes."""

    seconds: dict[tuple[int, int], int]  # for all trips, by pair of platforms
    rules: list[Rule]
    links: list[Link]


class Footpaths(NamedTuple):
    transfers: IntArray  # for all trips
    rules: list[Rule]
    walks: IntArray


def read_transfers(feed: Feed, stops: Sequence[FeedStop]) -> pl.DataFrame:
    """Return transfers.txt in order of precedence: rows for platforms after those for stations."""
    table, numbers = "transfers", ["transfer_type", "min_transfer_time"]
    frame = feed.read_table(table, numbers[:1], [*_KEYS, numbers[1]], must_exist=False)
    frame = frame.select(
        *_KEYS,
        parse_enum(frame, table, "transfer_type", range(6)),
        parse_integers(frame, table, "min_transfer_time"),
    )
    ends = pl.col(_KEYS[:2])
    is_known = pl.all_horizontal(ends.is_in(["", *(stop.id for stop in stops)]))
    frame = feed.filter_rows(frame, is_known, "transfers at unknown stops")
    station_count = pl.sum_horizontal(ends.is_in(list({stop.parent for stop in stops})).cast(int))
    return frame.sort(-station_count, maintain_order=True)


def find_transfer_only_stops(
    frame: pl.DataFrame, stops: Sequence[FeedStop], served: IntArray, called_ids: Container[str]
) -> list[int]:
    """Return the stations' stops with no trips that a transfer joins to a `served` stop.

    `called_ids` has the stops of all trips, including those of modes that are not imported.
    """
    served_ids = {
        key for index in served.tolist() for key in (stops[index].id, stops[index].parent)
    }
    served_ids -= {""}
    called_parents = {stop.parent for stop in stops if stop.id in called_ids} - {""}
    pairs = frame.filter(pl.col("transfer_type") < NOT_POSSIBLE).select(_KEYS[:2]).rows()
    joined_ids = {a for pair in pairs for a, b in (pair, pair[::-1]) if b in served_ids}
    return [
        index
        for index, stop in enumerate(stops)
        if stop.id in joined_ids
        and stop.id not in called_ids
        and stop.location_type <= STATION
        and called_parents.isdisjoint((stop.id, stop.parent))
    ]


def resolve_transfers(
    frame: pl.DataFrame,
    served: Sequence[FeedStop],
    route_ids: Sequence[str],
    trip_ids: Sequence[str],
    calls: TripCalls,
) -> ListedTransfers:
    platforms_of = defaultdict(list)
    for platform, stop in enumerate(served):
        for key in {stop.id, stop.parent} - {""}:
            platforms_of[key].append(platform)
    has_trip_ids = (frame["from_trip_id"].append(frame["to_trip_id"]) != "").any()
    routes, trips = _index_ids(route_ids), _index_ids(trip_ids if has_trip_ids else ())
    listed, indptr = ListedTransfers({}, [], []), build_indptr(calls.trip, len(trip_ids))

    def list_platforms(stop_id: str, trip: int) -> list[int]:
        trip_stops = None if trip == ANY else calls.stop[indptr[trip] : indptr[trip + 1]].tolist()
        return [
            platform
            for platform in platforms_of[stop_id]
            if trip_stops is None or platform in trip_stops
        ]

    for from_id, to_id, *selector_ids, transfer_type, min_seconds in frame.iter_rows():
        from_route, to_route = map(routes.get, selector_ids[:2])
        from_trip, to_trip = map(trips.get, selector_ids[2:])
        if from_route is None or to_route is None or from_trip is None or to_trip is None:
            continue
        if transfer_type in (STAY_SEATED, MUST_ALIGHT):
            ends = platforms_of[from_id], platforms_of[to_id]
            listed.links.append(Link(from_trip, to_trip, *ends, transfer_type == STAY_SEATED))
            continue
        if transfer_type == TIMED:
            seconds = 0
        elif transfer_type == NOT_POSSIBLE or (min_seconds or 0) > DAY_SECONDS:
            seconds = FORBIDDEN
        else:
            seconds = _UNSPECIFIED if min_seconds is None else min_seconds
        for a, b in product(list_platforms(from_id, from_trip), list_platforms(to_id, to_trip)):
            if any(selector_ids):
                start = TripSelector(a, from_route, from_trip)
                end = TripSelector(b, to_route, to_trip)
                listed.rules.append(Rule(start, end, seconds, seconds))
            else:
                listed.seconds[a, b] = seconds
    return listed


def _index_ids(ids: Sequence[str]) -> dict[str, int]:
    return {key: index for index, key in enumerate(ids)} | {"": ANY}


def build_footpaths(
    layout: Layout, listed: ListedTransfers, crossings: Iterable[tuple[int, int]]
) -> Footpaths:
    """Return all transfers and walks. None is guessed between the two platforms of a crossing."""
    station, place = layout.station.tolist(), [station.place for station in layout.stations]
    ends = {(station[a], station[b]) for a, b in crossings}
    crossing_places = {(place[a], place[b]) for a, b in ends if place[a] != place[b]}
    neighbours = [
        (a, b)
        for a, b in layout.find_neighbours().tolist()
        if (a, b) not in ends and (place[a], place[b]) not in crossing_places
    ]
    neighbours += [(index, index) for index in range(len(place))]
    guessed = layout.build_transfers(to_int_table(neighbours, 2))

    listed_seconds = dict.fromkeys(layout.pathway_seconds, _UNSPECIFIED) | listed.seconds
    listed_rows = _resolve_seconds(
        layout, [(*pair, seconds) for pair, seconds in listed_seconds.items()]
    )
    transfers = deduplicate_pairs(np.concatenate([listed_rows, guessed]))
    transfers = transfers[transfers[:, 2] != FORBIDDEN]
    rule_rows = _resolve_seconds(
        layout, [(rule.start.platform, rule.end.platform, rule.seconds) for rule in listed.rules]
    )
    rules = [
        Rule(rule.start, rule.end, *seconds)
        for rule, seconds in zip(listed.rules, rule_rows[:, 2:].tolist(), strict=True)
    ]
    published = np.concatenate([listed_rows, rule_rows])
    published = published[published[:, 2] != FORBIDDEN]
    timed = {pair: seconds for pair, (seconds, _) in layout.pathway_seconds.items()}
    timed |= {pair: seconds for pair, seconds in listed.seconds.items() if seconds != _UNSPECIFIED}
    return Footpaths(transfers, rules, _build_walks(layout, transfers, published, timed))


def filter_effective_rules(
    footpaths: Footpaths, calls: TripCalls, frequency_trips: Container[int]
) -> list[Rule]:
    """Return the rules, without those for two trips that do not alter their connection.

    Each rule costs a platform copy, and a national feed has thousands. The times in `calls` of
    `frequency_trips` are only templates, so their rules are kept.
    """
    if len(footpaths.rules) < MIN_RULES_TO_FILTER:
        return footpaths.rules
    defaults = {(start, end): seconds for start, end, seconds, _ in footpaths.transfers.tolist()}
    general = {(r.start.platform, r.end.platform) for r in footpaths.rules if r.specificity[0] < 2}
    indptr = build_indptr(calls.trip, int(calls.trip[-1]) + 1)

    def list_times(selector: TripSelector, column: IntArray) -> list[int]:
        trip_calls = slice(indptr[selector.trip], indptr[selector.trip + 1])
        return list(column[trip_calls][calls.stop[trip_calls] == selector.platform].tolist())

    def is_effective(rule: Rule) -> bool:
        pair = rule.start.platform, rule.end.platform
        if (
            pair in general
            or rule.start.trip in frequency_trips
            or rule.end.trip in frequency_trips
        ):
            return True
        times = list_times(rule.start, calls.arrival), list_times(rule.end, calls.departure)
        combinations = product(*times, (-DAY_SECONDS, 0, DAY_SECONDS))
        gaps = [departure + shift - arrival for arrival, departure, shift in combinations]
        default = defaults.get(pair, FORBIDDEN)
        return any((0 <= rule.seconds <= gap) != (0 <= default <= gap) for gap in gaps)

    effective = {rule[:2] for rule in footpaths.rules if is_effective(rule)}
    return [rule for rule in footpaths.rules if rule[:2] in effective]


def _resolve_seconds(layout: Layout, rows: Sequence[tuple[int, int, int]]) -> IntArray:
    """Return `rows` of two platforms and listed seconds, as rows of `Timetable.transfers`."""
    table = to_int_table(rows, 3)
    pairs, listed = table[:, :2], table[:, 2:]
    seconds = np.where(listed == _UNSPECIFIED, layout.estimate_transfer_seconds(pairs), listed)
    for row, (start, end, _) in enumerate(rows):
        if pathway := layout.pathway_seconds.get((start, end)):
            # A listed time is for the usual path, so a different step-free path keeps its own.
            default_seconds, step_free = pathway
            if step_free != default_seconds:
                is_forbidden = step_free == FORBIDDEN
                seconds[row, 1] = FORBIDDEN if is_forbidden else max(step_free, seconds[row, 0])
    return np.column_stack([pairs, seconds])


def _build_walks(
    layout: Layout, transfers: IntArray, published: IntArray, timed: Mapping[tuple[int, int], int]
) -> IntArray:
    """Return a walk for each two stations with a row in `transfers` or `published`.

    It takes the least time in `timed`, or the straight-line time if that is greater.
    """
    pairs = np.concatenate([published, transfers])[:, :2]
    is_listed = np.arange(len(pairs)) < len(published)
    rows = deduplicate_pairs(np.column_stack([layout.station[pairs], is_listed * LISTED_WALK]))
    rows = rows[rows[:, 0] != rows[:, 1]]
    pairs, station = rows[:, :2], layout.station.tolist()
    descending = sorted(timed.items(), key=lambda item: -item[1])
    min_seconds = {(station[a], station[b]): time for (a, b), time in descending if time >= 0}
    listed_seconds = np.array([min_seconds.get((a, b), 0) for a, b in pairs.tolist()], int)
    estimate = layout.estimate_walk_seconds(pairs)
    flags = rows[:, 2] | (estimate > listed_seconds) * GUESSED_WALK
    return np.column_stack([pairs, np.maximum(listed_seconds, estimate), flags])
