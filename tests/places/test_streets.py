import csv
import math
import random
from itertools import pairwise, product

import numpy as np
import pytest
from toy_streets import ReferenceStreets, ToyStreets, measure_haversine

from tubeplan import BadInput
from tubeplan.sources.osm.reader import read_streets

WEST, EAST = (0, 0), (0, 400)
DIRECT_METRES, DETOUR_METRES = 400, 1400


def measure_walk(streets, start, end, max_metres=1e5, step_free=False, **write_options):
    graph = read_streets(streets.write(**write_options))
    positions = np.array([streets.get_position(*start), streets.get_position(*end)])
    return graph.measure_walks(positions, positions, [0], [1], max_metres, step_free=step_free)[0]


@pytest.fixture
def detour(tmp_path):
    return ToyStreets(tmp_path).add_way(WEST, (500, 0), (500, 400), EAST)


@pytest.mark.parametrize(
    ("tags", "is_walkable", "is_step_free"),
    [
        ({}, True, True),
        ({"oneway": "yes"}, True, True),
        ({"highway": "trunk"}, True, True),
        ({"highway": "trunk", "motorroad": "yes"}, False, False),
        ({"highway": "motorway"}, False, False),
        ({"highway": "motorway", "foot": "yes"}, True, True),
        ({"highway": "construction", "foot": "yes"}, False, False),
        ({"highway": None, "waterway": "river"}, False, False),
        ({"highway": None, "railway": "rail"}, False, False),
        ({"highway": None, "railway": "platform"}, True, True),
        ({"foot": "no"}, False, False),
        ({"foot": "private", "access": "yes"}, False, False),
        ({"access": "private"}, False, False),
        ({"access": "no", "foot": "designated"}, True, True),
        ({"access": "destination"}, True, True),
        ({"highway": "steps"}, True, False),
        ({"highway": "steps", "ramp:wheelchair": "yes"}, True, True),
        ({"highway": "path", "wheelchair": "no"}, True, False),
    ],
)
def test_way_tags_decide_whether_a_shortcut_is_used(detour, tags, is_walkable, is_step_free):
    detour.add_way(EAST, WEST, **tags)
    for step_free, is_used in ((False, is_walkable), (True, is_step_free)):
        expected = DIRECT_METRES if is_used else DETOUR_METRES
        metres = measure_walk(detour, WEST, EAST, step_free=step_free)
        assert metres == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"barrier": "gate"}, [DIRECT_METRES, DIRECT_METRES]),
        ({"barrier": "gate", "access": "private"}, [DETOUR_METRES, DETOUR_METRES]),
        ({"barrier": "gate", "access": "no", "foot": "yes"}, [DIRECT_METRES, DIRECT_METRES]),
        ({"barrier": "stile"}, [DIRECT_METRES, DETOUR_METRES]),
    ],
)
def test_barrier_tags_decide_whether_a_node_is_passed(detour, tags, expected):
    detour.add_way(WEST, (0, 200), EAST).node_tags[0, 200] = tags
    metres = [measure_walk(detour, WEST, EAST, step_free=each) for each in (False, True)]
    assert metres == pytest.approx(expected, abs=0.1)


def test_ways_that_cross_without_a_shared_node_are_not_joined(tmp_path):
    streets = ToyStreets(tmp_path).add_way((0, -500), (0, 500)).add_way((-500, 0), (500, 0))
    assert measure_walk(streets, (0, 100), (100, 0)) == math.inf


def test_a_position_is_not_snapped_to_a_fragment(detour):
    detour.add_way((0, 40), (20, 40), highway="footway")
    assert measure_walk(detour, (0, 40), EAST) == pytest.approx(40 + DETOUR_METRES, abs=0.1)


def test_a_step_free_walk_is_not_snapped_to_a_terrace_behind_steps(detour):
    detour.add_way(WEST, (0, 40), highway="steps").add_way((0, 40), (20, 40), highway="footway")
    metres = [measure_walk(detour, (20, 40), EAST, step_free=each) for each in (False, True)]
    assert metres == pytest.approx([60 + DETOUR_METRES, 20 + DETOUR_METRES], abs=0.1)


def test_limits_and_positions_outside_the_extract(detour):
    assert measure_walk(detour, WEST, EAST, DETOUR_METRES - 1) == math.inf
    assert measure_walk(detour, WEST, (0, 699)) == pytest.approx(DETOUR_METRES + 299, abs=0.1)
    assert math.isnan(measure_walk(detour, WEST, (0, 701)))
    assert measure_walk(detour, (0, 600), (0, 600)) == 0


