"""Networks of several feeds that overlap, and feeds added to an existing network."""

import shutil
from datetime import date, timedelta

import pytest
from toy_feed import WEEKDAYS, ToyFeed

from tubeplan import BadInput, Planner, import_gtfs
from tubeplan.timetable.store import load_network


@pytest.fixture
def create_feed(tmp_path):
    def create(name, start="20240101", end="20240331", agency="Toy"):
        feed = ToyFeed(tmp_path / "source" / name).clear_trips()
        feed.update_rows("calendar", {}, start_date=start, end_date=end)
        feed.update_rows("agency", {}, agency_name=agency)
        return feed

    return create


def import_feeds(*feeds, name="merged", **options):
    paths = [feed.directory.parents[1] / feed.directory.name for feed in feeds]
    for feed, path in zip(feeds, paths, strict=True):
        shutil.copytree(feed.write(), path, dirs_exist_ok=True)
    return "\n".join(import_gtfs(paths, name, replace=True, **options))


def list_running_trips(day, name="merged"):
    timetable = load_network(name)
    is_running = timetable.mark_running_services(date.fromisoformat(day))
    names = timetable.trips.trip_name[is_running[timetable.trips.trip_service]]
    return {timetable.trip_ids[name][0] for name in names}


def test_only_the_version_nearest_to_the_date_runs(create_feed):
    old, new = create_feed("old"), create_feed("new", "20240501", "20240630")
    old.add_trip("t", "Ash 12:00, Birch 12:05, Elm 12:10")
    new.add_trip("t", "Ash 12:30, Birch 12:35, Elm 12:40")
    assert "old: Lines that new also has do not run" in import_feeds(old, new)
    for day in ("2023-06-01", "2024-03-31", "2024-04-03"):
        assert list_running_trips(day) == {"old:t"}
    for day in ("2024-04-28", "2024-05-01", "2026-01-01"):
        assert list_running_trips(day) == {"new:t"}
    journey = Planner("merged").route("Ash", "Elm", at="2024-05-15 12:00", model="exact").optimum
    assert (journey.minutes, journey.rides[0].scheduled) == (40, True)


def test_new_version_replaces_renamed_and_withdrawn_lines(create_feed):
    old, new = create_feed("old"), create_feed("new", "20240401", "20240630")
    for feed, names in ((old, "AB"), (new, "XY")):
        feed.add_trip("west", "Ash 12:00, Birch 12:05", names[0])
        feed.add_trip("east", "Dale 12:00, Elm 12:05", names[1])
    old.add_trip("withdrawn", "Fen 12:00, Gorse 12:05", "C")
    import_feeds(old, new)
    assert list_running_trips("2024-05-15") == {"new:west", "new:east"}


@pytest.mark.parametrize(
    ("agency", "route", "calls"),
    [
        ("Other", "Blue", "Ash 12:30, Elm 12:40"),
        ("Toy", "Red", "Fen 12:30, Gorse 12:40"),
    ],
)
def test_expired_feed_of_another_service_is_extrapolated(create_feed, agency, route, calls):
    old, new = create_feed("old"), create_feed("new", "20240401", "20240630", agency)
    old.add_trip("t", "Ash 12:00, Elm 12:10")
    new.add_trip("t", calls, route)
    import_feeds(old, new)
    assert list_running_trips("2024-05-15") == {"old:t", "new:t"}


def test_expired_regional_feed_keeps_the_lines_that_no_current_feed_has(create_feed):
    region = create_feed("region", agency="Region")
    operator = create_feed("operator", "20240401", "20240630")
    region.add_trip("red", "Ash 12:00, Elm 12:10")
    region.add_trip("blue", "Fen 12:00, Gorse 12:10", "Blue")
    operator.add_trip("red", "Ash 12:30, Elm 12:40")
    import_feeds(region, operator)
    assert list_running_trips("2024-05-15") == {"region:blue", "operator:red"}


def test_trip_in_two_feeds_runs_once_on_every_date_of_either(create_feed):
    first, second = create_feed("first"), create_feed("second", "20240201", "20240430", "Other")
    first.update_rows("calendar", {}, **dict.fromkeys(WEEKDAYS[5:], 0))
    second.update_rows("stops", {"stop_id": "Ash"}, stop_name="Ash Station", stop_lat=0.0003)
    first.add_trip("same", "Ash 12:00, Elm 12:10")
    second.add_trip("same", "Ash 12:00, Elm 12:10")
    second.add_trip("slower", "Ash 12:00, Elm 12:11")
    assert "second: 1 trips are also in first" in import_feeds(first, second)
    for day in (date(2024, 2, 1) + timedelta(offset) for offset in range(0, 120, 5)):
        is_first = day.weekday() < 5 and day.month < 4
        expected = {"first:same" if is_first else "second:same", "second:slower"}
        assert list_running_trips(str(day)) == expected
    board = Planner("merged").departures("Ash", at="2024-02-14 11:55", window=30)
    assert len(board.departures) == 1


