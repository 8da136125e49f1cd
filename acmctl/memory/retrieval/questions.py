"""What a caller asks of retrieval, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import overload

from acmctl.base.errors import AcmError
from acmctl.base.units import parse_size
from acmctl.memory.entries import Entry, Value
from acmctl.memory.events import clean_key, parse_choice
from acmctl.policy.memory import EntryKind


@dataclass(frozen=True)
class Question:
    """What a caller asks a retrieval for."""

    query: str | None = None
    key: str | None = None
    kind: EntryKind | None = None
    budget: int | None = None
    """None for the policy's."""
    limit: int | None = None
    hops: int = 0
    standing: bool = False
    """True to ask only for the entries that a session is given as it starts."""


def parse_question(
    query: str | None, key: str | None, kind: str | None, budget: int | str | None, limit: int | None, hops: int = 0
) -> Question:
    """Return the arguments of `retrieve` as a question. Raise `AcmError` if one is invalid."""
    if hops < 0 or (hops and not (key or clean_key(query or ""))):
        raise AcmError(f"cannot follow {hops} hops. Give 0 or more, and a query or a --key to start from.")
    if limit is not None and limit < 1:
        raise AcmError(f"the limit {limit} leaves room for nothing. Give 1 or more.")
    if key is not None and not key.strip():
        raise AcmError("the key is empty. Give one such as repo.default_branch, or a glob such as 'repo.*'.")
    return Question(
        clean_key(query or "") or None,
        key and clean_key(key),
        parse_choice(kind, EntryKind, "kind") if kind is not None else None,
        None if budget is None else parse_size(budget),
        limit,
        hops,
    )


@dataclass(frozen=True)
class Explanation(Value):
    """Why an entry was retrieved or left out."""

    entry: Entry
    retrieved: bool
    reason: str


@dataclass(frozen=True)
class Retrieved(Sequence[Entry]):
    """The entries, in the order of the prompt."""

    entries: list[Entry]
    text: str
    """Ready for a prompt. Empty if there is nothing to say."""
    left_out: int
    """Entries that were asked for, but beyond the budget or the limit. Only those that were read count."""
    explanations: list[Explanation] = field(default_factory=list, repr=False)
    """With `explain`, why each entry that the caller may see is in or out."""
    counted_all: bool = True
    """False if matches that could not have come back went unread, so that `left_out` is a lower bound."""
    lines: list[str] = field(default_factory=list, repr=False)
    """Each entry's line of `text`."""

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        return self.entries[index]

    def __len__(self) -> int:
        return len(self.entries)

    def __str__(self) -> str:
        return self.text
