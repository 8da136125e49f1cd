"""Regular expressions that users write. One that backtracks without end is stopped."""

import re
import time
from typing import Any

from acmctl.base.errors import AcmError

SECONDS = 2.0  # on one text
MOST_DELAY = 5.0  # seconds on many texts, beyond `_PACE`
MOST_SIZE = 250_000  # characters with each counted repeat written out, which is how it is compiled
_PACE = 1e-4  # seconds for a character: a thousand times what a plain pattern takes
_TOKEN = r"(?s)\\.|\[\^?\]?(?:\\.|[^\]]){0,1000}+\]|\{ *0*(\d{1,12})[^{}()]{0,20}\}|\S"


class Pattern:
    """A user's regular expression, with limits on its size and running time. `^` and `$` match at each line."""

    def __init__(self, source: str, ignore_case: bool = False) -> None:
        import regex  # slow to import, and most runs have no pattern

        self.source, self.size, self._delay = source, _expanded_size(source), 0.0
        if self.size > MOST_SIZE:
            raise AcmError(f"{source!r:.80} asks for over {MOST_SIZE:,} characters or repeats. Use + or * instead")
        try:
            self._compiled = regex.compile(source, regex.MULTILINE | regex.IGNORECASE * ignore_case)
        except (regex.error, RecursionError, OverflowError, MemoryError, ValueError, KeyError) as error:
            raise AcmError(f"{source!r:.200} is not a valid pattern ({error})") from None

    def __repr__(self) -> str:
        return f"Pattern({self.source!r})"

    @property
    def groups(self) -> list[str]:
        """Return the names of its named groups."""
        return list(self._compiled.groupindex)

    def matches(self, text: str) -> list[Any]:
        """Return every match that is not empty. Raise `AcmError` if matching takes too long."""
        start = time.thread_time()
        try:
            found = [match for match in self._compiled.finditer(text, timeout=SECONDS) if match[0]]
        except TimeoutError:
            raise self._stopped_error(f"ran for over {SECONDS:g} seconds") from None
        except MemoryError:
            raise self._stopped_error("ran out of memory") from None
        self._delay = max(0.0, self._delay + time.thread_time() - start - _PACE * len(text))
        if self._delay > MOST_DELAY:
            raise self._stopped_error(f"ran for over {MOST_DELAY:g} seconds on short texts")
        return found

    def search(self, text: str, seconds: float) -> Any:
        """Return the first match or None. Raise `AcmError` if that takes longer than `seconds`."""
        try:
            if seconds > 0:
                return self._compiled.search(text, timeout=seconds)
        except (TimeoutError, MemoryError):
            pass
        raise self._stopped_error("ran for too long")

    def _stopped_error(self, cause: str) -> AcmError:
        """Return the error for a match that had to be stopped, and reset the time that the pattern has used."""
        self._delay = 0.0
        advice = "Remove its nested repeats, such as (a+)+."
        return AcmError(f"pattern {self.source!r:.200} {cause} and was stopped. {advice}")


def _expanded_size(source: str) -> int:
    """Return about how long a pattern is with repeats such as `{100}` written out, counting up to `MOST_SIZE`."""
    size = last = 0
    opened: list[int] = []
    for token in re.finditer(_TOKEN, source):
        if token[1]:
            size += last * max(int(token[1]) - 1, 0)
        elif token[0] == ")" and opened:
            last = size - opened.pop()
        else:
            opened += [size] if token[0] == "(" else []
            size, last = size + 1, 1
        if size > MOST_SIZE:
            break
    return size
