"""Decoding of input files to text."""

import codecs
from contextlib import suppress
from typing import NamedTuple

from tubeplan.errors import BadInput, quote_value

DEFAULT_ENCODING = "windows-1252"  # for input that is not UTF-8 and has no byte order mark
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32le",  # starts with the UTF-16 mark, so it is tested first
    codecs.BOM_UTF32_BE: "utf-32be",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_PREFIX_LENGTH = 8  # a NUL in this prefix means a binary file or the wrong encoding


class DecodedText(NamedTuple):
    text: str  # without a byte order mark
    encoding: str

    def format_notice(self, name: str) -> str:
        """Return the notice that file `name` was not UTF-8, or "" if it was."""
        if self.encoding == "utf-8":
            return ""
        return (
            f"Read {name} as {self.encoding.upper()}, not UTF-8. "
            "If its characters are wrong, set another encoding with --encoding."
        )


def check_encoding(encoding: str | None) -> None:
    """Raise `BadInput` unless `encoding` is None or the name of a text codec."""
    try:
        b"\0\0\0\0".decode(encoding or DEFAULT_ENCODING)
    except (LookupError, ValueError, TypeError) as error:
        raise BadInput(
            f"{quote_value(encoding)} is not an encoding. Try windows-1250, shift-jis or utf-16-le."
        ) from error


def decode_text(content: bytes, name: str, encoding: str | None = None) -> DecodedText:
    """Decode `content` by its byte order mark, else as UTF-8 if valid, else as `encoding`."""
    check_encoding(encoding)
    encoding = encoding or DEFAULT_ENCODING
    marked = [codec for mark, codec in _BYTE_ORDER_MARKS.items() if content.startswith(mark)]
    for codec in marked[:1] or ["utf-8", encoding]:
        with suppress(UnicodeError):
            text = content.decode(codec).removeprefix("\ufeff")
            if "\0" not in text[:_PREFIX_LENGTH]:
                return DecodedText(text, codec)
    raise BadInput(
        f"{name} is not text in UTF-8 or {encoding.upper()}. "
        "Save it as UTF-8, or name its encoding with --encoding."
    )
