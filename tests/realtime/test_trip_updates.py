"""The rules of GTFS-Realtime trip updates, on the arrays that the router reads."""

from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_realtime import (
    DAY,
    ON_TIME,
    apply_entities,
    build_stop_update,
    build_trip_update,
    encode_message,
    list_calls,
    list_cancelled_stops,
    list_removed,
    to_timestamp,
)

from tubeplan.realtime.builder import RealtimeData, build_snapshot
from tubeplan.realtime.gtfs_message import decode_message

TOMORROW = DAY + timedelta(1)


@pytest.mark.parametrize(
    ("stop_updates", "expected"),
    [
        pytest.param(
            [build_stop_update("Cross", 120)],
            "Ash 12:00, Birch 12:10, Cross 12:22*, Dale 12:32*, Elm 12:42*",
            id="a delay propagates forward only, and earlier stops have no prediction",
        ),
        pytest.param(
            [build_stop_update("Birch", 300), build_stop_update("Dale", 0)],
            "Ash 12:00, Birch 12:15*, Cross 12:25*, Dale 12:30*, Elm 12:40*",
            id="a delay of 0 is an update",
        ),
        pytest.param(
            [build_stop_update("Birch", 300), build_stop_update("Dale", {"uncertainty": 30})],
            "Ash 12:00, Birch 12:15*, Cross 12:25*, Dale 12:35*, Elm 12:45*",
            id="an unset delay is not 0",
        ),
        pytest.param(
            [build_stop_update("Dale", {"time": to_timestamp("12:33:07"), "delay": 60})],
            "Ash 12:00, Birch 12:10, Cross 12:20, Dale 12:33:07*, Elm 12:43:07*",
            id="time takes precedence over delay",
        ),
        pytest.param(
            [build_stop_update("Birch", "12:25"), build_stop_update("Cross", "12:21")],
            "Ash 12:00, Birch 12:25*, Cross 12:25*, Dale 12:31*, Elm 12:41*",
            id="times that run backwards are clamped",
        ),
        pytest.param(
            [build_stop_update("Cross", "12:08")],
            "Ash 12:00, Birch 12:08, Cross 12:08*, Dale 12:18*, Elm 12:28*",
            id="an early prediction is not displaced by an earlier stop's planned time",
        ),
        pytest.param(
            [build_stop_update("Birch", arrival=60), build_stop_update("Dale", departure=180)],
            "Ash 12:00, Birch 12:11*, Cross 12:21*, Dale 12:33*, Elm 12:43*",
            id="only an arrival or only a departure",
        ),
        pytest.param(
            [build_stop_update("Dale", arrival=60, departure=180)],
            "Ash 12:00, Birch 12:10, Cross 12:20, Dale 12:31/12:33*, Elm 12:43*",
            id="the departure's delay propagates",
        ),
        pytest.param(
            [
                build_stop_update("Birch", 60),
                build_stop_update("Cross", 900, schedule_relationship="SKIPPED"),
            ],
            "Ash 12:00, Birch 12:11*, Cross -, Dale 12:31*, Elm 12:41*",
            id="SKIPPED closes one stop, and the delay crosses it",
        ),
        pytest.param(
            [
                build_stop_update("Ash", 60),
                build_stop_update("Cross", schedule_relationship="NO_DATA"),
                build_stop_update("Elm", 120),
            ],
            "Ash 12:01*, Birch 12:11*, Cross 12:20, Dale 12:30, Elm 12:42*",
            id="NO_DATA ends the delay until the next update",
        ),
        pytest.param(
            [
                build_stop_update(stop_sequence=0, event=60),
                build_stop_update(stop_sequence=30, event=120),
            ],
            "Ash 12:01*, Birch 12:11*, Cross 12:21*, Dale 12:32*, Elm 12:42*",
            id="stop_sequence is the feed's value",
        ),
        pytest.param(
            [
                build_stop_update("Dale", 60, stop_sequence=10),
                build_stop_update("Fen", 600, stop_sequence=40),
            ],
            "Ash 12:00, Birch 12:10, Cross 12:20, Dale 12:31*, Elm 12:41*",
            id="stop_id wins over stop_sequence",
        ),
        pytest.param(
            [
                build_stop_update("Dale", "12:31"),
                build_stop_update("Elm", {"time": 1000 * to_timestamp("12:50")}),
            ],
            "Ash 12:00, Birch 12:10, Cross 12:20, Dale 12:31*, Elm 12:41*",
            id="a time in milliseconds is ignored",
        ),
    ],
)
def test_stop_update_rules(get_calls, stop_updates, expected):
    assert get_calls(build_trip_update("noon", *stop_updates)) == expected


