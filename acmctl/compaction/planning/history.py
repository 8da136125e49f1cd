"""What the planner knows of a conversation. It is kept up to date as that grows, so no plan reads all of it again."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from acmctl.compaction.planning.chunks import Chunk
from acmctl.compaction.planning.contents import Contents
from acmctl.policy.compact import CompactPolicy, Pin, names_tool
from acmctl.signals.actions import RULES_FILE, action
from acmctl.signals.background import Background
from acmctl.signals.dialogue import PASTED, Dialogue, Exchange
from acmctl.signals.effects import ActionLog
from acmctl.signals.files import FileLog
from acmctl.signals.harness import TextRange, is_stock_prompt, mid_turn_messages
from acmctl.signals.in_force import InForce
from acmctl.signals.plans import plan_calls
from acmctl.signals.revisions import Revision, revisions_in
from acmctl.signals.roles import role_of
from acmctl.signals.runs import RunLog
from acmctl.trace.model import INSTRUCTIONS, PROMPTS, Segment
from acmctl.trace.thread import Thread, main_prompt

REPEATABLE = 50  # tokens; a shorter text that comes again costs less than its marker
SUBSTANTIAL = 30  # tokens; commentary that is shorter only announces the call beside it
_LONG_TEXT = 1000  # tokens
_OPENING = 100  # tokens of the first chunk of a result, with its marker
_STANDING = ("system", "developer", "memory")

Match = tuple[int, int, int]
"""The place of a text in its segment, and a start and an end in it."""


@dataclass
class Work:
    """What the calls have done, and which rules the user has changed."""

    actions: ActionLog
    """The history feeds this one itself, since stable mode needs it before any plan."""
    runs: RunLog = field(default_factory=RunLog)
    files: FileLog = field(default_factory=FileLog)
    background: Background = field(default_factory=Background)
    edits: list[Segment] = field(default_factory=list)
    """The calls that changed files, in order."""
    plan_calls: list[Segment] = field(default_factory=list)
    rules: list[Segment] = field(default_factory=list)
    """Results that show a rules file."""
    revisions: list[Revision] = field(default_factory=list)

    def add(self, segment: Segment) -> None:
        """Record what the next segment shows about runs, files, plans, background tasks and changed rules."""
        self.background.add(segment)
        if segment.kind == "user" or role_of(segment) in ("answer", "refusal"):
            typed = [text_range._replace(end=min(text_range.end, PASTED)) for text_range in TextRange.all_of(segment)]
        else:
            typed = [text_range for text_range, _ in mid_turn_messages(segment) if not segment.by_agent]
        self.revisions += [revision for text_range in typed for revision in revisions_in(text_range)]
        if plan_calls(segment):
            self.plan_calls.append(segment)
        if segment.kind == "result":
            self.runs.add(segment)
            self.files.add(segment)
            if (call := segment.partner or segment) in self.files.edits:
                insort(self.edits, call, key=lambda edit: edit.index)
            if action(segment).verb == "read" and any(map(RULES_FILE.search, action(segment).paths)):
                self.rules.append(segment)


class Asked(NamedTuple):
    """What the model is told to do now."""

    system: list[Segment]
    request: list[Segment]
    question: list[Segment]
    """The reply that a short request answers."""
    boilerplate: list[Segment]
    """A client's stock prompt, or the text of a slash command, where it would take over half of the budget."""


