"""One conversation from many requests that each repeat it.

The messages of all requests and responses go into one tree, where a conversation is a path from the root. After a
summary, a request leaves the known paths. It rejoins them at a reply that it kept, or where the summary was asked for,
so the path holds what the summary stood for, and not the summary.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from acmctl.trace.formats import parts
from acmctl.trace.formats.anthropic import MARK
from acmctl.trace.jsontext import Path, get, list_at, strings, text_at

Message = dict[str, Any]

_UNIQUE_ID, _UNIQUE_TEXT = 12, 80  # characters; shorter ones, such as `call_0` or "Done.", come up again
_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id")
_TEXT_KEYS = {"content", "text", "output", "arguments", "name", "data", "url", "image_url", "encrypted_content"}
_FREE_FORM = {"input", "args", "response", "action"}
_INSTRUCTIONS = ("system", "developer")


class Exchange(NamedTuple):
    """One request, and what came back."""

    place: Path
    body: dict[str, Any]
    key: str
    """Where the body lists its messages."""
    reply: Sequence[Message] = ()
    response_id: str = ""
    counts_only: bool = False
    """It asks for a count of tokens, so it may hold any text."""


class Conversation(NamedTuple):
    body: dict[str, Any]
    places: list[Path]
    """The exchange that the body came from, then that of each message."""
    requests: int
    answered: bool
    restored: int
    """Messages that the last request no longer held."""
    others: int
    asides: int


@dataclass(eq=False, slots=True)
class _Node:
    message: Message
    place: Path = ()
    parent: "_Node | None" = None
    sent: bool = False
    """A request has held it. A response spells a message otherwise, and may leave signatures out."""
    depth: int = 0
    opening: "_Node | None" = None
    """The first reply on its path, which tells conversations apart."""
    next: dict[Hashable, "_Node"] = field(default_factory=dict)

    def path(self) -> Iterator["_Node"]:
        node = self
        while node.parent:
            yield node
            node = node.parent


class _Turn(NamedTuple):
    exchange: Exchange
    asked: _Node
    """The request's last message."""
    end: _Node


