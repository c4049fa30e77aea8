"""TfL's Unified API. Used only for `--live` and `network update`."""

import json
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import Any

import httpx

from tubeplan.realtime.http_client import FetchError, fetch_bytes, run_concurrently

DEFAULT_URL = "https://api.tfl.gov.uk"
LIVE_TIMEOUT_SECONDS = 4.0
BACKOFF_SECONDS, MAX_RETRY_SECONDS = 0.5, 60
# TfL allows 50 requests a minute without a key, and 500 with one.
ANONYMOUS_GAP_SECONDS, KEYED_GAP_SECONDS = 1.25, 0.125
RATE_WINDOW_SECONDS = 60

_request_times: dict[str, deque[float]] = defaultdict(deque)  # by base URL, for the whole process
_request_lock = threading.Lock()


class TflClient:
    def __init__(self, timeout_seconds: float, attempts: int, rate_limited: bool = False) -> None:
        """With `rate_limited`, a request over TfL's limit fails without being sent."""
        self._url = os.environ.get("TUBEPLAN_TFL_URL", DEFAULT_URL).rstrip("/")
        key = os.environ.get("TFL_APP_KEY", "").strip()
        self.gap_seconds = KEYED_GAP_SECONDS if key else ANONYMOUS_GAP_SECONDS
        # In a header, so that no URL in a log can show it. Redirects are not followed.
        self._headers = {b"app_key": os.fsencode(key)} if key else {}
        self._http = httpx.Client()
        self._timeout, self._attempts, self._rate_limited = timeout_seconds, attempts, rate_limited

    def close(self) -> None:
        self._http.close()

    def get(self, path: str) -> Any:
        """Return the JSON at `path`, which may have a query. Retry after a transient failure."""
        for attempt in range(self._attempts - 1):
            try:
                return self._get_once(path)
            except FetchError as error:
                is_permanent = 300 <= error.status < 500 and error.status != 429
                if is_permanent or error.retry_seconds > min(MAX_RETRY_SECONDS, self._timeout):
                    raise
                time.sleep(max(error.retry_seconds, BACKOFF_SECONDS * 2**attempt))
        return self._get_once(path)

    def _get_once(self, path: str) -> Any:
        if self._rate_limited:
            self._count_request()
        try:
            return json.loads(
                fetch_bytes(self._http, self._url + path, self._headers, self._timeout)
            )
        except ValueError, RecursionError:
            raise FetchError("its reply was not valid JSON") from None
        except FetchError as error:
            if not self._headers or error.status not in (401, 403, 429):
                raise
            # TfL answers both a wrong key and too many requests with 429. The body says which.
            if error.status != 429 or b"invalid" in error.body.lower():
                raise FetchError("it refused the key in TFL_APP_KEY", 401) from None
            raise FetchError(f"{error}, so check TFL_APP_KEY", 429, error.retry_seconds) from None

    def _count_request(self) -> None:
        with _request_lock:
            times, now = _request_times[self._url], time.monotonic()
            while times and times[0] < now - RATE_WINDOW_SECONDS:
                times.popleft()
            if len(times) * self.gap_seconds >= RATE_WINDOW_SECONDS:
                cause = f"{len(times)} requests in a minute reach its rate limit"
                raise FetchError(cause, retry_seconds=RATE_WINDOW_SECONDS)
            times.append(now)


def fetch_concurrently[Key](paths: Mapping[Key, str]) -> dict[Key, Any]:
    """Return the JSON or the `FetchError` of each of `paths`, within `LIVE_TIMEOUT_SECONDS`."""
    with closing(TflClient(LIVE_TIMEOUT_SECONDS, attempts=2, rate_limited=True)) as client:
        tasks = {key: partial(client.get, path) for key, path in paths.items()}
        return run_concurrently(tasks, LIVE_TIMEOUT_SECONDS)
