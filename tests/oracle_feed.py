"""An independent reader of a raw GTFS feed, for the connection scan in oracle.py.

It shares no code with tubeplan. It follows the GTFS reference and the walking times in
docs/networks.md.
"""

import csv
import io
import math
import re
import unicodedata
import zipfile
from collections import defaultdict
from datetime import datetime, time
from itertools import pairwise, permutations, product
from statistics import fmean
from typing import NamedTuple
from zoneinfo import ZoneInfo

DAY_SECONDS = 86400
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
KERBSIDE_TYPES = {0, 3, 5, 11, *range(200, 300), *range(700, 1000)}


class Call(NamedTuple):
    stop: str
    arrival: int
    departure: int
    picks_up: bool
    drops_off: bool


class Run(NamedTuple):
    """A trip on one date."""

    trip: str
    offset: int


def read_table(path, name):
    root = path if path.is_dir() else zipfile.Path(path)
    if not (root / f"{name}.txt").exists():
        return []
    content = (root / f"{name}.txt").read_bytes()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252")
    header, *rows = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(text)) if row]
    return [defaultdict(str, zip(header, row, strict=False)) for row in rows]


def parse_seconds(clock):
    hours, minutes, seconds = map(int, clock.split(":"))
    return hours * 3600 + minutes * 60 + seconds


def measure_metres(first, second):
    (lat1, lon1), (lat2, lon2) = first["radians"], second["radians"]
    longitude_term = math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6_371_005 * math.asin(math.sqrt(math.sin((lat2 - lat1) / 2) ** 2 + longitude_term))


def normalize_name(stop):
    name = unicodedata.normalize("NFKD", re.sub(r"(_\d+)+$", "", stop["stop_name"]).casefold())
    return re.sub(r"[\W_]", "", name)


def find_close_pairs(stops, max_metres):
    ordered = sorted(stops, key=lambda stop: stop["radians"])
    for index, first in enumerate(ordered):
        for other_index in range(index + 1, len(ordered)):
            if (ordered[other_index]["radians"][0] - first["radians"][0]) * 6.3e6 > max_metres:
                break
            if measure_metres(first, ordered[other_index]) <= max_metres:
                yield first["stop_id"], ordered[other_index]["stop_id"]
                yield ordered[other_index]["stop_id"], first["stop_id"]


