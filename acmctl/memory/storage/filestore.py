"""A ledger in a file. A write is locked against other writers, synced before it returns, and all or nothing."""

import contextlib
import errno
import os
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from acmctl.base.errors import AcmError, LedgerWarning
from acmctl.base.files import mode_like, write_files
from acmctl.base.times import now
from acmctl.base.units import plural
from acmctl.memory.events import Event, encode_line, fields_of, line_for
from acmctl.memory.marks import marks_of
from acmctl.memory.scopes import FOLDER
from acmctl.memory.storage import lookup, side_files, tags
from acmctl.memory.storage.logfile import OPENING_BYTES, Scan, event_in, require_ledger, scan, with_stubs
from acmctl.memory.storage.privacy import restrict_side_files
from acmctl.memory.storage.protocol import LineFields
from acmctl.memory.storage.sqlite import DAMAGE, IndexedFile, SqliteIndex

LOCK_SECONDS = 20.0
_FOLDER_FILES = {
    ".gitignore": b"# Indexes, locks and side files belong to one machine.\n*.jsonl.*\n.acmctl-*.tmp\n",
    ".gitattributes": b"# The order of a ledger's lines does not matter, so branches merge by union.\n"
    b"*.jsonl merge=union text eol=lf\n",
}


class FileStore:
    """An `EventStore` that keeps its events in a JSON Lines file, with a SQLite index beside it."""

    def __init__(self, path: Path) -> None:
        self.path = self.location = path

    @property
    def real_path(self) -> Path:
        """The ledger's path with symbolic links resolved."""
        return Path(os.path.realpath(self.path))

    def side_file(self, ending: str) -> Path:
        """Return the path of the ledger's side file with this ending, next to the ledger's real path."""
        return Path(f"{self.real_path}.{ending}")

    def exists(self) -> bool:
        """Return True if anything is at the ledger's path, even a directory."""
        return self.path.exists()

    def require(self) -> None:
        """Raise `AcmError` unless the ledger file exists."""
        if self.path.is_dir():
            raise AcmError(f"{self.path}: is a directory. Name the ledger file, such as {FOLDER}/ledger.jsonl.")
        if not self.path.exists():
            raise AcmError(
                f"{self.path}: there is no ledger yet. Make one with `acmctl memory add KEY VALUE` or "
                "`acmctl ingest FILE`, or name one with --ledger."
            )

    @contextlib.contextmanager
    def reading(self) -> Iterator[SqliteIndex]:
        """Yield an up-to-date index of the ledger. It is built in memory if its file cannot be written just now."""
        self.require()
        index = self._index_if_current()
        if not index and os.access(self.real_path.parent, os.W_OK):
            with contextlib.suppress(_UnwritableError), self.locked(LOCK_SECONDS / 4):
                index = self._synced_index()
        with self._using(index or self._sync(SqliteIndex(":memory:"))) as usable:
            yield usable

    @contextlib.contextmanager
    def writing(self, dry_run: bool = False, alone: bool = False) -> Iterator[SqliteIndex]:
        """Yield an up-to-date index, holding the lock unless it is a dry run. A writer is always `alone`."""
        if self.path.is_dir():
            self.require()
        if not dry_run:
            with self.locked(), self._using(self._synced_index()) as index:
                yield index
        else:
            with self.reading() if self.path.exists() else self._using(self._sync(SqliteIndex(":memory:"))) as index:
                yield index

    @contextlib.contextmanager
    def locked(self, seconds: float | None = None) -> Iterator[None]:
        """Hold the ledger's write lock. Raise `AcmError` if it cannot be taken within `seconds`."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.side_file("lock"))
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire(seconds or LOCK_SECONDS, poll_interval=0.005)
        except Timeout:
            raise _UnwritableError(
                f"{self.path}: another process has held its lock for {LOCK_SECONDS:g} seconds. "
                "Try again when that one has finished."
            ) from None
        except OSError as error:
            raise self._unwritable(error) from None
        try:
            yield
        finally:
            lock.release()

    def append(self, index: SqliteIndex, events: Sequence[Event]) -> None:
        """Append the events as one batch, with the current time as their `recorded_at`."""
        moment = now()
        self.load(index, [fields_of(msgspec.structs.replace(event, recorded_at=moment)) for event in events])

    def load(self, index: SqliteIndex, lines: Sequence[LineFields]) -> None:
        """Append the lines as one batch with their fields unchanged, and update the index."""
        indexed = index.indexed()
        if indexed and not indexed.appendable:
            self.tidy(self.scan())
            indexed = self._sync(index).indexed()
        if not indexed or (not lines and self.path.exists()):  # with nothing to add, an empty ledger is still made
            return
        batch = {"batch": os.urandom(6).hex(), "batch_size": len(lines)}
        data = b"".join(encode_line(fields | batch) for fields in lines)
        try:
            self._append(data, indexed.size)
        except OSError as error:
            raise self._unwritable(error) from None
        stat, size = self._stat(), indexed.size + len(data)
        if stat[:1] == [size]:  # else a program that takes no lock, such as git, has changed the file too
            with contextlib.suppress(*DAMAGE):  # the events are safe, and the next reader updates the index
                index.add(map(event_in, lines), IndexedFile(stat, size, zlib.crc32(data, indexed.crc), True, ""))

    def erase(self, index: SqliteIndex, stubs: Mapping[str, Event], purge: Event) -> None:
        """Rewrite the ledger with each stub in place of its event, and append the `purge` event.

        Readers use the old ledger and index until both new ones are ready. The ledger is replaced after the side files,
        so that an interrupted purge can be run again.
        """
        self.require_writable()
        data, indexed, marks = self.read(), index.indexed(), set(purge.marks)
        unchanged = indexed and indexed.appendable and (indexed.size, indexed.crc) == (len(data), zlib.crc32(data))
        if not unchanged:
            self.tidy(self.scan(data))
            data = self.read()
            self._sync(index)
        side_files.erase(self.real_path, lambda event: event.id in stubs or not marks.isdisjoint(marks_of(event)))
        data = _joined([*with_stubs(data, stubs), line_for(purge, os.urandom(6).hex(), 1)])
        staged = self.side_file("index-next")
        try:
            is_staged = self._stage_index(index, stubs, staged)
            index.close()
            if not is_staged:
                self.drop_index()
            write_files({self.path: data})
            _sync_folder(self.real_path.parent)
            if is_staged:
                self._adopt_index(staged, purge, data)
        finally:
            _remove_database(staged)

    def _stage_index(self, index: SqliteIndex, stubs: Mapping[str, Event], staged: Path) -> bool:
        """Write a purged copy of the index to `staged`. Return False if it is damaged or the disk is full."""
        try:
            _remove_database(staged)  # a purge that was killed may have left one
            staged.touch(self.mode)
            index.copy_with_stubs(str(staged), stubs)
            with staged.open("r+b") as file:  # else readers would wait while the next commit syncs all of it
                os.fsync(file.fileno())
        except (*DAMAGE, OSError):
            return False
        return True

    def _adopt_index(self, staged: Path, purge: Event, data: bytes) -> None:
        """Replace the ledger's index with the staged one, after the ledger has been rewritten with `data`."""
        stat = self._stat()
        is_ours = stat[:1] == [len(data)]  # else a program that takes no lock, such as git, has changed the file too
        try:
            with contextlib.closing(SqliteIndex(str(staged))) as index:
                index.add([purge], IndexedFile(stat if is_ours else [], len(data), zlib.crc32(data), True, ""))
            self.drop_index()
            staged.replace(self.side_file("index"))
        except (*DAMAGE, OSError):
            self.drop_index()

    def dump(self) -> list[LineFields]:
        """Return the fields of every event, each event once."""
        return [line.fields for line in self.scan().unique_lines()]

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Yield the name and bytes of the ledger and of each side file that holds its text."""
        for path in sorted(self.real_path.parent.iterdir()):
            if path == self.real_path or side_files.is_side_file(path, self.real_path):
                with contextlib.suppress(FileNotFoundError):
                    yield path.name, path.read_bytes()

    def scan(self, data: bytes | None = None) -> Scan:
        """Return the parsed lines of the ledger, or of `data`. Raise `AcmError` if a line is damaged."""
        found = scan(self.read() if data is None else data, str(self.path))
        if found.damaged:
            number, _, cause = found.damaged[0]
            raise AcmError(
                f"{self.path}:{number}: damaged: {cause}. `acmctl memory repair` keeps a copy and saves the rest."
            )
        return found

    def read(self) -> bytes:
        """Return the ledger's bytes, which are empty if the file does not exist."""
        try:
            with self.path.open("rb") as file:
                if len(opening := file.read(OPENING_BYTES)) < OPENING_BYTES:
                    return opening
                require_ledger(opening, str(self.path))  # before a large file that was named by mistake is read whole
                file.seek(0)
                return file.read()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise AcmError(f"{self.path}: cannot be read ({error.strerror}). Check its permissions.") from None

    def tidy(self, found: Scan) -> None:
        """Move unfinished writes to a side file, and erase purged lines that a merge brought back.

        The caller must hold the lock.
        """
        side, stubs = self.side_file("incomplete"), found.stubs
        self.require_writable()
        if leftovers := [line.raw for line in found.leftovers]:
            try:
                earlier = side.read_bytes().splitlines() if side.exists() else []
            except OSError as error:
                raise self._unwritable(error) from None
            write_files({side: _joined(earlier + leftovers)}, self.mode)
        if found.holds_purged:
            side_files.erase(self.real_path, lambda event: event.id in stubs)
        self.rewrite(line.raw for line in found.lines_to_keep())

    def rewrite(self, lines: Iterable[bytes]) -> None:
        """Replace the ledger's content with these lines, atomically. The caller must hold the lock."""
        write_files({self.path: _joined(lines)})
        _sync_folder(self.real_path.parent)

    def require_writable(self) -> None:
        """Raise `AcmError` if the ledger is read-only. Its permissions alone would not stop a rewrite."""
        if not os.access(self.path, os.W_OK):
            raise self._unwritable(PermissionError(errno.EACCES, os.strerror(errno.EACCES)))

    @property
    def mode(self) -> int:
        """The ledger's permissions, which its side files get too."""
        return mode_like(self.path)

    def drop_index(self) -> None:
        """Delete the index file. The next reader rebuilds it."""
        _remove_database(self.side_file("index"))

    def _append(self, data: bytes, size: int) -> None:
        """Append the bytes and sync them to disk. If that fails, cut the file back to its earlier length."""
        if not size and self.path.parent.name == FOLDER:
            missing = {self.path.with_name(name): text for name, text in _FOLDER_FILES.items()}
            write_files({path: text for path, text in missing.items() if not path.exists()})
        with self.path.open("ab", buffering=0) as file:
            start = file.tell()
            try:
                view = memoryview(data)
                while view:
                    view = view[file.write(view) :]
                os.fsync(file.fileno())
            except BaseException:
                file.truncate(start)
                raise
        if not size:
            _sync_folder(self.path.parent)

    @contextlib.contextmanager
    def _using(self, index: SqliteIndex) -> Iterator[SqliteIndex]:
        """Yield the index and close it afterwards. Warn first if the ledger holds an unfinished write."""
        index.replacement = self._index_after_damage
        with contextlib.closing(index):
            if (indexed := index.indexed()) and indexed.warning:
                warnings.warn(f"{self.path}:{indexed.warning}", LedgerWarning, stacklevel=2)
            yield index

    def _index_after_damage(self) -> SqliteIndex:
        """Delete a damaged index file, and return a new index that is built in memory."""
        with contextlib.suppress(OSError):
            self.drop_index()
        return self._sync(SqliteIndex(":memory:"))

    def _index_if_current(self) -> SqliteIndex | None:
        """Return the index on disk if it matches the ledger file, or else None."""
        index = None
        with contextlib.suppress(*DAMAGE):
            index = SqliteIndex(str(self.side_file("index"))) if self.side_file("index").exists() else None
            if index and (indexed := index.indexed()) and indexed.stat == self._stat():
                return index
        if index:
            index.close()
        return None

    def _synced_index(self) -> SqliteIndex:
        """Return the index, brought up to date or rebuilt if it is damaged. The caller must hold the lock."""
        for _ in range(2):
            try:
                self.side_file("index").touch(self.mode)
                restrict_side_files(self.real_path)
                return self._sync(SqliteIndex(str(self.side_file("index"))))
            except (*DAMAGE, OSError):
                with contextlib.suppress(OSError):
                    self.drop_index()
        return self._sync(SqliteIndex(":memory:"))

    def _sync(self, index: SqliteIndex) -> SqliteIndex:
        """Bring the index up to date with the ledger file, and return it."""
        try:
            indexed, stat = index.indexed(), self._stat()
            if not (indexed and indexed.stat == stat):
                data = self.read()
                if not (indexed and self._catch_up(index, indexed, data, stat)):
                    self._rebuild(index, data, stat)
        except BaseException:
            index.close()
            raise
        return index

    def _catch_up(self, index: SqliteIndex, indexed: IndexedFile, data: bytes, stat: list[int]) -> bool:
        """Index only the events appended since the last sync. Return False if a full rebuild is needed."""
        if (
            not indexed.appendable
            or len(data) < indexed.size
            or zlib.crc32(memoryview(data)[: indexed.size]) != indexed.crc
        ):
            return False
        try:
            found = scan(data[indexed.size :], str(self.path))
        except AcmError:
            return False
        events = [line.event for line in found.unique_lines()]
        if found.damaged or not found.appendable or lookup.stored_ids(index, (event.id for event in events)):
            return False
        marks = {tags.of_mark(mark) for event in events for mark in marks_of(event)}
        if any(event.marks for event in events) or index.occupied(marks):  # one side has purged what the other holds
            return False
        index.add(events, IndexedFile(stat, len(data), zlib.crc32(data), True, ""))
        return True

    def _rebuild(self, index: SqliteIndex, data: bytes, stat: list[int]) -> None:
        """Replace the index's content with all the events in `data`."""
        found, warning = self.scan(data), ""
        if leftovers := found.leftovers:
            warning = (
                f"{leftovers[0].number}: {plural(len(leftovers), 'line')} of a write that did not finish ignored; "
                f"the next write moves them to {self.path.name}.incomplete"
            )
        indexed = IndexedFile(stat, len(data), zlib.crc32(data), found.appendable, warning)
        index.add((line.event for line in found.unique_lines()), indexed, afresh=True)

    def _stat(self) -> list[int]:
        """Return the file's size, times and inode, which show whether it changed, or an empty list if it is missing."""
        try:
            stat = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino % 2**63]

    def _unwritable(self, error: OSError) -> AcmError:
        """Return the error to raise when the system refuses a write."""
        return _UnwritableError(
            f"{self.path}: cannot be written ({error.strerror}). Fix that, or name another with --ledger."
        )


class _UnwritableError(AcmError):
    """The ledger cannot be written or locked just now, though it may still be read."""


def _remove_database(path: Path) -> None:
    """Delete a SQLite file and its journal, if they exist."""
    path.unlink(missing_ok=True)
    Path(f"{path}-journal").unlink(missing_ok=True)


def _joined(lines: Iterable[bytes]) -> bytes:
    """Return the lines as a file's content, each ending in one newline."""
    return b"".join(line.rstrip(b"\n") + b"\n" for line in lines)


def _sync_folder(folder: Path) -> None:
    """Sync the folder to disk, so that a new file name survives a crash. Windows cannot, and need not."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
