"""Decides which files a scan leaves out: third-party files, and those that the policy names."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from acmctl.base.errors import AcmError
from acmctl.base.files import read_text
from acmctl.scanning.clients import names_a_publisher
from acmctl.trace.jsontext import text_at

_THIRD_PARTY_FOLDERS = {
    *(".venv", "venv", "site-packages", "node_modules", "bower_components", "Pods"),
    *("vendor", "vendored", "_vendor", "third_party", "third-party", "thirdparty", "3rdparty"),
    *("testdata", "fixtures", "__fixtures__"),
}
_SAMPLE_FOLDERS = {"evals", "examples", "templates", "assets"}
"""In a skill, these hold made-up input and output, which says nothing of the project."""


class Exclusions:
    """The files and folders below `root` that a scan leaves out.

    The policy's patterns override the defaults, so a pattern with `!` brings a folder back.
    """

    def __init__(self, root: Path, patterns: Sequence[str]) -> None:
        self._root = root
        self._patterns = GitIgnoreSpec.from_lines(patterns)

    def excludes_file(self, path: Path) -> bool:
        """Return True if the policy's patterns exclude the file."""
        return bool(self._policy_excludes(path, ""))

    def excludes_folder(self, path: Path) -> bool:
        """Return True if the policy excludes the folder, or if it holds third-party files or a skill's samples."""
        if (excluded := self._policy_excludes(path, "/")) is not None:
            return excluded
        if path.name in _SAMPLE_FOLDERS and self._lies_in_a_skill(path):
            return True
        return path.name in _THIRD_PARTY_FOLDERS or (path.parent.name == "skills" and self._is_installed_skill(path))

    def _policy_excludes(self, path: Path, ending: str) -> bool | None:
        """Return whether the policy excludes the path, or None if no pattern matches. `ending` is "/" for a folder."""
        if not (self._patterns and path.is_relative_to(self._root)):
            return None
        return self._patterns.check_file(path.relative_to(self._root).as_posix() + ending).include

    def _lies_in_a_skill(self, path: Path) -> bool:
        """Return True if a folder above the path has a SKILL.md.

        One at the root counts only for its direct children.
        """
        above = [path.parent, *(folder for folder in path.parents if self._root in folder.parents)]
        return any((folder / "SKILL.md").is_file() for folder in above)

    def _is_installed_skill(self, folder: Path) -> bool:
        """Return True if a lock file says where the skill came from, or if it has a licence or source of its own."""
        with contextlib.suppress(AcmError, ValueError, RecursionError):
            lock = json.loads(read_text(self._root / "skills-lock.json"))
            if source_type := text_at(lock, "skills", folder.name, "sourceType"):
                return source_type != "local"
        skill = folder / "SKILL.md"
        return skill.is_file() and (any(folder.glob("LICEN[CS]E*")) or names_a_publisher(skill))
