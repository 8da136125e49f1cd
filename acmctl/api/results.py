"""What the methods of `Trace` return. Each is a frozen value that can be pickled."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acmctl.analysis.replay import ReplayRow
    from acmctl.base.findings import Finding
    from acmctl.compaction.lineage import Row
    from acmctl.handoff.anticipate.needs import Need


@dataclass(frozen=True)
class Compacted:
    """A compacted trace, and the figures of its compaction."""

    data: bytes = field(repr=False)
    """The output, in the input's format."""
    tokens: int
    tokens_before: int
    """The tokens of the whole original, or for a new session of what the client now sends."""
    by_kind: dict[str, tuple[int, int]]
    """Tokens before and after for each kind of segment, the largest first."""
    budget: int
    episodes: int
    """The number of conversations in the trace. Each has the whole budget."""
    format: str
    tokenizer: str
    originals: tuple[str, ...]
    """The parts that compaction started from. Empty unless the trace is acmctl's output or a Codex fork."""
    output: Path | None
    """The file that was written."""
    resume: str | None
    """The shell command that resumes a new session."""
    warnings: tuple[str, ...]
    _rows: "Callable[[], list[Row]]" = field(repr=False, compare=False)

    @cached_property
    def lineage(self) -> "list[Row]":
        """Return one row for each segment of the original."""
        return self._rows()

    def __reduce__(self) -> tuple[Any, ...]:
        return Compacted, (*(getattr(self, one.name) for one in fields(self)[:-1]), partial(list, self.lineage))


@dataclass(frozen=True)
class Shown:
    """One segment as it stands in the original."""

    segment_id: str
    kind: str
    tool: str | None
    line: int
    text: str
    value: Any
    """Its JSON."""


@dataclass(frozen=True)
class Verified:
    """Whether a compacted trace keeps the promises."""

    findings: "tuple[Finding, ...]"
    tokens: int
    """The tokens of the largest episode."""
    budget: int
    rows: int
    """How many lineage rows were checked."""
    appended: int
    """How many records were added after the compaction, and not checked."""

    @property
    def ok(self) -> bool:
        """True if no promise is broken."""
        return not self.findings


@dataclass(frozen=True)
class Anticipated:
    """What the next steps will probably need, the likeliest first."""

    needs: "tuple[Need, ...]"
    text: str
    """The needs, ready for a prompt."""
    tokens: int
    left_out: int
    """How many more did not fit."""
    tokenizer: str
    episode: int
    """The conversation that was read, counted from 1."""
    episodes: int
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Replayed:
    """What compaction would have saved and lost."""

    rows: "tuple[ReplayRow, ...]"
    """As recorded, then for each budget the sliding window and each policy, and then the plugin."""
    notes: tuple[str, ...]
    """What the figures leave out."""
    warnings: tuple[str, ...]
    recorded: bool = False
    """The rows' dollars start from the recorded usage. Otherwise they are an estimate of the input alone."""
