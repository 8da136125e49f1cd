"""acmctl memory"""

from collections import UserDict
from importlib import import_module
from typing import Any

from typer import Typer
from typer.core import TyperGroup
from typer.main import get_command

HELP = """Look after what an agent remembers.

\b
Examples:
  acmctl memory scan
  acmctl memory add repo.default_branch trunk
  acmctl memory audit
  acmctl memory revoke repo.default_branch --reason "renamed"
"""

VERBS = {
    "scan": "scan.scan",
    "add": "write.add",
    "list": "read.list_entries",
    "history": "read.history",
    "audit": "audit.audit",
    "review": "review.review",
    "retrieve": "read.retrieve",
    "diff": "diff.diff",
    "revoke": "revoke.revoke",
    "restore": "write.restore",
    "archive": "write.archive",
    "confirm": "write.confirm",
    "feedback": "write.feedback",
    "export": "export.export",
    "purge": "rewrite.purge",
    "repair": "rewrite.repair",
    "copy": "rewrite.copy",
}
"""The module and the function of each verb, in the order of `--help`."""


class _LazyVerbs(UserDict[str, Any]):
    """Imports and builds a verb's command only when it is looked up, since building all of them slows every start."""

    def __getitem__(self, verb: str) -> Any:
        module, function = self.data[verb].split(".")
        app = Typer(add_completion=False, rich_markup_mode=None)
        app.command(verb)(getattr(import_module(f"{__name__}.{module}"), function))
        return get_command(app)


class _MemoryGroup(TyperGroup):
    """The group of the `memory` verbs."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyVerbs(VERBS)


command = Typer(cls=_MemoryGroup, help=HELP, rich_markup_mode=None, no_args_is_help=True)
