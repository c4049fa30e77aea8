"""GTFS-Realtime alerts, through journeys and boards."""

import pytest
from toy_realtime import build_alert, encode_message, to_timestamp

from tubeplan import NoJourney

NOON = "2024-02-14 12:00"


@pytest.fixture
def planner(toy):
    toy.tables["agency"][0]["agency_id"] = "toy"
    return toy.create_planner()


@pytest.fixture
def get_options(tmp_path):
    def write_message(*entities):
        (path := tmp_path / "alerts.pb").write_bytes(encode_message(*entities))
        return {"at": NOON, "realtime": path}

    return write_message


def list_leg_notices(result):
    return [list(leg.notices) for leg in result.optimum.legs]


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ([{"route_id": "Red"}], [True, False]),
        ([{"route_id": "Red"}, {"stop_id": "Fen"}], [True, True]),
        ([{"route_id": "Red", "stop_id": "Fen"}], [False, False]),
        ([{"route_id": "Blue", "stop_id": "Cross"}], [False, True]),
        ([{"route_id": "Red", "direction_id": 0}], [True, False]),
        ([{"route_id": "Red", "direction_id": 1}], [False, False]),
        ([{"route_id": "Red", "agency_id": "other"}], [False, False]),
        ([{"route_id": "Red", "route_type": 3}], [False, False]),
        ([{"route_id": "Green"}, {"stop_id": "Birch"}, {}], [False, False]),
        ([{"trip": {"trip_id": "Red-0-720"}}], [True, False]),
        ([{"trip": {"trip_id": "Red-0-720", "start_date": "20240215"}}], [False, False]),
        ([{"trip": {"trip_id": "Red-0-730"}}], [False, False]),
    ],
)
def test_fields_are_joined_by_and_and_entities_by_or(planner, get_options, selectors, expected):
    options = get_options(build_alert("Mind the gap", *selectors, effect="OTHER_EFFECT"))
    notices = list_leg_notices(planner.route("Ash", "Fen", **options))
    assert notices == [["Mind the gap"] * each for each in expected]


def test_no_service_on_a_route_or_agency_is_only_shown(planner, get_options):
    options = get_options(
        build_alert("No Red", {"route_id": "Red"}), build_alert("Strike", {"agency_id": "toy"})
    )
    result = planner.route("Ash", "Elm", **options)
    assert f"{result.optimum.arrive:%H:%M}" == "12:08"
    assert list_leg_notices(result) == [["No Red"]]
    assert "Strike" in result.notices
    assert {"No Red", "Strike"} <= set(planner.departures("Ash", **options).notices)
    assert "No Red" not in planner.departures("Fen", **options).notices


def test_no_service_closes_a_stop_during_its_period(planner, get_options):
    options = get_options(build_alert("Flooded", {"stop_id": "Birch"}, period=("11:00", "13:00")))
    assert f"{planner.route('Ash', 'Cross', **options).optimum.arrive:%H:%M}" == "12:04"
    result = planner.route("Ash", "Birch", **options)
    assert f"{result.optimum.arrive:%H:%M}" == "13:02"
    assert 'The agency says: "Flooded"' in result.notices
    with pytest.raises(NoJourney, match="Demolished"):
        planner.route(
            "Ash", "Birch", **get_options(build_alert("Demolished", {"stop_id": "Birch"}))
        )


def test_a_stop_closed_for_one_route_stays_open_for_another(planner, get_options):
    options = get_options(build_alert("Closed", {"stop_id": "Cross", "route_id": "Blue"}))
    assert {each.line for each in planner.departures("Cross", **options).departures} == {"Red"}


def test_the_impact_period_wins_over_the_communication_period(planner, get_options):
    periods = {
        "communication_period": [{"start": to_timestamp("06:00")}],
        "impact_period": [{"start": to_timestamp("15:00")}],
    }
    options = get_options(build_alert("Closing", {"stop_id": "Birch"}, **periods))
    assert f"{planner.route('Ash', 'Birch', **options).optimum.arrive:%H:%M}" == "12:02"


@pytest.mark.parametrize(
    ("descriptor", "period"),
    [({"start_date": "20240214"}, None), ({}, ("11:00", "13:00")), ({}, None)],
)
def test_no_service_cancels_a_trip_on_one_date(planner, get_options, descriptor, period):
    selector = {"trip": {"trip_id": "Red-0-720", **descriptor}}
    options = get_options(build_alert("No driver", selector, period=period))
    assert f"{planner.route('Ash', 'Elm', **options).optimum.depart:%H:%M}" == "12:10"
    (cancelled,) = planner.departures("Ash", **options).cancelled
    assert (f"{cancelled.depart:%H:%M}", cancelled.notices) == ("12:00", ("No driver",))
    tomorrow = planner.route("Ash", "Elm", **options | {"at": "2024-02-15 12:00"})
    assert f"{tomorrow.optimum.depart:%H:%M}" == "12:00"


def test_no_service_for_a_trip_at_a_stop_skips_that_call(planner, get_options):
    options = get_options(
        build_alert("Fast", {"trip": {"trip_id": "Red-0-720"}, "stop_id": "Birch"})
    )
    arrivals = [planner.route("Ash", end, **options).optimum.arrive for end in ("Birch", "Elm")]
    assert [f"{arrival:%H:%M}" for arrival in arrivals] == ["12:12", "12:08"]


def test_the_text_of_an_alert_is_not_interpreted(planner, get_options, cli):
    text = "[red]Late[/blink] \x1b[2J\x9b0m\n<b>now</b>"
    path = get_options(build_alert(text, {"route_id": "Red"}, {"stop_id": "Ash"}, effect="DETOUR"))[
        "realtime"
    ]
    for command in (["route", "Ash", "Elm"], ["departures", "Ash"]):
        output = cli(*command, "--network", "toy", "--at", NOON, "--realtime", path).stdout
        assert "[red]Late[/blink] [2J 0m <b>now</b>" in output
        assert "\x1b" not in output
