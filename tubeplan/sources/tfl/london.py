"""The London network, from TfL's route sequences and timetables and the survey."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cache, partial
from typing import Any

import numpy as np

from tubeplan.errors import BadInput
from tubeplan.planning.service_gaps import SERVICE_GAPS
from tubeplan.routing.footpaths import PREMIUM_STOPS
from tubeplan.sources.tfl.changes import TransferBuilder
from tubeplan.sources.tfl.constants import FITTED, Constants
from tubeplan.sources.tfl.days import TIME_ZONE
from tubeplan.sources.tfl.demand import (
    Links,
    compute_listed_line_rates,
    compute_unlisted_line_rates,
)
from tubeplan.sources.tfl.infer import UnlistedRuns, complete_trains, find_unlisted_runs
from tubeplan.sources.tfl.lines import LINES, TIMETABLED_LINES
from tubeplan.sources.tfl.platforms import PlatformPlan
from tubeplan.sources.tfl.rail import RunBuilder
from tubeplan.sources.tfl.rail_access import build_rail_boardings, flag_step_free_stops
from tubeplan.sources.tfl.recorded import expand_schedules
from tubeplan.sources.tfl.runs import NIGHT_SECONDS, Train
from tubeplan.sources.tfl.service_checks import ServiceCounts, list_missing_services
from tubeplan.sources.tfl.signs import build_call_signs
from tubeplan.sources.tfl.stations import (
    build_stations,
    collect_hop_directions,
    list_sequence_routes,
    list_sequence_stops,
)
from tubeplan.sources.tfl.survey import Survey
from tubeplan.sources.tfl.table import load_rail_table
from tubeplan.sources.tfl.trains import find_named_holidays, find_requested_hops, read_listed_trains
from tubeplan.sources.tfl.trips import build_london_trips
from tubeplan.sources.tfl.walks import Walk, list_long_walks, list_street_walks
from tubeplan.timetable.calendar import DAY_SECONDS
from tubeplan.timetable.capabilities import LONDON_CAPABILITIES
from tubeplan.timetable.records import About, Sign
from tubeplan.timetable.timetable import CROWDING, LONG_WALK, Timetable

SOURCES = (
    "Powered by TfL Open Data: timetables and routes ({fetched}), station topology (March 2025), "
    "Journey Planner times (May 2025), interchange times (2015) and out-of-station interchanges "
    "(March 2026).",
    "National Rail and the Rail Delivery Group: trains (December 2024, through jacobp100/RailApp), "
    "and the Elizabeth line's and Overground's calls (August 2026, through "
    "ghcpuman902/tfl-components).",
    "Network Rail's working timetable: sampled Thameslink and Southeastern trains (September 2026, "
    "through emmettl/allchange).",
    "Step-free National Rail stations: planarnetwork/dtd2mysql (August 2023).",
    "Powered by TfL Open Data: tram schedules (June 2026, through JAOS-DEV/tfl-tracker).",
    "Counts of trains: circularsquare/maps (May 2026) and wheissmd/sorted-tfl-monitor "
    "(October 2025).",
    "Walks between lines: douglas-ck-weir/tubed (June 2026).",
    "Positions of National Rail stations: davwheat/uk-railway-stations (undated), under the Open "
    "Database Licence.",
)
LIMITS = (
    "Only the Underground and DLR trains that TfL's timetable lists are scheduled. Those that it "
    "leaves out are inferred from counts, as are most Elizabeth line and Overground trains.",
    "Trams are as they ran in June 2026, and National Rail as in December 2024, so their times are "
    "estimates. Thameslink, the Greenwich loops and the Caterham line repeat sampled trains, "
    "within estimated hours.",
    "National Rail lacks Great Western's fast trains, the Gatwick Express, and some of Southern's "
    "and Southeastern's. The peak service is implausibly low at {peak_gaps}.",
    "On public holidays, lines that publish no timetable are given their Sunday one. Boxing Day "
    "and New Year's night are not known.",
    "Engineering works and diversions are known only with --live or --status.",
    "Step-free access is as surveyed in March 2025. What TfL does not record counts as no. "
    "National Rail has one unverified flag for each station, and bus stops are not surveyed.",
)


class London:
    """The rail network's inputs: `sequences` by line, and `timetables` by line and stop."""

    def __init__(
        self,
        sequences: Mapping[str, Any],
        timetables: Mapping[str, Any],
        survey: Survey,
        fetched: date,
    ) -> None:
        self.survey, self._fetched = survey, fetched
        points = [*list_sequence_stops(sequences), *survey.tram_stops, *survey.rail.stops]
        self._stations, self._station_indices = build_stations(points)
        self._station_by_stop = {
            stop: self._stations[index] for stop, index in self._station_indices.items()
        }
        self._names = {stop: station.name for stop, station in self._station_by_stop.items()}
        self._routes = list_sequence_routes(sequences) | {"tram": survey.tram_routes}
        self._directions = collect_hop_directions(sequences)
        self._holidays = {
            line: find_named_holidays(replies) for line, replies in timetables.items()
        }
        self._build_cached = cache(self._build_without_transfers)  # a fit asks for many timetables
        self._trains = list(expand_schedules([*survey.rail.schedules, *survey.tram_schedules]))
        for line in TIMETABLED_LINES:
            self._trains += self._complete_line(line, timetables[line])

    def build_timetable(self, constants: Constants = FITTED) -> Timetable:
        timetable, plan = self._build_cached(round(constants.dwell_seconds))
        walks = [Walk(*walk) for walk in timetable.walks.tolist() if not walk[3] & LONG_WALK]
        changes = TransferBuilder(plan, timetable, self.survey, constants)
        crowding = [constants.crowding_seconds * (line.id in TIMETABLED_LINES) for line in LINES]
        return replace(
            timetable,
            transfers=np.array(changes.build_transfers(walks)),
            extras={**timetable.extras, CROWDING: json.dumps(crowding).encode()},
        )

    def _build_without_transfers(self, dwell_seconds: int) -> tuple[Timetable, PlatformPlan]:
        counted = load_rail_table()["counted"]
        trains = [train for train in self._trains if train.run.line not in counted]
        trains += self._generate_unlisted_trains(dwell_seconds)
        runs = sorted({train.run for train in trains})
        plan = PlatformPlan(
            runs, self._routes, self._stations, self._station_indices, self.survey.berths
        )
        stations = list(self._stations)
        for stop, berths in zip(plan.stops, plan.berths, strict=True):
            if berths:
                station = stations[stop.station]
                stations[stop.station] = station._replace(street_area=berths[0].street_area)
        signs = {Sign(): 0}
        run_signs = {
            run: [signs.setdefault(sign, len(signs)) for sign in build_call_signs(run, self._names)]
            for run in runs
        }
        run_stops = {run: plan.get_run_stops(run) for run in runs}
        trips, calendar = build_london_trips(
            trains, run_stops, run_signs, self._directions, self._holidays
        )
        stops = flag_step_free_stops(plan, stations, self.survey.rail.wheelchair_boarding)
        walks = list_street_walks(stations, self.survey)
        sources = [source.format(fetched=self._fetched.isoformat()) for source in SOURCES]
        counts = ServiceCounts(trains, self._station_by_stop)
        missing, peak_gaps = (
            list_missing_services(self._station_by_stop),
            [*counts.list_peak_gaps()],
        )
        gaps = [*missing, *peak_gaps, *counts.list_weekend_gaps()]
        peak_names = sorted({self._names[gap.station_ids[0]] for gap in peak_gaps})
        limits = [limit.format(peak_gaps=", ".join(peak_names) or "no station") for limit in LIMITS]
        return Timetable(
            About(
                "London", TIME_ZONE, self._fetched.isoformat(), sources, limits, LONDON_CAPABILITIES
            ),
            LINES,
            stations,
            stops,
            list(signs),
            trips,
            [calendar],
            np.empty((0, 4), int),
            np.array(sorted([*walks, *list_long_walks(stations, walks)])),
            [*plan.list_boardings(), *build_rail_boardings(stops, run_stops)],
            self.survey.lifts,
            {
                PREMIUM_STOPS: json.dumps(plan.premium_stops).encode(),
                SERVICE_GAPS: json.dumps(gaps, separators=(",", ":")).encode(),
            },
        ), plan

    def _complete_line(self, line: str, replies: Mapping[str, Any]) -> Sequence[Train]:
        listed = read_listed_trains(line, replies)
        listed_runs = list(dict.fromkeys(train.run for train in listed))
        if unknown := {stop for run in listed_runs for stop in run.stops} - self._names.keys():
            stops = ", ".join(sorted(unknown))
            raise BadInput(f"TfL's timetables call at stops on no route: {stops}.")
        unlisted = find_unlisted_runs(listed, find_requested_hops(line, replies))
        if not unlisted.runs:
            return listed
        links = Links([*listed_runs, *unlisted.all_runs], self._names, self.survey.link_trains)
        # A night's trains are inferred together, and then go back to TfL's days.
        if links.night_trains.any():
            listed = [train.shift_day(-1) if train.is_overnight else train for train in listed]
        entry_counts = [links.count_entries(t for t in listed if t.day == day) for day in range(7)]
        rates = partial(compute_listed_line_rates, links, entry_counts)
        return [
            train.shift_day(1) if train.start >= DAY_SECONDS + NIGHT_SECONDS else train
            for train in complete_trains(links, unlisted, listed, rates)
        ]

    def _generate_unlisted_trains(self, dwell_seconds: int) -> Iterator[Train]:
        services = RunBuilder(self._routes, self._station_by_stop, self.survey, dwell_seconds)
        yield from services.generate_uncounted_trains()
        for line, table in load_rail_table()["counted"].items():
            runs = services.list_counted_runs(line)
            recorded = [train for train in self._trains if train.run.line == line]
            all_runs = dict.fromkeys([*runs, *(train.run for train in recorded)])
            links = Links(all_runs, self._names, self.survey.link_trains)
            rates = partial(compute_unlisted_line_rates, links, table["sunday_later_minutes"])
            yield from complete_trains(
                links, UnlistedRuns(runs, is_clock_face=True), recorded, rates
            )
