"""Makes one candidate of a request that the user typed in several sessions, with one observation for each session."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from acmctl.ingest.observations import RemarkEvent
from acmctl.memory.events import Event
from acmctl.signals.recurring import recurring, states
from acmctl.signals.requests import gist_of
from acmctl.signals.rules import rule_key, typed_kind


def repeated_rules(
    requests: Sequence[RemarkEvent], held: Sequence[Event], known: Container[str], written: Callable[[], list[str]]
) -> Iterator[Event]:
    """Yield the new observations for the requests of one scope.

    `held` has the scope's rules, and `known` the ids that the ledger has or has purged. `written` gives the rules that
    stand already. An observation keeps its request's id, so no request is ever recorded for two entries.
    """
    requests = sorted(requests, key=lambda one: one.event.order)
    gists, sessions = [gist_of(one.event.value or "") for one in requests], _session_names(requests)
    recorded = {event.id: event for event in held if event.repeated}
    offered = {event.key: event for event in recorded.values()}
    stated = {event.key for event in held if event.value and not event.repeated}
    rules = cache(lambda: list(map(gist_of, written())))
    counted = {(recorded[one.event.id].key, sessions[n]) for n, one in enumerate(requests) if one.event.id in recorded}
    for group in recurring(gists, sessions):
        events, typical = [requests[position].event for position in group], gists[group[0]]
        if any(event.id in known and event.id not in recorded for event in events):
            continue  # it was purged
        if (
            all(rule_key(_quote(event)) in stated for event in events)
            and len({rule_key(_quote(e)) for e in events}) == 1
        ):
            continue  # the sentence is an entry itself
        if any(states(rule, typical) for rule in rules()):
            continue
        keys = Counter(recorded[event.id].key for event in events if event.id in recorded)
        keys.update(key for key, event in offered.items() if states(gist_of(event.value or ""), typical, exactly=True))
        value = (offered[keys.most_common(1)[0][0]].value or "") if keys else _as_rule(events[0].value or "")
        key = rule_key(value)
        for position, event in zip(group, events, strict=True):
            if event.id not in known and (key, sessions[position]) not in counted:
                counted.add((key, sessions[position]))
                kind = event.kind if event.kind == "preference" else typed_kind(value)
                offered[key] = replace(event, key=key, value=value, kind=kind, weak=True, repeated=True)
                yield offered[key]


def _session_names(requests: Sequence[RemarkEvent]) -> list[str]:
    """Return a name for each request's session. Sessions that share a mark are forks of one, and have one name."""
    parents: dict[str, str] = {}

    def root(mark: str) -> str:
        """Return the mark that stands for all the forks of this mark's session."""
        while mark in parents:
            mark = parents[mark]
        return mark

    for one in requests:
        first, *others = dict.fromkeys(map(root, one.remark.session))
        parents |= dict.fromkeys(others, first)
    return [root(one.remark.session[0]) for one in requests]


def _quote(event: Event) -> str:
    """Return the words that the event quotes, or an empty string."""
    return (event.evidence and event.evidence.quote) or ""


def _as_rule(clause: str) -> str:
    """Return the clause as a sentence, with a capital letter and a full stop."""
    return f"{clause[0].upper()}{clause[1:]}."
