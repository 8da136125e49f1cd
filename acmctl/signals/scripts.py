"""The files that a shell line may have written, in ways that do not show which lines changed."""

import re
from collections.abc import Iterator

from acmctl.signals.shell import Command, resolve, split

_IN_PLACE = re.compile(r"-[a-zA-Z]*i|--in-place|--write$|--fix$|-w$|inplace$")
_EDITORS = ("sed", "perl", "ruby", "awk", "gawk", "yq", "prettier", "eslint", "ruff", "gofmt", "npx", "clang-format")
_REWRITERS = (
    ("tee",), ("rm",), ("mv",), ("patch",), ("truncate",), ("black",), ("rustfmt",), ("ruff", "format"),
    ("git", "checkout"), ("git", "restore"), ("git", "mv"), ("git", "rm"),
)  # fmt: skip
_WRITES = re.compile(r"\.write(?:_text|_bytes|lines)?\(|writeFile|\.dump\(|inplace=True|File\.write")
_QUOTED_PATH = re.compile(r"""['"]([\w./@~-]{1,300}\.\w{1,10})\\?['"]""")
_PATCHED = re.compile(r"^\+\+\+ (?:b/)?(\S+)", re.MULTILINE)


def files_written(line: str) -> set[str]:
    """Return the paths that a shell line redirects to, patches, edits or removes.

    If the line holds a script that writes files, every quoted path in the line counts too.
    """
    paths = {resolve(command.folder, path) for command in split(line) for path in _targets(command) if path}
    return paths.union(_PATCHED.findall(line), _QUOTED_PATH.findall(line) if _WRITES.search(line) else ())


def _targets(command: Command) -> Iterator[str]:
    """Yield the paths that one command may change. An empty string stands for no redirection."""
    yield command.writes
    in_place = command.words[0] in _EDITORS and any(map(_IN_PLACE.match, command.words[1:]))
    if in_place or any(command.starts(*words) for words in _REWRITERS):
        yield from command.operands()
    elif command.starts("cp"):
        yield from command.operands()[-1:]
