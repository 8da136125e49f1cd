"""Stable mode for a request that is sent again and again, doing only the new work each time."""

import re
from collections import Counter
from dataclasses import replace
from itertools import takewhile

from acmctl.compaction.apply import Applied, apply
from acmctl.compaction.engine import Compaction, check
from acmctl.compaction.originals import refuse_own_output
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.settings import Settings
from acmctl.compaction.planning.stable import StablePlanner
from acmctl.signals.reading import READER
from acmctl.trace.model import INSTRUCTIONS, Record, Segment
from acmctl.trace.reader import count_tokens
from acmctl.trace.request import GrowingRequest, Request

# Some clients add a short system note at every step, such as a count of tokens. To keep them all would fill any room.
_SHORT_NOTE = 200  # tokens
_MOST_REPEATS = 3  # of one short note, apart from its numbers


class IncrementalCompactor:
    """Compacts the requests of one conversation. Each new plan passes the same check as a file's does."""

    def __init__(
        self,
        settings: Settings,
        format: str | None,
        as_original: bool,
        fixed_preamble: bool,
        key: str = "messages",
        room: int = 0,
        whole_system: bool = False,
    ) -> None:
        """With `room`, the budget is raised to that much above the preamble. `whole_system` keeps system text uncut."""
        self._whole_system = whole_system
        self._later_system = 0  # the tokens of the protected system text that came after the preamble
        self._wordings: Counter[str] = Counter()
        self._least, self._room = settings.budget, room
        self._settings, self._format, self._key = settings, format, key
        self._as_original, self._fixed_preamble = as_original, fixed_preamble
        self._state: tuple[GrowingRequest, StablePlanner] | None = None
        self._applied: Applied | None = None
        self.tokens = 0
        """The size of the last request as it came."""
        self.preamble = 0
        """The tokens of the system text and tool schemas that stand before the first reply."""

    @property
    def system_tokens(self) -> int:
        """Return the tokens of the preamble and of the later system text that is kept whole."""
        return self.preamble + self._later_system

    @property
    def budget(self) -> int:
        """Return the budget in force, raised if necessary to leave `room` beside the system text."""
        if not self._room:
            return self._least
        later = self._later_system
        later -= later % (self._room // 4 + 1)  # it rises in steps, because each new budget costs a compaction
        return max(self._least, self.preamble + later + self._room)

    def advance(self, request: Request) -> Applied:
        """Return the plan and edits for a request. Each edit's path starts with 0, which stands for the request."""
        state, self._state = self._state, None  # after an error, start afresh
        if not state or (added := state[0].extend(request)) is None:
            grown = GrowingRequest(READER, request, self._format, self._fixed_preamble, self._key)
            self.tokens = 0
            self._check_and_count(added := grown.trace.records)
            opening = takewhile(lambda segment: not segment.by_agent, grown.episode.thread.segments)
            preamble = [s for s in opening if s.kind == "schemas" or s.kind in INSTRUCTIONS]
            self.preamble, self._later_system, state = sum(s.tokens for s in preamble), 0, None
            self._wordings.clear()
            for segment in preamble if self._whole_system else ():
                segment.required = True
        else:
            grown = state[0]
            self._check_and_count(added)
        if self._whole_system:
            self._protect_later_system([segment for record in added for segment in record.segments])
        if not state or self.budget != self._settings.budget:
            self._settings = replace(self._settings, budget=self.budget)
            state = grown, StablePlanner(grown.episode.thread, self._settings)
        grown, planner = state
        plan, format = Plan() if grown.episode.remote else planner.advance(), grown.trace.format
        is_new = not (self._applied and self._applied.plan is plan)
        remarked = any(
            segment.index < plan.end for record in grown.records_with_moved_marks for segment in record.segments
        )
        grown.records_with_moved_marks.clear()
        if not self._applied or is_new or remarked or (format.link_fields and plan.end):
            self._applied = apply(grown.episode, format, plan)
            self._applied = self._applied.mended(format) if plan.end else self._applied
        else:
            self._applied.extend(added, format)
        applied = self._applied
        if is_new and applied.edits:
            check(Compaction(grown.trace, self._settings, [applied]))
        self._state = state
        return applied

    def is_continued_by(self, request: Request) -> bool:
        """True if the request starts with all the messages seen so far."""
        return self._state is not None and self._state[0].is_continued_by(request)

    def study_next(self) -> bool:
        """Analyse one more segment ahead of the compaction that will need it. Return False if none was left."""
        return self._state is not None and self._state[1].study_next()

    def _protect_later_system(self, segments: list[Segment]) -> None:
        """Mark new system text as required, unless it has been repeated too often."""
        for segment in segments:
            if segment.kind not in INSTRUCTIONS or segment.required:
                continue
            is_short = segment.tokens <= _SHORT_NOTE
            wording = re.sub(r"\d[\d,.]*", "0", segment.text) if is_short else segment.text
            self._wordings[wording] += 1
            if self._wordings[wording] <= (_MOST_REPEATS if is_short else 1):
                segment.required = True
                self._later_system += segment.tokens

    def _check_and_count(self, records: list[Record]) -> None:
        """Add the new records' tokens to the total, after refusing them if they are acmctl's own output."""
        if not self._as_original:
            refuse_own_output(records, "messages")
        segments = [segment for record in records for segment in record.segments]
        count_tokens(segments, self._settings.tokenizer)
        self.tokens += sum(segment.tokens for segment in segments)
