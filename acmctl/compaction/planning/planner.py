"""The planner: what stays of a history, most precious first. docs/compaction.md lists the layers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from acmctl.base.errors import BudgetError
from acmctl.base.tokens import Tokenizer
from acmctl.compaction.markers import notice
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning import tuning
from acmctl.compaction.planning.chunks import Chunk, Outlines
from acmctl.compaction.planning.failures import failure_reason, key_evidence
from acmctl.compaction.planning.hints import Hint
from acmctl.compaction.planning.history import History, size, within
from acmctl.compaction.planning.limits import Limits
from acmctl.compaction.planning.markup import draw_up
from acmctl.compaction.planning.scorer import Offers, Scorer
from acmctl.compaction.planning.selection import Selection
from acmctl.policy.compact import CompactPolicy
from acmctl.signals.dialogue import PASTED, Exchange
from acmctl.signals.plans import find_plan
from acmctl.trace.model import Segment
from acmctl.trace.thread import Thread

_ALWAYS = float("inf")
_ATTEMPTS = 12


@dataclass(frozen=True)
class Settings:
    budget: int
    policy: CompactPolicy
    tokenizer: Tokenizer
    stable: bool = False
    read_back: str = ""
    """How the first marker says to get text back. Empty where there is no way."""
    hints: Sequence[Hint] = ()


class Allowance(NamedTuple):
    """The tokens that a compaction in stable mode may fill, so that the history has room to grow."""

    total: int
    briefing: float
    dialogue: float


def plan_whole(thread: Thread, settings: Settings) -> Plan:
    """A plan that fills the budget, for a thread that is counted and over it."""
    history = History(thread, settings.policy)
    history.grow(len(thread.segments))
    return Planner(history, Outlines(settings.tokenizer, settings.hints), settings).plan()


class Planner:
    """Plans a history as it now stands."""

    def __init__(
        self, history: History, outlines: Outlines, settings: Settings, allowance: Allowance | None = None
    ) -> None:
        self._history, self._outlines, self._settings, self._allowance = history, outlines, settings, allowance
        self._policy, self._dialogue, self._work = settings.policy, history.dialogue, history.work
        hints = [hint for hint in settings.hints if hint.segment in history]
        self._limits = Limits(history, outlines, self._policy, hints)
        self._recent = within(history.backwards(), settings.budget + tuning.HORIZON)[::-1]
        self._todo = find_plan(self._work.plan_calls).calls
        self._scorer = Scorer(history, outlines, self._recent, self._todo, self._policy)
        self._newest = [segment for segment in history.newest if not self._limits.why_barred(segment)]
        self._end = history.end  # reasons may be asked for when the history has grown
        self._work_offers: Offers | None = None

    def plan(self) -> Plan:
        """Chunks are chosen by estimate and then counted exactly, so the choice is made again until it fits."""
        budget = self._settings.budget
        room, level = float(budget), float(self._allowance.total if self._allowance else budget)
        for attempt in range(_ATTEMPTS):
            drawn = self._attempt(room, min(level, room))
            if drawn.tokens > budget:
                room -= drawn.tokens - budget + 2**attempt
            elif self._allowance and drawn.tokens > self._allowance.total and attempt < 2 and self._could_shrink:
                level -= 1.5 * (drawn.tokens - self._allowance.total)
            else:
                return self._explained(drawn)
        drawn = self._attempt(0, 0, brief=True)
        if drawn.tokens > budget:
            cause = f"a budget of {budget:,} cannot hold {self._irreducible()}"
            needed = min(drawn.tokens, size(self._history.backwards()))
            raise BudgetError(f"{cause}. The smallest budget that works is {needed}.", needed)
        return self._explained(drawn)

    def _attempt(self, room: float, level: float, brief: bool = False) -> Plan:
        """The precious layers may fill `room`, and all others `level`."""
        tokenizer = self._settings.tokenizer
        self._chosen = chosen = Selection(self._outlines, self._limits, self._scorer, tokenizer.ratio)
        self._notice = notice(self._settings.read_back, brief)
        chosen.spent = tokenizer.count(self._notice)
        self._take_irreducible()
        may_stay = any(chunk.essential or chunk not in self._limits.outdated for chunk in self._hinted(holds=False))
        if may_stay and not self._take_corrections(room):  # an old value never stays alone
            self._limits.bar_all_outdated()
        self._take_essentials(room)
        self._take_corrections(room)
        self._could_shrink = chosen.spent < level
        if self._policy.strategy == "window":
            self._take_hinted(self._hinted(holds=True), self._share(0.5, room))
            self._take_newest_steps(level)
            return self._draw()
        spoken = self._take_dialogue(level)
        self._take_hinted(self._hinted(holds=True), self._share(0.5, level))
        self._take_state_of_work(level)
        self._take_newest_steps(self._share(tuning.NEWEST_STEPS, level))
        offers = chosen.fill(self._offers_of_work(), self._share(0.85, level))
        chosen.spent = self._draw().tokens  # so that the last of the room is filled by a true figure
        level = self._share(0.92, level)
        chosen.fill(offers, level)
        chosen.fill(spoken, level)
        self._take_leftovers(level)
        return self._draw()

    def _share(self, share: float, room: float) -> float:
        """The limit that gives `share` of what is left of `room`."""
        return self._chosen.spent + share * (room - self._chosen.spent)

    def _draw(self) -> Plan:
        self._chosen.close_small_gaps(self._history.thread.segments)
        return draw_up(self._history, self._chosen, self._settings.tokenizer, self._notice)

    def _take_irreducible(self) -> None:
        chosen, history = self._chosen, self._history
        for segment in history.required:
            reason = {"schemas": "tool schemas", "system": "system text"}.get(segment.kind, "the provider needs it")
            chosen.whole(segment, reason, _ALWAYS)
        for chunk in self._limits.pinned:
            chosen.take(chunk, "pinned by the policy", _ALWAYS)
        if first := next(reversed(self._dialogue.current.request), history.anchor):
            chosen.open(first, "the current request")
        if all(segment.record.essential for segment in chosen.kept):  # a wrapper alone is no conversation
            self._allow_markers_in_newest(0)
            chosen.open(history.last, "the newest step")

    def _take_essentials(self, room: float) -> None:
        """System text, the request and the newest step.

        What has to be cut anyway leaves a share to what comes after it: an agent cannot work without seeing its last
        result, and one huge result must not push out the user's rules.
        """
        chosen, history, budget = self._chosen, self._history, self._settings.budget
        current, newest, targets = self._dialogue.current, self._newest, self._work.files.targets
        request, question = current.request[::-1], current.question if current.is_terse else []
        needed = chosen.cost_of_whole(history.instructions + request)
        self._allow_markers_in_newest(max(room - chosen.spent - needed, (room - chosen.spent) / 8))
        for segment in newest:  # a call that is still to be answered must be there when its result comes
            if segment.kind in ("call", "result") or (segment.kind == "reasoning" and segment.signed):
                chosen.open(segment, "the newest step", room)
        if chosen.spent + needed > room:
            self._fit(request, "the current request", min(room, chosen.spent + budget / 2))
        if chosen.spent + chosen.cost_of_whole(history.instructions) > room:
            room = min(room, self._allowance.total) if self._allowance else room
            share = self._share(1 / 4, room)
            self._fit(question + newest, "the newest step", self._share(1 / 2, share))
            self._take_exchanges(share)
        self._fit(history.instructions, "system text", room)
        self._fit(request, "the current request", room if chosen.spent + chosen.cost_of_whole(request) <= room else 0)
        self._fit(question, "the reply that the request answers", room)
        newest = [s for s in newest if s not in request] + [
            targets[segment] for segment in newest if segment in targets
        ]
        injected = size(segment for segment in newest if not segment.step and segment.kind != "user")
        fits = chosen.spent + chosen.cost_of_whole(newest) <= room and injected <= budget / 2
        self._fit(newest, "the newest step", room if fits else self._share(1 / 2, room))

    def _allow_markers_in_newest(self, room: float) -> None:
        for call in sorted((s for s in self._newest if s.kind == "call"), key=lambda call: call.tokens):
            if (
                room := room - call.tokens - 2 * self._chosen.outline(call.partner or call).stub * bool(call.partner)
            ) < 0:
                self._chosen.allow_markers(call)

    def _take_dialogue(self, level: float) -> Offers:
        """What defines the task, the user's other words, and the replies. Returns the offers for all of that."""
        chosen, allowance = self._chosen, self._allowance
        limit = chosen.spent + allowance.briefing if allowance else self._share(tuning.BRIEFING, level)
        briefing = [s for s in self._history.briefing if s not in self._scorer.replaced]
        self._fit(briefing, "what defines the task", min(limit, level))
        limit = min(chosen.spent + allowance.dialogue, level) if allowance else self._share(tuning.DIALOGUE, level)
        exchanges = self._take_exchanges(max(limit, self._share(tuning.EXCHANGES, level)))
        offers: Offers = {}
        left = 2 * self._settings.budget
        for segment, sort in chain.from_iterable(map(self._spoken, exchanges)):
            if segment not in self._scorer.replaced:
                offers.update(self._scorer.spoken(segment, sort))
                if (left := left - min(segment.tokens, tuning.DEPTH)) < 0:
                    break
        clear = {chunk: offer for chunk, offer in offers.items() if offer.own >= tuning.FAINT * chunk.tokens}
        chosen.fill(clear, limit, names=0)
        return offers

    def _take_exchanges(self, limit: float) -> list[Exchange]:
        """The user's words with the opening of each answer, for the first exchange and as many of the newest as fit."""
        chosen, exchanges, taken = self._chosen, self._dialogue.exchanges, []
        first = next((one for one in exchanges if one.request), exchanges[0])
        for exchange in (first, *(one for one in reversed(exchanges) if one is not first)):
            own = self._share(1 / 4, limit) if exchange is first and len(exchanges) > 2 else limit
            if not self._take_words(exchange, own) and exchange is not first:
                break
            for reply in exchange.answer[:1]:
                chosen.open(reply, "the opening of an answer", own)
            taken.append(exchange)
        return taken[1:] + taken[:1]

    def _take_words(self, exchange: Exchange, limit: float) -> bool:
        """What the user typed and decided in an exchange. Of a long text only its two ends. False if it did not fit."""
        fitted = True
        for segment in exchange.request[::-1] + exchange.decisions[::-1]:
            reason = "typed by the user" if segment.kind == "user" else "a decision of the user's"
            chunks = self._outlines[segment].chunks
            if len(segment.text) <= PASTED or not chunks:
                kept = self._chosen.whole(segment, reason, limit)
            else:
                kept = all(self._chosen.take(chunk, reason, limit) for chunk in (chunks[0], chunks[-1]))
            fitted &= kept or segment.kind != "user" or bool(self._limits.why_barred(segment))
        return fitted

    def _spoken(self, exchange: Exchange) -> Iterator[tuple[Segment, str]]:
        yield from ((segment, "pasted") for segment in exchange.request + exchange.decisions)
        for reply in reversed(exchange.replies):
            yield reply, "reply" if self._dialogue.closes_turn(reply) else "commentary"
        yield from ((report, "report") for report in reversed(exchange.reports))
        yield from ((segment, "briefing") for segment in exchange.briefing)

    def _take_state_of_work(self, level: float) -> None:
        """Each of these may take a share of what is left, so that none crowds out the code being worked on."""
        chosen, now = self._chosen, self._history.last.turn
        self._fit(self._dialogue.summaries[::-1], "the only record of what came before", self._share(0.5, level))
        limit = self._share(tuning.STATE, level)
        for call in self._todo:
            chosen.whole(call, "the current plan", limit)
        limit = self._share(tuning.STATE, level)
        for number, run in enumerate(self._work.runs.unresolved(now - self._policy.half_life)):
            for chunk in key_evidence(run, self._outlines):
                if not chosen.take(chunk, failure_reason(run), limit if number else level):
                    break
        limit = self._share(tuning.STATE, level)
        for task, result in reversed(self._work.background.running.items()):
            for chunk in [chunk for chunk in self._outlines[result].chunks if task in chunk.content][:1]:
                chosen.take(chunk, "work that is still running", limit)
        sources = [s for s in self._history.memories + self._work.rules[-8:] if s not in self._scorer.replaced]
        rules = {chunk: offer for segment in sources for chunk, offer in self._scorer.rules(segment)}
        chosen.fill(rules, self._share(tuning.STATE / 2, level), names=0)
        for segment in reversed(self._recent):
            if segment.kind == "image" and segment.turn >= now - 2:
                chosen.whole(segment, "a recent image", self._share(0.5, level))

    def _take_newest_steps(self, limit: float) -> None:
        steps: dict[int, list[Segment]] = {}
        for segment in reversed(self._recent):
            wanted = segment.kind != "reasoning" or self._policy.strategy == "window"
            if wanted and not self._limits.why_barred(segment):
                steps.setdefault(segment.turn, []).append(segment)
        for step in steps.values():
            if self._chosen.spent + self._chosen.cost_of_whole(step) > limit:
                return
            for segment in step:
                self._chosen.whole(segment, "one of the newest steps", _ALWAYS)

    def _offers_of_work(self) -> Offers:
        if self._work_offers is None:
            unwanted = self._history.repeats.keys() | self._scorer.replaced.keys()
            unwanted |= {view.partner for view in self._scorer.replaced if view.partner}
            wanted = (s for s in self._recent if s not in unwanted and s.kind not in ("reply", "reasoning", "user"))
            self._work_offers = {chunk: offer for segment in wanted for chunk, offer in self._scorer.work(segment)}
        return self._work_offers

    def _take_leftovers(self, level: float) -> None:
        """A large budget has room even for repeats and replaced views."""
        for segment in () if self._allowance else self._history.backwards():
            if level - self._chosen.spent < self._settings.budget / 50:
                return
            if segment.kind != "call" and segment.tokens < self._settings.budget:
                self._chosen.whole(segment, "there was room", level)

    def _hinted(self, holds: bool) -> list[Chunk]:
        return [chunk for chunk, hint in self._limits.hinted.items() if hint.holds == holds]

    def _take_corrections(self, limit: float) -> bool:
        """The current values of keys whose old values stand in the history too. False if one did not fit."""
        hinted = self._limits.hinted
        changed = {hint.topic for hint in self._settings.hints if not hint.holds}
        return self._take_hinted((chunk for chunk in self._hinted(holds=True) if hinted[chunk].topic in changed), limit)

    def _take_hinted(self, chunks: Iterable[Chunk], limit: float) -> bool:
        taken = [self._chosen.take(chunk, self._limits.hinted[chunk].reason, limit) for chunk in chunks]
        return all(taken)

    def _fit(self, segments: list[Segment], reason: str, limit: float) -> None:
        """Take each segment whole if it fits. Of the others take the best chunks: start, end, errors, rules."""
        left = [segment for segment in segments if not self._chosen.whole(segment, reason, limit)]
        outlines = [self._chosen.outline(segment) for segment in left]
        offers = {c: offer for one in outlines if one.chunks for c, offer in self._scorer.excerpts(one.chunks, reason)}
        self._chosen.fill(offers, limit)
        for segment in left:
            if kept := self._chosen.kept.get(segment):
                kept.reason, kept.companion = reason, False

    def _irreducible(self) -> str:
        names = {"schemas": "the tool schemas", "summary": "the provider's own summary", "system": "the system text"}
        parts = [names.get(segment.kind, "what the provider needs") for segment in self._history.required]
        parts += ["what the policy pins"] if self._limits.pinned else []
        return " and ".join(dict.fromkeys(parts)) or "what cannot be cut of the request"

    def _explained(self, drawn: Plan) -> Plan:
        drawn.why_dropped, drawn.warnings = self._why_dropped, list(self._warnings(drawn))
        for hint in self._settings.hints:
            drawn.entries.setdefault(hint.segment, {})[hint.entry] = None
        return drawn

    def _why_dropped(self, segment: Segment) -> str:
        if barred := self._limits.why_barred(segment):
            return barred
        if hint := next((h for h in self._limits.hinted.values() if h.segment is segment and not h.holds), None):
            return hint.reason
        if segment in self._history.repeats:
            return f"a repeat of {self._history.repeats[segment].id}"
        if self._policy.strategy == "window":
            return "older than the window"
        if segment.kind == "call" and segment.partner and segment.partner.index < self._end:
            return f"goes with its result {segment.partner.id}: {self._why_dropped(segment.partner)}"
        if segment.kind == "result" and segment.partner and (barred := self._limits.why_barred(segment.partner)):
            return f"goes with its call {segment.partner.id}: {barred}"
        return self._scorer.why_dropped(segment)

    def _warnings(self, drawn: Plan) -> Iterator[str]:
        current, outdated = self._dialogue.current, {chunk.segment for chunk in self._limits.outdated}
        earlier = [] if self._policy.strategy == "window" else self._dialogue.exchanges[:-1]
        precious = {
            "system text": self._history.instructions,
            "the current request": current.request,
            "what is attached to the current request": [s for s in current.briefing if s.kind in ("document", "image")],
            "the newest step": [segment for segment in self._newest if segment.step],
            "what the user typed earlier": [segment for one in earlier for segment in one.request],
        }
        for name, segments in precious.items():
            if short := [
                s for s in segments if not (drawn.keeps_whole(s) or s in outdated or s in self._scorer.replaced)
            ]:
                ids = ", ".join(segment.id for segment in short[:3]) + (", ..." if len(short) > 3 else "")
                yield f"{name} did not fit whole ({ids}); a larger budget keeps it"
