"""GTFS Fares v1 and v2."""

from collections import defaultdict
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path

import pytest
from oracle_feed import read_table
from toy_feed import WEEKDAYS, ToyFeed

from tubeplan import Planner
from tubeplan.journeys.fares.pricing import add_fare
from tubeplan.journeys.journey import Journey, Leg
from tubeplan.timetable.file import read_timetable

NOON = "2024-02-14 12:00"


def plan_journey(planner, pair, at=NOON, **options):
    return planner.route(*pair.split(), at=at, model="exact", **options).optimum


def list_amounts(planner, *pairs, **options):
    fares = (plan_journey(planner, pair, **options).fare for pair in pairs)
    return [fare and fare.amount for fare in fares]


def add_ticket(toy, key, price, *rules, currency_type="EUR", **fields):
    toy.add_row("fare_attributes", fare_id=key, price=price, currency_type=currency_type, **fields)
    for rule in rules:
        toy.add_row("fare_rules", fare_id=key, **rule)


def add_agencies(toy, **route_agencies):
    toy.tables["agency"] = [
        {"agency_id": key, "agency_name": key, "agency_timezone": "Europe/Paris"}
        for key in route_agencies.values()
    ]
    for route_id, agency_id in route_agencies.items():
        toy.update_rows("routes", {"route_id": route_id}, agency_id=agency_id)


def add_through_trip(toy):
    toy.clear_trips().add_trip("one", "Ash 12:00, Cross 12:10", block_id="b")
    toy.add_trip("two", "Cross 12:10, Fen 12:15", "Blue", block_id="b")


def test_v1_rules_match_by_zones_and_by_route(toy):
    for stop in toy.tables["stops"]:
        stop["zone_id"] = {"Ash": "W", "Birch": "W", "Cross": "C"}.get(stop["stop_id"], "E")
    add_ticket(toy, "local", 1, {"origin_id": "W", "destination_id": "W"})
    add_ticket(toy, "through", 3, *({"contains_id": zone} for zone in "WCE"))
    add_ticket(toy, "blue", 2, {"route_id": "Blue"})
    planner = toy.create_planner()
    amounts = list_amounts(planner, "Ash Birch", "Ash Elm", "Ash Fen", "Fen Gorse", "Cross Elm")
    assert amounts == [1, 3, 3, 2, None]
    assert "Red from Cross to Elm" in plan_journey(planner, "Cross Elm").fare_note


@pytest.mark.parametrize(
    ("limits", "amount"),
    [({}, 2), ({"transfers": 0}, 4), ({"transfers": 1}, 2), ({"transfer_duration": 60}, 4)],
)
@pytest.mark.parametrize("typical", [False, True])
def test_v1_transfer_needs_a_new_ticket_unless_allowed(toy, limits, amount, typical):
    add_ticket(toy, "flat", 2, **limits)
    assert list_amounts(toy.create_planner(), "Ash Elm", "Ash Fen", typical=typical) == [2, amount]


def test_v1_ticket_without_rules_does_not_undercut_a_route_ticket(toy):
    add_ticket(toy, "flat", 2)
    add_ticket(toy, "express", 5, {"route_id": "Blue"})
    assert list_amounts(toy.create_planner(), "Ash Elm", "Fen Gorse", "Ash Fen") == [2, 5, 7]


def test_v1_zone_is_that_of_the_stop_called_at(toy):
    toy.update_rows("stops", {"stop_id": "Birch"}, zone_id="eastbound")
    toy.add_stop("Opposite", 0.02, -1, stop_name="Birch", zone_id="westbound")
    for row in toy.find_rows("stop_times", stop_id="Birch"):
        if row["trip_id"].startswith("Red-1"):
            row["stop_id"] = "Opposite"
    add_ticket(toy, "east", 1, {"origin_id": "eastbound"})
    add_ticket(toy, "west", 2, {"origin_id": "westbound"})
    assert list_amounts(toy.create_planner(), "Birch Elm", "Birch Ash") == [1, 2]


def test_v1_routes_match_by_id_not_by_name(toy):
    add_agencies(toy, Red="x", Blue="y")
    toy.update_rows("routes", {}, route_short_name="1")
    add_ticket(toy, "flat", 2, agency_id="x")
    assert list_amounts(toy.create_planner(), "Ash Elm", "Fen Gorse") == [2, None]


