"""How two retrieval sets differ, and why."""

from collections.abc import Iterator, Sequence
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
from acmctl.memory.retrieval import Question, Retrieved, question_of, retrieve
from acmctl.memory.scopes import CallerDefaults, RequestedScope
from acmctl.memory.state import View
from acmctl.memory.storage.store import Store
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
    differences: list[Difference] = field(default_factory=list)
    before: int = 0
    """Entries retrieved on that side, over all the queries."""
    after: int = 0

    @property
    def changed(self) -> bool:
        """Whether anything but the order differs."""
        return any(difference.change != "moved" for difference in self.differences)


@dataclass(frozen=True)
class Sides:
    """Retrieves the sides of a diff. The fields hold for both, except for the one that a side replaces."""

    store: Store
    policy: MemoryPolicy
    view: View
    defaults: CallerDefaults
    scope: RequestedScope

    def diff(
        self,
        before: PolicyChoice,
        after: PolicyChoice,
        queries: Sequence[str],
        kind: str | None,
        budget: int | str | None,
    ) -> Diff:
        if len(queries) > 1 and any(str(side).startswith("file:") for side in (before, after)):
            raise AcmError("a saved retrieval answers one query, and several were given. Compare them one at a time.")
        diff = Diff()
        for query in queries or [""]:
            question = question_of(query, None, kind, budget, None)
            old, new = self._side(before, question), self._side(after, question)
            diff.differences += compare(old, new, query or None)
            diff.before, diff.after = diff.before + len(old.items), diff.after + len(new.items)
        return diff

    def _side(self, side: PolicyChoice, question: Question) -> Side:
        prefix, _, rest = side.partition(":") if isinstance(side, str) else ("", "", "")
        policy, view, unknown = self.policy, self.view, "not in the ledger, or not visible to this caller"
        if prefix == "file":
            return saved_side(Path(rest), question.kind)
        if prefix in ("as-of", "known-at"):
            moment = parse_time(rest, prefix)
            view = View(moment, view.known_at) if prefix == "as-of" else View(view.as_of, moment)
            verb = "observed" if prefix == "as-of" else "recorded"
            unknown = f"first {verb} after {stamp(moment.replace(microsecond=0))}"
        elif side is not None:
            policy = load_policy(side).memory
        with self.store.reading() as index:
            return side_of(retrieve(index, policy, view, self.defaults, self.scope, question, True), unknown)


def side_of(retrieved: Retrieved, unknown: str) -> Side:
    items = [ComparedEntry(entry.id, entry.key, entry.value, entry.scope) for entry in retrieved]
    reasons = {name: told.reason for told in retrieved.explanations for name in (*told.entry.aliases, told.entry.id)}
    return Side(items, reasons, unknown)


def saved_side(path: Path, kind: str | None = None) -> Side:
    from acmctl.trace.source import parse  # no other verb of the ledger needs it

    data, items = read_bytes(path), []
    for item in parse(data, str(path)).items if data.strip() else ():
        try:
            items += msgspec.convert(item.value if isinstance(item.value, list) else [item.value], list[ComparedEntry])
        except (msgspec.ValidationError, UnicodeError) as error:
            raise AcmError(f"{path}:{item.line}: is not an entry ({error}). Save `memory retrieve --json`.") from None
    return Side([item for item in items if item.retrieved and kind in (None, item.kind)], {}, f"not in {path}")


def compare(before: Side, after: Side, query: str | None) -> Iterator[Difference]:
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
