"""Each conversation's original and lineage, in files that only their owner can read."""

import contextlib
import hashlib
import logging
import re
import shlex
import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.base.folders import recordings_folder
from acmctl.compaction.apply import Applied
from acmctl.compaction.lineage import Row, all_rows, rows_of
from acmctl.compaction.plan import Plan
from acmctl.compaction.recall import command_offer, file_offer, searchable_text
from acmctl.live.proxy import retention
from acmctl.live.proxy.filing import RecordingFiles, recorded_history
from acmctl.trace.containers import Episode
from acmctl.trace.formats.requests import equal_without_marks, is_reply
from acmctl.trace.jsontext import DELETE, dumps, edited, strings
from acmctl.trace.model import Segment

log = logging.getLogger("acmctl.proxy")

VARIABLE = "ACMCTL_RECORD"
_CREDENTIALS = ("authorization_token", "authorization", "headers", "api_key", "extra_headers")
_LONGEST_PATH = 38  # characters
_MAX_OPENINGS = 4096  # whose files are known without reading them again
_TEXT_SUFFIX = ".recall.txt"


class Recorder:
    """Writes each conversation's uncompacted request and its lineage to a folder, so that cut text can be read back."""

    def __init__(self, folder: Path, local: bool) -> None:
        """Make the folder. `local` says that the agent runs on this machine as this user, and so can read it."""
        self.folder, self.local = folder.resolve(), local
        self.texts = self.folder / f"*{_TEXT_SUFFIX}"
        """The pattern of the files that markers offer."""
        self._episodes: WeakValueDictionary[Path, Episode] = WeakValueDictionary()  # what each file last got
        self._plans: WeakValueDictionary[Path, Plan] = WeakValueDictionary()
        self._offered: dict[Path, list[Path]] = {}  # the texts that each recording's conversation got, newest last
        self._files, self._claiming = lru_cache(_MAX_OPENINGS)(partial(RecordingFiles, self.folder)), threading.Lock()
        self._locks = [threading.Lock() for _ in range(16)]  # two branches of a conversation share a file
        try:
            self._make_folder()
        except OSError as error:
            advice = "Name another folder with --record, or pass --no-record"
            raise AcmError(f"{folder}: cannot be made ({error.strerror}). {advice}.") from None
        self._prune()

    def _prune(self) -> None:
        """Delete old recordings, unless the user chose this folder."""
        if self.folder.parent == recordings_folder():
            retention.prune()

    def _make_folder(self) -> None:
        """Make the folder if it is missing, and hide it from git, since the agent may run `git add -A` around it."""
        if not self.folder.is_dir():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_files({self.folder / ".gitignore": b"*\n"}, 0o600)

    def claim(self, opening: str, digests: list[bytes], history: list[Any], key: str, named: bool) -> Path:
        """Return the recording of the conversation that this history continues, or else the path for a new one."""
        offered = bool(self.read_back(self.folder / f"{opening[:16]}-1.json"))
        with self._claiming:
            return self._files(opening, key).claim(digests, history, named, offered)

    def offer_text(self, segments: Sequence[Segment]) -> str:
        """Return the sentence by which a marker tells the agent which text file holds these segments."""
        return file_offer(shlex.quote(self._text_file(_history_text(segments)).as_posix()))

    def _text_file(self, text: bytes) -> Path:
        """Return the path for a searchable text. It is named by its content, so no other conversation overwrites it."""
        return self.folder / f"{hashlib.sha256(text).hexdigest()[:16]}{_TEXT_SUFFIX}"

    def _set_current_text(self, file: Path, text: Path) -> None:
        """Note the text file that a recording's markers now name, and delete its older ones that nothing uses.

        The one before stays, for a reply that is still on its way.
        """
        with self._claiming:
            texts = [*(other for other in self._offered.get(file, ()) if other != text), text]
            self._offered[file] = texts[-2:]
            for old in texts[:-2]:
                if not any(old in others for others in self._offered.values()):
                    old.unlink(missing_ok=True)

    def read_back(self, file: Path) -> str:
        """Return the sentence that offers `acmctl show FILE` to an agent that is not local.

        It is empty for a local agent, and for a path that is too long or needs quoting.
        """
        if self.local:
            return ""
        plain = len(str(file)) <= _LONGEST_PATH and re.fullmatch(r"[\w/.:-]+", str(file), re.ASCII)
        return command_offer(f"acmctl show {file}") if plain else ""

    def _is_overtaken(self, file: Path, digests: list[bytes], history: list[Any], key: str) -> bool:
        """Return True if a later request that continues this history has been recorded first."""
        with self._claiming:
            is_late = self._files(digests[0].hex(), key).was_claimed_since(file, digests)
        return is_late and _common_prefix_length(recorded_history(file, key) or [], history) == len(history)

    def write(
        self, file: Path, digests: list[bytes], body: bytes, request: dict[str, Any], key: str, applied: Applied | None
    ) -> None:
        """Record a request and its lineage in `file`. A failure is logged, and stops nothing.

        `request` is the parsed `body`, and `key` is its field that holds the history. `applied` is None if it went
        whole.
        """
        files, lineage = {file: _without_credentials(body, request, key)}, _lineage_file(file)
        try:
            with self._locks[hash(file) % len(self._locks)]:
                self._make_folder()
                if self._is_overtaken(file, digests, request[key], key):
                    if self.local and applied and applied.plan.end:  # its marker still offers this text
                        text = _history_text(applied.episode.thread.segments[: applied.plan.end])
                        write_files({self._text_file(text): text}, 0o600)
                    return
                episode, plan = self._episodes.pop(file, None), self._plans.pop(file, None)
                if not (grown := applied and applied.episode is episode):  # growth abandons no reply
                    _save_abandoned_branch(file, request[key], key)
                if not applied:
                    write_files(files, 0o600)
                    lineage.unlink(missing_ok=True)  # it would describe an earlier request
                    return
                settled = grown and applied.plan is plan and lineage.exists()
                if self.local and applied.plan.end and not (settled and self._offered[file][-1].exists()):
                    text = _history_text(applied.episode.thread.segments[: applied.plan.end])
                    files[self._text_file(text)] = text
                    self._set_current_text(file, self._text_file(text))
                    self._prune()
                write_files(files if settled else {**files, lineage: _as_json_lines(all_rows(applied))}, 0o600)
                if settled:  # between two compactions, no earlier row changes
                    added = applied.episode.records[applied.episode.first_new_record :]
                    with lineage.open("ab") as rows:
                        rows.write(_as_json_lines(row for record in added for row in rows_of(record, applied)))
                self._episodes[file], self._plans[file] = applied.episode, applied.plan
        except (AcmError, OSError) as error:
            log.warning("a request was not recorded (%s)", error)


