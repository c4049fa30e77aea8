"""A small GTFS feed for tests to alter. Its stations are 1.1 km apart.

                Fen
                 |  Blue: every 6 minutes, 3 minutes a hop
Ash - Birch - Cross - Dale - Elm    Red: every 10 minutes, 2 minutes a hop
                 |
               Gorse
"""

import csv
import zipfile

from tubeplan import Planner
from tubeplan.sources.gtfs.importer import import_gtfs
from tubeplan.timetable.store import load_network

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
STATION_POSITIONS = {
    "Ash": (0, -2), "Birch": (0, -1), "Cross": (0, 0), "Dale": (0, 1), "Elm": (0, 2),
    "Fen": (1, 0), "Gorse": (-1, 0),
}  # fmt: skip
RED, BLUE = ["Ash", "Birch", "Cross", "Dale", "Elm"], ["Fen", "Cross", "Gorse"]


def format_minutes(minute):
    """Return `minute`, counted from midnight, as a GTFS time."""
    return f"{minute // 60:02}:{minute % 60:02}:00"


class ToyFeed:
    def __init__(self, directory):
        self.directory = directory
        dates = {"start_date": "20240101", "end_date": "20240331"}
        self.tables = {
            "agency": [{"agency_name": "Toy", "agency_timezone": "Europe/Paris"}],
            "calendar": [{"service_id": "daily", **dict.fromkeys(WEEKDAYS, 1), **dates}],
        }
        for name, (north, east) in STATION_POSITIONS.items():
            self.add_stop(name, north, east)
        self.add_line("Red", RED, headway=10, hop_minutes=2, route_color="FF0000")
        self.add_line("Blue", BLUE, headway=6, hop_minutes=3)

    def add_row(self, table, **row):
        self.tables.setdefault(table, []).append(row)

    def find_rows(self, table, **expected):
        return [row for row in self.tables[table] if expected.items() <= row.items()]

    def update_rows(self, table, where, **values):
        for row in self.find_rows(table, **where):
            row.update(values)

    def add_stop(self, stop_id, north, east, **columns):
        """Add a stop `north` and `east` hundredths of a degree from (0, 0)."""
        position = {"stop_lat": north / 100, "stop_lon": east / 100}
        self.add_row("stops", **{"stop_id": stop_id, "stop_name": stop_id, **position, **columns})

    def add_line(
        self, name, stops, headway, hop_minutes, hours=(6, 22), bidirectional=True, **route
    ):
        """Add a route with a trip every `headway` minutes during `hours`."""
        self.add_row(
            "routes", **{"route_id": name, "route_short_name": name, "route_type": 1, **route}
        )
        for direction, route_stops in enumerate([stops, stops[::-1]][: 1 + bidirectional]):
            for start in range(hours[0] * 60, hours[1] * 60, headway):
                trip = {"trip_id": f"{name}-{direction}-{start}"}
                self.add_row(
                    "trips", **trip, route_id=name, service_id="daily", direction_id=direction
                )
                for sequence, stop in enumerate(route_stops):
                    time = format_minutes(start + sequence * hop_minutes)
                    times = {"arrival_time": time, "departure_time": time}
                    self.add_row(
                        "stop_times", **trip, stop_id=stop, stop_sequence=sequence, **times
                    )

    def add_trip(self, trip_id, calls, route="Red", **columns):
        """Add one trip. `calls` is text such as "Ash 12:00, Birch 12:05"."""
        if not self.find_rows("routes", route_id=route):
            self.add_row("routes", route_id=route, route_short_name=route, route_type=1)
        self.add_row(
            "trips", **{"trip_id": trip_id, "route_id": route, "service_id": "daily", **columns}
        )
        for sequence, (stop, time) in enumerate(map(str.split, calls.split(","))):
            times = dict.fromkeys(["arrival_time", "departure_time"], f"{time}:00")
            self.add_row(
                "stop_times", trip_id=trip_id, stop_id=stop, stop_sequence=sequence, **times
            )

    def clear_trips(self):
        self.tables |= {"trips": [], "stop_times": []}
        return self

    def write(self):
        directory = self.directory / "feed"
        directory.mkdir(parents=True, exist_ok=True)
        for old_file in directory.iterdir():
            old_file.unlink()
        for name, rows in self.tables.items():
            with (directory / f"{name}.txt").open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, list({key: 0 for row in rows for key in row}))
                writer.writeheader()
                writer.writerows(rows)
        return directory

    def write_zip(self, prefix=""):
        with zipfile.ZipFile(path := self.directory / "feed.zip", "w") as archive:
            for file in self.write().iterdir():
                archive.write(file, prefix + file.name)
                archive.writestr(f"__MACOSX/{prefix}._{file.name}", b"\0")
        return path

    def import_timetable(self, path=None, **options):
        self.summary = "\n".join(import_gtfs(path or self.write(), "toy", replace=True, **options))
        return load_network("toy")

    def create_planner(self, path=None, **options):
        self.import_timetable(path, **options)
        return Planner("toy")

    def plan_journey(self, origin, destination, at="2024-02-14 12:00", **options):
        """Return the first journey, and assert that it is optimal."""
        result = self.create_planner().route(origin, destination, at=at, **options)
        assert result.gap_minutes == 0
        return result.journeys[0]
