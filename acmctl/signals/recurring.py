"""Groups the requests that say the same thing in several sessions."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from acmctl.signals.requests import Gist, is_about_workflow

ALIKE, RELATED = 0.6, 0.35  # the likeness of two wordings of one request, and of two requests on one subject


def recurring(gists: Sequence[Gist], sessions: Sequence[Hashable]) -> list[list[int]]:
    """Return the positions of the requests in each group, the most typical first. No request is in two groups.

    A group is the requests that share a phrase. The phrase that most sessions have takes its requests first. A step of
    the workflow may be asked for in many wordings. Anything else must come back in nearly the same words.
    """
    holders: dict[tuple[bool, tuple[str, ...]], list[int]] = defaultdict(list)
    for position, gist in enumerate(gists):
        for phrase in sorted(gist.phrases):
            holders[gist.is_ban, phrase].append(position)

    def spread(positions: Sequence[int]) -> int:
        """Return the number of sessions that these requests come from."""
        return len({sessions[position] for position in positions})

    groups: list[list[int]] = []
    taken: set[int] = set()
    for (_, phrase), positions in sorted(holders.items(), key=lambda item: -spread(item[1])):
        group = [position for position in positions if position not in taken]
        if spread(group) < 2:
            continue
        group = _by_typicality(group, gists)
        scores = {position: likeness(gists[position], gists[group[0]]) for position in group}
        alike = [position for position in group if scores[position] >= ALIKE]
        typical = gists[group[0]]
        if is_about_workflow(*phrase):
            group = [position for position in group if scores[position] >= RELATED]
            recurs = spread(group if any(gists[position].is_about_manner for position in group) else alike) >= 2
        else:
            group, recurs = alike, spread(alike) >= (2 if typical.is_about_manner else 3)
        if recurs and (typical.stands_alone or spread(group) > 2):
            taken.update(group)
            if same := next((other for other in groups if states(gists[other[0]], typical, exactly=True)), None):
                same += group
            else:
                groups.append(group)
    return groups


def states(rule: Gist, request: Gist, exactly: bool = False) -> bool:
    """True if the rule says what the request does. With `exactly`, it must say little else."""
    shared = len(request.subject.intersection(rule.terms))
    if rule.is_ban != request.is_ban or shared < max(2, 0.75 * len(request.subject)):
        return False
    return not exactly or likeness(rule, request) >= 0.75


def likeness(one: Gist, other: Gist) -> float:
    """Return the Dice coefficient of two requests' terms, from 0 if they share none to 1 if they share all."""
    first, second = set(one.terms), set(other.terms)
    return 2 * len(first & second) / (len(first) + len(second))


def _by_typicality(group: list[int], gists: Sequence[Gist]) -> list[int]:
    """Sort first the request with the most terms that the others have too, and the fewest that they lack.

    One that says when it applies, and needs no conversation around it, makes the better rule.
    """
    counts = Counter(term for position in group for term in set(gists[position].terms))
    usual = max(2, len(group) / 3)

    def score(position: int) -> float:
        """Return how well the request would serve as the rule for its group."""
        gist = gists[position]
        shared = sum(1 if counts[term] >= usual else -2 if is_about_workflow(term) else -1 for term in gist.terms)
        return shared + 1.25 * gist.is_about_manner + 2 * gist.stands_alone

    return sorted(group, key=score, reverse=True)
