"""Users' text, made fit to print: it can move no cursor, set no colour, and give a CI system no command."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?=\[|vso\[)", re.MULTILINE)


def safe(text: str) -> str:
    """The text with control characters spelt out. Line ends and tabs stay."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def inert(text: str) -> str:
    """Safe text in which a CI system finds no command, such as `::error::`, even after an indent."""
    return _COMMAND.sub(lambda match: f"{match[0]}\\", safe(text))


def json_text(text: str) -> str:
    """JSON with the same meaning, and with the control characters that it may hold as they are spelt out."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
