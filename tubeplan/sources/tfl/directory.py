"""London from a directory of source data (docs/london.md)."""

import json
from datetime import UTC, datetime
from pathlib import Path

from tubeplan.sources.tfl.buses import read_buses
from tubeplan.sources.tfl.lines import TIMETABLED_LINES
from tubeplan.sources.tfl.london import London
from tubeplan.sources.tfl.survey import derive_survey
from tubeplan.timetable.timetable import Timetable


def read_directory_buses(directory: Path) -> Timetable:
    return read_buses(directory / "buses/london-buses.zip")


def read_london(directory: Path) -> London:
    sequences = json.loads((directory / "tfl-api/route-sequences.json").read_bytes())
    files = {
        line: json.loads((directory / f"tfl-api/timetables/{line}.json").read_bytes())
        for line in TIMETABLED_LINES
    }
    fetched = datetime.fromtimestamp(min(file["fetch_timestamp"] for file in files.values()), UTC)
    timetables = {line: file["timetables"] for line, file in files.items()}
    return London(sequences, timetables, derive_survey(directory, sequences), fetched.date())
