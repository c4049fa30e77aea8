"""Clock times, on feeds small enough to verify by hand."""

import json
import pickle
from datetime import date

import pytest

from tubeplan import BadInput, NoJourney

DAY = "2024-02-14"


def format_times(journey):
    return f"{journey.depart:%d %H:%M}", f"{journey.arrive:%d %H:%M}"


@pytest.fixture(params=["exact", "next-hop", "change"])
def plan_optimum(request, toy):
    def plan(origin, destination, **options):
        planner, model = toy.create_planner(), request.param
        method = planner.itinerary if model == "change" else planner.route
        result = method(origin, destination, model=model, **options)
        assert result.gap_minutes == 0
        return result.optimum

    return plan


def test_a_journey_waits_for_the_trains_that_run(plan_optimum):
    journey = plan_optimum("Ash", "Gorse", at=f"{DAY} 12:01")
    red, blue = journey.legs
    assert (format_times(journey), journey.minutes) == (("14 12:10", "14 12:18"), 17)
    assert (red.wait_minutes, red.every_minutes, red.trip_ids) == (9, 10, ("Red-0-730",))
    assert (blue.walk_minutes, blue.wait_minutes, blue.scheduled) == (0.5, 0.5, True)


def test_arrive_by_counts_minutes_from_setting_off(plan_optimum):
    journey = plan_optimum("Ash", "Gorse", arrive_by=f"{DAY} 12:25")
    assert (format_times(journey), journey.minutes) == (("14 12:10", "14 12:18"), 8)


def test_the_first_and_the_last_of_the_service_day(toy, plan_optimum):
    toy.add_trip("owl", "Ash 24:40, Elm 24:50")
    assert format_times(plan_optimum("Ash", "Elm", at=f"{DAY} 15:00", first=True)) == (
        "14 06:00",
        "14 06:08",
    )
    for at in (f"{DAY} 15:00", "2024-02-15 00:10"):
        assert format_times(plan_optimum("Ash", "Elm", at=at, last=True)) == (
            "15 00:40",
            "15 00:50",
        )


def test_the_last_journey_has_a_notice_of_the_next_service_day(toy):
    toy.add_line("Owl", ["Ash", "Elm"], headway=20, hop_minutes=9, hours=(0, 24))
    (notice,) = toy.create_planner().route("Ash", "Elm", at=f"{DAY} 15:00", last=True).notices
    assert notice.startswith("Later trains run too")


def test_a_walk_is_never_the_last_train(toy):
    planner, arguments = toy.create_planner(), {"at": f"{DAY} 15:00", "last": True}
    assert (
        format_times(planner.route((0, -0.021), "Birch", **arguments).recommended)[1] == "14 21:52"
    )
    assert format_times(planner.route((0, -0.021), "Ash", **arguments).recommended)[0] == "14 15:00"


def test_of_journeys_that_arrive_together_the_last_to_leave_is_optimal(toy):
    toy.clear_trips().add_trip("early", "Ash 12:00, Birch 12:05")
    toy.add_trip("late", "Ash 12:20, Cross 12:25", "Blue")
    toy.add_trip("onward", "Birch 12:30, Cross 12:35, Elm 12:50", "Green")
    result = toy.create_planner().route("Ash", "Elm", at=f"{DAY} 11:00")
    assert (format_times(result.optimum), result.gap_minutes) == (("14 12:20", "14 12:50"), 0)


@pytest.mark.parametrize(("saved", "balanced"), [(1, 0), (2, 0), (3, 1)])
def test_a_change_must_save_over_two_minutes(toy, plan_optimum, saved, balanced):
    toy.clear_trips().add_trip("slow", "Ash 12:00, Cross 12:05, Elm 12:30")
    toy.add_trip("fast", f"Cross 12:10, Elm 12:{30 - saved}", "Blue")
    assert plan_optimum("Ash", "Elm", at=f"{DAY} 12:00").changes == balanced
    assert plan_optimum("Ash", "Elm", at=f"{DAY} 12:00", prefer="fastest").changes == 1
    assert (
        plan_optimum("Ash", "Elm", at=f"{DAY} 12:00", prefer="fastest", max_changes=0).changes == 0
    )


def test_a_later_train_that_overtakes_is_taken(toy, plan_optimum):
    toy.clear_trips().add_trip("slow", "Ash 12:00, Cross 12:20, Elm 12:40")
    toy.add_trip("fast", "Ash 12:05, Cross 12:10, Elm 12:15")
    assert plan_optimum("Ash", "Elm", at=f"{DAY} 11:55").legs[0].trip_ids == ("fast",)