def test_only_the_named_run_is_altered(timetable):
    snapshot = apply_entities(timetable, build_trip_update("noon", build_stop_update("Cross", 120)))
    assert list_removed(timetable, snapshot) == [("noon", DAY)]
    ((trip, _),) = snapshot.added
    assert snapshot.get_source_trip(trip) == timetable.find_trips("noon")[0]
    assert snapshot.get_current_delay(trip) == (2, 120)
    assert snapshot.get_current_delay(timetable.find_trips("back")[0]) is None
    assert len(snapshot.trips.pattern_flags) == len(timetable.trips.pattern_flags)


def test_the_delay_of_a_whole_trip_applies_to_the_calls_ahead(get_calls):
    assert get_calls(build_trip_update("noon", update={"delay": 60})).startswith(
        "Ash 12:01*, Birch 12:11*"
    )
    entity = build_trip_update("noon", build_stop_update("Dale", 120), update={"delay": 60})
    expected = "Ash 12:00, Birch 12:10, Cross 12:21*, Dale 12:32*, Elm 12:42*"
    assert get_calls(entity, timestamp="12:15") == expected


@pytest.mark.parametrize(("relationship", "listed_count"), [("CANCELED", 5), ("DELETED", 0)])
def test_a_cancellation_removes_one_date_and_overrides_updates(
    timetable, relationship, listed_count
):
    late = build_stop_update("Birch", 60)
    cancellation = build_trip_update("noon", late, relationship=relationship, start_date="20240215")
    snapshot = apply_entities(
        timetable, cancellation, build_trip_update("noon", late, start_date="20240215")
    )
    assert list_removed(timetable, snapshot) == [("noon", TOMORROW)]
    assert len(snapshot.added) == 0
    assert len(list_cancelled_stops(timetable, snapshot)) == listed_count


NEW_STOPS = [
    build_stop_update("Ash", "13:00"),
    build_stop_update("Nowhere", "13:02"),
    build_stop_update("Birch", "13:04"),
]


@pytest.mark.parametrize(
    "descriptor", [{"relationship": "NEW", "route_id": "Red"}, {"relationship": "ADDED"}]
)
def test_a_new_trip_is_added(timetable, descriptor):
    snapshot = apply_entities(timetable, build_trip_update("extra", *NEW_STOPS, **descriptor))
    assert list_calls(timetable, snapshot, "extra") == ["Ash 13:00*, Birch 13:04*"]
    assert timetable.lines[snapshot.trips.call_line[-1]].name == "Red"
    assert len(snapshot.removed) == 0


def test_a_trip_sent_as_both_added_and_new_runs_once(get_calls):
    entities = [
        build_trip_update("extra", *NEW_STOPS, relationship=each, route_id="Red")
        for each in ("ADDED", "NEW")
    ]
    assert get_calls(*entities, trip_id="extra") == "Ash 13:00*, Birch 13:04*"


def test_a_replacement_takes_the_place_of_its_trip(timetable):
    calls = (
        build_stop_update("Ash", "12:02"),
        build_stop_update("Fen", "12:20"),
        build_stop_update("Elm", "12:45"),
    )
    snapshot = apply_entities(
        timetable, build_trip_update("noon", *calls, relationship="REPLACEMENT")
    )
    assert list_calls(timetable, snapshot, "noon") == ["Ash 12:02*, Fen 12:20*, Elm 12:45*"]
    assert list_removed(timetable, snapshot) == [("noon", DAY)]
    assert list_cancelled_stops(timetable, snapshot) == ["Birch", "Cross", "Dale"]


def test_a_duplicate_leaves_the_original_unchanged(timetable):
    properties = {"trip_id": "copy", "start_date": "20240214", "start_time": "15:00:00"}
    update = {"trip_properties": properties}
    entity = build_trip_update(
        "noon", build_stop_update("Dale", 60), relationship="DUPLICATED", update=update
    )
    snapshot = apply_entities(timetable, entity)
    expected = "Ash 15:00, Birch 15:10, Cross 15:20, Dale 15:31*, Elm 15:41*"
    assert list_calls(timetable, snapshot, "copy") == [expected]
    assert len(snapshot.removed) == 0


def test_the_newest_message_wins_for_a_run(timetable):
    older = encode_message(build_trip_update("noon", relationship="CANCELED"), timestamp="11:50")
    newer = encode_message(build_trip_update("noon", build_stop_update("Elm", 60)))
    snapshot = build_snapshot(timetable, RealtimeData([*map(decode_message, (newer, older))]))
    assert list_calls(timetable, snapshot, "noon") == [ON_TIME.replace("12:40", "12:41*")]


