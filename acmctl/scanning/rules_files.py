"""Finds the rules in files such as CLAUDE.md and AGENTS.md, and passes over text that only describes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from acmctl.policy.memory import EntryKind, Source
from acmctl.scanning.clients import genre_of, has_memory_title, topic_type
from acmctl.scanning.statements import Statement, split_lines, statements, visible_text
from acmctl.signals.rules import (
    announces_bans,
    announces_rules,
    is_firm,
    is_order,
    opens_firmly,
    rule_key,
    written_kind,
)
from acmctl.signals.sentences import plain
from acmctl.signals.topics import find_topics


@dataclass(frozen=True)
class FileRule:
    """A rule, fact or lesson that a rules file states."""

    key: str
    value: str
    kind: EntryKind
    quote: str
    """The lines of the file, as they stand."""
    line: int
    source: Source


LONG_LEAD = 80  # characters; a shorter introduction is repeated in each item of its list

_CONDITION = re.compile(r"(?i)(?:when|if|before|after|for|while)\b")
_LESSON = re.compile(r"(?i)\b(?:lessons?|gotchas?|pitfalls?|learn\w+|mistakes?|feedback)\b|교훈|주의")
_INDEX_LINE = re.compile(r"\W{0,2}\[[^\[\]]*\]\([^():]*\.md\)\W{0,2} ?(?:[—–:-]|$)")
_BOILERPLATE = re.compile(r"(?i)this (?:file|document) (?:provides|contains|describes)|(?:see|for more)\b")


def is_rules_file(name: str) -> bool:
    """Return True if the file's name is that of Markdown or of a client's rules, such as `.cursorrules`."""
    return name.lower().removesuffix(".txt").endswith((".md", ".mdc", ".cursorrules", ".clinerules", ".windsurfrules"))


def find_rules(text: str, path: Path = Path()) -> list[FileRule]:
    """Return the rules that a Markdown text states.

    If `path` or the text's opening shows that it is an agent's notes, return its facts and lessons instead.
    """
    lines, genre = split_lines(text.removeprefix("\ufeff")), genre_of(path, text)
    if genre == "topic":
        body, start = topic_body(text)
        kind: EntryKind = "lesson" if topic_type(text) == "feedback" else "fact"
        quote = "".join(lines[start - 1 :]).strip()
        return [FileRule(rule_key(body, "note."), body, kind, quote, start, "agent_inference")] if body else []
    source: Source = "user" if genre == "rules" else "agent_inference"
    rules: dict[str, FileRule] = {}
    for item in () if genre == "chat" else statements(text):
        quote = "".join(lines[item.start : item.end]).strip()
        for key, value, kind in _entries_in(item, genre == "notes", rules):
            rules.setdefault(key, FileRule(key, value, kind, quote, item.start + 1, source))
    return list(rules.values())


def _entries_in(item: Statement, in_notes: bool, earlier: dict[str, FileRule]) -> Iterator[tuple[str, str, EntryKind]]:
    """Yield the key, value and kind of each ledger entry that one paragraph or list item gives.

    `in_notes` is True in an agent's notes. `earlier` holds the file's rules so far. A statement that gives one of their
    topics a second value is kept under a key made from its text.
    """
    words, lead = plain(item.text), plain(item.lead)
    if len(words.split()) < 2 or _BOILERPLATE.match(words) or (in_notes and is_index_line(item)):
        return
    if words.endswith(":") and not (len(words) >= LONG_LEAD and is_firm(words)):
        return
    forbidden = item.listed and announces_bans(lead or item.heading)
    sentences = [] if forbidden or _CONDITION.match(lead or item.heading) else re.split(r"(?<=[^.][.!]) ", words)
    topics = [topic for sentence in sentences for topic in find_topics(sentence)]
    new = [topic for topic in topics if topic.key not in earlier or earlier[topic.key].value == topic.value]
    yield from ((topic.key, topic.value, "fact" if in_notes else topic.kind) for topic in new)
    if len(sentences) == 1 and any(topic.whole for topic in new):
        return
    ordered = is_order(words)
    standalone = not item.listed or opens_firmly(words)
    introduced = forbidden or _CONDITION.match(lead) or (not standalone and len(lead) < LONG_LEAD)
    heading = "" if in_notes and has_memory_title(f"# {item.heading}") else item.heading
    context = (introduced and lead.rstrip(":")) or heading
    value = f"{context}: {item.text}" if context else item.text
    if in_notes:
        yield rule_key(value, "note."), value, "lesson" if ordered or _LESSON.search(item.heading) else "fact"
    elif ordered or topics or (item.listed and announces_rules(f"{item.heading} {lead}")):
        yield rule_key(value), value, written_kind(words)


def topic_body(text: str) -> tuple[str, int]:
    """Return the text of an auto-memory topic file below its front matter, and the number of its first line."""
    source = visible_text(text)
    return source.strip(), source[: len(source) - len(source.lstrip())].count("\n") + 1


def is_index_line(item: Statement) -> bool:
    """Return True for a list item that only links to another Markdown file, perhaps with a short description."""
    return item.listed and bool(_INDEX_LINE.match(item.source))
