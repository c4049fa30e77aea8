"""Checks of London's rail service, which find the stations where trains are probably missing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product

from tubeplan.planning.service_gaps import ServiceGap
from tubeplan.sources.tfl.lines import RAIL_LINES
from tubeplan.sources.tfl.national_rail import CENTRE_CRS
from tubeplan.sources.tfl.runs import Train
from tubeplan.sources.tfl.stations import RAIL_ID_PREFIX
from tubeplan.sources.tfl.table import load_rail_table
from tubeplan.timetable.calendar import DAY_NAMES, HOUR_SECONDS, SATURDAY, SUNDAY
from tubeplan.timetable.geography import measure_distance
from tubeplan.timetable.records import Station

WEDNESDAY = 2
MIDDAY_HOURS = range(11, 14)
# The hours of each peak, and whether most passengers then travel towards the centre.
PEAKS = {"morning": (range(7, 10), True), "evening": (range(16, 19), False)}
MIN_PEAK_SHARE = 0.6  # of the midday trains in the same direction
WEEKEND_HOURS = range(9, 22)


def list_missing_services(stations: Mapping[str, Station]) -> Iterator[ServiceGap]:
    """Yield the gaps that london-rail.toml lists. `stations` is by stop id."""
    for entry in load_rail_table()["national_rail"]["missing"]:
        station_ids = [stations[RAIL_ID_PREFIX + code].id for code in entry["stations"]]
        hub_id = stations[RAIL_ID_PREFIX + entry["hub"]].id if "hub" in entry else ""
        hours = list(range(*entry.get("hours", (5, 24))))
        notice = f"This timetable lacks {entry['name']}, which may be quicker."
        yield ServiceGap(notice, station_ids, hub_id, hours=hours)


class ServiceCounts:
    """The hourly trains at each station that has only National Rail. `stations` is by stop id."""

    def __init__(self, trains: Sequence[Train], stations: Mapping[str, Station]) -> None:
        centre = stations[RAIL_ID_PREFIX + CENTRE_CRS]
        metres = {stop: measure_distance(station, centre) for stop, station in stations.items()}
        runs = {train.run for train in trains}
        tfl_ids = {stations[s].id for run in runs if run.line not in RAIL_LINES for s in run.stops}
        self._names = {station.id: station.name for station in stations.values()}
        # Keys are a station id, a weekday and an hour, and in `_directed_counts` a direction.
        self._call_counts: Counter[tuple[str, int, int]] = Counter()
        self._directed_counts: Counter[tuple[str, int, int, bool]] = Counter()
        for run, day, start, *_ in trains:
            if run.line not in RAIL_LINES or day not in (WEDNESDAY, SATURDAY, SUNDAY):
                continue
            keys = [
                (stations[stop].id, day, (start + offset) // HOUR_SECONDS)
                for stop, offset in zip(run.stops, run.departures, strict=True)
            ]
            self._call_counts.update(keys)
            for index, (stop, following) in enumerate(pairwise(run.stops)):
                is_inbound = metres[following] < metres[stop]
                # An inbound train counts where it departs, and an outbound one where it arrives.
                self._directed_counts[*keys[index + (not is_inbound)], is_inbound] += 1
        self._station_ids = sorted({key[0] for key in self._call_counts} - tfl_ids)

    def list_peak_gaps(self) -> Iterator[ServiceGap]:
        """Yield a gap where the peak has far fewer trains than midday, or under one an hour."""
        for station_id in self._station_ids:
            for peak, (hours, is_inbound) in PEAKS.items():
                peak_count, midday_count = (
                    sum(
                        self._directed_counts[station_id, WEDNESDAY, hour, is_inbound]
                        for hour in span
                    )
                    for span in (hours, MIDDAY_HOURS)
                )
                call_count = sum(self._call_counts[station_id, WEDNESDAY, hour] for hour in hours)
                if peak_count < MIN_PEAK_SHARE * midday_count or call_count < len(hours):
                    notice = (
                        f"This timetable probably lacks some of the {peak} peak's trains at "
                        f"{self._names[station_id]}."
                    )
                    yield ServiceGap(notice, [station_id], "", [*range(SATURDAY)], [*hours])

    def list_weekend_gaps(self) -> Iterator[ServiceGap]:
        """Yield a gap where a station has no trains in the daytime of a Saturday or a Sunday."""
        for station_id, day in product(self._station_ids, (SATURDAY, SUNDAY)):
            if not any(self._call_counts[station_id, day, hour] for hour in WEEKEND_HOURS):
                notice = (
                    f"This timetable has no {DAY_NAMES[day]} trains at {self._names[station_id]}. "
                    "It was sampled on one weekend, so check with National Rail."
                )
                yield ServiceGap(notice, [station_id], "", [day])
