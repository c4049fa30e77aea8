import numpy as np
import pytest
from toy_feed import WEEKDAYS
from toy_streets import ToyStreets

from tubeplan.errors import BadInput
from tubeplan.places.finder import Places
from tubeplan.places.index import BUS_TIER
from tubeplan.places.walks import NEAREST_COUNTS
from tubeplan.sources.osm.reader import read_streets
from tubeplan.sources.osm.walks import apply_streets


def get_walk_seconds(places, value, modes=()):
    names = places.timetable.station_columns.name
    return {names[station]: seconds for station, seconds, _ in places.find(value, modes).walks}


def test_nearby_bus_stops_hide_no_station_and_no_route(toy):
    stops = [f"Stop{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    for index, stop in enumerate(stops):
        toy.add_stop(stop, 0.8 + index / 200, -2)
    toy.add_line("1", stops, headway=240, hop_minutes=1, route_type=3)
    toy.add_stop("Far", 1.8, -2)
    toy.add_line("2", ["Far", "Elm"], headway=240, hop_minutes=9, route_type=3)
    names = list(get_walk_seconds(Places(toy.import_timetable(modes=["all"])), (0.008, -0.02)))
    count = NEAREST_COUNTS[BUS_TIER]
    assert names[: count + 2] == [*stops[:count], "Ash", "Far"]


def test_a_branch_with_no_sunday_trains_does_not_limit_the_walks(toy):
    stops = ["Oak", "Pine", "Yew", "Lime"]
    for index, stop in enumerate(stops):
        toy.add_stop(stop, 2 + index / 5, -2)
    days = dict.fromkeys(WEEKDAYS, 1) | {"sunday": 0}
    toy.add_row("calendar", service_id="six", **days, start_date="20240101", end_date="20240331")
    toy.add_line("Branch", [*stops, "Fen"], headway=120, hop_minutes=2)
    toy.update_rows("trips", {"route_id": "Branch"}, service_id="six")
    journey = (
        toy.create_planner()
        .route((0.02, -0.02), "Elm", at="2024-02-18 12:00", model="exact")
        .optimum
    )
    assert (journey.line_names, journey.minutes < 60) == (["walk", "Red"], True)


def test_a_batch_of_points_equals_each_alone(london):
    points = np.random.default_rng(0).uniform((51.44, -0.16), (51.56, -0.04), (300, 2))
    batch = london.places.find_all(points)
    assert batch[::9] == [london.places.find(point) for point in points[::9]]


def test_the_speed_scales_the_street_time_and_not_the_way_in(london):
    slow = london.places.with_walk_speed(2.4)
    station = london.places.find("Westminster").first_station
    ((way_in, _),) = slow.walker.get_way_seconds(np.array([station]))
    usual, doubled = (get_walk_seconds(each, "Big Ben", ["tube"]) for each in (london.places, slow))
    assert list(usual) == list(doubled)
    assert doubled["Westminster"] - way_in == 2 * (usual["Westminster"] - way_in) > 0


@pytest.mark.parametrize("speed", [0, -1, 13, float("nan"), "fast", True])
def test_an_invalid_speed_is_refused(london, speed):
    with pytest.raises(BadInput, match="from 1 to 12 km/h"):
        london.places.with_walk_speed(speed)


def test_a_direct_walk_counts_the_ways_only_at_stations(london):
    places = london.places
    square, garden, point = map(places.find, ["Leicester Square", "Covent Garden", "Chinatown"])
    between, from_point = (places.find_direct_walk(each, garden) for each in (square, point))
    assert 240 < between.seconds < 400
    assert between.way_seconds > from_point.way_seconds > 0
    assert places.find_direct_walk(point, places.find("Soho")).way_seconds == 0
    assert places.find_direct_walk(square, square) is None
    assert places.find_direct_walk(square, places.find("Brixton")) is None


def test_walks_follow_the_streets_and_avoid_steps_when_step_free(toy, tmp_path):
    streets = ToyStreets(tmp_path, origin=(0, 0.01))  # at Dale
    streets.add_way((0, 0), (400, 0), highway="steps")
    streets.add_way((0, 0), (0, 200), (400, 200), (400, 0))
    places = Places(apply_streets(toy.import_timetable(), read_streets(streets.write()))[0])
    point, dale = streets.get_position(400, 0), places.find("Dale")
    assert get_walk_seconds(places, point)["Dale"] == 300
    assert get_walk_seconds(places.with_walk_speed(None, step_free=True), point)["Dale"] == 600
    assert places.find(point).routed_stations == set(dale.stations)  # the rest are outside
    assert places.find_direct_walk(places.find(point), dale) == (300, 0, False)
