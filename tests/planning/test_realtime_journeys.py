"""Every command and model plans on the realtime snapshot, and shows it."""

import json
import shutil
from pathlib import Path

import pytest
from toy_realtime import build_stop_update, build_trip_update, encode_message

from tubeplan import NoJourney, Planner

NOON = "2024-02-14 12:00"


@pytest.fixture
def planner(toy):
    toy.clear_trips().add_trip("feeder", "Ash 12:00, Birch 12:05, Cross 12:10")
    for trip_id, minute in (("early", 5), ("usual", 15), ("late", 45)):
        toy.add_trip(trip_id, f"Cross 12:{minute:02}, Fen 12:{minute + 10}", "Blue")
    return toy.create_planner()


@pytest.fixture
def write_updates(tmp_path):
    def write_message(*entities):
        (path := tmp_path / "updates.pb").write_bytes(encode_message(*entities))
        return {"at": NOON, "realtime": path}

    return write_message


@pytest.mark.parametrize(
    ("entity", "expected_minutes"),
    [
        pytest.param(build_trip_update("late"), 25, id="no change"),
        pytest.param(
            build_trip_update("feeder", build_stop_update("Birch", 420)), 55, id="a delay breaks it"
        ),
        pytest.param(
            build_trip_update("early", build_stop_update("Cross", 480)), 23, id="a delay makes one"
        ),
        pytest.param(build_trip_update("usual", relationship="CANCELED"), 55, id="a cancellation"),
    ],
)
def test_every_command_and_model_plans_on_the_snapshot(
    planner, write_updates, entity, expected_minutes
):
    options = write_updates(entity)
    results = [
        planner.route("Ash", "Fen", **options),
        planner.route("Ash", "Fen", model="exact", **options),
        planner.itinerary("Ash", "Fen", **options),
        *planner.batch([("Ash", "Fen")], **options),
    ]
    assert {each.journeys[0].minutes for each in results} == {expected_minutes}
    assert {each.optimum.minutes for each in results} == {expected_minutes}
    matrix = planner.matrix(["Ash"], ["Fen"], window=0, **options)
    assert matrix.minutes.item() == expected_minutes
    reach = planner.reach("Ash", 60, window=0, **options)
    assert {each.name: each.minutes for each in reach.stations}["Fen"] == expected_minutes
    assert all("updates matched" in " ".join(each.notices) for each in (*results, matrix, reach))


def test_a_leg_has_its_prediction_beside_the_planned_time(planner, write_updates, cli):
    path = write_updates(
        build_trip_update("feeder", build_stop_update("Birch", 60)),
        build_trip_update("usual", build_stop_update("Cross", 120)),
    )["realtime"]
    output = cli(
        "route", "Ash", "Fen", "--network", "toy", "--at", NOON, "--realtime", path, "--json"
    )
    feeder, onward = json.loads(output.stdout)["optimum"]["legs"]
    assert (feeder["realtime"], feeder["planned_depart"]) == (False, None)
    assert "Predicted to arrive 1 min late." in feeder["notices"]
    assert (onward["realtime"], onward["trip_ids"]) == (True, ["usual"])
    assert (onward["depart"][11:16], onward["planned_depart"][11:16]) == ("12:17", "12:15")


def test_a_board_lists_cancellations_apart_from_departures(planner, write_updates):
    extra = build_stop_update("Cross", "12:20"), build_stop_update("Fen", "12:30")
    options = write_updates(
        build_trip_update("early", build_stop_update("Cross", schedule_relationship="SKIPPED")),
        build_trip_update("usual", relationship="CANCELED"),
        build_trip_update("late", relationship="DELETED"),
        build_trip_update("feeder", relationship="CANCELED"),  # it terminates here
        build_trip_update("extra", *extra, relationship="NEW", route_id="Blue"),
    )
    board = planner.departures("Cross", window=60, **options)
    assert [(each.trip_ids, each.realtime, each.planned_depart) for each in board.departures] == [
        (("extra",), True, None)
    ]
    assert [(f"{each.depart:%H:%M}", *each.trip_ids, each.towards) for each in board.cancelled] == [
        ("12:05", "early", "Fen"),
        ("12:15", "usual", "Fen"),
    ]
    assert not planner.departures(
        "Cross", window=60, **options | {"at": "2024-02-15 12:00"}
    ).cancelled


def test_a_trip_whose_planned_times_are_past_can_be_boarded(planner, write_updates):
    options = write_updates(build_trip_update("feeder", build_stop_update("Ash", "18:30"))) | {
        "at": "2024-02-14 18:20"
    }
    assert planner.route("Ash", "Cross", **options).optimum.minutes == 20
    assert planner.departures("Ash", **options).departures[0].realtime


def test_no_journey_names_the_cancellation(planner, write_updates):
    options = write_updates(build_trip_update("feeder", relationship="CANCELED")) | {
        "at": "2024-02-14 11:00"
    }
    with pytest.raises(NoJourney, match="blocked by the delays and cancellations"):
        planner.route("Ash", "Fen", **options)


def test_a_network_in_an_older_format_says_that_it_needs_a_new_import(home, write_updates):
    (home / "networks").mkdir(parents=True)
    stored = next((Path(__file__).parents[1] / "format-2").rglob("*.network"))
    planner = Planner(Path(shutil.copy(stored, home / "networks")).stem)
    station = planner.network.stations[0].id
    expected = planner.departures(station, at=NOON).departures
    for options in (write_updates(build_trip_update("feeder")), {"at": NOON, "live": True}):
        board = planner.departures(station, **options)
        assert board.departures == expected
        assert "needs a new import" in " ".join(board.notices)
