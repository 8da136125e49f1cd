"""Asks a judge: secrets are masked on the way in, and answers are checked and cached on the way out."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing

from acmctl.base.secrets import mask
from acmctl.base.units import plural
from acmctl.scanning.judges.cache import VerdictCache
from acmctl.scanning.judges.protocol import JudgeError, NamedJudge, NonsenseError, TextPair, Verdict, is_quoted_from

OnProgress = Callable[[int, int], None]
"""A callback that takes the number of pairs done and the number of pairs in all."""

_LONGEST_STATEMENT = 4000  # characters of a statement that a judge sees
_LONGEST_REASON = 200
_MAX_NONSENSE_IN_A_ROW = 20  # nonsense answers in a row; one memory is seldom in so many pairs


def verdicts(judge: NamedJudge, pairs: Iterable[TextPair], progress: OnProgress | None = None) -> Iterator[Verdict]:
    """Yield the judge's verdict on each pair, in order. Raise `JudgeError` at the first unusable answer."""
    with closing(_answers(judge, pairs, progress)) as answers:
        for answer in answers:
            if isinstance(answer, NonsenseError):
                raise answer
            yield answer


def usable_verdicts(
    judge: NamedJudge, pairs: Iterable[TextPair], progress: OnProgress | None = None
) -> Iterator[tuple[int, Verdict]]:
    """Yield each usable verdict with its pair's index, and raise `JudgeError` at the end if any was unusable.

    So a memory whose text keeps the judge from answering hides no other finding.
    """
    faults: list[NonsenseError] = []
    last_sound = -1
    with closing(_answers(judge, pairs, progress)) as answers:
        for index, answer in enumerate(answers):
            if isinstance(answer, Verdict):
                last_sound = index
                yield index, answer
                continue
            faults.append(answer)
            if index - last_sound >= _MAX_NONSENSE_IN_A_ROW:
                raise JudgeError(
                    f"{answer} It was not asked again after {_MAX_NONSENSE_IN_A_ROW} such answers in a row."
                )
    if faults:
        raise JudgeError(f"{faults[0]} This left {plural(len(faults), 'pair')} without a verdict.")


def _answers(
    judge: NamedJudge, pairs: Iterable[TextPair], progress: OnProgress | None
) -> Generator[Verdict | NonsenseError, None, None]:
    """Yield a verdict or a `NonsenseError` for each pair, from the cache or else from the judge. Secrets are masked."""
    pairs = list(pairs)
    seen = {text: _masked_and_cut(text, _LONGEST_STATEMENT) for text in {text for pair in pairs for text in pair}}
    masked = [TextPair(seen[older], seen[newer]) for older, newer in pairs]
    with closing(VerdictCache(judge.cache_key)) as cache:
        known: dict[TextPair, Verdict | NonsenseError | None] = {pair: cache.get(pair) for pair in masked}
        unknown = [pair for pair, verdict in known.items() if verdict is None]
        done = 0
        with closing(judge.decide(unknown)) as fresh:
            for pair in masked:
                if (answer := known[pair]) is None:
                    if progress:
                        progress(done, len(unknown))
                    answer = known[pair] = _checked(next(fresh), pair, judge.name)
                    done += 1
                    if isinstance(answer, Verdict):
                        cache.put(pair, answer)
                yield answer
        if progress and done:
            progress(done, done)


def _checked(answer: object, pair: TextPair, name: str) -> Verdict | NonsenseError:
    """Return the judge's answer as a clean verdict, or a `NonsenseError` if it is none or its quotes are made up."""
    match answer:
        case NonsenseError() | Verdict(False, "", "", ""):
            return answer
        case Verdict(False, str(reason)):
            return Verdict(False, _masked_and_cut(reason, _LONGEST_REASON))
        case Verdict(True, str(reason), str(older), str(newer)):
            if is_quoted_from(older, pair.older) and is_quoted_from(newer, pair.newer):
                return Verdict(True, _masked_and_cut(reason, _LONGEST_REASON), older, newer)
            made_up = _masked_and_cut(newer if is_quoted_from(older, pair.older) else older, _LONGEST_REASON)
            return NonsenseError(f"the judge {name} quoted {made_up!r}, which its memory does not say.")
    return NonsenseError(
        f"the judge {name} returned {_masked_and_cut(repr(answer), 80)}. Return True, False or a Verdict."
    )


def _masked_and_cut(text: str, longest: int) -> str:
    """Return the text with secrets masked, cut to `longest` characters.

    Masking comes first, to see each secret whole.
    """
    return mask(text)[:longest].encode(errors="replace").decode()
