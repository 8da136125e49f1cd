"""A rules file against the ledger: the rules that are new to it, and those that have left it."""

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
from acmctl.memory.events import Event, Quote, clean_key, identified, normalised, note_key
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.scopes import format_scope
from acmctl.memory.state import State, derive
from acmctl.policy.memory import MemoryPolicy
from acmctl.scan.clients import has_memory_title
from acmctl.scan.rules_files import find_rules


@dataclass(frozen=True)
class RulesFile:
    name: str
    """Its path from the ledger's home."""
    changed: datetime
    rules: list[Event]


def read_rules(file: Path, data: bytes, scopes: ScopeResolver) -> RulesFile:
    name, changed, rules = _name(file, scopes.where.home), _changed(file.resolve()), []
    if scopes.asked.get("session", "") is None:
        raise AcmError.at(file, None, "a rules file has no session. Name one, as in --scope session=42.")
    if scopes.mapping:
        raise AcmError.at(file, None, "a rules file has no field to take a scope from. Ingest it apart.")
    about: dict[str, Any] = {"type": "observe", "at": changed, "scope": scopes.narrowed({}), "rules_file": name}
    for rule in find_rules(decode(as_utf8(data, str(file)), str(file)), file.absolute()):
        evidence = Quote(rule.quote, name, f"line {rule.line}")
        key = note_key(rule.value) if rule.key.startswith("note.") else rule.key  # as a memory write's
        said: dict[str, Any] = {"key": key, "value": rule.value, "kind": rule.kind, "source": rule.source}
        event = Event(place=rule.line + 1, evidence=evidence, beside=not is_unkeyed(key), **said, **about)
        try:
            rules.append(identified(event, name))
        except AcmError as error:
            raise AcmError.at(file, rule.line, str(error)) from None
    return RulesFile(name, changed, list(_linked(rules)))


def _linked(rules: list[Event]) -> Iterator[Event]:
    """The rules, each sentence depending on the keys that it sets: "Use npm" must not outlive a revoked `npm`."""
    keyed = [rule for rule in rules if not is_unkeyed(rule.key)]
    for rule in rules:
        needed = [other.names[0] for other in keyed if other.place == rule.place and is_unkeyed(rule.key)]
        yield replace(rule, depends_on=tuple(needed))


def rule_changes(files: Sequence[RulesFile], events: list[Event], policy: MemoryPolicy) -> Iterator[Event]:
    """The events that bring the ledger up to date with the files. `events` are all that it holds."""
    held, by_key = defaultdict(list), defaultdict(list)
    state = derive(events, policy, now())
    for entry in state.entries:
        for name in entry.rules_files:
            held[name].append(entry)
    for event in events:
        by_key[policy.canonical(event.key)].append(event)
    for file in {file.name: file for file in files}.values():
        yield from _changes(file, held[file.name], state, by_key, policy)


def _changes(
    file: RulesFile, held: list[Entry], state: State, by_key: dict[str, list[Event]], policy: MemoryPolicy
) -> Iterator[Event]:
    def statement(rule: Entry | Event) -> tuple[str, str | None]:
        key = policy.canonical(rule.key)
        return key, rule.value if policy.key_rules(key).exact else normalised(rule.value or "")

    def departures(key: str) -> list[Event]:
        """The times that a key left the file. Their number is in the origin, so a rule that returns is a new event."""
        return [e for e in by_key[policy.canonical(key)] if e.type == "gone" and e.rules_file == file.name]

    # Ledgers of 0.1.0 hold a note with its file's title before it. That is still the same note.
    titled = {e.value.partition(": ")[2]: e for e in held if has_memory_title(f"# {e.value.partition(': ')[0]}")}
    rules = [replace(r, key=e.key, value=e.value) if (e := titled.get(r.value or "")) else r for r in file.rules]
    stated = set(map(statement, rules))
    left = [entry for entry in held if statement(entry) not in stated]
    for entry in left:
        at = max(file.changed, *(event.at + TICK for event in by_key[entry.key] if event.scope == entry.scope))
        gone = Event(type="gone", at=at, key=entry.key, scope=entry.scope, entry=entry.id, rules_file=file.name)
        by_key[entry.key].append(gone := identified(gone, f"{file.name} {len(departures(entry.key))}"))
        yield gone
    # Of two rules that contradict each other in one file, the earlier counts again once the later has left.
    freed = {entry.id for entry in left}
    supported = {(statement(e), format_scope(e.scope)) for e in held if state.replaced_by(e) not in freed}
    for rule in rules:
        if (statement(rule), format_scope(rule.scope)) not in supported:
            earlier = departures(rule.key)
            at = max([file.changed, *(event.at for event in earlier)])
            yield identified(replace(rule, at=at), f"{file.name} {len(earlier)}")


def _name(file: Path, home: Path) -> str:
    path = file.absolute().parent.resolve() / file.name
    with contextlib.suppress(ValueError):  # another drive
        path = Path(os.path.relpath(path, home))
    return clean_key(path.as_posix())


def _changed(file: Path) -> datetime:
    """The time of its last commit if it is as committed, since a checkout makes every file look new."""
    path = ("--", f":(literal){file.name}")
    as_committed = git.output(file.parent, "status", "--porcelain", "--ignored", *path) == b""
    if as_committed and (seconds := git.output(file.parent, "log", "-1", "--format=%ct", *path)):
        with contextlib.suppress(ValueError):
            return datetime.fromtimestamp(int(seconds), UTC)
    return datetime.fromtimestamp(file.stat().st_mtime, UTC)
