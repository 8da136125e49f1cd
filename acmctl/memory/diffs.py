"""How two retrieval sets differ, and why."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.memory.entries import Value
from acmctl.memory.events import Scope
from acmctl.memory.retrieval import Retrieved


class Item(msgspec.Struct, frozen=True):
    """What a diff needs of an entry. A saved `retrieve --json` has it too."""

    id: str
    key: str
    value: str
    scope: Scope = {}
    retrieved: bool = True
    kind: str | None = None


class Side(NamedTuple):
    items: list[Item]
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


def side_of(retrieved: Retrieved, unknown: str) -> Side:
    items = [Item(entry.id, entry.key, entry.value, entry.scope) for entry in retrieved]
    reasons = {name: told.reason for told in retrieved.explanations for name in (*told.entry.aliases, told.entry.id)}
    return Side(items, reasons, unknown)


def saved_side(path: Path, kind: str | None = None) -> Side:
    from acmctl.trace.source import parse  # no other verb of the ledger needs it

    data, items = read_bytes(path), []
    for item in parse(data, str(path)).items if data.strip() else ():
        try:
            items += msgspec.convert(item.value if isinstance(item.value, list) else [item.value], list[Item])
        except (msgspec.ValidationError, UnicodeError) as error:
            raise AcmError(f"{path}:{item.line}: is not an entry ({error}). Save `memory retrieve --json`.") from None
    return Side([item for item in items if item.retrieved and kind in (None, item.kind)], {}, f"not in {path}")


def compare(before: Side, after: Side, query: str | None) -> Iterator[Difference]:
    old = {item.id: rank for rank, item in enumerate(before.items, 1)}
    new = {item.id: rank for rank, item in enumerate(after.items, 1)}
    left = {item.id: item for item in before.items if item.id not in new}
    replaceable: dict[str, list[Item]] = {}
    for item in left.values():
        replaceable.setdefault(item.key, []).append(item)
    common = [[item.id for item in side.items if item.id in old and item.id in new] for side in (before, after)]
    blocks = SequenceMatcher(None, common[0], common[1], autojunk=False).get_matching_blocks()
    steady = {name for start, _, size in blocks for name in common[0][start : start + size]}

    def difference(
        change: Literal["entered", "left", "changed", "moved"], was: Item | None, item: Item, cause: str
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
