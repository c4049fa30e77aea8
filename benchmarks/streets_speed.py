"""Measure walks along streets, and accessibility at London's scale.

    python benchmarks/streets_speed.py ferrobus SAMPLE_DIRECTORY    # needs: pip install ferrobus
    python benchmarks/streets_speed.py agreement SAMPLE_DIRECTORY   # the same
    python benchmarks/streets_speed.py scaling SAMPLE_DIRECTORY
    python benchmarks/streets_speed.py accessibility POSTCODES.csv

SAMPLE_DIRECTORY holds r5r's Porto Alegre sample: poa_eptc.zip, poa_trensurb.zip, poa_osm.pbf and
poa_hexgrid.csv. POSTCODES.csv has London's postcodes in its first column. Each of tubeplan's times
is a whole process. ferrobus's is its `travel_time_matrix` calls alone, on every core.
"""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import osmium
import polars as pl

from tubeplan import Planner, import_gtfs
from tubeplan.places import walks
from tubeplan.places.index import BUS_TIER
from tubeplan.places.streets import Anchors, StreetGraph, load_streets
from tubeplan.sources.gtfs import walking

START = datetime(2019, 5, 13, 14)
START_SECONDS, START_COUNT, RUN_COUNT = 14 * 3600, 60, 3
FEEDS = ("poa_eptc.zip", "poa_trensurb.zip")
# ferrobus's settings that are nearest to tubeplan's. It walks at 1.4 m/s.
MAX_TRANSFERS, TRANSFER_SECONDS, WALK_SECONDS, FERROBUS_METRES_PER_SECOND = 5, 300, 1200, 1.4


