"""The state of a run for whoever takes it over, in quotes from its trace. table.py says what gets room."""

from dataclasses import dataclass

from acmctl.base.errors import AcmError
from acmctl.base.tokens import Tokenizer
from acmctl.compaction.tiers import fill
from acmctl.handoff.checkpoint import constraints, work
from acmctl.handoff.checkpoint.dialogue import message_groups, open_questions_and_attempts
from acmctl.handoff.checkpoint.identifiers import identifiers
from acmctl.handoff.checkpoint.items import CheckpointItem, ItemGroup
from acmctl.handoff.checkpoint.page import HEADINGS, in_page_order, render_page, summarise
from acmctl.handoff.checkpoint.selection import Selection
from acmctl.handoff.checkpoint.table import TIERS
from acmctl.signals.code_mode import unfolded
from acmctl.signals.dialogue import Dialogue
from acmctl.signals.memory_block import CLOSE, OPEN
from acmctl.signals.runs import find_runs
from acmctl.trace.conversation import main_episode
from acmctl.trace.reader import ParsedTrace

__all__ = ["Checkpoint", "CheckpointItem", "find_items", "make_checkpoint"]


@dataclass(frozen=True)
class Checkpoint:
    """The state of a run in quotes from its trace, both as items and as a Markdown page."""

    items: list[CheckpointItem]
    markdown: str
    left_out: int
    """The number of items for which there was no room."""
    account: str


def find_items(trace: ParsedTrace) -> list[CheckpointItem]:
    """Return every item that a checkpoint with no budget would hold.

    In a trace with several conversations, it reads the last in which a tool ran.
    """
    return [item for group in in_page_order(_groups_and_summary(trace)[0]) for item in group.items]


def make_checkpoint(trace: ParsedTrace, budget: int, tokenizer: Tokenizer, *, tagged: bool = False) -> Checkpoint:
    """Return the checkpoint that fits the budget. `tagged` adds the tags by which acmctl knows its own words again."""
    (groups, lead), selection = _groups_and_summary(trace), Selection(tokenizer)

    def written() -> Checkpoint:
        """Return the checkpoint that shows the groups selected so far."""
        shown = in_page_order(selection.shown[group] for group in groups if group in selection.shown)
        left_out = [item for group in groups if group not in selection.shown for item in group.items]
        text, items = render_page(lead, shown, left_out), [item for group in shown for item in group.items]
        return Checkpoint(items, f"{OPEN}\n{text}{CLOSE}\n" if tagged else text, len(left_out), lead)

    if (frame := tokenizer.count(written().markdown)) > budget:
        raise AcmError(f"a budget of {budget} tokens holds no checkpoint. Give more than {frame}, such as 2k.")
    fill(selection, TIERS, groups, budget - frame)
    while tokenizer.count((checkpoint := written()).markdown) > budget:  # tokens do not add up exactly
        selection.shown.popitem()
    return checkpoint


def _groups_and_summary(trace: ParsedTrace) -> tuple[list[ItemGroup], str]:
    """Return every group of items that a checkpoint could show, and a few sentences that sum up the run."""
    number, count = main_episode(trace), len(trace.episodes)
    segments = trace.episodes[number].thread.segments if count else []
    dialogue, direct = Dialogue(segments), unfolded(segments)
    runs = find_runs(direct)
    orders = [*constraints.from_user(dialogue), *constraints.from_files(direct)]
    done = [
        *work.plan_items(segments),
        *work.background_tasks(segments),
        *work.actions_and_last_calls(direct, runs),
        *work.changed_files(runs),
    ]
    distinct: dict[object, ItemGroup] = {}
    for group in (
        *message_groups(dialogue),
        *orders,
        *done,
        *work.checks_and_failures(runs),
        *identifiers(direct),
        *open_questions_and_attempts(dialogue),
    ):
        may_repeat = group.section == "action" or group.section not in HEADINGS
        distinct.setdefault(group if may_repeat else (group.section, *(item.quote for item in group.items)), group)
    groups = [group for group in distinct.values() if group.items]
    constraints.add_revisions(groups, dialogue, segments + direct)
    which = f"Episode {number + 1} of {count}. " if count > 1 else ""
    return groups, which + summarise(groups, dialogue, len({segment.step for segment in segments if segment.step}))
