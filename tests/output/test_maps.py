import json
import math
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from tubeplan import BadInput
from tubeplan.output.labels import Box, measure_text_width

AT = "2027-03-03 09:00"
TOY_AT = "2024-02-14 12:00"


def find_elements(path, tag):
    return list(ElementTree.parse(path).iterfind(f"{{*}}{tag}"))


def read_points(path, tag, x, y):
    return [(float(each.get(x)), float(each.get(y))) for each in find_elements(path, tag)]


def read_labels(path):
    """Return the text and box of each station label in the SVG at `path`."""
    for text in find_elements(path, "text[@text-anchor]"):
        x, y, size = (float(text.get(name)) for name in ("x", "y", "font-size"))
        width = measure_text_width(text.text, size, bold=text.get("font-weight") == "bold")
        left = x - width * {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor")]
        yield text.text, Box(left, y - 0.8 * size, left + width, y + 0.2 * size)


@pytest.mark.parametrize(
    ("arguments", "expected_names"),
    [
        (("route", "Bank", "Monument"), {"Bank", "Monument"}),
        (("route", "Heathrow T5", "Epping"), {"Heathrow Terminal 5", "Epping"}),
        (("itinerary", "Brixton", "Canary Wharf"), {"Brixton", "Canary Wharf"}),
        (("route", "SW9 8HE", "British Museum"), {"SW9 8HE", "British Museum"}),
        (("meet", "Oval", "Ealing Broadway", "N1 9GU"), {"Oval", "N1 9GU"}),
        (("reach", "Farringdon", "--within", "30"), {"Farringdon"}),
    ],
)
def test_each_label_is_beside_its_marker_and_overlaps_no_other(
    cli, tmp_path, arguments, expected_names
):
    cli(*arguments, "--at", AT, "--map", tmp_path / "map.svg")
    boxes = dict(read_labels(tmp_path / "map.svg"))
    assert expected_names <= boxes.keys()
    assert all(left >= 0 and right <= 1000 for left, _, right, _ in boxes.values())
    for a, b in combinations(boxes.values(), 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    dots, led = (
        read_points(tmp_path / "map.svg", "circle", "cx", "cy"),
        read_points(tmp_path / "map.svg", "line", "x2", "y2"),
    )
    for box in boxes.values():
        if not any(math.dist(end, box.clamp_point(end)) < 2 for end in led):
            nearest, second, *_ = sorted(math.dist(dot, box.clamp_point(dot)) for dot in dots)
            assert nearest < 16
            assert second > nearest + 2
    # A renderer that ignores paint-order would draw a halo over the letters.
    assert not find_elements(tmp_path / "map.svg", "text[@stroke]")
    assert find_elements(tmp_path / "map.svg", "path[@id='thames']")


def test_a_reach_map_colours_each_station_as_its_key_says(toy, tmp_path):
    toy.update_rows("stops", {"stop_id": "Cross"}, stop_lat=0.001)
    planner, path = toy.create_planner(), tmp_path / "map.svg"
    planner.draw(planner.reach("Ash", 13, at=TOY_AT), path)
    meanings = [text.text for text in find_elements(path, "text") if text.text.endswith(" min")]
    key = dict(
        zip(
            [r.get("fill") for r in find_elements(path, "rect[@rx='4']")[:-1]],
            meanings,
            strict=True,
        )
    )
    _, *dots = sorted(find_elements(path, "circle"), key=lambda dot: float(dot.get("cx")))
    assert [key[dot.get("fill")] for dot in dots] == [
        f"{m}\u2013{m + 2} min" for m in (6, 8, 10, 12)
    ]
    assert not find_elements(path, "path[@id='thames']")


def read_features(path):
    return json.loads(path.read_text("utf-8"))["features"]


def test_geojson_has_the_longitude_first_and_plain_properties(london, tmp_path):
    path = tmp_path / "map.geojson"
    london.draw(london.route((51.46, -0.12), "Euston", at=AT), path)
    walk, ride, *_ = features = read_features(path)
    assert (walk["properties"]["kind"], walk["geometry"]["coordinates"][0]) == (
        "walk",
        [-0.12, 51.46],
    )
    assert (ride["properties"]["lines"], len(ride["geometry"]["coordinates"])) == ("Victoria", 9)
    london.draw(reach := london.reach(["Epping", "Debden"], 12, at=AT), path)
    assert [f["properties"].get("id") for f in read_features(path)] == [
        s.id for s in reach.stations
    ] + [None] * 3
    values = [
        value for each in features + read_features(path) for value in each["properties"].values()
    ]
    assert not any(isinstance(value, list | dict) for value in values)


def test_stations_with_no_position_are_left_off(toy, tmp_path):
    toy.update_rows("stops", {"stop_id": "Birch"}, stop_lat=0, stop_lon=0)
    planner = toy.create_planner()
    for result in planner.route("Birch", "Elm", at=TOY_AT), planner.reach("Ash", 30, at=TOY_AT):
        for name in ("map.svg", "map.geojson"):
            planner.draw(result, tmp_path / name)
            assert "nan" not in (tmp_path / name).read_text("utf-8").lower()
        assert {"Elm", "Birch"} & {
            text[:5].split()[0] for text, _ in read_labels(tmp_path / "map.svg")
        } == {"Elm"}


def test_an_unknown_map_format_is_refused(london, tmp_path):
    with pytest.raises(BadInput, match=r"\.svg or \.geojson"):
        london.draw(london.route("Bank", "Oval", at=AT), tmp_path / "map.png")


def test_names_from_a_feed_are_escaped(toy, cli, tmp_path):
    name = "[bold]<script>&\x1b[31m"
    toy.update_rows("stops", {"stop_id": "Elm"}, stop_name=name)
    toy.create_planner()
    result = cli(
        "route", "Ash", "Elm", "--at", TOY_AT, "--network", "toy", "--map", tmp_path / "m.svg"
    )
    assert "[bold]<script>& [31m" in dict(read_labels(tmp_path / "m.svg"))
    assert "[bold]<script>& [31m" in result.stdout
    assert 'stroke="#ff0000"' in (tmp_path / "m.svg").read_text()


def test_geojson_lines_are_cut_at_the_antimeridian(toy, tmp_path):
    for stop in toy.tables["stops"]:
        stop["stop_lat"] += stop["stop_lon"] - 16
        stop["stop_lon"] = (stop["stop_lon"] + 180.005 + 180) % 360 - 180
    planner, path = toy.create_planner(), tmp_path / "map.geojson"
    for origin, destination, step in (("Ash", "Cross", 1), ("Cross", "Ash", -1)):
        planner.draw(planner.route(origin, destination, at=TOY_AT), path)
        line = read_features(path)[0]["geometry"]
        assert line["type"] == "MultiLineString"
        west, east = (np.array(part[::step]) for part in line["coordinates"][::step])
        np.testing.assert_allclose(west, [(179.985, -16.02), (179.995, -16.01), (180, -16.005)])
        np.testing.assert_allclose(east, [(-180, -16.005), (-179.995, -16)])


def test_buses_are_not_drawn_under_a_network_with_other_modes(toy, tmp_path):
    toy.add_line(
        "73", ["Ash", "Fen", "Elm"], headway=30, hop_minutes=20, route_type=3, route_color="123456"
    )
    for modes, is_drawn in ((["bus", "metro"], False), (["bus"], True)):
        planner = toy.create_planner(modes=modes)
        planner.draw(planner.meet(["Ash", "Elm"], at=TOY_AT), tmp_path / "map.svg")
        assert bool(find_elements(tmp_path / "map.svg", "path[@stroke='#123456']")) == is_drawn
