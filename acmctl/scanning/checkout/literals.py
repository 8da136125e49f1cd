"""Flags and commands that the project defined when their line was written, and now spells nowhere."""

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
from acmctl.scanning.checkout.words import absent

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
    passage: MemoryPassage
    kind: Literal["flag", "command"]
    written: str

    @property
    def word(self) -> str:
        """What code must spell, in any case, while the name is in use."""
        return re.sub("^--(?:no-)?", "", self.written.lower())

    @property
    def spellings(self) -> set[str]:
        name = self.written.removeprefix("--")
        return {name, name.replace("-", "_")} if self.kind == "flag" else {name}

    def is_defined_in(self, text: str) -> bool:
        names = f"(?:{'|'.join(map(re.escape, sorted(self.spellings)))})"
        return bool(re.search(_DEFINITIONS[self.kind].replace("NAME", names), text, re.MULTILINE))


def stale_literals(passages: Sequence[MemoryPassage], checkout: CheckoutTree) -> Iterator[Finding]:
    if not checkout.has_git:
        return
    mentions = [mention for passage in passages for mention in dict.fromkeys(_mentions(passage))]
    gone = unspelled({mention.word for mention in mentions}, checkout)
    due: defaultdict[Commit, list[_Mention]] = defaultdict(list)
    for mention in mentions:
        passage, written = mention.passage, mention.written
        if mention.word in gone and not passage.disowns(written) and not passage.negates(written):
            for commit in passage.writings(written, checkout)[-1:]:
                due[commit].append(mention)
    past = PastCode(checkout.history, (word for waiting in due.values() for one in waiting for word in one.spellings))
    for commit, waiting in due.items():
        lines = past.places(commit, {word for mention in waiting for word in mention.spellings})
        for mention in waiting:
            places = sorted({(file, word) for word in mention.spellings for file, _ in lines.get(word, [])})
            yield from _removed(mention, commit, places, past, checkout)


def _removed(
    mention: _Mention, commit: Commit, places: list[tuple[str, str]], past: PastCode, checkout: CheckoutTree
) -> Iterator[Finding]:
    """Yield an error if one of the places, each a file and a spelling, defined the name at the commit."""
    for file, word in places:
        if mention.kind == "flag" and word.isalpha() and not _names_program(mention.passage, file):
            continue  # many programs have a --verbose
        if (mention.kind == "flag" or not is_test(file)) and mention.is_defined_in(checkout.at(commit).text(file)):
            for _, cause in past.losses({word: [commit]}).values():
                message = f"the {mention.kind} {mention.written} is no longer in the project"
                yield mention.passage.stale("missing", mention.written, message, f"{file} had it until {cause}", cause)
            return


def _names_program(passage: MemoryPassage, file: str) -> bool:
    """Return True if the line, or what introduces it, has a word of the file's path that may name its program."""
    line = passage.line
    around = " ".join((line.text, line.lead, *line.headings[-1:])).lower()
    parts = set(re.findall(r"[\w-]{3,}", posixpath.splitext(file.lower())[0])) - {"src", "lib", "main", "index"}
    return not parts.isdisjoint(re.findall(r"[\w-]{3,}", around))


def _mentions(passage: MemoryPassage) -> Iterator[_Mention]:
    text, is_code = passage.text, passage.line.block == "code"
    if is_code and passage.line.language not in _SHELLS:
        return
    marked = [text] if is_code else [one or other for one, other in _MARKED.findall(text)]
    yield from (_Mention(passage, "flag", match[0]) for match in _FLAG.finditer(text))
    yield from (_Mention(passage, "command", name) for code in marked for name in _COMMAND.findall(code))


def unspelled(words: set[str], checkout: CheckoutTree, folder: str = "") -> set[str]:
    """Return the lower-case words that are part of no file's code or name in the folder, in any case."""
    left = absent((word.encode() for word in words), map(_spelt, checkout.names_and_code(folder)))
    return set() if checkout.history.left_out else {word.decode() for word in left}


def _spelt(code: bytes) -> bytes:
    """Return the code in lower case. Clap and Typer make flags of names with underscores, so those are added."""
    makes_flags = b"#[arg(" in code or b"import typer" in code
    return (code + code.replace(b"_", b"-") if makes_flags else code).lower()
