"""What must hold for any pair of London's stations, at any hour and under any options."""

import random
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tubeplan import NoJourney, Planner
from tubeplan.journeys.alternatives import compute_allowance, is_much_quicker
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.places.place import Place
from tubeplan.research.requests import create_station_request
from tubeplan.routing.all_pairs import get_stored_table, list_tabled_graphs
from tubeplan.routing.exact import find_optimum
from tubeplan.sources.tfl.topology import read_rows

LONDON = Planner()
NETWORK = LONDON.network
IDS = [station.id for station in LONDON.stations()]
SURVEYED_MODES = "tube,dlr,elizabeth,overground"
NOON = datetime(2027, 3, 3, 12, tzinfo=ZoneInfo("Europe/London"))
DAYS = [NOON.replace(month=m, day=d, hour=0) for m, d in ((3, 3), (3, 6), (3, 28), (10, 31))]


def plan_or_none(origin, destination, method="route", model="exact", **options):
    try:
        return getattr(LONDON, method)(origin, destination, model=model, **options)
    except NoJourney:
        return None


def iter_random_results(count, seed=0, by_day=False, **options):
    """Yield (ends, time, result) for random requests, and assert that most have a journey."""
    generator, found = random.Random(seed), 0
    for _ in range(count):
        ends = generator.sample(IDS, 2)
        at = generator.choice(DAYS) + timedelta(minutes=generator.randrange(24 * 60))
        at = NOON + timedelta(minutes=generator.randrange(-270, 480)) if by_day else at
        if result := plan_or_none(*ends, at=at, **options):
            found += 1
            yield ends, at, result
    assert found > 0.8 * count


def test_leaving_later_never_arrives_earlier():
    for ends, at, result in iter_random_results(80, prefer="fastest"):
        later = plan_or_none(*ends, at=at + timedelta(minutes=7), prefer="fastest")
        assert later.optimum.arrive >= result.optimum.arrive


def get_street_arrival(journey):
    return journey.arrive + timedelta(minutes=journey.way_out_minutes)


def test_the_optimum_is_the_same_for_every_model():
    for ends, at, exact in iter_random_results(40, 8):
        assert exact.recommended == exact.optimum
        for method, model in ("route", "next-hop"), ("itinerary", "change"), ("itinerary", "exact"):
            assert plan_or_none(*ends, method, model, at=at).optimum == exact.optimum


def test_the_floyd_warshall_row_is_there_at_every_hour():
    for hour in range(24):
        for day in (NOON, NOON.replace(month=12, day=26)):
            result = plan_or_none("Wood Green", "Cockfosters", at=day.replace(hour=hour, minute=37))
            assert result.typical.method == "floyd-warshall"
            assert day != NOON or bool(result.typical.period) == (not 6 <= hour < 23)
    assert plan_or_none("Oval", "Bank", at=NOON, avoid_lines="Jubilee").typical.method == "dijkstra"


def test_a_window_has_the_optimum_of_each_of_its_minutes():
    for ends, at, _ in iter_random_results(6, 9, by_day=True):
        listed = plan_or_none(*ends, "itinerary", at=at, window=20).journeys
        for minute in range(0, 20, 3):
            best = plan_or_none(*ends, at=at + timedelta(minutes=minute)).optimum
            if best.rides and best.depart <= at + timedelta(minutes=20):
                assert any(
                    each.depart >= best.depart
                    and each.arrive <= best.arrive
                    and each.changes <= best.changes
                    for each in listed
                )


def test_arrive_by_and_leave_at_agree():
    for ends, _, result in iter_random_results(80, 1, prefer="fastest"):
        journey = result.optimum
        deadline = get_street_arrival(journey) + timedelta(minutes=3)
        back = plan_or_none(*ends, arrive_by=deadline, prefer="fastest").optimum
        assert get_street_arrival(back) <= deadline
        assert back.depart >= journey.depart
        missed = plan_or_none(*ends, at=back.depart + timedelta(seconds=1), prefer="fastest")
        assert missed is None or get_street_arrival(missed.optimum) > deadline - timedelta(
            minutes=1
        )


