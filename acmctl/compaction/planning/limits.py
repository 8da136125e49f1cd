"""What a plan must respect, whatever the text is worth: the policy, the provider, the ledger, and a true picture."""

from collections.abc import Iterable, Iterator

from acmctl.compaction.planning.chunks import Chunk, Outlines
from acmctl.compaction.planning.hints import Hint
from acmctl.compaction.planning.history import History
from acmctl.policy.compact import CompactPolicy
from acmctl.signals.roles import role_of
from acmctl.trace.model import Segment


class Limits:
    """What may not be taken, and what must come along with what is."""

    def __init__(self, history: History, outlines: Outlines, policy: CompactPolicy, hints: Iterable[Hint]) -> None:
        self._history, self._outlines, self._policy, self._work = history, outlines, policy, history.work
        current = history.dialogue.current
        question = current.question if current.is_terse else []
        self._precious = {*history.required, *history.instructions, *current.request, *question, *history.newest}
        self._exchanges = {one.request[0]: one for one in history.dialogue.exchanges[1:-1] if one.is_terse}
        self._now = history.last.turn
        self._barred: dict[Segment, str] = {}
        self._needs: dict[Segment, list[Segment]] = {}
        self._edits: dict[Chunk, list[Segment]] = {}
        self.pinned = [
            chunk
            for segment, matches in history.pinned.items()
            if not self._is_void(segment)
            for chunk in outlines[segment].chunks
            if matches is None or any(chunk.overlaps(*match) for match in matches)
        ]
        self.hinted: dict[Chunk, Hint] = {}
        """A line that shows both an old and a new value holds."""
        for hint in sorted(hints, key=lambda hint: hint.holds):
            chunks = outlines[hint.segment].chunks
            self.hinted |= {c: hint for c in chunks if len(chunks) == 1 or c.overlaps(hint.text, hint.start, hint.end)}
        self.outdated = {c for c, hint in self.hinted.items() if not hint.holds and c.segment not in self._precious}
        """Chunks that may not be taken."""
        self.outdated -= set(self.pinned)
        self._revoked = {chunk.segment: self.hinted[chunk] for chunk in self.outdated if chunk.essential}

    def bar_all_outdated(self) -> None:
        """Bar outdated chunks even in precious segments, unless they are pinned or those cannot do without them."""
        chunks = {chunk for chunk, hint in self.hinted.items() if not (hint.holds or chunk.essential)}
        self.outdated |= chunks - set(self.pinned)

    def why_barred(self, segment: Segment) -> str:
        """The reason for which a segment may not be taken. Empty if it may."""
        if segment not in self._barred:
            self._barred[segment] = self._find_bar(segment)
        return self._barred[segment]

    def _find_bar(self, segment: Segment) -> str:
        if self._is_void(segment):
            return "signed thinking, which holds only for the history that it followed"
        if segment in self._precious or segment in self._history.pinned:
            return ""
        if segment in self._revoked:
            return self._revoked[segment].reason
        if role_of(segment) == "pointer":
            return "it only points at an earlier read"
        if (segment.binds and segment.by_agent) or not (self._policy.tools or segment.kind in self._policy.kinds):
            return ""
        limit = self._policy.limit(segment.kind, segment.tool_name)
        if limit.max_age is not None and self._now - segment.turn > limit.max_age:
            return f"older than the policy's max_age of {limit.max_age} steps"
        if limit.cap and segment.kind in ("call", "reasoning") and segment.tokens > limit.cap.tokens:
            return f"over the policy's cap of {limit.cap.tokens} tokens, and it cannot be cut"
        return ""

    def cap(self, segment: Segment) -> float:
        """The most tokens that may be kept of a segment."""
        exempt = segment in self._precious or segment in self._history.pinned
        if exempt or not (self._policy.tools or segment.kind in self._policy.kinds):
            return float("inf")
        cap = self._policy.limit(segment.kind, segment.tool_name).cap
        return cap.tokens if cap else float("inf")

    def needs(self, segment: Segment) -> list[Segment]:
        """The segments that must stay, if only at their smallest, for this one to be valid and not to mislead."""
        if segment not in self._needs:
            self._needs[segment] = list(self._find_needs(segment))
        return self._needs[segment]

    def edits_after(self, chunk: Chunk) -> list[Segment]:
        """The calls that have changed what a chunk shows of a file. It may be shown only with them."""
        if chunk not in self._edits:
            shows = chunk.segment.kind in ("call", "result", "document")
            found = self._work.files.outdating(chunk.segment, chunk.content) if shows else ()
            self._edits[chunk] = sorted(set(found), key=lambda edit: edit.index)
        return self._edits[chunk]

    def _find_needs(self, segment: Segment) -> Iterator[Segment]:
        history, outline = self._history, self._outlines[segment]
        yield from history.thread.companions(segment, history.end)
        if segment.step and segment.kind == "call":  # the opening of its commentary says why it was made
            yield from (
                s for s in segment.step.segments if s.kind == "reply" and s in history and not self.why_barred(s)
            )
        if segment.step and history.anchor and history.anchor.index < segment.index:
            yield history.anchor
        for chunk in outline.chunks:
            if chunk.essential or outline.stub == segment.tokens:
                yield from self.edits_after(chunk)
        if (failure := self._work.runs.failures.get(segment)) and failure.settled_by:
            yield failure.last.result
        if exchange := self._exchanges.get(segment):
            yield from (exchange.question[-1], *exchange.answer[:1])

    def _is_void(self, segment: Segment) -> bool:
        signed = segment.kind == "reasoning" and segment.signed and not segment.binds
        return signed and (segment not in self._precious or self._history.thread.voids_thinking)
