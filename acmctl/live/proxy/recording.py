"""Each conversation's original and lineage, in files that only their owner can read."""

import contextlib
import logging
import operator
import os
import re
import shlex
import threading
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.compaction.apply import Applied
from acmctl.compaction.lineage import all_rows
from acmctl.compaction.readback import segments_in
from acmctl.compaction.recall import command_offer, file_offer, searchable_text
from acmctl.live.proxy import retention
from acmctl.trace.containers import Episode
from acmctl.trace.formats.requests import unmarked
from acmctl.trace.jsontext import DELETE, dumps, edited, list_at, loads, strings, text_at

log = logging.getLogger("acmctl.proxy")

VARIABLE = "ACMCTL_RECORD"
_CREDENTIALS = ("authorization_token", "authorization", "headers", "api_key", "extra_headers")
_LONGEST_PATH = 38  # characters
_TEXT = ".recall.txt"


class Recorder:
    def __init__(self, folder: Path, local: bool) -> None:
        """`local` says that the agent runs on this machine as this user, and so can read the files."""
        self.folder, self._local = folder.resolve(), local
        self.texts = self.folder / f"*{_TEXT}"
        """The pattern of the files that markers offer."""
        self._written: WeakValueDictionary[Path, Episode] = WeakValueDictionary()  # what each file last got
        self._locks = [threading.Lock() for _ in range(16)]  # two branches of a conversation share a file
        try:
            self._make_folder()
        except OSError as error:
            way_out = "Name another folder with --record, or pass --no-record"
            raise AcmError(f"{folder}: cannot be made ({error.strerror}). {way_out}.") from None
        self._prune()

    def _prune(self) -> None:
        if self.folder.parent == retention.recordings_folder():
            retention.prune()

    def _make_folder(self) -> None:
        """A new one is hidden from git: it is often in the project, where the agent itself runs `git add -A`."""
        if not self.folder.is_dir():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_files({self.folder / ".gitignore": b"*\n"}, 0o600)

    def claim(self, opening: str, request: dict[str, Any], key: str) -> Path:
        """The file of the conversation that this request is part of, else a new one. One thread at a time may call it.

        A rewind or a side request keeps the file: markers name it, and another name would break the provider's cache
        and every thinking block that is bound to them.
        """
        history = unmarked(request[key])
        for number in count(1):
            file = self.folder / f"{opening[:16]}-{number}.json"
            if (recorded := _history(file, key)) is None:
                break
            shared = _shared(recorded, history)
            if recorded and (shared == len(recorded) or _has_reply(recorded[:shared])):
                return file
        self.write(file, request, key)
        return file

    def read_back(self, file: Path) -> str:
        """The way to get text back that a marker offers, if there is one that works."""
        if self._local:
            return file_offer(shlex.quote(file.with_suffix(_TEXT).as_posix()))
        plain = len(str(file)) <= _LONGEST_PATH and re.fullmatch(r"[\w/.:-]+", str(file), re.ASCII)
        return command_offer(f"acmctl show {file}") if plain else ""

    def write(
        self, file: Path, request: dict[str, Any], key: str, applied: Applied | None = None, compacted: bool = False
    ) -> None:
        """Credentials that a request holds for remote tools are left out. A failure is logged, and stops nothing."""
        settings = {name: value for name, value in request.items() if name != key}
        secret = {
            path[:depth]: DELETE
            for path, _ in strings(settings)
            for depth in (1, 3)
            if len(path) >= depth and path[depth - 1] in _CREDENTIALS
        }
        files = {file: dumps(edited(request, secret)).encode()}
        if applied:
            files[_lineage(file)] = "".join(f"{dumps(row)}\n" for row in all_rows(applied)).encode()
        try:
            with self._locks[hash(file) % len(self._locks)]:
                self._make_folder()
                last, text = self._written.pop(file, None), file.with_suffix(_TEXT)
                if not (grown := applied and applied.episode is last):  # growth abandons no reply
                    _set_aside(file, request[key], key)
                if self._local and applied and applied.plan.end and (compacted or not grown or not text.exists()):
                    files[text] = searchable_text(segments_in(applied.episode.records, ()))  # not the tools' keys
                    self._prune()
                write_files(files, 0o600)
                if applied:
                    self._written[file] = applied.episode
                else:  # it would describe an earlier request
                    _lineage(file).unlink(missing_ok=True)
        except (AcmError, OSError) as error:
            log.warning("a request was not recorded (%s)", error)


def _set_aside(file: Path, history: list[Any], key: str) -> None:
    """Keep the recorded history under another name, if it has replies that this one lacks."""
    recorded = _history(file, key) or []
    if _has_reply(recorded[_shared(recorded, unmarked(history)) :]):
        for number in count(1):
            branch = file.with_stem(f"{file.stem}-branch{number}")
            earlier = _history(branch, key)
            if earlier is None or (earlier and _shared(earlier, recorded) == len(earlier)):
                break
        file.replace(branch)
        with contextlib.suppress(FileNotFoundError):
            _lineage(file).replace(_lineage(branch))


def _history(file: Path, key: str) -> list[Any] | None:
    """None if there is no such file, and empty if it is not a recording."""
    try:
        return [unmarked(item) for item in list_at(loads(file.read_bytes()), key)]
    except (ValueError, OSError):
        return [] if os.path.lexists(file) else None


def _shared(one: list[Any], other: list[Any]) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _has_reply(items: list[Any]) -> bool:
    return any(text_at(item, "role") == "assistant" or text_at(item, "type").endswith("_call") for item in items)


def _lineage(file: Path) -> Path:
    return file.with_suffix(".lineage.jsonl")
