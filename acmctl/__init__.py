"""Trace compaction and memory hygiene for AI agents. What this module exports is the API; all else is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from acmctl.base.errors import AcmError, AlreadyCompactedError, BudgetError, LedgerWarning

if TYPE_CHECKING:
    from acmctl.api.ledger import Ledger
    from acmctl.api.messages import Compactor, Result, compact
    from acmctl.compaction.lineage import Row
    from acmctl.ingest.intake import Ingested
    from acmctl.memory.audit import Audit
    from acmctl.memory.diffs import Diff
    from acmctl.memory.entries import Entry
    from acmctl.memory.retrieval import Retrieved
    from acmctl.memory.writes import Written

__version__ = "0.1.0"
__all__ = [
    "AcmError",
    "AlreadyCompactedError",
    "Audit",
    "BudgetError",
    "Compactor",
    "Diff",
    "Entry",
    "Ingested",
    "Ledger",
    "LedgerWarning",
    "Result",
    "Retrieved",
    "Row",
    "Written",
    "__version__",
    "compact",
]

_HOMES = {
    "Audit": "memory.audit",
    "Compactor": "api.messages",
    "Diff": "memory.diffs",
    "Entry": "memory.entries",
    "Ingested": "ingest.intake",
    "Ledger": "api.ledger",
    "Result": "api.messages",
    "Retrieved": "memory.retrieval",
    "Row": "compaction.lineage",
    "Written": "memory.writes",
    "compact": "api.messages",
}


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the command line starts quickly."""
    if name in _HOMES:
        return getattr(import_module(f"acmctl.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'acmctl' has no attribute {name!r}")
