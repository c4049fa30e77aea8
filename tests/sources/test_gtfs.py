"""Reading feeds in their common variants, their names, and storing them."""

import json
import math
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from toy_feed import RED

from tubeplan import BadInput, NoJourney, Planner, import_gtfs
from tubeplan.timetable.store import list_network_names, load_network, remove_network


@pytest.mark.parametrize("prefix", ["", "nested/gtfs/"])
def test_a_zip_gives_the_same_network_as_a_directory(toy, home, prefix):
    toy.create_planner()
    expected = (home / "networks/toy.network").read_bytes()
    toy.create_planner(toy.write_zip(prefix))
    assert (home / "networks/toy.network").read_bytes() == expected


def test_malformed_csv_gives_the_same_network(toy, home):
    toy.create_planner()
    expected = (home / "networks/toy.network").read_bytes()
    calls = toy.tables["stop_times"]
    calls += [calls[0], calls[1] | {"trip_id": "ghost"}, calls[2] | {"stop_id": "nowhere"}]
    random.Random(0).shuffle(calls)
    toy.add_row("trips", trip_id="lost", route_id="nothing", service_id="daily")
    directory = toy.write()
    for file in directory.iterdir():
        header, rows = file.read_text().split("\n", 1)
        file.write_text(f"\ufeff{header.upper()}\n{rows.replace(',', ', ')}\n,,\n", "utf-8")
    toy.create_planner(directory)
    assert (home / "networks/toy.network").read_bytes() == expected
    assert toy.summary.count("Dropped 1 ") == 4


def test_every_mode_is_the_default_and_extended_types_are_known(toy):
    toy.update_rows("routes", {"route_id": "Red"}, route_type=401)
    toy.update_rows("routes", {"route_id": "Blue"}, route_type=704)
    assert toy.import_timetable(modes=["metro"]).modes == ["metro"]
    assert "Dropped 1 bus routes" in toy.summary
    assert (
        toy.import_timetable().modes
        == toy.import_timetable(modes=["all"]).modes
        == ["metro", "bus"]
    )
    for aerial_lift in (6, 1300):
        toy.update_rows("routes", {"route_id": "Blue"}, route_type=aerial_lift)
        assert toy.import_timetable().modes == ["metro", "cable"]


def test_one_route_per_direction_is_one_line(toy):
    toy.add_stop("Heath", 0, 3)
    toy.add_line(
        "Green-E",
        ["Elm", "Heath"],
        headway=10,
        hop_minutes=2,
        bidirectional=False,
        route_color="00FF00",
    )
    toy.add_line(
        "Green-W",
        ["Heath", "Elm"],
        headway=10,
        hop_minutes=2,
        bidirectional=False,
        route_color="00FF00",
    )
    toy.update_rows("trips", {"route_id": "Green-W"}, trip_headsign="to Town")
    (leg,) = toy.plan_journey("Heath", "Elm").legs
    assert (leg.lines, leg.towards) == (("Green",), "Town")


def test_names_in_any_script_and_namesakes(toy):
    for key, name in (("Ash", "Pantitlán"), ("Elm", "浅草"), ("Birch", "86 St"), ("Fen", "86 St")):
        toy.update_rows("stops", {"stop_id": key}, stop_name=name)
    english = {"language": "en", "translation": "Asakusa", "record_id": "Elm"}
    toy.add_row("translations", table_name="stops", field_name="stop_name", **english)
    names = toy.create_planner().names
    assert names.find_place("pantitlan").name == "Pantitlán"
    assert (names.find_place("asakusa").name, names.find_place("浅草").name) == ("Asakusa", "浅草")
    assert names.find_place("86 st blue").name == "86 St (Blue)"
    with pytest.raises(BadInput, match=r"86 St \(Red\); 86 St \(Blue\)"):
        names.find_place("86 St")


def test_wheelchair_fields_are_read_and_unknown_is_not_accessible(toy):
    for stop in ("Ash", "Cross", "Gorse"):
        toy.update_rows("stops", {"stop_id": stop}, wheelchair_boarding=1)
    toy.update_rows("stops", {"stop_id": "Dale"}, wheelchair_boarding=2)
    toy.update_rows("trips", {"route_id": "Blue"}, wheelchair_accessible=2)
    assert [stop.surveyed for stop in toy.import_timetable().stops[2:5]] == [True, True, False]
    assert toy.plan_journey("Ash", "Cross", step_free=True).line_names == ["Red"]
    for end in ("Elm", "Gorse"):
        with pytest.raises(NoJourney):
            toy.plan_journey("Ash", end, step_free=True)


