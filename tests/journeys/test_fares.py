import csv
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tubeplan import BadInput
from tubeplan.journeys.fares.london import LondonFares
from tubeplan.journeys.fares.london_tariffs import get_station_zone, load_fare_data
from tubeplan.journeys.fares.pricing import add_fare, find_stations_in_zone
from tubeplan.journeys.journey import Journey, Leg
from tubeplan.sources.places.fares import pack_fares
from tubeplan.storage import LONDON_FARES

WEDNESDAY = "2027-03-03"
PEAK, NOON, EVENING = (f"{WEDNESDAY} {clock}" for clock in ("08:00", "12:00", "17:00"))


def plan_journey(planner, origin, destination, at=NOON, **options):
    return planner.route(origin, destination, at=at, model="exact", **options).optimum


@pytest.mark.parametrize(
    ("origin", "destination", "at", "amount", "peak", "zones"),
    [
        ("Brixton", "Oxford Circus", PEAK, 3.6, True, (1, 2)),
        ("Brixton", "Oxford Circus", NOON, 3.1, False, (1, 2)),
        ("Brixton", "Oxford Circus", f"{WEDNESDAY} 06:10", 3.1, False, (1, 2)),
        ("Brixton", "Oxford Circus", f"{WEDNESDAY} 06:30", 3.6, True, (1, 2)),
        ("Brixton", "Oxford Circus", f"{WEDNESDAY} 09:25", 3.6, True, (1, 2)),
        ("Brixton", "Oxford Circus", f"{WEDNESDAY} 09:30", 3.1, False, (1, 2)),
        ("Brixton", "Oxford Circus", "2027-03-06 08:00", 3.1, False, (1, 2)),  # a Saturday
        ("Brixton", "Oxford Circus", "2027-05-03 08:00", 3.1, False, (1, 2)),  # a holiday
        ("Brixton", "Oxford Circus", EVENING, 3.1, False, (1, 2)),
        ("Oxford Circus", "Brixton", EVENING, 3.6, True, (1, 2)),
        ("Victoria", "Oxford Circus", EVENING, 3.1, True, (1, 1)),
        ("Brixton", "Finsbury Park", EVENING, 3.6, True, (1, 2)),
        ("Vauxhall", "Oxford Circus", NOON, 3.0, False, (1, 1)),
        ("Vauxhall", "Brixton", NOON, 2.2, False, (2, 2)),
        ("Vauxhall", "Earl's Court", NOON, 3.0, False, (1, 1)),
        ("Stratford", "West Ham", NOON, 2.2, False, (3, 3)),
        ("Amersham", "Chesham", PEAK, 2.3, True, (9, 9)),
        ("Heathrow T5", "Green Park", NOON, 5.9, True, (1, 6)),
        ("Heathrow T5", "Hammersmith", NOON, 2.6, False, (2, 6)),
    ],
)
@pytest.mark.parametrize("typical", [False, True])
def test_london_fares(london, origin, destination, at, amount, peak, zones, typical):
    fare = plan_journey(london, origin, destination, at, modes="tube", typical=typical).fare
    assert fare[:4] == (amount, "GBP", peak, zones)


def test_a_fare_comes_with_the_days_cap_and_the_date_of_its_prices(london):
    assert plan_journey(london, "Epping", "Bank", modes="tube").fare[4:] == (16.3, "2026-03-01")


def test_the_peak_goes_by_touching_in_and_not_by_leaving_home(london):
    assert not plan_journey(london, "London Zoo", "Bank", f"{WEDNESDAY} 09:20").fare.peak
    for typical in (False, True):
        options = {"arrive_by": f"{WEDNESDAY} 09:50", "typical": typical}
        assert plan_journey(london, "Epping", "Bank", None, **options).fare.peak


def test_the_elizabeth_line_from_heathrow_has_its_own_fare(london):
    for destination in ("Farringdon", "Canary Wharf", "Abbey Wood"):
        assert (
            plan_journey(london, "Heathrow T5", destination, modes="elizabeth").fare.amount == 15.5
        )


