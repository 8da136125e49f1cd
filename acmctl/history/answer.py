"""Chooses the passages that fit a budget, and puts each later word on a subject after the earlier one."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from acmctl.base.errors import BudgetError
from acmctl.history import text
from acmctl.history.judging import Judges
from acmctl.history.passages import Session, Speaker, StoredExchange
from acmctl.history.ranking import Hit, Ranking

Status = Literal["latest", "earlier", "revoked", "outdated"]

_MARGIN = 4.0  # a passage whose score is further below the best is no answer
_ALIKE = 0.7  # the share of their terms that two passages have in common when one adds nothing to the other


@dataclass(frozen=True)
class Found:
    """A passage in an answer."""

    ref: str
    text: str
    at: datetime | None
    speaker: Speaker
    file: str
    status: Status
    """`latest` if nothing later on its subject is shown, else `earlier`. The ledger or git may say more."""
    why: str | None
    """What the ledger or git says."""
    later: tuple[str, ...]
    """The refs of the later passages on its subject that are shown with it."""
    resume: str | None
    """The shell command that resumes its session."""


class FoundExchange(NamedTuple):
    heading: str
    passages: tuple[Found, ...]


def answer(ranking: Ranking, judges: Judges, budget: int) -> list[FoundExchange]:
    """The exchanges to show. The best comes first, and what was said later on its subject right after it."""
    chosen = _fitting(ranking, judges, budget)
    while judges.ask_git((hit.exchange, hit.passage) for hit in chosen):  # its notes take room too
        chosen = _fitting(ranking, judges, budget)
    if not chosen and (best := next(_worth_showing(ranking, judges), None)):
        unit = [one for one in _with_its_question(best) if _may_show(one, judges)]
        needed = sum(_tokens(one, judges) for one in unit) + text.FRAME_TOKENS + text.HEADING_TOKENS
        raise BudgetError(f"no passage fits a budget of {budget:,}. Give at least {needed:,}.", needed)
    groups: dict[StoredExchange, list[Hit]] = {}
    for hit in chosen:
        groups.setdefault(hit.exchange, []).append(hit)
    in_time = sorted(chosen, key=lambda hit: (hit.exchange.order, hit.place))
    later = {
        exchange: [other for other in in_time if any(ranking.takes_up(other, hit) for hit in hits)]
        for exchange, hits in groups.items()
    }
    is_follow_up: dict[StoredExchange, bool] = {}
    for exchange in groups:
        if exchange not in is_follow_up:
            is_follow_up[exchange] = False
            is_follow_up |= {hit.exchange: True for hit in later[exchange] if hit.exchange not in is_follow_up}
    shown = []
    for exchange, follows in is_follow_up.items():
        hits = sorted(groups[exchange], key=lambda hit: hit.place)
        heading = text.exchange_heading(hits[-1].passage.at, follows, [hit.passage.at for hit in later[exchange]])
        shown.append(FoundExchange(heading, tuple(found(hit, judges, later[exchange]) for hit in hits)))
    return shown


def whole_exchange(exchange: StoredExchange, judges: Judges) -> FoundExchange:
    """Return every passage of an exchange that has not been purged, each with its status."""
    judges.ask_git((exchange, passage) for passage in exchange.passages)
    hits = [Hit(passage, exchange, place) for place, passage in enumerate(exchange.passages)]
    kept = [hit for hit in hits if not (one := judges.of(exchange, hit.passage)) or one.shown != "never"]
    return FoundExchange(text.day(exchange.passages[-1].at), tuple(found(hit, judges) for hit in kept))


def found(hit: Hit, judges: Judges, later: Iterable[Hit] = ()) -> Found:
    passage, session = hit.passage, hit.exchange.session
    refs = tuple(other.passage.ref for other in later)
    judgement = judges.of(hit.exchange, passage)
    status: Status = judgement.status if judgement else "earlier" if refs else "latest"
    why = judgement.why if judgement else None
    return Found(
        passage.ref, passage.text, passage.at, passage.speaker, session.file, status, why, refs, _resume(session)
    )


def _resume(session: Session) -> str | None:
    if session.resume and session.folder and Path(session.folder) != Path.cwd():
        return f"cd {shlex.quote(session.folder)} && {session.resume}"
    return session.resume


def _fitting(ranking: Ranking, judges: Judges, budget: int) -> list[Hit]:
    """The best passages that fit, in the order of their rank."""
    chosen: list[Hit] = []
    room = budget - text.FRAME_TOKENS

    def is_revoked(hit: Hit) -> bool:
        judgement = judges.of(hit.exchange, hit.passage)
        return bool(judgement and judgement.status == "revoked")

    for hit in _worth_showing(ranking, judges):
        if hit.passage.tokens > room or not _may_show(hit, judges):
            continue
        if any(_adds_nothing(hit, other) and (is_revoked(hit) or not is_revoked(other)) for other in chosen):
            continue
        unit = [one for one in _with_its_question(hit) if _may_show(one, judges)]
        cost = sum(_tokens(one, judges) for one in unit)
        cost += text.HEADING_TOKENS * all(other.exchange is not hit.exchange for other in chosen)
        if cost <= room:
            chosen += unit
            room -= cost
    return chosen


def _may_show(hit: Hit, judges: Judges) -> bool:
    judgement = judges.of(hit.exchange, hit.passage)
    return not judgement or judgement.shown == "always"


def _tokens(hit: Hit, judges: Judges) -> int:
    """The most that a passage takes with its note. A note is bounded by its bytes, to load no tokenizer."""
    judgement = judges.of(hit.exchange, hit.passage)
    return hit.passage.tokens + (len(text.note(judgement.status, judgement.why).encode()) + 1 if judgement else 0)


def _worth_showing(ranking: Ranking, judges: Judges) -> Iterator[Hit]:
    """The hits near the best. A later change to the best one's subject comes next, with the request for it."""
    if not (best := next((hit for hit in ranking.hits if _may_show(hit, judges)), None)):
        return
    yield best
    changes = (hit for hit in ranking.hits if hit.tells_of_change and ranking.takes_up(hit, best))
    for change in islice((hit for hit in changes if _may_show(hit, judges)), 1):
        yield change
        requests = (hit for hit in ranking.hits if hit.exchange is change.exchange and hit.passage.role == "typed")
        yield from islice(requests, 1)
    yield from (hit for hit in ranking.hits if hit is not best and hit.score >= best.score - _MARGIN)


def _adds_nothing(hit: Hit, shown: Hit) -> bool:
    """True for a copy of a passage that is shown, or an earlier telling of it in nearly the same words."""
    if hit.passage.ref == shown.passage.ref or (hit.passage.text == shown.passage.text and len(hit.terms) > 8):
        return True
    return not hit.follows(shown) and len(hit.terms & shown.terms) > _ALIKE * max(len(hit.terms | shown.terms), 12)


def _with_its_question(hit: Hit) -> list[Hit]:
    """The hit, and if it is a short answer or its question, the other of the two."""
    passages, start, end = hit.exchange.passages, hit.place, hit.place
    while start and passages[start - 1].role == "question":
        start -= 1
    while end + 1 < len(passages) and passages[end].role == "question":
        end += 1
    return [hit if at == hit.place else Hit(passages[at], hit.exchange, at) for at in range(start, end + 1)]
