"""Exact journeys under a snapshot, against the oracle on a feed with the predicted times."""

import random
from collections import Counter
from datetime import UTC, datetime

import pytest
from oracle import ConnectionScan
from oracle_feed import OracleFeed
from toy_feed import ToyFeed, format_minutes
from toy_realtime import DAY, build_trip_update, encode_message, to_timestamp

from tubeplan import NoJourney

DATE = f"{DAY:%Y%m%d}"
STATIONS = ["Ash", "Birch", "Cross", "Dale", "Elm", "Fen", "Gorse"]


def to_clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def generate_trips(rng):
    """Return trips by id: a route, a block, and calls of a stop and a time in seconds."""
    patterns = [
        (rng.choice(["Red", "Blue"]), rng.sample(STATIONS, rng.randint(2, 5))) for _ in range(8)
    ]
    trips = {}
    for number in range(50):
        (route, stops), minute, calls = (
            rng.choice(patterns),
            rng.choice([600, 1400]) + rng.randrange(80),
            [],
        )
        for stop in stops:
            calls.append((stop, 60 * minute))
            minute += rng.choice([1, 2, 5, 12])
        trips[f"t{number}"] = route, "", calls
    for block in ("b0", "b1", "b2"):  # each runs on through its middle stop, with no time to change
        stops, start = rng.sample(STATIONS, 5), 60 * (600 + rng.randrange(80))
        calls = [(stop, start + 180 * index) for index, stop in enumerate(stops)]
        trips |= {
            f"{block}-in": ("Red", block, calls[:3]),
            f"{block}-out": ("Blue", block, calls[2:]),
        }
    return trips


def generate_stop_updates(rng, calls):
    """Return updates for `calls`, and the calls as they then run: a stop, times and if skipped."""
    updates, altered, delay, latest = [], [], 0, 0
    for sequence, (stop, planned) in enumerate(calls):
        kind = rng.choice(["none", "none", "delay", "time", "departure", "SKIPPED", "NO_DATA"])
        update = rng.choice([{"stop_id": stop}, {"stop_sequence": sequence}])
        arrival = departure = planned + delay
        if kind in ("SKIPPED", "NO_DATA"):
            update["schedule_relationship"] = kind
            if kind == "NO_DATA":
                arrival = departure = planned
                delay = 0
        elif kind != "none":
            arrival = max(latest, planned + rng.randrange(-200, 1500))
            departure = arrival + rng.choice([0, 0, 90]) * (kind != "departure")
            delay = departure - planned
            for name, seconds in (("arrival", arrival), ("departure", departure))[
                kind == "departure" :
            ]:
                absolute = {"time": to_timestamp(to_clock(seconds))}
                update[name] = absolute if kind == "time" else {"delay": seconds - planned}
        updates += [update] * (kind != "none")
        altered.append(
            (stop, max(arrival, latest), latest := max(departure, latest), kind == "SKIPPED")
        )
    return updates, altered


