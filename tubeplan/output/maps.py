"""Write a result's map, in the format that the file's name asks for."""

import os
from collections.abc import Sequence
from pathlib import Path

from tubeplan.errors import BadInput
from tubeplan.journeys.analysis import Accessibility, Isochrone, Meeting, Reach
from tubeplan.journeys.result import Result
from tubeplan.output.drawing import Mappable
from tubeplan.output.geojson import format_geojson
from tubeplan.output.svg import format_svg
from tubeplan.storage import write_atomically
from tubeplan.timetable.timetable import Timetable

_FORMATTERS = {".svg": format_svg, ".geojson": format_geojson}


def check_map_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise BadInput(f"path must be a file name, not {type(path).__name__}.")
    if Path(path).suffix.lower() not in _FORMATTERS:
        raise BadInput(f"A map's file name must end in .svg or .geojson: {path}")
    return Path(path)


def write_map(
    timetable: Timetable,
    result: Mappable,
    path: str | os.PathLike[str],
    isochrones: Sequence[Isochrone] = (),
) -> None:
    if not isinstance(result, Result | Reach | Meeting | Accessibility):
        kind = type(result).__name__
        raise BadInput(f"result must be a Result, Reach, Meeting or Accessibility, not {kind}.")
    path = check_map_path(path)
    text = _FORMATTERS[path.suffix.lower()](timetable, result, isochrones)
    write_atomically(path, text.encode(errors="replace"))
