"""python -m tubeplan.sources.places COMMAND DIRECTORY: rebuilds London's places or its fares."""

from pathlib import Path

import typer

from tubeplan.places.gazetteer import GAZETTEER_FILE, RAIL_NAMES_FILE
from tubeplan.places.postcodes import POSTCODES_FILE
from tubeplan.places.river import RIVER_FILE
from tubeplan.sources.places.fares import pack_fares
from tubeplan.sources.places.gazetteer import pack_gazetteer, pack_rail_names
from tubeplan.sources.places.postcodes import pack_postcodes, read_postcodes
from tubeplan.sources.places.thames import pack_thames
from tubeplan.storage import LONDON_FARES, write_atomically
from tubeplan.timetable.file import read_timetable
from tubeplan.timetable.store import BUNDLED_LONDON

app = typer.Typer(add_completion=False)


@app.command("places")
def rebuild_places(directory: Path) -> None:
    """Pack the postcodes, the gazetteer, the river and National Rail's names from DIRECTORY."""
    postcodes = read_postcodes(directory / "places/postcodes.csv.gz")
    write_atomically(POSTCODES_FILE, pack_postcodes(postcodes))
    write_atomically(GAZETTEER_FILE, pack_gazetteer(directory, postcodes))
    write_atomically(RAIL_NAMES_FILE, pack_rail_names(directory / "national-rail/stations.csv"))
    write_atomically(RIVER_FILE, pack_thames(directory / "places/thames.geojson"))


@app.command("fares")
def rebuild_fares(directory: Path) -> None:
    """Pack the tables in DIRECTORY/fares with the rules in fares.toml."""
    write_atomically(LONDON_FARES, pack_fares(directory, read_timetable(BUNDLED_LONDON)))


if __name__ == "__main__":
    app()
