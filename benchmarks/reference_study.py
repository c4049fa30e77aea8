"""Trains the variants in reference-models.md, prints their tables and draws its plot.

Usage: python benchmarks/reference_study.py DIRECTORY.
Variants already in DIRECTORY are not trained again.
"""

import csv
import sys
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from tubeplan.models.policy.beam_search import BeamSettings
from tubeplan.models.weights import get_weights_path, load_weights
from tubeplan.research.bench.metrics import Row
from tubeplan.research.reference.labels import split_pairs
from tubeplan.research.reference.next_hop import NextHopModel
from tubeplan.research.reference.scores import score_reference_model
from tubeplan.research.training.recipes import create_config
from tubeplan.research.training.train import create_runs, train_model
from tubeplan.timetable.store import LONDON, load_network

PLOT = Path(__file__).parents[1] / "docs/images/reference-models.svg"
NEXT_HOP = "gat-next-hop"
# Each variant is its model's baseline, with the settings that name it.
BASELINES = {
    NEXT_HOP: "width=64 steps=1000 labels=imitation station_embeddings=false",
    "gat-change": "width=64 steps=300",
    "gat-line": "width=64 steps=300",
    "gat-station": "width=64 steps=300",
}
DEPTHS, BY_DESTINATION = (0, 3, 6, 12), "split=destinations"
SMOOTHED = "label_smoothing=0.1", "label_smoothing=0.1 smooth_masked=true"
SHARED = "", "seed=1", "gru_feedback=residual", BY_DESTINATION
VARIANTS = {
    NEXT_HOP: [
        *("", "seed=1", "seed=2"),
        *(f"iterations={depth}" for depth in DEPTHS[:-1]),
        *("iterations=3 tied=false", "iterations=6 tied=false", "tied=false"),
        *("station_embeddings=true", "labels=soft", "labels=soft station_embeddings=true"),
        *("value_target=hops", "change_seconds=240", "max_changes=2"),
        "change_seconds=240 max_changes=2",
        BY_DESTINATION,
        *(f"{BY_DESTINATION} iterations={depth}" for depth in DEPTHS[:-1]),
        f"{BY_DESTINATION} labels=soft station_embeddings=true",
    ],
    "gat-change": [*SHARED, *SMOOTHED, "interchange_mask=false"],
    "gat-line": [*SHARED],
    "gat-station": [*SHARED, *SMOOTHED],
}
FAILURES = "hierarchical", "expansion_failures", "branch_ambiguity", "unlabelled_routes"
WIDTHS, ALPHAS = (1, 2, 5, 10), (0, 0.1, 1)
PUBLISHED_STATION_MATCH = 90.5, 90.5, 74, 48, 30  # per cent; the first two are "88 to 93"


def ensure_trained(runs_directory: Path, model: str, variant: str) -> Path:
    directory = runs_directory / (variant.replace(" ", ",") or "baseline")
    if not get_weights_path(directory, model).exists():
        print(f"Training {model} {variant}", file=sys.stderr)
        config = create_config(model, settings=f"{BASELINES[model]} {variant}".split())
        train_model(*create_runs([config], directory=directory, replace=True))
    return directory


def load_scores(model: str, directory: Path | None = None) -> list[Row]:
    """Return the recorded rows: greedy, then beam 5."""
    return list(load_weights(model, directory).record["scores"])


def read_final_loss(model: str, directory: Path) -> float:
    points = csv.DictReader((directory / f"{model}.curves.csv").read_text().splitlines())
    return [float(point["value"]) for point in points if point["measure"] == "loss"][-1]


def format_success(row: Row) -> str:
    return f"{row['success']:.1%} / {row['ratio']:.4f}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def print_variants(runs_directory: Path) -> None:
    for model, variants in VARIANTS.items():
        print(f"\n{model}")
        for variant in variants:
            greedy, beam = load_scores(
                model, directory := ensure_trained(runs_directory, model, variant)
            )
            if model == NEXT_HOP:
                cells = [format_success(greedy), format_success(beam)]
                cells += [f"{row['optimal']:.1%}" for row in (greedy, beam)]
            else:
                cells = [f"{greedy['label_match']:.1%}", f"{beam['in_beam']:.1%}"]
                cells += [f"{read_final_loss(model, directory):.2f}"]
                cells += [f"{beam[key]:.1%}" for key in FAILURES if key in beam]
            print_row(f"`{variant}`" if variant else "Baseline", *cells)


def print_searches(runs_directory: Path) -> None:
    weights = load_weights(NEXT_HOP, ensure_trained(runs_directory, NEXT_HOP, ""))
    router = NextHopModel.build_router(weights, load_network(LONDON))
    print(f"\n{NEXT_HOP}: alpha, minutes spent counted, then beams of {WIDTHS}")
    for alpha, elapsed in product(ALPHAS, (False, True)):
        if alpha or not elapsed:
            searches = (BeamSettings(width, alpha, count_elapsed=elapsed) for width in WIDTHS)
            cells = (format_success(score_reference_model(router, search)) for search in searches)
            print_row(alpha, "Yes" if elapsed else "No", *cells)
    training, held_out = split_pairs(router.model.map)
    seen = set(map(tuple, router.model.examples(training)[:, :2].tolist()))
    share = sum(tuple(pair) in seen for pair in held_out.tolist()) / len(held_out)
    print(f"\nHeld-out pairs that are a step of a training route: {share:.1%}")


def plot_lengths(axes: Axes) -> None:
    for model, measure, label in (
        ("gat-change", "hierarchical", "gat-change, hierarchical"),
        ("gat-station", "label_match", "gat-station"),
    ):
        buckets = load_scores(model)[0]["by_length"]
        names = [bucket["bucket"] for bucket in buckets]
        axes.plot(names, [100 * bucket[measure] for bucket in buckets], "o-", label=label)
    axes.plot(names, PUBLISHED_STATION_MATCH, "o--", color="grey", label="station model, published")
    axes.set(title="Greedy routes that are right", xlabel="stations in the route", ylabel="%")


def plot_depths(axes: Axes, runs_directory: Path) -> None:
    for colour, split in enumerate(("", BY_DESTINATION)):
        variants = [f"{split} iterations={depth}".strip() for depth in DEPTHS[:-1]] + [split]
        rows = [
            load_scores(NEXT_HOP, ensure_trained(runs_directory, NEXT_HOP, variant))
            for variant in variants
        ]
        for beam, (style, search) in enumerate((("o--", "greedy"), ("o-", "beam 5"))):
            label = f"held-out {'destinations' if split else 'pairs'}, {search}"
            shares = [100 * row[beam]["optimal"] for row in rows]
            axes.plot(list(map(str, DEPTHS)), shares, style, color=f"C{colour}", label=label)
    axes.set(title=f"{NEXT_HOP} on imitation labels", xlabel="K", ylabel="% optimal")


def main(runs_directory: Path) -> None:
    print_variants(runs_directory)
    print_searches(runs_directory)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tubeplan"})
    figure, panels = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    plot_lengths(panels[0])
    plot_depths(panels[1], runs_directory)
    for axes in panels:
        axes.set_ylim(0, 103)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.savefig(PLOT, metadata={"Date": None})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
