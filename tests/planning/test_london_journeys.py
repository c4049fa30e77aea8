"""Known facts about London's transport, against the bundled network."""

import numpy as np
import pytest

from tubeplan import BadInput, NoJourney
from tubeplan.places import river
from tubeplan.planning.service_gaps import list_gap_notices
from tubeplan.research.bench.tfl import compare_with_tfl, summarize_agreement
from tubeplan.timetable.timetable import LONG_WALK
from tubeplan.timetable.trips import INBOUND, OUTBOUND, SCHEDULED

WEDNESDAY, SATURDAY, SUNDAY = "2027-03-03", "2027-03-06", "2027-03-07"
NOON = f"{WEDNESDAY} 12:00"
TUBE = {"modes": ["tube"]}
NO_BUSES = {"modes": ["tube", "dlr", "elizabeth", "overground", "tram", "rail"]}


@pytest.fixture
def plan(london):
    def plan_journey(origin, destination, at=NOON, **options):
        return london.route(origin, destination, at=at, model="exact", **options).optimum

    return plan_journey


@pytest.fixture
def list_departures(london):
    def list_trains(station, at=NOON, window=60, **options):
        return london.departures(station, at=at, window=window, **options).departures

    return list_trains


def list_change_stations(journey):
    return [leg.stations[-1] for leg in journey.legs[:-1]]


def get_station(network, label):
    return next(station for station in network.stations if station.label == label)


def list_rail_stations(network):
    return [network.stations[index] for index in network.list_stations(*NO_BUSES["modes"])]


def test_the_underground_is_complete(london):
    assert len(london.stations(modes=["tube"])) == 272
    assert sum(line.mode == "tube" for line in london.network.lines) == 11


@pytest.mark.parametrize(
    ("origin", "destination", "change"),
    [
        ("Edgware", "High Barnet", "Camden Town"),
        ("Richmond", "Wimbledon", "Earl's Court"),
        ("Roding Valley", "Epping", "Woodford"),
        ("Oval", "Nine Elms", "Kennington"),
        ("Bayswater", "Great Portland Street", "Edgware Road"),
        ("Heathrow T4", "Heathrow T5", "Heathrow Terminals 2 & 3"),
    ],
)
def test_a_change_within_one_line_is_shown_and_charged(plan, origin, destination, change):
    journey = plan(origin, destination, typical=True, prefer="fastest", **TUBE)
    assert list_change_stations(journey) == [change]
    assert journey.legs[1].walk_minutes > 0 < journey.legs[1].wait_minutes


def test_leaving_a_train_that_stands_at_a_platform_does_not_save_its_wait(plan):
    assert plan("East Ham", "Wimbledon", "2027-03-01 09:00", typical=True, **TUBE).changes == 0


def test_cross_platform_changes_are_quick_and_long_ones_long(plan):
    def get_walk_minutes(origin, destination, change):
        journey = plan(origin, destination, typical=True, prefer="fastest", **TUBE)
        assert list_change_stations(journey) == [change]
        return journey.legs[1].walk_minutes

    assert get_walk_minutes("Brixton", "Oval", "Stockwell") <= 1
    assert get_walk_minutes("Regent's Park", "Pimlico", "Oxford Circus") <= 1
    assert get_walk_minutes("Bethnal Green", "Bow Road", "Mile End") <= 1
    assert get_walk_minutes("Hyde Park Corner", "Bermondsey", "Green Park") >= 3


@pytest.mark.parametrize(
    ("origin", "destination", "lines"),
    [
        ("Paddington", "Whitechapel", ["Elizabeth"]),
        ("Lewisham", "Canary Wharf", ["DLR"]),
        ("Brockley", "Hoxton", ["Windrush"]),
        ("Wimbledon", "Waddon Marsh", ["Tram"]),
        ("New Addington", "West Croydon", ["Tram"]),
        ("Chingford", "Brixton", ["Weaver", "Victoria"]),
        ("Barking", "Gospel Oak", ["Suffragette"]),
        ("Highbury & Islington", "Acton Central", ["Mildmay"]),
        ("Gospel Oak", "Barking Riverside", ["Suffragette"]),
        ("Clapham Junction", "Waterloo", ["National Rail"]),
        ("Roding Valley", "Hainault", ["Central"]),
    ],
)
@pytest.mark.parametrize(
    "at", [f"{WEDNESDAY} 08:30", f"{WEDNESDAY} 21:00", f"{SATURDAY} 17:00", f"{SUNDAY} 11:00"]
)
def test_every_mode_through_the_week(plan, origin, destination, lines, at):
    assert plan(origin, destination, at).line_names == lines


