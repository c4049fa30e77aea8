"""Times `tubeplan matrix` beside ferrobus, on every pair of a feed's stations at 60 starts.

    pip install ferrobus
    python benchmarks/matrix_speed.py FEED.zip 2018-09-12T08:00

tubeplan is timed through the API with a new `Planner`, and as a whole process that writes Parquet.
ferrobus's time is its 60 calls alone. Both use every core.
ferrobus needs streets, so it is given straight ones between the stops that lie near each other.
"""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from datetime import datetime
from pathlib import Path

import ferrobus
import numpy as np
import osmium
import polars as pl
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from tubeplan import Planner, import_gtfs
from tubeplan.timetable.geography import METRES_PER_DEGREE

STARTS, RUNS, MAX_CHANGES, NEAR_METRES, CHANGE_SECONDS = 60, 5, 5, 300, 300


def write_streets(feed: Path, path: Path) -> None:
    """A spanning tree joins them all, since ferrobus keeps only the largest connected part."""
    points = pl.read_csv(feed / "stops.txt", columns=["stop_lat", "stop_lon"]).unique().to_numpy()
    flat = points * METRES_PER_DEGREE * (1, np.cos(np.radians(points[0, 0])))
    metres = cdist(flat, flat)
    joined = np.triu(metres < NEAR_METRES, 1) | (minimum_spanning_tree(metres).toarray() > 0)
    with osmium.SimpleWriter(str(path)) as writer:
        for node, (lat, lon) in enumerate(points.tolist(), 1):
            writer.add_node(osmium.osm.mutable.Node(id=node, location=(lon, lat)))
        for way, ends in enumerate((np.argwhere(joined) + 1).tolist(), 1):
            writer.add_way(osmium.osm.mutable.Way(id=way, nodes=ends, tags={"highway": "footway"}))


def read_clocks() -> np.ndarray:
    """Seconds elapsed, and seconds of processor time with that of child processes."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def main(feed: Path, start: datetime, directory: Path) -> None:
    os.environ["TUBEPLAN_HOME"] = str(directory)
    import_gtfs(feed, "feed")
    zipfile.ZipFile(feed).extractall(directory / "feed")
    write_streets(directory / "feed", directory / "streets.osm.pbf")
    model = ferrobus.create_transit_model(
        str(directory / "streets.osm.pbf"), [str(directory / "feed")], start.date(), CHANGE_SECONDS
    )
    stations = Planner("feed").stations()
    points = [ferrobus.create_transit_point(s.lat, s.lon, model, CHANGE_SECONDS) for s in stations]
    seconds = start.hour * 3600 + start.minute * 60
    command = [sys.executable, "-m", "tubeplan", "matrix", "--network", "feed"]
    command += ["--at", start.isoformat(), "--out", str(directory / "matrix.parquet")]

    readings = []
    for _ in range(RUNS):
        clocks = [read_clocks()]
        matrix = Planner("feed").matrix(at=start)
        clocks.append(read_clocks())
        subprocess.run(command, check=True, capture_output=True)
        clocks.append(read_clocks())
        for minute in range(STARTS):
            found = ferrobus.travel_time_matrix(model, points, seconds + 60 * minute, MAX_CHANGES)
        readings.append(np.diff([*clocks, read_clocks()], axis=0))
    api_times, command_times, ferrobus_times = np.swapaxes(readings, 0, 1)

    answers = pl.read_parquet(directory / "matrix.parquet")["minutes"].to_numpy()
    print(f"{len(stations)} stations, {STARTS} starts, {RUNS} runs each in turn")
    for name, times, minutes in (
        ("tubeplan API", api_times, matrix.minutes),
        ("tubeplan command", command_times, answers),
        ("ferrobus", ferrobus_times, np.array(found, float) / 60),
    ):
        elapsed, processor = np.median(times, axis=0)
        print(
            f"{name}: median {elapsed:.2f} s, and {processor:.2f} s of processor time; "
            f"{np.isfinite(minutes).mean():.1%} of pairs joined, in {np.nanmedian(minutes):.0f} min"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), datetime.fromisoformat(sys.argv[2]), Path(scratch))
