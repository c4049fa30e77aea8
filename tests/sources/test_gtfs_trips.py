"""What a feed's calendars, calls, transfers and blocks mean for a traveller."""

from datetime import date, timedelta

import pytest
from toy_feed import WEEKDAYS, ToyFeed, format_minutes

from tubeplan import BadInput, NoJourney, Planner, import_gtfs
from tubeplan.timetable.trips import THROUGH


@pytest.fixture
def empty_feed(toy):
    return toy.clear_trips()


def get_arrival(toy, origin, destination, at="2024-02-14 12:00", **options):
    journey = toy.plan_journey(origin, destination, at, prefer="fastest", **options)
    return f"{journey.arrive:%H:%M}" if f"{journey.arrive:%F}" == at[:10] else "another day"


def add_service(toy, key, days=WEEKDAYS, start="20240101", end="20240331"):
    flags = {day: int(day in days) for day in WEEKDAYS}
    toy.add_row("calendar", service_id=key, **flags, start_date=start, end_date=end)


def add_transfer(toy, transfer_type, seconds="", at=("Cross", "Cross"), **ends):
    ends = {f"{key}_id": value for key, value in ends.items()}
    stops = {"from_stop_id": at[0], "to_stop_id": at[1]}
    toy.add_row(
        "transfers", **stops, transfer_type=transfer_type, min_transfer_time=seconds, **ends
    )


def test_a_journey_takes_the_feeds_own_trips(toy):
    red, blue = toy.plan_journey("Ash", "Gorse", "2024-02-14 12:01").legs
    assert (red.trip_ids, red.towards, f"{red.depart:%H:%M}") == (("Red-0-730",), "Elm", "12:10")
    assert (blue.trip_ids, blue.walk_minutes, blue.wait_minutes) == (("Blue-0-732",), 0.5, 0.5)
    assert red.scheduled and "has expired" in toy.summary


def test_each_date_has_its_own_trains(empty_feed):
    add_service(empty_feed, "winter", WEEKDAYS[:4], end="20240229")
    add_service(empty_feed, "spring", start="20240301")
    empty_feed.add_trip("slow", "Ash 12:00, Elm 13:00")
    empty_feed.add_trip("winter", "Ash 12:05, Elm 12:20", service_id="winter")
    empty_feed.add_trip("spring", "Ash 12:05, Elm 12:30", service_id="spring")
    empty_feed.add_trip("holiday", "Ash 12:05, Elm 12:40", service_id="holiday")
    empty_feed.add_row("calendar_dates", service_id="winter", date="20240214", exception_type=2)
    empty_feed.add_row("calendar_dates", service_id="holiday", date="20240214", exception_type=1)
    days = {"02-13": "12:20", "02-14": "12:40", "02-16": "13:00", "03-05": "12:30"}
    assert {day: get_arrival(empty_feed, "Ash", "Elm", f"2024-{day} 12:00") for day in days} == days


def test_a_date_past_the_feed_uses_the_ordinary_or_the_requested_week(empty_feed):
    for day in (date(2024, 1, 1) + timedelta(n) for n in range(28)):
        key = "works" if 7 < day.day <= 14 else "usual"
        empty_feed.add_row("calendar_dates", service_id=key, date=f"{day:%Y%m%d}", exception_type=1)
    del empty_feed.tables["calendar"]
    empty_feed.add_trip("usual", "Ash 12:00, Elm 12:10", service_id="usual")
    empty_feed.add_trip("works", "Ash 12:00, Elm 12:40", service_id="works")
    for day, minutes, monday in ((None, 10, "2024-01-01"), (date(2024, 1, 10), 40, "2024-01-08")):
        planner = empty_feed.create_planner(day=day)
        journey = planner.route("Ash", "Elm", at="2025-06-04 12:00", model="exact").optimum
        assert (journey.minutes, journey.legs[0].scheduled) == (minutes, False)
        assert planner.network.about.data_date == monday
    with pytest.raises(BadInput, match="does not include 2030-01-01"):
        empty_feed.create_planner(day="2030-01-01")


