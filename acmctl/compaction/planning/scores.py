"""What a chunk is worth within its tier. A score gives named features, and the worth is their sum."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import Enum

from acmctl.compaction.planning.chunks import MARKER_TOKENS, Chunk
from acmctl.compaction.planning.context import PlanningContext
from acmctl.compaction.planning.failures import failure_reason
from acmctl.compaction.planning.selection import Candidate
from acmctl.compaction.planning.splitting import CHUNK
from acmctl.signals.actions import action
from acmctl.signals.rules import is_firm
from acmctl.trace.model import Segment

Features = dict[str, float]
"""Each reason to keep a chunk, with its worth. The empty reason stands for that of the tier."""


class DialoguePart(Enum):
    """What a text is to the dialogue. Each value is the reason that lineage gives for keeping it."""

    REPLY = "a reply that closed a turn"
    COMMENTARY = "the agent's commentary"
    PASTED_TEXT = "typed by the user"
    REPORT = "a subagent's report"


DIALOGUE_WEIGHTS = {
    DialoguePart.REPLY: 1.0,
    DialoguePart.COMMENTARY: 1.5,
    DialoguePart.PASTED_TEXT: 0.4,
    DialoguePart.REPORT: 0.2,
}
"""What a token of each part of the dialogue is worth while it is new."""
_AGE_EXPONENT = 0.7  # how quickly the dialogue loses its worth with each later exchange
_FRESH_STEPS = 30  # after which it begins to lose its worth within an exchange
_HALF_VALUE_OFFSET = 2400  # characters into a text, at which a token counts half
_CODE_WEIGHT = 0.3  # the worth of code in a reply, beside that of words
_ANNOUNCEMENT_TOKENS = 10  # tokens of commentary that only announce the call beside it
_EMPTY_CALL_PENALTY = 8  # the worth that commentary loses if a call would be kept only for its sake
_FIRST_TEXT_WEIGHT = 0.001  # the worth of a token of a result of which otherwise only a marker would stay
_HALF_VALUE_EXCERPTS = 3  # kept of one text, beside which one more counts half
_HALF_VALUE_NAMES = 30  # names in one text, among which each counts half
_ERROR_WORD = re.compile(r"\b(?:ERROR|FATAL|CRITICAL|FAILED)\b")


def best_first(
    context: PlanningContext, chunks: Iterable[Chunk], score: Callable[[Chunk], Features]
) -> Iterator[Candidate]:
    """Yield the chunks in order of score for each token they add, ranking them again as others are selected."""
    selection, places = context.selection, {chunk: place for place, chunk in enumerate(chunks)}

    def ranked(chunk: Chunk, features: Features, more_tokens: float = 0) -> tuple[float, int, Chunk]:
        """Return the chunk's entry in the queue, where the highest score for each token sorts first."""
        return -sum(features.values()) / max(chunk.tokens + more_tokens, 1), places[chunk], chunk

    queue = [ranked(chunk, score(chunk)) for chunk in places]  # at first without what each needs, which is slow to find
    heapq.heapify(queue)
    while queue and queue[0][0] < 0:
        hoped, _, chunk = heapq.heappop(queue)
        if chunk in selection.chunks:
            continue
        shared = (selection.cost([chunk]) - chunk.tokens) / 2  # later chunks are likely to need the same
        is_island = len(chunk.neighbours) > 1 and selection.chunks.isdisjoint(chunk.neighbours)
        features = score(chunk)
        now = ranked(chunk, features, shared + MARKER_TOKENS * is_island)
        if now[0] > 0.9 * hoped:
            heapq.heappush(queue, now)
            continue
        yield Candidate([chunk], max(features, key=features.__getitem__))
        if chunk in selection.chunks:
            for other in filter(places.__contains__, chunk.neighbours):  # they have become cheaper
                heapq.heappush(queue, ranked(other, score(other)))


def excerpt_score(context: PlanningContext, chunk: Chunk) -> Features:
    """Return the score of a chunk of an essential text that does not fit whole. Ends, errors and rules score most."""
    last, is_result = context.outlines[chunk.segment].whole[-1], chunk.segment.kind == "result"
    from_an_end = min(chunk.start, abs(last.start - chunk.start)) / CHUNK
    stands_out = (
        chunk.sign is not None or _ERROR_WORD.search(chunk.content) or (not is_result and is_firm(chunk.content))
    )
    return {"": chunk.tokens * (1 / (1 + from_an_end) ** 2 + 0.2 * bool(stands_out))}


