"""Judges say whether one statement outdates another."""

from collections.abc import Generator, Sequence

from acmctl.base import extras
from acmctl.base.secrets import mask
from acmctl.scanning.judges.protocol import Judge, JudgeError, NamedJudge, TextPair, Verdict


def resolve_judge(judge: str | Judge) -> NamedJudge:
    """Return the judge for `rules`, `local`, `cmd:COMMAND` or a callable, ready to be asked.

    A judge that is missing raises `AcmError` here. A model is loaded only when it is first asked.
    """
    if callable(judge):
        return _callable_judge(judge)
    if judge == "rules":
        from acmctl.scanning.judges import rules

        return NamedJudge("rules", rules.decide, by_meaning=False)
    if judge == "local":
        extras.require("local", "huggingface_hub", "numpy", "safetensors", "tokenizers")
        from acmctl.scanning.judges.local import local_judge

        return local_judge()
    if isinstance(judge, str) and judge.startswith("cmd:"):
        from acmctl.scanning.judges.asking import command_judge

        return command_judge(judge)
    raise JudgeError(f"there is no judge {mask(repr(judge))}. Name rules, local or cmd:COMMAND.")


def _callable_judge(judge: Judge) -> NamedJudge:
    """Return a judge that calls the user's function on each pair. An exception from it becomes a `JudgeError`."""
    name = f"python:{getattr(judge, '__name__', type(judge).__name__)}"

    def decide(pairs: Sequence[TextPair]) -> Generator[Verdict, None, None]:
        """Yield the function's verdict on each pair."""
        for pair in pairs:
            try:
                answer = judge(*pair)
            except Exception as error:  # the caller's own code
                raise JudgeError(f"the judge {name} failed with {mask(repr(error))}.") from error
            yield Verdict(answer) if isinstance(answer, bool) else answer

    return NamedJudge(name, decide)
