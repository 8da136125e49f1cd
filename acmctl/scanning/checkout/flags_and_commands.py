"""Finds command-line flags, and commands such as `db:migrate`, that the project once defined and no longer has."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.command_definitions import FLAG_OR_COMMAND_DEFINITION
from acmctl.scanning.checkout.file_kinds import is_test
from acmctl.scanning.checkout.history import Commit
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.scanned_line import ScannedLine
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.memories import SHELL_LANGUAGES

_FLAG = re.compile(r"(?<![\w(-])--([a-z][A-Za-z0-9]*(?:-[a-z0-9]+)*)(?![\w*{<-])")
_COMMAND = re.compile(r"^[\s$]*(?:[a-z./][\w./-]* ){0,3}?([a-z][a-z0-9]*(?:[:-][a-z0-9]+)+)(?=$| )")
"""A program or subcommand of several words. A single word is found somewhere in any code."""
_MARKED = re.compile(r"`([^`]+)`|\*\*([^*]+)\*\*")


@dataclass(frozen=True)
class _Mention:
    """A flag or a command that a line of memory names."""

    line: ScannedLine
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
        return bool(re.search(FLAG_OR_COMMAND_DEFINITION[self.kind].replace("NAME", names), text, re.MULTILINE))


def stale_flags_and_commands(lines: Sequence[ScannedLine], checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield an error for each flag or command in the lines that the project defined then and contains nowhere now."""
    if not checkout.has_git:
        return
    mentions = [mention for line in lines for mention in dict.fromkeys(_flags_and_commands_in(line))]
    gone = checkout.missing_substrings({mention.word for mention in mentions})
    by_commit: defaultdict[Commit, list[_Mention]] = defaultdict(list)
    for mention in mentions:
        line, written = mention.line, mention.written
        if mention.word in gone and not line.calls_past_or_banned(written) and not line.negates(written):
            for commit in line.written_at(written, checkout)[-1:]:
                by_commit[commit].append(mention)
    past = PastCode(
        checkout.history, (word for waiting in by_commit.values() for one in waiting for word in one.spellings)
    )
    for commit, waiting in by_commit.items():
        found = past.occurrences(commit, {word for mention in waiting for word in mention.spellings})
        for mention in waiting:
            places = sorted({(file, word) for word in mention.spellings for file, _ in found.get(word, [])})
            yield from _error_if_once_defined(mention, commit, places, past, checkout)


def _error_if_once_defined(
    mention: _Mention, commit: Commit, places: list[tuple[str, str]], past: PastCode, checkout: CheckoutTree
) -> Iterator[Finding]:
    """Yield an error if one of the places, each a file and a spelling, defined the name at the commit."""
    for file, word in places:
        if mention.kind == "flag" and word.isalpha() and not _names_program(mention.line, file):
            continue  # many programs have a --verbose
        if (mention.kind == "flag" or not is_test(file)) and mention.is_defined_in(checkout.at(commit).text(file)):
            for _, cause in past.find_removals({word: [commit]}).values():
                message = f"the {mention.kind} {mention.written} is no longer in the project"
                yield mention.line.error("missing", mention.written, message, f"{file} had it until {cause}", cause)
            return


def _names_program(line: ScannedLine, file: str) -> bool:
    """Return True if a word of the file's path, which may be its program's name, is in the line or its context."""
    around = " ".join((line.parsed.text, line.parsed.lead, *line.parsed.headings[-1:])).lower()
    parts = set(re.findall(r"[\w-]{3,}", posixpath.splitext(file.lower())[0])) - {"src", "lib", "main", "index"}
    return not parts.isdisjoint(re.findall(r"[\w-]{3,}", around))


def _flags_and_commands_in(line: ScannedLine) -> Iterator[_Mention]:
    """Yield the flags and the commands of several words in the line.

    Code in other languages than a shell's has none.
    """
    text = line.text
    if line.in_code_block and line.parsed.language not in SHELL_LANGUAGES:
        return
    marked = [text] if line.in_code_block else [one or other for one, other in _MARKED.findall(text)]
    yield from (_Mention(line, "flag", match[0]) for match in _FLAG.finditer(text))
    yield from (_Mention(line, "command", name) for code in marked for name in _COMMAND.findall(code))
