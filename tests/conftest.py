import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings
from toy_feed import ToyFeed
from typer.testing import CliRunner

from tubeplan import Planner
from tubeplan.cli.app import app

os.environ.setdefault("OMP_NUM_THREADS", "1")  # torch's threads only slow models this small
os.environ["TUBEPLAN_HOME"] = os.devnull  # for what loads before the `home` fixture
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Isolate each test from the user's data directory and from TfL's API."""
    monkeypatch.setenv("TUBEPLAN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TUBEPLAN_TFL_URL", "unset://")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.delenv("TFL_APP_KEY", raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def london():
    return Planner()


@pytest.fixture(scope="session")
def source_data():
    directory = Path(__file__).parents[2] / "shared/data"
    if not directory.is_dir():
        pytest.skip("the source data is not beside this checkout")
    return directory


@pytest.fixture
def toy(tmp_path):
    return ToyFeed(tmp_path)


@pytest.fixture
def cli():
    def run(*arguments, exit_code=0, **options):
        result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False, **options)
        assert result.exit_code == exit_code, result.output
        return result

    return run


@pytest.fixture
def tfl(monkeypatch):
    """Serve a mock of TfL's API on loopback. `respond(path)` returns the reply to a request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers))
            reply = server.respond(self.path.partition("?")[0])
            if reply == "stall":
                server.finished.wait()
                return
            body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            self.send_response(reply if isinstance(reply, int) else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.finished = [], threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("TUBEPLAN_TFL_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr("tubeplan.realtime.tfl_client.ANONYMOUS_GAP_SECONDS", 0)
    monkeypatch.setattr("tubeplan.realtime.tfl_client.BACKOFF_SECONDS", 0.001)
    yield server
    server.finished.set()
    server.shutdown()
    server.server_close()
