"""What each tier would take, the best first. table.py says in which order the tiers come, and how much each gets."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice

from acmctl.base import bm25
from acmctl.base.words import query_terms, spaced_terms
from acmctl.compaction.planning import scores
from acmctl.compaction.planning.chunks import Chunk
from acmctl.compaction.planning.context import PlanningContext
from acmctl.compaction.planning.failures import failure_reason, key_evidence
from acmctl.compaction.planning.scores import Features, WorkScore, best_first, dialogue_score, excerpt_score
from acmctl.compaction.planning.selection import Candidate
from acmctl.signals.actions import action
from acmctl.signals.dialogue import PASTED, Exchange
from acmctl.signals.plans import find_plan
from acmctl.signals.roles import users_words_in
from acmctl.signals.rules import is_firm
from acmctl.trace.model import Segment

Candidates = Iterator[Candidate]
_SMALLEST_STEP = 30  # tokens
_LARGE_CALL = 0.15  # of the budget
_FAINT = 0.02  # for each token; dialogue that is worth less waits until the work has had its share


def required(context: PlanningContext) -> Candidates:
    """What stays whatever it costs."""
    history, reasons = context.history, {"schemas": "tool schemas", "system": "system text"}
    for segment in history.required:
        yield Candidate(context.outlines[segment].whole, reasons.get(segment.kind, ""))
    yield from (Candidate([chunk], "pinned by the policy") for chunk in context.constraints.pinned)
    for call in (segment for segment in history.newest if segment.kind == "call" and segment.caller):
        yield context.smallest(call, reason="its program is waiting for it")
    if request := next(reversed(context.dialogue.current.request), history.anchor):
        yield context.smallest(request, reason="the current request")
    if all(chunk.segment.record.essential for chunk in context.selection.chunks):  # a wrapper is no conversation
        yield context.smallest(history.last, reason="the newest step")


def newest_calls(context: PlanningContext) -> Candidates:
    """A call that is still to be answered must be there when its result comes."""
    for segment in context.newest:
        if segment.kind in ("call", "result") or (segment.kind == "reasoning" and segment.signed):
            yield context.smallest(segment)


def request(context: PlanningContext) -> Candidates:
    return whole_or_excerpts(context, context.asked.request[::-1])


def whole_request(context: PlanningContext) -> Candidates:
    yield context.whole(*context.asked.request)


def system_text(context: PlanningContext) -> Candidates:
    return whole_or_excerpts(context, context.asked.system)


def whole_system_text(context: PlanningContext) -> Candidates:
    yield context.whole(*context.asked.system)


def boilerplate(context: PlanningContext) -> Candidates:
    return whole_or_excerpts(context, context.asked.boilerplate)


def question(context: PlanningContext) -> Candidates:
    return whole_or_excerpts(context, context.asked.question)


def whole_newest_step(context: PlanningContext) -> Candidates:
    """Text that a harness injects after the step does not count as part of it."""
    yield context.whole(*(segment for segment in _newest(context) if segment.step))


def newest_step(context: PlanningContext) -> Candidates:
    """A request that cannot fit has had its share, and a second would leave no room for what it is about."""
    return whole_or_excerpts(context, [s for s in _newest(context) if s not in context.asked.request])


def _newest(context: PlanningContext) -> list[Segment]:
    """The newest step, and the earlier reads at which its results point."""
    targets = context.work.files.targets
    return [*context.newest, *(targets[segment] for segment in context.newest if segment in targets)]


def ledger_evidence(context: PlanningContext) -> Candidates:
    """The evidence of active entries. That of keys whose old values stand in the history too comes first."""
    hints = context.constraints.hints
    changed = {hint.topic for hint in hints.values() if not hint.holds}
    for chunk in sorted((c for c in hints if hints[c].holds), key=lambda chunk: hints[chunk].topic not in changed):
        yield Candidate([chunk], hints[chunk].reason)


def open_calls(context: PlanningContext) -> Candidates:
    return (
        context.smallest(result) for result in reversed(context.work.background.running.values()) if result.stays_open
    )


def briefing(context: PlanningContext) -> Candidates:
    segments = [] if context.policy.strategy == "window" else context.history.briefing
    return whole_or_excerpts(context, [segment for segment in segments if segment not in context.replaced])


def in_force(context: PlanningContext) -> Candidates:
    """The current mode, and what the user has said since the request."""
    yield Candidate(context.constraints.holding(*context.history.in_force.mode), "the current mode")
    yield from _said_in_mid_turn(context, context.dialogue.current)


def standing_rules(context: PlanningContext) -> Candidates:
    """The rules of the folders that are being worked in, and the skill that was loaded last, each whole."""
    for passages in () if context.policy.strategy == "window" else context.history.in_force.standing():
        yield Candidate([c for c in context.constraints.holding(*passages) if c not in context.constraints.outdated])


def users_words(context: PlanningContext) -> Candidates:
    """What the user typed and decided."""
    for _, exchange in _exchanges(context):
        yield from _said_in_mid_turn(context, exchange)
        yield from (Candidate(_ends(context, segment)) for segment in reversed(exchange.typed))


def _said_in_mid_turn(context: PlanningContext, exchange: Exchange) -> Candidates:
    """Answers, refusals and interjections. Markers quote those whose call is large, or does not fit."""
    said = [(result, _ends(context, result), users_words_in(result)) for result in exchange.decisions]
    for passage, words in exchange.interjections:
        # Others' text could imitate one, and a marker may stand on the user's side. An edit's result holds none.
        is_own = action(passage.segment).verb in ("edit", "write", "plan")
        said.append((passage.segment, context.constraints.holding(passage), words * is_own))
    for result, chunks, words in sorted(said, key=lambda one: -one[0].index):
        quote = context.quote(result, words[:PASTED])
        if not quote or context.selection.cost(chunks) < _LARGE_CALL * context.settings.budget:
            yield Candidate(chunks, "a decision of the user's")
        if quote and not context.selection.chunks.issuperset(chunks):
            yield quote


def _ends(context: PlanningContext, segment: Segment) -> Sequence[Chunk]:
    """All of a segment, or only the two ends of a long one."""
    chunks = context.whole(segment).chunks
    return chunks if len(segment.text) <= PASTED else [*chunks[:2], *chunks[-1:]]


def actions(context: PlanningContext) -> Candidates:
    """Calls that changed something outside the workspace, and then the openings of their results."""
    results = _newest_actions(context, in_shell=False)
    yield from map(context.smallest, results)
    kept = (result for result in results if context.outlines[result].head in context.selection.chunks)
    yield from (Candidate(context.outlines[result].whole[:2]) for result in kept)


def publishing_commands(context: PlanningContext) -> Candidates:
    """Commits, pushes and their like. A coding agent's replies tell of them, so they wait for the dialogue.

    Each comes with the opening of its result. Without that it would say less than the marker that counts its success.
    """
    return (Candidate(context.outlines[result].whole[:2]) for result in _newest_actions(context, in_shell=True))


def _newest_actions(context: PlanningContext, in_shell: bool) -> list[Segment]:
    done = (result for result in reversed(context.work.actions.done) if bool(action(result).command) == in_shell)
    return list(islice(done, context.settings.budget // _SMALLEST_STEP))


def focus(context: PlanningContext) -> Candidates:
    """The chunks of the whole history that match the words of `--focus` best."""
    if not (terms := query_terms(context.settings.focus)):
        return
    texts = {segment: spaced_terms(segment.text) for segment in context.history.backwards()}
    weights = {term: bm25.rarity(sum(term in text for text in texts.values()), len(texts)) for term in terms}
    matching = [s for s, text in texts.items() if s not in context.replaced and any(term in text for term in terms)]
    chunks = [chunk for segment in matching for chunk in context.missing(segment)]
    matches = dict(zip(chunks, bm25.scores([spaced_terms(chunk.content) for chunk in chunks], weights), strict=True))
    yield from best_first(context, chunks, lambda chunk: {"": matches[chunk] ** 2 * chunk.tokens})


def dialogue(context: PlanningContext, least_worth: float = _FAINT) -> Candidates:
    """The replies, commentary, pasted text and subagents' reports."""
    features: dict[Chunk, Features] = {}
    for ago, exchange in _exchanges(context):
        for segment, part in _spoken(context, exchange):
            for chunk in () if segment in context.replaced else context.missing(segment):
                if (worth := dialogue_score(context, chunk, part, ago)) > least_worth * chunk.tokens:
                    features[chunk] = {part: worth}
    return best_first(context, features, features.__getitem__)


