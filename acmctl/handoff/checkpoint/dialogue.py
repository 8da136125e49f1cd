"""What was said: requests, decisions and replies. In each section, what matters most comes first."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from acmctl.base.secrets import mask
from acmctl.handoff.checkpoint.items import ItemGroup, ItemType, quote_item
from acmctl.signals.actions import action
from acmctl.signals.choices import chosen_options
from acmctl.signals.dialogue import TERSE, Dialogue, Exchange
from acmctl.signals.harness import answer_in, command_words, is_slash_command, questions_in, reason_in, without_notes
from acmctl.signals.memory_block import MEMORY_BLOCK, without_memory
from acmctl.signals.roles import role_of
from acmctl.signals.sentences import own_sentences
from acmctl.trace.model import Segment

_MESSAGE_WEIGHT, _COMMENTARY_WEIGHT = 2, 1  # in the newest exchange

_SENTENCE_END = re.compile(r"[.!](?:\s|$)|[。\n]")
_GAVE_UP = re.compile(r"(?i)\b(?:did not|didn't) (?:help|work|fix)|\breverting\b|\bI reverted\b")
_WAITS = re.compile(
    r"(?i)\b(?:waiting (?:for|on)|awaiting|needs?|requires?|pending) (?:\w+(?:'s)? ){0,2}"
    r"(?:approval|confirmation|sign-off|decision)\b|승인이 필요|승인을 기다"
)


def message_groups(dialogue: Dialogue) -> list[ItemGroup]:
    """Return a group for each message, newest first. Its weight falls with every exchange that came after it."""
    exchanges, task, messages = dialogue.exchanges, dialogue.task, dict[Segment, ItemGroup]()
    asked = [exchange for exchange in exchanges if exchange.request]
    setting_the_task = [*asked[:1], task[0], *_last_big_task(asked)]
    for number, exchange in enumerate(exchanges, 1):
        ago, in_current_task = len(exchanges) - number, exchange in task
        typed = {
            segment: _request_group(segment, exchange, not ago, exchange in asked[:1]) for segment in exchange.typed
        }
        question = messages.get(exchange.question[-1]) if exchange.is_terse else None
        if question and not ago:
            question.section = "question"
            question.items = [replace(item, type="request", status="answered") for item in question.items]
        for request in typed.values() if ago else ():
            request.section = "task" if exchange in setting_the_task else "message"
            request.needs = question if exchange.is_short_answer else None
        request_to_show = next((request for request in reversed(typed.values()) if request.items), None)
        others = (*_reply_groups(exchange, dialogue, request_to_show), *_briefing_groups(exchange, in_current_task))
        for segment, group in (
            *typed.items(),
            *((one, _decision_group(one)) for one in exchange.decisions),
            *others,
        ):
            group.weight /= (1 + ago) ** 0.5
            group.place, group.in_current_task = segment.index, in_current_task
            messages |= {segment: group} if group.items else {}
    for summary in dialogue.summaries[-1:]:
        item = quote_item("goal", summary, _own_text(summary))
        messages[summary] = ItemGroup(
            "message", [item], "the harness's summary", place=summary.index, weight=_COMMENTARY_WEIGHT
        )
    return list(reversed(messages.values()))


def _last_big_task(asked: list[Exchange]) -> list[Exchange]:
    """Return, in a list, the newest earlier exchange that took many steps. Later ones may be mere side questions."""
    steps = {one: after.request[0].turn - one.request[0].turn for one, after in pairwise(asked[-8:])}
    return [exchange for exchange, count in steps.items() if 3 * count >= max(steps.values())][-1:]


def open_questions_and_attempts(dialogue: Dialogue) -> Iterator[ItemGroup]:
    """Yield the agent's open questions, and its sentences on what it waits for or gave up, newest first."""
    current = dialogue.current
    for last in current.answer[-1:] if current.answer[-1:] == current.replies[-1:] else ():
        for line in [line for line in _own_text(last).splitlines()[-5:] if line.rstrip("* ").endswith(("?", "？"))]:
            yield ItemGroup("waiting", [quote_item("waiting", last, line, "open", most=400)])
    for exchange in reversed(dialogue.exchanges):
        for reply in reversed(exchange.replies):
            for sentence in sentences(reply):
                waits = _WAITS.search(sentence)
                if waits and (exchange is current or "your" not in waits[0].lower()):  # the user has spoken since
                    yield ItemGroup(
                        "waiting", [quote_item("waiting", reply, sentence, "open" if exchange is current else None)]
                    )
                elif _GAVE_UP.search(sentence) and len(sentence) > 20:
                    yield ItemGroup("attempt", [quote_item("attempt", reply, sentence, "failed")])


