"""Chooses the passages that fit a budget, and puts each later word on a subject after the earlier one."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from acmctl.base.errors import BudgetError
from acmctl.history import text
from acmctl.history.judging import Judges
from acmctl.history.passages import Session, Speaker, StoredExchange
from acmctl.history.ranking import Hit, Ranking
from acmctl.history.sources import project_of

Status = Literal["latest", "earlier", "revoked", "outdated"]

_MAX_SCORE_GAP = 4.0  # a passage whose score is further below the best is no answer
_DUPLICATE_SHARE = 0.7  # the share of their terms that two passages have in common when one adds nothing to the other


@dataclass(frozen=True)
class Found:
    """A passage in an answer."""

    ref: str
    text: str
    at: datetime | None
    speaker: Speaker
    file: str
    project: str | None
    """The folder of its session's project."""
    status: Status
    """`latest` if nothing later on its subject is shown, else `earlier`. The ledger or git may say more."""
    why: str | None
    """What the ledger or git says."""
    later: tuple[str, ...]
    """The refs of the later passages on its subject that are shown with it."""
    resume: str | None
    """The shell command that resumes its session."""


class FoundExchange(NamedTuple):
    """The passages that an answer shows of one exchange, under their heading."""

    heading: str
    passages: tuple[Found, ...]


def choose_exchanges(ranking: Ranking, judges: Judges, budget: int, name_projects: bool) -> list[FoundExchange]:
    """Return the exchanges that fit the budget. The best comes first, then what was said later on its subject."""
    chosen = _best_that_fit(ranking, judges, budget, name_projects)
    while judges.ask_git((hit.exchange, hit.passage) for hit in chosen):  # its notes take room too
        chosen = _best_that_fit(ranking, judges, budget, name_projects)
    if not chosen and (best := next(_worth_showing(ranking, judges), None)):
        unit = [one for one in _with_its_question(best) if _may_show(one, judges)]
        needed = (
            sum(_max_tokens(one, judges) for one in unit) + text.FRAME_TOKENS + _heading_tokens(best, name_projects)
        )
        raise BudgetError(f"no passage fits a budget of {budget:,}. Give at least {needed:,}.", needed)
    groups: dict[StoredExchange, list[Hit]] = {}
    for hit in chosen:
        groups.setdefault(hit.exchange, []).append(hit)
    in_time = sorted(chosen, key=lambda hit: (hit.exchange.order, hit.place))
    later = {
        exchange: [other for other in in_time if any(_revisits(other, hit, ranking) for hit in hits)]
        for exchange, hits in groups.items()
    }
    relations: dict[StoredExchange, text.Relation] = {}
    for exchange in groups:
        if exchange not in relations:
            run = _consecutive_from(exchange, groups)
            is_lead_in = any(one in relations for one in run)
            for one in run:
                relations.setdefault(one, "Earlier" if is_lead_in else None)
            for one in (one for hit in later[exchange] for one in _consecutive_from(hit.exchange, groups)):
                relations.setdefault(one, "Later")
    shown = []
    for exchange, relation in relations.items():
        hits = sorted(groups[exchange], key=lambda hit: hit.place)
        heading = text.exchange_heading(hits[-1].passage.at, relation, [hit.passage.at for hit in later[exchange]])
        heading += _project_label(exchange) if name_projects else ""
        shown.append(FoundExchange(heading, tuple(_as_found(hit, judges, later[exchange]) for hit in hits)))
    return shown


def _revisits(later: Hit, earlier: Hit, ranking: Ranking) -> bool:
    """Return True if a later passage comes back to an earlier one's subject.

    The very next exchange merely continues the subject, so it counts only if it tells of a change.
    """
    one, other = earlier.exchange, later.exchange
    is_next = other.session == one.session and other.number == one.number + 1
    return (later.tells_of_change or not is_next) and ranking.is_follow_up(later, earlier)


def _consecutive_from(exchange: StoredExchange, shown: Iterable[StoredExchange]) -> list[StoredExchange]:
    """Return the exchange, and the shown ones that follow it in its session without a gap."""
    by_number = {one.number: one for one in shown if one.session == exchange.session}
    return [by_number[number] for number in takewhile(by_number.__contains__, count(exchange.number))]


def _project_label(exchange: StoredExchange) -> str:
    """Return the words that name an exchange's project in its heading, or nothing if that is unknown."""
    folder = exchange.session.folder
    return text.project_label(project_of(folder).name) if folder else ""


def _heading_tokens(hit: Hit, name_projects: bool) -> int:
    """Return the most tokens that the heading of a hit's exchange can take."""
    return text.HEADING_TOKENS + (len(_project_label(hit.exchange).encode()) if name_projects else 0)


