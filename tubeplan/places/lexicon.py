"""A list of names, matched in part or despite a typo."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress

from tubeplan.timetable.text import normalize_name, normalize_names, normalize_phrases

MIN_SIMILARITY_PERCENT, MIN_PARTIAL_SIMILARITY_PERCENT, MIN_PARTIAL_LENGTH = 80, 88, 7
# "Times Sq - 42 St" has two names, but "Elephant & Castle" is never called Castle.
_NAME_SEPARATOR = r" [-\u2013] |[/(),]| (?:&|and) .*"


class Lexicon:
    """Each of `names` belongs to the item of `owners` at its index. An owner may repeat."""

    def __init__(self, owners: Sequence[int], names: Sequence[str]) -> None:
        self._owners, self._names, self._phrases = owners, names, normalize_phrases(names)

    def find_containing(self, text: str) -> list[int]:
        """Return the owners of names with the words of `text`, whose last may be a prefix."""
        return self._list_owners(self._find_containing_rows(text))

    def find_abbreviated(self, text: str) -> list[int]:
        """Return the owners of names that `text` identifies. One word of several does not."""
        key, rows = normalize_name(text), self._find_containing_rows(text)
        return self._list_owners(row for row in rows if self._is_abbreviation(key, row))

    def find_mistyped(self, text: str, long_length: int = 10) -> list[int]:
        """Return the owners of the names nearest to `text`: one edit, or two from `long_length`."""
        literal = normalize_phrases([text], as_spelt=True)[0]
        key = literal.replace(" ", "")
        if len(key) < 4:
            return []
        from rapidfuzz import distance, process

        max_edits = 1 if len(key) < long_length else 2
        matches = [
            (edit_count, row % len(self._names))
            for query in {key, normalize_name(text)}
            for name, edit_count, row in process.extract(
                query, self._keys, scorer=distance.OSA.distance, score_cutoff=max_edits, limit=None
            )
            if name and _get_invariant(name) == _get_invariant(query)
        ]
        # Two edits may not also change the word count: Southampton is not South Acton.
        matches = [
            (edit_count, row)
            for edit_count, row in matches
            if edit_count < 2 or self._literals[row].count(" ") == literal.count(" ")
        ]
        # A text of known words, such as "North Ruislip", is no typo unless it differs by an "s".
        if self._words.issuperset(literal.split()):
            stem, literal_keys = key.replace("s", ""), self._keys[len(self._names) :]
            matches = [each for each in matches if literal_keys[each[1]].replace("s", "") == stem]
        return self._list_owners(row for count, row in sorted(matches) if count == min(matches)[0])

    def find_reordered(self, text: str) -> list[int]:
        """Return the owners of names with the words of `text`, or else with one more, not last."""
        words = set(normalize_phrases([text])[0].split())
        longest = max(words, key=len, default="")
        names = {row: name.split() for row, name in enumerate(self._phrases) if longest in name}
        rows = [row for row, name in names.items() if words.issubset(name) and name[-1] in words]
        for word_count in (len(words), len(words) + 1):
            if owners := self._list_owners(row for row in rows if len(names[row]) == word_count):
                return owners
        return []

    def find_similar(self, text: str) -> list[int]:
        """Return up to five owners to suggest for `text`, the most similar first."""
        from rapidfuzz import fuzz, process

        query = normalize_phrases([text], as_spelt=True)[0]
        matches = [
            (-score, row)
            for scorer in (fuzz.ratio, fuzz.token_sort_ratio)
            for _, score, row in process.extract(
                query, self._literals, scorer=scorer, limit=5, score_cutoff=MIN_SIMILARITY_PERCENT
            )
        ]
        if not matches and len(query) >= MIN_PARTIAL_LENGTH:  # "Picadilly", "Harrods Food Hall"
            partial = process.extract(
                query,
                self._literals,
                scorer=fuzz.partial_ratio,
                limit=None,
                score_cutoff=MIN_PARTIAL_SIMILARITY_PERCENT,
            )
            matches = [
                (-score, row) for name, score, row in partial if len(name) >= MIN_PARTIAL_LENGTH
            ]
        return self._list_owners(row for _, row in sorted(matches))[:5] if query else []

    def _find_containing_rows(self, text: str) -> list[int]:
        rows: list[int] = []
        for names, as_spelt in ((self._phrases, False), (self._literals, True)):
            if phrase := normalize_phrases([text], as_spelt=as_spelt)[0]:
                is_whole_word = phrase[-1].isdigit() or len(phrase) < 2
                substring = f" {phrase}{' ' * is_whole_word}" if phrase.isascii() else phrase
                rows += compress(range(len(names)), (substring in f" {name} " for name in names))
        return sorted(set(rows))

    def _is_abbreviation(self, key: str, row: int) -> bool:
        if len(key) < 4 and key.isascii():
            return False
        if key in normalize_names(re.split(_NAME_SEPARATOR, self._names[row])):
            return True
        for first, *rest in filter(None, (self._phrases[row].split(), self._literals[row].split())):
            name_key = "".join([first, *rest])
            if name_key.startswith(key) and 2 * len(key) >= len(name_key):
                return len(key) > (len(first) + 1 if rest else 4)
        return False

    def _list_owners(self, rows: Iterable[int]) -> list[int]:
        return list(dict.fromkeys(self._owners[row] for row in rows))

    @cached_property
    def _literals(self) -> list[str]:
        """The phrases without abbreviation of words such as 'Street'."""
        return normalize_phrases(self._names, as_spelt=True)

    @cached_property
    def _keys(self) -> list[str]:
        return [phrase.replace(" ", "") for phrase in (*self._phrases, *self._literals)]

    @cached_property
    def _words(self) -> set[str]:
        return set(" ".join((*self._phrases, *self._literals)).split())


def _get_invariant(key: str) -> tuple[str, str]:
    """Return the first letter and digits of `key`: Catford is not Watford, nor 87 St 86 St."""
    return key[:1], re.sub(r"\D", "", key)