@pytest.mark.parametrize(
    ("entities", "expected"),
    [
        (
            [build_trip_update("in", build_stop_update("Birch", 60))],
            "Ash 16:00, Birch 16:11*, Cross 16:21/16:22, Fen 16:30, Gorse 16:40",
        ),
        (
            [build_trip_update("in", build_stop_update("Birch", 300))],
            "Ash 16:00, Birch 16:15*, Cross 16:25, Fen 16:33, Gorse 16:43",
        ),
        (
            [build_trip_update("out", build_stop_update("Fen", schedule_relationship="SKIPPED"))],
            "Ash 16:00, Birch 16:10, Cross 16:20/16:22, Fen -, Gorse 16:40",
        ),
        (
            [
                build_trip_update("in", build_stop_update("Birch", 300)),
                build_trip_update("out", build_stop_update("Cross", 0)),
            ],
            "",
        ),
        ([build_trip_update("out", relationship="CANCELED")], ""),
    ],
)
def test_a_through_trip_follows_its_parts(timetable, entities, expected):
    snapshot = apply_entities(timetable, *entities)
    assert ("in+out", DAY) in list_removed(timetable, snapshot)
    calls = "".join(list_calls(timetable, snapshot, "in+out"))
    # The call at which the parts join has no pickup or drop-off of its own.
    assert (
        calls.split(", ")[:2] + calls.split(", ")[3:]
        == expected.split(", ")[:2] + expected.split(", ")[3:]
    )


def test_an_assigned_stop_changes_the_platform_within_its_station(toy):
    toy.clear_trips().add_stop("Hub", 2, 0, location_type=1)
    for platform in ("Hub1", "Hub2"):
        toy.add_stop(platform, 2, 0, parent_station="Hub")
        toy.add_trip(f"from-{platform}", f"{platform} 12:00, Fen 12:10")
    timetable = toy.import_timetable()
    assignments = [
        build_stop_update(stop_sequence=sequence, stop_time_properties={"assigned_stop_id": "Hub2"})
        for sequence in (0, 1)
    ]
    snapshot = apply_entities(timetable, build_trip_update("from-Hub1", *assignments))
    assert list_calls(timetable, snapshot, "from-Hub1") == ["Hub2 12:00, Fen 12:10"]


def test_a_corrupt_entity_does_not_affect_other_entities(timetable):
    content = encode_message(
        build_trip_update("noon", build_stop_update("Elm", 60)),
        build_trip_update("back", relationship="CANCELED", start_date="soon"),
        build_trip_update("ZZZZ"),
    )
    corrupt_entity = b"\x12\x03\x1a\x7f\x00"
    message = decode_message(content.replace(b"ZZZZ", b"\xff\xfe\xfd\xfc") + corrupt_entity)
    snapshot = build_snapshot(timetable, RealtimeData([message]))
    assert list_removed(timetable, snapshot) == [("noon", DAY)]
    assert "1 of 4 trip updates matched (3 malformed)" in snapshot.notices[0]


INT32, INT64 = (st.integers(-(2**bits), 2**bits - 1) for bits in (31, 63))
EVENTS = st.fixed_dictionaries(
    {},
    optional={
        "delay": st.integers(-900, 900) | INT32,
        "time": st.integers(to_timestamp("11:00"), to_timestamp("17:00")) | INT64,
    },
)
STOP_UPDATES = st.fixed_dictionaries(
    {"stop_id": st.sampled_from(["Ash", "Birch", "Cross", "Fen", "Gorse", "?", None])},
    optional={
        "stop_sequence": st.sampled_from([0, 1, 2, 10, 2**32 - 1]),
        "arrival": EVENTS,
        "departure": EVENTS,
        "schedule_relationship": st.integers(0, 3),
    },
)
ENTITIES = st.builds(
    lambda trip_id, stop_updates, **fields: build_trip_update(trip_id, *stop_updates, **fields),
    st.sampled_from(["back", "loop", "night", "in", "out", "exact", "headway", "?", None]),
    st.lists(STOP_UPDATES, max_size=4),
    relationship=st.sampled_from([None, None, 1, 2, 3, 5, 6, 7, 8]),
    start_date=st.sampled_from([None, "20240214", "00010101", "21901231"]),
    start_time=st.sampled_from([None, "12:10:00", "239:00:00", "-1:00:00"]),
    route_id=st.sampled_from([None, "Blue", "?"]),
    update=st.fixed_dictionaries(
        {}, optional={"delay": INT32, "timestamp": st.integers(0, 2**64 - 1)}
    ),
)


@given(st.lists(ENTITIES, max_size=12), st.sampled_from(["11:55", None]))
def test_any_entities_give_ordered_times_and_leave_other_trips_unchanged(
    timetable, entities, timestamp
):
    sound = build_trip_update("noon", build_stop_update("Elm", "12:41"))
    snapshot = apply_entities(timetable, *entities, sound, timestamp=timestamp)
    assert ON_TIME.replace("12:40", "12:41*") in list_calls(timetable, snapshot, "noon")
    trips = snapshot.trips
    for timing in range(len(timetable.trips.timing_pattern), len(trips.timing_pattern)):
        events = slice(*trips.timing_bounds[timing : timing + 2])
        times = np.column_stack([trips.arrivals[events], trips.departures[events]]).ravel()
        assert len(times) >= 4 and times[1] == 0 and (np.diff(times) >= 0).all()
