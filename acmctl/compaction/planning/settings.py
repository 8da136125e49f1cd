"""What a plan is asked to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from acmctl.base.tokens import Tokenizer
from acmctl.compaction.planning.hints import Hint
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.model import Segment


@dataclass(frozen=True)
class Settings:
    budget: int
    policy: CompactPolicy
    tokenizer: Tokenizer
    stable: bool = False
    read_back: str = ""
    """How the first marker says to get text back. Empty where there is no way."""
    hints: Sequence[Hint] = ()
    waits_for_reply: bool = False
    """In stable mode, a request passes whole until a message follows the model's first reply."""
    read_back_of: Callable[[Sequence[Segment]], str] | None = None
    """In stable mode, this gives each compaction its own `read_back`, from the segments that it covers."""


class Allowance(NamedTuple):
    """The tokens that a compaction in stable mode may fill, so that the history has room to grow."""

    total: int
    briefing: float
    dialogue: float
