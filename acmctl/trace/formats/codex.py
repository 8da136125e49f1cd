"""Codex's rollout files: Responses items, with the interface's events between them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.responses import Responses, item_segments
from acmctl.trace.formats.tree import mark_dropped, mark_rewound, mark_superseded
from acmctl.trace.jsontext import DELETE, Edits, Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_HISTORY_BASE = ("payload", "history_base")
"""In the header of a forked or rewound session: the rollout that holds its earlier records, and where they end."""

_IDS = (("payload", "id"), ("payload", "session_id"), ("payload", "thread_id"))
_USAGES = (("payload", "info", "last_token_usage"), ("payload", "usage"))
_ALL_A_COPY = (Copy((), False),)
_CONTEXT_COPIES = (
    ("payload", "user_instructions"),
    ("payload", "developer_instructions"),
    ("payload", "collaboration_mode", "settings", "developer_instructions"),
)


class Codex(Format):
    name = "codex"
    session_fields = (*_IDS, *_USAGES, ("ordinal",), _HISTORY_BASE)
    resume_command = "codex resume"
    client_adds = "Codex adds its own tools, and its system prompt where the file has none"

    def recognises(self, episode: Episode) -> bool:
        """True if a record is a `session_meta` or a `response_item` with a payload."""
        return any(
            get(record.value, "type") in ("session_meta", "response_item") and "payload" in record.value
            for record in episode.records
        )

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of the header's instructions, a Responses item or a summary. Events have none."""
        payload = get(record.value, "payload")
        match text_at(record.value, "type"):
            case "session_meta":
                record.essential = True
                record.copies = [Copy(("payload", "instructions"), False)] if get(payload, "instructions") else []
                path = ("payload", "base_instructions", "text")
                return parts.content("system", path, text_at(record.value, *path))
            case "response_item" if get(payload, "type") != "ghost_snapshot":
                return item_segments(("payload",), payload)
            case "compacted":
                record.is_compaction_boundary = True
                return _summary_segments(payload)
        return []

    def cross_reference(self, episode: Episode) -> None:
        """Drop a parent's header, superseded summaries and undone turns, and give each event its owner."""
        records = episode.records
        for record in [record for record in records if record.essential][1:]:
            mark_dropped(record, "the header of the session that this one was forked from")
            record.essential = False
        past = False
        for index, record in enumerate(records):
            if past and (record.is_compaction_boundary or get(record.value, "payload", "type") == "context_compacted"):
                mark_superseded(record)
            elif get(record.value, "payload", "type") == "thread_rolled_back":
                _drop_undone_turns(records[: index + 1], get(record.value, "payload", "num_turns"))
            past |= any(segment.by_agent or segment.source == "summary" for segment in record.segments)
        _set_owners(records)

    def model(self, episode: Episode) -> str | None:
        """Return the newest model that a record names."""
        return episode.newest_text("payload", "model")

    def is_subagent(self, episode: Episode) -> bool:
        """True if the session's header says that a subagent started it."""
        header = next((record.value for record in episode.records if get(record.value, "type") == "session_meta"), None)
        return bool(get(header, "payload", "source", "subagent"))

    def text_block(self, text: str) -> dict[str, Any]:
        """Return a Responses text block."""
        return Responses().text_block(text)

    def new_session_edits(self, kept: Sequence[Record], session: str, tokens: int) -> Edits:
        """Return edits that set the new session id, renumber the lines and reset the token counts.

        The client takes the newest token count for the size of its context, and compacts when that is high.
        """
        if not (kept[0].essential and text_at(kept[0].value, "payload", "id")):
            raise ValueError("does not open with a session_meta record, without which Codex does not resume it")
        edits: dict[Path, Any] = {(*kept[0].path, *_IDS[0]): session}
        for record in (record for record in kept if record.essential or not record.segments):
            edits |= {(*record.path, *path): session for path in _IDS[1:] if text_at(record.value, *path)}
        if get(kept[0].value, *_HISTORY_BASE):
            edits[(*kept[0].path, *_HISTORY_BASE)] = DELETE
        numbered = [record for record in kept if isinstance(get(record.value, "ordinal"), int)]
        for index, record in enumerate(numbered):  # the client numbers its lines without gaps
            edits[(*record.path, "ordinal")] = index
        for path in _USAGES:
            counts = [record for record in kept if isinstance(get(record.value, *path), dict)]
            for record in counts:
                size = tokens if record is counts[-1] else 0
                nothing = dict.fromkeys(get(record.value, *path), 0)
                edits[(*record.path, *path)] = nothing | {"input_tokens": size, "total_tokens": size}
        return edits

    def session_file(self, kept: Sequence[Record], session: str) -> str:
        """Return the name of the new session's file, which holds the original's start time and the new id."""
        started = re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", text_at(kept[0].value, "payload", "timestamp"))
        return f"rollout-{started[0].replace(':', '-') if started else '1970-01-01T00-00-00'}-{session}.jsonl"

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each record that the Responses API would refuse, with the reason."""
        return Responses().faults(records)


def _summary_segments(payload: Any) -> list[Segment]:
    """Return the segments of a `compacted` record: its replacement history, or else its message."""
    history = list_at(payload, "replacement_history")
    found = [s for i, item in enumerate(history) for s in item_segments(("payload", "replacement_history", i), item)]
    found = found or parts.content("summary", ("payload", "message"), text_at(payload, "message"))
    for segment in found:
        segment.source = "summary"
    return found


def _drop_undone_turns(records: Sequence[Record], turns: Any) -> None:
    """Drop the last `turns` user turns, and the rollback event that ends `records`.

    If the event stayed, it would undo the wrong turns once any were dropped.
    """
    typed = [i for i, record in enumerate(records) if any(segment.kind == "user" for segment in record.segments)]
    start = typed[-turns:][0] if typed and isinstance(turns, int) and turns > 0 else len(records) - 1
    for record in records[start:]:
        mark_rewound(record)


def _set_owners(records: Sequence[Record]) -> None:
    """Give each event an owner: the result of the call that it names, or the neighbour whose text it repeats."""
    spoken = [record for record in records if record.segments and not record.essential]
    results = {s.call_id: record for record in spoken for s in record.segments if s.kind == "result"}
    contexts = [record for record in records if get(record.value, "type") == "turn_context" and not record.drop_reason]
    passed = 0
    for record in records if spoken else ():
        kind, payload = get(record.value, "type"), get(record.value, "payload")
        before, after = spoken[max(passed - 1, 0)], spoken[min(passed, len(spoken) - 1)]
        if record.segments:
            passed += not record.essential
        elif kind == "turn_context":
            record.owner = None if record in contexts[-1:] else after
            record.copies = [Copy(path, False) for path in _CONTEXT_COPIES if get(record.value, *path)]
        elif kind == "world_state":  # what the client believes the model was told, instructions included
            record.copies = _ALL_A_COPY
        elif kind in ("event_msg", "response_item", "token_usage_record"):
            text = text_at(payload, "message") or text_at(payload, "text")
            ahead = get(payload, "type") == "task_started" or (
                text and not any(text in s.text for s in before.segments)
            )
            call_id = text_at(payload, "call_id") or text_at(payload, "item", "id")
            record.owner = results.get(call_id) or (after if ahead else before)
            record.copies = _ALL_A_COPY


def continued_rollout(header: Any) -> tuple[str, int | None]:
    """Return the id of the rollout that a forked or rewound session continues, and the ordinal at which it left it.

    The id is empty for a session that continues none.
    """
    end = get(header, *_HISTORY_BASE, "end_ordinal_exclusive")
    return text_at(header, *_HISTORY_BASE, "thread_id"), end if isinstance(end, int) else None


def count_before_ordinal(records: Sequence[Record], end: int) -> int:
    """Return how many of a rollout's records come before the ordinal. The header always does."""
    ordinals = (get(record.value, "ordinal") for record in records)
    return next((at for at, n in enumerate(ordinals) if at and isinstance(n, int) and n >= end), len(records))
