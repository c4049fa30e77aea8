from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tubeplan.errors import BadInput
from tubeplan.places.lines import parse_modes
from tubeplan.places.names import Names
from tubeplan.timetable.store import load_network
from tubeplan.timetable.text import normalize_name, normalize_phrases

LONDON = load_network("london")
NAMES = Names(LONDON)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kings cross", "King's Cross St. Pancras"),
        ("ELEPHANT AND CASTLE", "Elephant & Castle"),
        ("Heathrow T5", "Heathrow Terminal 5"),
        ("st johns wood", "St. John's Wood"),
        ("940GZZLUWOG", "Wood Green"),
        ("Oxford Circus Underground Station", "Oxford Circus"),
        ("london waterloo", "Waterloo"),
        ("London Bridge", "London Bridge"),
        ("st james park", "St. James's Park"),
        ("charing x", "Charing Cross"),
        ("Paddington train station", "Paddington"),
        ("liverpool str", "Liverpool Street"),
        ("Euston", "Euston"),
        ("Ruislip", "Ruislip"),
    ],
)
def test_names_as_people_type_them(text, expected):
    place = NAMES.find_place(text)
    assert (place.name, place.guessed) == (expected, False)


def test_every_station_is_found_by_its_label_and_id():
    for index, station in list(enumerate(LONDON.stations))[::7]:
        assert index in NAMES.find_place(station.label).stations
        assert NAMES.find_place(station.id).stations == (index,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Acton", "Acton Town"),
        ("North Ruislip", "No station is named"),
        ("Gatford", "No station is named"),
        ("Cambridge", "No station is named.*Cambridge Heath"),
        ("Bromley", "No station is named.*Bromley-by-Bow"),
        ("Southampton", "No station is named"),
        ("Oxford", "No station is named.*Oxford Circus"),
        ("[/red]", "No station is named.*Redbridge"),
        ("Manchester", r"No station is named 'Manchester'\.$"),
        (None, "must be text"),
        ("", "empty"),
        ("😀", "No station is named"),
        ("[bold]", "No station is named"),
        ("a" * 10_000, "over 200 characters"),
    ],
    ids=lambda text: ascii(text)[:20],
)
def test_unclear_names_are_refused(text, message):
    with pytest.raises(BadInput, match=message):
        NAMES.find_place(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cockfostres", "Cockfosters"),
        ("cockfost", "Cockfosters"),
        ("Picadilly Circus", "Piccadilly Circus"),
        ("baker stret", "Baker Street"),
        ("Covent Gardens", "Covent Garden"),
        ("Notting Hill", "Notting Hill Gate"),
        ("Totteridge", "Totteridge & Whetstone"),
    ],
)
def test_an_approximate_match_is_marked_as_guessed(text, expected):
    place = NAMES.find_place(text)
    assert (place.name, place.guessed) == (expected, True)


def test_neighbours_of_one_name_are_one_place():
    assert len(NAMES.find_place("Hammersmith").stations) == 2
    assert len(NAMES.find_place("Hammersmith Piccadilly").stations) == 1


def test_plain_bethnal_green_is_the_underground_station():
    (station,) = NAMES.find_place("Bethnal Green").stations
    assert LONDON.list_line_names(station) == ["Central"]
    (other,) = NAMES.find_place("Bethnal Green", ["overground"]).stations
    assert set(NAMES.search("Bethnal Green", bus_stops=False)) == {station, other} != {station}


def test_lines_and_modes():
    assert [LONDON.lines[line].name for line in NAMES.find_lines("h&c line")] == [
        "Hammersmith & City"
    ]
    assert len(NAMES.find_lines("Underground")) == 11
    with pytest.raises(BadInput, match=r"Did you mean: Piccadilly\?"):
        NAMES.find_lines("Picadilly")
    assert parse_modes(["tube", "rail"], ["subway, National Rail"]) == ["tube", "rail"]


def build_finder(toy, **names):
    for key, name in names.items():
        toy.update_rows("stops", {"stop_id": key}, stop_name=name)
    timetable = toy.import_timetable()
    return lambda text: (
        (place := Names(timetable).find_place(text)),
        {timetable.stations[station].id for station in place.stations},
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Pico Station", "Pico"),
        ("Pico", "pico station"),
        ("86 St", "86th Street"),
        ("W 4 St", "West 4th St"),
        ("5 Av", "Fifth Avenue"),
        ("新宿", "新宿駅"),
        ("東京駅", "東京"),
        ("Łódź Kaliska peron 2", "lodz kaliska"),
    ],
)
def test_a_feeds_names_without_their_optional_suffixes(toy, name, text):
    place, ids = build_finder(toy, Ash=name, Birch=f"East {name}")(text)
    assert (ids, place.guessed) == ({"Ash"}, False)


def test_a_word_that_ends_most_names_is_optional(toy):
    names = {row["stop_id"]: f"{row['stop_id']} Railway" for row in toy.tables["stops"]}
    assert build_finder(toy, **names | {"Birch": "South Ash Railway"})("ash")[1] == {"Ash"}


def test_the_parts_of_one_complex_are_one_place(toy):
    toy.add_stop("Other", 0.1, -2)
    toy.add_line("Green", ["Other", "Fen"], headway=30, hop_minutes=4)
    find = build_finder(toy, Ash="14 St - Union Sq", Other="Union Sq - 14 St", Elm="14 St - Oak Av")
    assert find("Union Square")[1] == find("14 St - Union Sq")[1] == {"Ash", "Other"}
    with pytest.raises(BadInput, match="Oak Av"):
        find("14 St")


def test_english_names_are_for_those_who_type_latin_letters(toy):
    row = {"table_name": "stops", "field_name": "stop_name", "language": "en"}
    toy.add_row("translations", **row, record_id="Ash", translation="Shinjuku")
    find = build_finder(toy, Ash="新宿")
    assert [(find(text)[0].name, find(text)[0].in_english) for text in ("shinjuku", "新宿")] == [
        ("Shinjuku", True),
        ("新宿", False),
    ]


@given(st.lists(st.text(max_size=12)))
def test_batch_normalization_equals_single_normalization(names):
    assert [phrase.replace(" ", "") for phrase in normalize_phrases(names)] == list(
        map(normalize_name, names)
    )


@given(st.text(max_size=30))
def test_any_text_is_a_station_or_is_refused(text):
    with suppress(BadInput):
        assert NAMES.find_place(text).stations
