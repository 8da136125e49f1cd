"""A need, and its text in a prompt."""

import re
from dataclasses import dataclass
from typing import Literal

from acmctl.base.secrets import mask
from acmctl.memory.prompt import inline

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Need:
    """One thing that the agent will probably need next, such as a file or a failing command, and the reason."""

    kind: Literal["command", "file", "diff", "plan", "memory", "segment"]
    name: str
    reason: str
    segment_id: str | None
    """The segment that gives the reason. None for a ledger entry."""
    score: float
    text: str = ""

    def render(self) -> str:
        """Return the need as a Markdown list item. Its text is indented, so that it cannot pass for another need."""
        source = f" ({self.segment_id})" if self.segment_id else ""
        head = inline(mask(f"{self.name}: {self.reason}"))
        lines = (_CONTROL.sub("\ufffd", line) for line in self.text.splitlines())
        return f"- {self.kind} {head}{source}\n" + "".join(f"    {line}\n" for line in lines)


def first_lines(text: str, lines: int) -> str:
    """Return the first lines of a text. Secrets are masked before the cut, so that no half of one is left."""
    whole = mask(text).splitlines()
    shown = [line if len(line) <= 200 else line[:200] + "…" for line in whole[:lines]]
    return "\n".join([*shown, "…"] if len(whole) > lines else shown)
