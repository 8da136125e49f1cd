"""Groups of items as Markdown. Every quote is code, so none can pass for a heading, a link or a tag."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from acmctl.base.units import plural
from acmctl.handoff.checkpoint.items import CheckpointItem, ItemGroup, Section
from acmctl.memory.prompt import inline
from acmctl.signals.dialogue import Dialogue

EARLIER, CURRENT_TASK = "Earlier in the conversation", "The task at hand"
HEADINGS: dict[Section, str] = {
    "briefing": "What defines the task",
    "document": "Files that define the task",
    "running": "Started in the background, no end reported",
    "action": "Done outside the workspace, newest first",
    "step": "Last calls, newest first",
    "constraint": "Constraints from the user",
    "rule": "Standing rules",
    "failure": "Still failing",
    "waiting": "Waiting for a person",
    "plan": "Plan",
    "finished": "Plan, done",
    "file": "Files",
    "passed": "Checks that passed",
    "attempt": "Attempts that failed",
    "logged": "Errors seen in logs",
    "identifier": "Ids and statuses",
}
"""The other sections are messages, which are told in the order in which they were said."""


def heading(group: ItemGroup) -> str:
    """Return the heading under which a group stands on the page."""
    return HEADINGS.get(group.section) or (CURRENT_TASK if group.in_current_task else EARLIER)


def in_page_order(groups: Iterable[ItemGroup]) -> list[ItemGroup]:
    """Return the group of itemss sorted as they stand on the page: by heading, and messages by when they were said."""
    titles = [EARLIER, CURRENT_TASK, *HEADINGS.values()]
    return sorted(groups, key=lambda group: (titles.index(heading(group)), group.place))


def render_page(lead: str, groups: Sequence[ItemGroup], left_out: Sequence[CheckpointItem]) -> str:
    """Return the checkpoint's Markdown: the summary `lead`, the groups, and a count of what is left out."""
    parts = [f"# Checkpoint\n\n{lead}"]
    parts += ["\n".join([f"## {title}", *map(render_group, shown)]) for title, shown in groupby(groups, heading)]
    if missing := Counter(item.type for item in left_out):
        kinds = ", ".join(f"{count} {type}" for type, count in missing.most_common())
        parts.append(f"Left out for lack of room: {plural(missing.total(), 'item')} ({kinds}).")
    return "\n\n".join(parts) + "\n"


def render_group(group: ItemGroup) -> str:
    """Return a group of items as a list item, with its evidence below it. The two ends of a message make one quote."""
    items: list[CheckpointItem] = []
    for item in group.items:
        if items and item.cut and replace(items[-1], quote=item.quote) == item:
            gap = "\n[…]\n" if "\n" in items[-1].quote + item.quote else " […] "
            item = replace(item, quote=items.pop().quote + gap + item.quote)
        items.append(item)
    first = items[0]
    label = first.status if group.section in ("file", "step") else first.source if group.section == "rule" else ""
    notes = ", ".join(filter(None, (first.segment_id, label, _safe_note(group))))
    lines = [f"- ({notes}){_as_code(first, '  ')}"]
    for before, item in pairwise(items):
        source = item.segment_id + (", the user said later" if item.status == "revises" else "")
        lines.append(f"  -{'' if source == before.segment_id else f' ({source})'}{_as_code(item, '    ')}")
    return "\n".join(lines)


def _safe_note(group: ItemGroup) -> str:
    """Return a group of items's note without the characters that could act as Markdown."""
    return re.sub(r"[^\w ,.'-]", " ", group.note)


def _as_code(item: CheckpointItem, indent: str) -> str:
    """Return an item's quote as Markdown code: inline if it is one line, and otherwise as an indented block."""
    lines = [inline(line.rstrip("\r").expandtabs(4)) for line in item.quote.split("\n") if line.strip()]
    ticks = "`" * (max(map(len, re.findall("`+", item.quote)), default=0) + 1)
    cut = " (cut)" if item.cut else ""
    if len(lines) == 1:
        pad = " " if len(ticks) > 1 else ""
        return f" {ticks}{pad}{lines[0]}{pad}{ticks}{cut}"
    fence = ticks.ljust(3, "`")
    return cut + "".join(f"\n{indent}{line}".rstrip(" ") for line in (fence, *lines, fence))


def summarise(groups: Sequence[ItemGroup], dialogue: Dialogue, steps: int) -> str:
    """Return a few sentences that count the run's requests, changed files, results and plan items."""
    count = Counter(group.section for group in groups)
    sentences = [
        f"{plural(sum(bool(one.request) for one in dialogue.exchanges), 'request')} in {plural(steps, 'step')}."
    ]
    if changes := Counter(group.items[0].status for group in groups if group.section == "file"):
        sentences.append("Files: " + ", ".join(f"{number} {status}" for status, number in changes.items()) + ".")
    if actions := Counter(_safe_note(group) for group in groups if group.section == "action"):
        sentences.append("Done outside: " + ", ".join(f"{number} {name}" for name, number in actions.items()) + ".")
    if count["passed"] or count["failure"]:
        sentences.append(f"Last results: {count['passed']} passed, {count['failure']} failing.")
    if count["plan"] or count["finished"]:
        sentences.append(f"Plan: {count['finished']} of {count['plan'] + count['finished']} marked done.")
    if count["running"]:
        sentences.append(f"In the background: {plural(count['running'], 'task')}.")
    if count["request"] and not dialogue.current.replies:
        sentences.append("The current request has no reply yet.")
    return " ".join(sentences)
