"""The exchanges of a trace as a judge is shown them: all that the user typed, and the start of each reply."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Literal, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.secrets import mask
from acmctl.history.passages import Role
from acmctl.history.reading import Said, said_in
from acmctl.ingest.observations import PLACES_PER_RECORD, ScopeResolver
from acmctl.ingest.owners import fields_by_record
from acmctl.memory.events import Scope, digest
from acmctl.signals.authorship import own_words
from acmctl.signals.sentences import own_lines
from acmctl.trace.formats.metadata import record_times
from acmctl.trace.reader import ParsedTrace

Voice = Literal["user", "pasted", "asked", "assistant"]
"""`asked` is the assistant's question or option, to which the user's next message is a short answer."""

_VOICES: dict[Role, Voice] = {"typed": "user", "pasted": "pasted", "question": "asked"}
_MOST_SHOWN: dict[Voice, int] = {"user": 4000, "pasted": 900, "asked": 1500, "assistant": 1200}  # characters
_MOST_REPLIES = 3  # of one exchange, counted from its end
_MOST_MESSAGES = 20  # a longer exchange is shown as several
_DISTINCT = 300  # characters; a shorter exchange may well come again word for word
_GAP = "\n[...]\n"


class Message(NamedTuple):
    """What is shown of one message, with secrets masked, and where it stands."""

    voice: Voice
    text: str
    own_words: str
    """The part of the text that the user wrote or chose, and did not paste or quote."""
    segment: str
    place: int


@dataclass(frozen=True)
class ShownExchange:
    """A request and what came of it."""

    id: str
    """The id of the event which records that a judge has read it. Every copy of the session gives the same."""
    file: str
    scope: Scope
    at: datetime
    messages: tuple[Message, ...]
    used_tools: bool
    by_customer: bool
    is_dated: bool

    @property
    def text(self) -> str:
        """The text of all its messages."""
        return "\n".join(message.text for message in self.messages)


def shown_exchanges(
    trace: ParsedTrace, scopes: ScopeResolver, undated: datetime, skip_bad_lines: bool
) -> Iterator[ShownExchange]:
    """Return the exchanges of a trace in order, each in its owner's scope."""
    fields = fields_by_record(trace.episodes, set(scopes.mapping.values()))
    calls = {record.number for record in trace.records if any(one.kind == "call" for one in record.segments)}
    exchanges = said_in(trace)
    own = {segment.id: mask(text) for segment, text in own_words(trace)}
    firsts = [next((one for one in said if one.role != "question"), said[0]).segment.record for said in exchanges]
    repeats: Counter[str] = Counter()
    for said, first, at in zip(exchanges, firsts, record_times(trace.records, firsts), strict=True):
        scopes.fields = fields.get(first.number, {})
        try:
            scope = scopes.scope(scopes.given or {"project": None})
        except AcmError as error:
            if skip_bad_lines:
                continue
            raise AcmError.at(trace.name, first.line, str(error), "Or pass --skip-bad-lines to leave it out.") from None
        used_tools = not calls.isdisjoint(range(first.number, said[-1].segment.record.number + 1))
        messages = _messages(said, own)
        for start in range(0, len(messages), _MOST_MESSAGES):
            some = tuple(messages[start : start + _MOST_MESSAGES])
            texts = [message.text for message in some]
            content = digest([scope, texts, at if sum(map(len, texts)) < _DISTINCT else None])
            repeats[content] += 1
            name = "ev_" + digest([content, repeats[content]])[:20]
            by_customer = scopes.is_customer(scope)
            yield ShownExchange(name, trace.name, scope, at or undated, some, used_tools, by_customer, bool(at))


def find_quote(quote: str, text: str) -> str | None:
    """Return the quote as `text` spells it, or None. Models drop Markdown, so only the words must be the same."""
    if not (words := re.findall(r"\w+", quote)):
        return text if quote.strip() == text else None
    start, end = (r"(?<![A-Za-z0-9])" * words[0].isascii(), r"(?![A-Za-z0-9])" * words[-1].isascii())
    match = re.search(start + r"\W+".join(map(re.escape, words)) + end, text, re.IGNORECASE)
    return match and (quote.strip() if quote.strip() in text else match[0])


def _messages(said: list[Said], own: dict[str, str]) -> list[Message]:
    """Return the messages worth their tokens. What the agent wrote beside its calls counts only if it never replied."""
    has_reply = any(one.role in ("opening", "reply") for one in said)
    wanted = [one for one in said if not (has_reply and one.role == "commentary")]
    messages = []
    for _, group in groupby(wanted, lambda one: (one.segment.id, _VOICES.get(one.role))):
        passages = list(group)
        voice: Voice = _VOICES.get(passages[0].role, "assistant")
        text, segment = _shortened([one.text for one in passages], voice), passages[0].segment
        words = ""
        if voice == "user":  # an answer to a question tool is a result, and no message
            words = own.get(segment.id, "") if segment.kind == "user" else "\n".join(own_lines(text))
        messages.append(Message(voice, text, words, segment.id, segment.record.number * PLACES_PER_RECORD))
    if any(message.own_words for message in messages):
        messages = [one._replace(own_words=one.text) if one.voice == "asked" else one for one in messages]
    replies = [message for message in messages if message.voice == "assistant"]
    left_out = replies[: -(_MOST_REPLIES if has_reply else 1)]
    return [message for message in messages if message not in left_out]


def _shortened(passages: list[str], voice: Voice) -> str:
    """Return the first passages that fit. A paste keeps its last one too, where people say what they want."""
    ending = _GAP + passages.pop() if voice == "pasted" and len(passages) > 1 else ""
    text, room = passages[0], _MOST_SHOWN[voice] - len(ending)
    for passage in passages[1:]:
        if len(text) + len(passage) > room:
            return text + (ending or _GAP.rstrip())
        text += "\n" + passage
    return text + ending.replace(_GAP, "\n", 1)
