"""A conversation's history, from many requests that each repeat it.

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
    is_compaction,
    message_key,
    text_of,
    without_cache_control,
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
    """One conversation, rebuilt as a single request body."""

    body: dict[str, Any]
    places: list[Path]
    """The exchange that the body came from, then that of each message."""
    answered: bool
    restored: int
    """Messages that the last request no longer held."""


@dataclass(eq=False, slots=True)
class MessageNode:
    """One message in the tree of all captured messages."""

    message: Message
    place: Path = ()
    parent: "MessageNode | None" = None
    sent: bool = False
    """A request has held it. A response spells a message otherwise, and may leave signatures out."""
    depth: int = 0
    replied: bool = False
    """Its path holds a reply."""
    opening: "MessageNode | None" = None
    """What tells conversations apart: the first call on its path, or the second reply. The first may be a greeting."""
    next: dict[Hashable, "MessageNode"] = field(default_factory=dict)

    def path(self) -> Iterator["MessageNode"]:
        """Yield this node and its ancestors, newest first, without the root."""
        node = self
        while node.parent:
            yield node
            node = node.parent


class CapturedTurn(NamedTuple):
    """One request and its response, with their places in the message tree."""

    exchange: RoundTrip
    asked: MessageNode
    """The request's last message."""
    end: MessageNode


