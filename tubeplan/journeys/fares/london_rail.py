"""The pay-as-you-go fare of one rail journey in London, from touching in to touching out."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from tubeplan.journeys.fares import london_tariffs as tariffs
from tubeplan.journeys.fares.london_tariffs import NATIONAL_RAIL, TFL, THROUGH, LondonTariff
from tubeplan.journeys.journey import Fare, Leg, NoFare
from tubeplan.places.index import ID, RAIL_TIER, load_place_index, normalize_code
from tubeplan.timetable.calendar import SATURDAY
from tubeplan.timetable.timetable import Timetable

LAST_RING_ZONE = 6  # the zones beyond are sections of single lines


class _FareStation(NamedTuple):
    name: str
    codes: frozenset[str]
    inner_zone: int  # 0 if it has none
    outer_zone: int  # differs from `inner_zone` on a boundary

    @property
    def is_heathrow(self) -> bool:
        return self.name.startswith("Heathrow")


class RailFares:
    def __init__(self, timetable: Timetable) -> None:
        self._columns, self._index = timetable.station_columns, load_place_index(timetable)
        self._data = tariffs.load_fare_data()
        self._corridors = list(map(frozenset, self._data["tfl_scale_corridors"]))
        self._get_station = cache(self._read_station)

    def is_free_change(self, before: Leg, after: Leg) -> bool:
        """Return whether the stations between two rides share a name, a hub or an interchange."""
        one, other = map(self._get_station, (before.station_ids[-1], after.station_ids[0]))
        is_listed = other.name in self._data["free_changes"].get(one.name, ())
        return is_listed or one.name == other.name or not one.codes.isdisjoint(other.codes)

    def price_rides(self, rides: Sequence[Leg], touch_in: datetime) -> tuple[Fare, list[str]]:
        """Return the fare of `rides` and its assumptions. Raise `NoFare` if there is none."""
        tariff = tariffs.get_tariff("rail", touch_in.date())
        calls = list(map(self._get_station, _list_calls(rides)))
        start, end = calls[0], calls[-1]
        if all(call.is_heathrow or call.name == "Hatton Cross" for call in calls):
            fare = Fare(0.0, "GBP", None, (LAST_RING_ZONE,) * 2, None, tariff["from"])
            return fare, ["Travel within Heathrow and to Hatton Cross is free."]
        self._check_zonal(rides, calls)
        low, high = _find_zones(calls)
        if low > LAST_RING_ZONE:
            low, high = _find_zones([start, end])
        scale = self._select_scale(rides, low, high)
        is_peak, notes = self._classify_period(touch_in, calls, low)
        cap_pence = tariff["daily_cap_pence"].get(str(max(high, 2)))
        if any(map(self._has_airport_fare, rides)):
            if low > 1 or high > LAST_RING_ZONE or scale != TFL:
                limit = f" The daily cap limits it to £{cap_pence / 100:.2f}." if cap_pence else ""
                raise NoFare(
                    "The data has Heathrow's Elizabeth line fare only for zone 1 on TfL's lines."
                    + limit
                )
            pence = tariff["heathrow_elizabeth_pence"]
        else:
            pence = _look_up_pence(tariff, scale, low, high, is_peak, notes)
        if low < min(start.inner_zone, end.inner_zone):
            notes.append("TfL charges for the route that it assumes, which may differ from this.")
        cap = cap_pence and cap_pence / 100
        return Fare(pence / 100, "GBP", is_peak, (low, high), cap, tariff["from"]), notes

    def _check_zonal(self, rides: Sequence[Leg], calls: Sequence[_FareStation]) -> None:
        """Raise `NoFare` for a premium line, or for a call without a zone."""
        for ride in rides:
            if not self._is_within_heathrow(ride) and ride.lines[0] in self._data["premium_lines"]:
                raise NoFare(f"{ride.lines[0]} has premium fares, which the data lacks.")
            if ride.mode == "rail" and self._crosses_airport_boundary(ride):
                raise NoFare("Heathrow Express has premium fares, which the data lacks.")
        for call in (calls[0], calls[-1], *calls):
            if not call.inner_zone:
                raise NoFare(f"The data has no fares for {call.name}.")

    def _select_scale(self, rides: Sequence[Leg], low: int, high: int) -> str:
        """Return the through scale if National Rail's is combined with a TfL line in zone 1."""
        if not any(map(self._has_national_rail_scale, rides)):
            return TFL
        tfl_calls = (call for ride in rides if ride.mode != "rail" for call in ride.station_ids)
        if low == 1 < high and any(self._get_station(call).inner_zone == 1 for call in tfl_calls):
            return THROUGH
        return NATIONAL_RAIL

    def _classify_period(
        self, touch_in: datetime, calls: Sequence[_FareStation], low: int
    ) -> tuple[bool, list[str]]:
        """Return whether the peak fare applies, and a note if an exception decides that."""
        start, end = calls[0], calls[-1]
        if low == 1 and (start.is_heathrow or end.is_heathrow):
            return True, ["Between Heathrow and zone 1 the peak fare applies all day."]
        time_of_day = touch_in.time().isoformat()
        is_morning, is_evening = (a <= time_of_day < b for a, b in self._data["peak_hours"])
        if touch_in.weekday() >= SATURDAY or not (is_morning or is_evening):
            return False, []
        if touch_in.date().isoformat() in self._data["public_holidays"]:
            return False, ["A public holiday is off-peak all day."]
        if is_evening and low == 1 == end.inner_zone < start.inner_zone:
            return False, ["An evening journey into zone 1 is off-peak."]
        return True, []

    def _has_national_rail_scale(self, ride: Leg) -> bool:
        if ride.mode != "rail" or self._is_within_heathrow(ride):
            return False
        names = {self._get_station(call).name for call in ride.station_ids}
        return not any(map(names.issubset, self._corridors))

    def _has_airport_fare(self, ride: Leg) -> bool:
        return ride.mode == "elizabeth" and self._crosses_airport_boundary(ride)

    def _crosses_airport_boundary(self, ride: Leg) -> bool:
        first, last = map(self._get_station, (ride.station_ids[0], ride.station_ids[-1]))
        return first.is_heathrow != last.is_heathrow

    def _is_within_heathrow(self, ride: Leg) -> bool:
        return all(self._get_station(call).is_heathrow for call in ride.station_ids)

    def _read_station(self, station_id: str) -> _FareStation:
        if not (matches := self._index.find_stations(RAIL_TIER, ID, normalize_code(station_id))):
            return _FareStation(station_id, frozenset(), 0, 0)
        columns, station = self._columns, matches[0]
        name, codes = columns.name[station], columns.codes[station]
        zone = columns.zone[station] or tariffs.get_national_rail_zone(codes)
        is_zonal = zone[:1].isdigit() and zone[-1].isdigit()
        if not is_zonal or name in self._data["unzoned_stations"]:
            zone = "0"
        return _FareStation(name, frozenset(codes), int(zone[0]), int(zone[-1]))


