"""Tells the conversations in a capture from the requests that a client made on the side, as for a title."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from acmctl.trace.captures.history import (
    CapturedConversation,
    CapturedTurn,
    MessageNode,
    MessageTree,
    RoundTrip,
    as_request,
)
from acmctl.trace.captures.messages import blocks_of, by_agent, call_ids
from acmctl.trace.formats import parts
from acmctl.trace.jsontext import get, list_at, strings, text_at
from acmctl.trace.model import INSTRUCTIONS, Message, Vocabulary

_SHORTEST_QUOTE = 20  # characters; a shorter text comes up again by chance
_NEARBY = 8  # requests; a client asks for a title at about the time of the prompt
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")


class CapturedConversations(NamedTuple):
    """The conversations that were found in a capture, and counts of what was left out."""

    found: list[CapturedConversation]
    """In the order in which they ended."""
    requests: int
    """How many requests they are read from."""
    others: int
    """How many conversations are left out."""
    side_requests: int


def find_conversations(exchanges: list[RoundTrip], vocabulary: Vocabulary, revision: int) -> CapturedConversations:
    """Return each conversation as it last stood. Revision 1 reads only the longest."""
    tree = MessageTree(vocabulary)
    for exchange in [exchange for exchange in exchanges if not exchange.counts_only] or exchanges:
        tree.add(exchange)
    groups: dict[MessageNode, list[CapturedTurn]] = {}
    for turn in tree.turns:
        groups.setdefault(turn.end.opening or turn.end, []).append(turn)
    if revision < 2:
        longest = _longest_turn(tree.turns)
        real = [_final_turn(groups[longest.end.opening]) if longest.end.opening else longest]
    else:
        real = _real_conversations(tree.turns, list(groups.values()))
    kept = [last for last in real if _same_api(last.exchange, real[0].exchange)]
    order = {turn.end: index for index, turn in enumerate(tree.turns)}
    kept.sort(key=lambda last: order[last.end])
    return CapturedConversations(
        [as_request(tree, last) for last in kept],
        requests=_count_requests(tree.turns, kept),
        others=len(real) - len(kept),
        side_requests=len(exchanges) - _count_requests(tree.turns, real),
    )


def _real_conversations(turns: list[CapturedTurn], groups: list[list[CapturedTurn]]) -> list[CapturedTurn]:
    """Return the last turn of each conversation, the longest first.

    A conversation went on for several requests or ran a tool. A lone request is one too if it is set up as one of
    those is, or as the longest, and does not quote a prompt. What a subagent was asked, no person typed.
    """
    setups = {turn.asked: _request_setup(turn.exchange) for turn in turns}
    order = {turn.end: index for index, turn in enumerate(turns)}
    delegated = {text for turn in turns for reply in turn.exchange.reply for text in _argument_texts(reply)}
    delegated.update(text for group in groups for n in group[-1].asked.path() for text in _argument_texts(n.message))
    ongoing, lone = [], []
    for last in map(_final_turn, groups):
        earlier = list(last.asked.path())[1:]
        if not delegated.isdisjoint(_first_prompt(last)):
            continue
        if any(_ran_tool(node.message) or setups.get(node) == setups[last.asked] for node in earlier):
            ongoing.append(last)
        elif not _quotes_nearby_prompt(last, turns[max(0, order[last.end] - _NEARBY) : order[last.end] + _NEARBY]):
            lone.append(last)
    if not ongoing and not lone:
        return [_longest_turn(turns)]
    main = _longest_turn([*ongoing, *(last for last in lone if not ongoing or last.exchange.body.get("tools"))])
    known = {setups[last.asked] for last in (main, *ongoing)}
    candidates = [*ongoing, *(last for last in lone if setups[last.asked] in known)]
    candidates.sort(key=lambda last: (last is main, last.end.depth, order[last.end]), reverse=True)
    real, passed = [], set[MessageNode]()
    for last in candidates:
        if last.asked not in passed:  # otherwise it is an early turn of another, or was tried again
            real.append(last)
            passed.update(last.end.path())
    return real


def _longest_turn(turns: list[CapturedTurn]) -> CapturedTurn:
    """Return the turn with the longest history. One with tools goes before one without."""
    return max(turns[::-1], key=lambda turn: (bool(turn.exchange.body.get("tools")), turn.end.depth))


def _final_turn(turns: list[CapturedTurn]) -> CapturedTurn:
    """Return the turn with which one conversation ends. After a rewind, it is on the newest branch."""
    longest = _longest_turn(turns)
    passed = set(longest.end.path())
    return next(turn for turn in turns[::-1] if turn is longest or turn.end not in passed)


def _count_requests(turns: list[CapturedTurn], ends: list[CapturedTurn]) -> int:
    """Return how many of `turns` belong to the conversations that finish with `ends`."""
    passed = {node for last in ends for node in last.end.path()}
    return sum(turn.asked in passed for turn in turns)


def _request_setup(exchange: RoundTrip) -> tuple[bool, str]:
    """Return whether a request offers tools, and otherwise its system text without digits, which may tell the time."""
    if exchange.body.get("tools") and not get(exchange.body, "tool_choice", "name"):
        return True, ""
    first = get(exchange.body, exchange.key, 0)
    system = [*map(exchange.body.get, _SYSTEM_KEYS), first if parts.role(first) in INSTRUCTIONS else None]
    return False, re.sub(r"\d+", "", "".join(text for _, text in strings(system)))


def _ran_tool(message: Message) -> bool:
    """True if the message is the model's and calls a tool."""
    return by_agent(message) and bool(call_ids(message) or list_at(message, "tool_calls"))


def _user_texts(message: Message) -> list[str]:
    """Return the texts of a user's message that are long enough to be known again."""
    blocks = blocks_of(message) or list_at(message, "parts") if parts.role(message) == "user" else []
    return [text for block in blocks if len(text := text_at(block, "text").strip()) >= _SHORTEST_QUOTE]


def _first_prompt(turn: CapturedTurn) -> list[str]:
    """Return the texts that the user sent before the model's first reply in the turn's conversation."""
    return [text for node in turn.asked.path() if not node.replied for text in _user_texts(node.message)]


def _argument_texts(message: Message) -> Iterator[str]:
    """Yield the texts that the model passed to its tools in this message."""
    for path, text in strings(message) if by_agent(message) else ():
        if path[-1] == "arguments":
            with suppress(ValueError, RecursionError):
                yield from (value.strip() for _, value in strings([json.loads(text)]))
        elif "input" in path or "args" in path:
            yield text.strip()


def _quotes_nearby_prompt(turn: CapturedTurn, nearby: list[CapturedTurn]) -> bool:
    """True if the request wraps its own words around a nearby request's prompt, as one for a title does."""
    own = _user_texts(turn.asked.message)
    prompts = (prompt for other in nearby for prompt in _user_texts(other.asked.message) if prompt not in own)
    return any(prompt in text for prompt in prompts for text in own)


def _same_api(one: RoundTrip, other: RoundTrip) -> bool:
    """True if one format can read both. Messages and Chat Completions differ in how they list tools."""
    tools = [get(exchange.body, "tools", 0) for exchange in (one, other)]
    return one.key == other.key and len({bool(get(tool, "function")) for tool in tools if tool}) < 2
