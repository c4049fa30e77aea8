"""A feed's Fares v2 tables, or else its Fares v1 tables, as an extra (docs/formats.md)."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any

import polars as pl

from tubeplan.errors import BadInput
from tubeplan.sources.gtfs.calendar import read_dates
from tubeplan.sources.gtfs.cells import (
    parse_clock_seconds,
    parse_column,
    parse_enum,
    parse_integers,
    parse_numbers,
    sanitize_text,
)
from tubeplan.sources.gtfs.feed import Feed
from tubeplan.sources.gtfs.stops import FeedStop
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.timetable import FARES

# Columns of proposed extensions to fare_leg_rules.txt. A rule that sets one cannot be evaluated.
UNSUPPORTED_COLUMNS = (
    "min_distance", "max_distance", "contains_area_id", "contains_exactly_area_set_id",
    "from_area_set_id", "to_area_set_id", "service_id", "from_timeframe_id", "to_timeframe_id",
)  # fmt: skip


def read_fares(feed: Feed, stops: Sequence[FeedStop], ordinary_monday: date) -> dict[str, bytes]:
    """Return the fares extra. One unreadable cell omits all fares, as the rest could mislead."""
    document: dict[str, Any] | None
    try:
        document = _read_v2(feed, stops, ordinary_monday) or _read_v1(feed)
    except BadInput as error:
        cause = feed.describe_error(error)
        feed.notices.append(f"Fares are left out: {cause}")
        document = {"error": cause.replace(str(feed.path), feed.path.name)}
    return {FARES: json.dumps(document, separators=(",", ":")).encode()} if document else {}


def _parse_currency(frame: pl.DataFrame, table: str, column: str) -> pl.Series:
    code = pl.when(pl.col(column).str.contains("^[A-Za-z]{3}$")).then(pl.col(column))
    expected = "a code such as EUR"
    return parse_column(frame, table, column, code.str.to_uppercase(), expected, required=True)


def _read_v1(feed: Feed) -> dict[str, Any] | None:
    table, optional = "fare_attributes", ("transfers", "transfer_duration", "agency_id")
    required = "fare_id", "price", "currency_type"
    fares = feed.read_table(table, required, optional, must_exist=False)
    if fares.is_empty():
        return None
    fares = feed.drop_duplicates(fares, "fare_id", table)
    fares = fares.with_columns(
        parse_numbers(fares, table, "price", required=True),
        _parse_currency(fares, table, "currency_type"),
        parse_integers(fares, table, "transfers"),
        parse_integers(fares, table, "transfer_duration"),
    )
    index_of = {key: index for index, key in enumerate(fares["fare_id"])}
    zone_columns = "origin_id", "destination_id", "contains_id"
    rows = feed.read_table("fare_rules", ["fare_id"], ["route_id", *zone_columns], must_exist=False)
    rows = feed.filter_rows(rows, pl.col("fare_id").is_in(list(index_of)), "rules of unknown fares")
    rules = defaultdict(list)
    for fare_id, *key, contains in rows.with_columns(*map(sanitize_text, zone_columns)).iter_rows():
        rules["\t".join(key)].append((index_of[fare_id], contains))
    has_rules = set(rows["fare_id"])
    return {
        "tickets": fares.drop("fare_id").rows(),
        "rules": rules,
        "unruled": [index for key, index in index_of.items() if key not in has_rules],
    }


def _read_v2(feed: Feed, stops: Sequence[FeedStop], monday: date) -> dict[str, Any] | None:
    table = "fare_leg_rules"
    keys = [
        "network_id", "from_area_id", "to_area_id", "from_timeframe_group_id",
        "to_timeframe_group_id", "leg_group_id",
    ]  # fmt: skip
    optional = [*keys, "rule_priority", "transfer_only", *UNSUPPORTED_COLUMNS]
    rules = feed.read_table(table, ["fare_product_id"], optional, must_exist=False)
    if rules.is_empty():
        return None
    unsupported = (pl.when(pl.col(name) != "").then(pl.lit(name)) for name in UNSUPPORTED_COLUMNS)
    rules = rules.select(
        *keys,
        "fare_product_id",
        parse_integers(rules, table, "rule_priority").fill_null(0),
        parse_enum(rules, table, "transfer_only", range(2)) == 1,
        pl.coalesce(*unsupported, pl.lit("")).alias("unsupported"),
    )
    networks = feed.read_table("routes", ["route_id"], ["network_id"]).vstack(
        feed.read_table("route_networks", ["route_id", "network_id"], must_exist=False)
    )
    media = feed.read_table("fare_media", ["fare_media_id"], ["fare_media_name"], must_exist=False)
    return {
        "leg_rules": rules.rows(),
        "has_priority": "rule_priority" in feed.list_columns(table),
        "products": _read_products(feed),
        "media": dict(media.with_columns(sanitize_text("fare_media_name")).rows()),
        "networks": dict(networks.filter(pl.col("network_id") != "").rows()),
        "areas": _read_areas(feed, stops),
        "join_rules": _read_join_rules(feed, stops),
        "transfer_rules": _read_transfer_rules(feed),
        "ordinary_monday": monday.toordinal(),
        **_read_timeframes(feed),
    }


def _read_products(feed: Feed) -> dict[str, list[tuple[float, str, str]]]:
    """Return, by product id, the amount, currency and medium for the default rider category."""
    table, category, flag = "fare_products", "rider_category_id", "is_default_fare_category"
    required = "fare_product_id", "amount", "currency"
    frame = feed.read_table(table, required, ["fare_media_id", category])
    frame = frame.with_columns(
        parse_numbers(frame, table, "amount", signed=True, required=True),
        _parse_currency(frame, table, "currency"),
    )
    categories = feed.read_table("rider_categories", [category], [flag], must_exist=False)
    is_default = parse_enum(categories, "rider_categories", flag, range(2)) == 1
    defaults = set(categories.filter(is_default)[category])
    if not defaults and frame[category].n_unique() == 1:
        defaults = set(frame[category])
    products = defaultdict(list)
    for key, amount, currency, medium, category_id in frame.iter_rows():
        if not category_id or category_id in defaults:
            products[key].append((amount, currency, medium))
    return products


def _read_areas(feed: Feed, stops: Sequence[FeedStop]) -> dict[str, list[str]]:
    """Return the areas by stop id. A platform with none of its own has its station's."""
    areas = defaultdict(list)
    rows = feed.read_table("stop_areas", ["stop_id", "area_id"], must_exist=False)
    for stop_id, area_id in rows.iter_rows():
        areas[stop_id].append(area_id)
    return {
        stop.id: area_ids
        for stop in stops
        if (area_ids := areas.get(stop.id) or areas.get(stop.parent))
    }