class Usage(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_mebibytes: float

    def __str__(self) -> str:
        return "{:.2f} s, {:.2f} s of processor time, {:.0f} MiB".format(*self)


def run_tubeplan(*arguments: object) -> Usage:
    # A child inherits this process's peak memory, so a small process starts and measures it.
    wrapper = (
        "import os, subprocess, sys, time; began = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr);"
        "_, status, usage = os.wait4(child.pid, 0);"
        "print(time.perf_counter() - began, sum(usage[:2]), usage.ru_maxrss / 1024);"
        "sys.exit(os.waitstatus_to_exitcode(status))"
    )
    command = [
        sys.executable,
        "-c",
        wrapper,
        sys.executable,
        "-m",
        "tubeplan",
        *map(str, arguments),
    ]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode > 1:  # 1 means that some rows are blank
        sys.exit(process.stderr)
    return Usage(*map(float, process.stdout.split()))


def import_sample(sample: Path, streets: Path) -> Usage:
    feeds = [sample / name for name in FEEDS]
    return run_tubeplan(
        "network", "import", *feeds, "--streets", streets, "--name=poa", "--replace"
    )


def run_matrix(sample: Path, scratch: Path) -> Usage:
    options = ["--network=poa", "--at", START.isoformat(), "--out", scratch / "matrix.parquet"]
    return run_tubeplan("matrix", sample / "poa_hexgrid.csv", *options)


def write_interpolated_feed(feed: Path, directory: Path) -> str:
    """Extract `feed` with its blank times filled in by distance, since ferrobus refuses them."""
    zipfile.ZipFile(feed).extractall(directory)
    stops = pl.read_csv(directory / "stops.txt", infer_schema=False)
    calls = pl.read_csv(directory / "stop_times.txt", infer_schema=False)
    if (calls["arrival_time"] == "").any():
        lat, lon = (pl.col(name).cast(float).radians() for name in ("stop_lat", "stop_lon"))
        distance = (lat.diff() ** 2 + (lon.diff() * lat.cos()) ** 2).sqrt().fill_null(0).cum_sum()
        parts = pl.col("arrival_time").str.split_exact(":", 2).struct
        seconds = sum(parts[i].cast(int, strict=False) * 60 ** (2 - i) for i in range(3))
        calls = calls.join(stops, "stop_id").sort("trip_id", pl.col("stop_sequence").cast(int))
        calls = calls.with_columns(seconds=seconds, distance=distance + pl.row_index() * 1e-12)
        filled = pl.col("seconds").interpolate_by("distance").over("trip_id").round().cast(int)
        fields = (filled // 3600, filled // 60 % 60, filled % 60)
        clock = pl.concat_str([field.cast(str).str.zfill(2) for field in fields], separator=":")
        calls.select(
            "trip_id", "stop_id", "stop_sequence", arrival_time=clock, departure_time=clock
        ).write_csv(directory / "stop_times.txt")
    return str(directory)


def load_ferrobus(sample: Path, scratch: Path, stop_count: int = 10) -> tuple:
    """Return ferrobus's model, the cells that it accepts, and its points for them."""
    import ferrobus

    feeds = [write_interpolated_feed(sample / name, scratch / name) for name in FEEDS]
    streets = str(sample / "poa_osm.pbf")
    model = ferrobus.create_transit_model(streets, feeds, START.date(), TRANSFER_SECONDS)
    points = {}
    for cell in pl.read_csv(sample / "poa_hexgrid.csv")["lat", "lon"].rows():
        try:
            points[cell] = ferrobus.create_transit_point(*cell, model, WALK_SECONDS, stop_count)
        except ValueError:
            print(f"ferrobus refuses the cell at {cell}")
    return model, list(points), list(points.values())


def compare_speed(sample: Path, scratch: Path) -> None:
    import ferrobus

    print(f"import: {import_sample(sample, sample / 'poa_osm.pbf')}")
    model, cells, points = load_ferrobus(sample, scratch)
    ours = sorted(run_matrix(sample, scratch) for _ in range(RUN_COUNT))[RUN_COUNT // 2]
    began, processor_began = time.perf_counter(), time.process_time()
    for minute in range(START_COUNT):
        ferrobus.travel_time_matrix(model, points, START_SECONDS + 60 * minute, MAX_TRANSFERS)
    seconds, processor_seconds = time.perf_counter() - began, time.process_time() - processor_began
    print(f"tubeplan, every cell, {START_COUNT} starts, median of {RUN_COUNT}: {ours}")
    print(
        f"ferrobus, {len(cells):,} cells: {seconds:.1f} s, {processor_seconds:.1f} s of processor"
    )
    print(
        f"ratio: {seconds / ours.seconds:.1f} elapsed, "
        f"{processor_seconds / ours.processor_seconds:.1f} in processor time"
    )


def print_differences(title: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    differences = (ours - theirs)[np.isfinite(ours + theirs)]
    print(
        f"{title}: {len(differences):,} pairs in both, "
        f"{(np.isfinite(ours) & ~np.isfinite(theirs)).sum():,} only in tubeplan, "
        f"{(~np.isfinite(ours) & np.isfinite(theirs)).sum():,} only in ferrobus\n"
        f"  tubeplan less ferrobus, in minutes: "
        "p10 {:.1f}, median {:.1f}, p90 {:.1f}; ".format(*np.percentile(differences, [10, 50, 90]))
        + f"{(differences < -3).mean():.0%} under -3, {(differences > 3).mean():.0%} over 3"
    )


def compare_minutes(sample: Path, scratch: Path) -> None:
    """Compare one start, and then again as each difference in the settings is removed."""
    import ferrobus

    model, cells, points = load_ferrobus(sample, scratch, stop_count=1000)
    speed = FERROBUS_METRES_PER_SECOND
    options = {"window": 0, "walk_speed": speed * 3.6, "max_changes": MAX_TRANSFERS}

    def compute_minutes() -> np.ndarray:
        feeds = [sample / name for name in FEEDS]
        import_gtfs(feeds, "poa", streets=sample / "poa_osm.pbf", replace=True)
        return Planner("poa").matrix(cells, at=START, prefer="fastest", **options).minutes

    def route_to_cells(point: object, delay: int) -> list[float]:
        routes = ferrobus.find_routes_one_to_many(
            model, point, points, START_SECONDS + delay, MAX_TRANSFERS
        )
        return [(delay + each["travel_time_seconds"]) / 60 if each else np.inf for each in routes]

    ours = compute_minutes()
    seconds = ferrobus.travel_time_matrix(model, points, START_SECONDS, MAX_TRANSFERS)
    theirs = np.array(seconds, float) / 60
    print_differences("every pair", ours, theirs)
    origins = np.random.default_rng(0).choice(len(cells), 20, replace=False)
    ours, theirs = ours[origins], theirs[origins]
    print_differences("20 origins", ours, theirs)

    network = Planner("poa").network
    streets, stops = load_streets(network), network.stop_positions
    for row, origin in enumerate(origins):
        pairs = np.zeros(len(stops), int), np.arange(len(stops))
        metres = streets.measure_walks(
            np.array([cells[origin]]), stops, *pairs, WALK_SECONDS * speed
        )
        for stop in np.flatnonzero(np.isfinite(metres)):
            point = ferrobus.create_transit_point(*stops[stop], model, TRANSFER_SECONDS)
            theirs[row] = np.fmin(theirs[row], route_to_cells(point, round(metres[stop] / speed)))
    print_differences("ferrobus boards at every stop within 20 minutes", ours, theirs)

    walks.NEAREST_COUNTS[BUS_TIER] = len(stops)
    print_differences("tubeplan uses every such stop", compute_minutes()[origins], theirs)
    walking.KERB_WALK_METRES = walking.RAIL_WALK_METRES = TRANSFER_SECONDS * speed
    print_differences("it changes between stops 420 m apart", compute_minutes()[origins], theirs)
    walking.SAME_PLATFORM_SECONDS = walking.STAIRS_SECONDS = 0
    print_differences("it adds no time for boarding", compute_minutes()[origins], theirs)
    snap = StreetGraph.snap

    def snap_freely(*arguments: object) -> Anchors:
        anchors = snap(*arguments)
        return anchors._replace(connector=0 * anchors.connector)

    StreetGraph.snap = snap_freely
    print_differences("it adds no time to reach a street", compute_minutes()[origins], theirs)


def write_tiled_streets(source: Path, path: Path, tile_count: int) -> None:
    """Write `tile_count` copies of `source`, each half a degree west of the last."""
    with osmium.SimpleWriter(path, overwrite=True) as writer:
        for kind in (osmium.osm.NODE, osmium.osm.WAY):
            for tile in range(tile_count):
                shift = tile * 10**10
                for item in osmium.FileProcessor(source, kind):
                    if item.is_node():
                        changes = {"location": (item.lon - tile / 2, item.lat)}
                    else:
                        changes = {"nodes": [node.ref + shift for node in item.nodes]}
                    writer.add(item.replace(id=item.id + shift, **changes))


def measure_scaling(sample: Path, scratch: Path) -> None:
    run_tubeplan("network", "import", *(sample / name for name in FEEDS), "--name=base")
    for tile_count in (1, 10):
        write_tiled_streets(sample / "poa_osm.pbf", path := scratch / "tiled.osm.pbf", tile_count)
        arguments = ["--base=base", "--streets", path, "--name=poa", "--replace"]
        print(f"{tile_count} times the streets")
        print(f"  adding them to the network: {run_tubeplan('network', 'import', *arguments)}")
        print(
            f"  network file: {(scratch / 'networks/poa.network').stat().st_size / 2**20:.1f} MiB"
        )
        print(f"  matrix: {run_matrix(sample, scratch)}")
        arguments = ["--model=exact", "--at", START.isoformat(), "--network=poa", "--"]
        print(f"  route: {run_tubeplan('route', *arguments, '-30.03,-51.22', '-30.06,-51.17')}")


def measure_accessibility(postcodes: Path, scratch: Path) -> None:
    """The opportunities are synthetic: one random count for each destination."""
    table = pl.read_csv(postcodes).select(postcode=pl.first()).sample(55_000, seed=0, shuffle=True)
    jobs = np.random.default_rng(0).integers(0, 200, 50_000)
    table[:5_000].write_csv(origins := scratch / "origins.csv")
    table[5_000:].with_columns(jobs=jobs).write_csv(destinations := scratch / "destinations.csv")
    for within in ("30,45", "90"):
        options = ["--within", within, "--at=2027-03-02 08:00", "--out", scratch / "out.csv"]
        usage = run_tubeplan(
            "accessibility", origins, destinations, "--opportunities=jobs", *options
        )
        values = pl.read_csv(scratch / "out.csv")["value"]
        print(f"5,000 by 50,000, 60 starts, within {within}: {usage}; {values.null_count()} blank")


if __name__ == "__main__":
    measure = {
        "ferrobus": compare_speed,
        "agreement": compare_minutes,
        "scaling": measure_scaling,
        "accessibility": measure_accessibility,
    }[sys.argv[1]]
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TUBEPLAN_HOME"] = directory
        measure(Path(sys.argv[2]), Path(directory))