class OracleFeed:
    def __init__(self, path, route_types=None):
        self.path = path
        self.zone = ZoneInfo(read_table(path, "agency")[0]["agency_timezone"])
        self.stops = {stop["stop_id"]: stop for stop in read_table(path, "stops")}
        for stop in self.stops.values():
            stop["parent_station"] *= stop["parent_station"] in self.stops
            stop["radians"] = [math.radians(float(stop[f"stop_{x}"] or 0)) for x in ("lat", "lon")]
        self.calendar, self.calendar_dates = (
            read_table(path, n) for n in ("calendar", "calendar_dates")
        )
        self.route_types_by_id = {
            row["route_id"]: int(row["route_type"]) for row in read_table(path, "routes")
        }
        active_services = {
            row["service_id"] for row in self.calendar if "1" in map(row.get, WEEKDAYS)
        }
        active_services |= {
            row["service_id"] for row in self.calendar_dates if row["exception_type"] == "1"
        }
        self.trips = {
            row["trip_id"]: row
            for row in read_table(path, "trips")
            if row["service_id"] in active_services
            and (route_types is None or self.route_types_by_id[row["route_id"]] in route_types)
        }
        self._read_calls()
        self._find_stations()
        self._read_transfers()

    def _read_calls(self):
        rows = defaultdict(list)
        for row in read_table(self.path, "stop_times"):
            if row["trip_id"] in self.trips:
                rows[row["trip_id"]].append(row)
        self.calls = {
            trip: self._build_calls(trip_rows)
            for trip, trip_rows in rows.items()
            if len(trip_rows) > 1
        }
        self.frequency_offsets = defaultdict(list)
        for row in read_table(self.path, "frequencies"):
            if row["trip_id"] in self.calls:
                first = self.calls[row["trip_id"]][0].departure
                ends = (parse_seconds(row[name]) - first for name in ("start_time", "end_time"))
                self.frequency_offsets[row["trip_id"]] += range(*ends, int(row["headway_secs"]))

    def _build_calls(self, rows):
        rows.sort(key=lambda row: int(row["stop_sequence"]))
        times = {
            position: (parse_seconds(row["arrival_time"]), parse_seconds(row["departure_time"]))
            for position, row in enumerate(rows)
            if row["arrival_time"]
        }
        for before, after in pairwise(list(times)):
            if after > before + 1:
                stops = [self.stops[row["stop_id"]] for row in rows[before : after + 1]]
                steps = [measure_metres(*hop) for hop in pairwise(stops)]
                shape = [row["shape_dist_traveled"] for row in rows[before : after + 1]]
                if all(shape) and float(shape[-1]) > float(shape[0]):
                    steps = [float(b) - float(a) for a, b in pairwise(shape)]
                start_time, duration = times[before][1], times[after][0] - times[before][1]
                for position in range(before + 1, after):
                    times[position] = [
                        start_time + round(duration * sum(steps[: position - before]) / sum(steps))
                    ] * 2
        return [
            Call(
                row["stop_id"],
                *times[position],
                row["pickup_type"] != "1",
                row["drop_off_type"] != "1",
            )
            for position, row in enumerate(rows)
            if position in times
        ]

    def _find_stations(self):
        served, self.rail_stops = set(), set()
        for trip, calls in self.calls.items():
            served.update(call.stop for call in calls)
            if self.route_types_by_id[self.trips[trip]["route_id"]] not in KERBSIDE_TYPES:
                self.rail_stops.update(call.stop for call in calls)
        served |= self._find_transfer_only_stops(served)
        order = {stop: index for index, stop in enumerate(self.stops)}
        orphans = [self.stops[s] for s in served if not self.stops[s]["parent_station"]]
        groups = {stop["stop_id"]: {stop["stop_id"]} for stop in orphans}
        pairs = sorted(
            (round(measure_metres(self.stops[a], self.stops[b]), 2), order[a], order[b], a, b)
            for a, b in find_close_pairs(orphans, 200)
            if normalize_name(self.stops[a]) == normalize_name(self.stops[b])
        )
        for *_, a, b in pairs:
            group = groups[a] | groups[b]
            diameter = max(
                measure_metres(self.stops[i], self.stops[j]) for i, j in product(group, group)
            )
            if diameter <= (400 if group & self.rail_stops else 100):
                groups |= dict.fromkeys(group, group)
        self.station_by_stop = {stop: self.stops[stop]["parent_station"] for stop in served}
        self.station_by_stop |= {stop: min(group, key=order.get) for stop, group in groups.items()}
        self.centres = {}
        for stop, station in self.station_by_stop.items():
            points = [self.stops[each]["radians"] for each in groups.get(stop, [station])]
            centre = list(map(fmean, zip(*points, strict=True)))
            self.centres[station] = {"stop_id": station, "radians": centre}
        self.platforms = defaultdict(list)
        for stop in sorted(served):
            self.platforms[self.station_by_stop[stop]].append(stop)

    def _find_transfer_only_stops(self, served):
        """Return the stops of stations with no trips that a transfer joins to a served station."""
        parent = {key: stop["parent_station"] for key, stop in self.stops.items()}
        served = {*served, *map(parent.get, served)} - {""}
        called = {row["stop_id"] for row in read_table(self.path, "stop_times")}
        called_parents = set(map(parent.get, called)) - {""}
        return {
            stop
            for row in read_table(self.path, "transfers")
            if row["transfer_type"] in ("", "0", "1", "2")
            for stop, second in permutations([row["from_stop_id"], row["to_stop_id"]])
            if second in served
            and stop in self.stops
            and stop not in called
            and not called_parents & {stop, parent[stop]}
        }

    def _estimate_transfer(self, a, b):
        if a == b:
            return 30
        has_stairs = a in self.rail_stops or b in self.rail_stops
        return (90 if has_stairs else 30) + round(measure_metres(self.stops[a], self.stops[b]))

    def _read_transfers(self):
        self.rules, self.in_seat_successors, self.in_seat_forbidden = (
            defaultdict(list),
            defaultdict(list),
            set(),
        )
        for row in read_table(self.path, "transfers"):
            trips, ends = (row["from_trip_id"], row["to_trip_id"]), []
            if any(trip and trip not in self.trips for trip in trips):
                continue
            if row["transfer_type"] == "4":
                self.in_seat_successors[trips[0]].append(trips[1])
            elif row["transfer_type"] == "5":
                self.in_seat_forbidden.add(trips)
            else:
                for stop, trip in zip((row["from_stop_id"], row["to_stop_id"]), trips, strict=True):
                    platforms = (
                        {stop}
                        if stop in self.station_by_stop
                        else set(self.platforms.get(stop, ()))
                    )
                    ends.append(
                        platforms & {call.stop for call in self.calls[trip]} if trip else platforms
                    )
                for pair in product(*ends):
                    self.rules[pair].append(row)
        for rows in self.rules.values():
            rows.reverse()
            rows.sort(key=self.rank_rule, reverse=True)

        near_station_pairs = {
            (a, b)
            for a, b in find_close_pairs(self.centres.values(), 400)
            if measure_metres(self.centres[a], self.centres[b]) <= 200
            or self.rail_stops.intersection(self.platforms[a] + self.platforms[b])
        }
        near_station_pairs |= {(station, station) for station in self.platforms}
        self.default_transfers = {
            pair: self._estimate_transfer(*pair)
            for a, b in near_station_pairs
            for pair in product(self.platforms[a], self.platforms[b])
        }
        stated_seconds = defaultdict(list)
        for pair in {*self.default_transfers, *self.rules}:
            rows = self.rules.get(pair, [])
            trip_specific_rules = [row for row in rows if self.rank_rule(row)[:2] != (0, 0)]
            if self.get_transfer_seconds(pair) is not None or any(
                r["transfer_type"] != "3" for r in trip_specific_rules
            ):
                row = next(iter(rows[len(trip_specific_rules) :]), defaultdict(str))
                has_stated_time = row["transfer_type"] == "1" or row["min_transfer_time"]
                times = stated_seconds[self.station_by_stop[pair[0]], self.station_by_stop[pair[1]]]
                times += (
                    [self.get_transfer_seconds(pair)]
                    if has_stated_time and row["transfer_type"] != "3"
                    else []
                )
        self.walks = {
            (a, b): max(
                60, round(measure_metres(self.centres[a], self.centres[b])), min(times, default=0)
            )
            for (a, b), times in stated_seconds.items()
            if a != b
        }

    def rank_rule(self, row):
        """Return the specificity of `row`: by trips, then routes, then platforms over stations."""
        sides = ("from", "to")
        trips = sum(bool(row[f"{side}_trip_id"]) for side in sides)
        routes = sum(bool(row[f"{s}_route_id"] and not row[f"{s}_trip_id"]) for s in sides)
        return trips, routes, sum(row[f"{side}_stop_id"] in self.station_by_stop for side in sides)

    def get_transfer_seconds(self, pair, from_trip="", to_trip=""):
        """Return the seconds to change from `from_trip` to `to_trip`, or None if forbidden."""
        for row in self.rules.get(pair, ()):
            if all(
                row[f"{side}_trip_id"] in ("", trip)
                and row[f"{side}_route_id"] in ("", trip and self.trips[trip]["route_id"])
                for side, trip in (("from", from_trip), ("to", to_trip))
            ):
                min_seconds = int(row["min_transfer_time"] or self._estimate_transfer(*pair))
                return {"1": 0, "3": None}.get(row["transfer_type"], min_seconds)
        return self.default_transfers.get(pair)

    def list_runs(self, day):
        text = f"{day:%Y%m%d}"
        services = {
            row["service_id"]
            for row in self.calendar
            if row["start_date"] <= text <= row["end_date"] and row[WEEKDAYS[day.weekday()]] == "1"
        }
        for row in self.calendar_dates:
            if row["date"] == text:
                (services.add if row["exception_type"] == "1" else services.discard)(
                    row["service_id"]
                )
        day_start = int(datetime.combine(day, time(12), self.zone).timestamp()) - DAY_SECONDS // 2
        return [
            Run(trip, day_start + shift)
            for trip in self.calls
            if self.trips[trip]["service_id"] in services
            for shift in self.frequency_offsets.get(trip, [0])
        ]

    def iter_in_seat_transfers(self, runs):
        """Yield the pairs of `runs` that an in-seat transfer joins."""
        blocks, by_trip = defaultdict(list), {run.trip: run for run in runs}
        linked = set()
        for run in sorted(runs, key=lambda run: run.offset + self.calls[run.trip][0].departure):
            blocks[self.trips[run.trip]["block_id"]].append(run)
            for trip in self.in_seat_successors.get(run.trip, ()):
                if trip in by_trip and self._measure_layover(run, by_trip[trip]) >= 0:
                    linked.add(run)
                    yield run, by_trip[trip]
        blocks.pop("", None)
        for first, second in (pair for block in blocks.values() for pair in pairwise(block)):
            ends = self.calls[first.trip][-1].stop, self.calls[second.trip][0].stop
            if (
                first not in linked
                and (first.trip, second.trip) not in self.in_seat_forbidden
                and self._measure_layover(first, second) >= 0
                and measure_metres(*(self.centres[self.station_by_stop[stop]] for stop in ends))
                <= 200
            ):
                yield first, second

    def _measure_layover(self, first, second):
        leaves = second.offset + self.calls[second.trip][0].departure
        return leaves - first.offset - self.calls[first.trip][-1].arrival
