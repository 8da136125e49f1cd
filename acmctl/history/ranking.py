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
from acmctl.history.splitting import PASSAGE_LENGTH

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
    "removal": 1.0,  # not from 0 to 1: it lifts a passage to the score of an earlier one whose file it says is gone
}
_MAX_EXCHANGES = 60  # that are read for a query, and a third as many for its follow-ups
_MAX_CANDIDATES = 250  # passages that are scored in full
_TOP_HITS = 30  # best passages, from which an answer is mostly made
_ANCHORS = 5  # best passages whose follow-ups are looked for
_SUBJECT_TERMS = 12
_SAME_SUBJECT = 0.65  # what two passages on one subject share of the query's terms, plus of the earlier one's own
_CHANGE_BONUS = 0.15  # added to that when the later one tells of a change
_ENOUGH_TERMS = 20  # terms; the own words of a shorter passage count for less
_COMMON_TERM_COUNT = 200  # exchanges; a term that stands in more is counted no further
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n")
_QUESTION = re.compile(r"(?i)[?\uff1f]$|^(?:why|remind me|tell me)\b")
_REASON = re.compile(r"(?i)\b(?:because|since|so|why|reason\w*|caus\w+|deliberate\w*|intentional\w*|decid\w+)\b")
_REMOVED_NAME = re.compile(
    r"(?i)\b(?:removed|deleted|dropped|renamed|replaced)\W{1,3}(?:the )?`([^`\n]{4,})`"
    r"|`([^`\s]{4,})`(?: \w+)? (?:is|was|has been) (?:gone|removed|deleted|dropped|renamed|replaced)\b"
)
_CHANGE = re.compile(
    r"(?i)\b(?:remov|renam|replac|switch|delet|revert|drop|moved|instead|no longer|rather than|anymore|gone\b|now\b)|→"
)


@dataclass(eq=False)
class Hit:
    """A passage that may answer a query, with the features from which its score is made."""

    passage: Passage
    exchange: StoredExchange
    place: int
    """The index of the passage in its exchange."""
    features: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        """Return the weighted sum of the features."""
        return sum(WEIGHTS.get(name, 0) * value for name, value in self.features.items())

    @cached_property
    def terms(self) -> frozenset[str]:
        """Return the passage's distinct search terms, each between spaces."""
        return frozenset(f" {term} " for term in self.passage.terms.split())

    @cached_property
    def tells_of_change(self) -> bool:
        """True if the passage has a word such as "removed", "renamed" or "instead"."""
        return bool(_CHANGE.search(self.passage.text))

    @cached_property
    def removed_names(self) -> set[str]:
        """Return the names in backticks that the passage says were deleted, renamed or replaced."""
        return {before or after for before, after in _REMOVED_NAME.findall(self.passage.text)}

    def reports_removal_from(self, other: "Hit") -> bool:
        """Return True if this passage says that a name is gone which an earlier one, `other`, still uses."""
        names = self.removed_names and self.removed_names - other.removed_names
        return self.is_later_than(other) and any(f"`{name}`" in other.passage.text for name in names)

    def is_later_than(self, other: "Hit") -> bool:
        """Return True if this passage was said in a later exchange than `other`."""
        return self.exchange.order > other.exchange.order