def test_late_departure_has_a_notice_and_one_past_the_horizon_is_no_journey(toy):
    toy.update_rows("calendar", {}, saturday=0, sunday=0)
    planner = toy.create_planner()
    result = planner.route("Ash", "Elm", at=f"{DAY} 23:00")
    assert result.notices[0] == "The next journey is in 7 h: it leaves at 06:00 on Thu 15 Feb 2024."
    assert result.typical.method == "dijkstra"
    with pytest.raises(NoJourney, match="There is one on Mon 19 Feb 2024") as raised:
        planner.route("Ash", "Elm", at="2024-02-17 12:00")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_recommended_journey_has_no_overnight_wait(toy, plan_optimum):
    toy.clear_trips().add_trip("night", "Ash 23:50, Cross 23:55")
    toy.add_trip("morning", "Ash 06:10, Cross 06:15")
    for hour in (6, 7):
        toy.add_trip(f"blue{hour}", f"Cross 0{hour}:00, Gorse 0{hour}:10", "Blue")
    result = toy.create_planner().route("Ash", "Gorse", at=f"{DAY} 23:45")
    assert format_times(result.recommended) == ("15 06:10", "15 07:10")
    assert format_times(result.optimum) == format_times(
        plan_optimum("Ash", "Gorse", at=f"{DAY} 23:45")
    )
    fastest = plan_optimum("Ash", "Gorse", at=f"{DAY} 23:45", prefer="fastest")
    assert fastest.legs[1].notices == ("There is a wait of 6 h 4 min at Cross.",)


def test_warnings_come_only_where_they_apply(toy):
    toy.add_stop("Heath", 0, 3)
    toy.add_line("Shuttle", ["Elm", "Heath"], headway=60, hop_minutes=2)
    planner = toy.create_planner()

    def join_notices(end, clock):
        return " ".join(planner.route("Ash", end, at=f"{DAY} {clock}").notices)

    assert not join_notices("Gorse", "12:00")
    assert "miss this change; the next train gets you there at 14:02" in join_notices(
        "Heath", "12:45"
    )
    assert "21:00 is the last connection from Elm to Heath tonight" in join_notices(
        "Heath", "20:45"
    )
    assert "21:50 is the last train from Ash to Elm tonight" in join_notices("Elm", "21:45")


@pytest.mark.parametrize(
    ("at", "expected_depart", "minutes"),
    [("2024-03-31 01:40", "03:30:00+02:00", 60), ("2024-10-27 02:40+02:00", "02:30:00+01:00", 60)],
)
def test_journeys_across_both_dst_transitions(toy, at, expected_depart, minutes):
    toy.update_rows("calendar", {}, end_date="20241231")
    toy.add_trip("owl", "Ash 26:30, Elm 26:40" if "03-31" in at else "Ash 27:30, Elm 27:40")
    journey = toy.plan_journey("Ash", "Elm", at=at)
    assert (journey.depart.isoformat()[11:], journey.minutes) == (expected_depart, minutes)


def test_a_window_lists_each_non_dominated_departure(toy):
    toy.add_trip("fast", "Ash 12:22, Elm 12:24", "Green")
    found = toy.create_planner().itinerary("Ash", "Elm", at=f"{DAY} 12:05", window=30).journeys
    assert [f"{journey.depart:%M}" for journey in found] == ["10", "22", "30"]
    assert [journey.minutes for journey in found] == [13, 19, 33]


def test_the_exact_router_offers_the_pareto_alternatives(toy):
    toy.clear_trips().add_trip("direct", "Ash 12:00, Dale 12:20, Elm 12:34")
    toy.add_trip("first", "Ash 12:01, Birch 12:03, Fen 12:05", "Green")
    toy.add_trip("second", "Fen 12:10, Cross 12:15, Gorse 12:20, Elm 12:30", "Blue")
    result = toy.create_planner().itinerary("Ash", "Elm", at=f"{DAY} 12:00", model="exact")
    assert [journey.line_names for journey in result.journeys] == [["Green", "Blue"], ["Red"]]


def test_typical_waits_are_half_the_headway(plan_optimum):
    red, blue = (journey := plan_optimum("Ash", "Gorse", at=f"{DAY} 12:01", typical=True)).legs
    assert (red.wait_minutes, blue.wait_minutes, journey.minutes) == (5, 3, 15.5)
    assert (journey.depart, red.depart, red.scheduled) == (None, None, False)


def test_typical_waits_pool_only_attractive_patterns(toy):
    toy.add_line("Express", ["Ash", "Fen", "Elm"], headway=10, hop_minutes=4)
    toy.add_line("Scenic", ["Ash", "Elm"], headway=10, hop_minutes=40)
    (leg,) = toy.plan_journey("Ash", "Elm", typical=True).legs
    assert (leg.lines, leg.wait_minutes, leg.ride_minutes) == (("Express", "Red"), 2.5, 8)
    alone = toy.plan_journey("Ash", "Elm", typical=True, avoid_lines=["Red", "Express"])
    assert alone.legs[0].ride_minutes == 40


