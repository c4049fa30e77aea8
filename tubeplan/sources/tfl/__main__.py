"""Rebuild the bundled London files from a directory of source data (docs/london.md)."""

from pathlib import Path

import typer

from tubeplan.sources.tfl.bundle import complete_network
from tubeplan.sources.tfl.directory import read_directory_buses, read_london
from tubeplan.sources.tfl.survey import BUNDLED_SURVEY
from tubeplan.storage import write_atomically
from tubeplan.timetable.file import encode_timetable
from tubeplan.timetable.store import BUNDLED_LONDON


def rebuild_bundled_files(directory: Path) -> None:
    london = read_london(directory)
    network = complete_network(london.build_timetable(), read_directory_buses(directory))
    write_atomically(BUNDLED_SURVEY, london.survey.encode())
    write_atomically(BUNDLED_LONDON, encode_timetable(network))
    print(f"Wrote {BUNDLED_LONDON} and {BUNDLED_SURVEY}")


if __name__ == "__main__":
    typer.run(rebuild_bundled_files)
