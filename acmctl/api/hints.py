"""Finds the evidence of ledger entries in a trace, for the planner."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from acmctl.api.paths import ledger_name
from acmctl.compaction.planning.settings import Hint
from acmctl.policy import PolicyChoice
from acmctl.trace.model import Segment

if TYPE_CHECKING:
    from acmctl.api.ledger import Ledger
    from acmctl.api.paths import PathName
    from acmctl.memory.entries import Entry

DISTINCTIVE = 12  # characters; a shorter quote counts only in the segment that the evidence names
_MOST_PLACES = 50


def ledger_entries(ledger: "PathName | Ledger | None", policy: PolicyChoice) -> "Sequence[Entry]":
    """Return the ledger's entries of every status, or none if no ledger is given."""
    if not ledger:
        return ()
    from acmctl.api.ledger import Ledger

    return (ledger if isinstance(ledger, Ledger) else Ledger(ledger_name(ledger), policy)).list("all")


def find_hints(entries: "Sequence[Entry]", segments: Sequence[Segment]) -> list[Hint]:
    """Return a planner's hint for every place that shows a revoked value, and the newest for each active one."""
    texts = [
        (segment, index, text) for segment in segments if not segment.signed for index, text in enumerate(segment.texts)
    ]
    everything, hints = "\n".join(text for *_, text in texts), []
    for entry in entries:
        if entry.status not in ("active", "revoked"):
            continue
        places = sorted(set(_evidence_spans(entry, texts, everything)), key=lambda place: (place[0].index, *place[1:]))
        holds, topic = entry.status == "active", (entry.key, *sorted(entry.scope.items()))
        most = 1 if holds else _MOST_PLACES
        hints += [Hint(*place, entry.id, holds, topic) for place in places[-most:]]
    return hints


def _evidence_spans(
    entry: "Entry", texts: list[tuple[Segment, int, str]], everything: str
) -> Iterator[tuple[Segment, int, int, int]]:
    """Yield the segment, text index, start and end of each place where the entry's evidence or value appears.

    A quote such as `git symbolic-ref` says how a value was seen. The value is then in that command's output.
    """
    quotes = [(evidence.quote.strip(), evidence.segment) for evidence in entry.evidence if evidence.quote]
    if " " in entry.value.strip():  # a sentence is its own quote
        quotes.append((entry.value.strip(), None))
    for quote, segment_id in quotes:
        if not quote or quote not in everything:
            continue
        for segment, index, text in texts:
            named = segment_id in (segment.id, f"s{segment.record.number}")
            if (start := text.find(quote)) < 0 or not (named or len(quote) >= DISTINCTIVE):
                continue
            shows_value = _whole_word_pattern(entry.value).search(quote)
            if shows_value or named:
                yield segment, index, start, start + len(quote)
            answer = segment.partner if segment.kind == "call" and segment.partner else segment
            for inner, output in enumerate([] if shows_value or answer.signed else answer.texts):
                if match := _whole_word_pattern(entry.value).search(output):
                    yield answer, inner, *match.span()


def _whole_word_pattern(value: str) -> re.Pattern[str]:
    """Return a pattern that matches the value as a whole word, in any case."""
    return re.compile(rf"(?<![\w-]){re.escape(value.strip())}(?![\w-])", re.IGNORECASE | re.ASCII)
