"""What a plan must respect, whatever the text is worth: what is barred, what is capped, and what needs what."""

from collections.abc import Iterator
from functools import cache
from math import inf

from acmctl.compaction.planning.chunks import Chunk, Outlines
from acmctl.compaction.planning.history import History
from acmctl.compaction.planning.settings import Hint, Settings
from acmctl.signals.choices import chosen_options
from acmctl.signals.harness import TextRange
from acmctl.signals.revisions import revising
from acmctl.signals.roles import role_of
from acmctl.trace.model import PROMPTS, Segment


class Constraints:
    """Says for one plan which segments are barred or capped, and which chunks must stay together."""

    def __init__(self, history: History, outlines: Outlines, settings: Settings) -> None:
        self._history, self._outlines, self._policy = history, outlines, settings.policy
        self._now, self._budget = history.last.turn, settings.budget
        current = history.dialogue.current
        question = current.question if current.is_terse else []
        self._essential = {*history.required, *history.instructions, *current.request, *question, *history.newest}
        self.why_barred, self.needs = cache(self._why_barred), cache(self._needs)
        self.pinned = [
            chunk
            for segment, matches in history.pinned.items()
            if not self._is_unusable_reasoning(segment)
            for chunk in (outlines[segment].whole if matches is None else self._chunks_at(segment, matches))
        ]
        self.hints: dict[Chunk, Hint] = {}
        """What the ledger says of each chunk. One with active evidence holds, even with revoked evidence too."""
        for hint in sorted((hint for hint in settings.hints if hint.segment in history), key=lambda hint: hint.holds):
            self.hints |= dict.fromkeys(outlines[hint.segment].at(hint.text, hint.start, hint.end), hint)
        revoked = {chunk for chunk, hint in self.hints.items() if not hint.holds}.difference(self.pinned)
        self.outdated = {chunk for chunk in revoked if chunk.segment not in self._essential}
        """Chunks that may not be taken, because they show only a revoked value."""

    def cap(self, segment: Segment) -> float:
        """Return the most tokens that may be kept of a segment."""
        if (
            segment in self._essential
            or segment in self._history.pinned
            or (segment.keep_with_reply and segment.by_agent)
        ):
            return inf
        cap = self._policy.limit(segment.kind, segment.tool_name).cap
        return cap.tokens if cap else inf

    def _why_barred(self, segment: Segment) -> str:
        """Return the reason why nothing of a segment may be kept, or an empty string if there is none."""
        if self._is_unusable_reasoning(segment):
            return "signed thinking, which holds only for the history that it followed"
        if (
            segment in self._essential
            or segment in self._history.pinned
            or (segment.keep_with_reply and segment.by_agent)
        ):
            return ""
        if role_of(segment) == "pointer":
            return "it only points at an earlier read"
        limit = self._policy.limit(segment.kind, segment.tool_name)
        if limit.max_age is not None and self._now - segment.turn > limit.max_age:
            return f"older than the policy's max_age of {limit.max_age} steps"
        if limit.cap and segment.kind in ("call", "reasoning") and segment.tokens > limit.cap.tokens:
            return f"over the policy's cap of {limit.cap.tokens} tokens, and it cannot be cut"
        return ""

    def _needs(self, chunk: Chunk) -> list[Chunk]:
        """Return the chunks that must stay with this one, so that the output is valid and does not mislead."""
        segment, outline, needed = chunk.segment, self._outlines[chunk.segment], list(chunk.needs)
        if chunk.content and segment.kind in ("call", "result", "document"):  # old code stays only with its edit
            needed += [self._outlines[edit].head for edit in self._history.work.files.outdating(segment, chunk.content)]
        needed += self.holding(*self._later_changes(chunk)) if chunk.content else []
        if (hint := self.hints.get(chunk)) and not hint.holds and chunk not in (outline.head, *outline.head.needs):
            needed += [other for other, new in self.hints.items() if new.holds and new.topic == hint.topic]
        if chunk is outline.head:
            needed += [self._outlines[other].head for other in self._companions(segment)]
            needed += self._context_of_request(segment)
        return needed

    def _companions(self, segment: Segment) -> Iterator[Segment]:
        """Yield the segments that must stay, if only in their shortest form, when this one stays."""
        history = self._history
        yield from history.thread.companions(segment, history.end)
        if segment.step and history.anchor and history.anchor.index < segment.index:
            yield history.anchor
        if history.takes_turns and (reply := self._separating_reply(segment)):
            yield reply
        if segment.kind == "result":  # a record stays only with the actions that changed it
            yield from history.work.actions.changing(segment)
        if (failure := history.work.runs.failures.get(segment)) and failure.settled_by:
            yield failure.last.result

    def _context_of_request(self, segment: Segment) -> Iterator[Chunk]:
        """Yield the question and the outcome that a short answer needs, or the chosen option that a question needs."""
        if not (exchange := self._history.exchange_of.get(segment)) or not exchange.question:
            return
        if segment.kind == "reply":
            yield from self._chunks_at(
                segment, [(0, *option) for option in chosen_options(segment.text, exchange.choice)]
            )
        elif exchange is not self._history.dialogue.current:
            offers = [reply for reply in exchange.question if chosen_options(reply.text, exchange.choice)]
            asked = [exchange.question[-1], *exchange.answer[:1]] if exchange.is_short_answer else []
            yield from (self._outlines[reply].head for reply in offers + asked)

    def _separating_reply(self, segment: Segment) -> Segment | None:
        """Return the reply that must stay so that two messages in the user's role do not follow each other, or None.

        The last message can open the output alone, so it is the first that needs the reply between them.
        """
        replies = self._history.reply_before
        prompt, last = next(reversed(replies.items()), (None, None))
        if reply := replies.get(segment):
            return None if reply is last and prompt in self._essential else reply
        is_first = segment.kind in PROMPTS and not segment.step
        return (
            last if is_first and last and prompt and prompt in self._essential and self._can_fit(last, prompt) else None
        )

    def _can_fit(self, *segments: Segment) -> bool:
        """True if the shortest forms of the segments take at most half of the budget."""
        heads = [self._outlines[segment].head for segment in segments]
        return sum(chunk.tokens for head in heads for chunk in [head, *head.needs]) <= self._budget / 2

    def _later_changes(self, chunk: Chunk) -> Iterator[TextRange]:
        """Yield the later ranges that lift or change a rule in the chunk, or end a mode that it announces."""
        segment, history = chunk.segment, self._history
        if segment.kind in ("user", "memory", "summary") or segment in history.work.rules:
            yield from revising(segment, chunk.content, history.work.revisions)
        change, is_uncut = history.in_force.mode_change, chunk is self._outlines[segment].head
        if change and change.segment.index > segment.index:
            notices = history.in_force.mode_notices.get(segment, ())
            if any(is_uncut or chunk.overlaps(*notice[1:]) for notice in notices):
                yield change

    def holding(self, *text_ranges: TextRange) -> list[Chunk]:
        """Return the chunks that hold the ranges."""
        return [chunk for one in text_ranges for chunk in self._outlines[one.segment].at(one.text, one.start, one.end)]

    def _chunks_at(self, segment: Segment, stretches: list[tuple[int, int, int]]) -> list[Chunk]:
        """Return the segment's chunks in these ranges, each given as a text's index, a start and an end."""
        return [chunk for stretch in stretches for chunk in self._outlines[segment].at(*stretch)]

    def _is_unusable_reasoning(self, segment: Segment) -> bool:
        """True for signed reasoning that is not kept once the history before it has changed."""
        signed = segment.kind == "reasoning" and segment.signed and not segment.keep_with_reply
        return signed and (segment not in self._essential or self._history.thread.voids_thinking)
