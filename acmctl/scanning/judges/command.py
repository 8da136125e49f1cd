"""The user's own model, behind a command: a prompt on stdin, JSON on stdout."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from acmctl.base.secrets import mask
from acmctl.scanning.judges.mentions import escape_mentions, restore_mentions
from acmctl.scanning.judges.protocol import JudgeError, NonsenseError

PREFIX = "cmd:"
_TIMEOUT = "ACMCTL_JUDGE_TIMEOUT"
_AT_ONCE = 4
_MOST_READ = 100_000  # bytes, from the end of what it printed
_WAY_OUT = "Try the command by itself, or name another judge."
T = TypeVar("T")


class ModelCommand:
    """`name` is `cmd:COMMAND`. The command is split as a shell would split it, and run without one."""

    def __init__(self, name: str) -> None:
        try:
            words = split_command(name.removeprefix(PREFIX), windows=sys.platform == "win32")
        except ValueError as error:
            raise JudgeError(f"the judge's command cannot be read ({error}). Check its quotes.") from None
        if not words:
            raise JudgeError("the judge `cmd:` names no command. Give one, as in --judge 'cmd:llm'.")
        if not (program := shutil.which(Path(words[0]).expanduser() if words[0][:1] == "~" else words[0])):
            raise JudgeError(f"the judge's program {words[0]!r} is missing or not executable. Check its name and PATH.")
        self.name = PREFIX + Path(program).name
        # It runs in an empty folder, so a script or settings file that it names needs its whole path.
        self.arguments = [str(Path(program).absolute()), *map(_absolute, words[1:])]
        self._timeout = _timeout()
        self._running: set[subprocess.Popen[bytes]] = set()

    def ask(self, prompt: str, shape: type[T]) -> T:
        """The last JSON object that the model prints, as a `shape`: a dataclass or a msgspec Struct.

        The caller masks the secrets in users' text and quotes that text in the prompt as JSON.
        """
        return next(self.ask_each([prompt], shape))

    def ask_each(self, prompts: Sequence[str], shape: type[T]) -> Iterator[T]:
        """The answers in order, up to the first that is nonsense."""
        with contextlib.closing(self.try_each(prompts, shape)) as answers:
            for answer in answers:
                if isinstance(answer, NonsenseError):
                    raise answer
                yield answer

    def try_each(self, prompts: Sequence[str], shape: type[T]) -> Generator[T | NonsenseError, None, None]:
        """The answers in order, each from a process of its own, so that no prompt can sway another's."""
        yield from (self._try(prompt, shape) for prompt in prompts[:1])  # a broken command fails once, not four times
        pool = ThreadPoolExecutor(_AT_ONCE)
        answers = [pool.submit(self._try, prompt, shape) for prompt in prompts[1:]]
        try:
            yield from (answer.result() for answer in answers)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while unfinished := [answer for answer in answers if not answer.done()]:
                for process in self._running.copy():
                    _end(process)
                wait(unfinished, timeout=0.05)

    def failure(self, cause: str, way_out: str = _WAY_OUT) -> JudgeError:
        return JudgeError(f"the judge {self.name} {cause}. {way_out}")

    def _try(self, prompt: str, shape: type[T]) -> T | NonsenseError:
        printed = self._run(escape_mentions(prompt))
        cause = "with no JSON object"
        if (answer := last_object(printed)) is not None:
            try:
                return msgspec.convert(restore_mentions(answer, prompt), shape)
            except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
                cause = f"in the wrong shape ({error})"
        return NonsenseError(str(self.failure(f"answered {cause}: {_excerpt(printed)}")))

    def _run(self, prompt: str) -> str:
        """In an empty folder, since an agent's client obeys the rules files and hooks of the one that it starts in."""
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as errors,
        ):
            try:
                process = subprocess.Popen(
                    self.arguments, stdin=subprocess.PIPE, stdout=out, stderr=errors, cwd=folder, start_new_session=True
                )
            except OSError as error:
                raise self.failure(f"cannot be started ({error.strerror})") from None
            with process:
                self._running.add(process)
                try:
                    process.communicate(prompt.encode(errors="replace"), self._timeout)
                except subprocess.TimeoutExpired:
                    way_out = f"Set {_TIMEOUT} to more seconds if it is only slow."
                    raise self.failure(f"gave no answer in {self._timeout:g} seconds", way_out) from None
                finally:
                    _end(process)
                    self._running.discard(process)
            if process.returncode:
                raise self.failure(
                    f"failed with exit code {process.returncode}: {_excerpt(_tail(errors) or _tail(out))}"
                )
            return _tail(out)


def split_command(command: str, *, windows: bool) -> list[str]:
    """Return the words of a command line. On Windows a backslash separates folders, and escapes nothing."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if windows else "\\"
    return list(lexer)


def _absolute(word: str) -> str:
    """A bare word, such as `run`, is no file's name even if a file has it."""
    return os.path.abspath(word) if re.search(r"[./\\]", word) and os.path.isfile(word) else word  # noqa: PTH100, PTH113


def _timeout() -> float:
    given = os.environ.get(_TIMEOUT) or "120"
    with contextlib.suppress(ValueError):
        if 0 < float(given) <= 86_400:
            return float(given)
    raise JudgeError(f"{_TIMEOUT} is {given!r}. Set it to a number of seconds, up to 86400.")


def _end(process: subprocess.Popen[bytes]) -> None:
    """With what it started."""
    if process.poll() is not None:
        return
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_READ))
    return file.read(_MOST_READ).decode(errors="replace").strip()


def _excerpt(printed: str) -> str:
    return repr(" ".join(mask(printed).split())[-300:]) if printed else "it printed nothing"


def last_object(printed: str) -> object:
    """Return the last JSON object in a text. Models put their thinking before it, and a code fence around it."""
    decoder, found, end = json.JSONDecoder(strict=False), None, 0
    for opening in re.finditer(r'\{\s*"', printed):
        if opening.start() >= end:
            with contextlib.suppress(ValueError, RecursionError):
                found, end = decoder.raw_decode(printed, opening.start())
    return found