def test_v1_rule_of_one_agency_does_not_hide_another_agencys_fare(toy):
    add_agencies(toy, Red="x", Blue="y")
    toy.update_rows("stops", {}, zone_id="1")
    add_ticket(toy, "zonal", 1, {"origin_id": "1"}, agency_id="x")
    add_ticket(toy, "flat", 2, agency_id="y")
    assert list_amounts(toy.create_planner(), "Ash Elm", "Fen Gorse", "Ash Fen") == [1, 2, 3]


def test_v1_through_trip_pays_for_each_route_but_is_not_a_transfer(toy):
    add_through_trip(toy)
    add_ticket(toy, "flat", 2, transfers=0)
    assert list_amounts(toy.create_planner(), "Ash Fen") == [2]
    add_ticket(toy, "red", 0.5, {"route_id": "Red"})
    assert list_amounts(toy.create_planner(), "Ash Fen") == [2.5]


def test_v1_uses_the_first_currency_that_covers_the_journey(toy):
    add_ticket(toy, "euro", 2, {"route_id": "Red"})
    add_ticket(toy, "franc", 3, {"route_id": "Blue"}, currency_type="CHF")
    assert "one currency" in plan_journey(toy.create_planner(), "Ash Fen").fare_note
    add_ticket(toy, "red franc", 1, {"route_id": "Red"}, currency_type="CHF")
    planner = toy.create_planner()
    assert plan_journey(planner, "Ash Elm").fare[:2] == (2, "EUR")
    assert plan_journey(planner, "Ash Fen").fare[:2] == (4, "CHF")


def test_unreadable_fares_are_reported_by_the_import_and_the_journey(toy):
    add_ticket(toy, "flat", "2,50")
    journey = plan_journey(toy.create_planner(), "Ash Elm")
    assert journey.fare is None
    assert "'2,50' in its price column on line 2" in journey.fare_note
    assert "Fares are left out: fare_attributes.txt" in toy.summary


def test_each_feed_of_a_network_keeps_its_own_fares(toy, tmp_path):
    other = ToyFeed(tmp_path / "other")
    for stop in other.tables["stops"]:
        stop.update(stop_name=f"Far{stop['stop_id']}", stop_lon=stop["stop_lon"] + 0.0401)
    add_ticket(toy, "flat", 2)
    add_ticket(other, "flat", 3)
    planner = toy.create_planner([toy.write(), other.write()])
    assert list_amounts(planner, "Ash Dale", "FarBirch FarElm", "Ash FarElm") == [2, 3, 5]
    other.update_rows("fare_attributes", {}, currency_type="CHF")
    journey = plan_journey(toy.create_planner([toy.write(), other.write()]), "Ash FarElm")
    assert journey.fare is None
    assert "2.00 EUR and 3.00 CHF" in journey.fare_note


def test_format_2_keeps_its_fares():
    planner = Planner(read_timetable(Path(__file__).parents[1] / "format-2/fares.network"))
    amounts = list_amounts(planner, "Birch Fen", "Birch Ash", "Fen Gorse", "FarBirch FarElm")
    assert amounts == [1, 2, 4, 3]


def add_product(toy, key, amount, **fields):
    toy.add_row("fare_products", fare_product_id=key, amount=amount, currency="EUR", **fields)


def add_leg_rule(toy, amount, **fields):
    add_product(toy, key := f"product {len(toy.tables.get('fare_products', ()))}", amount)
    toy.add_row("fare_leg_rules", fare_product_id=key, **fields)


def add_networks(toy):
    for route_id in ("Red", "Blue"):
        toy.add_row("route_networks", route_id=route_id, network_id=route_id.lower())


def test_v2_takes_precedence_over_v1(toy):
    add_ticket(toy, "flat", 1)
    add_leg_rule(toy, 2)
    assert list_amounts(toy.create_planner(), "Ash Elm", "Ash Fen") == [2, 4]


def test_v2_blank_matches_only_unlisted_values_unless_rules_have_priorities(toy):
    toy.update_rows("routes", {"route_id": "Blue"}, network_id="express")
    toy.add_stop("Station", 0, -2, stop_name="Ash", location_type=1)
    toy.update_rows("stops", {"stop_id": "Ash"}, parent_station="Station")
    toy.add_row("stop_areas", stop_id="Station", area_id="airport")
    add_leg_rule(toy, 2)
    add_leg_rule(toy, 5, network_id="express")
    add_leg_rule(toy, 7, from_area_id="airport")
    pairs = "Birch Elm", "Fen Gorse", "Ash Elm", "Elm Ash"
    assert list_amounts(toy.create_planner(), *pairs) == [2, 5, 7, 2]
    toy.update_rows("fare_leg_rules", {"from_area_id": "airport"}, rule_priority=1)
    assert list_amounts(toy.create_planner(), *pairs) == [2, 2, 7, 2]


