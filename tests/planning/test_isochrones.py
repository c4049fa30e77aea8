import json

import numpy as np
import pytest
import shapely
from toy_streets import ToyStreets

from tubeplan import BadInput

AT = "2024-02-14 12:00"


@pytest.mark.parametrize(
    ("places", "options"),
    [
        (["Ash"], {"at": AT}),
        ([(0.004, -0.017)], {"arrive_by": AT, "inbound": True, "walk_speed": 6}),
        (["Fen", "Elm"], {"at": AT, "window": 0}),
    ],
)
def test_areas_hold_the_points_that_the_matrix_has_in_time(toy, places, options):
    planner, limits = toy.create_planner(), (15, 25)
    isochrones = planner.isochrones(places, limits, **options)
    points = np.random.default_rng(0).uniform(-1, 1, (1500, 2)) * (0.025, 0.04)
    options = dict(options)
    inbound = options.pop("inbound", False)
    matrix = planner.matrix(*(places, points)[:: -1 if inbound else 1], **options)
    minutes = np.nan_to_num(matrix.minutes, nan=999).max(axis=int(inbound))
    for isochrone, limit in zip(isochrones, limits, strict=True):
        area = shapely.geometry.shape(isochrone)
        assert area.is_valid
        is_inside = shapely.contains_xy(area, points[:, 1], points[:, 0])
        assert is_inside.any()
        # Within one grid cell of the outline, the area is an interpolation.
        is_clear = shapely.distance(area.boundary, shapely.points(points[:, ::-1])) > 0.0007
        assert is_clear.mean() > 0.85
        assert (is_inside == (minutes <= limit))[is_clear].all()


def test_an_area_covers_no_water_but_does_cover_stops_outside_the_streets(toy, tmp_path):
    streets = ToyStreets(tmp_path).add_way((0, -500), (0, 500))
    toy.clear_trips().tables["stops"] = []
    toy.add_stop("Quay", 0, 0.1)
    toy.add_stop("Inland", 0, 5)
    toy.add_line("Red", ["Quay", "Inland"], headway=2, hop_minutes=2)
    (isochrone,) = toy.create_planner(streets=streets.write()).isochrones("Quay", 20, at=AT)
    shore, water, inland = streets.get_position(200, 0), streets.get_position(600, 0), (0.005, 0.05)
    lat, lon = np.transpose([shore, water, inland])
    assert list(shapely.contains_xy(shapely.geometry.shape(isochrone), lon, lat)) == [1, 0, 1]


def test_a_reach_map_has_an_area_for_each_limit(toy, cli, tmp_path):
    toy.create_planner()
    for name in ("map.geojson", "map.svg"):
        options = ["--at", AT, "--network", "toy", "--json", "--map", tmp_path / name]
        reach = json.loads(cli("reach", "Ash", "--within", "12,5", *options).stdout)
    assert (reach["within_minutes"], reach["limits"]) == (12, [5, 12])
    *_, outer, inner = json.loads((tmp_path / "map.geojson").read_text())["features"]
    assert outer["properties"] == {"kind": "isochrone", "minutes": 12}
    assert inner["properties"] == {"kind": "isochrone", "minutes": 5}
    assert shapely.contains(*(shapely.geometry.shape(each["geometry"]) for each in (outer, inner)))
    assert (tmp_path / "map.svg").read_text().count('id="isochrone-') == 2


def test_draw_names_a_parameter_of_the_wrong_type(toy, tmp_path):
    planner = toy.create_planner()
    with pytest.raises(BadInput, match=r"result must be .* not Matrix"):
        planner.draw(planner.matrix(at=AT), tmp_path / "map.svg")
    with pytest.raises(BadInput, match="path must be"):
        planner.draw(planner.meet(["Ash", "Elm"], at=AT), None)
