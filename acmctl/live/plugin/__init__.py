"""The Claude Code plugin. Its JavaScript carries the client's events to `acmctl hook run`, and the answers back."""

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.version import __version__

NAME = "acmctl"
EVENTS = ("PluginCompact", "PluginTool")
"""The values of `hook_event_name` that the plugin sends."""
COMPACTED = "ACMCTL_COMPACTED"
"""The plugin sets this variable in the client: to 1 while the newest compaction is acmctl's, and otherwise to 0."""

_SETTINGS_FILE, _EXPORT = "hooks/settings.mjs", "export const settings = "
_RESERVE = 33_000  # the client compacts when its window has this many tokens left
_SMALLEST_WINDOW, _LARGEST_WINDOW = 100_000, 1_000_000
_TOOLS = {
    "recall": (
        "Get back earlier text of this conversation that an acm note says was left out.",
        "Ids to read (s42, s10-s40), words or a regex to find, or both: timeout in s10-s40",
    ),
    "search": (
        "Find what was said or decided in this project's earlier sessions, and whether it still holds.",
        "A question or some words. Or the ref of a passage (p_3f9a1c27b0), to read its whole exchange.",
    ),
}


def plugin_files(commands: Sequence[Sequence[str]], budget: int, at: int | None) -> dict[str, bytes]:
    """Return the plugin's files by their paths in its folder.

    Each of `commands` is a way to run acmctl, and the first that starts is used. A compaction keeps `budget` tokens.
    It happens when the context holds `at` tokens, or with None when the client would compact.
    """
    manifest = {
        "name": NAME,
        "version": __version__,
        "description": "Compacts the session with acmctl, in place of the model's summary.",
    }
    settings = {
        "commands": [[*command, "hook", "run"] for command in commands],
        "budget": budget,
        "window": None if at is None else _window_for(at, budget),
        "tools": [_tool_definition(name, *texts) for name, texts in _TOOLS.items()],
    }
    return {
        ".claude-plugin/plugin.json": f"{json.dumps(manifest, indent=2)}\n".encode(),
        "hooks/hooks.json": b'{"modules": ["./register.mjs"]}\n',
        "hooks/register.mjs": files(__name__).joinpath("register.mjs").read_bytes(),
        _SETTINGS_FILE: f"{_EXPORT}{json.dumps(settings, indent=2)};\n".encode(),
    }


def installed_sizes(folder: Path) -> tuple[int | None, int | None]:
    """Return the `budget` and the `at` of the plugin in this folder. Both are None if it has no readable settings."""
    try:
        settings = json.loads((folder / _SETTINGS_FILE).read_text("utf-8").removeprefix(_EXPORT).rstrip(";\n"))
        return int(settings["budget"]), settings["window"] and settings["window"] - _RESERVE
    except (OSError, ValueError, LookupError, TypeError):
        return None, None


def _window_for(at: int, budget: int) -> int:
    """Return the context window to set, so that the client compacts at `at` tokens. Raises `AcmError` if none does."""
    least, most = _SMALLEST_WINDOW - _RESERVE, _LARGEST_WINDOW - _RESERVE
    if not least <= at <= most:
        raise AcmError(f"Claude Code cannot be made to compact at {at:,} tokens. Give --at from {least:,} to {most:,}.")
    if at < 2 * budget:
        raise AcmError(f"--at {at:,} leaves little to free with a budget of {budget:,}. Make it twice that, or more.")
    return at + _RESERVE


def _tool_definition(name: str, description: str, query: str) -> dict[str, object]:
    """Return the definition of a read-only tool whose one argument is described by `query`."""
    properties = {"query": {"type": "string", "description": query}}
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": ["query"]},
        "isDeferred": False,
        "isReadOnly": True,
        "isConcurrencySafe": True,
    }
