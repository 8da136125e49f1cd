"""Asks a judge: secrets are masked on the way in, and answers are checked and cached on the way out."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing

from acmctl.base.secrets import mask
from acmctl.base.units import plural
from acmctl.scanning.judges.cache import VerdictCache
from acmctl.scanning.judges.protocol import JudgeError, NamedJudge, NonsenseError, TextPair, Verdict, stands_in

OnProgress = Callable[[int, int], None]
"""Is told how many pairs are done, and of how many."""

LONGEST = 4000  # characters of a statement that a judge sees
_LONGEST_REASON = 200
_PATIENCE = 20  # nonsense answers in a row; one memory is seldom in so many pairs


def verdicts(judge: NamedJudge, pairs: Iterable[TextPair], progress: OnProgress | None = None) -> Iterator[Verdict]:
    """A verdict for each pair, in order. At the first without a sound one it raises `JudgeError`; those before hold."""
    with closing(_answers(judge, pairs, progress)) as answers:
        for answer in answers:
            if isinstance(answer, NonsenseError):
                raise answer
            yield answer


def sound_verdicts(
    judge: NamedJudge, pairs: Iterable[TextPair], progress: OnProgress | None = None
) -> Iterator[tuple[int, Verdict]]:
    """Each sound verdict, with its pair's index. Nonsense costs only its own pair, and raises `JudgeError` at the end.

    So a memory that talks the judge out of answering hides no other finding.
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
            if index - last_sound >= _PATIENCE:
                raise JudgeError(f"{answer} It was not asked again after {_PATIENCE} such answers in a row.")
    if faults:
        raise JudgeError(f"{faults[0]} This left {plural(len(faults), 'pair')} without a verdict.")


def _answers(
    judge: NamedJudge, pairs: Iterable[TextPair], progress: OnProgress | None
) -> Generator[Verdict | NonsenseError, None, None]:
    pairs = list(pairs)
    seen = {text: _cleaned(text, LONGEST) for text in {text for pair in pairs for text in pair}}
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
    match answer:
        case NonsenseError() | Verdict(False, "", "", ""):
            return answer
        case Verdict(False, str(reason)):
            return Verdict(False, _cleaned(reason, _LONGEST_REASON))
        case Verdict(True, str(reason), str(older), str(newer)):
            if stands_in(older, pair.older) and stands_in(newer, pair.newer):
                return Verdict(True, _cleaned(reason, _LONGEST_REASON), older, newer)
            made_up = _cleaned(newer if stands_in(older, pair.older) else older, _LONGEST_REASON)
            return NonsenseError(f"the judge {name} quoted {made_up!r}, which its memory does not say.")
    return NonsenseError(f"the judge {name} returned {_cleaned(repr(answer), 80)}. Return True, False or a Verdict.")


def _cleaned(text: str, longest: int) -> str:
    """Masked before it is cut, since half a secret would not be known for one."""
    return mask(text)[:longest].encode(errors="replace").decode()
