"""Which of several equally costly journeys is the optimum."""

import pytest


def plan_optimum(toy, origin, destination, **options):
    options = options if "arrive_by" in options else {"at": "2024-02-14 12:00"} | options
    return toy.create_planner().route(origin, destination, model="exact", **options).optimum


def list_trip_ids(journey):
    return [leg.trip_ids[0] for leg in journey.rides]


def test_equal_arrival_prefers_fewer_changes(toy):
    toy.clear_trips().add_trip("direct", "Ash 12:00, Elm 12:30")
    toy.add_trip("first", "Ash 12:05, Cross 12:10")
    toy.add_trip("second", "Cross 12:20, Elm 12:30", "Blue")
    assert list_trip_ids(plan_optimum(toy, "Ash", "Elm", prefer="fastest")) == ["direct"]


def test_equal_cost_prefers_the_lower_penalty(toy):
    toy.clear_trips().add_trip("direct", "Ash 12:00, Elm 12:32")
    toy.add_trip("first", "Ash 12:05, Cross 12:10")
    toy.add_trip("second", "Cross 12:20, Elm 12:30", "Blue")
    assert list_trip_ids(plan_optimum(toy, "Ash", "Elm")) == ["direct"]


@pytest.mark.parametrize("prefer", ["balanced", "fastest", "least-walking"])
def test_equal_arrival_and_changes_prefers_the_later_departure(toy, prefer):
    toy.clear_trips().add_trip("early", "Ash 12:00, Cross 12:05")
    toy.add_trip("late", "Ash 12:10, Cross 12:15", "Green")
    toy.add_trip("onward", "Cross 12:25, Elm 12:30", "Blue")
    assert list_trip_ids(plan_optimum(toy, "Ash", "Elm", prefer=prefer)) == ["late", "onward"]


def test_arrive_by_with_equal_departure_prefers_the_earlier_arrival(toy):
    toy.clear_trips().add_trip("first", "Ash 12:00, Cross 12:05")
    toy.add_trip("early", "Cross 12:15, Elm 12:20", "Blue")
    toy.add_trip("late", "Cross 12:25, Elm 12:30", "Green")
    journey = plan_optimum(toy, "Ash", "Elm", arrive_by="2024-02-14 12:40")
    assert list_trip_ids(journey) == ["first", "early"]


def test_a_middle_ride_takes_the_first_trip_that_it_can(toy):
    toy.clear_trips().add_trip("first", "Ash 12:00, Birch 12:05")
    toy.add_trip("early", "Birch 12:10, Dale 12:15", "Blue")
    toy.add_trip("late", "Birch 12:20, Dale 12:25", "Blue")
    toy.add_trip("last", "Dale 12:35, Elm 12:40", "Green")
    assert list_trip_ids(plan_optimum(toy, "Ash", "Elm")) == ["first", "early", "last"]