def dialogue_score(context: PlanningContext, chunk: Chunk, part: DialoguePart, exchanges_ago: int) -> float:
    """Return the score of a chunk of dialogue. New beats old, the ends beat the middle, and words beat code."""
    freshness = (
        max(exchanges_ago, 1) ** -_AGE_EXPONENT * (1 + (context.now - chunk.segment.turn) / _FRESH_STEPS) ** -0.5
    )
    place = 1 if chunk is context.outlines[chunk.segment].whole[-1] else 1 / (1 + chunk.start / _HALF_VALUE_OFFSET)
    is_commentary = part is DialoguePart.COMMENTARY
    tokens = chunk.tokens - _ANNOUNCEMENT_TOKENS * is_commentary
    worth = float(DIALOGUE_WEIGHTS[part] * freshness * place * tokens * (_CODE_WEIGHT if "```" in chunk.content else 1))
    return worth - _EMPTY_CALL_PENALTY * (is_commentary and _brings_a_call(context, chunk.segment))


def _brings_a_call(context: PlanningContext, commentary: Segment) -> bool:
    """True if the commentary's step has calls and none is kept yet, so that one would have to be kept with it."""
    calls = (
        [s for s in commentary.step.segments if s.kind == "call" and s.index < context.end] if commentary.step else []
    )
    return bool(calls) and context.selection.chunks.isdisjoint(context.outlines[call].head for call in calls)


class WorkScore:
    """Scores calls and results by what the next calls may quote. A name or a line counts only until it is kept."""

    def __init__(self, context: PlanningContext) -> None:
        self._context, self._weights = context, context.policy.weights
        names: dict[str, float] = defaultdict(float)
        self._files: dict[str, float] = defaultdict(float)
        for segment in context.recent:
            fade = context.fade(segment)
            use = fade * (1 if segment.kind in ("call", "reply", "user") else 0.05)  # merely seen, it counts little
            for name in (named := context.outlines[segment].names):
                names[name] += use / (1 + len(named) / _HALF_VALUE_NAMES)
            if segment.arguments and action(segment).verb in ("read", "edit", "write"):
                for path in action(segment).paths:
                    self._files[context.work.files.key(path)] += fade
        self._names = {name: _saturated(use) for name, use in names.items()}
        self._fades = {segment: context.fade(segment) for segment in context.recent}
        self._line_worths = {segment: self._line_worth(segment) for segment in context.recent}
        self._lines, self._seen = set(context.work.files.removed), 0
        self._kept: set[Chunk] = set()
        self._stretches: Counter[Segment] = Counter()  # of each kept segment: its kept texts that cuts keep apart

    def __call__(self, chunk: Chunk) -> Features:
        self._forget_what_is_kept()
        weights, names, segment = self._weights, self._names, chunk.segment
        fade = self._fades[segment]
        features = {"names in use": weights.names * sum([names[name] for name in chunk.names if name in names])}
        if line_worth := self._line_worths[segment]:
            features["code being worked on"] = weights.code * line_worth * len(chunk.lines - self._lines)
        elif chunk.sign is not None and (failure := self._context.work.runs.failures.get(segment)):
            features[failure_reason(failure)] = weights.failure * fade * (0.25 if failure.settled_by else 1)
        elif segment.kind != "call":
            features["ids, statuses and amounts"] = weights.fields * chunk.fields * fade**0.25
        if (stretches := self._stretches.get(segment)) == 0:
            features["what a kept call returned"] = _FIRST_TEXT_WEIGHT * chunk.tokens
        elif stretches and chunk.sign is None and self._kept.isdisjoint(chunk.neighbours):  # it adds a hole
            return {reason: worth / (1 + (stretches / _HALF_VALUE_EXCERPTS) ** 4) for reason, worth in features.items()}
        return features

    def _line_worth(self, segment: Segment) -> float:
        """Return a weight for how likely an edit is to quote any one line of the segment. Long texts weigh less."""
        done, files = action(segment), self._context.work.files
        if not (done.verb in ("edit", "write") or (segment.kind == "result" and done.verb in ("read", "search"))):
            return 0
        use = max((self._files[files.key(path)] for path in done.paths), default=0)
        return float((0.1 + _saturated(use)) * self._context.fade(segment) / (100 + segment.tokens * 4 / 3) ** 0.5)

    def _forget_what_is_kept(self) -> None:
        """Stop counting the names and lines in the chunks that were selected since the last call."""
        taken = self._context.selection.taken
        while self._seen < len(taken):
            for chunk in taken[self._seen].added:
                self._stretches[chunk.segment] += bool(chunk.content) - len(self._kept.intersection(chunk.neighbours))
                self._kept.add(chunk)
                self._lines |= chunk.lines
                for name in chunk.names:
                    self._names.pop(name, None)
            self._seen += 1


def _saturated(amount: float) -> float:
    """Return the amount mapped to a scale from 0 to 1, on which each further unit adds less."""
    return amount / (1 + amount)
