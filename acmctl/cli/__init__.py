"""The command line. Each command parses, calls the library and renders. This module owns the exit codes."""

import contextlib
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from acmctl.base.errors import AcmError, LedgerWarning, bug_report
from acmctl.base.version import __version__
from acmctl.cli.terminal import redirect_to_null, say

COMMANDS_BY_JOB = {
    "Use it with Claude Code or Codex": ("hook", "search", "proxy", "status", "replay"),
    "Put it in your own agent": ("compact", "show", "inspect", "verify", "checkpoint", "anticipate", "mcp"),
    "Keep a repository's rules true in CI": ("memory scan", "check"),
    "Run memory for a service": ("ingest", "memory"),
    "Settings and file formats": ("policy", "schema"),
}
"""The sections of `--help`, each with its everyday commands first."""

COMMANDS = tuple(name for names in COMMANDS_BY_JOB.values() for name in names if " " not in name)
"""Each is a module here with a `command`: a function, or a Typer for a family. Only the one that is run is imported."""

HELP = """Keep an AI agent's context clean: compact its traces, and look after what it remembers.

\b
Examples:
  acmctl hook install
  acmctl compact trace.jsonl --budget 32k -o small.jsonl
  acmctl memory scan
"""


def main() -> NoReturn:
    """Run the command line in `sys.argv`, and exit with its code."""
    gc.set_threshold(200_000, 20, 20)  # a parsed trace is millions of objects, none of them garbage
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, print any error, and return the exit code.

    0 is success, 1 a finding, 2 bad input or usage, 70 a bug in acmctl, and 130 an interrupt.
    """
    code = 0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", LedgerWarning)
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")
            code = _dispatch(list(arguments))
        sys.stdout.flush()
    except BrokenPipeError:
        redirect_to_null(sys.stdout)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("ACMCTL_DEBUG") == "1":
            import traceback

            traceback.print_exc()
        if isinstance(error, AcmError):
            say(f"error: {error}")
            return 2
        if isinstance(error, MemoryError):
            say("error: this input needs more memory than is free. Free some, or split the input.")
            return 2
        if isinstance(error, OSError):
            say(f"error: {error.filename or 'the output'}: {error.strerror or error}. Fix that and run it again.")
            redirect_to_null(sys.stdout)
            return 2
        say(bug_report(error))
        return 70
    return code


def _dispatch(arguments: list[str]) -> int:
    """Import and run the command that the arguments name, and return its exit code."""
    if arguments == ["--version"]:
        print(f"acmctl {__version__}")
        return 0
    import typer

    from acmctl.cli.overview import GroupedByJob

    app = typer.Typer(cls=GroupedByJob, help=HELP, add_completion=False, rich_markup_mode=None, no_args_is_help=True)

    @app.callback()
    def options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
        """Declare `--version` for the help. It is answered before Typer is loaded."""

    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        command = import_module(f"acmctl.cli.{name}").command
        app.add_typer(command, name=name) if isinstance(command, typer.Typer) else app.command(name)(command)
    root = typer.main.get_command(app)
    try:  # not `app()`, which takes over the exit codes of a closed pipe and of Ctrl-C
        with root.make_context("acmctl", arguments, help_option_names=["-h", "--help"]) as context:
            root.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        error.show()  # type: ignore[attr-defined]
        return 2
    return 0