def _look_up_pence(
    tariff: LondonTariff, scale: str, low: int, high: int, is_peak: bool, notes: list[str]
) -> int:
    """Return the fare for zones `low` to `high`, appending to `notes` if it is inferred."""
    table, column = tariff["scales"][scale], int(not is_peak)
    zones = f"zone {low}" if low == high else f"zones {low} to {high}"
    if row := table.get(f"{low}-{high}"):
        if row[column] is None:
            raise NoFare(f"The sources disagree on the fare for {zones}.")
        return int(row[column])
    if high > LAST_RING_ZONE:
        raise NoFare(f"The data has no National Rail fares beyond zone {LAST_RING_ZONE}.")
    # Outside zone 1, every sampled fare depends only on the number of zones.
    for first in range(2, LAST_RING_ZONE + 1):
        if row := table.get(f"{first}-{first + high - low}"):
            notes.append(f"The fare for {zones} is inferred from another of as many zones.")
            return int(row[column])
    lower, upper = (table[f"{first}-{high}"][column] / 100 for first in (low + 1, 1))
    raise NoFare(
        f"The data has no National Rail fare for {zones}. It is from £{lower:.2f} to £{upper:.2f}."
    )


def _find_zones(calls: Sequence[_FareStation]) -> tuple[int, int]:
    """Return the smallest range of zones with all `calls`. Of two, the outer is the cheaper."""
    low = min(call.outer_zone for call in calls)
    return low, max(low, *(call.inner_zone for call in calls))


def _list_calls(rides: Sequence[Leg]) -> list[str]:
    """Return the station ids of `rides`, without a section ridden out and back for a change."""
    calls = list(rides[0].station_ids)
    for ride in rides[1:]:
        onward = ride.station_ids
        while len(calls) > 2 and len(onward) > 2 and calls[-2] == onward[1]:
            calls.pop()
            onward = onward[1:]
        calls += onward
    return calls
