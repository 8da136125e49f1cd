"""The state of a run for whoever takes it over, in quotes from its trace."""

from dataclasses import dataclass

from acmctl.base.tokens import Tokenizer
from acmctl.handoff.checkpoint import dialogue, work
from acmctl.handoff.checkpoint.fitting import fit
from acmctl.handoff.checkpoint.identifiers import identifiers
from acmctl.handoff.checkpoint.items import CheckpointItem, Passage
from acmctl.handoff.checkpoint.page import HEADINGS, account, page
from acmctl.signals.memory_block import CLOSE, OPEN
from acmctl.signals.runs import find_runs
from acmctl.trace.conversation import main_episode
from acmctl.trace.jsontext import get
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
    return _items(_passages(_conversation(trace)[0]))


def make_checkpoint(trace: ParsedTrace, budget: int, tokenizer: Tokenizer, *, tagged: bool = False) -> Checkpoint:
    """`tagged` wraps the Markdown, within the budget, in the tags by which acmctl knows its own words again."""
    segments, which = _conversation(trace)
    passages = _passages(segments)
    lead = which + account(passages, len({segment.step for segment in segments if segment.step}))

    def write(shown: list[Passage], left_out: list[Passage]) -> str:
        text = page(lead, shown, left_out)
        return f"{OPEN}\n{text}{CLOSE}\n" if tagged else text

    shown, left_out = fit(passages, budget, tokenizer, write)
    return Checkpoint(_items(shown), write(shown, left_out), len(_items(left_out)), lead)


def _conversation(trace: ParsedTrace) -> tuple[list[Segment], str]:
    """Its segments, and a sentence that says which episode that is."""
    threads, number = [episode.thread.segments for episode in trace.episodes] or [[]], main_episode(trace)
    main = [segment for segment in threads[number] if not get(segment.record.value, "isSidechain")]
    which = f"Episode {number + 1} of {len(threads)}. " if len(threads) > 1 else ""
    return main or threads[number], which


def _passages(segments: list[Segment]) -> list[Passage]:
    runs = find_runs(segments)
    spoken = (*dialogue.requests(segments), *dialogue.constraints(segments), *dialogue.statements(segments))
    done = (*work.plan(segments), *work.files(runs), *work.results(runs), *work.last_calls(segments, runs))
    distinct: dict[object, Passage] = {}
    for passage in (*spoken, *done, *identifiers(segments)):
        if items := tuple(item for item in passage.items if item.quote):
            distinct.setdefault((passage.section, *(item.quote for item in items)), passage._replace(items=items))
    answered = {passage.items[0].segment_id for passage in distinct.values() if passage.section == "answered"}
    kept = [e for e in distinct.values() if e.section != "previous" or e.items[0].segment_id not in answered]
    order = list(HEADINGS)
    return sorted(kept, key=lambda passage: order.index(passage.section))


def _items(passages: list[Passage]) -> list[CheckpointItem]:
    return [item for passage in passages for item in passage.items]