@pytest.mark.parametrize(
    ("start", "towards", "trains"),
    [
        ("Croxley", "Watford", 4),
        ("Hatton Cross", "Heathrow Terminal 4", 6),
        ("Kilburn Park", "Elephant & Castle", 16),
        ("Hayes & Harlington", "Heathrow Terminal 5", 2),
    ],
)
@pytest.mark.parametrize("day", [WEDNESDAY, SUNDAY])
def test_trains_that_tfl_does_not_list_still_run(list_departures, start, towards, trains, day):
    listed = [
        train for train in list_departures(start, f"{day} 12:00", 180) if train.towards == towards
    ]
    assert len(listed) / 3 == pytest.approx(trains, abs=1)


def test_only_the_underground_dlr_and_buses_have_scheduled_trips(london, list_departures):
    network, trips = london.network, london.network.trips
    patterns = trips.timing_pattern[trips.trip_timing[trips.trip_kind == SCHEDULED]]
    lines = set(trips.call_line[trips.pattern_bounds[patterns]].tolist())
    assert {network.lines[line].mode for line in lines} == {"tube", "dlr", "bus"}
    assert all(train.scheduled for train in list_departures("Brixton", line="Victoria"))
    assert not any(
        train.scheduled for train in list_departures("Croxley") if train.towards == "Watford"
    )


@pytest.mark.parametrize("end", ["Ealing Broadway", "Loughton", "Hainault"])
@pytest.mark.parametrize("at", [f"{SATURDAY} 02:00", f"{SUNDAY} 04:00"])
def test_the_central_line_night_tube_serves_each_branch_in_both_directions(plan, end, at):
    for ends in (("Bank", end), (end, "Bank")):
        (leg,) = plan(*ends, at).legs
        assert leg.wait_minutes <= 21


@pytest.mark.parametrize("day", [WEDNESDAY, "2027-03-26", "2027-05-03", "2027-12-25"])
def test_the_night_tube_runs_on_no_other_night_nor_into_a_holiday(plan, day):
    try:
        assert (
            f"{plan('Brixton', 'Euston', f'{day} 03:15', **TUBE).depart:%F %H:%M}" > f"{day} 05:00"
        )
    except NoJourney:
        assert day == "2027-12-25"


def test_olympia_has_underground_trains_by_day_only_at_weekends(list_departures):
    assert len(list_departures("Olympia", f"{SATURDAY} 12:00", **TUBE)) == 3
    assert not list_departures("Olympia", **TUBE)
    direct = list_departures("High Street Kensington", f"{SATURDAY} 12:00", line="District")
    assert sum(train.towards == "Kensington (Olympia)" for train in direct) == 3


@pytest.mark.parametrize(
    ("day", "runs"), [(WEDNESDAY, True), (SATURDAY, False), (SUNDAY, False), ("2027-05-03", False)]
)
def test_the_waterloo_and_city_runs_only_on_working_days(plan, day, runs):
    assert ("Waterloo & City" in plan("Waterloo", "Bank", f"{day} 09:00").line_names) == runs


def test_each_line_follows_its_own_holiday_timetable(list_departures):
    def list_times(name, line, day):
        trains = list_departures(name, f"{day} 07:00", 120, line=line)
        return [f"{train.depart:%H:%M}" for train in trains], {t.scheduled for t in trains}

    may_day, good_friday = "2027-05-03", "2027-03-26"
    assert list_times("Upminster", "District", may_day) == list_times(
        "Upminster", "District", SATURDAY
    )
    assert list_times("Brixton", "Victoria", good_friday) == list_times(
        "Brixton", "Victoria", SATURDAY
    )
    assert list_times("Brixton", "Victoria", may_day) == (
        list_times("Brixton", "Victoria", SUNDAY)[0],
        {False},
    )


