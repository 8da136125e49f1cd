"""The dialogue of a conversation: what the user asked and decided, and what the agent wrote back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from acmctl.signals.harness import (
    TextRange,
    is_command_output,
    is_slash_command,
    launches_skill,
    mid_turn_messages,
    unwrapped,
)
from acmctl.signals.roles import files_read, role_of
from acmctl.trace.model import Segment, Step

TERSE = 80  # characters of a request that means little without the reply before it
NUDGE = 20  # characters of one that sets no task of its own, such as "continue"
PASTED = 2000  # characters; a longer message is mostly pasted material
_LONGEST_TASK = 8  # exchanges
_DOCUMENT = re.compile(r"(?<![\w.-])[\w.-]{1,80}\.(?:mdx?|txt|rst|adoc)\b")
_QUESTION = re.compile(r"\?(?![\w=&.])|？")
_END_TAGS = re.compile(r"(?:^</\w+>\s*)++\Z", re.MULTILINE)
_OPTION = re.compile(r"\s*(?:$|</\w+>\s*$|[-*•] |\**\(?\w{1,2}[.)]\** )")


@dataclass(eq=False)
class Exchange:
    """A request and all that followed it until the next one. Each list is in the order of the trace."""

    request: list[Segment]
    """All that was typed in one go. Empty for what comes before the first request."""
    question: list[Segment] = field(default_factory=list)
    """The reply that closed the turn before."""
    briefing: list[Segment] = field(default_factory=list)
    """What defines the task: attachments, skills, the approved plan, and documents that the user named."""
    decisions: list[Segment] = field(default_factory=list)
    """Results that hold the user's words: answers to a question tool, and refusals."""
    interjections: list[tuple[TextRange, str]] = field(default_factory=list)
    """Messages typed in mid-turn that travel in a result or a note, each with the user's own words."""
    replies: list[Segment] = field(default_factory=list)
    reports: list[Segment] = field(default_factory=list)
    answer: list[Segment] = field(default_factory=list)
    """The last reply that closed a turn."""

    @property
    def typed(self) -> list[Segment]:
        """Return the request without the text that the client expands a slash command to."""
        pairs = zip(self.request, [None, *self.request], strict=False)
        return [segment for segment, before in pairs if not (before and is_slash_command(before.text))]

    @property
    def words(self) -> str:
        """Return the request's shortest text, which leaves out a client's additions, or "" for a slash command."""
        texts = [segment.text for segment in self.request]
        return "" if any(map(is_slash_command, texts)) else min(map(unwrapped, texts), key=len, default="").strip()

    @property
    def is_terse(self) -> bool:
        """True if the request needs its `question` to be understood."""
        return bool(self.question) and 0 < len(self.words) <= TERSE

    @property
    def is_short_answer(self) -> bool:
        """True if the request means nothing alone: it is a nudge such as "go on", or a few words after a question."""
        return self.is_terse and (len(self.words) <= NUDGE or asks(self.question[-1].text))

    @property
    def choice(self) -> str:
        """Return the words of the request that may pick an option in `question`: all of it, or its start if long."""
        opening = self.words[: NUDGE + 1].rpartition(" ")[0]
        return self.words if self.is_terse else opening if self.question and asks(self.question[-1].text) else ""

    @property
    def continues(self) -> bool:
        """True if the request carries on the task before it: it interrupts, nudges, or answers a question."""
        return not self.question or 0 < len(self.words) <= NUDGE or (bool(self.words) and asks(self.question[-1].text))


