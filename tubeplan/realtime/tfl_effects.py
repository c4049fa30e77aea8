"""TfL's disruptions, resolved against a timetable."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from tubeplan.errors import quote_value
from tubeplan.realtime.closure import Closure
from tubeplan.realtime.closure_text import parse_closed_segments
from tubeplan.realtime.effects import Effect, Selector
from tubeplan.realtime.tfl_ids import find_line, find_stations
from tubeplan.realtime.tfl_status import Disruption, StatusReply
from tubeplan.timetable.periods import get_time_period, list_time_periods
from tubeplan.timetable.text import normalize_name
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.track import Segment, get_track
from tubeplan.timetable.trips import INBOUND, NO_PICKUP, OUTBOUND

DIRECTIONS = {"inbound": INBOUND, "outbound": OUTBOUND}


def resolve_status(
    timetable: Timetable, replies: Sequence[StatusReply], step_free: bool
) -> tuple[list[Effect], list[str]]:
    """Return the effects of `replies`, and notices of what was ignored."""
    resolver = _Resolver(timetable, step_free)
    effects = [
        effect
        for reply in replies
        for disruption in reply.disruptions
        for effect in resolver.resolve(disruption)
    ]
    return effects, [*(notice for reply in replies for notice in reply.notices), *resolver.notices]


class _Resolver:
    def __init__(self, timetable: Timetable, step_free: bool) -> None:
        self._timetable, self._step_free = timetable, step_free
        self.notices: list[str] = []

    def resolve(self, disruption: Disruption) -> Iterator[Effect]:
        resolve = self._resolve_line if disruption.line else self._resolve_station
        if not (effect := resolve(disruption)):
            return
        if not disruption.periods:
            yield effect
        time_zone = self._timetable.about.time_zone
        for period in disruption.periods:
            start, end = int(period.start.timestamp()), int(period.end.timestamp())
            if effect.closures and not period.is_planned:  # a fault lasts for its service day
                day = get_time_period(max(start, end - 60), time_zone).day
                end = list_time_periods(day, time_zone)[-1].end
            yield effect.restrict_to(start, end)

    def _find_line(self, line_id: str) -> int | None:
        if (line := find_line(self._timetable, line_id)) is None:
            self.notices.append(f"Ignored TfL's status of the unknown line {quote_value(line_id)}.")
        return line

    def _select_stations(self, stations: Iterable[int]) -> tuple[Selector, ...]:
        stops = frozenset(
            stop for station in stations for stop in self._timetable.stops_at[station]
        )
        return (Selector(stops=stops),) if stops else ()

    def _resolve_line(self, disruption: Disruption) -> Effect | None:
        if (line := self._find_line(disruption.line)) is None:
            return None
        timetable, lines = self._timetable, frozenset([line])
        name, quotation = timetable.lines[line].name, f'TfL says: "{disruption.text}"'
        affected = find_stations(timetable, disruption.stops)
        stations = affected.union(
            *(find_stations(timetable, section) for section in disruption.sections)
        )
        if disruption.kind in ("delayed", "severely delayed"):
            return Effect(
                text=disruption.text,
                selectors=(
                    Selector(lines, section=stations if len(stations) > 1 else frozenset()),
                ),
                is_severe_delay=disruption.kind == "severely delayed",
            )
        if disruption.kind == "suspended":
            segments = self._find_closed_segments(line, disruption)
            state = (
                f"Part of the {name} line is closed"
                if segments
                else f"Avoiding the whole {name} line"
            )
            return Effect(
                closures=(Closure(lines, segments),),
                cause=f"a closure on the {name} line ({quotation})",
                notice=f"{state}. {quotation}",
            )
        if disruption.kind == "exit only":
            return self._close_station(disruption, [Closure(lines, stations=affected)], "exit only")
        if not self._step_free:
            return None
        served = frozenset(get_track(timetable, line).stations)
        text = normalize_name(disruption.text.removeprefix(f"{name} Line"))
        mentioned = frozenset(
            s for s in served if normalize_name(timetable.stations[s].name) in text
        )
        stations = affected or mentioned or stations or served
        return self._remove_step_free(disruption, [Closure(lines, stations=stations)], stations)

    def _find_closed_segments(self, line: int, disruption: Disruption) -> frozenset[Segment]:
        """Return the segments of its directed sections, else of its stops, else of its text."""
        timetable, track, segments = (
            self._timetable,
            get_track(self._timetable, line),
            set[Segment](),
        )
        for before, after in (hop for section in disruption.sections for hop in pairwise(section)):
            for start in find_stations(timetable, [before]):
                for end in find_stations(timetable, [after]):
                    segments |= {(start, end)} & track.segments or track.find_path_segments(
                        start, end
                    )
        stations = find_stations(timetable, disruption.stops)
        segments = segments or {each for each in track.segments if stations.issuperset(each)}
        return frozenset(segments or parse_closed_segments(timetable, line, disruption.text) or ())

    def _resolve_station(self, disruption: Disruption) -> Effect | None:
        timetable = self._timetable
        if not (stations := find_stations(timetable, disruption.stops)) and not disruption.lifts:
            return None
        if disruption.kind == "notice":
            return Effect(text=disruption.text, selectors=self._select_stations(stations))
        station_lines = frozenset(
            line for station in stations for line in timetable.lines_at[station]
        )
        lines = frozenset(
            i for i in station_lines if disruption.mode in ("", timetable.lines[i].mode)
        )
        closures = [Closure(lines, stations=stations)] if lines else []
        if disruption.directions:
            closures = [
                Closure(
                    frozenset([line]), stations=stations, direction=DIRECTIONS.get(direction, 0)
                )
                for line_id, direction in disruption.directions
                if (line := self._find_line(line_id)) is not None
            ]
        if disruption.kind == "exit only":
            return self._close_station(disruption, closures, "exit only")
        if disruption.kind == "closed":
            is_whole = lines == station_lines and not disruption.directions
            return self._close_station(disruption, closures, "shut" if is_whole else "partly shut")
        if not self._step_free:
            return None
        closures *= disruption.kind == "not step-free"
        return self._remove_step_free(disruption, closures, stations)

    def _close_station(
        self, disruption: Disruption, closures: Sequence[Closure], state: str
    ) -> Effect | None:
        if not closures or not closures[0].stations:
            return None
        if disruption.kind == "exit only":
            closures = [closure._replace(call_flags=NO_PICKUP) for closure in closures]
        name = self._timetable.stations[min(closures[0].stations)].name
        quotation = f'(TfL says: "{disruption.text}")'
        return Effect(
            closures=tuple(closures),
            cause=f"{name} being {state} {quotation}",
            notice=f"{name} is treated as {state} {quotation}.",
        )

    def _remove_step_free(
        self, disruption: Disruption, closures: Sequence[Closure], stations: Iterable[int]
    ) -> Effect:
        return Effect(
            closures=tuple(closures),
            broken_lifts=disruption.lifts,
            cause="lifts being out of service",
            text=disruption.text,
            selectors=self._select_stations(stations),
        )
