"""The planner: what stays of a history, most precious first. It knows no format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from acmctl.base.errors import BudgetError
from acmctl.base.tokens import Tokenizer
from acmctl.compaction.markers import READ_BACK
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.chunks import Chunk, chunks_of
from acmctl.compaction.planning.failures import failure_reason, key_evidence, unresolved
from acmctl.compaction.planning.hints import Hint, reason_for, sort_hints
from acmctl.compaction.planning.limits import find_limits
from acmctl.compaction.planning.markup import draw_up
from acmctl.compaction.planning.scorer import Offer, Scorer
from acmctl.compaction.planning.selection import Selection
from acmctl.policy.compact import CompactPolicy
from acmctl.signals.dialogue import find_roles
from acmctl.signals.runs import find_runs
from acmctl.trace.model import Segment
from acmctl.trace.thread import Thread

HORIZON = 120_000  # tokens beyond the budget; of older text only the precious parts are looked at
_ALWAYS = float("inf")


@dataclass(frozen=True)
class Settings:
    budget: int
    policy: CompactPolicy
    tokenizer: Tokenizer
    stable: bool = False
    read_back: str = READ_BACK
    """The command that the first marker offers. Empty where there is none."""
    hints: Sequence[Hint] = ()


def plan(thread: Thread, end: int, settings: Settings) -> Plan:
    """Plan the first `end` segments of a thread, which are counted and over the budget.

    Chunks are chosen by estimate and then counted exactly, so the choice is made again until it fits.
    """
    planner, budget = _Planner(thread, end, settings), settings.budget
    room = float(budget)
    for attempt in range(12):
        drawn = planner.attempt(room)
        if drawn.tokens <= budget:
            return drawn
        room -= drawn.tokens - budget + 2**attempt
    drawn = planner.attempt(0)
    if drawn.tokens > budget:
        cause = f"a budget of {budget:,} cannot hold {planner.irreducible()}"
        needed = min(drawn.tokens, sum(segment.tokens for segment in planner.segments))
        raise BudgetError(f"{cause}. The smallest budget that works is {needed}.", needed)
    return drawn


def _within(segments: Iterable[Segment], tokens: float) -> list[Segment]:
    """The first segments, up to the one that takes them over `tokens`."""
    found = []
    for segment in segments:
        found.append(segment)
        if (tokens := tokens - segment.tokens) < 0:
            break
    return found


class _Planner:
    def __init__(self, thread: Thread, end: int, settings: Settings) -> None:
        self.thread, self.settings, self.policy = thread, settings, settings.policy
        self.segments = segments = thread.segments[:end]
        self.roles, self.runs, self.now = find_roles(segments), find_runs(segments), segments[-1].turn
        self.hinted = sort_hints(settings.hints, segments)
        self.limits = find_limits(segments, self.roles, self.policy, thread.voids_thinking)
        self.limits.bar_outdated(self.hinted.outdated, self.roles)
        self.recent = _within(reversed(segments), settings.budget + HORIZON)[::-1]
        self.scorer = Scorer(self.recent, self.runs, self.roles, self.policy)

    def attempt(self, room: float) -> Plan:
        self.chosen = Selection(self.thread, len(self.segments), self.settings.tokenizer, self.scorer, self.limits)
        self._take_irreducible()
        room -= 3 * self.chosen.marker  # the first marker is longer, and one notes the gaps
        if any(chunk.essential or chunk not in self.limits.outdated for chunk in self.hinted.outdated):
            self._take_hinted(self.hinted.corrections, room)  # an old value may have to stay, and never stays alone
        self._take_essentials(room)
        self._take_hinted(self.hinted.corrections, room)
        if self.policy.strategy == "window":
            self._take_hinted(self.hinted.current, self._halfway(room))
            self._take_newest_steps(self._low_water(room))
            return self._draw()
        self._take_typed(room)
        self._take_hinted(self.hinted.current, self._halfway(room))
        room = self._low_water(room)
        self._take_state_of_work(room)
        offers = self._offers(self._candidates())
        if not self.settings.stable:  # stop short and count, so that the last of the room is filled by a true figure
            offers = self.chosen.fill(offers, room - 0.06 * (room - self.chosen.spent))
            self.chosen.spent = self._draw().tokens - 3 * self.chosen.marker
            room -= 0.1 * max(room - self.chosen.spent, 0)
        self.chosen.fill(offers, room)
        self._take_leftovers(room)
        return self._draw()

    def irreducible(self) -> str:
        names = {"schemas": "the tool schemas", "summary": "the provider's own summary"}
        parts = [names.get(segment.kind, "the system text") for segment in self.limits.required]
        parts += ["what the policy pins"] if self.limits.pinned else []
        return " and ".join(dict.fromkeys(parts)) or "what cannot be cut of the request"

    def _draw(self) -> Plan:
        settings = self.settings
        drawn = draw_up(self.segments, self.chosen.kept, self.roles.newest, settings.tokenizer, settings.read_back)
        drawn.why_dropped, drawn.warnings = self._why_dropped, list(self._warnings(drawn))
        for chunk, hint in (self.hinted.current | self.hinted.corrections | self.hinted.outdated).items():
            drawn.entries.setdefault(chunk.segment, {})[hint.entry] = None
        return drawn

    def _take_irreducible(self) -> None:
        for segment in self.limits.required:
            reason = {"schemas": "tool schemas", "summary": "the provider needs it"}.get(segment.kind, "system text")
            self.chosen.whole(segment, reason, _ALWAYS)
        for pin in self.limits.pinned:
            if isinstance(pin, Segment):
                self.chosen.whole(pin, "pinned by the policy", _ALWAYS)
            else:
                self.chosen.take(pin, "pinned by the policy", _ALWAYS)
        if first := next(iter(self.roles.request), self.limits.anchor):
            self.chosen.open(first, "the current request")
        if all(segment.record.essential for segment in self.chosen.kept):  # a wrapper alone is no conversation
            self.chosen.open(self.segments[-1], "the newest step")

    def _take_essentials(self, room: float) -> None:
        """System text, the request and the newest step.

        What has to be cut anyway leaves a share to what comes after it: an agent cannot work without seeing its last
        result, and one huge result must not push out the user's rules.
        """
        chosen, roles = self.chosen, self.roles
        newest = [segment for segment in roles.newest if segment not in self.limits.barred]
        for segment in newest:  # a call that is still to be answered must be there when its result comes
            is_frame = segment.kind in ("call", "result", "reasoning")
            if is_frame and chosen.spent + chosen.cost_of_opening(segment) <= room:
                chosen.open(segment, "the newest step")
        if chosen.spent + chosen.cost_of_whole(roles.instructions + roles.request) > room:
            room -= self.settings.budget / 8 if self.settings.stable else 0
            self._fit(roles.request, "the current request", min(room, chosen.spent + self.settings.budget / 2))
            share = chosen.spent + (room - chosen.spent) / 4
            self._fit(roles.answered + newest, "the newest step", self._halfway(share))
            self._fit(roles.typed, "typed by the user", share)
        self._fit(roles.instructions, "system text", room)
        self._fit(roles.request, "the current request", room)
        self._fit(roles.answered, "the reply that the request answers", room)
        injected = sum(segment.tokens for segment in newest if not segment.step and segment.kind != "user")
        fits = chosen.spent + chosen.cost_of_whole(newest) <= room and injected <= self.settings.budget / 2
        self._fit(newest, "the newest step", room if fits else self._halfway(room))

    def _take_typed(self, room: float) -> None:
        self._fit(self.roles.typed, "typed by the user", self._with_headroom(room, 0.2), HORIZON)
        self._fit(self.roles.pasted, "typed by the user", self._with_headroom(room, 0.4), HORIZON)

    def _with_headroom(self, room: float, share: float) -> float:
        """With no room to grow, every request in stable mode would compact and miss the cache."""
        headroom = min(share * self.settings.budget, 0.7 * (room - self.chosen.spent))
        return room - headroom if self.settings.stable else room

    def _take_hinted(self, hints: dict[Chunk, Hint], limit: float) -> None:
        for chunk, hint in hints.items():
            self.chosen.take(chunk, reason_for(hint), limit)

    def _halfway(self, room: float) -> float:
        return (self.chosen.spent + room) / 2

    def _low_water(self, room: float) -> float:
        spent = self.chosen.spent
        return spent + self.policy.low_water * (room - spent) if self.settings.stable else room

    def _take_state_of_work(self, room: float) -> None:
        """Each of these may take half of what is left, so that none crowds out the code being worked on."""
        chosen = self.chosen
        self._fit(self.roles.summaries, "the only record of what came before", self._halfway(room))
        self._fit(self.roles.plan, "the current plan", self._halfway(room))
        share = self._halfway(room)
        for number, run in enumerate(unresolved(self.runs, self.now - self.policy.half_life)):
            for chunk in key_evidence(run):
                reason = failure_reason(run, of_command=chunk.segment is not run.result)
                if not chosen.take(chunk, reason, share if number else room):
                    break
        for segment in reversed(self.recent):
            if segment.kind == "image" and segment.turn >= self.now - 2:
                chosen.whole(segment, "a recent image", self._halfway(room))

    def _take_leftovers(self, room: float) -> None:
        """A large budget has room even for repeats and replaced views."""
        for segment in () if self.settings.stable else reversed(self.segments):
            if room - self.chosen.spent < self.settings.budget / 50:
                return
            allowed = segment.tokens <= self.limits.caps.get(segment, segment.tokens)
            if allowed and segment.kind != "call" and self.chosen.cost_of_opening(segment) < room:
                kept = self.chosen.kept.get(segment)
                self.chosen.whole(segment, kept.reason if kept else "there was room", room)

    def _take_newest_steps(self, room: float) -> None:
        steps: dict[int, list[Segment]] = {}
        for segment in reversed(self.segments):
            if segment not in self.limits.barred and segment not in self.chosen.kept:
                steps.setdefault(segment.turn, []).append(segment)
        for step in steps.values():
            if self.chosen.spent + self.chosen.cost_of_whole(step) > room:
                return
            for segment in step:
                self.chosen.whole(segment, "one of the newest steps", _ALWAYS)

    def _fit(self, segments: list[Segment], reason: str, limit: float, horizon: float = _ALWAYS) -> None:
        """Take each segment whole if it fits. Of the others take the best chunks: start, end, errors, rules.

        Chunks are looked for only in as many of them as come to `horizon` tokens beyond the budget.
        """
        left = [segment for segment in segments if not self.chosen.whole(segment, reason, limit)]
        left = _within(left, self.settings.budget + horizon)
        offers = {chunk: offer for segment in left for chunk, offer in self.scorer.excerpts(segment, reason)}
        self.chosen.fill(offers, limit, capped=False)
        for segment in left:
            if kept := self.chosen.kept.get(segment):
                kept.reason = reason

    def _offers(self, segments: Iterable[Segment]) -> dict[Chunk, Offer]:
        return {chunk: offer for segment in segments for chunk, offer in self.scorer.offers(segment)}

    def _candidates(self) -> list[Segment]:
        lasting = [segment for segment in self.segments[: self.recent[0].index] if self.scorer.lasts(segment)]
        unwanted = self.limits.barred.keys() | self.roles.repeats.keys() | self.scorer.replaced.keys()
        unwanted |= {view.partner for view in self.scorer.replaced if view.partner}
        return [segment for segment in lasting + self.recent if segment not in unwanted and chunks_of(segment)]

    def _why_dropped(self, segment: Segment) -> str:
        if segment in self.limits.barred:
            return self.limits.barred[segment]
        if hint := next((hint for chunk, hint in self.hinted.outdated.items() if chunk.segment is segment), None):
            return reason_for(hint)
        if segment in self.roles.repeats:
            return f"a repeat of {self.roles.repeats[segment].id}"
        if self.policy.strategy == "window":
            return "older than the window"
        if segment.kind == "call" and segment.partner and segment.partner.index < len(self.segments):
            return f"goes with its result {segment.partner.id}: {self._why_dropped(segment.partner)}"
        return self.scorer.why_dropped(segment)

    def _warnings(self, drawn: Plan) -> Iterator[str]:
        roles, outdated = self.roles, {chunk.segment for chunk in self.limits.outdated}
        precious = {
            "system text": roles.instructions,
            "the current request": roles.request,
            "the newest step": [s for s in roles.newest if s.step and s not in self.limits.barred],
            "what the user typed earlier": [] if self.policy.strategy == "window" else roles.typed + roles.pasted,
        }
        for name, segments in precious.items():
            if short := sorted(
                (s for s in segments if not (drawn.keeps_whole(s) or s in outdated)), key=lambda s: s.index
            ):
                ids = ", ".join(segment.id for segment in short[:3]) + (", ..." if len(short) > 3 else "")
                yield f"{name} did not fit whole ({ids}); a larger budget keeps it"
