"""Realtime data from files and URLs: keys, limits, failures and freshness."""

import codecs
import json
import os
import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

from tubeplan.errors import BadInput, quote_value
from tubeplan.realtime.gtfs_message import (
    SKIPPED,
    Message,
    TripRelationship,
    TripUpdate,
    decode_message,
)
from tubeplan.realtime.tfl_arrivals import ArrivalsReply, parse_arrivals
from tubeplan.realtime.tfl_status import StatusReply, parse_status

REALTIME, STATUS = "realtime", "status"  # the kinds of file
MAX_FILE_BYTES = 64 * 2**20
HEADER_VARIABLE, KEY_VARIABLE = "TUBEPLAN_REALTIME_HEADER", "TUBEPLAN_REALTIME_KEY"
KEY_PLACEHOLDER = "{key}"
TIMEOUT_SECONDS, MAX_REDIRECTS = 4.0, 5
MAX_TRIP_UPDATE_AGE_SECONDS, MAX_ALERT_AGE_SECONDS = 90, 600
MAX_ARRIVALS_AGE_SECONDS = 300  # TfL's cache alone makes a reply up to 90 s old
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)[ \t]*:[ \t]*([!-~][ -~]*)", re.ASCII)
_URL_SCHEME = re.compile(r"[a-zA-Z]{2,}:/")
_SECRET_PARAMETER = re.compile(r"key|token|secret|passw|auth|signature", re.IGNORECASE)


class FileVersion(NamedTuple):
    path: str
    kind: str
    modified: int
    size: int


def get_unix_time() -> int:
    return int(time.time())


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def get_host(url: str) -> str:
    """Return the host of `url`, which is all of it that may be printed: a key can be anywhere."""
    try:
        host = urlsplit(url).hostname
    except ValueError:
        host = None
    if not is_url(url) or not host or not host.isprintable():
        raise BadInput("A realtime URL must start with http:// or https:// and name a host.")
    return host


def check_storable_url(url: str) -> None:
    """Raise BadInput if `url` is invalid or appears to hold a key."""
    host, parts = get_host(url), urlsplit(url)
    if parts.username or any(
        _SECRET_PARAMETER.search(name) and value != KEY_PLACEHOLDER
        for name, value in parse_qsl(parts.query)
    ):
        raise BadInput(
            f"The realtime URL of {host} holds a key, which is never stored. "
            f"Write {KEY_PLACEHOLDER} in its place, and set {KEY_VARIABLE} when you plan."
        )


def parse_headers(lines: Sequence[str]) -> dict[bytes, bytes]:
    """Return the headers in `HEADER_VARIABLE`, one to a line, overridden by those in `lines`."""
    headers = {}
    for line in (*filter(str.strip, os.environ.get(HEADER_VARIABLE, "").splitlines()), *lines):
        if not (match := isinstance(line, str) and _HEADER.fullmatch(line.strip())):
            raise BadInput(
                f"Write --realtime-header and {HEADER_VARIABLE} as 'Name: value', in ASCII."
            )
        headers[match[1].lower().encode()] = match[2].encode()
    return headers


def get_file_version(path: object, kind: str) -> FileVersion:
    """Return a key that changes when `path` is rewritten. `kind` names it in an error."""
    if not isinstance(path, str | os.PathLike):
        raise BadInput(f"{quote_value(path)} is not the path of a {kind} file.")
    if _URL_SCHEME.match(name := os.fsdecode(path)):  # it may hold a key, so it is not quoted
        raise BadInput(
            f"A {kind} source must be a file" + ", or an http(s) URL" * (kind == REALTIME) + "."
        )
    try:
        status = os.stat(name)  # noqa: PTH116 (every query calls this, and Path is slower)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise BadInput(f"Cannot read the {kind} file {path}: {cause}.") from error
    return FileVersion(name, kind, status.st_mtime_ns ^ status.st_ino, status.st_size)


