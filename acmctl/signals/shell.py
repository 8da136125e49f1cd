"""A shell line as its simple commands, each with the folder that it runs in. Nothing is expanded or run."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

UNKNOWN = "/?"
"""The folder after a `cd` that cannot be followed."""

_WRAPPERS = re.compile(r"(?:[A-Za-z_]\w*=.*|env|time|timeout|nice|\d+[smh]?)", re.DOTALL)
_BLOCKS = {
    "if_statement", "for_statement", "c_style_for_statement", "while_statement", "case_statement",
    "function_definition", "compound_statement",
}  # fmt: skip
_GROUPS = _BLOCKS | {
    "program", "list", "pipeline", "subshell", "redirected_statement", "negated_command",
    "do_group", "elif_clause", "else_clause", "case_item", "command", "declaration_command", "unset_command",
    "variable_assignments", "file_redirect", "heredoc_redirect", "herestring_redirect",
}  # fmt: skip
"""The nodes that hold words. Any other node is one word."""
_SIMPLE = frozenset({"command", "declaration_command", "unset_command", "file_redirect", "heredoc_redirect"})
_JOINTS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", ";": ";", "&": ";"}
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
    """A simple command, without its quotes, its redirections and prefixes such as `A=1` and `timeout 60`."""

    words: tuple[str, ...]
    folder: str
    after: str
    """What joins it to the command before: `&&`, `||`, `|`, `;`, or `?` inside a loop or a condition."""
    writes: str = ""
    """The file that `>` replaces with its output."""
    appends: str = ""
    """The file that `>>` adds its output to."""
    heredoc: str | None = None

    def starts(self, *words: str) -> bool:
        """True if the command begins with these words."""
        return self.words[: len(words)] == words

    def operands(self, skip: int = 1) -> list[str]:
        """Return the words that are not options, after the first `skip` words."""
        return [word for word in self.words[skip:] if not word.startswith("-")]


def resolve(folder: str, path: str) -> str:
    """Return where a path leads from a folder, or `UNKNOWN` if only the shell could tell."""
    if not path or path[0] in "~-" or re.search(r"[$`*?{\n]|\[.*-.*\]", path) or len(path) > _LONGEST_WORD:
        return UNKNOWN
    return posixpath.normpath(posixpath.join(folder, path))


def split(line: str, folder: str = ".") -> list[Command]:
    """Return the simple commands of a shell line, up to the first thing that cannot be read, such as an open quote."""
    commands = _parse(line).commands if line else ()
    if folder == ".":
        return list(commands)
    return [command._replace(folder=posixpath.normpath(posixpath.join(folder, command.folder))) for command in commands]


def without_cd(line: str) -> str:
    """Return the text of a line after the `cd` commands and comments at its start."""
    return line[_parse(line).start :] if line else ""


class _Script(NamedTuple):
    """The commands of a parsed shell line."""

    commands: tuple[Command, ...]
    start: int
    """Where the opening `cd` commands and comments end."""


@cache
def _bash() -> "Language":
    """Return tree-sitter's grammar of Bash, loading it on first use."""
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


@lru_cache(maxsize=8192)
def _parse(line: str) -> _Script:
    """Return the commands of a line, each with its folder, and where the opening `cd` commands end."""
    source = line.encode(errors="surrogatepass")
    commands: list[Command] = []
    words: list[str] = []
    outer: list[str] = []
    files: dict[str, str] = {}
    folder, after, depth, start, fed = ".", ";", 0, None, 0
    for kind, text, offset in _tokens(source):
        if start is None and not words and kind != "joint" and text != "cd":
            start = offset
        if kind == "word":
            if words or not _WRAPPERS.fullmatch(text):
                words.append(_unquoted(text))
        elif kind == "redirect":
            operator, _, target = text.partition(" ")
            files[operator.lstrip("1&")] = _unquoted(target)
        elif kind == "heredoc":
            fed = len(commands)
        else:
            if words:
                if words[0] in ("cd", "pushd", "popd"):
                    folder = UNKNOWN if depth else resolve(folder, "".join(words[1:2]))
                command = Command(
                    tuple(words), folder, "?" if depth else after, files.get(">", ""), files.get(">>", "")
                )
                commands.append(_apply_folder_option(command))
            if kind == "body" and fed < len(commands):
                commands[fed] = commands[fed]._replace(heredoc=text)
            elif kind == "(":
                outer.append(folder)
            elif kind == ")" and outer:
                folder = outer.pop()
            depth += (kind == "enter") - (kind == "leave")
            after = _JOINTS.get(text, ";") if kind == "joint" else after
            words, files = [], {}
    return _Script(tuple(commands), len(source[: start or 0].decode(errors="surrogatepass")))


def _tokens(source: bytes) -> Iterator[tuple[str, str, int]]:
    """Yield the kind, text and offset of each token of the syntax tree, up to its first error.

    Commands are rebuilt from these because the grammar nests some wrongly: it hangs a redirection on a whole list, and
    lets a pipeline of three run on into the next line.
    """
    from tree_sitter import Parser

    stack: list[tuple[Node | None, str]] = [(Parser(_bash()).parse(source).root_node, "")]
    end, operator, continues = 0, "", False
    while stack:
        node, parent = stack.pop()
        if node is None:
            yield "leave", "", end
            continue
        kind, start = node.type, node.start_byte
        if node.has_error and kind not in _GROUPS and kind != "heredoc_body":
            return
        if kind != "comment" and not continues and b"\n" in source[end:start].replace(b"\\\n", b""):
            yield "joint", ";", start
            end = start
        if kind in _BLOCKS:
            yield "enter", "", start
            stack.append((None, ""))
        if kind in _GROUPS:
            stack += [(child, kind) for child in reversed(node.children)]
            continue
        if kind in ("comment", "heredoc_start", "heredoc_end", "!"):
            continue
        end, continues = node.end_byte, kind in _JOINTS or kind == "("
        text = source[start:end].decode(errors="surrogatepass")
        if kind in _JOINTS:
            yield "joint", text, start
        elif kind in ("<<", "<<-"):
            yield "heredoc", text, start
        elif kind == "heredoc_body":
            yield "body", text, start
        elif kind == "file_descriptor" or (parent in ("file_redirect", "herestring_redirect") and not node.is_named):
            operator = "" if kind.endswith("&-") else operator + text
        elif operator:
            yield "redirect", f"{operator} {text}", start
            operator = ""
        elif parent in _SIMPLE or kind == "test_command":
            yield "word", text, start
        else:
            yield kind if kind in ("(", ")") and parent == "subshell" else "keyword", text, start
    yield "joint", ";", end


def _apply_folder_option(command: Command) -> Command:
    """Return the command with an option such as `git -C` turned into its folder."""
    words = command.words
    if (option := _FOLDER_OPTIONS.get(words[0])) in words[1:-1]:
        at = words.index(str(option))
        if at == 1 or words[0] != "git":  # `git switch -C` names a branch
            return command._replace(words=words[:at] + words[at + 2 :], folder=resolve(command.folder, words[at + 1]))
    return command


def _unquoted(word: str) -> str:
    """Return the word without shell quoting, unless it is very long or its quotes are unbalanced."""
    if len(word) > _LONGEST_WORD or not re.search(r"""['"\\]""", word):
        return word
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word
