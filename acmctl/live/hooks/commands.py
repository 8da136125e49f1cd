"""The commands by which a client runs acmctl, in a form that needs no POSIX shell on Windows."""

import re
import shlex
import sys
from pathlib import Path
from typing import Literal

Client = Literal["claude", "codex"]
Place = Literal["local", "shared", "user"]

ON_WINDOWS = sys.platform == "win32"


def own_program() -> list[str]:
    """Return the words that run this acmctl. `-P` keeps a project's modules from standing in for ours."""
    return [Path(sys.executable).as_posix(), "-P", "-m", "acmctl"]


def program_for(place: Place) -> list[str]:
    """Return the words that run acmctl. A shared file names no path, since it is used on other machines."""
    return ["acmctl"] if place == "shared" else own_program()


def hook_command(client: Client, place: Place) -> dict[str, str | list[str]]:
    """Return the fields of a hook that say what it runs."""
    program, *arguments = words = [*program_for(place), "hook", "run"]
    if place == "shared" or not ON_WINDOWS:
        return {"command": shlex.join(words)}
    if client == "claude":
        return {"command": program, "args": arguments}  # with `args`, it starts no shell
    if not re.fullmatch(r"[\w:/.-]+", program):  # Codex always starts a shell, which is PowerShell by default
        program = "& '" + program.replace("'", "''") + "'"
    return {"command": " ".join([program, *arguments])}
