"""The default models: their bundled weights, their search, and their handling of other weights."""

import json
import shutil
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import safetensors.numpy

from tubeplan import Planner
from tubeplan.models.policy.encoder import UNREACHABLE_COST, compute_values, create_encoder
from tubeplan.models.policy.features import FEATURE_COUNT
from tubeplan.models.registry import DEFAULT_MODELS, import_model_code, load_router
from tubeplan.models.weights import BUNDLED_WEIGHTS, load_weights, save_weights
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.research.controls import create_control
from tubeplan.research.requests import (
    compute_best_costs,
    create_station_request,
    list_held_out_stations,
)
from tubeplan.research.training import dataset
from tubeplan.research.training.generated import FIRST_DAY, STYLES, generate_timetable
from tubeplan.research.training.recipes import create_config
from tubeplan.routing import all_pairs, exact, typical
from tubeplan.routing.exact import ExactRouter
from tubeplan.routing.objective import COST_UNIT

FORMAT_1 = Path(__file__).parents[1] / "format-1"
AT = "2027-03-03 12:00"
NOON = int(datetime(2027, 3, 3, 12, tzinfo=ZoneInfo("Europe/London")).timestamp())
each_model = pytest.mark.parametrize("model", DEFAULT_MODELS)


@pytest.fixture(scope="module")
def network(london):
    return FilteredNetwork(london.network).rail


def create_request(network, origin, destination, **overrides):
    labels = network.timetable.station_columns.label.tolist()
    return create_station_request(
        network, labels.index(origin), labels.index(destination), NOON
    )._replace(**overrides)


def compute_costs(router, network, requests):
    return compute_best_costs(network, requests, [f.paths for f in router.plan(network, requests)])


@each_model
def test_bundled_weights_come_from_the_full_recipe(model):
    weights = load_weights(model)
    assert weights.config == create_config(model, "full")
    assert weights.record["scores"]


def encode_request(network, request):
    graph = typical.get_backward_graph(
        network, network.get_frequency_graph(NOON), request.penalties
    )
    encoder = create_encoder(load_weights("next-hop").parameters)
    return graph, compute_values(encoder, graph, network.stop_count, request.egress_legs, 1).ravel()


def test_the_encoder_has_learned_the_typical_cost_to_go(network):
    request = create_request(network, "Brixton", "Epping")
    expected = (typical.get_tree(network, request).weights / COST_UNIT / 60).clip(
        max=UNREACHABLE_COST
    )
    assert encode_request(network, request)[1] == pytest.approx(expected, abs=0.02)


@pytest.mark.torch
def test_torch_and_the_kernel_agree_on_the_encoder(network):
    torch = pytest.importorskip("torch")
    from tubeplan.research.training.relaxation import UNREACHED, Relax

    request = create_request(network, "Brixton", "Epping")
    request = request._replace(egress_legs=request.egress_legs[:1])
    graph, values = encode_request(network, request)
    dense = torch.full((graph.node_count,), UNREACHED)
    dense[request.egress_legs[0].stop] = 0
    source_nodes = np.arange(graph.node_count).repeat(np.diff(graph.indptr))
    edges = torch.tensor(np.stack([graph.heads, source_nodes]))
    minutes = torch.tensor(graph.weights / COST_UNIT / 60).float()
    relax = Relax(
        {name: torch.tensor(each) for name, each in load_weights("next-hop").parameters.items()}
    )
    for _ in range(30):
        dense = relax(dense, edges, minutes)
    assert values == pytest.approx(dense.numpy().clip(max=UNREACHABLE_COST), abs=0.01)


@pytest.mark.torch
@each_model
def test_the_torch_module_and_the_query_path_agree(model):
    torch = pytest.importorskip("torch")
    variant, parameters = import_model_code(model), load_weights(model).parameters
    module = variant.create_module(
        {name: torch.from_numpy(array) for name, array in parameters.items()}
    )
    assert isinstance(module, torch.nn.Module)
    assert len(list(module.parameters())) == len(parameters)
    features, parent = (
        np.random.default_rng(0).random((6, FEATURE_COUNT), np.float32),
        np.arange(6) // 2,
    )
    outputs = []
    for heads, inputs in (variant(parameters), features), (module, torch.from_numpy(features)):
        hidden_state = heads.create_hidden_state(3)
        if hidden_state is not None:
            hidden_state = heads.update_hidden_state(
                hidden_state, heads.forward(inputs, hidden_state, parent)[2][::2]
            )
        outputs.append([each.tolist() for each in heads.forward(inputs, hidden_state, parent)[:2]])
    assert np.allclose(*outputs, rtol=1e-3, atol=1e-3)


