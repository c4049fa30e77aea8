"""Count London's journeys whose path is typically over 3 minutes worse than the best.

python benchmarks/lucky_journeys.py [JOURNEY_COUNT]
"""

import random
import sys

from tubeplan.models.delay.distributions import DelayDistributions
from tubeplan.models.delay.forecast import Forecaster
from tubeplan.models.registry import load_router
from tubeplan.places.finder import Places
from tubeplan.planning.resolver import OptionResolver
from tubeplan.planning.scorer import score_journeys
from tubeplan.routing.exact import find_optimum
from tubeplan.routing.paths import evaluate_path
from tubeplan.timetable.store import load_network

TFL_RAIL = ("tube", "dlr", "elizabeth", "overground", "tram")
SAMPLES = {"Underground": ("tube",), "TfL's rail": TFL_RAIL, "all rail": (*TFL_RAIL, "rail")}
MAX_EXCESS_SECONDS = 180


def main(journey_count: int) -> None:
    timetable, generator = load_network("london"), random.Random(0)
    places, router = Places(timetable), load_router("next-hop", timetable)
    resolver = OptionResolver(timetable, places)
    forecaster = Forecaster(DelayDistributions(timetable))
    for name, modes in SAMPLES.items():
        stations, counts, total = timetable.list_stations(*modes), [0, 0], 0
        minutes = sorted(generator.randrange(7 * 60, 22 * 60) for _ in range(journey_count))
        for minute in minutes:
            options = resolver.resolve(
                {"at": f"2027-03-02 {minute // 60}:{minute % 60:02}", "modes": modes}
            )
            ends = (timetable.stations[each].id for each in generator.sample(stations, 2))
            request = options.create_request(*(places.find(end, modes) for end in ends))
            network, typical = options.network, request._replace(typical=True)
            optimum, best = find_optimum(network, request), find_optimum(network, typical)
            if not (optimum and best and optimum.path):
                continue
            candidates = router.plan(network, [request])[0].candidates
            scored = score_journeys(forecaster, network, request, optimum, candidates)
            total += 1
            for index, journey in enumerate((optimum, scored[0].candidate)):
                evaluated = (
                    evaluate_path(network, typical, journey.path) if journey.path else journey
                )
                counts[index] += (
                    evaluated is None or evaluated.cost - best.cost > MAX_EXCESS_SECONDS
                )
        print(
            f"{name}, {total} journeys: optimum {counts[0] / total:.1%}, "
            f"recommended {counts[1] / total:.1%}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
