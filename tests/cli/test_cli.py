import json
import os
import subprocess
import sys

import pytest
import typer

import tubeplan
from tubeplan.cli.app import app

AT = "--at", "2027-03-01 09:00"
COMMAND = sys.executable, "-m", "tubeplan"
WITHOUT_TORCH = (
    sys.executable,
    "-c",
    "import sys; sys.modules['torch'] = sys.modules['torch_geometric'] = None;"
    "from tubeplan.__main__ import main; main()",
)


def run_process(*arguments, **environment):
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment)


@pytest.mark.parametrize("command", ["route", "itinerary"])
def test_the_json_result(cli, command):
    result = json.loads(
        cli(command, "edgware", "high barnet", *AT, "--modes", "tube", "--json").stdout
    )
    assert (result["from"], result["to"]) == ("Edgware", "High Barnet")
    assert (result["service"], result["notices"]) == ("weekday 07:00-10:00", [])
    assert (result["optimum_method"], result["typical"]["method"]) == ("raptor", "floyd-warshall")
    assert result["optimum"]["depart"].startswith("2027-03-01T09:0")
    assert result["optimum"]["arrive"].endswith("+00:00")
    journey = result["journeys"][0]
    assert (journey["changes"], journey["minutes"]) == (1, result["optimum"]["minutes"])
    assert (journey["legs"][0]["lines"], journey["legs"][0]["direction"]) == (
        ["Northern"],
        "southbound",
    )
    parts = [leg[f"{part}_minutes"] for leg in journey["legs"] for part in ("walk", "wait", "ride")]
    assert sum(parts) == pytest.approx(journey["minutes"], abs=0.01)


@pytest.mark.parametrize("columns", [50, 80, 120])
@pytest.mark.parametrize(
    "arguments",
    [
        ("route", "Heathrow T5", "Woolwich Arsenal", "--step-free", *AT),
        ("itinerary", "Paddington", "Tower Gateway", *AT),
        ("reach", "Bank", "--within", "20", *AT),
        ("stations",),
        ("departures", "Baker Street", *AT),
        ("network", "info"),
    ],
)
def test_output_fits_the_terminal_and_is_plain_in_a_pipe(cli, columns, arguments):
    output = cli(*arguments, env={"COLUMNS": str(columns)}).stdout
    assert 20 < max(map(len, output.splitlines())) <= columns
    assert "\x1b" not in output


def test_line_colours_unless_no_color(cli):
    def get_output(**overrides):
        environment = {
            "FORCE_COLOR": "1",
            "COLORTERM": "truecolor",
            "TERM": "xterm",
            "NO_COLOR": None,
        }
        return cli("route", "Brixton", "Euston", *AT, env=environment | overrides).stdout

    assert "3;155;229" in get_output()
    assert "3;155;229" not in get_output(NO_COLOR="1")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("route", "Bank", "bank"), 0, "already there"),
        (("route", "Bank", "Tate"), 2, "Did you mean"),
        (("route", "Bank", "Oval", "--beam", "0"), 2, "from 1 to 100"),
        (("itinerary", "Bank", "Oval", "--beam", "1000000"), 2, "from 1 to 100"),
        (("route", "Bank", "Oval", "--at", "2027-02-30"), 2, "day"),
        (("route", "Bank", "Oval", "--modes", "zeppelin"), 2, "not a mode"),
        (("route", "Bank", "Oval", "--prefer", "scenic"), 2, "Cannot prefer"),
        (("route", "Bank", "Oval", "--model", "change"), 2, "must be one of"),
        (("route", "Bank", "Oval", "--network", "mars"), 2, "No network"),
        (("route", "Bank", "Oval", "--status", "absent.json"), 2, "Cannot read"),
        (("route", "Bank", "Oval", *AT, "--map", "absent/map.svg"), 2, "Cannot write"),
        (
            ("route", "Bank", "Epping", *AT, "--modes", "tube", "--avoid-line", "central"),
            1,
            "blocked by",
        ),
        (("reach", "Bank", "--within", "nan"), 2, "must be a number"),
        (("stations", "😀"), 2, "No station"),
        (("train", "--profile", "huge"), 2, "dev or full"),
        (("train", "--device", "abacus"), 2, "abacus"),
        (("bench", "--only", "luck"), 2, "no part"),
        (("--version",), 0, tubeplan.__version__),
    ],
)
def test_messages_and_exit_codes(cli, arguments, code, message):
    assert message in cli(*arguments, exit_code=code).output


