"""The importer and the exact router together, against a connection scan of the raw feed.

TUBEPLAN_ORACLE_QUERIES sets the number of queries for each real feed.
"""

import os
import random
from collections import Counter
from datetime import UTC, date, datetime, time
from itertools import pairwise

import pytest
from oracle import ConnectionScan
from oracle_feed import DAY_SECONDS, OracleFeed
from toy_feed import WEEKDAYS, format_minutes

from tubeplan import NoJourney, Planner, import_gtfs

QUERY_COUNT = int(os.environ.get("TUBEPLAN_ORACLE_QUERIES", 40))
IS_THOROUGH = QUERY_COUNT >= 1000
# A holiday or a change of the clocks comes first, where the feed has one.
DATES = {
    "new-york": ["2018-07-04", "2018-06-27", "2018-08-11", "2018-09-03", "2018-10-28"],
    "bart": ["2023-05-29", "2023-04-15", "2023-04-16", "2023-06-21", "2023-08-04"],
    "tokyo": ["2026-04-29", "2026-04-15", "2026-06-13", "2026-09-27", "2026-11-02"],
    "caltrain": ["2017-11-05", "2018-03-11", "2018-03-10", "2017-11-23", "2018-05-16"],
    "septa-rail": ["2018-11-04", "2018-09-03", "2018-09-12", "2018-10-05", "2018-11-03"],
    "mexico-city": ["2018-04-01", "2018-10-28", "2018-06-13", "2019-02-09", "2019-04-06"],
    "region-nord": ["2019-01-09", "2019-01-14", "2019-01-19", "2019-01-20", "2019-01-25"],
    "warsaw": ["2020-04-07", "2020-04-06", "2020-04-08"],
    "reference-sample": ["2007-03-11", "2007-06-04", "2007-11-04", "2008-05-10", "2009-09-16"],
}


