"""What was said: requests, constraints, decisions and questions. In each section, what matters most comes first."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from acmctl.handoff.checkpoint.items import Passage, quoted
from acmctl.scan.rules_files import find_rules
from acmctl.signals.actions import RULES_FILE, action, prints_file
from acmctl.signals.dialogue import TERSE
from acmctl.signals.memory_block import MEMORY_BLOCK, without_memory
from acmctl.signals.rules import is_firm, sets_limit, standing_sentences
from acmctl.signals.sentences import own_sentences
from acmctl.signals.shell import split
from acmctl.trace.jsontext import get
from acmctl.trace.model import INSTRUCTIONS, Segment

SHORT_FILE = 2000  # characters of a rules file in which every listed sentence counts

_COMMAND = re.compile(r"<command-(?:name|message)>")
_ARGUMENTS = re.compile(r"<command-args>(.*?)</command-args>", re.DOTALL)
_NAME = re.compile(r"<command-name>([^<]+)</command-name>")
_CLIENT_NOTES = re.compile(
    r"\A<current_datetime>[^<]*</current_datetime>|<system_reminder>(?:(?!<system_reminder>).)*</system_reminder>\Z",
    re.DOTALL,
)
_OPTION = re.compile(r"-\w+|[\d,]+p?")
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_MARGIN = re.compile(r"^(?: *\d+[\t→])?\s*(?:[-*] )?")
_LISTED = re.compile(r"^(?: *\d+[\t→])?[-*] .+\.$(?!\n(?: *\d+[\t→])?  +[^\d ])", re.MULTILINE)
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


def requests(segments: list[Segment]) -> Iterator[Passage]:
    typed = _typed(segments)
    summary = next((segment for segment in reversed(segments) if segment.kind == "summary"), None)
    if summary and (words := _words(summary)):
        yield Passage("summary", (quoted("goal", summary, words),))
    if not typed:
        return
    current = [(segment, words) for segment, words in typed if segment.turn == typed[-1][0].turn]
    earlier = typed[: -len(current)]
    for segment, words in reversed(current):
        yield Passage("request", (quoted("request", segment, words),))
    reply = _last_reply(segments, current[0][0])
    if reply and len(current[-1][1]) <= TERSE and not _COMMAND.match(current[-1][0].text):
        yield Passage("answered", (quoted("request", reply, _words(reply), "answered"),))
    if earlier:
        goal = next((pair for pair in earlier[:3] if len(pair[1]) > TERSE // 4), earlier[0])
        yield Passage("goal", (quoted("goal", *goal),))
        for segment, words in reversed(earlier):
            if segment is not goal[0]:
                yield Passage("earlier", (quoted("request", segment, words, "earlier", most=400),))


def constraints(segments: list[Segment]) -> Iterator[Passage]:
    for segment in reversed(segments):
        if segment.kind == "user":
            limits = [one for one in _sentences(segment) if sets_limit(one) and not one.startswith("`")]
            for sentence in dict.fromkeys(standing_sentences(segment.text) + limits):
                yield Passage("constraint", (quoted("constraint", segment, sentence),))
    rules = [(s, quote, "rules") for s in reversed(segments) if _holds_rules(s) for quote in _rules(s)]
    rules.sort(key=lambda rule: (not is_firm(rule[1]), len(rule[1]) // 200))
    for segment in (segment for segment in segments if segment.kind in INSTRUCTIONS):
        rules += [(segment, one, "system") for one in _sentences(segment) if is_firm(one)]
    for segment, quote, source in rules:
        yield Passage("rule", (quoted("constraint", segment, quote, source=source),))


def statements(segments: list[Segment]) -> Iterator[Passage]:
    asked = max((segment.index for segment, _ in _typed(segments)), default=-1)
    replies = [segment for segment in reversed(segments) if segment.kind == "reply" and _words(segment)]
    if replies and replies[0].index > asked:
        last = replies[0]
        yield Passage("report", (quoted("decision", last, _words(last), "reported"),))
        if _ends_turn(last):
            for line in [line for line in _words(last).splitlines()[-5:] if line.rstrip("* ").endswith(("?", "？"))]:
                yield Passage("waiting", (quoted("waiting", last, line, "open", most=400),))
    reports = [reply for reply in replies if _ends_turn(reply) and len(reply.text) > 3 * TERSE]
    if reports and not (reports[0] is replies[0] and reports[0].index > asked):
        yield Passage("previous", (quoted("decision", reports[0], _words(reports[0]), "reported"),))
    for reply in replies:
        for sentence in _sentences(reply):
            if _WAITS.search(sentence):
                yield Passage("waiting", (quoted("waiting", reply, sentence, "open" if reply.index > asked else None),))
            elif _GAVE_UP.search(sentence) and len(sentence) > 20:
                yield Passage("attempt", (quoted("attempt", reply, sentence, "failed"),))
            elif _DECIDES.search(sentence) and len(sentence) > 50:
                yield Passage("decision", (quoted("decision", reply, sentence),))


def _typed(segments: list[Segment]) -> list[tuple[Segment, str]]:
    """What the user asked. Of a slash command that is the command, never the text that the client expands it to."""
    typed, messages = [], [segment for segment in segments if segment.kind == "user"]
    for segment, following in zip_longest(messages, messages[1:]):
        if _is_expansion(segment):
            continue
        words = _words(segment)
        if _COMMAND.match(words) and not any(map(str.strip, _ARGUMENTS.findall(words))):
            name = _NAME.search(words)  # with no arguments and no expansion, it asks for nothing
            words = name[1] if name and following and _is_expansion(following) else ""
        if words:
            typed.append((segment, words))
    return typed


def _is_expansion(segment: Segment) -> bool:
    return bool(get(segment.record.value, "isMeta"))


def _words(segment: Segment) -> str:
    """Without what acmctl or the client put into it."""
    longest = max(MEMORY_BLOCK.split(segment.text), key=lambda part: len(part.strip()))
    return _CLIENT_NOTES.sub("", longest.strip()).strip()


def _ends_turn(reply: Segment) -> bool:
    return not (reply.step and any(other.kind in ("call", "result") for other in reply.step.segments))


def _sentences(segment: Segment) -> list[str]:
    return list(own_sentences(without_memory(segment.text)))


def _last_reply(segments: list[Segment], before: Segment) -> Segment | None:
    return next((s for s in reversed(segments) if s.kind == "reply" and s.index < before.index and _words(s)), None)


def _holds_rules(segment: Segment) -> bool:
    """A command that prints anything besides a rules file could pass that off as rules."""
    if segment.kind != "result":
        return segment.kind == "memory"
    done = action(segment)
    if done.verb != "read" or segment.failed:
        return False
    if not done.command:
        return all(map(RULES_FILE.search, done.paths))
    return all(
        prints_file(command) and all(_OPTION.fullmatch(word) or RULES_FILE.search(word) for word in command.words[1:])
        for command in split(done.command)
        if not command.starts("cd")
    )


def _rules(segment: Segment) -> Iterator[str]:
    for text in segment.texts:
        if segment.kind == "result":
            text = text.partition("<system-reminder>")[0]  # the client's, not the file's
        lines = text.split("\n")
        for rule in find_rules(_LINE_NUMBER.sub("", text)):
            span = "\n".join(lines[rule.line - 1 : rule.line + rule.quote.count("\n")])
            yield _MARGIN.sub("", span)
        if len(text) <= SHORT_FILE:
            yield from (_MARGIN.sub("", line) for line in _LISTED.findall(without_memory(text)))
