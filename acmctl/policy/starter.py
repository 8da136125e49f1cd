"""A project's first policy file."""

import os
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.policy import PROJECT_POLICY, bundled_names, load_policy
from acmctl.policy.explain import inline

_BODY = r"""
compact:
  # Text that must survive every compaction.
  # pins:
  #   - pattern: 'TICKET-\d+'

  # The most tokens kept of a tool's call or result, and the most steps for which it is kept.
  # tools:
  #   bash: {cap: 2k, max_age: 30}

memory:
  # Keys that expire, or that hold several values at once.
  # keys:
  #   'deploy.*': {lifetime: 7d}
  #   '*.owner': {many: true}
"""


def write_starter(extends: str) -> Path:
    """Write a commented policy file for the working directory, and return its path.

    `extends` is a bundled policy's name, or a file relative to that directory.
    """
    path = PROJECT_POLICY
    if os.path.lexists(path):
        raise AcmError(f"{path}: exists already. Edit it, or move it away first.")
    load_policy(extends)
    if extends not in bundled_names():
        extends = Path(os.path.relpath(extends, path.parent.resolve())).as_posix()
        extends = f"./{extends}" if extends in bundled_names() else extends
    head = "# This project's policy. `acmctl policy show` prints every key and its value."
    data = f"{head}\nextends: {inline(extends)}\n{_BODY}".encode()
    path.parent.mkdir(exist_ok=True)
    with path.open("xb") as file:
        file.write(data)
    return path
