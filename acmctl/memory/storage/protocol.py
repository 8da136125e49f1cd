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
    """Reads the events of an open store, by prefixes of their [tags](tags.py)."""

    def all_events(self) -> list[Event]:
        """Return every event."""

    def events(self, prefixes: Collection[str]) -> list[Event]:
        """Return the events that have a tag with one of these prefixes."""

    def cards(self, prefixes: Collection[str]) -> list[Card]:
        """Return the search cards of the observations that have a tag with one of these prefixes."""

    def tags(self, prefixes: Collection[str]) -> set[str]:
        """Return the tags that start with one of these prefixes."""

    def occupied(self, prefixes: Collection[str]) -> set[str]:
        """Return those of the prefixes that some tag starts with."""

    def vectors(self, model: str, events: Collection[str]) -> dict[str, bytes]:
        """Return the stored embeddings of these events, by event id."""

    def keep_vectors(self, model: str, by_event: Mapping[str, bytes]) -> None:
        """Store embeddings by event id. Skip events that were purged meanwhile, and a read-only store."""


class EventStore(Protocol):
    """A place that keeps a ledger's events, such as a file or a database."""

    @property
    def location(self) -> Path | str:
        """A path, or a URL without its password."""

    def exists(self) -> bool:
        """Return True if the store has been created."""

    def require(self) -> None:
        """Raise `AcmError` unless the store exists."""

    def reading(self) -> AbstractContextManager[Index]:
        """Return a context manager that opens the store for reading."""

    def writing(self, dry_run: bool = False, alone: bool = False) -> AbstractContextManager[Index]:
        """Return a context manager for one `append`, `erase` or `load`. With `alone`, other writers wait."""

    def append(self, index: Any, events: Sequence[Event]) -> None:
        """Add new events durably, all or none. `index` is the one that `writing` gave."""

    def erase(self, index: Any, stubs: Mapping[str, Event], purge: Event) -> None:
        """Put each stub in the place of the event with its id, and add `purge`."""

    def dump(self) -> list[LineFields]:
        """Return the fields of every event, each event once."""

    def load(self, index: Any, lines: Sequence[LineFields]) -> None:
        """Add another store's events as `append` does, but with all their fields unchanged."""

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Yield the name and bytes of each file or table in which the store keeps text."""
