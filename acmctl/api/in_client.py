"""Compaction and recall for a Claude Code session that is running."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from acmctl.api.tracefile import TraceFile, read_file
from acmctl.base.errors import AcmError
from acmctl.base.tokens import Tokenizer, tokenizer_for
from acmctl.compaction.engine import compact_trace
from acmctl.compaction.markers import image_marker
from acmctl.compaction.planning.settings import Settings
from acmctl.compaction.recall import recall
from acmctl.policy import load_policy
from acmctl.signals.reading import from_values
from acmctl.signals.roles import role_of
from acmctl.trace.formats.claude_code import ClaudeCode
from acmctl.trace.formats.claude_rows import LiveSession, Row
from acmctl.trace.formats.usage import recorded_usage
from acmctl.trace.model import Segment, measure

WRITE_WAIT = 2.0  # seconds that the client may take to write its newest records
_LEAST_FREED = 0.15  # of the client's context; with less, it would soon compact again, and then give up the turn
_SKILL_SHARE = 0.25  # of the budget


@dataclass(frozen=True)
class SessionCompaction:
    """The result of compacting a running session, with its sizes in tokens."""

    rows: list[Row] | None
    """What the conversation becomes. None if it stays as it is, because there is nothing to free."""
    original: int
    """The tokens of the whole history."""
    before: int
    """The tokens of what the client held of it."""
    after: int
    warnings: Sequence[str] = ()


def compact_session(
    file: Path, handles: Sequence[str], budget: int, focus: str, automatic: bool, recall_tool: str
) -> SessionCompaction:
    """Compact a session from its original. `handles` name the rows that the client holds now.

    A manual compaction makes the conversation larger only to bring back what a `focus` asks for.
    Raises `AcmError` where the client's own summary would serve better.
    """
    _wait_for(file, handles)
    given = _read_session(file)
    original = given.original().trace
    session = LiveSession(original.episodes[0].records, given.trace.values, handles)
    trace = from_values(session.values_to_compact(), original.name, ClaudeCode.name)
    tokenizer = tokenizer_for("auto", trace.model)
    held = from_values(session.values_held(), original.name, ClaudeCode.name)
    before = sum(measure(tokenizer, held.segments))
    if automatic:
        budget = min(budget, before // 2)
    _keep_newest_skill(trace.segments, tokenizer, budget)
    offer = f"To get it back, call {recall_tool} with a note's ids or with words to find"
    compaction = compact_trace(
        trace, Settings(budget, load_policy(None).compact, tokenizer, read_back=offer, focus=focus)
    )
    [applied] = compaction.episodes
    whole, after = sum(segment.tokens for segment in trace.segments), applied.tokens
    if automatic:
        usages = recorded_usage(original.episodes[0], original.format)
        context = next((usage.prompt for usage in reversed(usages) if not usage.subagent), before)
        if before - after < _LEAST_FREED * context:
            raise AcmError(f"acmctl could free only {before - after:,} of the context's {context:,} tokens.")
    elif whole <= min(budget, before) or (before <= min(budget, after) and not focus):
        return SessionCompaction(None, whole, before, before)
    rows = session.rows(applied.episode.records, applied.edits, image_marker)
    return SessionCompaction(rows, whole, before, after, compaction.losses)


def recall_from_session(file: Path, query: str, recall_tool: str) -> str:
    """Return one page of the original text that `query` names or finds. Earlier recalls are not searched."""
    records = _read_session(file).original().trace.records
    return recall([r for r in records if all(segment.tool_name != recall_tool for segment in r.segments)], query)


def _read_session(file: Path) -> TraceFile:
    """Return a Claude Code session file as a trace, skipping lines that are damaged or half written."""
    return read_file(file, ClaudeCode.name, skip_bad_lines=True)


def _wait_for(file: Path, handles: Sequence[str]) -> None:
    """Give the client time to write the newest row. It writes in batches, a moment after the fact."""
    newest, deadline = f'"{handles[-1]}"'.encode() if handles else b"", time.monotonic() + WRITE_WAIT
    while not (file.is_file() and newest in file.read_bytes()) and time.monotonic() < deadline:
        time.sleep(0.05)


def _keep_newest_skill(segments: Sequence[Segment], tokenizer: Tokenizer, budget: int) -> None:
    """Mark the newest skill's text to be kept whole, if it takes no more than its share of the budget.

    The client sends a skill again after its own summary, however old it is, but not after a plugin's rows.
    """
    skill = next((s for s in reversed(segments) if s.kind == "harness" and role_of(s) == "skill"), None)
    if skill and tokenizer.count(skill.text) <= _SKILL_SHARE * budget:
        skill.required = True
