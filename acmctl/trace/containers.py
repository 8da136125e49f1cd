"""Finds the records of a file: on its lines, in an array, or in documents that each hold a conversation."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any

from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import REVISION, Record
from acmctl.trace.thread import Thread

SPEAKER_KEYS = ("type", "event", "eventtype", "kind", "role", "speaker", "from", "sender", "author", "actor", "who")
"""The keys that may say what a record is, the most telling first."""
LINEAGE = "_acm"
"""The key under which a record of an output has its lineage. It tells a record when all other signs were dropped."""

# The lists that a wrapper may hold. The first layout that matches is taken, with all of its lists.
_LAYOUTS: tuple[tuple[Path, ...], ...] = (
    (("responses_create_params", "input"), ("request", "input"), ("response", "output")),
    (("history",),),
    (("steps",),),
    (("trajectory", "steps"),),
    (("contents",),),
    (("messages",),),
    (("traj",),),
    (("input",), ("output",)),
    (("data",),),
    (("items",),),
    (("events",),),
    (("conversation",),),
    (("conversations",),),
    (("turns",),),
    (("log",),),
    (("request", "messages"),),
    (("body", "messages"),),
    (("body", "input"),),
    (("data", "messages"),),  # a snapshot of Strands
    (("values", "messages"),),  # the state of a LangGraph thread
    (("channel_values", "messages"),),
)
_SPEAKERS = ("user", "human", "assistant", "ai", "gpt", "model", "agent")
_LAST_REPLY: tuple[Path, ...] = (("choices", 0, "message"), ("response", "choices", 0, "message"), ("response",))


@dataclass(eq=False)
class Episode:
    """One conversation in a trace. A file may hold several, and each gets the whole budget."""

    records: list[Record]
    wrapper: Record | None = None
    """The document around the records, which may hold system text and tool schemas."""
    model: str | None = None
    thread: Thread = field(default_factory=Thread)
    remote: bool = False
    """True if the history is on the provider's server, so that nothing may be changed."""
    first_new_record: int = 0
    """The index of the first record that was added when the episode last grew. Earlier ones are in the thread."""

    @property
    def all_records(self) -> list[Record]:
        """Return the wrapper, if there is one, and then the records."""
        return [self.wrapper, *self.records] if self.wrapper else self.records

    def newest_text(self, *path: str) -> str | None:
        """Return the text at `path` in the last record that has one there."""
        return next(filter(None, (text_at(record.value, *path) for record in reversed(self.records))), None)


def find_episodes(values: list[Any], revision: int = REVISION) -> list[Episode]:
    """Return the conversations in a file's top-level values.

    Records are numbered from 1, and the first wrapper is record 0.
    """
    whole = is_one_array(values)
    elements: list[tuple[Path, Any]] = [
        ((0, index) if whole else (index,), value) for index, value in enumerate(values[0] if whole else values)
    ]
    flat = any(get(value, "role") or get(value, LINEAGE) for _, value in elements)
    if flat or not any(_record_list_paths(value, revision) for _, value in elements[:20]):
        return [Episode([Record(number, path, value) for number, (path, value) in enumerate(elements, 1)])]
    numbers, episodes = count(), []
    for path, value in elements:
        number = next(numbers)
        places = [
            (*inner, index)
            for inner in _record_list_paths(value, revision)
            for index in range(len(list_at(value, *inner)))
        ]
        places += [inner for inner in _LAST_REPLY if get(value, *inner, "role")]
        records = [Record(next(numbers), (*path, *inner), get(value, *inner)) for inner in places]
        episodes.append(Episode(records, Record(number, path, value, essential=True)))
    return episodes


def is_one_array(values: list[Any]) -> bool:
    """True if the whole file is one JSON array."""
    return len(values) == 1 and isinstance(values[0], list)


def _record_list_paths(value: Any, revision: int) -> tuple[Path, ...]:
    """Return the paths of the lists of records in a wrapper document, or () if the value is no wrapper."""
    if isinstance(value, list):
        return ((),) if _holds_records(value) else ()
    if (
        not isinstance(value, dict)
        or "role" in value
        or (
            ("type" in value or "event" in value) and "messages" not in value and value.get("type") != "response.create"
        )
    ):
        return ()
    for layout in _LAYOUTS:
        if any(_holds_records(list_at(value, *path)) for path in layout):
            return layout
    if revision < 2 or not value.keys().isdisjoint((*SPEAKER_KEYS, "tool", "command")):
        return ()
    columns = tuple((key,) for key, column in value.items() if is_conversation(column))  # a data set picks the name
    return columns if len(columns) == 1 else ()


def is_conversation(value: Any) -> bool:
    """True for a list of messages: each names its speaker, and one is the user's or the model's."""
    if not isinstance(value, list):
        return False
    speakers = [text_at(item, "role") or text_at(item, "from") or text_at(item, "speaker") for item in value]
    return all(speakers) and any(speaker.lower() in _SPEAKERS for speaker in speakers)


def _holds_records(items: list[Any]) -> bool:
    """True if one of the first items is an object with a key that messages and events usually have."""
    keys = (*SPEAKER_KEYS, "source", "parts", LINEAGE)
    return any(isinstance(item, dict) and not item.keys().isdisjoint(keys) for item in items[:20])
