import csv
import io
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tubeplan import Failure

AT = "2027-03-03 12:00"
CLEAN = "from,to,note\nBrixton,Euston,café\nKing's Cross,Bank,two\n"


@pytest.fixture
def batch(cli, tmp_path):
    def run(content, *arguments, exit_code=0):
        path = tmp_path / "pairs.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("batch", path, "--at", AT, *arguments, exit_code=exit_code)

    return run


def read_csv_output(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_other_columns_are_kept_beside_the_journey(batch, london):
    first, _ = read_csv_output(batch(CLEAN))
    minutes = london.route("Brixton", "Euston", at=AT).optimum.minutes
    assert (first["note"], first["lines"], first["minutes"]) == (
        "café",
        "Victoria",
        f"{minutes:.2f}",
    )


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n,,\r\n\r\n"),
        "My journeys,,\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "note,TO, From \ncafé,Euston,Brixton\ntwo,Bank,King\u2019s Cross\n",
    ],
    ids=[
        "semicolons",
        "utf-16",
        "spaces",
        "returns",
        "bom",
        "cp1252",
        "empty rows",
        "title",
        "sep",
        "order and case",
    ],
)
def test_spreadsheet_exports_are_read(batch, content):
    assert batch(content, "--json").stdout == batch(CLEAN, "--json").stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "'from' and 'to'"),
        ("from,to,to\n", "more than one"),
        (b"PK\x03\x04", "as CSV"),
    ],
)
def test_unusable_files_name_the_cause(batch, content, cause):
    assert cause in batch(content, exit_code=2).stderr


def test_another_encoding_is_named_and_can_be_chosen(batch):
    content = "from,to,note\nBank,Oval,Łódź\n".encode("cp1250")
    assert "WINDOWS-1252" in batch(content).stderr
    assert read_csv_output(batch(content, "--encoding", "cp1250"))[0]["note"] == "Łódź"
    assert "not an encoding" in batch(content, "--encoding", "klingon", exit_code=2).stderr


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
@example(["€3", " a, b", '"', "é", "\r", "\u2028\x85", "\ufeff", "<meta charset=latin-1>", "=1"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
def test_any_cell_round_trips(toy_batch, cells):
    content = io.StringIO()
    csv.writer(content).writerows([("note", "from", "to"), *((c, "Ash", "Elm") for c in cells)])
    lines = toy_batch(content.getvalue(), "--json").splitlines()
    assert [json.loads(line)["columns"]["note"] for line in lines] == cells
    rows = csv.DictReader(io.StringIO(toy_batch(content.getvalue()), newline=""))
    for cell, row in zip(cells, rows, strict=True):
        is_formula = cell[:1] in "\t\r" or cell.lstrip()[:1] in "=@+-"
        assert row["note"] == cell or (is_formula and row["note"] == f"'{cell}")


@pytest.fixture
def toy_batch(toy, cli):
    toy.import_timetable()

    def run(content, *arguments, exit_code=0):
        options = "--network", "toy", "--model", "exact", "--at", "2024-02-14 12:00"
        result = cli(
            "batch", "-", *options, *arguments, input=content.encode(), exit_code=exit_code
        )
        return result.stdout_bytes.decode()

    return run


def test_each_row_may_have_its_own_time(toy_batch):
    times = "2024-02-15 08:01,", ",2024-02-15 09:00", ",", "soon,", "08:00,09:00"
    content = "from,to,At,Arrive by\n" + "".join(f"Ash,Elm,{each}\n" for each in times)
    rows = list(csv.DictReader(io.StringIO(toy_batch(content, exit_code=1))))
    assert [(row["depart"], row["arrive"][11:16], row["minutes"]) for row in rows[:3]] == [
        ("2024-02-15T08:10:00+01:00", "08:18", "17.00"),
        ("2024-02-15T08:50:00+01:00", "08:58", "8.00"),
        ("2024-02-14T12:00:00+01:00", "12:08", "8.00"),
    ]
    assert "soon" in rows[3]["error"]
    assert "cannot be used with" in rows[4]["error"]


def test_output_does_not_depend_on_the_thread_count(toy_batch, monkeypatch):
    monkeypatch.setattr("tubeplan.planning.batch.BLOCK_ROWS", 8)
    ends = ["Elm", "Fen", "Atlantis", "Elm,extra", "Dale"]
    content = "id,from,to\n" + "".join(f"{n},Ash,{ends[n % 5]}\n" for n in range(130))
    output = toy_batch(content, "--jobs", 3, exit_code=1)
    assert output == toy_batch(content, "--jobs", 1, exit_code=1)
    assert len(output.splitlines()) == 131


def test_the_fare_is_that_of_route(batch, london):
    fare = london.route("Brixton", "Euston", at=AT).recommended.fare
    assert read_csv_output(batch(CLEAN))[0]["fare"] == f"{fare.amount:.2f}"


def test_duplicate_column_names_are_all_kept_in_json(toy_batch):
    result = json.loads(toy_batch("from,to,note,note,note_2\nAsh,Elm,a,b,c\n", "--json"))
    assert result["columns"] == {"note": "a", "note_3": "b", "note_2": "c"}


def test_a_missing_value_fails_its_own_row(london):
    pairs = np.array([["Bank", "Oval"], [None, "Oval"], ["Bank", np.nan]], object)
    failed = [isinstance(result, Failure) for result in london.batch(pairs, at=AT)]
    assert failed == [False, True, True]


def test_the_first_results_come_before_the_input_is_exhausted(london):
    pairs = iter([("Bank", "Oval")] * 1000)
    next(london.batch(pairs, at=AT, model="exact"))
    assert len(list(pairs)) > 500


def test_a_bad_row_does_not_affect_other_rows(batch):
    content = 'from,to\nAtlantis,Bank\n"Oval,Bank\nOval\nOval,Bank,Extra\nOval,Bank\n'
    rows = [json.loads(line) for line in batch(content, "--json", exit_code=1).stdout.splitlines()]
    assert [set(row) == {"from", "to", "error"} for row in rows] == [True] * 4 + [False]


def test_no_cell_can_run_as_a_formula(batch):
    rows = read_csv_output(
        batch("from,to,note\n=Qwxzzy(),Bank,@SUM(A1)\nOval,Bank,-1.5\n", exit_code=1)
    )
    assert (rows[0]["from"], rows[0]["note"], rows[1]["note"]) == (
        "'=Qwxzzy()",
        "'@SUM(A1)",
        "-1.5",
    )


def test_standard_input_and_the_change_model(cli):
    arguments = "batch", "-", "--model", "change", "--json", "--at", AT
    result = json.loads(cli(*arguments, input="from,to\nBrixton,Canary Wharf\n").stdout)
    assert len(result["journeys"]) > 1


def test_a_batch_keeps_its_order_and_equals_single_queries(london, monkeypatch):
    monkeypatch.setattr("tubeplan.planning.batch.BLOCK_ROWS", 3)
    pairs = [(a, b) for a in ("Oval", "Paddington", "Epping") for b in ("Bank", "Oval")]
    *results, failure = london.batch([*pairs, ("?", "Bank")], at=AT)
    assert results == [london.route(*pair, at=AT) for pair in pairs]
    assert isinstance(failure, Failure)
