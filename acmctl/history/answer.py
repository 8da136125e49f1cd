"""Chooses the passages that fit a budget, and puts each later word on a subject after the earlier one."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from acmctl.base.tokens import tokenizer_for
from acmctl.history import text
from acmctl.history.passages import Session, Speaker, StoredExchange
from acmctl.history.ranking import Hit, Ranking

Status = Literal["latest", "earlier", "revoked", "outdated"]

_MARGIN = 4.0  # a passage whose score is further below the best is no answer
_ALIKE = 0.7  # the share of their terms that two passages have in common when one adds nothing to the other


class Judgement(NamedTuple):
    """What the ledger or git says against a passage."""

    status: Status
    why: str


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


def answer(ranking: Ranking, judgements: Mapping[str, Judgement], budget: int) -> list[FoundExchange]:
    """The exchanges to show. The best comes first, and what was said later on its subject right after it."""
    chosen = _fitting(ranking, judgements, budget)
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
        shown.append(FoundExchange(heading, tuple(found(hit, judgements, later[exchange]) for hit in hits)))
    return shown


def found(hit: Hit, judgements: Mapping[str, Judgement], later: Iterable[Hit] = ()) -> Found:
    passage, session = hit.passage, hit.exchange.session
    refs = tuple(other.passage.ref for other in later)
    status, why = judgements.get(passage.ref) or ("earlier" if refs else "latest", None)
    return Found(
        passage.ref, passage.text, passage.at, passage.speaker, session.file, status, why, refs, _resume(session)
    )


def _resume(session: Session) -> str | None:
    if session.resume and session.folder and Path(session.folder) != Path.cwd():
        return f"cd {shlex.quote(session.folder)} && {session.resume}"
    return session.resume


def _fitting(ranking: Ranking, judgements: Mapping[str, Judgement], budget: int) -> list[Hit]:
    """The best passages that fit, in the order of their rank."""
    chosen: list[Hit] = []
    room = budget - text.FRAME_TOKENS
    for hit in _worth_showing(ranking):
        if any(_adds_nothing(hit, other) for other in chosen):
            continue
        unit = _with_its_question(hit)
        notes = [text.note(*judgements[one.passage.ref]) + "\n" for one in unit if one.passage.ref in judgements]
        cost = sum(one.passage.tokens for one in unit) + (sum(tokenizer_for().counts(notes)) if notes else 0)
        cost += text.HEADING_TOKENS * all(other.exchange is not hit.exchange for other in chosen)
        if cost <= room:
            chosen += unit
            room -= cost
    return chosen


def _worth_showing(ranking: Ranking) -> Iterator[Hit]:
    """The hits near the best. A later change to the best one's subject comes next, with the request for it."""
    hits = [hit for hit in ranking.hits if hit.score >= ranking.hits[0].score - _MARGIN]
    yield from hits[:1]
    for change in islice((hit for hit in ranking.hits if hit.tells_of_change and ranking.takes_up(hit, hits[0])), 1):
        yield change
        requests = (hit for hit in ranking.hits if hit.exchange is change.exchange and hit.passage.role == "typed")
        yield from islice(requests, 1)
    yield from hits[1:]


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
