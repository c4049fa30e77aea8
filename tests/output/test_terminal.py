"""Journeys and boards as the terminal shows them."""

import json
from datetime import timedelta

import pytest

from tubeplan import BadInput, Typical
from tubeplan.output.board import show_board
from tubeplan.output.terminal import show_itinerary, show_route

AT = "2024-02-14 12:00"


def shift(record, minutes, *fields):
    delta = timedelta(minutes=minutes)
    return record._replace(**{field: getattr(record, field) + delta for field in fields})


def replace_journey(result, journey):
    return result._replace(journeys=(journey,), optimum=journey, recommended=journey)


@pytest.fixture
def planner(toy):
    return toy.create_planner()


@pytest.fixture
def result(planner):
    return planner.itinerary("Ash", "Gorse", at=AT, model="exact")._replace(
        typical=None, notices=()
    )


@pytest.fixture
def render(planner, capsys):
    def render_lines(show, value, **options):
        show(planner.network, value, **options)
        return capsys.readouterr().out.splitlines()

    return render_lines


def test_the_options_come_first_and_then_the_steps_in_time_order(render, result):
    assert render(show_itinerary, result) == [
        "Ash → Gorse · Wed 14 Feb 2024",
        "",
        "1  12:00 → 12:12  12 min  Red \u203a Blue",
        "",
        "12:00  Red towards Elm · 2 stops · every 10 min",
        "12:04  Change at Cross · takes 1 min",
        "12:09  Blue towards Gorse · 1 stop · every 6 min",
        "12:12  Arrive at Gorse",
        "",
        "         optimum",
        "arrives  12:12    RAPTOR",
    ]
    assert "12:02  ┃ Birch" in render(show_route, result)


def test_a_bus_leg_names_its_stop_and_a_prediction_its_planned_time(render, result):
    first, second = result.optimum.legs
    first = shift(first, 3, "depart")._replace(
        mode="bus", platform="C", realtime=True, planned_depart=first.depart
    )
    journey = result.optimum._replace(legs=(first, second._replace(platform="2")))
    assert render(show_itinerary, replace_journey(result, journey))[4:7] == [
        "12:03  Red bus towards Elm · live, planned 12:00 · 2 stops · every 10 min",
        "       From Ash, stop C",
        "12:04  Change at Cross to platform 2 · takes 1 min",
    ]


def test_options_on_the_same_lines_are_distinguished_and_risks_named(render, result):
    first, second = result.optimum.legs
    second = second._replace(
        stations=("Dale", "Gorse"),
        station_ids=("Dale", "Gorse"),
        miss_probability=0.25,
        fallback_arrive=second.arrive + timedelta(minutes=30),
    )
    other = result.optimum._replace(legs=(first, second))
    lines = render(show_itinerary, result._replace(journeys=(result.optimum, other)))
    assert lines[3].endswith("Blue  via Dale, 25% miss a change")


def test_the_table_names_another_period(render, result):
    typical = Typical(14.5, 14, "floyd-warshall", "weekday 07:00-10:00")
    assert render(show_itinerary, result._replace(model="change", typical=typical))[-3:] == [
        "                 change model  optimum",
        "arrives          12:12         12:12     RAPTOR",
        "typical by rail  14.5 min      14.0 min  Floyd\u2013Warshall, weekday 07:00-10:00",
    ]


@pytest.mark.parametrize("width", [50, 80])
def test_the_table_shows_the_recommended_journey_and_the_optimum(
    render, planner, result, monkeypatch, width
):
    monkeypatch.setenv("COLUMNS", str(width))
    later = planner.route("Ash", "Gorse", at="2024-02-14 12:10", model="exact").optimum
    optimum = result.optimum._replace(expected_minutes=result.optimum.minutes + 20)
    recommended = later._replace(expected_minutes=later.minutes + 1)
    lines = render(show_itinerary, result._replace(optimum=optimum, recommended=recommended))
    assert lines[2].startswith("1  12:10 → 12:18")
    assert [line.split() for line in lines[-4:]] == [
        ["recommended", "optimum"],
        ["leaves", "12:10", "12:00"],
        ["arrives", "12:18", "12:12", "RAPTOR"],
        ["on", "average", "about", "12:19", "about", "12:32", "with", "delays"],
    ]


def test_a_window_lists_departures_in_order_and_any_has_its_steps(render, planner):
    result = planner.itinerary("Ash", "Elm", at=AT, window=20, model="exact")
    lines = render(show_itinerary, result, is_window=True, option_number=2)
    assert [line[:8] for line in lines[2:5]] == ["1  12:00", "2  12:10", "3  12:20"]
    assert lines[lines.index("Option 2") + 1].startswith("12:10  Red")
    with pytest.raises(BadInput, match="3 options"):
        render(show_itinerary, result, option_number=4)


def test_a_board_lists_predictions_and_cancellations_in_time_order(render, planner):
    board = planner.departures("Ash", at=AT, window=20)
    first, second, third = board.departures
    first = shift(first, 12, "depart")._replace(realtime=True, planned_depart=first.depart)
    board = board._replace(departures=(first, third), cancelled=(second,), notices=("[b]\x1b[0m",))
    assert render(show_board, board)[1:] == [
        "! [b] [0m",
        "",
        "12:10  Red  Elm · cancelled · eastbound",
        "12:12  Red  Elm · live, planned 12:00 · eastbound",
        "12:20  Red  Elm · eastbound",
    ]


def test_watch_refreshes_the_board_until_interrupted(planner, cli, monkeypatch):
    intervals = []

    def sleep(seconds):
        intervals.append(seconds)
        if len(intervals) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("time.sleep", sleep)
    arguments = "departures", "Ash", "--network", "toy", "--at", AT, "--watch", "--json"
    lines = cli(*arguments, exit_code=130).stdout.splitlines()
    assert [json.loads(line)["station"] for line in lines] == ["Ash"] * 3
    assert intervals == [30] * 3
