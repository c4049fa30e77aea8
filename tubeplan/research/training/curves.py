"""A run's learning curves, as a table and as a plot."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from tubeplan.storage import write_atomically

LOSS = "loss"  # the mean on the training batches since the last point; the rest are validation


class Point(NamedTuple):
    stage: str
    step: int
    seconds: float  # since the run began
    measure: str
    value: float


def save_curves(points: Sequence[Point], directory: Path, model: str) -> None:
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([Point._fields, *points])
    write_atomically(directory / f"{model}.curves.csv", table.getvalue().encode())
    write_atomically(directory / f"{model}.curves.svg", _plot_curves(points, model))


def _plot_curves(points: Sequence[Point], model: str) -> bytes:
    """Return an SVG with a row for each stage, and a panel for each of its measures."""
    stages: dict[str, dict[str, list[Point]]] = {}
    for point in points:
        stages.setdefault(point.stage, {}).setdefault(point.measure, []).append(point)
    rows, columns = len(stages) or 1, max(map(len, stages.values()), default=1)
    figure = Figure((3.2 * columns, 2.4 * rows + 0.4), layout="constrained")
    figure.suptitle(model)
    for row, (stage, measures) in enumerate(stages.items()):
        for column, (measure, curve) in enumerate(measures.items(), 1):
            axes = figure.add_subplot(rows, columns, row * columns + column)
            values, is_loss = [point.value for point in curve], measure == LOSS
            axes.plot([point.step for point in curve], values, ".-", c="C0" if is_loss else "C1")
            axes.set_title(f"{'training' if is_loss else 'validation'} {measure}", size="medium")
            axes.set_xlabel(f"{stage}: step")
            axes.spines[["top", "right"]].set_visible(False)
            if 0 < 100 * min(values) < max(values):
                axes.set_yscale("log")
    return render_svg(figure)


def render_svg(figure: Figure) -> bytes:
    """Return `figure` as SVG that is the same on every run, with its text as text."""
    image = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tubeplan"}):
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
