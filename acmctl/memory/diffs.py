"""How two retrieval sets differ, and why."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.base.times import parse_time, stamp
from acmctl.memory.entries import Value
from acmctl.memory.events import Scope
from acmctl.memory.retrieval import Question, Retrieved, parse_question, retrieve
from acmctl.memory.scopes import CallerDefaults, RequestedScope, format_scope, scope_contains
from acmctl.memory.state import View
from acmctl.memory.storage import lookup
from acmctl.memory.storage.protocol import EventStore, Index
from acmctl.policy import PolicyChoice, load_policy
from acmctl.policy.memory import MemoryPolicy


class ComparedEntry(msgspec.Struct, frozen=True):
    """What a diff needs of an entry. A saved `retrieve --json` has it too."""

    id: str
    key: str
    value: str
    scope: Scope = {}
    retrieved: bool = True
    kind: str | None = None


class Side(NamedTuple):
    """One of the two retrievals that are compared."""

    items: list[ComparedEntry]
    reasons: dict[str, str]
    """Why each entry that the side knows of is in or out."""
    unknown: str
    """What to say of any other entry."""


@dataclass(frozen=True)
class Difference(Value):
    """One entry that the two sides retrieve differently. Ranks count from 1."""

    change: Literal["entered", "left", "changed", "moved"]
    query: str | None
    id: str
    key: str
    scope: Scope
    before: str | None
    after: str | None
    before_id: str | None
    before_rank: int | None
    after_rank: int | None
    cause: str


@dataclass
class Diff:
    """The result of comparing two retrievals."""

    differences: list[Difference] = field(default_factory=list)
    before: int = 0
    """Entries retrieved on that side, over all the queries."""
    after: int = 0
    by_scope: dict[str, Counter[str]] = field(default_factory=dict)
    """With `all_scopes`, how many differences of each sort a caller of each scope meets."""
    other_scopes: int = 0
    """The scopes with entries that were not compared, since the caller does not see them."""

    @property
    def changed(self) -> bool:
        """Whether anything but the order differs."""
        return any(difference.change != "moved" for difference in self.differences)


@dataclass(frozen=True)
class Sides:
    """Retrieves the sides of a diff. The fields hold for both, except for the one that a side replaces."""

    store: EventStore
    policy: MemoryPolicy
    view: View
    defaults: CallerDefaults
    bound: Scope

    def diff(
        self,
        before: PolicyChoice,
        after: PolicyChoice,
        queries: Sequence[str],
        kind: str | None,
        budget: int | str | None,
        named: RequestedScope,
        all_scopes: bool,
    ) -> Diff:
        """Return the differences between what the queries retrieve on the `before` side and on the `after` side."""
        saved = [str(side).startswith("file:") for side in (before, after)]
        if any(saved) and (len(queries) > 1 or all_scopes):
            raise AcmError("a saved retrieval answers one query of one caller. Compare them one at a time.")
        questions = [parse_question(query, None, kind, budget, None) for query in queries or [""]]
        sides, diff = (self._side(before), self._side(after)), Diff()
        told: dict[tuple[object, ...], Difference] = {}  # a change to a shared entry is listed once
        with self.store.writing(dry_run=True) if all(saved) else self.store.reading() as index:
            held = {
                format_scope(e.scope): e.scope for e in lookup.events_within(index, self.policy, self.bound) if e.value
            }
            callers = {"": named}
            if all_scopes:
                selected = self.defaults.resolve(named)
                callers = {name: {**scope} for name, scope in sorted(held.items()) if scope_contains(selected, scope)}
            for name, caller in callers.items():
                scopes, counts = (
                    list(lookup.scopes_in_use(index, self.defaults.visible(caller, self.bound)).values()),
                    Counter[str](),
                )
                for question in questions:
                    old, new = (side(index, scopes, question) for side in sides)
                    for one in compare(old, new, question.query):
                        told.setdefault((one.query, one.change, one.id, one.before_id), one)
                        counts[one.change] += 1
                    diff.before, diff.after = diff.before + len(old.items), diff.after + len(new.items)
                if all_scopes:
                    diff.by_scope[name] = counts
                elif not all(saved):
                    diff.other_scopes = sum(
                        scope_contains(self.bound, one) and one not in scopes for one in held.values()
                    )
        diff.differences = list(told.values())
        return diff

    def _side(self, side: PolicyChoice) -> Callable[[Index, list[Scope], Question], Side]:
        """Return a function that retrieves one side: a policy, `file:PATH`, `as-of:TIME` or `known-at:TIME`."""
        prefix, _, rest = side.partition(":") if isinstance(side, str) else ("", "", "")
        policy, view, unknown = self.policy, self.view, "not in the ledger, or not visible to this caller"
        if prefix == "file":
            return lambda index, scopes, question: saved_side(Path(rest), question.kind)
        if prefix in ("as-of", "known-at"):
            moment = parse_time(rest, prefix)
            view = View(moment, view.known_at) if prefix == "as-of" else View(view.as_of, moment)
            verb = "observed" if prefix == "as-of" else "recorded"
            unknown = f"first {verb} after {stamp(moment.replace(microsecond=0))}"
        elif side is not None:
            policy = load_policy(side).memory
        return lambda index, scopes, question: side_of(retrieve(index, policy, view, scopes, question, True), unknown)


def side_of(retrieved: Retrieved, unknown: str) -> Side:
    """Return a retrieval's entries and reasons as one side of a diff."""
    items = [ComparedEntry(entry.id, entry.key, entry.value, entry.scope) for entry in retrieved]
    reasons = {name: told.reason for told in retrieved.explanations for name in (*told.entry.aliases, told.entry.id)}
    return Side(items, reasons, unknown)


