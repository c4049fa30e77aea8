"""Benchmark rows as terminal tables."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from tubeplan.output.page import Page, format_count

FILE_WIDTH = 200  # in a pipe or a file, no table is split
_PERCENT, _TENTHS, _PLAIN = "{:.2%}".format, "{:.1f}".format, str
# The heading and format of each measure, in the order shown.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "bucket": ("length", _PLAIN),
    "beam": ("beam", _PLAIN),
    "alpha": ("alpha", "{:g}".format),
    "pairs": ("pairs", "{:,}".format),
    "success": ("arrive", _PERCENT),
    "ratio": ("ratio", "{:.5f}".format),
    "optimal": ("optimal", _PERCENT),
    "optimal_interval": ("95% interval", lambda ends: f"{ends[0]:.1%}-{ends[1]:.1%}"),
    "mean_excess_seconds": ("mean excess s", "{:.1f}".format),
    "worst_excess_seconds": ("worst excess s", "{:.0f}".format),
    "label_match": ("label match", _PERCENT),
    "in_beam": ("in beam", _PERCENT),
    "hierarchical": ("hierarchical", _PERCENT),
    "expansion_failures": ("not expanded", _PERCENT),
    "wrong_routes": ("wrong route", _PERCENT),
    "branch_ambiguity": ("wrong branch", _PERCENT),
    "unlabelled_routes": ("not labelled", _PERCENT),
    "step_accuracy": ("step accuracy", _PERCENT),
    "value_error_seconds": ("value error s", "{:.3f}".format),
    "alternatives": ("alternatives", _PLAIN),
    "alternatives_found": ("found", _PERCENT),
    "mean_error_minutes": ("mean error min", "{:.2f}".format),
    "within_3_minutes": ("within 3 min", _PERCENT),
    "same_lines": ("same lines", _PERCENT),
    "journeys": ("journeys", "{:,}".format),
    "planned_minutes": ("planned min", _TENTHS),
    "expected_minutes": ("expected min", _TENTHS),
    "real_minutes": ("real min", _TENTHS),
    "minutes_saved": ("min saved", _TENTHS),
    "saved_interval": ("95% interval", lambda ends: f"{ends[0]:.1f} to {ends[1]:.1f}"),
    "earlier_minutes": ("leaves earlier", _TENTHS),
    "missed": ("missed a change", "{:.1%}".format),
    "missed_ratio": ("of optimum's", "{:.2f}".format),
    "missed_interval": ("95% interval", lambda ends: f"{ends[0]:.2f} to {ends[1]:.2f}"),
    "within_allowance": ("within allowance", "{:.1%}".format),
    "observations": ("observed times", "{:,}".format),
    "crps_minutes": ("CRPS min", "{:.3f}".format),
    "crps_gain": ("below pooled", "{:.1%}".format),
    "under_p90": ("under p90", "{:.1%}".format),
    "cancelled": ("calls cancelled", _PERCENT),
    "cancelled_forecast": ("forecast cancelled", _PERCENT),
    "seconds": ("seconds", "{:.3g}".format),
    "peak_mib": ("peak MiB", "{:.0f}".format),
    "peer": ("beside", _PLAIN),
    "peer_seconds": ("its seconds", "{:.3g}".format),
}
_BUCKET_MEASURES = ("pairs", "success", "ratio", "optimal", "label_match", "in_beam")


def show_report(report: dict[str, Any]) -> None:
    show_rows(report["rows"], buckets=True)
    page = Page()
    page.add(report["hardware"], "Measured on: ")
    if days := report.get("days"):
        page.add(f"{format_count(len(days), 'day')}, {days[0]} to {days[-1]}", "Replayed: ")
    if plot_path := report.get("plot"):
        page.add(plot_path, "Calibration plot: ")
    for note in report["left_out"]:
        page.add(note, "Left out: ")
    page.show()


def show_rows(rows: Sequence[dict[str, Any]], *, buckets: bool = False) -> None:
    page = Page()
    if not page.console.is_terminal and "COLUMNS" not in os.environ:
        page.console.width = FILE_WIDTH
    tables: list[Table | Text] = []
    # A control, such as "untrained change", is shown with its model.
    groups: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        title = ", ".join(filter(None, [row["model"].split()[-1], row.get("weights")]))
        if "control" in row:
            row = row | {"scenario": f"  control: {row['control']}"}
        if "hierarchical" not in row:  # for a default model, these only repeat other measures
            row = row | {"expansion_failures": None, "wrong_routes": None}
        groups.setdefault(title, []).append(row)
    for model, model_rows in groups.items():
        tables += _build_tables(model, model_rows, page.console.width)
        largest = max(model_rows, key=lambda row: (row.get("pairs") or 0, -(row.get("beam") or 0)))
        for key, unit in (("by_length", "stations"), ("by_legs", "trains")):
            if buckets and largest.get(key):
                parts = [
                    {"scenario": part["bucket"]} | {k: part.get(k) for k in _BUCKET_MEASURES}
                    for part in largest[key]
                ]
                title = (
                    f"{model}, {largest['scenario']}, beam {largest['beam']}, by number of {unit}"
                )
                tables += _build_tables(title, parts, page.console.width)
    page.show(*tables)


def _build_tables(title: str, rows: Sequence[dict[str, Any]], width: int) -> Iterator[Table | Text]:
    """Yield `title`, then as many tables as the columns of `rows` need to fit in `width`."""
    keys = [key for key in _COLUMNS if any(row.get(key) is not None for row in rows)]
    headings = {key: _COLUMNS[key][0].replace(" ", "\n", 1) for key in keys}
    cells = {
        key: ["" if row.get(key) is None else _COLUMNS[key][1](row[key]) for row in rows]
        for key in keys
    }
    widths = {key: 2 + max(map(len, [*headings[key].split("\n"), *cells[key]])) for key in keys}
    repeated = [key for key in keys if key in ("beam", "alpha")]
    available_width = width - min(max(len(row["scenario"]) for row in rows), width // 3) - 2
    parts: list[list[str]] = [[]]
    for key in (key for key in keys if key not in repeated):
        if (
            parts[-1]
            and sum(widths[each] for each in (*repeated, *parts[-1], key)) > available_width
        ):
            parts.append([])
        parts[-1].append(key)
    yield Text(title, "bold")
    for part_keys in parts:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        table.add_column("", overflow="fold")
        for key in (*repeated, *part_keys):
            table.add_column(headings[key], justify="right", no_wrap=True)
        for index, row in enumerate(rows):
            if any(cells[key][index] for key in part_keys):
                table.add_row(
                    row["scenario"], *(cells[key][index] for key in (*repeated, *part_keys))
                )
        yield from (table, Text())