def list_command_paths(group, path=()):
    yield path
    for name, command in getattr(group, "commands", {}).items():
        yield from list_command_paths(command, (*path, name))


@pytest.mark.parametrize(
    "path", list(list_command_paths(typer.main.get_command(app))), ids=" ".join
)
def test_every_help_has_an_example(cli, path):
    assert " ".join(["tubeplan", *path]) in cli(*path, "--help").stdout.partition("Example")[2]


@pytest.mark.parametrize(
    ("words", "expected"),
    [("route Cockf", "Cockfosters"), ("route --avoid-line Pic", "Piccadilly")],
)
def test_shell_completion(words, expected):
    variables = {"COMP_WORDS": f"tubeplan {words}", "COMP_CWORD": str(len(words.split()))}
    assert (
        run_process(*COMMAND, _TUBEPLAN_COMPLETE="complete_bash", **variables).stdout.strip()
        == expected
    )


def test_queries_need_no_torch_and_no_writable_home(tmp_path):
    (blocked := tmp_path / "file").touch()
    for command in ("route", "itinerary"):
        completed = run_process(
            *WITHOUT_TORCH, command, "Oval", "Bank", *AT, TUBEPLAN_HOME=str(blocked / "x")
        )
        assert (completed.returncode, completed.stderr) == (0, "")


def test_without_torch_other_commands_say_what_to_install():
    for arguments in (["train"], ["route", "Oval", "Bank", "--model", "gat-station"]):
        completed = run_process(*WITHOUT_TORCH, *arguments)
        assert completed.returncode == 2
        assert "train extra" in completed.stderr


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    completed = subprocess.run([*COMMAND, "stations"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (completed.returncode, completed.stderr) == (141, b"")


@pytest.mark.parametrize("arguments", ["route Oval Bank", "--help"])
@pytest.mark.parametrize("stream", [">&-", ">/dev/full"])
def test_a_closed_or_full_stream_gives_a_one_line_error(arguments, stream):
    completed = run_process("sh", "-c", f"'{sys.executable}' -m tubeplan {arguments} {stream}")
    assert (completed.returncode, len(completed.stderr.splitlines())) == (2, 1)


@pytest.mark.parametrize("module", ["typer", "numpy._core._multiarray_umath", "rich"])
def test_ctrl_c_during_an_import_is_quiet(module):
    program = f"""
import sys
class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            raise KeyboardInterrupt
sys.meta_path.insert(0, Interrupter())
from tubeplan.__main__ import main; main()"""
    completed = run_process(sys.executable, "-c", program, "route", "Oval", "Bank")
    assert (completed.returncode, completed.stderr.strip()) == (130, "")


def test_ctrl_c_is_quiet(cli, monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("tubeplan.planning.planner.load_network", raise_interrupt)
    assert not cli("route", "Oval", "Bank", exit_code=130).output.strip()


def test_concurrent_queries(london):
    arguments = *COMMAND, "route", "Oval", "Epping", *AT, "--json"
    running = [subprocess.Popen(arguments, stdout=subprocess.PIPE) for _ in range(3)]
    minutes = {json.loads(each.communicate()[0])["optimum"]["minutes"] for each in running}
    assert minutes == {london.route("Oval", "Epping", at=AT[1]).optimum.minutes}


def test_a_query_imports_no_slow_library():
    completed = run_process(
        sys.executable, "-X", "importtime", "-m", "tubeplan", "itinerary", "Oval", "Epping", *AT
    )
    imported = {line.rpartition("| ")[2].strip() for line in completed.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "scipy", "polars", "httpx", "google", "dateutil", "numpy.ma"}
    assert "tubeplan.cli.analysis" not in imported


@pytest.mark.torch
def test_a_command_that_loads_torch_writes_nothing_to_standard_error():
    process = run_process(*COMMAND, "route", "Oval", "Bank", "--model=gat-next-hop", *AT)
    assert (process.returncode, process.stderr) == (0, "")
