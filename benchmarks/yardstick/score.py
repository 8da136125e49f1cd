"""Replay a session request by request through a compactor, and score what it would have sent."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cache

import toktok
from corpus import Message
from evidence import Standing, Watch
from hazards import Hazards
from text import MARKER, argument_text, content, functions, parsed, part_of, text, typed_by_user

Compactor = Callable[[list[Message]], list[Message]]

CACHE_READ, CACHE_WRITE = 0.1, 1.25  # multiples of the input price
NAME = re.compile(r"[A-Za-z_][\w.\-]{4,}\w")
CODE_LIKE = re.compile(r"[_.]|[a-z][A-Z]|[A-Za-z]\d")
SHORT = 2000  # characters of a typed message; longer ones are pasted material
TERSE = 80  # characters of a request that means little without the reply before it
ANCHOR_FIELDS = ("old_string", "old_str", "oldText")


@dataclass(frozen=True)
class Request:
    """One model call: it saw `messages[:end]`, and its tool calls then quoted these from that history."""

    end: int
    names: frozenset[str]
    anchors: frozenset[str]
    standing: Standing


@cache
def _tokens(text: str) -> int:
    return int(toktok.batch_count([text], "o200k_base", threads=1)[0])


def size(message: Message) -> int:
    """Tokens that the model reads: text, tool names and arguments, and 4 for the message's frame."""
    return 4 + _tokens(content(message)) + sum(_tokens(f["name"]) + _tokens(f["arguments"]) for f in functions(message))


class PromptCache:
    """A provider's cache, which holds the messages that a request shares with the start of the one before."""

    def __init__(self) -> None:
        self.total: Counter[str] = Counter()
        self._held: list[Message] = []

    def send(self, messages: list[Message]) -> tuple[list[Message], int]:
        """Count a request, and return a copy of it and its size."""
        pairs = list(zip(messages, self._held, strict=False))
        shared = next((i for i, (new, old) in enumerate(pairs) if new != old), len(pairs))
        self._held = self._held[:shared] + deepcopy(messages[shared:])
        cached, fresh = sum(map(size, messages[:shared])), sum(map(size, messages[shared:]))
        self.total.update(all_requests=1, cached=cached, fresh=fresh)
        return self._held, cached + fresh


def _names(source: str) -> set[str]:
    return {name for name in NAME.findall(source) if CODE_LIKE.search(name)}


def _anchors(message: Message) -> set[str]:
    """Lines that an edit must quote exactly from the file that it changes."""
    lines: list[str] = []
    for function in functions(message):
        arguments = json.loads(function["arguments"])
        if isinstance(arguments, dict):
            lines += [line for field in ANCHOR_FIELDS for line in str(arguments.get(field, "")).split("\n")]
        patch = argument_text(function["arguments"])
        if "*** Update File:" in patch:
            lines += [line[1:] for line in patch.split("\n") if line[:1] in (" ", "-")]
    return {line.strip() for line in lines if len(line.strip()) >= 20}


def requests(messages: list[Message]) -> list[Request]:
    found, history, known, watch = [], "", set[str](), Watch()
    for end, message in enumerate(messages):
        if message["role"] == "assistant" and end:
            used = _names("\n".join(argument_text(f["arguments"]) for f in functions(message)))
            anchors = {line for line in _anchors(message) if history.rfind(line) >= 0}
            found.append(Request(end, frozenset(used & known), frozenset(anchors), watch.standing()))
        watch.read(message)
        history += "\n" + text(message)
        known |= _names(text(message))
    return found


def pins(history: list[Message]) -> dict[str, list[int]]:
    """Places in `history` that the agent cannot work without, by the column that counts their loss."""
    system = {content(m): i for i, m in enumerate(history) if m["role"] in ("system", "developer")}
    opening = next((i for i, message in enumerate(history) if message["role"] == "assistant"), len(history))
    task = [i for i in range(opening) if history[i]["role"] == "user"]  # a benchmark run's task opens with a tag
    request = ([i for i, message in enumerate(history) if typed_by_user(message)] or task)[-1:]
    replies = [i for i in range(request[0] if request else 0) if history[i]["role"] == "assistant"][-1:]
    terse = bool(request) and len(content(history[request[0]])) <= TERSE
    step = max((i for i, message in enumerate(history) if message["role"] != "tool"), default=0)
    return {
        "system": sorted(system.values()),
        "request": request,
        "reply": [i for i in replies if terse and not history[i].get("tool_calls")],
        "newest": list(range(step, len(history))),
    }


def _broken_pairs(sent: list[Message]) -> bool:
    waiting: set[str] = set()
    for message in sent:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return True
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return True
        else:
            waiting = {call["id"] for call in message.get("tool_calls") or []}
    return bool(waiting)


