"""A quick test of whether a line of memory may name anything that a diff removed. In doubt, it says yes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from acmctl.scanning.checkout.file_kinds import is_code
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.diffs import FileDiff
from acmctl.scanning.memories import SHELL_LANGUAGES

_NAME = re.compile(r"[^\W\d]\w*(?:[-:]\w+)*")
_WORD = re.compile(r"[^\W\d]\w*")
_VERSION = re.compile(r"\d+(?:\.\d+){0,2}")
_LIST_NUMBER = re.compile(r"^[\s#]*\d+[.)] ")
_MARKED_AS_NAME = re.compile(r"`[^`]+`|\*\*[^*]+\*\*|(?<!\S)\S*(?:[\d_/]|\w[.-]\w|[A-Za-z][A-Z]|--\w)\S*")
"""Text in backticks or bold, and words that are not spelt like English, such as `dry_run`."""
_COMPOUND = re.compile(r"\w[_-]\w|[A-Za-z0-9][A-Z]")
_MAY_HOLD_COMMANDS = (*SHELL_LANGUAGES, "text", "fish", "bat", "cmd")
_MANIFEST = re.compile(
    r"(?i)(?:^|/)(?:[^./]*|\.[^/]*|dockerfile[^/]*|cmakelists\.txt|requirements[^/]*|setup\.py|package\.swift)$"
    r"|\.(?:json|toml|ya?ml|xml|lock|mod|mk|gradle|kts|sbt|exs|cfg|ini|cmake|properties|gemspec|\w*proj|props)$"
)
"""Files that name tools, tasks and dependencies, of which a line may speak in plain words."""


class LostNames:
    """The names and versions that some diffs took out of paths, manifests and code."""

    def __init__(self, diffs: Iterable[FileDiff], checkout: CheckoutTree) -> None:
        self._from_paths: set[str] = set()
        self._from_manifests: set[str] = set()
        self._from_code: set[str] = set()
        for diff in diffs:
            if diff.old_path and diff.old_path != diff.new_path:
                self._from_paths.update(_path_names(diff.old_path, checkout.root))
            if not diff.removed or not is_code(diff.old_path):
                continue
            before, after = "\n".join(diff.removed), "\n".join(diff.added)
            if _MANIFEST.search(diff.old_path):
                lost = Counter(_NAME.findall(before)) - Counter(_NAME.findall(after))
                self._from_manifests |= _normalized_names(" ".join(lost)) | set(
                    _count_versions(before) - _count_versions(after)
                )
            elif gone := _normalized_names(before) - _normalized_names(after):
                self._from_code |= gone - _normalized_names(checkout.text(diff.new_path) if diff.new_path else "")

    def may_be_named_in(self, text: str, language: str | None = None) -> bool:
        """Return True if the line may speak of a lost name. `language` is that of its code block, if it is in one."""
        names = _normalized_names(text)
        if names & self._from_paths:
            return True
        if (names | _count_versions(_LIST_NUMBER.sub("", text)).keys()) & self._from_manifests:
            return True
        if not names & self._from_code:
            return False
        if language is None:
            text = " ".join(_MARKED_AS_NAME.findall(text))
        elif language not in _MAY_HOLD_COMMANDS:  # in a program, a plain word is most often a keyword or a variable
            text = " ".join(filter(_COMPOUND.search, _NAME.findall(text)))
        return bool(_normalized_names(text) & self._from_code)


def _normalized_names(text: str) -> set[str]:
    """Return the names in the text and the words of those, spelt so that `dry-run` and `dryRun` are one."""
    found = {*_NAME.findall(text), *_WORD.findall(text)}
    return {name.lower().replace("-", "").replace("_", "") for name in found}


def _count_versions(text: str) -> Counter[str]:
    """Return how often each version occurs in the text. Version 3.12.1 also counts as 3.12 and as 3."""
    numbers = (version.split(".") for version in _VERSION.findall(text))
    return Counter(".".join(parts[: end + 1]) for parts in numbers for end in range(len(parts)))


def _path_names(path: str, root: Path) -> Iterator[str]:
    """Yield the leading name in a removed file's name, and in the name of each folder above it that is gone too."""
    file = PurePosixPath(path)
    for part in (file.name, *(folder.name for folder in file.parents if not (root / folder).exists())):
        if first := _NAME.search(part):
            yield max(_normalized_names(first[0]), key=len)
