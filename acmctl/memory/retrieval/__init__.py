"""Retrieval: the active entries that a caller may see and has asked for, within a budget."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice

from acmctl.base.times import now
from acmctl.memory.entries import ENTRY_ID, Entry
from acmctl.memory.events import Event, Scope
from acmctl.memory.retrieval.fitting import fit_to_budget, lines_of, pack_lines, shortest_lines
from acmctl.memory.retrieval.hops import KeyFinder, walk
from acmctl.memory.retrieval.questions import Explanation, Question, Retrieved, parse_question
from acmctl.memory.retrieval.ranking import Ranking, best_score, rank_entries
from acmctl.memory.retrieval.search import Hit, search
from acmctl.memory.retrieval.standing import may_make_standing, standing_among
from acmctl.memory.state import View, compute_state
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.cards import Card
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy

__all__ = ["Question", "Retrieved", "parse_question", "retrieve"]

_FIRST_READ = 32  # matches, and twice as many each time that they do not settle the answer
_SHORT_LINE = 4  # tokens


@dataclass(frozen=True)
class _Visible:
    """The part of a ledger that one caller sees."""

    index: Index
    policy: MemoryPolicy
    scope_prefixes: list[str]

    def all_events(self) -> list[Event]:
        """Return the events needed to compute the status of all the visible entries."""
        return lookup.related_events(self.index, self.policy, self.scope_prefixes)

    def related(self, keys: Iterable[str], ids: Iterable[str] = ()) -> list[Event]:
        """Return the events needed to compute the status of the entries with these keys or ids."""
        prefixes = [*lookup.key_tags(self.policy, self.scope_prefixes, keys), *map(tags.of_name, ids)]
        return lookup.related_events(self.index, self.policy, prefixes)

    def keys_like(self, glob: str) -> set[str]:
        """Return the visible keys that match the glob."""
        return lookup.keys_like(self.index, self.policy, self.scope_prefixes, glob)


def retrieve(
    index: Index,
    policy: MemoryPolicy,
    view: View,
    scopes: Iterable[Scope],
    question: Question,
    explain: bool,
    is_deleted: Callable[[Entry], bool] | None = None,
) -> Retrieved:
    """Return the active entries that answer the question, and their text for a prompt, within the budget.

    `scopes` are those that the caller may see. No other affects the ranking or the time that it takes.
    """
    in_use = lookup.scopes_in_use(index, scopes)
    visible = _Visible(index, policy, list(in_use))
    cards = index.cards(visible.scope_prefixes) if question.query else []
    hits = search(index, policy, cards, question.query) if question.query else []
    scores = {hit.entry: hit.score for hit in hits}
    budget = question.budget or policy.retrieval.budget.tokens
    limit = question.limit or (budget // _SHORT_LINE + 1 if question.hops else None)

    def rank(events: list[Event]) -> Ranking:
        """Replay the events, and return their entries ranked for the question."""
        state = compute_state(events, policy, now(), view)
        return rank_entries(state, policy, list(in_use.values()), question, scores, is_deleted)

    if explain:
        ranking, whole = rank(visible.all_events()), True
    elif question.query and not question.key:
        keys = {question.query, *_keys_needing_no_match(policy, cards)}
        ranking, whole = _rank_best_matches(visible, keys, hits, rank, budget, limit)
    else:
        ranking, whole = rank(_events_for(question, visible)), True
    if question.standing:
        ranking = ranking._replace(wanted=standing_among(ranking.wanted, index))
    if question.hops and limit:
        ranking, ended = _add_linked_entries(visible, question, scores, ranking, rank, limit)
        whole = whole and ended

    wanted, lines = ranking.wanted, lines_of(ranking, ranking.wanted[:limit])
    taken, text = fit_to_budget(lines, budget, len(wanted), whole)
    entries = [entry for entry in wanted if entry.id in taken]
    explained = []
    if explain:
        no_room = f"no room within {budget:,} tokens"
        beyond = f"beyond the limit of {limit}" if question.limit else no_room
        reasons = ranking.reasons | {e.id: no_room if e.id in lines else beyond for e in wanted if e.id not in taken}
        others = [entry for entry in ranking.visible if entry.id not in taken]
        explained = [Explanation(entry, entry.id in taken, reasons[entry.id]) for entry in entries + others]
    return Retrieved(entries, text, len(wanted) - len(entries), explained, whole, [lines[e.id] for e in entries])


def _events_for(question: Question, visible: _Visible) -> list[Event]:
    """Return the events of the keys that could answer a question which asks for a key, or has no query."""
    if question.key:
        return visible.related(visible.keys_like(question.key))
    if question.standing:
        events = visible.index.events(visible.scope_prefixes)
        keys = {event.key for event in events if may_make_standing(event)}
        return visible.related(keys | _keys_needing_no_match(visible.policy, events))  # the recent ones compete
    if question.kind and question.kind != "fact":  # a rule that leaves its file may become a fact, which no card shows
        cards = visible.index.cards(visible.scope_prefixes)
        return visible.related({card.key for card in cards if card.kind == question.kind})
    return visible.all_events()


def _keys_needing_no_match(policy: MemoryPolicy, cards: Sequence[Card | Event]) -> set[str]:
    """Return the keys whose entries the policy may retrieve even if they do not match the query."""
    modes = ("always", "recent")
    kinds = {kind for kind, rules in policy.kinds.items() if rules.mode in modes}
    globs = [glob.partition("=")[0] for glob, rules in policy.keys.items() if rules.mode in modes]
    keys = {card.key for card in cards} if globs else set()
    by_key = (key for glob in globs for key in keys if fnmatchcase(key, glob))
    return {*(card.key for card in cards if card.kind in kinds), *by_key, *policy.aliases}


def _rank_best_matches(
    visible: _Visible,
    keys: set[str],
    hits: list[Hit],
    rank: Callable[[list[Event]], Ranking],
    budget: int,
    limit: int | None,
) -> tuple[Ranking, bool]:
    """Return the ranking of `keys` and the best matches, and True if every match was loaded.

    Matches are loaded best first, until no further one could fit in the result.
    """
    size = max(_FIRST_READ, 2 * (limit or 0))
    unread, shortest = hits, None
    while True:
        floor = unread[:size][-1].score if unread else 0  # equal scores rank by age, so all of them are needed
        keys |= {hit.key for hit in unread if hit.score >= floor}
        unread, size = [hit for hit in unread if hit.key not in keys], 2 * size
        ranking = rank(visible.related(keys))
        if not unread:
            break
        settled = [entry for entry in ranking.wanted if ranking.ranks[entry.id] < (1, -unread[0].score)]
        if limit:
            if len(settled) > limit:
                break
        elif settled:
            taken, room = pack_lines(lines_of(ranking, settled), budget)
            if settled[-1].id not in taken:  # the budget is spent, but for a gap that a short line may fill
                if shortest is None:
                    slots = lookup.key_tags(visible.policy, visible.scope_prefixes, {hit.key for hit in unread})
                    shortest = shortest_lines(visible.index.events(slots), visible.policy)
                if not (unread := [hit for hit in unread if shortest.get(hit.key, 0) <= room]):
                    break
    return ranking, all(hit.key in keys for hit in hits)


def _add_linked_entries(
    seen: _Visible,
    question: Question,
    scores: Mapping[str, float],
    ranking: Ranking,
    rank: Callable[[list[Event]], Ranking],
    limit: int,
) -> tuple[Ranking, bool]:
    """Return the ranking extended by the entries that its matches name, and True if none was cut off."""
    policy = seen.policy
    names, visible = KeyFinder([*seen.keys_like("*"), *policy.aliases]), {e.id: e for e in ranking.visible}

    def mode(entry: Entry) -> str:
        """Return the retrieval mode that the policy gives the entry."""
        return policy.terms(entry.key, entry.value, entry.kind).mode

    @cache
    def named_by(value: str) -> list[Entry]:
        """Return the retrievable entries whose key or id the value mentions, and add what was loaded to `visible`."""
        keys, ids = {policy.canonical(key) for key in names.keys(value)}, set(ENTRY_ID.findall(value))
        if not (keys or ids):
            return []
        found = rank(seen.related(keys, ids))
        visible.update((entry.id, entry) for entry in found.visible)
        usable = [e for e in found.usable if (e.key in keys or e.id in ids) and question.kind in (None, e.kind)]
        return [entry for entry in usable if mode(entry) != "key" or entry.key == policy.canonical(value)]

    best, starts = max(scores.values(), default=1.0), []
    for entry in ranking.wanted[:limit]:
        if entry.key == policy.canonical((question.query or entry.key).strip()):
            starts.append((best, entry))
        elif (score := best_score(entry, scores)) is not None:
            starts.append((score, entry))
    steps = list(islice(walk(starts, named_by, question.query or "", question.hops), limit + 1))
    first = [] if question.key else [entry for entry in ranking.wanted if ranking.ranks[entry.id][0] == 0]
    wanted = {entry.id: entry for entry in [*first, *(step.entry for step in steps), *ranking.wanted]}
    reasons = {e.id: f"named by the value of {by.id} ({by.key})" for e, by in steps if by and e not in first}
    followed = ranking._replace(
        visible=[*visible.values()], wanted=[*wanted.values()], reasons=ranking.reasons | reasons
    )
    return followed, len(steps) <= limit
