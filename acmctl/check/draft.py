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

_MOST_OF_A_TYPE = 6
_LONGEST = 100  # characters


def draft_check_file(trace: Path, folder: Path = Path()) -> str:
    """For a file in `folder`. It passes as it is: what is lost today stands in comments."""
    compactions = Compactions(read_file(trace).original(), project_policy(folder).compact)
    budget, survive, lost = _budget(compactions), [], []
    for text in _chosen(find_items(compactions.trace)):
        sought = compactions.seek(text)
        if compactions.lost(sought, budget):
            lost.append(f"  # - {inline(text)}  # lost at this budget")
        else:
            survive.append(f"  - {inline(text)}")
    held = _chosen(make_checkpoint(compactions.trace, CHECKPOINT_BUDGET, compactions.tokenizer).items)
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


def _budget(compactions: Compactions) -> int:
    """The system text and tool schemas, and about a quarter of the rest. It is more where that would not do."""
    whole, threads = compactions.whole, (episode.thread for episode in compactions.trace.episodes)
    system = max(
        (sum(s.tokens for s in t.segments if s.kind in ("schemas", *INSTRUCTIONS)) for t in threads), default=0
    )
    budget = system + min(max(int(float(f"{(whole - system) // 4:.1g}")), 200), 32_000)
    try:
        compactions.at(budget)
    except BudgetError as error:
        return error.needed + (whole - error.needed) // 4
    return budget


def _chosen(items: list[CheckpointItem]) -> dict[str, CheckpointItem]:
    """The request stands in where there is nothing else."""
    wanted = [item for item in items if item.type in ("constraint", "identifier") or _is_failure(item)]
    return dict(_texts(wanted)) or dict(_texts([item for item in items if item.type in ("goal", "request")]))


def _is_failure(item: CheckpointItem) -> bool:
    return item.type == "verification" and item.status == "failed"


def _texts(items: list[CheckpointItem]) -> Iterator[tuple[str, CheckpointItem]]:
    """The start of each quote: one line, up to any secret."""
    taken = Counter[str]()
    for item in items:
        line = re.split(rf"[\r\n\ud800-\udfff]|{re.escape(MASK)}", item.quote)[0]
        text = (line if len(line) <= _LONGEST else line[:_LONGEST].rsplit(" ", 1)[0]).strip()
        if len(text) > 3 and taken[item.type] < _MOST_OF_A_TYPE:
            taken[item.type] += 1
            yield text, item
