"""Parses a Markdown text into the lines that a model is shown: prose, tables, code blocks and drawn folder trees."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from acmctl.scanning.memories import MemoryLine
from acmctl.scanning.statements import FRONT_MATTER, split_lines
from acmctl.signals.memory_block import MEMORY_BLOCK
from acmctl.signals.sentences import plain

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_CODE_OR_COMMENT = re.compile(
    r"^[ \t]*(?P<fence>```+|~~~+)[^`\n]*$.*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]+`|(?P<comment><!--.*?(?:-->|\Z))",
    re.DOTALL | re.MULTILINE,
)
_SILENCE = re.compile(r"`[^`]+`|(?P<comment>(?:<!--|#|//)\s*acmctl: ?ignore\b)")
_BRANCH = re.compile(r"[ \t│|]*(?:[├└╰┣┗][─━-]*|[|`+\\]--+)[ \t]*")
_ENTRY = re.compile(r"(?:[📁📂📄] ?)?([\w.@\[(/*<{$+-][^\s#←]*)(?:$|\s)")
_LOOKS_LIKE_PATH = re.compile(r"\S+(?:/|\.\w{1,8})")


@cache
def _parser() -> "MarkdownIt":
    """Return the parser of Markdown blocks. Making one takes longer than parsing a short text."""
    from markdown_it import MarkdownIt

    # Without HTML blocks, Markdown between tags such as <rules> is still read as Markdown.
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")


def read_lines(text: str) -> list[MemoryLine]:
    """Return the lines that are not blank, each with its context. Front matter, comments and fences are left out."""
    source = "\n".join(line.rstrip("\r\n") for line in split_lines(text))
    for hidden in (FRONT_MATTER, MEMORY_BLOCK):
        source = hidden.sub(_blanked, source)
    source = _CODE_OR_COMMENT.sub(lambda match: _blanked(match) if match["comment"] else match[0], source)
    rows = source.split("\n")
    tokens = _parser().parse(source)
    lines: dict[int, MemoryLine] = {}
    headings: dict[str, str] = {}
    leads = [""]  # for each open list or item, the paragraph that came last in it
    for token, following in zip(tokens, [*tokens[1:], *tokens[-1:]], strict=True):
        if token.type == "list_item_open":
            leads.append(leads[-1])
        elif token.type == "list_item_close":
            leads.pop()
        start, end = token.map or (0, 0)
        like = MemoryLine(0, "", headings=tuple(headings.values()), lead=leads[-1])
        if token.type == "heading_open":
            headings = {tag: title for tag, title in headings.items() if tag < token.tag}
            like = MemoryLine(0, "", "heading", headings=tuple(headings.values()))
            headings[token.tag], leads[-1] = plain(following.content), ""
        elif token.type == "paragraph_open":
            leads[-1] = " ".join(following.content.split())
            like = replace(like, paragraph=leads[-1], lead=like.lead if len(leads) > 1 else "")
        elif token.type == "table_open":
            like = replace(like, block="table", lead=rows[start].strip())
        elif token.type in ("fence", "code_block"):
            like = replace(like, block="code", language=token.info.strip().partition(" ")[0].lower())
            start += token.type == "fence"
            end = start + len(token.content.removesuffix("\n").split("\n")) if token.content else start
        else:
            continue
        paths = dict(_tree_paths(rows[start:end])) if like.block in ("code", "prose") else {}
        for offset, row in enumerate(rows[start:end]):
            lines[start + offset] = replace(like, number=start + offset + 1, text=row, tree_path=paths.get(offset))
    # What the parser gives no token for, such as a link's definition, still counts.
    return [
        lines.get(index) or MemoryLine(index + 1, row)
        for index, row in enumerate(rows)
        if row.strip() and (index in lines or not row.lstrip(" \t>").startswith(("```", "~~~")))
    ]


def silenced(text: str, lines: Sequence[MemoryLine]) -> set[int]:
    """Return the numbers of the lines that an `acmctl: ignore` comment covers.

    A comment on a line of its own covers the next line or code block.
    """
    rows, numbers = split_lines(text), set()
    code = {line.number for line in lines if line.block == "code"}
    for number, row in enumerate(rows, 1):
        comments = [match for match in _SILENCE.finditer(row) if match["comment"]]
        if not comments:
            continue
        numbers.add(number)
        if not row[: comments[0].start()].strip():
            after = next((n for n in range(number + 1, len(rows) + 1) if rows[n - 1].strip()), number)
            numbers.add(after)
            if number not in code and rows[after - 1].lstrip().startswith(("```", "~~~")):
                while after < len(rows) and (after + 1 in code or not rows[after].strip()):
                    numbers.add(after := after + 1)
    return numbers


def _blanked(match: re.Match[str]) -> str:
    """Return the matched text with every character but line breaks replaced by a space."""
    return re.sub(r"[^\n]", " ", match[0])


def _tree_paths(rows: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the row index and full path of each entry, if the rows draw a folder tree by branches or indentation."""
    entries = []
    for index, row in enumerate(rows):
        branch = _BRANCH.match(row)
        column = branch.end() if branch else len(row) - len(row.lstrip())
        if entry := _ENTRY.match(row, column):
            entries.append((index, column, entry[1].rstrip(",:"), bool(branch)))
    drawn = any(branch for *_, branch in entries)
    pathlike = sum(bool(_LOOKS_LIKE_PATH.fullmatch(name)) for _, _, name, _ in entries)
    if not drawn and not (
        any(name.endswith("/") for _, _, name, _ in entries) and pathlike > max(1, len(entries) * 0.7)
    ):
        return
    above: list[tuple[int, str]] = []
    for index, column, name, on_branch in entries:
        alone = len(rows[index].partition("#")[0].split()) == 1
        if not (on_branch or _LOOKS_LIKE_PATH.fullmatch(name) or (drawn and alone and not column)):
            continue
        above = [(depth, folder) for depth, folder in above if depth < column]
        path = (f"{above[-1][1].rstrip('/')}/{name}" if above else name).removeprefix("./")
        above.append((column, path or "."))
        if path.strip("./") and "..." not in name:
            yield index, path
