"""`--live` requests for TfL's status, against a mock server."""

import json
from datetime import date, timedelta

import pytest
from toy_status import NOON, build_line_status

from tubeplan import Planner


def plan_live():
    return Planner().route("Wood Green", "Cockfosters", at=NOON, live=True)


def test_live_status_is_applied_after_a_429(tfl):
    replies = iter([429, build_line_status(2, "Suspended today")])
    tfl.respond = lambda path: next(replies) if path.startswith("/Line/Mode") else []
    assert "Suspended today" in " ".join(plan_live().notices)


def test_live_status_for_a_later_date_requests_that_date(tfl):
    day = date.today() + timedelta(9)
    reply = build_line_status(4, "Works that day", category="PlannedWork")
    reply[0]["lineStatuses"][0]["validityPeriods"] = [
        {"fromDate": f"{day}T04:00", "toDate": f"{day}T23:00"}
    ]
    path_suffix = f"/Status/{day - timedelta(1)}/to/{day + timedelta(2)}"
    tfl.respond = lambda path: reply if path.endswith(path_suffix) and "piccadilly" in path else []
    result = Planner().route("Oval", "Euston", at=f"{day} 12:00", live=True)
    assert "Works that day" in " ".join(result.notices)


def test_a_wrong_key_is_named(tfl, monkeypatch):
    monkeypatch.setenv("TFL_APP_KEY", "wrong")
    tfl.respond = lambda path: 429
    assert "TFL_APP_KEY" in plan_live().notices[0]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(429, "429"), (500, "500"), ("stall", "did not answer"), (b"[{", "not valid JSON")],
)
def test_a_failed_request_gives_a_notice_without_the_key(tfl, cli, monkeypatch, reply, cause):
    monkeypatch.setenv("TFL_APP_KEY", "s3cret")
    monkeypatch.setattr("tubeplan.realtime.tfl_client.LIVE_TIMEOUT_SECONDS", 0.5)
    tfl.respond = lambda path: reply
    result = cli("route", "Wood Green", "Cockfosters", "--at", NOON, "--live", "--json")
    (notice,) = json.loads(result.stdout)["notices"]
    assert notice.startswith("TfL could not be reached")
    assert cause in notice
    assert "s3cret" not in result.output
    assert {(headers["app_key"], "s3cret" in path) for path, headers in tfl.requests} == {
        ("s3cret", False)
    }


def test_no_request_is_made_without_live(tfl):
    assert Planner().route("Wood Green", "Cockfosters", at=NOON).journeys
    assert not tfl.requests


def test_recorded_replies(tfl, source_data):
    files = {"Line": "lines-part-suspended", "StopPoint": "stations", "Disruptions": "lifts"}
    directory = source_data / "status"
    tfl.respond = lambda path: (directory / f"{files[path.split('/')[1]]}.json").read_bytes()
    result = Planner().route("Wood Green", "Oakwood", at="2025-11-13 18:00", live=True)
    assert "between Cockfosters and Arnos Grove" in " ".join(result.notices)
    strike = {"at": "2026-04-22 15:00", "status": directory / "lines-strike-day.json"}
    assert "Central" not in Planner().route("Bank", "Holborn", **strike).recommended.line_names
    for ends in (("Epping", "Mile End"), ("Newbury Park", "Leyton"), ("Greenford", "White City")):
        assert Planner().route(*ends, **strike).recommended.line_names == ["Central"]
    works = {
        "at": "2023-10-22 12:00",
        "status": directory / "lines-planned-works.json",
        "modes": "dlr",
    }
    assert Planner().route("Bank", "Lewisham", **works).recommended.minutes < 45
    assert Planner().route("Bank", "Beckton", **works).recommended.minutes > 12 * 60
