"""Text from a feed, made safe to display."""

import re

MAX_TEXT_LENGTH = 4000
# Control characters, bidirectional overrides, lone surrogates, and TfL's escaped line breaks.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\\n")


def sanitize_text(text: str | None) -> str:
    """Return `text` on one line, without the control characters that a terminal acts on."""
    return " ".join(_UNPRINTABLE.sub(" ", (text or "")[:MAX_TEXT_LENGTH]).split())
