"""acmctl hook"""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated, get_args

from typer import Context, Exit, Option, Typer

from acmctl.base.errors import AcmError
from acmctl.base.files import read_stream
from acmctl.base.units import parse_size
from acmctl.cli.terminal import say, write
from acmctl.live.hooks import plugin_folder, settings
from acmctl.live.hooks.commands import Client, Place, program_for
from acmctl.live.plugin import installed_sizes, plugin_files

HELP = """Run acmctl inside Claude Code or Codex: compaction without a summary, and memory from session to session.

\b
Examples:
  acmctl hook install
  acmctl hook install --client codex
  acmctl hook uninstall
"""
DEFAULT_BUDGET = "32k"

command = Typer(help=HELP, rich_markup_mode=None, no_args_is_help=True)

ForClient = Annotated[Client, Option("--client", help="Claude Code or Codex.")]
Shared = Annotated[bool, Option("--shared", help="For this project's team, in files to commit.")]
User = Annotated[bool, Option("--user", help="For all your projects.")]
Budget = Annotated[
    str | None, Option("--budget", metavar="SIZE", help=f"Tokens that a compaction keeps.  [default: {DEFAULT_BUDGET}]")
]
At = Annotated[
    str | None, Option("--at", metavar="SIZE", help="Compact at this size, or with `auto` when Claude Code would.")
]


@command.command()
def install(
    client: ForClient = "claude", shared: Shared = False, user: User = False, budget: Budget = None, at: At = None
) -> None:
    """Set up the client for this project, or upgrade the set-up. Run it where you start the client.

    \b
    Example:
      acmctl hook install --user --budget 48k --at 150k
    """
    place, warnings = _chosen_place(shared, user), []
    if client == "claude":
        warnings = _install_in_claude_code(place, *_budget_and_trigger(place, budget, at))
    elif budget is not None or at is not None:
        raise AcmError("Codex lets no hook compact. Leave out --budget and --at, or use `acmctl proxy -- codex`.")
    else:
        _install_in_codex(place)
    say(f"To undo this, run `{_uninstall_command(client, place)}`.")
    if shared and not ((found := shutil.which("acmctl")) and not Path(found).is_relative_to(Path.cwd())):
        warnings.append("A shared set-up runs `acmctl` from PATH. Put it there, or start the client with `uv run`.")
    for other in _other_places(client, place):
        warnings.append(
            f"{settings.settings_file(client, other)} has the hooks too, so memory may be added twice. "
            f"`{_uninstall_command(client, other)}` removes those."
        )
    for warning in warnings:
        say(f"warning: {warning}")


@command.command()
def uninstall(client: ForClient = "claude", shared: Shared = False, user: User = False) -> None:
    """Remove the hooks and the plugin. The ledger stays.

    \b
    Example:
      acmctl hook uninstall --user
    """
    place = _chosen_place(shared, user)
    file, folder = settings.settings_file(client, place), plugin_folder.plugin_folder(place)
    say(f"Removed the hooks from {file}." if settings.uninstall(file) else f"{file} has no hooks of acmctl.")
    if client == "claude" and plugin_folder.uninstall(folder):
        say(f"Removed the plugin from {folder}.")
    for other in _other_places(client, place):
        file = settings.settings_file(client, other)
        say(f"warning: {file} still has the hooks. `{_uninstall_command(client, other)}` removes those.")


@command.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def run(context: Context) -> None:
    """Answer one call of the client, read as JSON from stdin. A failure is exit 1, which never blocks the client.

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


def _budget_and_trigger(place: Place, budget: str | None, at: str | None) -> tuple[int, int | None]:
    """Return `--budget` and `--at` in tokens. One that is left out stays as it was installed."""
    old_budget, old_at = installed_sizes(plugin_folder.plugin_folder(place))
    tokens = (old_budget or parse_size(DEFAULT_BUDGET)) if budget is None else parse_size(budget, "--budget")
    return tokens, old_at if at is None else None if at == "auto" else parse_size(at, "--at")


def _install_in_claude_code(place: Place, budget: int, at: int | None) -> list[str]:
    """Install the hooks and the plugin, say what they will do, and return the warnings."""
    files, folder = plugin_files([program_for(place)], budget, at), plugin_folder.plugin_folder(place)
    plugin_folder.refuse_if_taken(folder)
    changed = settings.install("claude", place) | plugin_folder.install(place, files)
    what = f"the plugin in {folder}, and the hooks in {settings.settings_file('claude', place)}"
    say(f"Installed {what}." if changed else f"You already have {what}.")
    when = f" at about {at:,} tokens" if at else ""
    say(f"From the next session, /compact and automatic compaction{when} keep {budget:,} tokens, with no summary.")
    say("The agent can recall what was left out. A session starts with your rules, and is ingested as it ends.")
    obstacle = plugin_folder.why_not_loaded(folder)
    return [obstacle] if obstacle else []


def _install_in_codex(place: Place) -> None:
    """Install the hooks in Codex's settings, and say what they will do."""
    what = f"the hooks in {settings.settings_file('codex', place)}"
    say(f"Installed {what}." if settings.install("codex", place) else f"You already have {what}.")
    say("Codex runs them only once you have trusted them: start it, and review them with /hooks.")
    say("A session then starts with your rules, gets a checkpoint after Codex compacts, and is ingested as it ends.")


def _uninstall_command(client: Client, place: Place) -> str:
    """Return the command that removes the set-up of this client and place."""
    return "acmctl hook uninstall" + " --client codex" * (client == "codex") + f" --{place}" * (place != "local")


def _chosen_place(shared: bool, user: bool) -> Place:
    """Return which settings `--shared` and `--user` choose: the team's, the user's, or this checkout's."""
    if shared and user:
        raise AcmError("--shared and --user name different files. Give one of them.")
    return "shared" if shared else "user" if user else "local"


def _other_places(client: Client, place: Place) -> list[Place]:
    """Return the places that have the hooks in another file, one for each file."""
    files = {settings.settings_file(client, other).resolve(): other for other in reversed(get_args(Place))}
    del files[settings.settings_file(client, place).resolve()]
    return [other for file, other in files.items() if settings.is_installed(file)]
