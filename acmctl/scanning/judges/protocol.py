"""What a judge is asked, and what it answers."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from acmctl.base.errors import AcmError


class JudgeError(AcmError):
    """The judge is missing, hung, failed or answered nonsense."""


class NonsenseError(JudgeError):
    """One answer is of no use. The next may be sound, since a memory's own text can be the cause."""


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
    older: str
    newer: str


@dataclass(frozen=True)
class NamedJudge:
    """A judge, ready to be asked about many pairs."""

    name: str
    """`rules`, `local`, `cmd:PROGRAM` or `python:FUNCTION`. Fit to store and show: it has no command's arguments."""
    decide: Callable[[Sequence[TextPair]], Generator[Verdict | NonsenseError, None, None]]
    """An answer for each pair, in order."""
    cache_key: str | None = None
    """All that its verdicts depend on beside the pair. None if they are not cached."""
    by_meaning: bool = True
    """False if it only compares words, so that pairs which share none are not worth picking."""
    reach: int = 5
    """The most pairs that it is asked about, for each memory."""
    reads_rules_files: bool = True
    """False if it is never asked about a statement of a rules file."""


def stands_in(quote: str, source: str) -> bool:
    """True if `source` holds the words of `quote`, whatever their case and spacing."""
    return " ".join(quote.casefold().split()) in " ".join(source.casefold().split())
