"""The state of a run for whoever takes it over, in quotes from its trace."""

from dataclasses import dataclass

from acmctl.base.tokens import Tokenizer
from acmctl.handoff.checkpoint import constraints, work
from acmctl.handoff.checkpoint.dialogue import conversation, statements
from acmctl.handoff.checkpoint.fitting import fit
from acmctl.handoff.checkpoint.identifiers import identifiers
from acmctl.handoff.checkpoint.items import CheckpointItem, Passage
from acmctl.handoff.checkpoint.page import CONVERSATION, HEADINGS, account, page
from acmctl.signals.code_mode import unfolded
from acmctl.signals.dialogue import Dialogue
from acmctl.signals.memory_block import CLOSE, OPEN
from acmctl.signals.runs import find_runs
from acmctl.trace.conversation import main_episode
from acmctl.trace.model import Segment
from acmctl.trace.reader import ParsedTrace

__all__ = ["Checkpoint", "CheckpointItem", "find_items", "make_checkpoint"]


@dataclass(frozen=True)
class Checkpoint:
    items: list[CheckpointItem]
    markdown: str
    left_out: int
    """The number of items for which there was no room."""
    account: str


def find_items(trace: ParsedTrace) -> list[CheckpointItem]:
    """All items, with no budget. Of many episodes it reads the last in which a tool ran."""
    segments = _conversation(trace)[0]
    return _items(_in_order(_passages(segments, Dialogue(segments))))


def make_checkpoint(trace: ParsedTrace, budget: int, tokenizer: Tokenizer, *, tagged: bool = False) -> Checkpoint:
    """`tagged` wraps the Markdown, within the budget, in the tags by which acmctl knows its own words again."""
    segments, which = _conversation(trace)
    dialogue = Dialogue(segments)
    passages = _passages(segments, dialogue)
    requests = sum(bool(exchange.request) for exchange in dialogue.exchanges)
    lead = which + account(passages, requests, len({segment.step for segment in segments if segment.step}))

    def write(shown: list[Passage], left_out: list[Passage]) -> str:
        text = page(lead, _in_order(shown), left_out)
        return f"{OPEN}\n{text}{CLOSE}\n" if tagged else text

    shown, left_out = fit(passages, budget, tokenizer, write)
    return Checkpoint(_items(_in_order(shown)), write(shown, left_out), len(_items(left_out)), lead)


def _conversation(trace: ParsedTrace) -> tuple[list[Segment], str]:
    """Its segments, and a sentence that says which episode that is."""
    threads, number = [episode.thread.segments for episode in trace.episodes] or [[]], main_episode(trace)
    which = f"Episode {number + 1} of {len(threads)}. " if len(threads) > 1 else ""
    return threads[number], which


def _passages(segments: list[Segment], dialogue: Dialogue) -> list[Passage]:
    direct = unfolded(segments)
    runs, places = find_runs(direct), {segment.id: segment.index for segment in segments}
    spoken = list(conversation(dialogue))
    told = {item.segment_id for item in _items(spoken)}
    orders = (*constraints.from_user(dialogue), *constraints.from_files(direct))
    done = (*work.plan(segments), *work.files(runs), *work.results(runs), *work.last_calls(segments, runs))
    rest = (*statements(dialogue, told), *work.running(segments), *identifiers(direct))
    start = min((segment.index for segment in dialogue.task[0].request), default=0)
    distinct: dict[object, Passage] = {}
    for passage in (*spoken, *orders, *done, *rest):
        if items := tuple(item for item in passage.items if item.quote):
            place = places[items[0].segment_id] if passage.section in CONVERSATION else 0
            key = (passage.section, place, *(item.quote for item in items))
            distinct.setdefault(key, passage._replace(items=items, place=place, at_hand=place >= start))
    return list(distinct.values())


def _in_order(passages: list[Passage]) -> list[Passage]:
    """As on the page: the conversation, then the other sections."""
    ranks = {section: rank for rank, section in enumerate(HEADINGS, 1)}
    return sorted(passages, key=lambda passage: (ranks.get(passage.section, 0), passage.place))


def _items(passages: list[Passage]) -> list[CheckpointItem]:
    return [item for passage in passages for item in passage.items]
