"""From one trace to the files that `compact` writes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from acmctl.base.tokens import tokenizer_for
from acmctl.cli.inputs import Input
from acmctl.compaction.engine import Compaction, compact_trace
from acmctl.compaction.lineage import Header
from acmctl.compaction.markers import READ_BACK
from acmctl.compaction.originals import Original, as_it_stands, find_original
from acmctl.compaction.output import header_for, lineage_edits, lineage_file, trace_file
from acmctl.compaction.planning.planner import Settings
from acmctl.policy.compact import CompactPolicy

if TYPE_CHECKING:
    from acmctl.memory.entries import Entry


@dataclass(frozen=True)
class Outputs:
    """Files for one trace, and folders for a batch."""

    trace: Path | None
    lineage: Path | None
    html: Path | None

    @property
    def by_option(self) -> dict[str, Path | None]:
        return {"-o": self.trace, "--lineage": self.lineage, "--html": self.html}


@dataclass(frozen=True)
class Recipe:
    budget: int
    policy: CompactPolicy
    tokenizer: str
    stable: bool
    bare: bool
    as_original: bool
    entries: "Sequence[Entry]"
    """Those of `--ledger`."""

    def original_of(self, given: Input, originals: Sequence[Path] = ()) -> Original:
        if self.as_original:
            return as_it_stands(given.trace, given.file)
        return find_original(given.trace, given.file, originals)

    def compact(self, whole: Original, read_back: str = READ_BACK) -> Compaction:
        counter = tokenizer_for(self.tokenizer, whole.trace.model)
        settings = Settings(self.budget, self.policy, counter, self.stable, read_back)
        if self.entries:
            from acmctl.api.hints import find_hints

            settings = replace(settings, hints=find_hints(self.entries, whole.trace.segments))
        return compact_trace(whole.trace, settings)

    def header(self, compaction: Compaction, whole: Original, file: Path | None) -> Header:
        """For `file`, or for stdout."""
        return header_for(compaction, whole, file.parent if file else Path(), self.as_original)

    def trace(self, compaction: Compaction, whole: Original, given: Input, file: Path | None) -> bytes:
        if not self.bare:
            return trace_file(compaction, self.header(compaction, whole, file))
        changed = given.trace.warnings or compaction.edits or lineage_edits(compaction, None)
        return given.data if whole.trace is given.trace and not changed else trace_file(compaction, None)

    def reports(self, compaction: Compaction, whole: Original, to: Outputs, session: str = "") -> dict[Path, bytes]:
        """The lineage and the page, where they are asked for."""
        files = {}
        if to.lineage:
            header = self.header(compaction, whole, to.lineage)
            files[to.lineage] = lineage_file(compaction, {**header, "session": session} if session else header)
        if to.html:
            from acmctl.analysis.html.compact import compact_page

            files[to.html] = compact_page(compaction)
        return files


def tokens_by_kind(compaction: Compaction) -> tuple[Counter[str], Counter[str]]:
    """Before and after."""
    before, after = Counter[str](), Counter[str]()
    for applied in compaction.episodes:
        for segment in applied.episode.thread.segments:
            before[segment.kind] += segment.tokens
            after[segment.kind] += applied.plan.tokens_of(segment)
    return before, after