class History:
    """What the planner knows about the first `end` segments of a thread."""

    def __init__(self, thread: Thread, policy: CompactPolicy) -> None:
        self.thread, self.end, self.dialogue = thread, 0, Dialogue()
        self.in_force, self.contents = InForce(), Contents()
        self.instructions: list[Segment] = []
        self.memories: list[Segment] = []
        self.pinned: dict[Segment, list[Match] | None] = {}
        """What the policy pins of a segment. None for all of it."""
        self.repeats: dict[Segment, Segment] = {}
        """Instructions and memories that were sent again, each with its first copy, which the cache holds."""
        self.anchor: Segment | None = None
        """The user's first turn, which must come before any reply."""
        self.exchange_of: dict[Segment, Exchange] = {}
        """Each exchange, by the first segment of its request, and by those of the reply that it answers."""
        self.takes_turns = True
        """Whether each of the user's messages but the first follows a reply, as some models' templates require."""
        self.reply_before: dict[Segment, Segment] = {}
        """The reply that each text in the user's role follows."""
        self.quotes: dict[Segment, dict[str, Chunk]] = defaultdict(dict)
        """Markers that can hold the user's words in place of a result. Each counts as a chunk of the anchor."""
        self.dialogue_tokens = 0
        """The size of all that was said, with a long text counted as its start."""
        self._done_tokens = 0
        self._replied = False  # a log may open with a result, which is a step but no reply
        self._required: list[Segment] = []
        self._in_force: dict[str, Segment] = {}  # by their opening, so that a switch back to a mode is no repeat
        self._pins, self._work, self._worked = policy.pins, Work(ActionLog(policy)), 0
        self._last_in_step: Segment | None = None

    def grow(self, end: int) -> None:
        """Take in the thread's further segments, up to `end`."""
        for segment in self.thread.segments[self.end : end]:
            self._add(segment)
        self.end = max(self.end, end)

    @property
    def work(self) -> Work:
        """Return what the calls have done. That is slow to find, so it is brought up to date only on request."""
        while self._worked < self.end:
            self._work.add(self.thread.segments[self._worked])
            self._worked += 1
        return self._work

    @property
    def last(self) -> Segment:
        """Return the newest segment that the history covers so far."""
        return self.thread.segments[self.end - 1]

    @property
    def required(self) -> list[Segment]:
        """Return the segments that the provider needs whole. Of its own summaries, only the newest is needed."""
        summaries = [segment for segment in self._required if segment.kind == "summary"]
        return [segment for segment in self._required if segment not in summaries[:-1]]

    @property
    def newest(self) -> list[Segment]:
        """Return the last step and what follows it. A final reply that the user has since answered is left out."""
        if not (last := self._last_in_step) or not last.step:
            return [segment for segment in self.last.record.segments if segment.index < self.end]
        step = [segment for segment in last.step.segments if segment.index < self.end]
        after = self.thread.segments[last.index + 1 : self.end]
        finished = all(segment.kind not in ("call", "result") for segment in step)
        return after if finished and any(segment.kind == "user" for segment in after) else step + after

    @property
    def briefing(self) -> list[Segment]:
        """Return the segments that define the current task, newest first."""
        return [segment for exchange in self.dialogue.task for segment in exchange.briefing][::-1]

    @property
    def held_tokens(self) -> int:
        """Return about how many tokens it takes to keep the actions, the user's words in results, and the mode."""
        mode = (min(one.segment.tokens, len(one.words) // 4 + _OPENING) for one in self.in_force.mode)
        return self._done_tokens + sum(mode)

    def asked(self, budget: int) -> Asked:
        """Return the current instructions and request, with stock text set apart if they exceed half of the budget."""
        current = self.dialogue.current
        system, request = self.instructions, current.request
        if size(system) > budget / 2:
            system = [segment for segment in system if not is_stock_prompt(segment.text)]
        if size(request) > budget / 2:
            request = current.typed
        boilerplate = [s for s in current.request + self.instructions if s not in request and s not in system]
        return Asked(system, request, current.question if current.is_terse else [], boilerplate)

    def __contains__(self, segment: Segment) -> bool:
        return segment.index < self.end and self.thread.segments[segment.index] is segment

    def backwards(self) -> Iterator[Segment]:
        """Return the segments from the newest to the oldest."""
        return map(self.thread.segments.__getitem__, range(self.end - 1, -1, -1))

    def _add(self, segment: Segment) -> None:
        """Update the dialogue, the instructions, the actions and the pins with the next segment."""
        self.dialogue.add(segment)
        self.contents.add(segment)
        if self.dialogue.current.request[:1] == [segment]:
            self.exchange_of |= dict.fromkeys([segment, *self.dialogue.current.question], self.dialogue.current)
        if segment.kind == "user" or (segment.kind == "reply" and segment.tokens > SUBSTANTIAL):
            self.dialogue_tokens += min(segment.tokens, _LONG_TEXT)
        if segment.kind in PROMPTS and not segment.parent and self.anchor:
            before = self.thread.segments[segment.index - 1]
            self.takes_turns &= before.kind == "reply" or (before.record is segment.record and not before.step)
            if reply := before if before.kind == "reply" else self.reply_before.get(before):
                self.reply_before[segment] = reply
        if segment.step:
            self._last_in_step = segment
            self._replied |= segment.by_agent
        elif not self._replied:
            self.anchor = main_prompt([self.anchor, segment] if self.anchor else [segment])
        if segment.required:
            self._required.append(segment)
        if segment.kind in _STANDING:
            earlier = self._in_force.get(segment.text[:20])
            if earlier and segment.tokens >= REPEATABLE and earlier.texts == segment.texts:
                self.repeats[segment] = earlier
            else:
                self._in_force[segment.text[:20]] = segment
                (self.instructions if segment.kind in INSTRUCTIONS else self.memories).append(segment)
        if segment not in self.repeats:
            self.in_force.add(segment)
        self._work.actions.add(segment)
        if segment in self._work.actions.done and not action(segment).command:
            self._done_tokens += size(filter(None, [segment.partner])) + min(segment.tokens, _OPENING)
        elif role_of(segment) in ("answer", "refusal") or any(mid_turn_messages(segment)):
            self._done_tokens += 2 * _OPENING
        pins = [pin for pin in self._pins if _pin_applies(pin, segment)]
        if any(not pin.pattern for pin in pins):
            self.pinned[segment] = None
        elif matches := [match for pin in pins for match in _pin_matches(pin, segment)]:
            self.pinned[segment] = matches


def within(segments: Iterable[Segment], tokens: float) -> list[Segment]:
    """Return the first segments, up to and including the one that takes their total over `tokens`."""
    first = []
    for segment in segments:
        first.append(segment)
        if (tokens := tokens - segment.tokens) < 0:
            break
    return first


def size(segments: Iterable[Segment]) -> int:
    """Return the total tokens of the segments."""
    return sum(segment.tokens for segment in segments)


def _pin_applies(pin: Pin, segment: Segment) -> bool:
    """True if the segment has the kind and the tool that the pin asks for."""
    return pin.kind in (None, segment.kind) and (not pin.tool or names_tool(pin.tool, segment.tool_name))


def _pin_matches(pin: Pin, segment: Segment) -> Iterator[Match]:
    """Yield where the pin's pattern matches in the segment's texts."""
    for index, text in enumerate(segment.texts):
        yield from ((index, match.start(), match.end()) for match in (pin.pattern.matches(text) if pin.pattern else ()))
