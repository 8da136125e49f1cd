"""Defines a pattern for finding secrets, and tells a real value from a placeholder."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

MASK = "[masked]"
_PLACEHOLDER = (
    r"(?i)\$[{(]|\$[a-z_]\w*$|[<{\[]|%[\w(]+[%)]?s?$|your[\W_]|\W+$|.*(?:\.\.\.|…|xxxx|\*\*\*|placeholder|redacted|example)"
    r"|(?:none|null|nil|true|false|undefined|str|string|pass|password|secret|token|changeme|dummy|required|unset)$"
)
_REFERENCE = (
    r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+\W*$|[A-Z]+(?:_[A-Z]+)+\W*$|(?:~|\.\.?)?/[a-z.]+/|\w+://"
    # A class, known by its last word: CorrectHorseBatteryStaple is spelt like one, and is a password.
    r"|(?:[A-Z]{1,5}[a-z]+)+(?:Field|Input|Widget|Serializer|Validator|Hasher|Generator|Provider|Factory|Type)[):]*$"
)


class Secret(NamedTuple):
    """A secret's position in a text, and a description of what it is."""

    what: str
    start: int
    end: int
    by_place: bool = False
    """True if only its place marks it, as after `password=`. False if the value has a known shape."""


def is_filled_in(value: str) -> bool:
    """True unless the value is empty, masked, or a placeholder such as `$TOKEN` or `<password>`."""
    return bool(value) and MASK not in value and not re.match(_PLACEHOLDER, value)


def is_literal(value: str) -> bool:
    """True unless the value is a placeholder or refers to a value, as a variable, a call or a path does."""
    return is_filled_in(value) and not re.match(_REFERENCE, value)


def is_wordlike(value: str) -> bool:
    """True if the value could be an ordinary word: it has no digits or symbols, and few capitals."""
    return not re.search(r"[0-9@#$%^+]|[A-Z].*[A-Z].*[A-Z].*[A-Z]", value[:100])


def is_random(value: str) -> bool:
    """True if the value has a long stretch without punctuation, and mixes its characters as no name does."""
    digits = re.search(r"[A-Za-z]\d+[A-Za-z]+\d", value)
    cases = len(re.findall(r"[a-z][A-Z](?![a-z]{2})", value[:200])) >= 4
    return bool((digits or cases) and re.search(r"[A-Za-z0-9]{12}", value))


class SecretPattern(NamedTuple):
    """A regular expression for one kind of secret. `confirm` decides whether a match really is one."""

    what: str
    hints: tuple[str, ...]
    """In lower case. The regex is compiled and run only on a text that holds one of them."""
    regex: str
    """Its last group to match is the secret."""
    confirm: Callable[[re.Match[str], str], bool] = lambda _, value: is_filled_in(value)
    starts_at_hint: bool = False
    """True if every match starts with a hint. The regex is then tried only there, which is much faster."""

    def find(self, text: str, lower: str) -> Iterator[Secret]:
        """Yield the secrets of this kind in `text`. `lower` is the same text in lower case."""
        if not any(map(lower.__contains__, self.hints)):
            return
        for match in self._matches_at_hints(text, lower) if self.starts_at_hint else re.finditer(self.regex, text):
            group = match.lastindex or 0
            if self.confirm(match, match[group]):
                yield Secret(self.what, *match.span(group))

    def _matches_at_hints(self, text: str, lower: str) -> Iterator[re.Match[str]]:
        """Yield the matches of the regular expression that start where a hint occurs."""
        pattern = re.compile(self.regex)
        for hint in self.hints:
            start = lower.find(hint)
            while start >= 0:
                if match := pattern.match(text, start):
                    yield match
                start = lower.find(hint, match.end() if match else start + 1)