def test_v2_timeframes_use_local_time_and_their_own_services(toy):
    weekdays = {day: int(day in WEEKDAYS[:5]) for day in WEEKDAYS}
    toy.add_row(
        "calendar", service_id="work", **weekdays, start_date="20240101", end_date="20240331"
    )
    toy.add_row("calendar_dates", service_id="work", date="20240215", exception_type=2)
    times = {"start_time": "07:00:00", "end_time": "09:00:00"}
    toy.add_row("timeframes", timeframe_group_id="peak", service_id="work", **times)
    add_leg_rule(toy, 2)
    add_leg_rule(toy, 3, from_timeframe_group_id="peak", rule_priority=1)
    add_leg_rule(toy, 4, to_timeframe_group_id="peak", network_id="blue", rule_priority=2)
    add_networks(toy)
    planner = toy.create_planner()
    expected = {
        "2024-02-14 07:00": 3,
        "2024-02-14 08:50": 3,
        "2024-02-14 08:51": 2,  # the train departs at 09:00
        "2024-02-15 08:00": 2,
        "2024-02-17 08:00": 2,
        "2025-06-04 08:00": 3,
    }
    assert {at: list_amounts(planner, "Ash Elm", at=at)[0] for at in expected} == expected
    assert list_amounts(planner, "Fen Gorse", at="2024-02-14 06:54") == [4]
    assert "Dropped" not in toy.summary


@pytest.mark.parametrize(
    ("fields", "amount"),
    [
        ({"fare_transfer_type": 0}, 2.5),
        ({"fare_transfer_type": 1}, 5.5),
        ({"fare_transfer_type": 2}, 0.5),
        ({"fare_transfer_type": 1, "fare_product_id": "discount"}, 4),
        ({"fare_product_id": ""}, 2),
        ({"from_leg_group_id": "", "to_leg_group_id": ""}, 2.5),
        ({"from_leg_group_id": "blue", "to_leg_group_id": "red"}, 5),
        # Red runs from 12:00 to 12:04, and Blue from 12:09 to 12:12.
        ({"duration_limit": 700, "duration_limit_type": 0}, 5),
        ({"duration_limit": 540, "duration_limit_type": 1}, 2.5),
        ({"duration_limit": 530, "duration_limit_type": 1}, 5),
        ({"duration_limit": 300, "duration_limit_type": 2}, 2.5),
        ({"duration_limit": 470, "duration_limit_type": 3}, 5),
    ],
)
def test_v2_transfer_rules(toy, fields, amount):
    add_networks(toy)
    add_leg_rule(toy, 2, network_id="red", leg_group_id="red")
    add_leg_rule(toy, 3, network_id="blue", leg_group_id="blue")
    add_product(toy, "transfer", 0.5)
    add_product(toy, "discount", -1)
    rule = {"from_leg_group_id": "red", "to_leg_group_id": "blue", "fare_product_id": "transfer"}
    toy.add_row("fare_transfer_rules", **(rule | {"fare_transfer_type": 0} | fields))
    assert list_amounts(toy.create_planner(), "Ash Fen") == [amount]


@pytest.mark.parametrize(
    ("fields", "amount"),
    [
        ({"transfer_count": -1}, 2),
        ({"transfer_count": 1}, 4),
        ({"transfer_count": 3}, 2),
        ({"transfer_count": -1, "duration_limit": 900, "duration_limit_type": 1}, 4),
    ],
)
def test_v2_limits_count_from_the_first_leg_of_a_group(toy, fields, amount):
    toy.clear_trips().add_trip("a", "Ash 12:00, Birch 12:05")
    toy.add_trip("b", "Birch 12:10, Cross 12:15", "Blue")
    toy.add_trip("c", "Cross 12:20, Dale 12:25")
    toy.add_trip("d", "Dale 12:30, Elm 12:35", "Blue")
    add_leg_rule(toy, 2, leg_group_id="all")
    groups = {"from_leg_group_id": "all", "to_leg_group_id": "all"}
    toy.add_row("fare_transfer_rules", **groups, fare_transfer_type=0, **fields)
    assert list_amounts(toy.create_planner(), "Ash Elm") == [amount]


