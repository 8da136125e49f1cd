"""The event store: what a ledger needs of the place that keeps its events. A store knows no status and no policy."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from acmctl.memory.events import Event
from acmctl.memory.storage.cards import Card

LineFields = dict[str, Any]
"""An event as its line has it, with the fields that acmctl does not know, and without its batch and checksum."""


class Index(Protocol):
    """A store's events while it is open. They are found by the start of their [tags](tags.py)."""

    def all_events(self) -> list[Event]: ...

    def events(self, prefixes: Collection[str]) -> list[Event]: ...

    def cards(self, prefixes: Collection[str]) -> list[Card]: ...

    def tags(self, prefixes: Collection[str]) -> set[str]: ...

    def occupied(self, prefixes: Collection[str]) -> set[str]:
        """Those of the prefixes that some tag starts with."""

    def vectors(self, model: str, events: Collection[str]) -> dict[str, bytes]:
        """The embeddings that are kept for these events."""

    def keep_vectors(self, model: str, by_event: Mapping[str, bytes]) -> None:
        """An event that was purged meanwhile is passed over, as is a store that cannot be written."""


class EventStore(Protocol):
    @property
    def location(self) -> Path | str:
        """A path, or a URL without its password."""

    def exists(self) -> bool: ...

    def require(self) -> None:
        """Raises `AcmError` unless it exists."""

    def reading(self) -> AbstractContextManager[Index]: ...

    def writing(self, dry_run: bool = False, alone: bool = False) -> AbstractContextManager[Index]:
        """Open it for one `append`, `erase` or `load`. With `alone`, no other writer is at work meanwhile."""

    def append(self, index: Any, events: Sequence[Event]) -> None:
        """Add events that are new to the `index` of `writing`: all or none, and durably."""

    def erase(self, index: Any, stubs: Mapping[str, Event], purge: Event) -> None:
        """Put each stub in the place of the event with its id, and add `purge`."""

    def dump(self) -> list[LineFields]:
        """Every event, once."""

    def load(self, index: Any, lines: Sequence[LineFields]) -> None:
        """`append`, for events of another store, which keep all their fields."""

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """The name and bytes of each file or table in which it keeps text."""
