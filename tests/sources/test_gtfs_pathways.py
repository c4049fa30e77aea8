"""Transfer times and step-free access from pathways.txt."""

import pytest

from tubeplan import NoJourney

WALKWAY, STAIRS, ESCALATOR, ELEVATOR = 1, 2, 4, 5


@pytest.fixture
def station(toy):
    """Red arrives at platform `low` of Cross at 12:10, and Blue leaves `high` every minute."""
    toy.clear_trips().update_rows("stops", {}, wheelchair_boarding=1)
    toy.update_rows("stops", {"stop_id": "Cross"}, location_type=1, stop_lat=0.001)
    toy.update_rows("stops", {"stop_id": "Cross"}, wheelchair_boarding="")
    for key, location_type in (("low", 0), ("high", 0), ("hall", 3), ("door", 2)):
        toy.add_stop(key, 0.1, 0, parent_station="Cross", location_type=location_type)
    toy.add_trip("in", "Ash 12:00, low 12:10")
    for minute in range(10, 30):
        toy.add_trip(f"out{minute}", f"high 12:{minute}, Fen 12:{minute + 20}", "Blue")
    return toy


def add_pathway(toy, start, end, mode=WALKWAY, seconds="", is_bidirectional=1, **fields):
    fields |= {"from_stop_id": start, "to_stop_id": end, "traversal_time": seconds}
    toy.add_row("pathways", pathway_mode=mode, is_bidirectional=is_bidirectional, **fields)


def measure_transfer(toy, **options):
    try:
        return round(toy.plan_journey("Ash", "Fen", **options).legs[1].walk_minutes * 60)
    except NoJourney:
        return None


def test_transfer_takes_the_fastest_path_in_its_direction(station):
    add_pathway(station, "low", "hall", STAIRS, 240)
    add_pathway(station, "low", "hall", ESCALATOR, 100, is_bidirectional=0)
    add_pathway(station, "high", "hall", ESCALATOR, 10, is_bidirectional=0)
    add_pathway(station, "high", "hall", STAIRS, 240)
    assert measure_transfer(station) == 340


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"length": 260}, 200),
        ({"mode": STAIRS, "stair_count": -120}, 120),
        ({"mode": ELEVATOR}, 60),
        ({"seconds": 0}, 30),
    ],
)
def test_missing_traversal_time_is_estimated(station, fields, seconds):
    add_pathway(station, "low", "high", **fields)
    assert measure_transfer(station) == seconds


def test_boarding_areas_connect_their_platform(station):
    station.add_stop("front", 0.1, 0, parent_station="low", location_type=4)
    add_pathway(station, "front", "high", seconds=200)
    assert measure_transfer(station) == 200


def test_transfers_txt_overrides_the_usual_path_but_not_the_step_free_one(station):
    add_pathway(station, "low", "high", STAIRS, 300)
    add_pathway(station, "low", "high", ELEVATOR, 400)
    stops = {"from_stop_id": "Cross", "to_stop_id": "Cross"}
    station.add_row("transfers", **stops, transfer_type=2, min_transfer_time=120)
    assert (measure_transfer(station), measure_transfer(station, step_free=True)) == (120, 400)


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"mode": ELEVATOR}, 200),
        ({"max_slope": 0.05}, 200),
        ({"max_slope": -0.2}, None),
        ({"stair_count": 3}, None),
        ({"mode": STAIRS}, None),
        ({"mode": ESCALATOR}, None),
    ],
)
@pytest.mark.parametrize("wheelchair_boarding", ["", 1])
def test_step_free_transfer_needs_a_step_free_path(station, fields, seconds, wheelchair_boarding):
    station.update_rows("stops", {"stop_id": "Cross"}, wheelchair_boarding=wheelchair_boarding)
    add_pathway(station, "low", "high", seconds=200, **fields)
    assert measure_transfer(station, step_free=True) == seconds


def test_step_free_access_is_by_platform(station):
    add_pathway(station, "door", "low", ELEVATOR, 60)
    add_pathway(station, "door", "high", STAIRS, 60)
    assert station.plan_journey("Ash", "Cross", step_free=True).minutes == 10
    with pytest.raises(NoJourney):
        station.plan_journey("Cross", "Fen", step_free=True)
    station.update_rows("stops", {"stop_id": "door"}, wheelchair_boarding=2)
    with pytest.raises(NoJourney):
        station.plan_journey("Ash", "Cross", step_free=True)


def test_platforms_with_separate_entrances_connect_by_the_street(station):
    station.add_stop("gate", 0.2, 0, parent_station="Cross", location_type=2)
    add_pathway(station, "low", "door", seconds=100)
    add_pathway(station, "gate", "high", seconds=50)
    assert measure_transfer(station) == 100 + 111 + 50


def test_transfer_to_a_nearby_station_includes_the_path_to_the_street(station):
    add_pathway(station, "low", "door", seconds=240)
    station.update_rows("stops", {"stop_id": "high"}, parent_station="", stop_lat=0.002)
    assert measure_transfer(station) == 240 + 111


def test_invalid_pathways_are_reported(station):
    add_pathway(station, "low", "unknown", seconds=10)
    station.import_timetable()
    assert "Dropped 1 pathways at unknown stops" in station.summary
    add_pathway(station, "low", "high", seconds="slow")
    assert measure_transfer(station) == 90
    assert "Pathways are left out: pathways.txt has 'slow' in its traversal_time" in station.summary
