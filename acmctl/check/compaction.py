"""Expectations of a trace, judged on what the model would read after compaction. Lineage only explains a loss."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from acmctl.api.compacting import Recipe
from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.check.spec import Text
from acmctl.compaction.engine import Compaction
from acmctl.compaction.lineage import all_rows
from acmctl.compaction.markers import MARKER
from acmctl.compaction.originals import Original
from acmctl.compaction.plan import Plan
from acmctl.memory.entries import Entry
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.model import Segment

_NEAR = 1.02  # the search for a budget stops this close to one that fails


@dataclass(frozen=True)
class Sought:
    name: str
    stands_in: Callable[[str], bool]
    holders: list[Segment]
    """The segments of the original that hold it."""


class Compactions:
    """One trace under one policy, at any budget, compacted as `Trace.compact` does it."""

    def __init__(self, original: Original, policy: CompactPolicy, entries: Sequence[Entry] = ()) -> None:
        self.trace, self._original, self._policy, self._entries = original.trace, original, policy, entries
        self.tokenizer = tokenizer_for("auto", self.trace.model)
        self._done: dict[int, Compaction] = {}

    @cached_property
    def whole(self) -> int:
        """The budget at which nothing is left out."""
        self.trace.count(self.tokenizer)
        return max((sum(s.tokens for s in episode.thread.segments) for episode in self.trace.episodes), default=0)

    def at(self, budget: int) -> Compaction:
        if budget not in self._done:
            self._done[budget] = Recipe(budget, self._policy, entries=self._entries).compact(self._original)
        return self._done[budget]

    def seek(self, wanted: str | Text, any_value: bool = False) -> Sought:
        """Raises `AcmError` for what the original never held, since no policy could keep or drop it."""
        name, stands_in = self._matcher(Text(text=wanted) if isinstance(wanted, str) else wanted, any_value)
        holders = [segment for segment in self.trace.segments if any(map(stands_in, _read(segment, Plan())))]
        if not holders:
            raise AcmError(f"{self.trace.name} never held {name}. Copy it from the trace, or remove the expectation.")
        return Sought(name, stands_in, holders)

    def lost(self, sought: Sought, budget: int) -> Segment | None:
        """Its newest holder in an episode that no longer shows it."""
        for plan, holders in self._episodes(sought, budget):
            if not any(_shows(sought, segment, plan) for segment in holders):
                return holders[-1]
        return None

    def why_lost(self, sought: Sought, budget: int) -> str | None:
        if not (segment := self.lost(sought, budget)):
            return None
        enough = self._smallest_budget(sought, budget)
        return (
            f"{sought.name} is lost at a budget of {budget:,}. It stood in {self._fate(segment, budget)}. "
            f"The smallest budget found to keep it is {enough:,}{', the whole trace' if enough == self.whole else ''}."
        )

    def why_present(self, sought: Sought, budget: int) -> str | None:
        showing = (s for plan, holders in self._episodes(sought, budget) for s in holders if _shows(sought, s, plan))
        if not (segment := next(showing, None)):
            return None
        return f"{sought.name} is still there at a budget of {budget:,}, in {self._fate(segment, budget)}."

    def listing(self, budget: int) -> Iterator[str]:
        """A line for each segment that stays."""
        for applied in self.at(budget).episodes:
            for row in all_rows(applied):
                if row["kept"] and row["kind"] != "bookkeeping":
                    lines = ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in row["lines_kept"])
                    name = " ".join(filter(None, [row["segment_id"], row["kind"], row.get("tool")]))
                    yield name + (f", cut to lines {lines}" if row["action"] == "cut" else "")

    def _episodes(self, sought: Sought, budget: int) -> Iterator[tuple[Plan, list[Segment]]]:
        held = set(sought.holders)
        for applied in self.at(budget).episodes:
            if holders := [segment for segment in applied.episode.thread.segments if segment in held]:
                yield applied.plan, holders

    def _fate(self, segment: Segment, budget: int) -> str:
        rows = (row for applied in self.at(budget).episodes for row in all_rows(applied))
        row = next(row for row in rows if row["segment_id"] == segment.id)
        what = " ".join(filter(None, [segment.tool_name, segment.kind]))
        fate = {"drop": "was dropped", "keep": "was kept", "cut": "was cut, and kept only in part"}
        return f"{segment.id} ({what}, line {row['line']}), which {fate[row['action']]}: {row['reason']}"

    def _smallest_budget(self, sought: Sought, low: int) -> int:
        """Doubles, then bisects. The answer was tried, though a larger budget need not keep all that a smaller does."""
        high = self.whole
        while high > low * _NEAR + 1:
            middle = min(2 * low, (low + high) // 2)
            low, high = (middle, high) if self.lost(sought, middle) else (low, middle)
        return high

    def _matcher(self, wanted: Text, any_value: bool) -> tuple[str, Callable[[str], bool]]:
        if pattern := wanted.pattern:
            return f"the pattern /{pattern.source}/", lambda text: bool(pattern.matches(text))
        if not (field := wanted.field):
            return repr(wanted.text), lambda text: str(wanted.text) in text
        value = None if wanted.value is None else spelt(wanted.value)
        if value is None and not any_value:
            values = [v for s in self.trace.segments for text in _read(s, Plan()) for v in _values(field, text)]
            value = values[-1] if values else None
        if value is None:
            return f"the field {field!r}", lambda text: bool(_values(field, text))
        return f"the field {field!r} with the value {value!r}", lambda text: value in _values(field, text)


def spelt(value: object) -> str:
    """So that `12` in a check file is both the number and the text."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _values(field: str, text: str) -> list[str]:
    """Its values at any depth, also where the JSON stands among other text or has been cut."""
    values = []
    for key in re.finditer(rf'"{re.escape(field)}"\s*:\s*', text):
        with contextlib.suppress(ValueError, RecursionError):
            values.append(spelt(json.JSONDecoder().raw_decode(text, key.end())[0]))
    return values


def _read(segment: Segment, plan: Plan) -> list[str]:
    """What the model reads of a segment, as it is sent and with JSON strings decoded. Markers are no part of it."""
    if not plan.keeps(segment):
        return []
    changed = plan.kept[segment].texts if segment in plan.kept else {}
    texts = [segment.seen(changed), *(changed.get(index, text) for index, text in enumerate(segment.texts))]
    pieces = [piece for text in dict.fromkeys(texts) for piece in (MARKER.split(text) if changed else [text])]
    return [*pieces, segment.tool] if segment.kind == "call" else pieces


def _shows(sought: Sought, segment: Segment, plan: Plan) -> bool:
    return plan.keeps_whole(segment) or any(map(sought.stands_in, _read(segment, plan)))
