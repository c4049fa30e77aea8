"""The London importer, on small replies and tables of our own and on the recorded ones."""

import json
from collections import Counter
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import islice, pairwise

import numpy as np
import pytest

from tubeplan import Planner
from tubeplan.research.bench.links import list_agreed_spans
from tubeplan.routing import all_pairs
from tubeplan.sources.tfl.bus_walks import add_buses
from tubeplan.sources.tfl.counts import make_link_key
from tubeplan.sources.tfl.days import DAY_TYPES, Holiday, build_london_calendar
from tubeplan.sources.tfl.demand import (
    Links,
    compute_listed_line_rates,
    compute_unlisted_line_rates,
)
from tubeplan.sources.tfl.directory import read_directory_buses, read_london
from tubeplan.sources.tfl.infer import UnlistedRuns, complete_trains, find_unlisted_runs
from tubeplan.sources.tfl.runs import Run
from tubeplan.sources.tfl.survey import BUNDLED_SURVEY
from tubeplan.sources.tfl.trains import (
    find_named_holidays,
    find_requested_hops,
    find_turnaround_hops,
    read_listed_trains,
)
from tubeplan.timetable.file import encode_timetable
from tubeplan.timetable.trips import INFERRED, SCHEDULED

NAMES = {stop: stop for stop in "ABCDE"}
WEDNESDAY, SATURDAY, SUNDAY = 2, 5, 6


def repeat_every(minutes, past=0):
    return range(6 * 60 + past, 22 * 60, minutes)


