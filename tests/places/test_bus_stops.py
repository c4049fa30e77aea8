import pytest

from tubeplan import Planner
from tubeplan.errors import BadInput
from tubeplan.places.finder import Places
from tubeplan.planning.directory import list_stations


@pytest.fixture
def places(toy):
    """Route 73 runs from a stop beside Ash to Quarry, and N73 between two distant namesakes."""
    toy.update_rows("stops", {"stop_id": "Elm"}, stop_name="Elm Station")
    toy.add_stop("ash", 0.05, -2, stop_name="Ash Lane", stop_code="50001", platform_code="F")
    toy.add_stop("elm", 3, -2, stop_name="Elm")
    toy.add_stop("quarry", 4, -2, stop_name="Quarry")
    toy.add_stop("mill1", 4, -1, stop_name="Mill Road")
    toy.add_stop("mill2", 4, 2, stop_name="Mill Road")
    toy.add_line("73", ["ash", "elm", "quarry", "mill1"], headway=240, hop_minutes=3, route_type=3)
    toy.add_line("N73", ["quarry", "mill2"], headway=240, hop_minutes=3, route_type=3)
    toy.add_line("N109", ["quarry", "elm"], headway=240, hop_minutes=3, route_type=3)
    return Places(toy.import_timetable(modes=["all"]))


def get_ids(places, place):
    return {places.timetable.stations[station].id for station in place.stations}


def test_a_stations_name_is_never_a_bus_stop(places):
    assert get_ids(places, places.find("Elm")) == {"Elm"}
    assert get_ids(places, places.find("Elm", ["bus"])) == {"elm"}
    assert get_ids(places, places.find("Quarry")) == {"quarry"}


@pytest.mark.parametrize(
    ("value", "line", "expected"),
    [
        ("Ash", None, "Ash"),
        ("Ash", "73", "ash"),
        ("Ash", "Blue", "Ash"),
        ("Ash Lane", None, "ash"),
        ("50001", None, "ash"),
        ("Ash, stop F", None, "ash"),
        ("Mill Road", "N73", "mill2"),
        ((0.001, -0.02), None, "Ash"),
        ((0.041, -0.02), None, "quarry"),
    ],
)
def test_the_place_of_a_departure_board(places, value, line, expected):
    place = places.find_departure_place(value, (), line and places.names.find_lines(line))
    assert get_ids(places, place) == {expected}


def test_a_board_lists_each_bus_at_its_nearest_stop_only(toy):
    for index in range(3):
        toy.add_stop(f"Stop{index}", 0.05 + index / 20, -2)
    toy.add_line("73", ["Stop0", "Stop1", "Stop2", "Elm"], headway=240, hop_minutes=1, route_type=3)
    places = Places(toy.import_timetable(modes=["all"]))
    # Stop0 is the terminus of the inbound buses, so those last pick up at Stop1.
    assert get_ids(places, places.find_departure_place("Ash", ["bus"])) == {"Stop0", "Stop1"}


def test_a_journey_by_bus_may_start_at_a_station(places):
    result = Planner(places.timetable).route("Ash", "Quarry", at="2024-02-14 09:50", modes="bus")
    assert result.optimum.line_names == ["walk", "73"]


def test_distant_namesakes_are_refused(places):
    with pytest.raises(BadInput, match=r"2 bus stops.*Mill Road \(N73\)"):
        places.find_departure_place("Mill Road")


def test_a_bus_route_by_its_number(places):
    names = places.timetable.line_columns.name
    texts = ["73", "bus 73", "route 73", "n73"]
    assert [names[places.names.find_lines(text)[0]] for text in texts] == ["73", "73", "73", "N73"]
    with pytest.raises(BadInput, match="No line is named 'N10'"):
        places.names.find_lines("N10")


def test_bus_stops_are_listed_only_on_request(places):
    def list_ids(query="", modes=(), near=None, bus_stops=False):
        return [each.id for each in list_stations(places, query, modes, near, bus_stops)]

    assert (len(list_ids()), len(list_ids(bus_stops=True))) == (7, 12)
    assert len(list_ids(modes=["bus"])) == 5
    assert (list_ids("ash"), list_ids("ash", bus_stops=True)) == (["Ash"], ["Ash", "ash"])
    assert list_ids(near="Quarry")[0] != list_ids(near="Quarry", bus_stops=True)[0] == "quarry"
    assert list_stations(places, "50001", (), None, True)[0].code == "50001"


def test_completion_offers_bus_stops_where_no_station_matches(places):
    assert (places.list_completions("as"), places.list_completions("ash l")) == (
        ["Ash"],
        ["Ash Lane"],
    )