@pytest.mark.parametrize("options", [{"id_sign": -1}, {"ways_first": True}])
def test_files_from_editors_and_overpass_are_read(detour, options):
    assert measure_walk(detour, WEST, EAST, **options) == pytest.approx(DETOUR_METRES, abs=0.1)


def test_a_way_is_cut_where_the_extract_lacks_its_node(detour):
    detour.add_way(WEST, (0, 200), EAST)
    del detour.node_ids[0, 200]
    assert measure_walk(detour, WEST, EAST) == pytest.approx(DETOUR_METRES, abs=0.1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.osm.pbf", None, "no OpenStreetMap file"),
        ("empty.osm.pbf", b"", "cannot be read"),
        ("text.osm.pbf", b"stop_id,stop_name\n", "cannot be read"),
        ("streets.txt", b"<osm/>", "cannot be read"),
        ("cut.osm", b'<osm version="0.6"><node id="1"', "cannot be read"),
        ("far.osm", b'<osm version="0.6"><node id="1" lat="x" lon="0"/></osm>', "cannot be read"),
        ("blank.osm", b'<osm version="0.6"/>', "no walkable way"),
    ],
)
def test_unusable_files_are_refused(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInput, match=message):
        read_streets(tmp_path / name)


def build_random_streets(directory, origin, rng):
    """Return a jittered grid with bends, gaps, steps, closed gates and a loop."""
    streets = ToyStreets(directory, origin)
    grid = {
        cell: tuple(150 * index - 500 + rng.uniform(-40, 40) for index in cell)
        for cell in product(range(8), repeat=2)
    }
    for (row, column), start in grid.items():
        for end in filter(None, map(grid.get, [(row + 1, column), (row, column + 1)])):
            bend = tuple(
                (a + b) / 2 + rng.uniform(-30, 30) for a, b in zip(start, end, strict=True)
            )
            highway = rng.choice(["residential"] * 7 + ["steps", "motorway"])
            streets.add_way(start, bend, end, highway=highway)
            if rng.random() < 0.05:
                streets.node_tags[bend] = {"barrier": "gate", "access": "private"}
    return streets.add_way(grid[0, 0], (-700, -500), (-750, -750), (-500, -700), grid[0, 0])


@pytest.mark.parametrize("step_free", [False, True])
@pytest.mark.parametrize("origin", [(51.5, -0.1), (-16.8, 180), (69.6, 18.9), (0, 0)])
def test_walks_and_their_shapes_equal_an_independent_shortest_path(tmp_path, origin, step_free):
    rng = random.Random(str(origin))
    streets = build_random_streets(tmp_path, origin, rng)
    graph, reference = read_streets(streets.write()), ReferenceStreets(streets.path, step_free)
    points = [streets.get_position(*(rng.uniform(-900, 800) for _ in "ne")) for _ in range(70)]
    expected = np.array([reference.measure_walks(start, points) for start in points])
    start, end = np.indices(expected.shape).reshape(2, -1)[:, ::-1]
    positions = np.array(points)
    for limit in (1e5, 600):
        metres = graph.measure_walks(positions, positions, start, end, limit, step_free=step_free)
        bounded = np.where(expected > limit, np.inf, expected)
        np.testing.assert_allclose(metres, bounded[start, end], atol=0.05)
    for first, second in rng.sample(np.argwhere(np.isfinite(expected)).tolist(), 150):
        line = graph.trace_walk(points[first], points[second], 1e5, step_free=step_free)
        assert (line[0], line[-1]) == (points[first], points[second])
        metres = sum(measure_haversine(*segment) for segment in pairwise(line))
        assert metres == pytest.approx(expected[first, second], abs=0.1)


def test_porto_alegre_equals_an_independent_shortest_path_on_1000_pairs(source_data):
    path, rng = source_data / "streets/poa_osm.pbf", random.Random(1)
    with (source_data / "streets/poa_hexgrid.csv").open() as file:
        cells = [(float(row["lat"]), float(row["lon"])) for row in csv.DictReader(file)]
    starts, ends = rng.sample(cells, 20), rng.sample(cells, 50)
    reference = ReferenceStreets(path)
    expected = np.ravel([reference.measure_walks(start, ends) for start in starts])
    pairs = np.indices((len(starts), len(ends))).reshape(2, -1)
    metres = read_streets(path).measure_walks(np.array(starts), np.array(ends), *pairs, 1e6)
    assert np.isfinite(expected).sum() > 900
    np.testing.assert_allclose(metres, expected, atol=0.01)