def is_stored(leg):
    """Read straight from the timetable's arrays."""
    trips, trip = NETWORK.trips, int(leg.trip_ids[0].rpartition("-")[2])
    calendar = NETWORK.calendars[NETWORK.service_calendar[trips.trip_service[trip]]]
    timing = trips.trip_timing[trip]
    calls = slice(*trips.pattern_bounds[trips.timing_pattern[timing] :][:2])
    times = slice(*trips.timing_bounds[timing:][:2])
    ids = tuple(
        NETWORK.stations[station].id for station in NETWORK.stop_station[trips.call_stop[calls]]
    )
    return any(
        (start + trips.departures[times][first], start + trips.arrivals[times][last])
        == (leg.depart.timestamp(), leg.arrive.timestamp())
        for day in (leg.depart.date() - timedelta(back) for back in (-1, 0, 1))
        if NETWORK.mark_running_services(day)[trips.trip_service[trip]]
        for start in [calendar.get_day_start(day) + np.int64(trips.trip_start[trip])]
        for first, last in enumerate(range(len(leg.stations) - 1, len(ids)))
        if ids[first : last + 1] == leg.station_ids
    )


@pytest.mark.parametrize(("method", "model"), [("route", "next-hop"), ("itinerary", "change")])
def test_every_leg_is_a_stored_trip_and_the_legs_join_up(method, model):
    avoiding = {"avoid_lines": ["Jubilee"], "avoid_stations": ["Oxford Circus"]}
    for ends, at, result in iter_random_results(40, 2, method=method, model=model, **avoiding):
        for journey in (*result.journeys, result.optimum):
            legs = journey.legs
            assert [legs[0].station_ids[0], legs[-1].station_ids[-1]] == ends
            for before, after in pairwise(legs):
                assert before.station_ids[-1] == after.station_ids[0] != "940GZZLUOXC"
                slack_minutes = (after.depart - before.arrive).total_seconds() / 60
                assert slack_minutes >= after.walk_minutes * bool(after.lines) - 1e-3
            assert journey.depart.timestamp() >= at.timestamp() - 3600 * (at.hour == 1)
            assert journey.minutes == pytest.approx(sum(leg.minutes for leg in legs), abs=0.01)
            assert journey.cost_minutes >= result.optimum.cost_minutes
            assert all(is_stored(leg) and leg.lines != ("Jubilee",) for leg in journey.rides)


@pytest.mark.parametrize("typical", [False, True])
@pytest.mark.parametrize(
    "restriction",
    [
        {"avoid_lines": ["Central", "National Rail"]},
        {"avoid_stations": ["Bank", "Stratford", "Clapham Junction", "Waterloo", "London Bridge"]},
        {"avoid_sections": ["Victoria:Victoria:Euston"]},
        {"via": ["Baker Street"]},
        {"step_free": True},
        {"max_changes": 1},
    ],
    ids=str,
)
def test_no_restriction_makes_a_journey_quicker(restriction, typical):
    compared_count = slower_count = 0
    for ends, at, unrestricted in iter_random_results(
        30, 3, by_day=True, prefer="fastest", typical=typical
    ):
        restricted = plan_or_none(*ends, at=at, prefer="fastest", typical=typical, **restriction)
        if restricted and bool(restricted.optimum.depart) == bool(unrestricted.optimum.depart):
            assert restricted.optimum.minutes >= unrestricted.optimum.minutes
            compared_count, slower_count = (
                compared_count + 1,
                slower_count + (restricted.optimum.minutes > unrestricted.optimum.minutes),
            )
    assert compared_count >= 3
    assert slower_count or "max_changes" in restriction


def test_no_change_saves_under_a_minute():
    for ends, at, result in iter_random_results(150, 5, by_day=True):
        if (changes := result.optimum.changes) and (
            fewer := plan_or_none(*ends, at=at, max_changes=changes - 1)
        ):
            long_walk = fewer.optimum.cost_minutes > fewer.optimum.minutes + 2 * changes
            assert long_walk or fewer.optimum.minutes >= result.optimum.minutes + 1


