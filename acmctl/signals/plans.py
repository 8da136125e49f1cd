"""The agent's current plan: the last that it wrote whole, or the tasks that it created and updated one by one."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from acmctl.signals.actions import is_plan_tool
from acmctl.signals.code_mode import tool_calls
from acmctl.signals.javascript import ScriptCall
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.model import Segment

PlanStatus = Literal["open", "in_progress", "done", "deleted", "written"]
"""`written` is a whole plan in prose, which does not say how far it has come."""

_STATUSES: dict[str, PlanStatus] = {
    "in_progress": "in_progress",
    "completed": "done",
    "done": "done",
    "cancelled": "deleted",
    "deleted": "deleted",
}
_LIST_KEYS = ("task_progress", "todos", "plan", "items", "tasks", "task_list")
_TEXT_KEYS = ("content", "step", "subject", "title", "description", "text")
_NUMBER = re.compile(r"#(\d+)")
_TICKS: dict[str, PlanStatus] = {" ": "open", "-": "in_progress", "~": "in_progress", "x": "done"}
_BOX = re.compile(r"(?:[-*] +|\d+\. +)?\[([ xX~-])\] +(.+)")
_UNTICKED = re.compile(r"^\s*(?:[-*]|\d+\.) +(?!\[[xX]\]| )(?:\[ \] )?(.+)", re.MULTILINE)


class PlanItem(NamedTuple):
    """One task of the agent's plan, with the call that wrote it."""

    call: Segment
    texts: tuple[str, ...]
    """Its title, then any details. Empty where the tool's arguments are not understood."""
    status: PlanStatus
    update: Segment | None = None
    """The later call that gave it its status."""

    @property
    def closed(self) -> bool:
        """Return True if the item is done or deleted."""
        return self.status in ("done", "deleted")


class TodoList(NamedTuple):
    """The agent's current plan, with the calls that state it."""

    items: list[PlanItem]
    calls: list[Segment]
    """Those that an agent needs to go on with it, newest first."""

    def still_open(self) -> Iterator[tuple[Segment, str]]:
        """Yield the call and the text of each open item. For a plan in prose, these are its unticked list items."""
        for item in self.items:
            if item.status == "written":
                yield from ((item.call, words) for words in _UNTICKED.findall(item.texts[0]))
            elif item.texts and not item.closed:
                yield item.call, ": ".join(item.texts)


def plan_calls(segment: Segment) -> list[ScriptCall]:
    """Return the calls to a planning tool that a segment makes, directly or in its script."""
    calls = tool_calls(segment) if segment.arguments else ()
    return [c for c in calls if c.arguments and (is_plan_tool(c.tool) or text_at(c.arguments, "task_progress"))]


def find_plan(segments: Iterable[Segment]) -> TodoList:
    """Return the agent's current plan: the last one written whole or its list of tasks, whichever changed last."""
    whole: tuple[Segment, Any] | None = None
    tasks: dict[str, PlanItem] = {}
    for call, made in ((segment, made) for segment in segments for made in plan_calls(segment)):
        tool, arguments, number = made.tool.lower(), made.arguments, str(get(made.arguments, "taskId"))
        if tool == "taskcreate":
            created = _NUMBER.search(call.partner.text) if call.partner else None
            tasks[created[1] if created else call.id] = _item(call, arguments)
            whole = None
        elif tool == "taskupdate" and number in tasks:
            whole = None
            if get(arguments, "status"):
                tasks[number] = tasks[number]._replace(status=_status(arguments), update=call)
        elif tool not in ("taskupdate", "tasklist") and get(arguments, "command") != "view":
            whole = call, arguments
    if whole:
        return TodoList(_items(*whole), [whole[0]])
    unfinished = [task for task in reversed(tasks.values()) if not task.closed]
    return TodoList(list(tasks.values()), [call for task in unfinished for call in (task.call, task.update) if call])


def _items(call: Segment, arguments: Any) -> list[PlanItem]:
    """Return the items of a plan that one call wrote whole."""
    plan = next(filter(None, (get(arguments, key) for key in _LIST_KEYS)), arguments)
    plan = plan["content"] if isinstance(plan, dict) and list(plan) == ["content"] else plan
    if isinstance(plan, str):
        boxes = [_BOX.fullmatch(line.strip()) for line in plan.splitlines() if line.strip()]
        if boxes and all(boxes):
            return [PlanItem(call, (box[2],), _TICKS[box[1].lower()]) for box in boxes if box]
        return [PlanItem(call, (plan,), "written")]
    return [_item(call, value) for value in (plan if isinstance(plan, list) else [plan])]


def _item(call: Segment, value: Any) -> PlanItem:
    """Return the item for one element of a plan, which is a string or an object."""
    texts = [value] if isinstance(value, str) else [text_at(value, key) for key in _TEXT_KEYS]
    return PlanItem(call, tuple(text for text in texts if text.strip()), _status(value))


def _status(value: Any) -> PlanStatus:
    """Return the status that an element of a plan states, or "open" if it states no known one."""
    return _STATUSES.get(text_at(value, "status"), "open")
