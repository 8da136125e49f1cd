"""What acmctl raises. Each message names the place, the cause and how to fix it."""

from os import PathLike
from typing import Self


class AcmError(Exception):
    """Bad input or usage. The command line prints the message and exits 2."""

    file: str | None = None
    line: int | None = None
    cause = advice = ""
    """These four are the parts of the message, for an error that `at` made."""

    @classmethod
    def at(cls, file: str | PathLike[str], line: int | None, cause: str, advice: str = "") -> Self:
        """Return an error whose message names the file, the line, the cause and how to fix it.

        Pass `advice` apart from the cause if another command may need to offer its own.
        """
        error = cls(f"{file}{f':{line}' if line else ''}: {cause} {advice}".rstrip())
        error.file, error.line, error.cause, error.advice = str(file), line, cause, advice
        return error

    def within(self, file: str) -> Self:
        """Return the error with `file` put before its message, unless it is already an error in that file."""
        if self.file == file:
            return self
        placed = self.at(file, None, str(self))
        added = {name: value for name, value in vars(self).items() if not hasattr(AcmError, name)}
        vars(placed).update(added)  # a subclass's, such as `needed`
        return placed

    def with_advice(self, advice: str) -> Self:
        """Return the same error with other advice on how to fix it."""
        if self.file is None:
            return type(self)(f"{self} {advice}")
        return self.at(self.file, self.line, self.cause, advice)


class BudgetError(AcmError):
    """What may not be cut does not fit. `needed` is the smallest budget that works."""

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class NoTraceError(AcmError):
    """The file is something other than a trace, whole or broken. A search of a folder passes over it."""


class DamagedGzipError(AcmError):
    """The file could be read, but not decompressed."""


class AlreadyCompactedError(AcmError):
    """The input is acmctl's own output, and its original is not at hand."""


class LedgerWarning(UserWarning):
    """A ledger operation went on despite a problem, such as an unfinished write or a judge's warning."""


def bug_report(error: Exception) -> str:
    """Return the message that asks the user to report an unexpected exception."""
    return f"acmctl has a bug: {type(error).__name__}: {error}. Please report it, with ACMCTL_DEBUG=1 for details."
