"""A rules file against the ledger: the rules that are new to it, and those that have left it.

A file speaks only for the scope that it is ingested into, and its rules hold only for the paths that it governs.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from acmctl.base import git
from acmctl.base.errors import AcmError
from acmctl.base.files import as_utf8, decode
from acmctl.base.times import TICK, now
from acmctl.ingest.observations import ScopeResolver
from acmctl.memory.entries import Entry
from acmctl.memory.events import Event, Quote, Scope, clean_key, normalised, note_key, prepare_event
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.scopes import format_scope, working_tree
from acmctl.memory.state import compute_state
from acmctl.memory.state.observations import is_same_file
from acmctl.memory.state.table import paths_of
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy
from acmctl.scanning.clients import globs_of, has_memory_title, place_of
from acmctl.scanning.discovery import imports_of
from acmctl.scanning.rules_files import find_rules


@dataclass(frozen=True)
class RulesFile:
    """A rules file, with its rules as events."""

    name: str
    """Its path from the ledger's home."""
    scope: Scope
    project: str | None
    """The project that it lies in, where several share the scope and the name alone could be any one's."""
    changed: datetime
    rules: list[Event]
    paths: tuple[str, ...] = ()
    """The folder or the globs for which its rules hold. Empty if they hold for the whole project."""


def read_rules(file: Path, data: bytes, scopes: ScopeResolver, importer: RulesFile | None = None) -> RulesFile:
    """Return a file's rules as events. An imported file holds where its `importer` does, unless it says where."""
    name, changed, rules = _relative_name(file, scopes.defaults.home), _last_changed(file.resolve()), []
    if scopes.asked.get("session", "") is None:
        raise AcmError.at(file, None, "a rules file has no session. Name one, as in --scope session=42.")
    if scopes.mapping:
        raise AcmError.at(file, None, "a rules file has no field to take a scope from. Ingest it apart.")
    text, scope, project = decode(as_utf8(data, str(file)), str(file)), scopes.narrowed({}), _project(scopes)
    about: dict[str, Any] = {"type": "observe", "at": changed, "scope": scope, "rules_file": name}
    paths = _governed_paths(file, text, scopes.defaults.folder) or (importer.paths if importer else ())
    about |= {"rules_project": project, "applies_to": paths, "imported_by": importer and importer.name}
    for rule in find_rules(text, file.absolute()):
        evidence = Quote(rule.quote, name, f"line {rule.line}")
        key = note_key(rule.value) if rule.key.startswith("note.") else rule.key  # as a memory write's
        said: dict[str, Any] = {"key": key, "value": rule.value, "kind": rule.kind, "source": rule.source}
        event = Event(place=rule.line + 1, evidence=evidence, beside=not is_unkeyed(key), **said, **about)
        try:
            rules.append(prepare_event(event, name))
        except AcmError as error:
            raise AcmError.at(file, rule.line, str(error)) from None
    return RulesFile(name, scope, project, changed, list(_with_dependencies(rules)), paths)


def _governed_paths(file: Path, text: str, here: Path) -> tuple[str, ...]:
    """Return the folder or the globs for which a file's rules hold, or nothing if they hold for the whole project."""
    folder = file.absolute().parent.resolve()
    root = working_tree(folder) or (here if folder.is_relative_to(here) else None)
    place = place_of((folder / file.name).relative_to(root).as_posix()) if root else None
    nested = place[1] if place else ""
    return tuple(nested + glob for glob in globs_of(text)) or ((nested,) if nested else ())


