"""Rules files, such as CLAUDE.md and AGENTS.md: an entry for each rule, and none for what merely describes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from acmctl.policy.memory import EntryKind
from acmctl.signals.memory_block import MEMORY_BLOCK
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

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode


@dataclass(frozen=True)
class FileRule:
    """A rule, fact or lesson that a rules file states."""

    key: str
    value: str
    kind: EntryKind
    quote: str
    """The lines of the file, as they stand."""
    line: int


class _Block(NamedTuple):
    """A paragraph, or an item of a list."""

    text: str
    heading: str
    lead: str
    """The line that introduces its list."""
    listed: bool
    start: int
    end: int


LONG_LEAD = 80  # characters; a shorter introduction is repeated in each item of its list

_BULLET = re.compile(r"^([ \t]*)[•◦▪●–](?=[ \t])", re.MULTILINE)  # as word processors type them
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---$", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_DOCUMENTATION = re.compile(r"^<(\w{0,40}(?:docs|documentation|examples?))>$.*?(?:^</\1>|\Z)", re.DOTALL | re.MULTILINE)
_TAG_LINE = re.compile(r"^</?[\w-]+>$", re.MULTILINE)
_DECORATION = re.compile(r"^(?:\[[ x]\] |[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff] ?)+")
_BOLD_LINE = re.compile(r"^([-*] \W{0,3}\*\*[^*\n]+\w\*\*)(?=\n +[A-Z])", re.MULTILINE)
_CONTENTS = re.compile(r"\[[^\[\]]*\]\([^()]*\)\W*")
_CONDITION = re.compile(r"(?i)(?:when|if|before|after|for|while)\b")
_LESSON = re.compile(r"(?i)\b(?:lessons?|gotchas?|pitfalls?|learn\w+|mistakes?|feedback)\b|교훈|주의")
_MEMORY_TITLE = re.compile(r"(?i)\A\s*# (?:.{0,80} )?memory(?: index)?[ \t]*(?:\n|\Z)")
_BOILERPLATE = re.compile(r"(?i)this (?:file|document) (?:provides|contains|describes)|(?:see|for more)\b")


def is_rules_file(name: str) -> bool:
    return name.lower().removesuffix(".txt").endswith((".md", ".mdc", ".cursorrules"))


def find_rules(text: str, name: str = "") -> list[FileRule]:
    """The rules of a Markdown text. Those of a MEMORY.md, known by `name` or its title, are facts and lessons."""
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text.removeprefix("\ufeff"))
    source = _BULLET.sub(r"\1-", "\n".join(line.replace("\xa0", " ").rstrip() for line in lines))
    for hidden in (_FRONT_MATTER, _COMMENT, _DOCUMENTATION, MEMORY_BLOCK, _TAG_LINE):
        source = hidden.sub(lambda match: "\n" * match[0].count("\n"), source)
    memory = name.lower().removesuffix(".txt").endswith("memory.md") or bool(_MEMORY_TITLE.match(source))
    rules: dict[str, FileRule] = {}
    for item in _blocks(_parse(source), "", ""):
        quote = "".join(lines[item.start : item.end]).strip()
        for key, value, kind in _entries(item, memory, rules):
            rules.setdefault(key, FileRule(key, value, kind, quote, item.start + 1))
    return list(rules.values())


def _parse(source: str) -> "SyntaxTreeNode":
    """The syntax tree without emphasis, which can nest without limit. An item's bold first line becomes its label."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    blocks = MarkdownIt("commonmark").enable("table").parse(_BOLD_LINE.sub(r"\1:", source))
    for block in blocks:
        for token in (block, *(block.children or ())):
            token.children = token.children and [child for child in token.children if not child.nesting]
    return SyntaxTreeNode(blocks)


def _entries(item: _Block, memory: bool, earlier: dict[str, FileRule]) -> Iterator[tuple[str, str, EntryKind]]:
    """The key, value and kind of what a block states. A second value for a topic is kept as text alone."""
    words, lead = plain(item.text), plain(item.lead)
    if len(words.split()) < 2 or _BOILERPLATE.match(words):
        return
    if words.endswith(":") and not (len(words) >= LONG_LEAD and is_firm(words)):
        return
    forbidden = item.listed and announces_bans(lead or item.heading)
    sentences = [] if forbidden or _CONDITION.match(lead or item.heading) else re.split(r"(?<=[^.][.!]) ", words)
    topics = [topic for sentence in sentences for topic in find_topics(sentence)]
    new = [topic for topic in topics if topic.key not in earlier or earlier[topic.key].value == topic.value]
    yield from ((topic.key, topic.value, "fact" if memory else topic.kind) for topic in new)
    if len(sentences) == 1 and any(topic.whole for topic in new):
        return
    ordered = is_order(words)
    standalone = not item.listed or opens_firmly(words)
    introduced = forbidden or _CONDITION.match(lead) or (not standalone and len(lead) < LONG_LEAD)
    context = (introduced and lead.rstrip(":")) or item.heading
    value = f"{context}: {item.text}" if context else item.text
    if memory:
        yield rule_key(value, "note."), value, "lesson" if ordered or _LESSON.search(item.heading) else "fact"
    elif ordered or topics or (item.listed and announces_rules(f"{item.heading} {lead}")):
        yield rule_key(value), value, written_kind(words)


def _blocks(parent: "SyntaxTreeNode", heading: str, lead: str) -> Iterator[_Block]:
    for node in parent.children:
        start, end = node.map or (0, 0)
        if node.type == "heading":
            heading, lead = plain(_text(node)).rstrip(":"), ""
        elif node.type == "paragraph":
            text = _text(node)
            lead = text if plain(text).endswith(":") else ""
            after = node.next_sibling
            if lead and after and after.map and (command := _one_command(after)):
                text, end = f"{text} {command}", after.map[1]
            yield _Block(text, heading, "", False, start, end)
        elif node.type == "list_item" and not _CONTENTS.fullmatch(_source(node)):
            yield _Block(_text(node), heading, lead, True, start, end)
        elif node.type in ("bullet_list", "ordered_list", "blockquote"):
            yield from _blocks(node, heading, lead)
            lead = ""
        else:
            lead = ""


def _text(node: "SyntaxTreeNode") -> str:
    """A block on one line. An item takes in its own list, which would not be understood apart from it."""
    if node.type == "inline":
        return _DECORATION.sub("", " ".join("".join(map(_inline, node.children)).split()))
    if node.type == "fence":
        return _one_command(node)
    return ("; " if node.type.endswith("_list") else " ").join(filter(None, map(_text, node.children)))


def _inline(node: "SyntaxTreeNode") -> str:
    if node.type == "code_inline":
        return f"`{node.content}`"
    if node.type.endswith("break"):
        return " "
    return "".join(map(_inline, node.children)) if node.children else node.content


def _one_command(node: "SyntaxTreeNode") -> str:
    """A listing of one line completes the sentence before it."""
    return f"`{node.content.strip()}`" if node.type == "fence" and len(node.content.strip().splitlines()) == 1 else ""


def _source(node: "SyntaxTreeNode") -> str:
    """The Markdown of a block's first paragraph."""
    return next((inner.content for inner in node.walk() if inner.type == "inline"), "")
