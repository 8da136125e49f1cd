"""Finds identifiers that the code defined when a line of memory named them, and that are gone now."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.definitions import defines_identifier
from acmctl.scanning.checkout.file_kinds import is_test
from acmctl.scanning.checkout.history import Commit, first_and_last
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.scanned_line import ScannedLine
from acmctl.scanning.checkout.tree import CheckoutTree

_IDENTIFIER = re.compile(r"(?<![\w/<{$*-])[A-Za-z_]\w{3,79}(?![\w/*>-]|\.[a-z]{1,4}\b(?!\()|\{)", re.ASCII)
_COMPOUND = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_[A-Za-z]")  # a single word is as likely English
_CODE_LIKE = re.compile(r"^[a-z]+[A-Z][a-z]|_|[a-z][A-Z][a-z]+[A-Z]")  # unlike a product's name, such as GitHub
_LOCAL_DECLARATION = re.compile(r"\b(?:const|let|var|function|def) +([a-z]\w*)|(\w+) *:=")
_SHELL_VARIABLE = re.compile(r"""^\s*(\w+)="?\$\(""")  # it keeps a command's output for the next step
_PARAMETERS = re.compile(r"\b(?:function|def|fn|func)\b[^(]*\(([^)]*)|\(([^()]*)\)(?:: [^=]+)? *=>")
_ARGUMENTS = re.compile(r"(?<=\w)\([a-z]\w*(?:, [a-z]\w*)*\)")  # a sentence makes these up to show a call
_MOVED_TO_OTHER_REPOSITORY = re.compile(
    r"(?i)\b(?:extract|mov|split|migrat)\w* .*\b(?:repo|repository|submodule|upstream|(?:external|standalone) \w+)\b"
)
_BOLD = re.compile(r"\*\*([\w.:()]+)\*\*")

_Mention = tuple[ScannedLine, str]


def stale_symbols(lines: Sequence[ScannedLine], checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield a finding for each identifier in the lines that the code once defined and no longer contains."""
    if not checkout.has_git:
        return
    mentions = list(_identifier_mentions(lines))
    missing = checkout.missing_words(name for _, name in mentions)
    absent = [(line, name) for line, name in mentions if name in missing and not line.calls_past_or_banned(name)]
    with ThreadPoolExecutor(4) as pool:  # each memory file costs git a walk through the history
        histories = pool.map(lambda mention: mention[0].written_at(mention[1], checkout), absent)
        claims = [(line, name, commits) for (line, name), commits in zip(absent, histories, strict=True)]
    written: dict[str, list[Commit]] = {}
    for _, name, written_at in claims:
        written.setdefault(name, []).extend(first_and_last(written_at))
    lost = PastCode(checkout.history, written).find_removals(written, defines_identifier)
    for line, name, written_at in claims:
        if name not in lost or not written_at:
            continue
        file, cause = lost[name]
        # Another line with the name may have given the proof, while this one came after the loss.
        if not checkout.history.precedes(written_at[0], cause) or not line.is_outdated_by(cause):
            continue
        if _is_coincidence(line, name, file):
            continue
        message, evidence = f"{name} is no longer in the code", f"it was in {file} until {cause}"
        is_example = line.gives_as_example(name) or line.is_in_example_block  # which holds with any name
        # Code that left for another repository keeps its names. A line that the removal rewrote tells of it.
        if is_example or _MOVED_TO_OTHER_REPOSITORY.search(cause.subject) or cause in written_at:
            yield line.note("missing", name, message, evidence)
        else:
            yield line.error("missing", name, message, evidence, cause)


def _is_coincidence(line: ScannedLine, name: str, file: str) -> bool:
    """Return True if the line and the `file` that once held the name probably both took it from another project."""
    if file.startswith(".") and "/" in file:
        return not name.isupper()  # a workflow or a hook defines variables, and its other names are those of its tools
    if not is_test(file) or name.lower().startswith("test"):
        return False
    # A test sets other programs' variables, and gives its helpers everyday names. Its types are its own.
    return line.in_code_block or not re.match(r"[A-Z][a-z]", name)


def _identifier_mentions(lines: Sequence[ScannedLine]) -> Iterator[_Mention]:
    """Yield each line with each identifier in it that may be the project's.

    A name counts once in all of a file's code blocks, and not at all if those blocks declare it themselves.
    """
    code = [line for line in lines if line.in_code_block]
    listed = {(line.file, one or other) for line in code for one, other in _LOCAL_DECLARATION.findall(line.text)}
    for line in code:
        parameters = " ".join(map("".join, _PARAMETERS.findall(line.text)))
        listed.update((line.file, name) for name in re.findall(r"\b[a-z_]\w*", parameters))
    variables = {(line.file, name) for line in code for name in _SHELL_VARIABLE.findall(line.text)}
    for line in lines:
        for name in _identifiers_in(line):
            if (line.file, name) in variables:
                continue
            if not line.in_code_block:
                yield line, name
            elif (line.file, name) not in listed:
                listed.add((line.file, name))
                yield line, name


def _identifiers_in(line: ScannedLine) -> list[str]:
    """Return the names of several words in the line, such as `load_user`, that are marked as code or look like it."""
    marked = " ".join((*line.code_spans, *_BOLD.findall(line.text))) if not line.in_code_block else ""
    text = _BOLD.sub(r" \1 ", line.text)
    names = dict.fromkeys(_IDENTIFIER.findall(text if line.in_code_block else _ARGUMENTS.sub("()", text)))
    return [name for name in names if _COMPOUND.search(name) and (name in marked or _CODE_LIKE.search(name))]
