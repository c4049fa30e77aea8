"""London's fare tables and rules, as the JSON that `LondonFares` reads."""

import json
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

import holidays
import numpy as np
import polars as pl

from tubeplan.journeys.fares.london_tariffs import NATIONAL_RAIL, TFL, THROUGH
from tubeplan.places.names import Names
from tubeplan.sources.tfl.stations import map_name
from tubeplan.timetable.geography import measure_great_circle
from tubeplan.timetable.text import normalize_name
from tubeplan.timetable.timetable import Timetable

RULES_FILE = Path(__file__).with_name("fares.toml")
HOLIDAY_YEAR_COUNT = 20
LONDON_CENTRE = 51.508, -0.128
METRO_ID_PREFIX = "940G"
# The two samplings differ here only because the second priced a journey in other zones.
ZONES_FROM_FIRST_SAMPLING = {(1, 2)}


def pack_fares(directory: Path, timetable: Timetable) -> bytes:
    """Return the fares of the sources in `directory`, for the stations of `timetable`."""
    rules = tomllib.loads(RULES_FILE.read_text("utf-8"))
    new_codes = rules.pop("codes")
    year = rules["rail_tariffs"][0]["from"].year
    days = holidays.country_holidays("GB", "ENG", range(year, year + HOLIDAY_YEAR_COUNT))
    bus_fares = pl.read_csv(directory / "fares/bus-tram-fares.csv").rename({"valid_from": "from"})
    document = rules | {
        "rail_tariffs": [_read_rail_tariff(directory, each) for each in rules["rail_tariffs"]],
        "bus_tariffs": bus_fares.drop("valid_to", "weekly_cap_pence").to_dicts(),
        "zones": _read_zones(directory, rules["zones"], new_codes),
        "free_changes": _read_free_changes(directory / "changes/out-of-station.json", timetable),
        "public_holidays": " ".join(map(str, sorted(days))),
    }
    rows = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in document.items())
    return ("{\n" + ",\n".join(rows) + "\n}\n").encode()


def _read_rail_tariff(directory: Path, tariff: dict[str, Any]) -> dict[str, Any]:
    """Return `tariff` with its year's tables: [peak, off-peak] pence by scale and zones."""

    def read_rows(name: str) -> list[dict[str, Any]]:
        return pl.read_csv(directory / f"fares/{name}-{tariff['from'].year}.csv").to_dicts()

    scales: dict[str, dict[str, list[int | None]]] = {TFL: {}, NATIONAL_RAIL: {}, THROUGH: {}}
    for row in read_rows("zone-fares"):
        low, high = row["low_zone"], row["high_zone"]
        is_trusted = (low, high) in ZONES_FROM_FIRST_SAMPLING
        scales[TFL][f"{low}-{high}"] = [
            row[column] if is_trusted or row[column] == row[f"check_{column}"] else None
            for column in ("peak_pence", "off_peak_pence")
        ]
    for row in read_rows("national-rail-fares"):
        if row["suspect"] == "no":
            zones = f"{row['from_zone']}-{row['to_zone']}"
            scales[row["scale"]][zones] = [row["peak_pence"], row["off_peak_pence"]]
    caps = {row["zones"].removeprefix("1-"): row["daily_pence"] for row in read_rows("caps")}
    return tariff | {"from": str(tariff["from"]), "scales": scales, "daily_cap_pence": caps}


def _read_zones(
    directory: Path, additions: dict[str, str], new_codes: dict[str, str]
) -> dict[str, str]:
    """Return National Rail's zones by CRS code. TfL's data overrides `additions`."""
    stations = pl.read_csv(directory / "national-rail/stations.csv")
    metres = measure_great_circle(np.array(LONDON_CENTRE), stations["lat", "lon"].to_numpy())
    furthest_first = stations[metres.argsort()[::-1]]  # of namesakes, the nearest is kept
    codes = {normalize_name(map_name(name)): code for code, name, *_ in furthest_first.iter_rows()}
    codes |= {normalize_name(name): code for name, code in new_codes.items()}
    zones = {
        codes[normalize_name(name)]: zone
        for zone, names in additions.items()
        for name in names.split(";")
    }
    published = pl.read_csv(directory / "tfl-stations/Stations.csv")
    for station_id, name, listed in published["UniqueId", "Name", "FareZones"].iter_rows():
        zone = "/".join(filter(str.isdigit, listed.split("|")))
        code = codes.get(normalize_name(map_name(name).removesuffix(" Station")))
        if zone and code and not station_id.startswith(METRO_ID_PREFIX):
            zones[code] = zone
    return dict(sorted(zones.items()))


def _read_free_changes(path: Path, timetable: Timetable) -> dict[str, list[str]]:
    """Return TfL's out-of-station interchanges in `path`, by the station names of `timetable`."""
    search, neighbours = Names(timetable).rail, defaultdict(set)
    for row in json.loads(path.read_bytes())["interchanges"]:
        matches = (search.find_exact(map_name(end["name"])) for end in (row["a"], row["b"]) if end)
        if len(ends := [timetable.stations[each[0]].name for each in matches if each]) == 2:
            neighbours[ends[0]].add(ends[1])
            neighbours[ends[1]].add(ends[0])
    return {name: sorted(others) for name, others in sorted(neighbours.items())}
