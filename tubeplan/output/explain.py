"""`--explain` for the terminal: the actions that a model scored, and the scorer's comparison."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from tubeplan.journeys.result import JourneyScore
from tubeplan.journeys.wording import format_clock
from tubeplan.models.policy.explain import Choice, Move
from tubeplan.output.page import CLAUSE_SEPARATOR, LINE_SEPARATOR, Page, format_count

SHOWN_MOVE_COUNT = 4  # and any other that the beam kept
MIN_SHOWN_PROBABILITY = 0.005


def add_explanation(page: Page, choices: Sequence[Choice]) -> None:
    page.add(Text("What the model weighed", "bold"))
    page.add(Text("* its journey · + also kept by the beam · minutes include penalties", "dim"))
    if choices[0].backwards:
        page.add(Text("It searched back in time, from the destination.", "dim"))
    for choice in choices:
        location = f"at {choice.at} after {choice.minutes:.1f} min" if choice.at else "at the start"
        page.add()
        page.add(f"Step {choice.step}, {location}")
        shown = [
            move for index, move in enumerate(choice.moves) if index < SHOWN_MOVE_COUNT or move.kept
        ]
        for move in shown:
            mark = "*" if move.chosen else "+" if move.kept else " "
            total = choice.minutes + move.minutes + (0 if move.arrives else move.value_minutes)
            page.add(_format_move(page, move, len(shown) > 1), f"{mark} {total:5.1f} min  ")
        if hidden_count := len(choice.moves) - len(shown):
            page.add(Text(f"and {format_count(hidden_count, 'less likely move')}", "dim"), " " * 13)
        elif not shown:
            page.add(Text("no move is as good as another hypothesis has", "dim"), " " * 13)
    page.add()


def add_scores(page: Page, scores: Sequence[JourneyScore], *, arrive_by: bool) -> None:
    """Add a row for each of `scores`, of which the first is the recommended journey's."""
    if not scores:
        return
    page.add(Text("Why this journey is recommended", "bold"))
    rule = "the expected minutes, plus penalties, less a tenth of the wait before leaving"
    if arrive_by:
        rule = "the minutes before the deadline plus penalties, if on time nine times in ten"
    page.add(Text(f"The lowest score wins: {rule}.", "dim"))
    for index, score in enumerate(scores):
        path = Text(LINE_SEPARATOR).join(page.format_badges([line]) for line in score.lines)
        times = f"{format_clock(score.depart)} → {format_clock(score.arrive)}"
        clauses = [times, path or "walk", *_list_score_clauses(score, arrive_by)]
        row = Text(CLAUSE_SEPARATOR).join(Text.assemble(clause) for clause in clauses)
        value = "late" if score.score_minutes is None else f"{score.score_minutes:.1f}"
        page.add(row, f"{' ' if index else '*'} {value:>5}  ")
    page.add()


def _list_score_clauses(score: JourneyScore, arrive_by: bool) -> Iterator[str]:
    if arrive_by:
        yield f"nine in ten by {format_clock(score.p90_arrive)}"
    else:
        yield f"{format_clock(score.expected_arrive)} on average"
    if score.miss_probability >= MIN_SHOWN_PROBABILITY:
        yield f"{score.miss_probability:.0%} miss a planned change"
    if score.penalty_minutes:
        yield f"{score.penalty_minutes:.0f} min of penalties"
    if score.is_optimum:
        yield "the optimum"


def _format_move(page: Page, move: Move, has_alternatives: bool) -> Text:
    clauses = [f" {move.board} → {move.alight}", f"{move.minutes:.1f} min"]
    clauses[-1] += ", arrives" if move.arrives else f", {move.value_minutes:.1f} left"
    if not move.arrives and move.lookahead_minutes is not None:
        clauses.append(f"the look-ahead arrived in {move.lookahead_minutes:.1f}")
    if has_alternatives and MIN_SHOWN_PROBABILITY <= move.probability <= 1 - MIN_SHOWN_PROBABILITY:
        clauses.append(f"policy {move.probability:.0%}")
    return Text.assemble(page.format_badges(move.lines), CLAUSE_SEPARATOR.join(clauses))
