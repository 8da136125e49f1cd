"""What each tier would take, the best first. table.py says in which order the tiers come, and how much each gets."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice

from acmctl.base import bm25
from acmctl.base.words import query_terms, spaced_terms
from acmctl.compaction.planning.chunks import Chunk
from acmctl.compaction.planning.context import PlanningContext
from acmctl.compaction.planning.failures import failure_reason, key_evidence
from acmctl.compaction.planning.scores import (
    DialoguePart,
    Features,
    WorkScore,
    best_first,
    dialogue_score,
    excerpt_score,
)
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
_MIN_VALUE_PER_TOKEN = 0.02  # for each token; dialogue that is worth less waits until the work has had its share


def required(context: PlanningContext) -> Candidates:
    """Yield what is kept at any cost: required and pinned text, and the shortest form of the current request."""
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
    """Yield the shortest form of the newest calls and results, so that a result that comes later finds its call."""
    for segment in context.newest:
        if segment.kind in ("call", "result") or (segment.kind == "reasoning" and segment.signed):
            yield context.smallest(segment)


def request(context: PlanningContext) -> Candidates:
    """Yield the current request whole, or its best excerpts."""
    return whole_or_excerpts(context, context.asked.request[::-1])


def whole_request(context: PlanningContext) -> Candidates:
    """Yield the whole current request as one candidate."""
    yield context.whole(*context.asked.request)


def system_text(context: PlanningContext) -> Candidates:
    """Yield the system text whole, or its best excerpts."""
    return whole_or_excerpts(context, context.asked.system)


def whole_system_text(context: PlanningContext) -> Candidates:
    """Yield the whole system text as one candidate."""
    yield context.whole(*context.asked.system)


def boilerplate(context: PlanningContext) -> Candidates:
    """Yield a client's stock prompt or a slash command's text, whole or in excerpts."""
    return whole_or_excerpts(context, context.asked.boilerplate)


def question(context: PlanningContext) -> Candidates:
    """Yield the reply that the current request answers, whole or in excerpts."""
    return whole_or_excerpts(context, context.asked.question)


def whole_newest_step(context: PlanningContext) -> Candidates:
    """Yield the newest step as one candidate, without text that a harness injected after it."""
    yield context.whole(*(segment for segment in _newest_with_earlier_reads(context) if segment.step))


def newest_step(context: PlanningContext) -> Candidates:
    """Yield the newest step whole or in excerpts, without the request, which has already had its share."""
    return whole_or_excerpts(
        context, [s for s in _newest_with_earlier_reads(context) if s not in context.asked.request]
    )


def _newest_with_earlier_reads(context: PlanningContext) -> list[Segment]:
    """Return the segments of the newest step, and the earlier reads to which its results refer."""
    targets = context.work.files.targets
    return [*context.newest, *(targets[segment] for segment in context.newest if segment in targets)]


def ledger_evidence(context: PlanningContext) -> Candidates:
    """Yield the evidence of active ledger entries, first for keys whose old values are also in the history."""
    hints = context.constraints.hints
    changed = {hint.topic for hint in hints.values() if not hint.holds}
    for chunk in sorted((c for c in hints if hints[c].holds), key=lambda chunk: hints[chunk].topic not in changed):
        yield Candidate([chunk], hints[chunk].reason)


def open_calls(context: PlanningContext) -> Candidates:
    """Yield the shortest form of each result whose call the provider is still running, newest first."""
    return (
        context.smallest(result) for result in reversed(context.work.background.running.values()) if result.stays_open
    )


def briefing(context: PlanningContext) -> Candidates:
    """Yield what defines the task, such as attachments and the approved plan, whole or in excerpts."""
    segments = [] if context.policy.strategy == "window" else context.history.briefing
    return whole_or_excerpts(context, [segment for segment in segments if segment not in context.replaced])


def in_force(context: PlanningContext) -> Candidates:
    """Yield the current mode, and what the user has said since the request."""
    yield Candidate(context.constraints.holding(*context.history.in_force.mode), "the current mode")
    yield from _said_in_mid_turn(context, context.dialogue.current)


def standing_rules(context: PlanningContext) -> Candidates:
    """Yield the rules of the folders being worked in, and the skill that was loaded last, each whole."""
    for text_ranges in () if context.policy.strategy == "window" else context.history.in_force.standing():
        yield Candidate([c for c in context.constraints.holding(*text_ranges) if c not in context.constraints.outdated])


def users_words(context: PlanningContext) -> Candidates:
    """Yield what the user typed and decided: in the first exchange, and then from the newest backwards."""
    for _, exchange in _exchanges_with_age(context):
        yield from _said_in_mid_turn(context, exchange)
        yield from (Candidate(_whole_or_both_ends(context, segment)) for segment in reversed(exchange.typed))


def _said_in_mid_turn(context: PlanningContext, exchange: Exchange) -> Candidates:
    """Yield the user's answers, refusals and interjections. A marker quotes those whose call is too large."""
    said = [(result, _whole_or_both_ends(context, result), users_words_in(result)) for result in exchange.decisions]
    for text_range, words in exchange.interjections:
        # Others' text could imitate one, and a marker may stand on the user's side. An edit's result holds none.
        is_own = action(text_range.segment).verb in ("edit", "write", "plan")
        said.append((text_range.segment, context.constraints.holding(text_range), words * is_own))
    for result, chunks, words in sorted(said, key=lambda one: -one[0].index):
        quote = context.quote(result, words[:PASTED])
        if not quote or context.selection.cost(chunks) < _LARGE_CALL * context.settings.budget:
            yield Candidate(chunks, "a decision of the user's")
        if quote and not context.selection.chunks.issuperset(chunks):
            yield quote


