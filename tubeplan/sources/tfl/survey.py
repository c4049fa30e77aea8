"""The figures about London that TfL's API does not give.

They are derived once from published files, and bundled so that `network update` can reuse them.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

from tubeplan.sources.tfl.counts import make_link_key, read_link_trains
from tubeplan.sources.tfl.lines import LINES, RAIL, RAIL_LINES
from tubeplan.sources.tfl.national_rail import NationalRail, read_national_rail
from tubeplan.sources.tfl.recorded import RunSchedule
from tubeplan.sources.tfl.runs import Run
from tubeplan.sources.tfl.stations import (
    StopPoint,
    build_stations,
    list_sequence_routes,
    list_sequence_stops,
    map_name,
)
from tubeplan.sources.tfl.topology import Berth, read_rows, read_topology
from tubeplan.sources.tfl.trams import read_tram_schedules
from tubeplan.storage import BUNDLED_DATA
from tubeplan.timetable.records import Lift, Station
from tubeplan.timetable.text import normalize_name

BUNDLED_SURVEY = BUNDLED_DATA / "london-survey.json"
WIMBLEDON_TRAM = {"910GWIMBLDN": "940GZZCRWMB"}
# The interchange figures date from 2015, when others ran these platforms.
FORMER_OPERATORS = {
    "East Anglia": ["weaver", "liberty", "elizabeth", RAIL],
    "First Great Western": ["elizabeth", RAIL],
}
RAIL_OPERATORS = re.compile(
    "Southern|Southeastern|South West Trains|Capital Connect|Chiltern|London Midland|[Cc]2[Cc]|/NR"
)


class Survey(NamedTuple):
    """Keys join normalized station names and line ids with '|'."""

    berths: list[Berth]
    lifts: list[Lift]
    interchange_minutes: dict[str, float]  # station, line, line; TfL's allowance, with waiting
    gate_minutes: dict[str, float]  # station, or station and line
    street_minutes: dict[str, float | None]  # two station ids; None where no time is published
    hop_minutes: dict[str, float]  # line, station, station
    tram_stops: list[StopPoint]
    tram_routes: list[list[str]]
    walk_minutes: dict[str, float]  # station, line, line; walking only
    link_trains: dict[str, list[float]]  # line, station, station; for each hour of a weekday
    rail: NationalRail
    tram_schedules: list[RunSchedule]

    def encode(self) -> bytes:
        return json.dumps(self._asdict(), separators=(",", ":")).encode()


def load_bundled_survey() -> Survey:
    fields = json.loads(BUNDLED_SURVEY.read_bytes())
    for name, record in (("berths", Berth), ("lifts", Lift), ("tram_stops", StopPoint)):
        fields[name] = [record(*row) for row in fields[name]]
    stops, schedules, *rest = fields["rail"]
    points = [StopPoint(*row) for row in stops]
    fields["rail"] = NationalRail(points, _decode_schedules(schedules), *rest)
    fields["tram_schedules"] = _decode_schedules(fields["tram_schedules"])
    return Survey(**fields)


def _decode_schedules(rows: Sequence[Any]) -> list[RunSchedule]:
    return [
        RunSchedule(Run(line, tuple(stops), tuple(arrivals), tuple(departures), towards), *rest)
        for (line, stops, arrivals, departures, towards), *rest in rows
    ]


def derive_survey(directory: Path, sequences: dict[str, Any]) -> Survey:
    berths, lifts = read_topology(directory / "tfl-stations")
    tram_stops, tram_routes = _read_tram_routes(directory / "rail/patterns.json", berths)
    points = [*list_sequence_stops(sequences), *tram_stops]
    stations, station_indices = build_stations(points)
    by_stop = {stop: stations[station] for stop, station in station_indices.items()}
    hops = {
        make_link_key(row["line"], row["from"], row["to"]): float(row["minutes"])
        for row in read_rows(directory / "rail/hop-minutes.csv")
    }
    rail = read_national_rail(
        directory / "national-rail", by_stop, list_sequence_routes(sequences), hops
    )
    stations, _ = build_stations([*points, *rail.stops])
    interchanges, gates = _read_allowances(directory / "changes/interchange-times.csv", stations)
    streets = dict(_read_street_links(directory / "changes", stations))
    walks = dict(_read_line_walks(directory / "changes/interchange-walk-minutes.csv"))
    counts = read_link_trains(
        directory / "frequencies", {stop: station.name for stop, station in by_stop.items()}
    )
    return Survey(
        berths,
        lifts,
        interchanges,
        gates,
        streets,
        hops,
        tram_stops,
        tram_routes,
        walks,
        counts,
        rail,
        read_tram_schedules(directory / "buses/london-trams.zip"),
    )


def _read_line_walks(path: Path) -> Iterator[tuple[str, float]]:
    """Yield the walks in `path` over one minute. The topology gives the cross-platform ones."""
    ids = {line.name: line.id for line in LINES}
    for row in read_rows(path):
        if float(row["minutes"]) > 1:
            name = normalize_name(row["station"].removesuffix(" for ExCel"))
            lines = sorted((ids[row["line_a"]], ids[row["line_b"]]))
            yield "|".join([name, *lines]), float(row["minutes"])


def _read_tram_routes(
    path: Path, berths: Sequence[Berth]
) -> tuple[list[StopPoint], list[list[str]]]:
    source = json.loads(path.read_bytes())
    patterns = [row["callIds"] for row in source["patterns"] if row["lineId"] == "tram"]
    routes = [[WIMBLEDON_TRAM.get(stop, stop) for stop in calls] for calls in patterns]
    hubs = {berth.stop: berth.hub for berth in berths if berth.line == "tram"}
    stops = [
        StopPoint(key, row["name"], row["lat"], row["lon"], hubs[key], "", "tram")
        for row in source["stations"]
        if (key := WIMBLEDON_TRAM.get(row["id"], row["id"])) in hubs
    ]
    return stops, routes


def _read_allowances(
    path: Path, stations: Sequence[Station]
) -> tuple[dict[str, float], dict[str, float]]:
    names = sorted({normalize_name(station.name) for station in stations}, key=len, reverse=True)
    interchanges: dict[str, float] = {}
    gates: dict[str, float] = {}
    for row in read_rows(path):
        name = next(filter(normalize_name(row["station"]).startswith, names), None)
        match = re.search(r"([\d.]+) minute", row["raw"])
        if name is None or not (row["minutes"] or match):
            continue
        is_gate = row["type"] == "gate_to_platform"
        minutes = float(match[1]) if match else _restore_decimal(int(row["minutes"]), is_gate)
        text = f"{row['from_line']} {row['to_line']} {row['raw']}"
        groups = _find_named_lines(text)
        if is_gate and groups:
            gates |= {f"{name}|{line}": minutes for group in groups for line in group}
        elif is_gate and not row["from_line"]:
            gates[name] = minutes
        elif not is_gate and len(groups) > 1:
            for from_line, to_line in product(groups[0], chain(*groups[1:])):
                if len(groups) == 2 or RAIL in groups[-1]:
                    interchanges["|".join([name, *sorted((from_line, to_line))])] = minutes
    return interchanges, gates


def _restore_decimal(figure: int, is_gate: bool) -> float:
    """Return `figure` with its lost decimal point. No change exceeds 15 min, and no gate 10."""
    return (figure // 10 + 0.5 * (figure % 10 == 5)) if figure > (10 if is_gate else 15) else figure


def _find_named_lines(text: str) -> list[list[str]]:
    groups = [[RAIL if line.id in RAIL_LINES else line.id] for line in LINES if line.name in text]
    if "Overground" in text:
        groups.append([line.id for line in LINES if line.mode == "overground"])
    if RAIL_OPERATORS.search(text) and [RAIL] not in groups:
        groups.append([RAIL])
    return groups + [lines for operator, lines in FORMER_OPERATORS.items() if operator in text]


def _read_street_links(
    directory: Path, stations: Sequence[Station]
) -> Iterator[tuple[str, float | None]]:
    ids_by_name = defaultdict(list)
    for station in stations:
        for name in (station.name, *station.aliases):
            ids_by_name[normalize_name(name)].append(station.id)

    def make_walk_keys(*ends: str) -> list[str]:
        ids = (ids_by_name[normalize_name(map_name(name))] for name in ends)
        return ["|".join(sorted((a, b))) for a, b in product(*ids) if a != b]

    for row in json.loads((directory / "out-of-station.json").read_bytes())["interchanges"]:
        if row["b"]:
            yield from ((link, None) for link in make_walk_keys(row["a"]["name"], row["b"]["name"]))
    for row in read_rows(directory / "street-walks.csv"):
        yield from (
            (link, float(row["minutes"])) for link in make_walk_keys(row["from"], row["to"])
        )
