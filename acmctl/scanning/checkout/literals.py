"""Finds command-line flags, and commands such as `db:migrate`, that the project once defined and no longer has."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.history import Commit, is_test
from acmctl.scanning.checkout.mentions import MemoryPassage
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.checkout.words import absent_words

_FLAG = re.compile(r"(?<![\w(-])--([a-z][A-Za-z0-9]*(?:-[a-z0-9]+)*)(?![\w*{<-])")
_COMMAND = re.compile(r"^[\s$]*(?:[a-z./][\w./-]* ){0,3}?([a-z][a-z0-9]*(?:[:-][a-z0-9]+)+)(?=$| )")
"""A program or subcommand of several words. A single word is found somewhere in any code."""
_SHELLS = ("", "sh", "bash", "shell", "zsh", "console", "powershell")
_MARKED = re.compile(r"`([^`]+)`|\*\*([^*]+)\*\*")

_QUOTED = r"""\s*[(=:{]\s*(?:[^()\n]{0,40},\s*)?["'`](?:-\w[, |]+)?(?:--)?NAME["'`\s,=]"""
_DEFINITIONS = {
    "flag": (
        rf"(?:add_argument|add_?[fF]lag|[oO]ption|add_?opt|[fF]lags?(?:\(\))?\.\w+|\blong|Arg::new|\.on){_QUOTED}"
        r"|^[ \t]*(?:-\w ?\| ?)?--NAME(?:=\*)?(?: ?\| ?-\w)?\)"  # a shell script's case
        r"""|(?:==|\bcase) *["']--NAME["']"""
        r"|#\[(?:arg|clap)\([^\]]*\blong\b(?! *=)[^\]]*\]\s*(?:pub\S* )?NAME:"
    ),
    "command": (
        rf"(?:add_parser|[cC]ommand(?:::new)?(?<!Command::new)(?<!exec\.Command)|\bUse|AsCommand\(\s*name){_QUOTED}"
        r"""|(?:add_executable\(|set\(\w*EXECUTABLE\w* )\s*"?NAME["\s]"""
        r"""|^\[project\.scripts\][^\[]*^"?NAME"? *=|^\[\[bin\]\]\s*name *= *"NAME"|"bin": *\{[^}]*"NAME":"""
    ),
}
"""How the common libraries and manifests define a name. To pass a flag to another program is not to define it."""


@dataclass(frozen=True)
class _Mention:
    """A flag or a command that a line of memory names."""

    passage: MemoryPassage
    kind: Literal["flag", "command"]
    written: str

    @property
    def word(self) -> str:
        """The name in lower case, without `--` or `--no-`. While the name is in use, some code must contain this."""
        return re.sub("^--(?:no-)?", "", self.written.lower())

    @property
    def spellings(self) -> set[str]:
        """The ways in which a definition may spell the name. A flag's hyphens may be underscores there."""
        name = self.written.removeprefix("--")
        return {name, name.replace("-", "_")} if self.kind == "flag" else {name}

    def is_defined_in(self, text: str) -> bool:
        """Return True if the source text defines this flag or command."""
        names = f"(?:{'|'.join(map(re.escape, sorted(self.spellings)))})"
        return bool(re.search(_DEFINITIONS[self.kind].replace("NAME", names), text, re.MULTILINE))


def stale_flags_and_commands(passages: Sequence[MemoryPassage], checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield an error for each flag or command in the lines that the project defined then and contains nowhere now."""
    if not checkout.has_git:
        return
    mentions = [mention for passage in passages for mention in dict.fromkeys(_flags_and_commands_in(passage))]
    gone = missing_substrings({mention.word for mention in mentions}, checkout)
    due: defaultdict[Commit, list[_Mention]] = defaultdict(list)
    for mention in mentions:
        passage, written = mention.passage, mention.written
        if mention.word in gone and not passage.calls_past_or_banned(written) and not passage.negates(written):
            for commit in passage.written_at(written, checkout)[-1:]:
                due[commit].append(mention)
    past = PastCode(checkout.history, (word for waiting in due.values() for one in waiting for word in one.spellings))
    for commit, waiting in due.items():
        lines = past.occurrences(commit, {word for mention in waiting for word in mention.spellings})
        for mention in waiting:
            places = sorted({(file, word) for word in mention.spellings for file, _ in lines.get(word, [])})
            yield from _error_if_once_defined(mention, commit, places, past, checkout)


def _error_if_once_defined(
    mention: _Mention, commit: Commit, places: list[tuple[str, str]], past: PastCode, checkout: CheckoutTree
) -> Iterator[Finding]:
    """Yield an error if one of the places, each a file and a spelling, defined the name at the commit."""
    for file, word in places:
        if mention.kind == "flag" and word.isalpha() and not _names_program(mention.passage, file):
            continue  # many programs have a --verbose
        if (mention.kind == "flag" or not is_test(file)) and mention.is_defined_in(checkout.at(commit).text(file)):
            for _, cause in past.find_removals({word: [commit]}).values():
                message = f"the {mention.kind} {mention.written} is no longer in the project"
                yield mention.passage.error("missing", mention.written, message, f"{file} had it until {cause}", cause)
            return


def _names_program(passage: MemoryPassage, file: str) -> bool:
    """Return True if a word of the file's path, which may be its program's name, is in the line or its context."""
    line = passage.line
    around = " ".join((line.text, line.lead, *line.headings[-1:])).lower()
    parts = set(re.findall(r"[\w-]{3,}", posixpath.splitext(file.lower())[0])) - {"src", "lib", "main", "index"}
    return not parts.isdisjoint(re.findall(r"[\w-]{3,}", around))


def _flags_and_commands_in(passage: MemoryPassage) -> Iterator[_Mention]:
    """Yield the flags and the commands of several words in the line.

    Code in other languages than a shell's has none.
    """
    text, is_code = passage.text, passage.line.block == "code"
    if is_code and passage.line.language not in _SHELLS:
        return
    marked = [text] if is_code else [one or other for one, other in _MARKED.findall(text)]
    yield from (_Mention(passage, "flag", match[0]) for match in _FLAG.finditer(text))
    yield from (_Mention(passage, "command", name) for code in marked for name in _COMMAND.findall(code))


def missing_substrings(words: set[str], checkout: CheckoutTree, folder: str = "") -> set[str]:
    """Return those of the lower-case words that occur in no path or code in the folder, even inside another word."""
    left = absent_words((word.encode() for word in words), map(_searchable, checkout.paths_and_code(folder)))
    return set() if checkout.history.sparse_omitted else {word.decode() for word in left}


def _searchable(code: bytes) -> bytes:
    """Return the code in lower case, ready to be searched for flags.

    Clap and Typer turn `dry_run` into `--dry-run`, so their code is added a second time with hyphens.
    """
    makes_flags = b"#[arg(" in code or b"import typer" in code
    return (code + code.replace(b"_", b"-") if makes_flags else code).lower()
