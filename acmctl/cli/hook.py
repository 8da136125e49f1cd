"""acmctl hook"""

import os
import sys
from pathlib import Path
from typing import Annotated, get_args

from typer import Context, Exit, Option, Typer

from acmctl.base.errors import AcmError
from acmctl.base.files import read_stream
from acmctl.cli.terminal import say, write
from acmctl.live.hooks import settings as hook_settings
from acmctl.live.hooks.settings import SettingsScope, hook_command, is_installed, settings_file

HELP = """Connect the ledger to Claude Code. A session gets the memory as it starts, and is ingested as it ends.

\b
Examples:
  acmctl hook install
  acmctl hook uninstall
"""

command = Typer(help=HELP, rich_markup_mode=None, no_args_is_help=True)

Shared = Annotated[bool, Option("--shared", help="Use .claude/settings.json, which the team shares.")]
User = Annotated[bool, Option("--user", help="Use ~/.claude/settings.json, for all your projects.")]


@command.command()
def install(shared: Shared = False, user: User = False) -> None:
    """Add the hooks to .claude/settings.local.json. Run it where you start Claude Code.

    \b
    Example:
      acmctl hook install --user
    """
    place = _place(shared, user)
    file = settings_file(place, Path())
    if hook_settings.install(file, hook_command(place)):
        say(f"Installed the hooks in {file}. They apply from the next session.")
    else:
        say(f"The hooks are already in {file}.")
    for other in _others(file):
        say(f"warning: {other} has them too, so memory may be added twice. Uninstall one of the two.")


@command.command()
def uninstall(shared: Shared = False, user: User = False) -> None:
    """Take the hooks out of .claude/settings.local.json. The ledger stays.

    \b
    Example:
      acmctl hook uninstall --user
    """
    file = settings_file(_place(shared, user), Path())
    say(f"Removed the hooks from {file}." if hook_settings.uninstall(file) else f"{file} has no hooks of acmctl.")
    for other in _others(file):
        say(f"warning: {other} still has them. --shared and --user choose the file.")


@command.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def run(context: Context) -> None:
    """Answer one call of Claude Code, read as JSON from stdin. A failure is exit 1, which never blocks the client.

    \b
    Example:
      echo '{"hook_event_name": "SessionStart"}' | acmctl hook run
    """
    try:
        from acmctl.live.hooks import answer

        if context.args:
            raise AcmError(f"takes no arguments, but got {context.args[0]}. `acmctl hook install` writes the command.")
        write(answer(b"" if sys.stdin.isatty() else read_stream(sys.stdin.buffer, "<stdin>")).encode())
    except Exception as error:
        if os.environ.get("ACMCTL_DEBUG") == "1":
            sys.excepthook(*sys.exc_info())
        cause = error if isinstance(error, AcmError | OSError) else f"{type(error).__name__}: {error}"
        say(f"error: acmctl hook run: {cause}")
        raise Exit(1) from None


def _place(shared: bool, user: bool) -> SettingsScope:
    if shared and user:
        raise AcmError("--shared and --user name different files. Give one of them.")
    return "shared" if shared else "user" if user else "local"


def _others(file: Path) -> list[Path]:
    files = (settings_file(place, Path()) for place in get_args(SettingsScope))
    return [other for other in files if other.resolve() != file.resolve() and is_installed(other)]
