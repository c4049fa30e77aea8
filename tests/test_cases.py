"""The worked cases beside the source data: each is a command with its expected result."""

import csv
import io
import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tubeplan.cli.app import app

CASES_DIRECTORY = Path(__file__).parents[2] / "shared/cases"
KINDS = ("timetable", "input", "london", "feeds", "trips")


def list_cases():
    paths = [CASES_DIRECTORY / kind / "cases.json" for kind in KINDS]
    return [
        pytest.param(path.parent, case, id=f"{path.parent.name}/{case['name']}")
        for path in paths
        if path.exists()
        for case in json.loads(path.read_text("utf-8"))
    ]


def run_command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def check_journey(result, key, expected):
    journey = result["optimum"]
    rides = [leg for leg in journey["legs"] if leg["lines"]]
    match key:
        case "depart" | "arrive":
            assert journey[key].startswith(expected)
        case "arrive_before":
            assert journey["arrive"] < expected
        case "arrive_after":
            assert journey["arrive"] > expected
        case "street_by":
            arrival = datetime.fromisoformat(journey["arrive"])
            at_street = arrival + timedelta(minutes=journey["way_out_minutes"])
            assert at_street <= datetime.fromisoformat(expected).replace(tzinfo=arrival.tzinfo)
        case "most_minutes":
            assert journey["minutes"] <= expected
        case "least_legs":
            assert len(journey["legs"]) >= expected
        case "changes":
            assert journey[key] == expected
        case "from":
            assert result[key] == expected
        case "towards":
            assert rides[0][key] == expected
        case "lines":
            assert [leg["lines"][0] for leg in rides] == expected
        case "modes":
            assert [leg["mode"] for leg in rides] == expected
        case "uses_mode":
            assert expected in [leg["mode"] for leg in rides]
        case "boards_not_at":
            assert expected not in [leg["stations"][0] for leg in rides]
        case "scheduled":
            assert {leg[key] for leg in rides} == {expected}
        case "fare_in":
            assert (journey["fare"] and journey["fare"]["amount"]) in expected
        case "has_fare":
            assert (journey["fare"] is not None) == expected
        case "not_by_train":
            assert not journey["legs"][-1]["lines"]
        case _:
            pytest.fail(f"unknown key {key}")


def check_output(stdout, key, expected):
    if key == "cell":
        *pair, low, high = expected
        (row,) = (row for row in csv.reader(io.StringIO(stdout)) if row[:2] == pair)
        assert low <= float(row[2]) <= high
    elif key == "departures":
        assert [each["depart"][11:16] for each in json.loads(stdout)[key]] == expected
    else:
        check_journey(json.loads(stdout), key, expected)


@pytest.mark.parametrize(("directory", "case"), list_cases())
def test_case(monkeypatch, directory, case):
    monkeypatch.chdir(directory)
    expected, options = dict(case["right"]), []
    refusal = expected.pop("or_refused_naming", None)
    if feeds := [case["feed"]] if "feed" in case else case.get("feeds"):
        options += ["--network", "case"]
        result = run_command("network", "import", *feeds, "--name", "case")
        if refusal and result.exit_code == 2:
            assert refusal in result.stderr
            return
        assert result.exit_code == 0, result.stderr
    result = run_command(*case["args"], *options, *["--json"] * ("cell" not in expected))
    if expected.get("not_by_train") and result.exit_code == 1:
        return
    assert result.exit_code == expected.pop("exit", 0), result.stderr
    assert expected.pop("mentions", "").lower() in result.output.lower()
    for key, value in expected.items():
        check_output(result.stdout, key, value)
