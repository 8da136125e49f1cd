"""The core types. A trace holds episodes, an episode records, and a record the segments that a model reads.

Segments point into the records as they were parsed, so whatever a format does not understand is carried along.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple, TypeVar

from acmctl.base.tokens import Tokenizer
from acmctl.policy.compact import Kind
from acmctl.trace.jsontext import Path, dumps, edited, splice

T = TypeVar("T")

REVISION = 2
"""Counts the changes to how files are read. An output is true of its original only as the release that wrote it read
that, so each earlier revision can still be had. Revision 1 is that of 0.1.0 and 0.2.0."""
FRAME = 4  # tokens for the role and the delimiters around a message
OVERLONG = 200  # characters; only a longer line may be cut inside
INSTRUCTIONS = frozenset({"system", "developer"})
PROMPTS = frozenset({"user", "harness", "summary", "memory", "document", "image"})
"""Kinds that reach the model in the user's role."""
Vocabulary = Callable[[str], Kind | None]
"""Says what a text in the user's role really is, or None if the person typed it."""
Message = dict[str, Any]


class Body(NamedTuple):
    """A value that the model reads, and the strings in it that may be cut.

    A plain string is its own only text, at the empty path. A structure, or JSON inside a string, has one for each leaf.
    """

    path: Path
    value: Any
    texts: Sequence[tuple[Path, str]]
    encoded: bool = False  # `value` is a string that holds JSON

    @property
    def plain(self) -> bool:
        """True if the value is an ordinary string, and neither a structure nor JSON in a string."""
        return isinstance(self.value, str) and not self.encoded

    def rewritten(self, texts: Mapping[Path, str]) -> Any:
        """Return the value with the strings at the given paths replaced."""
        return splice(self.value, texts) if self.encoded else edited(self.value, texts)


@dataclass(slots=True, eq=False, repr=False)
class Segment:
    """One thing that the model reads: a text, a call, a result, an image."""

    kind: Kind
    path: Path
    """The path of the value that is removed from the record when the segment is dropped."""
    bodies: Sequence[Body] = ()
    tool: str = ""
    call_id: str | None = None
    """Pairs a call with its result. Empty where the log pairs them by order, None where there is no other half."""
    arguments: Any = None
    failed: bool = False
    exit_code: int | None = None
    running_session: str = ""
    """The id of the command behind a result, where a field says that it is still running."""
    extra_tokens: int = 0
    """Tokens that have no text, such as those of an image."""
    by_agent: bool = False
    signed: bool = False
    """It is kept as it is or dropped, never cut."""
    keep_with_reply: bool = False
    """Its whole reply stays or goes with it. For a result, that is the `reply` of its record."""
    required: bool = False
    """The provider needs it whole."""
    tagged: bool = False
    """Its first line is all that tells it from the user's own words."""
    may_be_note: bool = False
    """The format gives this role to a harness's notes and summaries too, so the vocabulary decides."""
    call_bodies: int = 0
    """How many of its first bodies the model wrote, where a log holds a call and its result as one."""
    also: tuple[Path, ...] = ()
    """The further paths that are removed with the segment, if it spans several blocks."""
    reply: int = 0
    """Which reply of its record it belongs to, where that holds several."""
    source: str = "original"
    parent: "Segment | None" = None
    """The result that an image stands in."""
    repeats: "Segment | None" = None
    """The segment whose text it holds again. The tokens count for that one, which stays if this one does."""
    loads: tuple[str, ...] = ()
    """The tools that it makes known to the model."""
    own_id: str = ""
    """The id by which others name it as their caller: a program, or a call that the provider runs."""
    caller_id: str = ""
    stays_open: bool = False
    """Further results may follow under its call id."""
    warning: str = ""
    """A warning for the user about how the segment was read."""
    has_unknown_type: bool = False
    """It stays whole because acmctl does not know its type, as its `warning` says."""

    # Set when the segment joins a thread.
    block: int = 0
    """The segment's position in its record, counted from 1. It is 0 if the record has no other segment."""
    index: int = 0
    turn: int = 0
    """The number of steps begun so far."""
    tokens: int = 0
    overhead: int = 0
    """The part of `tokens` that no cut can save."""
    record: "Record" = field(init=False)
    step: "Step | None" = None
    partner: "Segment | None" = None
    """The result of this call, or the call of this result."""
    caller: "Segment | None" = None
    """The call that it names by id, other than its partner: the program that made it, or what it further answers."""
    dependents: Sequence["Segment"] = ()
    """The segments whose `caller` this is. They are kept or dropped together with it."""
    loader: "Segment | None" = None
    """The last segment before this call that loaded its tool."""
    memo: dict[Any, Any] = field(default_factory=dict)
    """The answers of functions under `cached_on_segment`. Clearing it changes no result."""

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id if hasattr(self, 'record') else self.path}>"

    @property
    def id(self) -> str:
        """Return the id that markers and lineage use, such as `s42`, or `s42.1` in a record of several segments."""
        return f"s{self.record.number}.{self.block}" if self.block else f"s{self.record.number}"

    @property
    def texts(self) -> list[str]:
        """Return the strings in the segment that may be cut, in order."""
        return [text for body in self.bodies for _, text in body.texts]

    @property
    def text(self) -> str:
        """Return all of `texts`, joined by line breaks."""
        return "\n".join(self.texts)

    @property
    def tool_name(self) -> str:
        """Return the name of the tool that this call uses, or that produced this result."""
        return self.tool or (self.partner.tool if self.partner else "")

    def changes(self, texts: Mapping[int, str]) -> list[tuple[Body, dict[Path, str]]]:
        """Return each body with its replacement texts by path. `texts` gives them by their index in `self.texts`."""
        changes, first = [], 0
        for body in self.bodies:
            changes.append((body, {path: texts[i] for i, (path, _) in enumerate(body.texts, first) if i in texts}))
            first += len(body.texts)
        return changes

    def seen(self, texts: Mapping[int, str] | None = None) -> str:
        """Return the segment as the model reads it, with `texts` in place of the original strings."""
        if texts:
            values = [body.rewritten(new) if new else body.value for body, new in self.changes(texts)]
        else:
            values = [body.value for body in self.bodies]
        return "\n".join([value if isinstance(value, str) else dumps(value) for value in values])