def deleted_files(
    index: Index, policy: MemoryPolicy, scopes: ScopeResolver, folders: Sequence[Path], named: Sequence[RulesFile]
) -> list[RulesFile]:
    """Return the ingested rules files that no longer exist or are no longer imported, each as a file without rules.

    They are sought under `folders`. Beside a `named` file, only a client's own files count, which finds a rename.
    """
    if not (folders or named) or scopes.mapping or scopes.asked.get("session", "") is None:
        return []
    home, scope, project = scopes.defaults.home, scopes.narrowed({}), _project(scopes)
    roots = [folder.resolve() for folder in folders]
    read = {file.name for file in named}
    beside = {Path(name).parent for name in read}

    def is_deleted(name: str) -> bool:
        """Return True if the file lay where this run looks, and no longer exists."""
        path = Path(os.path.normpath(home / name))
        covered = any(map(path.is_relative_to, roots)) or (Path(name).parent in beside and place_of(name))
        return bool(covered) and not path.exists()

    def is_abandoned(name: str, importer: str | None) -> bool:
        """Return True if the file came in by an import that its importer and the files beside that no longer make."""
        if not importer or name in read or place_of(name) or not (importer in read or is_deleted(importer)):
            return False
        others = [path for path in (home / importer).parent.glob("*") if place_of(path.name)]
        return all(_relative_name(file.path, home) != name for path in others for file in imports_of(path)[0])

    held = _RecordedRules(index, policy, scope).importers(project)
    ended = [name for name, importer in held.items() if is_deleted(name) or is_abandoned(name, importer)]
    return [RulesFile(name, scope, project, now(), []) for name in ended]


def rule_changes(files: Sequence[RulesFile], index: Index, policy: MemoryPolicy) -> Iterator[Event]:
    """Yield the events that bring the ledger up to date with the files."""
    by_scope: dict[str, dict[str, RulesFile]] = defaultdict(dict)
    for file in files:
        by_scope[format_scope(file.scope)][file.name] = file
    for by_name in by_scope.values():
        same_scope = list(by_name.values())
        yield from _RecordedRules(index, policy, same_scope[0].scope).changes(same_scope)


class _RecordedRules:
    """The rules that the ledger has recorded from the rules files of one scope."""

    def __init__(self, index: Index, policy: MemoryPolicy, scope: Scope) -> None:
        prefix = tags.of_exact_scope(scope)
        events = index.events([prefix])
        rule_tags = lookup.key_tags(policy, [prefix], {event.key for event in events if event.rules_file})
        self._policy = policy
        self._state = compute_state(lookup.related_events(index, policy, rule_tags), policy, now())
        self._by_key: dict[str, list[Event]] = defaultdict(list)
        for event in sorted(events, key=lambda event: event.order):
            self._by_key[policy.canonical(event.key)].append(event)
        self._by_file: dict[str, list[tuple[Entry, Event]]] = defaultdict(list)
        for entry in self._state.entries:
            for event in self._observations(entry) if entry.scope == scope and entry.rules_files else ():
                self._by_file[event.rules_file or ""].append((entry, event))

    def _observations(self, entry: Entry) -> list[Event]:
        """Return the latest observation of each rules file that still holds the entry."""
        latest: list[Event] = []
        for event in self._by_key[entry.key]:
            if event.rules_file and event.names[0] in (entry.id, *entry.aliases):
                latest = [one for one in latest if not is_same_file(event, one.rules_file or "", one.rules_project)]
                latest += [event] if event.type == "observe" else []
        return latest

    def importers(self, project: str | None) -> dict[str, str | None]:
        """Return each of the project's files, with the file that imported it if one did."""
        events = (event for held in self._by_file.values() for _, event in held if event.rules_project == project)
        return {event.rules_file or "": event.imported_by for event in events}

    def changes(self, files: Sequence[RulesFile]) -> Iterator[Event]:
        """Yield an event for each rule that was added to these files, removed from them, or given other paths."""
        stated = {file.name: self._current_rules(file) for file in files}
        left = {
            file.name: {rule: held for rule, held in self._recorded(file).items() if rule not in stated[file.name]}
            for file in files
        }
        moved = {rule: event for rules in left.values() for rule, (_, event) in rules.items()}
        for file in files:
            yield from (self._removal_event(file, entry) for entry, _ in left[file.name].values())
            # Of two rules that contradict each other in one file, the earlier counts again once the later has left.
            freed, held = {entry.id for entry, _ in left[file.name].values()}, self._recorded(file)
            for statement, rule in stated[file.name].items():
                entry, event = held.get(statement, (None, None))
                if not (entry and event) or self._state.replaced_by(entry) in freed:
                    yield self._addition_event(file, rule, moved.get(statement))
                elif paths_of(event) != rule.applies_to:  # only its paths are new, so it keeps its age
                    yield prepare_event(replace(rule, at=event.at + TICK), event.id)

    def _recorded(self, file: RulesFile) -> dict[tuple[str, str | None], tuple[Entry, Event]]:
        """Return the entry and latest observation of each rule recorded for this file, by key and value."""
        return {
            self._key_and_value(entry): (entry, event)
            for entry, event in self._by_file[file.name]
            if event.rules_project in (None, file.project)
        }

    def _current_rules(self, file: RulesFile) -> dict[tuple[str, str | None], Event]:
        """Return the rules that the file has now, by key and value."""
        # Ledgers of 0.1.0 hold a note with its file's title before it. That is still the same note.
        held = [entry for entry, _ in self._by_file[file.name]]
        titled = {e.value.partition(": ")[2]: e for e in held if has_memory_title(f"# {e.value.partition(': ')[0]}")}
        rules = [replace(r, key=e.key, value=e.value) if (e := titled.get(r.value or "")) else r for r in file.rules]
        return {self._key_and_value(rule): rule for rule in rules}

    def _key_and_value(self, rule: Entry | Event) -> tuple[str, str | None]:
        """Return the rule's key and value in the form by which rules are compared."""
        key = self._policy.canonical(rule.key)
        return key, rule.value if self._policy.key_rules(key).exact else normalised(rule.value or "")

    def _removal_event(self, file: RulesFile, entry: Entry) -> Event:
        """Return the `gone` event for a rule that is no longer in the file, and add it to its key's history."""
        history = self._by_key[entry.key]
        about: dict[str, Any] = {"key": entry.key, "scope": entry.scope, "entry": entry.id}
        at = max(file.changed, history[-1].at + TICK)
        gone = Event(type="gone", at=at, rules_file=file.name, rules_project=file.project, **about)
        history.append(prepare_event(gone, f"{file.name} {history[-1].id}"))
        return history[-1]

    def _addition_event(self, file: RulesFile, rule: Event, moved: Event | None) -> Event:
        """Return the event for a rule that is new to the file. A rule moved from another file keeps its date."""
        history = self._by_key[self._policy.canonical(rule.key)]
        departures = [event for event in history if event.type == "gone" and event.rules_file == file.name]
        at = max([moved.at if moved else file.changed, *(event.at for event in departures)])
        rivals = {event.rules_project for event in history if event.rules_file == file.name} - {None, file.project}
        origin = f"{file.name} {departures[-1].id if departures else 0}{f' {file.project}' if rivals else ''}"
        return prepare_event(replace(rule, at=at), origin)


