"""Atomic writes, and the refusal to overwrite an input."""

import subprocess
import sys

import pytest

from tubeplan.storage import open_atomic_writer, write_atomically

KILLED_WRITER = """
import os, pathlib, sys
from tubeplan.storage import open_atomic_writer
with open_atomic_writer(pathlib.Path(sys.argv[1])) as file:
    file.write(b"partial")
    os._exit(9)
"""


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_the_next_write_removes_the_file_of_a_killed_one(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b"old")
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, path]).returncode == 9
    assert path.read_bytes() == b"old"
    (tmp_path / ".download.part").touch()
    write_atomically(tmp_path / "b.csv", b"new")
    assert list_names(tmp_path) == [".download.part", "a.csv", "b.csv"]


def test_a_write_keeps_the_file_of_a_concurrent_one(tmp_path):
    with open_atomic_writer(tmp_path / "a") as file:
        file.write(b"first")
        write_atomically(tmp_path / "b", b"second")
    assert [(tmp_path / name).read_bytes() for name in list_names(tmp_path)] == [
        b"first",
        b"second",
    ]


@pytest.mark.parametrize("link", ["", "symlink_to", "hardlink_to"])
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("a.csv", "matrix INPUT --out OUTPUT"),
        ("a.csv", "matrix other.csv INPUT --out OUTPUT"),
        ("a.geojson", "route Bank Oval --status INPUT --map OUTPUT"),
        ("a.geojson", "itinerary Bank Oval --status INPUT --map OUTPUT"),
        ("a.geojson", "reach Bank --status INPUT --map OUTPUT"),
        ("a.geojson", "meet Bank Oval --status INPUT --map OUTPUT"),
    ],
)
def test_a_command_does_not_overwrite_its_input(cli, tmp_path, name, command, link):
    (input_path := tmp_path / name).write_text("name\nBank\n")
    output_path = input_path.with_stem("link") if link else input_path
    if link:
        getattr(output_path, link)(input_path)
    paths = {"INPUT": input_path, "OUTPUT": output_path}
    result = cli(*(paths.get(word, word) for word in command.split()), exit_code=2)
    assert "would overwrite" in result.stderr
    assert input_path.read_text() == "name\nBank\n"