def test_disconnected_parts_are_reported(toy):
    toy.add_stop("Isle", 9, 9)
    toy.add_stop("Jetty", 9, 10)
    toy.add_line("Island", ["Isle", "Jetty"], headway=30, hop_minutes=2)
    toy.create_planner()
    assert "Not connected to the rest: 2 stations, such as Isle, Jetty" in toy.summary


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda toy: toy.tables.pop("stops"), "no stops.txt"),
        (lambda toy: toy.tables.pop("calendar"), "neither calendar.txt nor"),
        (lambda toy: [r.pop("stop_id") for r in toy.tables["stop_times"]], "no stop_id column"),
        (lambda toy: toy.update_rows("calendar", {}, service_id="other"), "no service"),
        (lambda toy: toy.update_rows("stop_times", {}, arrival_time="soon"), "arrival_time 'soon'"),
        (lambda toy: toy.update_rows("stop_times", {}, stop_id="gone"), "no service"),
        (
            lambda toy: toy.update_rows("stops", {}, stop_lat=123),
            "'123' in its stop_lat column on line 2",
        ),
        (lambda toy: toy.update_rows("calendar", {}, friday=""), "a blank in its friday column"),
        (lambda toy: toy.update_rows("calendar", {}, friday="yes"), "'yes' in its friday column"),
        (lambda toy: toy.update_rows("calendar", {}, end_date="01/02/2024"), "a date such as"),
        (lambda toy: toy.tables["stop_times"][4].update(pickup_type=7), "type column on line 6"),
        (
            lambda toy: toy.add_row("transfers", transfer_type=2, min_transfer_time="1.200"),
            "'1.200'",
        ),
        (lambda toy: toy.update_rows("stops", {}, stop_timezone="Mars"), "stop_timezone"),
        (lambda toy: toy.update_rows("agency", {}, agency_timezone="../Mars"), "agency_timezone"),
    ],
)
def test_a_bad_feed_is_named_and_leaves_the_earlier_network(toy, corrupt, message):
    toy.create_planner()
    corrupt(toy)
    with pytest.raises(BadInput, match=message):
        toy.create_planner()
    assert Planner("toy").route("Ash", "Elm", at="2024-02-14 12:00", model="exact").optimum.legs[
        0
    ].stations == tuple(RED)


def test_corrupt_and_oversized_feeds(toy, monkeypatch):
    path = toy.write_zip()
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(BadInput, match="corrupt"):
        toy.create_planner(path)
    monkeypatch.setattr("tubeplan.sources.gtfs.feed.MAX_FEED_BYTES", 1000)
    with pytest.raises(BadInput, match="over the limit"):
        toy.create_planner(toy.write_zip())


@pytest.mark.parametrize("name", ["../out", "/tmp/x", "a/b", "", ".", "a\n", "x" * 99])
def test_a_name_cannot_point_outside_the_data_directory(toy, name):
    with pytest.raises(BadInput, match="cannot name a network"):
        import_gtfs(toy.write(), name)
    with pytest.raises(BadInput):
        remove_network(name)


def test_only_one_of_two_concurrent_imports_stores_the_name(toy, home):
    directory = toy.write()
    with ThreadPoolExecutor() as pool:
        attempts = [pool.submit(import_gtfs, directory, "toy") for _ in range(2)]
    assert {type(attempt.exception()) for attempt in attempts} == {type(None), BadInput}
    assert [file.name for file in (home / "networks").iterdir()] == ["toy.network"]
    assert len(Planner("toy").stations()) == 7


def test_the_network_commands(toy, cli, home):
    cli("network", "import", toy.write_zip(), "--name", "Toy")
    assert (
        "--replace"
        in cli("network", "import", toy.write_zip(), "--name", "toy", exit_code=2).stderr
    )
    assert "toy: Toy, 7 stations" in cli("network", "list").stdout
    assert "Europe/Paris" in cli("network", "info", "toy").stdout
    facts = json.loads(cli("network", "info", "toy", "--json").stdout)
    assert (facts["first_date"], facts["last_date"]) == ("2024-01-01", "2024-03-31")
    assert (facts["periods"], facts["trips"]) == (["Monday to Sunday"], 512)
    assert "Powered by TfL Open Data" in cli("network", "info").stdout
    (home / "networks/toy.network").write_bytes(b"PK")
    assert "damaged" in cli("stations", "--network", "toy", exit_code=2).stderr
    cli("network", "remove", "toy")
    cli("network", "remove", "london", exit_code=2)
    assert list_network_names() == ["london"]


