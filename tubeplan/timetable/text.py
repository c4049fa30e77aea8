"""Normalisation of names for comparison."""

import re
import unicodedata
from collections.abc import Sequence

_IGNORED = re.compile("[\u0300-\u036f'\u2019\u02bc`]")  # Latin accents, not Japanese voicing marks
_WORD_OR_END = re.compile(r"[^\W_]+|\n")
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"}
_ORDINAL = re.compile(r"(\d)(?:st|nd|rd|th)\b")
_COMPASS = re.compile(r"(north|south|east|west) (?=\d)")  # West 4th Street is W 4 St
_CANONICAL_FORMS = {
    "and": "", "the": "", "saint": "st", "street": "st", "str": "st", "road": "rd", "square": "sq",
    "avenue": "av", "ave": "av", "junction": "jn", "jct": "jn", "terminal": "t", "terminals": "t",
    "ct": "court", "x": "cross", "blvd": "boulevard", "pkwy": "parkway", "tpke": "turnpike",
    "pl": "place", "pk": "park", "ln": "lane", "gdns": "gardens", "hts": "heights", "mt": "mount",
    "gt": "great", "center": "centre", "ctr": "centre", "theater": "theatre",
    "intl": "international",
    "first": "1", "second": "2", "third": "3", "fourth": "4", "fifth": "5", "sixth": "6",
    "seventh": "7", "eighth": "8", "ninth": "9", "tenth": "10",
}  # fmt: skip


def normalize_phrases(names: Sequence[str], *, as_spelt: bool = False) -> list[str]:
    """Return each of `names` as case-folded, unaccented words separated by spaces.

    Unless `as_spelt`, words such as 'Street' and '86th' take a canonical form.
    """
    text = "\n".join([*(name.replace("\n", " ") for name in names), ""]).casefold()
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).casefold()
        for letter, replacement in _PLAIN_LETTERS.items():
            text = text.replace(letter, replacement)
    text = unicodedata.normalize("NFC", _IGNORED.sub("", text))
    if as_spelt:
        words = _WORD_OR_END.findall(text)
    else:
        text = _COMPASS.sub(lambda match: f"{match[1][0]} ", _ORDINAL.sub(r"\1", text))
        words = [
            form
            for word in _WORD_OR_END.findall(text)
            if (form := _CANONICAL_FORMS.get(word, word))
        ]
    return [phrase.strip() for phrase in " ".join(words).split("\n")[:-1]]


def split_words(name: str) -> list[str]:
    return normalize_phrases([name])[0].split()


def normalize_names(names: Sequence[str], *, as_spelt: bool = False) -> list[str]:
    return [phrase.replace(" ", "") for phrase in normalize_phrases(names, as_spelt=as_spelt)]


def normalize_name(name: str) -> str:
    """Return the comparison key of `name`, equal for 'Heathrow Terminal 5' and 'heathrow t5'."""
    return normalize_names([name])[0]
