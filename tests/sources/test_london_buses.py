"""London's bus importer, on a feed of a few stops around Wapping and Rotherhithe."""

from datetime import date

import numpy as np
import pytest

from tubeplan.sources.tfl.bus_walks import add_buses
from tubeplan.sources.tfl.buses import extract_buses, read_buses
from tubeplan.sources.tfl.days import DAY_TYPES, TIME_ZONE, build_london_calendar
from tubeplan.timetable.file import encode_timetable
from tubeplan.timetable.records import About, Line, Sign, Station, Stop
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.trips import INFERRED, SCHEDULED, Templates, pack_trips

FEED = {
    "agency": "agency_name,agency_timezone\nBuses,Europe/London",
    "calendar": """service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date
weekday,1,1,1,1,1,0,0,20260620,20271231
saturday,0,0,0,0,0,1,0,20260620,20271231
sunday,0,0,0,0,0,0,1,20260620,20271231""",  # noqa: E501
    "routes": "route_id,route_short_name,route_desc,route_type\n1,1,,3\n2,2,Estimated times,3",
    "stops": """stop_id,stop_code,stop_name,platform_code,stop_lat,stop_lon
near,10001,High Street,A,51.5052,-0.0560
opposite,10002,High Street,after,51.5054,-0.0560
next,10003,Lane,,51.5080,-0.0560
end,10004,Terminus,,51.5300,-0.0560
south,10005,South Bank,,51.5008,-0.0530""",
    "trips": """route_id,service_id,trip_id
1,weekday,day
1,weekday,night
1,saturday,saturday
1,sunday,sunday
2,weekday,synthetic""",
    "stop_times": "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n"
    + "\n".join(
        f"{trip},{hour}:{index}0:00,{hour}:{index}0:00,{stop},{index}"
        for trip, hour, stops in [
            ("day", 10, "near next end"),
            ("night", 25, "near next end"),
            ("saturday", 11, "near next end"),
            ("sunday", 12, "near next end"),
            ("synthetic", 13, "end opposite south"),
        ]
        for index, stop in enumerate(stops.split())
    ),
}


@pytest.fixture(scope="module")
def buses(tmp_path_factory):
    directory = tmp_path_factory.mktemp("buses")
    for table, text in FEED.items():
        (directory / f"{table}.txt").write_text(text + "\n")
    return read_buses(directory)


@pytest.fixture(scope="module")
def rail():
    stations = [
        Station("910GNORTH", "North", "North", 51.5043, -0.0560, 0),
        Station("far", "Far", "Far", 51.6, -0.0560, 1),
    ]
    calls, zeros, one_trip = np.arange(2), np.zeros(2, int), np.zeros(1, int)
    templates = Templates(calls * 2, one_trip, calls, zeros, zeros, zeros, calls, calls)
    return Timetable(
        About("London", TIME_ZONE, "2026-06-20"),
        [Line("windrush", "Windrush", "overground", "#000000")],
        stations,
        [Stop(0), Stop(1)],
        [Sign()],
        pack_trips(templates, one_trip, one_trip, one_trip, one_trip, one_trip - 1),
        [build_london_calendar(np.ones((len(DAY_TYPES), 1), bool))],
        np.empty((0, 4), int),
        np.empty((0, 4), int),
    )


def test_each_stop_is_a_station_with_its_letter_and_sms_code(buses):
    stations = {station.id: station for station in buses.stations}
    near, opposite = stations["near"], stations["opposite"]
    assert (near.label, list(near.codes)) == ("High Street (stop A)", ["10001"])
    assert opposite.label == "High Street (bus stop)"
    assert near.place == opposite.place != stations["next"].place


def test_synthetic_routes_and_dates_past_the_season_are_estimates(buses):
    kinds = {buses.get_line(trip).name: kind for trip, kind in enumerate(buses.trips.trip_kind)}
    assert kinds == {"1": SCHEDULED, "2": INFERRED}
    assert buses.calendars[0].is_published(date(2026, 7, 1))
    assert not buses.calendars[0].is_published(date(2027, 3, 2))


@pytest.mark.parametrize(
    ("day", "hours"),
    [
        ("2027-03-02", [10, 13, 25]),
        ("2027-03-26", [11]),  # Good Friday
        ("2027-03-29", [12]),  # Easter Monday
        ("2027-12-24", [10, 13]),
        ("2026-12-25", []),
        ("2031-05-05", [12]),  # a holiday past the feed's calendar
    ],
)
def test_public_holidays_have_their_own_service(buses, day, hours):
    running = buses.mark_running_services(date.fromisoformat(day))[buses.trips.trip_service]
    assert sorted(buses.trips.trip_start[running] // 3600) == hours


def test_transfers_count_the_way_in_and_out_and_stay_on_one_bank(rail, buses):
    london = add_buses(rail, buses)
    ids = [london.stations[station].id for station in london.stop_station]
    transfers = {(ids[start], ids[end]): seconds for start, end, seconds, _ in london.transfers}
    way_seconds, walk_seconds, boarding_seconds = 120, 100, 60
    assert transfers["910GNORTH", "near"] == way_seconds + walk_seconds + boarding_seconds
    assert transfers["opposite", "910GNORTH"] == 122 + way_seconds
    assert transfers["opposite", "near"] == 22 + boarding_seconds
    assert ("south", "910GNORTH") not in transfers  # 440 m away, across the Thames
    assert ("910GNORTH", "next") not in transfers  # `near` is closer, on the same route
    assert ("near", "910GNORTH") not in transfers  # no bus arrives there


def test_extracted_buses_rebuild_the_same_network(rail, buses):
    london = add_buses(rail, buses)
    assert encode_timetable(add_buses(rail, extract_buses(london))) == encode_timetable(london)
