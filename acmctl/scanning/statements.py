"""Splits a Markdown text into statements: its paragraphs and list items, each with its heading and introduction."""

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
    """True for an item of a list."""
    start: int
    """The index of its first line, counted from 0. `end` is the index after its last."""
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
_LINK_ONLY = re.compile(r"\[[^\[\]]*\]\([^()]*\)\W*")


def split_lines(text: str) -> list[str]:
    """Return the lines of the text with their line ends, split only where an editor would split them."""
    return re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)


def visible_text(text: str) -> str:
    """Return the text without front matter, comments and pasted documentation. Every line keeps its number."""
    lines = split_lines(text.removeprefix("\ufeff"))
    source = _BULLET.sub(r"\1-", "\n".join(line.replace("\xa0", " ").rstrip() for line in lines))
    for hidden in (FRONT_MATTER, _COMMENT, _DOCUMENTATION, MEMORY_BLOCK, _TAG_LINE):
        source = hidden.sub(lambda match: "\n" * match[0].count("\n"), source)
    return source


def statements(text: str) -> Iterator[Statement]:
    """Return the paragraphs and list items of a Markdown text, in order."""
    return _statements_in(_parse(visible_text(text)), "", "")


@cache
def _parser() -> "MarkdownIt":
    """Return the Markdown parser, which is imported and built at the first call."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table")


def _parse(source: str) -> "SyntaxTreeNode":
    """Return the syntax tree of a Markdown text, without emphasis, which can nest without limit.

    A list item's bold first line gets a colon, so that it reads as the item's label.
    """
    from markdown_it.tree import SyntaxTreeNode

    blocks = _parser().parse(_BOLD_LINE.sub(r"\1:", source))
    for block in blocks:
        for token in (block, *(block.children or ())):
            token.children = token.children and [child for child in token.children if not child.nesting]
    return SyntaxTreeNode(blocks)


def _statements_in(parent: "SyntaxTreeNode", heading: str, lead: str) -> Iterator[Statement]:
    """Yield the statements inside a node. `heading` and `lead` are the heading and introduction that precede it."""
    for node in parent.children:
        start, end = node.map or (0, 0)
        if node.type == "heading":
            heading, lead = plain(_block_text(node)).rstrip(":"), ""
        elif node.type == "paragraph":
            text = _block_text(node)
            lead = text if plain(text).endswith(":") else ""
            after = node.next_sibling
            if lead and after and after.map and (command := _one_line_of_code(after)):
                text, end = f"{text} {command}", after.map[1]
            yield Statement(text, heading, "", False, start, end)
        elif node.type == "list_item" and not _LINK_ONLY.fullmatch(_first_paragraph_source(node)):
            yield Statement(_block_text(node), heading, lead, True, start, end, _first_paragraph_source(node))
        elif node.type in ("bullet_list", "ordered_list", "blockquote"):
            yield from _statements_in(node, heading, lead)
            lead = ""
        else:
            lead = ""


def _block_text(node: "SyntaxTreeNode") -> str:
    """Return the text of a block on one line. A list item includes its nested list, which depends on it."""
    if node.type == "inline":
        return _DECORATION.sub("", " ".join("".join(map(_inline_text, node.children)).split()))
    if node.type == "fence":
        return _one_line_of_code(node)
    return ("; " if node.type.endswith("_list") else " ").join(filter(None, map(_block_text, node.children)))


def _inline_text(node: "SyntaxTreeNode") -> str:
    """Return the text of an inline node without its markup, except for the backticks around code."""
    if node.type == "code_inline":
        return f"`{node.content}`"
    if node.type.endswith("break"):
        return " "
    return "".join(map(_inline_text, node.children)) if node.children else node.content


def _one_line_of_code(node: "SyntaxTreeNode") -> str:
    """Return the content of a one-line code block in backticks, or an empty text for any other node."""
    return f"`{node.content.strip()}`" if node.type == "fence" and len(node.content.strip().splitlines()) == 1 else ""


def _first_paragraph_source(node: "SyntaxTreeNode") -> str:
    """Return the Markdown source of a block's first paragraph."""
    return next((inner.content for inner in node.walk() if inner.type == "inline"), "")
