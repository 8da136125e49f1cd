"""The base class of trace formats."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar

from acmctl.base.tokens import claude_version
from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import Edits, Path, text_at
from acmctl.trace.model import REVISION, Record, Segment


class Format(ABC):
    """Reads one kind of trace into segments, and keeps the file valid when records are removed.

    Only `recognises` and `segments` must be implemented. A format knows nothing of the planner.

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
    """Fields and types whose text is unread on purpose. Other unread text causes a warning or a refusal."""
    link_fields: ClassVar[tuple[Path, ...]] = ()
    """Fields of a record that `repair_edits` may change."""
    session_fields: ClassVar[tuple[Path, ...]] = ()
    """Fields of a record that may differ in a copy that is a new session."""
    client_adds: ClassVar[str] = ""
    """What the client sends with every request although its file does not hold it."""
    resume_command: ClassVar[str] = ""
    """The client's command that resumes the session whose id follows it. Empty where acmctl makes no sessions."""
    allow_option: ClassVar[str] = ""
    """The client's option that lets the model run the command `{}` without asking. Empty if none is needed."""

    def __init__(self, revision: int = REVISION) -> None:
        self.revision = revision

    @abstractmethod
    def recognises(self, episode: Episode) -> bool:
        """True if the episode is in this format."""

    @abstractmethod
    def segments(self, record: Record) -> list[Segment]:
        """Return what the model reads of one record, which may hold any JSON. It may also set the record's fields."""

    def flatten_records(self, episode: Episode) -> None:  # noqa: B027
        """Move records that are nested in other records into `episode.records`, before any is read."""

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return what the model reads of the document around the records, such as system text and tool schemas."""
        return []

    def cross_reference(self, episode: Episode) -> None:  # noqa: B027
        """Set what depends on several records, such as owners of bookkeeping and superseded summaries.

        It runs after every record has its segments. For a request it runs again each time that the history grows, so
        such a format should start at `episode.first_new_record`.

        A request is related again each time that it grows, so its format should start at `episode.first_new_record`.
        """

    def model(self, episode: Episode) -> str | None:
        """Return the name of the episode's model, or None."""
        wrapper = episode.wrapper.value if episode.wrapper else None
        return text_at(wrapper, "model") or None

    def voids_thinking(self, model: str | None) -> bool:
        """True if, for this model, any change to the history invalidates the signed thinking after it.

        This is Claude's rule, and gateways relay Claude's thinking in any format.
        """
        return (claude_version(model) or (0, 0)) >= (5, 0)

    def is_subagent(self, episode: Episode) -> bool:
        """True if another agent started the episode, so that no person typed its requests."""
        return False

    def text_block(self, text: str) -> dict[str, Any]:
        """Return a content block with this text, which can take the place of an image."""
        return {"type": "text", "text": text}

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return the further edits, by their paths in the file, that keep it valid once `edits` are made."""
        return {}

    def stale_citation_edits(self, episode: Episode, records: Collection[Record], edits: Edits) -> Edits:
        """Return edits that remove the citations in `records` whose source text `edits` have changed."""
        return {}

    def new_session_edits(self, kept: Sequence[Record], session: str, tokens: int) -> Edits:
        """Return edits of `session_fields` that make the kept records a new session with the id `session`.

        `tokens` is the size of its history.

        Raises ValueError, with the cause, if the client could not resume them.
        """
        return {}

    def session_file(self, kept: Sequence[Record], session: str) -> str:
        """Return the file name under which the client looks for the session with this id."""
        return f"{session}.jsonl"

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each record that breaks a rule of this format, with a description."""
        return iter(())

    def malformed_records(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each record that no client would write, with a description.

        It is called only to explain why a cut came out invalid.
        """
        return iter(())
