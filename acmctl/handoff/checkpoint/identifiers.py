"""Ids that the conversation is about, each with its last known status or permissions."""

import re
from collections.abc import Iterator

from acmctl.handoff.checkpoint.items import ItemGroup, quote_item
from acmctl.signals.actions import action
from acmctl.signals.memory_block import without_memory
from acmctl.trace.jsontext import dumps
from acmctl.trace.model import Segment

_TICKET_OR_PULL_REQUEST = re.compile(
    r"https://[\w./-]{1,200}/(?:pull|issues|merge_requests)/\d+|\b(?:PR|[Ii]ssue) #\d+"
    r"|\b(?!UTF|SHA|ISO|RFC|GPT|AES)[A-Z]{2,10}-\d{3,}(?:-\d+)*\b",
    re.ASCII,
)
_NEW_COMMIT_OR_PULL_REQUEST = re.compile(r"^\[[\w./-]+ [0-9a-f]{7,}\] .+|^https://\S+/pull/\d+$", re.MULTILINE)
_RECORD_ID = re.compile(r'\s*\{[^{\[]{0,200}?"(?:\w*_id|\w+Id|id)": ?"?([\w#-]{3,80})')
_STATE = re.compile(r'"(?:status|state|permissions?|role|scopes?)": ?(?:"[^"]{1,80}"|\[[^\[\]{}]{0,200}\])')
_PENDING = re.compile(r"(?i)(?:pending|awaiting|needs)[ _](?:approval|review)")
_SMALL_RECORD = 300  # characters of a record that is quoted whole


def identifiers(segments: list[Segment]) -> Iterator[ItemGroup]:
    """Yield a group of items for each id in the conversation: first of tools' records and commits, then of tickets."""
    records: dict[str, ItemGroup] = {}
    named: dict[str, ItemGroup] = {}
    for segment in reversed(segments):
        if segment.kind in ("user", "reply"):
            for name in _TICKET_OR_PULL_REQUEST.findall(without_memory(segment.text)):
                named.setdefault(name, ItemGroup("identifier", (quote_item("identifier", segment, name),)))
        elif segment.kind == "result" and action(segment).verb in ("run", "other"):
            text = segment.bodies[-1].value if segment.bodies else ""
            text = text if isinstance(text, str) else dumps(text)
            if own := _RECORD_ID.match(text):
                if own[1] not in records and (group := _record_group(segment, text, own)):
                    records[own[1]] = group
            elif re.search(r"git .*commit|gh pr create", action(segment).command[:2000]):
                for line in _NEW_COMMIT_OR_PULL_REQUEST.findall(segment.text):
                    records.setdefault(
                        line, ItemGroup("identifier", (quote_item("identifier", segment, line, most=160),))
                    )
    yield from records.values()
    shown = "\n".join(item.quote for group in records.values() for item in group.items)
    yield from (group for name, group in named.items() if name not in shown)


def _record_group(segment: Segment, text: str, own: re.Match[str]) -> ItemGroup | None:
    """Return a group with a JSON record's id and status, or None if a large one has no status and was not asked for.

    `own` is the match of its id. A status in a nested object belongs to something else, and is left out.
    """
    states = [state[0] for state in _STATE.finditer(text) if _brace_depth(text, state.start()) == 1]
    if len(text) > _SMALL_RECORD and not states and not (segment.partner and own[1] in segment.partner.text):
        return None
    quotes = [text] if len(text) <= _SMALL_RECORD else [own[1], *states[:3]]
    if any(map(_PENDING.search, states)):
        return ItemGroup("waiting", tuple(quote_item("waiting", segment, quote, "open") for quote in quotes))
    return ItemGroup("identifier", tuple(quote_item("identifier", segment, quote) for quote in quotes))


def _brace_depth(text: str, position: int) -> int:
    """Return how many braces are open at a position in the text."""
    return text.count("{", 0, position) - text.count("}", 0, position)
