import polars as pl

from tubeplan.places.passenger_times import load_passenger_times
from tubeplan.research import passenger_times as fitting

NOON, TOY_NOON = "2027-03-03 12:00", "2024-02-14 12:00"


def plan_journey(planner, origin, destination, at=NOON, **options):
    return planner.route(origin, destination, at=at, model="exact", **options).optimum


def test_a_bus_stop_has_no_way_in_or_out():
    assert load_passenger_times().get_way_seconds("490000225U") == [0, 0]


def test_the_ways_are_outside_the_minutes_at_a_station_and_inside_a_walk(london):
    between = plan_journey(london, "Brixton", "Holborn")
    assert min(between.way_in_minutes, between.way_out_minutes) > 1
    door = plan_journey(london, "SW9 8HE", "Holborn")
    assert (door.way_in_minutes, door.legs[0].walk_minutes > 1) == (0, True)
    assert (
        2
        < plan_journey(london, "Bank", "Moorgate", modes="tube").allow_minutes
        < door.allow_minutes
    )


def test_other_networks_claim_no_margins(toy):
    journey = plan_journey(toy.create_planner(), "Ash", "Elm", TOY_NOON)
    assert (journey.way_in_minutes, journey.fare) == (0, None)


def test_the_fit_finds_a_slow_station(london):
    names = ["Brixton", "Stockwell", "Pimlico", "Victoria", "Green Park", "Euston"]
    pairs = [(a, b) for a in names for b in names if a != b]
    journeys = [plan_journey(london, *pair, typical=True, modes="tube") for pair in pairs]
    rows = [
        fitting.PassengerSample(
            index, journey, median := journey.minutes + 3 + 4 * ("Pimlico" in pair), median, 80
        )
        for index, (pair, journey) in enumerate(zip(pairs, journeys, strict=True))
    ]
    ways = fitting.fit_passenger_times(london.network, rows).ways
    assert sum(ways["940GZZLUPCO"]) > sum(ways["940GZZLUVIC"]) + 240


def test_the_bundled_ways_still_suit_the_bundled_network(london, source_data):
    table = pl.read_csv(source_data / "oyster/gate-to-gate-2009.csv")[::20]
    rows = fitting.read_sample(london, table, [NOON])
    usual = fitting.predict_minutes(load_passenger_times(), rows)
    assert abs(usual - [row.median for row in rows]).mean() < 1.6
    allowed = usual + [row.journey.allow_minutes for row in rows]
    assert abs((allowed - [row.p90 for row in rows]).mean()) < 1
