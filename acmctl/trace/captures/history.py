"""One conversation from many requests that each repeat it.

The messages of all requests and responses go into one tree, where a conversation is a path from the root. After a
summary, a request leaves the known paths. It rejoins them at a reply that it kept, or where the summary was asked for,
so the path holds what the summary stood for, and not the summary.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from acmctl.trace.captures.messages import (
    UNIQUE_TEXT,
    blocks_of,
    by_agent,
    call_ids,
    identity,
    is_compaction,
    text_of,
    unmarked,
)
from acmctl.trace.formats import parts
from acmctl.trace.jsontext import Path, get, text_at
from acmctl.trace.model import INSTRUCTIONS, Message, Vocabulary


class RoundTrip(NamedTuple):
    """One request, and what came back."""

    place: Path
    body: dict[str, Any]
    key: str
    """Where the body lists its messages."""
    reply: Sequence[Message] = ()
    response_id: str = ""
    counts_only: bool = False
    """It asks for a count of tokens, so it may hold any text."""


class CapturedConversation(NamedTuple):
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
    replied: bool = False
    """Its path holds a reply."""
    opening: "_Node | None" = None
    """What tells conversations apart: the first call on its path, or the second reply. The first may be a greeting."""
    next: dict[Hashable, "_Node"] = field(default_factory=dict)

    def path(self) -> Iterator["_Node"]:
        node = self
        while node.parent:
            yield node
            node = node.parent


class _Turn(NamedTuple):
    exchange: RoundTrip
    asked: _Node
    """The request's last message."""
    end: _Node


class _MessageTree:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.root = _Node({})
        self.turns: list[_Turn] = []
        self._landmarks: dict[Hashable, _Node] = {}
        """Replies that cannot come up twice by chance, and where they lead."""
        self._responses: dict[str, _Node] = {}

    def add(self, exchange: RoundTrip) -> None:
        asked = end = [self.start(exchange), *(node for node, _ in self.walk(exchange))][-1]
        for message in exchange.reply:
            if is_compaction(message):
                self._landmarks[identity(message)] = end
            elif parts.role(message) not in ("user", *INSTRUCTIONS):  # a compaction's answer repeats those
                end = end.next.get(key := identity(message)) or self._grow(end, message, exchange.place)
                if call_ids(message) or len(text_of(message)) >= UNIQUE_TEXT:
                    self._landmarks[key] = end
        self._responses[exchange.response_id] = end
        self.turns.append(_Turn(exchange, asked, end))

    def start(self, exchange: RoundTrip) -> _Node:
        """A history that is on the server alone has a root of its own, whose message names it."""
        if not (previous := text_at(exchange.body, "previous_response_id")):
            return self.root
        if previous not in self._responses and _follows_warm_up(exchange):
            return self.root
        return self._responses.setdefault(previous, _Node({"previous_response_id": previous}))

    def walk(self, exchange: RoundTrip) -> list[tuple[_Node, Message]]:
        node, walked, passed = self.start(exchange), [], set[_Node]()
        for message in exchange.body[exchange.key]:
            if not isinstance(message, dict) or message.get("type") == "compaction_trigger":
                continue
            opens = node is self.root and parts.role(message) == "system"  # it may hold the time of day
            if (key := "system" if opens else identity(message)) not in node.next:
                known = self._landmarks.get(key)
                known = known if known not in passed or is_compaction(message) else None
                node.next[key] = (
                    known or self._before_summary(message, exchange.place) or self._grow(node, message, exchange.place)
                )
            node = node.next[key]
            if not node.sent and key == identity(node.message):
                node.message, node.sent = message, True
                if by_agent(message) and call_ids(message):
                    self._landmarks.setdefault(key, node)
            walked.append((node, message))
            passed.add(node)
        return walked

    def _grow(self, parent: _Node, message: Message, place: Path) -> _Node:
        node = parent.next[identity(message)] = _Node(message, place, parent, depth=parent.depth + 1)
        node.replied = parent.replied or by_agent(message)
        tells = by_agent(message) and (call_ids(message) or (parent.replied and not by_agent(parent.message)))
        node.opening = parent.opening or (node if tells else None)
        return node

    def _before_summary(self, message: Message, place: Path) -> _Node | None:
        """If the message holds a summary that quotes a response: the history that was summarised, and what follows."""
        blocks = blocks_of(message) if parts.role(message) == "user" else []
        kinds = [self._vocabulary(text_at(block, "text")) for block in blocks]
        if "summary" not in kinds:
            return None
        summary = text_of({"content": [blocks[at := kinds.index("summary")]]})
        for turn in reversed(self.turns):
            lines = (line.strip() for reply in turn.exchange.reply for line in text_of(reply).splitlines())
            if turn.asked.replied and any(len(line) >= UNIQUE_TEXT // 2 and line in summary for line in lines):
                node = self._without_request(turn.asked)
                rest = {**message, "content": blocks[at + 1 :]}
                return node.next.get(identity(rest)) or self._grow(node, rest, place) if rest["content"] else node
        return None

    def _without_request(self, node: _Node) -> _Node:
        """The request for a summary is a message's last text, or all of it."""
        blocks = blocks_of(node.message)
        if not node.parent or parts.role(node.message) != "user" or not text_at(blocks, -1, "text"):
            return node
        rest = {**node.message, "content": blocks[:-1]}
        if not rest["content"]:
            return node.parent
        return node.parent.next.get(identity(rest)) or self._grow(node.parent, rest, node.place)


def conversation(exchanges: list[RoundTrip], vocabulary: Vocabulary) -> CapturedConversation:
    """The longest conversation as it last stood. One with tools goes before one without."""
    tree = _MessageTree(vocabulary)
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
    others = {turn.end.opening for turn in left if turn.asked.replied} - {None, last.end.opening}
    return CapturedConversation(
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
        key = identity(node.message)
        message = newest[node] if node in newest and identity(newest[node]) == key else unmarked(node.message)
        if parts.role(message) in INSTRUCTIONS:
            if key in instructions:
                continue
            instructions.add(key)
            message = sent[0] if node is path[0] and get(sent, 0, "role") == "system" == message["role"] else message
        yield node, message


def _restored(tree: _MessageTree, last: _Turn, messages: dict[_Node, Message], newest: dict[_Node, Message]) -> int:
    held = {node for node, message in newest.items() if identity(message) == identity(node.message)}
    held.update(tree.start(last.exchange).path())
    asked = (node for node in last.asked.path() if node in messages and node not in held)
    return sum(parts.role(node.message) not in INSTRUCTIONS for node in asked)


def _follows_warm_up(exchange: RoundTrip) -> bool:
    """Over a WebSocket, Codex's first request names an empty response, and opens with all its instructions."""
    over_socket = exchange.body.get("type") == "response.create"
    return over_socket and parts.role(get(exchange.body, exchange.key, 0)) in INSTRUCTIONS
