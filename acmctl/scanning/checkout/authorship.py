"""Finds the commits that wrote a line of a rules file, through its rewordings and its moves between files."""

import re
from functools import lru_cache

from acmctl.base import git
from acmctl.scanning.checkout.history import PATCH_OPTIONS, Commit, GitHistory
from acmctl.scanning.checkout.words import whole_word

_MARKDOWN_FILES = ("*.md", "*.mdc", "*.cursorrules", "*.clinerules", "*.windsurfrules")
_RULES_FILES = ("*AGENTS.md", "*CLAUDE.md", "*GEMINI.md", "*instructions.md", *_MARKDOWN_FILES[1:])
_OLD_PATH = re.compile(r"^--- a/([^\t\n]+)", re.MULTILINE)


def commits_that_wrote(history: GitHistory, file: str, name: str, line: str) -> list[Commit]:
    """Return the commits that wrote the line, or an earlier wording of it with the name, the oldest first.

    The line is followed into the file that it was moved or copied from. Other sentences with the name do not count.
    """
    whole = whole_word(name)
    wordings = [_words(line.replace(name, " "))]

    def rewordings(patch: str, sign: str) -> list[str]:
        """Return the patch's added ("+") or removed ("-") lines that reword the line, and remember their words."""
        rows = [row[1:] for row in patch.split("\n") if name in row and row[0] == sign and row[:3] != sign * 3]
        words = {row: _words(row.replace(name, " ")) for row in rows if whole.search(row)}
        alike = [row for row in words if any(_is_rewording(words[row], known) for known in wordings)]
        wordings.extend(words[row] for row in alike if words[row] not in wordings)
        return alike

    found: list[Commit] = []
    path, start = file, "HEAD"
    while path:
        oldest = ""
        for commit, patch in history.patches([path], start):
            text = patch.replace("\0", "")  # UTF-16 pads each letter
            if name in text and (rows := rewordings(text, "+")):
                found.append(commit)
                oldest = rows[0].strip()
        if not oldest or not found[-1].parents:
            break
        start = found[-1].parents[0]
        log = history.log("--no-walk", "--diff-filter=DMT", *PATCH_OPTIONS, found[-1].id, "--", *_MARKDOWN_FILES)
        patches = (patch for _, all_files in log for patch in all_files.split("\ndiff --git ") if name in patch)
        moved = (old[1] for patch in patches if rewordings(patch, "-") and (old := _OLD_PATH.search(patch)))
        path = next(moved, "") or _copied_from(history, oldest, start)
    return found[::-1]


def _copied_from(history: GitHistory, line: str, commit_id: str) -> str:
    """Return a rules file that held the very line at the commit, or an empty text."""
    options = ("-z", "-I", "--no-color", "--no-line-number", "--no-column")
    return _file_of_each_line(history.output("grep", *options, "-e", ".", commit_id, "--", *_RULES_FILES)).get(line, "")


@lru_cache(maxsize=16)
def _file_of_each_line(printed: bytes) -> dict[str, str]:
    """Return, for each line of text in the output of `git grep`, the first file that has it."""
    rows = (row.partition("\0") for row in reversed(git.decode(printed).split("\n")))
    return {text.strip(): place.partition(":")[2] for place, _, text in rows}


def _words(line: str) -> frozenset[str]:
    """Return the set of words in a line, in lower case and without numbers."""
    return frozenset(re.findall(r"[^\W\d]+", line.lower()))


def _is_rewording(one: frozenset[str], other: frozenset[str]) -> bool:
    """Return True if two lines, given as sets of words, share at least half of the words of the shorter one."""
    return len(one & other) * 2 >= min(len(one), len(other))
