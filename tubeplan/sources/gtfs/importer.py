"""Import GTFS feeds as a network, or add them to an existing network."""

import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime
from itertools import count
from pathlib import Path

import numpy as np

from tubeplan.arrays import sort_unique
from tubeplan.decoding import check_encoding
from tubeplan.errors import BadInput, quote_value
from tubeplan.places.index import add_place_index
from tubeplan.places.lines import parse_modes
from tubeplan.places.streets import EXTRA_PREFIX
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.realtime.feed_sources import check_storable_url
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.sources.gtfs.merge import add_id_prefix, merge_timetables
from tubeplan.sources.gtfs.naming import assign_labels, join_titles
from tubeplan.sources.gtfs.network import STAGE_COUNT, read_feed
from tubeplan.sources.gtfs.routes import MODES
from tubeplan.sources.osm.walks import apply_streets
from tubeplan.storage import check_output_path
from tubeplan.timetable.components import label_components
from tubeplan.timetable.file import encode_timetable
from tubeplan.timetable.store import (
    check_can_store,
    count_trips,
    get_user_path,
    load_network,
    store_network,
)
from tubeplan.timetable.timetable import ANY_SERVICE, Timetable
from tubeplan.timetable.validation import validate_timetable

type FeedPath = str | os.PathLike[str]
MAX_COMPONENTS_LISTED = 5


def import_gtfs(
    path: FeedPath | Sequence[FeedPath],
    name: str,
    *,
    modes: Sequence[str] = (),
    day: date | str | None = None,
    replace: bool = False,
    encoding: str | None = None,
    base: str | None = None,
    streets: FeedPath | None = None,
    realtime: str | Sequence[str] = (),
    report: ProgressCallback = ignore_progress,
) -> list[str]:
    """Store the feeds at `path` as the network `name`, and return the lines of a summary.

    With `base`, the network is a copy of that one with the feeds added, and `path` may be empty.
    `streets` is an OpenStreetMap extract for walks to follow. `realtime` has the
    GTFS-Realtime URLs that `live` reads.
    """
    paths = _parse_paths(path)
    check_can_store(name, replace=replace)
    check_output_path(get_user_path(name), *paths, streets)
    check_encoding(encoding)
    urls = _parse_urls(realtime)
    try:
        day = None if day is None else datetime.fromisoformat(str(day)).date()
    except ValueError as error:
        raise BadInput(f"{quote_value(day)} is not a date such as 2027-03-01.") from error
    feeds = [Feed(each, encoding) for each in paths]
    if len({feed.path.resolve() for feed in feeds}) < len(feeds):
        raise BadInput("Name each feed only once.")
    if not feeds and (base is None or not (streets or urls)):
        raise BadInput("Name one feed or more, or give --base with --streets or --realtime.")
    modes = parse_modes(MODES, modes) if modes else MODES
    base_timetable = None if base is None else load_network(base)
    street_graph = None
    if streets is not None:
        from tubeplan.sources.osm.reader import read_streets  # pyosmium is slow to import

        street_graph = read_streets(*_parse_paths([streets]))
    timetable, street_summary = apply_streets(
        read_gtfs(feeds, modes, day, report, base_timetable), street_graph
    )
    try:
        validate_timetable(timetable)
    except ValueError as error:
        raise BadInput(f"The feed exceeds a limit of the network format: {error}.") from error
    urls = list(dict.fromkeys([*timetable.about.realtime_urls, *urls]))
    timetable = dataclasses.replace(timetable, about=timetable.about._replace(realtime_urls=urls))
    content = encode_timetable(add_place_index(timetable))
    stored_name = store_network(name, content, replace=replace).stem
    line_count = len({line.name for line in timetable.lines})
    return [
        f"Imported {timetable.about.title} as {stored_name}: {len(timetable.stations):,} stations, "
        f"{line_count:,} lines ({', '.join(timetable.modes)}), {count_trips(timetable):,} trips.",
        *_describe_feeds(timetable, feeds),
        *street_summary,
        *_describe_components(timetable),
        f"Plan with: tubeplan route FROM TO --network {stored_name}",
    ]


