"""What each chunk is worth to the agent's next steps.

A chunk earns its value in three ways: by what it is (a reply, evidence of a failure, a rule), by the names in it that
are in use, and by the lines in it that an edit may have to quote. Names and lines count only for the first chunk that
is taken with them, so repeats are worth little.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from acmctl.compaction.planning import tuning
from acmctl.compaction.planning.chunks import CHUNK, Chunk, Outlines
from acmctl.compaction.planning.failures import failure_reason
from acmctl.compaction.planning.history import History
from acmctl.policy.compact import CompactPolicy
from acmctl.signals.actions import action, publishes
from acmctl.signals.outcomes import find_evidence
from acmctl.signals.rules import is_firm
from acmctl.signals.text import count_fields, promises
from acmctl.trace.model import Segment

_ALARM = re.compile(r"\b(?:ERROR|FATAL|CRITICAL|FAILED)\b")
_SPOKEN = {
    "reply": "a reply that closed a turn",
    "commentary": "the agent's commentary",
    "report": "a subagent's report",
    "pasted": "typed by the user",
    "briefing": "what an earlier task was given",
}
_fields = lru_cache(maxsize=8192)(count_fields)  # each plan asks again about the same recent chunks


class Offer(NamedTuple):
    """A chunk's value apart from its names."""

    own: float
    reason: str
    line: float = 0
    """What each of its lines adds, unless that line is kept elsewhere."""


Offers = dict[Chunk, Offer]