class _Tree:
    def __init__(self) -> None:
        self.root = _Node({})
        self.turns: list[_Turn] = []
        self._landmarks: dict[Hashable, _Node] = {}
        """Replies that cannot come up twice by chance, and where they lead."""
        self._responses: dict[str, _Node] = {}

    def add(self, exchange: Exchange) -> None:
        asked = end = [self.start(exchange), *(node for node, _ in self.walk(exchange))][-1]
        for message in exchange.reply:
            if _is_compaction(message):
                self._landmarks[_key(message)] = end
            elif message.get("role") not in ("user", *_INSTRUCTIONS):  # a compaction's answer repeats those
                end = end.next.get(key := _key(message)) or self._grow(end, message, exchange.place)
                if _call_ids(message) or len(_text(message)) >= _UNIQUE_TEXT:
                    self._landmarks[key] = end
        self._responses[exchange.response_id] = end
        self.turns.append(_Turn(exchange, asked, end))

    def start(self, exchange: Exchange) -> _Node:
        """A history that is on the server alone has a root of its own, whose message names it."""
        if not (previous := text_at(exchange.body, "previous_response_id")):
            return self.root
        if previous not in self._responses and _follows_warm_up(exchange):
            return self.root
        return self._responses.setdefault(previous, _Node({"previous_response_id": previous}))

    def walk(self, exchange: Exchange) -> list[tuple[_Node, Message]]:
        node, walked, passed = self.start(exchange), [], set[_Node]()
        for message in exchange.body[exchange.key]:
            if not isinstance(message, dict) or message.get("type") == "compaction_trigger":
                continue
            if (key := _key(message)) not in node.next:
                known = self._landmarks.get(key)
                known = known if known not in passed or _is_compaction(message) else None
                node.next[key] = (
                    known or self._before_summary(message, exchange.place) or self._grow(node, message, exchange.place)
                )
            node = node.next[key]
            if not node.sent and key == _key(node.message):
                node.message, node.sent = message, True
                if _by_agent(message) and _call_ids(message):
                    self._landmarks.setdefault(key, node)
            walked.append((node, message))
            passed.add(node)
        return walked

    def _grow(self, parent: _Node, message: Message, place: Path) -> _Node:
        node = parent.next[_key(message)] = _Node(message, place, parent, depth=parent.depth + 1)
        node.opening = parent.opening or (node if _by_agent(message) else None)
        return node

    def _before_summary(self, message: Message, place: Path) -> _Node | None:
        """If the message holds a summary that quotes a response: the history that was summarised, and what follows."""
        blocks = _blocks(message) if message.get("role") == "user" else []
        kinds = [parts.block("user", (), block).kind for block in blocks]
        if "summary" not in kinds:
            return None
        summary = _text({"content": [blocks[at := kinds.index("summary")]]})
        for turn in reversed(self.turns):
            lines = (line.strip() for reply in turn.exchange.reply for line in _text(reply).splitlines())
            if turn.asked.opening and any(len(line) >= _UNIQUE_TEXT // 2 and line in summary for line in lines):
                node = self._without_request(turn.asked)
                rest = {**message, "content": blocks[at + 1 :]}
                return node.next.get(_key(rest)) or self._grow(node, rest, place) if rest["content"] else node
        return None

    def _without_request(self, node: _Node) -> _Node:
        """The request for a summary is a message's last text, or all of it."""
        blocks = _blocks(node.message)
        if not node.parent or node.message.get("role") != "user" or not text_at(blocks, -1, "text"):
            return node
        rest = {**node.message, "content": blocks[:-1]}
        if not rest["content"]:
            return node.parent
        return node.parent.next.get(_key(rest)) or self._grow(node.parent, rest, node.place)


def conversation(exchanges: list[Exchange]) -> Conversation:
    """The longest conversation as it last stood. One with tools goes before one without."""
    tree = _Tree()
    for exchange in [exchange for exchange in exchanges if not exchange.counts_only] or exchanges:
        tree.add(exchange)
    longest = max(reversed(tree.turns), key=lambda turn: (bool(turn.exchange.body.get("tools")), turn.end.depth))
    own = [turn for turn in tree.turns if turn is longest or turn.end.opening is (longest.end.opening or longest)]
    passed = set(longest.end.path())
    last = next(turn for turn in reversed(own) if turn is longest or turn.end not in passed)

    path, newest = list(last.end.path())[::-1], dict(reversed(tree.walk(last.exchange)))
    root = path[0].parent if path else last.end
    assert root
    messages = dict(_messages(path, newest, last.exchange.body[last.exchange.key]))
    body = {key: value for key, value in last.exchange.body.items() if key != "previous_response_id"} | root.message
    on_path = set(path)
    left = [turn for turn in tree.turns if turn.asked not in on_path and turn is not last]
    others = {turn.asked.opening for turn in left} - {None, last.end.opening}
    return Conversation(
        body | {last.exchange.key: list(messages.values())},
        [last.exchange.place, *(node.place for node in messages)],
        requests=len(tree.turns) - len(left),
        answered=last.end is not last.asked,
        restored=_restored(tree, last, messages, newest),
        others=len(others),
        asides=sum(turn.end.opening not in others for turn in left) + len(exchanges) - len(tree.turns),
    )


def _messages(path: list[_Node], newest: dict[_Node, Message], sent: list[Any]) -> Iterator[tuple[_Node, Message]]:
    """Only the last request's cache marks and opening instructions hold. Instructions sent again are read once."""
    instructions: set[Hashable] = set()
    for node in path:
        key = _key(node.message)
        message = newest[node] if node in newest and _key(newest[node]) == key else _unmarked(node.message)
        if message.get("role") in _INSTRUCTIONS:
            if key in instructions:
                continue
            instructions.add(key)
            message = sent[0] if node is path[0] and get(sent, 0, "role") == "system" == message["role"] else message
        yield node, message


def _restored(tree: _Tree, last: _Turn, messages: dict[_Node, Message], newest: dict[_Node, Message]) -> int:
    held = {node for node, message in newest.items() if _key(message) == _key(node.message)}
    held.update(tree.start(last.exchange).path())
    asked = (node for node in last.asked.path() if node in messages and node not in held)
    return sum(node.message.get("role") not in _INSTRUCTIONS for node in asked)


def _key(message: Message) -> Hashable:
    """What stays the same when a message is sent again, or comes back in a request after a response."""
    role = text_at(message, "role") or text_at(message, "type")
    if _by_agent(message) and (ids := _call_ids(message)):
        return role, ids
    said = (
        text
        for path, text in strings(message)
        if path[-1] in _TEXT_KEYS or path[-1] in _ID_KEYS or not _FREE_FORM.isdisjoint(path)
    )
    return role, tuple(sorted(filter(None, said)))


def _call_ids(message: Message) -> tuple[str, ...]:
    calls = [*list_at(message, "tool_calls"), *(b for b in list_at(message, "content") if get(b, "type") == "tool_use")]
    ids = [text_at(message, "call_id"), *(text_at(call, "id") for call in calls)]
    return tuple(name for name in ids if len(name) >= _UNIQUE_ID)


def _by_agent(message: Message) -> bool:
    kind = text_at(message, "type")
    return message.get("role") in ("assistant", "model") or kind == "reasoning" or kind.endswith("_call")


def _follows_warm_up(exchange: Exchange) -> bool:
    """Over a WebSocket, Codex's first request names an empty response, and opens with all its instructions."""
    over_socket = exchange.body.get("type") == "response.create"
    return over_socket and get(exchange.body, exchange.key, 0, "role") in _INSTRUCTIONS


def _is_compaction(message: Message) -> bool:
    return message.get("type") in ("compaction", "compaction_summary")


def _blocks(message: Message) -> list[Any]:
    text = text_at(message, "content")
    return [{"type": "text", "text": text}] if text else list_at(message, "content")


def _text(message: Message) -> str:
    return "\n".join(text_at(block, "text") for block in _blocks(message))


def _unmarked(message: Message) -> Message:
    if not any(get(block, MARK) for block in list_at(message, "content")):
        return message
    blocks = [{k: v for k, v in b.items() if k != MARK} if isinstance(b, dict) else b for b in message["content"]]
    return {**message, "content": blocks}
