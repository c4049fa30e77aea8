"""An offline journey planner with learned routing models. See docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tubeplan.errors import BadInput, NoJourney, TubeplanError
    from tubeplan.journeys.analysis import (
        Accessibility,
        Isochrone,
        Matrix,
        Meeting,
        MeetingPoint,
        Reach,
        Reached,
        Spot,
    )
    from tubeplan.journeys.journey import Fare, Journey, Leg
    from tubeplan.journeys.result import Board, Departure, Failure, JourneyScore, Result, Typical
    from tubeplan.planning.directory import StationInfo
    from tubeplan.planning.options import Options
    from tubeplan.planning.planner import Planner
    from tubeplan.sources.gtfs.importer import import_gtfs

__version__ = "0.3.0"
__all__ = [
    "Accessibility", "BadInput", "Board", "Departure", "Failure", "Fare", "Isochrone", "Journey",
    "JourneyScore", "Leg", "Matrix", "Meeting", "MeetingPoint", "NoJourney", "Options", "Planner",
    "Reach", "Reached", "Result", "Spot", "StationInfo", "TubeplanError", "Typical", "import_gtfs",
]  # fmt: skip
_MODULES = (
    "errors", "journeys.journey", "journeys.result", "planning.planner", "planning.directory",
    "journeys.analysis", "sources.gtfs.importer",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import `name` on first use, so that `--help` and completion do not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'tubeplan' has no attribute {name!r}")
    modules = (import_module(f"tubeplan.{module}") for module in _MODULES)
    globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return globals()[name]
