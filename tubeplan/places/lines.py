"""Lines and modes by name."""

import re
from collections.abc import Callable, Sequence

from tubeplan.errors import BadInput, quote_value
from tubeplan.places.lexicon import MIN_SIMILARITY_PERCENT
from tubeplan.places.messages import check_name, format_suggestions
from tubeplan.timetable.text import normalize_name, normalize_names
from tubeplan.timetable.timetable import Timetable

MODE_ALIASES = {
    "underground": "tube", "subway": "metro", "trams": "tram", "buses": "bus",
    "nationalrail": "rail", "train": "rail", "trains": "rail", "railway": "rail",
}  # fmt: skip
FILLER_WORDS = {"station", "stn", "stop", "line", "lines"}


def find_lines(timetable: Timetable, text: str) -> list[int]:
    """Return the lines with the name, alias or id `text`, or all lines of the mode `text`."""
    text, lines = check_name(text), list(timetable.lines)
    key, *name_keys = _normalize_line_names([text, *(line.name for line in lines)])
    mode = normalize_mode(key, timetable.modes)
    number = re.sub(r"^(?:night)?(?:bus|route|number|no)+|(?:night)?bus$", "", key)  # "bus 73"
    predicates: list[Callable[[int], object]] = [
        lambda line: text == lines[line].name,
        lambda line: key and key == name_keys[line],
        lambda line: (
            key and lines[line].aliases and key in _normalize_line_names(lines[line].aliases)
        ),
        lambda line: text == lines[line].id,
        lambda line: mode == lines[line].mode,
        lambda line: number and number == name_keys[line],
        lambda line: len(key) > 2 and not key[-1].isdigit() and name_keys[line].startswith(key),
    ]
    for predicate in predicates:
        matches = list(filter(predicate, range(len(lines))))
        if len({lines[line].name for line in matches}) == 1 or (
            matches and mode in timetable.modes
        ):
            return matches
    from rapidfuzz import process, utils

    names = list(dict.fromkeys(line.name for line in lines))
    similar = process.extract(
        text, names, processor=utils.default_process, score_cutoff=MIN_SIMILARITY_PERCENT
    )
    hint = format_suggestions(row[0] for row in similar) or " `tubeplan network info` lists them."
    raise BadInput(f"No line is named {quote_value(text)}.{hint}")


def parse_modes(known: Sequence[str], requested: Sequence[str]) -> list[str]:
    """Return the modes of `known` that `requested` names, in items or comma-separated."""
    modes: list[str] = []
    joined = requested if isinstance(requested, str) else ",".join(map(str, requested))
    for text in joined.split(","):
        mode = normalize_mode(normalize_name(text).removesuffix("line"), known)
        if mode not in (*known, "all"):
            raise BadInput(
                f"{quote_value(text)} is not a mode here. Choose from: {', '.join(known)}."
            )
        modes += known if mode == "all" else [mode]
    return modes


def normalize_mode(key: str, known: Sequence[str]) -> str:
    """Return the mode that `key` is an alias of. 'tube' and 'metro' mean whichever is `known`."""
    mode = MODE_ALIASES.get(key, key)
    synonym = {"metro": "tube", "tube": "metro"}.get(mode, mode)
    return synonym if synonym in known and mode not in known else mode


def remove_fillers(text: str) -> str:
    return " ".join(word for word in text.split() if word.casefold() not in FILLER_WORDS) or text


def _normalize_line_names(names: Sequence[str]) -> list[str]:
    return normalize_names([remove_fillers(name) for name in names])
