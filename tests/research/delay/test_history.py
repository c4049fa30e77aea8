"""History tables: reading them, and making them from recorded messages."""

import gzip
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from google.transit import gtfs_realtime_pb2 as realtime
from toy_history import HEADINGS, build_railway, list_history_rows, write_history

from tubeplan import BadInput
from tubeplan.research.delay.history import read_history
from tubeplan.research.delay.statistics import compute_statistics


@pytest.fixture
def railway(toy):
    return build_railway(toy, range(6, 9)).import_timetable()


@pytest.fixture
def rows(toy, railway):
    def get_delay(day, trip_id):
        return None if (day, trip_id) == (1, "onward-7") else 4 * ("feeder" in trip_id) + day

    return list_history_rows(toy, 3, get_delay)


def assert_same_history(first, second):
    np.testing.assert_array_equal(first.delays, second.delays)
    np.testing.assert_array_equal(first.is_cancelled, second.is_cancelled)
    np.testing.assert_array_equal(first.day, second.day)


def test_rows_become_delays_and_cancellations(railway, rows, tmp_path):
    history = read_history(write_history(tmp_path / "history.csv", rows), railway)
    assert list(map(str, history.list_days())) == ["2024-02-01", "2024-02-02", "2024-02-03"]
    last_day = history.select_days(history.list_days()[-1:])
    (feeder,) = railway.find_trips("feeder-6-10")
    expected = [[np.nan, 360], [360, 360], [360, np.nan]]
    np.testing.assert_array_equal(last_day.delays[last_day.calls.trip == feeder], expected)
    assert history.calls.trip[history.is_cancelled].tolist() == 2 * railway.find_trips("onward-7")


@pytest.mark.parametrize(
    "variant", ["semicolons", "utf-16", "gzip", "parquet", "shuffled", "title"]
)
def test_a_variant_of_the_table_gives_the_same_history(railway, rows, tmp_path, variant):
    clean, path = write_history(tmp_path / "clean.csv", rows), tmp_path / "variant"
    text = clean.read_text("utf-8")
    match variant:
        case "semicolons":
            path.write_text(text.replace(",", ";").replace("trip_id", "Trip ID"))
        case "utf-16":
            path.write_text(text.replace("cancelled", "canceled"), "utf-16")
        case "gzip":
            path.write_bytes(gzip.compress(text.encode()))
        case "parquet":
            pl.read_csv(clean, try_parse_dates=True).write_parquet(path)
        case "shuffled":
            write_history(path, rows[::-1] + rows[:5])
        case "title":
            path.write_text("Running times\n\n" + text)
    assert_same_history(read_history(path, railway), read_history(clean, railway))


def test_last_arrivals_that_repeat_the_timetable_are_ignored(toy, railway, tmp_path):
    late, planned = (list_history_rows(toy, 3, lambda *_, m=m: m) for m in (10, 0))
    rows = [
        b if a[2:4] in ([2, "Cross"], [1, "Gorse"]) else a
        for a, b in zip(late, planned, strict=True)
    ]
    history = read_history(write_history(tmp_path / "history.csv", rows), railway)
    assert "Ignored 27 arrivals at last stops" in history.notices[-1]
    assert np.nanmin(history.delays) == 600


def test_a_time_may_wrap_at_midnight(toy, tmp_path):
    toy.clear_trips().add_trip("late", "Ash 23:50, Birch 24:05")
    rows = [["2024-02-01", "late", 1, "Birch", "00:09:00", "", 0]]
    history = read_history(write_history(tmp_path / "history.csv", rows), toy.import_timetable())
    assert history.delays[1, 0] == 240


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        (0, "2030-01-01", None),
        (1, "ghost", "1 with a trip_id that the network lacks"),
        (2, 9, "1 with a stop_sequence that the trip lacks"),
        (3, "Fen", "1 with a stop_id that differs"),
    ],
)
def test_unmatched_rows_are_counted_by_reason(railway, rows, tmp_path, column, value, reason):
    rows[4][column] = value
    notices = read_history(write_history(tmp_path / "history.csv", rows), railway).notices
    assert reason in notices[-1] if reason else "Skipped" not in notices[-1]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (0, "", "line 6: '' in 'date' must be a date"),
        (2, "1.5", "must be a whole number"),
        (4, "late", "line 6: 'late' in 'arrival_time' must be a time"),
        (6, "maybe", "must be 0, 1 or blank"),
    ],
)
def test_a_bad_cell_is_named(railway, rows, tmp_path, column, value, message):
    rows[4][column] = value
    with pytest.raises(BadInput, match=message):
        read_history(write_history(tmp_path / "history.csv", rows), railway)


