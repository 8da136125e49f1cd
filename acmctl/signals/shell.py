"""A shell line as its simple commands, each with the folder that it runs in. Nothing is expanded or run."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

UNKNOWN = "/?"
"""The folder after a `cd` that cannot be followed."""

_TOKEN = re.compile(
    r"(?P<comment>#[^\n]*)|(?P<redirect>(?:\d?+[<>]|&>)[<>]{0,2}+&?+[ \t]*+[^\s;&|()]*+)|(?P<joint>&&|\|[|&]?|[;&\n()])"
    r"""|(?:[^\s;&|()<>'"\\$`]++|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`|\$\((?:[^()]|\([^()]*+\))*+\)|\$(?!\())++"""
    r"|(?P<unread>\S)",
    re.DOTALL,
)
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*['"\\]?([A-Za-z_]\w*)""")
_WRAPPERS = re.compile(r"(?:[A-Za-z_]\w*=.*|env|time|timeout|nice|\d+[smh]?)", re.DOTALL)
_OPENERS = frozenset({"if", "for", "while", "until", "case", "{"})
_CLOSERS = frozenset({"fi", "done", "esac", "}"})
_FOLDER_OPTIONS = {
    "git": "-C",
    "go": "-C",
    "make": "-C",
    "pnpm": "-C",
    "npm": "--prefix",
    "bun": "--cwd",
    "yarn": "--cwd",
}
_LONGEST_WORD = 1000  # a longer one is a script or a message, and stays quoted


class Command(NamedTuple):
    words: tuple[str, ...]
    folder: str
    after: str
    """What joins it to the command before: `&&`, `||`, `|`, `;`, or `?` inside a loop or a condition."""

    def starts(self, *words: str) -> bool:
        return self.words[: len(words)] == words

    def operands(self, skip: int = 1) -> list[str]:
        return [word for word in self.words[skip:] if not word.startswith("-")]

    def option(self, *names: str) -> str:
        parts = [part for word in self.words for part in (word.split("=", 1) if word[:2] == "--" else [word])]
        return next((value for name, value in pairwise(parts) if name in names), "")


def resolve(folder: str, path: str) -> str:
    """Where a path leads. `UNKNOWN` if only the shell could tell."""
    if not path or path[0] in "~-" or re.search(r"[$`*?{\n]|\[.*-.*\]", path) or len(path) > _LONGEST_WORD:
        return UNKNOWN
    return posixpath.normpath(posixpath.join(folder, path))


def split(line: str, folder: str) -> list[Command]:
    """The commands up to the first thing that cannot be read, such as an open quote."""
    commands: list[Command] = []
    outer: list[str] = []
    depth, after = 0, ";"
    for words, joint in _simple_commands(line):
        if words:
            depth = max(depth + (words[0] in _OPENERS or words[:2] == ["do", "if"]) - (words[0] in _CLOSERS), 0)
            if words[0] in ("cd", "pushd", "popd"):
                folder = resolve(folder, "".join(words[1:2]))
            elif words[0] in ("then", "else", "do", "{") and words[1:2] == ["cd"]:
                folder = UNKNOWN
            commands.append(_placed(words, folder, "?" if depth else after))
        if joint == "(":
            outer.append(folder)
        elif joint == ")":
            folder = outer.pop() if outer else folder
        elif words or joint != "\n":
            after = {"\n": ";", "&": ";", "|&": "|"}.get(joint, joint)
    return commands


def _placed(words: list[str], folder: str, after: str) -> Command:
    if (option := _FOLDER_OPTIONS.get(words[0])) in words[1:-1]:
        at = words.index(str(option))
        if at == 1 or words[0] != "git":  # `git switch -C` names a branch
            return Command((*words[:at], *words[at + 2 :]), resolve(folder, words[at + 1]), after)
    return Command(tuple(words), folder, after)


def _simple_commands(line: str) -> Iterator[tuple[list[str], str]]:
    words: list[str] = []
    for token in _TOKEN.finditer("\n".join(_without_heredocs(line)).replace("\\\n", " ")):
        if token["unread"]:
            return
        if token["joint"]:
            yield words, token[0]
            words = []
        elif not token.lastgroup and (words or not _WRAPPERS.fullmatch(token[0])):
            words.append(_unquoted(token[0]))
    yield words, ";"


def _unquoted(word: str) -> str:
    if len(word) > _LONGEST_WORD or not re.search(r"""['"\\]""", word):
        return word
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _without_heredocs(text: str) -> Iterator[str]:
    end = ""
    for line in text.split("\n"):
        if end:
            end = "" if line.strip() == end else end
            continue
        yield line
        if opened := _HEREDOC.search(line):
            end = opened[1]