def test_lines_named_by_compass_letters_are_not_merged(toy):
    for route, name in (("Red", "Line E"), ("Blue", "Line N")):
        toy.update_rows("routes", {"route_id": route}, route_short_name=name, route_color="FF0000")
    assert toy.plan_journey("Ash", "Gorse").line_names == ["Line E", "Line N"]


def rename_stops(toy, **names):
    for key, name in names.items():
        toy.update_rows("stops", {"stop_id": key}, stop_name=name)


def rewrite_table(toy, table, change):
    directory = toy.write()
    file = directory / f"{table}.txt"
    file.write_bytes(change(file.read_text("utf-8")))
    return directory


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(",", ";").encode(),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: ("\n" + text.replace("é", "e\u0301")).encode(),
        lambda text: text.replace(",Café", ', "Café').replace("€,", '€",').encode(),
    ],
)
def test_table_variants_give_the_same_stations(toy, save):
    rename_stops(toy, Ash="Café €")
    expected = toy.import_timetable().stations
    assert toy.import_timetable(rewrite_table(toy, "stops", save)).stations == expected


def test_an_encoding_is_named_and_can_be_given(toy, cli):
    rename_stops(toy, Ash="Łódź")
    toy.update_rows("agency", {}, agency_name="Kraków")  # valid UTF-8 stays so
    directory = rewrite_table(toy, "stops", lambda text: text.encode("cp1250"))
    toy.import_timetable(directory)
    assert "stops.txt as WINDOWS-1252" in toy.summary
    cli("network", "import", directory, "--name", "pl", "--encoding", "windows-1250")
    timetable = load_network("pl")
    assert (timetable.stations[0].name, timetable.about.title) == ("Łódź", "Kraków")
    with pytest.raises(BadInput, match="not an encoding"):
        toy.import_timetable(directory, encoding="klingon")
    directory = rewrite_table(toy, "stops", lambda text: text.encode("utf-16-le"))
    with pytest.raises(BadInput, match="--encoding"):
        toy.import_timetable(directory)
    assert toy.import_timetable(directory, encoding="utf-16-le").stations[0].name == "Łódź"


def test_misplaced_quotes_and_commas(toy):
    def write_with_name(name):
        return rewrite_table(toy, "stops", lambda text: text.replace(",Birch", f",{name}").encode())

    assert (
        toy.import_timetable(write_with_name('Birch 5" Pier')).stations[1].name == 'Birch 5" Pier'
    )
    with pytest.raises(BadInput, match=r"stops\.txt has a stray or unclosed quote on line 3"):
        toy.import_timetable(write_with_name('"Birch'))
    toy.import_timetable(
        rewrite_table(toy, "routes", lambda text: text.replace("FF0000", "a,b").encode())
    )
    assert "Line 2 of routes.txt has more cells" in toy.summary


def test_a_spreadsheets_decimals_are_read(toy):
    toy.update_rows("calendar", {}, wednesday="1.0", end_date="20240331.0")
    assert toy.plan_journey("Ash", "Elm").minutes == 8


def test_one_bad_time_drops_its_trip(toy):
    toy.find_rows("stop_times", trip_id="Red-0-720")[2]["arrival_time"] = "12:6x"
    assert toy.plan_journey("Ash", "Elm").minutes == 18
    assert "Dropped 1 trips with a call that cannot be read (trip 'Red-0-720'" in toy.summary


def test_every_skipped_table_is_reported(toy, tmp_path):
    directory = toy.write()
    (directory / "transfers.txt").touch()
    toy.import_timetable(directory)
    assert "transfers.txt is empty" in toy.summary
    (directory / "frequencies.csv").touch()
    with pytest.raises(BadInput, match=r"must be named frequencies\.txt"):
        toy.import_timetable(directory)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(toy.write_zip(), "rail.zip")
    with pytest.raises(BadInput, match=r"holds other zips: 'rail\.zip'"):
        toy.import_timetable(tmp_path / "all.zip")


