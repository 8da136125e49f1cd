"""Asking git about a checkout. Nothing that the repository configures is run, and no remote is contacted."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

_NO_DRIVERS = ("--no-textconv", "--no-ext-diff")
_COMMANDS: dict[str, tuple[str, ...]] = {
    "blame": ("--no-textconv",),
    "cat-file": (),
    "check-ignore": (),
    "config": (),
    "diff-index": (*_NO_DRIVERS, "--ignore-submodules=all"),
    "grep": ("--no-textconv", "--no-recurse-submodules"),
    "init": ("--template=",),
    "log": (*_NO_DRIVERS, "--no-show-signature", "--submodule=short"),
    "ls-files": (),
    "ls-tree": (),
    "rev-parse": (),
    "status": ("--ignore-submodules=all",),  # a submodule has filters of its own
}
"""The commands that may be run, each with the options that keep it from starting other programs."""
_FILTERING = ("blame", "diff-index", "ls-files", "status")  # these may pass a working file through its filter
_SETTINGS = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    *(f"gpg.{kind}.program={os.devnull}" for kind in ("openpgp", "x509", "ssh")),  # `format.pretty` can ask for them
)
_ENVIRONMENT = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none", "ACMCTL_EMPTY": ""}
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # in a git hook they name one repository


def run(
    folder: Path,
    command: str,
    *arguments: str,
    git_dir: str | None = None,
    given: bytes = b"",
    timeout: float | None = 20,
) -> subprocess.CompletedProcess[bytes]:
    """Run a git command in `folder`, with `given` as its input. Raises `OSError` if git is missing or takes too long.

    With `git_dir`, `folder` is the working tree of that repository. Put `--` before names that a user gave.
    """
    words = [*_command_line(folder, command, git_dir), *arguments]
    try:
        return subprocess.run(words, cwd=folder, env=_environment(), input=given, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"git {command} took over {timeout} seconds") from None


def blobs(folder: Path, ids: Sequence[str], timeout: float) -> Iterator[tuple[str, bytes]]:
    """Yield each id with its blob, holding one at a time. Raises `OSError` at the end if one could not be read."""
    words = [*_command_line(folder, "cat-file"), "--batch", "--buffer"]
    unread = []
    with tempfile.TemporaryFile() as asked:  # a pipe would fill up while git waits for its answers to be read
        asked.write("".join(f"{one}\n" for one in ids).encode())
        asked.seek(0)
        with subprocess.Popen(
            words, cwd=folder, env=_environment(), stdin=asked, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            assert process.stdout
            watchdog = threading.Timer(timeout, process.kill)
            watchdog.start()
            try:
                for one in ids:
                    _, found, size = process.stdout.readline().partition(b" blob ")
                    content = process.stdout.read(int(size)) if found else b""
                    if found and process.stdout.read(1):
                        yield one, content
                    else:
                        unread.append(one)
            finally:
                watchdog.cancel()
    if unread:
        raise OSError(f"git cat-file failed (it could not read the object {unread[0]})")


def _command_line(folder: Path, command: str, git_dir: str | None = None) -> list[str]:
    """Return the start of a git command line, with options that keep the repository from running programs."""
    options = ["--no-pager", "--no-optional-locks", *(word for setting in _SETTINGS for word in ("-c", setting))]
    options += [f"--git-dir={git_dir}", "--work-tree=."] if git_dir else []
    if command in _FILTERING:
        # No switch turns all filters off, so each is emptied. `-c` would split a name that holds `=`.
        filters = run(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", git_dir=git_dir).stdout
        options += [f"--config-env={name}=ACMCTL_EMPTY" for name in names(filters)]
    return ["git", *options, command, *_COMMANDS[command]]


def _environment() -> dict[str, str]:
    """Return the environment for git: without variables that name a repository, and with fetching turned off."""
    unwanted = (*_HOOK_VARIABLES, "GIT_CONFIG")  # `git config` alone obeys the last, and would then miss the filters
    return {name: value for name, value in os.environ.items() if name not in unwanted} | _ENVIRONMENT


def output(folder: Path, command: str, *arguments: str, timeout: float | None = 20) -> bytes | None:
    """Return what the git command prints, or None if it fails, as it does outside a repository."""
    try:
        done = run(folder, command, *arguments, timeout=timeout)
    except OSError:
        return None
    return None if done.returncode else done.stdout


def names(listing: bytes | None) -> list[str]:
    """Return the names in the output of a command that was given `-z`."""
    return [decode(name) for name in (listing or b"").split(b"\0") if name]


def decode(printed: bytes) -> str:
    """Return git's output as text, whatever its bytes. On Windows, `os.fsdecode` raises unless they are UTF-8."""
    return printed.decode(sys.getfilesystemencoding(), "surrogateescape")