@pytest.mark.parametrize(
    ("origin", "destination", "modes", "reason"),
    [
        ("Waterloo", "Esher", "rail", "Esher"),
        ("Clapham Junction", "Surbiton", "rail", "from £4.80 to £8.50"),
        ("Paddington", "Reading", "elizabeth", "Reading"),
        ("Stratford", "Brentwood", "elizabeth", "Brentwood"),
        (
            "Heathrow T5",
            "Ealing Broadway",
            "elizabeth",
            "only for zone 1 on TfL's lines. The daily cap limits it to £16.30",
        ),
        ("Baker Street", "Chalfont & Latimer", "tube", "zones 1 to 8"),
    ],
)
def test_an_unsettled_fare_is_not_guessed(london, origin, destination, modes, reason):
    journey = plan_journey(london, origin, destination, PEAK, modes=modes)
    assert journey.fare is None
    assert reason in journey.fare_note


def test_national_rail_beside_the_metropolitan_charges_its_fares(london):
    assert plan_journey(london, "Marylebone", "Amersham", modes="rail").fare.amount == 5.3


def test_riding_out_and_back_for_a_change_adds_no_zone(london):
    journey = plan_journey(london, "Hanger Lane", "West Acton", modes="tube", via="White City")
    assert (journey.changes, journey.fare.zones) == (1, (3, 3))


@pytest.mark.parametrize(("walk", "amount"), [("Bank Monument", 3.0), ("Holborn Temple", 6.0)])
def test_a_walk_that_tfl_does_not_list_starts_a_new_fare(london, walk, amount):
    one, other = walk.split()
    first, second = (
        plan_journey(london, "Bond Street", one),
        plan_journey(london, other, "Victoria"),
    )
    journey = add_fare(london.network, first._replace(legs=first.legs + second.legs), first.depart)
    assert journey.fare.amount == amount


def test_avoiding_zone_1_is_cheaper(london):
    ends = "Stratford", "Shepherd's Bush"
    direct, around = plan_journey(london, *ends), plan_journey(london, *ends, avoid_zones=["1"])
    assert (direct.fare.zones[0], around.fare.zones[0]) == (1, 2)
    assert around.fare.amount < direct.fare.amount
    names = {
        london.network.stations[each].name for each in find_stations_in_zone(london.network, 1)
    }
    assert names & {"Bank", "Waterloo East", "Vauxhall", "Brixton"} == {"Bank", "Waterloo East"}
    with pytest.raises(BadInput, match="Choose from: 1, 2"):
        find_stations_in_zone(london.network, "12")