@pytest.mark.parametrize("year", [2026, 2027, 2028])
@pytest.mark.parametrize(
    ("at", "name"), [("12-26 10:00", "Boxing Day"), ("12-31 23:50", "New Year")]
)
def test_special_services_are_said_to_be_unknown(london, year, at, name):
    result = london.route("Brixton", "Euston", at=f"{year}-{at}", model="exact")
    assert any(name in notice and "not known" in notice for notice in result.notices)


def test_headsigns_name_the_destination_and_the_branch(list_departures):
    def list_signs(name, line):
        return {(train.towards, train.via) for train in list_departures(name, line=line)}

    assert {("Morden", "Bank"), ("Kennington", "Charing Cross")} <= list_signs(
        "Camden Town", "Northern"
    )
    assert {("Hainault", "Newbury Park"), ("Epping", "")} <= list_signs("Bank", "Central")
    assert list_signs("Temple", "Circle") == {
        ("Edgware Road", "Victoria"),
        ("Hammersmith", "Tower Hill"),
    }
    assert list_signs("Heathrow T5", "Heathrow Express") == {("Paddington", "")}
    assert ("West Croydon", "") in list_signs("New Addington", "Tram")
    assert "Waterloo" not in {towards for towards, _ in list_signs("Waterloo", "National Rail")}


def test_directions_are_the_platforms_and_tfls(london, plan):
    assert plan("Wood Green", "Cockfosters").legs[0].direction == "eastbound"
    assert plan("Surbiton", "Waterloo").legs[0].direction == ""
    network, trips = london.network, london.network.trips
    ends = trips.pattern_bounds[1:] - 1
    flags = {
        (network.stations[at].name, flag)
        for at, line, flag in zip(
            network.stop_station[trips.call_stop[ends]].tolist(),
            trips.call_line[ends].tolist(),
            trips.pattern_flags.tolist(),
            strict=True,
        )
        if network.lines[line].id == "victoria"
    }
    assert {("Brixton", INBOUND), ("Walthamstow Central", OUTBOUND)} <= flags
    assert ("Brixton", OUTBOUND) not in flags


def test_national_rail_shares_tfls_stations(london):
    network = london.network
    assert get_station(network, "Waterloo").id == "940GZZLUWLO"
    assert "WAT" in get_station(network, "Waterloo").codes
    assert len({s.place for s in list_rail_stations(network) if s.name == "Canary Wharf"}) == 1


def test_trains_arrive_at_and_depart_from_every_station(london):
    network, trips = london.network, london.network.trips
    at = network.stop_station[trips.call_stop]
    left, reached = (
        np.delete(at, trips.pattern_bounds[1:] - 1),
        np.delete(at, trips.pattern_bounds[:-1]),
    )
    rail_stations = set(range(len(list_rail_stations(network))))
    assert rail_stations <= set(left.tolist()) & set(reached.tolist())


def test_long_walks_keep_to_one_bank_and_make_no_changes(london):
    network = london.network
    long = network.walks[network.walks[:, 3] & LONG_WALK > 0]
    points = np.array([(station.lat, station.lon) for station in network.stations])
    assert not river.mask_crossings(points[long[:, 0]], points[long[:, 1]]).any()
    assert long[:, 2].max() <= 21 * 60
    pairs = set(map(tuple, long[:, :2].tolist()))
    assert pairs.isdisjoint(map(tuple, network.stop_station[network.transfers[:, :2]].tolist()))
    named = {(network.stations[a].name, network.stations[b].name) for a, b in pairs}
    assert ("South Wimbledon", "Wimbledon") in named
    assert named.isdisjoint({("Wapping", "Rotherhithe"), ("Cyprus", "King George V")})


def test_typical_rides_allow_for_busy_platforms_and_scheduled_ones_do_not(plan):
    def get_ride(at, **options):
        return plan("Brixton", "Walthamstow Central", f"{WEDNESDAY} {at}", **options).legs[0]

    assert get_ride("08:30").ride_minutes == get_ride("22:30").ride_minutes
    assert 1 < get_ride("08:30", typical=True).ride_minutes - get_ride("08:30").ride_minutes < 4


def test_agreement_with_tfl(london, source_data):
    """On the answers that the constants were fitted to; docs/london.md has the held-out figures."""
    tfl, rail, thameslink = (
        summarize_agreement(compare_with_tfl(london, source_data / name, tube_only=False), "")
        for name in (
            "journey-planner.csv",
            "journey-planner-rail.csv",
            "journey-planner-thameslink.csv",
        )
    )
    assert tfl["mean_error_minutes"] <= 1.0
    assert tfl["within_3_minutes"] >= 0.95
    assert tfl["same_lines"] >= 0.8
    assert rail["mean_error_minutes"] <= 3
    assert thameslink["mean_error_minutes"] <= 3.5


