"""trips.txt and frequencies.txt, with their calls, as the trips of a timetable."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from tubeplan.arrays import IntArray, factorize, hash_rows, rank_in_group
from tubeplan.errors import BadInput
from tubeplan.sources.gtfs.calendar import ServiceDates, read_dates
from tubeplan.sources.gtfs.calls import TripCalls
from tubeplan.sources.gtfs.cells import (
    parse_clock_seconds,
    parse_column,
    parse_enum,
    parse_integers,
    sanitize_text,
)
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.sources.gtfs.stops import INACCESSIBLE
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.feed_trips import UNKNOWN
from tubeplan.timetable.records import Line, Sign
from tubeplan.timetable.trips import (
    INFERRED,
    NO_WHEELCHAIRS,
    SCHEDULED,
    Templates,
    Trips,
    pack_trips,
)

MAX_TRIPS = 10_000_000  # from frequencies.txt


def read_trips(
    feed: Feed, lines: Sequence[Line], route_ids: set[str]
) -> tuple[pl.DataFrame, pl.Series, ServiceDates, list[int]]:
    """Return the trips of `lines` that run on any date, all trip ids, and the services' dates."""
    optional = "trip_headsign", "block_id", "wheelchair_accessible", "direction_id"
    frame = feed.drop_duplicates(
        feed.read_table("trips", ["trip_id", "route_id", "service_id"], optional),
        "trip_id",
        "trips",
    )
    all_ids, all_service_ids = frame["trip_id"], frame["service_id"]
    with suppress(BadInput):  # `read_fares` reports it
        timeframes = feed.read_table("timeframes", ["service_id"], must_exist=False)
        all_service_ids = pl.concat([all_service_ids, timeframes["service_id"]])
    frame = feed.filter_rows(frame, pl.col("route_id").is_in(route_ids), "trips of unknown routes")
    line_of = {line.id: index for index, line in enumerate(lines)}
    frame = frame.with_columns(
        sanitize_text("trip_headsign"),
        parse_enum(frame, "trips", "wheelchair_accessible", range(3)),
        pl.col("direction_id").replace_strict({"0": 0, "1": 1}, default=UNKNOWN),
        line=pl.col("route_id").replace_strict(line_of, default=None, return_dtype=pl.Int32),
    ).drop_nulls("line")
    dates = read_dates(feed, frame["service_id"].unique(maintain_order=True), all_service_ids)
    services = {
        days: index for index, days in enumerate(sorted({*dates.by_service.values()} - {0}))
    }
    if not services:
        raise BadInput(f"{feed.path} has no service: no trip runs on any date.")
    service_of = {key: services[days] for key, days in dates.by_service.items() if days}
    frame = frame.with_columns(
        service=pl.col("service_id").replace_strict(service_of, default=None, return_dtype=pl.Int32)
    )
    frame = feed.filter_rows(frame, pl.col("service").is_not_null(), "trips that run on no date")
    return frame, all_ids, dates, list(services)


def build_trips(
    feed: Feed,
    frame: pl.DataFrame,
    all_trip_ids: pl.Series,
    calls: TripCalls,
    stop_signs: Sequence[str],
    stop_names: Sequence[str],
) -> tuple[Trips, list[Sign]]:
    """Return the trips and their signs. `Trips.trip_name` is a row index of `frame`."""
    indptr = calls.indptr
    lengths, row = np.diff(indptr), calls.trip[indptr[:-1]]
    trip_rows = frame[row]
    trip_signs = trip_rows["trip_headsign"].unique(maintain_order=True)
    trip_sign = trip_rows["trip_headsign"].cast(pl.Enum(trip_signs)).to_physical().to_numpy()
    has_stop_sign = np.array(list(map(bool, stop_signs)))[calls.sign]
    templates = Templates(
        indptr,
        (trip_rows["wheelchair_accessible"] == INACCESSIBLE).to_numpy() * NO_WHEELCHAIRS,
        calls.stop,
        trip_rows["line"].to_numpy().repeat(lengths),
        np.where(has_stop_sign, calls.sign + len(trip_signs), trip_sign.repeat(lengths)),
        calls.flags,
        calls.arrival,
        calls.departure,
    )
    template, start, kind, headway = _expand_frequencies(
        feed, trip_rows["trip_id"], all_trip_ids, calls.departure[indptr[:-1]]
    )
    service = trip_rows["service"].to_numpy()[template]
    trips = pack_trips(templates, template, start, service, kind, row[template], headway)
    return _assign_signs(trips, [*trip_signs, *stop_signs], stop_names)