def saved_side(path: Path, kind: str | None = None) -> Side:
    """Return the saved output of `memory retrieve --json` as one side of a diff."""
    from acmctl.trace.source import parse  # no other verb of the ledger needs it

    data, items = read_bytes(path), []
    for item in parse(data, str(path)).items if data.strip() else ():
        try:
            items += msgspec.convert(item.value if isinstance(item.value, list) else [item.value], list[ComparedEntry])
        except (msgspec.ValidationError, UnicodeError) as error:
            raise AcmError(f"{path}:{item.line}: is not an entry ({error}). Save `memory retrieve --json`.") from None
    return Side([item for item in items if item.retrieved and kind in (None, item.kind)], {}, f"not in {path}")


def compare(before: Side, after: Side, query: str | None) -> Iterator[Difference]:
    """Yield each entry that entered, left, changed or moved between the two sides."""
    old = {item.id: rank for rank, item in enumerate(before.items, 1)}
    new = {item.id: rank for rank, item in enumerate(after.items, 1)}
    left = {item.id: item for item in before.items if item.id not in new}
    replaceable: dict[str, list[ComparedEntry]] = {}
    for item in left.values():
        replaceable.setdefault(item.key, []).append(item)
    common = [[item.id for item in side.items if item.id in old and item.id in new] for side in (before, after)]
    blocks = SequenceMatcher(None, common[0], common[1], autojunk=False).get_matching_blocks()
    steady = {name for start, _, size in blocks for name in common[0][start : start + size]}

    def difference(
        change: Literal["entered", "left", "changed", "moved"],
        was: ComparedEntry | None,
        item: ComparedEntry,
        cause: str,
    ) -> Difference:
        """Return the difference for one entry, with its value and rank before and after."""
        values = (was.value if was else None, None if change == "left" else item.value)
        ranks = (old[was.id] if was else None, new.get(item.id))
        return Difference(change, query, item.id, item.key, item.scope, *values, was.id if was else None, *ranks, cause)

    for item in after.items:
        if item.id not in old and replaceable.get(item.key):
            was = left.pop(replaceable[item.key].pop(0).id)
            yield difference("changed", was, item, after.reasons.get(was.id, after.unknown))
        elif item.id not in old:
            cause = f"before: {before.reasons[item.id]}" if item.id in before.reasons else before.unknown
            yield difference("entered", None, item, cause)
        elif item.id not in steady:
            way = "up" if new[item.id] < old[item.id] else "down"
            yield difference("moved", item, item, f"{way} from place {old[item.id]} to {new[item.id]}")
    for item in left.values():
        yield difference("left", item, item, after.reasons.get(item.id, after.unknown))
