"""The reference models on their held-out pairs, by the published measures."""

import time
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from tubeplan.arrays import BoolArray, IntArray
from tubeplan.models.policy.beam_search import BeamSettings
from tubeplan.research.bench.metrics import (
    LENGTH_BUCKETS,
    Row,
    compute_share,
    measure_by_bucket,
    measure_costs,
)
from tubeplan.research.reference.labels import LabelRules, Route, enumerate_routes, split_pairs
from tubeplan.research.reference.router import ReferenceRouter
from tubeplan.research.reference.station_map import list_leg_stations

VALIDATION_DESTINATIONS, VALIDATION_PAIRS = 16, 500


def score_beam_widths(router: ReferenceRouter, beams: Sequence[int] = (1, 5)) -> list[Row]:
    return [score_reference_model(router, BeamSettings(beam)) for beam in beams]


def score_validation_pairs(router: ReferenceRouter) -> dict[str, float | None]:
    """Return greedy scores on a sample of the held-out pairs with few destinations."""
    pairs = split_pairs(router.model.map, router.model.config.split)[1]
    destinations = list(dict.fromkeys(pairs[:, 1].tolist()))[:VALIDATION_DESTINATIONS]
    sample = pairs[np.isin(pairs[:, 1], destinations)][:VALIDATION_PAIRS]
    row = score_reference_model(router, BeamSettings(1), sample)
    return {
        key: row[key]
        for key in ("success", "label_match" if router.model.is_imitation else "optimal")
    }


def score_reference_model(
    router: ReferenceRouter, search: BeamSettings, pairs: IntArray | None = None
) -> Row:
    """Return the row of scores on `pairs`, by default all the held-out pairs."""
    model, station_map = router.model, router.model.map
    held_out = split_pairs(station_map, model.config.split)[1] if pairs is None else pairs
    routes = enumerate_routes(station_map, model.rules if model.is_imitation else LabelRules())
    # A model that is measured against the optimum needs no label.
    pairs = held_out[[bool(routes[a][b]) or not model.is_imitation for a, b in held_out.tolist()]]
    labels = [routes[origin][end] for origin, end in pairs.tolist()]
    started = time.perf_counter()
    beams = router.list_hypotheses(pairs[:, 0], pairs[:, 1], search)
    seconds = time.perf_counter() - started

    def mark_matches(
        predictions: Sequence[Sequence[Hashable]], get_prediction: Callable[[Route], Hashable]
    ) -> BoolArray:
        both = zip(predictions, labels, strict=True)
        return np.array(
            [not set(predicted).isdisjoint(map(get_prediction, each)) for predicted, each in both],
            bool,
        )

    first_valid = [[each for each in beam if each.stations][:1] for beam in beams]
    paths = [first[0].stations if first else () for first in first_valid]
    running_seconds = np.array(list(map(station_map.measure_running_seconds, paths)))
    optimum = station_map.optimum[0][pairs[:, 0], pairs[:, 1]]
    predictions = [[each.prediction for each in beam] for beam in beams]
    flags = {
        "label_match": mark_matches([beam[:1] for beam in predictions], model.get_prediction),
        "in_beam": mark_matches(predictions, model.get_prediction),
    }
    if model.predicts_legs:
        is_label = mark_matches([[path] for path in paths], list_leg_stations)
        is_wrong_route = ~is_label & np.isfinite(running_seconds)
        same_legs = mark_matches(
            [[_list_changes(each.legs) for each in first] for first in first_valid], _list_changes
        )
        flags |= {
            "hierarchical": is_label,
            "expansion_failures": np.isinf(running_seconds),
            "wrong_routes": is_wrong_route,
            "branch_ambiguity": is_wrong_route & same_legs,
            "unlabelled_routes": is_wrong_route & ~same_legs,
        }

    def measure_subset(mask: BoolArray) -> Row:
        shares = {name: compute_share(values[mask]) for name, values in flags.items()}
        return measure_costs(running_seconds[mask], optimum[mask]) | shares

    lengths = [
        len(list_leg_stations(each[0]) if each else path)
        for each, path in zip(labels, paths, strict=True)
    ]
    return {
        "model": router.name,
        "scenario": f"held-out {model.config.split}, running time only",
        "beam": search.width,
        "pairs": len(pairs),
        **measure_subset(np.ones(len(pairs), bool)),
        "seconds": seconds,
        "pairs_without_label": len(held_out) - len(pairs),
        "by_length": list(measure_by_bucket(np.array(lengths), LENGTH_BUCKETS, measure_subset)),
    }


def _list_changes(route: Route) -> Hashable:
    return tuple((leg.token, leg.stations[-1]) for leg in route)
