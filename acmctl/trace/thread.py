"""Holds a conversation in the order that the model reads it, and says which segments must stay together."""

from collections.abc import Iterator

from acmctl.trace.model import INSTRUCTIONS, PROMPTS, Record, Segment, Step


class Thread:
    """The segments of one conversation, linked into steps and pairs as records are added."""

    def __init__(
        self, system_between_turns: bool = False, voids_thinking: bool = False, takes_turns: bool = False
    ) -> None:
        self.system_between_turns = system_between_turns
        """A system message in the list must stand between a user's turn and the assistant's."""
        self.voids_thinking = voids_thinking
        """Any change to the history voids the signed thinking after it. Otherwise the newest must stay."""
        self.takes_turns = takes_turns
        """No two messages in a row may be the user's."""
        self.segments: list[Segment] = []
        self.steps: list[Step] = []
        self.call_ids: set[str | None] = set()
        self.warnings: dict[str, None] = {}
        self.warned_of_unknown = False
        """True if a warning already says that some part was not understood."""
        self._replies: dict[object, Step] = {}
        self._calls: dict[str, list[Segment]] = {}
        self._early: dict[str, Segment] = {}
        self._loaders: dict[str, Segment] = {}
        self._callers: dict[str, Segment] = {}
        self._open: dict[str | None, Segment] = {}

    def add(self, record: Record) -> None:
        """Append the record's segments, and link each to its step, its partner and its caller."""
        for block, segment in enumerate(record.segments, 1):
            segment.block = block if len(record.segments) > 1 else 0
            segment.record, segment.index = record, len(self.segments)
            self._pair_call_and_result(segment)
            self._link_loader_and_caller(segment)
            if segment.by_agent or segment.keep_with_reply:
                segment.step = self._step_for(segment)
            elif segment.parent:
                segment.step = segment.parent.step
            elif segment.partner:
                segment.step = segment.partner.step
            elif segment.kind == "result" and segment.caller:  # a further result answers the reply that waited for it
                segment.step = self.steps[-1]
            elif segment.kind == "result" and not segment.call_id:
                if segment.arguments or not (self.segments and self.segments[-1].by_agent):
                    self.steps.append(Step())  # a call and its result, logged as one
                segment.step = self.steps[-1]
            if segment.step:
                segment.step.segments.append(segment)
            if segment.warning:
                self.warnings[segment.warning] = None
                self.warned_of_unknown |= segment.has_unknown_type
            segment.turn = len(self.steps)
            self.segments.append(segment)

    def _pair_call_and_result(self, segment: Segment) -> None:
        """Make a call and its result each other's `partner`, whichever of the two comes first."""
        if segment.call_id is None:
            self._calls.pop("", None)
            return
        if segment.partner:  # its format has paired it
            self.call_ids.add(segment.call_id)
            return
        other: Segment | None = None
        if segment.kind == "call":
            self.call_ids.add(segment.call_id)
            if not (other := self._early.pop(segment.call_id, None)):
                waiting = self._calls.setdefault(segment.call_id, [])
                if (
                    segment.keep_with_reply
                    and not segment.call_id
                    and waiting
                    and waiting[0].record.reply != segment.record.reply
                ):
                    waiting.clear()  # an earlier reply's calls will not be answered now
                waiting.append(segment)
        elif waiting := self._calls.get(segment.call_id, []):
            other = waiting.pop(-1 if segment.call_id else 0)  # ids are reused, so the nearest open call is meant
        elif segment.call_id in self._open:
            segment.caller = self._open[segment.call_id]
        elif segment.call_id:
            self._early[segment.call_id] = segment
        if other:
            segment.partner, other.partner = other, segment
        if segment.stays_open and (call := segment if segment.kind == "call" else other):
            self._open[segment.call_id] = call

    def _link_loader_and_caller(self, segment: Segment) -> None:
        """Link the segment to the one that loaded its tool, and to the call that made it."""
        if segment.kind == "call":
            segment.loader = self._loaders.get(segment.tool)
        if caller := segment.caller or self._callers.get(segment.caller_id):
            segment.caller, caller.dependents = caller, (*caller.dependents, segment)
        for tool in segment.loads:
            self._loaders[tool] = segment
        if segment.own_id:
            self._callers[segment.own_id] = segment

    def _step_for(self, segment: Segment) -> Step:
        """Return the step of the segment's reply, starting a new step if the reply is new."""
        reply, last = segment.record.reply, self.segments[-1] if self.segments else None
        reply = (reply, segment.reply) if segment.reply else reply
        if reply in self._replies:
            return self._replies[reply]
        continues = reply is None and last and last.by_agent and (segment.kind == "call" or last.kind == "reasoning")
        if not continues:
            self.steps.append(Step())
        if reply is not None:
            self._replies[reply] = self.steps[-1]
        return self.steps[-1]

    def companions(self, segment: Segment, end: int) -> Iterator[Segment]:
        """Return those of the first `end` segments that a valid request must hold if it holds `segment`.

        A marker may stand in for their text.
        """
        return (other for other in self._possible_companions(segment, end) if other and other.index < end)

    def _possible_companions(self, segment: Segment, end: int) -> Iterator[Segment | None]:
        """Yield what must be kept with `segment`. It may also yield None, and segments from `end` on."""
        yield segment.partner
        yield segment.parent
        yield segment.repeats
        yield segment.caller
        yield from segment.dependents
        yield segment.loader
        ends = segment.record.segments[0], segment.record.segments[-1]
        yield from (other for other in ends if not other.path)  # it can go only with its whole record
        if segment.step:
            step = [other for other in segment.step.segments if other.index < end]
            reply = [other for other in step if other.by_agent]
            if any(other.keep_with_reply for other in reply):
                yield from (
                    other
                    for other in step
                    if other.keep_with_reply or (other.by_agent and not _is_signed_reasoning(other))
                )
            elif segment.kind == "reasoning" or (segment.kind == "result" and not segment.partner):
                yield next((other for other in reversed(reply) if other.kind != "reasoning"), None)
            elif segment.kind == "reply" or (self.takes_turns and segment.kind in ("other", "image")):
                # "Now the fix:" alone would read as work left undone
                yield min((other for other in reply if other.kind == "call"), key=lambda s: s.tokens, default=None)
            if segment.by_agent and not self._is_separated_by_results(reply, end):
                # Two replies in a row would read as one, so what separates them stays.
                yield from (other for other in step if other.kind == "result")
                yield self._prompt_after(reply[-1], end)
        elif self.takes_turns and segment.kind not in INSTRUCTIONS and not segment.record.essential:
            earlier = (self.segments[index] for index in range(segment.index - 1, -1, -1))
            yield next((other for other in earlier if other.by_agent and other.kind != "reasoning"), None)
        elif (
            self.system_between_turns and segment.kind in INSTRUCTIONS and segment.path and not segment.record.essential
        ):
            before, after = reversed(self.segments[: segment.index]), self.segments[segment.index : end]
            yield next((other for other in before if other.kind not in INSTRUCTIONS and other.kind != "schemas"), None)
            yield next((other for other in after if other.by_agent and other.kind != "reasoning"), None)

    def _is_separated_by_results(self, reply: list[Segment], end: int) -> bool:
        """True if tool results separate this reply from the next one.

        If the reply must be kept as a whole, its results have to come before any other step.
        """
        later = (self.segments[index].step for index in range(reply[-1].index + 1, end))
        return any(other.partner for other in reply) and (
            not reply[-1].keep_with_reply or next(filter(None, later), None) is reply[-1].step
        )

    def _prompt_after(self, last: Segment, end: int) -> Segment | None:
        """Return the segment that stands for the user's turn between `last` and the next step, or None."""
        prompts = []
        for index in range(last.index + 1, end):
            if self.segments[index].step:
                break
            prompts.append(self.segments[index])
        return main_prompt(prompts) or next((other for other in prompts if other.kind == "other"), None)

    def can_send_after(self, end: int) -> bool:
        """True if a request could be sent after the first `end` segments: no reply is half written or unanswered."""
        last = self.segments[end - 1]
        if last is not last.record.segments[-1] or last.kind == "reasoning":
            return False
        calls = (other for other in last.step.segments if other.kind == "call") if last.step else ()
        return all(
            call.index >= end or call.call_id is None or (call.partner and call.partner.index < end) for call in calls
        )


def _is_signed_reasoning(segment: Segment) -> bool:
    """True for signed reasoning, which a changed history may void although the rest of its reply stays."""
    return segment.kind == "reasoning" and segment.signed


def main_prompt(segments: list[Segment]) -> Segment | None:
    """Return the segment that best stands for a user's turn: what was typed, or else the first in that role."""
    prompts = [segment for segment in segments if segment.kind in PROMPTS and not segment.parent]
    return min(prompts, key=lambda segment: (segment.kind != "user", segment.kind == "image"), default=None)
