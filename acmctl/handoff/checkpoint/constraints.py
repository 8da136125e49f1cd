"""Finds the rules that still hold: the user's, and those of rules files and the system text."""

import re
from collections.abc import Iterator

from acmctl.handoff.checkpoint.dialogue import sentences
from acmctl.handoff.checkpoint.items import ItemGroup, quote_item
from acmctl.scanning.rules_files import find_rules
from acmctl.signals import harness
from acmctl.signals.actions import RULES_FILE, action, prints_file
from acmctl.signals.dialogue import PASTED, Dialogue, asks
from acmctl.signals.harness import is_slash_command, is_stock_prompt, without_notes
from acmctl.signals.memory_block import without_memory
from acmctl.signals.revisions import revising, revisions_in
from acmctl.signals.rules import is_firm, sets_limit, standing_cue, standing_sentences
from acmctl.signals.shell import split
from acmctl.trace.model import INSTRUCTIONS, Segment

SHORT_FILE = 2000  # characters of a rules file in which every listed sentence counts

_OPTION = re.compile(r"-\w+|[\d,]+p?")
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_MARGIN = re.compile(r"^(?: *\d+[\t→])?\s*(?:[-*] )?")
_LISTED = re.compile(r"^(?: *\d+[\t→])?[-*] .+\.$(?!\n(?: *\d+[\t→])?  +[^\d ])", re.MULTILINE)


def from_user(dialogue: Dialogue) -> Iterator[ItemGroup]:
    """Yield a group of items for each of the user's rules that still holds, newest first.

    A limit that was set for one task ends with that task, unless it stood in the first request.
    """
    exchanges, task = [exchange for exchange in dialogue.exchanges if exchange.request], dialogue.task
    for exchange in reversed(exchanges):
        for segment in reversed(exchange.typed):
            orders, command = standing_sentences(segment.text), is_slash_command(segment.text)
            if exchange in task or (exchange is exchanges[0] and not command):
                orders += [one for one in sentences(segment) if sets_limit(one) and not one.startswith("`")]
            elif command or len(segment.text) > PASTED or (exchange.is_terse and asks(exchange.question[-1].text)):
                orders = [one for one in orders if standing_cue(one) == "strong"]
            for sentence in dict.fromkeys(orders):
                yield ItemGroup("constraint", (quote_item("constraint", segment, sentence),))


def from_files(segments: list[Segment]) -> Iterator[ItemGroup]:
    """Yield a group for each rule in a rules file, firm and short ones first, and then in custom system text."""
    rules = [(s, quote, "rules") for s in reversed(segments) if _holds_rules(s) for quote in _rule_texts(s)]
    rules.sort(key=lambda rule: (not is_firm(rule[1]), len(rule[1]) // 200))
    for segment in (s for s in segments if s.kind in INSTRUCTIONS and not is_stock_prompt(s.text)):
        rules += [(segment, one, "system") for one in sentences(segment) if is_firm(one)]
    for segment, quote, source in rules:
        yield ItemGroup("rule", (quote_item("constraint", segment, quote, source=source),))


def add_revisions(groups: list[ItemGroup], dialogue: Dialogue, segments: list[Segment]) -> None:
    """Add to each group that quotes a rule the user's later sentence that may lift or change it."""
    typed = (
        text for exchange in dialogue.exchanges for one in exchange.typed for text in harness.TextRange.all_of(one)
    )
    revisions = [one for text in typed for one in revisions_in(text._replace(end=min(text.end, PASTED)))]
    by_id = {segment.id: segment for segment in segments}
    for group in groups:
        orders = (item for item in group.items if item.source not in ("agent", "tool"))
        later = dict.fromkeys(one for item in orders for one in revising(by_id[item.segment_id], item.quote, revisions))
        group.items = [*group.items, *(quote_item("decision", one.segment, one.words, "revises") for one in later)]


def _holds_rules(segment: Segment) -> bool:
    """Return True for injected memory, and for the result of a call that read rules files and nothing else.

    A command that also printed other text could pass that text off as rules.
    """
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


def _rule_texts(segment: Segment) -> Iterator[str]:
    """Yield each rule in a segment that shows a rules file, without its line number or bullet."""
    for text in segment.texts:
        if segment.kind == "result":
            text = without_notes(text)
        lines = text.split("\n")
        for rule in find_rules(_LINE_NUMBER.sub("", text)):
            span = "\n".join(lines[rule.line - 1 : rule.line + rule.quote.count("\n")])
            yield _MARGIN.sub("", span)
        if len(text) <= SHORT_FILE:
            yield from (_MARGIN.sub("", line) for line in _LISTED.findall(without_memory(text)))
