"""Users' text, made fit to print: it can move no cursor, set no colour, and give a CI system no command."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?=\[|vso\[)", re.MULTILINE)


def safe(text: str) -> str:
    r"""Return the text with control characters written as escapes, such as `\x1b`. Line breaks and tabs stay."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def inert(text: str) -> str:
    """Return the text with control characters escaped, and CI commands such as `::error::` disabled."""
    return _COMMAND.sub(lambda match: f"{match[0]}\\", safe(text))


def json_text(text: str) -> str:
    r"""Return equivalent JSON text in which control characters are written as `\u` escapes."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