def test_stop_with_one_id_in_two_feeds_is_one_platform(create_feed):
    first, second = create_feed("first"), create_feed("second")
    first.add_trip("in", "Ash 12:00, Dale 12:10")
    second.add_trip("out", "Dale 12:11, Fen 12:20", "Blue")
    import_feeds(first, second)
    result = Planner("merged").route("Ash", "Fen", at="2024-02-14 12:00", model="exact")
    assert result.optimum.minutes == 20


def test_base_keeps_its_ids_and_trips_and_gains_the_feed(toy, create_feed):
    base = toy.import_timetable()
    added = create_feed("link", "20270101", "20271231")
    added.add_stop("Heath", 0, 9)
    added.add_trip("t", "Elm 12:10, Heath 12:20", "Link")
    import_feeds(added, base="toy")
    merged = load_network("merged")
    assert merged.stations[: len(base.stations)][::6] == base.stations[::6]
    assert [line.id for line in merged.lines] == ["Red", "Blue", "link:Link"]
    result = Planner("merged").route("Ash", "Heath", at="2027-03-02 12:00", model="exact")
    assert [leg.trip_ids for leg in result.optimum.rides] == [("Red-0-720",), ("link:t",)]
    assert merged.stations[-2].place == merged.stations[4].place

    import_feeds(added, name="twice", base="merged")
    assert load_network("twice").lines[-1].id == "link.1:Link"
    assert len([key for key in list_running_trips("2027-03-02", "twice") if "link" in key]) == 1


def test_london_as_a_base_keeps_its_places_fares_and_river(create_feed):
    added = create_feed("link", "20270101", "20271231")
    added.update_rows("agency", {}, agency_timezone="Europe/London")
    added.add_row("stops", stop_id="A", stop_name="New Quay", stop_lat=51.5035, stop_lon=-0.0555)
    added.add_row("stops", stop_id="B", stop_name="New Town", stop_lat=51.9, stop_lon=-0.9)
    added.add_trip("t", "A 12:40, B 12:50", "Link")
    import_feeds(added, base="london")
    planner, options = Planner("merged"), {"at": "2027-03-02 12:00", "model": "exact"}
    timetable = planner.network
    walks = timetable.walks[timetable.walks[:, 0] == len(timetable.stations) - 2]
    neighbours = {timetable.stations[station].name for station in walks[:, 1]}
    assert "Wapping" in neighbours
    assert "Rotherhithe" not in neighbours  # 350 m away, across the Thames
    assert planner.route("SW9 8HE", "Holborn", **options).optimum.fare is not None
    journey = planner.route("Whitechapel", "New Town", **options).optimum
    assert (journey.fare, journey.fare_note) == (None, "TfL's fares do not cover Link.")


def test_import_needs_a_feed_or_a_base_with_streets(toy, cli):
    toy.import_timetable()
    assert "--base with --streets" in cli("network", "import", "--name", "new", exit_code=2).stderr
    with pytest.raises(BadInput, match="No network is named"):
        import_gtfs(toy.write(), "new", base="missing")
    with pytest.raises(BadInput, match="--replace"):
        import_gtfs(toy.write(), "toy", base="toy")
    with pytest.raises(BadInput, match="path"):
        import_gtfs(None, "new")


def test_realtime_urls_are_stored_without_keys_and_shown_by_host(toy, cli):
    urls = ["https://example.com/trips?key={key}", "https://example.org/alerts"]
    cli("network", "import", toy.write(), "--name", "one", "--realtime", urls[0])
    cli("network", "import", "--base", "one", "--name", "two", "--realtime", urls[1])
    assert load_network("two").about.realtime_urls == urls
    output = cli("network", "info", "two").stdout
    assert "example.com, example.org" in output
    assert "/trips" not in output
    with pytest.raises(BadInput, match="never stored"):
        import_gtfs(toy.write(), "three", realtime="https://example.com/trips?key=abc")