def rest_of_dialogue(context: PlanningContext) -> Candidates:
    return dialogue(context, least_worth=0)


def _exchanges(context: PlanningContext) -> Iterator[tuple[int, Exchange]]:
    """The first exchange, then the newest for as long as their typed words could find room. Each comes with its age."""
    exchanges, room = context.dialogue.exchanges, context.settings.budget
    first = next((exchange for exchange in exchanges if exchange.request), exchanges[0])
    yield len(exchanges) - 1 - exchanges.index(first), first
    for ago, exchange in enumerate(reversed(exchanges)):
        if exchange is not first:
            yield ago, exchange
        if (room := room - _SMALLEST_STEP - sum(min(segment.tokens, 200) for segment in exchange.request)) < 0:
            return


def _spoken(context: PlanningContext, exchange: Exchange) -> Iterator[tuple[Segment, str]]:
    """The parts of an exchange, each with what it is. Of a very long one, only the newest replies and reports."""
    yield from ((segment, scores.PASTED_TEXT) for segment in exchange.request + exchange.decisions)
    for reply in exchange.replies[:-200:-1]:
        yield reply, scores.REPLY if context.dialogue.closes_turn(reply) else scores.COMMENTARY
    yield from ((report, scores.REPORT) for report in exchange.reports[:-20:-1])


