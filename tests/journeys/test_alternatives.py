"""Which options an itinerary offers, and their tags."""

from datetime import UTC, datetime, timedelta

import pytest

from tubeplan import Fare, Journey, Leg
from tubeplan.journeys.alternatives import add_tags, select_options

START = datetime(2027, 3, 2, 8, tzinfo=UTC)


def create_journey(depart_minute, arrive_minute, line="Red", **fields):
    """Return one ride on `line` through its own stations, timed in minutes from `START`."""
    depart, arrive = (START + timedelta(minutes=each) for each in (depart_minute, arrive_minute))
    stations = ("A", *(f"{line} {number}" for number in range(3)), "B")
    minutes = 0, depart_minute, arrive_minute - depart_minute
    leg = Leg((line,), "", "B", stations, *minutes, stations, (), depart=depart, arrive=arrive)
    return Journey(arrive_minute, 0, (leg,), arrive_minute, (), depart, arrive)._replace(**fields)


def list_tags(*options):
    return [option.tags for option in add_tags(options)]


def test_fastest_marks_the_shortest_duration_and_not_the_earliest_arrival():
    assert list_tags(create_journey(0, 40), create_journey(15, 42)) == [(), ("fastest",)]


def test_a_measure_that_separates_no_options_gives_no_tag():
    journey = create_journey(0, 40, fare=Fare(2, "GBP"))
    assert list_tags(journey) == [()]
    assert list_tags(journey._replace(changes=1), journey) == [(), ("fewest changes",)]


@pytest.mark.parametrize(
    ("fare", "expected"), [(Fare(0, "GBP"), ("cheapest",)), (Fare(1, "EUR"), ()), (None, ())]
)
def test_cheapest_needs_comparable_fares(fare, expected):
    journey = create_journey(0, 40, fare=Fare(2, "GBP"))
    assert list_tags(journey, journey._replace(fare=fare)) == [(), expected]


def test_a_much_quicker_later_ride_is_offered_on_the_same_line():
    slow, next_slow, other = (
        create_journey(0, 60),
        create_journey(5, 65),
        create_journey(7, 66, "Blue"),
    )
    express, late_express = create_journey(40, 75), create_journey(80, 100)
    candidates = [slow, next_slow, other, express, late_express]
    assert select_options(candidates, 5, candidates) == [slow, other, express]
    assert select_options(candidates, 2, candidates) == [slow, express]
    assert select_options(candidates, 1, candidates) == [slow]


@pytest.mark.parametrize("model", ["exact", "change"])
@pytest.mark.parametrize(
    ("option", "time", "express", "expected_minutes"),
    [
        ("at", "12:00", "Ash 12:30, Elm 13:05", 65),
        ("arrive_by", "13:00", "Ash 11:45, Elm 12:20", 35),
    ],
)
def test_an_itinerary_offers_an_express(toy, model, option, time, express, expected_minutes):
    toy.clear_trips().add_trip("slow", "Ash 12:00, Birch 12:15, Cross 12:30, Dale 12:45, Elm 13:00")
    toy.add_trip("express", express)
    result = toy.create_planner().itinerary(
        "Ash", "Elm", model=model, **{option: f"2024-02-14 {time}"}
    )
    options = [(each.legs[0].trip_ids, each.tags, each.minutes) for each in result.journeys]
    assert options == [(("slow",), (), 60), (("express",), ("fastest",), expected_minutes)]
