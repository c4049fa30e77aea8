"""A small railway with a tight connection, and histories of it.

Feeders leave Ash for Cross at 10 and 30 minutes past each hour, and take 20 minutes. The connection
leaves Cross for Gorse at 53 minutes past: 3 minutes after the later feeder. A change takes 2.
"""

import csv
from datetime import date, timedelta

from toy_feed import format_minutes

FIRST_DAY = date(2024, 2, 1)
HEADINGS = "date,trip_id,stop_sequence,stop_id,arrival_time,departure_time,cancelled"


def build_railway(toy, hours=range(6, 20)):
    toy.clear_trips()
    for route in ("Feeder", "Onward"):
        toy.add_row("routes", route_id=route, route_short_name=route, route_type=2)
    toy.add_row(
        "transfers",
        from_stop_id="Cross",
        to_stop_id="Cross",
        transfer_type=2,
        min_transfer_time=120,
    )
    for hour in hours:
        for minute in (10, 30):
            calls = f"Ash {hour}:{minute}, Birch {hour}:{minute + 10}, Cross {hour}:{minute + 20}"
            toy.add_trip(f"feeder-{hour}-{minute}", calls, "Feeder")
        toy.add_trip(f"onward-{hour}", f"Cross {hour}:53, Gorse {hour + 1}:15", "Onward")
    return toy


def list_history_rows(toy, day_count, get_delay_minutes):
    """Return history rows. `get_delay_minutes(day_index, trip_id)` returns None to cancel."""
    rows = []
    for index in range(day_count):
        day = FIRST_DAY + timedelta(index)
        for call in toy.tables["stop_times"]:
            hour, minute, _ = map(int, call["arrival_time"].split(":"))
            delay = get_delay_minutes(index, call["trip_id"])
            time = "" if delay is None else format_minutes(60 * hour + minute + delay)
            identity = call["trip_id"], call["stop_sequence"], call["stop_id"]
            rows.append([str(day), *identity, time, time, int(delay is None)])
    return rows


def write_history(path, rows, headings=HEADINGS):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([headings.split(","), *rows])
    return path