@pytest.mark.parametrize(("stop_id", "amount"), [("", 3), ("Cross", 3), ("Dale", None)])
def test_v2_join_rule_prices_two_legs_by_their_ends(toy, stop_id, amount):
    toy.update_rows("routes", {}, network_id="metro")
    for stop in ("Ash", "Fen"):
        toy.add_row("stop_areas", stop_id=stop, area_id=stop)
    add_leg_rule(toy, 3, network_id="metro", from_area_id="Ash", to_area_id="Fen")
    networks = {"from_network_id": "metro", "to_network_id": "metro"}
    toy.add_row("fare_leg_join_rules", **networks, from_stop_id=stop_id, to_stop_id=stop_id)
    assert list_amounts(toy.create_planner(), "Ash Fen") == [amount]


def test_v2_through_trip_is_one_leg_within_a_network(toy):
    add_through_trip(toy)
    add_leg_rule(toy, 2)
    assert list_amounts(toy.create_planner(), "Ash Fen") == [2]
    add_networks(toy)
    assert list_amounts(toy.create_planner(), "Ash Fen") == [4]


def test_v2_uses_the_default_rider_category_and_names_the_cheapest_medium(toy):
    toy.add_row("rider_categories", rider_category_id="adult", is_default_fare_category=1)
    toy.add_row("rider_categories", rider_category_id="child", is_default_fare_category=0)
    toy.add_row("fare_media", fare_media_id="card", fare_media_name="Toy Card")
    for amount, category, medium in ((3, "adult", "cash"), (2, "adult", "card"), (1, "child", "")):
        add_product(toy, "single", amount, rider_category_id=category, fare_media_id=medium)
    toy.add_row("fare_leg_rules", fare_product_id="single")
    journey = plan_journey(toy.create_planner(), "Ash Elm")
    assert (journey.fare.amount, journey.fare_note) == (2, "Paid by Toy Card.")


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ({"network_id": "other"}, "No row of fare_leg_rules.txt matches Red from Ash to Elm"),
        ({"max_distance": 5}, "depends on max_distance"),
        ({"fare_product_id": "missing"}, "fare_products.txt has no price for Red"),
    ],
)
def test_v2_names_what_it_cannot_price(toy, fields, note):
    add_leg_rule(toy, 2)
    toy.update_rows("fare_leg_rules", {}, **fields)
    journey = plan_journey(toy.create_planner(), "Ash Elm")
    assert journey.fare is None
    assert note in journey.fare_note


@pytest.mark.parametrize("city", ["bart", "caltrain", "tokyo"])
def test_every_ride_of_a_real_feed_has_the_fare_in_its_tables(toy, source_data, city):
    """The expected fares come from the raw tables, with no code from tubeplan."""
    path = source_data / f"gtfs/{city}.zip"
    zone = {row["stop_id"]: row["zone_id"] for row in read_table(path, "stops")}
    route = {row["trip_id"]: row["route_id"] for row in read_table(path, "trips")}
    price = {row["fare_id"]: float(row["price"]) for row in read_table(path, "fare_attributes")}
    prices, calls = defaultdict(list), defaultdict(list)
    for row in read_table(path, "fare_rules"):
        assert not row["contains_id"]
        prices[row["route_id"], row["origin_id"], row["destination_id"]] += [price[row["fare_id"]]]
    for row in read_table(path, "stop_times"):
        calls[row["trip_id"]].append((int(row["stop_sequence"]), row["stop_id"]))
    rides = {}
    for (route_id, own), key in {(route[k], tuple(sorted(calls[k]))): k for k in calls}.items():
        for (on, origin), (off, destination) in combinations(own, 2):
            if origin != destination:
                rides[route_id, origin, destination] = key, on, off

    timetable = toy.import_timetable(path)
    trips, priced_count = timetable.trips, 0
    journey = Journey(1, 0, (Leg(("line",), "", "", (), 0, 0, 1, (), (0, 1)),), 1)
    for (route_id, origin, destination), (trip_id, *sequences) in rides.items():
        (trip,) = timetable.find_trips(trip_id)
        first_call = trips.pattern_bounds.item(trips.timing_pattern[trips.trip_timing[trip]])
        stored = timetable.get_stop_sequences(trip)
        on, off = (first_call + sum(each <= value for each in stored) - 1 for value in sequences)
        fare = add_fare(timetable, journey, datetime.now(UTC), [(on, off)]).fare
        ends = zone[origin], zone[destination]
        expected = min(prices[route_id, *ends] + prices["", *ends], default=None)
        assert (fare and fare.amount) == expected, (route_id, origin, destination)
        priced_count += expected is not None
    print(city, len(rides), "rides,", priced_count, "with a fare")
    assert priced_count > 0.9 * len(rides) > 1000
