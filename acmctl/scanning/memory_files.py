"""Parses one memory file into the lines, links and statements that its client would see."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from acmctl.scanning.clients import genre_of, globs_of, is_on_request
from acmctl.scanning.lines import read_lines, silenced
from acmctl.scanning.memories import Author, Link, Memory, MemoryFile, MemoryLine
from acmctl.scanning.rules_files import is_index_line, topic_body
from acmctl.scanning.statements import statements
from acmctl.signals.sentences import plain

_CODE_SPAN = re.compile(r"(`+)[^`].*?\1")
_LINK = re.compile(
    r"(?<!\\)\]\((?:mdc:)?(?:<([^<>]+)>|((?:[^\s()]|\([^\s()]*\))+))(?: +\"[^\"]*\")?\)"
    r"|^ {0,3}\[[^\]^]+\]: +(\S*[./]\S+)$"
)
_IMPORT = re.compile(r"(?<![^\s*(])@((?:\\ |[\w./~-])+)")
_NOT_LOCAL = re.compile(r"[A-Za-z][\w+.-]+:(?!\d)|//|www\.|.*(?:[{}<>*$…]|\.\.\.)|(?:\./)?path/to/")
_DOCUMENT = re.compile(r"\.\.?/.*|.*\.(?:mdc?|txt)")


def read_memory_file(path: Path, name: str, text: str, root: Path, applies_to: tuple[str, ...] = ()) -> MemoryFile:
    """Return a memory file's `text` parsed into lines, links and statements.

    `path` is absolute, `name` is how findings show it, and `root` is the project's folder. `applies_to` holds the
    folders or globs to which the file's location, or the file that imports it, limits it.
    """
    genre, lines = genre_of(path, text), read_lines(text)
    author: Author = "user" if genre == "rules" else "agent"
    applies_to += globs_of(text) or ((name,) if is_on_request(text) else ())
    quiet = silenced(text, lines)
    lines = [line for line in lines if line.number not in quiet and genre != "chat"]
    if genre == "topic":
        body, start = topic_body(text)
        said = [(body, start, "")] if body and start not in quiet else []
    else:
        said = [
            (one.text, one.start + 1, ": ".join(filter(None, (one.heading, plain(one.lead).rstrip(":")))))
            for one in (() if genre == "chat" else statements(text))
            if len(words := plain(one.text).split()) > 1
            and not words[-1].endswith(":")
            and not is_index_line(one)
            and quiet.isdisjoint(range(one.start + 1, one.end + 1))
        ]
    memories = tuple(
        Memory(words, name, line, applies_to=applies_to, author=author, context=context)
        for words, line, context in said
    )
    return MemoryFile(
        path, name, text, tuple(lines), tuple(_local_links(lines, path, root)), memories, applies_to, author
    )


def _local_links(lines: Sequence[MemoryLine], path: Path, root: Path) -> Iterator[Link]:
    """Yield the links and `@` imports of local files, outside code.

    `@name` may also be a package or a person, so it counts only if it looks like a document or is a file.
    """
    # Claude Code and Gemini CLI look for an import from its file's folder alone.
    strict = path.name in ("CLAUDE.md", "CLAUDE.local.md", "GEMINI.md")
    for line in lines:
        if line.block == "code":
            continue
        prose = _CODE_SPAN.sub("code", line.text)
        for match in _LINK.finditer(prose):
            written = re.sub(r"[#?].*|:\d+(?:[-:]\d+)?$", "", match[match.lastindex or 0])
            if written and not _NOT_LOCAL.match(written):
                target = _resolve_link(unquote(written).replace("\0", ""), path, root)
                if os.path.lexists(target) or re.search(r"\w\.\w+$|\w/", written):  # not `[text](url)`
                    yield Link(line.number, written, target)
        for match in _IMPORT.finditer(prose):
            written = match[1].rstrip(".")
            target = _resolve_link(written.replace("\\ ", " "), path, path.parent if strict else root)
            if _DOCUMENT.fullmatch(written) or os.path.isfile(target):  # noqa: PTH113
                yield Link(line.number, written, target, imported=True)


def _resolve_link(written: str, path: Path, root: Path) -> Path:
    """Return the path that a link in the file at `path` points to.

    It is looked for from the file's folder and then from `root`, where an agent works and would look as well.
    """
    if written.startswith("~/"):
        return Path(os.path.expanduser(written))  # noqa: PTH111
    places = [Path(os.path.normpath(place)) for place in (path.parent / written, root / written.lstrip("/"))]
    from_root = written.startswith("/") and os.path.lexists(root / written.split("/")[1])
    return next((place for place in places if os.path.lexists(place)), places[from_root])
