"""Stable mode for a request that is sent again and again, doing only the new work each time."""

from acmctl.compaction.apply import Applied, apply
from acmctl.compaction.engine import Compaction, check
from acmctl.compaction.originals import refuse_own_output
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.settings import Settings
from acmctl.compaction.planning.stable import StablePlanner
from acmctl.signals.reading import READER
from acmctl.trace.model import Record
from acmctl.trace.reader import count
from acmctl.trace.request import GrowingRequest, Request


class IncrementalCompactor:
    """Compacts the requests of one conversation. Each new plan passes the same check as a file's does."""

    def __init__(
        self, settings: Settings, format: str | None, as_original: bool, fixed_preamble: bool, key: str = "messages"
    ) -> None:
        self._settings, self._format, self._key = settings, format, key
        self._as_original, self._fixed_preamble = as_original, fixed_preamble
        self._state: tuple[GrowingRequest, StablePlanner] | None = None
        self._applied: Applied | None = None
        self.tokens = 0
        """The size of the last request as it came."""

    def advance(self, request: Request) -> Applied:
        """The plan and edits for a request. The paths of the edits start with 0, which stands for the request."""
        state, self._state = self._state, None  # after an error, start afresh
        if not state or (added := state[0].extend(request)) is None:
            grown = GrowingRequest(READER, request, self._format, self._fixed_preamble, self._key)
            state, added = (grown, StablePlanner(grown.episode.thread, self._settings)), grown.trace.records
            self.tokens = 0
        grown, planner = state
        self._admit(added)
        plan, format = Plan() if grown.episode.remote else planner.advance(), grown.trace.format
        is_new = not (self._applied and self._applied.plan is plan)
        remarked = any(segment.index < plan.end for record in grown.remarked for segment in record.segments)
        grown.remarked.clear()
        if not self._applied or is_new or remarked or (format.links and plan.end):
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
        """Whether the request starts with all that was seen."""
        return self._state is not None and self._state[0].is_continued_by(request)

    def study_next(self) -> bool:
        """Analyse one more segment ahead of the compaction that will need it. False when none is left."""
        return self._state is not None and self._state[1].study_next()

    def _admit(self, records: list[Record]) -> None:
        if not self._as_original:
            refuse_own_output(records, "messages")
        segments = [segment for record in records for segment in record.segments]
        count(segments, self._settings.tokenizer)
        self.tokens += sum(segment.tokens for segment in segments)
