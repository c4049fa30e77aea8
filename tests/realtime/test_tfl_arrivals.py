"""TfL's arrivals and severe delays, through London's boards and journeys."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tubeplan import BadInput, Planner
from tubeplan.realtime.builder import RealtimeData, build_snapshot
from tubeplan.realtime.tfl_arrivals import parse_arrivals

NOW = datetime(2027, 3, 3, 12, tzinfo=UTC)
BRIXTON, STOCKWELL, OVAL, WALTHAMSTOW = (f"940GZZLU{code}" for code in ("BXN", "SKW", "OVL", "WWL"))
GREEN_PARK = "940GZZLUGPK"


def format_minute(minute):
    return f"{NOW + timedelta(minutes=minute):%Y-%m-%dT%H:%M:%SZ}"


def build_prediction(minute, vehicle="", stop=STOCKWELL, destination=WALTHAMSTOW, **fields):
    return {
        "id": "1",
        "vehicleId": vehicle,
        "naptanId": stop,
        "lineId": "victoria",
        "platformName": "Northbound - Platform 1",
        "destinationNaptanId": destination,
        "timestamp": format_minute(0),
        "timeToStation": 1,
        "expectedArrival": format_minute(minute),
        **fields,
    }


def build_board_row(planned, estimated=None, status="OnTime", **fields):
    times = {"scheduledTimeOfDeparture": format_minute(planned)}
    if estimated is not None:
        times["estimatedTimeOfDeparture"] = format_minute(estimated)
        times["minutesAndSecondsToDeparture"] = f"{estimated}:0"
    stations = {"naptanId": "910GACTNCTL", "destinationNaptanId": "910GRICHMND"}
    return {**stations, **times, "departureStatus": status, "platformName": "Platform 1", **fields}


@pytest.fixture
def save(tmp_path):
    def write_reply(*rows):
        (path := tmp_path / "reply.json").write_text(json.dumps(rows))
        return path

    return write_reply


def get_minute(time):
    return round((time - NOW).total_seconds() / 60, 1)


def list_departures(board, direction):
    """Return the minutes of the Victoria line's departures, each with whether it is predicted."""
    own = (
        each for each in board.departures if (each.line, each.direction) == ("Victoria", direction)
    )
    return [(get_minute(each.depart), each.realtime) for each in own]


def test_predictions_replace_the_timetable_as_far_as_they_reach(london, save):
    path = save(
        build_prediction(14, "203"), build_prediction(1.5, "201"), build_prediction(13, "202")
    )
    board = london.departures("Stockwell", at=NOW, realtime=path)
    northbound = list_departures(board, "northbound")
    assert northbound[:3] == [(1.5, True), (13, True), (14, True)]
    assert len(northbound) > 5 and not any(is_predicted for _, is_predicted in northbound[3:])
    planned = london.departures("Stockwell", at=NOW)
    assert list_departures(board, "southbound") == list_departures(planned, "southbound")
    first = next(each for each in board.departures if each.realtime)
    assert (first.platform, first.planned_depart, first.towards) == (
        "1",
        None,
        "Walthamstow Central",
    )
    assert not board.cancelled


def test_a_train_listed_for_each_platform_is_one_train(london, save):
    rows = [
        build_prediction(4, "201", platformName=f"Northbound - Platform {n}") for n in (1, 2, 3)
    ]
    board = london.departures("Stockwell", at=NOW, realtime=save(*rows))
    assert [(get_minute(d.depart), d.platform) for d in board.departures if d.realtime] == [
        (4, None)
    ]


def test_the_arrivals_at_a_terminus_are_not_departures(london, save):
    path = save(*(build_prediction(minute, "201", BRIXTON, BRIXTON) for minute in (3, 3.5)))
    board = london.departures("Brixton", at=NOW, realtime=path)
    assert board.departures == london.departures("Brixton", at=NOW).departures


def test_vehicle_ids_that_repeat_or_are_zero_are_different_trains(london, save):
    northern = {"lineId": "northern", "destination": "940GZZLUEGW", "platformName": "Northbound"}
    rows = (
        build_prediction(2, "000"),
        build_prediction(3, "000"),
        build_prediction(4, "7"),
        build_prediction(5, "7", **northern),
    )
    board = london.departures("Stockwell", at=NOW, realtime=save(*rows))
    assert [get_minute(each.depart) for each in board.departures if each.realtime] == [2, 3, 4, 5]


def test_a_train_with_no_destination_is_used_only_as_far_as_its_routes_agree(london, save):
    unknown = {"lineId": "northern", "destination": None, "towards": "Check Front of Train"}
    options = {"at": NOW, "realtime": save(build_prediction(0.5, **unknown)), "modes": "tube"}
    (departure,) = (d for d in london.departures("Stockwell", **options).departures if d.realtime)
    assert (departure.towards, departure.direction) == ("Check Front of Train", "northbound")
    assert london.route("Stockwell", "Oval", **options).optimum.legs[0].realtime
    assert not london.route("Stockwell", "Borough", **options).optimum.legs[-1].realtime


