"""Searches the code of earlier commits for words that are gone now, and finds the commits that removed them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from acmctl.base import git
from acmctl.scanning.checkout.file_kinds import is_code, is_test
from acmctl.scanning.checkout.history import GIT_TIMEOUT, UNCOMMITTED, Commit, GitHistory
from acmctl.scanning.checkout.words import BINARY_CHECK_BYTES, LARGEST_FILE, WordSearch, whole_word

_MOST_PATHS = 200  # on one command line


class PastCode:
    """A search of earlier commits for some words. It reads a version of a file once, however many commits have it."""

    def __init__(self, history: GitHistory, words: Iterable[str], reads: Callable[[str], object] = is_code) -> None:
        """Prepare a search for the words, in the files whose paths `reads` accepts."""
        self._history, self._reads = history, reads
        self._patterns = {word: whole_word(word) for word in words}
        self._search = WordSearch(word.encode() for word in self._patterns)
        self._lines: dict[str, list[str]] = {}
        """For each blob that was read, its lines that may hold one of the words."""

    def occurrences(self, commit: Commit, words: Collection[str]) -> dict[str, list[tuple[str, str]]]:
        """Return, for each of the words, the files and lines that held it at the commit.

        Files that have not changed since are skipped, because the callers look only for words that are gone now.
        """
        files = dict(self._changed_files(commit)) if words else {}
        self._read_blobs([blob for blob in dict.fromkeys(files.values()) if blob not in self._lines])
        found = defaultdict(list)
        for file, blob in files.items():
            for line in self._lines.get(blob, ()):
                for word in words:
                    if word in line and self._patterns[word].search(line):
                        found[word].append((file, line))
        return found

    def find_removals(
        self, written: Mapping[str, Sequence[Commit]], counts: Callable[[str, str, str], bool] = lambda *_: True
    ) -> dict[str, tuple[str, Commit]]:
        """Return, for each word, a file that once held it and the commit that removed its last use.

        `written` gives the commits at which to look for each word, and a word that is found at none is left out.
        `counts` takes a word, a file and a line, and says whether that occurrence counts.
        """
        to_search: defaultdict[Commit, set[str]] = defaultdict(set)
        for word, commits in written.items():
            for commit in commits:
                to_search[commit].add(word)
        lost: dict[str, tuple[str, Commit]] = {}
        searched: defaultdict[Commit, set[str]] = defaultdict(set)
        while to_search:
            commit = min(to_search, key=lambda commit: commit.time)
            words = to_search.pop(commit) - searched[commit]
            words = {word for word in words if word not in lost or lost[word][1] == commit}
            searched[commit] |= words
            for word, lines in self.occurrences(commit, sorted(words)).items():
                counted = [file for file, line in lines if word in lost or counts(word, file, line)]
                if not counted:
                    continue
                files = list(dict.fromkeys(file for file, _ in lines))[:_MOST_PATHS]
                pattern = f"(^|[^[:alnum:]_]){_escape(word)}([^[:alnum:]_]|$)"
                loss = self._history.last_change_of_matches(pattern, files, since=commit) or UNCOMMITTED
                lost[word] = min(counted, key=is_test), loss
                if loss.id:
                    to_search[loss].add(word)  # by then it may have spread to other files
        return lost

    @cached_property
    def _unchanged(self) -> set[str]:
        """The entries of HEAD whose files the working tree holds as they were committed."""
        history = self._history
        changed = history.sparse_omitted.union(history.edited)
        entries = history.tree_entries(history.head) if history.head else []
        return {entry for entry in entries if entry.partition("\t")[2] not in changed}

    def _changed_files(self, commit: Commit) -> Iterator[tuple[str, str]]:
        """Yield the path and the blob of each file of code that has changed since the commit."""
        for entry in self._history.tree_entries(commit):
            if entry not in self._unchanged and entry.startswith("100"):  # the mode of a regular file
                about, _, path = entry.partition("\t")
                if self._reads(path):
                    yield path, about.rpartition(" ")[2]

    def _read_blobs(self, blobs: list[str]) -> None:
        """Read the blobs from git, and keep the lines of each that hold one of the words."""
        try:
            for blob, content in git.blobs(self._history.root, blobs, GIT_TIMEOUT) if blobs else ():
                is_text = len(content) <= LARGEST_FILE and b"\0" not in content[:BINARY_CHECK_BYTES]
                self._lines[blob] = list(self._matching_lines(content)) if is_text else []
        except OSError as error:
            self._history.failure = self._history.failure or str(error)

    def _matching_lines(self, content: bytes) -> Iterator[str]:
        """Yield each line of the content that holds one of the words, even as part of a longer word."""
        end = 0
        for at, _ in self._search.spans(content):
            if at >= end:
                end = found if (found := content.find(b"\n", at)) >= 0 else len(content)
                yield git.decode(content[content.rfind(b"\n", 0, at) + 1 : end])


def _escape(word: str) -> str:
    """Return the POSIX regular expression that matches the word."""
    return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", word)
