"""Tells prose, tests and program code apart by a file's path."""

import re

PROSE_SUFFIXES = (".md", ".mdx", ".mdc", ".rst", ".adoc", ".cursorrules", ".clinerules", ".windsurfrules", ".jsonl")
"""Files that talk about code, and so prove nothing about it. JSON Lines hold logs, transcripts and issues."""


def is_code(file: str) -> bool:
    """Return True unless the file's name shows that it is prose or a log."""
    return not file.lower().endswith(PROSE_SUFFIXES)


def is_test(file: str) -> bool:
    """Return True if the path looks like that of a test or a mock."""
    return bool(re.search(r"(?i)(?:^|[/._])(?:tests?|spec|mocks?)[/._]", file))


def is_program(file: str) -> bool:
    """Return True if the file is part of the program itself: code, and not a test."""
    return is_code(file) and not is_test(file)
