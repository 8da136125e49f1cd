"""Finds faults that need no checkout to see: secrets, duplicates, and text beyond what a client loads."""

import re
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Literal

from acmctl.base.findings import Finding
from acmctl.base.secrets import Secret, find_secrets, mask
from acmctl.base.units import plural
from acmctl.scanning.lines import read_lines, silenced
from acmctl.scanning.memories import Memory, MemoryFile, by_date
from acmctl.scanning.statements import split_lines
from acmctl.signals.rules import is_order, rule_key

CODEX_BYTES = 32 * 1024
INDEX_LINES, INDEX_BYTES = 200, 25_000
MIN_DUPLICATE_WORDS = 6  # words; shorter lines recur in a file for good reasons
_DUMMY = re.compile(r"(?i)(?<![a-z0-9])(?:dummy|fake|mock|stub)(?![a-z])")
_TEST_CARD = re.compile(r"\d{0,11}(\d\d)\1{3}\d{0,11}")  # such as 4242 4242 4242 4242
_LOOPBACK = re.compile(r"\blocalhost\b|\b127\.0\.0\.1\b|\[::1\]")


def secrets_in_file(file: MemoryFile) -> Iterator[Finding]:
    """Yield a finding for each line with a secret. Comments and front matter count, since anyone can read them."""
    secrets = list(find_secrets(file.text))
    skipped_lines = silenced(file.text, read_lines(file.text)) if secrets else set()
    starts = [0, *accumulate(map(len, split_lines(file.text)[:-1]))]
    for secret in secrets:
        line = bisect_right(starts, secret.start)
        if line not in skipped_lines and _is_credential(secret, file.text):
            skipped_lines.add(line)  # one finding for a line
            level: Literal["error", "note"] = "note" if _is_for_localhost(secret, file.text) else "error"
            evidence = f"{mask(file.text[starts[line - 1] : secret.start]).lstrip()[-80:]}[masked]"
            yield Finding("secret", file.name, line, f"holds {secret.what}", level, evidence)


def secrets_in_store(memories: Iterable[Memory]) -> Iterator[Finding]:
    """Yield an error for each memory of a store that holds a secret."""
    for memory in memories:
        if secret := next(find_secrets(memory.text), None):
            message, ids = f"holds {secret.what}", _ids(memory)
            yield Finding("secret", memory.file, memory.line, message, "error", mask(memory.text), ids=ids)


def duplicates_in_files(files: Sequence[MemoryFile]) -> Iterator[Finding]:
    """Yield a note for each statement that one client is given twice.

    CLAUDE.md may repeat AGENTS.md, since they are for different clients. A description that is no order may be repeated
    under another heading.
    """
    first: dict[Hashable, Memory] = {}
    for file in files:
        for memory in file.memories:
            if len(memory.text.split()) < MIN_DUPLICATE_WORDS:
                continue
            about = memory.audience, rule_key(memory.text), "" if is_order(memory.text) else memory.context
            earlier = [first.setdefault((client, about), memory) for client in sorted(file.clients)]
            if original := next((one for one in earlier if one is not memory), None):
                yield _duplicate_note(original, memory)


def duplicates_in_store(memories: Iterable[Memory]) -> Iterator[Finding]:
    """Yield a note for each memory of a store that repeats an older one with the same owner."""
    first: dict[Hashable, Memory] = {}
    for memory in sorted(memories, key=by_date):
        original = first.setdefault((memory.audience, rule_key(memory.text)), memory)
        if original is not memory:
            yield _duplicate_note(original, memory)


def oversize_files(files: Sequence[MemoryFile]) -> Iterator[Finding]:
    """Yield a note for each file that is longer than its client loads, at the first line that is cut off."""
    # Codex takes one file from each folder, from the root down, and an override in place of the other.
    chain = {
        file.path.parent: file
        for file in sorted(files, key=lambda file: file.path.name == "AGENTS.override.md")
        if "codex" in file.clients and file.path.name in ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md")
    }
    for folder, file in chain.items():
        above = sum(len(chain[parent].text.encode()) for parent in folder.parents if parent in chain)
        limit = f"Codex loads {CODEX_BYTES // 1024} KiB by default (project_doc_max_bytes)"
        if above < CODEX_BYTES:  # else the file above has been reported
            yield from _note_if_cut_off(
                file, CODEX_BYTES - above, None, limit + (f", {above:,} bytes from above" if above else "")
            )
    for file in files:
        if file.path.name == "MEMORY.md" and "claude" in file.clients:
            limit = f"Claude Code loads the first {INDEX_LINES} lines or {INDEX_BYTES // 1000} KB of MEMORY.md"
            yield from _note_if_cut_off(file, INDEX_BYTES, INDEX_LINES, limit)


def _note_if_cut_off(file: MemoryFile, size: int, lines: int | None, limit: str) -> Iterator[Finding]:
    """Yield a note if the file has more than `size` bytes or `lines` lines. `limit` describes the client's limit."""
    rows = split_lines(file.text.rstrip())
    loaded = sum(total <= size for total in accumulate(len(row.encode()) for row in rows[:lines]))
    if loaded < len(rows):
        message = f"the last {plural(len(rows) - loaded, 'line')}, from here on, will not be loaded"
        evidence = f"{limit}; the file has {len(file.text.encode()):,} bytes"
        yield Finding("oversize", file.name, loaded + 1, message, "note", evidence)


def _is_credential(secret: Secret, text: str) -> bool:
    """Return True if a detected secret looks real, unlike an example such as `postgres:postgres@` or `my-token`."""
    value = text[secret.start : secret.end]
    if _DUMMY.search(value) or _TEST_CARD.fullmatch(re.sub("[ -]", "", value)):
        return False
    example = any(word in value.lower() for word in ("test", "pass", "secret", "token", "dev", "local", "1234", "abc"))
    return not secret.by_place or (len(value) >= 8 and not example and any(map(str.isdigit, value)))


def _is_for_localhost(secret: Secret, text: str) -> bool:
    """Return True if the secret seems to be for a local test server.

    That is so if it has no known key format, and its line names localhost or its paragraph names a mock there.
    """
    before, after = text[max(0, secret.start - 500) : secret.start], text[secret.end : secret.end + 500]
    line, paragraph = (f"{before.rpartition(end)[2]} {after.partition(end)[0]}" for end in ("\n", "\n\n"))
    return secret.by_place and bool(_LOOPBACK.search(paragraph if _DUMMY.search(paragraph) else line))


def _duplicate_note(original: Memory, again: Memory) -> Finding:
    """Return the note that the memory `again` repeats `original`."""
    message, evidence = f"repeats {original.file}:{original.line}", mask(again.text)
    return Finding("duplicate", again.file, again.line, message, "note", evidence, ids=_ids(original, again))


def _ids(*memories: Memory) -> tuple[str, ...]:
    """Return the ids that the memories have in their store. A memory from a file has none."""
    return tuple(memory.id for memory in memories if memory.id is not None)
