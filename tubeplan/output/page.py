"""A page of terminal text. All content is `Text`, so a name is never parsed as markup."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache

from rich.cells import cell_len
from rich.color import Color
from rich.console import Console, RenderableType
from rich.text import Text

from tubeplan.timetable.records import Line
from tubeplan.timetable.timetable import Timetable

MAX_WIDTH, MIN_TEXT_WIDTH = 110, 10
CLAUSE_SEPARATOR = " · "
LINE_SEPARATOR = " \u203a "
_ASCII = str.maketrans("┃→·\u203a\u2013…", "|>->-.")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Page:
    def __init__(self, timetable: Timetable | None = None) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False)
        self.width = min(self.console.width, MAX_WIDTH)
        self._timetable, self._find_line = timetable, cache(self._read_line)
        self._lines: list[Text] = []

    def add(self, text: Text | str = "", prefix: Text | str = "") -> None:
        """Append `text` after `prefix`, wrapped to the page and indented to the prefix's width."""
        text, indent = Text.assemble(text), cell_len(str(prefix))
        text.plain = _CONTROL_CHARACTER.sub(" ", text.plain)
        for index, line in enumerate(self._wrap(text, max(MIN_TEXT_WIDTH, self.width - indent))):
            self._lines.append(Text.assemble(" " * indent if index else prefix, line))
            self._lines[-1].rstrip()

    def add_heading(self, title: str, subtitle: str, notices: Iterable[str] = ()) -> None:
        heading = join_clauses(Text(title, "bold"), subtitle)
        is_short = heading.cell_len <= self.width or not subtitle
        for line in [heading] if is_short else [Text(title, "bold"), Text(subtitle, "dim")]:
            self.add(line)
        self.add_notices(notices)
        self.add()

    def add_notices(self, notices: Iterable[str], indent: int = 0) -> None:
        for notice in notices:
            self.add(notice, Text(f"{' ' * indent}! ", "bold yellow"))

    def get_line_colour(self, line: str) -> str:
        """Return the colour of `line`, or "default" if it is invisible on black or on white."""
        colour = self._find_line(line).colour
        return colour if 25 < _compute_brightness(colour) < 235 else "default"

    def get_line_mode(self, line: str) -> str:
        return self._find_line(line).mode

    def format_badges(self, lines: Sequence[str]) -> Text:
        """Return the names of `lines`, each on its own colour."""

        def format_badge(name: str) -> Text:
            line = self._find_line(name)
            foreground = "#000000" if _compute_brightness(line.colour) > 130 else "#ffffff"
            return Text(f"{name} {line.english}".strip(), f"bold {foreground} on {line.colour}")

        return Text(" or ").join(map(format_badge, lines))

    def show(self, *renderables: RenderableType) -> None:
        """Write the page, followed by `renderables`, to standard output."""
        if self.console.is_terminal or renderables:
            with self.console.capture() as capture:
                if self._lines:
                    self.console.print(Text("\n").join(self._lines), soft_wrap=True)
                for renderable in renderables:
                    self.console.print(renderable)
            text = capture.get()
        else:
            text = "".join(f"{line.plain}\n" for line in self._lines)
        sys.stdout.write(text.translate(_ASCII) if self.console.options.ascii_only else text)

    def _read_line(self, name: str) -> Line:
        assert self._timetable is not None
        return self._timetable.lines[self._timetable.line_columns.name.find_all(name).item(-1)]

    def _wrap(self, text: Text, width: int) -> list[Text]:
        """Break `text` between clauses where possible, so that a number stays with its unit."""
        if text.cell_len <= width:
            return [text]
        lines: list[Text] = []
        for clause in text.split(CLAUSE_SEPARATOR):
            if lines and lines[-1].cell_len + len(CLAUSE_SEPARATOR) + clause.cell_len <= width:
                lines[-1] = Text.assemble(lines[-1], (CLAUSE_SEPARATOR, "dim"), clause)
            else:
                lines += clause.wrap(self.console, width)
        return lines


def join_clauses(main: Text | str, *details: str) -> Text:
    """Return `main` followed by each of `details` that is not empty, dimmed."""
    return Text.assemble(
        main, ("".join(CLAUSE_SEPARATOR + each for each in details if each), "dim")
    )


def pad_text(text: Text | str, width: int) -> Text:
    """Return `text` with trailing spaces up to `width` cells."""
    return Text.assemble(text, " " * (width - cell_len(str(text))))


def format_count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def _compute_brightness(colour: str) -> float:
    red, green, blue = Color.parse(colour).get_truecolor()
    return 0.299 * red + 0.587 * green + 0.114 * blue
