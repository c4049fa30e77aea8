"""Networks imported with streets. A river runs east to west, with one bridge 500 m to the east.

Fen ------------ North          north bank, 100 m north
                   ~~~~~~ |
Gorse ---------- South          south bank, 100 m south
"""

import json
from dataclasses import replace
from itertools import pairwise

import pytest
from toy_feed import ToyFeed
from toy_streets import METRES_PER_DEGREE, ToyStreets, measure_haversine

from tubeplan import BadInput, NoJourney, Planner, import_gtfs
from tubeplan.places.streets import load_streets

AT = "2024-02-14 12:00"
METRES_PER_MINUTE = 80
BRIDGE_METRES, FOOTBRIDGE_METRES = 1200, 400


@pytest.fixture
def feed(tmp_path):
    toy = ToyFeed(tmp_path).clear_trips()
    toy.tables["stops"], toy.tables["routes"] = [], []
    stops = {"North": (100, 0), "South": (-100, 0), "Fen": (100, -9000), "Gorse": (-3000, -9000)}
    for name, metres in stops.items():
        toy.add_stop(name, *(100 * each / METRES_PER_DEGREE for each in metres))
    toy.add_line("Red", ["Fen", "North"], headway=10, hop_minutes=5)
    toy.add_line("Blue", ["South", "Gorse"], headway=1, hop_minutes=5)
    return toy


@pytest.fixture
def banks(tmp_path):
    streets = ToyStreets(tmp_path)
    for north in (100, -100):
        streets.add_way((north, -2000), (north, 100), (north, 500), (north, 2000))
    return streets


@pytest.fixture
def bridged(banks):
    return banks.add_way((100, 500), (-100, 500))


def get_walk(planner, origin, destination, **options):
    journey = planner.route(origin, destination, at=AT, model="exact", **options).optimum
    (walk,) = (leg for leg in journey.legs if not leg.lines)
    return walk


def test_every_kind_of_walk_goes_by_the_bridge(feed, bridged):
    assert get_walk(feed.create_planner(), "North", "South").minutes == pytest.approx(
        200 / 60, abs=0.02
    )
    planner = feed.create_planner(streets=bridged.write())
    north, south = bridged.get_position(100, 50), bridged.get_position(-100, 50)
    for origin, destination, metres in (
        ("North", "South", BRIDGE_METRES),
        (north, south, BRIDGE_METRES - 100),
        (north, "Gorse", BRIDGE_METRES - 50),
        ("Fen", south, BRIDGE_METRES - 50),
    ):
        walk = get_walk(planner, origin, destination)
        assert walk.minutes == pytest.approx(metres / METRES_PER_MINUTE, abs=0.02)
        assert not walk.guessed
    # 5 minutes on each train, and 15 on foot with 1.5 for stairs, then the next whole minute.
    assert planner.route("Fen", "Gorse", at=AT).optimum.minutes == 27
    matrix = planner.matrix([north, "North"], [south], at=AT, window=0)
    assert matrix.minutes.ravel() == pytest.approx([1100 / 80, 1150 / 80], abs=0.02)


def test_walk_speed_scales_walks_along_streets(feed, bridged):
    planner = feed.create_planner(streets=bridged.write())
    ends = bridged.get_position(100, 0), bridged.get_position(-100, 0)
    assert get_walk(planner, *ends, walk_speed=3.6).minutes == pytest.approx(20, abs=0.03)


def test_a_river_with_no_bridge_is_a_barrier(feed, banks):
    planner = feed.create_planner(streets=banks.write())
    assert "Dropped 2 walks" in feed.summary
    for ends in (("Fen", "Gorse"), (banks.get_position(100, 50), banks.get_position(-100, 50))):
        with pytest.raises(NoJourney):
            planner.route(*ends, at=AT)


