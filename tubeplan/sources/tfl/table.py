"""london-rail.toml: the settings of London's importer that no published file gives."""

import tomllib
from functools import cache
from typing import Any

from tubeplan.storage import BUNDLED_DATA


@cache
def load_rail_table() -> dict[str, Any]:
    return tomllib.loads((BUNDLED_DATA / "london-rail.toml").read_text(encoding="utf-8"))


def parse_clock_seconds(text: str) -> int:
    """Return the seconds from midnight of `text`, HH:MM or HH:MM:SS. Hours may exceed 24."""
    hour, minute, second, *_ = *map(int, text.split(":")), 0
    return hour * 3600 + minute * 60 + second
