"""TfL's station topology: platforms, and the level paths, ramps and lifts between them."""

import csv
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from zipfile import Path as ZipPath

from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tubeplan.sources.tfl.lines import LINE_INDEX, RAIL_LINES
from tubeplan.timetable.records import Lift

# TfL's own limits for level access.
LEVEL_STEP_MM, LEVEL_GAP_MM = 50, 85


class Berth(NamedTuple):
    """One numbered platform, as used by one line."""

    id: str
    stop: str
    hub: str
    line: str
    number: str
    direction: str
    area: int
    street_area: int
    position: list[float] | None  # latitude and longitude
    across: list[str]  # platforms that are a few steps away
    step_free_metres: dict[str, int]  # to other platforms
    level: bool
    ramp: bool
    step_mm: int | None
    gap_mm: int | None
    note: str


def read_rows(path: Path | ZipPath) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [{key: text.strip() for key, text in row.items()} for row in csv.DictReader(file)]


def read_topology(directory: Path) -> tuple[list[Berth], list[Lift]]:
    level = {(row["From"], row["To"]) for row in read_rows(directory / "SameLevelPaths.csv")}
    ramps = {(row["From"], row["To"]) for row in read_rows(directory / "RampRoutes.csv")}
    areas = _Areas(level | ramps)
    level_neighbours = defaultdict(list)
    for start, end in sorted(level):
        level_neighbours[start].append(end)
    points = {
        row["UniqueId"]: (float(row["Lat"]), float(row["Lon"]))
        for row in read_rows(directory / "StationPoints.csv")
    }
    metres: dict[str, dict[str, int]] = defaultdict(dict)
    for row in read_rows(directory / "StepFreeIntechangeInfo.csv"):
        metres[row["FromPlatformUniqueId"]][row["ToPlatformUniqueId"]] = int(
            row["DistanceInMetres"]
        )
    street = {
        row["UniqueId"]: row["OutsideStationUniqueId"]
        for row in read_rows(directory / "Stations.csv")
    }
    platforms = {row["UniqueId"]: row for row in read_rows(directory / "Platforms.csv")}

    berths = []
    for row in read_rows(directory / "PlatformServices.csv"):
        key = row["PlatformUniqueId"]
        platform = platforms[key]
        if row["Line"] not in LINE_INDEX.keys() - RAIL_LINES or not _parse_boolean(
            platform["IsCustomerFacing"]
        ):
            continue
        neighbour_positions = [points[point] for point in level_neighbours[key] if point in points]
        adjoining = {
            other for point in level_neighbours[key] for other in (point, *level_neighbours[point])
        }
        berths.append(
            Berth(
                key,
                row["StopAreaNaptanCode"],
                platform["StationUniqueId"],
                row["Line"],
                platform["PlatformNumber"],
                platform["CardinalDirection"].lower(),
                areas[key],
                areas[street[platform["StationUniqueId"]]],
                [round(fmean(axis), 5) for axis in zip(*neighbour_positions, strict=True)] or None,
                sorted(adjoining & platforms.keys() - {key}),
                metres[key],
                *_parse_boarding(row),
            )
        )
    return berths, _read_lifts(directory, areas)


class _Areas:
    """Indices of the parts of stations that level `paths` connect in both directions."""

    def __init__(self, paths: set[tuple[str, str]]) -> None:
        points = sorted({point for path in paths for point in path})
        node = {point: index for index, point in enumerate(points)}
        ends = [node[start] for start, _ in paths], [node[end] for _, end in paths]
        graph = coo_array(([1] * len(paths), ends), shape=(len(points), len(points)))
        labels = connected_components(graph, connection="strong")[1].tolist()
        leaders = dict[int, str]()
        self._leader = {
            point: leaders.setdefault(label, point)
            for point, label in zip(points, labels, strict=True)
        }
        self._numbers: dict[str, int] = {}

    def __getitem__(self, point: str) -> int:
        # Area 0 is left for the street at stations with no survey.
        return self._numbers.setdefault(self._leader.get(point, point), len(self._numbers) + 1)


def _read_lifts(directory: Path, areas: _Areas) -> list[Lift]:
    lifts = []
    for row in read_rows(directory / "Lifts.csv"):
        if "stairlift" not in row["LiftNotes"]:  # takes manual wheelchairs only
            columns = "FromAreas", "IntermediateAreas", "IntermediateAreas2", "ToAreas"
            landings = [point.strip() for key in columns for point in row[key].split("|") if point]
            lifts.append(Lift(row["LiftUniqueId"], sorted({areas[point] for point in landings})))
    return lifts


def _parse_boarding(row: dict[str, str]) -> tuple[bool, bool, int | None, int | None, str]:
    step, gap = (
        max(
            (int(row[key]) for key in (f"Max{measure}", f"Average{measure}") if row[key]),
            default=None,
        )
        for measure in ("Step", "Gap")
    )
    ramp, marked = (
        _parse_boolean(row["LevelAccessByManualRamp"]),
        _parse_boolean(row["DesignatedLevelAccessPoint"]),
    )
    is_within_limits = (step or 0) <= LEVEL_STEP_MM and (gap or 0) <= LEVEL_GAP_MM
    level = is_within_limits and (marked or (step is not None and gap is not None and not ramp))
    location = row["LocationOfLevelAccess"] and f"Level access: {row['LocationOfLevelAccess']}"
    notes = [
        text.rstrip(".") for text in (location, row["AdditionalAccessibilityInformation"]) if text
    ]
    return level, ramp, step, gap, ". ".join(notes)


def _parse_boolean(text: str) -> bool:
    return text.lower() == "true"