def test_step_free_walks_avoid_a_stepped_footbridge(feed, bridged):
    for row in feed.tables["stops"]:
        row["wheelchair_boarding"] = 1
    planner = feed.create_planner(
        streets=bridged.add_way((100, 100), (-100, 100), highway="steps").write()
    )
    points = bridged.get_position(100, 0), bridged.get_position(-100, 0)
    for step_free, metres, minutes in ((False, FOOTBRIDGE_METRES, 17), (True, BRIDGE_METRES, 27)):
        for ends in (("North", "South"), points):
            walk = get_walk(planner, *ends, step_free=step_free)
            assert walk.minutes == pytest.approx(metres / METRES_PER_MINUTE, abs=0.02)
            result = planner.route(*ends, at=AT, step_free=step_free)
            assert measure_drawn_walk(planner, result, feed.directory) == pytest.approx(
                metres, abs=1
            )
        assert planner.route("Fen", "Gorse", at=AT, step_free=step_free).optimum.minutes == minutes


def measure_drawn_walk(planner, result, directory):
    planner.draw(result, path := directory / "map.geojson")
    line = json.loads(path.read_text())["features"][0]["geometry"]["coordinates"]
    return sum(measure_haversine(start[::-1], end[::-1]) for start, end in pairwise(line))


def test_stops_outside_the_extract_keep_estimates_and_are_counted(feed, bridged):
    planner = feed.create_planner(streets=bridged.write())
    assert "2 of 4 stops are outside the streets" in feed.summary
    assert "OpenStreetMap" in " ".join(planner.network.about.sources)
    walk = get_walk(planner, bridged.get_position(100, -9300), "North")
    assert walk.guessed
    assert walk.minutes == pytest.approx(5, abs=0.02)


def test_a_published_transfer_keeps_its_time(feed, banks):
    transfer = {"from_stop_id": "North", "to_stop_id": "South", "min_transfer_time": 120}
    feed.add_row("transfers", **transfer, transfer_type=2)
    assert (
        feed.create_planner(streets=banks.write()).route("Fen", "Gorse", at=AT).optimum.minutes
        == 12
    )


def test_streets_added_to_a_base_replace_its_own(feed, banks, cli):
    feed.create_planner(streets=banks.write())
    banks.add_way((100, 100), (-100, 100), highway="footway")
    cli("network", "import", "--base", "toy", "--streets", banks.write(), "--name", "bridged")
    assert Planner("bridged").route("Fen", "Gorse", at=AT).optimum.minutes == 17


def test_a_line_added_to_a_base_uses_its_streets(feed, bridged):
    feed.create_planner(streets=bridged.write())
    feed.clear_trips().tables |= {"stops": [], "routes": []}
    feed.add_stop("Quay", -100 * 100 / METRES_PER_DEGREE, 100 * 100 / METRES_PER_DEGREE)
    feed.add_stop("Hill", -5, 5)
    feed.add_line("Green", ["Quay", "Hill"], headway=1, hop_minutes=5)
    import_gtfs(feed.write(), "proposal", base="toy")
    walk = get_walk(Planner("proposal"), "North", "Quay")
    assert walk.minutes == pytest.approx(1100 / METRES_PER_MINUTE, abs=0.02)
    assert not walk.guessed


def test_streets_of_another_city_are_refused(feed, tmp_path):
    elsewhere = ToyStreets(tmp_path, (51.5, 0)).add_way((0, 0), (0, 500))
    with pytest.raises(BadInput, match="No stop is within 300 m"):
        feed.create_planner(streets=elsewhere.write())


@pytest.mark.parametrize("name", ["arc_heads", "arc_indptr", "cell_segments", "edge_nodes"])
def test_a_damaged_street_graph_is_an_error(feed, bridged, name):
    timetable = feed.import_timetable(streets=bridged.write())
    arrays = dict(timetable.array_extras)
    for damaged in (arrays[f"streets.{name}"] + 10**6, arrays[f"streets.{name}"][:-2]):
        with pytest.raises(BadInput, match="damaged"):
            load_streets(replace(timetable, array_extras=arrays | {f"streets.{name}": damaged}))


def test_points_on_an_island_with_no_stop_reach_only_each_other(feed, banks):
    planner = feed.create_planner(streets=banks.add_way((900, 0), (900, 800)).write())
    points = [banks.get_position(*each) for each in ((900, 0), (900, 400), (100, 0))]
    matrix = planner.matrix(points, at=AT)
    assert matrix.minutes[0] == pytest.approx([0, 5, float("nan")], nan_ok=True)
    assert not matrix.errors
    assert "2 of the places have no station" in " ".join(matrix.notices)
