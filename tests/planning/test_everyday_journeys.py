"""Properties of London's default answers that a traveller would notice."""

import random
from datetime import timedelta
from itertools import pairwise

import pytest

from tubeplan import BadInput

DAY = "2027-03-03"
MORNING = f"{DAY} 08:00"


@pytest.fixture(scope="module")
def sampled_results(london):
    generator, station_ids = random.Random(0), [station.id for station in london.stations()]
    times = sorted(generator.randrange(7 * 60, 21 * 60) for _ in range(150))
    return [
        london.route(*generator.sample(station_ids, 2), at=f"{DAY} {time // 60}:{time % 60:02}")
        for time in times
    ]


def test_forecast_does_not_count_on_leaving_before_the_printed_departure(london):
    """With one ride, only an earlier first trip could bring the mean before the planned arrival."""
    generator, checked_count = random.Random(0), 0
    for station in generator.sample(london.stations(), 80):
        time = f"{DAY} {generator.randrange(7, 21)}:{generator.randrange(60):02}"
        for departure in london.departures(station.id, at=time).departures[:1]:
            journey = london.route(station.id, departure.next_station_id, at=time).recommended
            if len(journey.rides) == 1:
                checked_count += 1
                assert journey.expected_minutes > journey.minutes - 1, (station.name, time)
    assert checked_count > 50


def test_forecast_of_a_half_hourly_inferred_train_is_after_its_arrival(london):
    journey = london.itinerary("Purley", "Victoria", at=MORNING).recommended
    assert (journey.changes, journey.legs[0].every_minutes) == (0, 30)
    assert journey.minutes < journey.expected_minutes < journey.minutes + journey.allow_minutes


def test_direct_train_is_recommended_although_its_departures_bunch(london):
    """Thameslink leaves Sutton at 16, 19, 46 and 49 minutes past the hour."""
    journey = london.itinerary("Sutton", "Blackfriars", at=MORNING).recommended
    assert journey.line_names == ["Thameslink"]


def test_recommended_journey_never_skips_the_optimums_connection(london, sampled_results):
    def list_stations(journey):
        return [(leg.station_ids[0], leg.station_ids[-1]) for leg in journey.legs]

    camden = london.route("Greenwich", "Camden Town", at="2027-03-06 19:00")
    pairs = [
        (result.recommended, result.optimum)
        for result in (camden, *sampled_results)
        if list_stations(result.recommended) == list_stations(result.optimum)
        and result.recommended.depart == result.optimum.depart
    ]
    assert len(pairs) > 50
    assert [own.arrive for own, _ in pairs] == [optimum.arrive for _, optimum in pairs]


def test_recommended_journey_does_not_change_onto_a_trip_that_it_could_board(london):
    assert london.itinerary("Ealing Broadway", "Stratford", at=MORNING).recommended.changes == 0


@pytest.mark.parametrize("time", [{"at": MORNING}, {"arrive_by": f"{DAY} 09:05"}])
def test_express_on_a_frequent_line_is_an_option(london, time):
    first, *_, last = london.itinerary("Euston", "Watford Junction", **time).journeys
    assert (first.arrive - first.depart) - (last.arrive - last.depart) >= timedelta(minutes=5)
    assert "fastest" in last.tags


def test_tied_options_all_have_the_tag(london):
    options = london.itinerary("Crouch End", "Old Street", at=MORNING).journeys
    fares = [option.fare.amount for option in options]
    assert 1 < fares.count(min(fares)) < len(fares)
    assert ["cheapest" in each.tags for each in options] == [fare == min(fares) for fare in fares]


def test_town_resolves_to_its_busiest_station(london):
    result = london.route("St Albans", "Farringdon", at=MORNING)
    assert result.origin == "St Albans City"
    assert "Others of that name: St Albans Abbey." in result.notices
    assert london.places.find("Harlow").name == "Harlow Town"


@pytest.mark.parametrize("name", ["Cambridge", "Bond", "Stamford", "White"])
def test_first_word_of_a_station_is_not_a_town(london, name):
    with pytest.raises(BadInput, match="No station is named"):
        london.places.find(name)


def test_walk_has_one_duration(cli):
    text = cli("route", "Bank", "Monument", "--at", MORNING).stdout
    durations = [word for word, unit in pairwise(text.split()) if unit == "min"]
    assert durations[0] == durations[1]