class Ranking:
    """The passages for one query. `hits` has them, the best first."""

    def __init__(self, sessions: Sessions, query: str) -> None:
        self._sessions = sessions
        self._holders = cache(lambda term: sessions.count_exchanges_with(term, _COMMON_TERM_COUNT))
        self.subject = cache(self._subject)
        holders = {term: count for term in query_terms(query) if (count := sessions.count_exchanges_with(term))}
        self.query = {term: bm25.rarity(count, sessions.count) for term, count in holders.items()}
        ids = sessions.best_matches(self.query, _MAX_EXCHANGES)
        self._unanswered: set[StoredExchange] = set()
        exchanges = [self._load_exchange(id) for id in ids]
        anchors = [hit for hit in self._score_by_query(exchanges) if hit.exchange not in self._unanswered][:_ANCHORS]
        subjects = {term: weight for anchor in anchors for term, weight in self.subject(anchor.passage).items()}
        exchanges += [
            self._load_exchange(id) for id in sessions.best_matches(subjects, _MAX_EXCHANGES // 3) if id not in ids
        ]
        hits = self._score_by_query(exchanges)
        self._add_follow_ups(hits, anchors)
        hits = _best_first(hit for hit in hits if hit.features["exchange"] or hit.features["follow_up"])
        times = sorted(hit.exchange.order for hit in hits[:_TOP_HITS])
        for hit in hits[:_MAX_CANDIDATES]:
            text = hit.passage.text
            hit.features |= {
                "recent": bisect.bisect(times, hit.exchange.order) / len(times),
                "reason": bool(_REASON.search(text)),
                "change": hit.tells_of_change,
                "code": "```" in text,
                "length": min(len(text) / PASSAGE_LENGTH, 1),
            }
        hits = _best_first(hits[:_MAX_CANDIDATES])
        for hit in filter(lambda hit: hit.removed_names, hits):
            if old := next((other for other in hits[:_TOP_HITS] if hit.reports_removal_from(other)), None):
                hit.features["removal"] = max(old.score - hit.score, 0)
        self.hits = _best_first(hits)

    def is_follow_up(self, later: Hit, earlier: Hit) -> bool:
        """Return True if `later` was said after `earlier` and on the same subject, going by the words they share."""
        if not later.is_later_than(earlier):
            return False
        if later.reports_removal_from(earlier):
            return True
        shared = later.terms & earlier.terms
        own_words = _weight_share(shared, self.subject(earlier.passage))
        if later.tells_of_change and own_words >= _SAME_SUBJECT:  # "we drop Redis" need not have the query's "cache"
            return True
        own_words *= min(len(earlier.terms) / _ENOUGH_TERMS, 1)
        return _weight_share(shared, self.query) + own_words + _CHANGE_BONUS * later.tells_of_change >= _SAME_SUBJECT

    def _load_exchange(self, id: int) -> StoredExchange:
        """Return an exchange from the index, and note it as unanswered if it ends its session without a reply.

        Such an exchange is probably the very turn in which this search is made.
        """
        exchange = self._sessions.exchange(id)
        if self._sessions.is_last(id) and not any(one.role in ("opening", "reply") for one in exchange.passages):
            self._unanswered.add(exchange)
        return exchange

    def _only_asks(self, hit: Hit) -> bool:
        """Return True for a passage of an unanswered exchange that has the query's words only in questions."""
        if hit.exchange not in self._unanswered or hit.passage.role not in ("typed", "commentary"):
            return False
        sentences = _SENTENCE_END.split(hit.passage.text)
        stated = spaced_terms(" ".join(sentence for sentence in sentences if not _QUESTION.search(sentence)))
        return not any(term in stated for term in self.query)

    def _as_share_of_best(self, scores: list[float], exchanges: list[StoredExchange]) -> list[float]:
        """Return each score divided by the best. An unanswered exchange may echo the query, so it is not the best."""
        answered = (score for score, one in zip(scores, exchanges, strict=True) if one not in self._unanswered)
        best = max(answered, default=0) or max(scores, default=0) or 1
        return [min(score / best, 1) for score in scores]

    def _subject(self, passage: Passage) -> dict[str, float]:
        """Return the rarest terms of a passage that other exchanges have too, with weights.

        They stand for its subject.
        """
        counts = Counter(f" {term} " for term in passage.terms.split())
        holders = {term: count for term in counts if term not in common_terms() and (count := self._holders(term)) > 1}
        weights = {term: bm25.rarity(count, self._sessions.count) for term, count in holders.items()}
        best = sorted(weights, key=lambda term: -weights[term] * bm25.term_score(counts[term], 1))
        return {term: weights[term] for term in best[:_SUBJECT_TERMS]}

    def _score_by_query(self, exchanges: list[StoredExchange]) -> list[Hit]:
        """Return the exchanges' passages as hits, scored by how well they match the query's words, the best first."""
        scores = bm25.scores([one.terms for one in exchanges], self.query, self._sessions.usual_length)
        whole = self._as_share_of_best(scores, exchanges)
        by_place = {(one.session, one.number): share for one, share in zip(exchanges, whole, strict=True)}
        by_session = {session: share for (session, _), share in sorted(by_place.items(), key=lambda item: item[1])}
        hits = [Hit(passage, one, place) for one in exchanges for place, passage in enumerate(one.passages)]
        hits = [hit for hit in hits if not self._only_asks(hit)]
        matches = self._as_share_of_best(bm25.scores(_terms(hits), self.query), [hit.exchange for hit in hits])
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
        """Set each hit's `follow_up` feature to how well it matches the subject of an earlier one of `anchors`."""
        for anchor in anchors:
            later = [hit for hit in hits if hit.is_later_than(anchor)]
            own, *scores = bm25.scores(_terms([anchor, *later]), self.subject(anchor.passage))
            for hit, score in zip(later, scores, strict=True):
                hit.features["follow_up"] = max(hit.features["follow_up"], min(score / (own or 1), 1))


def _terms(hits: Iterable[Hit]) -> list[str]:
    """Return the search terms of each hit's passage."""
    return [hit.passage.terms for hit in hits]


def _weight_share(terms: frozenset[str], weights: dict[str, float]) -> float:
    """Return the share of the total weight that belongs to `terms`, from 0 to 1."""
    return sum(weight for term, weight in weights.items() if term in terms) / (sum(weights.values()) or 1)


def _best_first(hits: Iterable[Hit]) -> list[Hit]:
    """Return the hits sorted by score. Of two equal ones, the newer comes first."""
    return sorted(hits, key=lambda hit: (-hit.score, -hit.exchange.time, hit.place, hit.passage.ref))
