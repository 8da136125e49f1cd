"""What was said: requests, decisions and replies. In each section, what matters most comes first."""

import re
from collections.abc import Iterator
from itertools import pairwise

from acmctl.base.secrets import mask
from acmctl.handoff.checkpoint.items import CheckpointItem, ItemType, Passage, SectionName, quoted
from acmctl.signals.actions import action
from acmctl.signals.choices import chosen_options
from acmctl.signals.dialogue import NUDGE, TERSE, Dialogue, Exchange, asks
from acmctl.signals.harness import answer_in, command_words, is_slash_command, reason_in, without_notes
from acmctl.signals.memory_block import MEMORY_BLOCK, without_memory
from acmctl.signals.roles import role_of
from acmctl.signals.sentences import own_sentences
from acmctl.trace.jsontext import strings
from acmctl.trace.model import Segment

RECENT = 8  # exchanges among which a big task may still be going on

_SENTENCE_END = re.compile(r"[.!]\s|[.!]$|[。\n]")
_DECIDES = re.compile(
    r"(?i)\b(?:root cause|the (?:real |actual )?(?:cause|fix|bug|problem|issue) (?:is|was)|decided|decision:|I chose"
    r"|(?:I'll|I will|I'm going to|let's) (?:use|keep|go with|switch|leave|replace|drop))\b"
    r"|\b(?:I'll|I will|I'm|we'll) .*\b(?:instead of|rather than)\b|기로 (?:했|하)|원인은"
)
_GAVE_UP = re.compile(r"(?i)\b(?:did not|didn't) (?:help|work|fix)|\breverting\b|\bI reverted\b")
_WAITS = re.compile(
    r"(?i)\b(?:waiting (?:for|on)|awaiting|needs?|requires?|pending) (?:\w+(?:'s)? ){0,2}"
    r"(?:approval|confirmation|sign-off|decision)\b|승인이 필요|승인을 기다"
)


def conversation(dialogue: Dialogue) -> Iterator[Passage]:
    """The newest first, but for the request that set the task."""
    exchanges = [
        exchange for exchange in dialogue.exchanges if exchange.request or exchange.replies or exchange.decisions
    ]
    asked = [exchange for exchange in exchanges if exchange.request]
    standing = [dialogue.task[0], *_last_big_task(asked)]
    for summary in dialogue.summaries[-1:]:
        yield Passage("summary", (quoted("goal", summary, _words(summary)),), "the harness's summary")
    for exchange in reversed(exchanges):
        first = exchange in asked[:1]
        if exchange is dialogue.current:
            yield from _requests(exchange, "request", "request", "current request")
        else:
            section: SectionName = "task" if exchange in standing else "goal" if first else "earlier"
            note = ("first request" if first else "user") + (", answered" if exchange.answer else "")
            yield from _requests(exchange, section, "goal" if first else "request", note)
        yield from map(_decision, reversed(exchange.decisions))
        yield from _replies(exchange, dialogue)
        yield from _briefing(exchange, exchange in dialogue.task)


def statements(dialogue: Dialogue, told: set[str]) -> Iterator[Passage]:
    """Single sentences of the agent's, newest first. `told` holds the ids of the replies that are quoted whole."""
    current = dialogue.current
    for last in current.answer[-1:] if current.answer[-1:] == current.replies[-1:] else ():
        for line in [line for line in _words(last).splitlines()[-5:] if line.rstrip("* ").endswith(("?", "？"))]:
            yield Passage("waiting", (quoted("waiting", last, line, "open", most=400),))
    for exchange in reversed(dialogue.exchanges):
        for reply in reversed(exchange.replies):
            for sentence in sentences(reply):
                waits = _WAITS.search(sentence)
                if waits and (exchange is current or "your" not in waits[0].lower()):  # the user has spoken since
                    status = "open" if exchange is current else None
                    yield Passage("waiting", (quoted("waiting", reply, sentence, status),))
                elif _GAVE_UP.search(sentence) and len(sentence) > 20:
                    yield Passage("attempt", (quoted("attempt", reply, sentence, "failed"),))
                elif _DECIDES.search(sentence) and len(sentence) > 50 and reply.id not in told:
                    yield Passage("decision", (quoted("decision", reply, sentence),))


