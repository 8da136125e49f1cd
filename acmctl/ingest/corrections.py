"""Replaces entries that an earlier ingest of the same record gave a wrong scope, or left a secret in."""

from collections import defaultdict
from collections.abc import Iterator

from acmctl.base.times import TICK, now
from acmctl.ingest.observations import PendingEvent
from acmctl.memory.events import Event, event_id, prepare_event
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.protocol import Index

REASON = "read_again"


def corrections(pending: list[PendingEvent], index: Index) -> Iterator[Event]:
    """Yield a revocation of each entry that an earlier ingest made differently from the same record."""
    ids = {one.event.id for one in pending}
    known, by_place = lookup.stored_ids(index, ids), defaultdict(list)
    for one in pending:
        if one.origin and one.event.id not in known:
            by_place[one.event.place].append(one)
    prefixes = {tags.of_exact_scope(scope) for ones in by_place.values() for one in ones for scope in one.scopes}
    cards = [card for card in index.cards(prefixes) if card.order[1] in by_place and card.event not in ids]
    for old in index.events([tags.of_event(card.event) for card in cards]):
        for one in by_place[old.place]:
            if _corrects(one, old):
                about = {"key": old.key, "scope": old.scope, "entry": old.names[0], "replaced_by": one.event.names[0]}
                at = max(now(), old.at + TICK, one.event.at + TICK)
                revocation = Event(type="revoke", at=at, source=old.source, actor="acmctl", reason=REASON, **about)  # type: ignore[arg-type]
                yield prepare_event(revocation, old.id)
                break


def _corrects(one: PendingEvent, old: Event) -> bool:
    """Return True if the old event came from the same record as the pending one, but gave a different entry."""
    new = one.event
    same_topic = new.record or old.key == new.key or (is_unkeyed(old.key) and is_unkeyed(new.key))
    differs = old.names[0] != new.names[0]
    origins = [one.origin, *([one.occasion.origin] if one.occasion else [])]
    same_origin = any(event_id(old, origin) == old.id for origin in origins)
    return bool(same_topic and differs and old.scope in one.scopes and same_origin)
