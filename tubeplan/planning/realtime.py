"""The snapshot that a request's realtime options give. Only those options import this module."""

import gc
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from tubeplan.errors import BadInput
from tubeplan.planning.disruption import Disruptions
from tubeplan.planning.options import MAX_CACHED_SNAPSHOTS, to_tuple
from tubeplan.realtime import feed_sources, tfl_live
from tubeplan.realtime.builder import RealtimeData, build_snapshot
from tubeplan.realtime.feed_sources import REALTIME, STATUS, FileVersion
from tubeplan.realtime.gtfs_message import Message
from tubeplan.realtime.tfl_arrivals import ArrivalsReply
from tubeplan.realtime.tfl_status import StatusReply
from tubeplan.timetable.calendar import DAY_SECONDS, get_day_start
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.timetable import Timetable

REPLY_LIFETIME_SECONDS = 25  # for which a live reply is reused; shorter than `--watch` waits
ARRIVALS_HORIZON_SECONDS = 45 * 60  # TfL's arrivals are requested for no later departure
MAX_ARRIVAL_REQUESTS = 12  # at once
FIRST_FORMAT_WITH_IDS = 3
OLD_FORMAT_NOTICE = (
    "Realtime data is not applied: this network is stored in an older format, without the feed's "
    "ids. Realtime needs a new import, with 'tubeplan network import FEED --replace'."
)


class _Source:
    """The content of one file or fetch. It is hashed by identity, as part of a cache key."""

    def __init__(
        self,
        contents: Iterable[Message | ArrivalsReply | StatusReply] = (),
        notices: Sequence[str] = (),
        timed_out: bool = False,
    ) -> None:
        self.contents, self.notices, self.timed_out = list(contents), notices, timed_out
        self.expiry = time.monotonic() + REPLY_LIFETIME_SECONDS
        disruptions = (each for reply in self.select(StatusReply) for each in reply.disruptions)
        self.has_severe_delays = any(each.kind == "severely delayed" for each in disruptions)

    def select[Content](self, kind: type[Content]) -> list[Content]:
        return [content for content in self.contents if isinstance(content, kind)]


class RealtimeRequest(NamedTuple):
    """Everything that determines a snapshot."""

    sources: tuple[_Source, ...]
    step_free: bool
    estimate_span: tuple[int, int]
    fetches_arrivals: bool = False
    arrival_paths: frozenset[str] = frozenset()  # those already among `sources`