def summaries(context: PlanningContext) -> Candidates:
    return whole_or_excerpts(context, context.dialogue.summaries[::-1])


def state_of_work(context: PlanningContext) -> Candidates:
    """The open plan, unresolved failures, and tasks that still run."""
    for call in find_plan(context.work.plan_calls).calls:
        yield context.whole(call, reason="the current plan")
    for task, result in reversed(context.work.background.running.items()):
        yield Candidate(
            [c for c in context.outlines[result].whole if task in c.content][:1], "work that is still running"
        )
    for run in context.work.runs.unresolved(context.now - context.policy.half_life):
        yield from (Candidate([chunk], failure_reason(run)) for chunk in key_evidence(run, context.outlines))


def rules(context: PlanningContext) -> Candidates:
    """The parts of rules files and injected memory that state a rule."""
    sources = [s for s in context.history.memories + context.work.rules[-8:] if s not in context.replaced]
    chunks = [chunk for segment in sources for chunk in context.missing(segment) if is_firm(chunk.content)]
    return best_first(context, chunks, lambda _: {"": 1})


def recent_images(context: PlanningContext) -> Candidates:
    return (context.whole(s) for s in context.recent if s.kind == "image" and s.turn >= context.now - 2)


def newest_steps(context: PlanningContext) -> Candidates:
    with_reasoning = context.policy.strategy == "window"
    for _, step in groupby(context.recent, lambda segment: segment.turn):
        wanted = (
            s for s in step if (with_reasoning or s.kind != "reasoning") and not context.constraints.why_barred(s)
        )
        yield context.whole(*wanted)


def work(context: PlanningContext) -> Candidates:
    """Calls, results and a harness's notes, by what the next calls may need of them."""
    replaced = context.replaced
    unwanted = {*context.history.repeats, *replaced, *(view.partner for view in replaced)}
    wanted = (s for s in context.recent if s not in unwanted and s.kind not in ("reply", "reasoning", "user"))
    return best_first(context, [chunk for segment in wanted for chunk in context.missing(segment)], WorkScore(context))


def leftovers(context: PlanningContext) -> Candidates:
    """A large budget has room even for repeats and replaced views. Stable mode leaves that room to grow into."""
    segments = () if context.settings.stable else context.history.backwards()
    for segment in (segment for segment in segments if segment.kind != "call"):
        is_commentary = segment.kind == "reply" and not context.dialogue.closes_turn(segment)
        step = segment.step.segments if segment.step and is_commentary else []
        absent = (s for s in step if s in context.history and context.outlines[s].head not in context.selection.chunks)
        yield context.whole(segment, *(s for s in absent if s.kind != "reasoning"))


def whole_or_excerpts(context: PlanningContext, segments: Iterable[Segment]) -> Candidates:
    """Each segment whole, and then the best chunks of those that did not fit."""
    segments = list(segments)
    yield from map(context.whole, segments)
    chunks = [chunk for segment in segments for chunk in context.missing(segment)]
    yield from best_first(context, chunks, partial(excerpt_score, context))