def _with_dependencies(rules: list[Event]) -> Iterator[Event]:
    """Yield the rules, with each sentence made to depend on the keyed values that its line sets.

    For example, the sentence "Use npm" must be revoked when the value `npm` is.
    """
    keyed = [rule for rule in rules if not is_unkeyed(rule.key)]
    for rule in rules:
        needed = [other.names[0] for other in keyed if other.place == rule.place and is_unkeyed(rule.key)]
        yield replace(rule, depends_on=tuple(needed))


def _project(scopes: ScopeResolver) -> str | None:
    """Return the project to record with a rules file, or None if the scope or the ledger already implies it."""
    project = scopes.defaults.project_of(scopes.defaults.home)
    return None if project == "." or "project" in scopes.narrowed({}) else project


def _relative_name(file: Path, home: Path) -> str:
    """Return the file's path relative to `home`, as the ledger stores it."""
    path = file.absolute().parent.resolve() / file.name
    with contextlib.suppress(ValueError):  # another drive
        path = Path(os.path.relpath(path, home))
    return clean_key(path.as_posix())


def _last_changed(file: Path) -> datetime:
    """Return the time of the file's last commit if it is unmodified, or else its modification time.

    A checkout resets modification times, so the commit is the better guide.
    """
    path = ("--", f":(literal){file.name}")
    as_committed = git.output(file.parent, "status", "--porcelain", "--ignored", *path) == b""
    if as_committed and (seconds := git.output(file.parent, "log", "-1", "--format=%ct", *path)):
        with contextlib.suppress(ValueError):
            return datetime.fromtimestamp(int(seconds), UTC)
    return datetime.fromtimestamp(file.stat().st_mtime, UTC)
