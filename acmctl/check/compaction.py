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

_SEARCH_PRECISION = 1.02  # the search for a budget stops this close to one that fails


@dataclass(frozen=True)
class SearchedText:
    """Text that a check looks for: its name in messages, a test for it, and where the original has it."""

    name: str
    is_in: Callable[[str], bool]
    holders: list[Segment]
    """The segments of the original that hold it."""


class Compactions:
    """One trace under one policy, at any budget, compacted as `Trace.compact` does it."""

    def __init__(self, original: Original, policy: CompactPolicy, entries: Sequence[Entry] = ()) -> None:
        self.trace, self._original, self._policy, self._entries = original.trace, original, policy, entries
        self.tokenizer = tokenizer_for("auto", self.trace.model)
        self._done: dict[int, Compaction] = {}

    @cached_property
    def whole_tokens(self) -> int:
        """Return the tokens of the largest conversation, which is the budget at which nothing is left out."""
        self.trace.count(self.tokenizer)
        return max((sum(s.tokens for s in episode.thread.segments) for episode in self.trace.episodes), default=0)

    def at(self, budget: int) -> Compaction:
        """Return the compaction to a budget. Each is made only once."""
        if budget not in self._done:
            self._done[budget] = Recipe(budget, self._policy, entries=self._entries).compact(self._original)
        return self._done[budget]

    def find_in_original(self, wanted: str | Text, any_value: bool = False) -> SearchedText:
        """Return where the original has the wanted text. With `any_value`, a JSON field matches whatever its value.

        Raises `AcmError` if the original never had it, since no policy could then keep or drop it.
        """
        name, is_in = self._matcher(Text(text=wanted) if isinstance(wanted, str) else wanted, any_value)
        holders = [segment for segment in self.trace.segments if any(map(is_in, _visible_texts(segment, Plan())))]
        if not holders:
            raise AcmError(f"{self.trace.name} never held {name}. Copy it from the trace, or remove the expectation.")
        return SearchedText(name, is_in, holders)

    def lost_segment(self, sought: SearchedText, budget: int) -> Segment | None:
        """Return the last segment that had the text in a conversation which loses it at this budget, or None."""
        for plan, holders in self._plans_and_holders(sought, budget):
            if not any(_still_shows(sought, segment, plan) for segment in holders):
                return holders[-1]
        return None

    def why_lost(self, sought: SearchedText, budget: int) -> str | None:
        """Return a message that says why the text is lost at this budget and what keeps it, or None if it stays."""
        if not (segment := self.lost_segment(sought, budget)):
            return None
        enough = self._smallest_budget(sought, budget)
        whole = ", the whole trace" if enough == self.whole_tokens else ""
        return (
            f"{sought.name} is lost at a budget of {budget:,}. It stood in {self._describe_fate(segment, budget)}. "
            f"The smallest budget found to keep it is {enough:,}{whole}."
        )

    def why_present(self, sought: SearchedText, budget: int) -> str | None:
        """Return a message that says where the text still stands at this budget, or None if it is gone."""
        showing = (
            s
            for plan, holders in self._plans_and_holders(sought, budget)
            for s in holders
            if _still_shows(sought, s, plan)
        )
        if not (segment := next(showing, None)):
            return None
        return f"{sought.name} is still there at a budget of {budget:,}, in {self._describe_fate(segment, budget)}."

    def snapshot_lines(self, budget: int) -> Iterator[str]:
        """Yield a line for each segment that stays at this budget, with the lines that remain if it was cut."""
        for applied in self.at(budget).episodes:
            for row in all_rows(applied):
                if row["kept"] and row["kind"] != "bookkeeping":
                    lines = ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in row["lines_kept"])
                    name = " ".join(filter(None, [row["segment_id"], row["kind"], row.get("tool")]))
                    yield name + (f", cut to lines {lines}" if row["action"] == "cut" else "")

    def _plans_and_holders(self, sought: SearchedText, budget: int) -> Iterator[tuple[Plan, list[Segment]]]:
        """Yield, for each conversation that had the text, its plan at this budget and the segments that had it."""
        held = set(sought.holders)
        for applied in self.at(budget).episodes:
            if holders := [segment for segment in applied.episode.thread.segments if segment in held]:
                yield applied.plan, holders

    def _describe_fate(self, segment: Segment, budget: int) -> str:
        """Return a phrase that names a segment, and says whether it was kept, cut or dropped, and why."""
        rows = (row for applied in self.at(budget).episodes for row in all_rows(applied))
        row = next(row for row in rows if row["segment_id"] == segment.id)
        what = " ".join(filter(None, [segment.tool_name, segment.kind]))
        fate = {"drop": "was dropped", "keep": "was kept", "cut": "was cut, and kept only in part"}
        return f"{segment.id} ({what}, line {row['line']}), which {fate[row['action']]}: {row['reason']}"

    def _smallest_budget(self, sought: SearchedText, low: int) -> int:
        """Return a budget above `low` that keeps the text, about the smallest, found by doubling and bisecting.

        That budget was really tried, but a larger one need not keep all that a smaller one does.
        """
        high = self.whole_tokens
        while high > low * _SEARCH_PRECISION + 1:
            middle = min(2 * low, (low + high) // 2)
            low, high = (middle, high) if self.lost_segment(sought, middle) else (low, middle)
        return high

    def _matcher(self, wanted: Text, any_value: bool) -> tuple[str, Callable[[str], bool]]:
        """Return a name for the wanted text, pattern or field, and a function that says whether a text has it."""
        if pattern := wanted.pattern:
            return f"the pattern /{pattern.source}/", lambda text: bool(pattern.matches(text))
        if not (field := wanted.field):
            return repr(wanted.text), lambda text: str(wanted.text) in text
        value = None if wanted.value is None else as_text(wanted.value)
        if value is None and not any_value:
            values = [
                v for s in self.trace.segments for text in _visible_texts(s, Plan()) for v in _field_values(field, text)
            ]
            value = values[-1] if values else None
        if value is None:
            return f"the field {field!r}", lambda text: bool(_field_values(field, text))
        return f"the field {field!r} with the value {value!r}", lambda text: value in _field_values(field, text)


def as_text(value: object) -> str:
    """Return a string as it is and any other value as JSON, so that `12` matches both the number and the text."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _field_values(field: str, text: str) -> list[str]:
    """Return every value of a JSON field in a text, at any depth, even if the JSON is cut or stands among prose."""
    values = []
    for key in re.finditer(rf'"{re.escape(field)}"\s*:\s*', text):
        with contextlib.suppress(ValueError, RecursionError):
            values.append(as_text(json.JSONDecoder().raw_decode(text, key.end())[0]))
    return values


def _visible_texts(segment: Segment, plan: Plan) -> list[str]:
    """Return the texts that the model reads of a segment under a plan, both raw and decoded, without markers."""
    if not plan.keeps(segment):
        return []
    changed = plan.kept[segment].texts if segment in plan.kept else {}
    texts = [segment.seen(changed), *(changed.get(index, text) for index, text in enumerate(segment.texts))]
    pieces = [piece for text in dict.fromkeys(texts) for piece in (MARKER.split(text) if changed else [text])]
    return [*pieces, segment.tool] if segment.kind == "call" else pieces


def _still_shows(sought: SearchedText, segment: Segment, plan: Plan) -> bool:
    """Return True if a segment that had the text still shows it under the plan."""
    return plan.keeps_whole(segment) or any(map(sought.is_in, _visible_texts(segment, plan)))
