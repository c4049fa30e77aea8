"""Following journeys through a history."""

import json
from datetime import date

import numpy as np
import pytest
from toy_history import build_railway, list_history_rows, write_history

from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.research.delay.actual_times import ActualTimes
from tubeplan.research.delay.history import read_history
from tubeplan.research.delay.replay import create_exact_strategy, replay_journey, sample_requests
from tubeplan.routing.exact import find_optimum

DAY = date(2024, 2, 1)


@pytest.mark.parametrize(
    ("delays", "real_minutes", "missed", "hindsight_minutes"),
    [
        ({}, 75, False, 75),
        ({"feeder-9-30": 1, "onward-9": 0}, 75, False, 75),  # exactly two minutes to change
        ({"feeder-9-30": 2}, 135, True, 75),
        ({"feeder-9-30": 5, "onward-9": 4}, 79, False, 79),  # the connection is late too
        ({"feeder-9-30": 70, "onward-10": None}, 195, True, 75),
        ({"onward-9": None}, 135, True, 135),
        ({"feeder-9-30": None}, 135, False, 75),  # a first trip is no connection
    ],
)
def test_a_miss_leads_to_a_new_plan(toy, tmp_path, delays, real_minutes, missed, hindsight_minutes):
    timetable = build_railway(toy).import_timetable()
    rows = list_history_rows(toy, 1, lambda _, trip_id: delays.get(trip_id, 0))
    actual = ActualTimes(
        read_history(write_history(tmp_path / "history.csv", rows), timetable), DAY
    )
    network = FilteredNetwork(timetable)
    requests = sample_requests(timetable, DAY, 50, np.random.default_rng(0))
    request = next(each for each in requests if each.origin.name == "Ash")
    request = request._replace(time=timetable.calendars[0].get_day_start(DAY) + 9 * 3600)
    replay = replay_journey(network, actual, request, create_exact_strategy(network))
    assert (replay.real_seconds / 60, replay.missed_connection) == (real_minutes, missed)
    best = find_optimum(FilteredNetwork(actual.build_timetable()), request)
    assert best.seconds / 60 == hindsight_minutes


def test_bench_compares_the_controls_on_the_same_journeys(toy, cli, tmp_path):
    build_railway(toy).import_timetable()
    rows = list_history_rows(toy, 2, lambda _, trip_id: 4 * trip_id.startswith("feeder"))
    options = "--network", "toy", "--history", write_history(tmp_path / "history.csv", rows)
    arguments = "bench", "--only", "replay", *options, "--journeys", 40
    report = json.loads(cli(*arguments, "--json").stdout)
    optimum, buffer, pooled, bundled, hindsight = report["rows"]
    assert {row["journeys"] for row in report["rows"]} == {40}
    assert (optimum["missed"], buffer["missed"], hindsight["missed"]) == (1, 0, 0)
    assert buffer["scenario"] == "fixed buffer, best: 2 min"
    for row in (pooled, bundled):
        low, high = row["saved_interval"]
        assert 0 < low < row["minutes_saved"] < high
        assert row["minutes_saved"] <= hindsight["minutes_saved"]
        assert row["minutes_saved"] == pytest.approx(optimum["real_minutes"] - row["real_minutes"])
    assert pooled["crps_gain"] == pytest.approx(0, abs=1e-3)
    assert "Left out: trained weights" in cli(*arguments).stdout


def test_replay_options_go_together(cli):
    assert "needs --history" in cli("bench", "--only", "replay", exit_code=2).stderr
    assert "separately" in cli("bench", "--history", "x", "--model", "change", exit_code=2).stderr
