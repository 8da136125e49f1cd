"""Which passages answer a query best, and which of them take up an earlier one's subject."""

import bisect
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property

from acmctl.base import bm25
from acmctl.base.words import common_terms, query_terms, spaced_terms
from acmctl.history.index import Sessions
from acmctl.history.passages import Passage, StoredExchange
from acmctl.history.splitting import SIZE

# A passage's score is the sum of its features, each from 0 to 1, times these weights. They were fitted to questions
# on two recorded projects, each of which gave nearly the same weights alone.
WEIGHTS = {
    "match": 3.5,  # BM25 of the passage, as a share of the best
    "exchange": 1.5,  # that of its whole exchange
    "neighbour": 1.0,  # that of the exchange before or after it
    "session": 3.5,  # that of the best exchange in its session
    "follow_up": 1.5,  # it comes after one of the best passages, and has that one's rare words
    "recent": 1.5,  # the share of the best passages that it comes after
    "reason": 0.7,  # it gives a reason
    "change": 0.7,  # it tells of a change
    "code": -1.0,  # it holds a block of code
    "length": -0.5,  # its size, as a share of a full passage's
    "typed": 1.0,  # and its role
    "opening": 1.5,
    "pasted": -0.5,
    "commentary": -3.0,
    "retires": 1.0,  # no share, but what it lacks to rank with an earlier passage whose file or name it says is gone
}
_EXCHANGES = 60  # that are read for a query, and a third as many for its follow-ups
_CANDIDATES = 250  # passages that are scored in full
_LIKELY = 30  # best passages, from which an answer is mostly made
_ANCHORS = 5  # best passages whose follow-ups are looked for
_SUBJECT_TERMS = 12
_SAME_SUBJECT = 0.65  # what two passages on one subject share of the query's terms, plus of the earlier one's own
_CHANGE_BONUS = 0.15  # added to that when the later one tells of a change
_TELLING = 20  # terms; the own words of a shorter passage count for less
_COMMON = 200  # exchanges; a term that stands in more is counted no further
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n")
_QUESTION = re.compile(r"(?i)[?\uff1f]$|^(?:why|remind me|tell me)\b")
_REASON = re.compile(r"(?i)\b(?:because|since|so|why|reason\w*|caus\w+|deliberate\w*|intentional\w*|decid\w+)\b")
_RETIRED = re.compile(
    r"(?i)\b(?:removed|deleted|dropped|renamed|replaced)\W{1,3}(?:the )?`([^`\n]{4,})`"
    r"|`([^`\s]{4,})`(?: \w+)? (?:is|was|has been) (?:gone|removed|deleted|dropped|renamed|replaced)\b"
)
_CHANGE = re.compile(
    r"(?i)\b(?:remov|renam|replac|switch|delet|revert|drop|moved|instead|no longer|rather than|anymore|gone\b|now\b)|→"
)


@dataclass(eq=False)
class Hit:
    passage: Passage
    exchange: StoredExchange
    place: int
    """Of the passage in its exchange."""
    features: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return sum(WEIGHTS.get(name, 0) * value for name, value in self.features.items())

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(f" {term} " for term in self.passage.terms.split())

    @cached_property
    def tells_of_change(self) -> bool:
        return bool(_CHANGE.search(self.passage.text))

    @cached_property
    def retired_names(self) -> set[str]:
        """The files and names in code type that it says were deleted, renamed or replaced."""
        return {before or after for before, after in _RETIRED.findall(self.passage.text)}

    def retires(self, other: "Hit") -> bool:
        """True if it says that something is gone which an earlier passage speaks of as being there."""
        names = self.retired_names and self.retired_names - other.retired_names
        return self.follows(other) and any(f"`{name}`" in other.passage.text for name in names)

    def follows(self, other: "Hit") -> bool:
        """True if it was said in a later exchange."""
        return self.exchange.order > other.exchange.order


