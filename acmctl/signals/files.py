"""What a conversation has seen of files, and what it has changed in them since."""

from collections import defaultdict
from collections.abc import Iterator
from posixpath import basename, normpath

from acmctl.signals.actions import action
from acmctl.signals.outcomes import outcome
from acmctl.signals.roles import role_of
from acmctl.signals.scripts import files_written
from acmctl.signals.text import lines_in
from acmctl.trace.model import Segment

SHORTEST = 4  # characters of a line that counts within its own file
TELLING = 30  # characters of a line that is unlikely to stand in another file too


class FileLog:
    """Tracks the files that a conversation reads and changes. An edit counts once its result shows success."""

    def __init__(self) -> None:
        self.edits: dict[Segment, tuple[str, ...]] = {}
        """Each call that changed files, with their paths."""
        self.targets: dict[Segment, Segment] = {}
        """Each result that only points at an earlier read, with that read."""
        self.removed: dict[str, Segment] = {}
        """Each line that is no longer in its file, with the call that removed it."""
        self._changes: dict[str, list[tuple[Segment, frozenset[str] | None]]] = defaultdict(list)
        self._paths: dict[str, list[str]] = defaultdict(list)  # by the names of their files
        self._reads: dict[str, Segment] = {}

    def add(self, result: Segment) -> None:
        """Record the reads and changes of files that this result reports."""
        done = action(result)
        for path in done.paths:
            if (key := self.key(path)) not in (known := self._paths[basename(key)]):
                known.append(key)
        if done.verb == "read" and len(done.paths) == 1 and not result.failed:
            if role_of(result) != "pointer":
                self._reads[self.key(done.paths[0])] = result
            elif read := self._reads.get(self.key(done.paths[0])):
                self.targets[result] = read
        if done.command and role_of(result) != "refusal":  # it may have written a file before it failed
            for path in files_written(done.command):
                self._changes[self.key(path)].append((result.partner or result, None))
        if done.verb in ("edit", "write") and not outcome(result).failed and role_of(result) != "refusal":
            call, added = result.partner or result, lines_in(done.added, SHORTEST)
            removed = lines_in(done.removed, SHORTEST) - added
            self.edits[call] = tuple(map(self.key, done.paths))
            for line in added:
                self.removed.pop(line, None)
            self.removed |= dict.fromkeys(removed, call)
            for path in done.paths:
                self._changes[self.key(path)].append((call, removed if done.verb == "edit" else None))

    def key(self, path: str) -> str:
        """Return the path under which a file was first seen. A path equals a longer one that ends in it."""
        path = normpath(path.replace("\\", "/"))
        known = self._paths.get(basename(path), [])
        alike = (old for old in known if old.endswith(f"/{path}") or path.endswith(f"/{old}"))
        return path if path in known else next(alike, path)

    def outdating(self, segment: Segment, text: str) -> Iterator[Segment]:
        """Yield the later calls that removed from a file what `text`, a part of the segment, shows of it."""
        if self.removed:
            edits = map(self.removed.get, lines_in(text, TELLING))
            yield from (edit for edit in edits if edit and edit.index > segment.index)
        if (done := action(segment)).verb in ("read", "edit", "write"):
            for path in done.paths:
                for edit, lines in reversed(self._changes.get(self.key(path), ())):
                    if edit.index <= segment.index:
                        break
                    if lines is None or any(line in text for line in lines):  # None: any line may have changed
                        yield edit