def test_the_agreed_fares_at_the_stations_where_they_were_checked(london, source_data):
    with (source_data / "fares/zone-fares-2026.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["agree"] == "yes"]
    for at, column in ((PEAK, "peak_pence"), (NOON, "off_peak_pence")):
        fares = []
        for row in rows:
            ends = row["check_from"], row["check_to"]
            journey = plan_journey(london, *ends, at, modes="tube,overground")
            ride = f"tube 0: {', '.join(ends)}"  # for neighbours that are quicker on foot
            fares.append(journey.fare if journey.rides else price_rides(london, ride, at)[0])
        assert [fare and round(fare.amount * 100) for fare in fares] == [
            int(row[column]) for row in rows
        ]
    assert pack_fares(source_data, london.network) == LONDON_FARES.read_bytes()


def price_rides(london, rides, at=NOON):
    """Price `rides`, each "MODE MINUTE: STATION, STATION", where MINUTE is its departure."""
    start = datetime.fromisoformat(at).replace(tzinfo=ZoneInfo("Europe/London"))
    legs = []
    for ride in rides.split("; "):
        head, _, calls = ride.partition(": ")
        mode, minute, *line = head.split()
        names = tuple(calls.split(", "))
        stations = (
            london.network.stations[london.names.find_place(name).stations[0]] for name in names
        )
        ids = tuple(each.id for each in stations) if calls else ("490001", "490002")
        depart = start + timedelta(minutes=int(minute))
        lines = (" ".join(line) or mode,)
        legs.append(Leg(lines, "", "", names, 0, 0, 5, ids, (), depart=depart, mode=mode))
    return LondonFares(london.network).price_journey(Journey(0, 0, tuple(legs), 0), start)


@pytest.mark.parametrize(
    ("rides", "at", "amount"),
    [
        ("bus 0", NOON, 1.85),
        ("bus 0", "2026-10-31 12:00", 1.75),
        ("bus 0", "2026-11-01 12:00", 1.85),
        ("bus 0; tram 30; bus 60", PEAK, 1.85),
        ("bus 0; bus 61; bus 120", NOON, 3.7),
        ("bus 0; bus 61; bus 122; bus 183", NOON, 5.55),
        ("bus 0; bus 61", "2027-03-28 00:30", 3.7),
        ("bus 0; tube 20: Brixton, Victoria; bus 50", NOON, 4.95),
        ("bus 0; tube 40: Brixton, Victoria; bus 70", NOON, 6.8),
        ("bus 0; tube 20: Brixton, Victoria", f"{WEDNESDAY} 06:15", 5.45),
        ("tube 0: Brixton, Stockwell; bus 10; tube 30: Stockwell, Oval", NOON, 6.25),
        ("bus 0; elizabeth 20: Farringdon, Heathrow T5", NOON, 16.3),
        ("rail 0: Surbiton, Waterloo", PEAK, 8.5),
        ("rail 0: Surbiton, Waterloo", EVENING, 5.2),
        ("rail 0: Waterloo, Surbiton", EVENING, 8.5),
        ("rail 0: Surbiton, Waterloo; tube 30: Waterloo, Canary Wharf", PEAK, 10.4),
        ("rail 0: Surbiton, Wimbledon; tube 20: Wimbledon, Southfields", PEAK, 4.8),
        ("rail 0: Surbiton, New Malden, Wimbledon; tram 20", NOON, 5.55),
        ("rail 0: Raynes Park, Clapham Junction", PEAK, 4.0),
        ("rail 0: Upminster, Fenchurch Street", PEAK, 5.9),
        ("rail 0: Finsbury Park, Moorgate; tube 20: Moorgate, Bank", PEAK, 3.6),
        ("rail 0: Palmers Green, Finsbury Park, Moorgate", PEAK, 5.3),
        ("rail 0 Thameslink: Farringdon, Blackfriars", PEAK, 3.1),
        ("tube 0: Hatton Cross, Heathrow T4", PEAK, 0),
        ("tube 0: Baker Street, Chalfont & Latimer", NOON, 5.2),
        ("rail 0 Heathrow Express: Paddington, Heathrow T5", NOON, None),
        ("rail 0 Southeastern High Speed: St Pancras, Stratford International", NOON, None),
        ("bus 0; rail 20: Esher, Waterloo", NOON, None),
    ],
)
def test_fares_by_mode_scale_and_date(london, rides, at, amount):
    fare, note = price_rides(london, rides, at)
    assert (fare and fare.amount) == amount
    assert fare or note


@pytest.mark.parametrize(
    ("rides", "at", "expected"),
    [
        ("bus 0; bus 20", NOON, "Hopper"),
        ("bus 0; tube 20: Brixton, Victoria", NOON, "£1.85 of it is for the bus"),
        ("rail 0: Raynes Park, Clapham Junction", NOON, "inferred"),
        ("bus 0; elizabeth 20: Farringdon, Heathrow T5", NOON, "cap reduces it from £17.35"),
        ("tube 0: Brixton, Victoria", "2025-06-04 12:00", "no earlier prices"),
    ],
)
def test_a_fare_states_its_assumptions(london, rides, at, expected):
    assert expected in price_rides(london, rides, at)[1]


def test_a_bus_fare_has_its_own_cap_and_no_zones(london):
    assert price_rides(london, "bus 0") == ((1.85, "GBP", None, (), 5.55, "2026-11-01"), "")


def test_the_fare_data_names_stations_of_the_network(london):
    stations = [london.network.stations[each] for each in london.places.list_stations(["rail"])]
    names = {station.name for station in london.network.stations}
    assert names.issuperset(
        name for each in load_fare_data()["tfl_scale_corridors"] for name in each
    )
    inner = [each for each in stations if 51.42 < each.lat < 51.64 and -0.39 < each.lon < 0.19]
    assert len(inner) > 100
    assert [each.name for each in inner if not get_station_zone(each)] == []


def test_a_planned_bus_journey_has_the_bus_fare(london):
    journey = plan_journey(london, "SE5 8TR", "SE17 1RW", modes="bus")
    assert ({ride.mode for ride in journey.rides}, journey.fare.amount) == ({"bus"}, 1.85)