def sentences(segment: Segment) -> list[str]:
    """Return the sentences that a message's author wrote, without any memory that acmctl injected."""
    return list(own_sentences(without_memory(segment.text)))


def _own_text(segment: Segment) -> str:
    """Return the text without what acmctl or the client put into it."""
    return without_notes(max(MEMORY_BLOCK.split(segment.text), key=lambda part: len(part.strip())))


def _request_group(segment: Segment, exchange: Exchange, is_current: bool, is_first: bool) -> ItemGroup:
    """Return the group for a message that the user typed, with the options that a short answer like "b" picks."""
    type: ItemType = "goal" if is_first and not is_current else "request"
    quotes = command_words(segment.text) if is_slash_command(segment.text) else [_own_text(segment)]
    items = [quote_item(type, segment, quote, None if is_current or is_first else "earlier") for quote in quotes]
    for question in exchange.question[-1:] if exchange.is_terse else ():
        for start, end in chosen_options(reply := _own_text(question), exchange.words):
            items.append(
                quote_item("decision", question, reply[start:end].strip().partition("\n")[0], "chosen", most=200)
            )
    if is_current:
        return ItemGroup("request", items, "current request", weight=_MESSAGE_WEIGHT)
    note = ("first request" if is_first else "user") + (", answered" if exchange.answer else "")
    return ItemGroup("message", items, note, weight=_MESSAGE_WEIGHT)


def _decision_group(result: Segment) -> ItemGroup:
    """Return the group of items for a question with the user's answer, or for a refused call with the user's reason."""
    call = result.partner or result
    if role_of(result) == "refusal":
        done = action(call)
        what = quote_item("decision", call, done.command or "".join(done.paths[:1]) or call.text, "refused", most=160)
        reason = quote_item("decision", result, reason_in(result.text), "refused", "user", most=600)
        return ItemGroup("choice", (what, reason), f"{mask(result.tool_name)} refused by the user")
    answer = answer_in(result.text)
    questions = questions_in(call)
    items = [
        quote_item("decision", call, one, "asked", most=300) for one in questions or [call.text] if one not in answer
    ]
    return ItemGroup(
        "choice", (*items, quote_item("decision", result, answer, "answered", "user", most=1500)), "user's answer"
    )


def _reply_groups(
    exchange: Exchange, dialogue: Dialogue, request: ItemGroup | None
) -> Iterator[tuple[Segment, ItemGroup]]:
    """Yield the agent's replies and the subagents' unanswered reports, each as a segment and its group.

    A reply that only announces a call is left out. `request` is the group that must be shown with them.
    """
    last = exchange.replies[-1].index if exchange.replies else -1
    for segment in exchange.replies + [
        one for one in exchange.reports if one.index > last and exchange is dialogue.current
    ]:
        words, is_reply = _own_text(segment), segment.kind == "reply"
        closes = is_reply and dialogue.closes_turn(segment)
        if closes or segment.index >= last or (len(words) > TERSE and _SENTENCE_END.search(words)):
            items, who = [quote_item("decision", segment, words, "reported")], "agent" if is_reply else "subagent"
            yield (
                segment,
                ItemGroup("message", items, who, request, weight=_MESSAGE_WEIGHT if closes else _COMMENTARY_WEIGHT),
            )


def _briefing_groups(exchange: Exchange, in_current_task: bool) -> Iterator[tuple[Segment, ItemGroup]]:
    """Yield what defines an exchange's task besides typed messages, each as a segment and its group.

    A file is given by its path, since it can be read again. A plan or a skill is quoted, but only in the current task.
    """
    for segment in (one for one in exchange.request + exchange.briefing if one not in exchange.typed):
        if segment.kind == "result" and (paths := action(segment).paths):
            if in_current_task or not role_of(segment):
                yield (
                    segment,
                    ItemGroup("document", [quote_item("plan", segment.partner or segment, paths[0], "briefing")]),
                )
        elif in_current_task and len(words := _own_text(segment)) > TERSE:
            note = "approved plan" if segment.kind == "call" else "instructions"
            yield (
                segment,
                ItemGroup(
                    "briefing", [quote_item("plan", segment, words, "briefing")], note, weight=_COMMENTARY_WEIGHT
                ),
            )