def read_file(version: FileVersion) -> Message | ArrivalsReply | StatusReply:
    """Return the content of a saved message or reply, which is never stale."""
    path, kind = version[:2]
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        return _decode_feed(content) if kind == REALTIME else parse_status(json.loads(content))
    except OSError as error:
        raise BadInput(f"Cannot read the {kind} file {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        expected = "GTFS-Realtime or TfL's arrivals" if kind == REALTIME else "a TfL status reply"
        raise BadInput(f"{path} is not {expected}: {error}.") from error


def _decode_feed(content: bytes) -> Message | ArrivalsReply:
    """Decode TfL's arrivals, which are a JSON array, or else a GTFS-Realtime message."""
    text = content.removeprefix(codecs.BOM_UTF8).strip()
    if text.startswith(b"[") and text.endswith(b"]"):
        return parse_arrivals(json.loads(content))
    return decode_message(content)


def fetch_feeds(
    urls: Sequence[str], header_lines: Sequence[str]
) -> tuple[list[Message | ArrivalsReply], list[str]]:
    """Return the fresh content of `urls`, and a notice of each failure or stale part."""
    import httpx

    from tubeplan.realtime.http_client import FetchError, fetch_bytes, run_concurrently

    hosts, headers = {url: get_host(url) for url in urls}, parse_headers(header_lines)
    key = quote(os.fsencode(os.environ.get(KEY_VARIABLE, "").strip()), safe="")
    if not key and any(KEY_PLACEHOLDER in url for url in urls):
        raise BadInput(f"A realtime URL has {KEY_PLACEHOLDER}, but {KEY_VARIABLE} is not set.")
    with httpx.Client() as client:
        fetch = partial(fetch_bytes, client, headers=headers, max_redirects=MAX_REDIRECTS)
        tasks = {
            url: partial(fetch, url.replace(KEY_PLACEHOLDER, key), timeout_seconds=TIMEOUT_SECONDS)
            for url in urls
        }
        replies = run_concurrently(tasks, TIMEOUT_SECONDS)
    feeds, notices, now = list[Message | ArrivalsReply](), [], get_unix_time()
    for url, reply in replies.items():
        try:
            if isinstance(reply, FetchError):
                raise reply
            feed, stale_parts = _decode_feed(reply), ""
            if isinstance(feed, Message):
                feed, stale_parts = drop_stale(feed, now)
            else:
                check_arrivals_age(feed, now)
        except (FetchError, ValueError, RecursionError) as error:
            notices.append(
                f"The realtime feed at {hosts[url]} is not used: {error}. "
                "Its delays and cancellations are missing from this answer."
            )
        else:
            feeds.append(feed)
            if stale_parts:
                notices.append(f"Ignored from the realtime feed at {hosts[url]}: {stale_parts}.")
    return feeds, notices


def _describe_age(seconds: int) -> str:
    return f"stale, at {f'{seconds} s' if seconds < 180 else f'{round(seconds / 60)} min'} old"


def check_arrivals_age(reply: ArrivalsReply, now: int) -> None:
    """Raise ValueError if `reply` is stale at the Unix time `now`."""
    if (age := now - (reply.timestamp or now)) > MAX_ARRIVALS_AGE_SECONDS:
        raise ValueError(f"its reply is {_describe_age(age)}")


def drop_stale(message: Message, now: int) -> tuple[Message, str]:
    """Return the fresh part of `message` and a description of the rest, or raise ValueError.

    An entity that is stale in a fresh message loses its times, but keeps its cancellations.
    """
    message = message._replace(timestamp=message.timestamp or now)
    age = now - (message.timestamp or now)
    staleness = _describe_age(age)
    if age > MAX_TRIP_UPDATE_AGE_SECONDS and message.trip_updates:
        if age <= MAX_ALERT_AGE_SECONDS and message.alerts:
            dropped = f"its delays and cancellations, which are {staleness}"
            return message._replace(trip_updates=[]), dropped
        raise ValueError(f"it is {staleness}")
    if age > MAX_ALERT_AGE_SECONDS:
        raise ValueError(f"it is {staleness}")
    updates, stale_count = [], 0
    for update in message.trip_updates:
        is_stale = now - (update.timestamp or now) > MAX_TRIP_UPDATE_AGE_SECONDS
        kept = _keep_cancellations(update) if is_stale else update
        stale_count += kept is not update
        updates += [kept] if kept else []
    dropped = f"the times of {stale_count} trip update(s) over {MAX_TRIP_UPDATE_AGE_SECONDS} s old"
    return message._replace(trip_updates=updates), dropped * bool(stale_count)


def _keep_cancellations(update: TripUpdate) -> TripUpdate | None:
    if update.trip.relationship in (TripRelationship.CANCELED, TripRelationship.DELETED):
        return update
    skipped = [each for each in update.stop_updates if each.relationship == SKIPPED]
    if skipped and update.trip.relationship == TripRelationship.SCHEDULED:
        return update._replace(stop_updates=skipped, delay=None)
    return None
