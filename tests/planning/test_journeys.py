"""The journey options, on real London journeys."""

from functools import partial

import numpy as np
import pytest

from tubeplan import BadInput, NoJourney

DAYTIME = "2027-03-03 12:00"


@pytest.fixture(params=[False, True], ids=["timetabled", "typical"])
def plan_recommended(london, request):
    def plan(origin, destination, at=DAYTIME, **options):
        return london.route(
            origin, destination, at=at, typical=request.param, **options
        ).recommended

    return plan


def list_stations(journey):
    return [station for leg in journey.legs for station in leg.stations]


def list_transfer_stations(journey):
    return [leg.stations[-1] for leg in journey.legs[:-1]]


def test_wood_green_to_cockfosters_is_one_piccadilly_train_beside_both_optima(london):
    result = london.route("Wood Green", "Cockfosters", at=DAYTIME)
    (leg,) = result.recommended.legs
    assert (leg.lines, leg.direction, leg.towards) == (("Piccadilly",), "eastbound", "Cockfosters")
    assert leg.stations[1:-1] == ("Bounds Green", "Arnos Grove", "Southgate", "Oakwood")
    assert (f"{leg.depart:%F %H}", result.gap_minutes, result.optimum_method) == (
        "2027-03-03 12",
        0,
        "raptor",
    )
    typical = london.route("Wood Green", "Cockfosters", at=DAYTIME, typical=True).optimum.minutes
    assert result.typical == (typical, typical, "floyd-warshall", "")


def test_no_train_is_boarded_after_the_last(london):
    journey = london.route("Epping", "Amersham", at="2027-03-02 00:25").recommended
    assert journey.depart.hour in (5, 6)
    assert max(leg.wait_minutes for leg in journey.rides[1:]) < 30


def test_no_night_is_spent_at_chesham(london):
    journey = london.route("Baker Street", "Watford", at="2027-03-03 00:15").recommended
    assert max((leg.wait_minutes for leg in journey.rides[1:]), default=0) < 120


def test_a_day_whose_service_is_unknown_has_a_typical_row_only_without_restrictions(london):
    plan = partial(london.route, "Bank", "Oval", at="2027-12-26 12:00")
    assert plan().typical.method == "floyd-warshall"
    assert plan(avoid_lines="Victoria").typical is None


def test_via_stays_aboard_where_it_can(plan_recommended):
    assert plan_recommended("Brixton", "Euston", via=["Victoria"]).changes == 0
    stations = list_stations(
        plan_recommended("Brixton", "Euston", via=np.array(["Bank", "Holborn"]))
    )
    assert stations.index("Bank") < stations.index("Holborn")
    assert "Epping" in list_stations(plan_recommended("Bank", "Bank", via="Epping"))


def test_trains_pass_through_an_avoided_station(plan_recommended):
    assert plan_recommended("Brixton", "Euston", avoid_stations=["Victoria"]).changes == 0
    assert "Stockwell" not in list_transfer_stations(
        plan_recommended("Brixton", "Oval", avoid_stations=["Stockwell"])
    )


def test_an_avoided_section_leaves_the_other_branch(plan_recommended):
    options = {"avoid_lines": ["Victoria"], "modes": "tube"}
    journey = plan_recommended(
        "Oval", "Camden Town", avoid_sections=["Northern:Waterloo:Goodge Street"], **options
    )
    assert "Bank" in list_stations(journey)
    with pytest.raises(BadInput, match="does not run between"):
        plan_recommended("Oval", "Bank", avoid_sections=["Victoria:Bank:Oval"])


def test_a_train_that_a_closure_cuts_short_names_where_it_turns(plan_recommended):
    (leg,) = plan_recommended(
        "Brixton", "Vauxhall", avoid_sections=["Victoria:Victoria:Euston"]
    ).legs
    assert leg.towards == "Victoria"


def test_a_closed_section_stops_trains_that_run_through_it_without_calling(plan_recommended):
    peak = {"at": "2027-03-03 17:30", "modes": "tube"}
    assert plan_recommended("Baker Street", "Amersham", **peak).legs[-1].lines == ("Metropolitan",)
    with pytest.raises(NoJourney):
        plan_recommended(
            "Baker Street", "Amersham", avoid_sections=["Met:Pinner:Northwood"], **peak
        )


def test_avoiding_zone_1(london, plan_recommended):
    zones = {station.id: station.zone for station in london.network.stations}
    journey = plan_recommended("Stratford", "Shepherd's Bush", avoid_zones=1)
    assert "1" not in {zones[station] for leg in journey.legs for station in leg.station_ids}
    assert journey.minutes > plan_recommended("Stratford", "Shepherd's Bush").minutes


def test_preferences_trade_real_minutes(plan_recommended):
    ends, tube = ("Brixton", "Canary Wharf"), {"modes": "tube"}
    fastest, fewest, idle = (
        plan_recommended(*ends, prefer=p, **tube)
        for p in ("fastest", "fewest-changes", "least-walking")
    )
    assert (fastest.changes, fewest.changes) == (2, 1)
    assert fastest.minutes < fewest.minutes == pytest.approx(fewest.cost_minutes - 30)
    assert plan_recommended(*ends, max_changes=1, **tube).minutes == fewest.minutes
    walks = [sum(leg.walk_minutes for leg in each.legs) for each in (idle, fastest)]
    assert idle.cost_minutes == pytest.approx(idle.minutes + 4 * walks[0], abs=0.001)
    assert idle.cost_minutes <= fastest.minutes + 4 * walks[1] + 1e-3


def test_a_blocked_journey_names_the_cause_and_the_nearest_station(plan_recommended):
    with pytest.raises(NoJourney, match=r"blocked by avoiding the Central line\..*nearest station"):
        plan_recommended("Bank", "Epping", avoid_lines=["Central", "Jubilee"])
    with pytest.raises(NoJourney, match="blocked by allowing no changes"):
        plan_recommended("Morden", "Epping", max_changes=0)


def test_a_long_walk_is_taken_only_where_trains_fail(london, plan_recommended):
    assert plan_recommended("Oxford Circus", "Wimbledon").legs[-1].lines
    night = london.route("Oxford Circus", "Wimbledon", at="2027-03-06 01:30").recommended
    assert (night.legs[-1].stations, night.legs[-1].guessed) == (
        ("South Wimbledon", "Wimbledon"),
        True,
    )


def test_a_step_free_journey_may_take_a_street_that_is_flagged(plan_recommended):
    *_, ride, walk = plan_recommended("Brixton", "Covent Garden", step_free=True).legs
    assert (walk.lines, walk.stations[-1]) == ((), "Covent Garden")
    assert "not surveyed for steps" in walk.notices[0]
    assert "step up to" in ride.alighting or "level" in ride.alighting


def test_a_boarding_note_appears_only_where_it_applies(plan_recommended):
    def get_boarding_note(end):
        return plan_recommended("Stanmore", end, step_free=True).legs[0].boarding

    assert "leaving the train at" in get_boarding_note("Green Park")
    assert "leaving the train at" not in get_boarding_note("Westminster")


def test_level_boarding_refuses_a_staff_ramp(plan_recommended):
    assert (
        "staff ramp"
        in plan_recommended("Euston", "Watford Junction", step_free=True).legs[0].boarding
    )
    with pytest.raises(NoJourney, match="level boarding"):
        plan_recommended("Euston", "Watford Junction", level_boarding=True)


def test_a_station_cannot_be_both_called_at_and_avoided(plan_recommended):
    with pytest.raises(BadInput, match="both go via Bank and avoid"):
        plan_recommended("Morden", "Edgware", via=["Bank"], avoid_stations=["Bank"])