def _history_text(segments: Sequence[Segment]) -> bytes:
    """Return the history as searchable text. The rest of the request is left out, since it may hold tools' keys."""
    return searchable_text([segment for segment in segments if not segment.record.essential])


def _without_credentials(body: bytes, request: dict[str, Any], key: str) -> bytes:
    """Return a request's body without the credentials that it holds for remote tools."""
    settings = {name: value for name, value in request.items() if name != key}
    secret = {
        path[:depth]: DELETE
        for path, _ in strings(settings)
        for depth in (1, 3)
        if len(path) >= depth and path[depth - 1] in _CREDENTIALS
    }
    return dumps(edited(request, secret)).encode() if secret else body


def _as_json_lines(rows: Iterable[Row]) -> bytes:
    """Return lineage rows as JSON Lines."""
    return "".join(f"{dumps(row)}\n" for row in rows).encode()


def _save_abandoned_branch(file: Path, history: list[Any], key: str) -> None:
    """Rename a recording to a branch file if it has replies that the new history lacks, as after a rewind."""
    recorded = recorded_history(file, key) or []
    if any(map(is_reply, recorded[_common_prefix_length(recorded, history) :])):
        for number in count(1):
            branch = file.with_stem(f"{file.stem}-branch{number}")
            earlier = recorded_history(branch, key)
            if earlier is None or (earlier and _common_prefix_length(earlier, recorded) == len(earlier)):
                break
        file.replace(branch)
        with contextlib.suppress(FileNotFoundError):
            _lineage_file(file).replace(_lineage_file(branch))


def _common_prefix_length(one: list[Any], other: list[Any]) -> int:
    """Return how many items at the start of two histories are the same."""
    return sum(takewhile(bool, map(equal_without_marks, one, other)))


def _lineage_file(file: Path) -> Path:
    """Return the path of the lineage file that goes with a recording."""
    return file.with_suffix(".lineage.jsonl")
