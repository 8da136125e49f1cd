"""What a trace format must tell acmctl."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar

from acmctl.base.tokens import claude_version
from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import Edits, Path, text_at
from acmctl.trace.model import REVISION, Record, Segment


class Format(ABC):
    """A format reads records into segments, and mends its links when records go. It knows nothing of the planner.

    Only `recognises` and `segments` have no default.
    """

    name: ClassVar[str]
    first_revision: ClassVar[int] = 1
    """The first revision that has this format."""
    system_between_turns: ClassVar[bool] = False
    """See `Thread.system_between_turns`."""
    takes_turns: ClassVar[bool] = False
    """See `Thread.takes_turns`."""
    known_fields: ClassVar[frozenset[str]] = frozenset()
    """Fields and types that it knows, and does not read as text. Other unread words are held against it."""
    link_fields: ClassVar[tuple[Path, ...]] = ()
    """Fields of a record that `repair_edits` may change."""
    session_fields: ClassVar[tuple[Path, ...]] = ()
    """Fields of a record that may differ in a copy that is a new session."""
    client_adds: ClassVar[str] = ""
    """What the client sends with every request although its file does not hold it."""
    resume_command: ClassVar[str] = ""
    """The client's command that resumes the session whose id follows it. Empty where acmctl makes no sessions."""
    allow_option: ClassVar[str] = ""
    """Its option that lets the model run the command `{}` unasked. Empty where reading a file needs no leave."""

    def __init__(self, revision: int = REVISION) -> None:
        self.revision = revision

    @abstractmethod
    def recognises(self, episode: Episode) -> bool:
        """Whether the episode is in this format."""

    @abstractmethod
    def segments(self, record: Record) -> list[Segment]:
        """What the model reads of one record. It may also set the record's other fields. Any JSON may come."""

    def flatten_records(self, episode: Episode) -> None:  # noqa: B027
        """Before they are read, put in the place of a record those that lie inside it."""

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """What the model reads of the document around the records."""
        return []

    def cross_reference(self, episode: Episode) -> None:  # noqa: B027
        """Settle what needs the whole episode in view, such as owners of bookkeeping and superseded summaries.

        A request is related again each time that it grows, so its format should start at `episode.first_new_record`.
        """

    def model(self, episode: Episode) -> str | None:
        wrapper = episode.wrapper.value if episode.wrapper else None
        return text_at(wrapper, "model") or None

    def voids_thinking(self, model: str | None) -> bool:
        """See `Thread.voids_thinking`. This is Claude's rule, and gateways relay Claude's thinking in any format."""
        return (claude_version(model) or (0, 0)) >= (5, 0)

    def is_subagent(self, episode: Episode) -> bool:
        """Whether another agent started the episode, so that no person typed its requests."""
        return False

    def text_block(self, text: str) -> dict[str, Any]:
        """A content block that can stand where an image stood."""
        return {"type": "text", "text": text}

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Further edits, by their paths in the file, that keep it valid once `edits` are made."""
        return {}

    def stale_citation_edits(self, episode: Episode, records: Collection[Record], edits: Edits) -> Edits:
        """Removals of what in `records` points into text that `edits`, which are the whole episode's, have changed."""
        return {}

    def new_session_edits(self, kept: Sequence[Record], session: str, tokens: int) -> Edits:
        """Edits of `session_fields` fields that make the records a new session, whose history comes to `tokens`.

        Raises ValueError, with the cause, if the client could not resume them.
        """
        return {}

    def session_file(self, kept: Sequence[Record], session: str) -> str:
        """The name under which the client looks for that session."""
        return f"{session}.jsonl"

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Breaches of rules that are this format's own."""
        return iter(())

    def malformed_records(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """What no client writes, and what may leave no valid way to cut. Asked only once a cut has proved invalid."""
        return iter(())
