"""What stays of a history, most precious first. docs/compaction.md lists the layers."""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import inf

from acmctl.compaction.plan import Plan
from acmctl.compaction.planning import tuning
from acmctl.compaction.planning.chunks import Chunk
from acmctl.compaction.planning.failures import failure_reason, key_evidence
from acmctl.compaction.planning.history import size
from acmctl.compaction.planning.markup import draw_up
from acmctl.compaction.planning.scorer import Offers
from acmctl.compaction.planning.selection import Selection
from acmctl.compaction.planning.settings import Allowance
from acmctl.compaction.planning.situation import Situation
from acmctl.signals.dialogue import PASTED, Exchange
from acmctl.trace.model import Segment


class Attempt:
    """One pass through the layers. `notice` is the first marker."""

    def __init__(self, situation: Situation, allowance: Allowance | None, notice: str) -> None:
        self._situation, self._allowance, self._notice = situation, allowance, notice
        self._history, self._outlines, self._settings = situation.history, situation.outlines, situation.settings
        self._limits, self._scorer, self._newest = situation.limits, situation.scorer, situation.newest
        self._policy, self._dialogue, self._work = self._settings.policy, self._history.dialogue, self._history.work
        self._chosen = Selection(self._outlines, self._limits, self._scorer, self._settings.tokenizer.ratio)
        self._chosen.spent = self._settings.tokenizer.count(notice)
        self.could_shrink = False
        """The precious layers left room, so a lower level would give a smaller plan."""

    def run(self, room: float, level: float) -> Plan:
        """The precious layers may fill `room`, and all others `level`."""
        chosen = self._chosen
        self._take_irreducible()
        may_stay = any(chunk.essential or chunk not in self._limits.outdated for chunk in self._hinted(holds=False))
        if may_stay and not self._take_corrections(room):  # an old value never stays alone
            self._limits.bar_all_outdated()
        self._take_essentials(room)
        self._take_corrections(room)
        limit = self._share(tuning.OVERSIZED, room)
        for result in (s for s in reversed(self._work.background.running.values()) if s.stays_open):
            chosen.open(result, "the provider holds its call open", limit)
        self.could_shrink = chosen.spent < level
        if self._policy.strategy == "window":
            self._take_hinted(self._hinted(holds=True), self._share(tuning.OVERSIZED, room))
            self._take_newest_steps(level)
            return self._draw()
        spoken = self._take_dialogue(level)
        self._take_hinted(self._hinted(holds=True), self._share(tuning.OVERSIZED, level))
        self._take_state_of_work(level)
        self._take_newest_steps(self._share(tuning.NEWEST_STEPS, level))
        offers = chosen.fill(self._situation.work, self._share(tuning.BY_ESTIMATE, level))
        chosen.spent = self._draw().tokens  # so that the last of the room is filled by a true figure
        level = self._share(tuning.BY_COUNT, level)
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
            chosen.force(segment, reason, self._outlines[segment].chunks)
        for chunk in self._limits.pinned:
            chosen.force(chunk.segment, "pinned by the policy", [chunk])
        for call in (s for s in history.newest if s.kind == "call" and s.caller):
            chosen.force(call, "its program is waiting for it")
        if first := next(reversed(self._dialogue.current.request), history.anchor):
            chosen.force(first, "the current request")
        if all(segment.record.essential for segment in chosen.kept):  # a wrapper alone is no conversation
            self._allow_markers_in_newest(0)
            chosen.force(history.last, "the newest step")

    def _take_essentials(self, room: float) -> None:
        """System text, the request and the newest step.

        What has to be cut anyway leaves a share to what comes after it: an agent cannot work without seeing its last
        result, and one huge result must not push out the user's rules.
        """
        chosen, history, budget = self._chosen, self._history, self._settings.budget
        current, newest, targets = self._dialogue.current, self._newest, self._work.files.targets
        request, question = current.request[::-1], current.question if current.is_terse else []
        needed = chosen.cost_of_whole(history.instructions + request)
        self._allow_markers_in_newest(max(room - chosen.spent - needed, (room - chosen.spent) * tuning.LEAST_CALL))
        for segment in newest:  # a call that is still to be answered must be there when its result comes
            if segment.kind in ("call", "result") or (segment.kind == "reasoning" and segment.signed):
                chosen.open(segment, "the newest step", room)
        if chosen.spent + needed > room:
            self._fit(request, "the current request", min(room, chosen.spent + budget * tuning.OVERSIZED))
        if chosen.spent + chosen.cost_of_whole(history.instructions) > room:
            room = min(room, self._allowance.total) if self._allowance else room
            share = self._share(tuning.BESIDE_SYSTEM, room)
            self._fit(question + newest, "the newest step", self._share(tuning.OVERSIZED, share))
            self._take_exchanges(share)
        self._fit(history.instructions, "system text", room)
        self._fit(request, "the current request", room if chosen.spent + chosen.cost_of_whole(request) <= room else 0)
        self._fit(question, "the reply that the request answers", room)
        newest = [s for s in newest if s not in request] + [
            targets[segment] for segment in newest if segment in targets
        ]
        injected = size(segment for segment in newest if not segment.step and segment.kind != "user")
        fits = chosen.spent + chosen.cost_of_whole(newest) <= room and injected <= budget * tuning.OVERSIZED
        self._fit(newest, "the newest step", room if fits else self._share(tuning.OVERSIZED, room))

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
            own = self._share(tuning.FIRST_EXCHANGE, limit) if exchange is first and len(exchanges) > 2 else limit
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
        self._fit(
            self._dialogue.summaries[::-1], "the only record of what came before", self._share(tuning.OVERSIZED, level)
        )
        limit = self._share(tuning.STATE, level)
        for call in self._situation.todo:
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
        chosen.fill(rules, self._share(tuning.RULES, level), names=0)
        for segment in reversed(self._situation.recent):
            if segment.kind == "image" and segment.turn >= now - 2:
                chosen.whole(segment, "a recent image", self._share(tuning.OVERSIZED, level))

    def _take_newest_steps(self, limit: float) -> None:
        steps: dict[int, list[Segment]] = {}
        for segment in reversed(self._situation.recent):
            wanted = segment.kind != "reasoning" or self._policy.strategy == "window"
            if wanted and not self._limits.why_barred(segment):
                steps.setdefault(segment.turn, []).append(segment)
        for step in steps.values():
            if self._chosen.spent + self._chosen.cost_of_whole(step) > limit:
                return
            for segment in step:
                self._chosen.whole(segment, "one of the newest steps", inf)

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