@pytest.mark.parametrize(
    ("origin", "destination", "line", "max_minutes"),
    [
        ("St Albans City", "Farringdon", "Thameslink", 45),
        ("Tooting", "Blackfriars", "Thameslink", 60),
        ("Brent Cross West", "Kentish Town", "Thameslink", 30),
        ("Reigate", "Victoria", "National Rail", 80),
        ("Caterham", "London Bridge", "National Rail", 75),
        ("Maze Hill", "Cannon Street", "National Rail", 50),
    ],
)
def test_inferred_and_sampled_trains_run_in_the_peak(plan, origin, destination, line, max_minutes):
    journey = plan(
        origin, destination, f"{WEDNESDAY} 08:00", modes=["rail"], prefer="fewest-changes"
    )
    assert journey.line_names == [line]
    assert journey.minutes <= max_minutes
    assert not journey.rides[0].scheduled


@pytest.mark.parametrize(
    ("origin", "destination", "at", "expected"),
    [
        ("Reading", "Bond Street", NOON, ["Great Western"]),
        ("Reading", "Slough", NOON, []),
        ("Forest Hill", "Waterloo", NOON, ["Southern"]),
        ("Forest Hill", "Hoxton", NOON, []),
        ("Farringdon", "Blackfriars", NOON, []),
        ("Erith", "Abbey Wood", f"{SUNDAY} 12:00", ["no Sunday trains at Erith"]),
        ("Erith", "Abbey Wood", NOON, []),
    ],
)
def test_missing_trains_are_noted_only_where_they_matter(
    london, plan, origin, destination, at, expected
):
    journey = plan(origin, destination, at)
    notices = list(list_gap_notices(london.network, journey, journey.depart))
    assert len(notices) == len(expected)
    assert all(text in notice for text, notice in zip(expected, notices, strict=True))


def test_a_night_bus_names_its_route_heading_and_stop(plan):
    (ride,) = plan("Trafalgar Square", "Camden Town", f"{WEDNESDAY} 02:30").rides
    assert (ride.mode, ride.scheduled) == ("bus", False)
    assert ride.towards
    assert ride.platform.isupper()


def test_buses_do_not_run_on_christmas_day(list_departures):
    assert list_departures("Brixton Station stop P", "2027-12-24 12:00")
    assert not list_departures("Brixton Station stop P", "2027-12-25 12:00")


def test_step_free_journeys_use_flagged_national_rail_stations_and_buses(plan):
    (train,) = plan("Clapham Junction", "Waterloo", step_free=True).rides
    assert train.mode == "rail"
    assert "ramp" in train.boarding
    assert "not surveyed" in train.boarding
    assert {leg.mode for leg in plan("SE5 8TR", "SE17 1RW", step_free=True).rides} == {"bus"}
    detour = plan("Loughborough Junction", "Blackfriars", step_free=True)
    assert "Loughborough Junction" not in {leg.stations[0] for leg in detour.rides}


def test_the_last_journey_is_by_train_unless_buses_are_requested(london):
    options = {"at": "2027-03-02 08:00", "last": True, "model": "exact"}
    by_train = london.route("Bank", "Morden", **options).optimum
    assert (by_train.line_names, by_train.depart.hour) == (["Northern"], 0)
    assert london.route("Bank", "Morden", modes="all", **options).optimum.depart > by_train.depart


def test_a_bus_journey_goes_via_the_stops_near_a_station(london):
    options = {"at": "2027-03-02 08:00", "modes": "bus", "model": "exact"}
    journey = london.route("Oval", "Angel", via="Waterloo", **options).optimum
    assert any("Waterloo" in name for leg in journey.rides for name in leg.stations)


def test_stations_takes_modes_as_the_journey_options_do(london):
    expected = {*london.stations(modes=["tube"]), *london.stations(modes=["dlr"])}
    assert set(london.stations(modes="Underground, DLR")) == expected
    with pytest.raises(BadInput, match="not a mode here"):
        london.stations(modes="zeppelin")