def whole_exchange(exchange: StoredExchange, judges: Judges) -> FoundExchange:
    """Return every passage of an exchange that has not been purged, each with its status."""
    judges.ask_git((exchange, passage) for passage in exchange.passages)
    hits = [Hit(passage, exchange, place) for place, passage in enumerate(exchange.passages)]
    kept = [hit for hit in hits if not (one := judges.judgement_of(exchange, hit.passage)) or one.shown != "never"]
    return FoundExchange(text.day(exchange.passages[-1].at), tuple(_as_found(hit, judges) for hit in kept))


def _as_found(hit: Hit, judges: Judges, later: Iterable[Hit] = ()) -> Found:
    """Return a hit as the `Found` that callers get, with its status and the refs of the `later` hits."""
    passage, session = hit.passage, hit.exchange.session
    refs = tuple(other.passage.ref for other in later)
    judgement = judges.judgement_of(hit.exchange, passage)
    status: Status = judgement.status if judgement else "earlier" if refs else "latest"
    why = judgement.why if judgement else None
    place = session.file, str(project_of(session.folder)) if session.folder else None
    return Found(
        passage.ref, passage.text, passage.at, passage.speaker, *place, status, why, refs, _resume_command(session)
    )


def _resume_command(session: Session) -> str | None:
    """Return the shell command that resumes a session from the current folder, or None if there is none."""
    if session.resume and session.folder and Path(session.folder) != Path.cwd():
        return f"cd {shlex.quote(session.folder)} && {session.resume}"
    return session.resume


def _best_that_fit(ranking: Ranking, judges: Judges, budget: int, name_projects: bool) -> list[Hit]:
    """Return the best passages that fit the budget, in order of rank and without near duplicates."""
    chosen: list[Hit] = []
    room = budget - text.FRAME_TOKENS

    def is_revoked(hit: Hit) -> bool:
        """Return True if the ledger has revoked the passage."""
        judgement = judges.judgement_of(hit.exchange, hit.passage)
        return bool(judgement and judgement.status == "revoked")

    for hit in _worth_showing(ranking, judges):
        if hit.passage.tokens > room or not _may_show(hit, judges):
            continue
        if any(_adds_nothing(hit, other) and (is_revoked(hit) or not is_revoked(other)) for other in chosen):
            continue
        unit = [one for one in _with_its_question(hit) if _may_show(one, judges)]
        cost = sum(_max_tokens(one, judges) for one in unit)
        if all(other.exchange is not hit.exchange for other in chosen):
            cost += _heading_tokens(hit, name_projects)
        if cost <= room:
            chosen += unit
            room -= cost
    return chosen


def _may_show(hit: Hit, judges: Judges) -> bool:
    """Return True unless the ledger keeps the passage out of search results."""
    judgement = judges.judgement_of(hit.exchange, hit.passage)
    return not judgement or judgement.shown == "always"


def _max_tokens(hit: Hit, judges: Judges) -> int:
    """Return the most tokens that a passage takes with its note. A note is counted in bytes, to load no tokenizer."""
    judgement = judges.judgement_of(hit.exchange, hit.passage)
    return hit.passage.tokens + (len(text.note(judgement.status, judgement.why).encode()) + 1 if judgement else 0)


def _worth_showing(ranking: Ranking, judges: Judges) -> Iterator[Hit]:
    """Yield the hits that an answer should try to fit, in that order.

    First come the best hit and a later change to its subject, with the user's requests. Hits that score nearly as well
    follow.
    """
    if not (best := next((hit for hit in ranking.hits if _may_show(hit, judges)), None)):
        return
    yield best
    changes = (hit for hit in ranking.hits if hit.tells_of_change and ranking.is_follow_up(hit, best))
    for change in islice((hit for hit in changes if _may_show(hit, judges)), 1):
        yield change
        yield from _request_for(change, ranking)
    yield from _request_for(best, ranking)
    yield from (hit for hit in ranking.hits if hit is not best and hit.score >= best.score - _MAX_SCORE_GAP)


def _request_for(hit: Hit, ranking: Ranking) -> Iterator[Hit]:
    """Yield the best passage that the user typed in the hit's exchange, if there is one."""
    return islice((one for one in ranking.hits if one.exchange is hit.exchange and one.passage.role == "typed"), 1)


def _adds_nothing(hit: Hit, shown: Hit) -> bool:
    """Return True if a hit is a copy of a shown one, or says nearly the same and is no later."""
    if hit.passage.ref == shown.passage.ref or (hit.passage.text == shown.passage.text and len(hit.terms) > 8):
        return True
    return not hit.is_later_than(shown) and len(hit.terms & shown.terms) > _DUPLICATE_SHARE * max(
        len(hit.terms | shown.terms), 12
    )


def _with_its_question(hit: Hit) -> list[Hit]:
    """Return the hit in a list.

    A short answer such as "yes" comes with its question, and a question with its answer.
    """
    passages, start, end = hit.exchange.passages, hit.place, hit.place
    while start and passages[start - 1].role == "question":
        start -= 1
    while end + 1 < len(passages) and passages[end].role == "question":
        end += 1
    return [hit if at == hit.place else Hit(passages[at], hit.exchange, at) for at in range(start, end + 1)]
