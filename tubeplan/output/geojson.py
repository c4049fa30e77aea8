"""A result as GeoJSON (RFC 7946). Every property is one number or text, as a GIS expects."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from math import copysign, isnan
from typing import Any

from tubeplan.journeys.analysis import Accessibility, Isochrone, MeetingPoint, Reached, Spot
from tubeplan.journeys.result import Result
from tubeplan.output.drawing import Mappable
from tubeplan.output.geometry import Geometry
from tubeplan.timetable.geography import Point
from tubeplan.timetable.timetable import Timetable

JsonObject = dict[str, Any]


def format_geojson(
    timetable: Timetable, result: Mappable, isochrones: Sequence[Isochrone] = ()
) -> str:
    if isinstance(result, Result):
        features = list(_build_journey_features(Geometry(timetable), result))
    elif isinstance(result, Accessibility):
        features = list(_build_origin_features(result))
    else:
        features = [*map(_build_station, result.stations), *map(_build_place, result.places)]
    # The largest area comes first, so that a viewer draws the smaller ones over it.
    features += [
        _build_feature(each.__geo_interface__, kind="isochrone", minutes=each.minutes)
        for each in reversed(isochrones)
    ]
    rows = ",\n".join(json.dumps(feature, ensure_ascii=False) for feature in features)
    return f'{{"type": "FeatureCollection", "features": [\n{rows}\n]}}\n'


def _build_journey_features(geometry: Geometry, result: Result) -> Iterator[JsonObject]:
    """Yield every leg, with `option` 1 for the recommended journey, and then that one's stops."""
    best = result.recommended
    for option, journey in enumerate([best, *(j for j in result.journeys if j != best)], 1):
        for leg, line in zip(journey.legs, journey.line_names, strict=True):
            yield _build_feature(
                _build_line(geometry.trace_leg(leg)),
                kind="ride" if leg.lines else "walk",
                option=option,
                name=f"{leg.stations[0]} to {leg.stations[-1]}",
                lines=line,
                minutes=round(leg.minutes, 2),
                depart=leg.depart and leg.depart.isoformat(),
                arrive=leg.arrive and leg.arrive.isoformat(),
                scheduled=leg.scheduled,
                stroke=geometry.get_colour(leg),
            )
    ends = {leg.station_ids[end]: leg.stations[end] for leg in best.legs for end in (0, -1)}
    for station_id, name in ends.items():
        point = _build_point(*geometry.get_position(station_id) or (None, None))
        yield _build_feature(point, kind="stop", option=1, name=name, id=station_id)


def _build_origin_features(result: Accessibility) -> Iterator[JsonObject]:
    names = [f"{name}_{limit:g}" for name, limit in product(result.opportunities, result.limits)]
    rows = result.values.reshape(len(result.origins), -1).round(4).tolist()
    for key, position, row in zip(result.origins, result.positions.tolist(), rows, strict=True):
        values = {name: None if isnan(v) else v for name, v in zip(names, row, strict=True)}
        yield _build_feature(_build_point(*position), kind="origin", id=str(key), **values)


def _build_station(station: Reached | MeetingPoint) -> JsonObject:
    each = station.minutes_each if isinstance(station, Reached) else station.minutes
    properties: JsonObject = {"id": station.id, "name": station.label, "zone": station.zone}
    properties["minutes"] = round(max(each), 2)
    if len(each) > 1:
        properties |= {f"minutes_{number}": round(m, 2) for number, m in enumerate(each, 1)}
    if isinstance(station, Reached):
        journey = station.journey
        properties |= {"changes": journey.changes, "lines": " > ".join(journey.line_names)}
    return _build_feature(_build_point(station.lat, station.lon), kind="station", **properties)


def _build_place(place: Spot) -> JsonObject:
    return _build_feature(_build_point(place.lat, place.lon), kind="place", name=place.name)


def _build_line(points: Sequence[Point]) -> JsonObject | None:
    """Return a LineString, or a MultiLineString cut at the antimeridian (RFC 7946, 3.1.9)."""
    if len(points) < 2:
        return None
    parts = [[points[0][::-1]]]
    for (start_lat, start_lon), (lat, lon) in pairwise(points):
        if abs(lon - start_lon) > 180:
            edge = copysign(180, start_lon)
            span = lon + 2 * edge - start_lon
            crossing_lat = start_lat + (lat - start_lat) * (span and (edge - start_lon) / span)
            parts[-1].append((edge, crossing_lat))
            parts.append([(-edge, crossing_lat)])
        parts[-1].append((lon, lat))
    # A point on the antimeridian itself leaves a part of no length.
    parts = [part for part in parts if len(set(part)) > 1] or parts[:1]
    if len(parts) == 1:
        return {"type": "LineString", "coordinates": parts[0]}
    return {"type": "MultiLineString", "coordinates": parts}


def _build_point(lat: float | None, lon: float | None) -> JsonObject | None:
    return None if lat is None or isnan(lat) else {"type": "Point", "coordinates": [lon, lat]}


def _build_feature(geometry: JsonObject | None, /, **properties: Any) -> JsonObject:
    return {"type": "Feature", "geometry": geometry, "properties": properties}
