"""What a `*.check.yaml` file may say. docs/checks.md explains each key."""

from typing import Annotated, Literal

from msgspec import Meta, structs

from acmctl.base.errors import AcmError
from acmctl.base.patterns import Pattern
from acmctl.base.times import is_relative, parse_time
from acmctl.base.yamlfile import Scalar, Section, Size
from acmctl.handoff.checkpoint.items import ItemType
from acmctl.memory.entries import Status
from acmctl.memory.scopes import parse_scope


class Text(Section, frozen=True):
    """What to look for in a trace: exact text, a pattern, or a JSON field with its newest value or the one given."""

    text: str | None = None
    pattern: Pattern | None = None
    field: str | None = None
    value: str | int | float | bool | None = None

    def __post_init__(self) -> None:
        """Raise `ValueError` unless exactly one of text, pattern and field is given."""
        if sum(map(bool, (self.text, self.pattern, self.field))) != 1:
            raise ValueError("give one of text, pattern and field")
        if self.value is not None and not self.field:
            raise ValueError("a value needs its field")


ItemStatus = Literal[
    "open", "done", "passed", "failed", "created", "changed", "deleted", "reported", "answered", "earlier"
]


class Held(Section, frozen=True):
    """An item of the checkpoint. The conditions given must all hold."""

    text: str | None = None
    pattern: Pattern | None = None
    type: ItemType | None = None
    status: ItemStatus | None = None

    def __post_init__(self) -> None:
        if not (self.text or self.pattern or self.type):
            raise ValueError("an item needs a text, a pattern or a type")


class CheckpointSection(Section, frozen=True):
    """What the trace's checkpoint must hold."""

    holds: tuple[str | Held, ...]
    budget: Size | None = None


class Remembered(Section, frozen=True):
    """A ledger entry. The conditions given must all hold."""

    key: str | None = None
    value: str | int | bool | None = None
    pattern: Pattern | None = None

    def __post_init__(self) -> None:
        if not (self.key or self.pattern) and self.value is None:
            raise ValueError("an entry needs a key, a value or a pattern")


class Audited(Remembered, frozen=True):
    """An entry that the audit view must show, with this status."""

    status: Status | None = None


class Query(Section, frozen=True):
    """One retrieval, and what it must and must not return."""

    query: str | None = None
    scope: str | None = None
    budget: Size | None = None
    must: tuple[str | Remembered, ...] = ()
    must_not: tuple[str | Remembered, ...] = ()

    def __post_init__(self) -> None:
        _check_scope(self.scope)


def _check_scope(scope: str | None) -> None:
    """Raise `ValueError` if the text is not a valid scope."""
    try:
        parse_scope(scope)
    except AcmError as error:
        raise ValueError(str(error)) from None


class Timestamp(Scalar):
    """A time that does not move with the clock, such as `2026-09-01`."""

    def __init__(self, source: int | str) -> None:
        super().__init__(source)
        self.time = parse_time(source)
        if is_relative(source):
            raise AcmError(f"{source!r} moves with the clock. Write a date, such as 2026-09-01")


class MemorySection(Section, frozen=True):
    """A scratch ledger, perhaps begun as a copy of another, and what is expected of it."""

    ingest: tuple[str, ...] = ()
    at: Timestamp | None = None
    ledger: str | None = None
    scope: str | None = None
    queries: tuple[Query, ...] = ()
    audit: tuple[str | Audited, ...] = ()

    def __post_init__(self) -> None:
        _check_scope(self.scope)


class ReplaySection(Section, frozen=True):
    """Limits on the figures of `acmctl replay`, at each budget."""

    max_tokens_per_step: Size | None = None
    max_cost_per_step: Size | None = None
    min_cache_hit: Annotated[float, Meta(gt=0, le=1)] | None = None
    max_compactions: Annotated[int, Meta(ge=0)] | None = None
    max_quoted_dropped: Annotated[int, Meta(ge=0)] | None = None
    max_repeated_failures: Annotated[int, Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        if not self.given():
            raise ValueError("give a limit, such as `max_repeated_failures: 0`")

    def given(self) -> dict[str, Size | float]:
        """Return the limits that the file sets, by their keys."""
        return {key: limit for key, limit in structs.asdict(self).items() if limit is not None}


class CheckFile(Section, frozen=True):
    """Expectations of compaction, checkpoints and memory. Paths are relative to the file."""

    trace: str | None = None
    policy: str | None = None
    budgets: tuple[Size, ...] = ()
    survive: tuple[str | Text, ...] = ()
    gone: tuple[str | Text, ...] = ()
    checkpoint: CheckpointSection | None = None
    replay: ReplaySection | None = None
    memory: MemorySection | None = None
    use_memory: bool = False
    snapshot: bool = False
    ignore: tuple[str, ...] = ()
