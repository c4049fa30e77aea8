"""Saved TfL status replies, through London's journeys and boards."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_status import NOON, build_line_status, has_direct_ride

from tubeplan import BadInput, NoJourney
from tubeplan.realtime.builder import RealtimeData, build_snapshot
from tubeplan.realtime.tfl_status import parse_status

BEYOND_ARNOS_GROVE = ["940GZZLUASG", "940GZZLUSGT", "940GZZLUOAK", "940GZZLUCKS"]


def format_arrival(result):
    return f"{result.recommended.arrive:%d %H}"


def test_a_part_suspension_removes_only_its_section_for_the_rest_of_the_day(plan_with_status):
    reply = build_line_status(3, "Track fault", BEYOND_ARNOS_GROVE)
    assert format_arrival(plan_with_status(reply, destination="Arnos Grove")) == "03 12"
    result = plan_with_status(reply)
    assert format_arrival(result) in ("04 05", "04 06")
    assert "Track fault" in " ".join(result.notices)


def test_planned_works_end_at_their_end_date(plan_with_status):
    assert (
        format_arrival(
            plan_with_status(build_line_status(5, "Works", BEYOND_ARNOS_GROVE, "PlannedWork"))
        )
        == "03 13"
    )


@pytest.mark.parametrize(
    ("category", "is_now", "expected"),
    [
        ("Event", None, "03 13"),
        ("Information", None, "03 13"),
        ("RealTime", False, "03 13"),
        ("RealTime", True, "04 0"),
    ],
)
def test_the_end_of_any_planned_status_is_binding(plan_with_status, category, is_now, expected):
    reply = build_line_status(3, "Closed", BEYOND_ARNOS_GROVE, category)
    reply[0]["lineStatuses"][0]["validityPeriods"][0]["isNow"] = is_now
    assert format_arrival(plan_with_status(reply)).startswith(expected)


@pytest.mark.parametrize(
    "reply",
    [
        [{"atcoCode": "940GZZLUCGN", "type": "Exit Only", "description": "Crowding"}],
        build_line_status(12, "Crowding", ["940GZZLUCGN"]),
    ],
)
def test_an_exit_only_station_is_alighted_at_but_not_boarded_at(plan_with_status, reply):
    result = plan_with_status(reply, "Covent Garden", "Cockfosters")
    assert result.optimum.rides[0].stations[0] != "Covent Garden"
    assert "Covent Garden is treated as exit only" in " ".join(result.notices)
    assert plan_with_status(reply, "Cockfosters", "Covent Garden").optimum.line_names == [
        "Piccadilly"
    ]


def test_a_closure_applies_to_the_trains_that_run_during_it(plan_with_status):
    reply = build_line_status(5, "Works", BEYOND_ARNOS_GROVE, "PlannedWork")
    assert format_arrival(plan_with_status(reply, at="2027-03-03 08:30")) == "03 08"
    assert format_arrival(plan_with_status(reply, "Heathrow T5", at="2027-03-03 08:00")) == "03 13"
    assert not any(
        "Not in force" in n
        for n in plan_with_status(reply, "Heathrow T5", at="2027-03-03 11:45").notices
    )


def test_a_fault_with_a_placeholder_end_date_applies(plan_with_status):
    reply = build_line_status(3, "Fault", BEYOND_ARNOS_GROVE)
    reply[0]["lineStatuses"][0]["validityPeriods"][0]["toDate"] = "9999-12-31T23:59:59Z"
    with pytest.raises(NoJourney, match="Fault"):
        plan_with_status(reply)


def test_affected_routes_are_ordered_directed_sections(plan_with_status):
    reply = build_line_status(3, "Fault", line="victoria", routes=["SKW BXN", "VXL VIC"])
    ends = (
        ("Stockwell", "Brixton"),
        ("Brixton", "Vauxhall"),
        ("Pimlico", "Victoria"),
        ("Victoria", "Stockwell"),
    )
    assert [has_direct_ride(plan_with_status, reply, *pair, "Victoria") for pair in ends] == [
        False,
        True,
        False,
        True,
    ]


def test_a_part_closure_closes_only_its_lines_in_their_direction(plan_with_status):
    lines = [{"id": "piccadilly", "direction": "inbound"}]
    reply = [
        {
            "atcoCode": "940GZZLUBSC",
            "type": "Part Closure",
            "description": "Works",
            "concernedLines": lines,
        }
    ]
    assert not has_direct_ride(plan_with_status, reply, "Green Park", "Barons Court", "Piccadilly")
    assert has_direct_ride(plan_with_status, reply, "Barons Court", "Green Park", "Piccadilly")
    assert has_direct_ride(plan_with_status, reply, "West Kensington", "Barons Court", "District")


@pytest.mark.parametrize(
    "reply",
    [
        build_line_status(13, "No step free access at Brixton.", line="victoria"),
        [{"atcoCode": "940GZZLUBXN", "description": "Step-free access is not available."}],
    ],
)
def test_lost_step_free_access_stops_only_step_free_journeys(plan_with_status, reply):
    assert has_direct_ride(plan_with_status, reply, "Green Park", "Brixton", "Victoria")
    assert (
        plan_with_status(reply, "Green Park", "Vauxhall", step_free=True).recommended.minutes < 15
    )
    with suppress(NoJourney):
        journey = plan_with_status(reply, "Green Park", "Brixton", step_free=True).recommended
        assert not journey.legs[-1].lines or journey.minutes > 60


def test_a_bad_entry_or_an_unknown_line_does_not_affect_other_entries(plan_with_status):
    bad = [
        7,
        *build_line_status(float("inf"), "?"),
        *build_line_status(2, "Gone", line="hyperloop"),
    ]
    result = plan_with_status(
        [*bad, *build_line_status(5, "Works", BEYOND_ARNOS_GROVE, "PlannedWork")]
    )
    assert format_arrival(result) == "03 13"
    assert "entry 1, entry 2 ('piccadilly')" in " ".join(result.notices)
    assert "unknown line 'hyperloop'" in " ".join(result.notices)


KEYS = """id lineStatuses statusSeverity reason validityPeriods fromDate toDate disruption type mode
affectedStops affectedRoutes routeSectionNaptanEntrySequence stopPoint ordinal atcoCode description
concernedLines direction disruptedLiftUniqueIds"""
LEAVES = (
    st.none()
    | st.floats()
    | st.sampled_from(
        [
            3,
            13,
            "",
            "victoria",
            "940GZZLUBXN",
            "Closure",
            "0001-01-01",
            "2199-12-31T23:59:59-23:00",
            "\ud800",
        ]
    )
)
JSON = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
)


@given(st.sampled_from(KEYS.split()), JSON)
def test_no_value_in_a_reply_affects_another_entry(london, key, value):
    def replace_values(node):
        if isinstance(node, dict):
            return {
                name: value if name == key else replace_values(item) for name, item in node.items()
            }
        return list(map(replace_values, node)) if isinstance(node, list) else node

    station = {
        "atcoCode": "940GZZLUBXN",
        "type": "Part Closure",
        "description": "x",
        "mode": "tube",
    }
    entries = [
        *build_line_status(3, "x", line="victoria", routes=["SKW BXN"]),
        station | {"concernedLines": [{"id": "victoria"}]},
    ]
    reply = parse_status([*replace_values(entries), *build_line_status(2, "Sound")])
    snapshot = build_snapshot(london.network, RealtimeData(statuses=[reply]), step_free=True)
    assert "Sound" in " ".join(effect.notice for effect in snapshot.effects)


def test_delays_are_notices_on_the_legs_they_touch(plan_with_status):
    result = plan_with_status(
        build_line_status(9, "Minor delays", line="victoria"), "Brixton", "Oval"
    )
    assert [list(leg.notices) for leg in result.journeys[0].legs] == [["Minor delays"], []]


def test_a_closed_station_is_passed_through(plan_with_status):
    reply = [{"atcoCode": "940GZZLUOAK", "type": "Closure", "description": "Flooded"}]
    result = plan_with_status([*reply, reply[0] | {"description": "Shut by floods"}])
    assert "Oakwood" in result.recommended.legs[0].stations
    assert sum("treated as shut" in notice for notice in result.notices) == 1
    with pytest.raises(NoJourney, match="Flooded"):
        plan_with_status([reply[0] | {"atcoCode": "940GZZLUEPG"}], destination="Epping")


def test_broken_lifts_block_only_step_free_journeys(london, plan_with_status):
    lifts = [f"{lift.id} " for lift in london.network.lifts if "BXN" in lift.id or "BRX" in lift.id]
    reply = [{"disruptedLiftUniqueIds": lifts, "message": "No lifts", "stationUniqueId": "HUBBRX"}]
    assert plan_with_status([], "Brixton", "Green Park", step_free=True).recommended.legs[0].lines
    assert plan_with_status(reply, "Brixton", "Green Park").recommended.legs[0].lines
    with pytest.raises(NoJourney, match=r"lifts being out of service.*No lifts"):
        plan_with_status(reply, "Brixton", "Green Park", step_free=True)


@pytest.mark.parametrize(
    "reply", [7, "", "text", [7], [{"lineStatuses": [{}]}], {"message": "Oops"}]
)
def test_other_json_is_refused(plan_with_status, reply):
    with pytest.raises(BadInput, match="not a TfL status reply"):
        plan_with_status(reply)


def test_a_closure_that_brings_the_last_journey_forward_is_named(plan_with_status):
    reply = build_line_status(4, "Works", BEYOND_ARNOS_GROVE, category="PlannedWork")
    hours = {"fromDate": "2027-03-03T22:00:00Z", "toDate": "2027-03-04T02:00:00Z"}
    reply[0]["lineStatuses"][0]["validityPeriods"] = [hours]
    result = plan_with_status(reply, last=True)
    assert format_arrival(result) in ("03 21", "03 22")
    assert result.notices[0].startswith("From 22:00 on Wed 3 Mar 2027: Part of the Piccadilly")
    assert not any("Not in force" in notice for notice in result.notices)


def test_a_closed_station_is_left_and_reached_on_foot(plan_with_status):
    reply = [{"atcoCode": "940GZZLUOVL", "type": "Closure", "description": "Flooding"}]
    assert plan_with_status(reply, "Oval", "Euston").recommended.line_names[0] == "walk"
    assert plan_with_status(reply, "Euston", "Oval").recommended.line_names[-1] == "walk"


def test_a_wait_for_step_free_access_quotes_the_status(plan_with_status):
    reply = build_line_status(13, "No lift at Brixton", category="PlannedWork", line="victoria")
    result = plan_with_status(reply, "Brixton", "Green Park", at="2027-03-03 09:30", step_free=True)
    assert format_arrival(result) == "03 13"
    assert 'TfL says: "No lift at Brixton"' in result.notices


def test_a_board_shows_delays_to_its_own_lines(london, tmp_path):
    (path := tmp_path / "status.json").write_text(json.dumps(build_line_status(6, "Severe delays")))
    assert london.departures("Oakwood", at=NOON, status=path).notices == ("Severe delays",)
    assert london.departures("Oval", at=NOON, status=path).notices == ()