def test_an_unusable_table_is_refused(railway, rows, tmp_path, london):
    path = tmp_path / "history.csv"
    for content, headings, message in [
        ([[row[0], "other", *row[2:]] for row in rows], HEADINGS, "Only 0 of the"),
        ([[*row[:4], "", "", 0] for row in rows], HEADINGS, "no arrival_time or departure_time"),
        ([], HEADINGS, "no rows"),
        (rows, HEADINGS.replace("trip_id", "train"), "trip_id"),
    ]:
        with pytest.raises(BadInput, match=message):
            read_history(write_history(path, content, headings), railway)
    with pytest.raises(BadInput, match="--network"):
        read_history(write_history(path, rows), london.network)


def test_training_statistics_exclude_the_day_of_each_row(toy, railway, tmp_path):
    def compute_inputs(first_day_delay):
        def get_delay(day, trip_id):
            return first_day_delay if (day, trip_id) == (0, "feeder-7-10") else 1

        path = write_history(tmp_path / "history.csv", list_history_rows(toy, 3, get_delay))
        history = read_history(path, railway)
        values, is_first_day = (
            compute_statistics(history).other_day_values,
            history.day == history.day[0],
        )
        return values[is_first_day], values[~is_first_day]

    (own_day, later_days), (own_day_late, later_days_late) = compute_inputs(1), compute_inputs(30)
    np.testing.assert_allclose(own_day_late, own_day, atol=1e-4)
    assert abs(later_days_late - later_days).max() > 0.5


def write_message(path, time_text, updates, cancelled=()):
    """Write a message. `updates` maps a trip to a dict from stop_sequence to minutes late."""
    now = datetime.fromisoformat(f"2024-02-01 {time_text}").replace(tzinfo=ZoneInfo("Europe/Paris"))
    message = realtime.FeedMessage(
        header={"gtfs_realtime_version": "2.0", "timestamp": int(now.timestamp())}
    )
    for trip_id in (*updates, *cancelled):
        update = message.entity.add(id=trip_id).trip_update
        update.trip.trip_id, update.trip.start_date = trip_id, "20240201"
        if trip_id in cancelled:
            update.trip.schedule_relationship = realtime.TripDescriptor.CANCELED
        for sequence, minutes in updates.get(trip_id, {}).items():
            event = {"delay": 60 * minutes}
            update.stop_time_update.add(stop_sequence=sequence, arrival=event, departure=event)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(message.SerializeToString())


def test_recorded_messages_give_the_last_recent_time_of_each_call(railway, cli, tmp_path):
    directory, output_path = tmp_path / "messages", tmp_path / "history.csv.gz"
    write_message(directory / "z.pb", "06:10", {"feeder-6-10": {0: 1, 1: 1, 2: 1}}, ["onward-6"])
    write_message(directory / "a.pb", "06:22", {"feeder-6-10": {1: 3, 2: 9}}, ["onward-7"])
    write_message(directory / "m.pb", "06:23", {"onward-6": {0: 0}})  # reinstated
    (directory / "error.html").write_text("<html>503</html>")
    result = cli("history", directory, "--network", "toy", "--out", output_path)
    assert "Skipped 1 of 4 files" in result.stderr
    assert gzip.decompress(output_path.read_bytes()).decode().splitlines() == [
        HEADINGS,
        "2024-02-01,feeder-6-10,0,Ash,06:11:00,06:11:00,0",
        "2024-02-01,feeder-6-10,1,Birch,06:23:00,06:23:00,0",
        "2024-02-01,onward-7,0,Cross,,,1",
        "2024-02-01,onward-7,1,Gorse,,,1",
    ]
    assert np.nanmax(read_history(output_path, railway).delays) == 180
    cli("history", directory, "--network", "toy", "--out", directory / "a.pb", exit_code=2)


def test_messages_with_no_observation_are_refused(railway, cli, tmp_path):
    write_message(tmp_path / "messages/a.pb", "05:00", {"feeder-6-10": {0: 1}})
    arguments = "--network", "toy", "--out", tmp_path / "history.csv"
    assert (
        "no observed time" in cli("history", tmp_path / "messages", *arguments, exit_code=2).stderr
    )
    assert "not a directory" in cli("history", tmp_path / "absent", *arguments, exit_code=2).stderr
