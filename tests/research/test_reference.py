"""The reference models: their map, labels, settings, scores and journeys."""

from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from tubeplan import BadInput
from tubeplan.models.policy.beam_search import BeamSettings
from tubeplan.models.registry import MODELS, import_model_code, load_router
from tubeplan.models.weights import load_weights
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.research.reference.change import ChangeModel
from tubeplan.research.reference.labels import (
    LabelRules,
    enumerate_routes,
    list_hop_samples,
    split_pairs,
)
from tubeplan.research.reference.router import Hypothesis, ReferenceRouter
from tubeplan.research.reference.scores import score_beam_widths, score_reference_model
from tubeplan.research.reference.station_map import get_station_map, list_leg_stations
from tubeplan.research.training import loop
from tubeplan.research.training.checkpoint import Checkpoint
from tubeplan.research.training.recipes import create_config
from tubeplan.routing.objective import AccessLeg
from tubeplan.routing.request import RoutingRequest
from tubeplan.timetable.file import read_timetable
from tubeplan.timetable.store import load_network

FORMAT_1 = Path(__file__).parents[1] / "format-1"
REFERENCE = [name for name in MODELS if name.startswith("gat-")]
SMALL = ["width=16", "iterations=2", "batch=64", "learning_rate=0.01"]
NOON = int(datetime.fromisoformat("2027-03-03T12:00Z").timestamp())


@pytest.fixture
def grid(toy):
    """Seven lines over 16 stations, so that there are real choices."""
    toy.tables = {name: toy.tables[name] for name in ("agency", "calendar")}
    for north, east in np.ndindex(4, 4):
        toy.add_stop(f"S{north}{east}", north, east)
    for index, hop in enumerate((2, 7, 3, 5)):
        toy.add_line(
            f"Row{index}", [f"S{index}{step}" for step in range(4)], 10 + index, hop, hours=(10, 16)
        )
    for index, hop in ((0, 4), (2, 9), (3, 1)):
        toy.add_line(
            f"Column{index}", [f"S{step}{index}" for step in range(4)], 6, hop, hours=(10, 16)
        )
    return toy.import_timetable()


@pytest.fixture(scope="module")
def tube():
    return load_network("london")


@pytest.fixture
def learn(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CURVE_POINTS", 0)

    def run(timetable, model, *settings):
        config = create_config(model, settings=[*SMALL, *settings])
        training = loop.TrainingRun(Checkpoint(tmp_path / "run", config, "", 0))
        parameters, record = import_model_code(model).learn(training, timetable)
        return load_weights(model, FORMAT_1)._replace(
            config=config, parameters=parameters, record=record, format=2
        )

    return run


def get_station_indices(station_map, *names):
    known = [station_map.timetable.stations[station].name for station in station_map.stations]
    return tuple(map(known.index, names))


def plan_paths(router, timetable, origin, destination, **options):
    """Return each path's boarding and alighting stations, with its cost."""
    names = [timetable.stations[stop.station].name for stop in timetable.stops]
    ends = (
        tuple(AccessLeg(stop, 0, 0) for stop, name in enumerate(names) if name == end)
        for end in (origin, destination)
    )
    network = FilteredNetwork(timetable)
    (found,) = router.plan(network, [RoutingRequest(*ends, NOON, typical=True, **options)])
    return [
        (
            [names[stop] for ride in path.rides for stop in ride],
            candidate.cost,
        )
        for candidate in found.candidates
        for path in [candidate.path]
    ]


def test_the_map_uses_other_hours_only_for_stations_with_no_weekday_daytime_trips(toy):
    toy.add_line("Night", ["Ash", "Gorse"], headway=10, hop_minutes=1, hours=(22, 24))
    toy.add_line("Rare", ["Ash", "Fen"], headway=180, hop_minutes=1, hours=(10, 16))
    toy.add_stop("Hall", 2, 0)
    toy.add_line("Event", ["Fen", "Hall"], headway=30, hop_minutes=4, hours=(19, 21))
    toy.add_line("Bus", ["Elm", "Gorse"], headway=10, hop_minutes=1, route_type=3)
    station_map = get_station_map(toy.import_timetable())
    assert {token.split()[0] for token in station_map.identity[station_map.size :]} == {
        "Red",
        "Blue",
        "Event",
    }
    seconds, hops = (
        table[get_station_indices(station_map, "Ash", "Hall")] for table in station_map.optimum
    )
    assert (seconds, hops) == ((2 + 2 + 3 + 4) * 60, 4)


def test_londons_map_is_the_underground_with_olympia(tube):
    station_map = get_station_map(tube)
    assert station_map.size == 272
    assert np.isfinite(station_map.optimum[0]).all()
    # Users' weights are tied to these, in this order.
    assert station_map.identity[:2] == ["940GZZLUACT", "940GZZLUALD"]
    assert len(station_map.tokens) == 26


def test_labels_are_the_quickest_few_routes_within_the_change_limit(grid):
    station_map = get_station_map(grid)
    origin, end = get_station_indices(station_map, "S00", "S33")
    routes = enumerate_routes(station_map, LabelRules())[origin][end]
    costs = [sum(leg.seconds + 240 for leg in route) for route in routes]
    assert (len(routes), costs, max(map(len, routes))) == (3, sorted(costs), 3)
    quickest = "S00", "S01", "S02", "S03", "S13", "S23", "S33"
    assert list_leg_stations(routes[0]) == get_station_indices(station_map, *quickest)
    seconds_left, hops_left = list_hop_samples(station_map, routes[:2])[:6, 3:].T
    assert ((seconds_left // 60).tolist(), hops_left.tolist()) == (
        [9, 7, 5, 3, 2, 1],
        [6, 5, 4, 3, 2, 1],
    )
    assert enumerate_routes(station_map, LabelRules(240, 0))[origin][end] == []


def test_a_tenth_is_held_out_and_a_held_out_destination_is_never_trained_on(grid):
    station_map = get_station_map(grid)
    training, held_out = ({*map(tuple, part)} for part in split_pairs(station_map))
    assert (len(training), len(held_out), training & held_out) == (216, 24, set())
    training, held_out = split_pairs(station_map, "destinations")
    examples = import_model_code("gat-next-hop")(
        create_config("gat-next-hop"), station_map
    ).examples(training)
    assert (len(held_out), set(examples[:, 1]) & set(held_out[:, 1])) == (2 * 15, set())


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *((model, "") for model in REFERENCE),
        ("gat-next-hop", "labels=imitation iterations=0 value_target=hops"),
        ("gat-change", "interchange_mask=false width=32"),
    ],
)
def test_each_model_learns(grid, learn, model, settings):
    def measure_greedy_score(steps):
        weights = learn(grid, model, f"steps={steps}", *settings.split())
        row = score_reference_model(
            import_model_code(model).build_router(weights, grid), BeamSettings(1)
        )
        return row["optimal" if model == "gat-next-hop" else "label_match"]

    before, after = measure_greedy_score(1), measure_greedy_score(150)
    assert after >= 0.7
    assert 1 - after < (1 - before) / 2


