"""Two published counts of the weekday trains on each link, and one figure made from both."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tubeplan.arrays import FloatArray
from tubeplan.sources.tfl.stations import map_name
from tubeplan.sources.tfl.topology import read_rows
from tubeplan.timetable.text import normalize_name

LINE_CODES = {
    "BAK": "bakerloo", "CEN": "central", "CIR": "circle", "DIS": "district", "DLR": "dlr",
    "ELL": "windrush", "EZL": "elizabeth", "GOB": "suffragette", "HAM": "hammersmith-city",
    "JUB": "jubilee", "MET": "metropolitan", "NLL": "mildmay", "NOR": "northern",
    "PIC": "piccadilly", "URL": "liberty", "VIC": "victoria", "WAC": "waterloo-city",
    "WAG": "weaver", "WEL": "lioness",
}  # fmt: skip
LINE_IDS = {"hammersmith": "hammersmith-city", "waterloo": "waterloo-city"}
OVERCOUNTED_LINES = "northern", "piccadilly"
MEASURED_HOURS, LATE_HOURS = slice(6, 22), [22, 23, 0]
BUSY_TRAINS = 18  # in an hour; one train makes too much difference to the ratio of a quieter link


def make_link_key(line: str, start: str, end: str) -> str:
    """Return the key of a link, from the id `line` and the station names `start` and `end`."""
    return f"{line}|{normalize_name(map_name(start))}|{normalize_name(map_name(end))}"


def read_timetable_counts(directory: Path, names: Mapping[str, str]) -> dict[str, FloatArray]:
    """Return each link's trains in each of 24 hours. `names` has station names by stop id."""
    counts: dict[str, FloatArray] = defaultdict(lambda: np.zeros(24))
    for row in read_rows(directory / "link-trains-by-hour.csv"):
        start, end = (
            names.get(row[column], row[f"{column}_name"].removesuffix(" EL"))
            for column in ("from", "to")
        )
        hours = [int(row[f"trains_{hour:02}"]) for hour in range(24)]
        counts[make_link_key(LINE_CODES[row["line"]], start, end)] += hours
    return dict(counts)


def read_planner_counts(directory: Path) -> dict[str, FloatArray]:
    """Return the Journey Planner's hourly trains on some links, with NaN for missing hours."""
    counts: dict[str, FloatArray] = defaultdict(lambda: np.full(24, np.nan))
    for row in read_rows(directory / "planned-headways.csv"):
        key = make_link_key(LINE_IDS.get(row["line"], row["line"]), row["from"], row["to"])
        counts[key][int(row["hour"][:2])] = int(row["trains"])
    return dict(counts)


def read_link_trains(directory: Path, names: Mapping[str, str]) -> dict[str, list[float]]:
    """Return the timetable counts, scaled to the planner counts on `OVERCOUNTED_LINES`."""
    timetable_counts, planner_counts = (
        read_timetable_counts(directory, names),
        read_planner_counts(directory),
    )
    for line in OVERCOUNTED_LINES:
        links = [key for key in timetable_counts if key.startswith(line)]
        busy = [
            key
            for key in links
            if key in planner_counts and timetable_counts[key].max() >= BUSY_TRAINS
        ]
        ratios = np.array(
            [
                planner_counts[key][MEASURED_HOURS] / timetable_counts[key][MEASURED_HOURS]
                for key in busy
            ]
        )
        scale = np.nanmedian(ratios, axis=0).clip(max=1)
        for key in links:
            timetable_counts[key][MEASURED_HOURS] *= scale
            if key in busy:  # the timetable counts lack trains from the Kennington loop
                timetable_counts[key] = np.where(
                    planner_counts[key] > 1.3 * timetable_counts[key],
                    planner_counts[key],
                    timetable_counts[key],
                )
            # The timetable counts add Friday's late trains to those of other nights.
            timetable_counts[key][LATE_HOURS] = timetable_counts[key][LATE_HOURS].clip(
                max=timetable_counts[key][MEASURED_HOURS][-2:].max()
            )
    return {key: hours.round(1).tolist() for key, hours in sorted(timetable_counts.items())}
