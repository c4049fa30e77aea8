"""The validation of a typed name, and the suggestions in an error message."""

from collections.abc import Iterable

from tubeplan.errors import BadInput, quote_value

MAX_NAME_LENGTH = 200
MAX_SUGGESTIONS = 8


def check_name(text: object) -> str:
    """Return `text` stripped. Raise `BadInput` unless it is a string within `MAX_NAME_LENGTH`."""
    if not isinstance(text, str):
        raise BadInput(f"A name must be text, and {quote_value(text)} is not.")
    if len(text) > MAX_NAME_LENGTH:
        raise BadInput(f"The name {quote_value(text)} is over {MAX_NAME_LENGTH} characters long.")
    return text.strip()


def format_suggestions(names: Iterable[str]) -> str:
    """Return a sentence that offers `names`, with a leading space, or "" if there are none."""
    unique = list(dict.fromkeys(names))
    ellipsis = "; …" if len(unique) > MAX_SUGGESTIONS else ""
    return f" Did you mean: {'; '.join(unique[:MAX_SUGGESTIONS])}{ellipsis}?" if unique else ""
