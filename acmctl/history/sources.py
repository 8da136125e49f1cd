"""Which files a search reads."""

import os
from collections.abc import Sequence
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.batch.discover import absolute, is_folder, is_stream, may_be_trace, walk
from acmctl.trace.sessions import client_folders, sessions_of


def files_to_search(paths: Sequence[Path], all_projects: bool, warnings: list[str]) -> dict[str, bool]:
    """The absolute path of each file, and whether it was named outright. Finding none is an error."""
    if paths and all_projects:
        raise AcmError("--all takes every project's sessions, so it goes with no path. Leave out one or the other.")
    if not (paths or all_projects):
        if not (sessions := sessions_of(Path.cwd())):
            raise AcmError(
                f"{Path.cwd()}: has no Claude Code or Codex session. Run this in a project where you have used one, "
                "name traces or a folder, or pass --all."
            )
        return dict.fromkeys(map(str, sessions), False)
    files: dict[str, bool] = {}
    for path in map(absolute, paths or filter(is_folder, client_folders())):
        if is_folder(path):
            found = walk(path, lambda _, failure: warnings.append(failure.message))
            files = dict.fromkeys(map(str, filter(may_be_trace, found)), False) | files
        elif is_stream(path) or not os.path.exists(path):  # noqa: PTH110
            raise AcmError.at(path, None, "is no file or folder. Check the path, and put the query in quotes.")
        else:
            files[str(path)] = True
    if not files:
        raise AcmError(f"{', '.join(map(str, paths or client_folders()))}: holds no .jsonl or .json file to search.")
    return files
