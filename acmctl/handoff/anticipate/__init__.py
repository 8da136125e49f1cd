"""What the next steps will probably need, ranked, each with its reason, within a budget."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath

from acmctl.base.secrets import mask
from acmctl.base.tokens import Tokenizer
from acmctl.compaction.planning.failures import failure_reason
from acmctl.compaction.tiers import fill
from acmctl.handoff.anticipate.excerpts import Checkout, is_secret_file
from acmctl.handoff.anticipate.files import ClueKind, File, rank_files, recency_weight
from acmctl.handoff.anticipate.needs import Need, first_lines
from acmctl.handoff.anticipate.table import TIERS, Selection
from acmctl.handoff.failures import error_lines
from acmctl.memory import prompt
from acmctl.memory.entries import Entry
from acmctl.signals.actions import action
from acmctl.signals.dialogue import Dialogue
from acmctl.signals.outcomes import outcome
from acmctl.signals.plans import find_plan
from acmctl.signals.runs import Run, RunLog
from acmctl.trace.model import Segment

Retrieve = Callable[[str], Sequence[Entry]]
"""The active ledger entries that answer a query."""

MAX_FILES, MAX_PER_KIND = 12, 5  # the second limits each kind of need but files


def anticipate(
    segments: list[Segment],
    budget: int,
    tokenizer: Tokenizer,
    *,
    root: str = "",
    workspace: Path | None = None,
    retrieve: Retrieve | None = None,
    lost: Callable[[Segment], bool] | None = None,
) -> tuple[list[Need], int]:
    """Return the needs that fit, the likeliest first, and how many did not.

    `segments` are one conversation of an original, already counted. `root` is the folder in which the agent worked,
    and `lost` tells the segments that a compaction dropped or cut.
    """
    checkout = Checkout(workspace) if workspace else None
    if not segments:
        return [], 0
    now, dialogue = segments[-1].turn, Dialogue(segments)
    failures = RunLog(segments).unresolved(now - 10)[:MAX_PER_KIND]
    ranked = rank_files(segments, dialogue, failures, root)
    files = (
        ranked[:MAX_FILES]
        + [file for file in ranked[MAX_FILES:] if any(clue.failing for clue in file.clues)][:MAX_FILES]
    )
    failing = [run for run in failures if not outcome(run.result).logged]  # a log's errors only lead to files
    needs = [_command_need(run, now) for run in failing] + [_file_need(file, checkout) for file in files]
    needs += _diff_needs(segments, failing[0]) if failing else []
    for number, (call, item) in enumerate(islice(find_plan(segments).still_open(), MAX_PER_KIND)):
        needs.append(Need("plan", first_lines(item, 1), "still open", call.id, recency_weight(number)))
    needs += _memory_needs(retrieve, needs, dialogue) if retrieve else []
    needs += _lost_segment_needs(lost, files, failures) if lost else []
    needs.sort(key=lambda need: -need.score)
    fill(selection := Selection(tokenizer), TIERS, needs, budget)
    shown = [selection.shown[need] for need in needs if need in selection.shown]
    return shown, len(needs) - len(shown)


def _command_need(run: Run, now: int) -> Need:
    """Return the need for a command that still fails, with its main error lines. `now` is the newest step's number."""
    name, score = first_lines(run.command, 1).replace("\n", " "), 4 * recency_weight(now - run.result.turn, 4)
    return Need("command", name, failure_reason(run), run.result.id, score, first_lines("\n".join(error_lines(run)), 8))


def _file_need(file: File, checkout: Checkout | None) -> Need:
    """Return the need for a ranked file, with its best reasons, and an excerpt if there is a checkout."""
    clues = sorted(file.clues, key=lambda clue: not clue.failing)
    reasons = list(dict.fromkeys(clue.reason for clue in clues))[:3]
    text = checkout.excerpt(file.path, (clue.place for clue in clues if clue.place)) if checkout else ""
    return Need("file", mask(file.path), "; ".join(reasons), clues[0].segment.id, file.score, text)


def _diff_needs(segments: list[Segment], failure: Run) -> Iterator[Need]:
    """Yield a need for each of the newest successful edits, with its diff and whether it came before `failure`."""
    calls = (s for s in reversed(segments) if s.kind == "call" and not (s.partner and outcome(s.partner).failed))
    edits = [call for call in calls if (action(call).added or action(call).removed) and action(call).paths]
    for call in [call for call in edits if not any(map(is_secret_file, action(call).paths))][:MAX_PER_KIND]:
        done = action(call)
        old, new = (mask(text).splitlines()[:500] for text in (done.removed, done.added))
        lines = list(difflib.unified_diff(old, new, n=1, lineterm=""))[3:]
        text = first_lines("\n".join("…" if line.startswith("@@") else line for line in lines), 20)
        reason = f"changed {'before' if call.index < failure.result.index else 'since'} the failure"
        yield Need(
            "diff", mask(", ".join(done.paths)), reason, call.id, recency_weight(segments[-1].turn - call.turn), text
        )


def _memory_needs(retrieve: Retrieve, needs: list[Need], dialogue: Dialogue) -> list[Need]:
    """Return a need for each of the best ledger entries about the current request or the other needs."""
    topics = [(request.text[:500], "the request", 1.5) for request in dialogue.current.request[-1:]]
    for need in needs:
        if need.kind != "diff":
            query = PurePosixPath(need.name).stem if need.kind == "file" else need.name
            topics.append((query, need.name if need.kind == "file" else f"`{need.name[:60]}`", need.score))
    found: dict[str, Need] = {}
    for query, topic, score in sorted(topics, key=lambda topic: -topic[2]):
        for entry in retrieve(query) if query.strip() else ():
            text = mask(prompt.line(entry).removeprefix("- "))
            found.setdefault(entry.id, Need("memory", entry.id, f"bears on {topic}", None, 0.9 * score, text))
    return list(found.values())[:MAX_PER_KIND]


def _lost_segment_needs(lost: Callable[[Segment], bool], files: list[File], failures: list[Run]) -> list[Need]:
    """Return a need for each failure's output and file's last view that compaction cut or dropped."""
    wanted = {run.result: (f"the whole output of `{first_lines(run.command, 1)[:60]}`", 1.0) for run in failures}
    for file in files:
        views = [clue.segment for clue in file.clues if clue.kind is ClueKind.READ]
        if view := max(views, key=lambda segment: segment.index, default=None):
            wanted.setdefault(view.partner or view, (f"the last view of {file.path}", 0.8 * file.score))
    return [
        Need("segment", segment.id, f"{what}, which compaction cut or dropped", segment.id, score)
        for segment, (what, score) in wanted.items()
        if lost(segment)
    ][:MAX_PER_KIND]