@pytest.mark.parametrize(("end", "clock"), [("Heath", "12:00"), ("Elm", "05:30"), ("Elm", "21:45")])
def test_typical_gives_the_timetabled_answer_for_infrequent_service(toy, end, clock):
    toy.add_stop("Heath", 0, 3)
    toy.add_line("Shuttle", ["Elm", "Heath"], headway=60, hop_minutes=2)
    result = toy.create_planner().route("Ash", end, at=f"{DAY} {clock}", typical=True)
    assert result.optimum_method == "raptor"
    assert any("This is the timetabled answer" in notice for notice in result.notices)


def test_typical_follows_the_date_asked_for(toy):
    toy.add_row(
        "calendar_dates",
        service_id="once",
        date=f"{date.fromisoformat(DAY):%Y%m%d}",
        exception_type=1,
    )
    toy.add_line("Extra", ["Ash", "Elm"], headway=10, hop_minutes=1)
    toy.update_rows("trips", {"route_id": "Extra"}, service_id="once")
    assert toy.plan_journey("Ash", "Elm", at=f"{DAY} 12:00", typical=True).line_names == ["Extra"]
    assert toy.plan_journey("Ash", "Elm", at="2024-02-21 12:00", typical=True).line_names == ["Red"]


def test_a_departure_board(toy, cli):
    toy.create_planner()
    arguments = "departures", "Cross", "--network", "toy", "--at", f"{DAY} 12:00", "--window", 10
    board = json.loads(cli(*arguments, "--line", "Red", "--json").stdout)
    rows = [(d["depart"][11:16], d["towards"], d["next_station_id"]) for d in board["departures"]]
    assert (board["station"], sorted(rows)) == (
        "Cross",
        [("12:04", "Ash", "Birch"), ("12:04", "Elm", "Dale")],
    )
    assert cli(*arguments).stdout.count("Blue") == 4


def test_a_board_with_nothing_due_shows_the_next_trains(toy):
    board = toy.create_planner().departures("Elm", at=f"{DAY} 23:00")
    assert board.notices == ("The next departure is at 06:00 on Thu 15 Feb 2024.",)
    assert {each.towards for each in board.departures} == {"Ash"}
    with pytest.raises(BadInput, match="does not call at Elm"):
        toy.create_planner().departures("Elm", line="Blue")


def test_an_estimate_is_never_a_bare_time_and_a_ferry_is_no_train(toy, cli):
    toy.update_rows("routes", {"route_id": "Blue"}, route_type=4)
    toy.create_planner(modes=["all"])
    output = cli("route", "Ash", "Gorse", "--network", "toy", "--at", "2031-03-04 21:50").stdout
    assert (
        output.count("about 21:") + output.count("about 22:")
        == output.count(" 21:") + output.count(" 22:")
        > 4
    )
    assert "Blue ferry" in output
    assert "Change trains" not in output


def test_a_line_in_another_script_is_shown_with_its_english_name(toy, cli):
    toy.update_rows("routes", {"route_id": "Red"}, route_short_name="浅草線")
    english = {"language": "en", "translation": "Asakusa Line", "record_id": "Red"}
    toy.add_row("translations", table_name="routes", field_name="route_short_name", **english)
    toy.create_planner()
    assert "浅草線 Asakusa Line" in cli("route", "Ash", "Elm", "--network", "toy").stdout


def test_results_are_immutable(toy):
    result = toy.create_planner().itinerary("Ash", "Gorse", at=f"{DAY} 12:00")
    assert hash(result)  # which fails if any part of it is a list or a dict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "12:00", "arrive_by": "13:00"}, "cannot be used with --at"),
        ({"first": True, "last": True}, "neither each other"),
        ({"max_changes": -1}, "from 0 to"),
        ({"max_changes": 1.5}, "whole number"),
        ({"window": float("nan")}, "must be a number"),
        ({"via": [None]}, "via must be text"),
        ({"typical": "false"}, "typical must be True or False"),
        ({"prefer": 1}, "prefer must be text"),
        ({"beam": "wide"}, "must be a number"),
        ({"model": "exact", "explain": True}, "runs none"),
    ],
)
def test_invalid_options_are_refused(toy, options, message):
    with pytest.raises(BadInput, match=message):
        toy.create_planner().itinerary("Ash", "Elm", **options)


@pytest.mark.parametrize("edge", ["first", "last"])
@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("Ash 06:00, Elm 06:20", ("14 06:00", "14 06:20")),
        ("Ash 25:10, Elm 25:30", ("15 01:10", "15 01:30")),
        ("Ash 21:30, Elm 33:00", ("14 21:30", "15 09:00")),
    ],
)
def test_a_days_only_train_is_its_first_and_last_at_any_hour(
    toy, plan_optimum, edge, calls, expected
):
    toy.clear_trips().add_trip("only", calls)
    toy.add_trip("night", "Fen 29:00, Gorse 32:00", "Blue")
    assert format_times(plan_optimum("Ash", "Elm", at=f"{DAY} 12:00", **{edge: True})) == expected
