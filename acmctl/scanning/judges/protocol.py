"""What a judge is asked, and what it answers."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from acmctl.base.errors import AcmError


class JudgeError(AcmError):
    """The judge is missing, hung, failed or answered nonsense."""


class NonsenseError(JudgeError):
    """The judge's answer for one pair is unusable.

    It may still answer others, since that pair's text can be the cause.
    """


@dataclass(frozen=True)
class Verdict:
    """A judge's opinion of two statements. A quote must stand in the statement that it is named after."""

    contradicts: bool
    reason: str = ""
    older_quote: str = ""
    newer_quote: str = ""


class Judge(Protocol):
    """Says whether two statements for one reader cannot both hold. It sees one pair at a time, with secrets masked."""

    def __call__(self, older: str, newer: str, /) -> Verdict | bool: ...


class TextPair(NamedTuple):
    """The texts of two statements that a judge is asked about."""

    older: str
    newer: str


@dataclass(frozen=True)
class NamedJudge:
    """A judge, ready to be asked about many pairs."""

    name: str
    """`rules`, `local`, `cmd:PROGRAM` or `python:FUNCTION`. Fit to store and show: it has no command's arguments."""
    decide: Callable[[Sequence[TextPair]], Generator[Verdict | NonsenseError, None, None]]
    """Takes pairs, and yields an answer for each in order."""
    cache_key: str | None = None
    """A text that changes whenever the judge's verdicts might. None if its verdicts are not cached."""
    by_meaning: bool = True
    """False if it only compares words, so that pairs which share none are not worth picking."""
    reach: int = 5
    """The most pairs that it is asked about, for each memory."""
    reads_rules_files: bool = True
    """False if it is never asked about a statement of a rules file."""


def is_quoted_from(quote: str, source: str) -> bool:
    """Return True if `source` contains `quote`, ignoring case and spacing."""
    return " ".join(quote.casefold().split()) in " ".join(source.casefold().split())
