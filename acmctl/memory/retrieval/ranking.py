"""Which entries a caller may use and has asked for, in what order, and why."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from acmctl.memory.entries import CONFIDENCES, Cause, Entry
from acmctl.memory.events import Scope, normalised
from acmctl.memory.retrieval.questions import Question
from acmctl.memory.scopes import format_scope
from acmctl.memory.state import State
from acmctl.policy.memory import EntryKind, MemoryPolicy

_KINDS = ("constraint", "preference", "task_state", "fact", "lesson")  # in the order of the prompt


class Ranking(NamedTuple):
    """The entries that a caller can see, can use and has asked for, with a sort key and a reason for each."""

    visible: list[Entry]
    usable: list[Entry]
    wanted: list[Entry]
    """In the order of the prompt."""
    ranks: dict[str, tuple[float, ...]]
    """Each starts with its tier: 0 always retrieved, 1 matches the query, 2 recent, 3 merely active."""
    reasons: dict[str, str]


def rank_entries(
    state: State,
    policy: MemoryPolicy,
    scopes: Sequence[Scope],
    question: Question,
    scores: Mapping[str, float],
    is_deleted: Callable[[Entry], bool] | None = None,
) -> Ranking:
    """Return the entries that the caller can see, with those that answer the question in the prompt's order."""
    visible = _visible_entries(scopes, state)
    reasons = {
        entry.id: reason for entry in visible if (reason := _why_unusable(entry, state.causes[entry.id], policy))
    }
    deleted = [entry for entry in visible if is_deleted and entry.id not in reasons and is_deleted(entry)]
    reasons |= {entry.id: f"{entry.rules_files[0]} has been deleted" for entry in deleted}
    reasons |= _overridden([entry for entry in visible if entry.id not in reasons], policy)
    usable, ranks = [entry for entry in visible if entry.id not in reasons], {}
    for entry, rank, reason in _ranks(usable, policy, question, scores):
        ranks[entry.id], reasons[entry.id] = rank, reason
    wanted = sorted((entry for entry in usable if ranks[entry.id]), key=lambda entry: ranks[entry.id])
    return Ranking(visible, usable, wanted, ranks, reasons)


def best_score(entry: Entry, scores: Mapping[str, float]) -> float | None:
    """Return the entry's best search score under any of its ids, or None if it does not match."""
    return max((scores[name] for name in (entry.id, *entry.aliases) if name in scores), default=None)


def _visible_entries(scopes: Sequence[Scope], state: State) -> list[Entry]:
    """Return the entries in these scopes, with every reference to an entry of another scope removed."""
    visible = [entry for entry in state.entries if entry.scope in scopes]
    hidden = {name for name, entry in state.names.items() if entry.scope not in scopes}
    return [_without_hidden_ids(hidden, entry, state.causes[entry.id]) for entry in visible] if hidden else visible


def _without_hidden_ids(hidden: set[str], entry: Entry, cause: Cause) -> Entry:
    """Return the entry with the hidden ids removed from its reason and its links."""
    redacted = cause.redacted(hidden.__contains__, "an entry of another scope")
    if redacted != cause:
        revocation = entry.revocation and replace(entry.revocation, new_evidence_id=None, actor="")
        entry = replace(entry, why=str(redacted), revocation=revocation)
    if hidden.isdisjoint(entry.supersedes + entry.depends_on):
        return entry
    supersedes, depends_on = (tuple(n for n in ids if n not in hidden) for ids in (entry.supersedes, entry.depends_on))
    return replace(entry, supersedes=supersedes, depends_on=depends_on)


def _why_unusable(entry: Entry, cause: Cause, policy: MemoryPolicy) -> str:
    """Return why the entry is never retrieved, or an empty string if it may be."""
    if entry.status != "active":
        return entry.why if cause.type == "revocation" else f"{entry.status}: {entry.why}"
    if entry.stale and not policy.retrieval.stale:
        return f"stale: last confirmed {entry.confirmed_at:%Y-%m-%d}, and the policy retrieves no stale entries"
    if CONFIDENCES.index(entry.confidence) < CONFIDENCES.index(policy.retrieval.least_confidence):
        return f"{entry.confidence} confidence, under the policy's least"
    return ""


def _overridden(entries: list[Entry], policy: MemoryPolicy) -> dict[str, str]:
    """Return a reason, by id, for each entry that one with the same key in another scope overrides.

    A rule that is limited to some paths overrides no other.
    """
    by_key: dict[str, list[Entry]] = {}
    for entry in entries:
        by_key.setdefault(entry.key, []).append(entry)
    out = {}
    for key, rivals in by_key.items():
        if len(rivals) == 1:
            continue
        kind = min((entry.kind for entry in rivals), key=_KINDS.index)
        winners: dict[str, Entry] = {}
        many = policy.key_rules(key).many
        for entry in sorted(rivals, key=lambda entry: _precedence(entry, kind, policy)):
            value = normalised(entry.value) if many else ""
            winner = winners.get(value, entry) if entry.applies_to else winners.setdefault(value, entry)
            if winner.scope != entry.scope:
                out[entry.id] = f"overridden by {winner.id} of the scope {format_scope(winner.scope)}"
    return out


def _precedence(entry: Entry, kind: EntryKind, policy: MemoryPolicy) -> tuple[object, ...]:
    """Return the sort key that puts the winner first among entries with one key in different scopes."""
    order = policy.levels
    mandated = policy.org_constraints_win and entry.kind == "constraint" and list(entry.scope) == ["org"]
    levels = sorted(map(order.index, entry.scope))
    return not mandated, -policy.rank(kind, entry.source), [*levels, len(order)]  # one more pair beats none


def _ranks(
    entries: list[Entry], policy: MemoryPolicy, question: Question, scores: Mapping[str, float]
) -> Iterator[tuple[Entry, tuple[float, ...], str]]:
    """Yield each entry with its sort key in the prompt and the reason. The key is empty if it is left out."""
    recent = 0
    for entry in entries:
        mode, kind = policy.terms(entry.key, entry.value, entry.kind).mode, _KINDS.index(entry.kind)
        match = best_score(entry, scores)
        score, matches = match or 0, match is not None
        if question.kind and entry.kind != question.kind:
            yield entry, (), f"it is not a {question.kind}"
            continue
        recent += mode == "recent"
        if question.key:
            asked = entry.key == policy.canonical(question.key) or fnmatchcase(entry.key, question.key)
            if asked and (matches or not question.query):
                yield entry, (-score, kind), "its key was asked for"
            else:
                yield entry, (), "it does not match the query" if asked else "its key was not asked for"
        elif question.query and entry.key == policy.canonical(question.query.strip()):
            yield entry, (0, -1), "the query is its key"
        elif mode == "always":
            yield entry, (0, kind, -score), f"a {entry.kind} is always retrieved"
        elif mode == "key":
            yield entry, (), "it is retrieved only by its key"
        elif matches:
            yield entry, (1, -score), "it matches the query"
        elif mode == "recent" and recent <= policy.retrieval.recent:
            yield entry, (2,), f"it is among the {policy.retrieval.recent} most recent"
        elif mode == "recent":
            yield entry, (), f"it is not among the {policy.retrieval.recent} most recent"
        elif question.query:
            yield entry, (), "it does not match the query"
        else:
            yield entry, (3,), "it is active"
