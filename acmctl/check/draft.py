"""A first check file for a trace: its constraints, open failures and ids, as far as compaction keeps them today."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from acmctl.api.tracefile import read_file
from acmctl.base.errors import AcmError, BudgetError
from acmctl.base.secrets import MASK
from acmctl.check.checkfile import CHECKPOINT_BUDGET, project_policy
from acmctl.check.compaction import Compactions
from acmctl.check.lint import lint_trace
from acmctl.handoff.checkpoint import CheckpointItem, find_items, make_checkpoint
from acmctl.policy.explain import inline
from acmctl.trace.model import INSTRUCTIONS

_MAX_PER_TYPE = 6
_MAX_TEXT_LENGTH = 100  # characters


def draft_check_file(trace: Path, folder: Path = Path()) -> str:
    """Return the text of a check file for a trace, to be saved in `folder`.

    It passes as it is, because whatever compaction loses today is commented out.
    """
    compactions = Compactions(read_file(trace).original(), project_policy(folder).compact)
    budget, survive, lost = _draft_budget(compactions), [], []
    for text in _texts_to_expect(find_items(compactions.trace)):
        sought = compactions.find_in_original(text)
        if compactions.lost_segment(sought, budget):
            lost.append(f"  # - {inline(text)}  # lost at this budget")
        else:
            survive.append(f"  - {inline(text)}")
    held = _texts_to_expect(make_checkpoint(compactions.trace, CHECKPOINT_BUDGET, compactions.tokenizer).items)
    if not (survive or held):
        raise AcmError(f"{trace}: holds no request, constraint, failure or id to draft from. Write the file yourself.")
    lines = [
        "# A draft. Keep what matters, and add what must be gone.",
        f"trace: {inline(Path(os.path.relpath(trace.parent.resolve() / trace.name, folder.resolve())).as_posix())}",
        f"budgets: [{budget}]",
        *(["survive:", *survive] if survive else []),
        *lost,
        *(["checkpoint:", "  holds:"] if held else []),
        *(f"    - {{type: {item.type}, text: {inline(text)}}}" for text, item in held.items()),
    ]
    if broken := sorted({found.rule for found in lint_trace(trace) if found.level == "error"}):
        lines += ["# The trace breaks these rules today. Mend it, and delete this.", f"ignore: [{', '.join(broken)}]"]
    return "\n".join([*lines, ""])


def _draft_budget(compactions: Compactions) -> int:
    """Return a budget worth testing: the system text and tool schemas, and about a quarter of the rest.

    It is raised if the trace cannot be compacted that far.
    """
    whole, threads = compactions.whole_tokens, (episode.thread for episode in compactions.trace.episodes)
    system = max(
        (sum(s.tokens for s in t.segments if s.kind in ("schemas", *INSTRUCTIONS)) for t in threads), default=0
    )
    budget = system + min(max(int(float(f"{(whole - system) // 4:.1g}")), 200), 32_000)
    try:
        compactions.at(budget)
    except BudgetError as error:
        return error.needed + (whole - error.needed) // 4
    return budget


def _texts_to_expect(items: list[CheckpointItem]) -> dict[str, CheckpointItem]:
    """Return the texts that a draft expects, each with its item: constraints, ids and failures, or else requests."""
    wanted = [item for item in items if item.type in ("constraint", "identifier") or _is_failure(item)]
    return dict(_short_quotes(wanted)) or dict(
        _short_quotes([item for item in items if item.type in ("goal", "request")])
    )


def _is_failure(item: CheckpointItem) -> bool:
    """Return True for a checkpoint item that quotes a failed check."""
    return item.type == "verification" and item.status == "failed"


def _short_quotes(items: list[CheckpointItem]) -> Iterator[tuple[str, CheckpointItem]]:
    """Yield the start of each item's quote, up to a line end or a secret, with the item.

    Only a few of a type are taken.
    """
    taken = Counter[str]()
    for item in items:
        line = re.split(rf"[\r\n\ud800-\udfff]|{re.escape(MASK)}", item.quote)[0]
        text = (line if len(line) <= _MAX_TEXT_LENGTH else line[:_MAX_TEXT_LENGTH].rsplit(" ", 1)[0]).strip()
        if len(text) > 3 and taken[item.type] < _MAX_PER_TYPE:
            taken[item.type] += 1
            yield text, item