def test_a_journey_takes_one_vehicles_times_at_both_ends(london, save):
    rows = (
        build_prediction(6, "201"),
        build_prediction(17, "201", GREEN_PARK),
        build_prediction(2, "200", GREEN_PARK),
    )
    (leg,) = london.route(
        "Stockwell", "Green Park", at=NOW, realtime=save(*rows), modes="tube"
    ).optimum.legs
    assert (get_minute(leg.depart), leg.realtime) == (6, True)
    assert get_minute(leg.arrive) == 17


def test_a_train_that_terminates_early_serves_no_later_stop(london, save):
    path = save(build_prediction(1, "201", destination="940GZZLUVXL"), build_prediction(9, "202"))
    options = {"at": NOW, "realtime": path, "modes": "tube", "max_changes": 0}
    legs = [
        london.route("Stockwell", end, **options).optimum.legs[0] for end in ("Vauxhall", "Pimlico")
    ]
    assert [get_minute(leg.depart) for leg in legs] == [1, 9]


def test_a_rail_board_has_planned_times_cancellations_and_repeats(london, save):
    rows = [
        build_board_row(3, status="Cancelled", cause="A fault on the train"),
        build_board_row(10, 16, "Delayed"),
        build_board_row(20, status="Delayed"),
        build_board_row(25, status="NotStoppingAtStation"),
        build_board_row(29, 29),
    ]
    board = london.departures("Acton Central", at=NOW, realtime=save(*rows * 3))
    westbound = [each for each in board.departures if each.direction == "westbound"]
    assert [(get_minute(d.depart), d.realtime) for d in westbound[:3]] == [
        (16, True),
        (20, False),
        (29, True),
    ]
    assert get_minute(westbound[0].planned_depart) == 10
    assert westbound[1].notices == ("Delayed, with no estimate.",)
    assert [get_minute(each.depart) for each in board.cancelled] == [3, 25]
    assert board.cancelled[0].notices == ("A fault on the train",)


def test_a_bus_stop_takes_predictions_with_null_fields(london, save):
    bus = {"lineId": "129", "platformName": "null", "towards": "null", "destinationName": "Beckton"}
    path = save(build_prediction(7, "LF74TWY", "490004222E", "", **bus))
    board = london.departures("490004222E", at=NOW, realtime=path)
    (departure,) = (each for each in board.departures if each.realtime)
    assert (get_minute(departure.depart), departure.line, departure.towards) == (
        7,
        "129",
        "Beckton",
    )
    assert departure.platform != "null"


@pytest.mark.parametrize(
    ("destination", "reaches_end"),
    [("Aldwych", False), ("Canada Water", True), ("Surrey Quays", True), ("Rotherhithe", True)],
)
def test_a_bus_that_terminates_early_is_not_ridden_further(london, save, destination, reaches_end):
    timetable, trips = london.network, london.network.trips
    (line,) = london.names.find_lines("1")
    calls = (trips.call_line == line).nonzero()[0]
    stops = [timetable.stations[each] for each in timetable.stop_station[trips.call_stop[calls]]]
    ends = [
        next(stop.id for stop in stops if stop.name == name)
        for name in ("Pratt Street", "Harris Academy")
    ]
    bus = {"lineId": "1", "platformName": "null", "destinationName": destination}
    path = save(build_prediction(2, "LF74TWY", ends[0], "", **bus))
    options = {"modes": "bus", "max_changes": 0, "model": "exact", "prefer": "least-walking"}
    (ride,) = london.route(*ends, at=NOW, realtime=path, **options).optimum.rides
    assert (get_minute(ride.depart) == 2) == reaches_end


@given(
    st.sampled_from([*build_prediction(0), *build_board_row(0, 0)]),
    st.sampled_from([None, 7, "", "x", [], "9999-12-31", OVAL]),
)
def test_a_bad_row_does_not_affect_other_rows(london, key, value):
    rows = [
        build_prediction(9, "1") | {key: value},
        build_board_row(5, 5) | {key: value},
        7,
        build_prediction(2, "2"),
    ]
    runs = build_snapshot(london.network, RealtimeData(arrivals=[parse_arrivals(rows)])).runs
    assert NOW.timestamp() + 120 in runs.times[runs.is_explicit]


def test_tfls_arrivals_are_refused_on_another_network(toy, save):
    with pytest.raises(BadInput, match="only to the London network"):
        toy.create_planner().route("Ash", "Elm", realtime=save(build_prediction(1)))


@pytest.fixture
def live(tfl, monkeypatch):
    """TfL's server at `NOW`. Its `arrivals` holds the reply for each stop."""
    monkeypatch.setattr(
        "tubeplan.realtime.feed_sources.get_unix_time", lambda: int(NOW.timestamp())
    )
    tfl.arrivals = {}
    tfl.respond = lambda path: tfl.arrivals.get(path.split("/")[2], [])
    tfl.list_paths = lambda: sorted(path for path, _ in tfl.requests if "Arrival" in path)
    return tfl


