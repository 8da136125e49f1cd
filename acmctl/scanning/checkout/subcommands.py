"""Finds subcommands of one word, such as `shop export`, that the project's own program once had and now lacks."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.command_definitions import SUBCOMMAND_DEFINITION
from acmctl.scanning.checkout.declarations import parse_fields, table_at
from acmctl.scanning.checkout.file_kinds import is_program, is_test
from acmctl.scanning.checkout.manifests import Manifests
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.scanned_line import ScannedLine
from acmctl.scanning.checkout.tree import CheckoutTree

_CALL = re.compile(r"(?:^[\s$]*|\b(?:run|npx|exec|uvx) )(?:\./)?([a-z][\w-]+)((?: [a-z]{2,}(?![\w./:=-])){1,2})")


def stale_subcommands(lines: Sequence[ScannedLine], manifests: Manifests) -> Iterator[Finding]:
    """Yield an error for each call of one of the project's programs with a subcommand that has been removed."""
    checkout = manifests.checkout
    calls = [
        (one, call)
        for one in lines
        if not one.parsed.is_sample
        for code in one.code_spans
        for call in _CALL.findall(code)
    ]
    programs = _installed_programs(manifests) if calls and checkout.has_git else set()
    calls = [(line, (program, *words.split())) for line, (program, words) in calls if program in programs]
    defined = _defined_subcommands({word for _, call in calls for word in call[1:]}, checkout)
    # Where none is found, the program has changed to a library that is not known here.
    for line, call in calls if defined else ():
        depth = next((at for at in range(1, len(call)) if call[at] not in defined), 0)
        written = " ".join(call[: depth + 1])
        if depth and not line.calls_past_or_banned(written):
            yield from _error_if_removed(line, written, call[depth], checkout)


def _error_if_removed(line: ScannedLine, written: str, word: str, checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield an error if the subcommand `word`, in the call `written`, was defined when the line was written."""
    for commit in line.written_at(written, checkout)[:1]:
        held = {file for file, _ in PastCode(checkout.history, [word]).occurrences(commit, [word]).get(word, [])}
        files = sorted(file for file in held if not is_test(file) and _is_defined_in(word, [file], checkout.at(commit)))
        if not files or _may_still_exist(word, files, checkout):
            return
        if cause := line.commit_that_outdated(written, checkout, partial(_is_defined_in, word, files), files):
            message = f"the command {written} is no longer in the project"
            yield line.error("missing", written, message, f"{files[0]} had it until {cause}", cause)


def _may_still_exist(word: str, former_files: list[str], checkout: CheckoutTree) -> bool:
    """Return True if the word may now be an alias, or be defined elsewhere in a way that is not known here.

    It is enough that a file which had it, or any code about commands, quotes the word or is named for it.
    """
    quotes = re.compile(rf"""["']{word}["']|["'`]{word} [<\[]""").search
    is_named = re.compile(rf"/{word}[./]").search
    code = (path for path in checkout.files if is_program(path))
    about_commands = (path for path in code if re.search(r"(?i)command|\b(?:cmd|cli)\b", path))
    return any(
        is_named(path) or quotes(checkout.text(path))
        for path in (*former_files, *about_commands)
        if path in checkout.files
    )


def _is_defined_in(word: str, files: list[str], tree: CheckoutTree) -> bool:
    """Return True if one of the files defines the subcommand `word` in that tree."""
    return any(re.search(SUBCOMMAND_DEFINITION.replace("NAME", word), tree.text(file)) for file in files)


def _defined_subcommands(words: set[str], checkout: CheckoutTree) -> set[str]:
    """Return those of the words that the code now defines as commands."""
    pattern = re.compile(SUBCOMMAND_DEFINITION.replace("NAME", "([a-z]+)").encode())
    found: set[str] = set()
    for code in checkout.paths_and_code() if words else ():
        if any(sign in code for sign in (b"ommand", b"add_parser", b"add_typer", b"group(")):
            found.update(b"".join(names).decode() for names in pattern.findall(code))
        if words <= found:
            break
    return words & found


def _installed_programs(manifests: Manifests) -> set[str]:
    """Return the names of the programs that the project installs."""
    checkout = manifests.checkout
    names = {path.split("/")[-2] for path in checkout.files if re.search(r"(?:^|/)cmd/[^/]+/main\.go$", path)}
    for path in manifests.paths:
        if posixpath.basename(path) in ("package.json", "pyproject.toml"):
            fields = parse_fields(path, checkout.text(path))
            names.update(table_at(fields, "bin"), table_at(fields, "project", "scripts"))
            names.update([str(fields.get("name")).rpartition("/")[2]] * isinstance(fields.get("bin"), str))
        elif path == "go.mod":
            names.update(re.findall(r"(?m)^module \S*?([\w-]+)(?:/v\d+)?\s*$", checkout.text(path)))
    return names
