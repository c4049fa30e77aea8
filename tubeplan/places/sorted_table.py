"""A text table with sorted keys, searched in place so that opening it costs nothing."""

import re
from bisect import bisect_left
from collections.abc import Buffer, Iterable, Iterator

_ROW = re.compile(rb"\n([^\t\n]*)\t([^\n]*)")
_CONTROL_CHARACTERS = dict.fromkeys(range(32), " ")


class SortedTable:
    """UTF-8 rows, each a newline, a key, a tab and a value. A key may repeat."""

    def __init__(self, content: Buffer) -> None:
        self._content = memoryview(content)

    def get_values(self, key: str) -> list[str]:
        """Return the values of `key`, in the order in which they were encoded."""
        encoded, values = _encode_key(key), []
        for row in self._iterate_from(encoded):
            if row[1] != encoded:
                break
            values.append(row[2].decode(errors="replace"))
        return values

    def scan_prefix(self, prefix: str) -> Iterator[str]:
        """Yield the value of each row whose key starts with `prefix`, in key order."""
        encoded = _encode_key(prefix)
        for row in self._iterate_from(encoded):
            if not row[1].startswith(encoded):
                return
            yield row[2].decode(errors="replace")

    def _iterate_from(self, key: bytes) -> Iterator[re.Match[bytes]]:
        def get_next_key(offset: int) -> bytes:
            row = _ROW.search(self._content, offset)
            return row[1] if row else b"\xff"

        offset = bisect_left(range(len(self._content)), key, key=get_next_key)
        return _ROW.finditer(self._content, offset)


def encode_table(rows: Iterable[tuple[str, str]]) -> bytes:
    """Return the content of a `SortedTable` with these (key, value) `rows`."""
    encoded = [(_encode_key(key), value.replace("\n", " ").encode()) for key, value in rows]
    encoded.sort(key=lambda row: row[0])
    return b"".join([b"\n%b\t%b" % row for row in encoded]) + b"\n"


def _encode_key(key: str) -> bytes:
    printable = key if key.isprintable() else key.translate(_CONTROL_CHARACTERS)
    return printable.encode(errors="replace")
