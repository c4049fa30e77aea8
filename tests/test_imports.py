"""The order of the packages. Imports under `TYPE_CHECKING` and inside functions count too."""

import ast
import graphlib
from pathlib import Path

import tubeplan

PACKAGE_ORDER = (
    "kernels", "timetable", "realtime", "places", "network", "routing", "models", "journeys",
    "output", "planning", "sources", "research", "cli", "__main__",
)  # fmt: skip


def list_imports():
    """Return each pair of tubeplan's modules where the first imports the second."""
    package = Path(tubeplan.__file__).parent
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
        if path.parent != package or path.stem != "__init__"  # it exports the API lazily
    }
    return [
        (module, imported)
        for module, path in paths.items()
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom)
        for imported in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        if imported in paths
    ]


def get_rank(module):
    package = module.split(".")[1]
    return PACKAGE_ORDER.index(package) if package in PACKAGE_ORDER else -1


def test_a_package_imports_only_from_those_before_it():
    assert [pair for pair in list_imports() if get_rank(pair[0]) < get_rank(pair[1])] == []


def test_there_is_no_import_cycle():
    sorter = graphlib.TopologicalSorter()
    for pair in list_imports():
        sorter.add(*pair)
    assert "tubeplan.cli.app" in sorter.static_order()