def test_a_live_board_requests_only_its_own_station(live):
    live.arrivals["910GACTNCTL"] = [build_board_row(10, 16, "Delayed")]
    board = Planner().departures("Acton Central", at=NOW, live=True)
    assert [get_minute(each.depart) for each in board.departures if each.realtime] == [16]
    assert live.list_paths() == ["/StopPoint/910GACTNCTL/ArrivalDepartures?lineIds=mildmay"]


def test_a_live_journey_is_planned_again_when_a_prediction_breaks_it(live, london):
    options = {"at": NOW, "modes": "tube"}
    assert london.route("Stockwell", "Euston", **options).recommended.line_names == ["Victoria"]
    live.arrivals[STOCKWELL] = [build_prediction(28, "201")]
    journey = Planner().route("Stockwell", "Euston", **options, live=True).recommended
    assert journey.line_names[0] == "Northern"
    assert f"/StopPoint/{STOCKWELL}/Arrivals" in live.list_paths()
    assert len(set(live.list_paths())) == len(live.list_paths()) <= 5


def test_no_arrivals_are_requested_beyond_their_horizon(live):
    Planner().route("Stockwell", "Euston", at=NOW + timedelta(hours=2), live=True)
    assert live.requests and not live.list_paths()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (500, "500"),
        ({"message": "Oops"}, "not a list"),
        ([build_prediction(5, timestamp=format_minute(-6))], "stale"),
    ],
)
def test_bad_live_arrivals_leave_the_timetable(live, london, reply, cause):
    live.arrivals[STOCKWELL] = reply
    board = Planner().departures("Stockwell", at=NOW, live=True)
    assert board.departures == london.departures("Stockwell", at=NOW).departures
    assert any(cause in notice and "ignores its arrivals" in notice for notice in board.notices)


def test_requests_over_the_rate_limit_are_not_sent(live, monkeypatch):
    monkeypatch.setattr("tubeplan.realtime.tfl_client.ANONYMOUS_GAP_SECONDS", 10)
    monkeypatch.setattr("tubeplan.planning.realtime.REPLY_LIFETIME_SECONDS", 0)
    planner = Planner()
    notices = [planner.departures("Oval", at=NOW, live=True).notices for _ in range(3)]
    assert len(live.requests) == 6
    assert "rate limit" in " ".join(notices[-1])


def test_severe_delays_are_a_labelled_estimate_and_another_route_can_win(london, save):
    period = {"fromDate": format_minute(-60), "toDate": format_minute(180), "isNow": True}
    status = {"statusSeverity": 6, "reason": "Signal failure", "validityPeriods": [period]}
    path = save({"id": "victoria", "lineStatuses": [status]})

    def plan_journeys(*ends, at=NOW):
        options = {"at": at, "modes": "tube"}
        return [london.route(*ends, **options, status=each).optimum for each in ((), path)]

    baseline, delayed = (each.legs[0] for each in plan_journeys("Brixton", "Pimlico"))
    assert delayed.ride_minutes == pytest.approx(1.5 * baseline.ride_minutes, abs=0.5)
    assert delayed.every_minutes >= 1.5 * baseline.every_minutes
    assert not delayed.scheduled and not delayed.realtime
    assert delayed.notices[0] == "Signal failure" and "an estimate" in delayed.notices[1]
    baseline, delayed = plan_journeys("Stockwell", "Euston")
    assert (baseline.line_names, set(delayed.line_names)) == (["Victoria"], {"Northern"})
    baseline, later = plan_journeys("Stockwell", "Euston", at=NOW + timedelta(hours=5))
    assert baseline == later


@pytest.mark.parametrize(
    ("name", "station", "predicted_count", "cancelled_count"),
    [
        ("stop-oxford-circus", "Oxford Circus", 15, 0),
        ("stop-kings-cross-northern", "King's Cross St. Pancras", 20, 0),
        ("stop-kings-cross-subsurface", "King's Cross St. Pancras", 20, 0),
        ("stop-stratford-jubilee", "Stratford", 0, 0),
        ("stop-bus-mill-road", "490004222E", 4, 0),
        ("departures-elizabeth-paddington", "Paddington", 26, 0),
        ("departures-mildmay-acton-central", "Acton Central", 15, 3),
    ],
)
def test_recorded_replies(london, source_data, name, station, predicted_count, cancelled_count):
    path = source_data / f"realtime/tfl/{name}.json"
    rows = json.loads(path.read_text())
    times = {row.get("expectedArrival") or row.get("estimatedTimeOfDeparture") for row in rows} - {
        None
    }
    start = datetime.fromisoformat(min(times)) - timedelta(minutes=10)
    board = london.departures(station, at=start, window=150, realtime=path)
    predicted = [each.depart for each in board.departures if each.realtime]
    assert (len(predicted), len(board.cancelled)) == (predicted_count, cancelled_count)
    assert set(predicted) <= set(map(datetime.fromisoformat, times))