def collect_stop_sequences(calls: TripCalls, trip_count: int) -> tuple[list[int], list[list[int]]]:
    """Return `FeedTrips.sequence` and `FeedTrips.stop_sequences`."""
    indptr = calls.indptr
    distinct, row = factorize(hash_rows(indptr, calls.sequence))
    sequence = np.full(trip_count, UNKNOWN)
    sequence[calls.trip[indptr[:-1]]] = row
    return sequence.tolist(), [calls.sequence[indptr[i] : indptr[i + 1]].tolist() for i in distinct]


def _assign_signs(
    trips: Trips, texts: Sequence[str], stop_names: Sequence[str]
) -> tuple[Trips, list[Sign]]:
    first_stop = trips.call_stop[trips.pattern_bounds[trips.call_pattern]]
    calls, call_keys = factorize(trips.call_sign.astype(np.int64) << 32 | first_stop)
    signs = {Sign(): 0}
    numbers = [
        signs.setdefault(Sign(_parse_destination(texts[text], stop_names[stop])), len(signs))
        for text, stop in zip(trips.call_sign[calls], first_stop[calls], strict=True)
    ]
    return replace(trips, call_sign=np.array(numbers, np.int32)[call_keys]), list(signs)


def _parse_destination(headsign: str, first_stop: str) -> str:
    """Return the destination in a `headsign` such as 'to Airport' or 'City - Airport'."""
    headsign = re.sub(r"^(to|towards) ", "", headsign, flags=re.IGNORECASE)
    origin, dash, destination = headsign.partition(" - ")
    return destination if dash and first_stop.startswith(origin) else headsign


def _expand_frequencies(
    feed: Feed, trip_ids: pl.Series, all_trip_ids: pl.Series, starts: IntArray
) -> tuple[IntArray, IntArray, IntArray, IntArray]:
    """Return each run's trip, start, kind and headway. A trip in frequencies.txt is a template."""
    table, times = "frequencies", ("start_time", "end_time")
    frame = feed.read_table(
        table, ["trip_id", *times, "headway_secs"], ["exact_times"], must_exist=False
    )
    is_known = pl.col("trip_id").is_in(all_trip_ids.implode())
    frame = feed.filter_rows(frame, is_known, "frequencies of unknown trips")
    frame = frame.filter(pl.col("trip_id").is_in(trip_ids.implode()))
    frame = frame.with_columns(
        frame["trip_id"].replace_strict(trip_ids, range(len(trip_ids)), return_dtype=pl.Int64),
        *(
            parse_column(
                frame,
                table,
                name,
                parse_clock_seconds(name),
                "a time such as 08:30:00",
                required=True,
            )
            for name in times
        ),
        parse_integers(frame, table, "headway_secs"),
        parse_enum(frame, table, "exact_times", range(2)),
    ).cast(pl.Int64)
    timetabled = np.flatnonzero(np.bincount(frame["trip_id"], minlength=len(starts)) == 0)
    frame = feed.filter_rows(frame, pl.col("headway_secs") > 0, "frequencies with no headway")
    trip, start, end, headway, exact = frame.to_numpy().T
    end = np.where(end < start, end + DAY_SECONDS, end)
    counts = (-((start - end) // headway)).clip(min=0)
    if counts.sum() > MAX_TRIPS:
        raise BadInput(f"frequencies.txt asks for over the limit of {MAX_TRIPS:,} trips.")
    row = np.arange(len(trip)).repeat(counts)
    if not len(timetabled) + len(row):
        raise BadInput(f"{feed.path} has no service: frequencies.txt gives no departures.")
    return (
        np.append(timetabled, trip[row]),
        np.append(starts[timetabled], start[row] + rank_in_group(row) * headway[row]),
        np.append(np.full(len(timetabled), SCHEDULED), np.where(exact, SCHEDULED, INFERRED)[row]),
        np.append(
            np.zeros(len(timetabled), int), np.where(exact, 0, headway.clip(max=DAY_SECONDS))[row]
        ),
    )
