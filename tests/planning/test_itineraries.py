"""The options of an itinerary."""

import pytest


@pytest.fixture(params=[False, True], ids=["timetabled", "typical"])
def plan_options(london, request):
    def plan(*ends, **options):
        return london.itinerary(
            *ends, at="2027-03-03 12:00", typical=request.param, **options
        ).journeys

    return plan


def test_real_alternatives_are_offered_and_tagged(plan_options):
    found = {
        tuple(journey.line_names): journey.tags
        for journey in plan_options("Brixton", "Canary Wharf", modes="tube")
    }
    assert "fastest" in found["Victoria", "Northern", "Jubilee"]
    assert "fewest changes" in found["Victoria", "Jubilee"]


def test_both_northern_branches_are_options(plan_options):
    journeys = plan_options("Morden", "Camden Town", avoid_lines=["Victoria"], modes="tube")
    station_sets = [
        {station for leg in journey.legs for station in leg.stations} for journey in journeys
    ]
    assert {"Bank" in stations for stations in station_sets} == {True, False}


@pytest.mark.parametrize(
    "ends",
    [
        ("Wood Green", "Cockfosters"),
        ("Victoria", "King's Cross"),
        ("Gloucester Road", "Tower Hill"),
        ("Euston", "Euston Square"),
        ("Seven Sisters", "Barbican"),  # several lines leave King's Cross for it
        ("Cockfosters", "Covent Garden"),  # and it is a short walk from the stop before
    ],
)
def test_one_good_option_is_not_padded(plan_options, ends):
    assert len(plan_options(*ends, modes=["tube"])) == 1


def test_the_beam_limits_the_options(plan_options):
    assert [len(plan_options("Brixton", "Canary Wharf", beam=n, modes="tube")) for n in (1, 2)] == [
        1,
        2,
    ]


def test_nothing_boards_the_northern_line_at_hainault(plan_options):
    assert {journey.line_names[0] for journey in plan_options("Hainault", "Morden", beam=20)} == {
        "Central"
    }
