"""The state of a run for whoever takes it over, in quotes from its trace."""

from dataclasses import dataclass

from acmctl.base.tokens import Tokenizer
from acmctl.handoff.checkpoint import dialogue, work
from acmctl.handoff.checkpoint.fitting import fit
from acmctl.handoff.checkpoint.identifiers import identifiers
from acmctl.handoff.checkpoint.items import CheckpointItem, Passage
from acmctl.handoff.checkpoint.page import HEADINGS, account, page
from acmctl.memory.prompt import CLOSE, OPEN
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
    return _items(_entries(_conversation(trace)[0]))


def make_checkpoint(trace: ParsedTrace, budget: int, tokenizer: Tokenizer, *, tagged: bool = False) -> Checkpoint:
    """`tagged` wraps the Markdown, within the budget, in the tags by which acmctl knows its own words again."""
    segments, which = _conversation(trace)
    entries = _entries(segments)
    lead = which + account(entries, len({segment.step for segment in segments if segment.step}))

    def write(shown: list[Passage], left_out: list[Passage]) -> str:
        text = page(lead, shown, left_out)
        return f"{OPEN}\n{text}{CLOSE}\n" if tagged else text

    shown, left_out = fit(entries, budget, tokenizer, write)
    return Checkpoint(_items(shown), write(shown, left_out), len(_items(left_out)), lead)


def _conversation(trace: ParsedTrace) -> tuple[list[Segment], str]:
    """Its segments, and a sentence that says which episode that is."""
    threads, number = [episode.thread.segments for episode in trace.episodes] or [[]], main_episode(trace)
    main = [segment for segment in threads[number] if not get(segment.record.value, "isSidechain")]
    which = f"Episode {number + 1} of {len(threads)}. " if len(threads) > 1 else ""
    return main or threads[number], which


def _entries(segments: list[Segment]) -> list[Passage]:
    runs = find_runs(segments)
    spoken = (*dialogue.requests(segments), *dialogue.constraints(segments), *dialogue.statements(segments))
    done = (*work.plan(segments), *work.files(runs), *work.results(runs), *work.last_calls(segments, runs))
    distinct: dict[object, Passage] = {}
    for entry in (*spoken, *done, *identifiers(segments)):
        if items := tuple(item for item in entry.items if item.quote):
            distinct.setdefault((entry.topic, *(item.quote for item in items)), entry._replace(items=items))
    answered = {entry.items[0].segment_id for entry in distinct.values() if entry.topic == "answered"}
    kept = [e for e in distinct.values() if e.topic != "previous" or e.items[0].segment_id not in answered]
    order = list(HEADINGS)
    return sorted(kept, key=lambda entry: order.index(entry.topic))


def _items(entries: list[Passage]) -> list[CheckpointItem]:
    return [item for entry in entries for item in entry.items]