ALTERNATIVE_VALUES = {
    "width": "8", "steps": "4", "batch": "8", "learning_rate": "0.1", "weight_decay": "0.9",
    "iterations": "0", "heads": "2", "tied": "false", "dropout": "0.5", "split": "destinations",
    "station_embeddings": "false", "change_seconds": "900", "max_changes": "0",
    "label_smoothing": "0.3", "smooth_masked": "true", "labels": "imitation",
    "temperature_seconds": "600", "value_target": "hops", "scheduled_sampling": "1",
    "gru_feedback": "residual", "interchange_mask": "false",
}  # fmt: skip


@pytest.mark.parametrize("model", REFERENCE)
def test_every_setting_that_a_model_accepts_changes_what_it_learns(grid, learn, model):
    def train_parameters(*settings):
        weights = learn(grid, model, "steps=3", "label_smoothing=0.1", *settings)
        return b"".join(tensor.tobytes() for tensor in weights.parameters.values())

    baseline = train_parameters()
    assert train_parameters() == baseline
    for key in MODELS[model].settings:
        is_label_setting = model == "gat-next-hop" and key in ("change_seconds", "max_changes")
        prerequisites = ["labels=imitation"] * is_label_setting
        unchanged = train_parameters(*prerequisites) if prerequisites else baseline
        assert train_parameters(*prerequisites, f"{key}={ALTERNATIVE_VALUES[key]}") != unchanged, (
            key
        )


def test_a_network_too_small_to_split_is_refused(toy, learn):
    toy.tables = {name: toy.tables[name] for name in ("agency", "calendar", "stops")}
    toy.add_line("Shuttle", ["Ash", "Birch"], headway=10, hop_minutes=2)
    with pytest.raises(BadInput, match="too few pairs"):
        learn(toy.import_timetable(), "gat-line")


def test_smoothing_over_masked_options_leaves_an_irreducible_loss(grid):
    def compute_loss(*settings):
        model = ChangeModel(create_config("gat-change", settings=settings), get_station_map(grid))
        logits, legal = torch.tensor([[0.95, 0.05, 1]]).log(), np.array([[True, True, False]])
        return model.compute_choice_loss(logits, legal, np.array([0])).item()

    assert compute_loss("label_smoothing=0.1") == pytest.approx(0, abs=1e-6)
    assert compute_loss("label_smoothing=0.1", "smooth_masked=true") == pytest.approx(333, abs=1)