class RealtimeSources:
    """Reads and fetches realtime data for one timetable, and caches it and its snapshots."""

    def __init__(self, timetable: Timetable) -> None:
        self._timetable = timetable
        self._has_tfl_api = Capability.TFL_API in timetable.capabilities
        self._live: dict[object, _Source] = {}
        self._read_file = lru_cache(16)(self._parse_file)
        self._build = lru_cache(MAX_CACHED_SNAPSHOTS)(self._build_disruptions)

    def load(
        self, options: Mapping[str, Any], moment: datetime, step_free: bool
    ) -> RealtimeRequest:
        """Read the files of `options` and fetch their URLs, for a request at `moment`."""
        timetable, is_live = self._timetable, bool(options.get("live"))
        urls, sources = [*timetable.about.realtime_urls] * is_live, []
        for kind in (STATUS, REALTIME):  # each is also the name of its option
            for each in to_tuple(options.get(kind)):
                if kind == REALTIME and feed_sources.is_url(each):
                    urls.append(each)
                else:
                    sources.append(self._read_file(feed_sources.get_file_version(each, kind)))
        if urls:
            headers = to_tuple(options.get("realtime_headers"))
            sources.append(self._fetch_feeds(tuple(dict.fromkeys(urls)), headers))
        if is_live and self._has_tfl_api:
            sources.append(self._fetch_status(moment.date(), datetime.now(moment.tzinfo).date()))
        elif is_live and not urls:
            if timetable.source_format >= FIRST_FORMAT_WITH_IDS:
                raise BadInput(
                    "--live needs the London network, or one imported with --realtime URL. "
                    "Give a file or URL with --realtime instead."
                )
            sources.append(_OLD_FORMAT)
        span = 0, 0
        if any(source.has_severe_delays for source in sources):
            day_start = get_day_start(moment.date(), timetable.about.time_zone)
            span = day_start - DAY_SECONDS, day_start + 3 * DAY_SECONDS
        # After one timeout a second is likely, and would double the wait.
        fetches_arrivals = is_live and self._has_tfl_api and not sources[-1].timed_out
        return RealtimeRequest(tuple(dict.fromkeys(sources)), step_free, span, fetches_arrivals)

    def get_disruptions(self, request: RealtimeRequest) -> Disruptions:
        return self._build(*request[:3])

    def add_arrivals(
        self, request: RealtimeRequest, calls: Iterable[tuple[int, int, int]]
    ) -> RealtimeRequest:
        """Return `request` with TfL's arrivals for `calls`, or unchanged if it needs no more.

        Each of `calls` is a station, a line and a Unix time. The first have priority.
        """
        now = feed_sources.get_unix_time()
        paths = [
            path
            for station, line, when in (calls if request.fetches_arrivals else ())
            if abs(when - now) <= ARRIVALS_HORIZON_SECONDS
            for path in tfl_live.list_arrival_paths(self._timetable, station, line)
            if path not in request.arrival_paths
        ]
        if not (paths := list(dict.fromkeys(paths))[:MAX_ARRIVAL_REQUESTS]):
            return request
        sources = self._fetch_arrivals(paths)
        return request._replace(
            sources=(*request.sources, *sources),
            fetches_arrivals=not any(source.notices for source in sources),
            arrival_paths=request.arrival_paths.union(paths),
        )

    def _parse_file(self, version: FileVersion) -> _Source:
        return _Source([feed_sources.read_file(version)])

    def _get_cached_reply(self, key: object) -> _Source | None:
        """Return the cached reply for `key`, after dropping all that have expired."""
        now = time.monotonic()
        self._live = {
            each: source for each, source in list(self._live.items()) if source.expiry > now
        }
        return self._live.get(key)

    def _fetch_feeds(self, urls: tuple[str, ...], header_lines: tuple[str, ...]) -> _Source:
        key = urls, *feed_sources.parse_headers(header_lines).items()
        if not (source := self._get_cached_reply(key)):
            source = self._live[key] = _Source(*feed_sources.fetch_feeds(urls, header_lines))
        return source

    def _fetch_status(self, day: date, today: date) -> _Source:
        key = max(day, today), today
        if not (source := self._get_cached_reply(key)):
            replies, failures, timed_out = tfl_live.fetch_status(self._timetable, day, today)
            notices = tfl_live.describe_failures(failures)
            source = self._live[key] = _Source(replies.values(), notices, timed_out)
        return source

    def _fetch_arrivals(self, paths: Collection[str]) -> list[_Source]:
        sources = {path: source for path in paths if (source := self._get_cached_reply(path))}
        if missing := [path for path in paths if path not in sources]:
            replies, failures, _ = tfl_live.fetch_arrivals(missing)
            for path in missing:
                notices = tfl_live.describe_failures(
                    {"arrivals": failures[path]} if path in failures else {}
                )
                contents = [replies[path]] if path in replies else []
                sources[path] = self._live[path] = _Source(contents, notices)
        return [sources[path] for path in paths]

    def _build_disruptions(
        self, sources: tuple[_Source, ...], step_free: bool, estimate_span: tuple[int, int]
    ) -> Disruptions:
        if self._build.cache_info().misses > MAX_CACHED_SNAPSHOTS + 1:
            gc.collect()  # an evicted snapshot is large, and its networks have reference cycles
        merged = _Source(content for source in sources for content in source.contents)
        messages = merged.select(Message)
        if len(messages) < len(merged.contents) and not self._has_tfl_api:
            raise BadInput("TfL's status and arrivals apply only to the London network.")
        notices = [notice for source in sources for notice in source.notices]
        if messages and self._timetable.source_format < FIRST_FORMAT_WITH_IDS:
            messages, notices = [], [*notices, OLD_FORMAT_NOTICE]
        data = RealtimeData(
            messages, merged.select(ArrivalsReply), merged.select(StatusReply), notices
        )
        snapshot = build_snapshot(self._timetable, data, step_free, estimate_span)
        return Disruptions(self._timetable, snapshot)


_OLD_FORMAT = _Source(notices=[OLD_FORMAT_NOTICE])