def test_stops_with_no_position_are_kept_and_not_joined(toy):
    toy.add_stop("Isle", 0, 0)
    toy.add_stop("Jetty", 0, 0)
    toy.add_row("stops", stop_id="node", stop_name="", stop_lat="", stop_lon="", location_type=3)
    toy.add_line("Island", ["Isle", "Jetty"], headway=30, hop_minutes=2)
    assert toy.plan_journey("Isle", "Jetty").minutes == 2
    assert "Dropped" not in toy.summary
    assert math.isnan(toy.import_timetable().stations[-1].lat)
    with pytest.raises(NoJourney):
        toy.plan_journey("Ash", "Jetty")


def test_a_translation_matches_by_id_or_by_name(toy):
    rename_stops(toy, Ash="Frêne", Birch="Ash")
    common = {"table_name": "stops", "field_name": "stop_name", "language": "en"}
    toy.add_row("translations", **common, translation="By id", record_id="Ash")
    toy.add_row("translations", **common, translation="By name", field_value="Ash")
    assert [station.english for station in toy.import_timetable().stations[:3]] == [
        "By id",
        "By name",
        "",
    ]


@pytest.mark.parametrize(
    ("first_name", "second_name", "east", "is_one_place"),
    [
        ("Mill 01", "Mill 12", 0.2, True),
        ("Mill Platform 1", "Mill Platform 2", 0.2, True),
        ("Mill 1", "Mill 2", 0.02, True),
        ("14 St - Mill Sq", "Mill Sq - 14 St", 0.2, True),
        ("Calle 2", "Calle 4", 0.2, False),
        ("Mill", "Mill North", 0.2, False),
        ("Mill 01", "Mill 02", 0.5, False),
    ],
)
def test_platforms_and_parts_of_a_complex_are_one_place(
    toy, first_name, second_name, east, is_one_place
):
    toy.add_stop("One", 5, 5, stop_name=first_name)
    toy.add_stop("Other", 5, 5 + east, stop_name=second_name)
    toy.add_trip("t1", "One 12:00, Ash 12:10")
    toy.add_trip("t2", "Other 12:00, Elm 12:10")
    *_, first, second = toy.import_timetable().stations
    assert (first.place == second.place) == is_one_place


@pytest.mark.parametrize("name", ["İstanbul", "東京", "Köln", "Ko\u0308ln", "ΟΔΟΣ"])
def test_a_name_that_is_accepted_can_be_used(toy, name):
    advice = import_gtfs(toy.write(), name)[-1]
    for spelling in (name, advice.split()[-1], list_network_names()[1]):
        assert len(load_network(spelling).stations) == 7


def test_storing_keeps_a_link_and_needs_no_hard_links(toy, home, tmp_path, monkeypatch):
    monkeypatch.delattr("os.link")
    import_gtfs(toy.write(), "toy")
    link = home / "networks/toy.network"
    link.symlink_to(link.rename(tmp_path / "kept"))
    rename_stops(toy, Ash="Alder")
    assert toy.import_timetable().stations[0].name == "Alder"
    assert link.is_symlink()


def test_an_unknown_user_in_the_data_directory(cli, monkeypatch):
    monkeypatch.setenv("TUBEPLAN_HOME", "~no-such-user/data")
    assert "no such user" in cli("network", "list", exit_code=2).stderr


def test_real_names_are_intact(source_data):
    for city, name in (("region-nord", "Hjørundhølen bru"), ("warsaw", "Królikarnia 03")):
        import_gtfs(source_data / f"gtfs/{city}.zip", city, modes=["all"])
        assert name in {station.name for station in load_network(city).stations}


def test_stops_named_after_their_street_do_not_chain_into_one_station(toy):
    toy.clear_trips().add_row("routes", route_id="Bus", route_short_name="Bus", route_type=3)
    for side in (0, 1):
        for number in range(4):  # 167 m apart, and 22 m from the opposite stop
            toy.add_stop(
                f"{side}-{number}", 5 + side * 0.02, 5 + number * 0.15, stop_name="Long Road"
            )
        toy.add_trip(
            f"t{side}", ", ".join(f"{side}-{number} 12:0{number}" for number in range(4)), "Bus"
        )
    timetable = toy.import_timetable()
    assert list(timetable.stops_at) == [[0, 4], [1, 5], [2, 6], [3, 7]]
    assert timetable.stations[0].lat == pytest.approx(0.0501)


def test_hundreds_of_stops_at_one_position_are_refused(toy):
    for number in range(400):
        toy.add_stop(f"S{number}", 5, 5)
    toy.add_trip("t", ", ".join(f"S{number} 12:00" for number in range(400)))
    with pytest.raises(BadInput, match="hundreds of stops at one spot"):
        toy.import_timetable()
