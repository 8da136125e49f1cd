"""Trace compaction and memory hygiene for AI agents. What this module exports is the API; all else is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from acmctl.base.errors import AcmError, AlreadyCompactedError, BudgetError, LedgerWarning

if TYPE_CHECKING:
    from acmctl.analysis.bill import Bill, Spending
    from acmctl.analysis.inventory import Inventory
    from acmctl.analysis.replay import ReplayRow
    from acmctl.api.billing import bill
    from acmctl.api.ledger import Ledger
    from acmctl.api.messages import Compactor, Result, compact
    from acmctl.api.replaying import replay
    from acmctl.api.results import Anticipated, Compacted, Replayed, Shown, Verified
    from acmctl.api.scanning import Scanned, scan
    from acmctl.api.searching import Searched, search, show
    from acmctl.api.trace import Trace
    from acmctl.base.findings import Finding
    from acmctl.check.run import Checked, run_checks
    from acmctl.compaction.lineage import Row
    from acmctl.compaction.recall import RECALL_TOOL
    from acmctl.handoff.anticipate.needs import Need
    from acmctl.handoff.checkpoint import Checkpoint, CheckpointItem
    from acmctl.history.answer import Found
    from acmctl.ingest.intake import Ingested
    from acmctl.ingest.proposals import Proposal
    from acmctl.memory.audit import Audit
    from acmctl.memory.audit.review import ReviewItem
    from acmctl.memory.diffs import Diff
    from acmctl.memory.entries import Entry
    from acmctl.memory.retrieval import Retrieved
    from acmctl.memory.writes import Written
    from acmctl.scanning.judges.protocol import Verdict

__version__ = "0.2.0"
__all__ = [
    "RECALL_TOOL",
    "AcmError",
    "AlreadyCompactedError",
    "Anticipated",
    "Audit",
    "Bill",
    "BudgetError",
    "Checked",
    "Checkpoint",
    "CheckpointItem",
    "Compacted",
    "Compactor",
    "Diff",
    "Entry",
    "Finding",
    "Found",
    "Ingested",
    "Inventory",
    "Ledger",
    "LedgerWarning",
    "Need",
    "Proposal",
    "ReplayRow",
    "Replayed",
    "Result",
    "Retrieved",
    "ReviewItem",
    "Row",
    "Scanned",
    "Searched",
    "Shown",
    "Spending",
    "Trace",
    "Verdict",
    "Verified",
    "Written",
    "__version__",
    "bill",
    "compact",
    "replay",
    "run_checks",
    "scan",
    "search",
    "show",
]

_HOMES = {
    "Anticipated": "api.results",
    "Audit": "memory.audit",
    "Bill": "analysis.bill",
    "Checked": "check.run",
    "Checkpoint": "handoff.checkpoint",
    "CheckpointItem": "handoff.checkpoint",
    "Compacted": "api.results",
    "Compactor": "api.messages",
    "Diff": "memory.diffs",
    "Entry": "memory.entries",
    "Finding": "base.findings",
    "Ingested": "ingest.intake",
    "Inventory": "analysis.inventory",
    "Ledger": "api.ledger",
    "Need": "handoff.anticipate.needs",
    "Proposal": "ingest.proposals",
    "RECALL_TOOL": "compaction.recall",
    "ReplayRow": "analysis.replay",
    "Replayed": "api.results",
    "Result": "api.messages",
    "Retrieved": "memory.retrieval",
    "ReviewItem": "memory.audit.review",
    "Row": "compaction.lineage",
    "Scanned": "api.scanning",
    "Shown": "api.results",
    "Spending": "analysis.bill",
    "Trace": "api.trace",
    "Verdict": "scanning.judges.protocol",
    "Verified": "api.results",
    "Written": "memory.writes",
    "bill": "api.billing",
    "compact": "api.messages",
    "replay": "api.replaying",
    "run_checks": "check.run",
    "scan": "api.scanning",
    "search": "api.searching",
    "show": "api.searching",
    "Searched": "api.searching",
    "Found": "history.answer",
}


def __dir__() -> list[str]:
    """For completion and `help`, which would otherwise miss the names that are not imported yet."""
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    """An exported name. Each is imported on first use, so that the command line starts quickly."""
    if name in _HOMES:
        return getattr(import_module(f"acmctl.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'acmctl' has no attribute {name!r}")
