"""The statements of a Markdown text: its paragraphs and list items, each on one line, with what introduces it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from acmctl.signals.memory_block import MEMORY_BLOCK
from acmctl.signals.sentences import plain

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode


class Statement(NamedTuple):
    """A paragraph, or an item of a list."""

    text: str
    heading: str
    lead: str
    """The line that introduces its list."""
    listed: bool
    start: int
    end: int
    source: str = ""
    """The Markdown of an item's first paragraph."""


_BULLET = re.compile(r"^([ \t]*)[•◦▪●–](?=[ \t])", re.MULTILINE)  # as word processors type them
FRONT_MATTER = re.compile(r"\A---\n.*?\n---$", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_DOCUMENTATION = re.compile(r"^<(\w{0,40}(?:docs|documentation|examples?))>$.*?(?:^</\1>|\Z)", re.DOTALL | re.MULTILINE)
_TAG_LINE = re.compile(r"^</?[\w-]+>$", re.MULTILINE)
_DECORATION = re.compile(r"^(?:\[[ x]\] |[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff] ?)+")
_BOLD_LINE = re.compile(r"^([-*] \W{0,3}\*\*[^*\n]+\w\*\*)(?=\n +[A-Z])", re.MULTILINE)
_CONTENTS = re.compile(r"\[[^\[\]]*\]\([^()]*\)\W*")


def split_lines(text: str) -> list[str]:
    """The lines with their ends, numbered as an editor does."""
    return re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)


def visible(text: str) -> str:
    """The text without front matter, comments and pasted documentation. Every line keeps its number."""
    lines = split_lines(text.removeprefix("\ufeff"))
    source = _BULLET.sub(r"\1-", "\n".join(line.replace("\xa0", " ").rstrip() for line in lines))
    for hidden in (FRONT_MATTER, _COMMENT, _DOCUMENTATION, MEMORY_BLOCK, _TAG_LINE):
        source = hidden.sub(lambda match: "\n" * match[0].count("\n"), source)
    return source


def statements(text: str) -> Iterator[Statement]:
    return _blocks(_parse(visible(text)), "", "")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table")


def _parse(source: str) -> "SyntaxTreeNode":
    """The syntax tree without emphasis, which can nest without limit. An item's bold first line becomes its label."""
    from markdown_it.tree import SyntaxTreeNode

    blocks = _parser().parse(_BOLD_LINE.sub(r"\1:", source))
    for block in blocks:
        for token in (block, *(block.children or ())):
            token.children = token.children and [child for child in token.children if not child.nesting]
    return SyntaxTreeNode(blocks)


def _blocks(parent: "SyntaxTreeNode", heading: str, lead: str) -> Iterator[Statement]:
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
            yield Statement(text, heading, "", False, start, end)
        elif node.type == "list_item" and not _CONTENTS.fullmatch(_source(node)):
            yield Statement(_text(node), heading, lead, True, start, end, _source(node))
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