def test_times_after_midnight_belong_to_the_previous_day_across_a_clock_change(empty_feed):
    empty_feed.add_trip("owl", "Ash 26:30, Elm 26:40")
    empty_feed.add_trip("wrapped", "Elm 23:55, Ash 00:05")
    empty_feed.add_row("calendar_dates", service_id="daily", date="20240214", exception_type=2)
    assert get_arrival(empty_feed, "Ash", "Elm", "2024-02-14 00:30") == "02:40"
    assert get_arrival(empty_feed, "Ash", "Elm", "2024-03-31 00:30") == "03:40"
    assert empty_feed.plan_journey("Elm", "Ash", "2024-02-20 23:55").minutes == 10


def test_a_later_train_may_overtake(empty_feed):
    empty_feed.add_trip("slow", "Ash 12:00, Cross 12:20, Elm 12:40")
    empty_feed.add_trip("fast", "Ash 12:05, Cross 12:10, Elm 12:15")
    assert get_arrival(empty_feed, "Ash", "Elm") == "12:15"


@pytest.mark.parametrize(("exact", "scheduled"), [(1, True), (0, False), ("", False)])
def test_frequencies_repeat_a_template(empty_feed, exact, scheduled):
    empty_feed.add_trip("shuttle", "Ash 00:00, Elm 00:02")
    times = {"start_time": "6:01:00", "end_time": "12:05:00", "headway_secs": 240}
    empty_feed.add_row("frequencies", trip_id="shuttle", **times, exact_times=exact)
    (leg,) = empty_feed.plan_journey("Ash", "Elm").legs
    assert (f"{leg.arrive:%H:%M}", leg.scheduled) == ("12:03", scheduled)
    assert get_arrival(empty_feed, "Ash", "Elm", "2024-02-14 12:02") == "another day"


@pytest.mark.parametrize("untimed", [{"arrival_time": "", "departure_time": ""}, {"timepoint": 0}])
def test_a_call_with_no_exact_time_is_an_estimate(empty_feed, untimed):
    empty_feed.add_trip("t", "Ash 12:00, Birch 12:02, Elm 12:08")
    empty_feed.update_rows("stop_times", {"stop_id": "Birch"}, **untimed)
    (leg,) = empty_feed.plan_journey("Ash", "Birch").legs
    assert (leg.ride_minutes, leg.scheduled) == (2, False)
    assert empty_feed.plan_journey("Ash", "Elm").legs[0].scheduled


def test_calls_that_are_banned_booked_or_on_demand(empty_feed):
    empty_feed.add_trip(
        "t", "Ash 12:00, Birch 12:02, Cross 12:04, Fen 12:05, Dale 12:06, Elm 12:08"
    )
    empty_feed.update_rows("stop_times", {"stop_id": "Birch"}, pickup_type=1)
    empty_feed.update_rows("stop_times", {"stop_id": "Dale"}, drop_off_type=1, pickup_type=2)
    window = {"start_pickup_drop_off_window": "08:00:00", "arrival_time": "", "departure_time": ""}
    empty_feed.update_rows("stop_times", {"stop_id": "Fen"}, **window)
    assert "phone" in " ".join(empty_feed.plan_journey("Dale", "Elm").legs[0].notices).lower()
    assert "Fen" not in empty_feed.plan_journey("Ash", "Elm").legs[0].stations
    assert "Dropped 1 on-demand calls" in empty_feed.summary
    for ends in (("Birch", "Elm"), ("Ash", "Dale")):
        with pytest.raises(NoJourney):
            empty_feed.plan_journey(*ends)


def test_a_stops_headsign_overrides_the_trips(empty_feed):
    empty_feed.add_trip("t", "Ash 12:00, Birch 12:02, Cross 12:04, Elm 12:08", trip_headsign="Town")
    empty_feed.update_rows("stop_times", {"stop_id": "Birch"}, stop_headsign="Suburbs")
    signs = [
        empty_feed.plan_journey(stop, "Elm").legs[0].towards for stop in ("Ash", "Birch", "Cross")
    ]
    assert signs == ["Town", "Suburbs", "Town"]