@each_model
def test_a_model_never_runs_the_exact_search(network, model, monkeypatch):
    variants = {}, {"typical": True}, {"arrive_by": True}, {"max_changes": 1}, {"option_count": 5}
    requests = [create_request(network, "Brixton", "Epping", **variant) for variant in variants]
    optimum = compute_costs(ExactRouter(), network, requests)
    for module, name in (
        (exact, "create_search"),
        (typical, "search_from_legs"),
        (all_pairs, "StoredTable"),
    ):
        monkeypatch.delattr(module, name)
    uncached_network = FilteredNetwork(network.timetable).rail
    assert (
        compute_costs(load_router(model, network.timetable), uncached_network, requests).tolist()
        == optimum.tolist()
    )


@each_model
@pytest.mark.parametrize("style", [STYLES[0], STYLES[2]])
def test_model_finds_a_journey_whenever_one_exists(model, style):
    random = np.random.default_rng(2031)
    timetable = generate_timetable(random, style)
    network, day = (
        FilteredNetwork(timetable),
        timetable.calendars[0].get_day_start(FIRST_DAY) + 3 * 86_400,
    )
    served = np.unique(timetable.stop_station[timetable.trips.call_stop])
    requests = [
        create_station_request(
            network, *random.choice(served, 2, replace=False).tolist(), day + 1790 * at
        )._replace(arrive_by=at % 3 == 0, max_changes=1 if at % 5 == 0 else None)
        for at in range(48)
    ]
    optimum = compute_costs(ExactRouter(), network, requests)
    found = compute_costs(load_router(model, timetable), network, requests)
    assert np.isfinite(optimum).sum() > 30
    assert np.isfinite(found).tolist() == np.isfinite(optimum).tolist()
    assert (found >= optimum).all()
    assert (found == optimum).mean() >= 0.95


@each_model
def test_the_model_sees_the_connection_that_typical_waits_hide(toy, model):
    """By Birch is typically quicker, but at noon its connection has just gone."""
    toy.clear_trips()
    for hour in range(8, 20):
        toy.add_trip(f"a{hour}", f"Ash {hour}:00, Birch {hour}:10", "A")
        toy.add_trip(f"b{hour}", f"Birch {hour}:05, Elm {hour}:15", "B")
        toy.add_trip(f"c{hour}", f"Ash {hour}:00, Fen {hour}:15", "C")
        toy.add_trip(f"d{hour}", f"Fen {hour}:25, Elm {hour}:40", "D")
    planner = toy.create_planner()
    plan = planner.route if model == "next-hop" else planner.itinerary
    assert plan("Ash", "Elm", at="2024-02-07 12:00", beam=1).journeys[0].line_names == ["C", "D"]
    network, noon = (
        FilteredNetwork(planner.network),
        int(datetime(2024, 2, 7, 11, tzinfo=ZoneInfo("UTC")).timestamp()),
    )
    sum_control = create_control("sum", load_router(model, planner.network, beam=1))
    assert compute_costs(
        sum_control, network, [create_request(network, "Ash", "Elm", time=noon)]
    ) == [(75 + 2) * 60]


def test_an_answer_does_not_depend_on_the_rest_of_its_batch(network):
    random, router = np.random.default_rng(0), load_router("change", network.timetable)
    pairs = random.choice(
        network.timetable.list_stations("tube", "rail"), (20, 2), replace=False
    ).tolist()
    requests = [
        create_station_request(network, *pair, NOON + 60 * at) for at, pair in enumerate(pairs)
    ]
    requests += [request._replace(typical=True) for request in requests]
    single_costs = [compute_costs(router, network, [request])[0] for request in requests]
    assert compute_costs(router, network, requests).tolist() == single_costs


@pytest.mark.parametrize("typical", [False, True])
def test_options_take_other_lines(london, typical):
    result = london.itinerary("Brixton", "Canary Wharf", at=AT, typical=typical)
    assert len({tuple(journey.line_names) for journey in result.journeys}) >= 2


