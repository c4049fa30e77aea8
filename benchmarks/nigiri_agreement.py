"""Count the queries on which nigiri and the exact router arrive in the same minute.

python benchmarks/nigiri_agreement.py FEED.zip DATE [QUERY_COUNT]

nigiri_client.py says how to install nigiri. The two make different assumptions about walks, so the
feed is first simplified: whole minutes, one stop for each station, two minutes for every change,
and no walks.
"""

import os
import random
import sys
import tempfile
import zipfile
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
from nigiri_client import start_nigiri

from tubeplan import NoJourney, Planner, import_gtfs

COPIED_TABLES = "agency", "calendar", "calendar_dates", "routes", "trips"
DAY_SECONDS = 86_400


def write_simplified_feed(source: Path, directory: Path) -> list[str]:
    """Return the ids of the stations that have calls."""
    archive = zipfile.ZipFile(source)
    for name in {f"{table}.txt" for table in COPIED_TABLES}.intersection(archive.namelist()):
        archive.extract(name, directory)
    stops, calls = (
        pl.read_csv(archive.read(f"{name}.txt"), infer_schema=False)
        for name in ("stops", "stop_times")
    )
    parent = pl.col("^parent_station$").replace("", None)
    station_ids = stops.select(pl.coalesce(parent, "stop_id")).to_series()
    calls = calls.with_columns(
        pl.col("stop_id").replace_strict(stops["stop_id"], station_ids),
        pl.col("arrival_time", "departure_time").str.replace(r":\d\d$", ":00"),
    )
    calls.write_csv(directory / "stop_times.txt")
    ids = calls["stop_id"].unique().sort()
    pl.DataFrame({"stop_id": ids}).with_columns(
        stop_name="x" + pl.row_index().cast(str) + "x",
        stop_lat=1 + pl.row_index() / 100,
        stop_lon=1,
    ).write_csv(directory / "stops.txt")
    transfers = {"from_stop_id": ids, "to_stop_id": ids, "transfer_type": 2}
    pl.DataFrame(transfers | {"min_transfer_time": 120}).write_csv(directory / "transfers.txt")
    return ids.to_list()


def find_arrival(planner: Planner, origin: str, destination: str, at: datetime) -> float | None:
    try:
        result = planner.route(origin, destination, at=at, model="exact", prefer="fastest")
    except NoJourney:
        return None
    return result.optimum.arrive.timestamp()


def compare_arrivals(source: Path, directory: Path, day_text: str, query_count: int) -> None:
    station_ids = write_simplified_feed(source, directory)
    import_gtfs(directory, "feed")
    planner, generator = Planner("feed"), random.Random(0)
    day = datetime.fromisoformat(day_text).replace(tzinfo=ZoneInfo(planner.network.about.time_zone))
    queries = [
        (*generator.sample(station_ids, 2), day + timedelta(minutes=generator.randrange(24 * 60)))
        for _ in range(query_count)
    ]
    with start_nigiri(directory, day.date(), "stop") as answer_queries:
        answers = answer_queries([(a, b, at.timestamp()) for a, b, at in queries])
    equal_count = 0
    for query, (_, expected) in zip(queries, answers, strict=True):
        limit = query[2].timestamp() + DAY_SECONDS
        equal_count += min(find_arrival(planner, *query) or limit, limit) == min(
            expected or limit, limit
        )
    answered_count = sum(arrival is not None for _, arrival in answers)
    print(f"{equal_count} of {query_count} agree; nigiri has a journey for {answered_count}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TUBEPLAN_HOME"]:
        count = int(sys.argv[3]) if len(sys.argv) > 3 else 2000
        feed_directory = Path(os.environ["TUBEPLAN_HOME"], "feed")
        compare_arrivals(Path(sys.argv[1]), feed_directory, sys.argv[2], count)
