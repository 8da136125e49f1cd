"""Runs the user's own model through a command that reads a prompt on stdin and prints JSON."""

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
_TIMEOUT_VARIABLE = "ACMCTL_JUDGE_TIMEOUT"
_PARALLEL_PROCESSES = 4
_MAX_OUTPUT_BYTES = 100_000  # bytes, from the end of what it printed
_DEFAULT_ADVICE = "Try the command by itself, or name another judge."
T = TypeVar("T")


class ModelCommand:
    """A model behind the command in `name`, which is `cmd:COMMAND`. It is split as by a shell, and run without one."""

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
        self.arguments = [str(Path(program).absolute()), *map(_absolute_if_file, words[1:])]
        self._timeout = _timeout_seconds()
        self._running: set[subprocess.Popen[bytes]] = set()

    def ask(self, prompt: str, shape: type[T]) -> T:
        """Return the last JSON object that the model prints for the prompt, as a `shape` (a dataclass or Struct).

        The caller masks the secrets in users' text and quotes that text in the prompt as JSON.
        """
        return next(self.ask_each([prompt], shape))

    def ask_each(self, prompts: Sequence[str], shape: type[T]) -> Iterator[T]:
        """Yield the model's answer to each prompt, in order. Raise `NonsenseError` at the first unusable one."""
        with contextlib.closing(self.try_each(prompts, shape)) as answers:
            for answer in answers:
                if isinstance(answer, NonsenseError):
                    raise answer
                yield answer

    def try_each(self, prompts: Sequence[str], shape: type[T]) -> Generator[T | NonsenseError, None, None]:
        """Yield the answer to each prompt in order, or a `NonsenseError` in place of an unusable one.

        Each prompt gets a process of its own, so that none can influence the answer to another.
        """
        yield from (
            self._answer_or_error(prompt, shape) for prompt in prompts[:1]
        )  # a broken command fails once, not four times
        pool = ThreadPoolExecutor(_PARALLEL_PROCESSES)
        answers = [pool.submit(self._answer_or_error, prompt, shape) for prompt in prompts[1:]]
        try:
            yield from (answer.result() for answer in answers)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while unfinished := [answer for answer in answers if not answer.done()]:
                for process in self._running.copy():
                    _kill(process)
                wait(unfinished, timeout=0.05)

    def failure(self, cause: str, advice: str = _DEFAULT_ADVICE) -> JudgeError:
        """Return an error that names this judge, says what went wrong and gives advice."""
        return JudgeError(f"the judge {self.name} {cause}. {advice}")

    def _answer_or_error(self, prompt: str, shape: type[T]) -> T | NonsenseError:
        """Run the model on one prompt. Return its answer as a `shape`, or a `NonsenseError` if it is not one."""
        printed = self._run(escape_mentions(prompt))
        cause = "with no JSON object"
        if (answer := last_object(printed)) is not None:
            try:
                return msgspec.convert(restore_mentions(answer, prompt), shape)
            except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
                cause = f"in the wrong shape ({error})"
        return NonsenseError(str(self.failure(f"answered {cause}: {_excerpt(printed)}")))

    def _run(self, prompt: str) -> str:
        """Run the command on the prompt and return what it prints. Raise `JudgeError` if it fails or times out.

        It runs in an empty folder, because an agent's client obeys the rules files and hooks of the folder it is in.
        """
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
                    advice = f"Set {_TIMEOUT_VARIABLE} to more seconds if it is only slow."
                    raise self.failure(f"gave no answer in {self._timeout:g} seconds", advice) from None
                finally:
                    _kill(process)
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


def _absolute_if_file(word: str) -> str:
    """Return an argument as an absolute path if it names a file. A bare word such as `run` is never taken for one."""
    return os.path.abspath(word) if re.search(r"[./\\]", word) and os.path.isfile(word) else word  # noqa: PTH100, PTH113


def _timeout_seconds() -> float:
    """Return the seconds that one answer may take, from the environment. Raise `JudgeError` for a bad value."""
    given = os.environ.get(_TIMEOUT_VARIABLE) or "120"
    with contextlib.suppress(ValueError):
        if 0 < float(given) <= 86_400:
            return float(given)
    raise JudgeError(f"{_TIMEOUT_VARIABLE} is {given!r}. Set it to a number of seconds, up to 86400.")


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kill the process if it is still running, and except on Windows the processes that it started."""
    if process.poll() is not None:
        return
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _tail(file: IO[bytes]) -> str:
    """Return the text at the end of a file of captured output."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _MAX_OUTPUT_BYTES))
    return file.read(_MAX_OUTPUT_BYTES).decode(errors="replace").strip()


def _excerpt(printed: str) -> str:
    """Return the end of a command's output for an error message: quoted, on one line, and with secrets masked."""
    return repr(" ".join(mask(printed).split())[-300:]) if printed else "it printed nothing"


def last_object(printed: str) -> object:
    """Return the last JSON object in a text. Models put their thinking before it, and a code fence around it."""
    decoder, found, end = json.JSONDecoder(strict=False), None, 0
    for opening in re.finditer(r'\{\s*"', printed):
        if opening.start() >= end:
            with contextlib.suppress(ValueError, RecursionError):
                found, end = decoder.raw_decode(printed, opening.start())
    return found