def test_options_are_different_and_sensible():
    for _, _, result in iter_random_results(40, 6, by_day=True, method="itinerary", model="change"):
        best = result.journeys[0]
        options = [option for option in result.journeys if not is_much_quicker(option, best)]
        costs = [option.cost_minutes for option in options]
        assert costs == sorted(costs)
        assert costs[-1] <= costs[0] + compute_allowance(best.minutes)
        paths = {tuple(leg.station_ids for leg in option.legs) for option in options}
        assert len(paths) == len(options) <= len(result.journeys) <= 5


def test_every_bundled_table_is_current_and_equals_dijkstra():
    generator, tube = random.Random(7), NETWORK.list_stations("tube")
    for network, time, penalties in list_tabled_graphs(NETWORK):
        ends = generator.sample(tube, 2)
        stored = get_stored_table(network, time, penalties).find_cost(
            *(Place("", (s,)) for s in ends)
        )
        request = create_station_request(network, *ends, time, penalties)._replace(typical=True)
        optimum = find_optimum(network, request)
        assert stored == (optimum and optimum[:2])


def test_dates_with_the_same_trips_share_their_arrays():
    network, week = FilteredNetwork(NETWORK), 7 * 86_400
    first, second = (network.get_timetable(int(NOON.timestamp()) + each) for each in (0, week))
    assert first.routes is second.routes
    assert second.base_timestamp - first.base_timestamp == week


def test_the_output_names_the_method():
    assert plan_or_none("Brixton", "Bank", at=NOON, typical=True).optimum_method == "floyd-warshall"
    assert (
        plan_or_none("Brixton", "Bank", at=NOON, typical=True, via="Euston").optimum_method
        == "dijkstra"
    )


@pytest.mark.parametrize("level", [False, True])
def test_step_free_journeys_use_only_what_tfl_surveyed(source_data, level):
    """Checked against the raw topology, by a search that shares nothing with the importer."""
    import networkx

    directory, paths = source_data / "tfl-stations", networkx.DiGraph()
    for name in ("SameLevelPaths", "RampRoutes"):
        paths.add_edges_from(
            (row["From"], row["To"]) for row in read_rows(directory / f"{name}.csv")
        )
    lifts = read_rows(directory / "Lifts.csv")
    for lift in lifts:
        areas = [area.strip() for key in lift if "Areas" in key for area in lift[key].split("|")]
        paths.add_edges_from((a, b) for a in areas for b in areas if a and b)
    services = read_rows(directory / "PlatformServices.csv")
    street = {
        r["UniqueId"]: r["OutsideStationUniqueId"] for r in read_rows(directory / "Stations.csv")
    }
    paths.add_edges_from(
        edge
        for outside_area in street.values()
        for edge in ((outside_area, "street"), ("street", outside_area))
    )
    paths.add_nodes_from([*street.values(), *(row["PlatformUniqueId"] for row in services)])
    by_id = {station.id: {station.id, *station.codes} for station in NETWORK.stations}
    line_id = {line.name: line.id for line in NETWORK.lines}

    def list_platforms(leg, end):
        codes = by_id[leg.station_ids[end]]
        return [
            row["PlatformUniqueId"]
            for row in services
            if row["Line"] in map(line_id.get, leg.lines)
            and {row["StopAreaNaptanCode"], row["PlatformUniqueId"].split("-")[0]} & codes
        ]

    def list_street_areas(leg, end):
        return [street[platform.split("-")[0]] for platform in list_platforms(leg, end)]

    random, checked_count = np.random.default_rng(0), 0
    for pair in random.choice(IDS, (60, 2), replace=True).tolist():
        result = plan_or_none(
            *pair, at=NOON, step_free=True, level_boarding=level, modes=SURVEYED_MODES
        )
        if result and (rides := result.optimum.rides):
            alighting_areas = [
                list_street_areas(rides[0], 0),
                *(list_platforms(leg, -1) for leg in rides),
            ]
            boarding_areas = [
                *(list_platforms(leg, 0) for leg in rides),
                list_street_areas(rides[-1], -1),
            ]
            for off, on in zip(alighting_areas, boarding_areas, strict=True):
                assert any(networkx.has_path(paths, a, b) for a in off for b in on), pair
            assert not level or all(leg.boarding.count("level") for leg in rides)
            checked_count += 1
    assert checked_count > 5