def generate_message(rng, trips):
    """Return entities, and the trips that run on their date in place of `trips`."""
    entities, altered = [], {}
    block_delays = {block: rng.choice([0, 130, 900, None]) for _, block, _ in trips.values()}
    for trip_id, (route, block, calls) in trips.items():

        def shift(seconds, calls=calls):
            return [(stop, time + seconds, time + seconds, False) for stop, time in calls]

        kind = rng.choice(
            [
                "absent",
                "updated",
                "updated",
                "updated",
                "CANCELED",
                "DUPLICATED",
                "NEW",
                "REPLACEMENT",
            ]
        )
        altered[trip_id], offset = (route, block, shift(0)), rng.randrange(60, 1200)
        absolute = [
            {"stop_id": stop, "departure": {"time": to_timestamp(to_clock(time))}}
            for stop, time, *_ in shift(offset)
        ]
        if block and (delay := block_delays[block]) is not None:
            entities.append(build_trip_update(trip_id, start_date=DATE, update={"delay": delay}))
            altered[trip_id] = route, block, shift(delay)
        elif kind == "CANCELED" or (block and trip_id.endswith("out")):
            entities.append(build_trip_update(trip_id, relationship="CANCELED", start_date=DATE))
            del altered[trip_id]
        elif block or kind == "absent":
            continue
        elif kind == "updated":
            updates, new_calls = generate_stop_updates(rng, calls)
            entities.append(
                build_trip_update(trip_id, *updates, start_date=rng.choice([DATE, None]))
            )
            altered[trip_id] = route, "", new_calls
        elif kind == "REPLACEMENT":
            entities.append(
                build_trip_update(trip_id, *absolute, relationship=kind, start_date=DATE)
            )
            altered[trip_id] = route, "", shift(offset)
        else:
            start = to_clock(calls[0][1] + offset)
            copy = {
                "trip_properties": {
                    "trip_id": f"{trip_id}+",
                    "start_date": DATE,
                    "start_time": start,
                }
            }
            entities.append(
                build_trip_update(f"{trip_id}+", *absolute, relationship=kind, route_id=route)
                if kind == "NEW"
                else build_trip_update(trip_id, relationship=kind, update=copy)
            )
            altered[f"{trip_id}+"] = route, "", shift(offset)
    return entities, altered


def write_feed(directory, trips, altered=None):
    """Return a feed in which `trips` run daily, but for one date on which `altered` run."""
    toy = ToyFeed(directory).clear_trips()
    for trip_id, (route, block, calls) in trips.items():
        text = ",".join(f"{stop} {format_minutes(time // 60)[:-3]}" for stop, time in calls)
        toy.add_trip(trip_id, text, route, block_id=block)
    for service, exception in (("daily", 2), ("altered", 1)) if altered else ():
        toy.add_row("calendar_dates", service_id=service, date=DATE, exception_type=exception)
    for trip_id, (route, block, calls) in (altered or {}).items():
        key = {"trip_id": f"altered-{trip_id}"}
        toy.add_row("trips", **key, route_id=route, service_id="altered", block_id=block)
        for sequence, (stop, arrival, departure, is_skipped) in enumerate(calls):
            times = {"arrival_time": to_clock(arrival), "departure_time": to_clock(departure)}
            bans = dict.fromkeys(["pickup_type", "drop_off_type"], int(is_skipped))
            toy.add_row("stop_times", **key, stop_id=stop, stop_sequence=sequence, **times, **bans)
    return toy


@pytest.mark.parametrize("seed", range(6))
def test_exact_journeys_equal_the_oracle_on_the_altered_feed(tmp_path, seed):
    rng, counts = random.Random(seed), Counter()
    trips = generate_trips(rng)
    entities, altered = generate_message(rng, trips)
    (path := tmp_path / "updates.pb").write_bytes(encode_message(*entities, timestamp="17:00"))
    planner = write_feed(tmp_path / "planned", trips).create_planner()
    oracle = OracleFeed(write_feed(tmp_path / "altered", trips, altered).write())

    def find_best_time(ends, timestamp, backwards, **options):
        options["arrive_by" if backwards else "at"] = datetime.fromtimestamp(timestamp, UTC)
        try:
            journey = planner.route(*ends, model="exact", prefer="fastest", **options).optimum
        except NoJourney:
            return None
        best_time = (journey.depart if backwards else journey.arrive).timestamp()
        return best_time if abs(best_time - timestamp) <= 86400 else None

    for backwards in (False, True):
        scan = ConnectionScan(oracle, DAY, backwards)
        for _ in range(40):
            ends = rng.sample(STATIONS, 2)
            timestamp = to_timestamp(rng.choice(["09:50", "22:20"])) + 60 * rng.randrange(100)
            best_time = find_best_time(ends, timestamp, backwards, realtime=path)
            assert best_time == scan.find_best_time(*ends, timestamp), (ends, timestamp, backwards)
            counts[best_time != find_best_time(ends, timestamp, backwards)] += 1
    assert counts[True] >= 20  # answers that the snapshot changed
