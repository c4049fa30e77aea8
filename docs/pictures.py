"""Redraw the pictures in the README and in analysis.md."""

import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tubeplan import Planner

IMAGES = Path(__file__).parent / "images"
AT, COLUMNS = "2027-03-01 09:00", 92


def draw_terminal(path: Path, *arguments: str) -> None:
    colour_variables = {"FORCE_COLOR": "1", "COLORTERM": "truecolor", "TERM": "xterm"}
    output = subprocess.check_output(
        [sys.executable, "-m", "tubeplan", *arguments],
        env=os.environ | colour_variables | {"COLUMNS": str(COLUMNS)},
        encoding="utf-8",
    )
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text(f"$ tubeplan {shlex.join(arguments)}\n") + Text.from_ansi(output.rstrip()))
    svg = console.export_svg(title="").replace("<text ", '<text xml:space="preserve" ')
    svg = svg.replace("Fira Code, monospace", "monospace")
    path.write_text(re.sub(r"@font-face \{.*?\}", "", svg, flags=re.S), "utf-8")  # no web fonts


if __name__ == "__main__":
    journey = "SW9 8HE", "British Museum", "--arrive-by", "2027-03-01 10:00", "--beam", "2"
    draw_terminal(IMAGES / "itinerary.svg", "itinerary", *journey)
    planner = Planner()
    planner.draw(planner.route("Richmond", "Greenwich", at=AT), IMAGES / "map.svg")
    planner.draw(planner.reach("Farringdon", 30, at=AT), IMAGES / "reach.svg")