def make_reply(*patterns, days="Monday - Sunday"):
    """Return a reply for (stops, start minutes) patterns, with each stop listed twice."""
    timings = [
        {
            "id": str(key),
            "intervals": [
                {"stopId": stop, "timeToArrival": 3 * order + standing}
                for order, stop in enumerate(stops[1:], 1)
                for standing in (-1, 0)
            ],
        }
        for key, (stops, _) in enumerate(patterns)
    ]
    journeys = [
        {"hour": str(minute // 60), "minute": str(minute % 60), "intervalId": key}
        for key, (_, minutes) in enumerate(patterns)
        for minute in minutes
    ]
    route = {"stationIntervals": timings, "schedules": [{"name": days, "knownJourneys": journeys}]}
    return {"timetable": {"departureStopId": patterns[0][0][0], "routes": [route]}}


def make_counts(**per_hour):
    """Return counts that are equal in both directions, from 06:00 to 22:00."""
    return {
        make_link_key("line", *hop): [trains * (6 <= hour < 22) for hour in range(24)]
        for link, trains in per_hour.items()
        for hop in (link, link[::-1])
    }


def infer_line(replies, counted):
    listed = read_listed_trains("line", replies)
    unlisted = find_unlisted_runs(listed, find_requested_hops("line", replies))
    links = Links([*(train.run for train in listed), *unlisted.all_runs], NAMES, counted)
    passing = [
        links.count_entries(train for train in listed if train.day == day) for day in range(7)
    ]
    return list(
        complete_trains(links, unlisted, listed, partial(compute_listed_line_rates, links, passing))
    )


def select_midday(trains, day=WEDNESDAY):
    return [train for train in trains if train.day == day and 10 <= train.start / 3600 < 16]


def count_by_stops(trains):
    return Counter(("".join(train.run.stops), train.kind) for train in trains)


SHORT_TRAINS = {
    "A": make_reply(("ABCD", repeat_every(10)), ("ABC", repeat_every(10, 5))),
    "D": make_reply(("DCBA", repeat_every(10))),
}


def test_a_stop_listed_twice_is_an_arrival_and_a_departure():
    train = read_listed_trains("line", {"A": make_reply(("ABC", [605]))})[0]
    assert (train.run.arrivals, train.run.departures) == ((0, 120, 300), (0, 180, 360))
    assert (train.start, train.kind) == (605 * 60, SCHEDULED)


@pytest.mark.parametrize("day", [WEDNESDAY, SATURDAY, SUNDAY])
def test_a_train_that_starts_mid_line_turns_round_and_fills_a_gap(day):
    trains = select_midday(infer_line(SHORT_TRAINS, make_counts(AB=12, BC=12, CD=6)), day)
    kinds = {"ABCD": SCHEDULED, "DCBA": SCHEDULED, "ABC": SCHEDULED, "CBA": INFERRED}
    assert count_by_stops(trains) == dict.fromkeys(kinds.items(), 36)
    # The short trains reach C at 10 past, and the long ones leave it at 3 and 13 past.
    assert {train.start // 60 % 10 for train in trains if train.kind == INFERRED} <= {7, 8, 9}
    assert ("C", "B") in find_turnaround_hops("line", SHORT_TRAINS)


def test_no_train_is_inferred_where_the_counts_are_met_or_after_they_end():
    trains = infer_line(SHORT_TRAINS, make_counts(AB=6, BC=6, CD=6))
    assert ("CBA", INFERRED) not in count_by_stops(select_midday(trains))
    trains = infer_line(SHORT_TRAINS, make_counts(AB=12, BC=12, CD=6))
    assert max(train.start for train in trains if train.kind == INFERRED) < 22 * 3600 + 300


def test_a_mid_line_reply_replaces_the_inference_and_repeats_no_train():
    replies = {
        **SHORT_TRAINS,
        "C_to_B": make_reply(("CBA", [*repeat_every(10, 4), *repeat_every(10, 7)])),
    }
    listed = read_listed_trains("line", replies)
    assert not find_unlisted_runs(listed, find_requested_hops("line", replies)).runs
    from_c = [train for train in select_midday(listed) if train.run.stops[0] == "C"]
    assert [train.start // 60 for train in from_c] == list(range(607, 960, 10))


def test_a_partly_listed_train_keeps_its_times_and_is_extended_to_its_start():
    replies = {
        "A": make_reply(("ABCDE", repeat_every(20)), ("ABCD", repeat_every(20, 10))),
        "E": make_reply(("EDCBA", repeat_every(20))),
        "B_to_A": make_reply(("BA", [*repeat_every(20, 9), *repeat_every(20, 18)])),
    }
    trains = select_midday(infer_line(replies, make_counts(AB=6, BC=6, CD=6, DE=3)))
    assert {stops for stops, _ in count_by_stops(trains)} == {"ABCDE", "ABCD", "EDCBA", "DCBA"}
    at_b = {(t.start + t.run.departures[2]) // 60 % 20 for t in trains if t.kind == INFERRED}
    assert at_b == {18}


def test_a_line_with_only_counts_runs_to_a_clock_face_and_starts_later_on_sunday():
    def make_run(stops):
        times = tuple(range(0, 180 * len(stops), 180))
        return Run("line", tuple(stops), times, times)

    runs = [make_run("ABCD"), make_run("ABC")]
    links = Links(runs, NAMES, make_counts(AB=6, BC=6, CD=2))
    rates = partial(compute_unlisted_line_rates, links, 90)
    trains = list(complete_trains(links, UnlistedRuns(runs, is_clock_face=True), [], rates))
    starts = sorted((train.start // 60, train.run) for train in select_midday(trains))
    assert {b - a for (a, _), (b, _) in pairwise(starts)} <= {9, 10, 11}
    assert {b - a for a, b in pairwise(m for m, run in starts if run == runs[0])} == {30}
    assert min(train.start for train in trains if train.day == SUNDAY) // 60 >= 7 * 60 + 25


@pytest.mark.parametrize(
    ("days", "holidays"),
    [
        ("Saturdays and Public Holidays", {Holiday.GOOD_FRIDAY, Holiday.PUBLIC}),
        ("Saturday (also Good Friday)", {Holiday.GOOD_FRIDAY}),
        ("Saturday", set()),
    ],
)
def test_a_timetable_names_its_own_holidays(days, holidays):
    replies = {"A": make_reply(("AB", [600]), days=days)}
    assert find_named_holidays(replies) == holidays
    assert [train.day for train in read_listed_trains("line", replies)] == [SATURDAY]


def test_holidays_do_not_depend_on_the_locale(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "th")
    calendar = build_london_calendar(np.ones((len(DAY_TYPES), 1), bool))
    dates = {
        "2027-03-26": Holiday.GOOD_FRIDAY,
        "2027-03-29": Holiday.PUBLIC,
        "2027-12-26": Holiday.BOXING_DAY,
        "2027-12-28": Holiday.PUBLIC,
        "2060-12-31": Holiday.NEW_YEARS_EVE,
        "2020-01-02": Holiday.NONE,
    }
    assert {
        d: DAY_TYPES[calendar.get_day_type(date.fromisoformat(d))].holiday for d in dates
    } == dates


def test_the_importer_reproduces_the_bundled_london(source_data, london):
    source = read_london(source_data)
    built = add_buses(source.build_timetable(), read_directory_buses(source_data))
    extras = {name: london.network.extras[name] for name in built.extras}
    bundled = replace(london.network, extras=extras, array_extras={})
    assert encode_timetable(built) == encode_timetable(bundled)
    assert source.survey.encode() == BUNDLED_SURVEY.read_bytes()


def test_links_match_the_two_published_counts(source_data, london):
    spans = list(list_agreed_spans(london.network, source_data / "frequencies"))
    links, missed = {span.link for span in spans}, {s.link for s in spans if not s.matches}
    assert len(links) > 300
    assert len(missed) <= 0.05 * len(links)


@pytest.fixture
def recorded(source_data):
    directory = source_data / "tfl-api"
    sequences = json.loads((directory / "route-sequences.json").read_bytes())
    timetables = {
        file.stem: json.loads(file.read_bytes())["timetables"]
        for file in (directory / "timetables").iterdir()
    }
    southbound = sequences["bakerloo"]["orderedLineRoutes"][1]["naptanIds"]
    stops = southbound[southbound.index("940GZZLUQPS") :]
    timetables["bakerloo"][f"{stops[0]}_to_{stops[1]}"] = make_reply((stops, repeat_every(15, 4)))

    def respond(path):
        _, _, line, kind, *stops = path.split("/")
        return sequences[line] if kind == "Route" else timetables[line].get("_".join(stops), 404)

    return respond


def test_update_stores_what_it_fetches_as_scheduled_and_keeps_other_modes(
    tfl, recorded, cli, monkeypatch
):
    def get_southbound_kinds(planner):
        board = planner.departures("Kilburn Park", at="2027-03-03 12:00", window=60)
        return {train.scheduled for train in board.departures if train.direction == "southbound"}

    list_graphs = all_pairs.list_tabled_graphs
    monkeypatch.setattr(all_pairs, "list_tabled_graphs", lambda each: islice(list_graphs(each), 1))
    failures = iter([500, 503])
    tfl.respond = lambda path: next(failures, None) or recorded(path)
    cli("network", "update")
    updated = Planner()
    assert get_southbound_kinds(updated) == {True}
    journey = updated.route("Surbiton", "Waterloo", at="2027-03-03 12:00", model="exact").optimum
    assert journey.line_names == ["National Rail"]
    night = updated.route("Leicester Square", "Camden Town", at="2027-03-04 01:30", model="exact")
    assert [leg.mode for leg in night.optimum.rides] == ["bus"]
    assert updated.network.extras.keys() >= {"crowding", "premium_stops", "service_gaps"}
    assert any(name.startswith(all_pairs.PREFIX) for name in updated.network.extras)
    assert updated.network.about.data_date != "2025-05-01"
    cli("network", "remove", "london")
    assert get_southbound_kinds(Planner()) == {True, False}


def test_an_update_that_loses_a_line_is_not_installed(tfl, recorded, cli, home):
    tfl.respond = lambda path: 404 if "/victoria/Timetable" in path else recorded(path)
    error = " ".join(cli("network", "update", exit_code=2).stderr.split())
    assert "the Victoria line has lost" in error
    assert not list((home / "networks").iterdir())


@pytest.mark.parametrize("reply", [500, 429, 403, b"{", {}, []])
def test_a_failed_update_changes_nothing(tfl, cli, home, reply):
    tfl.respond = lambda path: reply
    assert "London is unchanged" in " ".join(cli("network", "update", exit_code=2).stderr.split())
    assert not list((home / "networks").iterdir())
