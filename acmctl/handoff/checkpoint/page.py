"""Passages as Markdown. Every quote is code, so none can pass for a heading, a link or a tag."""

import re
from collections import Counter
from collections.abc import Sequence

from acmctl.base.units import plural
from acmctl.handoff.checkpoint.items import CheckpointItem, Passage, SectionName
from acmctl.memory.prompt import inline

HEADINGS: dict[SectionName, str] = {
    "goal": "First request",
    "summary": "The harness's last summary",
    "earlier": "Requests since, newest first",
    "previous": "The agent's last full report",
    "answered": "The reply that the request answers",
    "request": "Current request",
    "report": "The agent's last words",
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


def page(lead: str, passages: Sequence[Passage], left_out: Sequence[Passage]) -> str:
    parts = [f"# Checkpoint\n\n{lead}"]
    for section, heading in HEADINGS.items():
        if shown := [render(passage) for passage in passages if passage.section == section]:
            parts.append("\n".join([f"## {heading}", *shown]))
    if missing := Counter(item.type for passage in left_out for item in passage.items):
        kinds = ", ".join(f"{count} {type}" for type, count in missing.most_common())
        parts.append(f"Left out for lack of room: {plural(missing.total(), 'item')} ({kinds}).")
    return "\n\n".join(parts) + "\n"


def render(passage: Passage) -> str:
    first, *evidence = passage.items
    label = first.status if passage.section in ("file", "step") else first.source if passage.section == "rule" else ""
    notes = ", ".join(filter(None, (first.segment_id, label, re.sub(r"[^\w ,.-]", " ", passage.note))))
    lines = [f"- ({notes}){_code(first, '  ')}"]
    for before, item in zip(passage.items, evidence, strict=False):
        source = "" if item.segment_id == before.segment_id else f" ({item.segment_id})"
        lines.append(f"  -{source}{_code(item, '    ')}")
    return "\n".join(lines)


def _code(item: CheckpointItem, indent: str) -> str:
    lines = [inline(line.rstrip("\r").expandtabs(4)) for line in item.quote.split("\n")]
    ticks = "`" * (max(map(len, re.findall("`+", item.quote)), default=0) + 1)
    cut = " (cut)" if item.cut else ""
    if len(lines) == 1:
        pad = " " if len(ticks) > 1 else ""
        return f" {ticks}{pad}{lines[0]}{pad}{ticks}{cut}"
    fence = ticks.ljust(3, "`")
    return cut + "".join(f"\n{indent}{line}".rstrip(" ") for line in (fence, *lines, fence))


def account(passages: Sequence[Passage], steps: int) -> str:
    """The run in a few sentences, from all its passages, shown or not."""
    count = Counter(passage.section for passage in passages)
    changes = Counter(passage.items[0].status for passage in passages if passage.section == "file")
    asked = count["goal"] + count["earlier"] + count["request"]
    sentences = [f"{plural(asked, 'request')} in {plural(steps, 'step')}."]
    if changes:
        sentences.append("Files: " + ", ".join(f"{number} {status}" for status, number in changes.items()) + ".")
    if count["passed"] or count["failure"]:
        sentences.append(f"Last results: {count['passed']} passed, {count['failure']} failing.")
    if count["plan"] or count["finished"]:
        sentences.append(f"Plan: {count['finished']} of {count['plan'] + count['finished']} marked done.")
    if count["request"] and not count["report"]:
        sentences.append("The current request has no reply yet.")
    return " ".join(sentences)
