"""The examples, signatures and links in the docs."""

import ast
import doctest
import inspect
import re
import shlex
from annotationlib import Format
from operator import attrgetter
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import tubeplan
from tubeplan.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SIGNATURE_PAGES = ["analysis.md", "api.md", "accessibility.md"]


def list_blocks(language):
    fenced = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in fenced.findall(page.read_text("utf-8"))]


@pytest.mark.parametrize(
    "block", list_blocks("console"), ids=lambda block: block.partition("\n")[0]
)
def test_console_examples_match_the_output(block):
    command, _, expected = block.partition("\n")
    arguments = shlex.split(command.removeprefix("$ tubeplan "))
    assert CliRunner().invoke(app, arguments, env={"COLUMNS": "80"}).output == expected


@pytest.mark.parametrize(
    "line", re.findall(r"(?m)(?:^|&& )tubeplan (.*)", "".join(list_blocks("sh")))
)
def test_commands_parse(line):
    command, arguments = typer.main.get_command(app), shlex.split(line, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    assert not command.make_context("tubeplan", arguments).args


def list_signatures():
    """Return each call in the first column of a table in `SIGNATURE_PAGES`."""
    text = "".join((ROOT / "docs" / name).read_text("utf-8") for name in SIGNATURE_PAGES)
    cells = re.findall(r"(?m)^\| (`.*?) \|", text)
    calls = re.findall(r"`([\w.]+\([^`]*\))`", " ".join(cells))
    return [call for call in calls if not call.endswith("(...)")]


@pytest.mark.parametrize("call", list_signatures(), ids=lambda call: call.partition("(")[0])
def test_documented_signatures_match_the_code(call):
    name, parameters = call.removesuffix(")").split("(", 1)
    function = attrgetter(re.sub(r"^\.", "Planner.", name))(tubeplan)
    signature = inspect.signature(function, annotation_format=Format.STRING)
    actual = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "report", "progress")  # the CLI's progress callback
    ]
    documented, expected = (
        ast.unparse(ast.parse(f"def call{text}: ..."))
        for text in (f"({parameters})", inspect.Signature(actual))
    )
    assert documented == expected


def test_python_examples():
    results = doctest.testfile(str(ROOT / "docs/api.md"), module_relative=False, encoding="utf-8")
    assert results.attempted
    assert not results.failed


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)
