"""National Rail trips made by repeating a sampled train every half hour. All are estimates."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from tubeplan.sources.tfl.lines import RAIL
from tubeplan.sources.tfl.recorded import HALF_HOUR_SECONDS, Call, RecordedTrip
from tubeplan.sources.tfl.stations import RAIL_ID_PREFIX
from tubeplan.sources.tfl.table import load_rail_table, parse_clock_seconds
from tubeplan.sources.tfl.topology import read_rows
from tubeplan.timetable.trips import INFERRED

type Hours = Mapping[str, Sequence[str]]  # by service, spans such as "07:00-10:00"


def read_pattern_trips(directory: Path) -> Iterator[RecordedTrip]:
    """Yield the trips of each pattern file in `directory` that london-rail.toml lists."""
    for source in load_rail_table()["national_rail"]["patterns"]:
        rows = read_rows(directory / source["file"])
        for (_, period), group in groupby(rows, lambda row: (row["pattern"], row["period"])):
            calls = tuple(
                Call(
                    RAIL_ID_PREFIX + row["crs"],
                    parse_clock_seconds(row["arrival"]),
                    parse_clock_seconds(row["departure"]),
                )
                for row in group
            )
            template = RecordedTrip("", source.get("line", RAIL), calls)
            reference = RAIL_ID_PREFIX + source.get("timed_at", "")
            time = next((c.departure for c in calls if c.stop == reference), template.start)
            yield from _repeat_trip(template, time, source["hours"][period])


def repeat_recorded_trips(trips: Sequence[RecordedTrip]) -> Iterator[RecordedTrip]:
    """Yield the repeats of the members of `trips` that london-rail.toml names."""
    for entry in load_rail_table()["national_rail"]["repeated"]:
        ends = tuple(RAIL_ID_PREFIX + code for code in entry["ends"])
        key = entry["service"], parse_clock_seconds(entry["start"]), ends
        for trip in trips:
            if (trip.service, trip.start, (trip.calls[0].stop, trip.calls[-1].stop)) == key:
                yield from _repeat_trip(trip, trip.start, entry["hours"])


def _repeat_trip(
    template: RecordedTrip, reference_time: int, hours: Hours
) -> Iterator[RecordedTrip]:
    """Yield `template` at each half-hour offset that puts `reference_time` within `hours`."""
    for service, spans in hours.items():
        for span in spans:
            first, last = map(parse_clock_seconds, span.split("-"))
            first += (reference_time - first) % HALF_HOUR_SECONDS
            for time in range(first, last, HALF_HOUR_SECONDS):
                trip = template.shift_times(time - reference_time)
                yield trip._replace(service=service, kind=INFERRED)