class Ranking:
    """The passages for one query. `hits` has them, the best first."""

    def __init__(self, sessions: Sessions, query: str) -> None:
        self._sessions = sessions
        self._holders = cache(lambda term: sessions.holders(term, _COMMON))
        self.subject = cache(self._subject)
        holders = {term: count for term in query_terms(query) if (count := sessions.holders(term))}
        self.query = {term: bm25.rarity(count, sessions.count) for term, count in holders.items()}
        ids = sessions.best(self.query, _EXCHANGES)
        self._unanswered: set[StoredExchange] = set()
        exchanges = [self._read(id) for id in ids]
        anchors = [hit for hit in self._matched(exchanges) if hit.exchange not in self._unanswered][:_ANCHORS]
        subjects = {term: weight for anchor in anchors for term, weight in self.subject(anchor.passage).items()}
        exchanges += [self._read(id) for id in sessions.best(subjects, _EXCHANGES // 3) if id not in ids]
        hits = self._matched(exchanges)
        self._add_follow_ups(hits, anchors)
        hits = _best_first(hit for hit in hits if hit.features["exchange"] or hit.features["follow_up"])
        times = sorted(hit.exchange.order for hit in hits[:_LIKELY])
        for hit in hits[:_CANDIDATES]:
            text = hit.passage.text
            hit.features |= {
                "recent": bisect.bisect(times, hit.exchange.order) / len(times),
                "reason": bool(_REASON.search(text)),
                "change": hit.tells_of_change,
                "code": "```" in text,
                "length": min(len(text) / SIZE, 1),
            }
        hits = _best_first(hits[:_CANDIDATES])
        for hit in filter(lambda hit: hit.retired_names, hits):
            if old := next((other for other in hits[:_LIKELY] if hit.retires(other)), None):
                hit.features["retires"] = max(old.score - hit.score, 0)
        self.hits = _best_first(hits)

    def takes_up(self, later: Hit, earlier: Hit) -> bool:
        """True if a passage comes after another and is on its subject, going by the query's words and its own."""
        if not later.follows(earlier):
            return False
        if later.retires(earlier):
            return True
        shared = later.terms & earlier.terms
        own_words = _share(shared, self.subject(earlier.passage))
        if later.tells_of_change and own_words >= _SAME_SUBJECT:  # "we drop Redis" need not have the query's "cache"
            return True
        own_words *= min(len(earlier.terms) / _TELLING, 1)
        return _share(shared, self.query) + own_words + _CHANGE_BONUS * later.tells_of_change >= _SAME_SUBJECT

    def _read(self, id: int) -> StoredExchange:
        """An exchange. One that ends its session without a reply is likely the turn that this search is made for."""
        exchange = self._sessions.exchange(id)
        if self._sessions.is_last(id) and not any(one.role in ("opening", "reply") for one in exchange.passages):
            self._unanswered.add(exchange)
        return exchange

    def _only_asks(self, hit: Hit) -> bool:
        """True for a passage that is still unanswered, and has the query's words in its questions alone."""
        if hit.exchange not in self._unanswered or hit.passage.role not in ("typed", "commentary"):
            return False
        sentences = _SENTENCE_END.split(hit.passage.text)
        stated = spaced_terms(" ".join(sentence for sentence in sentences if not _QUESTION.search(sentence)))
        return not any(term in stated for term in self.query)

    def _against_best(self, scores: list[float], exchanges: list[StoredExchange]) -> list[float]:
        """Each score as a share of the best. An unanswered request sets no standard, as it may just echo the query."""
        answered = (score for score, one in zip(scores, exchanges, strict=True) if one not in self._unanswered)
        best = max(answered, default=0) or max(scores, default=0) or 1
        return [min(score / best, 1) for score in scores]

    def _subject(self, passage: Passage) -> dict[str, float]:
        """The terms that say most about a passage's subject and stand in other exchanges too, with their weights."""
        counts = Counter(f" {term} " for term in passage.terms.split())
        holders = {term: count for term in counts if term not in common_terms() and (count := self._holders(term)) > 1}
        weights = {term: bm25.rarity(count, self._sessions.count) for term, count in holders.items()}
        best = sorted(weights, key=lambda term: -weights[term] * bm25.term_score(counts[term], 1))
        return {term: weights[term] for term in best[:_SUBJECT_TERMS]}

    def _matched(self, exchanges: list[StoredExchange]) -> list[Hit]:
        """Every passage of the exchanges, with the features that the query's words give it. The best comes first."""
        scores = bm25.scores([one.terms for one in exchanges], self.query, self._sessions.usual_length)
        whole = self._against_best(scores, exchanges)
        by_place = {(one.session, one.number): share for one, share in zip(exchanges, whole, strict=True)}
        by_session = {session: share for (session, _), share in sorted(by_place.items(), key=lambda item: item[1])}
        hits = [Hit(passage, one, place) for one in exchanges for place, passage in enumerate(one.passages)]
        hits = [hit for hit in hits if not self._only_asks(hit)]
        matches = self._against_best(bm25.scores(_terms(hits), self.query), [hit.exchange for hit in hits])
        for hit, match in zip(hits, matches, strict=True):
            session, number = hit.exchange.session, hit.exchange.number
            hit.features = {
                "match": match,
                "exchange": by_place[session, number],
                "neighbour": max(by_place.get((session, number + step), 0) for step in (-1, 1)),
                "session": by_session[session],
                hit.passage.role: 1,
                "follow_up": 0,
            }
        return _best_first(hits)

    def _add_follow_ups(self, hits: list[Hit], anchors: list[Hit]) -> None:
        for anchor in anchors:
            later = [hit for hit in hits if hit.follows(anchor)]
            own, *scores = bm25.scores(_terms([anchor, *later]), self.subject(anchor.passage))
            for hit, score in zip(later, scores, strict=True):
                hit.features["follow_up"] = max(hit.features["follow_up"], min(score / (own or 1), 1))


def _terms(hits: Iterable[Hit]) -> list[str]:
    return [hit.passage.terms for hit in hits]


def _share(terms: frozenset[str], weights: dict[str, float]) -> float:
    """The part of the whole weight that `terms` have."""
    return sum(weight for term, weight in weights.items() if term in terms) / (sum(weights.values()) or 1)


def _best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, -hit.exchange.time, hit.place, hit.passage.ref))