def _read_join_rules(feed: Feed, stops: Sequence[FeedStop]) -> list[list[object]]:
    """Return rows of two networks and two lists of stop ids, each None if it matches any stop."""
    networks, ends = ["from_network_id", "to_network_id"], ["from_stop_id", "to_stop_id"]
    platforms = defaultdict(list)
    for stop in stops:
        for key in (stop.id, stop.parent):
            platforms[key].append(stop.id)
    rows = feed.read_table("fare_leg_join_rules", networks, ends, must_exist=False).rows()
    return [[*row[:2], *(platforms[key] if key else None for key in row[2:])] for row in rows]


def _read_transfer_rules(feed: Feed) -> list[tuple[Any, ...]]:
    table, keys = "fare_transfer_rules", ["from_leg_group_id", "to_leg_group_id", "fare_product_id"]
    optional = [*keys, "transfer_count", "duration_limit", "duration_limit_type"]
    frame = feed.read_table(table, ["fare_transfer_type"], optional, must_exist=False)
    count = parse_numbers(frame, table, "transfer_count", signed=True)
    return frame.select(
        *keys,
        parse_enum(frame, table, "fare_transfer_type", range(3), blank=None),
        pl.when(count >= 0).then(count).alias("transfer_count"),
        parse_integers(frame, table, "duration_limit"),
        parse_enum(frame, table, "duration_limit_type", range(4), blank=1),
    ).rows()


def _read_timeframes(feed: Feed) -> dict[str, object]:
    """Return the rows of timeframes.txt, and their services' date sets in hexadecimal."""
    table, defaults = "timeframes", {"start_time": 0, "end_time": DAY_SECONDS}
    required = "timeframe_group_id", "service_id"
    frame = feed.read_table(table, required, list(defaults), must_exist=False)
    if frame.is_empty():
        return {"timeframes": [], "first_day": 0, "day_count": 0, "services": {}}
    frame = frame.with_columns(
        parse_column(
            frame, table, name, parse_clock_seconds(name), "a time such as 08:30:00"
        ).fill_null(default)
        for name, default in defaults.items()
    )
    dates = read_dates(feed, frame["service_id"].unique(maintain_order=True))
    return {
        "timeframes": frame.rows(),
        "first_day": dates.first_day,
        "day_count": dates.day_count,
        "services": {key: f"{days:x}" for key, days in dates.by_service.items()},
    }
