"""The requests that a thread was built from, and what the model's answer to each drew from the history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate
from zlib import crc32

from acmctl.signals.actions import action, patch_context
from acmctl.signals.runs import find_runs
from acmctl.signals.text import lines_in, names_in
from acmctl.trace.model import Segment, Step
from acmctl.trace.thread import Thread


@dataclass(frozen=True)
class ModelCall:
    """One request to the model. Its history is the first `end` segments."""

    end: int
    quotes: frozenset[str] = frozenset()
    """Names and edited lines of that history that stand in the next action."""
    failures: tuple[Segment, ...] = ()
    """Results in that history of failed commands that the next action ran again, to fail again."""


def find_calls(thread: Thread) -> list[ModelCall]:
    """Return the requests that the model received: one before each step, and a last one if a reply is still due."""
    segments = thread.segments
    texts = [segment.text + "\n" for segment in segments]
    history, offsets = "".join(texts), [0, *accumulate(map(len, texts))]
    retried: dict[Step | None, list[Segment]] = {}
    for run in find_runs(segments):
        if run.command and run.settled_by and run.settled_by.failed:
            retried.setdefault(run.settled_by.call.step, []).append(run.result)
    calls, known, read = [], set[str](), 0
    for step in thread.steps:
        if end := step.segments[0].index:
            known.update(names_in(history[offsets[read] : offsets[end]]))
            read, actions = end, list(_calls_and_old_texts(step))
            quotes = {name for text, _ in actions for name in names_in(text)} & known
            quotes |= {
                line for _, old in actions for line in lines_in(old) if history.rfind(line, 0, offsets[end]) >= 0
            }
            failures = tuple(result for result in retried.get(step, ()) if result.index < end)
            calls.append(ModelCall(end, frozenset(quotes), failures))
    if segments and not segments[-1].by_agent:
        calls.append(ModelCall(len(segments)))
    return calls


def request_keys(thread: Thread, calls: Sequence[ModelCall]) -> Iterator[str]:
    """Yield a key for each call that is the same in every fork of a session: its reply's id, or else its history."""
    history, read = blake2b(digest_size=16), 0
    for call in calls:
        for segment in thread.segments[read : call.end + 1]:
            history.update(f"{segment.call_id}\0{segment.text}\0".encode(errors="replace"))
        read = call.end + 1
        answer = thread.segments[call.end] if call.end < len(thread.segments) else None
        if answer and answer.record.reply:
            yield f"{answer.record.reply} {answer.call_id} {crc32(answer.text.encode(errors='replace'))}"
        else:
            yield history.hexdigest()


def _calls_and_old_texts(step: Step) -> Iterator[tuple[str, str]]:
    """Yield, for each tool call in a step, its text and the text that its edit must find in a file."""
    for segment in step.segments:
        if segment.kind == "call":
            yield segment.text, "\n".join([action(segment).removed, *patch_context(segment)])
        elif segment.kind == "result" and not segment.partner:  # the call is logged with it, or written as text
            done = action(segment)
            yield "\n".join([done.command, *done.paths, done.removed, done.added]), done.removed