def test_hierarchical_failures_are_classified(toy, monkeypatch):
    """Red forks at Birch, and a label takes the quicker branch."""
    toy.add_stop("Loop", -1, -1)
    toy.add_line("Red2", ["Ash", "Birch", "Loop", "Cross"], headway=10, hop_minutes=5)
    toy.update_rows("trips", {"route_id": "Red2"}, route_id="Red")
    toy.tables["routes"].pop()
    station_map = get_station_map(toy.import_timetable())
    ash, birch, cross = get_station_indices(station_map, "Ash", "Birch", "Cross")
    direct, by_loop = station_map.legs_between[ash, cross]
    labels = {ash: {cross: [[direct]]}}
    monkeypatch.setattr("tubeplan.research.reference.scores.enumerate_routes", lambda *_: labels)
    router = ReferenceRouter(ChangeModel(create_config("gat-change", settings=SMALL), station_map))
    changing = [station_map.legs_between[ash, birch][0], station_map.legs_between[birch, cross][1]]
    answers = [[direct], [by_loop], changing, changing, [], [], []]
    beams = [[Hypothesis(router.model.get_prediction(a), list_leg_stations(a), a)] for a in answers]
    beams[2].append(beams[0][0])
    router.list_hypotheses = lambda *_: beams
    row = score_reference_model(router, BeamSettings(), np.array([[ash, cross]] * 7))
    expected = {"hierarchical": 1, "branch_ambiguity": 1, "unlabelled_routes": 2, "wrong_routes": 3}
    expected |= {"expansion_failures": 3, "label_match": 2, "in_beam": 3}
    assert {key: round(7 * row[key]) for key in expected} == expected


@pytest.mark.parametrize(
    ("model", "greedy", "beam"),
    [
        ("gat-next-hop", {"success": 1, "optimal": 0.9}, {"optimal": 0.998}),
        ("gat-change", {"label_match": 0.98}, {"in_beam": 0.995, "hierarchical": 0.98}),
        ("gat-line", {"label_match": 0.97}, {"in_beam": 0.99}),
        ("gat-station", {"label_match": 0.93}, {"in_beam": 0.99}),
    ],
)
def test_the_bundled_models_keep_their_scores(tube, model, greedy, beam):
    weights = load_weights(model)
    first_run = weights.record.get("started_from") or weights.config._asdict()
    assert all(
        getattr(create_config(model, "full"), key) == first_run[key]
        for key in MODELS[model].settings
    )
    router, held_out = load_router(model, tube), split_pairs(get_station_map(tube))[1]
    for width, minimums in (1, greedy), (5, beam):
        row = score_reference_model(router, BeamSettings(width), held_out[held_out[:, 1] % 10 == 0])
        assert {key: row[key] for key in minimums if row[key] < minimums[key]} == {}


@pytest.mark.parametrize("model", REFERENCE)
def test_journeys_are_on_real_trains_and_the_cheapest_is_first(tube, model):
    router = load_router(model, tube)
    assert plan_paths(router, tube, "Wood Green", "Cockfosters")[0][0] == [
        "Wood Green",
        "Cockfosters",
    ]
    found = plan_paths(router, tube, "Bank", "Paddington", option_count=3)
    assert len(found) > 1
    assert [seconds for _, seconds in found] == sorted(seconds for _, seconds in found)
    assert {(stations[0], stations[-1]) for stations, _ in found} == {("Bank", "Paddington")}
    assert plan_paths(router, tube, "Hainault", "Morden", max_changes=0) == []
    assert plan_paths(router, tube, "Bank", "Lewisham") == []


def test_a_route_of_stations_changes_where_no_train_runs_through(tube):
    found = plan_paths(load_router("gat-station", tube), tube, "Mill Hill East", "High Barnet")
    assert found[0][0] == ["Mill Hill East", *["Finchley Central"] * 2, "High Barnet"]


@pytest.mark.parametrize(
    ("method", "model"), [("route", "gat-next-hop"), ("itinerary", "gat-line")]
)
def test_the_planner_gives_typical_answers_and_refuses_what_they_cannot_serve(
    london, method, model
):
    plan = partial(getattr(london, method), model=model, at="2027-03-03 12:00")
    result = plan("Wood Green", "Cockfosters")
    journey = result.journeys[0]
    assert (journey.line_names, journey.depart, result.gap_minutes) == (["Piccadilly"], None, 0)
    for options in {"step_free": True}, {"explain": True}, {"modes": "dlr"}:
        with pytest.raises(BadInput, match=model):
            plan("Bank", "Oval", **options)


def test_weights_for_another_map_are_refused(toy):
    timetable = toy.import_timetable()
    with pytest.raises(BadInput, match="another network"):
        load_router("gat-line", timetable)
    toy.add_line("Green", ["Ash", "Gorse"], headway=10, hop_minutes=4)
    with pytest.raises(BadInput, match="another network"):
        load_router("gat-line", toy.import_timetable(), FORMAT_1)


@pytest.mark.parametrize("model", REFERENCE)
def test_weights_in_format_1_route_and_score_as_they_did(toy, model):
    recorded = load_weights(model, FORMAT_1).record["scores"]
    for timetable in read_timetable(FORMAT_1 / "toy.network"), toy.import_timetable():
        router = load_router(model, timetable, FORMAT_1)
        assert plan_paths(router, timetable, "Ash", "Gorse")[0][0] == [
            "Ash",
            "Cross",
            "Cross",
            "Gorse",
        ]
        for row, recorded_row in zip(score_beam_widths(router), recorded, strict=True):
            assert row.keys() >= recorded_row.keys()
            for key in ("pairs", "optimal", "label_match", "in_beam"):
                assert row[key] == recorded_row[key]
