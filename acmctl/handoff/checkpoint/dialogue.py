"""What was said: requests, decisions and replies. In each section, what matters most comes first."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from acmctl.base.secrets import mask
from acmctl.handoff.checkpoint.items import ItemType, Passage, quoted
from acmctl.signals.actions import action
from acmctl.signals.choices import chosen_options
from acmctl.signals.dialogue import TERSE, Dialogue, Exchange
from acmctl.signals.harness import answer_in, command_words, is_slash_command, reason_in, without_notes
from acmctl.signals.memory_block import MEMORY_BLOCK, without_memory
from acmctl.signals.roles import role_of
from acmctl.signals.sentences import own_sentences
from acmctl.trace.jsontext import strings
from acmctl.trace.model import Segment

_MESSAGE, _COMMENTARY = 2, 1  # what each is worth while it is new

_SENTENCE_END = re.compile(r"[.!](?:\s|$)|[。\n]")
_GAVE_UP = re.compile(r"(?i)\b(?:did not|didn't) (?:help|work|fix)|\breverting\b|\bI reverted\b")
_WAITS = re.compile(
    r"(?i)\b(?:waiting (?:for|on)|awaiting|needs?|requires?|pending) (?:\w+(?:'s)? ){0,2}"
    r"(?:approval|confirmation|sign-off|decision)\b|승인이 필요|승인을 기다"
)


def conversation(dialogue: Dialogue) -> list[Passage]:
    """Return the messages, newest first. Each is worth less with every exchange that came after it."""
    exchanges, task, messages = dialogue.exchanges, dialogue.task, dict[Segment, Passage]()
    asked = [exchange for exchange in exchanges if exchange.request]
    setting_the_task = [*asked[:1], task[0], *_last_big_task(asked)]
    for number, exchange in enumerate(exchanges, 1):
        ago, at_hand = len(exchanges) - number, exchange in task
        typed = {segment: _request(segment, exchange, not ago, exchange in asked[:1]) for segment in exchange.typed}
        question = messages.get(exchange.question[-1]) if exchange.is_terse else None
        if question and not ago:
            question.section = "question"
            question.items = [replace(item, type="request", status="answered") for item in question.items]
        for request in typed.values() if ago else ():
            request.section = "task" if exchange in setting_the_task else "message"
            request.needs = question if exchange.is_short_answer else None
        request_to_show = next((request for request in reversed(typed.values()) if request.items), None)
        others = (*_replies(exchange, dialogue, request_to_show), *_briefing(exchange, at_hand))
        for segment, passage in (*typed.items(), *((one, _decision(one)) for one in exchange.decisions), *others):
            passage.worth /= (1 + ago) ** 0.5
            passage.place, passage.at_hand = segment.index, at_hand
            messages |= {segment: passage} if passage.items else {}
    for summary in dialogue.summaries[-1:]:
        item = quoted("goal", summary, _words(summary))
        messages[summary] = Passage("message", [item], "the harness's summary", place=summary.index, worth=_COMMENTARY)
    return list(reversed(messages.values()))


def _last_big_task(asked: list[Exchange]) -> list[Exchange]:
    """Return the newest earlier exchange that took much work. What came after it may be no more than asides."""
    steps = {one: after.request[0].turn - one.request[0].turn for one, after in pairwise(asked[-8:])}
    return [exchange for exchange, count in steps.items() if 3 * count >= max(steps.values())][-1:]


def statements(dialogue: Dialogue) -> Iterator[Passage]:
    """Yield the agent's open questions, and its sentences on what it waits for or gave up, newest first."""
    current = dialogue.current
    for last in current.answer[-1:] if current.answer[-1:] == current.replies[-1:] else ():
        for line in [line for line in _words(last).splitlines()[-5:] if line.rstrip("* ").endswith(("?", "？"))]:
            yield Passage("waiting", [quoted("waiting", last, line, "open", most=400)])
    for exchange in reversed(dialogue.exchanges):
        for reply in reversed(exchange.replies):
            for sentence in sentences(reply):
                waits = _WAITS.search(sentence)
                if waits and (exchange is current or "your" not in waits[0].lower()):  # the user has spoken since
                    yield Passage(
                        "waiting", [quoted("waiting", reply, sentence, "open" if exchange is current else None)]
                    )
                elif _GAVE_UP.search(sentence) and len(sentence) > 20:
                    yield Passage("attempt", [quoted("attempt", reply, sentence, "failed")])


