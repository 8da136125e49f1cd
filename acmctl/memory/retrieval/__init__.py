"""Retrieval: the active entries that a caller may see and has asked for, within a budget."""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import islice

from acmctl.base.times import now
from acmctl.memory.entries import ENTRY_ID, Entry
from acmctl.memory.events import Event
from acmctl.memory.retrieval.fitting import fit, lines_of, pack
from acmctl.memory.retrieval.hops import KeyFinder, walk
from acmctl.memory.retrieval.questions import Explanation, Question, Retrieved, question_of
from acmctl.memory.retrieval.ranking import Ranking, best_score, rank_entries
from acmctl.memory.retrieval.search import search
from acmctl.memory.scopes import CallerDefaults, RequestedScope
from acmctl.memory.state import View, derive
from acmctl.memory.storage import lookup
from acmctl.memory.storage.index import Hit, Index
from acmctl.policy.memory import MemoryPolicy

__all__ = ["Question", "Retrieved", "question_of", "retrieve"]

_FIRST_READ = 32  # matches, and twice as many each time that they do not settle the answer
_SHORT_LINE = 4  # tokens


def retrieve(
    index: Index,
    policy: MemoryPolicy,
    view: View,
    defaults: CallerDefaults,
    named: RequestedScope,
    question: Question,
    explain: bool,
) -> Retrieved:
    hits = search(index, policy, question.query) if question.query else []
    scores = {hit.entry: hit.score for hit in hits}
    budget = question.budget or policy.retrieval.budget.tokens
    limit = question.limit or (budget // _SHORT_LINE + 1 if question.hops else None)

    def rank(events: list[Event]) -> Ranking:
        state = derive(events, policy, now(), view)
        caller = defaults.caller(named, {level for entry in state.entries for level in entry.scope})
        return rank_entries(state, policy, caller, question, scores)

    if explain or not (question.key or question.query):
        ranking, whole = rank(index.all_events()), True
    elif question.key:
        ranking, whole = rank(lookup.related(index, policy, lookup.keys_like(index, policy, question.key))), True
    else:
        ranking, whole = _read_best(index, policy, question.query or "", hits, rank, budget, limit)
    if question.hops and limit:
        ranking, ended = _follow(index, policy, question, scores, ranking, rank, limit)
        whole = whole and ended

    wanted, lines = ranking.wanted, lines_of(ranking, ranking.wanted[:limit])
    taken, text = fit(lines, budget, len(wanted), whole)
    entries = [entry for entry in wanted if entry.id in taken]
    explained = []
    if explain:
        no_room = f"no room within {budget:,} tokens"
        beyond = f"beyond the limit of {limit}" if question.limit else no_room
        reasons = ranking.reasons | {e.id: no_room if e.id in lines else beyond for e in wanted if e.id not in taken}
        others = [entry for entry in ranking.visible if entry.id not in taken]
        explained = [Explanation(entry, entry.id in taken, reasons[entry.id]) for entry in entries + others]
    return Retrieved(entries, text, len(wanted) - len(entries), explained, whole, [lines[e.id] for e in entries])


def _read_best(
    index: Index,
    policy: MemoryPolicy,
    query: str,
    hits: list[Hit],
    rank: Callable[[list[Event]], Ranking],
    budget: int,
    limit: int | None,
) -> tuple[Ranking, bool]:
    """Read matches, the best first, until no other could come back. Also says whether all were read."""
    keys, size = {query, *lookup.keys_unasked(index, policy)}, max(_FIRST_READ, 2 * (limit or 0))
    unread, shortest = hits, None
    while True:
        floor = unread[:size][-1].score if unread else 0  # equal scores rank by age, so all of them are needed
        keys |= {hit.key for hit in unread if hit.score >= floor}
        unread, size = [hit for hit in unread if hit.key not in keys], 2 * size
        ranking = rank(lookup.related(index, policy, keys))
        if not unread:
            break
        settled = [entry for entry in ranking.wanted if ranking.ranks[entry.id] < (1, -unread[0].score)]
        if limit:
            if len(settled) > limit:
                break
        elif settled:
            taken, room = pack(lines_of(ranking, settled), budget)
            if settled[-1].id not in taken:  # the budget is spent, but for a gap that a short line may fill
                shortest = shortest or lookup.shortest_lines(index, policy, {hit.key for hit in unread})
                if not (unread := [hit for hit in unread if shortest.get(hit.key, 0) <= room]):
                    break
    return ranking, all(hit.key in keys for hit in hits)


def _follow(
    index: Index,
    policy: MemoryPolicy,
    question: Question,
    scores: Mapping[str, float],
    ranking: Ranking,
    rank: Callable[[list[Event]], Ranking],
    limit: int,
) -> tuple[Ranking, bool]:
    """The ranking with the entries that its matches lead to, and whether the walk came to its end."""
    names, visible = KeyFinder([*index.keys_matching("*"), *policy.aliases]), {e.id: e for e in ranking.visible}

    def mode(entry: Entry) -> str:
        return policy.terms(entry.key, entry.value, entry.kind).mode

    @cache
    def named_by(value: str) -> list[Entry]:
        keys, ids = {policy.canonical(key) for key in names.keys(value)}, set(ENTRY_ID.findall(value))
        if not (keys or ids):
            return []
        found = rank(lookup.related(index, policy, keys, ids))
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
