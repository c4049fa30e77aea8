import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tubeplan.errors import BadInput
from tubeplan.places import gazetteer, postcodes, river
from tubeplan.places.finder import Places
from tubeplan.planning.directory import describe_stations
from tubeplan.sources.places.gazetteer import pack_gazetteer
from tubeplan.sources.places.postcodes import pack_postcodes, read_postcodes
from tubeplan.timetable.geography import measure_great_circle
from tubeplan.timetable.store import load_network

LONDON = load_network("london")
PLACES = Places(LONDON)
NOON = "2027-03-03 12:00"
RAIL_MODES = ["tube", "dlr", "elizabeth", "overground", "rail"]
IN_LONDON = st.tuples(st.floats(51.40, 51.56), st.floats(-0.35, 0.1))


def list_nearby_stations(text, modes=()):
    stations = [station for station, _, _ in PLACES.find(text, modes).walks]
    return [LONDON.stations[each].name for each in stations if not PLACES.index.is_bus_stop[each]]


@pytest.mark.parametrize(
    ("text", "name", "nearest"),
    [
        ("SW9 8HE", "SW9 8HE", "Brixton"),
        (" sw98he", "SW9 8HE", "Brixton"),
        ("s w9  8 he", "SW9 8HE", "Brixton"),
        ("e1 4", "E1 4", "Stepney Green"),
        ("E14", "E14", "Poplar"),
        ("wc2", "WC2", "Covent Garden"),
        ("10 Downing St, London SW1A 2AA", "SW1A 2AA", "Westminster"),
        ("51.5007,-0.1246", "51.5007,-0.1246", "Westminster"),
        ("(51.50070, \u22120.1246)", "51.5007,-0.1246", "Westminster"),
        ("0.1246° W 51.5007° N", "51.5007,-0.1246", "Westminster"),
        ("51°30'02.5\"N 0°07'28.6\"W", "51.500694,-0.124611", "Westminster"),
        (np.array([51.5007, -0.1246]), "51.5007,-0.1246", "Westminster"),
        ("big ben, London", "Big Ben", "Westminster"),
        ("madame tussaud's", "Madame Tussauds", "Baker Street"),
        ("Buckingam Palace", "Buckingham Palace", "Victoria"),
        ("O2", "The O2 Arena", "North Greenwich"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_places_as_people_give_them(text, name, nearest):
    assert (PLACES.find(text).name, list_nearby_stations(text)[0]) == (name, nearest)


@pytest.mark.parametrize(
    ("text", "station"),
    [
        ("Regent's Park", "Regent's Park"),
        ("Heathrow", "Heathrow Terminals 2 & 3"),
        ("lhr", "Heathrow Terminals 2 & 3"),
        ("London Heathrow Airport Terminal 5", "Heathrow Terminal 5"),
        ("LCY", "London City Airport"),
    ],
)
def test_a_stations_name_wins_and_an_airport_is_its_station(text, station):
    place = PLACES.find(text)
    assert (place.name, place.position) == (station, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SW9 9ZZ", "middle of SW9 9"),
        ("M1 1AE", "not among the postcodes"),
        ("AL1", "not among the postcodes"),  # the data has only its edge
        ("53.48,-2.24", r"The nearest is \w.*, \d+\.\d km away"),
        ("-0.1246,51.5007", "latitude first"),
        ("91,0", "not on Earth"),
        ("Horsham", "No station is named.*Hersham"),
        ("Tate", "Tate Modern"),
        ("Bedford", r"The Bedford \(music venue\)"),
        ("Queen Mary's Hospital", "could be 2 places.*SW15"),
        *((value, "must be text") for value in (None, math.nan, 7, b"12", (1, 2, 3))),
        ((math.nan, 0), "not on Earth"),
    ],
    ids=str,
)
def test_unclear_places_are_refused(text, message):
    with pytest.raises(BadInput, match=message):
        PLACES.find(text)


def test_an_area_has_a_note_that_its_centre_is_used():
    assert "middle" in PLACES.find("SW9").note
    assert not PLACES.find("SW9 8HE").note


def test_every_landmark_is_found_by_each_of_its_own_names():
    for entry in gazetteer.list_entries()[::7]:
        assert entry in gazetteer.find_exact(entry.spelling or entry.name)


def test_find_all_equals_find_for_each_place():
    values = ["SW9 8HE", None, "Bank", (51.5, -0.1), "0.5,0.5", "Big Ben"]
    for value, result in zip(values, PLACES.find_all(values), strict=True):
        try:
            assert result == PLACES.find(value)
        except BadInput as error:
            assert str(result) == str(error)


@given(st.text("SWE19 8AHN.,-°'lo", max_size=12))
def test_any_text_is_a_place_or_is_refused(text):
    with suppress(BadInput):
        place = PLACES.find(text)
        assert place.stations or place.walks


def test_walks_go_only_to_the_modes_asked_for():
    assert list_nearby_stations("Tower of London", ["dlr"])[0] == "Tower Gateway"


def test_a_walk_crosses_the_thames_only_at_a_crossing():
    assert "Wapping" not in list_nearby_stations("Brunel Museum")  # 400 m away, over the water
    assert "Island Gardens" in list_nearby_stations("Greenwich Market")  # by the foot tunnel
    assert PLACES.find_direct_walk(PLACES.find("The O2"), PLACES.find("Canary Wharf")) is None
    assert "London Bridge" in list_nearby_stations("Tower Bridge")
    eye, ben = PLACES.find("London Eye"), PLACES.find("Big Ben")
    straight = measure_great_circle(np.array(eye.position), np.array(ben.position))
    assert straight + 50 < PLACES.find_direct_walk(eye, ben).seconds < 2 * straight


@given(IN_LONDON, IN_LONDON)
def test_a_walk_is_symmetric_and_never_under_the_straight_line(a, b):
    there, back = river.measure_walks([a, b], [b, a])
    assert there == pytest.approx(back, rel=1e-3)
    assert there >= measure_great_circle(np.array(a), np.array(b)) - 0.01


def test_the_centre_line_separates_the_banks():
    north, south = (51.5152, -0.1419), (51.4627, -0.1145)  # Oxford Circus and Brixton
    assert river.mask_crossings([north, north], [south, (51.55, 0.0)]).tolist() == [True, False]
    assert len(river.trace_walk(north, south)) == 4


@pytest.mark.parametrize(
    ("landmark", "stations"),
    [
        ("Big Ben", "Westminster"),
        ("British Museum", "Holborn|Russell Square|Tottenham Court Road"),
        ("Natural History Museum", "South Kensington"),
        ("The Shard", "London Bridge"),
        ("Harrods", "Knightsbridge"),
        ("Lord's", "St. John's Wood"),
        ("Tate Britain", "Pimlico"),
        ("Gatwick", "Gatwick Airport"),
    ],
)
def test_a_journey_to_a_landmark_ends_where_a_londoner_would_get_off(london, landmark, stations):
    journey = london.route(
        "Finsbury Park", landmark, at=NOON, model="exact", modes=RAIL_MODES
    ).optimum
    assert journey.rides[-1].stations[-1] in stations.split("|")


def test_the_best_station_is_taken_and_not_the_nearest(london):
    assert list_nearby_stations("British Museum")[0] != "Russell Square"
    for typical in (False, True):
        journey = london.route(
            "Oakwood", "British Museum", at=NOON, typical=typical, modes=RAIL_MODES
        ).recommended
        assert (journey.line_names[-1], journey.legs[-1].stations[0]) == ("walk", "Russell Square")
        assert journey.legs[-1].guessed


def test_the_walk_alone_is_offered_where_it_wins(london):
    journey = london.itinerary("Big Ben", "Westminster Abbey", at=NOON).recommended
    assert (journey.line_names, journey.fare) == (["walk"], None)


def test_completion_knows_landmarks():
    assert PLACES.list_completions("brix")[0] == "Brixton"
    assert "British Museum" in PLACES.list_completions("brit")


def test_coordinates_work_on_any_network_and_postcodes_do_not(toy):
    toy.update_rows("stops", {"stop_id": "Dale"}, stop_lat="", stop_lon="")
    timetable = toy.import_timetable()
    places = Places(timetable)
    (station, way_in, way_out), *_ = places.find("0.001,-0.02").walks
    assert (timetable.stations[station].name, way_in, way_out) == ("Ash", 111, 111)
    stations, seconds = zip(*places.find_nearest(places.find("Elm"), 2), strict=True)
    result = describe_stations(timetable, stations, seconds)
    assert [(each.name, each.walk_minutes) for each in result] == [("Elm", 0), ("Fen", 41.4)]
    (dale,) = describe_stations(timetable, places.find("Dale").stations)
    assert (dale.lat, dale.step_free) == (None, "unknown")
    with pytest.raises(BadInput, match="does not say where Dale is"):
        places.find_nearest(places.find("Dale"), 2)
    with pytest.raises(BadInput, match="No station is named"):
        places.find("SW9 8HE")


def test_the_bundled_files_are_what_the_sources_give(source_data):
    points = read_postcodes(source_data / "places/postcodes.csv.gz")
    assert pack_postcodes(points) == postcodes.POSTCODES_FILE.read_bytes()
    assert pack_gazetteer(source_data, points) == gazetteer.GAZETTEER_FILE.read_bytes()
    for code in list(points)[::500]:
        result = postcodes.find_postcode(code.lower()).position
        assert measure_great_circle(np.array(result), np.array(points[code])) < 3
