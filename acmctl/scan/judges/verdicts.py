"""Asks a judge: secrets are masked on the way in, and answers are checked on the way out."""

from collections.abc import Callable, Iterable, Iterator

from acmctl.base.secrets import mask
from acmctl.scan.judges.protocol import JudgeError, NamedJudge, TextPair, Verdict, stands_in

OnProgress = Callable[[int, int], None]
"""Is told how many pairs are done, and of how many."""


def verdicts(judge: NamedJudge, pairs: Iterable[TextPair], progress: OnProgress | None = None) -> Iterator[Verdict]:
    """A verdict for each pair, in order. At the first without a sound one it raises `JudgeError`; those before hold."""
    masked = [TextPair(mask(older), mask(newer)) for older, newer in pairs]
    for done, (pair, verdict) in enumerate(zip(masked, judge.decide(masked), strict=True), 1):
        if not isinstance(verdict, Verdict):
            raise JudgeError(f"the judge {judge.name} answered with no verdict.")
        if not (stands_in(verdict.older_quote, pair.older) and stands_in(verdict.newer_quote, pair.newer)):
            raise JudgeError(f"the judge {judge.name} quoted words that the memory does not hold.")
        if progress:
            progress(done, len(masked))
        yield verdict
