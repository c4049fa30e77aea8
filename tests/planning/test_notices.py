"""Notices and refusals say only what is true."""

import pytest

from tubeplan import BadInput, NoJourney

NOON = "2027-03-03 12:00"


def get_no_journey_message(planner, *ends, **options):
    with pytest.raises(NoJourney) as error:
        planner.route(*ends, model="exact", **options)
    return str(error.value)


@pytest.mark.parametrize("edge", ["first", "last"])
def test_a_day_without_trains_has_no_first_or_last_and_names_the_next(toy, edge):
    toy.update_rows("calendar", {}, sunday=0)
    assert get_no_journey_message(
        toy.create_planner(), "Ash", "Elm", at="2024-02-18 12:00", **{edge: True}
    ) == (
        "No journey from Ash to Elm on Sun 18 Feb 2024. "
        "There is one on Mon 19 Feb 2024, at about 06:00."
    )


@pytest.mark.parametrize("edge", ["first", "last"])
def test_christmas_day_is_not_mistaken_for_the_days_beside_it(london, edge):
    message = get_no_journey_message(london, "Angel", "Oval", at="2027-12-25 12:00", **{edge: True})
    assert message.startswith("No journey from Angel to Oval on Sat 25 Dec 2027. No trains run on")
    assert "Christmas Eve" not in message


def test_a_week_without_a_journey_mentions_the_options(toy):
    toy.update_rows("calendar", {}, sunday=0)
    message = get_no_journey_message(
        toy.create_planner(), "Ash", "Fen", at="2024-02-18 01:00", max_changes=0
    )
    assert "No train joins them that week with these options." in message


def test_a_date_outside_the_feed_is_noted_once(toy):
    notices = toy.create_planner().route("Ash", "Elm", at="2025-02-15 23:00").notices
    assert [text[-16:] for text in notices if "covers only" in text] == ["ordinary Sunday."]


def test_a_board_warns_of_the_day_that_it_shows(london):
    notices = london.departures("Morden", at="2027-12-25 09:00").notices
    assert any(text.startswith("Boxing Day") for text in notices)


def test_a_board_for_a_place_says_that_it_is_the_nearest_station(london):
    board = london.departures("Big Ben", at=NOON)
    assert board.station == "Westminster"
    assert board.notices == ("This is the nearest station to Big Ben.",)


def test_a_place_is_far_only_from_the_modes_asked_for(london):
    with pytest.raises(BadInput, match="from every tram station"):
        london.route("Big Ben", "Wimbledon", at=NOON, modes="tram")


@pytest.mark.parametrize("typical", [False, True])
def test_avoiding_a_zone_changes_no_sign(london, typical):
    result = london.route("Brixton", "Stockwell", at=NOON, avoid_zones=1, typical=typical)
    assert result.recommended.legs[0].towards in ("Walthamstow Central", "Seven Sisters")


def test_a_short_walk_has_no_last_journey_and_says_so(london):
    result = london.route("Bank", "Monument", at=NOON, last=True)
    assert f"{result.recommended.depart:%H:%M}" == "12:00"
    assert "They are a short walk apart at any hour, so --last is ignored." in result.notices


def test_a_headsign_change_has_a_stay_on_board_notice(toy):
    toy.clear_trips().add_trip("in", "Ash 12:00, Birch 12:05, Cross 12:10", block_id="one")
    toy.add_trip("on", "Cross 12:10, Fen 12:20", "Blue", block_id="one", trip_headsign="Fen")
    (leg,) = toy.plan_journey("Ash", "Fen").legs
    assert leg.notices[0] == "Stay on board at Cross, where it becomes Blue towards Fen."
    assert not any("Stay" in text for text in toy.plan_journey("Ash", "Cross").legs[0].notices)