class Scorer:
    """The value of chunks at one point of a history."""

    def __init__(
        self, history: History, outlines: Outlines, recent: list[Segment], plan: list[Segment], policy: CompactPolicy
    ) -> None:
        self._weights, self._half_life, self._now = policy.weights, policy.half_life, history.last.turn
        self._outlines, self._failures = outlines, history.work.runs.failures
        self._end, self._key = history.end, history.work.files.key
        self._files = self._files_at_work(recent)
        self._topics = self._under_discussion(recent, history.dialogue.current.request + plan)
        self.names = self._names_in_use(recent)
        self.replaced = self._replaced(recent)
        """Results of which a later one shows nearly all again, each with that one."""
        self.gone = history.work.files.removed.keys()

    def spoken(self, segment: Segment, sort: str) -> Iterator[tuple[Chunk, Offer]]:
        """Offers for a part of the dialogue: its first lines before its later ones, and newer before older."""
        chunks, fade, depth = self._outlines[segment].chunks, self._fade(segment), 0.0
        by_agent = segment.kind == "reply"
        rate = (
            tuning.SPOKEN[sort]
            * _over(tuning.SPOKEN_SPANS, fade)
            * (self._weights.prose if by_agent else tuning.OTHERS_PROSE)
        )
        for chunk in chunks:
            tokens = chunk.tokens or len(chunk.content) / 4
            place = max(tuning.DEPTH / (tuning.DEPTH + depth), tuning.ENDING * (chunk is chunks[-1]))
            place *= tuning.CODE_BLOCK if chunk.content.lstrip().startswith("```") else 1
            own = rate * place * max(tokens - tuning.FILLER * (sort == "commentary" and not chunk.index), 0)
            if by_agent and self._weights.promise and promises(chunk.content):
                own += self._weights.promise * fade**tuning.LASTING_PACE * tokens
            depth += tokens
            yield chunk, Offer(own, _SPOKEN[sort])

    def rules(self, segment: Segment) -> Iterator[tuple[Chunk, Offer]]:
        """Offers for the chunks of a rules file or a memory that state a rule."""
        chunks = self._outlines[segment].chunks if self._weights.rule else ()
        return ((chunk, Offer(self._weights.rule, "a standing rule")) for chunk in chunks if is_firm(chunk.content))

    def work(self, segment: Segment) -> Iterator[tuple[Chunk, Offer]]:
        """Offers for any segment, by what the next calls may need of it."""
        weights, fade = self._weights, self._fade(segment)
        slow, line = fade**tuning.LASTING_PACE, self._line_value(segment)
        usual, label = weights.output * fade**tuning.OWN_PACE, "recent output"
        if segment.kind == "call":
            usual, label = weights.command * fade**tuning.OWN_PACE, "a command run or a path touched"
        if segment.kind in ("call", "result") and publishes(action(segment).command):
            usual, label = usual + tuning.DEED * weights.command * slow * (segment.kind == "call"), "work that was done"
        failure, signs = self._failures.get(segment), 0
        for chunk in self._outlines[segment].chunks:
            size = min(len(chunk.content) / CHUNK, tuning.LONGEST_CALL) * (
                1 if len(chunk.neighbours) < 2 else tuning.MIDDLE
            )
            own, reason = usual * size + tuning.TIE_BREAK * slow, label
            if failure and chunk.sign is not None:
                signs += 1
                weight = weights.attempt * fade if failure.settled_by else weights.failure * slow
                own, reason = own + weight * tuning.SIGNS[chunk.sign] / signs, failure_reason(failure)
            elif failure and not chunk.index:
                own, reason = own + 2 * weights.attempt * fade, "an attempt that failed"
            elif weights.fields and not line and segment.kind != "call" and (fields := _fields(chunk.content)):
                own += weights.fields * min(fields, tuning.MOST_FIELDS) * slow
                reason = "ids, statuses and amounts"
            focus = line and sum([self._topics[name] for name in chunk.names if name in self._topics])
            yield chunk, Offer(own, reason, line * (1 + tuning.FOCUS * focus / (1 + focus)))

    def excerpts(self, chunks: list[Chunk], reason: str) -> Iterator[tuple[Chunk, Offer]]:
        """Offers for a precious segment that does not fit whole: its start, its end, its errors and its rules."""
        segment = chunks[0].segment
        usual = dict(self.work(segment)) | dict(self.rules(segment) if segment.kind != "result" else ())
        for chunk in chunks:
            offer = usual.get(chunk, Offer(0, reason))
            edge = 1 / (1 + min(chunk.index, len(chunks) - 1 - chunk.index)) ** 2
            alarming = bool(chunk.sign is not None or _ALARM.search(chunk.content) or find_evidence(chunk.content))
            yield (
                chunk,
                Offer(offer.own + tuning.EXCERPT_END * edge + tuning.EXCERPT_ERROR * alarming, reason, offer.line),
            )

    def why_dropped(self, segment: Segment) -> str:
        if later := self.replaced.get(segment):
            same = later.texts == segment.texts
            return f"a repeat of {later.id}" if same else f"a view of a file that {later.id} replaces"
        settling = failure.settled_by if (failure := self._failures.get(segment)) else None
        if settling and settling.result.index < self._end:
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
            names, lasting = self._outlines[segment].names, _over(tuning.NAME_SPANS, self._fade(segment))
            if segment.kind in tuning.MENTION:
                each = tuning.MENTION[segment.kind] * lasting / (1 + len(names) / tuning.MENTION_CROWD)
            else:
                each = tuning.SIGHTING * lasting / (1 + len(names) / tuning.SIGHTING_CROWD)
            for name in names:
                heat[name] += each
        weight = self._weights.names
        return {name: weight * mentions / (1 + mentions) for name, mentions in heat.items()}

    def _under_discussion(self, recent: list[Segment], asked: list[Segment]) -> dict[str, float]:
        """Names in the request, the plan and the last replies, which say where the next edits will be."""
        topics = {name: tuning.REQUESTED_NAME for segment in asked for name in self._outlines[segment].names}
        for segment in recent:
            if segment.kind == "reply" or (segment.kind == "call" and action(segment).verb == "search"):
                heat = self._fade(segment) ** tuning.DISCUSSION_PACE
                for name in self._outlines[segment].names:
                    topics[name] = topics.get(name, 0) + heat
        return topics

    def _files_at_work(self, recent: list[Segment]) -> dict[str, float]:
        heat: dict[str, float] = defaultdict(float)
        for segment in recent:
            if segment.arguments and (done := action(segment)).verb in ("read", "edit", "write"):
                for path in done.paths:
                    heat[self._key(path)] += self._fade(segment)
        return {file: touches / (1 + touches) for file, touches in heat.items()}

    def _replaced(self, recent: list[Segment]) -> dict[Segment, Segment]:
        replaced: dict[Segment, Segment] = {}
        copies: dict[tuple[str, ...], Segment] = {}
        views: dict[str, list[Segment]] = defaultdict(list)
        for segment in (s for s in reversed(recent) if not s.by_agent and len(self._outlines[s].chunks) > 1):
            done = action(segment)
            if (copy := copies.setdefault(tuple(segment.texts), segment)) is not segment:
                replaced[segment] = copy
            elif done.verb == "read" and len(done.paths) == 1 and (lines := self._outlines[segment].lines):
                later, most = views[self._key(done.paths[0])], tuning.SAME_VIEW * len(lines)
                if newer := next((v for v in later[-8:] if len(lines & self._outlines[v].lines) > most), None):
                    replaced[segment] = newer
                else:
                    later.append(segment)
        return replaced

    def _line_value(self, segment: Segment) -> float:
        """The likelier an edit is to quote any one line of this segment, the higher."""
        done = action(segment)
        shows = done.verb in ("edit", "write") or (segment.kind == "result" and done.verb in ("read", "search"))
        if not shows or segment in self.replaced:
            return 0.0
        at_work = tuning.UNTOUCHED_FILE + max((self._files.get(self._key(p), 0.0) for p in done.paths), default=0.0)
        likely = at_work * _over(tuning.VIEW_SPANS, self._fade(segment))
        likely *= tuning.SEARCH_HIT if done.verb == "search" else 1
        length = 1 + len(segment.text) // CHUNK
        return float(self._weights.code * likely / length**tuning.LONG_VIEW / tuning.LINES_IN_CHUNK)


def _over(spans: tuple[tuple[float, float], ...], fade: float) -> float:
    return float(sum([weight * fade**pace for weight, pace in spans]))