def assert_routers_agree(planner, oracle, days, count, seed):
    """Assert that `planner` and `oracle` agree on `count` requests; return counts by type."""
    rng, counts = random.Random(seed), Counter()
    stations = sorted(oracle.platforms)
    assert stations == sorted(station.id for station in planner.network.stations)
    for day in days:
        midnight = int(datetime.combine(day, time(), oracle.zone).timestamp())
        for backwards in (False, True):
            scan = ConnectionScan(oracle, day, backwards)
            for _ in range(-(-count // (2 * len(days)))):
                ends, timestamp = (
                    rng.sample(stations, 2),
                    midnight + rng.randrange(0, DAY_SECONDS, 60),
                )
                time_option = {
                    "arrive_by" if backwards else "at": datetime.fromtimestamp(timestamp, UTC)
                }
                try:
                    journey = planner.route(
                        *ends, model="exact", prefer="fastest", **time_option
                    ).optimum
                    best_time = (journey.depart if backwards else journey.arrive).timestamp()
                except NoJourney:
                    best_time = None
                best_time = (
                    best_time if best_time and abs(best_time - timestamp) <= DAY_SECONDS else None
                )
                assert best_time == scan.find_best_time(*ends, timestamp), (ends, time_option)
                counts["with_journey"] += bool(best_time)
                counts["with_transfer"] += bool(best_time and journey.changes)
                counts["with_in_seat_transfer"] += bool(
                    best_time and any(len(x.trip_ids) > 1 for x in journey.legs)
                )
                counts["requests"] += 1
    return counts


@pytest.mark.parametrize("city", DATES)
def test_real_feeds(source_data, city):
    feed = source_data / f"gtfs/{city}.zip"
    # Scanning Mexico City's buses takes minutes.
    rail_only = city == "mexico-city" and not IS_THOROUGH
    import_gtfs(feed, city, modes=["metro", "rail", "tram"] if rail_only else ())
    days = list(map(date.fromisoformat, DATES[city] if IS_THOROUGH else DATES[city][:1]))
    oracle = OracleFeed(feed, {0, 1, 2} if rail_only else None)
    counts = assert_routers_agree(Planner(city), oracle, days, QUERY_COUNT, city)
    print(city, dict(counts))
    assert counts["with_journey"] >= QUERY_COUNT / 10


def generate_feed(toy, rng):
    """Fill `toy` with few stops and whole minutes, so that overtaking, ties and rules occur."""
    toy.clear_trips().tables["stops"] = []
    stops = []
    for number in range(8):
        north, east = number // 3 * rng.choice([1, 1, 0.25]), number % 3
        toy.add_stop(f"S{number}", 1 + north + number / 50, east, location_type=1)
        for side in "ab"[: rng.randint(1, 2)]:
            stops.append(f"S{number}{side}")
            toy.add_stop(
                stops[-1], 1 + north, east + rng.random() / 20, parent_station=f"S{number}"
            )
    dates = {"start_date": "20240301", "end_date": "20240430"}
    toy.tables["calendar"] = [
        {"service_id": name, **{day: int(rng.random() < probability) for day in WEEKDAYS}, **dates}
        for name, probability in (("daily", 1), ("most", 0.8), ("some", 0.5))
    ]
    toy.add_row(
        "calendar_dates", service_id="most", date="20240330", exception_type=rng.randint(1, 2)
    )
    routes = ["Red", "Blue", "Green"]
    patterns = [(rng.choice(routes), rng.sample(stops, rng.randint(2, 5))) for _ in range(12)]
    trips = []
    for block in range(24):
        minute, pattern = rng.choice([0, 600, 600, 1400]) + rng.randrange(90), None
        for _ in range(rng.randint(1, 4)):
            continuations = [
                each for each in patterns if pattern and each[1][0][:2] == pattern[-1][:2]
            ]
            route, pattern = rng.choice(continuations or patterns)
            calls = []
            for stop in pattern:
                calls.append(f"{stop} {format_minutes(minute)[:-3]}")
                minute += rng.choice([0, 1, 2, 5, 20] if stop != pattern[-1] else [0, 0, 1, 4])
            trip_id, service = f"t{len(trips)}", rng.choice(["daily", "daily", "most", "some"])
            toy.add_trip(
                trip_id,
                ",".join(calls),
                route,
                service_id=service,
                block_id=block if block % 4 else "",
            )
            trips.append((trip_id, route, pattern))
            minute += calls[0][-5:] == calls[-1][-5:]  # no two trips of a block start together
    for row in toy.tables["stop_times"]:
        row |= {field: int(rng.random() < 0.08) for field in ("pickup_type", "drop_off_type")}
    for _ in range(25):
        from_trip, to_trip = rng.sample(trips, 2)
        start = rng.choice(from_trip[2])
        end = rng.choice([stop for stop in to_trip[2] if stop[:2] == start[:2]] or to_trip[2])
        rule = {"transfer_type": rng.randrange(4)}
        rule["min_transfer_time"] = rng.choice([0, 60, 900]) if rule["transfer_type"] == 2 else ""
        for side, stop, (trip, route, _) in (("from", start, from_trip), ("to", end, to_trip)):
            rule[f"{side}_stop_id"] = rng.choice([stop, stop[:2]])
            rule |= rng.choice([{}, {f"{side}_route_id": route}, {f"{side}_trip_id": trip}])
        toy.add_row("transfers", **rule)
    for from_trip, to_trip in pairwise(trips):
        if from_trip[2][-1][:2] == to_trip[2][0][:2] and rng.random() < 0.3:
            transfer_type = rng.randint(4, 5)
            toy.add_row(
                "transfers",
                from_trip_id=from_trip[0],
                to_trip_id=to_trip[0],
                transfer_type=transfer_type,
            )


def test_random_feeds(toy, monkeypatch):
    counts = Counter()
    for seed in range(300 if IS_THOROUGH else 8):
        monkeypatch.setattr("tubeplan.sources.gtfs.transfers.MIN_RULES_TO_FILTER", seed % 2 * 500)
        toy.tables = {name: toy.tables[name] for name in ("agency", "routes")}
        generate_feed(toy, random.Random(seed))
        days = [date(2024, 3, 30), date(2024, 3, 31), date(2024, 4, 3)]  # the clocks go forward
        counts += assert_routers_agree(
            toy.create_planner(), OracleFeed(toy.directory / "feed"), days, 90, seed
        )
    print(dict(counts))
    assert (
        min(counts["with_transfer"], 10 * counts["with_in_seat_transfer"]) > counts["requests"] / 10
    )
