"""Passages as Markdown. Every quote is code, so none can pass for a heading, a link or a tag."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from acmctl.base.units import plural
from acmctl.handoff.checkpoint.items import CheckpointItem, Passage, SectionName
from acmctl.memory.prompt import inline

CONVERSATION: tuple[SectionName, ...] = (
    "request", "answered", "task", "goal", "summary", "earlier", "outcome", "choice", "progress", "report",
)  # fmt: skip
"""The sections that are told together, in the order in which they were said."""
EARLIER, AT_HAND = "Earlier in the conversation", "The task at hand"
HEADINGS: dict[SectionName, str] = {
    "briefing": "What defines the task",
    "document": "Files that define the task",
    "running": "Started in the background, no end reported",
    "step": "Last calls, newest first",
    "constraint": "Constraints from the user",
    "rule": "Standing rules",
    "failure": "Still failing",
    "waiting": "Waiting for a person",
    "plan": "Plan",
    "finished": "Plan, done",
    "folder": "Folder of the files",
    "file": "Files",
    "passed": "Checks that passed",
    "attempt": "Attempts that failed",
    "logged": "Errors seen in logs",
    "decision": "Decisions",
    "identifier": "Ids and statuses",
}


def heading(passage: Passage) -> str:
    return HEADINGS.get(passage.section) or (AT_HAND if passage.at_hand else EARLIER)


def page(lead: str, passages: Sequence[Passage], left_out: Sequence[Passage]) -> str:
    parts = [f"# Checkpoint\n\n{lead}"]
    for title in (EARLIER, AT_HAND, *HEADINGS.values()):
        if shown := [render(passage) for passage in passages if heading(passage) == title]:
            parts.append("\n".join([f"## {title}", *shown]))
    if missing := Counter(item.type for passage in left_out for item in passage.items):
        kinds = ", ".join(f"{count} {type}" for type, count in missing.most_common())
        parts.append(f"Left out for lack of room: {plural(missing.total(), 'item')} ({kinds}).")
    return "\n\n".join(parts) + "\n"


def render(passage: Passage) -> str:
    items = _joined(passage.items)
    first, *evidence = items
    label = first.status if passage.section in ("file", "step") else first.source if passage.section == "rule" else ""
    notes = ", ".join(filter(None, (first.segment_id, label, re.sub(r"[^\w ,.'-]", " ", passage.note))))
    lines = [f"- ({notes}){_code(first, '  ')}"]
    for before, item in zip(items, evidence, strict=False):
        source = "" if item.segment_id == before.segment_id else f" ({item.segment_id})"
        lines.append(f"  -{source}{_code(item, '    ')}")
    return "\n".join(lines)


def _joined(items: Sequence[CheckpointItem]) -> Sequence[CheckpointItem]:
    """The start and the end of one message as one quote."""
    if len(items) == 2 and all(item.cut for item in items) and items[0].segment_id == items[1].segment_id:
        gap = "\n[…]\n" if any("\n" in item.quote for item in items) else " […] "
        return [replace(items[0], quote=gap.join(item.quote for item in items))]
    return items


def _code(item: CheckpointItem, indent: str) -> str:
    lines = [inline(line.rstrip("\r").expandtabs(4)) for line in item.quote.split("\n") if line.strip()]
    ticks = "`" * (max(map(len, re.findall("`+", item.quote)), default=0) + 1)
    cut = " (cut)" if item.cut else ""
    if len(lines) == 1:
        pad = " " if len(ticks) > 1 else ""
        return f" {ticks}{pad}{lines[0]}{pad}{ticks}{cut}"
    fence = ticks.ljust(3, "`")
    return cut + "".join(f"\n{indent}{line}".rstrip(" ") for line in (fence, *lines, fence))


def account(passages: Sequence[Passage], requests: int, steps: int) -> str:
    """The run in a few sentences, from all its passages, shown or not."""
    count = Counter(passage.section for passage in passages)
    changes = Counter(passage.items[0].status for passage in passages if passage.section == "file")
    sentences = [f"{plural(requests, 'request')} in {plural(steps, 'step')}."]
    if changes:
        sentences.append("Files: " + ", ".join(f"{number} {status}" for status, number in changes.items()) + ".")
    if count["passed"] or count["failure"]:
        sentences.append(f"Last results: {count['passed']} passed, {count['failure']} failing.")
    if count["plan"] or count["finished"]:
        sentences.append(f"Plan: {count['finished']} of {count['plan'] + count['finished']} marked done.")
    if count["running"]:
        sentences.append(f"In the background: {plural(count['running'], 'task')}.")
    if count["request"] and not count["report"]:
        sentences.append("The current request has no reply yet.")
    return " ".join(sentences)