class Dialogue:
    """Groups a conversation into exchanges as it grows, one segment at a time."""

    def __init__(self, segments: Iterable[Segment] = ()) -> None:
        self.exchanges = [Exchange([])]
        self.summaries: list[Segment] = []
        """The harness's summaries of what is no longer in the trace."""
        self._working: set[Step | None] = set()  # steps after which the agent went on by itself
        self._closing: list[Segment] = []  # the last reply, for as long as it closes a turn
        self._before: list[Segment] = []  # the answer that stood before it
        self._last: Segment | None = None
        self._named: dict[str, None] = {}
        for segment in segments:
            self.add(segment)

    @property
    def current(self) -> Exchange:
        """Return the newest exchange."""
        return self.exchanges[-1]

    @property
    def task(self) -> list[Exchange]:
        """Return the exchanges of the current task, from the one that set it to the newest."""
        recent = self.exchanges[-_LONGEST_TASK:]
        return recent[max((place for place, one in enumerate(recent) if not one.continues), default=0) :]

    def closes_turn(self, reply: Segment) -> bool:
        """True for a reply after which the agent stopped. Any other is commentary beside its calls."""
        return reply.step not in self._working

    def add(self, segment: Segment) -> None:
        """Add the next segment to the current exchange, or start a new exchange with it."""
        last, self._last = self._last, segment
        if segment.kind in ("call", "result"):
            self._working.add(segment.step)
        if last and last.by_agent and segment.by_agent and segment.step is not last.step:
            self._working.add(last.step)
        if self._closing and self._closing[0].step in self._working:
            self._closing, self.current.answer = [], self._before
        if segment.kind == "user" and last and last.kind == "result" and launches_skill(last.text):
            self.current.briefing.append(segment)
        elif segment.kind == "user":
            self._add_request(segment)
        elif segment.kind == "reply":
            self._add_reply(segment)
        elif segment.kind == "summary":
            self.summaries.append(segment)
        elif segment.kind in ("document", "image"):
            if self.current.request and segment.turn == self.current.request[0].turn and not segment.step:
                self.current.briefing.append(segment)
        elif segment.kind in ("result", "harness"):
            self._add_result_or_note(segment)

    def _add_request(self, segment: Segment) -> None:
        """Add what the user typed to the current request, or start a new exchange if the agent has acted since."""
        if not self.current.request or self.current.request[0].turn != segment.turn:
            stopped = self._closing if self._closing and self._closing[0].turn == segment.turn else []
            self.exchanges.append(Exchange([], stopped))
            blocks = segment.record.segments[: max(segment.block - 1, 0)]
            self.current.briefing += [
                block for block in blocks if block.kind in ("document", "image") and not block.step
            ]
            self._closing = []
        self.current.request.append(segment)
        if len(segment.text) <= PASTED:
            self._named |= dict.fromkeys(_DOCUMENT.findall(segment.text))

    def _add_reply(self, reply: Segment) -> None:
        """Add a reply to the current exchange. One that closes a turn also becomes the exchange's answer."""
        self.current.replies.append(reply)
        if self.closes_turn(reply):
            if not self._closing or self._closing[0].step is not reply.step:
                self._closing, self._before = [], self.current.answer
            self.current.answer = self._closing = [*self._closing, reply]

    def _add_result_or_note(self, segment: Segment) -> None:
        """Add a result or a harness's note to the current exchange, according to its role."""
        current, role = self.current, role_of(segment)
        current.interjections += mid_turn_messages(segment)
        if role in ("answer", "refusal"):
            current.decisions.append(segment)
        elif role == "approval":
            current.briefing.append(segment.partner or segment)
        elif role == "report":
            current.reports.append(segment)
        elif role == "skill" or (segment.kind == "result" and not role and self._shows_named_document(segment)):
            current.briefing.append(segment)
        elif current.request and is_slash_command(current.request[-1].text) and is_command_output(segment.text):
            current.request.pop()  # the client answered it itself, as it does /model
            if not current.request:
                self._closing = self.exchanges.pop().question

    def _shows_named_document(self, result: Segment) -> bool:
        """True if the result shows a document that the user recently named."""
        paths = files_read(result, tuple(self._named)[-20:]) if self._named else ()
        return any(path.replace("\\", "/").rpartition("/")[2] in self._named for path in paths)


def asks(reply: str) -> bool:
    """True if a reply ends on a question."""
    return question_start(reply) is not None


def closing_start(reply: str) -> int | None:
    """Return where a reply's final question or closing tags start, or None if it has neither.

    That ending has to be kept, because a model imitates tags that are left open.
    """
    if (question := question_start(reply)) is not None:
        return question
    tags = _END_TAGS.search(reply, max(len(reply) - 200, 0))
    return tags.start() if tags else None


def question_start(reply: str) -> int | None:
    """Return where the line of a reply's final question starts, or None. A list of options may follow that line."""
    start, found = len(reply), None
    for line in reversed(reply.splitlines(keepends=True)):
        start -= len(line)
        found = start if _QUESTION.search(line) else found
        if not _OPTION.match(line):
            break
    return found
