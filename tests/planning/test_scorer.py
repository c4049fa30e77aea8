"""The recommended journey, and each journey's forecast."""

import json
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_history import build_railway

DAY = "2024-02-14"


def get_clocks(journey):
    return f"{journey.depart:%H:%M}", f"{journey.arrive:%H:%M}"


@pytest.fixture
def railway(toy):
    return build_railway(toy).create_planner()


def test_an_earlier_feeder_is_recommended_over_a_tight_change(railway):
    result = railway.route("Ash", "Gorse", at=f"{DAY} 09:00")
    assert get_clocks(result.optimum) == ("09:30", "10:15")
    assert get_clocks(result.recommended) == ("09:10", "10:15")
    assert 75 < result.recommended.expected_minutes < result.optimum.expected_minutes - 5
    assert (result.recommended.allow_minutes < 15, result.optimum.allow_minutes > 55) == (
        True,
        True,
    )
    assert not any("miss" in notice for notice in result.notices)


def test_a_likely_costly_miss_has_a_notice_with_its_fallback(railway):
    result = railway.route("Ash", "Gorse", at=f"{DAY} 09:20")
    first, second = result.recommended.legs
    assert (first.miss_probability, first.fallback_arrive) == (None, None)
    assert 0.1 < second.miss_probability < 0.5
    assert second.fallback_arrive == result.recommended.arrive + timedelta(hours=1)
    share = round(1 / second.miss_probability)
    sentence = f"About 1 in {share} miss this change; the next train gets you there at 11:15."
    assert second.notices == (sentence,)


def test_the_fallback_may_take_another_path(toy):
    build_railway(toy).add_trip("branch", "Cross 10:00, Dale 10:10", "Onward")
    toy.add_trip("shuttle", "Dale 10:20, Gorse 10:40", "Onward")
    journey = toy.create_planner().route("Ash", "Gorse", at=f"{DAY} 09:20", model="exact").optimum
    assert f"{journey.legs[1].fallback_arrive:%H:%M}" == "10:40"


def test_the_fallback_of_the_last_connection_is_the_next_morning(railway):
    journey = railway.route("Ash", "Gorse", at=f"{DAY} 19:20").recommended
    assert journey.legs[1].notices[-1].endswith("at 07:15 on Thu 15 Feb 2024.")
    assert journey.expected_minutes > journey.minutes + 60


def test_a_direct_train_that_is_a_little_slower_wins(toy):
    build_railway(toy).add_trip("direct", "Ash 09:25, Gorse 10:20", "Onward")
    result = toy.create_planner().route("Ash", "Gorse", at=f"{DAY} 09:20")
    assert (result.optimum.changes, result.recommended.changes) == (1, 0)


@pytest.mark.parametrize("options", [{"model": "exact"}, {"prefer": "fastest"}])
def test_only_balanced_with_a_model_departs_from_the_optimum(railway, options):
    result = railway.route("Ash", "Gorse", at=f"{DAY} 09:00", **options)
    assert result.recommended == result.optimum
    default = railway.route("Ash", "Gorse", at=f"{DAY} 09:00").optimum
    assert result.optimum._replace(cost_minutes=0) == default._replace(cost_minutes=0)


def test_arrive_by_is_on_time_nine_times_in_ten(railway):
    @given(st.integers(9 * 60, 20 * 60))
    def check_deadline(minute):
        result = railway.route("Ash", "Gorse", arrive_by=f"{DAY} {minute // 60}:{minute % 60:02}")
        journey = result.recommended
        assert (
            60 * journey.arrive.hour + journey.arrive.minute + journey.allow_minutes
            <= minute + 0.05
        )
        assert timedelta(0) <= result.optimum.depart - journey.depart <= timedelta(minutes=80)

    check_deadline()
    result = railway.route("Ash", "Gorse", arrive_by=f"{DAY} 10:45")
    assert get_clocks(result.recommended) == ("09:10", "10:15")


def test_a_later_start_is_recommended_over_an_overnight_wait(toy):
    toy.clear_trips().add_trip("evening", "Ash 22:00, Cross 22:30")
    toy.add_trip("dawn", "Cross 05:00, Gorse 05:30", "Blue")
    toy.add_trip("morning", "Ash 07:00, Cross 07:30")
    toy.add_trip("onward", "Cross 08:00, Gorse 08:30", "Blue")
    result = toy.create_planner().route("Ash", "Gorse", at=f"{DAY} 21:00")
    assert (get_clocks(result.optimum)[0], get_clocks(result.recommended)[0]) == ("22:00", "07:00")


def test_forecast_of_a_frequent_line_waits_at_least_half_a_headway(toy):
    planner = toy.create_planner()  # the Red line leaves Ash every 10 minutes, and takes 8 to Elm
    journeys = [planner.route("Ash", "Elm", at=f"{DAY} 12:0{m}").recommended for m in (0, 1, 5, 9)]
    assert [journey.minutes for journey in journeys] == [8, 17, 13, 9]
    expected = [max(journey.minutes, 8 + 10 / 2) + 1 for journey in journeys]
    assert [journey.expected_minutes for journey in journeys] == pytest.approx(expected, abs=0.6)


def test_a_typical_journey_and_a_walk_have_forecasts(toy):
    planner = toy.create_planner()
    typical = planner.route("Ash", "Gorse", at=f"{DAY} 12:00", typical=True).recommended
    assert typical.minutes < typical.expected_minutes < typical.minutes + typical.allow_minutes
    walk = planner.route((0, -0.02), (0, -0.019), at=f"{DAY} 12:00").recommended
    assert (walk.rides, walk.expected_minutes, walk.allow_minutes) == ([], walk.minutes, 0)


def test_explain_compares_the_recommended_journey_with_the_optimum(railway, cli):
    arguments = "route", "Ash", "Gorse", "--network", "toy", "--at", f"{DAY} 09:00"
    text = cli(*arguments, "--explain").stdout
    assert "Why this journey is recommended" in text
    assert "100.0%" not in text
    scores = json.loads(cli(*arguments, "--explain", "--json").stdout)["scores"]
    optimum = next(score for score in scores if score["is_optimum"])
    assert scores[0]["score_minutes"] < optimum["score_minutes"]
    assert scores[0]["miss_probability"] < optimum["miss_probability"]
    assert "scores" not in json.loads(cli(*arguments, "--json").stdout)