def test_a_platform_is_in_its_stations_time_zone(empty_feed):
    empty_feed.add_stop(
        "P", 0, -2, stop_name="Port", stop_timezone="Europe/London", location_type=1
    )
    empty_feed.update_rows(
        "stops", {"stop_id": "Ash"}, parent_station="P", stop_timezone="Asia/Tokyo"
    )
    empty_feed.add_trip("t", "Ash 13:00, Elm 13:30")
    journey = empty_feed.plan_journey("Port", "Elm")
    assert (f"{journey.depart:%H:%M%z}", f"{journey.arrive:%H:%M%z}") == (
        "12:00+0000",
        "13:30+0100",
    )


def test_only_an_unlisted_walk_is_marked_as_guessed(empty_feed):
    empty_feed.add_stop("Yard", 0.05, 1)
    empty_feed.add_trip("in", "Ash 12:00, Dale 12:10")
    empty_feed.add_trip("out", "Yard 12:20, Fen 12:30", "Blue")
    walk = empty_feed.plan_journey("Ash", "Fen").legs[1]
    assert (walk.lines, walk.guessed, round(walk.walk_minutes * 60)) == ((), True, 90 + 56)
    add_transfer(empty_feed, 2, 420, at=("Dale", "Yard"))
    walk = empty_feed.plan_journey("Ash", "Fen").legs[1]
    assert (walk.guessed, walk.walk_minutes) == (False, 7)


@pytest.mark.parametrize("route_type", [4, 7])
def test_no_walk_is_guessed_where_a_ferry_or_a_funicular_goes(empty_feed, route_type):
    empty_feed.add_stop("Top", 0.1, -2)
    empty_feed.add_row("routes", route_id="Up", route_short_name="Up", route_type=route_type)
    empty_feed.add_trip("up", "Ash 12:20, Top 12:25", "Up")
    result = empty_feed.create_planner(modes=["all"]).route(
        "Ash", "Top", at="2024-02-14 12:00", model="exact"
    )
    assert result.optimum.line_names == ["Up"]


def add_connections(toy):
    toy.add_trip("in", "Ash 12:00, Cross 12:10")
    for minute in (10, 12, 20):
        toy.add_trip(f"blue{minute}", f"Cross 12:{minute}, Fen 12:{minute + 5}", "Blue")
        toy.add_trip(f"green{minute}", f"Cross 12:{minute}, Gorse 12:{minute + 5}", "Green")


def test_a_timed_transfer_holds_only_for_its_routes(empty_feed):
    add_connections(empty_feed)
    add_transfer(empty_feed, 2, 300)
    add_transfer(empty_feed, 1, from_route="Red", to_route="Blue")
    assert (get_arrival(empty_feed, "Ash", "Fen"), get_arrival(empty_feed, "Ash", "Gorse")) == (
        "12:15",
        "12:25",
    )


RANKED = [
    {},
    {"to_route": "Blue"},
    {"from_route": "Red", "to_route": "Blue"},
    {"from_trip": "in"},
    {"from_trip": "in", "to_route": "Blue"},
    {"from_trip": "in", "to_trip": "blue12"},
]


@pytest.mark.parametrize("rank", range(1, len(RANKED)))
@pytest.mark.parametrize("allowed", [True, False])
def test_the_more_specific_rule_holds(empty_feed, rank, allowed):
    add_connections(empty_feed)
    add_transfer(empty_feed, 2, 60 if allowed else 600, **RANKED[rank])
    add_transfer(empty_feed, 2, 600 if allowed else 60, **RANKED[rank - 1])
    assert get_arrival(empty_feed, "Ash", "Fen") == ("12:17" if allowed else "12:25")


@pytest.mark.parametrize(("transfer_type", "seconds"), [(3, ""), (2, 4 * 10**9), (2, "1e30")])
def test_a_forbidden_or_overlong_transfer(empty_feed, transfer_type, seconds):
    add_connections(empty_feed)
    add_transfer(empty_feed, transfer_type, seconds)
    add_transfer(empty_feed, 0, from_trip="in", to_trip="green20")
    assert get_arrival(empty_feed, "Ash", "Gorse") == "12:25"
    with pytest.raises(NoJourney):
        empty_feed.plan_journey("Ash", "Fen")


