"""What acmctl raises. Each message names the place, the cause and the way out."""


class AcmError(Exception):
    """Bad input or usage. The command line prints the message and exits 2."""


class BudgetError(AcmError):
    """What may not be cut does not fit. `needed` is the smallest budget that works."""

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class NoTraceError(AcmError):
    """The file is something other than a trace, whole or broken. A search of a folder passes over it."""


class AlreadyCompactedError(AcmError):
    """The input is acmctl's own output, and its original is not at hand."""


class LedgerWarning(UserWarning):
    """The ledger holds the remains of a write that did not finish. They are ignored."""


def bug_report(error: Exception) -> str:
    return f"acmctl has a bug: {type(error).__name__}: {error}. Please report it, with ACMCTL_DEBUG=1 for details."
