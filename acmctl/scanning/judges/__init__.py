"""Judges say whether one statement outdates another."""

from collections.abc import Generator, Sequence

from acmctl.base import extras
from acmctl.base.secrets import mask
from acmctl.scanning.judges.protocol import Judge, JudgeError, NamedJudge, TextPair, Verdict


def resolve_judge(judge: str | Judge) -> NamedJudge:
    """`rules`, `local`, `cmd:COMMAND` or a callable.

    A judge that is missing raises `AcmError` here. A model is loaded only when it is first asked.
    """
    if callable(judge):
        return _function(judge)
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


def _function(judge: Judge) -> NamedJudge:
    name = f"python:{getattr(judge, '__name__', type(judge).__name__)}"

    def decide(pairs: Sequence[TextPair]) -> Generator[Verdict, None, None]:
        for pair in pairs:
            try:
                answer = judge(*pair)
            except Exception as error:  # the caller's own code
                raise JudgeError(f"the judge {name} failed with {mask(repr(error))}.") from error
            yield Verdict(answer) if isinstance(answer, bool) else answer

    return NamedJudge(name, decide)