def test_a_block_runs_through_on_the_dates_when_its_trips_follow_each_other(empty_feed):
    add_service(empty_feed, "weekday", WEEKDAYS[:5])
    empty_feed.add_trip("one", "Ash 12:00, Cross 12:10", block_id="b")
    empty_feed.add_trip("two", "Cross 12:10, Fen 12:15", "Blue", block_id="b", service_id="weekday")
    empty_feed.add_trip("three", "Fen 12:15, Elm 12:20", "Green", block_id="b")
    journey = empty_feed.plan_journey("Ash", "Elm")
    assert (journey.changes, journey.legs[0].trip_ids) == (0, ("one", "two", "three"))
    assert journey.legs[0].stations == ("Ash", "Cross", "Fen", "Elm")
    with pytest.raises(NoJourney):
        empty_feed.plan_journey("Ash", "Elm", "2024-02-17 11:00")
    add_transfer(empty_feed, 5, at=("", ""), from_trip="one", to_trip="two")
    assert get_arrival(empty_feed, "Ash", "Fen") == "another day"


def test_staying_seated_round_a_ring(empty_feed):
    for lap in range(30):
        times = [format_minutes(600 + lap * 30 + 10 * hop)[:-3] for hop in range(4)]
        empty_feed.add_trip(
            f"lap{lap}", "Ash {}, Fen {}, Elm {}, Ash {}".format(*times), block_id="ring"
        )
    journey = empty_feed.plan_journey("Elm", "Fen")
    assert (journey.changes, journey.minutes) == (0, 40)
    assert len(empty_feed.import_timetable().trips.trip_start) == 30 + 29


def test_a_vehicle_that_turns_back_makes_no_through_trips(toy):
    toy.update_rows("trips", {"trip_id": "Red-0-720"}, block_id="b")
    toy.update_rows("trips", {"trip_id": "Red-1-730"}, block_id="b")
    assert not (toy.import_timetable().trips.pattern_flags & THROUGH).any()


def test_trains_that_split_and_join(empty_feed):
    empty_feed.add_trip("trunk", "Ash 12:00, Cross 12:10, Elm 12:20")
    empty_feed.add_trip("north", "Cross 12:10, Fen 12:15", "Blue")
    empty_feed.add_trip("south", "Gorse 12:01, Cross 12:10", "Blue")
    add_transfer(empty_feed, 4, from_trip="trunk", to_trip="north")
    add_transfer(empty_feed, 4, from_trip="south", to_trip="trunk")
    for ends, trips in (
        (("Ash", "Fen"), ("trunk", "north")),
        (("Gorse", "Elm"), ("south", "trunk")),
    ):
        assert [leg.trip_ids for leg in empty_feed.plan_journey(*ends).legs] == [trips]


def test_a_linked_trip_may_belong_to_the_next_day(empty_feed):
    add_service(empty_feed, "wednesday", ["wednesday"])
    add_service(empty_feed, "thursday", ["thursday"])
    empty_feed.add_trip("late", "Ash 23:50, Cross 24:05", service_id="wednesday")
    empty_feed.add_trip("early", "Cross 00:05, Fen 00:15", service_id="thursday")
    add_transfer(empty_feed, 4, at=("", ""), from_trip="late", to_trip="early")
    journey = empty_feed.plan_journey("Ash", "Fen", "2024-02-14 23:50")
    assert (journey.minutes, journey.changes) == (25, 0)


def test_several_feeds_keep_their_ids_dates_and_time_zones(empty_feed, tmp_path):
    empty_feed.add_trip("t", "Ash 12:00, Elm 12:10")
    other = ToyFeed(tmp_path / "other").clear_trips()
    other.update_rows("agency", {}, agency_name="Other", agency_timezone="Europe/London")
    other.update_rows("calendar", {}, start_date="20240201", thursday=0)
    other.update_rows("stops", {"stop_id": "Ash"}, stop_name="Quay", stop_lat=0.001, stop_lon=0.02)
    other.update_rows("stops", {"stop_id": "Elm"}, stop_name="Isle", stop_lon=0.5)
    other.add_trip("t", "Ash 11:15, Elm 11:45")
    feeds = [empty_feed.write().rename(tmp_path / "rail"), other.write().rename(tmp_path / "boat")]
    import_gtfs(feeds, "both")
    route = Planner("both").route
    rail, walk, boat = route("rail:Ash", "Isle", at="2024-02-14 12:00", model="exact").optimum.legs
    assert (rail.trip_ids, boat.trip_ids, walk.guessed) == (("rail:t",), ("boat:t",), True)
    assert (boat.lines, f"{boat.arrive:%H:%M%z}") == (("Red (boat)",), "11:45+0000")
    assert route("Quay", "Isle", at="2024-02-15 11:30", model="exact").optimum.arrive.day == 16
    (feeds[1] / "stops.txt").write_text("name\n")
    with pytest.raises(BadInput, match=r"In .*boat: stops\.txt has no stop_id"):
        import_gtfs(feeds, "both", replace=True)


