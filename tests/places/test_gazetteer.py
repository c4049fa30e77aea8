import pytest

from tubeplan.errors import BadInput


@pytest.mark.parametrize(
    ("text", "name", "nearest"),
    [
        ("Hackney", "Hackney", "Hackney Central"),
        ("clapham", "Clapham", "Clapham Common"),
        ("Camberwell", "Camberwell", "Denmark Hill"),
        ("Muswell Hill, London", "Muswell Hill", "Highgate"),
        ("Muswel Hill", "Muswell Hill", "Highgate"),
        ("Wandsworth town centre", "Wandsworth", "Wandsworth Town"),
        ("Penge Parade", "Penge", "Penge East"),
        ("Spurs", "Tottenham Hotspur Stadium", "White Hart Lane"),
        ("QPR", "Loftus Road", "Wood Lane"),
        ("Golborne Rd", "Golborne Road, W10", "Westbourne Park"),
        ("Lavender Hill", "Lavender Hill, SW11", "Clapham Junction"),
        ("Lavender Hill EN2", "Lavender Hill, EN2", "Gordon Hill"),
        ("12 Church Road, Barnes", "Church Road, SW13", "Barnes"),
        ("High Street Barnet", "Barnet High Street, EN5", "High Barnet"),
        ("Newham Hospital", "Newham University Hospital", "Upton Park"),
        ("Stratford Westfield", "Westfield Stratford City", "Stratford"),
        ("Almeida", "Almeida Theatre", "Essex Road"),
    ],
)
def test_everyday_names(london, text, name, nearest):
    place = london.places.find(text, ["tube", "overground", "rail"])
    assert (place.name, london.network.stations[place.first_station].name) == (name, nearest)


@pytest.mark.parametrize("text", ["Brixton", "Brixton Station", "Brixton, London", "2 Brixton"])
def test_a_station_takes_precedence_over_its_area_and_its_bus_stops(london, text):
    assert london.places.find(text).stations == london.places.find("940GZZLUBXN").stations


def test_an_area_names_its_stations(london):
    note = london.places.find("Croydon").note
    assert all(text in note for text in ("centre", "East Croydon", "West Croydon"))


def test_a_default_street_names_its_namesakes(london):
    assert "Acre Lane, SM6" in london.places.find("Acre Lane").note


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Church Road", r"could be \d+ places.*Church Road, [A-Z]+\d"),
        ("Golborne Road, Croydon", "nor any known place"),
        ("Tonley Street", "Did you mean.*Tooley Street"),
        ("West Heath", "Did you mean: West Heath Road"),
        ("=1+1", "nor any known place"),
        ("Brighton", "nor any known place"),
    ],
)
def test_an_uncertain_name_is_refused(london, text, message):
    with pytest.raises(BadInput, match=message):
        london.places.find(text)
