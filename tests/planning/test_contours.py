import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from tubeplan.planning.contours import MAX_SAMPLE_COUNT, Discs, build_grid, trace_isochrones
from tubeplan.timetable.geography import METRES_PER_DEGREE, measure_great_circle


def build_disc(centre, radius):
    return Discs(np.array([centre]), np.array([radius]))


@pytest.mark.parametrize("centre", [(51.5, -0.1), (-16.8, 179.999), (69.6, -180)])
def test_a_ring_has_a_hole_and_its_true_area(centre):
    grid = build_grid([build_disc(centre, 3000)])
    minutes = abs(measure_great_circle(grid.list_samples(), np.array(centre)) - 2000) / 60
    (isochrone,) = trace_isochrones(grid, minutes, (10,), 12)
    area = shapely.geometry.shape(isochrone)
    assert area.is_valid
    assert shapely.box(-180, -90, 180, 90).contains(area)
    is_cut = abs(centre[1]) > 179
    assert [len(polygon) for polygon in isochrone.polygons] == ([1, 1] if is_cut else [2])
    assert all(polygon.exterior.is_ccw for polygon in area.geoms)
    square_metres = area.area * METRES_PER_DEGREE**2 * np.cos(np.radians(centre[0]))
    assert square_metres == pytest.approx(np.pi * (2600**2 - 1400**2), rel=0.002)


@given(st.integers(0, 10**6))
def test_noisy_times_give_valid_nested_areas_that_hold_exactly_the_samples_in_time(seed):
    grid = build_grid([build_disc((0, 0), 300)])
    samples = grid.list_samples()
    minutes = np.random.default_rng(seed).choice([0, 5, 10, 15, 20, np.inf], len(samples))
    areas = list(map(shapely.geometry.shape, trace_isochrones(grid, minutes, (10, 15), 18)))
    for area, limit in zip(areas, (10, 15), strict=True):
        assert area.is_valid
        is_inside = shapely.contains_xy(area, samples[:, 1], samples[:, 0])
        assert is_inside[minutes < limit].all()
        assert not is_inside[minutes > limit].any()
    assert areas[1].buffer(2e-6).contains(areas[0])


def test_a_region_of_distant_towns_is_sampled_only_around_them():
    towns = Discs(np.array([(50, 0), (51, 1), (49, 1.5)]), np.full(3, 3000))
    grid = build_grid([towns])
    assert len(grid.list_samples()) <= MAX_SAMPLE_COUNT
    assert grid.spacing_metres < 110


def test_disjoint_regions_give_an_empty_area():
    grid = build_grid([build_disc((0, 0), 500), build_disc((0, 0.1), 500)])
    assert trace_isochrones(grid, np.empty(0), (10,), 12)[0].polygons == []
