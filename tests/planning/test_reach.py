import csv
import io
import json

import numpy as np
import pytest

from tubeplan import BadInput, NoJourney

AT = "2027-03-03 09:00"
TOY_AT = "2024-02-14 12:00"


def minutes(found):
    return [(station.name, station.minutes) for station in found.stations]


def test_reach_lists_exactly_the_stations_in_time(toy):
    planner = toy.create_planner()
    expected = [("Birch", 6.5), ("Cross", 8.5), ("Dale", 10.5), ("Elm", 12.5)]
    assert minutes(planner.reach("Ash", 12.5, at=TOY_AT)) == expected
    assert minutes(planner.reach("Ash", 4, at=TOY_AT, window=0)) == [("Birch", 2), ("Cross", 4)]


def test_inbound_travels_to_the_place(toy):
    toy.add_stop("Hill", 5, 2)
    toy.add_line("Down", ["Hill", "Elm"], headway=10, hop_minutes=1, bidirectional=False)
    planner = toy.create_planner()
    assert minutes(planner.reach("Elm", 6, inbound=True, at=TOY_AT)) == [("Hill", 5.5)]
    assert "Hill" not in dict(minutes(planner.reach("Elm", 600, at=TOY_AT)))


def test_several_places_each_have_their_minutes(toy):
    (cross,) = toy.create_planner().reach(["Ash", "Elm"], 9, at=TOY_AT).stations
    assert (cross.name, cross.minutes, cross.minutes_each) == ("Cross", 8.5, (8.5, 8.5))


@pytest.mark.parametrize("inbound", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"at": AT, "prefer": "fastest"},
        {"at": AT, "prefer": "fewest-changes", "step_free": True},
        {"arrive_by": AT, "prefer": "fastest", "modes": "tube,dlr"},
        {"at": AT, "typical": True, "modes": "tube"},
    ],
    ids=str,
)
def test_one_start_lists_just_what_route_reaches_in_time(london, options, inbound):
    found = london.reach("Stratford", 20, inbound=inbound, window=0, **options).stations
    near = london.stations(modes=options.get("modes", ()))
    near = [s.id for s in near if abs(s.lat - 51.54) < 0.02 and abs(s.lon) < 0.06]
    ids = sorted({*near, *(station.id for station in found)})
    pairs = [("Stratford", each)[:: -1 if inbound else 1] for each in ids]
    answers = zip(ids, london.batch(pairs, model="exact", **options), strict=True)
    routed = {key: each.optimum.minutes for key, each in answers if hasattr(each, "optimum")}
    assert len(found) > 10
    assert {s.id: s.minutes for s in found} == {k: m for k, m in routed.items() if 0 < m <= 20}
    assert all(station.journey.minutes == station.minutes for station in found)


def test_the_journey_is_that_of_a_middling_start(london):
    stations = london.reach("SW9 8HE", 25, at=AT, window=15).stations
    assert [s.journey.minutes for s in stations] == [s.minutes for s in stations]
    assert [s.journey.legs[-1].station_ids[-1] for s in stations] == [s.id for s in stations]


def test_at_night_it_says_how_long_the_nearest_takes(toy):
    found = toy.create_planner().reach("Ash", 30, at="2024-02-14 03:00", window=0)
    assert (found.stations, found.notices) == ((), ("The nearest is Birch, at 182 min.",))


def test_with_no_train_at_all_it_names_the_cause(toy):
    with pytest.raises(NoJourney, match="avoiding the Red line"):
        toy.create_planner().reach("Ash", 30, at=TOY_AT, avoid_lines="Red")


def test_arriving_hours_early_is_noted(toy):
    found = toy.create_planner().reach("Ash", 3, inbound=True, arrive_by="2024-02-14 03:00")
    assert "over an hour early" in found.notices[0]


def test_json_and_csv_have_coordinates(toy, cli):
    toy.import_timetable()
    arguments = "reach", "Ash", "--within", 7, "--at", TOY_AT, "--network", "toy"
    result = json.loads(cli(*arguments, "--json").stdout)
    assert result.keys() >= {"from", "within_minutes", "service", "stations", "notices"}
    birch = {"id": "Birch", "name": "Birch", "zone": "", "lat": 0.0, "lon": -0.01, "changes": 0}
    assert result["stations"][0].items() > (birch | {"minutes": 6.5, "lines": ["Red"]}).items()
    (row,) = csv.DictReader(io.StringIO(cli(*arguments, "--csv").stdout))
    assert row == {key: str(value) for key, value in birch.items()} | {
        "minutes": "6.50",
        "lines": "Red",
    }


def test_the_last_journeys_take_no_window(toy, cli):
    toy.import_timetable()
    printed = cli(
        "reach", "Ash", "--last", "--within", 2, "--at", TOY_AT, "--network", "toy"
    ).stdout
    assert "Wed 14 Feb 2024, last journeys" in printed
    assert "2  Birch" in printed


def test_meet_ranks_stations_by_the_longest_journey(london):
    places, options = ["Epping", "Uxbridge", "SW9 8HE"], {"at": AT, "window": 4, "modes": "tube"}
    found = london.meet(places, top=30, **options).stations
    ids = [station.id for station in london.stations(modes="tube")]
    table = london.matrix(places, ids, **options).minutes
    assert [max(station.minutes) for station in found] == np.sort(table.max(axis=0))[:30].tolist()
    assert list(found[0].minutes) == table[:, ids.index(found[0].id)].tolist()
    assert max(found[-1].minutes) > 60


def test_meet_from_the_command_line(toy, cli):
    toy.import_timetable()
    options = "--at", TOY_AT, "--network", "toy"
    best = json.loads(cli("meet", "Ash", "Elm", "Fen", *options, "--json").stdout)["stations"][0]
    assert (best["name"], best["minutes"]) == ("Cross", [8.5, 8.5, 5.5])
    assert "from 2 to" in cli("meet", "Ash", *options, exit_code=2).stderr
    assert (
        "each of"
        in cli("meet", "Ash", "Fen", "--avoid-station", "Cross", *options, exit_code=1).stderr
    )


@pytest.mark.parametrize("within", [-1, float("nan"), float("inf"), "30", None])
def test_the_time_must_be_a_number(london, within):
    with pytest.raises(BadInput, match="minutes"):
        london.reach("Bank", within, at=AT)