def _parse_paths(path: FeedPath | Sequence[FeedPath]) -> list[Path]:
    try:
        return [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
    except TypeError as error:
        raise BadInput(f"path and streets take file paths, not {quote_value(path)}.") from error


def _parse_urls(realtime: str | Sequence[str]) -> list[str]:
    urls = [realtime] if isinstance(realtime, str) else realtime
    if not isinstance(urls, Sequence) or not all(isinstance(url, str) for url in urls):
        raise BadInput("realtime must be a URL or a list of URLs.")
    for url in urls:
        check_storable_url(url)
    return list(urls)


def read_gtfs(
    feeds: Sequence[Feed],
    modes: Sequence[str],
    day: date | None,
    report: ProgressCallback = ignore_progress,
    base: Timetable | None = None,
) -> Timetable:
    """Return `feeds` as one timetable. Those of `base` keep their indexes, ids and labels."""
    if base and not feeds:
        return base
    stage_numbers = count()

    def begin_stage(stage: str) -> None:
        report("Importing", next(stage_numbers), STAGE_COUNT * len(feeds), stage)

    parts = []
    for feed in feeds:
        try:
            parts.append(read_feed(feed, modes, day, begin_stage))
        except BadInput as error:
            message = feed.describe_error(error)
            needs_path = len(feeds) > 1 and str(feed.path) not in message
            raise BadInput(f"In {feed.path}: " * needs_path + message) from error
    if day and not any(part.calendars[0].covers(day) for part in parts):
        first, last = parts[0].calendars[0].dates
        raise BadInput(f"The feed runs from {first} to {last}, which does not include {day}.")
    if base or len(parts) > 1:
        reserved = [calendar.id_prefix[:-1] for calendar in base.calendars] if base else []
        parts = list(map(add_id_prefix, parts, _build_feed_names(feeds, reserved), strict=True))
    if base:
        timetable = merge_timetables([base, *parts], match_agencies=False)
        names = [name for name in base.array_extras if name.startswith(EXTRA_PREFIX)]
        street_arrays = {name: base.array_extras[name] for name in names}
        timetable = dataclasses.replace(timetable, array_extras=street_arrays)
    else:
        timetable = _merge_feeds(parts) if len(parts) > 1 else parts[0]
    lines_at = [timetable.list_line_names(station) for station in range(len(timetable.stations))]
    base_count = len(base.stations) if base else 0
    labelled = assign_labels(timetable.stations, lines_at)[base_count:]
    return dataclasses.replace(timetable, stations=[*timetable.stations[:base_count], *labelled])


def _merge_feeds(parts: Sequence[Timetable]) -> Timetable:
    """Return `parts` merged, with the lines sorted by mode."""
    timetable = merge_timetables(parts)
    order = np.argsort([MODES.index(line.mode) for line in timetable.lines], kind="stable")
    call_line = order.argsort().astype(np.int32)[timetable.trips.call_line]
    return dataclasses.replace(
        timetable,
        about=timetable.about._replace(
            title=join_titles(list(dict.fromkeys(part.about.title for part in parts))),
            data_date=max(part.about.data_date for part in parts),
        ),
        lines=[timetable.lines[index] for index in order.tolist()],
        trips=dataclasses.replace(timetable.trips, call_line=call_line),
    )


def _build_feed_names(feeds: Sequence[Feed], reserved: Collection[str]) -> list[str]:
    """Return each feed's file stem, numbered where it is repeated or in `reserved`."""
    stems = [re.sub(r"[^\w-]+", "-", feed.path.resolve().stem) for feed in feeds]
    names: list[str] = []
    for stem in stems:
        is_unique = stems.count(stem) == 1 and stem not in reserved
        candidates = (stem if is_unique else f"{stem}.{number}" for number in count(1))
        names.append(next(name for name in candidates if name not in (*names, *reserved)))
    return names


def _describe_feeds(timetable: Timetable, feeds: Sequence[Feed]) -> Iterator[str]:
    """Yield the dates, notices and dropped rows of `feeds`, which have the last calendars."""
    calendars = timetable.calendars
    for index, feed in enumerate(feeds, len(calendars) - len(feeds)):
        first, last = calendars[index].dates
        dates = f"from {first} to {last}"
        state = f"has expired (it ran {dates})" if last < date.today() else f"runs {dates}"
        dropped = [f"Dropped {rows:,} {reason}." for reason, rows in feed.dropped.items() if rows]
        overlaps = _describe_overlaps(timetable, index)
        for line in (f"The feed {state}.", *overlaps, *dict.fromkeys(feed.notices), *dropped):
            yield f"{calendars[index].id_prefix} {line}".lstrip()


def _describe_overlaps(timetable: Timetable, feed: int) -> Iterator[str]:
    rows = timetable.service_overrides
    rows = rows[timetable.service_calendar[rows[:, 0]] == feed]
    for other_feed in sort_unique(rows[:, 1]).tolist():
        calendar, feed_rows = timetable.calendars[other_feed], rows[rows[:, 1] == other_feed]
        name = calendar.id_prefix[:-1] or calendar.title
        if (feed_rows[:, 2] == ANY_SERVICE).any():
            yield f"Lines that {name} also has do not run on dates that only {name} covers."
        services = feed_rows[feed_rows[:, 2] != ANY_SERVICE, 0]
        if trip_count := np.isin(timetable.trips.trip_service, services).sum():
            yield f"{trip_count:,} trips are also in {name}, and run once."


def _describe_components(timetable: Timetable) -> Iterator[str]:
    """Yield the groups of stations that no trip or walk joins to the largest group."""
    trips = timetable.trips
    station = timetable.stop_station[trips.call_stop]
    rides = np.stack([station, station[trips.pattern_bounds[trips.call_pattern]]], axis=1)
    pairs = np.concatenate([rides, timetable.walks[:, :2]]).tolist()
    labels, components = label_components(len(timetable.stations), pairs), defaultdict(list)
    for record, label in zip(timetable.stations, labels, strict=True):
        components[label].append(record.name)
    _, *others = sorted(components.values(), key=len, reverse=True)
    for names in others[:MAX_COMPONENTS_LISTED]:
        yield f"Not connected to the rest: {len(names):,} stations, such as {', '.join(names[:3])}."
    if unlisted := others[MAX_COMPONENTS_LISTED:]:
        yield f"Not connected to the rest: {len(unlisted)} more groups of stations."