def test_rules_that_change_no_connection_make_no_copies(toy, monkeypatch):
    monkeypatch.setattr("tubeplan.sources.gtfs.transfers.MIN_RULES_TO_FILTER", 5)
    for start in range(600, 900, 30):
        add_transfer(toy, 1, from_trip=f"Red-0-{start}", to_trip=f"Blue-0-{start + 6}")
    add_transfer(toy, 3, from_trip="Red-0-730", to_trip="Blue-0-732")
    assert sum(stop.copy_of >= 0 for stop in toy.import_timetable().stops) == 2
    assert get_arrival(toy, "Ash", "Gorse", "2024-02-14 12:10") == "12:24"


def test_transfers_txt_keeps_the_walks_that_it_does_not_mention(empty_feed):
    empty_feed.add_stop("Yard", 0.1, 1)
    empty_feed.add_trip("in", "Ash 12:00, Dale 12:10")
    empty_feed.add_trip("out", "Yard 12:20, Fen 12:30", "Blue")
    add_transfer(empty_feed, 2, 120, at=("Yard", "Dale"))
    assert get_arrival(empty_feed, "Ash", "Fen") == "12:30"
    add_transfer(empty_feed, 3, at=("Dale", "Yard"))
    with pytest.raises(NoJourney):
        empty_feed.plan_journey("Ash", "Fen")


@pytest.mark.parametrize(
    ("distances", "minutes"),
    [((5, 14, 15), 18), ((0, "", 10), 5), ((0, 12, 10), 5), ((0, 0, 0), 5), ((0, "x", 1), 5)],
)
def test_blank_times_follow_shape_distances_where_valid(empty_feed, distances, minutes):
    empty_feed.add_trip("t", "Ash 12:00, Birch 12:02, Elm 12:20")
    empty_feed.update_rows("stop_times", {"stop_id": "Birch"}, arrival_time="", departure_time="")
    for row, distance in zip(empty_feed.tables["stop_times"], distances, strict=True):
        row["shape_dist_traveled"] = distance
    assert empty_feed.plan_journey("Ash", "Birch").minutes == minutes


def test_stop_with_a_transfer_but_no_trips_is_a_station(empty_feed):
    empty_feed.add_trip("t", "Birch 12:05, Elm 12:20")
    empty_feed.add_stop("Yard", 0.1, -1)
    add_transfer(empty_feed, 2, 240, at=("Yard", "Birch"))
    walk, _ = empty_feed.plan_journey("Yard", "Elm").legs
    assert (walk.walk_minutes, walk.guessed) == (4, False)
    empty_feed.add_row("routes", route_id="Bus", route_short_name="Bus", route_type=3)
    empty_feed.add_trip("bus", "Yard 12:00, Fen 12:30", "Bus")
    assert [each.name for each in empty_feed.import_timetable(modes=["metro"]).stations] == [
        "Birch",
        "Elm",
    ]


def test_ride_may_last_several_days(empty_feed):
    add_service(empty_feed, "wednesday", ["wednesday"])
    empty_feed.add_trip(
        "t", "Ash 12:00, Birch 40:00, Dale 70:00, Elm 85:00", service_id="wednesday"
    )
    assert empty_feed.plan_journey("Ash", "Elm").minutes == 73 * 60
    assert empty_feed.plan_journey("Dale", "Elm", "2024-02-16 21:00").minutes == 16 * 60