def sentences(segment: Segment) -> list[str]:
    return list(own_sentences(without_memory(segment.text)))


def _words(segment: Segment) -> str:
    """Without what acmctl or the client put into it."""
    return without_notes(max(MEMORY_BLOCK.split(segment.text), key=lambda part: len(part.strip())))


def _last_big_task(asked: list[Exchange]) -> list[Exchange]:
    """The newest earlier exchange that took much work. What came after it may be no more than asides."""
    steps = {one: after.request[0].turn - one.request[0].turn for one, after in pairwise(asked[-RECENT:])}
    most = max(steps.values(), default=0)
    return [exchange for exchange, count in steps.items() if 3 * count >= most][-1:]


def _requests(exchange: Exchange, section: SectionName, type: ItemType, note: str) -> Iterator[Passage]:
    question = exchange.question[-1] if exchange.is_terse else None
    if question and not (section == "request" or len(exchange.words) <= NUDGE or asks(question.text)):
        question = None
    status = None if section == "request" or type == "goal" else "earlier"
    for segment in reversed(exchange.typed):
        quotes = command_words(segment.text) if is_slash_command(segment.text) else [_words(segment)]
        items = [quoted(type, segment, quote, status) for quote in quotes]
        items += _chosen(question, exchange.words) if question else ()
        yield Passage(section, tuple(items), note, question.id if question else "")


def _chosen(question: Segment, answer: str) -> list[CheckpointItem]:
    """The options that an answer such as "b" or "2" picks."""
    reply = _words(question)
    options = [reply[start:end].strip().partition("\n")[0] for start, end in chosen_options(reply, answer)]
    return [quoted("decision", question, option, "chosen", most=200) for option in options]


def _decision(result: Segment) -> Passage:
    """The question and the user's answer, or the call and why the user refused it."""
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


def _replies(exchange: Exchange, dialogue: Dialogue) -> Iterator[Passage]:
    current = dialogue.current
    for reply in reversed(exchange.replies):
        item = quoted("decision", reply, _words(reply), "reported")
        if exchange is current and reply is exchange.replies[-1]:
            yield Passage("report", (item,), "agent")
        elif reply in current.question and current.is_terse:
            yield Passage("answered", (quoted("request", reply, _words(reply), "answered"),), "agent")
        elif reply in (exchange.answer or exchange.replies[-1:]):
            request = "".join(segment.id for segment in exchange.typed[-1:])
            yield Passage("outcome", (item,), "agent", request)
        elif dialogue.closes_turn(reply) or (exchange in dialogue.task and _tells(item.quote)):
            yield Passage("progress", (item,), "agent")
    for report in reversed(exchange.reports if exchange is current else ()):
        if not exchange.replies or report.index > exchange.replies[-1].index:  # else the agent has told of it
            yield Passage("progress", (quoted("decision", report, _words(report), "reported"),), "subagent")


def _tells(commentary: str) -> bool:
    """False for words that only announce the next call."""
    return len(commentary) > TERSE and bool(_SENTENCE_END.search(commentary))


def _briefing(exchange: Exchange, at_hand: bool) -> Iterator[Passage]:
    """A file by its path, since it can be read again. Anything else in words, while its task lasts."""
    expansions = [segment for segment in exchange.request if segment not in exchange.typed]
    for segment in reversed([*expansions, *exchange.briefing]):
        if segment.kind == "result" and (paths := action(segment).paths):
            if at_hand or not role_of(segment):
                yield Passage("document", (quoted("plan", segment.partner or segment, paths[0], "briefing"),))
        elif at_hand and len(words := _words(segment)) > TERSE:
            note = "approved plan" if segment.kind == "call" else "instructions"
            yield Passage("briefing", (quoted("plan", segment, words, "briefing"),), note)