class MessageTree:
    """The messages of all captured requests, in which requests that start alike share a path."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.root = MessageNode({})
        self.turns: list[CapturedTurn] = []
        self._landmarks: dict[Hashable, MessageNode] = {}
        """Replies that cannot come up twice by chance, and where they lead."""
        self._responses: dict[str, MessageNode] = {}

    def add(self, exchange: RoundTrip) -> None:
        """Add a request's messages and its reply to the tree, and record the turn."""
        asked = end = [self.start(exchange), *(node for node, _ in self.walk(exchange))][-1]
        for message in exchange.reply:
            if is_compaction(message):
                self._landmarks[message_key(message)] = end
            elif parts.role(message) not in ("user", *INSTRUCTIONS):  # a compaction's answer repeats those
                end = end.next.get(key := message_key(message)) or self._add_child(end, message, exchange.place)
                if call_ids(message) or len(text_of(message)) >= UNIQUE_TEXT:
                    self._landmarks[key] = end
        self._responses[exchange.response_id] = end
        self.turns.append(CapturedTurn(exchange, asked, end))

    def start(self, exchange: RoundTrip) -> MessageNode:
        """Return the node from which a request's messages go on: the root, or the earlier response that it names.

        A history that is only on the server gets a root of its own.
        """
        if not (previous := text_at(exchange.body, "previous_response_id")):
            return self.root
        if previous not in self._responses and _follows_warm_up(exchange):
            return self.root
        return self._responses.setdefault(previous, MessageNode({"previous_response_id": previous}))

    def walk(self, exchange: RoundTrip) -> list[tuple[MessageNode, Message]]:
        """Return each message of the request with its node, adding nodes for those that are new."""
        node, walked, passed = self.start(exchange), [], set[MessageNode]()
        for message in exchange.body[exchange.key]:
            if not isinstance(message, dict) or message.get("type") == "compaction_trigger":
                continue
            opens = node is self.root and parts.role(message) == "system"  # it may hold the time of day
            if (key := "system" if opens else message_key(message)) not in node.next:
                known = self._landmarks.get(key)
                known = known if known not in passed or is_compaction(message) else None
                node.next[key] = (
                    known
                    or self._node_before_summary(message, exchange.place)
                    or self._add_child(node, message, exchange.place)
                )
            node = node.next[key]
            if not node.sent and key == message_key(node.message):
                node.message, node.sent = message, True
                if by_agent(message) and call_ids(message):
                    self._landmarks.setdefault(key, node)
            walked.append((node, message))
            passed.add(node)
        return walked

    def _add_child(self, parent: MessageNode, message: Message, place: Path) -> MessageNode:
        """Add a node for the message below `parent`, and return it."""
        node = parent.next[message_key(message)] = MessageNode(message, place, parent, depth=parent.depth + 1)
        node.replied = parent.replied or by_agent(message)
        tells = by_agent(message) and (call_ids(message) or (parent.replied and not by_agent(parent.message)))
        node.opening = parent.opening or (node if tells else None)
        return node

    def _node_before_summary(self, message: Message, place: Path) -> MessageNode | None:
        """Return the node at which the summarised history ends, if the message holds a summary of one.

        Any text after the summary is added below that node, and its node is returned instead.
        """
        blocks = blocks_of(message) if parts.role(message) == "user" else []
        kinds = [self._vocabulary(text_at(block, "text")) for block in blocks]
        if "summary" not in kinds:
            return None
        summary = text_of({"content": [blocks[at := kinds.index("summary")]]})
        for turn in reversed(self.turns):
            lines = (line.strip() for reply in turn.exchange.reply for line in text_of(reply).splitlines())
            if turn.asked.replied and any(len(line) >= UNIQUE_TEXT // 2 and line in summary for line in lines):
                node = self._without_summary_request(turn.asked)
                rest = {**message, "content": blocks[at + 1 :]}
                return (
                    node.next.get(message_key(rest)) or self._add_child(node, rest, place) if rest["content"] else node
                )
        return None

    def _without_summary_request(self, node: MessageNode) -> MessageNode:
        """Return the node as it would be without its last text, which asked the model for a summary."""
        blocks = blocks_of(node.message)
        if not node.parent or parts.role(node.message) != "user" or not text_at(blocks, -1, "text"):
            return node
        rest = {**node.message, "content": blocks[:-1]}
        if not rest["content"]:
            return node.parent
        return node.parent.next.get(message_key(rest)) or self._add_child(node.parent, rest, node.place)


def as_request(tree: MessageTree, last: CapturedTurn) -> CapturedConversation:
    """Return the conversation that ends with this turn, as one request body."""
    path, newest = list(last.end.path())[::-1], dict(reversed(tree.walk(last.exchange)))
    root = path[0].parent if path else last.end
    assert root
    messages = dict(_conversation_messages(path, newest, last.exchange.body[last.exchange.key]))
    body = {key: value for key, value in last.exchange.body.items() if key != "previous_response_id"} | root.message
    return CapturedConversation(
        body | {last.exchange.key: list(messages.values())},
        [last.exchange.place, *(node.place for node in messages)],
        answered=last.end is not last.asked,
        restored=_count_restored(tree, last, messages, newest),
    )


def _conversation_messages(
    path: list[MessageNode], newest: dict[MessageNode, Message], sent: list[Any]
) -> Iterator[tuple[MessageNode, Message]]:
    """Yield each node of the path with the message to write for it.

    Only the last request's cache marks and opening instructions are kept. Repeated instructions are left out.
    """
    instructions: set[Hashable] = set()
    for node in path:
        key = message_key(node.message)
        message = (
            newest[node] if node in newest and message_key(newest[node]) == key else without_cache_control(node.message)
        )
        if parts.role(message) in INSTRUCTIONS:
            if key in instructions:
                continue
            instructions.add(key)
            message = sent[0] if node is path[0] and get(sent, 0, "role") == "system" == message["role"] else message
        yield node, message


def _count_restored(
    tree: MessageTree, last: CapturedTurn, messages: dict[MessageNode, Message], newest: dict[MessageNode, Message]
) -> int:
    """Return how many messages of the conversation its last request no longer held."""
    held = {node for node, message in newest.items() if message_key(message) == message_key(node.message)}
    held.update(tree.start(last.exchange).path())
    asked = (node for node in last.asked.path() if node in messages and node not in held)
    return sum(parts.role(node.message) not in INSTRUCTIONS for node in asked)


def _follows_warm_up(exchange: RoundTrip) -> bool:
    """True if the request follows only an empty warm-up response, and so starts a conversation.

    Over a WebSocket, Codex's first request names an empty response, and opens with all its instructions.
    """
    over_socket = exchange.body.get("type") == "response.create"
    return over_socket and parts.role(get(exchange.body, exchange.key, 0)) in INSTRUCTIONS
