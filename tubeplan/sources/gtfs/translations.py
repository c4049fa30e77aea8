"""The names in translations.txt."""

from collections import defaultdict
from typing import NamedTuple

from tubeplan.sources.gtfs.cells import sanitize_text
from tubeplan.sources.gtfs.feed import Feed


class Translation(NamedTuple):
    text: str
    english: bool


class Translations:
    def __init__(self, feed: Feed) -> None:
        # `trans_id` and `lang` are the columns of the form that came before the reference's.
        keys = "table_name", "field_name", "record_id", "field_value", "trans_id"
        frame = feed.read_table(
            "translations", ["translation"], [*keys, "language", "lang"], must_exist=False
        )
        self._by_id: dict[tuple[str, str], list[Translation]] = defaultdict(list)
        self._by_name: dict[tuple[str, str], list[Translation]] = defaultdict(list)
        rows = frame.with_columns(sanitize_text("translation")).iter_rows()
        for text, table, field, record, value, old_value, language, old_language in rows:
            english = (language or old_language).lower().partition("-")[0] == "en"
            is_name_field = field in ("stop_name", "route_short_name", "route_long_name")
            for each in ("stops", "routes") if old_value else [table] * is_name_field:
                if text:
                    index = self._by_id if record else self._by_name
                    index[each, record or value or old_value].append(Translation(text, english))

    def find_translations(self, table: str, key: str, *names: str) -> list[Translation]:
        """Return the translations of record `key`, then those of `names`, by precedence."""
        by_name = [each for name in names if name for each in self._by_name.get((table, name), ())]
        return [*self._by_id.get((table, key), ()), *by_name]