@dataclass(slots=True, eq=False)
class Step:
    """One reply of the model, with the results of its calls."""

    segments: list[Segment] = field(default_factory=list)


class Copy(NamedTuple):
    """A field in which a harness repeats text that the model reads. It is removed if that text is cut or dropped."""

    path: Path
    of_own_text: bool = True


@dataclass(slots=True, eq=False, repr=False)
class Record:
    """A line or list element of a trace, or the wrapper around an episode. Without segments it is bookkeeping."""

    number: int
    path: Path
    value: Any
    line: int = 0
    segments: list[Segment] = field(default_factory=list)
    copies: Sequence[Copy] = ()
    owner: "Record | None" = None
    """The record that this bookkeeping describes. It is removed if that record is cut or dropped."""
    drop_reason: str = ""
    """The reason why every compaction removes this record, or an empty string if it may stay."""
    is_superseded: bool = False
    """It is dropped as a harness's summary or copy of records that are still in the file."""
    is_rewound: bool = False
    """It is dropped because the user went back to an earlier point."""
    is_compaction_boundary: bool = False
    """It marks a place where the harness compacted."""
    essential: bool = False
    """The file needs it, even with all its segments dropped."""
    reply: object = None
    """Records of one reply share this. With None, neighbours form a reply."""

    def __repr__(self) -> str:
        return f"<record {self.number}>"


def measure(tokenizer: Tokenizer, segments: Sequence[Segment], texts: Sequence[Mapping[int, str]] = ()) -> list[int]:
    """Return the number of tokens in each segment, with `texts` in place of its own strings where given."""
    seen = [segment.seen(texts[i] if texts else None) for i, segment in enumerate(segments)]
    for index, segment in enumerate(segments):
        if segment.repeats:
            seen[index] = ""
        elif segment.kind == "call" and isinstance(segment.arguments, str):  # free text, which gateways relay as JSON
            seen[index] = dumps(seen[index])
    counts = tokenizer.counts(seen + [segment.tool for segment in segments if segment.kind == "call"])
    names = iter(counts[len(segments) :])
    return [
        FRAME
        + count
        + (next(names) + tokenizer.call if segment.kind == "call" else 0)
        + (max(segment.extra_tokens, tokenizer.image) if segment.kind == "image" else segment.extra_tokens)
        for segment, count in zip(segments, counts, strict=False)
    ]


def cached_on_segment(function: Callable[[Segment], T]) -> Callable[[Segment], T]:
    """Return `function` with its answer cached on the segment, so that a growing history is analysed only once."""

    @wraps(function)
    def remembered(segment: Segment) -> T:
        """Return the cached answer for the segment, computing it the first time."""
        if function not in segment.memo:
            segment.memo[function] = function(segment)
        return segment.memo[function]  # type: ignore[no-any-return]

    return remembered
