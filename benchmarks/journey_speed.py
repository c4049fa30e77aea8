"""Time whole journeys through the Python API beside nigiri, on the same feed and queries.

python benchmarks/journey_speed.py FEED.zip DATE [QUERY_COUNT]

nigiri_client.py says how to install nigiri. A feed with no transfers.txt is given one, with the
walks up to 250 m. Times are processor time, and the two routers alternate by batch.
"""

import contextlib
import os
import random
import sys
import tempfile
import time
import zipfile
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean, median
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from nigiri_client import start_nigiri
from scipy.spatial import KDTree

from tubeplan import NoJourney, Planner, import_gtfs
from tubeplan.timetable.geography import METRES_PER_DEGREE

BATCH_SIZE, MAX_WALK_METRES, MIN_WALK_SECONDS = 100, 250, 60
VARIANTS = {
    "exact, fastest": {"model": "exact", "prefer": "fastest"},
    "exact, balanced": {"model": "exact"},
    "default route": {},
}


def write_transfers(feed: Path) -> None:
    stops = pl.read_csv(feed / "stops.txt", infer_schema=False)
    points = stops.select(pl.col("stop_lat", "stop_lon").cast(float)).to_numpy()
    points = points * METRES_PER_DEGREE * (1, np.cos(np.radians(points[0, 0])))
    pairs = KDTree(points).query_pairs(MAX_WALK_METRES, output_type="ndarray")
    start, end = np.vstack([pairs, pairs[:, ::-1]]).T
    seconds = np.hypot(*(points[start] - points[end]).T).round().clip(MIN_WALK_SECONDS)
    columns = {"from_stop_id": stops["stop_id"][start], "to_stop_id": stops["stop_id"][end]}
    columns |= {"transfer_type": 2, "min_transfer_time": seconds.astype(int)}
    pl.DataFrame(columns).write_csv(feed / "transfers.txt")


def time_route(planner: Planner, origin: str, destination: str, at: datetime, **options) -> float:
    started = time.process_time()
    with contextlib.suppress(NoJourney):
        planner.route(origin, destination, at=at, **options)
    return time.process_time() - started


def compare_speed(feed: Path, day_text: str, query_count: int) -> None:
    if not (feed / "transfers.txt").exists():
        write_transfers(feed)
    import_gtfs(feed, "feed")
    planners = {name: Planner("feed") for name in VARIANTS}
    network = Planner("feed").network
    day = datetime.fromisoformat(day_text).replace(tzinfo=ZoneInfo(network.about.time_zone))
    station_ids = [network.stations[each].id for each in network.list_stations(*network.modes)]
    generator, seconds = random.Random(0), {name: [] for name in ("nigiri", *VARIANTS)}
    with start_nigiri(feed, day.date(), "station") as answer_queries:
        for _ in range(1 + query_count // BATCH_SIZE):  # the first batch is a warm-up
            queries = [
                (*generator.sample(station_ids, 2), day + timedelta(minutes=minute))
                for minute in generator.sample(range(24 * 60), BATCH_SIZE)
            ]
            answers = answer_queries([(a, b, at.timestamp()) for a, b, at in queries])
            seconds["nigiri"] += [elapsed for elapsed, _ in answers]
            for name, options in VARIANTS.items():
                seconds[name] += [time_route(planners[name], *each, **options) for each in queries]
    for name, times in seconds.items():
        mean, nigiri_mean = fmean(times[BATCH_SIZE:]), fmean(seconds["nigiri"][BATCH_SIZE:])
        median_seconds = median(times[BATCH_SIZE:])
        print(
            f"{name}: mean {1000 * mean:.3f} ms, median {1000 * median_seconds:.3f}, "
            f"{nigiri_mean / mean:.2f}x"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TUBEPLAN_HOME"]:
        directory = Path(os.environ["TUBEPLAN_HOME"], "feed")
        zipfile.ZipFile(sys.argv[1]).extractall(directory)
        compare_speed(directory, sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 2000)
