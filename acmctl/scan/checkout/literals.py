"""Flags, commands and dependencies that the project defined when their line was written, and now spells nowhere."""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from acmctl.scan.checkout.declarations import canonical, declared, is_lock
from acmctl.scan.checkout.history import Commit, is_test
from acmctl.scan.checkout.manifests import Manifests
from acmctl.scan.checkout.mentions import MemoryPassage
from acmctl.scan.checkout.tree import CheckoutTree
from acmctl.scan.findings import ScanFinding

_FLAG = re.compile(r"(?<![\w(-])--([a-z][A-Za-z0-9]*(?:-[a-z0-9]+)*)(?![\w*{<-])")
_COMMAND = re.compile(r"^[\s$]*(?:[a-z./][\w./-]* ){0,3}?([a-z][a-z0-9]*(?:[:-][a-z0-9]+)+)(?=$| )")
"""A program or subcommand of several words. A single word is found somewhere in any code."""
_SHELLS = ("", "sh", "bash", "shell", "zsh", "console", "powershell")
_PACKAGE = re.compile(r"(?<![\w./@-])@?[A-Za-z][\w-]{2,}(?:[./][\w-]+)*")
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
    kind: Literal["flag", "command", "dependency"]
    written: str

    @property
    def word(self) -> str:
        """What code must spell, in any case, while the name is in use."""
        return re.sub(r"^--(?:no-)?|\.js$", "", self.written.lower())

    @property
    def spellings(self) -> set[str]:
        name = self.written.removeprefix("--")
        return {name, name.replace("-", "_")} if self.kind == "flag" else {name, name.lower()}

    def is_defined_in(self, path: str, text: str) -> bool:
        if self.kind == "dependency":
            name = canonical(self.written)
            return not is_lock(path) and any(name in (one, *one.split("/")) for one in declared(path, text))
        names = f"(?:{'|'.join(map(re.escape, sorted(self.spellings)))})"
        return bool(re.search(_DEFINITIONS[self.kind].replace("NAME", names), text, re.MULTILINE))


def stale_literals(passages: Sequence[MemoryPassage], manifests: Manifests) -> Iterator[ScanFinding]:
    checkout = manifests.checkout
    if not checkout.has_git:
        return
    mentions = [mention for passage in passages for mention in dict.fromkeys(_mentions(passage))]
    absent = _absent({mention.word for mention in mentions}, checkout)
    mentions = _worth_asking([mention for mention in mentions if mention.word in absent], manifests)
    due: defaultdict[Commit, list[_Mention]] = defaultdict(list)
    for mention in mentions:
        passage, written = mention.passage, mention.written
        if not passage.disowns(written) and not passage.negates(written):
            for commit in passage.writings(written, checkout)[-1:]:
                due[commit].append(mention)
    for commit, waiting in due.items():
        lines = checkout.history.grep(commit, {word for mention in waiting for word in mention.spellings})
        for mention in waiting:
            places = sorted({(file, word) for word in mention.spellings for file, _ in lines.get(word, [])})
            yield from _removed(mention, commit, places, checkout)


def _worth_asking(mentions: list[_Mention], manifests: Manifests) -> list[_Mention]:
    """Leave out the supposed dependencies that no manifest above their line ever lost, which is nearly all."""
    checkout = manifests.checkout
    folders = {folder for one in mentions if one.kind == "dependency" for folder in one.passage.folders}
    paths = [path for path in manifests.paths if posixpath.dirname(path) in folders]
    if not paths or not checkout.history.head:
        return [mention for mention in mentions if mention.kind != "dependency"]
    committed = (checkout.at(checkout.history.head).text(path) for path in paths)
    log = checkout.history._log("-p", "-U0", "--no-color", "--", *(f":(literal){path}" for path in paths))
    former = "\n".join((*(patch for _, patch in log), *committed)).lower()
    return [mention for mention in mentions if mention.kind != "dependency" or mention.word in former]


def _removed(
    mention: _Mention, commit: Commit, places: list[tuple[str, str]], checkout: CheckoutTree
) -> Iterator[ScanFinding]:
    """Yield an error if one of the places, each a file and a spelling, defined the name at the commit."""
    for file, word in places:
        if (mention.kind == "flag" or not is_test(file)) and mention.is_defined_in(
            file, checkout.at(commit).text(file)
        ):
            for _, cause in checkout.history.loss_of_words({word: [commit]}).values():
                message = f"the {mention.kind} {mention.written} is no longer in the project"
                yield mention.passage.stale("missing", mention.written, message, f"{file} had it until {cause}", cause)
            return


def _mentions(passage: MemoryPassage) -> Iterator[_Mention]:
    text, is_code = passage.text, passage.line.block == "code"
    if is_code and passage.line.language not in _SHELLS:
        return
    marked = [text] if is_code else [one or other for one, other in _MARKED.findall(text)]
    yield from (_Mention(passage, "flag", match[0]) for match in _FLAG.finditer(text))
    yield from (_Mention(passage, "command", name) for code in marked for name in _COMMAND.findall(code))
    for name in () if is_code else _PACKAGE.findall(text):
        if (not name.islower() or "/" in name or name in marked) and f"{name}'s" not in text:
            yield _Mention(passage, "dependency", name)


def _absent(words: set[str], checkout: CheckoutTree) -> set[str]:
    """Return the words that are part of no file's code or name, in any case."""
    from ahocorasick_rs import BytesAhoCorasick

    left = {word.encode() for word in words}
    searched: list[bytes] = []
    for code in itertools.chain(["\n".join(checkout.files).encode(errors="replace")], checkout.code()):
        if not left:
            break
        if not searched or len(left) < len(searched) * 0.8:  # words that were found would only slow the search
            searched = list(left)
            search = BytesAhoCorasick(searched).find_matches_as_indexes
        if b"#[arg(" in code or b"import typer" in code:  # these make flags of names with underscores
            code += code.replace(b"_", b"-")
        left.difference_update(searched[index] for index, _, _ in search(code.lower(), overlapping=True))
    return set() if checkout.history.left_out else {word.decode() for word in left}
