"""GTFS-Realtime from files and URLs, against HTTP servers of the test's own on loopback."""

import gzip
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from toy_realtime import (
    build_alert,
    build_stop_update,
    build_trip_update,
    encode_message,
    to_timestamp,
)

from tubeplan import BadInput, Planner
from tubeplan.realtime.feed_sources import check_storable_url

NOON = "2024-02-14 12:00"
NOW = to_timestamp("11:55")
DELAY_UPDATE = build_trip_update("Red-0-720", build_stop_update("Ash", 180))
CANCELLED = build_trip_update("Red-0-720", relationship="CANCELED")


class FeedHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        reply = self.server.reply
        if callable(reply):
            reply = reply(self)
        if reply is not None:
            status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Return a function that starts a server. Its `reply` is a body, a tuple or a function."""
    servers = []
    monkeypatch.setattr("tubeplan.realtime.feed_sources.get_unix_time", lambda: NOW)
    monkeypatch.setattr("tubeplan.realtime.feed_sources.TIMEOUT_SECONDS", 1)
    for name in ("TUBEPLAN_REALTIME_HEADER", "TUBEPLAN_REALTIME_KEY"):
        monkeypatch.delenv(name, raising=False)

    def start_server(reply):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), FeedHandler))
        server.reply, server.requests, server.finished = reply, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/feed"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start_server
    for server in servers:
        server.finished.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def planner(toy):
    return toy.create_planner()


def plan(planner, source, **options):
    """Return the departure of the next train from Ash, and the notices."""
    result = planner.route("Ash", "Elm", at=NOON, model="exact", realtime=source, **options)
    return f"{result.optimum.legs[0].depart:%H:%M}", " ".join(result.notices)


def test_a_url_is_applied_and_reused_until_it_expires(planner, serve, monkeypatch):
    server = serve(encode_message(DELAY_UPDATE))
    assert plan(planner, server.url)[0] == plan(planner, server.url)[0] == "12:03"
    assert len(server.requests) == 1
    monkeypatch.setattr("tubeplan.planning.realtime.REPLY_LIFETIME_SECONDS", 0)
    new_planner = Planner("toy")
    assert plan(new_planner, server.url)[0] == "12:03"
    server.reply = encode_message()  # an empty FULL_DATASET replaces all earlier state
    assert plan(new_planner, server.url)[0] == "12:00"


def test_a_file_applies_whatever_today_is_and_is_read_again_when_rewritten(planner, tmp_path):
    (path := tmp_path / "updates.pb").write_bytes(encode_message(CANCELLED))
    assert plan(planner, path)[0] == "12:10"
    path.write_bytes(encode_message())
    assert plan(planner, path)[0] == "12:00"


def stall_response(handler):
    handler.server.finished.wait()


def trickle_headers(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    while not handler.server.finished.wait(0.05):
        handler.wfile.write(b"x")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (stall_response, "did not answer within 1 s"),
        (trickle_headers, "did not answer within 1 s"),
        (lambda handler: None, "connection failed"),
        ((503, {}, b"down"), "503 Service Unavailable"),
        ((302, {"Location": "/feed"}, b""), "302 Found"),
        (
            (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(2**21))),
            "over the limit of 1 MiB",
        ),
        (b"<html>Please log in</html>", "GTFS-Realtime"),
        (b"", "no GTFS-Realtime header"),
        (encode_message(CANCELLED)[:-3], "not a GTFS-Realtime message"),
        (encode_message(CANCELLED, timestamp=NOW - 91), "stale, at 91 s old"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_gives_the_timetable_and_a_notice(planner, serve, monkeypatch, reply, cause):
    monkeypatch.setattr("tubeplan.realtime.http_client.MAX_REPLY_BYTES", 2**20)
    departure, notices = plan(planner, serve(reply).url + "?key=s3cret")
    assert departure == "12:00"
    assert cause in notices
    assert "cancellations are missing" in notices
    assert "s3cret" not in notices


def test_one_failed_url_does_not_affect_another(planner, serve):
    urls = [serve((500, {}, b"")).url, serve(encode_message(DELAY_UPDATE)).url]
    assert plan(planner, urls)[0] == "12:03"


@pytest.mark.parametrize(
    ("age", "departure", "has_alert"),
    [(90, "12:03", True), (600, "12:00", True), (601, "12:00", False)],
)
def test_alerts_stay_fresh_longer_than_trip_updates(planner, serve, age, departure, has_alert):
    strike = build_alert("Strike today", {"route_type": 1}, effect="REDUCED_SERVICE")
    found, notices = plan(
        planner, serve(encode_message(DELAY_UPDATE, strike, timestamp=NOW - age)).url
    )
    assert (found, "Strike today" in notices) == (departure, has_alert)


def test_a_stale_entity_loses_its_times_but_not_its_cancellation(planner, serve):
    old = {"timestamp": NOW - 300}
    entities = (
        build_trip_update("Red-0-720", relationship="CANCELED", update=old),
        build_trip_update("Red-0-730", build_stop_update("Ash", 180), update=old),
    )
    departure, notices = plan(planner, serve(encode_message(*entities)).url)
    assert departure == "12:10"
    assert "the times of 1 trip update(s) over 90 s old" in notices


def test_a_key_is_sent_only_to_its_own_origin(planner, serve, monkeypatch):
    monkeypatch.setenv("TUBEPLAN_REALTIME_HEADER", "X-From-Environment: s3cret")
    monkeypatch.setenv("TUBEPLAN_REALTIME_KEY", "s3cret&more")
    other_server = serve(encode_message(DELAY_UPDATE))
    origin = serve(
        lambda h: (307, {"Location": other_server.url if h.path == "/moved" else "/moved"}, b"")
    )
    departure, notices = plan(
        planner, origin.url + "?key={key}", realtime_headers="X-Api-Key: s3cret"
    )
    assert departure == "12:03"
    assert [path for path, _ in origin.requests] == ["/feed?key=s3cret%26more", "/moved"]
    for _, headers in origin.requests:
        assert headers["X-Api-Key"] == headers["X-From-Environment"] == "s3cret"
    assert "s3cret" not in f"{other_server.requests[0][0]} {other_server.requests[0][1]} {notices}"


@pytest.mark.parametrize(
    ("source", "headers", "message"),
    [
        (None, "s3cret", "Name: value"),
        (None, "Key: s3cret\r\nHost: other", "Name: value"),
        ("ftp://127.0.0.1/feed?key=s3cret", (), "a file, or an http"),
        ("http:///feed?key=s3cret", (), "name a host"),
    ],
)
def test_a_bad_option_is_refused_without_its_key(planner, serve, source, headers, message):
    server = serve(b"")
    with pytest.raises(BadInput, match=message) as error:
        plan(planner, source or server.url, realtime_headers=headers)
    assert "s3cret" not in str(error.value)
    assert not server.requests


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1/f?api_key=s3cret", "http://me:s3cret@127.0.0.1/f"]
)
def test_a_url_with_a_key_cannot_be_stored(url):
    check_storable_url("http://127.0.0.1/f?api_key={key}&agency=1")
    with pytest.raises(BadInput, match="never stored") as error:
        check_storable_url(url)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("content", [None, b"", b"trip_id,delay\n", b"[1, 2]"])
def test_a_bad_file_is_refused_by_name(planner, tmp_path, content):
    path = tmp_path / "updates.pb"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(BadInput, match=r"updates\.pb"):
        plan(planner, path)


def test_live_uses_the_urls_stored_at_import(toy, cli, serve):
    server = serve(encode_message(DELAY_UPDATE))
    cli("network", "import", toy.write(), "--name", "stored", "--realtime", server.url)
    arguments = "route", "Ash", "Elm", "--network", "stored", "--at", NOON, "--json"
    assert not json.loads(cli(*arguments).stdout)["optimum"]["legs"][0]["realtime"]
    assert not server.requests
    assert json.loads(cli(*arguments, "--live").stdout)["optimum"]["legs"][0]["realtime"]


def test_live_with_no_stored_url_is_refused(planner):
    with pytest.raises(BadInput, match="--realtime URL"):
        planner.route("Ash", "Elm", at=NOON, live=True)


def test_a_command_with_no_realtime_option_imports_no_network_library(planner):
    program = f"""
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and print("USED", event))
from tubeplan.__main__ import main
sys.argv = ["tubeplan", "route", "Ash", "Elm", "--network", "toy", "--at", "{NOON}"]
sys.addaudithook(lambda event, arguments: event == "import" and print("LATE", arguments[0]))
print("EARLY", *sys.modules)
main()
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert "12:08" in output
    assert not [word for word in ("USED", "google", "httpx") if word in output]
