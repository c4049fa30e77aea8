"""Record answers to seeded queries, or compare two recordings, to check a change to the search.

python benchmarks/record_answers.py record NETWORK DATE COUNT > before.jsonl
python benchmarks/record_answers.py compare before.jsonl after.jsonl
"""

import json
import random
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

from tubeplan import NoJourney, Planner

PREFERENCES = "balanced", "balanced", "fastest", "fastest", "fewest-changes", "least-walking"
FIELDS = "cost_minutes", "changes", "depart", "arrive", "stations"


def record_answers(network: str, day: str, count: str) -> None:
    planner, generator = Planner(network), random.Random(0)
    station_ids = [station.id for station in planner.stations()]
    for minute in sorted(generator.randrange(24 * 60) for _ in range(int(count))):
        time = (datetime.fromisoformat(day) + timedelta(minutes=minute)).isoformat()
        options = {"prefer": generator.choice(PREFERENCES)}
        options["arrive_by" if generator.random() < 0.25 else "at"] = time
        options |= generator.choice([{}] * 7 + [{"typical": True}] * 2 + [{"max_changes": 1}])
        endpoints = generator.sample(station_ids, 2)
        try:
            journey = planner.route(*endpoints, model="exact", **options).optimum.to_dict()
            journey["stations"] = [leg["station_ids"][0] for leg in journey["legs"]]
        except NoJourney:
            journey = {}
        answer = {field: journey.get(field) for field in FIELDS}
        print(json.dumps({"query": [*endpoints, options]} | answer))


def compare_answers(*paths: str) -> None:
    """Print each pair of answers that differ, then count them by their first differing field."""
    counts = Counter()
    recordings = (map(json.loads, Path(path).read_text().splitlines()) for path in paths)
    for before, after in zip(*recordings, strict=True):
        field = next((field for field in FIELDS if before[field] != after[field]), "equal")
        counts[field] += 1
        if field != "equal":
            print(field, before["query"], before[field], after[field])
    print(dict(counts))


if __name__ == "__main__":
    {"record": record_answers, "compare": compare_answers}[sys.argv[1]](*sys.argv[2:])