def _cut_as_json(message: Message, results: dict[str, str]) -> bool:
    """Whether this is a result that is its original's JSON, less whitespace or whole members."""
    kept = parsed(content(message)) if message["role"] == "tool" else None
    return kept is not None and part_of(kept, parsed(results.get(message["tool_call_id"], "")))


def invented(sent: list[Message], history: list[Message]) -> int:
    """Stretches outside markers that are not lines of the history, or parts of its overlong lines, in its order."""
    original, position, count = "\n".join(map(text, history)), 0, 0
    whole = {line.strip() for line in original.splitlines()}
    overlong = "\n".join(line for line in whole if len(line) > 200)
    results = {m["tool_call_id"]: content(m) for m in history if m["role"] == "tool"}
    for line in (line for m in sent if not _cut_as_json(m, results) for line in text(m).splitlines()):
        for piece in filter(None, map(str.strip, MARKER.split(line))):
            fair = piece in whole or ((len(piece) >= 40 or MARKER.search(line)) and piece in overlong)
            found = original.find(piece, position) if fair else -1
            position, count = (position, count + 1) if found < 0 else (found + len(piece), count)
    return count


def _same_json(result: str, original: str) -> bool:
    return parsed(result) is not None and parsed(result) == parsed(original)


def _unmarked(sent: list[Message], history: list[Message]) -> bool:
    """Whether a tool result was changed and does not say so, or nothing says that anything is missing."""
    results = {m["tool_call_id"]: content(m) for m in history if m["role"] == "tool"}
    changed = (m for m in sent if m["role"] == "tool" and content(m) != results.get(m["tool_call_id"]))
    silent = not any(MARKER.search(text(message)) for message in sent)
    cut = (m for m in changed if not _same_json(content(m), results.get(m["tool_call_id"], "")))
    return silent or any(not MARKER.search(content(message)) for message in cut)


def losses(call: Request, history: list[Message], sent: list[Message], budget: int) -> Counter[str]:
    """For each column, `x` is 1 where this request could show the loss and `x_lost` where it does."""
    total: Counter[str] = Counter()
    seen = MARKER.sub("", "\n".join(map(text, sent)))
    room = budget // 2  # a pin is demanded only while it and those before it fit in half the budget
    for column, places in pins(history).items():
        need = sum(size(history[i]) for i in places)
        if places and need <= room:
            room -= need
            lost = any(MARKER.sub("", text(history[i])).strip() not in seen for i in places)
            total.update({column: 1, f"{column}_lost": int(lost)})
    said = [content(m).strip() for m in history if typed_by_user(m) and 12 <= len(content(m)) <= SHORT]
    total.update(said=len(said), said_lost=sum(line not in seen for line in said))
    blind = any(line not in seen for line in call.anchors)
    starved = blind or any(name not in seen for name in call.names)
    total.update(edit=int(bool(call.anchors)), edit_lost=int(blind))
    total.update(step=int(bool(call.names or call.anchors)), step_lost=int(starved))
    plans = (call.standing.plan,) if call.standing.plan else ()
    for column, items in (("check", call.standing.checks), ("failure", call.standing.others), ("plan", plans)):
        total.update({column: len(items), f"{column}_sent": sum(all(t in seen for t in item) for item in items)})
    return total


def replay(
    messages: list[Message], calls: list[Request], compactor: Compactor, budget: int, ours: bool
) -> Counter[str]:
    """Sums over one session. Cost counts every request; losses, only requests whose history is over budget.

    `invented` and `touched` test acmctl's own promises, and mean nothing unless the compactor is `ours`.
    """
    total: Counter[str] = Counter()
    provider = PromptCache()
    handed = deepcopy(messages)  # a contender that edits its input cannot change what it is scored against
    sizes, hazards = [size(message) for message in messages], Hazards(messages)
    for number, call in enumerate(calls):
        history = messages[: call.end]
        answer = compactor(handed[: call.end])
        sent, tokens = provider.send(answer)
        if sum(sizes[: call.end]) <= 0.8 * budget:
            total["touched"] += sent != history
        elif sum(sizes[: call.end]) > budget:
            total.update(requests=1, over=int(tokens > budget))
            total.update(invalid=int(_broken_pairs(sent)), touched=int(ours and _unmarked(sent, history)))
            total.update(losses(call, history, sent, budget))
            total.update(hazards.judge(sent, call.end))
            if ours and (number % 25 == 0 or call is calls[-1]):
                total["invented"] += invented(sent, history)
    total["touched"] += handed != messages
    return total + provider.total


def cost(total: Counter[str]) -> float:
    """Return the mean input cost of a request, in tokens at full price."""
    return (CACHE_READ * total["cached"] + CACHE_WRITE * total["fresh"]) / max(1, total["all_requests"])
