"""The calibration plot of a replay."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from tubeplan.research.bench.metrics import Row
from tubeplan.research.delay.scores import LEVELS
from tubeplan.research.training.curves import render_svg

MIN_BIN_TRANSFERS = 20


def plot_calibration(rows: Sequence[Row], title: str) -> bytes:
    """Return an SVG of forecast against observed frequencies, for delays and for missed changes."""
    figure = Figure((8.4, 4.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    delays, misses = figure.subplots(1, 2)
    for index, row in enumerate(row for row in rows if "miss_calibration" in row):
        label, colour = row["scenario"].replace("$", r"\$"), f"C{index}"
        if "calibration" in row:
            delays.plot(LEVELS, row["calibration"], label=label, color=colour)
        bins = [each for each in row["miss_calibration"] if each["transfers"] >= MIN_BIN_TRANSFERS]
        points = ([each[key] for each in bins] for key in ("forecast", "observed"))
        label = label if "calibration" in row else "the optimum's changes"
        misses.plot(*points, "o-", label=label, color=colour, markersize=4)
    delays.set(title="Delays", xlabel="forecast quantile", ylabel="share of delays below it")
    misses.set(title="Missed changes", xlabel="forecast probability", ylabel="share missed")
    for axes in (delays, misses):
        axes.axline((0, 0), slope=1, color="grey", linestyle=":")
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return render_svg(figure)