@pytest.mark.parametrize("when", [{"at": AT}, {"arrive_by": AT}, {"at": AT, "typical": True}])
def test_the_explanation_follows_the_journey(london, when):
    result = london.itinerary("Brixton", "Epping", explain=True, beam=1, **when)
    choices, rides = result.explanation, result.journeys[0].rides
    chosen = [move for choice in choices for move in choice.moves if move.chosen]
    chosen = chosen[::-1] if choices[0].backwards else chosen
    assert choices[0].backwards == ("arrive_by" in when)
    assert [(m.board, m.alight) for m in chosen] == [(r.stations[0], r.stations[-1]) for r in rides]
    assert all(set(move.lines) & set(ride.lines) for move, ride in zip(chosen, rides, strict=True))
    for choice in choices:
        assert sum(move.probability for move in choice.moves) == pytest.approx(1, abs=1e-3)
        assert [move.kept for move in choice.moves].count(True) == 1
    assert json.loads(json.dumps(result.to_dict()))["explanation"][0]["moves"][0]["lines"]
    assert "explanation" not in london.itinerary("Brixton", "Epping", **when).to_dict()


def test_explain_is_printed(cli):
    output = cli("route", "Wood Green", "Cockfosters", "--at", AT, "--explain").stdout
    assert "*  17.0 min  Piccadilly Wood Green → Cockfosters" in output


def test_optimum_is_recommended_when_the_model_fails(london, tmp_path, cli):
    untrained = create_control("untrained", load_router("next-hop", london.network)).heads.weights
    save_weights(load_weights("next-hop")._replace(parameters=untrained), tmp_path)
    result = Planner(weights=tmp_path).route("Brixton", "Epping", at=AT)
    assert result.gap_minutes != 0
    assert result.recommended.line_names == result.optimum.line_names
    assert (
        "Theydon Bois"
        in cli("route", "Brixton", "Epping", "--at", AT, "--weights", tmp_path).stdout
    )


def save_resized_weights(path):
    weights = load_weights("next-hop")
    save_weights(weights._replace(config=weights.config._replace(width=8)), path.parent)


def create_metadata_writer(**metadata):
    return lambda path: safetensors.numpy.save_file({"x": np.ones(1)}, path, metadata or None)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (Path.unlink, "no next-hop weights"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "damaged or truncated"),
        (
            lambda path: shutil.copy(BUNDLED_WEIGHTS / "change.safetensors", path),
            "holds the change",
        ),
        (save_resized_weights, "should have shape"),
        (create_metadata_writer(), "not written by tubeplan"),
        (create_metadata_writer(tubeplan=json.dumps({"format": 99})), "Upgrade tubeplan"),
    ],
)
def test_bad_weights_get_a_clear_error(tmp_path, cli, corrupt, message):
    corrupt(Path(shutil.copy(BUNDLED_WEIGHTS / "next-hop.safetensors", tmp_path)))
    assert message in cli("route", "Bank", "Oval", "--weights", tmp_path, exit_code=2).stderr


@each_model
@pytest.mark.parametrize("typical", [False, True])
def test_weights_in_format_1_still_route(home, model, typical):
    """Never regenerate these files: they stand for what users have stored."""
    shutil.copytree(FORMAT_1, home / "networks")
    planner = Planner("toy", FORMAT_1)
    (result,) = planner.batch([("Ash", "Gorse")], model=model, at=AT, typical=typical)
    assert (result.journeys[0].line_names, result.gap_minutes) == (["Red", "Blue"], 0)


def test_dataset_has_no_held_out_destination(monkeypatch):
    timetable, destinations = generate_timetable(np.random.default_rng(0), STYLES[2]), set()

    def record_request(network, origin, destination, *arguments):
        destinations.add(destination)
        return create_station_request(network, origin, destination, *arguments)

    monkeypatch.setattr(dataset, "create_station_request", record_request)
    monkeypatch.setattr(dataset, "OWN_NETWORK_SHARE", 1)
    config = create_config("next-hop", settings=["journeys=150"])
    examples = dataset.build_dataset(
        load_weights("next-hop").parameters, timetable, config, lambda *_: None
    )
    assert len(destinations) > 10
    assert destinations.isdisjoint(list_held_out_stations(timetable).tolist())
    assert (np.minimum.reduceat(examples.regret_seconds, examples.choice_indptr[:-1]) == 0).all()


@pytest.mark.torch
def test_both_models_train_on_a_small_network_and_then_route(toy, cli, tmp_path):
    toy.create_planner()
    settings = "--set", "journeys=150", "--set", "steps=150", "--set", "polish_steps=60"
    cli("train", "--network", "toy", "--out", tmp_path / "run", *settings)
    planner = Planner("toy", tmp_path / "run")
    for plan in planner.route, planner.itinerary:
        assert plan("Ash", "Gorse", at="2024-02-07 12:00").gap_minutes == 0
    refused = cli("train", "--model", "change", "--start-from", FORMAT_1, exit_code=2)
    assert "older design" in refused.stderr
