"""The platform of each call, inferred from signposted directions, since timetables omit it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from tubeplan.sources.tfl.lines import LINE_INDEX, PREMIUM_LINES, RAIL, RAIL_LINES
from tubeplan.sources.tfl.runs import Run
from tubeplan.sources.tfl.topology import Berth
from tubeplan.timetable.geography import measure_offset
from tubeplan.timetable.records import Boarding, Station, Stop

CallKey = tuple[str, str, str, str]  # line, then the previous, present and next stop ("" at an end)

# Where a line's branches have platforms of their own: (line, stop) → neighbour → numbers.
BRANCH_PLATFORMS = {
    ("northern", "940GZZLUEUS"): {"WRR": "1 2", "MTC": "1 2", "KSX": "3 6", "CTN": "3 6"},
    ("northern", "940GZZLUCTN"): {"CFM": "1 2", "KSH": "3 4"},
    ("circle", "940GZZLUERC"): {"BST": "1 4", "PAH": "1 4", "PAC": "2 3"},
    ("circle", "940GZZLUHSK"): {"NHG": "1 2", "GTR": "1 2"},
    ("dlr", "940GZZDLCGT"): {"STL": "1 2", "EIN": "3 4"},
    ("dlr", "940GZZDLSTD"): {"PUD": "4A 4B", "SHS": "16 17", "SIT": "16 17"},
    ("lioness", "910GWLSDJHL"): {"KENSLG": "1 3", "HARLSDN": "1 3"},
    ("mildmay", "910GWLSDJHL"): {"KENR": "4 5", "ACTNCTL": "4 5", "SHPDSB": "4 5"},
}
# Where the platform follows from the next stop alone.
DEPARTURE_PLATFORMS = {
    ("dlr", "940GZZDLPOP"): {"BLA": "1", "ALL": "2", "WIQ": "3", "CAN": "3", "WFE": "4"},
    ("dlr", "940GZZDLWIQ"): {"CAN": "2", "POP": "3", "WFE": "4"},
}
OPPOSITE = {"eastbound": "westbound", "northbound": "southbound"}


class PlatformPlan:
    """The stops that `runs` use. `stops`, `berths` and `lines` are parallel lists."""

    def __init__(
        self,
        runs: Sequence[Run],
        routes: Mapping[str, Sequence[Sequence[str]]],
        stations: Sequence[Station],
        station_indices: Mapping[str, int],
        berths: Sequence[Berth],
    ) -> None:
        self._stations, self._station_indices = stations, station_indices
        self._by_stop, self._by_hub = defaultdict(list), defaultdict(list)
        for berth in berths:
            self._by_stop[berth.line, berth.stop].append(berth)
            self._by_hub[berth.line, berth.hub].append(berth)
        self._directions: dict[CallKey, str] = {}
        for line, line_routes in routes.items():
            # The Circle turns through every direction; it takes the signs of the lines it joins.
            for route in line_routes if line != "circle" else ():
                for previous, stop, following, direction in self._assign_route_directions(
                    line, route
                ):
                    for signed_line in (
                        (line, "circle") if line in ("district", "hammersmith-city") else (line,)
                    ):
                        self._directions.setdefault((signed_line, "", stop, following), direction)
                        self._directions.setdefault((signed_line, previous, stop, ""), direction)

        self.stops: list[Stop] = []
        self.berths: list[list[Berth]] = []
        self.lines: list[set[str]] = []
        self._stop_of: dict[CallKey, int] = {}
        by_station = defaultdict(list)
        tfl_runs = (run for run in runs if run.line not in RAIL_LINES)
        for call in sorted({call for run in tfl_runs for call in _list_calls(run)}):
            by_station[station_indices[call[2]]].append(call)
        for station, station_calls in sorted(by_station.items()):
            self._add_platforms(station, station_calls)
        # A station has one stop for National Rail, and another for a premium line.
        self._rail_stops: dict[tuple[bool, int], int] = {}
        rail_runs = (run for run in runs if run.line in RAIL_LINES)
        for key in sorted({key for run in rail_runs for key in self._list_rail_keys(run)}):
            self._rail_stops[key] = len(self.stops)
            self.stops.append(Stop(key[1], surveyed=False))
            self.berths.append([])
            self.lines.append({RAIL})
        self.premium_stops = [stop for (premium, _), stop in self._rail_stops.items() if premium]

    def _list_rail_keys(self, run: Run) -> list[tuple[bool, int]]:
        return [(run.line in PREMIUM_LINES, self._station_indices[stop]) for stop in run.stops]

    def get_run_stops(self, run: Run) -> list[int]:
        if run.line in RAIL_LINES:
            return [self._rail_stops[key] for key in self._list_rail_keys(run)]
        return [self._stop_of[call] for call in _list_calls(run)]

    def list_boardings(self) -> Iterator[Boarding]:
        """Yield the worst step and gap among the berths of each stop and line."""
        for platform, berths in enumerate(self.berths):
            for line, group in groupby(sorted(berths, key=lambda b: b.line), lambda b: b.line):
                used = list(group)
                yield Boarding(
                    platform,
                    LINE_INDEX[line],
                    all(berth.level for berth in used),
                    all(berth.ramp for berth in used),
                    max((b.step_mm for b in used if b.step_mm is not None), default=None),
                    max((b.gap_mm for b in used if b.gap_mm is not None), default=None),
                    ". ".join(dict.fromkeys(berth.note for berth in used if berth.note)),
                )

    def _add_platforms(self, station: int, calls: Sequence[CallKey]) -> None:
        """Add a stop to `station` for each group of `calls` that share a berth."""
        groups: list[tuple[set[str], list[CallKey]]] = []
        used = {call: self._select_berths(call) for call in calls}
        # Arrivals that could be on either side come last, so that they join no two platforms.
        for call in sorted(calls, key=lambda call: (not self._get_direction(call), not call[3])):
            ids = {berth.id for berth in used[call]} or {f"{call[0]} {self._get_direction(call)}"}
            if len({berth.direction for berth in used[call]}) > 1:
                ids = {" ".join(sorted(ids))}
            shared = [group for group in groups if group[0] & ids]
            groups = [group for group in groups if not group[0] & ids]
            groups.append(
                (ids.union(*(g[0] for g in shared)), [call, *(c for g in shared for c in g[1])])
            )
        for _, group in groups:
            berths = list({(b.id, b.line): b for call in group for b in used[call]}.values())
            directions = {berth.direction for berth in berths} or {self._get_direction(group[0])}
            self._stop_of |= dict.fromkeys(group, len(self.stops))
            self.stops.append(
                Stop(
                    station,
                    directions.pop() if len(directions) == 1 else "",
                    sorted({berth.area for berth in berths}),
                )
            )
            self.berths.append(berths)
            self.lines.append({call[0] for call in group})

    def _get_line_berths(self, line: str, stop: str) -> list[Berth]:
        codes = self._stations[self._station_indices[stop]].codes
        in_hub = (berth for code in codes for berth in self._by_hub[line, code])
        return self._by_stop[line, stop] or list(in_hub)

    def _select_berths(self, call: CallKey) -> list[Berth]:
        line, previous, stop, following = call
        berths = self._get_line_berths(line, stop)
        for suffix, numbers in DEPARTURE_PLATFORMS.get((line, stop), {}).items():
            if following.endswith(suffix):
                return [berth for berth in berths if berth.number in numbers.split()]
        for suffix, numbers in BRANCH_PLATFORMS.get((line, stop), {}).items():
            if following.endswith(suffix) or previous.endswith(suffix):
                berths = [berth for berth in berths if berth.number in numbers.split()]
                break
        direction, directions = self._get_direction(call), {berth.direction for berth in berths}
        if (
            direction not in directions and len(directions) == 2
        ):  # this branch crosses the line's usual axis
            direction = self._get_direction_along(
                min(directions), previous or stop, following or stop
            )
        # A terminus has only departure platforms, and a train may arrive at any.
        return [berth for berth in berths if berth.direction == direction] or berths

    def _get_direction(self, call: CallKey) -> str:
        line, previous, stop, following = call
        leaving = following and self._directions.get((line, "", stop, following))
        arriving = previous and self._directions.get((line, previous, stop, ""))
        if direction := leaving or arriving:
            return direction
        # A hop that skips stops, or that no route lists: use its bearing.
        axis = self._get_axis(line, stop)
        return self._get_direction_along(axis, previous or stop, following or stop)

    def _assign_route_directions(
        self, line: str, route: Sequence[str]
    ) -> Iterator[tuple[str, str, str, str]]:
        """Yield each call of `route` with the overall direction of its section of the line."""
        padded = ["", *route, ""]
        for axis, section in groupby(
            range(len(route)), lambda index: self._get_axis(line, route[index])
        ):
            calls = list(section)
            before, after = max(calls[0] - 1, 0), min(calls[-1] + 1, len(route) - 1)
            direction = self._get_direction_along(axis, route[before], route[after])
            yield from (
                (padded[index], route[index], padded[index + 2], direction) for index in calls
            )

    def _get_axis(self, line: str, stop: str) -> str:
        directions = [berth.direction for berth in self._get_line_berths(line, stop)]
        north_south_count = directions.count("northbound") + directions.count("southbound")
        return "northbound" if north_south_count * 2 > len(directions) else "eastbound"

    def _get_direction_along(self, axis: str, start: str, end: str) -> str:
        east, north = measure_offset(
            *(self._stations[self._station_indices[s]] for s in (start, end))
        )
        return axis if (east if axis == "eastbound" else north) > 0 else OPPOSITE[axis]


def _list_calls(run: Run) -> Iterator[CallKey]:
    stops = ("", *run.stops, "")
    return ((run.line, *around) for around in zip(stops, stops[1:], stops[2:], strict=False))
