"""Putting acmctl's plugin where Claude Code loads it, and asking the installed client whether it can."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.base.files import same_file, write_files
from acmctl.live.hooks.commands import Place
from acmctl.live.hooks.settings import settings_file
from acmctl.live.plugin import NAME
from acmctl.trace.jsontext import get, list_at, loads, text_at

_FALLBACK = "so its own summary will run, with a checkpoint after it."
_TIMEOUT = 20  # seconds for one answer of the client


def plugin_folder(place: Place) -> Path:
    """Return the plugin's folder. A personal plugin has its own, so that it never overwrites the team's."""
    return settings_file("claude", place).with_name("skills") / (f"{NAME}-local" if place == "local" else NAME)


def is_installed(folder: Path) -> bool:
    """Return True if the folder holds acmctl's plugin."""
    try:
        return text_at(loads((folder / ".claude-plugin" / "plugin.json").read_bytes()), "name") == NAME
    except (OSError, ValueError):
        return False


def refuse_if_taken(folder: Path) -> None:
    """Raise `AcmError` if the folder holds files that are not acmctl's plugin."""
    if not is_installed(folder) and (folder.is_file() or any(file.is_file() for file in folder.rglob("*"))):
        raise AcmError(f"{folder}: is not acmctl's plugin. Nothing was changed. Move it away and run this again.")


def install(place: Place, files: Mapping[str, bytes]) -> bool:
    """Write the plugin's files, and return whether any changed."""
    folder = plugin_folder(place)
    if place == "local":  # it names a path on this machine
        files = {**files, ".gitignore": b"*\n"}
    wanted = {folder / name: data for name, data in files.items()}
    changed = {file: data for file, data in wanted.items() if not file.is_file() or file.read_bytes() != data}
    for file in changed:
        file.parent.mkdir(parents=True, exist_ok=True)
    write_files(changed)
    return bool(changed)


def uninstall(folder: Path) -> bool:
    """Remove the plugin and the folders that held only it, and return whether it was there."""
    if not is_installed(folder):
        return False
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)
    with contextlib.suppress(OSError):  # they hold other files
        folder.parent.rmdir()
        folder.parent.parent.rmdir()
    return True


def why_not_loaded(folder: Path) -> str:
    """Return why the installed Claude Code may not load the plugin, or an empty string if it says that it will."""
    if not (claude := shutil.which("claude")):
        return "`claude` is not on PATH, so acmctl could not check that it loads the plugin."
    report = _run_plugin_command(claude, "validate", str(folder))
    modules = [module for content in list_at(report, "contents") for module in list_at(content, "modules")]
    if not any("session.compact" in list_at(module, "uses", "events") for module in modules):
        return f"This Claude Code does not accept the plugin, {_FALLBACK} `claude update` may mend that."
    listed = [
        entry for entry in list_at(_run_plugin_command(claude, "list")) if text_at(entry, "id").endswith("@skills-dir")
    ]
    if any(get(entry, "enabled") and _is_installed_in(entry, folder) for entry in listed):
        return ""
    if folder != (own := plugin_folder("user")) and is_installed(own) and not same_file(folder, own):
        return f"Claude Code loads the plugin in {own} instead, with its sizes."
    notes = [text_at(note, "type") for entry in listed for note in list_at(entry, "noteDetails")]
    if "project-scope-suppressed-untrusted" in notes and not folder.is_absolute():
        return "Claude Code loads the plugin only once you have trusted this folder. It asks when it starts."
    return "Claude Code does not load this copy of the plugin. `claude plugin list` says why."


def _is_installed_in(entry: Any, folder: Path) -> bool:
    """Return True if an entry of `claude plugin list` is the plugin in this folder."""
    return Path(text_at(entry, "installPath")).resolve() == folder.resolve()


def _run_plugin_command(claude: str, *words: str) -> Any:
    """Return what a `claude plugin` command prints as JSON, or None if this client has no such answer."""
    command = [claude, "plugin", *words, "--json"]
    environment = {**os.environ, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=_TIMEOUT)
        return loads(done.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
