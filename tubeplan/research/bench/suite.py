"""The parts of `bench`, and the subset of them that `train` records."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tubeplan.errors import BadInput, quote_value
from tubeplan.models.policy.router import LearnedRouter
from tubeplan.models.registry import (
    DEFAULT_MODELS,
    MODELS,
    NeedsTorch,
    WrongNetwork,
    build_router,
    check_model_name,
    list_routing_models,
)
from tubeplan.models.weights import Weights, get_weights_path, load_weights
from tubeplan.planning.planner import Planner
from tubeplan.progress import ProgressCallback, ignore_progress
from tubeplan.research.bench import speed
from tubeplan.research.bench.accuracy import RouterVariant, measure_accuracy
from tubeplan.research.bench.all_pairs import time_all_pairs
from tubeplan.research.bench.alternatives import measure_alternatives
from tubeplan.research.bench.hardware import describe_hardware
from tubeplan.research.bench.metrics import Row
from tubeplan.research.bench.samples import (
    Sample,
    Testbed,
    draw_scenario_samples,
    draw_timetabled_samples,
)
from tubeplan.research.bench.tfl import compare_with_tfl, summarize_agreement
from tubeplan.research.controls import CONTROLS, HAND_WRITTEN, create_control
from tubeplan.routing.request import Router
from tubeplan.timetable.periods import get_time_period
from tubeplan.timetable.store import LONDON, load_network
from tubeplan.timetable.timetable import Timetable

DEFAULT_PARTS = ("accuracy", "timetabled", "scenarios", "alternatives", "speed")
PARTS = (*DEFAULT_PARTS, "slow-speed")
MAX_BEAM, MAX_SEEDS, MAX_ALPHA = 100, 100, 1000
UNTRAINED_STRIDE = 8  # an untrained model searches until its step limit, so it gets fewer pairs
TYPICAL_CONTROL_STRIDE, TIMETABLED_CONTROL_STRIDE, SCORED_DESTINATIONS = 16, 4, 30
TIMETABLED = "timetabled, all hours"


class BenchSettings(NamedTuple):
    beams: Sequence[int] = (1, 5)
    alphas: Sequence[float] = ()  # if empty, each model's default
    ablate: Sequence[str] | None = None  # None is every control, at the first beam alone
    seeds: int = 1

    def validate(self) -> None:
        if unknown := set(self.ablate or ()) - set(CONTROLS):
            raise BadInput(
                f"There is no control {quote_value(min(unknown))}. "
                f"Choose from: {', '.join(CONTROLS)}."
            )
        limits = [("--beam", beam, 1, MAX_BEAM) for beam in self.beams]
        alphas = [("--alpha", alpha, 0, MAX_ALPHA) for alpha in self.alphas]
        for option, value, minimum, maximum in [
            *limits,
            *alphas,
            ("--seeds", self.seeds, 1, MAX_SEEDS),
        ]:
            if not minimum <= value <= maximum:
                raise BadInput(f"{option} must be from {minimum} to {maximum}, not {value}.")


class _LoadedModel(NamedTuple):
    weights: Weights
    router: Router
    label: Row  # names its directory, where several are compared


def score_trained_model(weights: Weights, timetable: Timetable) -> list[Row]:
    """Return accuracy rows for `weights`, on smaller samples than those of `bench`."""
    testbed, model = Testbed(timetable), _LoadedModel(weights, build_router(weights, timetable), {})
    variants = list(_list_variants([model], timetable, BenchSettings(ablate=())))
    stride = math.ceil(len(testbed.stations) / testbed.stride / SCORED_DESTINATIONS)
    name = testbed.name if stride == 1 else f"1 destination in {stride * testbed.stride}"
    return [
        *measure_accuracy(testbed.draw_samples(stride), variants, name),
        *measure_accuracy(draw_timetabled_samples(timetable, 1, dates=1), variants, TIMETABLED),
    ]


def run_bench(
    network: str = LONDON,
    names: Sequence[str] = (),
    directories: Sequence[Path] = (),
    parts: Sequence[str] = (),
    answers: Path | None = None,
    settings: BenchSettings = BenchSettings(),  # noqa: B008
    report: ProgressCallback = ignore_progress,
) -> dict[str, Any]:
    """Return the report of `parts`. With no `names`, measure every routing model that can run."""
    if unknown := set(parts) - set(PARTS):
        raise BadInput(
            f"Bench has no part {quote_value(min(unknown))}. "
            f"Choose from: {', '.join(PARTS)}, replay."
        )
    settings.validate()
    # The command timings do not depend on the selected models or weights.
    parts = parts or [
        part for part in DEFAULT_PARTS if part != "speed" or not (names or directories)
    ]
    timetable, left_out = load_network(network), list[str]()
    testbed, first_directory = Testbed(timetable), next(iter(directories), None)
    models = list(_load_models(timetable, names, directories, "accuracy" in parts, left_out))
    general_models = [model for model in models if not model.router.fixed_map]
    list_variants = partial(_list_variants, general_models, timetable)
    base_variants, unrouted_pairs = list(list_variants(settings._replace(ablate=()))), list[Any]()

    def iterate_all_pairs() -> Iterator[Sample]:
        for sample in testbed.draw_samples():
            unrouted_pairs.append(sample.unrouted_pairs)
            yield sample

    jobs: list[Callable[[], Iterable[Row]]] = []
    if answers:
        jobs.append(partial(_measure_agreement, Planner(network, first_directory), answers))
    if "accuracy" in parts:
        if general_models:
            sampled = list(list_variants(settings, TYPICAL_CONTROL_STRIDE))
            jobs.append(partial(measure_accuracy, iterate_all_pairs(), sampled, testbed.name))
        jobs += [partial(_measure_reference, m, settings) for m in models if m.router.fixed_map]
    if "timetabled" in parts and general_models:
        samples = draw_timetabled_samples(timetable, settings.seeds)
        stride = TIMETABLED_CONTROL_STRIDE if settings.ablate is None else 1
        jobs.append(
            partial(measure_accuracy, samples, list(list_variants(settings, stride)), TIMETABLED)
        )
    for cost_model in ("typical", "timetabled") if "scenarios" in parts and general_models else ():
        samples = draw_scenario_samples(timetable, settings.seeds, typical=cost_model == "typical")
        scenario_variants = [
            variant._replace(held_out=None, checks_actions=False) for variant in base_variants
        ]
        jobs.append(
            partial(measure_accuracy, samples, scenario_variants, f"random scenarios, {cost_model}")
        )
    for model in general_models:
        command = MODELS[model.router.name].command
        if "alternatives" in parts and command == "itinerary":
            jobs.append(partial(_measure_alternatives, testbed, model))
        if "speed" in parts and command == "route":
            routers = {b: build_router(model.weights, timetable, beam=b) for b in settings.beams}
            jobs.append(partial(time_all_pairs, testbed, routers))
    if "speed" in parts:
        jobs += [
            partial(speed.time_api, network, first_directory),
            partial(speed.time_commands, network),
        ]
        if not find_spec("torch_geometric"):
            left_out.append("the comparison with torch_geometric, which is not installed")
    if "slow-speed" in parts:
        jobs.append(partial(speed.time_slow_commands, network))

    rows: list[Row] = []
    for job_index, job in enumerate(jobs):
        report("Measuring", job_index, len(jobs))
        rows += job()
    order = list(dict.fromkeys(row["model"].split()[-1] for row in rows))
    rows.sort(key=lambda row: (row["model"] == "speed", order.index(row["model"].split()[-1])))
    service = get_time_period(testbed.time, timetable.about.time_zone).name
    measured = {
        "rows": rows,
        "service": service,
        "hardware": describe_hardware(),
        "left_out": left_out,
    }
    return measured | (
        {"no_route": _describe_unrouted_pairs(testbed, unrouted_pairs, left_out)}
        if unrouted_pairs
        else {}
    )


def _load_models(
    timetable: Timetable,
    names: Sequence[str],
    directories: Sequence[Path],
    with_reference_models: bool,
    left_out: list[str],
) -> Iterator[_LoadedModel]:
    for name in names:
        check_model_name(name, list_routing_models())
    for directory in dict.fromkeys(directories) or [None]:
        available = [
            name
            for name in list_routing_models()
            if not directory or get_weights_path(directory, name).exists()
        ]
        if not (available or names):
            raise BadInput(
                f"There are no weights in {directory} for a routing model. Delay weights are "
                "measured by --only replay."
            )
        selected = names or [
            name for name in available if with_reference_models or name in DEFAULT_MODELS
        ]
        for name in dict.fromkeys(selected):
            weights, label = (
                load_weights(name, directory),
                {"weights": str(directory)} if directory else {},
            )
            try:
                yield _LoadedModel(weights, build_router(weights, timetable), label)
            except (NeedsTorch, WrongNetwork) as error:
                if names:
                    raise
                left_out.append(f"{name}. {error}")


def _list_variants(
    models: Sequence[_LoadedModel],
    timetable: Timetable,
    settings: BenchSettings,
    control_stride: int = 1,
) -> Iterator[RouterVariant]:
    # A hand-written control uses only the encoder, which the models of one run share.
    seen_controls = set[Hashable]()
    for weights, _, label in models:
        held_out, record = None, weights.record
        if record.get("network") == timetable.about.title:
            ids = set(record.get("held_out", ()))
            held_out = np.array([station.id in ids for station in timetable.stations])
        controls = []
        for beam in settings.beams:
            row, first_beam = (
                {"model": weights.config.model, "beam": beam} | label,
                settings.beams[0],
            )
            router = build_router(weights, timetable, beam=beam)
            if not isinstance(router, LearnedRouter):
                yield RouterVariant(router, row, held_out)
                continue
            for alpha in settings.alphas:
                search = router.search._replace(alpha=alpha)
                alpha_router = LearnedRouter(router.name, router.heads, search, router.look_ahead)
                yield RouterVariant(alpha_router, row | {"alpha": alpha}, held_out)
            if not settings.alphas:
                yield RouterVariant(router, row, held_out, checks_actions=beam == first_beam)
            default_controls = CONTROLS if beam == first_beam else HAND_WRITTEN
            for name in (
                default_controls if settings.ablate is None else dict.fromkeys(settings.ablate)
            ):
                key = name, beam, router.look_ahead, router.encoder_key
                if key not in seen_controls and (ablated := create_control(name, router)):
                    seen_controls |= {key} if name in HAND_WRITTEN else set()
                    stride = control_stride * (
                        UNTRAINED_STRIDE if name.startswith("untrained") else 1
                    )
                    controls.append(RouterVariant(ablated, row | {"control": name}, stride=stride))
        yield from controls


def _measure_reference(model: _LoadedModel, settings: BenchSettings) -> Iterator[Row]:
    from tubeplan.models.policy.beam_search import BeamSettings
    from tubeplan.research.reference.router import ReferenceRouter
    from tubeplan.research.reference.scores import score_reference_model

    assert isinstance(model.router, ReferenceRouter)
    for beam in settings.beams:
        for overrides in [{"alpha": alpha} for alpha in settings.alphas] or [{}]:
            search = BeamSettings(beam, *overrides.values())  # type: ignore[arg-type]
            yield score_reference_model(model.router, search) | overrides | model.label


def _measure_alternatives(testbed: Testbed, model: _LoadedModel) -> Iterator[Row]:
    yield measure_alternatives(testbed, model.router) | model.label


def _measure_agreement(planner: Planner, answers: Path) -> Iterator[Row]:
    for tube_only, name in ((True, "Underground only"), (False, "every mode")):
        yield summarize_agreement(
            compare_with_tfl(planner, answers, tube_only=tube_only), f"TfL's answers, {name}"
        )


def _describe_unrouted_pairs(
    testbed: Testbed, unrouted_pairs: list[Any], left_out: list[str]
) -> dict[str, Any]:
    pairs, stations = np.concatenate(unrouted_pairs), testbed.timetable.stations
    is_unreachable = np.bincount(pairs[:, 1], minlength=len(stations)) >= len(testbed.stations) - 1
    unserved_labels = [stations[station].label for station in is_unreachable.nonzero()[0].tolist()]
    other_pairs = pairs[~is_unreachable[pairs].any(axis=1)][:1000]
    pair_labels = [[stations[a].label, stations[b].label] for a, b in other_pairs.tolist()]
    if len(pairs):
        examples = "; ".join(" to ".join(pair) for pair in pair_labels[:5])
        details = (
            unserved_labels and f"to or from {', '.join(unserved_labels[:10])}",
            pair_labels and f"such as {examples}",
        )
        detail = ", and ".join(each for each in details if each)
        left_out.append(f"{len(pairs)} pairs with no route ({detail})")
    return {
        "pairs": len(pairs),
        "stations_without_trains": unserved_labels,
        "other_pairs": pair_labels,
    }
