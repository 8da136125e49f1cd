"""What a plan is asked to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from acmctl.base.errors import AcmError
from acmctl.base.tokens import Tokenizer
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.model import Segment


@dataclass(frozen=True)
class Hint:
    """A stretch of a segment's text that is the evidence for a ledger entry, which holds or has been revoked."""

    segment: Segment
    text: int
    """Which of the segment's texts it is about."""
    start: int
    end: int
    entry: str
    holds: bool
    topic: object = None
    """Equal for hints about the values of one key."""

    @property
    def reason(self) -> str:
        """Return the reason that lineage shows, which names the entry and its status."""
        return f"the evidence for {self.entry}, which is {'active' if self.holds else 'revoked'}"


@dataclass(frozen=True)
class Settings:
    """The budget and the options of one compaction."""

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
    focus: str = ""
    """Text that matches these words is kept first."""


def checked_focus(focus: object) -> str:
    """Return the caller's focus, or an empty string for None. Raise an error if it is not text."""
    if not isinstance(focus, str | None):
        raise AcmError(f"focus: expected text, got {type(focus).__name__}.")
    return focus or ""