def _whole_or_both_ends(context: PlanningContext, segment: Segment) -> Sequence[Chunk]:
    """Return all chunks of a segment, or only those at the two ends of a long one."""
    chunks = context.whole(segment).chunks
    return chunks if len(segment.text) <= PASTED else [*chunks[:2], *chunks[-1:]]


def actions(context: PlanningContext) -> Candidates:
    """Yield the calls that changed something outside the workspace, and then the starts of their results."""
    results = _newest_actions(context, in_shell=False)
    yield from map(context.smallest, results)
    kept = (result for result in results if context.outlines[result].head in context.selection.chunks)
    yield from (Candidate(context.outlines[result].whole[:2]) for result in kept)


def publishing_commands(context: PlanningContext) -> Candidates:
    """Yield commits, pushes and similar commands. They rank below the dialogue, which usually reports them.

    Each comes with the opening of its result. Without that it would say less than the marker that counts its success.
    """
    return (Candidate(context.outlines[result].whole[:2]) for result in _newest_actions(context, in_shell=True))


def _newest_actions(context: PlanningContext, in_shell: bool) -> list[Segment]:
    """Return the results of the newest outside actions: shell commands if `in_shell`, and otherwise other tools."""
    done = (result for result in reversed(context.work.actions.done) if bool(action(result).command) == in_shell)
    return list(islice(done, context.settings.budget // _SMALLEST_STEP))


def focus(context: PlanningContext) -> Candidates:
    """Yield the chunks of the whole history that match the words of `--focus`, best first."""
    if not (terms := query_terms(context.settings.focus)):
        return
    texts = {segment: spaced_terms(segment.text) for segment in context.history.backwards()}
    weights = {term: bm25.rarity(sum(term in text for text in texts.values()), len(texts)) for term in terms}
    matching = [s for s, text in texts.items() if s not in context.replaced and any(term in text for term in terms)]
    chunks = [chunk for segment in matching for chunk in context.missing(segment)]
    matches = dict(zip(chunks, bm25.scores([spaced_terms(chunk.content) for chunk in chunks], weights), strict=True))
    yield from best_first(context, chunks, lambda chunk: {"": matches[chunk] ** 2 * chunk.tokens})


def dialogue(context: PlanningContext, least_worth: float = _MIN_VALUE_PER_TOKEN) -> Candidates:
    """Return the chunks of replies, commentary, pasted text and subagents' reports, best first."""
    features: dict[Chunk, Features] = {}
    for ago, exchange in _exchanges_with_age(context):
        for segment, part in _dialogue_parts(context, exchange):
            for chunk in () if segment in context.replaced else context.missing(segment):
                if (worth := dialogue_score(context, chunk, part, ago)) > least_worth * chunk.tokens:
                    features[chunk] = {part.value: worth}
    return best_first(context, features, features.__getitem__)


def rest_of_dialogue(context: PlanningContext) -> Candidates:
    """Return the chunks of dialogue that are still missing, however low they score."""
    return dialogue(context, least_worth=0)


def _exchanges_with_age(context: PlanningContext) -> Iterator[tuple[int, Exchange]]:
    """Yield the first exchange, then the newest ones while their requests could fit, each after its age."""
    exchanges, room = context.dialogue.exchanges, context.settings.budget
    first = next((exchange for exchange in exchanges if exchange.request), exchanges[0])
    yield len(exchanges) - 1 - exchanges.index(first), first
    for ago, exchange in enumerate(reversed(exchanges)):
        if exchange is not first:
            yield ago, exchange
        if (room := room - _SMALLEST_STEP - sum(min(segment.tokens, 200) for segment in exchange.request)) < 0:
            return


def _dialogue_parts(context: PlanningContext, exchange: Exchange) -> Iterator[tuple[Segment, DialoguePart]]:
    """Yield an exchange's segments with what each is. A very long one gives only its newest replies and reports."""
    yield from ((segment, DialoguePart.PASTED_TEXT) for segment in exchange.request + exchange.decisions)
    for reply in exchange.replies[:-200:-1]:
        yield reply, DialoguePart.REPLY if context.dialogue.closes_turn(reply) else DialoguePart.COMMENTARY
    yield from ((report, DialoguePart.REPORT) for report in exchange.reports[:-20:-1])


def summaries(context: PlanningContext) -> Candidates:
    """Yield the harness's summaries, newest first, whole or in excerpts."""
    return whole_or_excerpts(context, context.dialogue.summaries[::-1])


def state_of_work(context: PlanningContext) -> Candidates:
    """Yield the open plan, the tasks that are still running, and the evidence of unresolved failures."""
    for call in find_plan(context.work.plan_calls).calls:
        yield context.whole(call, reason="the current plan")
    for task, result in reversed(context.work.background.running.items()):
        yield Candidate(
            [c for c in context.outlines[result].whole if task in c.content][:1], "work that is still running"
        )
    for run in context.work.runs.unresolved(context.now - context.policy.half_life):
        yield from (Candidate([chunk], failure_reason(run)) for chunk in key_evidence(run, context.outlines))


def rules(context: PlanningContext) -> Candidates:
    """Return the chunks of rules files and injected memory that state a firm rule."""
    sources = [s for s in context.history.memories + context.work.rules[-8:] if s not in context.replaced]
    chunks = [chunk for segment in sources for chunk in context.missing(segment) if is_firm(chunk.content)]
    return best_first(context, chunks, lambda _: {"": 1})


def recent_images(context: PlanningContext) -> Candidates:
    """Return the images of the last three steps."""
    return (context.whole(s) for s in context.recent if s.kind == "image" and s.turn >= context.now - 2)


def newest_steps(context: PlanningContext) -> Candidates:
    """Yield each recent step as one candidate, newest first."""
    with_reasoning = context.policy.strategy == "window"
    for _, step in groupby(context.recent, lambda segment: segment.turn):
        wanted = (
            s for s in step if (with_reasoning or s.kind != "reasoning") and not context.constraints.why_barred(s)
        )
        yield context.whole(*wanted)


def work(context: PlanningContext) -> Candidates:
    """Return the chunks of calls, results and harness notes, ranked by how much the next calls may need them."""
    replaced = context.replaced
    unwanted = {*context.history.repeats, *replaced, *(view.partner for view in replaced)}
    wanted = (s for s in context.recent if s not in unwanted and s.kind not in ("reply", "reasoning", "user"))
    context.work_score = context.work_score or WorkScore(context)
    return best_first(context, [chunk for segment in wanted for chunk in context.missing(segment)], context.work_score)


def leftovers(context: PlanningContext) -> Candidates:
    """Yield all else, even repeats, to fill a large budget. Stable mode yields nothing, to leave room to grow."""
    segments = () if context.settings.stable else context.history.backwards()
    for segment in (segment for segment in segments if segment.kind != "call"):
        is_commentary = segment.kind == "reply" and not context.dialogue.closes_turn(segment)
        step = segment.step.segments if segment.step and is_commentary else []
        absent = (s for s in step if s in context.history and context.outlines[s].head not in context.selection.chunks)
        yield context.whole(segment, *(s for s in absent if s.kind != "reasoning"))


def whole_or_excerpts(context: PlanningContext, segments: Iterable[Segment]) -> Candidates:
    """Yield each segment whole, and then the best chunks of those that did not fit."""
    segments = list(segments)
    yield from map(context.whole, segments)
    chunks = [chunk for segment in segments for chunk in context.missing(segment)]
    yield from best_first(context, chunks, partial(excerpt_score, context))
