"""Reads the dialogue of a session's file as passages. This is the job that a batch runs on each file."""

import contextlib
import hashlib
import shlex
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.base.secrets import mask
from acmctl.base.tokens import tokenizer_for
from acmctl.base.words import spaced_terms
from acmctl.batch.jobs import JobResult
from acmctl.compaction.markers import MARKER
from acmctl.compaction.originals import find_original
from acmctl.history.passages import Passage, Role, Session, speaker_of
from acmctl.history.splitting import split
from acmctl.history.text import passage_lines
from acmctl.signals.choices import chosen_options
from acmctl.signals.dialogue import NUDGE, PASTED, Dialogue, Exchange, question_start
from acmctl.signals.harness import (
    answer_in,
    command_words,
    is_placeholder,
    is_slash_command,
    questions_in,
    stated_reason,
    without_notes,
)
from acmctl.signals.memory_block import OPEN, without_memory
from acmctl.signals.reading import read_trace
from acmctl.signals.roles import role_of
from acmctl.trace.formats.metadata import record_times, session_id, working_folder
from acmctl.trace.model import Segment
from acmctl.trace.reader import ParsedTrace


class Said(NamedTuple):
    """A piece of the dialogue, with its role and the segment that it came from."""

    segment: Segment
    role: Role
    text: str


def read_session(file: Path) -> JobResult[tuple[Session, list[list[Passage]]]]:
    """Return the session in a file, and the passages of each of its exchanges.

    A compacted file is read from its original, if that can be found.
    """
    data = read_bytes(file)
    own = trace = read_trace(data, str(file), skip_bad_lines=True)
    originals: list[Path] = []
    with contextlib.suppress(AcmError):  # without its original, an output is read as it stands
        whole = find_original(own, file)
        trace, originals = whole.trace, [path.absolute() for path in whole.files if path != file]
    name = session_id(own.records)
    resume = f"{own.format.resume_command} {shlex.quote(name)}" if own.format.resume_command and name else None
    session = Session(str(file), working_folder(own.records), resume, tuple(map(str, originals)))
    return JobResult((session, exchanges_in(trace)), own.warnings if data.endswith(b"\n") else ())  # else it is growing


def exchanges_in(trace: ParsedTrace) -> list[list[Passage]]:
    """Return the passages of each exchange between the user and the main agent, in order."""
    exchanges = said_in(trace)
    said = [one for exchange in exchanges for one in exchange]
    passages = _passages(said, list(record_times(trace.records, (one.segment.record for one in said))))
    return [[next(passages) for _ in exchange] for exchange in exchanges]


def said_in(trace: ParsedTrace) -> list[list[Said]]:
    """Return what was said in each exchange between the user and the main agent, in pieces of a passage's size."""
    exchanges = []
    for episode in trace.episodes:
        if not trace.format.is_subagent(episode):
            dialogue = Dialogue(map(_reclaim_user_message, episode.thread.segments))
            exchanges += [_split_exchange(exchange, dialogue) for exchange in dialogue.exchanges]
    return list(filter(None, exchanges))


def _reclaim_user_message(segment: Segment) -> Segment:
    """Return the segment, changed to the kind `user` if it is a user's message that starts with injected memory."""
    if segment.tagged and segment.text.startswith(OPEN) and without_memory(segment.text).strip():
        segment.kind = "user"
    return segment


def _passages(said: list[Said], times: list[datetime | None]) -> Iterator[Passage]:
    """Yield each piece of dialogue as a `Passage`, with its ref, its time, its search terms and its size."""
    refs = [_ref(one, before) for one, before in zip(said, [None, *said], strict=False)]
    shown = [passage_lines(speaker_of(one.role), ref, one.text) + "\n" for one, ref in zip(said, refs, strict=True)]
    for one, ref, at, tokens in zip(said, refs, times, tokenizer_for().counts(shown), strict=True):
        yield Passage(ref, one.role, one.text, at, spaced_terms(one.text), tokens)


def _ref(said: Said, before: Said | None) -> str:
    """Return a passage's ref: a hash of its text and the one before.

    It tells one "yes" from another, and survives forks.
    """
    content = "\0".join([before.text if before else "", speaker_of(said.role), said.text])
    return "p_" + hashlib.sha256(content.encode()).hexdigest()[:10]


def _split_exchange(exchange: Exchange, dialogue: Dialogue) -> list[Said]:
    """Return an exchange's messages in the order in which they were said, cleaned and cut to a passage's size."""
    messages = [*_user_messages(exchange), *_user_decisions(exchange), *_agent_messages(exchange, dialogue)]
    return [
        Said(segment, "reply" if role == "opening" and number else role, passage)
        for segment, role, text in sorted(messages, key=lambda message: message.segment.index)
        for number, passage in enumerate(split(_cleaned(text)))
    ]


def _cleaned(text: str) -> str:
    """Return the text with secrets masked, and without acmctl's own words or lone surrogates, which SQLite refuses."""
    return mask(MARKER.sub("", without_memory(text))).encode("utf-8", "replace").decode().strip()


def _user_messages(exchange: Exchange) -> Iterator[Said]:
    """Yield what the user typed in an exchange. A short answer comes after the question or option that it answers."""
    if exchange.is_terse:
        reply = exchange.question[-1]
        spans, question = chosen_options(reply.text, exchange.words), question_start(reply.text)
        if question is not None:
            spans.append((question, (reply.text + "\n").index("\n", question)))
        elif not spans and len(exchange.words) <= NUDGE:  # "do it" takes up what the reply offered last
            spans.append((reply.text.rstrip().rfind("\n") + 1, len(reply.text)))
        yield Said(reply, "question", "\n".join(reply.text[start:end].strip() for start, end in sorted(set(spans))))
    for segment in exchange.typed:
        text = " ".join(command_words(segment.text)) if is_slash_command(segment.text) else without_notes(segment.text)
        yield Said(segment, "pasted" if len(text) > PASTED else "typed", text)


def _user_decisions(exchange: Exchange) -> Iterator[Said]:
    """Yield the user's reasons for refusing calls, and a question tool's questions with the user's answers."""
    for result in exchange.decisions:
        if role_of(result) == "refusal":
            yield Said(result, "typed", stated_reason(result.text))
            continue
        answer, call = answer_in(result.text), result.partner or result
        asked = questions_in(call)
        yield Said(result, "question", "\n".join(question for question in asked if question not in answer))
        yield Said(result, "typed", answer)


def _agent_messages(exchange: Exchange, dialogue: Dialogue) -> Iterator[Said]:
    """Yield the agent's replies in an exchange, and any plan that the user approved."""
    for reply in (reply for reply in exchange.replies if not is_placeholder(reply.text)):
        yield Said(reply, "opening" if dialogue.closes_turn(reply) else "commentary", reply.text)
    for plan in (segment for segment in exchange.briefing if segment.kind == "call"):
        yield Said(plan, "reply", max(plan.texts, key=len, default=""))
