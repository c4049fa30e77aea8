from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tubeplan.places.finder import Places
from tubeplan.places.grid import build_grid
from tubeplan.places.index import add_place_index
from tubeplan.places.sorted_table import SortedTable, encode_table
from tubeplan.timetable.file import encode_timetable, read_timetable
from tubeplan.timetable.geography import measure_great_circle

KEYS = st.text("ab é新", max_size=3)


@given(st.lists(st.tuples(KEYS, st.text("x\t1", max_size=3))), KEYS)
def test_a_sorted_table_equals_a_linear_search(rows, key):
    table = SortedTable(encode_table(rows))
    assert table.get_values(key) == [value for own, value in rows if own == key]
    expected = [value for own, value in rows if own.startswith(key)]
    assert sorted(table.scan_prefix(key)) == sorted(expected)


@given(st.sampled_from([(51.5, 0), (0, 180), (-34, -180), (78, 15)]), st.integers(0, 99))
def test_the_grid_returns_each_position_within_the_radius_once(centre, seed):
    positions = centre + np.random.default_rng(seed).uniform(-0.04, 0.04, (80, 2))
    positions[:, 1] = (positions[:, 1] + 180) % 360 - 180
    grid = build_grid(positions, np.arange(80))
    pairs = np.transpose(grid.find_candidates(positions[:9], 2001)).tolist()
    expected = np.argwhere(measure_great_circle(positions[:9, None], positions) <= 2000).tolist()
    assert [pairs.count(pair) for pair in expected] == [1] * len(expected)


def test_a_stored_index_is_read_and_not_rebuilt(toy, tmp_path, monkeypatch):
    path = tmp_path / "indexed.network"
    path.write_bytes(encode_timetable(add_place_index(toy.import_timetable())))
    monkeypatch.delattr("tubeplan.places.index._encode_index")
    places = Places(read_timetable(path))
    assert places.find("birch station").name == "Birch"
    assert places.find((0, -0.01)).first_station == places.find("Birch").first_station


def test_an_index_of_other_stations_is_rebuilt(toy):
    timetable = add_place_index(toy.import_timetable())
    stations = [
        each._replace(name=f"Old {each.name}", label=f"Old {each.name}")
        for each in timetable.stations
    ]
    place = Places(replace(timetable, stations=stations)).find("Old Elm")
    assert (place.name, place.guessed) == ("Old Elm", False)
