"""The results of `matrix`, `accessibility`, `reach` and `meet`. The docs describe each field."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.errors import BadInput
from tubeplan.journeys.journey import Journey, to_json_value

if TYPE_CHECKING:
    import polars as pl

type _Axes = Mapping[str, Sequence[Any]]  # the labels along each axis of an array, by column name


class Matrix(NamedTuple):
    origins: tuple[Any, ...]  # the ids of the rows
    destinations: tuple[Any, ...]
    minutes: FloatArray  # the median, by origin and destination; NaN where there is no journey
    percentiles: Mapping[float, FloatArray]
    basis: str
    notices: tuple[str, ...]
    errors: tuple[tuple[Any, Any, str], ...]  # an id, a place that was not found, and why

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return np.array(self.minutes, dtype, copy=copy)

    def to_pandas(self) -> Any:
        """Return a pandas frame with the CSV's rows: `from`, `to`, `minutes`, `p10` and so on."""
        return _build_pandas_frame(*self._list_columns())

    def to_polars(self) -> pl.DataFrame:
        """Return the rows of `to_pandas` as a Polars frame, with null for no journey."""
        return _build_polars_frame(*self._list_columns())

    def _list_columns(self) -> tuple[_Axes, Mapping[str, FloatArray]]:
        values = {"minutes": self.minutes} | {f"p{p:g}": v for p, v in self.percentiles.items()}
        return {"from": self.origins, "to": self.destinations}, values


class Accessibility(NamedTuple):
    origins: tuple[Any, ...]  # the ids of the rows
    opportunities: tuple[str, ...]
    limits: tuple[float, ...]  # in minutes
    values: FloatArray  # by origin, opportunity and limit; NaN for an origin that was not found
    positions: FloatArray  # each origin's latitude and longitude, or NaN
    decay: str
    basis: str
    notices: tuple[str, ...]
    errors: tuple[tuple[Any, Any, str], ...]  # as in `Matrix`
    is_change: bool = False  # `values` are differences from a baseline

    def subtract(self, baseline: Accessibility) -> Accessibility:
        """Return the change from `baseline` to this result."""
        if not isinstance(baseline, Accessibility):
            raise BadInput(f"baseline must be an Accessibility, not {type(baseline).__name__}.")
        for field in ("origins", "opportunities", "limits", "decay"):
            if getattr(baseline, field) != getattr(self, field):
                raise BadInput(f"baseline must have the same {field} as this result.")
        return self._replace(values=self.values - baseline.values, is_change=True)

    def to_pandas(self) -> Any:
        """Return a pandas frame with the CSV's rows: `id`, `opportunity`, `within` and `value`."""
        return _build_pandas_frame(*self._list_columns())

    def to_polars(self) -> pl.DataFrame:
        """Return the rows of `to_pandas` as a Polars frame, with null for NaN."""
        return _build_polars_frame(*self._list_columns())

    def _list_columns(self) -> tuple[_Axes, Mapping[str, FloatArray]]:
        limits = [int(limit) if limit.is_integer() else limit for limit in self.limits]
        axes = {"id": self.origins, "opportunity": self.opportunities, "within": limits}
        return axes, {"value": self.values}


class Isochrone(NamedTuple):
    minutes: float
    # GeoJSON's MultiPolygon coordinates: polygons, their rings (exterior first), (lon, lat) pairs.
    polygons: Sequence[Sequence[Sequence[tuple[float, float]]]]

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        return {"type": "MultiPolygon", "coordinates": self.polygons}


class Reached(NamedTuple):
    id: str
    name: str
    label: str
    zone: str
    journey: Journey  # of the furthest place, at the start whose time is nearest the median
    minutes: float  # the longest of `minutes_each`
    minutes_each: tuple[float, ...]
    lat: float | None
    lon: float | None

    def to_dict(self) -> dict[str, Any]:
        fields = self._asdict()
        journey = fields.pop("journey")
        return dict(to_json_value(fields), changes=journey.changes, lines=journey.line_names)


class Spot(NamedTuple):
    """One of the places of a request."""

    name: str
    lat: float | None
    lon: float | None


class ReachRequest(NamedTuple):
    """The arguments from which a map computes the areas of a `Reach`."""

    places: tuple[Any, ...]
    options: Any  # the journey options, with an absolute time


class Reach(NamedTuple):
    origin: str  # the names of all the places
    within_minutes: float
    service: str
    stations: tuple[Reached, ...]  # nearest first
    notices: tuple[str, ...]
    places: tuple[Spot, ...]
    inbound: bool
    basis: str
    limits: tuple[float, ...] = ()  # in minutes, increasing to `within_minutes`
    request: ReachRequest | None = None

    def to_dict(self) -> dict[str, Any]:
        fields = self._asdict() | {"stations": ()}
        del fields["request"]
        named = {"from": fields.pop("origin"), **to_json_value(fields)}
        return named | {"stations": [station.to_dict() for station in self.stations]}


class MeetingPoint(NamedTuple):
    id: str
    name: str
    label: str
    zone: str
    minutes: tuple[float, ...]  # from each place
    lat: float | None
    lon: float | None


class Meeting(NamedTuple):
    places: tuple[Spot, ...]
    stations: tuple[MeetingPoint, ...]  # the shortest longest journey first
    basis: str
    notices: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return dict(to_json_value(self))


def _build_pandas_frame(axes: _Axes, values: Mapping[str, FloatArray]) -> Any:
    import pandas as pd

    labels = {name: pd.Series(keys).array.take(rows) for name, keys, rows in _expand_axes(axes)}
    return pd.DataFrame(labels | {name: array.ravel() for name, array in values.items()})


def _build_polars_frame(axes: _Axes, values: Mapping[str, FloatArray]) -> pl.DataFrame:
    import polars as pl

    labels: dict[str, Any] = {
        name: pl.Series(keys, strict=False).gather(rows) for name, keys, rows in _expand_axes(axes)
    }
    columns = labels | {name: array.ravel() for name, array in values.items()}
    return pl.DataFrame(columns, nan_to_null=True)


def _expand_axes(axes: _Axes) -> Iterator[tuple[str, list[Any], IntArray]]:
    """Yield each axis's name, its labels, and each row's index into them. A point becomes text."""
    indexes = np.indices(list(map(len, axes.values())), np.uint32).reshape(len(axes), -1)
    for (name, labels), rows in zip(axes.items(), indexes, strict=True):
        keys = [",".join(map(str, key)) if isinstance(key, tuple) else key for key in labels]
        yield name, keys, rows