def sentences(segment: Segment) -> list[str]:
    return list(own_sentences(without_memory(segment.text)))


def _words(segment: Segment) -> str:
    """Return the text without what acmctl or the client put into it."""
    return without_notes(max(MEMORY_BLOCK.split(segment.text), key=lambda part: len(part.strip())))


def _request(segment: Segment, exchange: Exchange, is_current: bool, is_first: bool) -> Passage:
    """Return a typed message, with the options that it picks if it is an answer such as "b" or "2"."""
    type: ItemType = "goal" if is_first and not is_current else "request"
    quotes = command_words(segment.text) if is_slash_command(segment.text) else [_words(segment)]
    items = [quoted(type, segment, quote, None if is_current or is_first else "earlier") for quote in quotes]
    for question in exchange.question[-1:] if exchange.is_terse else ():
        for start, end in chosen_options(reply := _words(question), exchange.words):
            items.append(quoted("decision", question, reply[start:end].strip().partition("\n")[0], "chosen", most=200))
    if is_current:
        return Passage("request", items, "current request", worth=_MESSAGE)
    note = ("first request" if is_first else "user") + (", answered" if exchange.answer else "")
    return Passage("message", items, note, worth=_MESSAGE)


def _decision(result: Segment) -> Passage:
    """Return the question and the user's answer, or the call and why the user refused it."""
    call = result.partner or result
    if role_of(result) == "refusal":
        done = action(call)
        what = quoted("decision", call, done.command or "".join(done.paths[:1]) or call.text, "refused", most=160)
        reason = quoted("decision", result, reason_in(result.text), "refused", "user", most=600)
        return Passage("choice", (what, reason), f"{mask(result.tool_name)} refused by the user")
    answer = answer_in(result.text)
    questions = [text for path, text in strings(call.arguments) if path and path[-1] in ("question", "prompt")]
    items = [quoted("decision", call, one, "asked", most=300) for one in questions or [call.text] if one not in answer]
    return Passage(
        "choice", (*items, quoted("decision", result, answer, "answered", "user", most=1500)), "user's answer"
    )


def _replies(exchange: Exchange, dialogue: Dialogue, request: Passage | None) -> Iterator[tuple[Segment, Passage]]:
    """Yield the agent's words, but for those that only announce a call, and the reports that it has not told of yet."""
    last = exchange.replies[-1].index if exchange.replies else -1
    for segment in exchange.replies + [
        one for one in exchange.reports if one.index > last and exchange is dialogue.current
    ]:
        words, is_reply = _words(segment), segment.kind == "reply"
        closes = is_reply and dialogue.closes_turn(segment)
        if closes or segment.index >= last or (len(words) > TERSE and _SENTENCE_END.search(words)):
            items, who = [quoted("decision", segment, words, "reported")], "agent" if is_reply else "subagent"
            yield segment, Passage("message", items, who, request, worth=_MESSAGE if closes else _COMMENTARY)


def _briefing(exchange: Exchange, at_hand: bool) -> Iterator[tuple[Segment, Passage]]:
    """Yield a file by its path, since it can be read again, and anything else in words while its task lasts."""
    for segment in (one for one in exchange.request + exchange.briefing if one not in exchange.typed):
        if segment.kind == "result" and (paths := action(segment).paths):
            if at_hand or not role_of(segment):
                yield segment, Passage("document", [quoted("plan", segment.partner or segment, paths[0], "briefing")])
        elif at_hand and len(words := _words(segment)) > TERSE:
            note = "approved plan" if segment.kind == "call" else "instructions"
            yield segment, Passage("briefing", [quoted("plan", segment, words, "briefing")], note, worth=_COMMENTARY)
