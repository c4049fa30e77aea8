"""HTTP GET with a deadline and a size limit. Import it only when a request is to be made."""

import threading
import time
from collections.abc import Callable, Mapping

import httpx

from tubeplan.errors import TubeplanError

MAX_REPLY_BYTES = 64 * 2**20
ERROR_BODY_BYTES = 1024


class FetchError(TubeplanError):
    """A failed request. Its message holds no URL, no header and nothing that the server sent."""

    def __init__(
        self, cause: str, status: int = 0, retry_seconds: float = 0, body: bytes = b""
    ) -> None:
        super().__init__(cause)
        self.status, self.retry_seconds, self.body = status, retry_seconds, body


class FetchTimeout(FetchError):
    def __init__(self, timeout_seconds: float) -> None:
        super().__init__(f"it did not answer within {timeout_seconds:g} s")


def fetch_bytes(
    client: httpx.Client,
    url: str,
    headers: Mapping[bytes, bytes],
    timeout_seconds: float,
    max_redirects: int = 0,
) -> bytes:
    """Return the body of `url`. `headers` are dropped at a redirect to another origin."""
    deadline = time.monotonic() + timeout_seconds
    try:
        target = httpx.URL(url)
        for _ in range(max_redirects + 1):
            with client.stream("GET", target, headers=headers, timeout=timeout_seconds) as reply:
                if reply.status_code == httpx.codes.OK:
                    return _read_body(reply, deadline)
                error = _build_status_error(reply)
                if not reply.next_request:
                    break
                if _get_origin(reply.next_request.url) != _get_origin(target):
                    headers = {}
                target = reply.next_request.url
        raise error
    except httpx.TimeoutException:
        raise FetchTimeout(timeout_seconds) from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise FetchError(f"the connection failed with {type(error).__name__}") from None


def run_concurrently[Key, Value](
    tasks: Mapping[Key, Callable[[], Value]], timeout_seconds: float
) -> dict[Key, Value | FetchError]:
    """Return each task's result or `FetchError`, within `timeout_seconds` in all.

    httpx's timeout covers neither name resolution nor headers that arrive slowly. So the tasks run
    on daemon threads, which unlike an executor's do not delay the interpreter's exit.
    """
    results: dict[Key, Value | FetchError] = {}

    def run_task(key: Key) -> None:
        try:
            results[key] = tasks[key]()
        except FetchError as error:
            results[key] = error
        except RuntimeError, OSError:
            if time.monotonic() < deadline:  # later, its caller has closed the client
                raise

    deadline = time.monotonic() + timeout_seconds
    threads = [threading.Thread(target=run_task, args=(key,), daemon=True) for key in tasks]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return {key: results.get(key, FetchTimeout(timeout_seconds)) for key in tasks}


def _get_origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _read_body(reply: httpx.Response, deadline: float) -> bytes:
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if time.monotonic() > deadline:  # httpx's timeout restarts at each chunk
            raise httpx.ReadTimeout("")
        if len(body) > MAX_REPLY_BYTES:
            raise FetchError(f"its reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
    return bytes(body)


def _build_status_error(reply: httpx.Response) -> FetchError:
    status, retry_after = reply.status_code, reply.headers.get("Retry-After", "")
    return FetchError(
        f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip(),
        status,
        float(retry_after) if retry_after.isdecimal() else 0,
        next(reply.iter_bytes(ERROR_BODY_BYTES), b""),
    )
