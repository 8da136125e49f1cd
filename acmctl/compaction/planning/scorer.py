"""What each chunk is worth to the agent's next steps.

A chunk earns its worth in three ways: by what it is (evidence of a failure, a rule), by the names in it that are in
use, and by the lines in it that an edit may have to quote. Names and lines count only for the first chunk that is taken
with them, so repeats are worth little.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from acmctl.compaction.planning import tuning
from acmctl.compaction.planning.chunks import CHUNK, Chunk, chunks_of
from acmctl.compaction.planning.failures import failure_reason
from acmctl.compaction.planning.views import file_key, lines_edited_away, lines_of, replaced_views
from acmctl.policy.compact import CompactPolicy
from acmctl.signals.actions import RULES_FILE, action
from acmctl.signals.dialogue import Roles
from acmctl.signals.outcomes import find_evidence
from acmctl.signals.rules import is_firm
from acmctl.signals.runs import Run
from acmctl.trace.model import Segment, once

_FIELD = re.compile(
    r"(?:id|Id|ID|status|state|permissions?|role|amount|total|balance)\\?\"? ?[:=] ?\S|[A-Z]-\d\d"
    r"|/(?:pull|issues)/\d|[$€£₩] ?\d|\d원"
)
_PROMISE = re.compile(r"\b(?:I|[Ww]e)(?: will|'ll|’ll| have|'ve) |\b(?:will be|has been) |겠습니다|드릴게요|예정입니다")
_ALARM = re.compile(r"\b(?:ERROR|FATAL|CRITICAL|FAILED)\b")
_PROSE = ("reply", "user", "summary", "memory", "system", "developer", "reasoning")


class Offer(NamedTuple):
    """A chunk's worth apart from its names."""

    own: float
    reason: str
    line: float
    """What each of its lines adds, unless that line is kept elsewhere."""


