"""Each conversation's original and lineage, in files that only their owner can read."""

import contextlib
import logging
import os
import re
import shlex
import threading
from collections.abc import Iterable
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.compaction.apply import Applied
from acmctl.compaction.lineage import Row, all_rows, rows_of
from acmctl.compaction.plan import Plan
from acmctl.compaction.readback import segments_in
from acmctl.compaction.recall import command_offer, file_offer, searchable_text
from acmctl.live.proxy import retention
from acmctl.trace.containers import Episode
from acmctl.trace.formats.requests import same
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
        self._episodes: WeakValueDictionary[Path, Episode] = WeakValueDictionary()  # what each file last got
        self._plans: WeakValueDictionary[Path, Plan] = WeakValueDictionary()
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

    def claim(self, opening: str, body: bytes, request: dict[str, Any], key: str) -> Path:
        """The file of the conversation that this request is part of, else a new one. One thread at a time may call it.

        A rewind or a side request keeps the file: markers name it, and another name would break the provider's cache
        and every thinking block that is bound to them.
        """
        for number in count(1):
            file = self.folder / f"{opening[:16]}-{number}.json"
            if (recorded := _history(file, key)) is None:
                break
            shared = _shared(recorded, request[key])
            if has_reply(recorded[:shared]):
                return file
            if recorded and shared == len(recorded):  # an opening alone belongs to the first that goes on from it
                break
        self.write(file, body, request, key)
        return file

    def read_back(self, file: Path) -> str:
        """The way to get text back that a marker offers, if there is one that works."""
        if self._local:
            return file_offer(shlex.quote(file.with_suffix(_TEXT).as_posix()))
        plain = len(str(file)) <= _LONGEST_PATH and re.fullmatch(r"[\w/.:-]+", str(file), re.ASCII)
        return command_offer(f"acmctl show {file}") if plain else ""

    def write(self, file: Path, body: bytes, request: dict[str, Any], key: str, applied: Applied | None = None) -> None:
        """`request` is `body`, parsed. A failure is logged, and stops nothing."""
        files, text, lineage = {file: _without_credentials(body, request, key)}, file.with_suffix(_TEXT), _lineage(file)
        try:
            with self._locks[hash(file) % len(self._locks)]:
                self._make_folder()
                if not has_reply(request[key]) and has_reply(_history(file, key) or []):
                    return  # another that opened alike has gone on in this file since it was claimed
                episode, plan = self._episodes.pop(file, None), self._plans.pop(file, None)
                if not (grown := applied and applied.episode is episode):  # growth abandons no reply
                    _set_aside(file, request[key], key)
                if not applied:
                    write_files(files, 0o600)
                    lineage.unlink(missing_ok=True)  # it would describe an earlier request
                    return
                settled = grown and applied.plan is plan and lineage.exists()
                if self._local and applied.plan.end and not (settled and text.exists()):
                    files[text] = searchable_text(segments_in(applied.episode.records, ()))  # not the tools' keys
                    self._prune()
                write_files(files if settled else {**files, lineage: _lines(all_rows(applied))}, 0o600)
                if settled:  # between two compactions, no earlier row changes
                    added = applied.episode.records[applied.episode.related :]
                    with lineage.open("ab") as rows:
                        rows.write(_lines(row for record in added for row in rows_of(record, applied)))
                self._episodes[file], self._plans[file] = applied.episode, applied.plan
        except (AcmError, OSError) as error:
            log.warning("a request was not recorded (%s)", error)


def _without_credentials(body: bytes, request: dict[str, Any], key: str) -> bytes:
    """A request may hold credentials for remote tools."""
    settings = {name: value for name, value in request.items() if name != key}
    secret = {
        path[:depth]: DELETE
        for path, _ in strings(settings)
        for depth in (1, 3)
        if len(path) >= depth and path[depth - 1] in _CREDENTIALS
    }
    return dumps(edited(request, secret)).encode() if secret else body


def _lines(rows: Iterable[Row]) -> bytes:
    return "".join(f"{dumps(row)}\n" for row in rows).encode()


def _set_aside(file: Path, history: list[Any], key: str) -> None:
    """Keep the recorded history under another name, if it has replies that this one lacks."""
    recorded = _history(file, key) or []
    if has_reply(recorded[_shared(recorded, history) :]):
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
        return list_at(loads(file.read_bytes()), key)
    except (ValueError, OSError):
        return [] if os.path.lexists(file) else None


def _shared(one: list[Any], other: list[Any]) -> int:
    return sum(takewhile(bool, map(same, one, other)))


def has_reply(items: list[Any]) -> bool:
    return any(text_at(item, "role") == "assistant" or text_at(item, "type").endswith("_call") for item in items)


def _lineage(file: Path) -> Path:
    return file.with_suffix(".lineage.jsonl")
