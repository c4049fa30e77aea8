"""Closed sections that are parsed from the text of a status."""

import pytest
from toy_status import build_line_status, has_direct_ride

from tubeplan.realtime.closure_text import parse_closed_segments


@pytest.mark.parametrize(
    "text",
    [
        "Piccadilly Line: No service between Arnos Grove and Cockfosters. Good service elsewhere.",
        "No service Cockfosters to Arnos Grove. "
        "Use the Victoria line between Finsbury Park and Green Park.",
        "Service is operating between Arnos Grove and Uxbridge / Heathrow Terminal 5. "
        "No service on the rest of the line.",
        "No service between Oakwood and Southgate, "
        "and SEVERE DELAYS between Holborn and Green Park.",
        "No service between Arnos Grove and Cockfosters due to a signal failure at Oakwood.",
        "No service on the Piccadilly line between Arnos Grove and Cockfosters "
        "while we fix a train at Holborn.",
        "No service between Acton Town and Heathrow and between Cockfosters and Arnos Grove",
    ],
)
def test_a_closure_without_stops_applies_to_the_section_in_its_text(plan_with_status, text):
    reply = build_line_status(3, text)
    assert has_direct_ride(plan_with_status, reply, "Arnos Grove", "Manor House", "Piccadilly")
    assert not has_direct_ride(plan_with_status, reply, "Cockfosters", "Arnos Grove", "Piccadilly")


@pytest.mark.parametrize(
    ("line", "section", "closed", "running"),
    [
        ("Circle", "Edgware Road and Aldgate via Victoria", "Temple", "Barbican:Farringdon"),
        ("Northern", "Euston and Kennington via Bank", "Angel:Borough", "Goodge Street:Waterloo"),
        ("Victoria", "Highbury and Walthamstow", "Seven Sisters:Finsbury Park", "Brixton:Euston"),
    ],
)  # fmt: skip
def test_the_text_selects_a_branch_and_may_shorten_a_name(london, line, section, closed, running):
    index = [each.name for each in london.network.lines].index(line)
    segments = parse_closed_segments(london.network, index, f"No service between {section}.")
    closed_names = {london.network.stations[station].name for pair in segments for station in pair}
    assert closed_names.issuperset(closed.split(":"))
    assert closed_names.isdisjoint(running.split(":"))


@pytest.mark.parametrize(
    "text",
    [
        "Trains run only to Holborn",
        "No service between Holborn and Narnia",
        "No service between Holborn and Narnia due to a fault at Green Park",
    ],
)
def test_text_that_cannot_be_parsed_closes_the_whole_line(plan_with_status, text):
    result = plan_with_status(build_line_status(3, text), "Manor House", "Turnpike Lane")
    assert f'Avoiding the whole Piccadilly line. TfL says: "{text}"' in result.notices