class Scorer:
    """The worth of chunks at one point of a history."""

    def __init__(self, recent: list[Segment], runs: list[Run], roles: Roles, policy: CompactPolicy) -> None:
        self._weights, self._half_life, self._now = policy.weights, policy.half_life, recent[-1].turn
        self._failures = {run.result: run for run in runs if run.failed}
        self._failed_calls = {run.call for run in self._failures.values()}
        self._files = self._files_at_work(recent)
        self._topics = self._under_discussion(recent, roles)
        self.names = self._names_in_use(recent)
        self.replaced = replaced_views(recent)
        self.gone = lines_edited_away(recent)

    def offers(self, segment: Segment) -> Iterator[tuple[Chunk, Offer]]:
        chunks, weights, fade = chunks_of(segment), self._weights, self._fade(segment)
        slow, line = fade**tuning.LASTING_PACE, self._line_score(segment)
        if segment.kind == "call":
            usual, label = weights.command, "a command run or a path touched"
        elif segment.kind in _PROSE:
            usual, label = (
                weights.prose / (tuning.REASONING_DIVISOR if segment.kind == "reasoning" else 1),
                "recent conversation",
            )
        else:
            usual, label = weights.output, "recent output"
        failure, rules = self._failures.get(segment), _rules_of(segment)
        fields = _fields_of(segment) if weights.fields and not line and segment.kind != "call" else None
        promises = weights.promise and segment.kind == "reply"
        signs = 0
        for chunk in chunks:
            edge = 1 if len(chunk.neighbours) < 2 else tuning.MIDDLE
            own, reason = (
                usual * fade**tuning.OWN_PACE * edge * len(chunk.content) / CHUNK + tuning.TIE_BREAK * slow,
                label,
            )
            if failure and chunk.sign is not None:
                signs += 1
                weight = weights.attempt * fade if failure.settled_by else weights.failure * slow
                own, reason = own + weight * tuning.SIGNS[chunk.sign] / signs, failure_reason(failure)
            elif not chunk.index and (failure or segment in self._failed_calls):
                own, reason = own + weights.attempt * fade, "an attempt that failed"
            elif chunk in rules:
                own, reason = own + weights.rule, "a standing rule"
            elif fields and fields[chunk.index]:
                own += weights.fields * min(fields[chunk.index], tuning.MOST_FIELDS) * slow
                reason = "ids, statuses and amounts"
            if promises and _PROMISE.search(chunk.content):
                own, reason = own + weights.promise * slow, "a promise made"
            focus = line and sum([self._topics[name] for name in chunk.names if name in self._topics])
            yield chunk, Offer(own, reason, line * (1 + tuning.FOCUS * focus / (1 + focus)))

    def excerpts(self, segment: Segment, reason: str) -> Iterator[tuple[Chunk, Offer]]:
        """Offers for a precious segment that does not fit whole: its start, its end and its errors come first."""
        last = len(chunks_of(segment)) - 1
        for chunk, offer in self.offers(segment):
            edge = 1 / (1 + min(chunk.index, last - chunk.index)) ** 2
            alarming = chunk.sign is not None or _alarming(segment)[chunk.index]
            yield (
                chunk,
                Offer(offer.own + tuning.EXCERPT_END * edge + tuning.EXCERPT_ERROR * alarming, reason, offer.line),
            )

    def lasts(self, segment: Segment) -> bool:
        """Whether a segment can be worth keeping however old it is."""
        failure = self._failures.get(segment)
        return bool(_rules_of(segment) or (failure and not failure.settled_by))

    def why_dropped(self, segment: Segment) -> str:
        if later := self.replaced.get(segment):
            return f"a view of a file that {later.id} replaces"
        if (failure := self._failures.get(segment)) and (settling := failure.settled_by):
            return f"a failure that {settling.result.id} {'repeats' if settling.failed else 'resolves'}"
        if segment.kind == "result" and action(segment).verb == "run" and not failure:
            return "output of a command that showed no failure"
        reasons = {"reasoning": "old reasoning", "image": "an old image"}
        return reasons.get(segment.kind, "no room: other text was worth more")

    def _fade(self, segment: Segment) -> float:
        return float(0.5 ** ((self._now - segment.turn) / self._half_life))

    def _names_in_use(self, recent: list[Segment]) -> dict[str, float]:
        heat: dict[str, float] = defaultdict(float)
        for segment in recent:
            names, fade = _names_of(segment), self._fade(segment)
            lasting = _over(tuning.NAME_SPANS, fade)
            if segment.kind in tuning.MENTION:
                each = tuning.MENTION[segment.kind] * lasting / (1 + len(names) / tuning.MENTION_CROWD)
            else:
                each = tuning.SIGHTING * lasting / (1 + len(names) / tuning.SIGHTING_CROWD)
            for name in names:
                heat[name] += each
        weight = self._weights.names
        return {name: weight * mentions / (1 + mentions) for name, mentions in heat.items()}

    def _under_discussion(self, recent: list[Segment], roles: Roles) -> dict[str, float]:
        """Names in the request, the plan and the last replies, which say where the next edits will be."""
        topics = {name: tuning.REQUESTED_NAME for segment in roles.request + roles.plan for name in _names_of(segment)}
        for segment in recent:
            discusses = segment.kind == "reply" or (segment.kind == "call" and action(segment).verb == "search")
            for name in _names_of(segment) if discusses else ():
                topics[name] = topics.get(name, 0) + self._fade(segment) ** tuning.DISCUSSION_PACE
        return topics

    def _files_at_work(self, recent: list[Segment]) -> dict[str, float]:
        heat: dict[str, float] = defaultdict(float)
        for segment in recent:
            if segment.arguments and (done := action(segment)).verb in ("read", "edit", "write"):
                for path in done.paths:
                    heat[file_key(path)] += self._fade(segment)
        return {file: touches / (1 + touches) for file, touches in heat.items()}

    def _line_score(self, segment: Segment) -> float:
        """The likelier an edit is to quote any one line of this segment, the higher."""
        done = action(segment)
        shows = done.verb in ("edit", "write") or (segment.kind == "result" and done.verb in ("read", "search"))
        if not shows or segment in self.replaced or not chunks_of(segment):
            return 0.0
        at_work = tuning.UNTOUCHED_FILE + max(
            (self._files.get(file_key(path), 0.0) for path in done.paths), default=0.0
        )
        fade, share = self._fade(segment), tuning.SEARCH_HIT if done.verb == "search" else 1.0
        likely = share * at_work * _over(tuning.VIEW_SPANS, fade) / len(chunks_of(segment)) ** tuning.LONG_VIEW
        return float(self._weights.code * likely / tuning.LINES_IN_CHUNK)


def _over(spans: tuple[tuple[float, float], ...], fade: float) -> float:
    return float(sum([weight * fade**pace for weight, pace in spans]))


def study(segment: Segment) -> None:
    """Work out ahead what an scorer will ask of any segment."""
    for analysis in (_rules_of, _names_of, _fields_of, lines_of):
        analysis(segment)


def _rules_of(segment: Segment) -> Collection[Chunk]:
    """This is asked of all of a history, so nothing is kept on the many segments that cannot hold a rule."""
    return _rules_in(segment) if segment.kind in ("memory", "system", "developer", "result") else ()


@once
def _rules_in(segment: Segment) -> Collection[Chunk]:
    done = action(segment)
    if segment.kind != "result" or (done.verb == "read" and any(map(RULES_FILE.search, done.paths))):
        return {chunk for chunk in chunks_of(segment) if is_firm(chunk.content)}
    return ()


@once
def _names_of(segment: Segment) -> frozenset[str]:
    return frozenset().union(*(chunk.names for chunk in chunks_of(segment)))


@once
def _fields_of(segment: Segment) -> list[int]:
    return [len(_FIELD.findall(chunk.content)) for chunk in chunks_of(segment)]


@once
def _alarming(segment: Segment) -> list[bool]:
    """Which chunks hold an error, in any kind of text: a pasted log as well as a result."""
    return [bool(find_evidence(chunk.content)) or bool(_ALARM.search(chunk.content)) for chunk in chunks_of(segment)]
